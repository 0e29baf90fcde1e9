"""Networks whose score is the sum of their values. Axes: B rows, P players, O outputs."""
