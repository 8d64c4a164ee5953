"""Saving a report, in the format that the file's name asks for."""

import io
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from nbreg.display import render, sheets
from nbreg.display.layout import unfolded
from nbreg.display.overwriting import check_replaceable
from nbreg.display.table import Picture, Report
from nbreg.errors import NbregError, listing, require


def _latex(report: Report, path: Path) -> bytes:
    return render.latex(report, label="tab:" + re.sub("[^A-Za-z0-9]+", "-", path.stem)).encode()


def _word(report: Report, path: Path) -> bytes:
    require("docx", "python-docx", "Saving a Word file")
    from nbreg.display.word import docx

    return docx(report)


def _excel(report: Report, path: Path) -> bytes:
    require("openpyxl", "openpyxl", "Saving an Excel file")
    return sheets.xlsx(report)


def _plot(report: Report, path: Path) -> bytes:
    pictures = [part for part in unfolded(report.parts, keep=True) if isinstance(part, Picture)]
    if len(pictures) != 1:
        raise NbregError(
            f"A {path.suffix} file holds one plot, and this output has {len(pictures) or 'none'}. "
            "Save it as .html, or save each plot on its own, as m.plot() returns it."
        )
    buffer = io.BytesIO()
    pictures[0].draw().savefig(buffer, format=path.suffix[1:].lower(), dpi=300)
    return buffer.getvalue()


_FORMATS: dict[str, Callable[[Report, Path], bytes]] = {
    ".html": lambda report, _: render.html(report, page=True).encode(),
    ".tex": _latex,
    ".md": lambda report, _: render.markdown(report).encode(),
    ".docx": _word,
    ".xlsx": _excel,
    ".csv": lambda report, _: sheets.csv(report),
    ".txt": lambda report, _: (render.text(report) + "\n").encode(),
    ".png": _plot,
    ".pdf": _plot,
    ".svg": _plot,
}
FOR_PAPER = (".tex", ".docx", ".md")


def checked_path(name: str | os.PathLike[str], data_files: Iterable[Path]) -> Path:
    """Return the path to save to. Refuse one of the `data_files`, and an unknown format."""
    if not isinstance(name, str | os.PathLike):
        raise NbregError('save needs the name of a file, as in save("table.tex").')
    path = Path(os.path.expanduser(name))
    if path.suffix.lower() not in _FORMATS:
        endings = listing(_FORMATS, "or", most=len(_FORMATS))
        raise NbregError(f"Cannot tell the format of {path.name}. End its name in {endings}.")
    if not os.path.isdir(path.parent):
        raise NbregError(f"Cannot save {path.name}: there is no folder {path.parent}.")
    with _explain_file_errors(path):
        check_replaceable(path, data_files)
    return path


def save(report: Report, path: Path) -> None:
    """Write the report to a path that `checked_path` has passed."""
    content = _FORMATS[path.suffix.lower()](report, path)
    with _explain_file_errors(path):
        _replace_atomically(path.resolve(), content)


def _replace_atomically(path: Path, content: bytes) -> None:
    """Write a draft and then swap, so that a failure leaves the old file whole.

    The draft is an ordinary file in the same folder, so it gets that folder's usual rights.
    """
    draft = path.with_name(f".nbreg-{uuid4().hex}")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                path.open("ab").close()  # A swap would replace even a read-only file.
                shutil.copymode(path, draft)
            stream.write(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explain_file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except NbregError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        fix = "Close it if another program has it open, or save under another name."
        raise NbregError(f"Cannot save {path}: {reason}. {fix}") from None
