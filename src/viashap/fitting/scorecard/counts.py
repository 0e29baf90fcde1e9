"""The evidence for each bin: how many training rows it had, and what became of them."""

import numpy as np

from viashap.fitting.population import FEWEST_ROWS
from viashap.fitting.problem import Problem
from viashap.model.scorecard import BinCounts
from viashap.terms.grid import Grid

_LEFT_OUT = -1  # in place of a row of the grid, for a cell that another inner column counts


def bin_counts(
    problem: Problem, grid: Grid, x: np.ndarray, bins: list[np.ndarray], is_given: np.ndarray, are_counts: bool
) -> BinCounts:
    """`x` holds the places of this rank's rows, and `bins` the bin of each of a column's rows of the grid.

    If the weights `are_counts`, a row of the table stands for that many.
    """
    rows = problem.population_weight * problem.rows_per_weight()
    exposure, outcomes = _exposure_and_outcomes(problem)
    weight = rows * problem.mean_weight
    if are_counts and problem.mean_weight > 1:
        rows = weight
    cases = rows if are_counts else np.ones(len(rows))

    add_up = problem.run.ranks.add_up
    sums = []
    for position, own_bins in enumerate(bins):
        grid_rows = x[:, position].astype(int)
        if position < len(problem.encoder.columns):
            codes = getattr(problem.encoder.columns[position], "special_codes", ())
            grid_rows[np.isin(problem.local_rows.column(position), codes)] = _LEFT_OUT
        size = len(own_bins)
        own_cases = add_up(_sums(grid_rows, cases, size))
        own_exposure = add_up(_sums(grid_rows, weight * exposure, size))
        own_outcomes = add_up(_outcome_sums(problem, grid_rows, weight, outcomes, size))
        if not are_counts:
            _blur_rare_cells(own_outcomes, own_exposure, own_cases, own_bins)
        sums.append((add_up(_sums(grid_rows, rows, size)), own_exposure, own_outcomes))

    totals = add_up(_outcome_sums(problem, np.zeros(len(rows), int), weight, outcomes, 1))[0]
    all_rows, all_exposure, all_outcomes = map(np.concatenate, zip(*sums, strict=True))
    all_outcomes = np.nan_to_num(all_outcomes)  # a sum of huge targets may have overflowed
    return BinCounts(all_rows, all_exposure, all_outcomes, np.nan_to_num(totals), np.concatenate(bins), is_given)


def _exposure_and_outcomes(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Each row's exposure, and its class, its targets or its event."""
    y = problem.local_rows.y
    if problem.loss.has_classes:
        return np.ones(len(y)), y
    observed, exposure = problem.loss.decode(y)
    outcomes = observed[:, 1:] if problem.loss.is_survival else observed
    return np.ones(len(y)) if exposure is None else exposure, outcomes


def _sums(grid_rows: np.ndarray, amounts: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(grid_rows - _LEFT_OUT, amounts, size + 1)[1:]


def _outcome_sums(
    problem: Problem, grid_rows: np.ndarray, weight: np.ndarray, outcomes: np.ndarray, size: int
) -> np.ndarray:
    if problem.loss.classes is None:
        return np.stack([_sums(grid_rows, weight * each, size) for each in outcomes.T], 1)
    classes = len(problem.loss.classes)
    keys = (grid_rows - _LEFT_OUT) * classes + outcomes
    return np.bincount(keys, weight, (size + 1) * classes).reshape(-1, classes)[1:]


def _blur_rare_cells(outcomes: np.ndarray, exposure: np.ndarray, cases: np.ndarray, bins: np.ndarray) -> None:
    """The outcomes of a few rows would tell of those people, so they are spread over their bin, in place.

    A bin's sums stay as they are, unless the whole bin is that small. It then stores no outcomes and no exposure.
    """
    is_rare = (cases > 0) & (cases < FEWEST_ROWS)
    for number in np.unique(bins[is_rare]):
        pool = (bins == number) & is_rare
        if cases[pool].sum() < FEWEST_ROWS:
            pool = bins == number
        if cases[pool].sum() < FEWEST_ROWS:
            outcomes[pool] = exposure[pool] = 0
        else:
            outcomes[pool] = np.outer(exposure[pool] / exposure[pool].sum(), outcomes[pool].sum(0))
