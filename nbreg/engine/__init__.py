"""Solvers, estimators and covariances: arrays in, arrays out."""
