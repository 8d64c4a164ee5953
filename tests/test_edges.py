"""Input at the edges: shared memory, reused samples, long ids, and text that multiplies."""

import datetime

import numpy as np
import pandas as pd
import pytest

from nbreg import Model, NbregError, regress


@pytest.fixture
def d():
    y, x, z = np.random.default_rng(0).normal(size=(3, 60))
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": np.arange(60) % 6, "t": np.arange(60) // 6})


def n(result):
    return result.glance()["n"]


cutoff = 0


def test_a_comprehension_sees_the_variable_of_its_function_and_not_a_global(d):
    def fits(cutoff):
        where = "g >= @cutoff"
        listed = [regress("y ~ x", d, where=where) for _ in range(1)]
        return [*listed, *(regress("y ~ x", d, where=w) for w in [where])]

    assert [n(m) for m in fits(3)] == [30, 30]


def test_a_spec_keeps_its_values_however_long_they_are_to_write(d):
    ids, slope = [*range(3), *range(100_000, 120_000)], 1
    m = regress("y ~ x\nwhere: g in @ids\ntest: x = @slope", d)
    del ids, slope
    again = regress(m.spec, d)
    assert n(again) == 30
    assert again.answers[0].tidy()["statistic"].iloc[0] == pytest.approx((m.coef.x - 1) / m.se.x)


@pytest.mark.parametrize("line", ["where: g not in @nothing", "se: cluster I(g/2)"])
def test_specs_print_back(d, line):
    nothing = []  # noqa: F841
    spec = Model(f"y ~ x\n{line}", d).spec
    assert Model(str(spec), d).spec == spec


def test_an_update_on_a_common_sample_follows_its_filter_and_keeps_the_shared_rows(d):
    d = d.assign(z=d.z.where(d.t > 0), w=d.x**2)
    m = regress("y ~ x\ny ~ x + z\nsample: common\nwhere: g > 2", d)[0]
    changes = [m, m.update(". ~ . + w"), m.update(where=None), m.update(where="g > 3")]
    assert [n(each) for each in changes] == [27, 27, 54, 18]
    assert n(m.update(sample="own")) == 30


def test_an_update_on_a_common_sample_lags_by_its_own_index(d):
    m = regress("y ~ lag(x)\ny ~ z\nsample: common\npanel: g, t", d)[0]
    turned = m.update(panel="t, g")
    rows = d.assign(before=d.groupby("t").x.shift()).dropna()
    assert turned.coef.iloc[1] == pytest.approx(np.polyfit(rows.before, rows.y, 1)[0])


def test_a_lag_inside_missing_has_its_time_index(d):
    m = regress("y ~ missing(lag(x))", d.set_index(["g", "t"]))
    assert m.coef.iloc[1] == pytest.approx(d.y[d.t == 0].mean() - d.y[d.t > 0].mean())
    with pytest.raises(NbregError, match="order of time"):
        regress("y ~ missing(lag(x))", d)


def test_long_ids_are_not_taken_for_their_neighbours(d):
    d = d.assign(id=10**17 + d.g, first=10**17)
    assert n(regress("y ~ x", d, where='id == "100000000000000001"')) == 10
    assert n(regress("y ~ x", d, where="id == first")) == 10
    with pytest.raises(NbregError, match="in quotes"):
        regress("y ~ x", d, where="id == 100000000000000001")


@pytest.mark.parametrize(("module", "maker"), [("pyarrow", "table"), ("polars", "DataFrame")])
def test_edits_of_an_array_under_the_frame_do_not_reach_a_model(d, module, maker):
    x = d.x.to_numpy().copy()
    model = Model("y ~ x", getattr(pytest.importorskip(module), maker)({"y": d.y.values, "x": x}))
    x *= 2
    assert model.fit().coef.x == pytest.approx(np.polyfit(d.x, d.y, 1)[0])


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("y ~ x\nwhere: " + "(0 < " * 12 + "x" + " < 2)" * 12, "150 operators"),
        ("y ~ x\n" + "I(. + .) ~ x\n" * 12, "150 operators"),
        ("y ~ x\ny ~ " + ". + " * 13 + "z", "12 times"),
        ("y ~ cut(log(zscore(x)), 0)", "no value in some rows"),
        ("y ~ x | log(zscore(z))", "no value in some rows"),
    ],
)
def test_refused(d, cell, message):
    with pytest.raises(NbregError, match=message):
        regress(cell, d)


def test_a_power_of_powers_past_thirty_is_a_plain_function(d):
    d = d.assign(x=1 + d.x / 1e5)
    m = regress("y ~ ((x^30)^30)^30", d)
    assert m.coef.iloc[1] == pytest.approx(np.polyfit(d.x**27000, d.y, 1)[0])
    with pytest.raises(NbregError, match="only as"):
        m.update(center="x")


def test_odd_columns_are_read_or_refused_by_name(d):
    halves = regress("y ~ C(g)", d.astype({"g": "float16"}))
    assert halves.coef.iloc[0] == pytest.approx(d.y[d.g == 0].mean())
    zones = [datetime.timezone(datetime.timedelta(hours=g)) for g in d.g]
    for odd in ([datetime.datetime(2020, 1, 1, tzinfo=z) for z in zones], [10**400] * 60):
        with pytest.raises(NbregError, match="column k cannot be read"):
            regress("y ~ C(k)", d.assign(k=pd.Series(odd, dtype=object)))


def test_a_quoted_comma_does_not_hide_a_short_row(d, tmp_path):
    path = tmp_path / "short.csv"
    text = d.assign(name="a")[["name", "y", "x", "z"]].to_csv(index=False)
    path.write_text(text + '"b,c",2.5,1.5\na,1.5,2.5,3.5\n')
    with pytest.raises(NbregError, match=r"Row 62 .* has 3 cells"):
        regress("y ~ x", path)


def test_rows_keep_their_numbers_across_blocks(d, tmp_path, monkeypatch):
    monkeypatch.setattr("nbreg.sources.files.delimited._BLOCK_BYTES", 1000)
    path = tmp_path / "blocks.csv"
    d.assign(note=np.where(d.index % 7 == 3, "two\nlines, quoted", "a")).to_csv(path, index=False)
    m = regress("y ~ x", f"{path}[rows=10-49]")
    assert n(m) == 40
    assert m.coef.x == pytest.approx(np.polyfit(d.x[8:48], d.y[8:48], 1)[0])


def test_dates_and_periods_survive_the_joining_of_parquet_files(d, tmp_path):
    pytest.importorskip("pyarrow")
    d["day"] = pd.to_datetime(400 * d.t.where(d.t >= 5), unit="D", utc=True)
    d["q"] = pd.period_range("2000Q1", periods=60, freq="Q")
    d[:30].to_parquet(tmp_path / "0.parquet")
    d[30:].to_parquet(tmp_path / "1.parquet")
    for name, rows in (("day", d[30:]), ("q", d)):
        slope = np.polyfit(rows[name].dt.year, rows.y, 1)[0]
        assert regress(f"y ~ year({name})", tmp_path).coef.iloc[1] == pytest.approx(slope)


@pytest.mark.parametrize("name", ["a\0.tex", "~no such user/a.tex", "a" * 5000 + "/b.tex"])
def test_an_impossible_name_to_save_under_is_refused(d, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NbregError, match="Cannot save"):
        regress("y ~ x", d).save(name)


@pytest.mark.parametrize("kind", [bool, str])
def test_two_categories_of_different_kinds_are_compared_by_value(d, kind):
    d = d.assign(a=pd.Categorical(d.g % 2), b=(d.g // 3).astype(kind))
    assert n(regress("y ~ x", d, where="a == b")) == 40
    assert n(regress("y ~ x", d, where="a != b")) == 20


def test_a_time_with_a_zone_is_not_shifted_against_a_column(d):
    d["day"] = pd.to_datetime(d.g, unit="D").dt.tz_localize("-05:00")
    assert n(regress("y ~ x", d, where='day >= "1970-01-03"')) == 40
    with pytest.raises(NbregError, match="leave the zone off"):
        regress("y ~ x", d, where=f'day >= "{d.day[2]}"')


def test_a_number_among_words_has_one_spelling(d):
    m = regress("y ~ C(k)", d.assign(k=pd.Series([2.0, "a", 2, "2"] * 15, dtype=object)))
    assert list(m.coef.index) == ["Intercept", "k[a]"]


def test_no_text_is_in_an_empty_list(d):
    assert n(regress("y ~ x", d.assign(k="a"), where="k not in []")) == 60


@pytest.mark.parametrize(
    "text", ["y ~ x | g^t", "y ~ x | g/t", "y ~ x\nse: cluster g^t", "y ~ mean(x, by=g + t)"]
)
def test_arithmetic_is_not_taken_for_groups(d, text):
    with pytest.raises(NbregError, match=r"two readings.*group\(g, t\)"):
        regress(text, d)


@pytest.mark.parametrize("treated", ["treated", "C(treated)"])
@pytest.mark.parametrize(("base", "year"), [(None, 0), ("t = 4", 4)])
def test_an_event_study_is_against_its_base_period(d, treated, base, year):
    d["treated"] = 1 * (d.g < 3)
    m = regress(f"y ~ C(t):{treated} | g + t", d, base=base)
    means = d.groupby(["treated", "t"]).y.mean()
    gaps = means[1] - means[0]
    np.testing.assert_allclose(m.coef, (gaps - gaps[year]).drop(year))
    assert not m.omitted


def test_a_slope_for_each_group_keeps_all_levels_beside_effects(d):
    assert len(regress("y ~ C(t):x | g", d).coef) == 10


def test_a_columns_filter_adds_to_the_shared_one(d):
    both = regress("y ~ x\n  where: t > 4\ny ~ z\nwhere: g < 3", d)
    assert [n(m) for m in both] == [15, 30]


@pytest.mark.parametrize("se", ["cluster g", "driscoll-kraay 1"])
def test_an_error_that_is_zero_by_construction_is_not_reported(d, se):
    m = regress("y ~ C(g)", d, se=se, panel="t, g")
    assert m.tidy()[["std_error", "p_value"]].isna().all(axis=None)
    assert "decides it" in " ".join(m.notes)


@pytest.mark.parametrize("stored", [np.float32, lambda x: x.astype("float32").astype(float)])
def test_single_precision_noise_gets_no_coefficient(d, stored):
    d["size"] = stored(np.log((d.g + 1.3) * (d.t + 10.1)))
    assert list(regress("y ~ x + size | g + t", d).omitted) == ["size"]
    assert list(regress("y ~ x + diff(size) | t", d, panel="g, t").omitted) == ["diff(size)"]


def test_a_small_spread_about_a_large_typed_value_is_kept(d):
    far = regress("y ~ x", d.assign(x=1e7 + d.x.round(1)))
    assert far.coef["x"] == pytest.approx(np.polyfit(d.x.round(1), d.y, 1)[0], rel=1e-6)


def test_a_category_with_one_level_is_reported_as_omitted(d):
    assert list(regress("y ~ x + C(g)", d, where="g == 2").omitted) == ["g[2]"]


def test_single_precision_levels_read_as_they_were_typed(d):
    d["dose"] = (d.g % 2 / 10 + 0.1).astype("float32")
    assert regress("y ~ C(dose)", d).coef.index[1] == "dose[0.2]"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ x\nlevel: 0.05", "level: 0.95"),
        ("y ~ I(x*1e-170)", "too small"),
        ("y ~ x\nse: cluster g + t", "cluster firm, year"),
        ("y ~ log x", r"log\(x\)"),
        ("y ~ x\nwhere: ~g", "write not"),
    ],
)
def test_slips_get_their_fix(d, text, words):
    with pytest.raises(NbregError, match=words):
        regress(text, d)
