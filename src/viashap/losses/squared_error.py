"""The squared error of one quantity or several."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from viashap.limits import MAX_OUTPUTS
from viashap.losses.base import Array, Decoded, Finish, Loss, NewTargets, Scored, TrainingRows
from viashap.losses.intervals import ErrorTable, check_table, error_bounds, error_table, forward_error_table
from viashap.losses.target_cells import are_names, target_columns
from viashap.losses.wild_rows import DEFAULT_POLICY, WildPolicy, WildRows, treatment_of
from viashap.notices import ViaShapWarning, warn_user
from viashap.tables.inference import centre_and_scale

# If a target lies this many deviations from the usual ones, their deviation is too small a unit to train in.
_TARGET_REACH = 200
# With targets this many deviations out, training that stops early falls short of their total.
_HEAVY_TAIL = 10
_MOST_BALANCED_ROWS = 2_000_000  # More rows would cost time, and would hardly move the total.
# Rows with this share of the distance from the median move the mean by three times the others' own distance.
_WILD_SHARE_OF_DISTANCE = 0.75
_LARGEST_ENCODED = 1e6  # in deviations. Its square leaves float32 room for sums.

_CHECKED_ROWS = 5000  # These show a share of negative predictions as small as 0.1%.
_LARGE_COUNT = 200  # Whole numbers that are mostly larger are likelier prices than counts.
_ROUNDING = 1e-3  # A prediction this many deviations below 0 is not yet negative.


class Scaling(NamedTuple):
    """How one target is brought to the size that models learn."""

    centre: float
    scale: float  # A constant has nothing to explain, and a scale of 0 makes every value 0.
    least: float = -np.inf  # Targets are capped at these two in training.
    most: float = np.inf
    loading: float = 0.0  # the mean of what the caps take off, which every prediction gets back
    has_heavy_tail: bool = False


@dataclass(frozen=True)
class SquaredError(Loss):
    """Models learn (y − centre) / scale."""

    names: list[str]
    centre: np.ndarray
    scale: np.ndarray
    has_names: bool = False
    positive_loss: str | None = None  # if the one target is never negative, the loss with a log link that suits it
    errors: np.ndarray | None = None  # of the one target in deviations, by the score
    most_coverage: float = 1.0  # that `errors` can back
    caps: np.ndarray | None = None  # (2, O): the least and the most that training takes as they are
    loading: np.ndarray | None = None  # (O,): the mean of what the caps took off
    has_heavy_tail: bool = False  # whether any target has one

    kind = "squared_error"
    classes = None

    def __post_init__(self) -> None:
        is_shaped = self.centre.shape == self.scale.shape == (self.outputs,) and 1 <= self.outputs <= MAX_OUTPUTS
        if not (is_shaped and are_names(self.names)):
            raise ValueError("its list of targets is impossible")
        for ends in (self.caps, self.bounds):
            if ends is not None and not (ends.shape == (2, self.outputs) and (ends[0] <= ends[1]).all()):
                raise ValueError("the range of its targets is impossible")
        if self.loading is not None and self.loading.shape != (self.outputs,):
            raise ValueError("its loading is impossible")
        check_table(ErrorTable(self.errors, self.most_coverage))

    @classmethod
    def fit(cls, y: Any, weights: np.ndarray, policy: WildPolicy = DEFAULT_POLICY) -> Self:
        numbers, names = read_targets(y, len(weights))
        scalings = []
        for position, values in enumerate(numbers.T):
            name = None if names is None else names[position]
            scalings.append(_scaling(values, weights, policy, name))
        return cls.scaled_by(scalings, numbers[weights > 0], names)

    @classmethod
    def scaled_by(cls, scalings: list[Scaling], numbers: np.ndarray, names: list[str] | None) -> Self:
        """The loss of the targets `numbers` (rows, O)."""
        plain_names = ["y"] if len(scalings) == 1 else [f"y{i}" for i in range(len(scalings))]
        centre, scale, least, most, loading, has_heavy_tail = np.array(scalings).T
        return cls(
            names=names or plain_names,
            centre=centre,
            scale=scale,
            has_names=names is not None,
            positive_loss=_positive_loss(numbers),
            caps=np.array([least, most]),
            loading=loading,
            has_heavy_tail=bool(has_heavy_tail.any()),
        )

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
        numbers = self.read(y, n_rows, argument)
        if self.caps is not None:
            numbers = numbers.clip(*self.caps)
        return self._encoded(numbers)

    def for_update(self, y: Any, weights: np.ndarray, policy: WildPolicy) -> NewTargets:
        columns = []
        for values, name in zip(self.read(y, len(weights)).T, self.names, strict=True):
            scaling = _scaling(values, weights, policy, name if self.has_names else None)
            columns.append(values.clip(scaling.least, scaling.most) + scaling.loading)
        return NewTargets(self, self._encoded(np.stack(columns, 1)))

    def decode(self, y: np.ndarray) -> Decoded:
        return Decoded(y * self.scale + self.centre, None)

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.average(y, axis=0, weights=weight.astype(float))

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        return ((scores - y) ** 2).mean(-1)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (scores - y) * (2 / self.outputs), np.full_like(scores, 2 / self.outputs)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The shift keeps the total: it gives back what the caps took off, and what training missed of a heavy tail."""
        loading = np.zeros(self.outputs) if self.loading is None else self.loading
        if self.has_heavy_tail:
            rows = training(_MOST_BALANCED_ROWS)
            loading = loading + self.scale * np.average(rows.y - rows.scores, axis=0, weights=rows.weight)
        shift = self.centre + loading
        self._warn_of_negative_predictions(training, shift)
        loaded = held_out._replace(scores=held_out.scores + self._in_deviations(loading))
        return Finish(self._with_errors(loaded), self.scale, shift)

    def link(self, scores: Array, xp: Any = np) -> Array:
        return scores

    def interval(self, predictions: np.ndarray, coverage: float) -> np.ndarray | None:
        if self.errors is None:
            return None
        scores = self._in_deviations(predictions - self.centre)
        errors = error_bounds(ErrorTable(self.errors, self.most_coverage), scores, coverage)
        ends = predictions[:, None] + errors * self.scale
        if self.positive_loss is not None:
            ends = ends.clip(min=0)
        if self.q is not None:  # A quantile may well lie outside a narrow interval.
            return ends
        return np.stack([np.minimum(ends[:, 0], predictions), np.maximum(ends[:, 1], predictions)], 1)

    def _encoded(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            deviations = self._in_deviations(numbers - self.centre)
        return deviations.clip(-_LARGEST_ENCODED, _LARGEST_ENCODED).astype(np.float32)

    def _in_deviations(self, differences: np.ndarray) -> np.ndarray:
        """0 for a constant target."""
        return differences / np.where(self.scale > 0, self.scale, np.inf)

    def _with_errors(self, held_out: Scored) -> Self:
        if self.outputs > 1:
            return self
        scores = held_out.scores[:, 0]
        errors = held_out.y[:, 0] - scores
        if held_out.is_forward and len(errors):
            table = forward_error_table(scores, errors, self._mirrored(errors, held_out.weight), held_out.weight)
        else:
            table = error_table(scores, errors, held_out.weight)
        return replace(self, errors=table.lines, most_coverage=table.most_coverage)

    def _mirrored(self, errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The errors of a period that leans the other way."""
        return -errors

    def _warn_of_negative_predictions(self, training: TrainingRows, shift: np.ndarray) -> None:
        if self.positive_loss is None or self.scale[0] == 0:
            return
        share = np.mean(training(_CHECKED_ROWS).scores + shift / self.scale < -_ROUNDING)
        if share:
            message = (
                f"The target {self.names[0]!r} is never negative, but {100 * share:.2g}% of the training rows get a "
                "negative prediction."
            )
            advice = f"Use {{{self.positive_loss}}}, whose predictions are positive."
            warn_user(ViaShapWarning(message, advice, parameter="loss"))


def read_targets(y: Any, n_rows: int) -> tuple[np.ndarray, list[str] | None]:
    """(rows, targets) to fit a loss to, and their names if they have any."""
    numbers, names = target_columns(y, n_rows, "y")
    if numbers.shape[1] > MAX_OUTPUTS:
        raise ValueError(f"y has {numbers.shape[1]:,} targets, and the limit is {MAX_OUTPUTS:,}. Fit several models.")
    return numbers, names


def _positive_loss(numbers: np.ndarray) -> str | None:
    if numbers.shape[1] > 1 or numbers.min() < 0:
        return None
    usual_size = np.median(numbers[numbers > 0]) if numbers.any() else 0
    if (numbers % 1 == 0).all() and usual_size < _LARGE_COUNT:
        return "poisson"
    return "gamma" if numbers.min() > 0 else "tweedie"


def _scaling(values: np.ndarray, weights: np.ndarray, policy: WildPolicy, name: str | None) -> Scaling:
    treatment = treatment_of(_wild_rows(values, weights), policy, values, weights, name)
    is_used = weights > 0
    if treatment.usual is None:
        return _plain_scaling(values[is_used], weights[is_used])
    least = values[treatment.usual].min()
    most = values[treatment.usual].max()
    capped = values.clip(least, most)
    loading = (values - capped) @ (weights / weights.sum()) if treatment.is_loaded else 0.0
    return _plain_scaling(capped[is_used], weights[is_used])._replace(least=least, most=most, loading=loading)


def _wild_rows(values: np.ndarray, weights: np.ndarray) -> WildRows | None:
    """A target with a large offset, such as a 0 among timestamps, is wild only in its distance from the others."""
    by_size = WildRows.among(np.abs(values), weights)
    if by_size is not None and by_size.are_decisive:
        return by_size
    median = np.quantile(values[weights > 0], 0.5, method="lower")
    by_distance = WildRows.among(np.abs(values / 2 - median / 2), weights)
    if by_distance is None:
        return None
    return by_distance._replace(total="the total distance from the median", decisive_share=_WILD_SHARE_OF_DISTANCE)


def _plain_scaling(values: np.ndarray, weights: np.ndarray) -> Scaling:
    """Differences are of halves, and squares are of shares of the largest, so that no huge target overflows."""
    centre, scale, low, high = centre_and_scale(values, weights)
    if low == high:
        return Scaling(centre, 0.0)
    reach = np.abs(values / 2 - centre / 2).max() / (scale / 2)
    if reach > _TARGET_REACH:
        largest = np.abs(values).max()
        mean = np.average(values / largest, weights=weights)
        centre = mean * largest
        scale = np.sqrt(np.average((values / largest - mean) ** 2, weights=weights)) * largest
    # These caps spare every training row. They stop a wild validation row from judging the fit alone.
    least = min(values.min(), centre - _TARGET_REACH * scale)
    most = max(values.max(), centre + _TARGET_REACH * scale)
    return Scaling(centre, scale, least, most, has_heavy_tail=reach > _HEAVY_TAIL)
