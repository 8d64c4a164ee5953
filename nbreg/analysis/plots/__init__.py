"""The pictures of a fit: one file for each kind of plot."""
