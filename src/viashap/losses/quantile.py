"""The pinball loss, whose best prediction is a quantile of the target."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viashap.losses.base import Array, Finish, Scored, TrainingRows
from viashap.losses.intervals import weighted_quantiles
from viashap.losses.squared_error import SquaredError

# In deviations of the target. The loss's corner is rounded, so that it has a gradient everywhere.
_CORNER = 0.002
_NEAR = 0.05  # errors below this all have about one curvature, or a row that is met exactly would freeze its leaf
_FEWEST_ROWS = 20  # on the rarer side of the quantile, for held-out rows to place it


@dataclass(frozen=True)
class Pinball(SquaredError):
    q: float = 0.5

    kind = "quantile"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.q < 1:
            raise ValueError("its quantile is impossible")

    @classmethod
    def at(cls, q: float, y: Any, weights: np.ndarray) -> "Pinball":
        return replace(cls.fit(y, weights), q=q)

    @property
    def curvature_unit(self) -> float:
        return 1 / self.outputs

    @property
    def predicts_mean(self) -> bool:
        return False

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
        side = np.where(errors > 0, *np.array([self.q, 1 - self.q], errors.dtype))
        return gradient, side / ((np.abs(errors) + _NEAR) * self.outputs)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The shift puts a share q of the held-out targets below their predictions."""
        shift = np.zeros(self.outputs)
        if len(held_out.y) * min(self.q, 1 - self.q) >= _FEWEST_ROWS:
            errors = (held_out.y - held_out.scores).T
            shift = np.concatenate([weighted_quantiles(each, held_out.weight, np.array([self.q])) for each in errors])
        loss = self._with_errors(held_out._replace(scores=held_out.scores + shift))
        return Finish(loss, self.scale, self.centre + shift * self.scale)
