"""Standard errors, intervals and tests of any function of the coefficients."""
