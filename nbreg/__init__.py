"""Regression analysis that lives in a Jupyter notebook."""
