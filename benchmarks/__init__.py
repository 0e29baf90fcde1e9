"""Measurements of viashap and its peers. Each module with a `main` runs as `python -m benchmarks.<name>`."""
