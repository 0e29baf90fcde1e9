"""Numba code for the CPU, on NumPy arrays."""
