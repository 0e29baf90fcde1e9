"""What every kind of forecast offers."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from viashap.evaluation.intervals import Estimate, from_resampled_gaps, from_resamples, jackknife, resample
from viashap.evaluation.level import Level
from viashap.evaluation.measures import risk_groups

DECILES = 10
SHARE = 0.01  # This is the scale of a number with no unit, and gives it four decimals.
ACTUAL_OVER_EXPECTED = "Actual over expected"


@dataclass(frozen=True)
class Measure:
    better: int = 0  # 1 if higher is better, −1 if lower is, and 0 for a figure that only describes the rows
    has_unit: bool = False  # that of the target
    is_brief: bool = True  # It is also given for each segment and each protected group.
    is_of_gaps: bool = False  # It is the largest or the mean of absolute gaps, which chance raises.
    least: float = -math.inf
    most: float = math.inf


@dataclass(frozen=True, eq=False)
class Forecast(ABC):
    """One class's or one target's prediction for each row, beside what happened, if that is known."""

    name: str
    predicted: np.ndarray
    observed: np.ndarray | None
    sample_weight: np.ndarray | None = field(default=None, kw_only=True)
    subject: np.ndarray | None = field(default=None, kw_only=True)  # Its rows are resampled together.

    noun: ClassVar[str] = "prediction"
    outcome_name: ClassVar[str] = "Observed mean"
    note: ClassVar[str] = ""  # It defines the measures.
    is_in_target_units: ClassVar[bool] = True  # One cutoff then means the same for any model.
    kinds: ClassVar[dict[str, Measure]]
    leading: ClassVar[tuple[str, ...]]  # These measures sum the others up.

    @abstractmethod
    def measure(self, observed: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        """The figures of `kinds`, with each row of that weight. One that the rows cannot define is NaN."""

    @property
    def level(self) -> Level | None:
        """The actual total beside the expected one, if the outcomes are known and the forecast has a total."""
        return None

    @cached_property
    def weight(self) -> np.ndarray:
        return np.ones(len(self.predicted)) if self.sample_weight is None else self.sample_weight

    @property
    def mass(self) -> np.ndarray:
        """What the deciles share out equally."""
        return self.weight

    def mean_prediction(self, counts: np.ndarray | float = 1.0) -> float:
        """With each row counted so many times, on top of its weight."""
        return mean(self.predicted, counts * self.mass)

    def mean_outcome(self, counts: np.ndarray | float = 1.0) -> float:
        return math.nan if self.observed is None else mean(self.observed, counts * self.mass)

    def outcome(self) -> Estimate:
        """`mean_outcome`, with an interval."""
        resampled = resample(lambda counts: [self.mean_outcome(counts[self._unit])], self._unit.max() + 1)
        return from_resamples(self.mean_outcome(), resampled[:, 0])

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
        columns = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{name: cells[rows] for name, cells in columns.items() if isinstance(cells, np.ndarray)})

    def measures(self, counts: np.ndarray | float = 1.0) -> dict[str, float]:
        if self.observed is None:
            return {f"Mean {self.noun}": self.mean_prediction(counts)}
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.measure(self.observed, counts * self.weight)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Every measure, with the interval of a bootstrap."""
        found = {}
        for (name, value), resampled in zip(self.measures().items(), self._resampled.T, strict=True):
            is_of_gaps = self.kinds.get(name, Measure()).is_of_gaps
            found[name] = from_resampled_gaps(value, resampled) if is_of_gaps else from_resamples(value, resampled)
        return self._with_level(found)

    @cached_property
    def quick_estimates(self) -> dict[str, Estimate]:
        """The smooth measures, with the interval of a jackknife, which takes a small part of a bootstrap's time."""
        estimates = jackknife(self._figures, self._unit.max() + 1)
        found = {}
        for name, each in zip(self.measures(), estimates, strict=True):
            kind = self.kinds.get(name, Measure())
            if not kind.is_of_gaps:
                low, high = np.clip([each.low, each.high], kind.least, kind.most)
                found[name] = Estimate(each.value, low, high)
        return self._with_level(found)

    def less(self, other: "Forecast") -> dict[str, Estimate]:
        """Each measure less that of another forecast of the same rows, with the interval of the paired difference."""
        with np.errstate(invalid="ignore"):
            each = zip(self.estimates.items(), (self._resampled - other._resampled).T, strict=True)
            return {name: from_resamples(own.value - other.estimates[name].value, gaps) for (name, own), gaps in each}

    @cached_property
    def decile(self) -> np.ndarray:
        """Each row's group, from 0 for the lowest predictions."""
        return risk_groups(self.predicted, self.mass, DECILES)

    def groups(self, count: int = DECILES) -> list[Self]:
        """The rows in at most `count` groups of about equal mass, from the lowest predictions."""
        numbers = risk_groups(self.predicted, self.mass, count)
        return [self.take(numbers == number) for number in range(numbers.max() + 1)]

    def _with_level(self, estimates: dict[str, Estimate]) -> dict[str, Estimate]:
        """The level has an interval of its own, which holds for few events too."""
        level = self.level if ACTUAL_OVER_EXPECTED in estimates else None
        if level is None:
            return estimates
        return estimates | {ACTUAL_OVER_EXPECTED: level.ratio}

    @cached_property
    def _unit(self) -> np.ndarray:
        """The number of what each row is drawn with: its subject, or else itself."""
        if self.subject is None:
            return np.arange(len(self.predicted))
        return np.unique(self.subject, return_inverse=True)[1]

    def _figures(self, counts: np.ndarray) -> list[float]:
        """With each unit counted so many times."""
        return list(self.measures(counts[self._unit]).values())

    @cached_property
    def _resampled(self) -> np.ndarray:
        return resample(self._figures, self._unit.max() + 1, self.resample_size)


def mean(cells: np.ndarray, weight: np.ndarray) -> float:
    total = weight.sum()
    return float(cells @ weight / total) if total > 0 else math.nan
