"""What is said of one coefficient: a plain claim, and what may be folded away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.display.table import Folded, Paragraph, Part, Report
from nbreg.inference.estimates import Estimates


class Estimate(NamedTuple):
    """An estimate has the ends of its interval, and the p-value of its test against zero."""

    value: float
    low: float
    high: float
    p: float


def each_estimate(estimates: Estimates) -> list[Estimate]:
    """Return the estimates one by one."""
    columns = np.column_stack([estimates.values, *estimates.interval, estimates.p_values])
    return [Estimate(*row) for row in columns.tolist()]


@dataclass
class Explanation:
    """An explanation is whole sentences. The claim and the first remark show, and the rest fold."""

    claim: str
    remarks: list[str] = field(default_factory=list)
    """What the claim must not be read without, the most pressing first."""
    details: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    """Lines to add to the cell, which stay out of a paper. They show if there is no remark."""

    def split(self) -> tuple[str, str]:
        """Return the text that shows, and the text that is folded."""
        remark, *others = self.remarks or self.advice or [""]
        folded = [*others, *self.details, *(self.advice if self.remarks else [])]
        return f"{self.claim} {remark}".strip(), " ".join(folded)


def in_words(
    by_name: Mapping[str, Explanation],
    shown: Sequence[tuple[str, Explanation]],
    closing: Sequence[Part] = (),
) -> Answer:
    """Return the answer whose frame has `by_name`, and whose report has `shown` under labels."""

    def write() -> Report:
        paragraphs, folded = [], []
        for label, said in shown:
            sentence, details = said.split()
            in_paper = " ".join([said.claim, *said.remarks, *said.details])
            paragraphs.append(Paragraph(sentence, label, in_paper))
            folded += [Paragraph(details, label)] if details else []
        fold = [Folded("Intervals and details", folded)] if folded else []
        return Report([*paragraphs, *closing, *fold], "In words")

    texts = [said.split() for said in by_name.values()]
    return Answer(pd.DataFrame(texts, list(by_name), ["sentence", "details"]), write)
