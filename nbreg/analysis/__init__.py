"""The requests: one file for each question that a fit can be asked."""
