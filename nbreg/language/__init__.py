"""The cell language: text in, a Spec out. It knows no data."""
