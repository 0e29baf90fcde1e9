"""A bin's edge as it is written, and as a model stores it.

In float32, 0.7 is 0.699999988, which lies below an edge at 0.7. So a model stores such an edge at that lower number.
A cell then falls into the same bin in either precision: in Python, in SQL and in ONNX, with no rule in any of them.
"""

import numpy as np


def stored_edges(written: np.ndarray) -> np.ndarray:
    """Each edge, or its float32 if that is lower and is written the same. Whole numbers, and so times, never move."""
    single = _as_float32(written)
    moves = (single < written) & (_shortest_decimals(single) == written) & (written % 1 != 0)
    return np.where(moves, single, written)


def written_edges(stored: np.ndarray) -> np.ndarray:
    """The reverse of `stored_edges`. Any other number stays as it is."""
    written = _shortest_decimals(_as_float32(stored))
    return np.where(stored_edges(written) == stored, written, stored)


def _as_float32(numbers: np.ndarray) -> np.ndarray:
    largest = np.finfo(np.float32).max
    return np.clip(numbers, -largest, largest).astype(np.float32)


def _shortest_decimals(single: np.ndarray) -> np.ndarray:
    return single.astype(str).astype(float)
