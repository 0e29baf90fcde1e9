"""How large each weight of a scorecard is expected to be, as learned from the rows.

MacKay's rule (Bayesian interpolation, 1992) takes a prior's variance to be the sum of its squared weights, over the
number of them that the rows determine. It is applied to each family, to a family within one table, and to each weight,
and each level is drawn to the one above. So a weak column is flattened, while one sharp step can stand.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from viashap.fitting.scorecard.designs import Design, Family

# The prior strengths: how many determined weights the level above counts for.
_FAMILY_STRENGTH = 0.5
_TABLE_STRENGTH = 2.0
_WEIGHT_STRENGTH = 5.0
_ROUNDS = 3  # between a family and its tables, after which neither moves much
_PLAIN_VARIANCE = 25.0  # keeps a bin with no events finite, and moves one with four events by a hundredth of itself


@dataclass
class FittedTable:
    design: Design
    bins: np.ndarray  # of each row
    weights: np.ndarray  # (weights, O)
    variances: np.ndarray  # (weights, 1), of their priors
    family_variances: dict[int, float]  # of each family whose prior is learned

    @classmethod
    def new(cls, design: Design, fine: np.ndarray, outputs: int, variance: float) -> Self:
        is_plain = design.families == Family.PLAIN
        variances = np.where(is_plain, _PLAIN_VARIANCE, variance)[:, None]
        family_variances = dict.fromkeys(design.families[~is_plain].tolist(), variance)
        return cls(design, design.bins(fine), np.zeros((len(variances), outputs)), variances, family_variances)

    @property
    def heights(self) -> np.ndarray:
        """(bins, O)."""
        return self.design.heights(self.weights)


class Priors:
    def __init__(self, first_variance: float) -> None:
        self._first_variance = first_variance
        self._variances = dict.fromkeys(Family, first_variance)

    def learn(self, tables: list[FittedTable], determined: list[np.ndarray]) -> None:
        """`determined` says of each table's weights how far the rows decide them, from 0 to 1."""
        for family in set(Family) - {Family.CONSTANT}:
            own = [number for number, table in enumerate(tables) if family in table.family_variances]
            if own:
                self._learn_family(family, [tables[number] for number in own], [determined[number] for number in own])

    def _learn_family(self, family: Family, tables: list[FittedTable], determined: list[np.ndarray]) -> None:
        squares = np.zeros(len(tables))
        counts = np.zeros(len(tables))
        for number, table in enumerate(tables):
            own = table.design.families == family
            # A weight that stands out counts for less in its table, and so does such a table in its family.
            squares[number] = (table.weights[own] ** 2 * table.family_variances[family] / table.variances[own]).sum()
            counts[number] = determined[number][own].sum()

        common = self._variances[family]
        for _ in range(_ROUNDS):
            variances = (squares + _TABLE_STRENGTH * common) / (counts + _TABLE_STRENGTH)
            total = (squares * common / variances).sum() + _FAMILY_STRENGTH * self._first_variance
            common = total / (counts.sum() + _FAMILY_STRENGTH)
        self._variances[family] = common

        for table, known, variance in zip(tables, determined, variances, strict=True):
            own = table.design.families == family
            square = (table.weights[own] ** 2).mean(1, keepdims=True)
            count = known[own].mean(1, keepdims=True)
            table.family_variances[family] = variance
            table.variances[own] = (square + _WEIGHT_STRENGTH * variance) / (count + _WEIGHT_STRENGTH)
