"""`explain`, for a regression discontinuity."""

import pandas as pd

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.answers.verdicts import alpha, size_text
from nbreg.display import numbers
from nbreg.display.table import Paragraph, Report
from nbreg.estimators.discontinuity import AtCutoff
from nbreg.fitting import Fit
from nbreg.tables.naming import naming_of, row_labels


def explain(fit: Fit) -> Answer:
    """Say what the jump is, whom it holds for, and what it rests on."""
    assert isinstance(fit.solution, AtCutoff)
    data, naming, estimates = fit.solution.data, naming_of(fit), fit.estimates
    outcome, running = naming.of(fit.design.outcome), naming.of(data.running)
    value, label = estimates.values[0], row_labels(fit, [0])[0].text
    size, crossing = (
        numbers.text(abs(value), 3),
        f"{running} reaches {numbers.text(data.cutoff, 10)}",
    )
    sentences = [f"Where {crossing}, {outcome} jumps {'down' if value < 0 else 'up'} by {size}."]
    assumption = (
        f"The jump is the effect of crossing the cutoff if nothing else changes there, and nobody "
        f"can choose their side of it. It holds at the cutoff, and need not at other values "
        f"of {running}."
    )
    if data.treatment:
        sentences = [
            f"For those whose {label} changes because {crossing}, one unit of {label} "
            f"{'lowers' if value < 0 else 'raises'} {outcome} by {size}."
        ]
        assumption = (
            f"That is an effect if the cutoff matters only through {label}, moves it in one "
            "direction for all, and nobody can choose their side of it. It need not hold for "
            f"others, or at other values of {running}."
        )
    if (p := estimates.p_values[0]) >= 0:
        low, high = (numbers.text(end[0], 3) for end in estimates.interval)
        sentences.append(
            f"Allowing for the bias of the lines, the {numbers.percent(fit.spec.level)} interval "
            f"runs from {low} to {high}, so it is {'' if p < alpha(fit) else 'not '}significant "
            f"at the {size_text(fit)} level ({numbers.p_clause(p)})."
        )
    sentence = " ".join([*sentences, assumption])
    frame = pd.DataFrame({"sentence": [sentence]}, list(estimates.names))
    return Answer(frame, lambda: Report([Paragraph(sentence, label)], "In words"))
