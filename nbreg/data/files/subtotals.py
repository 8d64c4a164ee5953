"""Rows of totals between the rows of data, as Excel's Subtotal command and pivot tables write."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import inf, isclose, isnan
from operator import itemgetter
from typing import Any

import numpy as np

from nbreg.data.checks import MANY_NUMBERS
from nbreg.data.columns import Array
from nbreg.data.files import spelling
from nbreg.data.files.address import Address
from nbreg.errors import NbregError

_SUBTOTAL = "subtotal|subtotals|subtotale|subtotaal|zwischensumme|小計|小计"
_TOTAL = "total|totals|totale|totaal|summe|gesamt|insgesamt|合計|合计|集計|汇总"
_OTHER = "sum|average|mean|median|count|max|min|result|ergebnis"
_WORD = f"{_SUBTOTAL}|{_TOTAL}|{_OTHER}"
_HAS_WORD = re.compile(_WORD)
_LABELS = (
    re.compile(rf"\W*(?P<word>sub[ -]totals?|{_WORD})(\W+(?P<group>\w.*?))?[\s:*]*"),
    re.compile(rf"(?P<group>.+?)[\s,:(–-]+(?P<word>sub[ -]totals?|{_WORD})\W*"),
)
_STEMS = ("tota", "summe", "gesamt", "ergebnis", "average", "計", "计", "汇总")
"""Searched for in all rows. Each costs time, so the other words count only near the ends."""
_LOOKS = 200  # rows with the same cell that are looked at


def subtotal_error(number: int, sign: str, address: Address) -> NbregError:
    return NbregError(
        f"Row {number:,} of {address.name} looks like {sign}. Delete all rows of totals, or name "
        f"the data {address.quoted(totals='keep')} if they are data or where leaves them out."
    )


class Subtotals:
    """The rows of a file that are labelled as totals, in any column, used or not."""

    def __init__(self) -> None:
        self.found: dict[tuple[int, str], int] = {}
        """The first row of each label in each column."""
        self.categories: dict[tuple[int, str], int] = {}
        """Where a label first stands right below itself, as a firm or a category does."""
        self._last = ""
        self._looks: defaultdict[str, int] = defaultdict(int)

    def scan(
        self, numbers: Sequence[int], lines: list[str], sep: str, split: Callable[[str], list[str]]
    ) -> None:
        """The next rows, as text. Only those that hold one of the stems are split."""
        text = "".join(lines)
        letters = text.encode().translate(None, b"0123456789.,;-\t\n").lower()  # quicker to search
        if stems := [stem for stem in _STEMS if stem.encode() in letters]:
            text = text.replace("İ", "I").lower()  # the one letter that grows in lower case
            text, ends = text.replace("\n", sep), list(accumulate(map(len, lines)))
            for at in sorted(hit.start() for stem in stems for hit in re.finditer(stem, text)):
                cell = text[text.rfind(sep, 0, at) + 1 : text.find(sep, at) + 1]
                if self._looks[cell] < _LOOKS:
                    self._looks[cell] += 1
                    i = bisect_right(ends, at)
                    self._look(
                        numbers[i], split(lines[i]), split(lines[i - 1] if i else self._last)
                    )
        self._last = lines[-1] if lines else self._last

    def add(self, rows: Sequence[tuple[int, Sequence[Any]]]) -> None:
        """Consecutive rows near an end, such as "North Count" or "Grand Max"."""
        for (_, above), (number, cells) in pairwise(rows):
            self._look(number, cells, above)

    def _look(self, number: int, cells: Sequence[Any], above: Sequence[Any]) -> None:
        texts, before = ([str(cell).strip().lower() for cell in row] for row in (cells, above))
        before += [""] * (len(texts) - len(before))
        for place, text in enumerate(texts):
            if (place, text) in self.categories or not _HAS_WORD.search(text):
                continue
            if text == before[place] and not text.startswith("sub"):
                self.categories[place, text] = number
            elif _is_label(place, texts, before) and any(map(_is_number, texts)):
                self.found.setdefault((place, cells[place].strip()), number)

    def check(self, top: int | None, bottom: int | None, last: int, address: Address) -> None:
        """Refuse the first of them between the totals at the `top` and the `bottom`."""
        for (place, label), number in sorted(self.found.items(), key=itemgetter(1)):
            # In the `last` rows, a grand total may follow a subtotal with the same label.
            again = self.categories.get((place, label.lower()), inf)
            if (top or 0) < number < (bottom or last + 1) and again >= max(last - 3, number + 2):
                raise subtotal_error(number, f'a subtotal, by its label "{label[:40]}"', address)


def _is_label(place: int, texts: list[str], above: list[str]) -> bool:
    """Whether a cell says totals. The commoner its word is in data, the more has to point to it."""
    for match in filter(None, (label.fullmatch(texts[place]) for label in _LABELS)):
        word, group = match["word"], match["group"]
        if word not in _OTHER.split("|"):
            if not group or all(not text or _is_number(text) for text in texts[:place]):
                return True
        elif not group and any(old and not new for old, new in zip(above, texts, strict=False)):
            return True
        if group == "grand" or (group and group in above):
            return True
    return False


def _is_number(text: str) -> bool:
    return not all(map(isnan, spelling.numbers(text)))


def check_group_sums(values: Array, rows: Array, address: Address) -> None:
    """Refuse first rows that fall into groups, each with its sum below it or each with it above.

    Few or small counts do so by chance, hence the many distinct values.
    """
    kept = np.isfinite(values)
    sizes, rows = np.abs(values[kept]), rows[kept]
    for above in (False, True):
        groups = list(_groups(sizes.tolist(), above))
        sums = [g.start if above else g.stop - 1 for g in groups if np.count_nonzero(sizes[g]) > 2]
        covered = sizes[: groups[-1].stop if len(sums) > 1 else 0]
        if 3 * len(covered) > 2 * len(sizes) and len(set(covered)) >= MANY_NUMBERS:
            sign = f"a subtotal, as it is the sum of the rows {'below' if above else 'above'} it"
            raise subtotal_error(rows[sums[0]], sign, address)


def _groups(sizes: list[float], above: bool) -> Iterator[slice]:
    """Runs of values, one after another, whose first or last is the sum of the others."""
    start, total = 0, 0.0
    for at, size in enumerate(sizes):
        total += size
        if isclose(total, 2 * (sizes[start] if above else size), rel_tol=1e-4):
            yield slice(start, at + 1)
            start, total = at + 1, 0.0
