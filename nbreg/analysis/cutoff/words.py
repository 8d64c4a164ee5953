"""`explain`, for a regression discontinuity."""

from nbreg.analysis.answers.answer import Answer
from nbreg.analysis.wording.explanation import Explanation, each_estimate, in_words
from nbreg.analysis.wording.phrases import Increment, OutcomeScale
from nbreg.analysis.wording.qualifiers import certainty, full_stop
from nbreg.display import numbers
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
    claim = f"Where {crossing}, {outcome} jumps {'down' if value < 0 else 'up'} by {size}"
    assumption = (
        "That is the effect of crossing the cutoff if nothing else changes there, and nobody can "
        "choose their side of it."
    )
    details = [f"It holds at the cutoff, and need not at other values of {running}."]
    if data.treatment:
        claim = (
            f"For those whose {label} changes because {crossing}, one unit of {label} "
            f"{'lowers' if value < 0 else 'raises'} {outcome} by {size}"
        )
        assumption = (
            f"That is an effect if the cutoff matters only through {label}, moves it in one "
            "direction for all, and nobody can choose their side of it."
        )
        details = [f"It need not hold for others, or at other values of {running}."]
    estimate = each_estimate(estimates)[0]
    interval = certainty(fit, estimate, OutcomeScale(outcome), Increment())
    details = [*interval, "The inference allows for the bias of the lines.", *details]
    said = Explanation(claim + full_stop(fit, estimate), [assumption], details)
    return in_words({estimates.names[0]: said}, [(label, said)])
