"""What a scorecard holds besides its terms: what the training rows did in each bin, and its own scale of points."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from viashap.terms.frozen import FrozenArrays, require
from viashap.terms.grid import Grid


@dataclass(frozen=True, eq=False)
class BinCounts(FrozenArrays):
    """Sums over the training rows, for each row of the grid. Rare cells share the outcomes of their bin."""

    rows: np.ndarray
    exposure: np.ndarray  # the user's weights, times any exposure
    outcomes: np.ndarray  # (rows of the grid, K): the weighted sums of each class, of each target, or of the events
    totals: np.ndarray  # (K,): the same over all training rows
    bins: np.ndarray  # the number of each row's bin in the fit, in the order in which a column's bins are printed
    is_given: np.ndarray  # for each inner column: the owner chose its bins, so they stay apart even at equal points

    def check(self, grid: Grid) -> None:
        size = len(grid.knots)
        self.check_layout(
            rows=(np.float64, size),
            exposure=(np.float64, size),
            outcomes=(np.float64, size, len(self.totals)),
            totals=(np.float64, len(self.totals)),
            bins=(np.int64, size),
            is_given=(np.bool_, len(grid.sizes)),
        )
        require((self.rows >= 0) & (self.exposure >= 0), "count of the rows in a bin")


@dataclass(frozen=True)
class Scaling:
    """At `base_points`, the odds of the good class are `base_odds`. They double with every `points_to_double` more."""

    base_points: float
    base_odds: float
    points_to_double: float
    good: int  # its position among the two classes

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        scaling = cls(**stored)
        is_positive = 0 < scaling.base_odds < math.inf and 0 < scaling.points_to_double < math.inf
        is_class = type(scaling.good) is int and scaling.good in (0, 1)
        require(math.isfinite(scaling.base_points) and is_positive and is_class, "scale of points")
        return scaling

    @property
    def factor(self) -> float:
        """The points for each unit of the raw score, which is the log-odds of the second class."""
        size = self.points_to_double / math.log(2)
        return size if self.good == 1 else -size

    @property
    def offset(self) -> float:
        """The points of a raw score of 0."""
        return self.base_points - self.points_to_double * math.log2(self.base_odds)
