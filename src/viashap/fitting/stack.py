"""The weights of an ensemble's kinds, from their held-out scores."""

import numpy as np
from scipy.optimize import minimize

from viashap.losses.base import Loss

_PULL_TO_EQUAL = 5.0  # in held-out rows: with few, the kinds keep about equal weights
_LEAST_SHARE = 0.1  # a lighter kind would cost `explain` more than it adds


def stack(loss: Loss, start: np.ndarray, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weights, none negative, that minimise the loss of `start` plus the weighted `scores` (B, O, kinds)."""
    kinds, scores = scores.shape[-1], scores.astype(float)
    if not len(y):
        return np.full(kinds, 1 / kinds)

    def cost(weights: np.ndarray, equal: np.ndarray) -> tuple[float, np.ndarray]:
        total, pull = start + scores @ weights, _PULL_TO_EQUAL / len(y) * (weights - equal)
        mean = (loss.value(total, y) * weight).mean() + 1e-6
        slope = np.einsum("b,bo,bok->k", weight / len(y), loss.derivatives(total, y)[0], scores)
        return np.log(mean) + pull @ (weights - equal), slope / mean + 2 * pull

    def solve(kept: np.ndarray) -> np.ndarray:
        equal, bounds = kept / kept.sum(), [(1e-3, 2.0) if each else (0, 0) for each in kept]
        return minimize(cost, equal, (equal,), jac=True, bounds=bounds).x

    weights = solve(np.ones(kinds, dtype=bool))
    kept = weights >= _LEAST_SHARE * weights.sum()
    return weights if kept.all() else solve(kept)
