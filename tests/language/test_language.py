"""The cell language: what it reads, what it prints back, and what it refuses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nbreg
from nbreg import NbregError
from nbreg.language.cells import parse

seeded = settings(max_examples=200, deadline=None, derandomize=True, database=None)

names = st.sampled_from(
    [
        "a",
        "b",
        "x1",
        "größe",
        "Sepal.Length",
        "`net sales`",
        "`a``b`",
        "inf",
        "C",
        "`in`",
        "se",
        "fgls",
    ]
)
numbers = st.sampled_from(["2", "0.5", "1e-3", "1000", "1e20", "3.25"])
texts = st.sampled_from(['"south"', "'it\\'s'", '"a # b"', '"back\\\\slash"', '"R&D_%"'])


def grow(inner):
    return st.one_of(
        st.builds(
            "{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "/", "^"]), inner | numbers
        ),
        st.builds("({})".format, inner),
        st.builds("-{}".format, inner),
        st.builds(
            "{}({})".format, st.sampled_from(["log", "np.sqrt", "ln", "zscore", "lag"]), inner
        ),
        st.builds("(-{})^{}".format, numbers, inner),
    )


arithmetic = st.recursive(names, grow, max_leaves=5)
conditions = st.recursive(
    st.builds("{} {} {}".format, arithmetic, st.sampled_from(["<", "==", ">="]), numbers | texts)
    | st.builds("{} not in [{}, -{}]".format, names, texts, numbers),
    lambda inner: (
        st.builds("({}) {} {}".format, inner, st.sampled_from(["and", "or", "&"]), inner)
        | st.builds("not {}".format, inner)
    ),
    max_leaves=3,
)
factors = st.one_of(
    names,
    st.builds("I({})".format, arithmetic | conditions),
    st.builds("{}^{}".format, names, numbers),
    st.builds("({}/{})".format, names, numbers | names),
    st.builds("({}/{})**2".format, names, numbers),
    st.builds("cut({}, -1, {})".format, names, numbers),
    st.builds("mean({}, by={})".format, arithmetic, names),
    st.builds("group({}, {})".format, names, names),
)
terms = st.recursive(
    factors,
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from([" + ", " +\n  ", "*", ":"]), inner)
        | st.builds("({})".format, inner)
    ),
    max_leaves=5,
)
formulas = st.builds(
    "log(y) ~ z + {}{}{}".format,
    terms,
    st.sampled_from(["", " - 1", " + 0"]),
    st.sampled_from(["", " | f + s:t", " | e ~ i + j", " | f | e ~ i"]),
)
options = st.fixed_dictionaries(
    {},
    optional={
        "se": st.sampled_from(["robust", "HC3", "cluster f, s:t", "hac 4", "driscoll-kraay 2"]),
        "where": conditions,
        "weights": st.sampled_from(["fgls", "fgls fitted", "`fgls`"])
        | st.builds("1/{}".format, names),
        "center": st.sampled_from(["z", "z = median", "z = -1.5"]),
        "base": st.builds("z = {}".format, texts | numbers),
        "reliability": st.just("z = 0.8"),
        "panel": st.just("f, `the year`"),
        "family": st.just("logit"),
        "level": st.sampled_from(["0.9", "99%"]),
        "stars": st.sampled_from(["none", "0.01, 0.1"]),
        "show": st.just("t, mean"),
        "labels": st.builds("z = {}, a:b = {}".format, texts, texts),
        "keep": st.just("z, g[(10, 25]], a:b"),
        "digits": st.just("3"),
        "title": texts | st.just("Women's pay (1976  # a comment"),
        "test": st.just("a = b = 0  # a comment"),
        "diagnose": st.just(""),
    },
).map(lambda lines: "".join(f"\n{key}: {text}" for key, text in lines.items()))


@seeded
@given(st.lists(st.tuples(formulas, options), min_size=1, max_size=2))
def test_a_spec_prints_back_as_its_cell(columns):
    text = "\n".join(formula + lines.replace("\n", "\n  ") for formula, lines in columns)
    try:
        cell = parse(text)
    except NbregError as error:
        assert "two readings" in str(error)
        return
    assert parse(str(cell)) == cell
    assert str(parse(str(cell))) == str(cell)


PIECES = (
    *(
        "y",
        "x",
        "z",
        "~",
        "+",
        "-",
        "*",
        "/",
        ":",
        "^",
        "|",
        "(",
        ")",
        "[",
        "]",
        ",",
        "=",
        "<",
        ".",
    ),
    *(
        " ",
        "\n",
        "\n  ",
        "#",
        " # ",
        "`",
        '"',
        "@",
        "@none",
        "0",
        "1",
        "2.5",
        "1e999",
        "and",
        "not ",
    ),
    *("in ", "log(", "C(", "cut(", "lag(", "mean(", "by=", "\\", "é", "\x00", "\r", "%", "y ~ x"),
    *(
        f"\n{key}: "
        for key in ("se", "where", "center", "stars", "digits", "title", "test", "panel")
    ),
    *("cluster ", "hac ", "mean", "none"),
)


@settings(seeded, max_examples=1500)
@given(
    st.sampled_from(["", "y ~ ", "y ~ x"]),
    st.lists(st.sampled_from(PIECES), max_size=14) | st.text(),
)
def test_any_text_is_a_spec_or_an_nbreg_error(start, pieces):
    try:
        cell = parse(start + "".join(pieces))
    except NbregError as error:
        assert str(error)
    else:
        assert parse(str(cell)) == cell


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        (
            "female*married*educ",
            "female married female:married educ female:educ married:educ female:married:educ",
        ),
        ("female:(educ + exper) + educ:female", "female:educ female:exper"),
        ("np.log(exper) + exper**2 + ln(wage/100)", "log(exper) exper^2 log(wage/100)"),
        ("female*(exper/10)", "female exper/10 female:(exper/10)"),
        ("educ +\n  # a note\n  exper  # another\n  + tenure", "educ exper tenure"),
        ("@controls", "educ exper"),
    ],
)
def test_coefficients_are_named_in_the_order_written(right, expected):
    controls = ["educ", "exper"]  # noqa: F841
    assert list(nbreg.regress(f"lwage ~ {right}", "wage1").coef.index[1:]) == expected.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("wage ~ eudc", ["no column eudc; did you mean educ?", "wage ~ eudc\n         ^^^^"]),
        ("wage ~ educ\nsee: robust", ["line 2: see: robust", "did you mean se"]),
        ("wage ~ educ\nse: robst", ["did you mean robust"]),
        ("wage ~ educ\nse:robust", ["colon and a space"]),
        ("wage ~ educ\nse: robust\nSE: hc3", ["twice"]),
        ("wage ~ educ\ncluster: smsa", ["se: cluster"]),
        ("wage ~ educ +\nse: robust", ["line 1", "ends too early"]),
        ("wage ~ log(educ\nse: robust", ["never closed"]),
        ("wage = educ", ["~"]),
        ("wage ~ educ exper", ["+ between terms"]),
        ("wage ~ lg(educ)", ["did you mean log"]),
        ("wage ~ (educ + exper)^2", ["a*b", "I((a + b)^2)"]),
        ("wage ~ female*(educ - 12)", ["I(educ - 12)", "leave out"]),
        ("wage ~ educ - exper", ["no exper", "I(a - exper)"]),
        ("wage ~ educ - 12", ["not a term"]),
        ("wage ~ female*educ/exper", ["a*(b/c)", "I(a*b/c)"]),
        ("wage ~ C(smsa)/educ", ["a + a:b", "I()"]),
        ("wage ~ educ*educ", ["educ^2"]),
        ("wage ~ educ + smsa | smsa", ["regressor and a fixed effect"]),
        ("wage ~ female##educ", ["a*b"]),
        ("wage ~ female ## educ", ["a*b"]),
        ("wage ~ i.numdep", ["C(numdep)"]),
        ("wage ~ C(numdep, Treatment(1))", ["base:"]),
        ("wage ~ .", ["formula above"]),
        ("wage ~ educ + wage", ["is the outcome"]),
        ("wage ~ educ > 12", ["I(x > 5)"]),
        ("wage ~ educ\nwhere: female = 1", ["=="]),
        ("wage ~ educ\nwhere: educ", ["educ > 0"]),
        ("wage ~ educ\nwhere: educ > @unset", ["no variable unset"]),
        ("wage ~ educ\nwhere: educ > 99", ["No row", "526"]),
        ("wage ~ educ + educ:female\ncenter: educ", ["change the fit", "Add the term female"]),
        ("wage ~ educ - 1\ncenter: educ", ["intercept"]),
        ("wage ~ log(exper)\ncenter: exper", ["center: log(exper)"]),
        ("wage ~ educ\nbase: educ = 12", ["C(educ)"]),
        ("wage ~ C(numdep)\nbase: numdep = 9", ['no level "9"']),
        ("wage ~ educ\nlevel: 5", ["0.95"]),
        ("wage ~ lag(educ)", ["time: year"]),
        ("wage ~ educ\nexplain: educ", ["line 2", "stands alone"]),
        ("wage ~ __import__('os')", ["no function"]),
        ("", ["no formula"]),
    ],
)
def test_mistakes_get_the_cause_and_the_fix(text, words):
    with pytest.raises(NbregError) as caught:
        nbreg.regress(text, "wage1")
    assert all(word in str(caught.value) for word in words), str(caught.value)


@pytest.mark.parametrize(
    "right",
    [
        "(" * 5000 + "x" + ")" * 5000,
        "I(" + "-" * 5000 + "x)",
        "I(" + "x + " * 5000 + "x)",
        "x" + "^2" * 5000,
        "x" + "/2" * 5000,
        "*".join(f"x{i}" for i in range(40)),
        ":".join(f"(a{i} + b{i} + c{i})" for i in range(12)),
        " + ".join(f"x{i}" for i in range(2001)),
        "x + " * 100_000 + "x",
    ],
    ids=lambda text: text[:12],
)
def test_input_past_a_limit_is_refused(right):
    with pytest.raises(NbregError, match=r"limit|may hold"):
        parse(f"y ~ {right}")


def test_the_deepest_text_within_the_limits_is_fitted():
    deep = "I(" + "(" * 38 + "educ" + " + 1" * 140 + ")" * 38 + ")"
    expected = nbreg.regress("wage ~ educ", "wage1").coef.iloc[1]
    assert nbreg.regress(f"wage ~ {deep}", "wage1").coef.iloc[1] == pytest.approx(expected)


def test_lines_keywords_and_natural_values_give_one_spec():
    formula = "log(wage) ~ female*educ + C(numdep)"
    lines = "\nSE: Robust\ncenter: educ = 12\nlevel: 0.9\nbase: numdep = 1\nstars: 0.1, 0.05"
    texts = {"center": "educ = 12", "level": "0.9", "base": "numdep = 1", "stars": "0.1, 0.05"}
    values = {"center": {"educ": 12}, "level": 0.9, "base": {"numdep": 1}, "stars": [0.1, 0.05]}
    spec = nbreg.Model(formula + lines, "wage1").spec
    assert nbreg.Model(formula, "wage1", se="hc1", **texts).spec == spec
    assert nbreg.Model(formula, "wage1", se="robust", **values).spec == spec
    assert nbreg.Model(str(spec), "wage1").spec == spec


def test_options_reach_the_columns_that_they_belong_to():
    formulas = '"short": wage ~ educ\n  se: hc3\n"long": log(.) ~ . + exper'
    m = nbreg.regress(formulas + "\nse: robust\ncenter: exper = 5", "wage1")
    assert str(m["short"].spec) == '"short": wage ~ educ\nse: hc3'
    assert str(m[1].spec) == '"long": log(wage) ~ educ + exper\nse: robust\ncenter: exper = 5'


def test_update_gives_a_new_result():
    m = nbreg.regress("wage ~ educ + exper\nse: robust\ncenter: exper = 5", "wage1")
    before = m.tidy()
    changed = m.update(". ~ . - exper + tenure", se=None)
    assert changed.tidy().equals(nbreg.regress("wage ~ educ + tenure", "wage1").tidy())
    assert m.tidy().equals(before)


cutoff = 0


def test_a_comprehension_sees_the_variable_of_its_function_and_not_a_global(small):
    def fits(cutoff):
        where = "g >= @cutoff"
        listed = [nbreg.regress("y ~ x", small, where=where) for _ in range(1)]
        return [*listed, *(nbreg.regress("y ~ x", small, where=w) for w in [where])]

    assert [m.glance()["n"] for m in fits(3)] == [30, 30]


def test_a_spec_keeps_its_values_however_long_they_are_to_write(small):
    ids, slope = [*range(3), *range(100_000, 120_000)], 1
    m = nbreg.regress("y ~ x\nwhere: g in @ids\ntest: x = @slope", small)
    del ids, slope
    again = nbreg.regress(m.spec, small)
    assert again.glance()["n"] == 30
    assert again.answers[0].tidy()["statistic"].iloc[0] == pytest.approx((m.coef.x - 1) / m.se.x)


@pytest.mark.parametrize("line", ["where: g not in @nothing", "se: cluster I(g/2)"])
def test_specs_print_back(small, line):
    nothing = []  # noqa: F841
    spec = nbreg.Model(f"y ~ x\n{line}", small).spec
    assert nbreg.Model(str(spec), small).spec == spec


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
def test_text_that_would_multiply_is_refused(small, cell, message):
    with pytest.raises(nbreg.NbregError, match=message):
        nbreg.regress(cell, small)


def test_a_power_of_powers_past_thirty_is_a_plain_function(small):
    small = small.assign(x=1 + small.x / 1e5)
    m = nbreg.regress("y ~ ((x^30)^30)^30", small)
    assert m.coef.iloc[1] == pytest.approx(np.polyfit(small.x**27000, small.y, 1)[0])
    with pytest.raises(nbreg.NbregError, match="only as"):
        m.update(center="x")


def test_no_text_is_in_an_empty_list(small):
    assert nbreg.regress("y ~ x", small.assign(k="a"), where="k not in []").glance()["n"] == 60


@pytest.mark.parametrize(
    "text", ["y ~ x | g^t", "y ~ x | g/t", "y ~ x\nse: cluster g^t", "y ~ mean(x, by=g + t)"]
)
def test_arithmetic_is_not_taken_for_groups(small, text):
    with pytest.raises(nbreg.NbregError, match=r"two readings.*group\(g, t\)"):
        nbreg.regress(text, small)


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
def test_slips_get_their_fix(small, text, words):
    with pytest.raises(nbreg.NbregError, match=words):
        nbreg.regress(text, small)
