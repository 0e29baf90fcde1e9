"""Forecasts of when an event happens, for rows that may have been censored."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.measures import concordance, kaplan_meier, risk_groups
from viashap.explanation.wording import cell_text
from viashap.losses.cox import Cox
from viashap.losses.log_link import exponential
from viashap.report.figures import plot_lines, plot_survival
from viashap.report.forecasts.base import DECILES, Forecast, Measure
from viashap.report.page import Row, TextTable, figure_text

_GROUPS = 4
_STEPS = 200  # of a drawn curve
# Counting pairs is slow, so a resample is no larger than it needs to be to hold this many rows and events.
_RESAMPLED_ROWS, _RESAMPLED_EVENTS = 2000, 300


@dataclass(frozen=True, eq=False)
class Risk(Forecast):
    """A log hazard ratio, beside (rows, 2): the time followed, and 1 if that ended in the event."""

    baseline: Cox | None  # a challenger has none, and only its order of the rows is judged

    noun = "log hazard ratio"
    outcome_name = "Event rate"
    is_in_target_units = False
    note = (
        "Concordance is Harrell's C: of the pairs in which one row is known to have had its event first, the share in "
        "which the model gives it more risk. The event rate is for a unit of time followed. A row's expected events "
        "are its predicted hazard, summed over that time."
    )
    kinds: ClassVar = {
        "Event rate": Measure(has_unit=True),
        "Actual over expected": Measure(),
        "Concordance": Measure(1),
    }
    leading = ("Concordance",)

    def measure(self, observed: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        drawn = np.flatnonzero(counts)
        return {
            "Event rate": self.mean_outcome(counts),
            "Actual over expected": np.divide(observed[:, 1] @ counts, self._expected_events @ counts),
            "Concordance": concordance(observed[drawn, 0], observed[drawn, 1], self.predicted[drawn], counts[drawn]),
        }

    def mean_outcome(self, counts: np.ndarray) -> float:
        time, events = (0, 0) if self.observed is None else counts @ self.observed
        return events / time if time > 0 else math.nan

    @property
    def scale(self) -> float:
        return 0.01 if self.observed is None else self.mean_outcome(np.ones(len(self.predicted)))

    @property
    def resample_size(self) -> int | None:
        if self.observed is None:
            return None
        return max(_RESAMPLED_ROWS, round(_RESAMPLED_EVENTS * len(self._event) / max(self._event.sum(), 1)))

    def curves(self, times: np.ndarray) -> np.ndarray:
        """(2, times): the Kaplan–Meier estimate, NaN once no row is followed any more, and the mean predicted curve."""
        observed = kaplan_meier(self._time, self._event, times)
        observed[(times > self._time.max()) & (observed > 0)] = np.nan
        if self.baseline is None:
            return np.array([observed, observed * np.nan])
        return np.array([observed, [self.baseline.survival(self.predicted, time).mean() for time in times]])

    def groups(self, count: int = _GROUPS) -> list[Self]:
        """Of about equal size, from the lowest risk."""
        numbers = risk_groups(self.predicted, np.ones(len(self.predicted)), count)
        return [self.take(numbers == number) for number in range(numbers.max() + 1)]

    def tables(self) -> list[TextTable]:
        times, rows = self._horizons, []
        for number, group in enumerate(self.groups(), 1):
            row: Row = {
                "Risk group": str(number),
                "Rows": f"{len(group.predicted):,}",
                "Events": f"{group._event.sum():,.0f}",
                "Expected events": figure_text(group._expected_events.sum(), 10),
            }
            for time, (observed, predicted) in zip(times, group.curves(times).T, strict=True):
                row[f"Observed at {cell_text(time)}"] = figure_text(observed, 0.1)
                row[f"Predicted at {cell_text(time)}"] = figure_text(predicted, 0.1)
            rows.append(row)
        return [TextTable("From the lowest risk: events, and the share with no event by a time", rows)]

    @classmethod
    def plots(cls, forecasts: dict[str, Self]) -> list[Axes]:
        (own, *others), plots = forecasts.values(), []
        times = np.linspace(0, own._time.max(), _STEPS)
        for name, each in forecasts.items():
            title = "Kaplan–Meier curves by risk group" + f", of the {name.lower()}" * bool(others)
            plots.append(plot_survival(times, [group.curves(times) for group in each.groups()], title))
        if others:
            return plots
        time = own._horizons[len(own._horizons) // 2]
        points = np.transpose([1 - group.curves(np.array([time]))[::-1, 0] for group in own.groups(DECILES)])
        labels = f"predicted chance of the event by {cell_text(time)}", "Kaplan–Meier estimate"
        calibration = plot_lines({own.name: points}, "Calibration, by decile of risk", *labels, "o", diagonal=True)
        return [*plots, calibration]

    @property
    def _time(self) -> np.ndarray:
        assert self.observed is not None
        return self.observed[:, 0]

    @property
    def _event(self) -> np.ndarray:
        assert self.observed is not None
        return self.observed[:, 1]

    @cached_property
    def _horizons(self) -> np.ndarray:
        """The quartiles of the times of events, to two digits."""
        times = self._time[self._event > 0] if self._event.any() else self._time
        return np.unique([float(f"{time:.2g}") for time in np.quantile(times, [0.25, 0.5, 0.75])])

    @cached_property
    def _expected_events(self) -> np.ndarray:
        if self.baseline is None:
            return np.full(len(self.predicted), np.nan)
        lived = self.baseline.hazards[0].cumsum()[self.baseline.times.searchsorted(self._time, "right")]
        return exponential(self.predicted) * lived
