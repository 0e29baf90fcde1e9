"""All the changes that one row may undergo, as a table that the search can index.

A *field* is what changes as one: a column, or a set of one-hot columns. A *move* gives one field new cells. A *plan*
holds the number of a move for each field, where move 0 leaves the field as it is.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from viashap.review.counterfactual_cells import UNORDERED_COST, Choices
from viashap.tables.encoder import Encoder
from viashap.tables.one_hot import OneHot, flag_numbers


class _Field(NamedTuple):
    columns: list[int]
    cells: np.ndarray  # (moves, columns)
    costs: np.ndarray


@dataclass(frozen=True)
class Moves:
    numbers: np.ndarray  # (moves, numbers of a row): line k holds move k of every field
    costs: np.ndarray  # (moves, fields), infinite where a field has no more moves
    field_of_column: np.ndarray

    @classmethod
    def of(cls, encoder: Encoder, row: np.ndarray, choices: list[Choices]) -> Self:
        """`row` holds the numbers that the encoder read."""
        in_sets = {position for each in encoder.one_hot for position in each.columns}
        fields = [_of_column(position, row, own) for position, own in enumerate(choices) if position not in in_sets]
        fields += [_of_one_hot(each, encoder, row, choices) for each in encoder.one_hot]

        numbers = np.tile(row, (1 + max(len(field.costs) for field in fields), 1))
        costs = np.full((len(numbers), len(fields)), np.inf)
        costs[0] = 0
        field_of_column = np.zeros(len(choices), int)
        for number, field in enumerate(fields):
            lines = slice(1, 1 + len(field.costs))
            numbers[lines, field.columns] = field.cells
            costs[lines, number] = field.costs
            field_of_column[field.columns] = number
        return cls(numbers, costs, field_of_column)

    def new_cells(self, plans: np.ndarray) -> np.ndarray:
        """(plans, columns), with NaN for each cell that stays."""
        columns = np.arange(len(self.field_of_column))
        cells = self.numbers[plans[:, self.field_of_column], columns]
        return np.where(cells == self.numbers[0, columns], np.nan, cells)


def _of_column(position: int, row: np.ndarray, choices: Choices) -> _Field:
    cells, costs = choices.from_cell(row[position])
    return _Field([position], cells[:, None], costs)


def _of_one_hot(one_hot: OneHot, encoder: Encoder, row: np.ndarray, choices: list[Choices]) -> _Field:
    """Each move raises one flag and lowers the others. It must keep the rules of every column that it changes."""
    columns = list(one_hot.columns)
    flags = np.array([flag_numbers(encoder.columns[position]) for position in columns], float)
    off = flags[:, 0]
    on = flags[:, 1]
    cells: np.ndarray = np.where(np.eye(len(columns), dtype=bool), on, off)
    if one_hot.may_be_empty:
        cells = np.vstack([cells, off])

    stays = cells == row[columns]
    is_allowed = [np.isin(new, choices[p].from_cell(row[p])[0]) for p, new in zip(columns, cells.T, strict=True)]
    cells = cells[(stays | np.transpose(is_allowed)).all(1) & ~stays.all(1)]
    return _Field(columns, cells, np.full(len(cells), UNORDERED_COST))
