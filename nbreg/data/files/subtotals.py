"""Rows of totals between the rows of data, as Excel's Subtotal command and pivot tables write."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import inf, isclose, isnan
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
_ENDS_IN_TOTAL = re.compile(rf"(?<!, )(?:{_TOTAL}|sum)\W*$")
"""Unlike Total Wine or "Population, total", these are no name even in consecutive rows."""
_STEMS = ("tota", "sum", "gesamt", "ergebnis", "average", "mean", "median", "計", "计", "汇总")
"""Searched for in all rows. Each costs time, so the other words count only near the ends."""
_ENDING = r"(?:me|l[se]?|al)?(?![a-z])"  # Summe and totals, but not consumer or totally
_LOOKS = 200  # rows with the same cell that are looked at
_MOST_CELLS = 5_000  # so many different cells with such a word are free text
_SURE = 2  # what the signs in a column must add up to. A weak one counts 1


def subtotal_error(row: int | str, sign: str, address: Address) -> NbregError:
    """`row` is its number, or else some words that find it."""
    where = row if isinstance(row, str) else f"Row {row:,}"
    return NbregError(
        f"{where} of {address.name} looks like {sign}. Delete all rows of totals, or name "
        f"the data {address.quoted(totals='keep')} if they are data or where leaves them out."
    )


class Subtotals:
    """The rows of a file that are labelled as totals, in any column, used or not."""

    def __init__(self) -> None:
        self.found: defaultdict[tuple[int, str], dict[int, int]] = defaultdict(dict)
        """For each label in each column: its rows, and how sure a sign each is."""
        self.categories: dict[tuple[int, str], int] = {}
        """Where a label first stands as a firm or a category does, such as right below itself."""
        self._last = ""
        self._looks: defaultdict[str, int] = defaultdict(int)

    def scan(
        self, numbers: Sequence[int], lines: list[str], sep: str, split: Callable[[str], list[str]]
    ) -> None:
        """The next rows, as text. Only those that hold one of the stems are split."""
        text = "".join(lines) if len(self._looks) < _MOST_CELLS else ""
        letters = text.encode().translate(None, b"0123456789.,;-\t\n").lower()  # quicker to search
        if stems := [stem for stem in _STEMS if stem.encode() in letters]:
            text = text.replace("İ", "I").lower()  # the one letter that grows in lower case
            text, ends = text.replace("\n", sep), list(accumulate(map(len, lines)))
            hits = (re.finditer(rf"{stem}{_ENDING}", text) for stem in stems)
            for at in sorted(hit.start() for each in hits for hit in each):
                cell = text[text.rfind(sep, 0, at) + 1 : text.find(sep, at) + 1]
                if len(self._looks) < _MOST_CELLS and self._looks[cell] < _LOOKS:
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
            if (sign := _sign(place, texts, before)) and any(map(_is_number, texts)):
                self.found[place, cells[place].strip()][number] = sign
            if (not sign or text == before[place]) and not _ENDS_IN_TOTAL.search(text):
                self.categories[place, text] = number

    def check(self, top: int | None, bottom: int | None, last: int, address: Address) -> None:
        """Refuse the first of them between the totals at the `top` and the `bottom`."""
        suspects, signs = [], Counter[int]()
        for (place, label), rows in self.found.items():
            # In the `last` rows, a grand total may follow a subtotal with the same label.
            number, again = min(rows), self.categories.get((place, label.lower()), inf)
            is_name = again < max(last - 3, number + 2) and _SURE not in rows.values()
            if (top or 0) < number < (bottom or last + 1) and not is_name:
                suspects.append((number, place, label))
                # One firm comes again each year, while subtotals name one group after another.
                signs[place] += (max if label.lower().startswith("total ") else sum)(rows.values())
        for number, place, label in sorted(suspects):
            if signs[place] >= _SURE:
                raise subtotal_error(number, f'a subtotal, by its label "{label[:40]}"', address)


def _sign(place: int, texts: list[str], above: list[str]) -> int:
    """How surely a cell says totals. "Total Recall" and "Max" may be names, so one is no proof."""
    sign = 0
    for match in filter(None, (label.fullmatch(texts[place]) for label in _LABELS)):
        word, group = match["word"], match["group"]
        rare = word not in _OTHER.split("|")
        if group == "grand" or (group in above if group else rare) or word.startswith("sub"):
            return _SURE
        if rare:
            sign |= all(not text or _is_number(text) for text in texts[:place])
        else:
            emptier = any(old and not new for old, new in zip(above, texts, strict=False))
            sign |= emptier or (word == "sum" and not group)
    return sign


def _is_number(text: str) -> bool:
    return not all(map(isnan, spelling.numbers(text)))


class LongGroups:
    """Looks all down a column for two groups of ten or more values, each with its sum below it."""

    def __init__(self) -> None:
        self.sums: list[float] = []
        self._total, self._count = 0.0, 0

    def add(self, values: Array) -> None:
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        while len(sizes) and len(self.sums) < 2:
            with np.errstate(over="ignore", invalid="ignore"):
                totals = self._total + sizes.cumsum()
                found = np.flatnonzero(np.abs(totals - 2 * sizes) < 1e-4 * sizes)
            found = found[found + self._count >= MANY_NUMBERS]
            if not len(found):
                self._total, self._count = totals[-1], self._count + len(sizes)
                return
            self.sums.append(sizes[found[0]])
            self._total, self._count, sizes = 0.0, 0, sizes[found[0] + 1 :]

    def check(self, name: str, address: Address) -> None:
        if len(self.sums) == 2:
            row = f"The row with {self.sums[0]:.15g} in {name}"
            raise subtotal_error(row, "a subtotal, as it is the sum of the rows above it", address)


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
