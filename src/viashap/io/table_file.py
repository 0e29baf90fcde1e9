"""A table on disk, in any of the forms that the command line takes, read whole or a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from viashap.io.conventions import Conventions
from viashap.io.header import match_names, tidy
from viashap.io.options import FileOptions
from viashap.io.parquet_source import ParquetSource, columnar_format
from viashap.io.sheet_source import SheetSource
from viashap.io.text import TextRows, text_lines
from viashap.io.workbook import WORKBOOK_SUFFIXES, WorkbookRows
from viashap.notices import InputError, warn_user
from viashap.tables.columns import Category, CellError, Column, Quantity
from viashap.tables.table import stacked


@dataclass(frozen=True)
class Batch:
    """`X` has the model's columns, and `passed` the others that were asked for, as they were typed."""

    X: pd.DataFrame
    passed: pd.DataFrame
    positions: np.ndarray  # among the rows of the whole input, of which those left out are counted too


def is_parquet(path: Path) -> bool:
    return path.is_dir() or columnar_format(path) is not None


class TableFile:
    """The index of each frame says where its rows are in the file: `place` puts that into words."""

    def __init__(self, source: SheetSource | ParquetSource, name: str, options: FileOptions) -> None:
        self.source = source
        self.name = name
        self.place = source.place
        self._options = options
        rows = source.rows if isinstance(source, SheetSource) else None
        # A columnar file holds its numbers and dates as such.
        self._conventions = None if rows is None else Conventions(options, rows.separator == ";", rows.day_zero)
        self._next_position = source.start

    @classmethod
    @contextmanager
    def open(cls, path: Path, expected: Sequence[str], options: FileOptions) -> Iterator[Self]:
        """`expected` are names by which to know the header."""
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist.")
        if is_parquet(path):
            yield cls(ParquetSource.open(path), str(path), options)
            return
        expected = [] if options.no_header else expected
        is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        with closing(text_lines(path, options.encoding)) as lines:
            rows = (
                WorkbookRows(path, options.sheet) if is_workbook else TextRows(path, lines, expected, options.separator)
            )
            yield cls(SheetSource(path, rows, expected, options.no_header), str(path), options)

    @property
    def columns(self) -> list[str]:
        """The names that may be features. An index that pandas stored with no cells can only be asked for by name."""
        implied = self.source.files[0].implied if isinstance(self.source, ParquetSource) else {}
        return [name for name in self.source.names if not isinstance(implied.get(name), range)]

    def find(self, names: Sequence[str]) -> list[str]:
        """The file's own spelling of each name. With no header, 3 also means column_3."""
        names = [f"column_{name}" if self._options.no_header and name.isdigit() else name for name in names]
        return [self.source.names[position] for position in match_names(names, self.source.names, self.name)]

    def typed(self, names: Sequence[str]) -> pd.DataFrame:
        """All rows of these columns, as the file holds them."""
        return stacked(list(self.source.batches(names)))

    def interpret(self, frame: pd.DataFrame, kinds: Mapping[str, str | None]) -> pd.DataFrame:
        """The columns named in `kinds`, with their numbers and dates read. A kind of None is found from the cells."""
        return self._interpret(frame, kinds, {})

    def batches(self, columns: Sequence[Column], passed: Sequence[str] = ()) -> Iterator[Batch]:
        """Rows for a fitted model, read by the kinds of its `columns`."""
        own = self._own_names([column.name for column in columns])
        passed = self.find(passed)
        for frame in self.source.batches(list(dict.fromkeys([*own, *passed]))):
            yield self._batch(frame, own, columns, passed)

    def read(self, columns: Sequence[Column], passed: Sequence[str] = ()) -> Batch:
        """As `batches`, with all rows at once."""
        own = self._own_names([column.name for column in columns])
        passed = self.find(passed)
        return self._batch(self.typed(list(dict.fromkeys([*own, *passed]))), own, columns, passed)

    @contextmanager
    def locating(self, frame: pd.DataFrame | pd.Series) -> Iterator[None]:
        """Turns an error about a cell of `frame` into one that names its place in the file."""
        try:
            yield
        except CellError as error:
            where = self.place(frame.index[error.row])
            message = f"{where}, column {error.column!r}: {error.cell!r} {error.problem}"
            raise InputError(message, error.advice, error.column) from None

    def _interpret(
        self, frame: pd.DataFrame, kinds: Mapping[str, str | None], latest_years: Mapping[str, int | None]
    ) -> pd.DataFrame:
        if self._conventions is None:
            return frame[list(kinds)]
        with self.locating(frame):
            return self._conventions.read(frame, kinds, latest_years)

    def _own_names(self, names: list[str]) -> list[str]:
        given = self.source.names
        if not self._options.no_header or isinstance(self.source, ParquetSource):
            return self.find(names)
        if len(given) == len(names) and given != names:
            warn_user(f"{self.name} has no header: its columns are taken in the model's order.")
            return given
        if not set(names) <= set(given):
            raise InputError(
                f"{self.name} has no header and {len(given)} columns, and the model has {len(names)}. Add a header."
            )
        return names

    def _batch(self, frame: pd.DataFrame, own: list[str], columns: Sequence[Column], passed: list[str]) -> Batch:
        names = [column.name for column in columns]
        X = frame if own == names else frame[own].set_axis(names, axis=1)
        quantities = [column for column in columns if isinstance(column, Quantity) and not column.was_empty]
        # A column that was empty in training takes any cell, so its cells are left as typed, as levels are.
        kinds = dict.fromkeys(names, "category") | {column.name: column.kind for column in quantities}
        X = self._interpret(X, kinds, {column.name: column.latest_year for column in quantities})
        if isinstance(self.source, SheetSource):
            for column in columns:
                if isinstance(column, Category) and (untidy := _untidy_levels(column)):
                    X[column.name] = X[column.name].replace(untidy)
        positions = self._next_position + np.arange(len(X)) + np.searchsorted(self.source.empty_rows, X.index)
        self._next_position += len(X)
        return Batch(X, frame[list(dict.fromkeys(passed))], positions)


def _untidy_levels(column: Category) -> dict[str, str]:
    """A model fitted in Python may know " Sales", which a file's reader gives as "Sales"."""
    known = set(column.levels)
    return {tidy(level): level for level in column.levels if tidy(level) not in known}
