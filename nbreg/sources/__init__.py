"""Frames, files and Dask, each read as chunks of typed columns."""
