"""Proportional hazards, as Poisson regression on the event, whose exposure is the baseline hazard lived through."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from viashap.limits import MAX_RESULT_CELLS
from viashap.losses.base import Array, Decoded, Finish, Loss, Scored, TrainingRows
from viashap.losses.follow_up import no_events, read_follow_up, read_times
from viashap.losses.log_link import deviance_derivatives, exponential, half_deviance
from viashap.losses.risk_sets import best_slope, exposures, hazard_steps
from viashap.losses.target_cells import are_names
from viashap.notices import InputError, warn_user

LOG_HAZARD_RATIO = "log hazard ratio"

_MOST_STEPS = 4000  # of the baseline. More times of events are rounded up to that many, which moves no curve by 0.1%.
_FEWEST_EVENTS = 20  # among held-out rows. Fewer would set the scores' spread by chance.
_MOST_TRAINING_ROWS = 200_000  # More would not show in the baseline.
_LEAST_HELD_SHARE = 0.75  # of the training rows. Fewer held-out rows would give a rougher baseline than all rows do.
_LEAST_EXPOSURE = 1e-12  # A row that left before any event has none, and the deviance takes its logarithm.


@dataclass(frozen=True)
class Cox(Loss):
    """An encoded row is its event, its exposure, and its step: the number of `times` at which it was at risk.

    At a fixed baseline the rows' losses are independent, so that batches and trees need no risk sets.
    """

    names: list[str]  # of the columns that held the time and the event
    times: np.ndarray  # (T,) of events, rising
    hazards: np.ndarray  # (2, T + 1) at a raw score of 0, as `hazard_steps` gives them
    follow_up: float = np.inf
    has_durations: bool | None = None

    kind = "cox"
    classes = None
    is_survival = True

    def __post_init__(self) -> None:
        if not (are_names(self.names) and len(self.names) == 2):
            raise ValueError("its list of targets is impossible")
        is_shaped = self.times.ndim == 1 and self.hazards.shape == (2, len(self.times) + 1)
        is_ordered = is_shaped and (np.diff(self.times) > 0).all() and (self.times <= self.follow_up).all()
        if not (is_ordered and np.isfinite(self.hazards).all() and self.hazards.min() >= 0):
            raise ValueError("its baseline hazard is impossible")

    @classmethod
    def fit(cls, y: Any, weights: np.ndarray) -> "Cox":
        """With the baseline of rows that all have one risk."""
        rows = read_follow_up(y, len(weights), "y")
        is_used = weights > 0
        time = rows.time[is_used]
        event = rows.event[is_used]
        if not event.any():
            raise no_events(rows.names[1])
        times = np.unique(time[event])
        if len(times) > _MOST_STEPS:
            times = np.unique(np.quantile(time[event], np.linspace(0, 1, _MOST_STEPS), method="higher"))
        hazards = hazard_steps(_steps(times, time, event), event, np.ones(len(time)), weights[is_used], len(times))
        return cls(rows.names, times, hazards, float(time.max()), rows.has_durations)

    @property
    def output_names(self) -> list[str]:
        return self.names[1:]

    @property
    def description(self) -> dict[str, Any]:
        return {"classes": None, "output_names": self.output_names, "unit": LOG_HAZARD_RATIO}

    @property
    def target_names(self) -> list[str]:
        return self.names

    def read(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """(rows, 2): the time, and 1 for an event or 0 for a censored row."""
        rows = read_follow_up(y, n_rows, argument, self.names)
        if self.has_durations not in (None, rows.has_durations):
            form = "durations" if self.has_durations else "plain numbers"
            message = f"The model was fitted on {form}, so the times of {argument} must be {form} too."
            raise InputError(message, parameter=argument)
        return np.stack([rows.time, rows.event], 1)

    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        return self.encode_observed(self.read(y, n_rows, argument))

    def encode_observed(self, observed: np.ndarray) -> np.ndarray:
        """From what `read` gives. A row that outlasts the fit's follow-up is censored, as the baseline ends there."""
        time, has_ended = observed.T
        event = (has_ended > 0) & (time <= self.follow_up)
        return self.exposed(np.stack([event, np.zeros(len(time)), _steps(self.times, time, event)], 1))

    def decode(self, y: np.ndarray) -> Decoded:
        """A censored row's time goes back to the last event that it outlived, which changes no order."""
        step, event = _steps_and_events(y)
        time = np.append(0, self.times)[step]
        return Decoded(np.stack([time, event], 1), None)

    def exposed(self, y: np.ndarray) -> np.ndarray:
        step, event = _steps_and_events(y)
        # An event that comes before any that the baseline knows has lived through one step of it.
        first_hazard = self.hazards[1][self.hazards[1] > 0][0]
        least = np.where(event, first_hazard, _LEAST_EXPOSURE)
        exposure = np.maximum(exposures(step, event, self.hazards), least)
        return np.stack([event, exposure, step], 1).astype(np.float32)

    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        events, exposure = weight.astype(float) @ y[:, :2]
        return np.log([events / exposure])

    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        return half_deviance(1, scores[..., 0], y, xp)

    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return deviance_derivatives(1, scores, y)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish:
        """The baseline that suits the scores, whose mean becomes 0.

        A baseline that was fixed in training holds the scores' spread back, so held-out rows set it. They also give the
        baseline if they are the fit's own, since rows that were learned from seem further apart than new ones will be.
        """
        rows = training(_MOST_TRAINING_ROWS)
        centre = float(np.average(rows.scores[:, 0], weights=rows.weight))
        slope = 1.0
        step, event = _steps_and_events(held_out.y)
        if event.sum() >= _FEWEST_EVENTS:
            if not held_out.has_offset:
                slope = best_slope(step, event, held_out.scores[:, 0].astype(float), held_out.weight, len(self.times))
            # The latest rows have had the least time, and know only the start of the baseline.
            is_fair_draw = held_out.is_of_training and not held_out.is_forward
            if is_fair_draw and len(held_out.y) >= _LEAST_HELD_SHARE * len(rows.y):
                rows = held_out
        step, event = _steps_and_events(rows.y)
        risk = np.exp(slope * (rows.scores[:, 0].astype(float) - centre))
        hazards = hazard_steps(step, event, risk, rows.weight, len(self.times))
        return Finish(replace(self, hazards=hazards), np.array([slope]), np.array([-slope * centre]))

    def link(self, scores: Array, xp: Any = np) -> Array:
        """The hazard ratio."""
        return exponential(scores, xp)

    def survival(self, scores: np.ndarray, times: Any, after: Any = None) -> np.ndarray:
        numbers = read_times(times, "times", self.has_durations)
        if len(scores) * len(numbers) > MAX_RESULT_CELLS:
            raise InputError(
                f"The result would have shape {len(scores), len(numbers)}, and the limit is {MAX_RESULT_CELLS:,} "
                "numbers. Ask for fewer rows or times.",
                parameter="times",
            )
        lasted = self._read_after(after, len(scores))
        # A time that only the oldest rows would carry past the follow-up is still a fair question about the others.
        self._check_followed(lasted.min() + numbers.max(), "times")
        curves = self.curves(scores, numbers, None if after is None else lasted)
        self._warn_of_unknown(np.isnan(curves).any(axis=1))
        return curves

    def curves(self, scores: np.ndarray, times: np.ndarray, lasted: np.ndarray | None = None) -> np.ndarray:
        ends = times if lasted is None else lasted[:, None] + times
        hazard = self._cumulative_hazard(ends)
        if lasted is not None:
            hazard = hazard - self._cumulative_hazard(lasted)[:, None]
        return np.exp(-exponential(scores)[:, None] * hazard)

    def median_time(self, scores: np.ndarray, after: Any = None) -> np.ndarray:
        lasted = self._read_after(after, len(scores))
        self._check_followed(lasted.min(), "after")
        lived = np.zeros(len(scores)) if after is None else self._cumulative_hazard(lasted)
        self._warn_of_unknown(np.isnan(lived))
        with np.errstate(divide="ignore", over="ignore"):
            halving = np.log(2) / exponential(scores)
        cumulative = self.hazards[0].cumsum()[1:]
        # A huge risk adds less than a rounding error, but its event must still lie ahead.
        step = cumulative.searchsorted(np.maximum(lived + halving, np.nextafter(lived, np.inf)))
        medians = np.append(self.times, np.inf)[step] - lasted
        medians[np.isnan(lived)] = np.nan
        if self.has_durations:
            return pd.to_timedelta(np.where(np.isinf(medians), np.nan, medians), unit="s").to_numpy()
        return medians

    def _cumulative_hazard(self, times: np.ndarray) -> np.ndarray:
        """Of the baseline, up to and at each time. NaN past the follow-up."""
        hazard = self.hazards[0].cumsum()[self.times.searchsorted(times, "right")]
        return np.where(self._is_followed(times), hazard, np.nan)

    def _is_followed(self, times: Any) -> Any:
        return times <= self.follow_up * (1 + 1e-12)  # A sum of two times may be off by a rounding error.

    def _read_after(self, after: Any, n_rows: int) -> np.ndarray:
        if after is None:
            return np.zeros(n_rows)
        lasted = read_times(after, "after", self.has_durations)
        if len(lasted) not in (1, n_rows):
            message = f"after must be one time, or one for each of the {n_rows:,} rows, and not {len(lasted):,} times."
            raise InputError(message, parameter="after")
        return np.broadcast_to(lasted, n_rows)

    def _check_followed(self, time: float, argument: str) -> None:
        if not self._is_followed(time):
            raise InputError(
                f"No training row was followed for longer than {self._in_words(self.follow_up)}, so the model knows "
                f"nothing of the time {self._in_words(time)}. Ask about earlier times.",
                parameter=argument,
            )

    def _warn_of_unknown(self, is_unknown: np.ndarray) -> None:
        if is_unknown.any():
            warn_user(
                f"{is_unknown.sum():,} rows get NaN where their time passes {self._in_words(self.follow_up)}, the "
                "longest that a training row was followed.",
                parameter="after",
            )

    def _in_words(self, time: float) -> str:
        if self.has_durations:
            return f"{time / pd.Timedelta(days=1).total_seconds():.10g} days"
        return f"{time:.15g}"


def _steps(times: np.ndarray, time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """An event belongs to the first of `times` that is not before it. A censored row was at risk up to its own time."""
    of_event = np.minimum(times.searchsorted(time) + 1, len(times))
    of_censored = times.searchsorted(time, "right")
    return np.where(event, of_event, of_censored)


def _steps_and_events(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return y[:, 2].astype(np.int64), y[:, 0] > 0
