"""The validation report: one HTML file that needs nothing else."""

from viashap.report.document import write_report

__all__ = ["write_report"]
