"""Sources of rows, the estimation sample, and the design."""
