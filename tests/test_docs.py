"""Every example in the README and the manual runs and shows its output, and every link holds."""

import re

import pytest
from generate import BLOCK, PAGES, ROOT, generated, run
from prose import unprinted

FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_examples_run_and_generated_parts_are_fresh(page, shell):
    text, _ = generated(page, shell)
    assert page.read_text("utf-8") == text, "Run `python run.py docs`."


def test_a_stale_output_is_written_again_and_an_unforeseen_error_is_raised(shell, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\n6 * 7\n```\n\n```output\n41\n```\n")
    assert generated(page, shell)[0] == page.read_text().replace("41", "42")
    with pytest.raises(ValueError, match="no column eudc"):
        run("%regress wage1: wage ~ eudc", shell)


def test_an_output_apart_from_its_example_is_refused(shell, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\n6 * 7\n```\n\nThis gives:\n\n```output\n41\n```\n")
    with pytest.raises(AssertionError, match="an output that follows no example"):
        generated(page, shell)


@each_page
def test_the_paragraph_below_an_output_quotes_its_numbers(page):
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        paragraph = text[block.end() :].lstrip("\n").partition("\n\n")[0]
        if block["output"] and not paragraph.startswith(("#", "|", "```")):
            fractions = [number for number in unprinted(paragraph, block[0]) if "." in number]
            assert not fractions, paragraph


def translations():
    """The cell for each row of translations.md, on the data and formula that its section names."""
    text = (ROOT / "docs" / "translations.md").read_text(encoding="utf-8")
    sections = r"(?s)\nThe data set is `(\w+)`(?:, and the formula is `(.*?)`)?(.*?)\n## "
    for data, formula, section in re.findall(sections, text):
        for row in re.findall(r"(?m)^\| .*` \|$", section):
            lines = re.findall(r"`(.*?)`", row.split(" | ")[-1].replace("\\|", "|"))
            has_formula = re.match(r"[^:]* ~ ", lines[0])
            yield "\n".join([f"%%regress {data}", "" if has_formula else formula, *lines])


def test_translations_run(shell):
    text, cells = (ROOT / "docs" / "translations.md").read_text(encoding="utf-8"), [*translations()]
    assert len(cells) == text.count("\n| ") - text.count("\n| task ")
    for code in cells:
        outcome = shell.run_cell(code)
        assert outcome.success and outcome.result.to_html(), code


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text("utf-8")))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text("utf-8")))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", text):
        target = page.parent / (path or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
