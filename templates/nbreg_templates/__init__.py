"""The Jinja templates and the stylesheet of nbreg."""
