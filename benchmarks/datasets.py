"""Simulated data for the benchmarks."""

import numpy as np
import pandas as pd


def names(k: int) -> str:
    return " + ".join(f"x{i}" for i in range(k))


def tall(n: int = 10**6, k: int = 10, clusters: int = 10**4) -> pd.DataFrame:
    """Normal regressors x0, x1, ..., a heteroskedastic y, and cluster ids g."""
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.standard_normal(n) + i for i in range(k)}
    columns["y"] = sum(columns.values()) + rng.standard_normal(n) * (1 + abs(columns["x0"]))
    return pd.DataFrame({**columns, "g": rng.integers(0, clusters, n)})


def text_ids() -> pd.DataFrame:
    frame = tall()
    return frame.assign(g="id" + frame.g.astype(str))


def categories(n: int = 10**6, levels: int = 20) -> pd.DataFrame:
    """With a text category c, and 2% of the rows missing x1 or x2."""
    frame, rng = tall(n), np.random.default_rng(1)
    for name in ("x1", "x2"):
        frame.loc[rng.random(n) < 0.01, name] = np.nan
    return frame.assign(c="level" + (frame.g % levels + 1000).astype(str))


def separate_dummies(n: int = 50_000, k: int = 200) -> pd.DataFrame:
    """With 0/1 columns x0, x1, ... that are independent of each other, and a 0/1 outcome."""
    rng = np.random.default_rng(0)
    columns = {f"x{i}": (rng.random(n) < 0.3) * 1 for i in range(k)}
    index = sum((column - 0.3) * rng.normal(0, 0.1) for column in columns.values())
    return pd.DataFrame({**columns, "yes": (index + rng.logistic(size=n) > 0) * 1})


def outcomes() -> pd.DataFrame:
    """With a 0/1 outcome, a count, and an endogenous regressor that z0 and z1 instrument."""
    frame, rng = tall(), np.random.default_rng(2)
    n = len(frame)
    index = sum(frame[f"x{i}"] - i for i in range(10)) / 5
    z0, z1, error = rng.standard_normal((3, n))
    endogenous = z0 + z1 + error
    return frame.assign(
        yes=(index + rng.logistic(size=n) > 0) * 1,
        times=rng.poisson(np.exp(index)),
        z0=z0,
        z1=z1,
        w=endogenous,
        y=frame.y + endogenous + error,
    )


def five_outcomes(has_gaps: bool) -> pd.DataFrame:
    """Outcomes y0 to y4 of 20,000 firms on 500 days. Any gaps are in the same 2% of the rows."""
    rng, n, ys = np.random.default_rng(0), 10**6, [f"y{i}" for i in range(5)]
    frame = pd.DataFrame({name: rng.standard_normal(n) for name in ["x0", "x1", "x2", *ys]})
    if has_gaps:
        frame.loc[::50, ys] = np.nan
    return frame.assign(firm=rng.integers(0, 20_000, n), day=rng.integers(0, 500, n))


def panel(kind: str, workers: int = 10**5) -> pd.DataFrame:
    """Workers `a` at firms `b` over years `t`, in shuffled rows. The kind says how they move.

    easy: to any firm every year. cyclic: firms are dealt out in turn, which makes one long ring.
    chain: 2% a year, to a neighbouring firm. mixed-busy50k: among 50,000 firms, half the workers
    form a well-mixed core and the rest one long tail. firmyear: 7,000 firms `a` in 11 years `b`.
    """
    rng = np.random.default_rng(0)
    workers, years = (7000, 11) if kind == "firmyear" else (workers, 10)
    n, firms = workers * years, 50_000 if kind == "mixed-busy50k" else 1000
    a, t = np.divmod(np.arange(n), years)
    home = a * firms // workers

    def moves(steps: np.ndarray, share: float) -> np.ndarray:
        return home + (steps * (rng.random(n) < share)).reshape(workers, years).cumsum(1).ravel()

    if kind == "firmyear":
        b = t
    elif kind == "easy":
        b = rng.integers(0, firms, n)
    elif kind == "cyclic":
        b = np.arange(n) % (firms - 3)
    elif kind == "chain":
        b = moves(rng.choice([-1, 1], n), 0.02) % firms
    else:
        core = moves(rng.integers(0, firms, n), 0.1) % (firms // 2)
        b = np.where(a < workers // 2, core, (home - np.arange(n) % 2) % firms)
    effects = rng.standard_normal(workers)[a] + rng.standard_normal(firms)[b]
    columns = {f"x{i}": rng.standard_normal(n) + 0.3 * effects for i in range(5)}
    columns["y"] = sum(columns.values()) + effects + rng.standard_normal(n)
    frame = pd.DataFrame({**columns, "a": a, "b": b, "t": t})
    return frame.sample(frac=1, random_state=0, ignore_index=True)
