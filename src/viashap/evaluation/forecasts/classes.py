"""Forecasts of a label."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from viashap.evaluation.forecasts.base import ACTUAL_OVER_EXPECTED, SHARE, Forecast, Measure, mean
from viashap.evaluation.intervals import Estimate, share
from viashap.evaluation.level import Level

_LEAST_CHANCE = 1e-16  # A challenger may be quite sure, and wrong.


@dataclass(frozen=True, eq=False)
class Chance(Forecast):
    """One class's probability, beside 1 for the rows of that class and 0 for the others."""

    noun = "probability"
    outcome_name = "Observed rate"
    scale = SHARE
    note = (
        "Gini is twice the AUC, less 1. KS is the widest gap between the true and false positive rates. ECE is the "
        "mean gap between probability and observed rate over the deciles. Chance raises both, so their intervals "
        "reach further down."
    )
    kinds: ClassVar = {
        "Mean probability": Measure(least=0, most=1),
        "Observed rate": Measure(least=0, most=1),
        ACTUAL_OVER_EXPECTED: Measure(is_brief=False),
        "AUC": Measure(1, least=0, most=1),
        "Gini": Measure(1, is_brief=False, least=-1, most=1),
        "KS": Measure(1, is_brief=False, is_of_gaps=True),
        "Log loss": Measure(-1, is_brief=False, least=0),
        "Brier": Measure(-1, least=0),
        "ECE": Measure(-1, is_of_gaps=True),
        "Accuracy": Measure(1, is_brief=False, least=0, most=1),
    }
    leading = "AUC", "Log loss"

    def measure(self, observed: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        false_positives, true_positives = self.roc(weight)
        area = _area(false_positives, true_positives)
        total = weight.sum()
        chance, rate, log_loss, brier, accuracy = self._of_each_row @ weight / total
        gaps = np.bincount(self.decile, (self.predicted - observed) * weight)
        return {
            "Mean probability": chance,
            "Observed rate": rate,
            ACTUAL_OVER_EXPECTED: rate / chance,
            "AUC": area,
            "Gini": 2 * area - 1,
            "KS": np.abs(true_positives - false_positives).max(),
            "Log loss": log_loss,
            "Brier": brier,
            "ECE": np.abs(gaps).sum() / total,
            "Accuracy": accuracy,
        }

    @property
    def level(self) -> Level | None:
        if self.observed is None:
            return None
        variance = self.predicted * (1 - self.predicted)
        return Level.of(self.observed, self.predicted, self.weight, self.subject, model_variance=variance)

    def outcome(self) -> Estimate:
        return Estimate(math.nan) if self.observed is None else share(self.observed, self.weight, self.subject)

    def roc(self, weight: np.ndarray) -> np.ndarray:
        """(2, thresholds): the false and the true positive rate. NaN if the rows are all of one kind."""
        thresholds = self._threshold.max() + 1
        rising = np.bincount(self._cell, weight, 2 * thresholds).reshape(2, thresholds).cumsum(1)
        with np.errstate(invalid="ignore"):
            return rising / rising[:, -1:]

    @cached_property
    def _threshold(self) -> np.ndarray:
        """The first threshold that each row passes, sorted once for all resamples. Threshold 0 lies above every row."""
        return 1 + np.unique(-self.predicted, return_inverse=True)[1]

    @cached_property
    def _cell(self) -> np.ndarray:
        """Each row's place in the flat table of (2, thresholds)."""
        return self._threshold + (self._threshold.max() + 1) * (self.observed == 1)

    @cached_property
    def _of_each_row(self) -> np.ndarray:
        """(5, rows): the figures whose means are the probability, the rate, log loss, Brier score and accuracy."""
        chance = self.predicted
        happened = self.observed == 1
        surprise = -np.log(np.where(happened, chance, 1 - chance).clip(_LEAST_CHANCE))
        return np.array([chance, happened, surprise, np.square(chance - happened), (chance > 0.5) == happened])


@dataclass(frozen=True, eq=False)
class AllClasses(Forecast):
    """The probabilities (rows, classes) of three or more classes, beside each row's class number."""

    scale = SHARE
    kinds: ClassVar = {
        "AUC": Measure(1, least=0, most=1),
        "Log loss": Measure(-1, least=0),
        "Accuracy": Measure(1, least=0, most=1),
    }
    leading = "AUC", "Log loss"

    def measure(self, observed: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        support = np.bincount(observed, weight)
        areas = [_area(*self._classes[number].roc(weight)) for number in np.flatnonzero(support)]
        surprise = -np.log(self.predicted[np.arange(len(observed)), observed].clip(_LEAST_CHANCE))
        return {
            "AUC": mean(np.array(areas), support[support > 0]),
            "Log loss": mean(surprise, weight),
            "Accuracy": mean(self._likeliest == observed, weight),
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
