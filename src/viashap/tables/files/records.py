"""The rows of a delimited text file or of a workbook's sheet, each with its number in the file."""

import csv
import gzip
import warnings
import zlib
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from viashap.tables.files.header import filled, find_header, match_names
from viashap.tables.files.options import FileOptions
from viashap.tables.selection import some

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Record = tuple[int, list[Any]]

_SEPARATORS = "\t;|,"  # the comma last: it is also a decimal mark
_END = "\0end\0"


def text_lines(path: Path, encoding: str | None) -> Generator[str, None, None]:
    """Reads the file once from start to end, so that it may be a pipe."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig", newline="") as file:
            yield from file
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16."
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def sheet_records(path: Path, options: FileOptions) -> Generator[Record, None, None]:
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = workbook.sheet_names
        if options.sheet is None and len(sheets) > 1:
            warnings.warn(
                f"{path} has the sheets {some(sheets)}. Reading the first; --sheet picks another.", stacklevel=2
            )
        try:
            position = 0 if options.sheet is None else match_names([options.sheet], sheets, str(path))[0]
        except ValueError:
            raise ValueError(f"{path} has no sheet {options.sheet!r}. Its sheets are {some(sheets)}.") from None
        rows = workbook.get_sheet_by_index(position).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from None
    left = min((next(i for i, cell in enumerate(row) if cell != "") for row in rows if filled(row)), default=0)
    for number, row in enumerate(rows, 1):
        # A workbook holds every number as a float, and an id must not come out as 17.0.
        yield number, [int(c) if isinstance(c, float) and c.is_integer() and abs(c) < 2**53 else c for c in row[left:]]


def split_lines(lines: Iterable[str], separator: str, path: Path) -> Iterator[Record]:
    # The reader lets an open quote run to the end of the file in silence, so a last line is added to look for.
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                break
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        pass  # a cell of over 128 kB
    raise ValueError(f"{path}, line {line}: a cell never ends. Close its quote, or remove the quote that opens it.")


def find_separator(head: list[str], expected: Sequence[str]) -> str:
    """The one that splits a line into the expected names, or failing that, the most lines into as many cells."""

    def merit(separator: str) -> tuple[int, int]:
        try:
            rows = [row for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if filled(row)]
        except csv.Error:
            return 0, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return find_header(rows, expected)[1] if rows else 0, max(widths.values(), default=0)

    return max(_SEPARATORS, key=merit)
