"""The rows of a fit. They are read once, and put in an order that their content decides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from viashap.fitting.splits.copies import merge_copies
from viashap.tables.encoder import Encoder
from viashap.tables.table import Table

_CHUNK_CELLS = 2**20  # bounds the memory that a step of encoding takes

Step = Callable[[np.ndarray], np.ndarray]  # from numbers to encoded rows


@dataclass(frozen=True)
class Sample:
    """Rows of an aligned table. Their order is that of a hash, so any run of them is a fair draw."""

    table: Table
    table_numbers: np.ndarray  # what `Encoder.read` gave for the whole table
    source: np.ndarray  # each row's position in the table
    key: np.ndarray  # a hash of the row's cells, subject and target
    cells_key: np.ndarray  # a hash of its cells alone
    y: np.ndarray
    weight: np.ndarray  # their mean is 1
    group: np.ndarray | None  # a hash of its subject
    row_count: int  # of the table's rows that have any weight, before copies were merged

    def __len__(self) -> int:
        return len(self.source)

    def take(self, rows: Any) -> Self:
        """Some of the rows, with the weights that they have here."""
        source = self.source[rows]
        return replace(
            self,
            source=source,
            key=self.key[rows],
            cells_key=self.cells_key[rows],
            y=self.y[rows],
            weight=self.weight[rows],
            group=None if self.group is None else self.group[rows],
            row_count=round(self.row_count * len(source) / len(self)),
        )

    def column(self, position: int) -> np.ndarray:
        """The numbers of one column."""
        return self.table_numbers[self.source, position]

    def numbers(self, encoder: Encoder, rows: Any = slice(None)) -> np.ndarray:
        """What `encoder.read` gives for some of the rows. Only text is read again, for words learned since."""
        source = self.source[rows]
        numbers = self.table_numbers[source]
        if not encoder.lexicons:
            return numbers
        word_scores = [each.parts(self.table.columns[each.column][source]) for each in encoder.lexicons]
        return np.hstack([numbers, *word_scores])

    def encoded(self, encoder: Encoder, step: Step) -> np.ndarray:
        """All the rows as float32, through a `step` such as `Encoder.scale`."""
        encoded = np.empty((len(self), step(encoder.absent).shape[1]), np.float32)
        for rows in _chunks(len(self), len(encoder.columns)):
            encoded[rows] = step(self.numbers(encoder, rows))
        return encoded


def read_sample(
    encoder: Encoder,
    table: Table,
    y: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray | None = None,
    is_training: bool = True,
) -> Sample:
    """The rows that have any weight. Since their content decides their order, a shuffled table gives the same model."""
    numbers = np.empty((table.n_rows, len(encoder.columns)))
    cells_key = encoder.text_keys(table)
    for rows, chunk in encoder.chunks(table, warn=not is_training):
        numbers[rows] = chunk
        cells_key[rows] = hashed(cells_key[rows], _fingerprints(chunk, encoder.scale(chunk)))
    key = hashed(cells_key if group is None else cells_key + group, (y + 0.0).reshape(len(y), -1))

    order = np.lexsort([weight, key])
    order = order[weight[order] > 0]
    classes = y[order] if y.ndim == 1 else np.zeros(len(order), dtype=int)
    kept, weight = merge_copies(key[order], classes, weight[order], warn=is_training)
    source = order[kept]
    return Sample(
        table=table,
        table_numbers=numbers,
        source=source,
        key=key[source],
        cells_key=cells_key[source],
        y=y[source],
        weight=weight / weight.mean(),
        group=None if group is None else group[source],
        row_count=len(order),
    )


def hashed(key: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each row's `key`, mixed with its cells in the `columns` (rows, P)."""
    for cells in columns.T:
        key = pd.util.hash_array(key + pd.util.hash_array(cells))
    return key


def _fingerprints(numbers: np.ndarray, z_scores: np.ndarray) -> np.ndarray:
    """Cells differ if their first seven digits or their z-scores do. So a spreadsheet's rounding changes no row."""
    bits = np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64)
    # The last 29 of a float64's bits are rounded away, and the z-score's bits take their place.
    rounded = (bits + np.uint64(2**28)) >> np.uint64(29) << np.uint64(29)
    return rounded ^ np.nan_to_num(z_scores + np.float32(0)).view(np.uint32)


def _chunks(rows: int, columns: int) -> Iterator[slice]:
    size = max(1, _CHUNK_CELLS // columns)
    for first in range(0, rows, size):
        yield slice(first, first + size)
