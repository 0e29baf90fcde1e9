"""Scoring a file a batch at a time, so that memory does not grow with its length."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from viashap.estimators.tabular import TabularEstimator
from viashap.io.table_file import TableFile
from viashap.serving.results import Request, Tabulate
from viashap.serving.side_columns import SideColumns, read_after, read_exposure
from viashap.tables.table import as_table

_RESULT_CELLS = 2**21  # a model of many classes has many values for each cell read


class UnseenCells:
    """Counts of cells unlike any in training, so that a long file gets one warning and not one for each batch."""

    def __init__(self, model: TabularEstimator) -> None:
        self._encoder = model.model_.encoder
        self.counts = np.zeros((3, len(self._encoder.columns)), dtype=int)

    def add(self, counts: np.ndarray) -> None:
        self.counts += counts

    def add_rows(self, X: pd.DataFrame) -> None:
        self.add(self._encoder.count_unseen(self._encoder.read(self._encoder.align(X))))

    def warn(self) -> None:
        self._encoder.warn_of_unseen(self.counts)


def slices_to_score(rows: int, columns: int, outputs: int) -> list[slice]:
    size = max(1, _RESULT_CELLS // (columns * outputs))
    return [slice(first, first + size) for first in range(0, rows, size)]


def scored_batches(
    model: TabularEstimator, file: TableFile, tabulate: Tabulate, side: SideColumns, unseen: UnseenCells
) -> Iterator[pd.DataFrame]:
    """The tables, indexed by each row's position in the whole input."""
    columns = model.model_.encoder.columns
    loss = model.model_.loss
    for batch in file.batches(columns, side.names):
        for rows in slices_to_score(len(batch.X), len(columns), loss.outputs):
            X = batch.X.iloc[rows]
            typed = batch.passed.iloc[rows]
            index = pd.Index(batch.positions[rows])
            request = Request(
                X=replace(as_table(X), index=index, tally=unseen.add),
                ids=typed[list(side.ids)].set_axis(index),
                exposure=read_exposure(file, typed, side.exposure),
                after=read_after(file, typed, side.after, loss),
            )
            with file.locating(X):
                scored = tabulate(model, request)
            yield scored
