"""Descriptions of the data: each variable's distribution, and the balance between groups."""
