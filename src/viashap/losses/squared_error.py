"""The squared error of one quantity or several."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from viashap.limits import MAX_OUTPUTS
from viashap.losses.base import Array, Finish, Loss, Scored, TrainingRows
from viashap.losses.intervals import check_table, error_bounds, error_table
from viashap.losses.target_cells import are_names, target_columns
from viashap.notices import ViaShapWarning, warn_user
from viashap.tables.inference import centre_and_scale

_TARGET_REACH = 200  # deviations; one wild target would otherwise be the whole of the squared error
_WILD_SHARE = 0.01  # more of the rows than this are no accident, however far out they lie
_PLACEHOLDER_REACH = 1e6  # deviations; such a target is no measurement, and tells at most a direction
_CHECKED_ROWS = 5000
_LARGE_COUNT = 200
_ROUNDING = 1e-3  # deviations below 0, which are not yet a negative prediction


@dataclass(frozen=True)
class SquaredError(Loss):
    """Models learn (y − centre) / scale."""

    names: list[str]
    centre: np.ndarray
    scale: np.ndarray
    has_names: bool = False
    positive_loss: str | None = None  # if the one target is never negative, the loss with a log link that suits it
    errors: np.ndarray | None = None  # of the one target in deviations, by the score

    kind = "squared_error"
    classes = None

    def __post_init__(self) -> None:
        is_shaped = self.centre.shape == self.scale.shape == (self.outputs,) and 1 <= self.outputs <= MAX_OUTPUTS
        if not (is_shaped and are_names(self.names)):
            raise ValueError("its list of targets is impossible")
        check_table(self.errors)

    @classmethod
    def fit(cls, y: Any, weights: np.ndarray) -> Self:
        numbers, names = target_columns(y, len(weights), "y")
        if numbers.shape[1] > MAX_OUTPUTS:
            raise ValueError(
                f"y has {numbers.shape[1]:,} targets, and the limit is {MAX_OUTPUTS:,}. Fit several models."
            )
        plain = ["y"] if numbers.shape[1] == 1 else [f"y{i}" for i in range(numbers.shape[1])]
        used = weights > 0
        columns = zip(numbers[used].T, names or plain, strict=True)
        centre, scale = np.transpose([_typical(values, weights[used], name) for values, name in columns])
        return cls(names or plain, centre, scale, names is not None, _positive_loss(numbers[used]))

    @property
    def output_names(self) -> list[str]:
        return self.names

    @property
    def description(self) -> dict[str, Any]:
        return {"classes": None, "output_names": self.names, "unit": "target units"}

    @property
    def target_names(self) -> list[str]:
        return self.names if self.has_names else []

    @property
    def curvature_unit(self) -> float:
        return 2 / self.outputs

    @property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scale, self.centre

    @property
    def predicts_mean(self) -> bool:
        return True

    def read(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """(rows, targets) in their own units, and in the model's order."""
        numbers, names = target_columns(y, n_rows, argument)
        if numbers.shape[1] != self.outputs:
            raise ValueError(f"{argument} has {numbers.shape[1]} targets, but the model has {self.outputs}.")
        if self.has_names and names is not None and self.outputs > 1:
            if set(names) != set(self.names):
                raise ValueError(f"{argument} has the targets {names}, but the model has {self.names}.")
            return numbers[:, [names.index(name) for name in self.names]]
        return numbers

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = (self.read(y, n_rows, argument) - self.centre) / np.where(self.scale > 0, self.scale, np.inf)
        reach = np.where(np.abs(scaled) > _PLACEHOLDER_REACH, 1, _TARGET_REACH)
        return scaled.clip(-reach, reach).astype(np.float32)

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.zeros(self.outputs)

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        return ((scores - y) ** 2).mean(-1)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (scores - y) * (2 / self.outputs), np.full_like(scores, 2 / self.outputs)

    def link(self, scores: Array, xp: Any = np) -> Array:
        return scores

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        if self.positive_loss is not None and self.scale[0] > 0:
            share = np.mean(training(_CHECKED_ROWS).scores + self.centre / self.scale < -_ROUNDING)
            if share:
                message = (
                    f"The target {self.names[0]!r} is never negative, but {100 * share:.2g}% of the training rows get "
                    "a negative prediction."
                )
                advice = f"Use {{{self.positive_loss}}}, whose predictions are positive."
                warn_user(ViaShapWarning(message, advice, parameter="loss"))
        return Finish(self._with_errors(held_out), *self.units)

    def interval(self, predictions: np.ndarray, coverage: float) -> np.ndarray | None:
        if self.errors is None:
            return None
        scores = (predictions - self.centre) / np.where(self.scale > 0, self.scale, np.inf)
        errors = error_bounds(self.errors, scores, coverage)
        bounds = (predictions[:, None] + errors * self.scale).clip(min=0 if self.positive_loss else None)
        if self.predicts_mean:
            bounds = np.stack([np.minimum(bounds[:, 0], predictions), np.maximum(bounds[:, 1], predictions)], 1)
        return bounds

    def _with_errors(self, held_out: Scored) -> Self:
        if self.outputs > 1:
            return self
        scores = held_out.scores[:, 0]
        return replace(self, errors=error_table(scores, held_out.y[:, 0] - scores, held_out.weight))


def _positive_loss(numbers: np.ndarray) -> str | None:
    if numbers.shape[1] > 1 or numbers.min() < 0:
        return None
    # Whole numbers that are mostly large are likelier prices than counts.
    if (numbers % 1 == 0).all() and np.median(numbers[numbers > 0] if numbers.any() else 0) < _LARGE_COUNT:
        return "poisson"
    return "gamma" if numbers.min() > 0 else "tweedie"


def _typical(values: np.ndarray, weights: np.ndarray, name: str) -> tuple[float, float]:
    """A target's centre and scale. A constant has nothing to explain: a scale of 0 makes every value 0."""
    centre, scale, low, high = centre_and_scale(values, weights)
    if low == high:
        return centre, 0.0
    is_wild = np.abs(values / 2 - centre / 2) / _TARGET_REACH > scale / 2
    if is_wild.sum() > 1 and weights[is_wild].sum() > _WILD_SHARE * weights.sum():
        largest = np.abs(values).max()  # the unit, so that no square overflows
        mean = np.average(values / largest, weights=weights)
        return mean * largest, np.sqrt(np.average((values / largest - mean) ** 2, weights=weights)) * largest
    if is_wild.any():
        warn_user(
            f"The target {name!r} is over {_TARGET_REACH} deviations from its usual values in {is_wild.sum():,} rows, "
            f"such as {values[is_wild][0]:g}. They are capped in training, so predictions leave out most of their "
            "effect. Correct them, or fit a transformed target.",
            parameter="y",
        )
    return centre, scale
