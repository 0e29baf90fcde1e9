"""The parts that an exact model is the sum of. Axes: B rows, P columns or players, O outputs."""
