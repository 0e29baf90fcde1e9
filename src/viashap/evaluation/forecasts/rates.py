"""Forecasts under a log link, judged as an actuary judges a tariff."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from viashap.evaluation.forecasts.base import ACTUAL_OVER_EXPECTED, Forecast, Measure, mean
from viashap.evaluation.level import Level
from viashap.evaluation.measures import lorenz_gini
from viashap.losses.log_link import half_deviance


@dataclass(frozen=True, eq=False)
class Rate(Forecast):
    """What a row expects for each unit of its exposure, beside its total over all of that exposure."""

    exposure: np.ndarray
    power: float  # Tweedie's: 1 for Poisson, and 2 for gamma
    training_variance: float = 0.0  # of a total, for each unit of exposure

    noun = "predicted rate"
    outcome_name = "Observed rate"
    note = (
        "A rate is a total over an exposure, which is 1 a row unless it was given. Deviance is that of the model's own "
        "loss, for a unit of exposure. Gini is twice the area between the Lorenz curve and the diagonal. Lift is the "
        "observed rate of the riskiest tenth of the exposure over that of all."
    )
    kinds: ClassVar = {
        "Mean predicted rate": Measure(has_unit=True, least=0),
        "Observed rate": Measure(has_unit=True, least=0),
        ACTUAL_OVER_EXPECTED: Measure(),
        "Deviance": Measure(-1, least=0),
        "Deviance explained": Measure(1, is_brief=False, most=1),
        "Gini": Measure(1, least=-1, most=1),
        "Lift": Measure(1, is_brief=False, least=0),
    }
    leading = "Deviance", "Gini"

    def measure(self, observed: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        mass = weight * self.exposure
        expected = mean(self.predicted, mass)
        actual = mean(self._observed_rates, mass)
        deviance, at_overall_rate = self._deviances @ weight / mass.sum()
        return {
            "Mean predicted rate": expected,
            "Observed rate": actual,
            ACTUAL_OVER_EXPECTED: np.divide(actual, expected),
            "Deviance": deviance,
            "Deviance explained": 1 - deviance / at_overall_rate if actual > 0 else math.nan,
            "Gini": lorenz_gini(np.bincount(self._rank, weight * observed), np.bincount(self._rank, mass)),
            "Lift": np.divide(mean(self._observed_rates, mass * self._is_riskiest), actual),
        }

    @property
    def level(self) -> Level | None:
        if self.observed is None:
            return None
        expected = self.predicted * self.exposure
        # Rows that happen to hold no large claim understate their own variance, so the training rows set a floor.
        variance = expected if self.power == 1 else self.training_variance * self.exposure
        return Level.of(self.observed, expected, self.weight, self.subject, mass=self.exposure, model_variance=variance)

    @cached_property
    def mass(self) -> np.ndarray:
        return self.weight * self.exposure

    def mean_outcome(self, counts: np.ndarray | float = 1.0) -> float:
        return math.nan if self.observed is None else mean(self._observed_rates, counts * self.mass)

    @property
    def scale(self) -> float:
        return abs(self.mean_prediction()) / 10

    def scale_of(self, measure: str) -> float:
        if measure != "Deviance":
            return super().scale_of(measure)
        with np.errstate(divide="ignore"):  # Good and poor tariffs differ in the fourth digit, so five are shown.
            return float(self._deviances[1] @ self.weight / self.mass.sum() / 100)

    def lorenz(self) -> np.ndarray:
        """(2, points): the share of the exposure and that of the observed total, from the lowest predicted rate."""
        parts = [self.mass, self._observed_rates * self.mass]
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
        own = np.where(self.predicted > 0, self.predicted, np.nan)
        overall = np.full(len(own), self.mean_outcome())
        return 2 * half_deviance(self.power, np.log([own, overall]), np.c_[self.observed, self.exposure], np)
