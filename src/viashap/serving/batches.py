"""Scoring a file a batch at a time, so that memory does not grow with its length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from viashap.estimators.tabular import TabularEstimator
from viashap.io.table_file import TableFile
from viashap.serving.exposure import read_exposure
from viashap.serving.results import Tabulate
from viashap.tables.table import as_table

_RESULT_CELLS = 2**21  # a model of many classes has many values for each cell read


class UnseenCells:
    """Counts of cells unlike any in training, so that a long file gets one warning and not one for each batch."""

    def __init__(self, model: TabularEstimator) -> None:
        self._encoder = model.model_.encoder
        self.counts = np.zeros((3, len(self._encoder.columns)), dtype=int)

    def add(self, counts: np.ndarray) -> None:
        self.counts += counts

    def warn(self) -> None:
        self._encoder.warn_of_unseen(self.counts)


def scored_batches(
    model: TabularEstimator,
    file: TableFile,
    tabulate: Tabulate,
    ids: Sequence[str],
    unseen: UnseenCells,
    exposure: str | None = None,
) -> Iterator[pd.DataFrame]:
    """The tables, indexed by each row's position in the whole input. `exposure` is a column, as the file spells it."""
    columns = model.model_.encoder.columns
    size = max(1, _RESULT_CELLS // (len(columns) * model.model_.loss.outputs))
    shown = list(dict.fromkeys(file.find(ids)))
    for batch in file.batches(columns, shown if exposure is None else [*shown, exposure]):
        exposures = None if exposure is None else read_exposure(file, batch.passed[exposure])
        for first in range(0, len(batch.X), size):
            rows = slice(first, first + size)
            X, index = batch.X.iloc[rows], pd.Index(batch.positions[rows])
            with file.locating(X):
                table = replace(as_table(X), index=index, tally=unseen.add)
                scored = tabulate(
                    model,
                    table,
                    batch.passed[shown].iloc[rows].set_axis(index),
                    None if exposures is None else exposures[rows],
                )
            yield scored
