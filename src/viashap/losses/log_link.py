"""The Poisson, Tweedie and gamma losses: the raw score is the log of a rate, and a row expects exposure × rate."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from viashap.losses.base import Array, Finish, Loss, Scored, TrainingRows
from viashap.losses.intervals import check_table, error_bounds, error_table
from viashap.losses.target_cells import TargetError, are_names, check_exposure, target_columns
from viashap.notices import InputError

LOG_RATE, LOG_MEAN = "log rate", "log mean"

_REACH = 30.0  # of a log rate from the overall one. Beyond it, float32 could overflow
_LEAST_SPREAD, _MOST_SPREAD = 1e-6, 1.0
_TINY = 1e-30
_MOST_BALANCED_ROWS = 2_000_000


class Exposed(NamedTuple):
    """A target with each row's exposure. It may stand wherever `LogLink` takes `y`."""

    y: Any
    exposure: Any


@dataclass(frozen=True)
class LogLink(Loss):
    """Half the Tweedie deviance of a row's rate, times its exposure. That is the law of a total over that exposure.

    An encoded row is its target and its exposure, in units that make the mean of each 1. Models learn the log of the
    rate over the overall rate, divided by `spread`. A report takes the target from `read`, looks for the exposure in
    the column `exposure_name`, and compares the target with `predict(X, exposure)`.
    """

    name: str | None  # of the column that held the target
    exposure_name: str | None  # None if the fit had no exposure
    power: float
    mean_target: float
    mean_exposure: float
    spread: float
    dispersion: float  # the loss is divided by it, and is then about a log likelihood
    errors: np.ndarray | None = None  # the target over its prediction, by the log of the prediction

    kind = "log_link"
    classes = None

    def __post_init__(self) -> None:
        sizes = np.array([self.mean_target, self.mean_exposure, self.spread, self.dispersion], dtype=float)
        if not (1 <= self.power <= 2 and np.isfinite(sizes).all() and sizes.min() > 0):
            raise ValueError("its power or its scales are impossible")
        if not are_names([each for each in (self.name, self.exposure_name) if each is not None]):
            raise ValueError("its list of targets is impossible")
        check_table(self.errors)

    @classmethod
    def fit(cls, power: float, y: Any, weights: np.ndarray) -> "LogLink":
        target, name = read_target(y, len(weights), "y", power)
        exposure, exposure_name = _read_exposure(y, len(weights), "y")
        mean_target, mean_exposure = (float(each @ (weights / weights.sum())) for each in (target, exposure))
        if not mean_target:
            raise InputError("y is 0 in every row that has a weight, so there is no rate to learn.", parameter="y")
        # Pearson's estimate, under the overall rate.
        dispersion = np.average((target / mean_target - exposure / mean_exposure) ** 2, weights=weights)
        spread = float(np.clip(np.sqrt(dispersion), _LEAST_SPREAD, _MOST_SPREAD))
        return cls(name, exposure_name, power, mean_target, mean_exposure, spread, max(float(dispersion), spread**2))

    @property
    def title(self) -> str:
        """The loss's name in a sentence."""
        return {1.0: "Poisson", 2.0: "gamma"}.get(self.power, "Tweedie")

    @property
    def output_names(self) -> list[str]:
        return [self.name or "y"]

    @property
    def description(self) -> dict[str, Any]:
        unit = LOG_MEAN if self.exposure_name is None else LOG_RATE
        return {"classes": None, "output_names": self.output_names, "unit": unit}

    @property
    def target_names(self) -> list[str]:
        return [self.name] if self.name else []

    @property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array([self.spread]), np.log([self.mean_target]) - np.log(self.mean_exposure)

    def read(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """(rows, 1): the target as given, and not divided by the exposure."""
        return read_target(y, n_rows, argument, self.power)[0][:, None]

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        target, exposure = self.read(y, n_rows, argument)[:, 0], _read_exposure(y, n_rows, argument)[0]
        encoded = np.stack([target / self.mean_target, exposure / self.mean_exposure], 1)
        return encoded.clip([0, _TINY], np.exp(_REACH)).astype(np.float32)

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        target, exposure = weight.astype(float) @ y
        return np.log([max(target, _TINY) / exposure]) / self.spread

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        if xp is np and self.spread < _MOST_SPREAD:  # the terms of a small deviance cancel, past float32's digits
            scores, y = scores.astype(float), y.astype(float)
        return half_deviance(self.power, scores[..., 0] * self.spread, y, xp) / self.dispersion

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = deviance_derivatives(self.power, scores * self.spread, y)
        return gradient * (self.spread / self.dispersion), curvature * (self.spread**2 / self.dispersion)

    def link(self, scores: Array, xp: Any = np) -> Array:
        return exponential(scores, xp)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The shift makes the training rows' predictions add up to their total, as a tariff's must."""
        scores, y, weight, _ = training(_MOST_BALANCED_ROWS)
        rates = np.exp(scores[:, 0] * self.spread)
        balance = np.log(max(weight @ y[:, 0], _TINY) / (weight @ (y[:, 1] * rates)))
        (scale, shift), (target, exposure) = self.units, held_out.y.astype(float).T
        log_expected = held_out.scores[:, 0] * self.spread + balance + np.log(exposure)
        errors = error_table(log_expected + np.log(self.mean_target), target / np.exp(log_expected), held_out.weight)
        return Finish(replace(self, errors=errors), scale, shift + balance)

    def interval(self, predictions: np.ndarray, coverage: float) -> np.ndarray | None:
        if self.errors is None:
            return None
        ratios = error_bounds(self.errors, np.log(predictions.clip(min=np.finfo(float).tiny)), coverage)
        return predictions[:, None] * ratios.clip([0, 1], [1, np.inf])


def exponential(scores: Array, xp: Any = np) -> Array:
    return xp.exp(scores.clip(max=700 if scores.itemsize == 8 else 80))


def half_deviance(power: float, log_rate: Array, y: Array, xp: Any) -> Array:
    """(..., B), from `y` (B, 2) of targets and exposures."""
    target, exposure, log_rate = y[:, 0], y[:, 1], log_rate.clip(-_REACH, _REACH)
    observed = xp.log(target.clip(min=_TINY)) - xp.log(exposure)
    if power == 1:
        return target * (observed - log_rate - 1) + exposure * xp.exp(log_rate)
    if power == 2:
        return exposure * (log_rate - observed - 1) + target * xp.exp(-log_rate)
    low, high = power - 1, 2 - power
    least = target * xp.exp(-low * observed) / (low * high)
    return target * xp.exp(-low * log_rate) / low + exposure * xp.exp(high * log_rate) / high - least


def deviance_derivatives(power: float, log_rate: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of `half_deviance` in `log_rate` (B, 1)."""
    log_rate = log_rate.clip(-_REACH, _REACH)
    observed = y[:, :1] if power == 1 else y[:, :1] * np.exp((1 - power) * log_rate)
    expected = y[:, 1:2] if power == 2 else y[:, 1:2] * np.exp((2 - power) * log_rate)
    return expected - observed, expected if power == 1 else (2 - power) * expected + (power - 1) * observed


def read_target(y: Any, n_rows: int, argument: str, power: float) -> tuple[np.ndarray, str | None]:
    """The numbers (rows,), all within the range of the loss, and their column's name."""
    numbers, names = target_columns(y.y if isinstance(y, Exposed) else y, n_rows, argument)
    if numbers.shape[1] > 1:
        raise InputError(
            f"{argument} has {numbers.shape[1]} targets, and a loss with a log link takes one. Fit a model for each.",
            parameter=argument,
        )
    target = numbers[:, 0]
    if (wrong := np.flatnonzero(target <= 0 if power == 2 else target < 0)).size:
        row, name = int(wrong[0]), names[0] if names else None
        problem, advice = (
            ("is negative, and this loss takes none below 0.", "Correct such rows, or use {squared_error}.")
            if target[row] < 0
            else ("is not above 0, as the gamma loss needs.", "Leave out the rows of 0, or use {tweedie}.")
        )
        raise TargetError(argument, row, target[row], problem, advice, name)
    return target, names[0] if names else None


def _read_exposure(y: Any, n_rows: int, argument: str) -> tuple[np.ndarray, str | None]:
    if not isinstance(y, Exposed):
        return np.ones(n_rows), None
    return check_exposure(y.exposure, n_rows, argument.replace("y", "exposure", 1))
