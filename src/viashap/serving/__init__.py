"""Scoring tables that are too large for memory, or for one machine."""

from viashap.serving.partitions import explain_partitions, predict_partitions

__all__ = ["explain_partitions", "predict_partitions"]
