"""The sentences of `explain`."""
