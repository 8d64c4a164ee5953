"""The requests that a regression discontinuity answers in its own way."""
