"""Forecasts of a label."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from matplotlib.axes import Axes

from viashap.evaluation.intervals import Estimate, share
from viashap.report.figures import plot_histogram, plot_lines
from viashap.report.forecasts.base import Forecast, Measure, mean
from viashap.report.page import SHARE

_LEAST_CHANCE = 1e-16  # a challenger may be quite sure, and wrong


@dataclass(frozen=True, eq=False)
class Chance(Forecast):
    """One class's probability, beside 1 for the rows of that class and 0 for the others."""

    noun = "probability"
    outcome_name = "Observed rate"
    scale = SHARE
    note = (
        "Gini is twice the AUC, less 1. KS is the widest gap between the true and false positive rates. ECE is the "
        "mean gap between probability and observed rate over the deciles. On few rows, KS and ECE read too high."
    )
    kinds: ClassVar = {
        "Mean probability": Measure(),
        "Observed rate": Measure(),
        "AUC": Measure(1),
        "Gini": Measure(1, is_brief=False),
        "KS": Measure(1, is_brief=False),
        "Log loss": Measure(-1, is_brief=False),
        "Brier": Measure(-1),
        "ECE": Measure(-1),
        "Accuracy": Measure(1, is_brief=False),
    }
    leading = "AUC", "Log loss"

    def measure(self, observed: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        false, true = self._roc(counts)
        area, total = _area(false, true), counts.sum()
        gaps = np.bincount(self.decile, (self.predicted - observed) * counts)
        predicted, rate, log_loss, brier, accuracy = self._of_each_row @ counts / total
        figures = predicted, rate, area, 2 * area - 1, np.abs(true - false).max(), log_loss, brier
        return dict(zip(self.kinds, (*figures, np.abs(gaps).sum() / total, accuracy), strict=True))

    def outcome(self) -> Estimate:
        return Estimate(math.nan) if self.observed is None else share(self.observed)

    @classmethod
    def plots(cls, forecasts: dict[str, Self]) -> list[Axes]:
        with np.errstate(invalid="ignore"):
            curves = {name: each._roc(np.ones(len(each.predicted))) for name, each in forecasts.items()}
        roc = plot_lines(curves, "ROC curve", "false positive rate", "true positive rate", diagonal=True)
        return [roc, *super().plots(forecasts)]

    def plot_histogram(self) -> Axes:
        return plot_histogram(self.predicted, self.noun, self.name, (0, 1))

    def _roc(self, counts: np.ndarray) -> np.ndarray:
        """(2, thresholds): the false and the true positive rate. NaN if the rows are all of one kind."""
        places, thresholds = self._places
        rising = np.bincount(places, counts, 2 * thresholds).reshape(2, -1).cumsum(1)
        return rising / rising[:, -1:]

    @cached_property
    def _places(self) -> tuple[np.ndarray, int]:
        """Sorted once, for all the resamples. The first threshold lies above every row."""
        different, rank = np.unique(-self.predicted, return_inverse=True)
        return 1 + rank + (len(different) + 1) * (self.observed == 1), len(different) + 1

    @cached_property
    def _of_each_row(self) -> np.ndarray:
        chance, happened = self.predicted, self.observed == 1
        surprise = -np.log(np.where(happened, chance, 1 - chance).clip(_LEAST_CHANCE))
        return np.array([chance, happened, surprise, np.square(chance - happened), (chance > 0.5) == happened])


@dataclass(frozen=True, eq=False)
class AllClasses(Forecast):
    """The probabilities (rows, classes) of three or more classes, beside each row's class number."""

    scale = SHARE
    kinds: ClassVar = {"AUC": Measure(1), "Log loss": Measure(-1), "Accuracy": Measure(1)}
    leading = "AUC", "Log loss"

    def measure(self, observed: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        support = np.bincount(observed, counts)
        areas = [_area(*self._classes[number]._roc(counts)) for number in np.flatnonzero(support)]
        surprise = -np.log(self.predicted[np.arange(len(observed)), observed].clip(_LEAST_CHANCE))
        return {
            "AUC": mean(np.array(areas), support[support > 0]),
            "Log loss": mean(surprise, counts),
            "Accuracy": mean(self._likeliest == observed, counts),
        }

    @cached_property
    def _classes(self) -> list[Chance]:
        return [
            Chance("", chances, np.asarray(self.observed == number)) for number, chances in enumerate(self.predicted.T)
        ]

    @cached_property
    def _likeliest(self) -> np.ndarray:
        return self.predicted.argmax(1)


def _area(x: np.ndarray, y: np.ndarray) -> float:
    return float((x[1:] - x[:-1]) @ (y[1:] + y[:-1]) / 2)
