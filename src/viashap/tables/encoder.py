"""The encoder: the one check that every table passes, and its cells as numbers, with NaN for missing."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from viashap.limits import MAX_COLUMNS, MAX_LEVELS
from viashap.notices import InputError
from viashap.tables.alignment import aligned
from viashap.tables.cells import as_level
from viashap.tables.columns import Category, CellError, Column, LeftOut, Quantity, Text, column_from_dict
from viashap.tables.expansions.base import Expansion
from viashap.tables.expansions.lexicon import Lexicon
from viashap.tables.expansions.special_codes import SpecialCodes
from viashap.tables.inference import Choice, at_median, in_order, learn_columns
from viashap.tables.one_hot import OneHot, find_one_hot
from viashap.tables.people import TrainingRows, is_contact
from viashap.tables.selection import codes_by_position, select_columns
from viashap.tables.table import Table, as_table
from viashap.tables.unseen import UnseenCells
from viashap.tables.widening import widened_column
from viashap.tables.words import texts_of

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_CHUNK_CELLS = 2**20  # 8 MB of numbers at a time


class Statistics(NamedTuple):
    """Each has an entry for each column."""

    centre: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    has_missing: np.ndarray


@dataclass(frozen=True)
class Encoder:
    columns: tuple[Column, ...]
    has_names: bool
    expansions: tuple[Expansion, ...] = ()
    one_hot: tuple[OneHot, ...] = ()  # formats 1 and 2 kept none
    has_numbers_as_names: bool = False  # as `pd.DataFrame(array)` has

    @classmethod
    def fit(
        cls,
        table: Table,
        weights: np.ndarray,
        categorical_features: Any = None,
        text_features: Any = None,
        may_expand: bool = False,
        *,
        target: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        special_codes: Any = None,
        quantities: Collection[int] = (),
    ) -> "Encoder":
        """The encoded `target` and the user's `groups` help to find the columns that name people.

        `quantities` are the positions of columns that stay numbers even if they look like a row number.
        """
        names = table.names or [f"x{i}" for i in range(len(table.columns))]
        choices = _choices(names, categorical_features, text_features, special_codes, quantities)
        if not may_expand and any(choice.kind == "text" for choice in choices):
            message = "text_features needs backbone='exact': no other backbone reads words."
            raise InputError(message, parameter="text_features")
        named = replace(table, names=names)
        rows = slice(None) if weights.all() else weights > 0
        training = TrainingRows(
            named.take(rows),
            None if target is None else target[rows],
            None if groups is None else groups[rows],
        )
        columns = learn_columns(named, weights, choices, training, may_expand)
        return cls(
            columns,
            has_names=table.names is not None,
            one_hot=find_one_hot(columns, table),
            has_numbers_as_names=not table.has_text_names,
        )

    def with_time_column(self, position: int) -> "Encoder":
        """For a model that carries this column's trend forward, so that later cells need no warning."""
        column = self.columns[position]
        assert isinstance(column, Quantity)
        columns = (*self.columns[:position], replace(column, is_time_column=True), *self.columns[position + 1 :])
        return replace(self, columns=columns)

    def with_round_ends(self) -> "Encoder":
        """For a finished exact model or scorecard, whose scores do not depend on the ends of its columns."""
        columns = (column.with_round_ends() if isinstance(column, Quantity) else column for column in self.columns)
        return replace(self, columns=tuple(columns))

    def widened(
        self,
        table: Table,
        groups: np.ndarray | None = None,
        frozen: Collection[int] = (),
        most_levels: int = MAX_LEVELS,
    ) -> "Encoder":
        """With the common new levels and the wider ranges of an aligned table. `frozen` categories gain no level."""
        columns = [
            column
            if position in frozen and isinstance(column, Category)
            else widened_column(column, cells, groups, most_levels)
            for position, (column, cells) in enumerate(zip(self.columns, table.columns, strict=True))
        ]
        expansions = tuple(each.widened(columns[each.column]) for each in self.expansions)
        return replace(self, columns=tuple(columns), expansions=expansions)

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
        return replace(encoder, one_hot=one_hot, has_numbers_as_names=bool(stored.get("has_numbers_as_names")))

    def to_dict(self) -> dict[str, Any]:
        return {
            "columns": [{each.name: getattr(column, each.name) for each in fields(column)} for column in self.columns],
            "has_names": self.has_names,
            "has_numbers_as_names": self.has_numbers_as_names,
            "one_hot": [asdict(each) for each in self.one_hot],
        }

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def has_text_names(self) -> bool:
        """Whether it has names that scikit-learn would count as such."""
        return self.has_names and not self.has_numbers_as_names

    @cached_property
    def left_out(self) -> dict[int, LeftOut]:
        """The positions of the columns that name people or rows, and so were not learned from."""
        return {position: column.left_out for position, column in enumerate(self.columns) if column.left_out}

    @cached_property
    def private_columns(self) -> list[int]:
        """The positions of those whose cells may name somebody: free text, and the columns that were left out."""
        return [position for position, column in enumerate(self.columns) if column.left_out or isinstance(column, Text)]

    def may_print(self, position: int, cell: Any) -> bool:
        """Whether a page that others will read may show this cell. A level that the model lacks may be a name."""
        column = self.columns[position]
        if position in self.private_columns:
            return False
        if isinstance(column, Quantity):
            return True
        level = as_level(cell)
        return level in column.codes and not is_contact(level or "")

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
        return np.pad(self.statistics.centre[None], [(0, 0), (0, sum(each.count for each in self.lexicons))])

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
        return np.array([column.varies for column in self.columns])

    def align(self, X: Any, owner: str = "the model") -> Table:
        """The model's columns, in its order. They are found by name wherever both sides have names."""
        return aligned(as_table(X), self.names, self.has_names, owner)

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
        first_score = len(self.columns)
        cells = numbers[:, :first_score]
        own = np.where(np.isnan(cells), self._for_missing, cells)
        for codes in self._special_codes:
            own[:, codes.column] = codes.without_codes(own[:, codes.column], self.columns[codes.column])
        inner = [own]
        for each in self.expansions:
            if isinstance(each, Lexicon):
                inner.append(numbers[:, first_score : first_score + each.count])
                first_score += each.count
            else:
                inner.append(each.parts((cells if isinstance(each, SpecialCodes) else own)[:, each.column]))
        return np.hstack(inner) if self.expansions else own

    def write_expand(self, node: "Nodes", numbers: str) -> str:
        """`expand`, as ONNX nodes."""
        first_score = len(self.columns)
        cells = node("Slice", numbers, [0], [first_score], [1])
        own = node("Where", node("IsNaN", cells), self._for_missing, cells)
        for codes in self._special_codes:
            own = codes.write_without_codes(node, own, self.columns)
        inner = [own]
        for each in self.expansions:
            if isinstance(each, Lexicon):
                inner.append(node("Slice", numbers, [first_score], [first_score + each.count], [1]))
                first_score += each.count
            else:
                source = cells if isinstance(each, SpecialCodes) else own
                inner.append(each.write_parts(node, node("Gather", source, each.column, axis=1)))
        return node("Concat", *inner, axis=1)

    def scale(self, numbers: np.ndarray) -> np.ndarray:
        """What `read` gave, as the paper's networks take it: z-scores and codes, with 0 for absent."""
        centre, scale, low, high, has_missing = self.statistics
        scaled = z_scores(numbers[:, : len(self.columns)], centre, scale, low, high)
        scaled[np.isnan(scaled) & ~has_missing] = 0
        return np.ascontiguousarray(scaled, dtype=np.float32)

    def chunks(self, table: Table, warn: bool = True) -> Iterator[tuple[slice, np.ndarray]]:
        """`read`, a bounded number of cells at a time. Warns at the end of cells unlike any in training."""
        size = max(1, _CHUNK_CELLS // len(self.columns))
        unseen = self._unseen.no_counts()
        for start in range(0, table.n_rows, size):
            rows = slice(start, min(start + size, table.n_rows))
            try:
                numbers = self.read(table if table.n_rows <= size else table.take(rows))
            except CellError as error:
                raise CellError(error.column, start + error.row, error.cell, error.problem, error.advice) from None
            if warn:
                unseen += self.count_unseen(numbers)
            yield rows, numbers
        if table.tally is None:
            self.warn_of_unseen(unseen)
        else:
            table.tally(unseen)

    def encode(self, table: Table, step: Callable[[np.ndarray], np.ndarray], warn: bool = False) -> np.ndarray:
        """All rows as float32, through a `step` such as `scale`."""
        encoded = np.empty((table.n_rows, step(self.absent).shape[1]), dtype=np.float32)
        for rows, numbers in self.chunks(table, warn):
            encoded[rows] = step(numbers)
        return encoded

    def count_unseen(self, numbers: np.ndarray) -> np.ndarray:
        """(3, columns): the new levels, the unforeseen missing cells and the far outliers in what `read` gave."""
        return self._unseen.count(numbers[:, : len(self.columns)])

    def warn_of_unseen(self, counts: np.ndarray) -> None:
        self._unseen.warn(counts)

    def baseline(self) -> pd.DataFrame:
        """The one row in which every column is absent."""
        return self.write(self.statistics.centre[None])

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics(
            centre=np.array([column.centre for column in self.columns], float),
            scale=np.array([column.scale for column in self.columns], float),
            low=np.array([column.low for column in self.columns], float),
            high=np.array([column.high for column in self.columns], float),
            has_missing=np.array([column.has_missing for column in self.columns], bool),
        )

    @cached_property
    def _for_missing(self) -> np.ndarray:
        """What stands for a missing cell in each column: the absent cell, where training had none missing."""
        return np.where(self.statistics.has_missing, np.nan, self.statistics.centre)

    @cached_property
    def _special_codes(self) -> list[SpecialCodes]:
        return [each for each in self.expansions if isinstance(each, SpecialCodes)]

    @cached_property
    def _unseen(self) -> UnseenCells:
        return UnseenCells(self.columns)


def _choices(
    names: list[str], categorical_features: Any, text_features: Any, special_codes: Any, quantities: Collection[int]
) -> list[Choice]:
    choices = [Choice("quantity" if position in quantities else None) for position in range(len(names))]
    for position in select_columns(categorical_features, names, "categorical_features"):
        choices[position] = Choice("category")
    for position in select_columns(text_features, names, "text_features"):
        if choices[position].kind == "category":
            message = f"Column {names[position]!r} is named both as text and as categorical. Choose one."
            raise InputError(message, column=names[position], parameter="text_features")
        choices[position] = Choice("text")
    for position, codes in codes_by_position(special_codes, names).items():
        choices[position] = replace(choices[position], special_codes=codes)
    return choices


def z_scores(
    numbers: np.ndarray, centre: np.ndarray, scale: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    scaled = np.minimum(np.maximum(numbers, low), high)
    scaled /= 2  # halves, so that the difference of two huge numbers cannot overflow
    scaled -= centre / 2
    scaled /= scale / 2
    return scaled
