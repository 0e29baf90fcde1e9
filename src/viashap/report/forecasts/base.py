"""What every kind of forecast offers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.intervals import Estimate, from_resamples, resample
from viashap.evaluation.measures import risk_groups
from viashap.report.figures import plot_histogram, plot_lines
from viashap.report.page import SHARE, Row, TextTable, figure_text

DECILES = 10


@dataclass(frozen=True)
class Measure:
    better: int = 0  # 1 if higher is better, −1 if lower is, and 0 for a figure that only describes the rows
    has_unit: bool = False  # that of the target
    is_brief: bool = True  # it is also given for each segment and each protected group


@dataclass(frozen=True, eq=False)
class Forecast(ABC):
    """One class's or one target's prediction for each row, beside what happened, if that is known."""

    name: str
    predicted: np.ndarray
    observed: np.ndarray | None

    noun: ClassVar[str] = "prediction"
    outcome_name: ClassVar[str] = "Observed mean"
    note: ClassVar[str] = ""  # defines the measures
    is_in_target_units: ClassVar[bool] = True  # so that one cutoff means the same for any model
    kinds: ClassVar[dict[str, Measure]]
    leading: ClassVar[tuple[str, ...]]  # the measures that sum the others up

    @abstractmethod
    def measure(self, observed: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        """The figures of `kinds`, with each row counted so many times. One that the rows cannot define is NaN."""

    def mean_prediction(self, counts: np.ndarray) -> float:
        return mean(self.predicted, counts)

    def mean_outcome(self, counts: np.ndarray) -> float:
        return math.nan if self.observed is None else mean(self.observed, counts)

    def outcome(self) -> Estimate:
        """`mean_outcome`, with an interval."""
        rows = len(self.predicted)
        resampled = resample(lambda counts: [self.mean_outcome(counts)], rows)
        return from_resamples(self.mean_outcome(np.ones(rows)), resampled[:, 0])

    @property
    def scale(self) -> float:
        """What sets the decimals of a figure in the target's units: a little finer than its spread."""
        return float((self.predicted if self.observed is None else self.observed).std()) / 10

    @property
    def resample_size(self) -> int | None:
        """The most rows in a resample, for measures that are slow to take."""
        return None

    def scale_of(self, measure: str) -> float:
        return self.scale if self.kinds.get(measure, Measure(has_unit=True)).has_unit else SHARE

    def take(self, rows: np.ndarray) -> Self:
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: cells[rows] for name, cells in columns.items() if isinstance(cells, np.ndarray)})

    def measures(self, counts: np.ndarray | None = None) -> dict[str, float]:
        counts = np.ones(len(self.predicted)) if counts is None else counts
        if self.observed is None:
            return {f"Mean {self.noun}": self.mean_prediction(counts)}
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.measure(self.observed, counts)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        each = zip(self.measures().items(), self._resampled.T, strict=True)
        return {name: from_resamples(value, resampled) for (name, value), resampled in each}

    def less(self, other: "Forecast") -> dict[str, Estimate]:
        """Each measure less that of another forecast of the same rows, with the interval of the paired difference."""
        with np.errstate(invalid="ignore"):
            each = zip(self.estimates.items(), (self._resampled - other._resampled).T, strict=True)
            return {name: from_resamples(own.value - other.estimates[name].value, gaps) for (name, own), gaps in each}

    @cached_property
    def decile(self) -> np.ndarray:
        """Each row's group, from 0 for the lowest predictions."""
        return risk_groups(self.predicted, np.ones(len(self.predicted)), DECILES)

    def by_decile(self) -> np.ndarray:
        """(3, groups): the rows, the mean prediction and the mean outcome."""
        groups = ((self.decile == number).astype(float) for number in range(self.decile.max() + 1))
        return np.array([(each.sum(), self.mean_prediction(each), self.mean_outcome(each)) for each in groups]).T

    def tables(self) -> list[TextTable]:
        rows: list[Row] = [
            {
                "Group": str(number),
                "Rows": f"{count:,.0f}",
                "Predicted": figure_text(predicted, self.scale),
                "Observed": figure_text(observed, self.scale),
                "Gap": figure_text(observed - predicted, self.scale, signed=True),
            }
            for number, (count, predicted, observed) in enumerate(self.by_decile().T, 1)
        ]
        return [TextTable(f"Calibration of {self.name}, from the lowest predictions to the highest", rows)]

    @classmethod
    def plots(cls, forecasts: dict[str, Self]) -> list[Axes]:
        """Of forecasts in one unit, by their names in the legend: several classes, or a model and its challenger."""
        points = {name: each.by_decile()[1:] for name, each in forecasts.items()}
        labels = f"mean {cls.noun}", cls.outcome_name.lower()
        return [plot_lines(points, "Calibration, by decile of the prediction", *labels, marker="o", diagonal=True)]

    def plot_histogram(self) -> Axes:
        return plot_histogram(self.predicted, self.noun, self.name)

    @cached_property
    def _resampled(self) -> np.ndarray:
        return resample(lambda counts: list(self.measures(counts).values()), len(self.predicted), self.resample_size)


def mean(cells: np.ndarray, weights: np.ndarray) -> float:
    return float(cells @ weights / total) if (total := weights.sum()) > 0 else math.nan
