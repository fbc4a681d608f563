"""Table 1, from tables to a result."""
