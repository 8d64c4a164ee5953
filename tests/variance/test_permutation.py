"""Permutation tests, against fitting the data of every assignment afresh."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from villages import villages

import nbreg

DATA = villages(6).assign(arm=lambda d: np.array(["a", "b", "c"])[d.g % 3], half=lambda d: d.g // 3)
PAIRS = [DATA.assign(treated=1 * DATA.g.isin(pair)) for pair in combinations(range(6), 2)]


def p_value(cell, null, frame=DATA, **options):
    result = nbreg.regress(cell, frame, **{"se": "cluster g"} | options)
    return result.test(f"{null} using permutation").tidy().p_value.iloc[0]


def share(cell, null, observed, frames, size=abs, se="cluster g"):
    first, *others = (
        size(nbreg.regress(cell, frame, se=se).test(null).tidy().statistic.iloc[0])
        for frame in (observed, *frames)
    )
    return pytest.approx(np.mean(np.array(others) >= first - 1e-7 * abs(first)))


@pytest.mark.parametrize(
    ("cell", "null", "se"),
    [
        ("y ~ treated + x | t\nweights: frequency f", "treated = 0", "cluster g"),
        ("y ~ treated * x\ncenter: x", "treated", "cluster g"),
        ("y ~ treated + x", "treated = 0", "cluster g using jackknife"),
        ("y ~ treated + x | random(home)", "treated = 0", "cluster g"),
        ("yes ~ treated + x\nfamily: logit", "treated = 0", "cluster g"),
    ],
)
def test_every_assignment_is_fitted(cell, null, se):
    assert p_value(cell, null, se=se) == share(cell, null, DATA, PAIRS, se=se)


@pytest.mark.parametrize(
    ("null", "size"),
    [("treated <= 0.4", np.positive), ("treated >= 0.4", np.negative), ("0.8 = 2*treated", abs)],
)
def test_an_effect_that_is_not_zero_is_taken_off_the_outcome(null, size):
    untreated, *frames = (f.assign(y=DATA.y - 0.4 * DATA.treated) for f in (DATA, *PAIRS))
    cell = "y ~ treated + x"
    assert p_value(cell, null) == share(cell, "treated = 0", untreated, frames, size)


def test_the_arms_of_a_category_move_within_blocks():
    orders = list(permutations("abc"))
    frames = [DATA.assign(arm=np.array(a + b)[DATA.g]) for a in orders for b in orders]
    answer = nbreg.regress("y ~ arm", DATA, se="cluster g").test(
        "arm using permutation within half"
    )
    assert answer.tidy().p_value.iloc[0] == share("y ~ arm", "arm", DATA, frames)
    assert "all 36 assignments" in " ".join(str(answer).split())


@pytest.mark.parametrize("term", ["d", "treated(d)"])
def test_paths_move_between_clusters_that_have_the_same_periods(term):
    unit, year = np.divmod(np.arange(50), 5)
    frame = pd.DataFrame({"unit": unit, "g": unit // 2, "year": year, "y": DATA.y[:50]})
    frame = frame[(frame.g < 4) | (frame.year > 0)]

    def started(first, second):
        return frame.assign(d=1 * (frame.year >= frame.g.map({first: 2, second: 3})))

    cell, frames = f"y ~ {term} | unit + year\npanel: unit, year", permutations(range(4), 2)
    expected = share(cell, term, started(1, 2), [started(*pair) for pair in frames])
    assert p_value(cell, term, started(1, 2)) == expected


def test_random_assignments_are_seeded_and_near_the_exact_share():
    frame = DATA[:12].assign(d=np.arange(12) % 3 == 0)
    exact = p_value("y ~ d", "d", frame, se="classical")
    drawn = [p_value("y ~ d", "d", frame, se="classical", draws=299) for _ in range(2)]
    assert drawn[0] == drawn[1] == pytest.approx(exact, abs=0.08)
    assert drawn[0] * 300 == pytest.approx(round(drawn[0] * 300))


@pytest.mark.parametrize(
    ("cell", "request_text", "message"),
    [
        ("y ~ treated + x", "treated = x using permutation", "a value for each coefficient"),
        ("y ~ treated", "Intercept = 0 using permutation", "a value for each coefficient"),
        ("y ~ treated * x", "treated:x using permutation", "would also move treated"),
        ("y ~ x\nse: cluster g", "x using permutation", "varies within the clusters"),
        ("y ~ treated\nse: cluster g", "treated using permutation within t", "some have several"),
        ("y ~ treated", "treated using permutation within g", "nothing to permute"),
        ("y ~ treated\nweights: frequency f", "treated using permutation", "frequency weights"),
        ("y ~ treated | e ~ z", "e using permutation", "cannot go with two-stage"),
        ("yes ~ treated\nfamily: logit", "treated = 1 using permutation", "only an effect of zero"),
    ],
)
def test_refusals(cell, request_text, message):
    with pytest.raises(nbreg.NbregError, match=message):
        nbreg.regress(cell, DATA).test(request_text)
