"""`fixed_effects`: the estimated effect of each level."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.display import numbers
from nbreg.display.table import Cell, Folded, Part, Report, Row, Table, Unabridged
from nbreg.engine.blocked import Array
from nbreg.errors import count, listing, unknown_name
from nbreg.fitting import Fit
from nbreg.tables.estimates import digits_of

_ENDS = 10


def fixed_effects(fit: Fit, text: str = "") -> Answer:
    """Give the coefficient of each level of the absorbed effects, or of the one that is named.

    ŷ = x'β + α[firm] + α[year] + ..., or log ŷ for Poisson. The first effect carries the constant.
    Each other one is zero at its first level, in every connected group.
    """
    labels = [effect.label for effect in fit.spec.formula.effects]
    wanted = text.strip().replace("`", "")
    if wanted and wanted not in labels:
        raise unknown_name(f"{wanted} is not a fixed effect of the model", wanted, labels, None)
    sample, keys = fit.sample, [effect.key for effect in fit.spec.formula.effects]
    orders = [np.array(sample.order(key)) for key in keys]
    values, ties = _normalised(fit, orders)
    frames = {}
    for label, key, order, by_level in zip(labels, keys, orders, values, strict=True):
        if wanted in ("", label):
            groups = sample.groups(key)
            levels = groups.levels.to_flat_index()[order]
            frames[label] = pd.DataFrame(
                {"estimate": by_level[order], "n": groups.counts[order]}, levels
            )
    if wanted:
        frame = frames[wanted].rename_axis(wanted)
    else:
        frame = pd.concat(frames, names=["effect", "level"])
    return Answer(frame, lambda: _report(fit, frames, _notes(fit, labels, ties)))


def _normalised(fit: Fit, orders: Sequence[Array]) -> tuple[list[Array], int]:
    """Return the effects with their reference levels at zero, and the number of such levels."""
    first, *others = fit.solution.problem.effects
    values, ties = [by_level.copy() for by_level in fit.fixed_effects], 0
    for by_level, effect, order in zip(values[1:], others, orders[1:], strict=True):
        from nbreg.engine.levels import connected_groups, crosstab

        rows = fit.sample.rows("fixed_effects")
        table = crosstab(
            rows.codes(first.key), rows.codes(effect.key), (first.size, effect.size), None
        )
        groups, group = connected_groups(table)
        references = by_level[order[np.unique(group[order], return_index=True)[1]]]
        by_level -= references[group]
        values[0] += references[group[table.indices[table.indptr[:-1]]]]
        ties += groups
    return values, ties


def _notes(fit: Fit, labels: list[str], ties: int) -> list[str]:
    """Say how the effects are normalised. `ties` counts the levels that were set to zero."""
    assert fit.solution.absorbed is not None
    notes = [f"The {labels[0]} effects include the constant."]
    if labels[1:]:
        where = " of each connected group" if ties > len(labels) - 1 else ""
        notes.append(f"For {listing(labels[1:])}, the first level{where} is the base, at zero.")
    if (loose := sum(map(len, fit.fixed_effects)) - ties - fit.solution.absorbed.solver.rank) > 0:
        notes.append(
            f"The effects overlap in {count(loose, 'more way')}, so these values are one solution "
            "of many. Only their sum in a row is unique."
        )
    if fit.omitted:
        notes.append(f"The omitted {listing(fit.omitted)} counts as zero, and may be part of them.")
    if not fit.is_linear:
        notes.append("They are on the scale of the log of the mean.")
    return notes


def _report(fit: Fit, frames: dict[str, pd.DataFrame], notes: list[str]) -> Report:
    """Summarise each set of effects, and then list its levels."""
    digits, rows = digits_of(fit), []
    lists: list[Part] = []
    for effect in fit.spec.formula.effects:
        if (frame := frames.get(effect.label)) is not None:
            estimates = frame["estimate"]
            spread = numbers.same_decimals(
                [estimates.mean(), estimates.std(), estimates.min(), estimates.max()], digits
            )
            rows.append([Cell(effect.label), numbers.count_cell(len(estimates)), *spread])
            texts = fit.sample.groups(effect.key).texts
            named = frame.set_axis([texts[level] for level in fit.sample.order(effect.key)])
            lists.append(_levels(effect.label, named, digits))
    header = [Cell(), *map(Cell, ["Levels", "Mean", "Std. dev.", "Min", "Max"])]
    summary = Table([header], [rows], "Fixed effects", notes=notes)
    if len(lists) == 1:
        return Report([summary, *lists])
    folded = (Folded(f"Levels of {name}", [part]) for name, part in zip(frames, lists, strict=True))
    return Report([summary, *folded])


def _levels(label: str, frame: pd.DataFrame, digits: int) -> Table:
    """Tabulate every level in order or, if there are many, the highest and the lowest."""

    def section(part: pd.DataFrame) -> list[Row]:
        cells = numbers.same_decimals(part["estimate"].tolist(), digits)
        entries = zip(part.index, cells, part["n"], strict=True)
        return [[Cell(level), cell, numbers.count_cell(n)] for level, cell, n in entries]

    header = [[Cell(label), Cell("Estimate"), Cell("N")]]
    if len(frame) <= 3 * _ENDS:
        return Table(header, [section(frame)])
    ranked = frame.sort_values("estimate", ascending=False)
    note = f"The {_ENDS} highest and lowest of {len(frame):,} levels."
    ends = [section(ranked.iloc[:_ENDS]), section(ranked.iloc[-_ENDS:])]
    hint = "tidy() has them all."
    return Table(header, ends, notes=[note], hints=[hint], unabridged=Unabridged(frame, note))
