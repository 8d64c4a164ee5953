"""What the table of a model, a fit and a comparison says."""
