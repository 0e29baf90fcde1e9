"""Learning from new rows, starting from a fitted model."""
