"""Errors about a file's cells. Each is raised for the first of some `rows`, if there are any."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from viashap.tables.columns import CellError


def refuse_doubt(name: str, cells: pd.Series, rows: np.ndarray, flag: str, ways: Sequence[str]) -> None:
    if len(rows):
        problem = f"can be read in more than one way, and the first {cells.index[-1]:,} lines do not settle which."
        choices = " or ".join(f"{flag} {way}" for way in ways)
        raise CellError(name, int(rows[0]), cells.iloc[rows[0]], f"{problem} Pass {choices}.")


def refuse_unread(name: str, cells: pd.Series, rows: np.ndarray, what: str, is_guessed: bool) -> None:
    """`what` is "number" or "date". A column whose kind `is_guessed` could also be levels."""
    if len(rows):
        problem = f"is not a {what} as this file writes them, and the column holds {what}s."
        remedy = "Correct it, or leave it empty" + (f"; or pass --categorical {name!r}." if is_guessed else ".")
        raise CellError(name, int(rows[0]), cells.iloc[rows[0]], f"{problem} {remedy}")
