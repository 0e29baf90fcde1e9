"""The rows of a delimited text file, which may be compressed. It is read once, so that it may be a pipe."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from viashap.io.header import HEAD_ROWS, PADDING, find_header, tidy
from viashap.io.records import Record, read_records
from viashap.io.spellings import map_foreign
from viashap.notices import InputError, warn_user

_SEPARATORS = "\t;|,"  # the comma last: it is also a decimal mark
_PADDING = pc.TrimOptions(" \t\r\n\0")
_TEXT = {pa.large_string(): pd.StringDtype("pyarrow")}


class _Block(NamedTuple):
    """Some rows of the file."""

    lines: list[int]  # on which each begins
    columns: list[pa.ChunkedArray]
    next_line: int


def text_lines(path: Path, encoding: str | None) -> Generator[str, None, None]:
    try:
        open_bytes = _OPENERS.get(path.suffix.lower(), open)
        with open_bytes(path, "rb") as content, io.TextIOWrapper(content, encoding or "utf-8-sig", newline="") as text:
            yield from text
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding cp1252 or --encoding "
            "utf-16. If it is a workbook or is compressed, its name must say so, as in .xlsx or .csv.gz."
        ) from None
    except Exception as error:  # each kind of compression has errors of its own
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from None


def _open_only_member(path: Path, mode: str) -> Any:
    with zipfile.ZipFile(path) as archive:  # which keeps the file open until its member is closed too
        # macOS adds a folder of its own to every archive.
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files, and must hold one.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_only_member,
}


class TextRows:
    """`head` has the first rows that are filled. Each row is numbered by the line on which it begins."""

    day_zero = None  # as `WorkbookRows` has one

    def __init__(self, path: Path, lines: Iterator[str], expected: Sequence[str], separator: str | None) -> None:
        opening = list(islice(lines, 10 * HEAD_ROWS))  # a name may hold line breaks
        self._path = path
        self._lines = chain(opening, lines)
        # Of the separators that never occur, one is enough to try: it makes the file a single column.
        tried = {s if any(s in line for line in opening) else "": s for s in separator or _SEPARATORS}
        heads = {separator: _head(opening, separator) for separator in tried.values()}
        self.separator = max(heads, key=lambda separator: _merit(list(heads[separator].values()), expected))
        self.head = heads[self.separator]

    def blocks(self, first: int, width: int, size: int) -> Iterator[pd.DataFrame]:
        """The tidied cells, `size` lines at a time from line `first`. It can be run once."""
        following = islice(self._lines, first - 1, None)
        while lines := list(islice(following, size)):
            block = self._read_plain(lines, first, width)
            is_ascii = block is not None and all(map(str.isascii, lines))
            if block is None:
                block = self._read_awkward(chain(lines, following), first, first + len(lines), width)
            tidied = block.columns if is_ascii else [map_foreign(column, tidy) for column in block.columns]
            cells = pa.table({str(i): pc.ascii_trim(column, options=_PADDING) for i, column in enumerate(tidied)})
            yield cells.to_pandas(types_mapper=_TEXT.get, use_threads=False).set_axis(block.lines)
            first = block.next_line

    def _read_plain(self, lines: list[str], first: int, width: int) -> _Block | None:
        """Arrow is fast, but it does not count lines, or see a quote after a space. None where that matters."""
        spaced = f'{self.separator} "'
        if not self.separator.isascii() or any('"' in line and (spaced in line or line[0] == " ") for line in lines):
            return None
        # A blank line is no row, unless it is the one cell of a row.
        numbers = [number for number, line in enumerate(lines, first) if line[0] not in "\r\n" or width == 1]
        # A quote that is still open swallows the added row, which shows in the count.
        text = "".join([*lines, "\n", '""', self.separator * (width - 1)])
        names = list(map(str, range(width)))
        with suppress(ValueError):
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=2**22, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.separator),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
            if len(cells) == len(numbers) + 1:
                return _Block(numbers, cells[: len(numbers)].columns, first + len(lines))
        return None

    def _read_awkward(self, lines: Iterable[str], first: int, stop: int, width: int) -> _Block:
        """The rows that begin before line `stop`."""
        rows = {}
        swallowing = []
        for record in read_records(lines, self.separator, first):
            self._check(record, width)
            if self._may_hold_rows(record, width):
                place = f"{self._path}, lines {record.first_line} to {record.last_line}"
                if record.has_stray_quote:
                    raise InputError(f"{place}: a stray quote makes one cell of these rows. Remove it, or double it.")
                swallowing.append(place)
            if len(record.cells) > 1 or width == 1:
                rows[record.first_line] = record.cells if len(record.cells) == width else [""] * width
            if record.last_line + 1 >= stop:
                break
        if swallowing:
            others = f", and {len(swallowing) - 1:,} more" if swallowing[1:] else ""
            warn_user(f"{swallowing[0]}{others}: a cell holds what looks like rows. If they are, remove its quotes.")
        columns = [pa.chunked_array([cells], pa.large_string()) for cells in zip(*rows.values(), strict=True)]
        return _Block(list(rows), columns, record.last_line + 1)

    def _check(self, record: Record, width: int) -> None:
        place = f"{self._path}, line {record.first_line}"
        if not record.is_closed:
            raise InputError(f"{place}: a cell never ends. Close its quote, or remove the quote that opens it.")
        if len(record.cells) != width and "".join(record.cells).strip(PADDING):
            if record.last_line > record.first_line:
                place += f" to {record.last_line}"
            raise InputError(
                f"{place}: this row has {len(record.cells)} cells, and the table has {width} columns. Remove the row "
                "or its stray quote, or quote the cell with a separator."
            )

    def _may_hold_rows(self, record: Record, width: int) -> bool:
        """Whether it spans lines, and has separators enough to make a row of each."""
        if record.last_line == record.first_line:
            return False
        text = "".join(record.cells)
        filled_lines = sum(map(bool, text.splitlines()))
        return text.count(self.separator) >= (width - 1) * (filled_lines - 1)


def _head(lines: list[str], separator: str) -> dict[int, list[str]]:
    filled = (record for record in read_records(lines, separator, 1) if "".join(record.cells).strip(PADDING))
    return {record.first_line: record.cells for record in islice(filled, HEAD_ROWS)}


def _merit(rows: list[list[str]], expected: Sequence[str]) -> tuple[int, int]:
    """A separator should split a line into the expected names, or failing that, the most lines into as many cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return find_header(rows, expected)[0], max(widths.values(), default=0)
