"""Whether predictions are right in total: the actual outcomes against the expected ones."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from viashap.evaluation.intervals import LEAST_ROWS, Z_95, Estimate, subject_totals


@dataclass(frozen=True)
class Level:
    """Weighted sums over rows, so that the levels of a table's parts add up to that of the table."""

    rows: int = 0
    mass: float = 0.0  # the weight, the exposure or the time followed, by which a total becomes a rate
    actual: float = 0.0
    expected: float = 0.0
    model_variance: float = 0.0  # of `actual`, if the model is right
    squared_errors: float = 0.0  # which estimate that variance where the model gives none, or too low a one

    @classmethod
    def of(
        cls,
        actual: np.ndarray,
        expected: np.ndarray,
        weight: np.ndarray,
        subject: np.ndarray | None = None,
        *,
        mass: np.ndarray | float = 1.0,
        model_variance: np.ndarray | float = 0.0,
    ) -> "Level":
        """From each row's figures."""
        return cls(
            rows=len(actual),
            mass=float(np.sum(weight * mass)),
            actual=float(weight @ actual),
            expected=float(weight @ expected),
            model_variance=float(np.sum(np.square(weight) * model_variance)),
            squared_errors=float(np.square(subject_totals(weight * (actual - expected), subject)).sum()),
        )

    def __add__(self, other: "Level") -> "Level":
        return Level(*(own + theirs for own, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def actual_rate(self) -> float:
        return self.actual / self.mass if self.mass > 0 else math.nan

    @property
    def expected_rate(self) -> float:
        return self.expected / self.mass if self.mass > 0 else math.nan

    @property
    def variance(self) -> float:
        return max(self.model_variance, self.squared_errors)

    @property
    def standard_errors(self) -> float:
        """How far the actual total lies above the expected one. It is NaN for too few rows."""
        if self.rows < LEAST_ROWS or not self.variance > 0:
            return math.nan
        return (self.actual - self.expected) / math.sqrt(self.variance)

    @property
    def is_off(self) -> bool:
        """Whether the gap is more than chance explains."""
        return abs(self.standard_errors) > Z_95

    @property
    def ratio(self) -> Estimate:
        """Actual over expected, for totals that are not negative. Its interval leaves out 1 exactly if `is_off`.

        It is a score interval, as Wilson's is: the ratios r for which the actual total is within chance of r times
        the expected one, with a variance that grows in step with r.
        """
        if not (self.expected > 0 and self.actual >= 0):
            return Estimate(math.nan)
        value = self.actual / self.expected
        if math.isnan(self.standard_errors):
            return Estimate(value)
        pull = Z_95**2 * self.variance / self.expected**2 / 2
        reach = math.sqrt(pull * (2 * value + pull))
        return Estimate(value, max(value + pull - reach, 0.0), value + pull + reach)
