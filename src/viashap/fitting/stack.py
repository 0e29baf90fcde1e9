"""The weights of an ensemble's candidates, whatever their kind.

The weights are not negative, so that every monotone constraint holds for the sum. They minimise

    log(held-out loss)  +  (prior strength / held-out rows) · |weights − equal weights|²

A candidate that is left with little weight is dropped, and the others are weighed again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from viashap.fitting.learner import Candidate, Task
from viashap.losses.base import Loss

_PRIOR_STRENGTH = 5.0  # in held-out rows: with few, the candidates keep about equal weights
_LEAST_SHARE = 0.1  # a lighter candidate would cost `explain` more than it adds
_WEIGHT_RANGE = (1e-3, 2.0)  # above 0, so that there is always a heaviest
_STACKED_CELLS = 500_000  # more would not move a handful of weights


class Judged(NamedTuple):
    """Held-out rows, with what each candidate adds to their start."""

    start: np.ndarray  # (B, O)
    scores: np.ndarray  # (B, O, candidates)
    y: np.ndarray
    weight: np.ndarray


def judged_by(task: Task, scores: Sequence[np.ndarray], most_cells: int = _STACKED_CELLS) -> Judged:
    """The task's held-out rows on all ranks, or a sample of them, with each candidate's held-out `scores`."""
    ranks = task.run.ranks
    rows = slice(None, None, 1 + ranks.total(task.held_out.start.size) // most_cells)
    held_out = task.held_out.take(rows)
    stacked = np.stack([each[rows] for each in scores], -1)
    return Judged(*ranks.concatenate(held_out.start, stacked, held_out.y, held_out.weight))


def stack(loss: Loss, rows: Judged) -> np.ndarray:
    count = rows.scores.shape[-1]
    if not len(rows.y):
        return np.full(count, 1 / count)
    weights = best_weights(loss, rows, np.full(count, 1 / count))
    is_kept = weights >= _LEAST_SHARE * weights.sum()
    return weights if is_kept.all() else best_weights(loss, rows, is_kept / is_kept.sum())


def best_weights(loss: Loss, rows: Judged, prior: np.ndarray) -> np.ndarray:
    """Those with a `prior` of 0 stay 0."""
    scores = rows.scores.astype(float)
    shares = rows.weight / len(rows.y)
    strength = _PRIOR_STRENGTH / len(rows.y)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total = rows.start + scores @ weights
        mean_loss = loss.value(total, rows.y) @ shares + 1e-6  # which keeps the log finite for a perfect fit
        slope = np.tensordot(loss.derivatives(total, rows.y)[0] * shares[:, None], scores, 2)
        gap = weights - prior
        return np.log(mean_loss) + strength * gap @ gap, slope / mean_loss + 2 * strength * gap

    bounds = [_WEIGHT_RANGE if each else (0, 0) for each in prior]
    return minimize(objective, prior, jac=True, bounds=bounds).x


def weighted_sum(candidates: Sequence[Candidate], weights: Sequence[float] | np.ndarray) -> Candidate:
    """One candidate that scores as the weighted sum of these, and has the histories of them all."""
    pairs = list(zip(candidates, map(float, weights), strict=True))
    return Candidate(
        terms=tuple(term.scaled(weight) for candidate, weight in pairs if weight for term in candidate.terms),
        bias=np.sum([weight * candidate.bias for candidate, weight in pairs], axis=0),
        held_out_scores=np.sum([weight * candidate.held_out_scores for candidate, weight in pairs], axis=0),
        history=[record for candidate in candidates for record in candidate.history],
    )
