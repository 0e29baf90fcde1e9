"""Each column's Shapley value in SQL: its entry in its own table, plus its entries in the tables of its pairs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from viashap.export.sql_calendar import calendar_part
from viashap.export.sql_cells import read_cell, spellings
from viashap.export.sql_select import Select, case, number, total
from viashap.model.exact import ExactModel
from viashap.review.card_parts import Part, part_of
from viashap.review.card_tables import Bin, Tables
from viashap.tables.columns import Category
from viashap.tables.expansions.calendar import PARTS, Calendar


def write_values(select: Select, model: ExactModel) -> list[dict[int, Any]]:
    """For each output, the value of each column that has any points, by the column's position."""
    tables = _as_values(model)
    values = []
    for output in range(model.loss.outputs):
        entries: dict[int, list[Any]] = defaultdict(list)
        for inner_columns, table in tables.with_points():
            name = "_".join(map(str, ["table", *inner_columns, "of", output]))
            entry = select.step(name, exp.cast(_look_up(select, tables, inner_columns, table[..., output]), "double"))
            for inner in inner_columns:
                entries[int(model.owners[inner])].append(entry)
        # As in Python, the scale comes last. So whole points that tie there tie here, and rank in the same order.
        own = {position: _times(total(each), model.scale[output]) for position, each in entries.items()}
        if tables.offset is not None:
            own[tables.offset.position] = _offset_value(select, tables, output)
        values.append({p: select.step(f"value_{p}_of_{output}", own[p]) for p in sorted(own)})
    return values


def _times(value: Any, factor: float) -> Any:
    return value if factor == 1 else value * number(factor)


def _as_values(model: ExactModel) -> Tables:
    """The card's tables, measured from the model's reference.

    A pair is a game of two players. What each adds alone goes into its own table, and each gets half of the rest.
    """
    tables = Tables.of(model)
    entries = _reference_entries(model)
    chances = [
        np.bincount(own.rows, own.weights, size) / own.weights.sum()
        for own, size in zip(entries, model.grid.sizes, strict=True)
    ]
    # Each sum is taken in one order, so that the rows of one bin stay equal to the last bit.
    columns = [own - (own * chance[:, None]).sum(0) for own, chance in zip(tables.columns, chances, strict=True)]
    pairs = {}
    for (a, b), both in tables.pairs.items():
        first_alone = (both * chances[b][:, None]).sum(1)
        second_alone = (both * chances[a][:, None, None]).sum(0)
        # The population draws each column on its own, but the parts of one column together.
        if model.is_on_population and model.owners[a] != model.owners[b]:
            neither = chances[a] @ first_alone
        else:
            neither = np.average(both[entries[a].rows, entries[b].rows], 0, entries[a].weights)
        columns[a] = columns[a] + (first_alone - neither)
        columns[b] = columns[b] + (second_alone - neither)
        pairs[a, b] = (both - first_alone[:, None] - second_alone + neither) / 2
    return replace(tables, columns=columns, pairs=pairs)


class _Entries(NamedTuple):
    """What the reference gives an inner column."""

    rows: np.ndarray  # of the grid
    weights: np.ndarray


def _reference_entries(model: ExactModel) -> list[_Entries]:
    if model.population is not None and model.is_on_population:
        columns = map(model.population.column, range(len(model.owners)))
        return [_Entries(places.astype(int), weights) for places, weights in columns]
    rows = model.encode(model.reference_numbers).astype(int)
    return [_Entries(own, np.ones(len(rows))) for own in rows.T]


def _offset_value(select: Select, tables: Tables, output: int) -> Any:
    """A straight line, through the value that Python gives the baseline's cell. A missing cell counts as that one."""
    assert tables.offset is not None
    model = tables.model
    position = tables.offset.position
    column = model.encoder.columns[position]
    at_centre = model.values(model.encode(model.encoder.absent))[0, position, output]
    slope = (tables.offset.slope * model.scale)[output]
    cell = exp.Coalesce(this=read_cell(select, column, f"cell_{position}"), expressions=[number(column.centre)])
    return number(at_centre) + number(slope) * (cell - number(column.centre))


def _look_up(select: Select, tables: Tables, inner_columns: Sequence[int], table: np.ndarray) -> Any:
    """The entry of a `table` that has an axis for each of the inner columns."""
    if not inner_columns:
        return number(table)
    inner, *others = inner_columns
    part = part_of(tables.model, inner)
    cell = _read_part(select, tables.model, part)
    # A special code is a number too, so it is tested before the ranges.
    exceptions: list[tuple[Any, Any]] = []
    branches: list[tuple[Any, Any]] = []
    otherwise = None
    for own in tables.bins(inner, table):
        entry = _look_up(select, tables, others, table[own.rows[0]])
        if own.codes:
            exceptions.append((cell.isin(*_codes(own)), entry.copy()))
        if own.has_others or own.high == np.inf:
            otherwise = entry
            continue
        if own.has_missing:
            exceptions.append((cell.is_(exp.Null()), entry.copy()))
        if own.levels:
            branches.append((cell.isin(*_levels(select, part, own)), entry))
        elif np.isfinite(own.high):
            branches.append((cell < number(own.high), entry))
    return case([*exceptions, *branches], otherwise)


def _read_part(select: Select, model: ExactModel, part: Part) -> Any:
    cell = read_cell(select, model.encoder.columns[part.owner], f"cell_{part.owner}")
    if part.role not in PARTS:
        return cell
    (calendar,) = (
        each for each in model.encoder.expansions if isinstance(each, Calendar) and each.column == part.owner
    )
    return calendar_part(select, calendar, cell, part.role)


def _codes(own: Bin) -> list[Any]:
    """A column of the type REAL holds a code such as 999.9 as the nearest float32."""
    rounded = (float(np.float32(code)) for code in own.codes if code % 1)
    return [number(code) for code in dict.fromkeys([*own.codes, *rounded])]


def _levels(select: Select, part: Part, own: Bin) -> list[Any]:
    """The cells that fall into a bin of levels. A weekday is held as its number."""
    assert isinstance(part.column, Category)
    if part.role == "weekday":
        return [number(part.column.levels.index(level) + 1) for level in own.levels]
    known = spellings(part.column)
    return [select.text(text) for level in own.levels for text in known[level]]
