"""Plots. Each takes and returns a matplotlib Axes, and none touches pyplot."""
