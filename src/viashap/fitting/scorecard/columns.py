"""The tables of single columns that a fit starts from, within what the solver can hold."""

import numpy as np

from viashap.fitting.knots import sampled
from viashap.fitting.problem import Problem
from viashap.fitting.scorecard.bins import Bins, LevelBins, number_bins
from viashap.fitting.scorecard.designs import Design, column_design
from viashap.fitting.scorecard.solver import Solver
from viashap.fitting.splits.split import Rows
from viashap.notices import warn_user
from viashap.tables.columns import Quantity
from viashap.tables.selection import some

_MOST_WEIGHTS = 2400  # of all single columns. A step takes time in proportion to its cube, for each output.
_MOST_COLUMNS = 250
_FEWEST_BINS, _MOST_BINS = 6, 64
_BINS = 2.0  # times the rows to the power 0.35


def budget(outputs: int) -> int:
    return round(_MOST_WEIGHTS / outputs ** (1 / 3))


def fine_bins(problem: Problem) -> list[Bins]:
    encoder, sample, most = problem.encoder, problem.sample, budget(problem.loss.outputs)
    rows, is_category = sampled(len(sample)), np.array(encoder.level_counts) > 0
    numbers, target = encoder.read(sample.table.take(sample.source[rows])), problem.numeric_target(rows)
    by_rows = _BINS * problem.run.ranks.total(len(problem.local_rows)) ** 0.35
    count = int(np.clip(min(by_rows, 0.45 * most / len(is_category)), _FEWEST_BINS, _MOST_BINS))
    counts = {
        p: np.bincount(np.nan_to_num(numbers[:, p]).clip(min=0).astype(int), minlength=encoder.level_counts[p])
        for p in np.flatnonzero(is_category).tolist()
    }
    # Where the levels are too many, the rarest are pooled.
    sizes = np.sort(np.concatenate([np.zeros(most), *counts.values()]))
    room = max(most // 4, most - (2 * count + 4) * int((~is_category).sum()) - 8 * len(counts))
    fewest = int(np.clip(sizes[-room] + 1, 1, len(numbers) / 50 + 1))
    return [
        number_bins(column, numbers[:, p], target, count)
        if isinstance(column, Quantity)
        else LevelBins.fit(counts[p], fewest if len(counts[p]) > 32 else 0, bool(problem.directions[p]))
        for p, column in enumerate(encoder.columns)
    ]


def column_designs(
    problem: Problem, bins: list[Bins], masses: list[np.ndarray], fine: np.ndarray, rows: Rows
) -> list[Design]:
    """Of a table that is too wide, only the columns that say most on their own."""
    varying = [p for p, mass in enumerate(masses) if np.count_nonzero(mass) > 1]
    sizes, most = np.array([np.count_nonzero(masses[p]) + 3 for p in varying]), budget(problem.loss.outputs)
    if sizes.sum() > most or len(varying) > _MOST_COLUMNS:
        order = np.argsort(-_strengths(problem, fine[varying], rows), kind="stable")
        kept = max(1, min(_MOST_COLUMNS, int(sizes[order].cumsum().searchsorted(most, "right"))))
        if left_out := [problem.encoder.names[varying[number]] for number in order[kept:]]:
            warn_user(
                f"The scorecard holds the {kept:,} columns that say most on their own, and gives no points to the "
                f"other {len(left_out):,}: {some(left_out)}. Choose the columns yourself, or use backbone='exact'.",
                parameter="backbone",
            )
        varying = [varying[number] for number in np.sort(order[:kept])]
    return [column_design(p, bins[p], masses[p], int(problem.directions[p])) for p in varying]


def echoes(solver: Solver, fine: np.ndarray, group: np.ndarray) -> dict[int, float]:
    """How many rows count as one for each column, by Moulton's factor.

    It grows with how alike a subject's errors are, and with how steady the column is within a subject.
    """
    order, gradient = np.argsort(group, kind="stable"), solver.derivatives()[0]
    is_same = group[order[1:]] == group[order[:-1]]
    totals = np.add.reduceat(gradient[order], np.flatnonzero(np.append(True, ~is_same)))
    together, apart = solver.ranks.add_up(np.array([(totals**2).sum(), (gradient**2).sum()])) + 1e-30
    columns = [table.design.sides[0].column for table in solver.tables if len(table.design.sides) == 1]
    counts = np.zeros((len(columns), 3))
    for own, cells in zip(counts, (fine[column, order] for column in columns), strict=True):
        by_chance = ((np.bincount(cells) / len(cells)) ** 2).sum()
        own[:] = (cells[1:] == cells[:-1])[is_same].sum(), by_chance * is_same.sum(), is_same.sum()
    kept, by_chance, neighbours = solver.ranks.add_up(counts).T
    steadiness = ((kept - by_chance) / (neighbours - by_chance + 1e-9)).clip(0, 1)
    return dict(zip(columns, (1 + max(together / apart - 1, 0) * steadiness).tolist(), strict=True))


def _strengths(problem: Problem, fine: np.ndarray, rows: Rows) -> np.ndarray:
    """By how many deviations each column's bins differ more than chance would have them."""
    add_up, scores = problem.run.ranks.add_up, np.tile(problem.constant, (len(rows.y), 1))
    gradient = problem.loss.derivatives(scores, rows.y)[0] * rows.weight[:, None]
    squares = add_up((gradient**2).sum(0, dtype=float))
    chosen, strengths = np.argsort(-squares, kind="stable")[:8], []
    for cells in fine:
        size = max(problem.run.ranks.gather(int(cells.max()) + 1))
        counts = add_up(np.bincount(cells, minlength=size))
        sums = add_up(np.stack([np.bincount(cells, gradient[:, output], size) for output in chosen]))
        surprise = (sums**2 / counts.clip(min=1) / (squares[chosen, None] / counts.sum() + 1e-30)).sum(1).mean()
        freedom = np.count_nonzero(counts) - 1
        strengths.append((surprise - freedom) / freedom**0.5)
    return np.array(strengths)
