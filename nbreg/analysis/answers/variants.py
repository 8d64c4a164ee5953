"""Which function answers a request for a model."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from nbreg.fitting import Fit
from nbreg.registry import variant


def answering(feature: str, fit: Fit, usual: str) -> Callable[..., Any]:
    """Return the model's own form of a request, or else the function at the `usual` path."""
    module, _, name = (variant(feature, fit.estimator.provides) or usual).rpartition(".")
    return getattr(import_module(f"nbreg.analysis.{module}"), name)
