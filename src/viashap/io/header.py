"""Finding columns by name: the header among a file's first rows, and a name within the header."""

import unicodedata
from collections.abc import Sequence

from viashap.notices import InputError
from viashap.tables.selection import some

HEAD_ROWS = 100  # the header must be among these
PADDING = " \t\r\n\0\ufeff\u200b"


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: padding, no-break spaces and decomposed accents."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip(PADDING)


def find_header(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> tuple[int, int]:
    """How many `expected` names a row holds at most, and the position of the first such row."""
    wanted = set(map(_folded, expected))
    filled = [len(row) - row.count("") for row in rows]
    most_found = 0
    best = 0
    for position, row in enumerate(rows):
        # A title may be a column's name too, but it does not span the table.
        if most_found < len(wanted) and 2 * filled[position] > max(filled):
            found = len(wanted.intersection(map(_folded, row)))
            if found > most_found:
                most_found = found
                best = position
    return most_found, best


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
        raise InputError(f"{file} has no column {some(lacking)}. Its columns are {some(names)}.")
    for name, positions in zip(wanted, matches, strict=True):
        if len(positions) > 1:
            raise InputError(f"{file} has more than one column named {name!r}. Rename or drop the copies.")
    return [positions[0] for positions in matches]


def _folded(name: str) -> str:
    return tidy(name).casefold()
