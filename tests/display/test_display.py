"""Numbers and figures as they are printed."""

import math
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nbreg.display import figures, numbers

sizes = st.floats(1e-300, 1e300) | st.floats(1e-7, 1e7)
signed = st.builds(lambda size, sign: size * sign, sizes, st.sampled_from([1, -1]))
quick = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def read(text):
    return float(text.replace("−", "-").replace(",", ""))


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0.0828956, "0.08290"),
        (-0.00059, "−0.00059"),
        (12, "12"),
        (0, "0"),
        (-0.0, "0"),
        (9.99996, "10.00"),
        (1234567.89, "1,234,568"),
        (1.23456e-12, "1.235e−12"),
        (-1e15, "−1e15"),
        (math.nan, "–"),
        (-math.inf, "−∞"),
    ],
)
def test_a_number_in_a_sentence(value, shown):
    assert numbers.text(value) == shown


@quick
@given(signed, st.integers(1, 10))
def test_a_number_keeps_its_significant_digits(value, digits):
    for shown in (numbers.text(value, digits), numbers.number(value, digits).text):
        assert "-" not in shown
        assert read(shown) == pytest.approx(value, rel=0.5001 * 10 ** (1 - digits), abs=0)


@quick
@given(signed, sizes, signed)
def test_neither_an_estimate_nor_its_error_is_rounded_away(estimate, error, bound):
    values = [estimate, error, bound]
    shown = [read(cell.text) for cell in numbers.same_decimals(values)]
    assert shown == pytest.approx(values, rel=0.055, abs=0)


@pytest.mark.parametrize(
    ("values", "digits", "shown"),
    [
        ((-0.00059, 0.000107), 3, ["−0.000590", "0.000107"]),
        ((1.42381, 0.04012), 3, ["1.424", "0.040"]),
        ((-0.00561, 0.01306), 4, ["−0.00561", "0.01306"]),
        ((25630.4, 1201.7), 3, ["25,630", "1,202"]),
        ((2.0, 3.1e-16), 4, ["2.000", "3.1e−16"]),
        ((0.5, math.nan), 4, ["0.5000", "–"]),
    ],
)
def test_an_estimate_and_its_error_share_a_decimal_place(values, digits, shown):
    assert [cell.text for cell in numbers.same_decimals(values, digits)] == shown


@pytest.mark.parametrize(
    ("p", "shown", "stars"),
    [
        (1e-9, "<0.001", "**"),
        (0.0312, "0.031", "*"),
        (0.04996, "0.04996", "*"),
        (0.05, "0.050", ""),
        (math.nan, "–", ""),
    ],
)
def test_a_p_value_never_contradicts_its_stars(p, shown, stars):
    assert (numbers.p_text(p), numbers.stars(p, (0.05, 0.01))) == (shown, stars)


def test_dollars_in_a_plot_stay_text():
    figure, axes = figures.new_figure()
    broken = "from $a^^ to $b"  # as maths this cannot be drawn
    axes.plot([1, 2], [1, 1000], label=broken)
    axes.set(xlabel=broken, title=broken, yscale="log")
    axes.set_xticks([1, 2], [broken, broken])
    axes.legend()
    assert figures.png(figure).startswith(b"\x89PNG")
    assert all(label.get_parse_math() for label in axes.get_yticklabels())


def test_a_table_loads_no_library_for_plots_or_office_files():
    script = (
        "import sys, nbreg; nbreg.regress('wage ~ educ', 'wage1')._repr_mimebundle_();"
        "print([name for name in ('matplotlib', 'docx', 'openpyxl') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
