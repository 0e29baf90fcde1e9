"""A text file or a workbook as named columns of cells, as they were typed."""

import re
import warnings
from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viashap.tables.files.header import PADDING, filled, find_header, match_names, tidy
from viashap.tables.files.options import FileOptions
from viashap.tables.files.records import (
    WORKBOOK_SUFFIXES,
    Record,
    find_separator,
    sheet_records,
    split_lines,
    text_lines,
)
from viashap.tables.selection import some

_HEAD_ROWS = 100  # the header must be among these
_BATCH_CELLS = 2**19
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


class SheetSource:
    """The header is the row that holds the `expected` names. A batch's index is each row's line in the file."""

    def __init__(self, path: Path, expected: Sequence[str], options: FileOptions) -> None:
        self.path = path
        self._is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        self.may_have_decimal_commas = False
        stream = self._open(expected, options)
        records = (record for record in stream if any(str(cell).strip(PADDING) for cell in record[1]))
        head = list(islice(records, _HEAD_ROWS))
        if not head:
            raise ValueError(f"{path} is empty.")
        if options.no_header:
            self._header = [f"column_{i + 1}" for i in range(len(head[0][1]))]
        else:
            head = self._take_header(head, expected)
        if not head:
            raise ValueError(f"{path} has a header, and no rows under it.")
        # Some programs end each row with a separator, and leave it off the header.
        if not filled(head[0][1][len(self._header) :]):
            self._header += [""] * (len(head[0][1]) - len(self._header))
        self.names = [name for name in self._header if name]
        self._records = chain(head, records)

    def place(self, number: int) -> str:
        return f"{self.path}, {'row' if self._is_workbook else 'line'} {number}"

    def batches(self, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The `wanted` columns, under those names. It can be run once."""
        named = [position for position, name in enumerate(self._header) if name]
        positions = [named[position] for position in match_names(wanted, self.names, str(self.path))]
        unnamed = {position for position, name in enumerate(self._header) if not name}
        size = max(1, _BATCH_CELLS // len(self._header))
        following = next(self._records, None)
        while following is not None:
            records = [following, *islice(self._records, size - 1)]
            following = next(self._records, None)
            self._check_widths(records)
            cells = np.array([row for _, row in records], dtype=object)
            if following is None:
                self._refuse_totals(records[-1], cells)
            for position in sorted(position for position in unnamed if filled(cells[:, position].tolist())):
                unnamed.remove(position)
                warnings.warn(f"Column {position + 1} of {self.path} has no name, and is left out.", stacklevel=2)
            columns = {name: self._tidied(cells[:, p].tolist()) for name, p in zip(wanted, positions, strict=True)}
            yield pd.DataFrame(columns).set_axis([line for line, _ in records])

    def close(self) -> None:
        self._stream.close()

    def _open(self, expected: Sequence[str], options: FileOptions) -> Iterator[Record]:
        if self._is_workbook:
            self._stream: Generator[Any, None, None] = sheet_records(self.path, options)
            return self._stream
        self._stream = text_lines(self.path, options.encoding)
        head = list(islice(self._stream, _HEAD_ROWS))
        separator = options.separator or find_separator(head, [] if options.no_header else expected)
        self.may_have_decimal_commas = separator == ";"
        return split_lines(chain(head, self._stream), separator, self.path)

    def _take_header(self, head: list[Record], expected: Sequence[str]) -> list[Record]:
        position, found = find_header([row for _, row in head], expected)
        line, row = head[position]
        self._header = [tidy(str(cell)) for cell in row]
        if not found:
            raise ValueError(
                f"{self.path} has no column {some(expected)}. Its first row holds {some(self._header)}.\n"
                "If the file has no header, pass --no-header: its columns are then named column_1, column_2 and so on."
            )
        if position:
            warnings.warn(f"{self.place(line)} is the header. What stands above it is left out.", stacklevel=2)
        return head[position + 1 :]

    def _check_widths(self, records: list[Record]) -> None:
        for line, row in records:
            if len(row) != len(self._header):
                raise ValueError(
                    f"{self.place(line)}: this row has {len(row)} cells, and the table has {len(self._header)} "
                    "columns. Remove the row, or quote the cell that holds a separator."
                )

    def _refuse_totals(self, last: Record, cells: np.ndarray) -> None:
        line, row = last
        position = next(position for position, cell in enumerate(row) if str(cell).strip(PADDING))
        label = row[position]
        if len(cells) > 1 and _TOTAL.fullmatch(tidy(str(label))) and label not in cells[:-1, position].tolist():
            raise ValueError(f"{self.place(line)}: the last row, {label!r}, is a row of totals. Remove it.")

    def _tidied(self, cells: list[Any]) -> pd.Series:
        if self._is_workbook:
            return pd.Series([tidy(cell) if isinstance(cell, str) else cell for cell in cells], dtype=object)
        is_plain = "".join(cells).isascii()
        text = pd.Series(cells if is_plain else list(map(tidy, cells)), dtype="string[pyarrow]")
        return text.str.strip(PADDING)
