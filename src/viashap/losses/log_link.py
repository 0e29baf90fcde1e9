"""The Poisson, Tweedie and gamma losses: the raw score is the log of a rate, and a row expects exposure × rate."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from viashap.losses.base import Array, Decoded, Finish, Loss, NewTargets, Scored, TrainingRows
from viashap.losses.exposure import Exposed, exposure_at
from viashap.losses.intervals import ErrorTable, check_table, error_bounds, error_table, forward_error_table
from viashap.losses.target_cells import TargetError, are_names, check_exposure, target_columns
from viashap.losses.wild_rows import DEFAULT_POLICY, GAP, WildPolicy, WildRows, treatment_of
from viashap.notices import InputError
from viashap.tables.table import Table, as_table

LOG_RATE = "log rate"
LOG_MEAN = "log mean"

_REACH = 30.0  # of a log rate from the overall one. Beyond it, float32 could overflow.
_TINY = 1e-30  # It stands in for 0 under a logarithm, and float32 holds it.
# A target that varies little is magnified for training, as far as float32 can follow. No target is shrunk.
_LEAST_SPREAD = 1e-6
_MOST_SPREAD = 1.0
_MOST_BALANCED_ROWS = 2_000_000  # More rows would cost time, and would hardly move the total.


@dataclass(frozen=True)
class LogLink(Loss):
    """Half the Tweedie deviance of a row's rate, times its exposure. That is the law of a total over that exposure.

    An encoded row is its target and its exposure, in units that make the mean of each 1. Models learn the log of the
    rate over the overall rate, divided by `spread`.
    """

    name: str | None  # of the column that held the target
    exposure_name: str | None = field()
    power: float = field()
    mean_target: float
    mean_exposure: float
    spread: float
    dispersion: float  # The loss is divided by it, and is then about a log likelihood.
    errors: np.ndarray | None = None  # the target over its prediction, by the log of the prediction
    most_coverage: float = 1.0  # that `errors` can back
    cap: float = np.inf  # A larger target counts as this one in training.
    loading: float = 1.0  # The predictions are multiplied by this, to get back what the cap took off.
    exposure_position: int | None = None
    feature_count: int | None = None  # of the other columns of X, if the exposure was one of them

    kind = "log_link"
    classes = None
    has_log_link = True

    def __post_init__(self) -> None:
        sizes = np.array(
            [self.mean_target, self.mean_exposure, self.spread, self.dispersion, self.loading], dtype=float
        )
        if not (1 <= self.power <= 2 and np.isfinite(sizes).all() and sizes.min() > 0 and self.cap > 0):
            raise ValueError("its power or its scales are impossible")
        if not are_names([each for each in (self.name, self.exposure_name) if each is not None]):
            raise ValueError("its list of targets is impossible")
        if self.exposure_position is not None:
            is_in_x = self.exposure_position in range((self.feature_count or 0) + 1)
            if not (is_in_x and isinstance(self.exposure_position, int) and self.exposure_name is not None):
                raise ValueError("its column of exposures is impossible")
        check_table(ErrorTable(self.errors, self.most_coverage))

    @classmethod
    def fit(cls, power: float, y: Any, weights: np.ndarray, policy: WildPolicy = DEFAULT_POLICY) -> "LogLink":
        target, name = read_target(y, len(weights), "y", power)
        exposure, exposure_name = _read_exposure(y, len(weights), "y")
        if not target[weights > 0].any():
            raise InputError("y is 0 in every row that has a weight, so there is no rate to learn.", parameter="y")
        cap, loading = _cap_and_loading(target, exposure, weights, policy, name)
        target = target.clip(max=cap)
        _check_exposures(target, exposure, weights, policy, exposure_name)

        shares = weights / weights.sum()
        mean_target = float(target @ shares)
        mean_exposure = float(exposure @ shares)
        # This is Pearson's estimate, under the overall rate.
        dispersion = float((target / mean_target - exposure / mean_exposure) ** 2 @ shares)
        spread = float(np.clip(np.sqrt(dispersion), _LEAST_SPREAD, _MOST_SPREAD))
        dispersion = max(dispersion, spread**2)
        loss = cls(name, exposure_name, power, mean_target, mean_exposure, spread, dispersion, cap=cap, loading=loading)
        if isinstance(y, Exposed):
            return replace(loss, exposure_position=y.position, feature_count=y.feature_count)
        return loss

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
        target, _ = read_target(y, n_rows, argument, self.power)
        return target[:, None]

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        target, _ = read_target(y, n_rows, argument, self.power)
        exposure, _ = _read_exposure(y, n_rows, argument)
        return self._encoded(target.clip(max=self.cap), exposure)

    def for_update(self, y: Any, weights: np.ndarray, policy: WildPolicy) -> NewTargets:
        target, name = read_target(y, len(weights), "y", self.power)
        exposure, exposure_name = _read_exposure(y, len(weights), "y")
        cap, loading = _cap_and_loading(target, exposure, weights, policy, name)
        target = target.clip(max=cap)
        _check_exposures(target, exposure, weights, policy, exposure_name)
        return NewTargets(self, self._encoded(target * loading, exposure))

    def decode(self, y: np.ndarray) -> Decoded:
        target = y[:, :1].astype(float) * self.mean_target
        if self.exposure_name is None:
            return Decoded(target, None)
        return Decoded(target, y[:, 1].astype(float) * self.mean_exposure)

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        target, exposure = weight.astype(float) @ y
        return np.log([max(target, _TINY) / exposure]) / self.spread

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        if xp is np and self.spread < _MOST_SPREAD:
            # The terms of a small deviance cancel, past float32's digits.
            scores = scores.astype(float)
            y = y.astype(float)
        return half_deviance(self.power, scores[..., 0] * self.spread, y, xp) / self.dispersion

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = deviance_derivatives(self.power, scores * self.spread, y)
        return gradient * (self.spread / self.dispersion), curvature * (self.spread**2 / self.dispersion)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The shift makes the training rows' predictions add up to their total, as a tariff's must."""
        rows = training(_MOST_BALANCED_ROWS)
        actual = max(rows.weight @ rows.y[:, 0], _TINY)
        expected = rows.weight @ np.exp(self._log_expected(rows))
        balance = np.log(self.loading * actual / expected)

        table = self._error_table(held_out, balance)
        scale, shift = self.units
        return Finish(replace(self, errors=table.lines, most_coverage=table.most_coverage), scale, shift + balance)

    def link(self, scores: Array, xp: Any = np) -> Array:
        return exponential(scores, xp)

    def prediction(self, scores: np.ndarray, exposure: np.ndarray | None = None) -> np.ndarray:
        rates = self.link(scores)
        if exposure is None:
            return rates
        return rates * (exposure if rates.ndim == 1 else exposure[:, None])

    def exposures(self, X: Any, given: Any = None) -> np.ndarray | None:
        if given is None and self.exposure_name is None:
            return None
        table = as_table(X)
        if given is None:
            position = self.find_exposure(table)
            if position is None:
                raise InputError(
                    f"The model was fitted with an exposure, and X has no column {self.exposure_name!r}. Add that "
                    "column, or give the exposure: 1 stands for the rate.",
                    column=self.exposure_name,
                    parameter="exposure",
                )
            given = exposure_at(table, position)
        exposure, _ = check_exposure(given, table.n_rows)
        return exposure

    def find_exposure(self, table: Table) -> int | None:
        if table.names is not None and self.exposure_name in table.names:
            return table.names.index(self.exposure_name)
        if table.names is None and len(table.columns) - 1 == self.feature_count:
            return self.exposure_position
        return None

    def interval(self, predictions: np.ndarray, coverage: float) -> np.ndarray | None:
        if self.errors is None:
            return None
        log_predictions = np.log(predictions.clip(min=np.finfo(float).tiny))
        ratios = error_bounds(ErrorTable(self.errors, self.most_coverage), log_predictions, coverage)
        # The interval holds the prediction.
        return predictions[:, None] * ratios.clip([0, 1], [1, np.inf])

    def _encoded(self, target: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        encoded = np.stack([target / self.mean_target, exposure / self.mean_exposure], 1)
        return encoded.clip([0, _TINY], np.exp(_REACH)).astype(np.float32)

    def _error_table(self, held_out: Scored, balance: float) -> ErrorTable:
        log_expected = self._log_expected(held_out) + balance
        expected = np.exp(log_expected)
        ratios = held_out.y[:, 0] / expected
        log_predictions = log_expected + np.log(self.mean_target)
        actual = held_out.weight @ held_out.y[:, 0]
        if not (held_out.is_forward and actual > 0):
            return error_table(log_predictions, ratios, held_out.weight)
        # Many ratios may be 0, and have no inverse. So only the lean of the total is turned round.
        lean = actual / (held_out.weight @ expected)
        return forward_error_table(log_predictions, ratios, ratios / lean**2, held_out.weight)

    def _log_expected(self, rows: Scored) -> np.ndarray:
        """The log of each row's expected target, in the encoded units."""
        return rows.scores[:, 0] * self.spread + np.log(rows.y[:, 1].astype(float))


def exponential(scores: Array, xp: Any = np) -> Array:
    """It stops short of where float64, or float32, would overflow."""
    return xp.exp(scores.clip(max=700 if scores.itemsize == 8 else 80))


def half_deviance(power: float, log_rate: Array, y: Array, xp: Any) -> Array:
    """(..., B), from `y` (B, 2) of targets and exposures."""
    target = y[:, 0]
    exposure = y[:, 1]
    log_rate = log_rate.clip(-_REACH, _REACH)
    observed = xp.log(target.clip(min=_TINY)) - xp.log(exposure)
    if power == 1:
        return target * (observed - log_rate - 1) + exposure * xp.exp(log_rate)
    if power == 2:
        return exposure * (log_rate - observed - 1) + target * xp.exp(-log_rate)
    low = power - 1
    high = 2 - power
    least = target * xp.exp(-low * observed) / (low * high)
    return target * xp.exp(-low * log_rate) / low + exposure * xp.exp(high * log_rate) / high - least


def deviance_derivatives(power: float, log_rate: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the curvature of `half_deviance` in `log_rate` (B, 1)."""
    log_rate = log_rate.clip(-_REACH, _REACH)
    observed = y[:, :1] if power == 1 else y[:, :1] * np.exp((1 - power) * log_rate)
    expected = y[:, 1:2] if power == 2 else y[:, 1:2] * np.exp((2 - power) * log_rate)
    curvature = expected if power == 1 else (2 - power) * expected + (power - 1) * observed
    return expected - observed, curvature


def read_target(y: Any, n_rows: int, argument: str, power: float) -> tuple[np.ndarray, str | None]:
    """The numbers (rows,), all within the range of the loss, and their column's name."""
    numbers, names = target_columns(y.y if isinstance(y, Exposed) else y, n_rows, argument)
    if numbers.shape[1] > 1:
        raise InputError(
            f"{argument} has {numbers.shape[1]} targets, and a loss with a log link takes one. Fit a model for each.",
            parameter=argument,
        )
    target = numbers[:, 0]
    name = names[0] if names else None
    is_wrong = target <= 0 if power == 2 else target < 0
    if is_wrong.any():
        row = int(is_wrong.argmax())
        if target[row] < 0:
            problem = "is negative, and this loss takes none below 0."
            advice = "Correct such rows, or use {squared_error}."
        else:
            problem = "is not above 0, as the gamma loss needs."
            advice = "Leave out the rows of 0, or use {tweedie}."
        raise TargetError(argument, row, target[row], problem, advice, name)
    return target, name


def _read_exposure(y: Any, n_rows: int, argument: str) -> tuple[np.ndarray, str | None]:
    if not isinstance(y, Exposed):
        return np.ones(n_rows), None
    return check_exposure(y.exposure, n_rows, argument.replace("y", "exposure", 1))


def _cap_and_loading(
    target: np.ndarray, exposure: np.ndarray, weights: np.ndarray, policy: WildPolicy, name: str | None
) -> tuple[float, float]:
    treatment = treatment_of(_wild_rows(target, exposure, weights), policy, target, weights, name)
    if treatment.usual is None:
        # This spares every training row. It stops a wild validation row from judging the fit alone.
        return GAP * float(target[weights > 0].max()), 1.0
    cap = float(target[treatment.usual].max())
    if not treatment.is_loaded:
        return cap, 1.0
    shares = weights / weights.sum()
    return cap, float(target @ shares / (target.clip(max=cap) @ shares))


def _check_exposures(
    target: np.ndarray, exposure: np.ndarray, weights: np.ndarray, policy: WildPolicy, name: str | None
) -> None:
    """A wild exposure would lower every rate, as a wild target would raise it."""
    wild = _wild_rows(exposure, target, weights)
    if wild is not None and wild.are_decisive and policy.choice != "keep":
        advice = "Correct what is wrong. If it is real, choose {keep}."
        raise wild.error(exposure, weights, f"The exposure {name!r}", advice, name)


def _wild_rows(sizes: np.ndarray, companions: np.ndarray, weights: np.ndarray) -> WildRows | None:
    """A fleet has both a large target and a large exposure, and is not wild. A wild row has one without the other."""
    wild = WildRows.among(sizes, weights)
    if wild is None:
        return None
    others = wild.others(weights)
    usual_size = np.average(sizes[others], weights=weights[others])
    usual_companion = np.average(companions[others], weights=weights[others])
    return WildRows.among(sizes, weights, may_be_wild=sizes / usual_size * usual_companion >= GAP * companions)
