"""The estimators of `did`, against their definitions written out with pandas and statsmodels."""

import pickle
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import support
from numpy.testing import assert_allclose
from same import assert_same
from staggered import staggered

import nbreg
from nbreg.language.cells import parse
from nbreg.registry import DID

DATA = staggered()
GAPS = DATA.sample(frac=0.9, random_state=3)


def fit(method, right="law", data=DATA, **options):
    return nbreg.regress(f"y ~ {right}", data, did=method, **{"panel": "firm, year"} | options)


def error_by_reweighting(estimate, frame, cluster):
    """The root of the summed squares of an estimate's derivatives in each cluster's log weight."""
    base = estimate(frame)
    moved = (frame.assign(w=frame.w * (1 + 1e-6 * (cluster == c))) for c in cluster.unique())
    return np.linalg.norm([(estimate(other) - base) / 1e-6 for other in moved])


def test_imputation_averages_the_gaps_from_a_fit_to_the_untreated():
    frame = GAPS[GAPS.groupby("firm").law.transform("min") == 0]
    columns = pd.get_dummies(frame[["x", "firm", "year"]], columns=["firm", "year"]).to_numpy(float)

    def estimate(rows):
        root = np.sqrt(rows.w * (1 - rows.law)).to_numpy()
        slopes = np.linalg.lstsq(columns * root[:, None], rows.y * root, rcond=None)[0]
        return np.average(rows.y - columns @ slopes, weights=rows.w * rows.law)

    result = fit("imputation", "law + x", GAPS, weights="w", se="cluster region")
    assert_allclose(result.coef, estimate(frame))
    assert_allclose(result.se, error_by_reweighting(estimate, frame, frame.region), rtol=1e-4)


def test_imputations_earlier_periods_are_a_regression_on_the_untreated():
    frame = DATA.assign(since=(DATA.year - DATA.start).clip(-3).fillna(-1))[DATA.law == 0]
    model = smf.ols("y ~ I(1*(since == -3)) + I(1*(since == -2)) + x + C(firm) + C(year)", frame)
    peer = model.fit(cov_type="cluster", cov_kwds={"groups": frame.firm, "use_correction": False})
    result = fit("imputation", "event(start, -3, 2) + x").tidy()
    assert_allclose(result.estimate[:2], peer.params.filter(like="since"))
    assert_allclose(result.std_error[:2], peer.bse.filter(like="since"))


@pytest.mark.parametrize("method", ["callaway-santanna", "callaway-santanna never"])
def test_callaway_santanna_is_doubly_robust_in_each_cell(method):
    y, x = (DATA.pivot(index="firm", columns="year", values=name) for name in "yx")
    units = DATA.groupby("firm")[["start", "w", "region"]].first().fillna(np.inf)

    def estimate(units):
        cells, start, w = [], units.start.to_numpy(), units.w.to_numpy(float)
        for cohort in (2003, 2005, 2007):
            period, treated = cohort + 1, start == cohort
            controls = start > (2008 if "never" in method else period)
            columns, both = sm.add_constant(x[cohort - 1].to_numpy()), treated | controls
            change = (y[period] - y[cohort - 1]).to_numpy()
            change = change - sm.WLS(change, columns, w * controls).fit().predict(columns)
            logit = sm.Logit(treated[both], columns[both])
            slopes = np.zeros(2)
            for _ in range(8):
                chances = logit.predict(slopes)
                curvature = logit.exog.T * (w[both] * chances * (1 - chances)) @ logit.exog
                slopes += np.linalg.solve(curvature, w[both] @ logit.score_obs(slopes))
            odds = w * controls * np.exp(columns @ slopes)
            gap = np.average(change, weights=w * treated) - np.average(change, weights=odds)
            cells.append((gap, w @ treated))
        return np.average(np.array(cells)[:, 0], weights=np.array(cells)[:, 1])

    row = fit(method, "event(law) + x", weights="w", se="cluster region").tidy().loc["event[1]"]
    assert_allclose(row.estimate, estimate(units))
    assert_allclose(row.std_error, error_by_reweighting(estimate, units, units.region), rtol=1e-4)


@pytest.mark.parametrize("se", ["cluster firm", "cluster region", "robust"])
def test_sun_abraham_averages_a_saturated_regression(se):
    frame = GAPS[GAPS.groupby("firm").law.transform("min") == 0]
    since = frame.year - frame.start
    frame = frame.assign(cell=(frame.start * 100 + since + 10).where(since != -1).fillna(0))
    saturated = nbreg.regress("y ~ C(cell) + x | firm + year", frame, weights="w", se=se)
    totals = frame[since >= 2].groupby("cell").w.sum()
    terms = (f"{share!r}*cell[{cell:.0f}]" for cell, share in (totals / totals.sum()).items())
    expected = saturated.estimate(" + ".join(terms)).tidy().iloc[0]
    result = fit("sun-abraham", "event(start, -2, 2) + x", GAPS, weights="w", se=se)
    assert_allclose(result.tidy().loc["event[2]"], expected, rtol=1e-6)


@pytest.mark.parametrize("method", DID)
def test_without_noise_each_finds_the_true_effects(method):
    effect = (DATA.law * (1 + DATA.year - DATA.start) * (2010 - DATA.start)).fillna(0)
    frame = DATA.assign(y=effect + DATA.firm + np.sin(DATA.year))
    assert_allclose(fit(method, data=frame).coef, effect[DATA.law == 1].mean())
    path = fit(method, "event(start)", frame).coef
    by_period = effect.groupby(DATA.year - DATA.start).mean().drop(-1)
    assert_allclose(path, by_period, atol=1e-8)


@pytest.mark.parametrize("method", DID)
def test_frequencies_are_repeated_units_and_a_result_survives_pickling(method):
    result = fit(method, "event(law, -2, 2) + x", weights="frequency w", se="cluster region")
    repeated = DATA.loc[DATA.index.repeat(DATA.w)]
    repeated = repeated.assign(firm=repeated.firm * 10 + repeated.groupby(level=0).cumcount())
    expected = fit(method, "event(law, -2, 2) + x", repeated, se="cluster region")
    assert_allclose(result.coef, expected.coef)
    assert_same(pickle.loads(pickle.dumps(result)), result)


def test_every_row_that_goes_is_counted():
    frame = DATA[DATA.start.notna() & (DATA.year >= 2003)]
    frame = frame[(frame.firm != 1) | (frame.year != 2005)]
    assert (
        "103 rows dropped: firm is always treated in 60, year has no untreated row in 40 and firm "
        "lacks a period in 3."
    ) in fit("callaway-santanna", data=frame).notes


@pytest.mark.parametrize("method", DID)
def test_one_treated_cluster_gives_no_standard_error(method):
    result = fit(method, data=DATA[DATA.start.isna() | (DATA.firm == 0)])
    assert result.se.isna().all()
    assert any("one cluster of firm decides it" in note for note in result.notes)


@pytest.mark.parametrize("method", DID)
def test_one_control_cluster_gives_no_standard_error(method):
    assert fit(method, data=DATA[(DATA.start == 2005) | (DATA.firm == 3)]).se.isna().all()


@pytest.mark.parametrize("method", ["imputation", "callaway-santanna"])
def test_units_that_are_not_yet_treated_count_as_controls_until_they_start(method):
    errors = fit(method, "event(law, -1, 5)", DATA[DATA.start.notna() | (DATA.firm == 3)]).se
    assert list(errors.index[errors.isna()]) == ["event[4]", "event[5]"]


@pytest.mark.parametrize("method", DID)
@pytest.mark.parametrize("clusters", ["year", "firm, year", "year using jackknife"])
def test_clusters_must_hold_whole_units(method, clusters):
    with pytest.raises(nbreg.NbregError, match=r"Clusters of year .* keep each unit together"):
        fit(method, se=f"cluster {clusters}")


@pytest.mark.parametrize("se", ["robust", "hc0"])
def test_robust_errors_of_imputation_count_the_noise_of_a_lone_untreated_row(se):
    frame = staggered(1000).assign(law=lambda d: d.firm % 2 * (d.year > 2001))
    frame["y"] = np.random.default_rng(1).normal(size=len(frame))
    true_error = np.sqrt((1 + 1 / 7) * 2 / 500)  # 500 firms a side, 1 year before and 7 after
    assert_allclose(fit("imputation", data=frame, se=se).se, true_error, rtol=0.05)


@pytest.mark.parametrize(
    ("method", "right", "options", "message"),
    [
        ("imputation", "law", {"panel": None}, "Add a line panel"),
        ("imputation", "x + law", {}, "x must be a 0/1 treatment"),
        ("imputation", "start", {}, r"write treated\(start\)"),
        ("imputation", "law*x", {}, "law:x holds the treatment"),
        ("imputation", "law + I(law*x)", {}, "do not show the slope of"),
        ("imputation", "law | start:year", {"where": "start > 0"}, "cannot be imputed"),
        ("imputation", "law", {"where": "start == 2005"}, "No row treated by law is left"),
        ("imputation", "event(law)", {"base": "event = -2"}, r"base of event\(law\) is -1"),
        ("imputation", "law", {"family": "poisson"}, "did cannot go with"),
        ("sun-abraham", "law | start:year", {"where": "start > 0"}, "not identified"),
        ("callaway-santanna never", "law", {"where": "start > 0"}, "Take out never"),
        ("imputation", "law", {"se": "hac 1"}, "keep each unit together"),
        ("callaway-santanna", "law | region:year", {}, "unit and period alone"),
        ("callaway-santanna", "law + fill(start, 2020)", {}, "treated in year = 2003 apart"),
    ],
)
def test_refusals(method, right, options, message):
    with pytest.raises(nbreg.NbregError, match=message):
        fit(method, right, **options)


def test_vary_cannot_take_out_the_implied_effects():
    with pytest.raises(nbreg.NbregError, match="Every model needs year"):
        fit("imputation", "law | firm + year").vary("law over x, year")


FEW = staggered(8)


@pytest.mark.parametrize("method", ["callaway-santanna never", "sun-abraham"])
def test_the_wild_bootstrap_flips_each_units_influence_under_the_null(method):
    y = FEW.pivot(index="firm", columns="year", values="y")
    start = FEW.groupby("firm").start.first()
    weights, influence = pd.DataFrame(0.0, y.index, y.columns), 0
    row = fit(method, data=FEW, se="cluster using wild").tidy().loc["law"]
    estimate, signs = row.estimate, np.array(list(product([1, -1], repeat=8)))
    for cohort, year in FEW.query("law == 1").groupby(["start", "year"]).groups:
        change, is_in, is_never = y[year] - y[cohort - 1], start == cohort, start.isna()
        gaps = change - change[is_never].mean()
        influence += (is_in * (gaps - estimate) - is_never * gaps) / 24  # the treated rows
        weights[year] += 1 * is_in - is_never
        weights[cohort - 1] -= 1 * is_in - is_never
    shares = np.square(weights).sum(axis=1).to_numpy() / np.square(weights).sum().sum()

    def p_value(null):
        draws = signs * (influence.to_numpy() + shares * (estimate - null))
        sums = draws.sum(axis=1)
        statistics = abs(sums) / np.linalg.norm(draws - np.outer(sums, shares), axis=1)
        return np.mean(statistics >= statistics[0] * (1 - 1e-9))

    assert row.p_value == p_value(0)
    assert p_value(row.conf_low - 1e-6) <= 0.05 < p_value(row.conf_low + 1e-6)


@pytest.mark.parametrize("se", [None, "robust"])
@pytest.mark.parametrize("method", ["wild", "jackknife"])
def test_one_test_can_ask_for_a_method_where_the_clusters_are_implied(method, se):
    expected = fit("imputation", data=FEW, se=f"cluster using {method}").tidy().p_value.item()
    answer = fit("imputation", data=FEW, se=se).test(f"law = 0 using {method}")
    assert_allclose(answer.tidy().p_value, expected)


@pytest.mark.parametrize(
    ("method", "term", "name", "se"),
    [
        ("imputation", "law", "law", None),
        ("callaway-santanna", "treated(start)", "treated(start)", None),
        ("sun-abraham", "event(start, -1, 1)", "event[1]", "robust"),
    ],
)
def test_a_permutation_deals_the_starts_out_between_the_units(method, term, name, se):
    frame = DATA[DATA.firm.isin([0, 1, 3, 7, 11])]

    def statistic(first, second):
        start = frame.firm.map({first: 2003, second: 2005})
        rows = frame.assign(start=start, law=1 * (frame.year >= start))
        result = fit(method, term, rows, se=se).tidy().loc[name]
        return abs(result.statistic)

    statistics = np.array([statistic(*pair) for pair in permutations(frame.firm.unique(), 2)])
    answer = fit(method, term, frame, se=se).test(f"{name} = 0 using permutation")
    assert_allclose(answer.tidy().p_value, np.mean(statistics >= statistics[0]))


@pytest.mark.parametrize("method", DID)
def test_an_outcome_that_cannot_be_squared_is_refused(method):
    with pytest.raises(nbreg.NbregError, match="too large to square"):
        fit(method, data=DATA.assign(y=DATA.y * 1e200))


ARGUMENTS = {
    **{"weights": "w", "test": "pre", "estimate": "event[0] + event[1]", "plot": "coefficients"},
    **dict.fromkeys(["chow", "effect", "turning", "partial", "omit", "sensitivity"], "x"),
    **{"versus": ". ~ . + w", "crossing": "law over x", "predict": "x = 1"},
    "derive": "x",
    "vary": "event[0] over size, x",
}


@pytest.mark.parametrize("name", support.STAGGERED)
def test_each_feature_answers_or_is_refused_as_the_manual_says(name):
    model = support.STAGGERED[name]
    spec, plain = parse(model).specs[0], nbreg.regress(model, DATA)
    for feature in set(support.FEATURES) - {"fixed effects", "unit_root"}:
        line = f"{feature}: {ARGUMENTS[feature]}" if feature in ARGUMENTS else feature
        line += " x" if feature in ("plot: effect", "plot: partial") else ""
        if feature.startswith("se: "):
            line = f"{support.se_line(feature.removeprefix('se: '))}\ndraws: 99"
        cell = f"{model}\n{line}".replace("within region", "within w")
        if not support.allows(spec, feature):
            with pytest.raises(nbreg.NbregError, match=f"cannot go with {name}: .+"):
                nbreg.regress(cell, DATA)
            continue
        result = nbreg.regress(cell, DATA)
        assert (abs(np.log(result.se / plain.se)) < np.log(4)).all(), feature
        assert all(answer.report().parts for answer in result.answers if feature != "explore")


def test_the_estimators_share_their_rows_and_their_picture():
    results = [fit(method, "event(law, -2, 2)") for method in DID]
    table = nbreg.compare(*results, results[0].update(did=None, se="cluster"))
    assert table.to_markdown().count("event\\[1\\]") == 1
    assert len(table.plot("coefficients").tidy()) == 5 * 4
    sentence = fit("imputation").explain().tidy().sentence.item()
    assert "average effect on the treated" in sentence
    assert "parallel trends" in sentence


def test_the_picture_marks_the_ends_that_all_models_pool():
    def ticks(*terms):
        table = nbreg.compare(*(fit("imputation", term) for term in terms))
        return [
            tick.get_text() for tick in table.plot("coefficients").figure.axes[0].get_xticklabels()
        ]

    assert ticks("event(law, -2, 1)", "event(start, -2, 1)") == ["≤−2", "−1", "0", "≥1"]
    assert ticks("event(law, -2, 1)", "event(law, -2, 2)") == ["≤−2", "−1", "0", "1", "≥2"]


def test_pre_leaves_out_a_period_that_one_unit_decides():
    result = fit("imputation", "event(law)", DATA[(DATA.start != 2007) | (DATA.firm == 2)])
    assert list(result.se.index[result.se.isna()]) == ["event[-6]", "event[-5]"]
    assert result.test("pre").tidy().df1.item() == 3
    assert "standard error: event[-6] and event[-5]" in " ".join(str(result.test("pre")).split())


@pytest.mark.parametrize("method", DID)
def test_true_and_false_are_a_treatment_and_a_fixed_outcome_is_refused(method):
    truths = fit(method, "law + x", DATA.assign(law=DATA.law == 1))
    assert_allclose(truths.tidy(), fit(method, "law + x").tidy())
    with pytest.raises(nbreg.NbregError, match="never changes within a firm"):
        fit(method, data=DATA.assign(y=DATA["size"]))


@pytest.mark.parametrize("method", ["imputation", "callaway-santanna", "sun-abraham"])
def test_the_jackknife_leaves_out_each_cluster(method):
    frame = DATA.assign(part=DATA.firm % 5)
    result = fit(method, data=frame, se="cluster part using jackknife")
    moves = [fit(method, data=frame[frame.part != part]).coef - result.coef for part in range(5)]
    assert_allclose(result.se, np.sqrt(0.8 * np.square(moves).sum()), rtol=1e-5)


@pytest.mark.parametrize("method", ["", "using wild", "using permutation"])
def test_one_restriction_has_the_signed_statistic_of_the_table(method):
    result = fit("imputation", data=DATA.assign(y=-DATA.y), draws=99)
    z = result.coef["law"] / result.tidy().std_error["law"]
    assert z < 0
    assert_allclose(result.test(f"law = 0 {method}").tidy().statistic, z)


def test_a_table_names_fixed_effects_only_if_they_are_fitted():
    assert "Fixed effects: firm" in str(fit("imputation"))
    assert "Fixed effects" not in str(fit("callaway-santanna"))


def test_only_several_effects_get_a_heading_for_their_caveat():
    single, several = (str(fit("imputation", right).explain()) for right in ("law", "event(law)"))
    assert "It is causal if" in single and "Each effect" not in single
    assert "Each effect: It is causal if" in several
