"""`predict`: the mean outcome at given values, and where one outcome is likely to fall."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.marginal.absorbed import AbsorbedPredictor
from nbreg.analysis.marginal.averages import average, averaging_note, indexes, mean_outcome, means
from nbreg.analysis.marginal.contrasts import is_dummy
from nbreg.analysis.marginal.new_rows import available, cases_in, each_block, frame_inputs
from nbreg.analysis.marginal.predictions import for_each_outcome, from_index, within_range
from nbreg.analysis.marginal.responses import read_response, responding
from nbreg.analysis.marginal.scales import LOGS, meaning, outcome_phrase
from nbreg.analysis.marginal.stored_products import check_moves
from nbreg.analysis.marginal.subgroups import read_subgroup, subgroup_notes
from nbreg.analysis.marginal.variables import Cases, inputs, outside, read_cases
from nbreg.design.rows import Rows
from nbreg.display import numbers
from nbreg.display.table import Cell, Report, Table, Unabridged
from nbreg.engine.responses import Link
from nbreg.errors import NbregError, count, listing
from nbreg.fitting import Fit
from nbreg.inference.estimates import ESTIMATE_COLUMNS, Array, Estimates
from nbreg.language.expressions import Expr, Name
from nbreg.language.functions import free_variables
from nbreg.language.parser import Parser
from nbreg.registry import Capability
from nbreg.sources.open import open_data
from nbreg.sources.source import Source
from nbreg.tables.estimates import digits_of
from nbreg.tables.naming import naming_of

_SHOWN = 20


class _Logged(NamedTuple):
    """The outcome is log(offset + level)/unit. `factor` scales exp(unit·x'β), as `note` says."""

    unit: float
    offset: float
    factor: float
    note: str

    def level(self, growth: Array) -> Array:
        return self.factor * growth - self.offset


def predict(fit: Fit, at: Any = None, /, **values: Any) -> Answer:
    """Predict the mean outcome x'β, or a family's μ(x'β), with its interval.

    At "educ = 12, exper = [0, 10]", at a mapping or keywords, or in each row of a frame. Variables
    that the text or mapping leaves out keep each row's value, and the result is averaged: over
    the sample, or over the rows that "... where train == 1" picks. After absorbed fixed effects
    there is the estimate alone.

    pred_low, pred_high   estimate ± t·√(se² + σ²/w): for one outcome, if its error is normal
    level                 for a log outcome, mean(exp(û)) · exp(estimate): Duan's smearing
    level_pred_low, level_pred_high   the interval for one outcome, in levels
    """
    if isinstance(at, str):
        fit, at = read_response(fit, at)
    if "on" in values and not fit.sample.source.has("on"):
        fit = responding(fit, str(values.pop("on")))
    if values and at is not None:
        raise NbregError("Give predict its values either as keywords or in one argument.")
    at = values or at
    if isinstance(at, pd.Series):
        at = at.to_frame().T.infer_objects()
    if at is None or (isinstance(at, str) and not at.strip()):
        return _at_cases(fit, Cases(["average"]))
    if isinstance(at, str):
        return _at_cases(fit, Parser.read(at, lambda parser: _read(parser, fit)))
    if isinstance(at, Mapping):
        return _at_cases(fit, cases_in(fit, at, [*_weighers(fit), *_levels(fit)]))
    wanted = [node.label for node in (*inputs(fit), *_levels(fit))]
    return _in_frame(fit, open_data(at, wanted, lambda _: None))


def _read(parser: Parser, fit: Fit) -> Cases:
    """Read the values, if any, and then the rows to average over."""
    is_average = parser.sees("where") and Name("where") not in inputs(fit)
    others = [*_weighers(fit), *_levels(fit)]
    cases = Cases(["average"]) if is_average else read_cases(parser, fit, others)
    return replace(cases, among=read_subgroup(parser, fit))


def _levels(fit: Fit) -> list[Expr]:
    """List the variables of the absorbed effects."""
    return free_variables(effect.key for effect in fit.spec.formula.effects)


def _without_errors(values: Array) -> dict[str, Array]:
    """Return the estimate columns for predictions that have no standard error."""
    return dict.fromkeys(ESTIMATE_COLUMNS, values * np.nan) | {"estimate": values}


def _weighers(fit: Fit) -> list[Expr]:
    """List the variables of the weights, on which the variance of one outcome depends."""
    return (
        free_variables([fit.spec.weight]) if fit.spec.weight and fit.is_precision_weighted else []
    )


def _at_cases(fit: Fit, cases: Cases) -> Answer:
    """Predict at given values, averaging over the sample's rows for the variables left open."""
    rows, logged = cases.rows(fit), _logged(fit)
    check_moves(fit, list(cases.values), rows)
    unnamed = free_variables([*fit.spec.formula.predictors, *_levels(fit)], cases.values)
    has_errors = fit.provides(Capability.FULL_COVARIANCE)
    unweighed = free_variables(_weighers(fit), cases.values)
    if has_errors:
        predicted = mean_outcome(fit, cases)
        frame = for_each_outcome(
            fit, lambda one: (predicted if one is fit else mean_outcome(one, cases)).tidy()
        )
    else:
        estimates = AbsorbedPredictor(fit).averages(cases, bool(unnamed))
        frame = pd.DataFrame(_without_errors(estimates), list(cases.names))
    if logged:

        def growth(block: Rows, _: Array) -> list[Array]:
            return [np.exp(logged.unit * fit.index(block))]

        frame["level"] = logged.level(average(fit, cases, growth, bool(unnamed))[0])
    if _has_error_variance(fit) and not unnamed and not unweighed:
        with np.errstate(all="ignore"):
            variances = _variances(fit, rows)
        if np.isnan(variances).any():
            raise NbregError(f"The weight {fit.spec.weights} must be positive at the values given.")
        frame = frame.assign(**_one_outcome(predicted, variances, logged))
    notes = outside(fit, cases)
    if unnamed:
        notes += [*subgroup_notes(fit, cases.among), averaging_note(fit, unnamed, cases)]
    hints = []
    if _has_error_variance(fit) and (lacking := list(dict.fromkeys(unnamed + unweighed))):
        hints.append(f"Give {listing(lacking, most=5)} too for the interval of one outcome.")

    def write() -> Report:
        naming, variables = naming_of(fit), fit.spec.variables
        labelled = frame.rename(index=lambda name: naming.case(name, variables).text)
        return _report(fit, labelled, logged, notes, hints)

    return Answer(frame, write)


def _in_frame(fit: Fit, source: Source) -> Answer:
    """Predict each row of a frame, on its index. One that lacks a value has no prediction."""
    weighers, logged = _weighers(fit), _logged(fit)
    has_errors = fit.provides(Capability.FULL_COVARIANCE)
    single = _has_error_variance(fit) and all(available(source, node) for node in weighers)
    frame = for_each_outcome(fit, lambda one: _each_row(one, source, logged, single))

    def write() -> Report:
        notes = []
        if lost := int(frame["estimate"].isna().sum()) // len(fit.by_outcome()):
            causes = "a missing or undefined value"
            if not has_errors:
                causes += ", a level that the sample lacks, or values that it cannot link"
            notes.append(f"No prediction for {count(lost, 'row')} with {causes}.")
        if _has_error_variance(fit) and not single:
            notes.append(f"The interval of one outcome needs {listing(weighers)}, for its weight.")
        return _report(fit, frame, logged, notes)

    return Answer(frame, write).computed_from(source)


def _each_row(fit: Fit, source: Source, logged: _Logged | None, single: bool) -> pd.DataFrame:
    """Return the estimate columns, and with `single` the interval of one outcome."""
    variables = frame_inputs(fit, source)
    link = fit.response if isinstance(fit.response, Link) else None
    categories = list({factor: 0 for column in fit.design.columns for factor, _ in column.dummies})

    def block(rows: Rows) -> dict[str, Array]:
        check_moves(fit, variables, rows)
        values, gradient = (indexes if link else means)(fit, rows)
        known = np.isfinite(values) & np.isfinite(link.mean(values) if link else values)
        known &= np.isfinite(gradient.sum(axis=1)) & rows.complete(categories)
        if not known.all():
            values[~known], gradient[~known] = np.nan, 0
        predicted = replace(fit.combine([], values, gradient), covariance=fit.covariance.analytic())
        predicted = (from_index if link else within_range)(fit, predicted)
        columns = predicted.columns()
        columns["std_error"] = np.where(known, predicted.std_errors, np.nan)
        if logged:
            columns["level"] = logged.level(np.exp(logged.unit * values))
        return columns | (_one_outcome(predicted, _variances(fit, rows), logged) if single else {})

    def absorbed_block(rows: Rows) -> dict[str, Array]:
        check_moves(fit, variables, rows)
        values = np.where(rows.complete(categories), predictor.means(rows), np.nan)
        levels = {"level": logged.level(np.exp(logged.unit * values))} if logged else {}
        return _without_errors(values) | levels

    predictor = AbsorbedPredictor(fit)
    needed = dict.fromkeys([*variables, *_levels(fit), *(_weighers(fit) if single else [])])
    per_block = block if fit.provides(Capability.FULL_COVARIANCE) else absorbed_block
    if not (blocks := each_block(fit, source, list(needed), per_block)):
        raise NbregError("The frame has no rows to predict for.")
    names = list(blocks[0])
    values = np.empty((len(names), sum(len(part["estimate"]) for part in blocks)))
    for name, column in zip(names, values, strict=True):
        np.concatenate([part[name] for part in blocks], out=column)
    return pd.DataFrame(values.T, source.index(values.shape[1]), names, copy=False)


def _logged(fit: Fit) -> _Logged | None:
    """Return what undoes the log of the outcome, or None if the outcome is no log."""
    scale = meaning(fit, fit.design.outcome).scale
    unit, offset = LOGS.get(scale, 1.0), float(scale == "log1p")
    undoing = fit.solution.undoing(unit)
    if scale == "level" or not (undoing or fit.provides(Capability.LINEAR)):
        return None
    return _Logged(unit, offset, *(undoing or _smear(fit, unit)))


def _smear(fit: Fit, unit: float) -> tuple[float, str]:
    """Return Duan's factor, the mean of exp(unit·û), with its note."""
    factor = float(fit.sample.mean(lambda rows: np.exp(unit * fit.residuals(rows))))
    return factor, (
        "Undoing the log alone falls short of the mean, so that is scaled by the smearing "
        f"factor {numbers.text(factor)}, taken to be the same in every row."
    )


def _has_error_variance(fit: Fit) -> bool:
    """Tell whether the model gives all that the interval of one outcome needs."""
    return fit.provides(Capability.FULL_COVARIANCE) and fit.is_linear and "sigma" in fit.statistics


def _variances(fit: Fit, rows: Rows) -> Array:
    """Return the error variance σ²/w of each row, or NaN where its weight is not positive."""
    weights = fit.precisions(rows)
    weights = np.where(np.isfinite(weights) & (weights > 0), weights, np.nan)
    return fit.solution.error_variances(weights, fit.n)


def _one_outcome(
    predicted: Estimates, variances: Array, logged: _Logged | None
) -> dict[str, Array]:
    """Return the columns of the interval for one outcome, also in levels if that is a log."""
    reach = predicted.critical * np.sqrt(predicted.std_errors**2 + variances)
    ends = {"pred_low": predicted.values - reach, "pred_high": predicted.values + reach}
    if not logged:
        return ends
    with np.errstate(over="ignore"):
        levels = {name: np.exp(logged.unit * end) - logged.offset for name, end in ends.items()}
    return ends | {f"level_{name}": end for name, end in levels.items()}


def _report(
    fit: Fit,
    frame: pd.DataFrame,
    logged: _Logged | None,
    notes: list[str],
    hints: Sequence[str] = (),
) -> Report:
    level, digits = numbers.percent(fit.spec.level), digits_of(fit)
    noun = meaning(fit, fit.design.outcome).title
    target = fit.estimator.target or "mean"
    columns = ["estimate", "std_error", "conf_low", "conf_high"]
    header = [
        Cell(),
        Cell("Estimate"),
        Cell("Std. error"),
        Cell(f"{level} for the {target}", span=2),
    ]
    if not fit.provides(Capability.FULL_COVARIANCE):
        columns, header = columns[:1], header[:2]
    if _shows_one_outcome(fit, frame):
        columns += ["pred_low", "pred_high"]
        header.append(Cell(f"{level} for one outcome", span=2))
    shown = frame.head(_SHOWN)
    abridged = f"The first {_SHOWN} of {len(frame):,} rows. tidy() has them all."
    if len(frame) > _SHOWN:
        notes = [abridged, *notes]

    def table(header: list[Cell], names: list[str], title: str, notes: list[str]) -> Table:
        pairs = zip(shown.index, shown[names].to_numpy().tolist(), strict=True)
        rows = [[Cell(str(name)), *numbers.same_decimals(values, digits)] for name, values in pairs]
        unabridged = Unabridged(frame[names], abridged) if len(frame) > _SHOWN else None
        return Table([header], [rows], title, notes=notes, unabridged=unabridged)

    title = f"Prediction of {outcome_phrase(fit)}"
    tables = [
        replace(table(header, columns, title, [*notes, *_assumptions(fit, frame)]), hints=hints)
    ]
    if logged:
        names = [name for name in frame if name.startswith("level")]
        header = [Cell(), Cell(target.capitalize()), *header[4:]]
        tables.append(table(header, names, f"In levels: {noun}", [logged.note]))
    return Report(tables)


def _shows_one_outcome(fit: Fit, frame: pd.DataFrame) -> bool:
    """Tell whether to show the interval for one outcome, which says nothing of a 0/1 one."""
    return "pred_low" in frame and not is_dummy(fit, fit.design.outcome)


def _assumptions(fit: Fit, frame: pd.DataFrame) -> Iterator[str]:
    if _shows_one_outcome(fit, frame):
        variance = "σ²/weight" if fit.is_precision_weighted else "σ²"
        yield f"The interval for one outcome assumes normal errors of variance {variance}."
    if not fit.provides(Capability.FULL_COVARIANCE):
        yield "It includes the fixed effects, which have no standard errors, so it has no interval."
    if endogenous := fit.spec.formula.endogenous:
        yield (
            f"This is the structural equation: the outcome if {listing(endogenous)} were set "
            "from outside, not the best guess for a row that is seen to have that value."
        )
    beyond = not frame["estimate"].dropna().between(0, 1).all()
    if beyond and fit.is_linear and is_dummy(fit, fit.design.outcome):
        yield "A linear model can put a probability outside 0 to 1. family: logit cannot."
