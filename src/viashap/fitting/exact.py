"""The fit of the exact backbone: trees and several kinds of units on the same folds, and their stack."""

from dataclasses import replace

import numpy as np

from viashap.fitting.efforts import TITLES, plan
from viashap.fitting.knots import choose_knots, sampled, uncrowded
from viashap.fitting.loop import Run
from viashap.fitting.members import Columns, Members, merge
from viashap.fitting.neutral import with_neutral_baseline
from viashap.fitting.problem import Fit, HeldOut, Problem
from viashap.fitting.stack import stack
from viashap.fitting.trees import fit_trees
from viashap.fitting.units import column_odds, fit_units
from viashap.model.exact import ExactModel
from viashap.terms.base import Term
from viashap.terms.frozen import starts
from viashap.terms.grid import Grid
from viashap.terms.reference import Population
from viashap.terms.trees import Trees

_STACKED_CELLS = 500_000
_FEWEST_BINS, _BINS_A_ROOT_ROW = 16, 0.7


def fit_exact(problem: Problem) -> Fit:
    encoder, ranks, target = problem.encoder, problem.run.ranks, problem.numeric_target()
    members, boosting, kinds = plan(problem.backbone, ranks.total(len(problem.own_rows or problem.sample)))
    grid = _fit_grid(problem, target if kinds else None)  # trees choose their own borders

    def place(numbers: np.ndarray) -> np.ndarray:
        return grid.places(encoder.fill(numbers))

    x = problem.sample.encoded(encoder, place)
    # Together the members hold out as many rows at any effort, so more members each learn from more.
    problem = replace(problem, held_out_share=problem.held_out_share * int(problem.backbone.members) / members)
    rows, held = problem.split(x, place, members)
    runs = _runs(problem.run, ["trees", *kinds])
    trees, scores, history = fit_trees(problem, boosting, grid, x, rows, held, runs["trees"])
    ensemble, held_out_scores = list[Members](), [scores]
    if kinds:
        columns, odds = _columns(problem, grid, x), column_odds(x, target, encoder.varies & (problem.directions == 0))
    for name, kind in kinds.items():
        if not problem.run.progress.is_stopped:
            units, scores, epochs = fit_units(problem, kind, members, columns, odds, rows, held, runs[name])
            ensemble, held_out_scores, history = [*ensemble, units], [*held_out_scores, scores], history + epochs

    stacked = slice(None, None, 1 + ranks.total(len(held.y)) * problem.loss.outputs // _STACKED_CELLS)
    parts = ranks.gather(
        (np.stack([each[stacked] for each in held_out_scores], -1), held.y[stacked], held.weight[stacked])
    )
    scores, y, weight = map(np.concatenate, zip(*parts, strict=True))
    weights = stack(problem.loss, problem.start(), scores, y, weight)
    population = _population(problem, x if problem.own_rows is None else problem.own_rows.encoded(encoder, place))
    model = replace(_assemble(problem, grid, population, trees, ensemble, weights.tolist()), member_count=members)
    return Fit(model, history, HeldOut(problem.start() + scores @ weights, y, weight))


def _runs(run: Run, kinds: list[str]) -> dict[str, Run]:
    """A stage for each kind, with a seed of its own."""
    return {
        name: replace(
            run,
            seed=int(np.random.default_rng([run.seed, *name.encode()]).integers(2**31)),
            stage=name,
            title=f"Step {step} of {len(kinds)}: learning {TITLES[name]}",
            labels={"kind": name},
        )
        for step, name in enumerate(kinds, 1)
    }


def _columns(problem: Problem, grid: Grid, x: np.ndarray) -> Columns:
    centre, scale, low, high, _ = problem.encoder.statistics[:, grid.row_columns]
    z_scores = (grid.knots.clip(low, high) / 2 - centre / 2) / (scale / 2)
    return Columns(grid, grid.frequency(x), z_scores, np.array(problem.encoder.level_counts) > 0, problem.directions)


def _assemble(
    problem: Problem,
    grid: Grid,
    population: Population,
    trees: Trees | None,
    ensemble: list[Members],
    weights: list[float],
) -> ExactModel:
    """`weights` are those of the trees, and then of each kind of units."""
    loss, terms = problem.loss, list[Term]()
    additive, bias = np.zeros((len(grid.knots), loss.outputs)), np.zeros(loss.outputs)
    if kept := [(weight, members) for weight, members in zip(weights[1:], ensemble, strict=True) if weight]:
        units, additive, bias = merge(kept, grid, loss.is_centred)
        terms.append(units)
    if trees is not None and weights[0]:
        leaves = trees.leaves - trees.leaves.mean(2, keepdims=True) if loss.is_centred else trees.leaves
        terms.append(replace(trees, leaves=leaves * np.float32(weights[0])))
    fields, bias = problem.model_fields(), bias + problem.start()
    model = ExactModel(**fields, grid=grid, terms=tuple(terms), bias=bias, population=population)
    return with_neutral_baseline(model, population, additive)


def _population(problem: Problem, x: np.ndarray) -> Population:
    """Of the rows of all ranks, each of which sums up its own first."""
    is_category, weight = np.array(problem.encoder.level_counts) > 0, (problem.own_rows or problem.sample).weight
    parts = problem.run.ranks.gather(Population.of(((column, weight) for column in x.T), is_category))
    if len(parts) == 1:
        return parts[0]
    columns = (np.concatenate([part.column(position) for part in parts], 1) for position in range(x.shape[1]))
    return Population.of(((place, weight) for place, weight in columns), is_category)


def _fit_grid(problem: Problem, target: np.ndarray | None) -> Grid:
    encoder, sample, bins = problem.encoder, problem.sample, problem.backbone.bins
    rows, count = sampled(len(sample)), len(encoder.columns)
    # Each knot costs every step of training, and a few rows or many columns leave fine ones nothing to learn from.
    bins = min(bins, max(_FEWEST_BINS, min(round(_BINS_A_ROOT_ROW * len(sample) ** 0.5), bins * 64 // count)))
    numbers = encoder.read(sample.table.take(sample.source[rows]))
    ends = np.transpose([getattr(column, "ends", None) or (0.0, 0.0) for column in encoder.columns])
    columns = choose_knots(numbers, ends, encoder.level_counts, bins, None if target is None else target[rows])
    columns = [
        own if levels else uncrowded(own, cells)
        for own, cells, levels in zip(columns, numbers.T, encoder.level_counts, strict=True)
    ]
    return Grid(np.concatenate(columns), starts([len(column) for column in columns]))
