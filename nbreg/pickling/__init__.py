"""Pickles, which hold plain data only, so that every later release can open them."""
