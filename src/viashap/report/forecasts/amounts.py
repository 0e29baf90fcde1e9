"""Forecasts of a quantity."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from viashap.report.forecasts.base import Forecast, Measure, mean


@dataclass(frozen=True, eq=False)
class Amount(Forecast):
    """The mean of a target."""

    kinds: ClassVar = {
        "Mean prediction": Measure(has_unit=True),
        "Observed mean": Measure(has_unit=True),
        "R²": Measure(1),
        "RMSE": Measure(-1, has_unit=True),
        "MAE": Measure(-1, has_unit=True),
    }
    leading = "R²", "RMSE"

    def measure(self, observed: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        errors, centre = self.predicted - observed, mean(observed, counts)
        squared, varies = mean(np.square(errors), counts), np.ptp(observed[counts > 0]) > 0
        return {
            "Mean prediction": mean(self.predicted, counts),
            "Observed mean": centre,
            "R²": 1 - np.divide(squared, mean(np.square(observed - centre), counts)) if varies else math.nan,
            "RMSE": math.sqrt(squared),
            "MAE": mean(np.abs(errors), counts),
        }
