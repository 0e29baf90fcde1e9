"""A penalised GLM under any loss, by Newton's method.

It minimises

    Σ_rows weight · loss(start + x·w, y)  +  ½ Σ_features penalty · w²

1. Find each row's gradient and curvature at the present scores.
2. For each output, solve (Xᵀ diag(curvature) X + diag(penalty)) step = −gradient in w.
3. Halve the step until the objective falls, and stop when it falls by next to nothing.

A weight that must keep a sign is held at 0 where a step would take it the wrong way.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from viashap.fitting.linear.features import Design
from viashap.fitting.ranks import Ranks
from viashap.losses.base import Loss

_HALVINGS = 20  # under a log link, the first steps can be too long by many powers of two
_CONVERGED = 1e-5  # the share of the objective that a step must gain for another to follow
_SMALL_GAIN = 0.05  # after a step that gains less, the curvature has hardly changed, and is not found again
_JITTER = 1e-9  # of the diagonal, so that rounding cannot make the matrix indefinite


class Parabola(NamedTuple):
    """The loss, to second order around some weights. Each output is taken apart from the others."""

    centre: np.ndarray  # (features, O)
    gradient: np.ndarray  # (features, O)
    grams: np.ndarray  # (O, features, features)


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

    def take(self, is_taken: np.ndarray) -> Self:
        rows = np.flatnonzero(is_taken)
        design = self.design.take(rows)
        return replace(self, design=design, y=self.y[rows], weight=self.weight[rows], start=self.start[rows])

    def solve(
        self, penalty: np.ndarray, weights: np.ndarray, steps: int, grams: np.ndarray | None = None
    ) -> np.ndarray:
        """At most `steps` from the given `weights`. With `grams`, those stand in for the curvature at every step."""
        cost = self._cost(penalty, weights)
        has_fixed_grams = grams is not None
        for _ in range(steps):
            parabola = self.parabola(weights, grams)
            step = self.lowest_point(parabola, penalty) - weights
            for halvings in range(_HALVINGS):
                moved = weights + step / 2**halvings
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
            if not has_fixed_grams:
                grams = parabola.grams if gain < _SMALL_GAIN * abs(cost) else None
        return weights

    def parabola(self, weights: np.ndarray, grams: np.ndarray | None = None) -> Parabola:
        gradient, curvature = self.loss.derivatives(self.start + self.design.times(weights), self.y)
        gradient = self.ranks.add_up(self.design.transposed_times(gradient * self.weight[:, None]))
        if grams is None:
            grams = self.ranks.add_up(np.array([self.design.gram(each * self.weight) for each in curvature.T]))
        return Parabola(weights, gradient, grams)

    def lowest_point(self, parabola: Parabola, penalty: np.ndarray) -> np.ndarray:
        """Of the parabola plus the penalty. Its centre must be 0 where the penalty is infinite."""
        lowest = np.zeros_like(parabola.centre)
        for output, gram in enumerate(parabola.grams):
            centre = parabola.centre[:, output]
            gradient = parabola.gradient[:, output]
            is_free = np.isfinite(penalty) & ~((centre == 0) & (gradient * self.signs > 0))
            jitter = _JITTER * (1 + gram.diagonal().max())
            while is_free.any():
                free = np.flatnonzero(is_free)
                matrix = gram[free][:, free]
                matrix[np.diag_indices(len(free))] += penalty[free] + jitter
                right = gram[free] @ centre + jitter * centre[free] - gradient[free]
                solution = cho_solve(cho_factor(matrix, overwrite_a=True, check_finite=False), right)
                has_wrong_sign = solution * self.signs[free] < 0
                if not has_wrong_sign.any():
                    lowest[free, output] = solution
                    break
                is_free[free[has_wrong_sign]] = False
        return lowest

    def _cost(self, penalty: np.ndarray, weights: np.ndarray) -> float:
        with np.errstate(all="ignore"):  # a step that overflows is halved
            total = self.loss.value(self.start + self.design.times(weights), self.y) @ self.weight
        is_used = np.isfinite(penalty)
        return float(
            self.ranks.add_up(np.array([total]))[0] + penalty[is_used] @ np.square(weights[is_used]).sum(1) / 2
        )
