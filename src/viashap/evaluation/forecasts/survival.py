"""Forecasts of when an event happens, for rows that may have been censored."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, cast

import numpy as np

from viashap.evaluation.forecasts.base import ACTUAL_OVER_EXPECTED, SHARE, Forecast, Measure
from viashap.evaluation.level import Level
from viashap.evaluation.measures import concordance, kaplan_meier
from viashap.losses.base import Loss
from viashap.losses.cox import Cox
from viashap.losses.log_link import exponential

RISK_GROUPS = 4  # More curves than these cross by chance, and cannot be told apart.

# Counting pairs is slow, so a resample is no larger than it needs to be to hold this many rows and events.
_RESAMPLED_ROWS = 2000
_RESAMPLED_EVENTS = 300


@dataclass(frozen=True, eq=False)
class Risk(Forecast):
    """A log hazard ratio, beside (rows, 2): the time followed, and 1 if that ended in the event."""

    baseline: Loss | None  # A challenger has none, and only its order of the rows is judged.

    noun = "log hazard ratio"
    outcome_name = "Event rate"
    is_in_target_units = False
    note = (
        "Concordance is Harrell's C: of the pairs in which one row is known to have had its event first, the share in "
        "which the model gives it more risk. The event rate is for a unit of time followed. A row's expected events "
        "are its predicted hazard, summed over that time."
    )
    kinds: ClassVar = {
        "Event rate": Measure(has_unit=True, least=0),
        ACTUAL_OVER_EXPECTED: Measure(),
        "Concordance": Measure(1, least=0, most=1),
    }
    leading = ("Concordance",)

    def measure(self, observed: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        drawn = np.flatnonzero(weight)
        return {
            "Event rate": self._event_rate(weight),
            ACTUAL_OVER_EXPECTED: np.divide(self._foreseeable_events @ weight, self._expected_events @ weight),
            "Concordance": concordance(self.time[drawn], self.event[drawn], self.predicted[drawn], weight[drawn]),
        }

    @property
    def level(self) -> Level | None:
        if self.observed is None or self.baseline is None:
            return None
        expected = self._expected_events
        followed = np.minimum(self.time, self._horizon)
        actual = self._foreseeable_events
        return Level.of(actual, expected, self.weight, self.subject, mass=followed, model_variance=expected)

    def mean_outcome(self, counts: np.ndarray | float = 1.0) -> float:
        return math.nan if self.observed is None else self._event_rate(counts * self.weight)

    @property
    def scale(self) -> float:
        return SHARE if self.observed is None else self.mean_outcome()

    @property
    def resample_size(self) -> int | None:
        if self.observed is None:
            return None
        return max(_RESAMPLED_ROWS, round(_RESAMPLED_EVENTS * len(self.event) / max(self.event.sum(), 1)))

    def observed_curve(self, times: np.ndarray) -> np.ndarray:
        """The Kaplan–Meier estimate at each time. It is NaN once no row is followed any more."""
        curve = kaplan_meier(self.time, self.event, times, self.weight)
        return np.where((times > self.time.max()) & (curve > 0), np.nan, curve)

    def predicted_curve(self, times: np.ndarray) -> np.ndarray:
        """The mean predicted survival at each time. It is NaN past the follow-up of the training rows."""
        if self.baseline is None:
            return np.full(len(times), np.nan)
        # One time at a time, since all rows at all times could fill the memory.
        curves = (self.baseline.curves(self.predicted, time)[:, 0] for time in times[:, None])
        return np.array([np.average(curve, weights=self.weight) for curve in curves])

    @property
    def time(self) -> np.ndarray:
        assert self.observed is not None
        return self.observed[:, 0]

    @property
    def event(self) -> np.ndarray:
        assert self.observed is not None
        return self.observed[:, 1]

    def _event_rate(self, weight: np.ndarray) -> float:
        followed = weight @ self.time
        return float(weight @ self.event / followed) if followed > 0 else math.nan

    @property
    def _horizon(self) -> float:
        """The longest follow-up in training. The model has no hazard beyond it."""
        return math.inf if self.baseline is None else self.baseline.follow_up

    @cached_property
    def _foreseeable_events(self) -> np.ndarray:
        return self.event * (self.time <= self._horizon)

    @cached_property
    def _expected_events(self) -> np.ndarray:
        """Each row's predicted hazard over its follow-up, as the fit counts it.

        A row whose event is tied with others lived through only part of that time's hazard, which is Efron's step.
        """
        if self.baseline is None or self.observed is None:
            return np.full(len(self.predicted), np.nan)
        lived = cast(Cox, self.baseline).encode_observed(self.observed)[:, 1]
        return exponential(self.predicted) * lived
