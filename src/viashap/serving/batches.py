"""Scoring a file a batch at a time, so that memory does not grow with its length."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from viashap.serving.results import Tabulate
from viashap.tables.files.table_file import TableFile
from viashap.tables.table import as_table

_RESULT_CELLS = 2**21  # a model of many classes has many values for each cell read


class AbsentCells:
    """Counts of new levels and of missing cells, so that a long file gets one warning and not one for each batch."""

    def __init__(self, model: Any) -> None:
        self._encoder = model.model_.encoder
        self.counts = np.zeros((3, len(self._encoder.columns)), dtype=int)

    def add(self, X: pd.DataFrame) -> None:
        self.counts += self._encoder.count_unseen(self._encoder.read(as_table(X)))

    def warn(self) -> None:
        self._encoder.warn_of_unseen(self.counts)


def scored_batches(
    model: Any, file: TableFile, tabulate: Tabulate, ids: Sequence[str], absent: AbsentCells, start: int = 0
) -> Iterator[pd.DataFrame]:
    """The tables, indexed by row position from `start`."""
    columns = model.model_.encoder.columns
    size = max(1, _RESULT_CELLS // (len(columns) * model.model_.loss.outputs))
    for batch in file.batches(columns, ids):
        for first in range(0, len(batch.X), size):
            X, passed = batch.X.iloc[first : first + size], batch.passed.iloc[first : first + size]
            with file.locating(X):
                absent.add(X)
            index = pd.RangeIndex(start, start + len(X))
            yield tabulate(model, X.set_axis(index), passed.set_axis(index))
            start = index.stop
