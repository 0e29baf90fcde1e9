"""Looking after a live model: watch its rows from period to period, and compare it with its successor."""

from viashap.monitoring.comparison import Comparison, compare
from viashap.monitoring.differences import Differences
from viashap.monitoring.watch import Watch
from viashap.monitoring.watching import Monitor, monitor

__all__ = ["Comparison", "Differences", "Monitor", "Watch", "compare", "monitor"]
