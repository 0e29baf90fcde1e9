"""A text file or a workbook as named columns of cells, as they were typed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from viashap.notices import InputError, warn_user
from viashap.tables.files.header import find_header, match_names, tidy
from viashap.tables.files.options import FileOptions
from viashap.tables.files.text import TextRows
from viashap.tables.files.workbook import UNCALCULATED, WORKBOOK_SUFFIXES, WorkbookRows
from viashap.tables.selection import some

_BATCH_CELLS = 2**21
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


class SheetSource:
    """The header is the row that holds the `expected` names. A batch's index is each row's line in the file."""

    start = 0

    def __init__(self, path: Path, expected: Sequence[str], options: FileOptions) -> None:
        self.path, expected = path, [] if options.no_header else expected
        is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
        self.rows = WorkbookRows(path, options.sheet) if is_workbook else TextRows(path, expected, options)
        self.empty_rows: list[int] = []  # the lines of those that the batches so far left out
        lines, head = list(self.rows.head), list(self.rows.head.values())
        if not head:
            raise InputError(f"{path} is empty.")
        found, position = find_header(head, expected)
        self._header, self._first = list(map(tidy, head[position])), lines[position]
        if options.no_header:
            self._header, self._first = [f"column_{i + 1}" for i in range(len(head[0]))], 1
        elif not found:
            raise InputError(
                f"{path} has no column {some(expected)}. Its first row holds {some(self._header)}.\n"
                "If the file has no header, pass --no-header: its columns are then named column_1, column_2 and so on."
            )
        else:
            if position:
                warn_user(f"{self.place(self._first)} is the header. What stands above it is left out.")
            self._first += 1 if is_workbook else 1 + len(re.findall("\r\n?|\n", " ".join(head[position])))
            # Some programs end each row with a separator, and leave it off the header.
            beyond = [tidy(cell) for row in head[position + 1 : position + 2] for cell in row[len(self._header) :]]
            self._header += [] if any(beyond) else beyond
        self.names = [name for name in self._header if name]

    def place(self, number: int) -> str:
        return f"{self.path}, {'line' if self.rows.separator else 'row'} {number}"

    def batches(self, wanted: Sequence[str]) -> Iterator[pd.DataFrame]:
        """The `wanted` columns, under those names. It can be run once."""
        named = [position for position, name in enumerate(self._header) if name]
        positions = [named[position] for position in match_names(wanted, self.names, str(self.path))]
        unnamed, blocks = set(range(len(self._header))) - set(named), self._filled_blocks()
        if (following := next(blocks, None)) is None:
            raise InputError(f"{self.path} has a header, and no rows under it.")
        while following is not None:
            (lines, cells), following = following, next(blocks, None)
            if following is None:
                self._refuse_totals(lines[-1], cells)
            for position in sorted(position for position in unnamed if any(cells[position].to_pylist())):
                unnamed.remove(position)
                warn_user(f"Column {position + 1} of {self.path} has no name, and is left out.")
            yield self._frame(lines, cells, positions).set_axis(lines).set_axis(wanted, axis=1)
        if self.empty_rows:
            first = self.place(self.empty_rows[0])
            warn_user(f"Rows with no cell filled are left out: {len(self.empty_rows):,}, from {first}.")

    def close(self) -> None:
        self.rows.close()

    def _filled_blocks(self) -> Iterator[tuple[np.ndarray, pa.Table]]:
        width = len(self._header)
        for lines, table in self.rows.blocks(self._first, width, max(1, _BATCH_CELLS // width)):
            if len(lines):
                cells = _tidied(pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks]))
                is_filled = pc.binary_length(cells).to_numpy().reshape(width, -1).any(0)
                self.empty_rows += lines[~is_filled].tolist()
                table = pa.table(
                    [cells[i : i + len(lines)] for i in range(0, len(cells), len(lines))], table.column_names
                )
                if is_filled.any():
                    yield lines[is_filled], table if is_filled.all() else table.filter(is_filled)

    def _frame(self, lines: np.ndarray, cells: pa.Table, positions: list[int]) -> pd.DataFrame:
        if isinstance(self.rows, TextRows):
            text = pd.StringDtype("pyarrow")
            return cells.select(positions).to_pandas(types_mapper=lambda _: text, use_threads=False)
        stored = self.rows.cells[np.ix_(lines - 1, positions)]
        for row, column in np.argwhere(stored == np.array(UNCALCULATED, dtype=object))[:1]:
            raise InputError(
                f"{self.place(lines[row])}, column {self._header[positions[column]]!r}: this formula has no stored "
                "result. Open the workbook in a spreadsheet and save it, or write the values themselves."
            )
        return pd.DataFrame(stored, dtype=object)

    def _refuse_totals(self, line: int, cells: pa.Table) -> None:
        column = next(column for column in cells.columns if column[-1].as_py())
        label = column[-1].as_py()
        if len(cells) > 1 and _TOTAL.fullmatch(label) and label not in column[:-1].to_pylist():
            raise InputError(f"{self.place(line)}: the last row, {label!r}, is a row of totals. Remove it.")


def _tidied(cells: pa.Array) -> pa.Array:
    is_foreign = pc.invert(pc.string_is_ascii(cells))
    if is_foreign.true_count:
        foreign = cells.filter(is_foreign).dictionary_encode()
        tidied = pa.array(map(tidy, foreign.dictionary.to_pylist()), cells.type)
        cells = pc.replace_with_mask(cells, is_foreign, tidied.take(foreign.indices))
    return pc.ascii_trim(cells, " \t\r\n\0")
