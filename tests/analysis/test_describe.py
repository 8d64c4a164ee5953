"""`describe` with and without a formula, and balance tables."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from nbreg import NbregError, describe, regress


def made(n=150):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"x": rng.normal(size=n), "d": rng.integers(0, 2, n)})
    frame["gappy"] = (frame.x + rng.normal(size=n)).where(rng.random(n) > 0.2)
    frame["job"] = rng.choice(["a_1", "b&c", "<d>", None], n)
    frame["arm"] = rng.choice(["cash", "control", "kind"], n)
    return frame.assign(w=rng.integers(1, 5, n), school=rng.integers(0, 35, n))


DATA = made()


def words(answer):
    return " ".join(str(answer).split())


def test_every_column_has_its_statistics_gaps_and_levels():
    frame = DATA.assign(day=pd.date_range("2020-01-01", periods=150), lists=[[1]] * 150)
    answer = describe(frame)
    tidy, numbers = answer.tidy(), frame.select_dtypes("number")
    expected = numbers.describe().T[["count", "mean", "std", "min", "50%", "max"]]
    assert_allclose(tidy.loc[expected.index].iloc[:, :6], expected)
    readable = frame.columns.drop("lists")
    assert tidy.missing[readable].equals(frame[readable].isna().sum())
    for level, share in frame.job.value_counts(normalize=True).items():
        dummy = (frame.job.dropna() == level) * 1
        assert_allclose(tidy.loc[f"job[{level}]"][["mean", "sd"]].tolist(), [share, dummy.std()])
    for part in ("2020-01-01 2020-03-15 2020-05-29", "3 levels", "The column lists holds"):
        assert part in words(answer)


def test_a_cell_needs_no_formula(shell):
    shell.user_ns["frame"] = DATA
    cell = "big = x > 0\ndescribe: big, x..gappy\nwhere: d == 1\ntitle: Mine"
    shell.run_cell_magic("regress", "frame as seen", cell)
    seen, chosen = shell.user_ns["seen"], DATA[DATA.d == 1]
    assert_allclose(seen.tidy()["mean"], [(chosen.x > 0).mean(), *chosen.iloc[:, :3].mean()])
    assert str(seen).startswith("Mine")
    assert pickle.loads(pickle.dumps(seen)).tidy().equals(seen.tidy())
    assert "years of education" in str(regress("describe", "jtrain2"))


def test_the_histogram_is_in_every_format(tmp_path):
    answer = describe(pd.DataFrame({"x": np.repeat([1, 2, 3, 5], [6, 2, 1, 4])}))
    for suffix in ("html", "md", "csv", "txt"):
        answer.save(path := tmp_path / f"table.{suffix}")
        assert "▇▃▂▁▅" in path.read_text("utf-8")
    answer.save(path := tmp_path / "table.tex")
    assert path.read_text("utf-8").count(r"\rule{0.4em}") == 5 and path.read_bytes().isascii()


@pytest.mark.parametrize("text", ["x, gappy, job", "x, gappy, job by d", "gappy by arm"])
def test_frequencies_are_repeated_rows_and_parts_are_the_whole(text):
    expected = describe(DATA.loc[DATA.index.repeat(DATA.w)], text, se="robust").tidy()
    options = {"weights": "frequency w", "se": "robust"}
    pd.testing.assert_frame_equal(describe(DATA, text, **options).tidy(), expected)
    in_parts = describe(dd.from_pandas(DATA, npartitions=2), text, **options).tidy()
    columns = expected.columns.difference(["median"])
    pd.testing.assert_frame_equal(in_parts[columns], expected[columns])


@pytest.mark.parametrize("weights", [None, "w", "sampling w"])
@pytest.mark.parametrize("formula", ["", "x ~ school\n"])
def test_balance_is_each_variables_regression_on_the_group(formula, weights):
    cell = f"{formula}describe: gappy, job by d\nwhere: x > -1\nse: cluster school"
    output = regress(cell, DATA, weights=weights)
    tidy = (output.answers[0] if formula else output).tidy()
    frame = DATA.assign(share=(DATA.job == "b&c").where(DATA.job.notna()).astype(float))
    for name, column in (("gappy", "gappy"), ("job[b&c]", "share")):
        rows = frame[frame.x > -1].dropna(subset=column)
        theirs = smf.wls(f"{column} ~ d", rows, weights=rows.w if weights else 1.0).fit(
            cov_type="cluster", cov_kwds={"groups": rows.school}, use_t=True
        )
        assert_allclose(
            tidy.loc[name, ["mean[0]", "difference", "std_error", "p_value"]],
            [*theirs.params, theirs.bse["d"], theirs.pvalues["d"]],
        )
        assert tidy.loc[name, "n[1]"] == rows.d.sum()


def test_several_arms_are_compared_with_the_one_that_is_named():
    row = describe(DATA, 'x by arm against "control"').tidy().loc["x"]
    theirs = smf.ols("x ~ C(arm, Treatment('control'))", DATA).fit()
    assert_allclose(row[["mean[control]", "difference[cash]", "difference[kind]"]], theirs.params)
    assert_allclose(row[["std_error[cash]", "p_value"]], [theirs.bse.iloc[1], theirs.f_pvalue])


def test_what_cannot_be_tested_keeps_its_row():
    frame = DATA.assign(same=0.1, treated_only=DATA.x.where(DATA.d == 1), copy=DATA.d)
    answer = describe(frame, "same, treated_only, copy by d")
    assert answer.tidy().p_value.isna().all() and answer.tidy().difference["copy"] == 1
    assert "no test for same, treated_only and copy" in words(answer)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("describe: x by school", "2 to 10 groups"),
        ("describe: x by d\nwhere: d == 1", "has 1 in the sample"),
        ("describe: height", "no column height"),
        ("describe: x by arm against none", 'no level "none"'),
        ("describe: 3", "names no column"),
        ("describe\nfamily: logit", "no use for family"),
        ("describe\ntest: x = 0", "no use for test"),
        ("se: robust", "no formula"),
    ],
)
def test_refusals_name_the_cause(cell, cause):
    with pytest.raises(NbregError, match=cause):
        regress(cell, DATA)


def test_a_models_named_variables_are_described_under_their_names():
    model = regress("gain = gappy - x\nbig = x > 0\nlog(gain + 9) ~ big*d + fill(w, 0)", DATA)
    means, rows = model.describe().tidy()["mean"], DATA.dropna(subset="gappy")
    assert list(means.index) == ["gain", "big", "d", "w"]
    assert_allclose(means[:2], [(rows.gappy - rows.x).mean(), (rows.x > 0).mean()])
    assert list(model.describe("by big").tidy().index) == ["gain", "d", "w"]


def test_balance_by_two_columns_compares_their_combinations():
    means = describe(DATA, "x by arm, d").tidy().filter(like="mean[").loc["x"]
    assert_allclose(means, DATA.groupby(["arm", "d"]).x.mean())


@pytest.mark.parametrize("row", ["-1.5,-2,-3", "$4,$5,.5", "NA,NA,NA"])
def test_a_row_of_data_is_not_taken_for_a_header_of_few_words(tmp_path, row):
    (tmp_path / "d.csv").write_text(f"id,2019,2020\n1,2,3\n{row}\n2,7,1\n")
    assert list(describe(tmp_path / "d.csv").tidy().index) == ["id", "2019", "2020"]


def test_a_file_with_no_readable_column_says_why(tmp_path, small):
    frame = small[["y", "x"]]
    pd.concat([frame, frame.sum().to_frame().T]).to_csv(tmp_path / "d.csv", index=False)
    with pytest.raises(NbregError, match="looks like totals"):
        describe(tmp_path / "d.csv")


def test_tabs_part_a_file_whose_first_cells_hold_commas(tmp_path):
    (tmp_path / "d.tsv").write_text("unit,geo\t2020\t2021\nPC,AT\t1.5\t2\nPC,BE\t2.5\t7\n")
    assert list(describe(tmp_path / "d.tsv").tidy()["mean"][["2020", "2021"]]) == [2, 4.5]
