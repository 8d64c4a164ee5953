"""The estimation sample, and how its rows become the matrix of a model."""
