"""A penalised GLM under any loss, by Newton's method.

It minimises

    Σ_rows weight · loss(start + x·w, y)  +  ½ Σ_features penalty · w²

1. Find each row's gradient and curvature at the present scores.
2. For each output, solve (Xᵀ diag(curvature) X + diag(penalty)) step = −gradient in w.
3. Halve the step until the objective falls, and stop when it falls by next to nothing.

A weight that must keep a sign is held at 0 while the gradient pushes it the wrong way (Bertsekas, 1982).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from viashap.fitting.linear.features import Design
from viashap.fitting.ranks import Ranks
from viashap.losses.base import Loss

_HALVINGS = 20  # under a log link, the first steps can be too long by many powers of two
_CONVERGED = 1e-6  # the share of the objective that a step must gain for another to follow
_JITTER = 1e-9  # of the diagonal, so that rounding cannot make the matrix indefinite


@dataclass(frozen=True)
class Glm:
    """Weights are (features, O). A feature with an infinite penalty has a weight of 0."""

    design: Design
    y: np.ndarray
    weight: np.ndarray
    start: np.ndarray
    loss: Loss
    signs: np.ndarray  # (features,): 1 or −1 where a weight may not be negative or positive, else 0
    ranks: Ranks

    def solve(
        self, penalty: np.ndarray, weights: np.ndarray, steps: int, grams: list[np.ndarray] | None = None
    ) -> np.ndarray:
        """At most `steps` from the given `weights`. With `grams`, those stand in for the curvature at every step."""
        is_used = np.isfinite(penalty)
        penalty = np.where(is_used, penalty, 0)
        weights = weights * is_used[:, None]
        cost = self._cost(penalty, weights)
        for _ in range(steps):
            step = self._step(penalty, is_used, weights, grams or self.grams(weights))
            for halvings in range(_HALVINGS):
                moved = weights + step / 2**halvings
                moved[moved * self.signs[:, None] < 0] = 0
                lower = self._cost(penalty, moved)
                if lower <= cost:
                    break
            else:
                break
            gain = cost - lower
            weights = moved
            cost = lower
            if gain <= _CONVERGED * abs(cost):
                break
        return weights

    def grams(self, weights: np.ndarray, rows: np.ndarray | None = None) -> list[np.ndarray]:
        """For each output, the curvature of the loss in the weights, over all the rows or some of them."""
        design = self.design if rows is None else self.design.take(rows)
        own = slice(None) if rows is None else rows
        curvature = self.loss.derivatives(self.start[own] + design.times(weights), self.y[own])[1]
        return [self.ranks.add_up(design.gram(each * self.weight[own])) for each in curvature.T]

    def _step(
        self, penalty: np.ndarray, is_used: np.ndarray, weights: np.ndarray, grams: list[np.ndarray]
    ) -> np.ndarray:
        by_row = self.loss.derivatives(self.start + self.design.times(weights), self.y)[0] * self.weight[:, None]
        gradient = self.ranks.add_up(self.design.transposed_times(by_row)) + penalty[:, None] * weights
        step = np.zeros_like(weights)
        for output, gram in enumerate(grams):
            is_at_bound = (weights[:, output] == 0) & (gradient[:, output] * self.signs > 0)
            free = np.flatnonzero(is_used & ~is_at_bound)
            matrix = gram[np.ix_(free, free)]
            matrix[np.diag_indices(len(free))] += penalty[free] + _JITTER * (1 + gram.diagonal().max())
            step[free, output] = -cho_solve(cho_factor(matrix, overwrite_a=True), gradient[free, output])
        return step

    def _cost(self, penalty: np.ndarray, weights: np.ndarray) -> float:
        with np.errstate(all="ignore"):  # a step that overflows is halved
            total = self.loss.value(self.start + self.design.times(weights), self.y) @ self.weight
        return float(self.ranks.add_up(np.array([total]))[0] + penalty @ np.square(weights).sum(1) / 2)
