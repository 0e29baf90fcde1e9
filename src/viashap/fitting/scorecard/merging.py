"""From fitted tables to few bins: neighbours whose points all but agree become one."""

from dataclasses import dataclass

import numpy as np

from viashap.fitting.scorecard.designs import Design, Side
from viashap.fitting.scorecard.solver import Solver

# What one merge may cost, as a χ²: the larger of a constant, and this much for each row.
_LEAST_TOLERANCE, _TOLERANCE_A_ROW = 0.01, 5e-6


@dataclass
class Heights:
    """Over each column's fine bins. The first axis holds the model, and then each member."""

    constant: np.ndarray  # (1 + members, O)
    columns: dict[int, np.ndarray]  # (1 + members, bins, O), with a mean of 0 over the training rows
    pairs: dict[tuple[int, int], np.ndarray]  # (1 + members, bins, bins, O), with a mean of 0 along either side


def merged(solver: Solver, heights: list[np.ndarray], masses: list[np.ndarray], most_bins: int) -> Heights:
    """`heights` (1 + members, bins, O) are those of the solver's tables, and `masses` those of each column's bins."""
    curvature = solver.derivatives()[1] / solver.noise
    # A rare outcome's rows say less each. Those of two even classes have a curvature of a quarter.
    rows = min(solver.count, 4 * float(solver.ranks.add_up(curvature.sum(0)).sum()))
    tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_A_ROW * (solver.count if solver.loss.classes is None else rows))
    result, walls = Heights(heights[0][:, 0], {}, {}), dict[int, list[np.ndarray]]()
    for table, own in zip(solver.tables[1:], heights[1:], strict=True):  # the columns come before the pairs
        if len(sides := table.design.sides) == 1:
            result.columns[sides[0].column], walls[sides[0].column] = own, [np.zeros(len(sides[0]))]
            continue
        own, groups = _merge_pair(sides, own, solver.sums(table, curvature), masses, 2 * tolerance)
        if _add_pair(result, sides, own, masses):
            for side, group in zip(sides, groups, strict=True):
                walls[side.column].append(group)
    for table in solver.tables[1 : 1 + len(walls)]:
        column, certainty = table.design.sides[0].column, solver.sums(table, curvature)
        kinds = np.unique(walls[column], axis=1, return_inverse=True)[1].ravel()  # it keeps the edges of its pairs
        _merge_column(result, table.design, certainty, masses[column], kinds, tolerance, most_bins)
    return result


def _merge_pair(
    sides: tuple[Side, ...], heights: np.ndarray, certainty: np.ndarray, masses: list[np.ndarray], tolerance: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The pair's heights over the fine bins of both columns, and the group of each of those bins."""
    shape, groups = (*map(len, sides), -1), []
    heights, certainty = heights.reshape(len(heights), *shape), certainty.reshape(shape)
    shares = [np.bincount(side.group, masses[side.column]) / masses[side.column].sum() for side in sides]
    # A cell that no row fell into must still keep its points, for the rows to come.
    certainty = certainty + 0.05 * np.outer(*shares)[..., None] * certainty.sum((0, 1))
    for side in sides:
        group = _groups(heights[0], certainty, side.unordered, np.zeros(len(side), int), tolerance, len(side))
        heights, certainty = _averaged(heights, certainty, group)
        heights, certainty = heights.swapaxes(1, 2), certainty.swapaxes(0, 1)
        groups.append(group[side.group])
    return heights[:, groups[0]][:, :, groups[1]], groups


def _add_pair(result: Heights, sides: tuple[Side, ...], table: np.ndarray, masses: list[np.ndarray]) -> bool:
    """What either column does alone goes to its own table. Says whether anything is left for the pair's."""
    for side, other in (sides, sides[::-1]):
        mean = np.einsum("mabo,b->mao", table, masses[other.column] / masses[other.column].sum())
        result.columns[side.column] = result.columns[side.column] + mean
        table = (table - mean[:, :, None]).swapaxes(1, 2)
    for side in sides:
        table[:, np.flatnonzero((masses[side.column] == 0) & (side.group < side.unordered))] = 0
        table = table.swapaxes(1, 2)
    if is_left := bool(np.abs(table[0]).max() > 1e-9):
        result.pairs[sides[0].column, sides[1].column] = table
    return is_left


def _merge_column(
    result: Heights,
    design: Design,
    certainty: np.ndarray,
    mass: np.ndarray,
    kinds: np.ndarray,
    tolerance: float,
    most_bins: int,
) -> None:
    (side,), direction = design.sides, design.direction
    own = result.columns[side.column]
    if direction:  # the solver keeps the order only to within rounding
        own[:, side.unordered :] = direction * np.maximum.accumulate(direction * own[:, side.unordered :], 1)
    group = _groups(
        own[0], certainty, side.unordered, kinds, tolerance, most_bins if side.unordered == 1 else len(side)
    )
    own = _averaged(own, certainty, group)[0][:, group]
    mean = np.einsum("mbo,b->mo", own, mass / mass.sum())
    own = own - mean[:, None] if len(np.unique(group[mass > 0])) > 1 else np.zeros_like(own)
    own[:, np.flatnonzero(mass[: side.unordered] == 0)] = 0  # a cell unlike any in training is neutral
    result.constant, result.columns[side.column] = result.constant + mean, own


def _groups(
    heights: np.ndarray, certainty: np.ndarray, unordered: int, kinds: np.ndarray, tolerance: float, most: int
) -> np.ndarray:
    """Each bin's group, by Ward's method. Both arrays have the bins first, and only bins of one kind can join."""
    heights, certainty = (each.reshape(len(each), -1) for each in (heights, certainty))
    if unordered < len(heights):
        order = np.arange(unordered, len(heights))
    else:  # levels are lined up by their points
        order, weight = np.flatnonzero(certainty.any(1)), np.sqrt(certainty.sum(0))
        turn = np.linalg.svd(heights[order] * weight, full_matrices=False)[2][:1]
        order = order[np.lexsort([(heights[order] * weight @ turn.T).sum(1), kinds[order]])]
    first, weights = np.arange(len(order)), certainty[order] + 1e-12
    totals = heights[order] * weights
    while len(first) > 1:
        gaps = np.diff(totals / weights, axis=0) ** 2 * weights[1:] * weights[:-1] / (weights[1:] + weights[:-1])
        costs = np.where(np.diff(kinds[order[first]]) == 0, gaps.sum(1), np.inf)
        if costs[at := costs.argmin()] > (tolerance if len(first) <= most else np.finfo(float).max):
            break
        totals[at] += totals[at + 1]
        weights[at] += weights[at + 1]
        first, totals, weights = (np.delete(each, at + 1, 0) for each in (first, totals, weights))
    group = np.arange(len(heights))
    group[order] = len(group) + first.searchsorted(np.arange(len(order)), "right")
    return np.unique(group, return_inverse=True)[1]


def _averaged(heights: np.ndarray, certainty: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `heights` (models, bins, ..., O) in each group of bins, and the group's certainty."""
    # All outputs weigh the bins alike, so that logits that add up to 0 still do.
    weight, belongs = certainty.sum(-1, keepdims=True) + 1e-12, np.eye(group.max() + 1)[group]
    totals = np.einsum("bg,mb...->mg...", belongs, heights * weight)
    return totals / np.tensordot(belongs, weight, (0, 0)), np.tensordot(belongs, certainty, (0, 0))
