"""Each column's Shapley value in SQL: its entry in its own table, plus its entries in the tables of its pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from viashap.export.sql_cells import read_cell, spellings
from viashap.export.sql_select import Select, case, number, total
from viashap.model.exact import ExactModel
from viashap.review.card_tables import Bin, Tables
from viashap.tables.columns import Category


def write_values(select: Select, model: ExactModel) -> list[dict[int, Any]]:
    """For each output, the value of each column that has any points, by the column's position."""
    tables = _as_values(model)
    values = []
    for output in range(model.loss.outputs):
        entries: dict[int, list[Any]] = {}
        for positions, table in tables.with_points():
            name = "_".join(map(str, ["table", *positions, "of", output]))
            entry = select.step(name, exp.cast(_look_up(select, tables, positions, table[..., output]), "double"))
            for position in positions:
                entries.setdefault(position, []).append(entry)
        values.append({p: select.step(f"value_{p}_of_{output}", total(entries[p])) for p in sorted(entries)})
    return values


def _as_values(model: ExactModel) -> Tables:
    """The card's tables, measured from the model's reference and in the units of the raw score.

    A pair is a game of two players. What each adds alone goes into its own table, and each gets half of the rest.
    """
    tables = Tables.of(model)
    rows = model.encode(model.reference_numbers).astype(int)
    chances = [_chances(model, position, rows) for position in range(rows.shape[1])]
    # Each sum is taken in one order, so that the rows of one bin stay equal to the last bit.
    columns = [own - (own * chance[:, None]).sum(0) for own, chance in zip(tables.columns, chances, strict=True)]
    pairs = {}
    for (a, b), both in tables.pairs.items():
        first_alone = (both * chances[b][:, None]).sum(1)
        second_alone = (both * chances[a][:, None, None]).sum(0)
        neither = chances[a] @ first_alone if model.is_on_population else both[rows[:, a], rows[:, b]].mean(0)
        columns[a] = columns[a] + (first_alone - neither)
        columns[b] = columns[b] + (second_alone - neither)
        pairs[a, b] = (both - first_alone[:, None] - second_alone + neither) / 2 * model.scale
    return Tables(model, [own * model.scale for own in columns], pairs)


def _chances(model: ExactModel, position: int, reference_rows: np.ndarray) -> np.ndarray:
    """How often the reference gives a column each of its rows of the grid."""
    places = reference_rows[:, position]
    weights = np.ones(len(places))
    if model.population is not None and model.is_on_population:
        places, weights = model.population.column(position)
    return np.bincount(places.astype(int), weights, model.grid.sizes[position]) / weights.sum()


def _look_up(select: Select, tables: Tables, positions: Sequence[int], table: np.ndarray) -> Any:
    """The entry of a `table` that has an axis for each of the `positions`."""
    if not positions:
        return number(table)
    position, *others = positions
    column = tables.model.encoder.columns[position]
    cell = read_cell(select, column, f"cell_{position}")
    branches: list[tuple[Any, Any]] = []
    otherwise = None
    for own in tables.bins(position, table):
        entry = _look_up(select, tables, others, table[own.rows[0]])
        if own.has_others or own.high == np.inf:
            otherwise = entry
            continue
        if own.has_missing:
            branches.insert(0, (cell.is_(exp.Null()), entry.copy()))
        if isinstance(column, Category) and own.levels:
            branches.append((_is_among(select, column, cell, own), entry))
        elif np.isfinite(own.high):
            branches.append((cell < number(own.high), entry))
    return case(branches, otherwise)


def _is_among(select: Select, column: Category, cell: Any, own: Bin) -> Any:
    known = spellings(column)
    texts = [select.text(text) for level in own.levels for text in known[level]]
    return exp.In(this=cell.copy(), expressions=texts)
