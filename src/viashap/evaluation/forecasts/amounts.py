"""Forecasts of a quantity."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from viashap.evaluation.forecasts.base import Forecast, Measure, mean
from viashap.evaluation.intervals import Estimate, share
from viashap.evaluation.level import Level
from viashap.evaluation.measures import quantile


@dataclass(frozen=True, eq=False)
class Amount(Forecast):
    """The mean of a target."""

    kinds: ClassVar = {
        "Mean prediction": Measure(has_unit=True),
        "Observed mean": Measure(has_unit=True),
        "R²": Measure(1, most=1),
        "RMSE": Measure(-1, has_unit=True, least=0),
        "MAE": Measure(-1, has_unit=True, least=0),
    }
    leading = "R²", "RMSE"

    def measure(self, observed: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        errors = self.predicted - observed
        centre = mean(observed, weight)
        # Squares are taken in units of the largest distance, so that they neither overflow nor vanish.
        unit = max(np.abs(observed - centre).max(), np.abs(errors).max()) or 1.0
        squared = mean(np.square(errors / unit), weight)
        variance = mean(np.square((observed - centre) / unit), weight)
        varies = np.ptp(observed[weight > 0]) > 0
        return {
            "Mean prediction": mean(self.predicted, weight),
            "Observed mean": centre,
            "R²": 1 - np.divide(squared, variance) if varies else math.nan,
            "RMSE": unit * math.sqrt(squared),
            "MAE": mean(np.abs(errors), weight),
        }

    @property
    def level(self) -> Level | None:
        return None if self.observed is None else Level.of(self.observed, self.predicted, self.weight, self.subject)


@dataclass(frozen=True, eq=False)
class Bound(Forecast):
    """A quantile of a target: a share `q` of the outcomes should be at most their predictions."""

    q: float

    kinds: ClassVar = {
        "Mean prediction": Measure(has_unit=True),
        "Observed mean": Measure(has_unit=True, is_brief=False),
        "Coverage": Measure(least=0, most=1),
        "Pinball loss": Measure(-1, has_unit=True, least=0),
        "Pinball loss explained": Measure(1, most=1),
    }
    leading = "Pinball loss", "Coverage"

    @property
    def note(self) -> str:  # type: ignore[override]
        return (
            f"Coverage is the share of outcomes that are at most their prediction, and should be {self.q:g}. The "
            f"pinball loss weighs an outcome's excess by {self.q:g}, and its shortfall by {1 - self.q:g}. The share "
            "explained is against one prediction for all rows."
        )

    def measure(self, observed: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        loss, of_one_prediction = (mean(each, weight) for each in self._losses)
        return {
            "Mean prediction": mean(self.predicted, weight),
            "Observed mean": mean(observed, weight),
            "Coverage": mean(observed <= self.predicted, weight),
            "Pinball loss": loss,
            "Pinball loss explained": 1 - loss / of_one_prediction if of_one_prediction > 0 else math.nan,
        }

    @property
    def level(self) -> Level | None:
        """The rows that are covered, against the share `q` of all.

        An outcome that equals its prediction, as a cost of 0 may, lies on either side, and so counts as `q`.
        """
        if self.observed is None:
            return None
        covered = np.where(self.observed == self.predicted, self.q, self.observed < self.predicted)
        aim = np.full(len(covered), self.q)
        return Level.of(covered, aim, self.weight, self.subject, model_variance=self.q * (1 - self.q))

    def scale_of(self, measure: str) -> float:
        return super().scale_of(measure) / (10 if measure == "Pinball loss" else 1)

    @property
    def coverage(self) -> Estimate:
        assert self.observed is not None
        return share(self.observed <= self.predicted, self.weight, self.subject)

    @property
    def observed_quantile(self) -> float:
        assert self.observed is not None
        return float(quantile(self.observed, self.q, self.weight))

    @cached_property
    def _losses(self) -> np.ndarray:
        """(2, rows): of the predictions, and of the rows' own quantile."""
        errors = self.observed - np.array([self.predicted, np.full(len(self.predicted), self.observed_quantile)])
        return np.maximum(self.q * errors, (self.q - 1) * errors)
