"""The ratios of time as one chart."""

from matplotlib.figure import Figure


def draw(ratios: dict[str, tuple[float, float]], path: str | None) -> None:
    if not path:
        return
    figure = Figure(figsize=(7.5, 0.3 * len(ratios) + 1.2), layout="constrained")
    axes = figure.add_subplot()
    python, fixest = zip(*ratios.values(), strict=True)
    axes.plot(python, list(ratios), "o", color="#1f5fa8", label="the fastest Python peer")
    axes.plot(fixest, list(ratios), "D", color="#c4571a", fillstyle="none", label="R's fixest")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="How many times as fast nbreg is (log scale)")
    ticks = [1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.invert_yaxis()
    axes.grid(color="0.9")
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)
