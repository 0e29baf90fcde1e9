"""The encoder: the one check that every table passes, and its cells as numbers, with NaN for missing."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from viashap.limits import MAX_COLUMNS
from viashap.notices import InputError, UnseenCellsWarning, warn_user
from viashap.tables.cells import as_level
from viashap.tables.columns import Category, CellError, Column, Text, column_from_dict
from viashap.tables.expansions.base import Expansion
from viashap.tables.expansions.lexicon import Lexicon
from viashap.tables.inference import at_median, in_order, learn_column
from viashap.tables.one_hot import OneHot, find_one_hot
from viashap.tables.selection import select_columns, some
from viashap.tables.table import Table, as_table
from viashap.tables.words import texts_of

_CHUNK_CELLS = 2**20
_UNSEEN = (
    "Levels that were unseen, or too rare, in training count as absent",
    "Missing values in columns that had none in training count as absent",
    "Numbers far outside the training range count as its nearest end",
)


@dataclass(frozen=True)
class Encoder:
    columns: tuple[Column, ...]
    has_names: bool
    expansions: tuple[Expansion, ...] = ()
    one_hot: tuple[OneHot, ...] = ()  # formats 1 and 2 kept none

    @classmethod
    def fit(
        cls,
        table: Table,
        weights: np.ndarray,
        categorical_features: Any = None,
        text_features: Any = None,
        may_expand: bool = False,
    ) -> "Encoder":
        names = table.names or [f"x{i}" for i in range(len(table.columns))]
        categorical = select_columns(categorical_features, names, "categorical_features")
        text = select_columns(text_features, names, "text_features")
        if text and not may_expand:
            message = "text_features needs backbone='exact': no other backbone reads words."
            raise InputError(message, parameter="text_features")
        for both in set(text) & set(categorical):
            message = f"Column {names[both]!r} is named both as text and as categorical. Choose one."
            raise InputError(message, column=names[both], parameter="text_features")
        chosen: dict[int, Any] = dict.fromkeys(categorical, "category") | dict.fromkeys(text, "text")
        columns = tuple(
            learn_column(names[i], each, weights, chosen.get(i), may_expand) for i, each in enumerate(table.columns)
        )
        return cls(columns, table.names is not None, one_hot=find_one_hot(columns, table))

    def centred_on_medians(self, table: Table, weights: np.ndarray) -> "Encoder":
        """With each number's median as its baseline, in place of its mean."""
        pairs = zip(self.columns, table.columns, strict=True)
        return replace(self, columns=tuple(at_median(column, cells, weights) for column, cells in pairs))

    def with_ordered_levels(self, table: Table, is_chosen: np.ndarray) -> "Encoder":
        """With the levels of the chosen columns numbered in their own order, which they must have."""
        each = zip(self.columns, table.columns, is_chosen, strict=True)
        return replace(self, columns=tuple(in_order(column, cells) if flag else column for column, cells, flag in each))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Encoder":
        encoder = cls(tuple(map(column_from_dict, stored["columns"])), stored["has_names"])
        if not 0 < len(set(encoder.names)) == len(encoder.columns) <= MAX_COLUMNS:
            raise ValueError("it has no columns, too many, or two of one name")
        one_hot = tuple(OneHot.from_dict(each, encoder.columns) for each in stored.get("one_hot", []))
        return replace(encoder, one_hot=one_hot)

    def to_dict(self) -> dict[str, Any]:
        return {
            "columns": [{each.name: getattr(column, each.name) for each in fields(column)} for column in self.columns],
            "has_names": self.has_names,
            "one_hot": [asdict(each) for each in self.one_hot],
        }

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def level_counts(self) -> list[int]:
        """For each column: 0 for a quantity, else its number of codes, absent included."""
        return [len(column.levels) + 1 if isinstance(column, Category) else 0 for column in self.columns]

    @cached_property
    def owners(self) -> np.ndarray:
        """The column that each inner column comes from: first the columns themselves, then their expansions' parts."""
        return np.array([*range(len(self.columns)), *(e.column for e in self.expansions for _ in range(e.count))])

    @cached_property
    def lexicons(self) -> list[Lexicon]:
        return [each for each in self.expansions if isinstance(each, Lexicon)]

    @cached_property
    def absent(self) -> np.ndarray:
        """The numbers of the baseline row."""
        return np.pad(self.statistics[:1], [(0, 0), (0, sum(each.count for each in self.lexicons))])

    def texts(self, table: Table) -> dict[str, list[str | None]]:
        """The cells of each column of free text, which `write` cannot give back."""
        each = zip(self.columns, table.columns, strict=True)
        return {column.name: list(map(as_level, cells)) for column, cells in each if isinstance(column, Text)}

    def text_keys(self, table: Table) -> np.ndarray:
        """A hash of each row's free text, which its numbers do not tell apart."""
        keys = np.zeros(table.n_rows, np.uint64)
        for column, cells in zip(self.columns, table.columns, strict=True):
            if isinstance(column, Text):
                positions, different = texts_of(cells)
                texts = np.array([text.encode(errors="replace") for text in different], dtype=object)
                keys = pd.util.hash_array(keys + pd.util.hash_array(texts, categorize=False)[positions])
        return keys

    @cached_property
    def varies(self) -> np.ndarray:
        """Whether each column told any two training rows apart."""
        return np.array([column.low < column.high or column.has_missing for column in self.columns])

    def align(self, X: Any, owner: str = "the model") -> Table:
        """The model's columns, in its order. They are found by name wherever both sides have names."""
        table = as_table(X)
        if table.names == self.names:
            return table
        positions = [str(i) for i in range(len(self.columns))]
        if table.names is not None:
            given = dict(zip(table.names, table.columns, strict=True))
            for names in [self.names] if self.has_names else [self.names, positions]:
                # Bare positions are no names: one more of them may have moved all the others.
                if given.keys() >= set(names) and (names != positions or not given.keys() & {str(len(names))}):
                    return Table([given[name] for name in names], self.names, table.n_rows, table.index)
            if self.has_names and (lacking := [name for name in self.names if name not in given]):
                known = set(self.names)
                unknown = [name for name in given if name not in known]
                raise InputError(
                    f"X lacks columns that the model was fitted on: {some(lacking)}."
                    + (f" It has these that the model does not know: {some(unknown)}." if unknown else "")
                    + " Add or rename them.",
                    column=lacking[0],
                )
        if len(table.columns) != len(self.columns):
            raise ValueError(
                f"X has {len(table.columns)} features, but {owner} is expecting {len(self.columns)} features as input."
            )
        if table.names is not None or (self.has_names and self.names != positions):
            side = "X has no column names, and the model has" if self.has_names else "The model has no column names"
            warn_user(f"{side}: columns are matched by position, as {some(self.names)}.")
        return Table(table.columns, self.names, table.n_rows, table.index)

    def read(self, table: Table) -> np.ndarray:
        """An aligned table as float64: numbers in their own units, levels as codes, and last the scores of its text."""
        numbers = np.empty((len(self.columns), table.n_rows))
        for position, (column, cells) in enumerate(zip(self.columns, table.columns, strict=True)):
            numbers[position] = column.read(cells)
        scores = [each.parts(table.columns[each.column]) for each in self.lexicons]
        return np.hstack([numbers.T, *scores]) if scores else numbers.T

    def could_read(self, numbers: np.ndarray) -> bool:
        """Whether `read` could have given these rows."""
        if numbers.shape[1:] != self.absent.shape[1:] or not len(numbers) or np.isinf(numbers).any():
            return False
        counts = np.array(self.level_counts)
        codes = np.nan_to_num(numbers[:, np.flatnonzero(counts)])
        return bool(((codes % 1 == 0) & (codes >= Category.UNSEEN) & (codes < counts[counts > 0])).all())

    def write(self, numbers: np.ndarray) -> pd.DataFrame:
        """The reverse of `read`."""
        return pd.DataFrame({column.name: column.write(numbers[:, i]) for i, column in enumerate(self.columns)})

    def expand(self, numbers: np.ndarray) -> np.ndarray:
        """What `read` gave, as the inner columns of an exact model. Missing is absent in a column that had none."""
        cells, scores = numbers[:, : len(self.columns)], numbers[:, len(self.columns) :]
        inner = [np.where(np.isnan(cells) & (self.statistics[4] == 0), self.statistics[0], cells)]
        for each in self.expansions:
            if isinstance(each, Lexicon):
                parts, scores = scores[:, : each.count], scores[:, each.count :]
            inner.append(parts if isinstance(each, Lexicon) else each.parts(inner[0][:, each.column]))
        return np.hstack(inner) if self.expansions else inner[0]

    def scale(self, numbers: np.ndarray) -> np.ndarray:
        """What `read` gave, as the paper's networks take it: z-scores and codes, with 0 for absent."""
        centre, scale, low, high, has_missing = self.statistics
        scaled = z_scores(numbers[:, : len(self.columns)], centre, scale, low, high)
        scaled[np.isnan(scaled) & (has_missing == 0)] = 0
        return np.ascontiguousarray(scaled, dtype=np.float32)

    def chunks(self, table: Table, warn: bool = True) -> Iterator[tuple[slice, np.ndarray]]:
        """`read`, a bounded number of cells at a time. Warns at the end of cells unlike any in training."""
        size = max(1, _CHUNK_CELLS // len(self.columns))
        unseen = np.zeros((len(_UNSEEN), len(self.columns)), dtype=int)
        for start in range(0, table.n_rows, size):
            rows = slice(start, min(start + size, table.n_rows))
            try:
                numbers = self.read(table if table.n_rows <= size else table.take(rows))
            except CellError as error:
                raise CellError(error.column, start + error.row, error.cell, error.problem, error.advice) from None
            unseen += self.count_unseen(numbers) if warn else 0
            yield rows, numbers
        (table.tally or self.warn_of_unseen)(unseen)

    def encode(self, table: Table, step: Callable[[np.ndarray], np.ndarray], warn: bool = False) -> np.ndarray:
        """All rows as float32, through a `step` such as `scale`."""
        encoded = np.empty((table.n_rows, step(self.absent).shape[1]), dtype=np.float32)
        for rows, numbers in self.chunks(table, warn):
            encoded[rows] = step(numbers)
        return encoded

    def count_unseen(self, numbers: np.ndarray) -> np.ndarray:
        """(3, columns): the new levels, the unforeseen missing cells and the far outliers in what `read` gave."""
        numbers = numbers[:, : len(self.columns)]
        least, most = self._plausible
        new_levels = (numbers == Category.UNSEEN).sum(0)
        missing = np.isnan(numbers).sum(0)
        far = ((numbers < least) | (numbers > most)).sum(0)
        return np.array([new_levels * self._knows_levels, missing * self._expects_no_missing, far])

    def warn_of_unseen(self, unseen: np.ndarray) -> None:
        for counts, what in zip(unseen, _UNSEEN, strict=True) if unseen.any() else []:
            if len(columns := np.flatnonzero(counts)):
                shown = [f"{counts[i]:,} in {self.names[i]!r}" for i in columns[:10]]
                where = ", ".join(shown + ["…"] * (len(columns) > 10))
                warn_user(UnseenCellsWarning(f"{what}: {where}.", column=self.names[columns[0]]))

    def baseline(self) -> pd.DataFrame:
        """The one row in which every column is absent."""
        return self.write(self.statistics[:1])

    @cached_property
    def statistics(self) -> np.ndarray:
        """Five rows, with an entry for each column: centre, scale, low, high and has_missing."""
        return np.array([(c.centre, c.scale, c.low, c.high, c.has_missing) for c in self.columns], dtype=float).T.copy()

    @cached_property
    def _plausible(self) -> np.ndarray:
        return np.array([column.plausible for column in self.columns]).T.copy()

    @cached_property
    def _knows_levels(self) -> np.ndarray:
        return np.array(self.level_counts) > 1

    @cached_property
    def _expects_no_missing(self) -> np.ndarray:
        _, _, low, high, has_missing = self.statistics
        return (has_missing == 0) & (low < high)


def z_scores(
    numbers: np.ndarray, centre: np.ndarray, scale: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    scaled = np.minimum(np.maximum(numbers, low), high)
    scaled /= 2  # halves, so that the difference of two huge numbers cannot overflow
    scaled -= centre / 2
    scaled /= scale / 2
    return scaled
