"""A scorecard's merged tables, as the terms of an exact model."""

from dataclasses import replace

import numpy as np

from viashap.fitting.model_fields import model_fields
from viashap.fitting.neutral import with_neutral_baseline
from viashap.fitting.offset import offset_terms
from viashap.fitting.population import counting_rows, population_of
from viashap.fitting.problem import Problem
from viashap.fitting.scorecard.bins import LevelBins
from viashap.fitting.scorecard.columns import BinnedColumn
from viashap.fitting.scorecard.counts import bin_counts
from viashap.fitting.scorecard.merging import Heights
from viashap.model.exact import ScorecardModel
from viashap.review.card_parts import SPECIAL_CODES
from viashap.tables.columns import Quantity
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import ABSENT, Grid
from viashap.terms.pair_tables import PairTables

_LEAST_STEP = 1e-12  # a smaller one is rounding


def assemble(problem: Problem, columns: list[BinnedColumn], heights: Heights, are_counts: bool) -> ScorecardModel:
    knots = [_knots(column, _has_step(heights, position, column)) for position, column in enumerate(columns)]
    grid = Grid.of([np.append(0, each) for each in knots])
    # The fine bin of each of a column's rows of the grid.
    fine = [column.bins.of(np.append(np.nan, each)) for column, each in zip(columns, knots, strict=True)]

    x = problem.local_rows.encoded(problem.encoder, lambda numbers: grid.places(problem.encoder.expand(numbers)))
    parts = slice(len(problem.encoder.columns), None)
    x[:, parts] = np.floor(x[:, parts])  # so that the population holds them as they are, and averages no two bins
    population = population_of(problem, x, are_bins=True)
    bins = [heights.groups[p][own] if p in heights.groups else np.zeros(len(own), int) for p, own in enumerate(fine)]
    is_given = np.array([column.is_plain and p in heights.columns for p, column in enumerate(columns)])

    terms = [*_column_terms(problem, columns, heights, grid, fine), *_pair_terms(problem, heights, grid, fine)]
    model = ScorecardModel(
        **model_fields(problem),
        grid=grid,
        terms=(*terms, *offset_terms(problem, grid)),
        bias=_centred(problem, problem.constant + heights.constant[0]),
        population=population,
        member_count=max(len(heights.constant) - 1, 1),
        counts=bin_counts(problem, grid, x, bins, is_given, are_counts),
    )
    # Only the baseline's cells are taken. A made-up one could fall between the two knots of a step.
    no_table = np.zeros((len(grid.knots), problem.loss.outputs))
    neutral = with_neutral_baseline(model, population, no_table, may_make_up_cells=False)
    return counting_rows(replace(model, encoder=neutral.encoder), problem)


def _has_step(heights: Heights, position: int, column: BinnedColumn) -> np.ndarray:
    """Whether any table tells apart the bins on the two sides of each of a column's edges."""
    has_step = np.full(max(len(column.bins) - 2, 0), column.is_plain and position in heights.columns)
    if position in heights.columns:
        has_step |= np.abs(np.diff(heights.columns[position][0, 1:], axis=0)).max(1) > _LEAST_STEP
    for pair, own in heights.pairs.items():
        if position in pair:
            has_step |= np.diff(own.groups[pair.index(position)][1:]) != 0
    return has_step


def _knots(column: BinnedColumn, has_step: np.ndarray) -> np.ndarray:
    """A step is two knots with no float between them. A column of few values keeps all its edges, for edits."""
    if isinstance(column.bins, LevelBins):
        return np.arange(max(len(column.bins.by_code), 2), dtype=float)
    described = column.part.column
    assert isinstance(described, Quantity)
    ends = described.with_round_ends().ends or ()
    edges = column.bins.edges[has_step | column.bins.is_discrete]
    knots = np.unique(np.concatenate([ends, edges, np.nextafter(edges, -np.inf)]))
    return knots if len(knots) > 1 else _around(described.centre)


def _around(cell: float) -> np.ndarray:
    """Two knots for a column that had one value, or none."""
    return np.sort([cell, cell / 2 if abs(cell) > 1 else cell + 1])


def _column_terms(
    problem: Problem, columns: list[BinnedColumn], heights: Heights, grid: Grid, fine: list[np.ndarray]
) -> list[Term]:
    table = np.zeros((len(heights.constant), len(grid.knots), problem.loss.outputs))
    by_column = np.split(table, grid.start[1:-1], axis=1)  # views, through which the table is filled
    for position, own in heights.columns.items():
        by_column[position][:] = own[:, fine[position]]
    for position, column in enumerate(columns):
        if column.part.role == SPECIAL_CODES:
            # What a cell gets for being no code goes to its column's own table, so that only codes have two entries.
            of_no_code = by_column[position][:, ABSENT, None].copy()
            by_column[column.part.owner] += of_no_code
            by_column[position] -= of_no_code
            by_column[position][:, 0] = 0
    return [Additive.of(_of_members(problem, table), grid)] if table.any() else []


def _pair_terms(problem: Problem, heights: Heights, grid: Grid, fine: list[np.ndarray]) -> list[Term]:
    if not heights.pairs:
        return []
    pairs = sorted(heights.pairs)
    tables = []
    for first, second in pairs:
        own = heights.pairs[first, second]
        coarse = _of_members(problem, own.table).astype(np.float32)
        table = coarse[..., own.groups[0][fine[first], None], own.groups[1][fine[second]], :]
        tables.append(table.reshape(*table.shape[:-3], -1, problem.loss.outputs))
    table = np.concatenate(tables, -2)
    keys = np.flatnonzero(table.reshape(-1, *table.shape[-2:]).any((0, 2)))
    return [PairTables.of(np.array(pairs), grid, keys, table[..., keys, :])]


def _of_members(problem: Problem, stacked: np.ndarray) -> np.ndarray:
    """Each member's table, such that their mean is the model's. With fewer than two members, the model's own."""
    model, *members = _centred(problem, stacked)
    if len(members) < 2:
        return model
    return model + (members - np.mean(members, 0))


def _centred(problem: Problem, scores: np.ndarray) -> np.ndarray:
    return scores - scores.mean(-1, keepdims=True) if problem.loss.is_centred else scores
