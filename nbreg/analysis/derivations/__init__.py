"""The steps by which `derive` reaches the numbers of a table."""
