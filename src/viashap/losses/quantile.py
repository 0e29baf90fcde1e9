"""The pinball loss, whose best prediction is a quantile of the target."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viashap.losses.base import Array, Finish, Scored, TrainingRows
from viashap.losses.intervals import effective_rows, weighted_quantiles
from viashap.losses.squared_error import Scaling, SquaredError, read_targets
from viashap.tables.inference import centre_and_scale

# These two are in units of the scale.
_CORNER = 0.002  # The loss's corner is rounded over this width, so that it has a gradient everywhere.
_NEAR = 0.05  # Smaller errors all have about one curvature, or a row that is met exactly would freeze its leaf.

_FEWEST_ROWS = 20  # on the rarer side of the quantile, for held-out rows to place it
_LIMIT_SHARE = 0.01  # If this many rows tie at an end of the range, that end is a limit, such as a policy's.


@dataclass(frozen=True)
class Pinball(SquaredError):
    """The raw score is the quantile. One outside the targets' range is wrong, so the prediction stops at its ends."""

    q: float = 0.5
    bounds: np.ndarray | None = None

    kind = "quantile"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.q < 1:
            raise ValueError("its quantile is impossible")

    @classmethod
    def at(cls, q: float, y: Any, weights: np.ndarray) -> "Pinball":
        numbers, names = read_targets(y, len(weights))
        numbers = numbers[weights > 0]
        scalings = [_scaling(values, weights[weights > 0], q) for values in numbers.T]
        bounds = np.array([numbers.min(0), numbers.max(0)])
        return replace(cls.scaled_by(scalings, numbers, names), q=q, bounds=bounds)

    @property
    def curvature_unit(self) -> float:
        return 1 / self.outputs

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.quantile(y, self.q, axis=0, weights=weight, method="inverted_cdf")

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        """Twice the pinball loss, which at the median is the absolute error."""
        errors = y - scores
        return (xp.sqrt(errors**2 + _CORNER**2) + (2 * self.q - 1) * errors).mean(-1)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true curvature is all at the corner. This one makes a step as long as the errors that call for it."""
        errors = y - scores
        gradient = (1 - 2 * self.q - errors / np.sqrt(errors**2 + _CORNER**2)) / self.outputs
        slope = np.where(errors > 0, self.q, 1 - self.q).astype(errors.dtype)
        curvature = slope / ((np.abs(errors) + _NEAR) * self.outputs)
        return gradient, curvature

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The shift puts a share q of the held-out targets below their predictions."""
        shift = np.zeros(self.outputs)
        if len(held_out.y) and effective_rows(held_out.weight) * min(self.q, 1 - self.q) >= _FEWEST_ROWS:
            errors = (held_out.y - held_out.scores).T
            shift = np.concatenate([weighted_quantiles(each, held_out.weight, np.array([self.q])) for each in errors])
        loss = self._with_errors(held_out._replace(scores=held_out.scores + shift))
        return Finish(loss, self.scale, self.centre + shift * self.scale)


def _scaling(values: np.ndarray, weights: np.ndarray, q: float) -> Scaling:
    centre, deviation, low, high = centre_and_scale(values, weights)
    if low == high:
        return Scaling(centre, 0.0)
    return Scaling(centre, deviation)
