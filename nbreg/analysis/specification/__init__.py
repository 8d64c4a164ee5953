"""The tests that add terms to a model or examine its residuals, and what they find."""
