"""Forecasts under a log link, judged as an actuary judges a tariff."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.measures import gini, risk_groups
from viashap.losses.log_link import half_deviance
from viashap.report.figures import plot_by_group, plot_lines
from viashap.report.forecasts.base import DECILES, Forecast, Measure, mean
from viashap.report.page import Row, TextTable, figure_text

_BY_EXPOSURE = "tenths of the exposure"


@dataclass(frozen=True, eq=False)
class Rate(Forecast):
    """What a row expects for each unit of its exposure, beside its total over all of that exposure."""

    exposure: np.ndarray
    power: float  # Tweedie's: 1 for Poisson, and 2 for gamma

    noun = "predicted rate"
    outcome_name = "Observed rate"
    note = (
        "A rate is a total over an exposure, which is 1 a row unless it was given. Deviance is that of the model's own "
        "loss, for a unit of exposure. Gini is twice the area between the Lorenz curve and the diagonal. Lift is the "
        "observed rate of the riskiest tenth of the exposure over that of all."
    )
    kinds: ClassVar = {
        "Mean predicted rate": Measure(has_unit=True),
        "Observed rate": Measure(has_unit=True),
        "Actual over expected": Measure(),
        "Deviance": Measure(-1),
        "Deviance explained": Measure(1, is_brief=False),
        "Gini": Measure(1),
        "Lift": Measure(1, is_brief=False),
    }
    leading = "Deviance", "Gini"

    def measure(self, observed: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        expected, actual = self.mean_prediction(counts), self.mean_outcome(counts)
        totals, mass = (np.bincount(self._rank, each * counts) for each in (observed, self.exposure))
        deviance, at_overall_rate = self._deviances @ counts / mass.sum()
        return {
            "Mean predicted rate": expected,
            "Observed rate": actual,
            "Actual over expected": np.divide(actual, expected),
            "Deviance": deviance,
            "Deviance explained": 1 - deviance / at_overall_rate if actual > 0 else math.nan,
            "Gini": gini(totals, np.arange(len(mass)), mass),
            "Lift": np.divide(self.mean_outcome(counts * self._is_riskiest), actual),
        }

    def mean_prediction(self, counts: np.ndarray) -> float:
        return mean(self.predicted, counts * self.exposure)

    def mean_outcome(self, counts: np.ndarray) -> float:
        return math.nan if self.observed is None else mean(self._observed_rates, counts * self.exposure)

    @property
    def scale(self) -> float:
        return abs(self.mean_prediction(np.ones(len(self.predicted)))) / 10

    def scale_of(self, measure: str) -> float:
        if measure != "Deviance":
            return super().scale_of(measure)
        with np.errstate(divide="ignore"):  # good and poor tariffs differ in the fourth digit, so five are shown
            return float(self._deviances[1].sum() / self.exposure.sum() / 100)

    @cached_property
    def decile(self) -> np.ndarray:
        return risk_groups(self.predicted, self.exposure, DECILES)

    def tables(self) -> list[TextTable]:
        counts, expected, actual = self.by_decile()
        mass, overall = np.bincount(self.decile, self.exposure), self.mean_outcome(np.ones(len(self.predicted)))
        total = self.scale * mass.mean() * 10
        rows: list[Row] = [
            {
                "Group": str(i + 1),
                "Rows": f"{counts[i]:,.0f}",
                "Exposure": figure_text(mass[i], mass.mean()),
                "Expected": figure_text(expected[i] * mass[i], total),
                "Actual": figure_text(actual[i] * mass[i], total),
                "Actual over expected": figure_text(actual[i] / expected[i], 0.1),
                "Predicted rate": figure_text(expected[i], self.scale),
                "Observed rate": figure_text(actual[i], self.scale),
                "Lift": figure_text(actual[i] / overall if overall else math.nan, 1),
            }
            for i in range(len(mass))
        ]
        return [TextTable(f"Actual against expected, in {_BY_EXPOSURE}, from the lowest predicted rate", rows)]

    @classmethod
    def plots(cls, forecasts: dict[str, Self]) -> list[Axes]:
        curves = {name: each._lorenz() for name, each in forecasts.items()}
        labels = "share of the exposure, from the lowest predicted rate", "share of the observed total"
        lorenz, (own, *others) = plot_lines(curves, "Lorenz curve", *labels, diagonal=True), forecasts.values()
        if not others:
            _, expected, actual = own.by_decile()
            x_label = f"{_BY_EXPOSURE}, from the lowest predicted rate"
            return [plot_by_group({"actual": actual, "expected": expected}, "Lift", x_label, "rate"), lorenz]
        # Where two tariffs disagree most, the better one follows the actual rate.
        groups = risk_groups(others[0].predicted / own.predicted, own.exposure, DECILES)
        members = [(groups == number).astype(float) for number in range(groups.max() + 1)]
        rates = {name: list(map(each.mean_prediction, members)) for name, each in forecasts.items()}
        rates["Actual"] = list(map(own.mean_outcome, members))
        x_label = f"{_BY_EXPOSURE}, by the challenger's rate over the model's"
        return [plot_by_group(rates, "Double lift", x_label, "rate"), lorenz]

    def _lorenz(self) -> np.ndarray:
        parts = self.exposure, self._observed_rates * self.exposure
        rising = np.array([np.bincount(self._rank + 1, each).cumsum() for each in parts])
        return rising / np.where(rising[:, -1:] > 0, rising[:, -1:], np.nan)

    @cached_property
    def _rank(self) -> np.ndarray:
        return np.unique(self.predicted, return_inverse=True)[1]

    @cached_property
    def _is_riskiest(self) -> np.ndarray:
        return self.decile == self.decile.max()

    @cached_property
    def _observed_rates(self) -> np.ndarray:
        assert self.observed is not None
        return self.observed / self.exposure

    @cached_property
    def _deviances(self) -> np.ndarray:
        """(2, rows): of the predictions, and of one rate for all. NaN for a challenger's rate that is not above 0."""
        rows = len(self.predicted)
        rates = np.array(
            [np.where(self.predicted > 0, self.predicted, np.nan), [self.mean_outcome(np.ones(rows))] * rows]
        )
        return 2 * half_deviance(self.power, np.log(rates), np.c_[self.observed, self.exposure], np)
