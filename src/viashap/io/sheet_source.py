"""A text file or a workbook as named columns of cells, as they were typed."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from viashap.io.header import find_header, match_names, tidy
from viashap.io.text import TextRows
from viashap.io.workbook import UNCALCULATED, WorkbookRows
from viashap.notices import InputError, warn_user
from viashap.tables.selection import some

_BATCH_CELLS = 2**21  # bounds the memory that scoring a file takes
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


class SheetSource:
    """The header is the row that holds the `expected` names. A batch's index is each row's line in the file."""

    start = 0

    def __init__(self, path: Path, rows: TextRows | WorkbookRows, expected: Sequence[str], no_header: bool) -> None:
        self.path = path
        self.rows = rows
        lines = list(rows.head)
        head = list(rows.head.values())
        self.empty_rows: list[int] = []  # the lines of those that the batches so far left out
        if not head:
            raise InputError(f"{path} is empty.")
        found, position = find_header(head, expected)
        self._header = list(map(tidy, head[position]))
        self._first = lines[position]  # in the end, the line of the first row under the header
        if no_header:
            self._header = [f"column_{i + 1}" for i in range(len(head[0]))]
            self._first = 1
        elif not found:
            raise InputError(
                f"{path} has no column {some(expected)}. Its first row holds {some(self._header)}.\n"
                "If the file has no header, pass --no-header: its columns are then named column_1, column_2 and so on."
            )
        else:
            if position:
                warn_user(f"{self.place(self._first)} is the header. What stands above it is left out.")
            self._first += 1 + len(re.findall("\r\n?|\n", " ".join(head[position]))) if rows.separator else 1
            # Some programs end each row with a separator, and leave it off the header.
            beyond = [tidy(cell) for row in head[position + 1 : position + 2] for cell in row[len(self._header) :]]
            if not any(beyond):
                self._header += beyond
        self.names = [name for name in self._header if name]

    def place(self, number: int) -> str:
        return f"{self.path}, {'line' if self.rows.separator else 'row'} {number}"

    def batches(self, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The `wanted` columns, under those names. It can be run once."""
        named = [position for position, name in enumerate(self._header) if name]
        positions = [named[position] for position in match_names(wanted, self.names, str(self.path))]
        width = len(self._header)
        unnamed = sorted(set(range(width)) - set(named))
        frame = None
        blocks = map(self._filled, self.rows.blocks(self._first, width, max(1, _BATCH_CELLS // width)))
        for cells, following in pairwise(chain((each for each in blocks if len(each)), [pd.DataFrame()])):
            if following.empty:
                self._refuse_totals(cells)
            for position in [position for position in unnamed if (cells.iloc[:, position] != "").any()]:
                unnamed.remove(position)
                warn_user(f"Column {position + 1} of {self.path} has no name, and is left out.")
            frame = (cells if positions == [*range(width)] else cells.iloc[:, positions]).set_axis(wanted, axis=1)
            if isinstance(self.rows, WorkbookRows):
                self._refuse_uncalculated(frame)
            yield frame
        if frame is None:
            raise InputError(f"{self.path} has a header, and no rows under it.")
        if self.empty_rows:
            first = self.place(self.empty_rows[0])
            warn_user(f"Rows with no cell filled are left out: {len(self.empty_rows):,}, from {first}.")

    def _filled(self, cells: pd.DataFrame) -> pd.DataFrame:
        empty = cells.index
        for _, column in cells.items():
            empty = empty[(column.loc[empty] == "").to_numpy(bool)]
            if empty.empty:
                return cells
        self.empty_rows += empty.tolist()
        return cells.drop(empty)

    def _refuse_uncalculated(self, frame: pd.DataFrame) -> None:
        cells = np.argwhere(frame.eq(UNCALCULATED).to_numpy())
        if len(cells):
            row, column = cells[0]
            raise InputError(
                f"{self.place(frame.index[row])}, column {frame.columns[column]!r}: this formula has no stored result. "
                "Open the workbook in a spreadsheet and save it, or write the values themselves."
            )

    def _refuse_totals(self, cells: pd.DataFrame) -> None:
        column = next(column for _, column in cells.items() if column.iloc[-1] != "")
        label = column.iloc[-1]
        if len(cells) > 1 and _TOTAL.fullmatch(str(label)) and (column == label).sum() == 1:
            raise InputError(f"{self.place(cells.index[-1])}: the last row, {label!r}, is a row of totals. Remove it.")
