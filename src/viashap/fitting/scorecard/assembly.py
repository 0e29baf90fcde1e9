"""A scorecard's merged tables, as the terms of an exact model."""

from dataclasses import replace

import numpy as np

from viashap.fitting.model_fields import model_fields
from viashap.fitting.neutral import with_neutral_baseline
from viashap.fitting.population import counting_rows
from viashap.fitting.problem import Problem
from viashap.fitting.scorecard.bins import Bins, NumberBins
from viashap.fitting.scorecard.merging import Heights
from viashap.model.exact import ExactModel
from viashap.tables.columns import Column
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.grid import Grid
from viashap.terms.pair_tables import PairTables
from viashap.terms.reference import Population

_ENTRIES = 256  # of a column's population, besides one for each bin


def assemble(problem: Problem, bins: list[Bins], heights: Heights) -> ExactModel:
    knots = [
        _knots(column, bins[p], _changes(heights, p, len(bins[p]))) for p, column in enumerate(problem.encoder.columns)
    ]
    grid = Grid.of([np.append(0, each) for each in knots])
    fine = [own.of(np.append(np.nan, each)) for own, each in zip(bins, knots, strict=True)]  # of each row of the grid
    members, outputs = len(heights.constant) - 1, problem.loss.outputs

    def of_members(stacked: np.ndarray) -> np.ndarray:
        """Each member's table, such that their mean is the model's."""
        stacked = stacked - stacked.mean(-1, keepdims=True) if problem.loss.is_centred else stacked
        return stacked[0] + (stacked[1:] - stacked[1:].mean(0)) if members > 1 else stacked[0]

    table = np.zeros((1 + members, len(grid.knots), outputs))
    for column, own in heights.columns.items():
        table[:, grid.start[column] : grid.start[column + 1]] = own[:, fine[column]]
    terms: list[Term] = [Additive.of(of_members(table), grid)] if table.any() else []
    if pairs := sorted(heights.pairs):
        tables = [heights.pairs[a, b][:, fine[a]][:, :, fine[b]].reshape(1 + members, -1, outputs) for a, b in pairs]
        table = np.concatenate(tables, 1)
        keys = np.flatnonzero(table[0].any(1))
        terms.append(PairTables.of(np.array(pairs), grid, keys, of_members(table[:, keys])))
    bias = problem.constant + heights.constant[0]
    model = ExactModel(
        **model_fields(problem),
        grid=grid,
        terms=tuple(terms),
        bias=bias - bias.mean() if problem.loss.is_centred else bias,
        population=(population := _population(problem, grid)),
        member_count=max(members, 1),
    )
    # A made-up cell could fall between the two knots of a step, and read 0.9999999999999999.
    neutral = with_neutral_baseline(model, population, np.zeros((len(grid.knots), outputs)), may_make_up_cells=False)
    return counting_rows(replace(model, encoder=neutral.encoder), problem)


def _changes(heights: Heights, column: int, count: int) -> np.ndarray:
    """Whether any table tells apart the bins on the two sides of each of a column's edges."""
    tables = [heights.columns[column][0]] if column in heights.columns else [np.zeros((count, 1))]
    tables += [table[0].swapaxes(0, pair.index(column)) for pair, table in heights.pairs.items() if column in pair]
    return np.abs(np.diff(np.hstack([table.reshape(count, -1) for table in tables])[1:], axis=0)).max(1) > 1e-12


def _knots(column: Column, bins: Bins, is_used: np.ndarray) -> np.ndarray:
    """A step is two knots with no float between them. A column of few values keeps all its edges, for edits."""
    if not isinstance(bins, NumberBins):
        return np.arange(max(len(bins.by_code), 2), dtype=float)
    edges = bins.edges[is_used | bins.is_discrete]
    knots = np.unique(np.concatenate([getattr(column, "ends", None) or (), edges, np.nextafter(edges, -np.inf)]))
    return knots if len(knots) > 1 else np.arange(2.0)


def _population(problem: Problem, grid: Grid) -> Population:
    """Runs of neighbouring cells stand as one of them, and no run crosses an edge, so each bin keeps its weight."""
    rows = problem.local_rows
    x = rows.encoded(problem.encoder, lambda numbers: grid.places(problem.encoder.expand(numbers)))

    def summary(places: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, entry = np.unique(places, return_inverse=True)
        weights = np.bincount(entry, weights)
        runs = (weights.cumsum() - weights / 2) / weights.sum() * _ENTRIES // 1 + places // 1
        _, first, counts = np.unique(runs, return_index=True, return_counts=True)
        return (
            (places, weights)
            if len(places) <= _ENTRIES
            else (places[first + counts // 2], np.add.reduceat(weights, first))
        )

    parts = problem.run.ranks.gather([summary(places, rows.weight) for places in x.T])
    columns = (summary(*map(np.concatenate, zip(*own, strict=True))) for own in zip(*parts, strict=True))
    return Population.of((places[weights > 0], weights[weights > 0]) for places, weights in columns)
