"""The columns of a file that hold numbers. A file has one decimal mark, which its cells must prove."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from viashap.io.cell_errors import refuse_doubt, refuse_unread
from viashap.io.spellings import any_holds, any_match, is_blank, joined, read_numbers
from viashap.tables.amounts import (
    DECIMAL_MARKS,
    DecimalMark,
    as_amount,
    commonest_unit,
    customary_mark,
    proven_mark,
    unit_of,
)
from viashap.tables.columns import CellError
from viashap.tables.kinds import FEW_LEVELS, MOSTLY
from viashap.tables.people import are_contacts

_PLAIN_WITH_A_POINT = r"^[+-]?\d*\.[\deE+-]*$"
_PROOF = 50  # cells that show a decimal mark beyond any doubt
_TYPO_SHARE = 0.05  # of the cells that both marks read: so many may show the wrong one by a slip
_FEW_TYPOS = 3  # even in a short file
_SAMPLED_CELLS = 5000  # are enough to tell how a file writes its numbers


class NumberColumns:
    """Reads the batches of one file in turn, and keeps what the earlier ones showed."""

    def __init__(self, given_mark: str | None, has_semicolons: bool) -> None:
        # Those still possible, with the one in use first.
        self._marks = [mark for mark in DECIMAL_MARKS if given_mark in (None, mark)]
        self._is_given = given_mark is not None
        self._has_semicolons = has_semicolons
        self._witnesses: Counter[str | None] = Counter()  # cells that one mark alone reads; None speak for all
        self._marks_with_units: dict[str, DecimalMark] = {}  # of the columns whose amounts have shown one

    def are_numbers(self, filled: pd.Series) -> bool:
        sample = filled.iloc[:: 1 + len(filled) // _SAMPLED_CELLS].tolist()
        if any_match(filled, r"^0\d+$") or are_contacts(sample):  # a code such as 007 is no number
            return False
        unread = filled
        for mark in self._marks:
            unread = unread[np.isnan(read_numbers(unread, mark))]
            if len(filled) - len(unread) >= MOSTLY * len(filled):
                return True
        counts = unread.value_counts()
        has_unit = [any(unit_of(as_amount(cell, mark)) for mark in self._marks) for cell in counts.index]
        return bool(len(filled) - len(unread) + counts[has_unit].sum() >= MOSTLY * len(filled))

    def read(self, columns: dict[str, pd.Series], guessed: set[str]) -> dict[str, np.ndarray]:
        """Float64, or objects where some cells are an `Amount`. The `guessed` columns could also be levels."""
        read = {}
        for (name, cells), numbers in zip(columns.items(), self._read_plain(columns), strict=True):
            unread = np.flatnonzero(np.isnan(numbers))
            if len(unread):
                unread = unread[~is_blank(cells.take(unread))]
            read[name] = self._with_amounts(name, cells, numbers, unread, name in guessed) if len(unread) else numbers
        return read

    def _read_plain(self, columns: dict[str, pd.Series]) -> np.ndarray:
        """(columns, rows). The mark is the one that reads most cells."""
        cells = joined(columns)
        is_open = len(self._marks) == 2 and not self._witnesses.total()
        if is_open and not self._settle_by_sample(cells) and not self._has_semicolons and not any_holds(cells, ","):
            # With no comma in sight, 1.234 is taken at its word.
            if any_match(cells, _PLAIN_WITH_A_POINT):
                self._marks = ["point"]
            return read_numbers(cells, "point").reshape(len(columns), -1)
        readings = {mark: read_numbers(cells, mark).reshape(len(columns), -1) for mark in self._marks}
        if is_open:
            self._marks.sort(key=lambda mark: np.isnan(readings[mark]).sum())
        if len(self._marks) == 2:
            self._demand_witnesses(columns, *(readings[mark] for mark in self._marks))
        return readings[self._marks[0]]

    def _settle_by_sample(self, cells: pd.Series) -> bool:
        """A sample mostly proves the mark, and saves reading all cells twice."""
        sample = cells[:: 1 + len(cells) // _SAMPLED_CELLS]
        lead_of_point = np.isnan(read_numbers(sample, "comma")).sum() - np.isnan(read_numbers(sample, "point")).sum()
        if lead_of_point >= _PROOF:
            self._marks = ["point"]
        elif -lead_of_point >= _PROOF and self._has_semicolons:
            self._marks = ["comma"]
        return len(self._marks) == 1

    def _demand_witnesses(self, columns: dict[str, pd.Series], own: np.ndarray, rival: np.ndarray) -> None:
        """To settle 1,234, the mark in use needs more cells that it alone reads than typos would give."""
        # Only among semicolons is 1,2 plainly a number. Elsewhere a few such cells may be lists of choices.
        is_odd = self._marks[0] == "comma" and not self._has_semicolons
        for name, numbers, is_witness in zip(columns, own, np.isnan(rival) & ~np.isnan(own), strict=True):
            may_be_choices = is_odd and len(set(numbers[is_witness])) <= FEW_LEVELS
            self._witnesses[name if may_be_choices else None] += int(is_witness.sum())
        for (name, cells), differs in zip(columns.items(), (own < rival) | (own > rival), strict=True):
            doubtful = np.flatnonzero(differs)
            needed = max(_TYPO_SHARE * len(doubtful), min(len(doubtful), _FEW_TYPOS), 2 if is_odd else 1)
            if self._witnesses[name] + self._witnesses[None] < min(needed, _PROOF):
                refuse_doubt(name, cells, doubtful, "--decimal", DECIMAL_MARKS)
        if self._witnesses[None] >= _PROOF:
            self._marks = self._marks[:1]

    def _with_amounts(
        self, name: str, cells: pd.Series, numbers: np.ndarray, rows: np.ndarray, is_guessed: bool
    ) -> np.ndarray:
        """The `rows` that were no plain numbers must have a unit, and all the same one."""
        positions, different = pd.factorize(cells.take(rows))
        mark = self._mark_of_amounts(name, cells, rows[np.unique(positions, return_index=True)[1]])
        amounts = np.fromiter((as_amount(cell, mark) for cell in different), dtype=object)
        units = np.array([unit_of(amount) for amount in amounts])[positions]
        refuse_unread(name, cells, rows[units == ""], "number", is_guessed)
        unit = commonest_unit(list(amounts))
        if (units != unit).any():
            row = int(rows[(units != unit).argmax()])
            raise CellError(name, row, cells.iloc[row], f"is not in {unit!r}, as other cells are. Convert it.")
        with_units = numbers.astype(object)
        with_units[rows] = amounts[positions]
        return with_units

    def _mark_of_amounts(self, name: str, cells: pd.Series, rows: np.ndarray) -> DecimalMark:
        """By the flag, else by the column's own cells, else by the currency and the file's plain numbers."""
        if self._is_given:
            return self._marks[0]
        texts: list[Any] = cells.take(rows).tolist()
        if name not in self._marks_with_units and (proven := proven_mark(texts)):
            self._marks_with_units[name] = proven
        if name in self._marks_with_units:
            return self._marks_with_units[name]
        is_settled = len(self._marks) == 1 or self._witnesses[None] > _FEW_TYPOS
        if customary := customary_mark(texts, self._marks[0] if is_settled else None):
            return customary
        if not is_settled and (self._has_semicolons or any_holds(cells, ",")):
            differs = [len({as_amount(text, mark) for mark in DECIMAL_MARKS} - {None}) > 1 for text in texts]
            refuse_doubt(name, cells, rows[differs], "--decimal", DECIMAL_MARKS)
        return self._marks[0]
