"""Every example in the README and the manual runs, and every link between them leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    blocks = FENCE.findall(page.read_text(encoding="utf-8"))
    return [code for kind, code in blocks if kind == "python" or (not kind and code[0] == "%")]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in examples(page):
        outcome = shell.run_cell(code)
        assert outcome.success, f"{code}\n{outcome.error_in_exec or outcome.error_before_exec}"
        if hasattr(outcome.result, "report"):  # the shell would swallow an error in a display
            assert outcome.result.to_html()


def translations():
    """The cell for each row of translations.md, on the data and formula that its section names."""
    text = (ROOT / "docs" / "translations.md").read_text(encoding="utf-8")
    for data, formula, section in re.findall(
        r"(?s)\nOn `(\w+)`(?:, under the formula `(.*?)`)?(.*?)\n## ", text
    ):
        for row in re.findall(r"(?m)^\| .*` \|$", section):
            lines = re.findall(r"`(.*?)`", row.split(" | ")[-1].replace("\\|", "|"))
            yield "\n".join([f"%%regress {data}", formula, *lines])


def test_translations_run(shell):
    text, cells = (ROOT / "docs" / "translations.md").read_text(encoding="utf-8"), [*translations()]
    assert len(cells) == text.count("\n| ") - text.count("\n| task ")
    for code in cells:
        outcome = shell.run_cell(code)
        assert outcome.success and outcome.result.to_html(), code


def test_links_lead_somewhere():
    for page in PAGES:
        text = FENCE.sub("", page.read_text(encoding="utf-8"))
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", re.sub(r"`[^`]*`", "", text)):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
