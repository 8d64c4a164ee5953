"""The words `on probability`, which pick one of the things that a model says of its outcome."""

from dataclasses import replace

from nbreg.errors import NbregError, listing
from nbreg.fitting import Fit
from nbreg.language.parser import Parser
from nbreg.language.tokens import unquote


def responding(fit: Fit, name: str) -> Fit:
    """Return the fit whose effects and predictions are of the response that has this name."""
    if name in (names := fit.solution.named_responses):
        return replace(fit, response_name=name)
    if not names:
        raise NbregError(f"The model predicts one thing about its outcome. Take out on {name}.")
    raise NbregError(f"After on, write {listing(names, 'or', most=12)}.")


def read_response(fit: Fit, text: str) -> tuple[Fit, str]:
    """Take any `on` and its name out of a request. Return the fit for it, and the other words."""
    parser = Parser(text)
    for place, word in enumerate(parser.tokens):
        if word.text.lower() == "on":
            parser.position = place + 1
            sign, last = parser.accept("-"), parser.token
            name = sign + (unquote(last) if last.kind == "text" else last.text)
            if name in fit.solution.named_responses or not fit.sample.source.has(word.text):
                return responding(fit, name), text[: word.start] + text[last.end :]
    return fit, text
