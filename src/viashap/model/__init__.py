"""A fitted model of a table, and its file."""
