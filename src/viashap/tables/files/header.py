"""Finding columns by name: the header among a file's first rows, and a name within the header."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from viashap.tables.selection import some

PADDING = " \t\r\n\0\ufeff\u200b"


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: padding, no-break spaces and decomposed accents."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip(PADDING)


def filled(row: Sequence[Any]) -> int:
    return sum(bool(tidy(str(cell))) for cell in row)


def find_header(rows: Sequence[Sequence[Any]], expected: Sequence[str]) -> tuple[int, int]:
    """The position of the first row that holds the most `expected` names, and how many it holds."""
    wanted, widest = {_folded(name) for name in expected}, max(map(filled, rows))
    # A title may be a column's name too, but it does not span the table.
    found = [len(wanted & {_folded(str(cell)) for cell in row}) if 2 * filled(row) > widest else -1 for row in rows]
    return found.index(max(found)), max(found)


def match_names(wanted: Sequence[str], names: Sequence[str], file: str) -> list[int]:
    """Each wanted name's position in `names`. Letter case counts only where it tells two columns apart."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        loose.setdefault(_folded(name), []).append(position)
    claimed = {position for name in wanted for position in exact.get(name, [])}
    matches = [exact.get(name) or [p for p in loose.get(_folded(name), []) if p not in claimed] for name in wanted]
    if lacking := [name for name, positions in zip(wanted, matches, strict=True) if not positions]:
        raise ValueError(f"{file} has no column {some(lacking)}. Its columns are {some(names)}.")
    for name, positions in zip(wanted, matches, strict=True):
        if len(positions) > 1:
            raise ValueError(f"{file} has more than one column named {name!r}. Rename or drop the copies.")
    return [positions[0] for positions in matches]


def _folded(name: str) -> str:
    return tidy(name).casefold()
