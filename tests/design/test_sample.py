"""Which rows and levels a model uses, and what it leaves of the user's data."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import nbreg
from nbreg import NbregError


@pytest.fixture
def d():
    rng = np.random.default_rng(0)
    n = 60
    return pd.DataFrame(
        {
            "y": rng.normal(size=n),
            "x": rng.normal(size=n),
            "g": np.resize(["north", "south", "west"], n),
            "flag": rng.random(n) < 0.5,
            "day": pd.date_range("2020-01-01", periods=n, freq="20D"),
        },
        index=np.arange(n) * 10,
    )


def ols(y, *columns):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y, rcond=None)[0]


def test_the_note_counts_what_each_variable_cost(d):
    d.iloc[:3, 0], d.iloc[2:6, 1] = np.nan, np.inf
    m = nbreg.regress("y ~ x", d)
    assert "6 rows dropped: x is missing or infinite in 4 and y is missing in 3." in m.notes
    assert m.residuals.index.equals(d.index[6:])


def test_a_model_keeps_its_data_and_values(d):
    cutoff, original = -0.5, d.copy()
    model = nbreg.Model("y ~ x\nwhere: x > @cutoff", d)
    kept = original[original.x > cutoff]
    pd.testing.assert_frame_equal(d, original)
    d.loc[:, "x"], d.iloc[0, 0], cutoff = 0.0, 99.0, 5
    m = model.fit()
    np.testing.assert_allclose(m.coef, ols(kept.y, kept.x))
    np.testing.assert_allclose(m.update(". ~ . + flag").coef, ols(kept.y, kept.x, kept.flag))


def test_what_a_result_hands_out_is_the_users_own(d):
    m = nbreg.regress("y ~ x", d)
    before, frame = str(m.tidy()), m.tidy()
    frame.iloc[:] = 0
    assert str(m.tidy()) == before


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ('g != "west" and not flag', lambda d: (d.g != "west") & ~d.flag),
        ('g not in ["west", "north"]', lambda d: d.g == "south"),
        ("-1 < x <= 1", lambda d: d.x.between(-1, 1)),
        ('day >= "2021-06-01"', lambda d: d.day >= "2021-06-01"),
        ("year(day) == 2021 | flag == True", lambda d: (d.day.dt.year == 2021) | d.flag),
        ("x > mean(x, by=g)", lambda d: d.x > d.groupby("g").x.transform("mean")),
    ],
)
def test_where(d, where, rows):
    assert nbreg.regress("y ~ x", d, where=where).fitted.index.equals(d.index[rows(d)])


def test_a_condition_on_a_missing_value_is_missing_unless_the_rest_settles_it(d):
    d["z"] = np.where(np.arange(60) < 20, np.nan, 1)
    assert nbreg.regress("y ~ x", d, where="z != 2").glance().n == 40
    assert nbreg.regress("y ~ x", d, where="z == 1 or flag").glance().n == 40 + d.flag[:20].sum()
    assert nbreg.regress("y ~ x", d, where="missing(z)").glance().n == 20


def test_a_float32_equals_the_number_that_was_typed(d):
    d["dose"] = np.resize([0.1, 0.2], 60).astype("float32")
    assert nbreg.regress("y ~ x", d, where="dose == 0.1").glance().n == 30


def test_group_means_come_from_the_final_sample(d):
    d.iloc[::7, 0] = np.nan
    kept = d.dropna()
    means = kept.groupby("g").x.transform("mean")
    m = nbreg.regress("y ~ x + mean(x, by=g)", d)
    np.testing.assert_allclose(m.coef, ols(kept.y, kept.x, means))


def test_group_gives_a_category_for_each_combination(d):
    m = nbreg.regress("y ~ group(flag, g)", d)
    means = d.groupby(["flag", "g"]).y.mean()
    np.testing.assert_allclose(m.coef, [means.iloc[0], *(means.iloc[1:] - means.iloc[0])])
    assert m.coef.index[-1] == "group(flag, g)[True, west]"


def test_bands_are_closed_on_the_right(d):
    d["k"] = np.resize([1, 2, 3], 60)
    m = nbreg.regress("y ~ cut(k, 1, 2)", d)
    assert list(m.coef.index) == ["Intercept", "k[(1, 2]]", "k[(2, inf)]"]
    assert m.coef.iloc[0] == pytest.approx(d.y[d.k == 1].mean())


def test_labels_lose_outer_spaces_and_are_nfc(d):
    d["town"] = np.resize([" Köln", "Ko\u0308ln ", "Bonn", " "], 60)
    m = nbreg.regress("y ~ town", d)
    assert list(m.coef.index) == ["Intercept", "town[Köln]"]
    assert m.glance().n == 45


def test_labels_that_differ_in_case_alone_need_a_choice(d):
    d.iloc[:6, 2] = "North"
    with pytest.raises(NbregError, match=r"lower\(g\).*C\(g\)"):
        nbreg.regress("y ~ g", d)
    assert [len(nbreg.regress(f"y ~ {term}", d).coef) for term in ("lower(g)", "C(g)")] == [3, 4]


def test_where_can_leave_out_the_word_among_numbers(d):
    d["typed"] = ["n/a", *map(repr, d.x.tolist()[1:])]
    m = nbreg.regress("y ~ typed", d, where='typed != "n/a"')
    np.testing.assert_allclose(m.coef, ols(d.y[1:], d.x[1:]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ id", "one for every row"),
        ("y ~ price", 'price holds numbers written as text, such as "\\$'),
        ("g ~ x", "holds text"),
        ("y ~ log(g)", "holds text"),
        ("y ~ g/x", "two readings"),
        ('y ~ x\nwhere: g != "wset"', "did you mean west"),
        ('y ~ x\nwhere: x == "1"', "holds numbers"),
        ("y ~ x\nwhere: g == 1", "holds text"),
        ("y ~ x\nweights: g", "holds text"),
        ("y ~ g\ncenter: g", "category"),
        ("y ~ lists", "neither numbers"),
        ("y ~ I(x*1e300)", "too large"),
    ],
)
def test_unusable_columns(d, text, words):
    d["id"] = [f"p{i}" for i in range(60)]
    d["price"] = [f"${i % 20},000" for i in range(60)]
    d["lists"] = [[i] for i in range(60)]
    with pytest.raises(NbregError, match=words):
        nbreg.regress(text, d)


def test_too_many_dummies_are_refused_before_they_are_made():
    n = 50_000
    d = pd.DataFrame({"y": np.sin(np.arange(n)), "a": np.arange(n) % 1500, "b": np.arange(n) // 40})
    for right in ("C(y)", "C(a)*C(b)"):
        with pytest.raises(NbregError, match="limit is 2,000"):
            nbreg.regress(f"a ~ {right}", d)


def test_a_name_that_two_columns_share(d):
    twice = pd.concat([d, d.x], axis=1)
    with pytest.raises(NbregError, match="2 columns are called x"):
        nbreg.regress("y ~ x", twice)
    assert nbreg.regress("y ~ g", twice).glance().n == 60


def test_without_an_intercept_a_full_set_of_dummies_is_the_same_fit(d):
    with_one, without = nbreg.regress("y ~ x + g", d), nbreg.regress("y ~ x + g - 1", d)
    pd.testing.assert_series_equal(without.glance(), with_one.glance())


def test_a_log_is_right_in_each_sample_that_is_drawn_from_the_same_data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(1.5, 1, (25_000, 3)), columns=["y", "x", "z"])
    frame.loc[::7, "z"] = np.nan
    m = nbreg.regress("log(y) ~ x\nsqrt(y) ~ x + z\ny ~ log(x)", frame)
    with np.errstate(invalid="ignore"):
        logs = frame.assign(ly=np.log(frame.y), ry=np.sqrt(frame.y), lx=np.log(frame.x), one=1)
    columns = [["one", "x", "ly"], ["one", "x", "z", "ry"], ["one", "lx", "y"]]
    for where in ("x > 1", None, "z < 2"):
        for result, names in zip(m.update(where=where), columns, strict=True):
            rows = (logs.query(where) if where else logs)[names].dropna().to_numpy()
            expected = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0]
            np.testing.assert_allclose(result.coef, expected, rtol=1e-10)


def test_many_results_do_not_each_hold_a_log():
    frame = pd.DataFrame(
        np.random.default_rng(0).exponential(size=(200_000, 2)), columns=["y", "x"]
    )
    nbreg.regress("log(y) ~ x", frame)
    held = {}
    for outcome in ("y", "log(y)"):
        tracemalloc.start()
        results = [nbreg.regress(f"{outcome} ~ x", frame) for _ in range(10)]
        held[outcome] = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        del results
    assert held["log(y)"] - held["y"] < 2 * frame.y.nbytes


@pytest.mark.parametrize("cell", ["y ~ x | {}", "y ~ x\nse: cluster {}", "y ~ x | {}:flag"])
def test_groups_that_differ_in_case_alone_need_a_choice(d, cell):
    typed = d.assign(g=d.g.mask(np.arange(60) < 30, d.g.replace("north", "North")))
    with pytest.raises(NbregError, match="lower"):
        nbreg.regress(cell.format("g"), typed)
    apart = typed.assign(g=typed.g.replace("North", "other"))
    for key, same in (("lower(g)", d), ("C(g)", apart)):
        expected = nbreg.regress(cell.format("g"), same).tidy()
        np.testing.assert_allclose(nbreg.regress(cell.format(key), typed).tidy(), expected)


def test_an_update_on_a_common_sample_follows_its_filter_and_keeps_the_shared_rows(small):
    small = small.assign(z=small.z.where(small.t > 0), w=small.x**2)
    m = nbreg.regress("y ~ x\ny ~ x + z\nsample: common\nwhere: g > 2", small)[0]
    changes = [m, m.update(". ~ . + w"), m.update(where=None), m.update(where="g > 3")]
    assert [each.glance()["n"] for each in changes] == [27, 27, 54, 18]
    assert m.update(sample="own").glance()["n"] == 30


def test_an_update_on_a_common_sample_lags_by_its_own_index(small):
    m = nbreg.regress("y ~ lag(x)\ny ~ z\nsample: common\npanel: g, t", small)[0]
    turned = m.update(panel="t, g")
    rows = small.assign(before=small.groupby("t").x.shift()).dropna()
    assert turned.coef.iloc[1] == pytest.approx(np.polyfit(rows.before, rows.y, 1)[0])


def test_a_lag_inside_missing_has_its_time_index(small):
    m = nbreg.regress("y ~ missing(lag(x))", small.set_index(["g", "t"]))
    assert m.coef.iloc[1] == pytest.approx(
        small.y[small.t == 0].mean() - small.y[small.t > 0].mean()
    )
    with pytest.raises(nbreg.NbregError, match="order of time"):
        nbreg.regress("y ~ missing(lag(x))", small)


def test_long_ids_are_not_taken_for_their_neighbours(small):
    small = small.assign(id=10**17 + small.g, first=10**17)
    assert nbreg.regress("y ~ x", small, where='id == "100000000000000001"').glance()["n"] == 10
    assert nbreg.regress("y ~ x", small, where="id == first").glance()["n"] == 10
    with pytest.raises(nbreg.NbregError, match="in quotes"):
        nbreg.regress("y ~ x", small, where="id == 100000000000000001")


@pytest.mark.parametrize("kind", [bool, str])
def test_two_categories_of_different_kinds_are_compared_by_value(small, kind):
    small = small.assign(a=pd.Categorical(small.g % 2), b=(small.g // 3).astype(kind))
    assert nbreg.regress("y ~ x", small, where="a == b").glance()["n"] == 40
    assert nbreg.regress("y ~ x", small, where="a != b").glance()["n"] == 20


def test_a_number_among_words_has_one_spelling(small):
    m = nbreg.regress("y ~ C(k)", small.assign(k=pd.Series([2.0, "a", 2, "2"] * 15, dtype=object)))
    assert list(m.coef.index) == ["Intercept", "k[a]"]


def test_a_columns_filter_adds_to_the_shared_one(small):
    both = nbreg.regress("y ~ x\n  where: t > 4\ny ~ z\nwhere: g < 3", small)
    assert [m.glance()["n"] for m in both] == [15, 30]


def test_a_category_with_one_level_is_reported_as_omitted(small):
    assert list(nbreg.regress("y ~ x + C(g)", small, where="g == 2").omitted) == ["g[2]"]


def test_single_precision_levels_read_as_they_were_typed(small):
    small["dose"] = (small.g % 2 / 10 + 0.1).astype("float32")
    assert nbreg.regress("y ~ C(dose)", small).coef.index[1] == "dose[0.2]"
