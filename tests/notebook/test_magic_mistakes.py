"""What a cell says to a newcomer's mistakes, and that the mended line which it shows does run."""

import numpy as np
import pandas as pd
import pytest

import nbreg

NAMES = ["Final score", "Hours studied (per week)", "Attendance %", "Part-time job?", "2023 GPA"]


@pytest.fixture
def survey(shell):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 8)))
    frame.columns = [*NAMES, "Order #", "y", "x"]
    frame["Major"] = ["Econ", "Political Science"] * 15
    frame.to_csv("survey.csv", index=False)
    return frame


def refusal(shell, cell):
    error = shell.run_cell(cell).error_in_exec
    assert isinstance(error, nbreg.NbregError)
    return error


@pytest.mark.parametrize(
    "above, line, mended",
    [
        ("", "Final score ~ Major", "`Final score` ~ Major"),
        ("", "final  score ~ 2023 GPA + x", "`Final score` ~ `2023 GPA` + x"),
        ("", "`Final score` ~ Attendance %", "`Final score` ~ `Attendance %`"),
        ("", "log(Final score) ~ Part-time job?", "log(`Final score`) ~ `Part-time job?`"),
        ("", "y ~ Hours studied (per week)", "y ~ `Hours studied (per week)`"),
        ("", "y ~ Order #", "y ~ `Order #`"),
        ("y ~ x", "where: Attendance % > 0.1", "where: `Attendance %` > 0.1"),
        ("y ~ `Final score`", "test: Final score = 0", "`Final score` = 0"),
        ("y ~ `Attendance %`", "effect: Attendance %", "`Attendance %`"),
    ],
)
def test_a_bare_name_is_matched_with_the_columns(shell, survey, above, line, mended):
    start = f"%%regress survey.csv\n{above}\n"
    assert refusal(shell, start + line).message.endswith(f"Write: {mended}")
    key = line[: line.find(": ") + 2] if mended.startswith("`") and above else ""
    assert shell.run_cell(start + key + mended).success


def test_bare_names_are_matched_in_python_too(survey):
    m = nbreg.regress("y ~ `Final score`", survey)
    for mistake in (
        lambda: nbreg.regress("Final score ~ x", survey),
        lambda: m.test("Final score = 0"),
        lambda: m.update(". ~ x + Final score"),
    ):
        with pytest.raises(nbreg.NbregError, match="the column `Final score`"):
            mistake()


@pytest.mark.parametrize(
    "lines, words",
    [
        ("Final scor ~ x", "several words goes in backticks"),
        ("y ~ x\nlabels: x = Years of school, y = Pay", 'in quotes: "Years of school"'),
        ("y ~ x\nlabels: x = School (years)", 'in quotes: "School (years)"'),
        ("y ~ Major\nbase: Major = Political Science", 'in quotes: "Political Science"'),
        ("y ~ x + x²", "Write x^2"),
        ("y ~ x + x³", "Write x^3"),
        ("y ~ log(x)²", "^2"),
        ('y ~ x\nm.save("t.tex")', "in a cell of its own"),
        ("y ~ x\nprint({1: m})", "in a cell of its own"),
        ("y ~ x\nm", "in a cell of its own"),
        ('y ~ x\nm = nbreg.regress("y ~ x", d, center={"x": 1})', "in a cell of its own"),
        ('m = regress("y ~ x", d)', "in a cell of its own"),
        ('y ~ x\nslope = m.coef["x"]', "in a cell of its own"),
        ("y ~ x\ncenter: x = 2,000", "The comma in 2,000 "),
        ("y ~ x\ncenter: x = -12,5", "The comma in 12,5 "),
        ("y ~ x\ntest: x = 1,000", "The comma in 1,000 "),
        ("y ~ x\nwhere: x < 1,250,300", "The comma in 1,250,300 "),
        ("y ~ x\npredict: x = [1,000, 2,000]", "The comma in 1,000 "),
        ("y ~ x\ndraws: 9,999", "The comma in 9,999 "),
        ("y ~ x\nfamily: heckman", "a line such as selection: "),
        ("y ~ x\nfamily: poisson, negbin", "Expected the end of the line"),
        ("y ~ x\nfamily: gompit", "family cannot be gompit. It takes linear, "),
    ],
)
def test_the_message_names_the_cause(shell, survey, lines, words):
    assert words in refusal(shell, f"%%regress survey.csv\n{lines}").message


@pytest.mark.parametrize(
    "command, cell",
    [
        ("reg lwage educ, robust", "lwage ~ educ; se: robust"),
        ("regress lwage c.exper##c.exper i.year", "lwage ~ exper + exper^2 + C(year)"),
        ("reg lwage union##c.educ, nocons", "lwage ~ C(union)*educ - 1"),
        (
            "reg lwage educ if year ~= 1980 & union == 1 [aw = hours], vce(cluster nr) r",
            "lwage ~ educ; where: year != 1980 & union == 1; weights: hours; se: cluster nr",
        ),
        ("reghdfe lwage union, absorb(nr year)", "lwage ~ union | nr + year"),
        ("ivregress 2sls lwage exper (educ = black hisp)", "lwage ~ exper | educ ~ black + hisp"),
        ("reg lwage ib1983.year", "lwage ~ C(year); base: year = 1983"),
        ("mlogit union educ, baseoutcome(1)", "union ~ educ; family: multinomial; base: union = 1"),
        (
            "ologit educ black [pw=hours]",
            "educ ~ black; family: ordered logit; weights: sampling hours",
        ),
        ("nbreg exper black [fw=educ]", "exper ~ black; family: negbin; weights: frequency educ"),
        ("tobit hours educ, ul(3000)", "hours ~ educ; family: tobit; limits: none, 3000"),
        ("qreg lwage educ", "lwage ~ educ; quantile: 0.5"),
        ("qreg lwage educ, q(.25)", "lwage ~ educ; quantile: .25"),
        ("qreg lwage educ, quantile(75)", "lwage ~ educ; quantile: 75/100"),
        ("fracreg probit union educ", "union ~ educ; family: probit"),
        (
            "poisson exper black, exposure(hours)",
            "exper ~ black + offset(log(hours)); family: poisson",
        ),
        ("logit union educ, level(90)", "union ~ educ; family: logit; level: 90%"),
    ],
)
def test_a_stata_command_gets_its_translation(shell, command, cell):
    _, *lines = refusal(shell, f"%%regress wagepan\n{command}").message.splitlines()
    assert [line.strip() for line in lines] == cell.split("; ")
    assert shell.run_cell("\n".join(["%%regress wagepan", *lines])).success


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("heckman y x, select(s = x z) twostep", "selection: s ~ x + z\nThese are"),
        ("heckman y x, sel(x z)", "selection: not missing(y) ~ x + z\nThese are"),
        ("prais y x", "serial: ar1\n    time: TIME\nFor TIME"),
    ],
)
def test_a_translation_says_what_to_know_of_it(shell, command, lines):
    assert lines in refusal(shell, f"%%regress wagepan\n{command}").message


def test_a_translation_says_what_it_leaves_out(shell):
    message = refusal(shell, "%regress wagepan: xtreg lwage union [iw=n], fe r beta").message
    assert "se: cluster UNIT" in message and message.endswith("leaves out [iw=n] and beta.")


@pytest.mark.parametrize(
    "title, shown",
    [("Model #1", "Model #1"), ("Model #1  # a comment", "Model #1"), ("# of kids", "# of kids")],
)
def test_a_title_keeps_its_number_sign(shell, title, shown):
    assert (
        shell.run_cell(f"%%regress wage1\nwage ~ educ\ntitle: {title}").result.spec.title == shown
    )


@pytest.mark.parametrize(
    "cell",
    [
        "%%regress wage1\nwage ~ educ\nse: nope",
        "%%regress wage1: wage ~ educ\n\ntest: nope = 0",
        "\n# Question 1\n%%regress wage1\nwage ~ educ\nse: nope",
        "# Question 2\n%%simulate\ny = normal()\ny ~ nope",
    ],
)
def test_line_numbers_are_those_of_the_cell(shell, cell):
    lines = cell.splitlines()
    assert f"line {len(lines)}: {lines[-1]}" in str(refusal(shell, cell))


def test_comments_may_stand_above_the_magic(shell):
    shell.run_cell("# Question 1\n\n# (a)\n%%regress wage1 as m\nwage ~ educ").raise_error()
    assert shell.user_ns["m"].coef["educ"] == pytest.approx(0.541359, abs=1e-6)


@pytest.mark.parametrize(
    "cell, slow",
    [
        ("%%regress wage1 as m\nwage ~ educ", "nbreg.fitting.fitter.Fitter.carry_out"),
        ("%%regress wage1 as m\nwage ~ educ\nplot: fit", "matplotlib.figure.Figure.savefig"),
        (
            "import nbreg; m = nbreg.regress('wage ~ educ', 'wage1')",
            "nbreg.fitting.fitter.Fitter.carry_out",
        ),
        (
            "%%simulate repeats = 5 as m\ny = normal()\ny ~ 1",
            "nbreg.fitting.fitter.Fitter.carry_out",
        ),
    ],
)
def test_an_interrupt_is_one_line(shell, capsys, monkeypatch, cell, slow):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(slow, interrupted)
    outcome = shell.run_cell(cell)
    [line] = capsys.readouterr().out.strip().splitlines()
    assert isinstance(outcome.error_in_exec, KeyboardInterrupt) and "KeyboardInterrupt" in line
    assert "m" not in shell.user_ns


def test_a_list_needs_no_spaces():
    m = nbreg.regress("wage ~ educ + cut(exper,10,25)\nstars: 0.1,0.05", "wage1")
    assert m.predict("educ = [0,100,200]").tidy().equals(m.predict("educ = [0, 100, 200]").tidy())
