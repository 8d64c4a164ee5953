"""Tables and reports in every format. It knows no statistics."""
