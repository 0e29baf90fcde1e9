"""Forecasts of a quantity."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.intervals import Estimate, share
from viashap.plots.canvas import GREY
from viashap.report.figures import plot_by_group
from viashap.report.forecasts.base import Forecast, Measure, mean
from viashap.report.page import Ranged, Row, TextTable, figure_text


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


@dataclass(frozen=True, eq=False)
class Bound(Forecast):
    """A quantile of a target: a share `q` of the outcomes should be at most their predictions."""

    q: float

    kinds: ClassVar = {
        "Mean prediction": Measure(has_unit=True),
        "Observed mean": Measure(has_unit=True, is_brief=False),
        "Coverage": Measure(),
        "Pinball loss": Measure(-1, has_unit=True),
        "Pinball loss explained": Measure(1),
    }
    leading = "Pinball loss", "Coverage"

    @property
    def note(self) -> str:  # type: ignore[override]
        return (
            f"Coverage is the share of outcomes that are at most their prediction, and should be {self.q:g}. The "
            f"pinball loss weighs an outcome's excess by {self.q:g}, and its shortfall by {1 - self.q:g}. The share "
            "explained is against one prediction for all rows."
        )

    def measure(self, observed: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        loss, of_one_prediction = (mean(each, counts) for each in self._losses)
        return {
            "Mean prediction": mean(self.predicted, counts),
            "Observed mean": mean(observed, counts),
            "Coverage": mean(observed <= self.predicted, counts),
            "Pinball loss": loss,
            "Pinball loss explained": 1 - loss / of_one_prediction if of_one_prediction > 0 else math.nan,
        }

    def scale_of(self, measure: str) -> float:
        return super().scale_of(measure) / (10 if measure == "Pinball loss" else 1)

    def tables(self) -> list[TextTable]:
        rows: list[Row] = [
            {
                "Group": str(number),
                "Rows": f"{len(group.predicted):,}",
                "Mean prediction": figure_text(group.predicted.mean(), self.scale),
                "Observed quantile": figure_text(group._quantile, self.scale),
                "Coverage": Ranged.of(group._coverage),
            }
            for number, group in enumerate(self._deciles, 1)
        ]
        return [TextTable(f"Coverage of {self.name}, from the lowest predictions to the highest", rows)]

    @classmethod
    def plots(cls, forecasts: dict[str, Self]) -> list[Axes]:
        shares = {name: [group._coverage.value for group in each._deciles] for name, each in forecasts.items()}
        ax = plot_by_group(shares, "Coverage, against the line of its aim", "decile of the prediction", "coverage")
        ax.axhline(next(iter(forecasts.values())).q, color=GREY, linewidth=0.8, zorder=0)
        return [ax]

    @property
    def _deciles(self) -> list[Self]:
        return [self.take(self.decile == number) for number in range(self.decile.max() + 1)]

    @property
    def _coverage(self) -> Estimate:
        assert self.observed is not None
        return share(self.observed <= self.predicted)

    @property
    def _quantile(self) -> float:
        assert self.observed is not None
        return float(np.quantile(self.observed, self.q))

    @cached_property
    def _losses(self) -> np.ndarray:
        """(2, rows): of the predictions, and of the rows' own quantile."""
        errors = self.observed - np.array([self.predicted, np.full(len(self.predicted), self._quantile)])
        return np.maximum(self.q * errors, (self.q - 1) * errors)
