"""The pinball loss, whose best prediction is a quantile of the target."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from viashap.losses.base import Array, Finish, NewTargets, Scored, TrainingRows
from viashap.losses.intervals import effective_rows, weighted_quantiles
from viashap.losses.squared_error import Scaling, SquaredError, read_targets
from viashap.losses.wild_rows import WildPolicy
from viashap.tables.inference import centre_and_scale

# These two are in units of the spread of the targets near the quantile.
_CORNER = 0.002  # The loss's corner is rounded over this width, so that it has a gradient everywhere.
_NEAR = 0.05  # Smaller errors all have about one curvature, or a row that is met exactly would freeze its leaf.

# That spread is read from targets near the quantile: this share of the way to the nearer end, and as far again inward.
_NEIGHBOURHOOD = 0.8
# Trees take steps of about a scale, and must still reach the quantiles of rows far from that neighbourhood. So nearly
# all targets lie within this many scales.
_REACH = 100
_REACHED_SHARE = 0.98
_LEAST_FINENESS = 1e-3  # A finer corner would be lost in the rounding of float32 scores.

_FEWEST_ROWS = 20  # on the rarer side of the quantile, for held-out rows to place it
_CHECKED_ROWS = 5000  # These are enough to see whether rows tie at an end of the range.
_LIMIT_SHARE = 0.01  # If so many do, that end is a limit, such as a policy's, which no trend will pass.


@dataclass(frozen=True)
class Pinball(SquaredError):
    """The raw score is the quantile. One outside the targets' range is wrong, so the prediction stops at its ends."""

    q: float = 0.5
    bounds: np.ndarray | None = None
    fineness: float = 1.0  # the spread of the targets near the quantile, in units of the scale

    kind = "quantile"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (0 < self.q < 1 and 0 < self.fineness <= 1):
            raise ValueError("its quantile is impossible")

    @classmethod
    def at(cls, q: float, y: Any, weights: np.ndarray) -> "Pinball":
        numbers, names = read_targets(y, len(weights))
        numbers = numbers[weights > 0]
        scalings = []
        fineness = 1.0
        for values in numbers.T:
            scaling, spread = _scaling_and_spread(values, weights[weights > 0], q)
            scalings.append(scaling)
            if spread < fineness * scaling.scale:
                fineness = max(float(spread / scaling.scale), _LEAST_FINENESS)
        bounds = np.array([numbers.min(0), numbers.max(0)])
        return replace(cls.scaled_by(scalings, numbers, names), q=q, bounds=bounds, fineness=fineness)

    @property
    def curvature_unit(self) -> float:
        return 1 / self.outputs

    def for_update(self, y: Any, weights: np.ndarray, policy: WildPolicy) -> NewTargets:
        """No target is wild for a quantile, and the bounds widen to hold the new ones."""
        numbers = self.read(y, len(weights))
        if self.bounds is None:
            return NewTargets(self, self._encoded(numbers))
        known = np.vstack([self.bounds, numbers[weights > 0]])
        return NewTargets(replace(self, bounds=np.array([known.min(0), known.max(0)])), self._encoded(numbers))

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.quantile(y, self.q, axis=0, weights=weight, method="inverted_cdf")

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        """Twice the pinball loss, which at the median is the absolute error."""
        errors = y - scores
        return (xp.sqrt(errors**2 + (_CORNER * self.fineness) ** 2) + (2 * self.q - 1) * errors).mean(-1)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true curvature is all at the corner. This one makes a step as long as the errors that call for it."""
        errors = y - scores
        gradient = (1 - 2 * self.q - errors / np.sqrt(errors**2 + (_CORNER * self.fineness) ** 2)) / self.outputs
        slope = np.where(errors > 0, self.q, 1 - self.q).astype(errors.dtype)
        curvature = slope / ((np.abs(errors) + _NEAR * self.fineness) * self.outputs)
        return gradient, curvature

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The shift puts a share q of the held-out targets below their predictions."""
        may_leave_range = held_out.is_forward or held_out.has_time or held_out.has_offset
        bounds = self._lasting_bounds(training(_CHECKED_ROWS)) if may_leave_range else self.bounds
        assert bounds is not None
        shift = self._held_out_lean(held_out)
        if held_out.is_forward:
            # The model has since learned from that period, and the next one need not lean the same way.
            shift = np.zeros(self.outputs)
        least, most = self._in_deviations(bounds - self.centre)
        predicted = held_out._replace(scores=(held_out.scores + shift).clip(least, most))
        loss = replace(self._with_errors(predicted), bounds=bounds)
        return Finish(loss, self.scale, self.centre + shift * self.scale)

    def _mirrored(self, errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Errors around a quantile lie mostly on one side, so only their lean is turned round."""
        lean = weighted_quantiles(errors, weight, np.array([self.q]))
        return errors - 2 * lean

    def _held_out_lean(self, held_out: Scored) -> np.ndarray:
        """(O,): the q-quantile of the errors, which is 0 for a model that is right."""
        if effective_rows(held_out.weight) * min(self.q, 1 - self.q) < _FEWEST_ROWS:
            return np.zeros(self.outputs)
        errors = held_out.y - held_out.scores
        return np.concatenate([weighted_quantiles(each, held_out.weight, np.array([self.q])) for each in errors.T])

    def _lasting_bounds(self, rows: Scored) -> np.ndarray:
        """A trend or an offset may carry new targets past the fit's range, but not past a limit, nor across 0."""
        assert self.bounds is not None
        least, most = self.bounds
        ends = self.encode(self.bounds, n_rows=2)
        is_limit = [(rows.y == end).sum(0) > max(1, _LIMIT_SHARE * len(rows.y)) for end in ends]
        free = [np.where(least >= 0, 0, -np.inf), np.where(most <= 0, 0, np.inf)]
        return np.where(is_limit, self.bounds, free)


def _scaling_and_spread(values: np.ndarray, weights: np.ndarray, q: float) -> tuple[Scaling, float]:
    """Both follow the spread of the targets near the quantile, which for a normal target is the deviation.

    A skewed cost's own deviation comes from its far tail, and can be thousands of times its low quantiles.
    """
    mean, deviation, low, high = centre_and_scale(values, weights)
    if low == high:
        return Scaling(mean, 0.0), 0.0
    half_width = _NEIGHBOURHOOD * min(q, 1 - q)
    levels = np.array([q - half_width, q, q + half_width])
    below, centre, above = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    half_distances = np.abs(values / 2 - centre / 2)  # Halves of huge targets cannot overflow.
    if above > below:
        half_spread = (above / 2 - below / 2) / (ndtri(levels[2]) - ndtri(levels[0]))
    else:  # The quantile lies among many equal targets, such as costs of 0. The nearest tenth of the others stands in.
        half_spread = np.quantile(half_distances[half_distances > 0], 0.1)
    half_reached = np.quantile(half_distances, _REACHED_SHARE, weights=weights, method="inverted_cdf")
    scale = min(deviation, 2 * max(half_spread, half_reached / _REACH))
    return Scaling(centre, scale), 2 * half_spread
