"""The rows of a delimited text file, which may be compressed. It is read once, so that it may be a pipe."""

import csv
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.io.common import get_handle

from viashap.io.header import HEAD_ROWS, PADDING, find_header, tidy
from viashap.io.spellings import map_foreign
from viashap.notices import InputError, warn_user

_SEPARATORS = "\t;|,"  # the comma last: it is also a decimal mark
_END = "\0end\0"
_PADDING = pc.TrimOptions(" \t\r\n\0")
_TEXT = {pa.large_string(): pd.StringDtype("pyarrow")}

csv.field_size_limit(2**31 - 1)


def text_lines(path: Path, encoding: str | None) -> Generator[str, None, None]:
    try:
        with get_handle(path.absolute(), "r", encoding=encoding or "utf-8-sig", compression="infer") as opened:
            yield from opened.handle
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding cp1252 or --encoding "
            "utf-16. If it is a workbook or is compressed, its name must say so, as in .xlsx or .csv.gz."
        ) from None
    except Exception as error:  # each kind of compression has errors of its own
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from None


class TextRows:
    """`head` has the first rows that are filled. Each row is numbered by the line on which it begins."""

    def __init__(self, path: Path, lines: Iterator[str], expected: Sequence[str], separator: str | None) -> None:
        opening = list(islice(lines, 10 * HEAD_ROWS))  # a name may hold line breaks
        self._path, self._lines = path, chain(opening, lines)
        # Of the separators that never occur, one is enough to try: it makes the file a single column.
        tried = {s if any(s in line for line in opening) else "": s for s in separator or _SEPARATORS}
        heads = {separator: _head(opening, separator) for separator in tried.values()}
        self.separator = max(heads, key=lambda separator: _merit(list(heads[separator].values()), expected))
        self.head = heads[self.separator]

    def blocks(self, first: int, width: int, size: int) -> Iterator[pd.DataFrame]:
        """The tidied cells, `size` lines at a time from line `first`. It can be run once."""
        lines = islice(self._lines, first - 1, None)
        while block := list(islice(lines, size)):
            # A blank line is no row, unless it is the one cell of a row.
            numbers = [number for number, line in enumerate(block, first) if line[0] not in "\r\n" or width == 1]
            if columns := self._read_plain(block, len(numbers), width):
                first, is_ascii = first + len(block), all(map(str.isascii, block))
            else:
                first, numbers, columns = self._read_awkward(chain(block, lines), first, first + len(block), width)
                is_ascii = False
            tidied = columns if is_ascii else [map_foreign(column, tidy) for column in columns]
            cells = pa.table({str(i): pc.ascii_trim(column, options=_PADDING) for i, column in enumerate(tidied)})
            yield cells.to_pandas(types_mapper=_TEXT.get, use_threads=False).set_axis(numbers)

    def _read_plain(self, block: list[str], rows: int, width: int) -> list[pa.ChunkedArray] | None:
        """Arrow is fast, but it does not count lines, or see a quote after a space. None where that matters."""
        # A quote that is still open swallows the added row, which shows in the count.
        text, names = "".join([*block, "\n", '""', self.separator * (width - 1)]), list(map(str, range(width)))
        spaced = f'{self.separator} "'
        if self.separator.isascii() and not any('"' in line and (spaced in line or line[0] == " ") for line in block):
            with suppress(ValueError):
                cells = pyarrow.csv.read_csv(
                    pa.BufferReader(text.encode()),
                    pyarrow.csv.ReadOptions(use_threads=False, block_size=2**22, column_names=names),
                    pyarrow.csv.ParseOptions(delimiter=self.separator),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
                )
                return cells[:rows].columns if len(cells) == rows + 1 else None
        return None

    def _read_awkward(self, lines: Iterable[str], first: int, stop: int, width: int) -> tuple[int, list[int], list]:
        """The line that follows the last row to begin before `stop`, and the rows' numbers and columns."""
        rows, swallowing = {}, []
        for line, last, row in _records(lines, self.separator, first):
            text = "".join(row)
            if text.endswith(_END):
                raise InputError(
                    f"{self._path}, line {line}: a cell never ends. Close its quote, or remove the quote that opens it."
                )
            if len(row) != width and text.strip(PADDING):
                raise InputError(
                    f"{self._path}, line {line}{f' to {last}' * (last > line)}: this row has {len(row)} cells, and the "
                    f"table has {width} columns. Remove the row or its stray quote, or quote the cell with a separator."
                )
            if last > line and text.count(self.separator) >= (width - 1) * (sum(map(bool, text.splitlines())) - 1):
                swallowing.append(f"{self._path}, lines {line} to {last}")
            if len(row) > 1 or width == 1:
                rows[line] = row if len(row) == width else [""] * width
            if last + 1 >= stop:
                break
        if swallowing:
            others = f", and {len(swallowing) - 1:,} more" if swallowing[1:] else ""
            warn_user(f"{swallowing[0]}{others}: a cell holds what looks like rows. If they are, remove its quotes.")
        return (
            last + 1,
            list(rows),
            [pa.chunked_array([c], pa.large_string()) for c in zip(*rows.values(), strict=True)],
        )


def _records(lines: Iterable[str], separator: str, first: int) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's first line, last line and cells. A cell whose quote is never closed ends in `_END`."""
    reader, line = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True), first
    for row in reader:
        if row != [_END] or line < first + reader.line_num - 1:
            yield line, first + reader.line_num - 1, row
        line = first + reader.line_num


def _head(lines: list[str], separator: str) -> dict[int, list[str]]:
    filled = ((line, row) for line, _, row in _records(lines, separator, 1) if "".join(row).strip(PADDING))
    return dict(islice(filled, HEAD_ROWS))


def _merit(rows: list[list[str]], expected: Sequence[str]) -> tuple[int, int]:
    """A separator should split a line into the expected names, or failing that, the most lines into as many cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return find_header(rows, expected)[0], max(widths.values(), default=0)
