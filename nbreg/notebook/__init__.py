"""The magics, completion and the explorer: all that knows IPython or ipywidgets."""
