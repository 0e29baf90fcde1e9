"""The fit of the exact backbone: several kinds of member on the same folds, weighted by their held-out scores."""

import numpy as np

from viashap.fitting.knots import choose_knots, sampled
from viashap.fitting.loop import History
from viashap.fitting.members import Columns, merge
from viashap.fitting.neutral import with_neutral_baseline
from viashap.fitting.problem import Problem
from viashap.fitting.stack import stack
from viashap.fitting.units import KINDS, column_odds, fit_units
from viashap.model.exact import ExactModel
from viashap.terms.frozen import starts
from viashap.terms.grid import Grid
from viashap.terms.reference import Population

_STACKED_CELLS = 500_000


def fit_exact(problem: Problem) -> tuple[ExactModel, History]:
    encoder, ranks, target = problem.encoder, problem.run.ranks, problem.numeric_target()
    grid = _fit_grid(problem, target)

    def place(numbers: np.ndarray) -> np.ndarray:
        return grid.places(encoder.fill(numbers))

    x = problem.sample.encoded(encoder, place)
    rows, held = problem.split(x, place, problem.backbone.members)
    centre, scale, low, high, _ = encoder.statistics[:, grid.row_columns]
    z_scores = (grid.knots.clip(low, high) / 2 - centre / 2) / (scale / 2)
    columns = Columns(grid, grid.frequency(x), z_scores, np.array(encoder.level_counts) > 0, problem.directions)
    odds = column_odds(x, target, encoder.varies & (problem.directions == 0))
    ensemble, scores, histories = zip(
        *(fit_units(problem, name, columns, odds, rows, held) for name in KINDS), strict=True
    )

    stacked = slice(None, None, 1 + ranks.total(len(held.y)) * problem.loss.outputs // _STACKED_CELLS)
    parts = ranks.gather((np.stack([each[stacked] for each in scores], -1), held.y[stacked], held.weight[stacked]))
    weights = stack(problem.loss, problem.start(), *map(np.concatenate, zip(*parts, strict=True)))
    kept = [(float(weight), members) for weight, members in zip(weights, ensemble, strict=True) if weight]
    units, additive, bias = merge(kept, grid, problem.loss.is_centred)
    population = _population(problem, x if problem.own_rows is None else problem.own_rows.encoded(encoder, place))
    model = ExactModel(
        **problem.model_fields(), grid=grid, terms=(units,), bias=bias + problem.start(), population=population
    )
    model = with_neutral_baseline(model, population, additive)
    return model, [epoch for history in histories for epoch in history]


def _population(problem: Problem, x: np.ndarray) -> Population:
    """Of the rows of all ranks, each of which sums up its own first."""
    is_category, weight = np.array(problem.encoder.level_counts) > 0, (problem.own_rows or problem.sample).weight
    parts = problem.run.ranks.gather(Population.of(((column, weight) for column in x.T), is_category))
    if len(parts) == 1:
        return parts[0]
    columns = (np.concatenate([part.column(position) for part in parts], 1) for position in range(x.shape[1]))
    return Population.of(((place, weight) for place, weight in columns), is_category)


def _fit_grid(problem: Problem, target: np.ndarray) -> Grid:
    encoder, sample, bins = problem.encoder, problem.sample, problem.backbone.bins
    rows, count = sampled(len(sample)), len(encoder.columns)
    bins = bins if count <= 64 else max(min(bins, 16), bins * 64 // count)
    numbers = encoder.read(sample.table.take(sample.source[rows])).clip(*encoder.statistics[2:4])
    columns = choose_knots(numbers, encoder.statistics[2:4], encoder.level_counts, bins, target[rows])
    return Grid(np.concatenate(columns), starts([len(column) for column in columns]))
