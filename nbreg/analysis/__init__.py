"""Each file here is one request, named as in a cell. The folders hold what requests share."""
