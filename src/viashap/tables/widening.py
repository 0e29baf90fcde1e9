"""A fitted column, made wide enough for later rows. What it read before, it reads as the same numbers."""

from dataclasses import replace

import numpy as np

from viashap.tables.columns import Category, Column, Quantity, Text
from viashap.tables.inference import centre_and_scale
from viashap.tables.levels import Levels
from viashap.tables.people import FEWEST_HOLDERS, is_contact, levels_name_people
from viashap.tables.table import Cells


def widened_column(column: Column, cells: Cells, groups: np.ndarray | None, most_levels: int) -> Column:
    if column.left_out or isinstance(column, Text):
        return column
    if isinstance(column, Quantity):
        return _with_wider_range(column, cells)
    return _with_new_levels(column, cells, groups, most_levels)


def _with_wider_range(column: Quantity, cells: Cells) -> Quantity:
    numbers = column.read(cells)
    measured = numbers[~np.isnan(numbers) & ~column.is_special(numbers)]
    if column.was_empty or column.ends is None or not len(measured):
        return column
    # With the earlier range among them, a few new cells cannot make a wild one look usual.
    known = np.append(measured, [column.low, column.centre, column.high])
    _, _, low, high = centre_and_scale(known, np.ones(len(known)))
    ends = min(column.ends[0], float(measured.min())), max(column.ends[1], float(measured.max()))
    return replace(column, low=min(column.low, low), high=max(column.high, high), ends=ends)


def _with_new_levels(column: Category, cells: Cells, groups: np.ndarray | None, most_levels: int) -> Category:
    """They follow the known ones, the commonest first. Each must be too common to be one person's."""
    later = Levels.of(column.name, cells, groups)
    if levels_name_people(column.name, later.levels, later.repeats):
        return column
    by_size = np.argsort(-later.repeats.rows, kind="stable")
    common = [later.levels[number] for number in by_size if later.repeats.holders[number] >= FEWEST_HOLDERS]
    new = [level for level in common if level not in column.codes and not is_contact(level)]
    room = max(0, most_levels - len(column.levels))
    return replace(column, levels=(*column.levels, *new[:room]))
