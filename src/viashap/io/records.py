"""The rows of delimited text, with the lines that each spans.

Python's `csv` reads the same rows, but refuses a long cell unless its limit is raised for the whole process.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_QUOTED = re.compile(r'[^"]*+(?:""[^"]*+)*+')  # up to the closing quote, or to the end of the line
_LINE_ENDS = "\r\n"


class Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]
    is_closed: bool = True  # False if the text ends inside a quote
    has_stray_quote: bool = False  # a cell goes on after the quote that closes it


def read_records(lines: Iterable[str], separator: str, first_line: int) -> Iterator[Record]:
    """Spaces before a cell are skipped. No line is read ahead of the row that is given."""
    numbered = enumerate(lines, first_line)
    for number, line in numbered:
        yield _record(number, line, numbered, separator)


def _record(first_line: int, line: str, following: Iterator[tuple[int, str]], separator: str) -> Record:
    cells: list[str] = []
    last_line = first_line
    position = 0
    has_stray_quote = False
    if not line.rstrip(_LINE_ENDS):
        return Record(first_line, last_line, cells)
    while True:
        # The cells before the one with the next quote need no care.
        quote = line.find('"', position)
        plain_end = line.rfind(separator, position, len(line) if quote < 0 else quote)
        if plain_end >= 0:
            cells += [cell.lstrip(" ") for cell in line[position:plain_end].split(separator)]
            position = plain_end + 1
        while line.startswith(" ", position):
            position += 1
        quoted: list[str] = []
        while quoted or line.startswith('"', position):
            # After the first line of a cell, the quote that opened it lies behind.
            part = _QUOTED.match(line, 0 if quoted else position + 1)
            assert part is not None
            quoted.append(part[0].replace('""', '"'))
            if part.end() < len(line):
                position = part.end() + 1
                break
            last_line, line = next(following, (last_line, ""))
            if not line:
                return Record(first_line, last_line, [*cells, "".join(quoted)], is_closed=False)
        end = line.find(separator, position)
        rest = line[position:].rstrip(_LINE_ENDS) if end < 0 else line[position:end]
        cells.append("".join(quoted) + rest)
        has_stray_quote |= bool(quoted and rest.strip())
        if end < 0:
            return Record(first_line, last_line, cells, has_stray_quote=has_stray_quote)
        position = end + 1
