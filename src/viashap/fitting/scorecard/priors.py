"""How large each weight of a scorecard is expected to be, as learned from the rows.

MacKay's rule (Bayesian interpolation, 1992) takes a prior's variance to be the sum of its squared weights, over the
number of them that the rows determine. It is applied to each family, to a family within one table, and to each weight,
and each level is drawn to the one above. So a weak column is flattened, while one sharp step can stand.
"""

from dataclasses import dataclass

import numpy as np

from viashap.fitting.scorecard.designs import Design, Family

_FAMILY_DOUBT, _TABLE_DOUBT, _WEIGHT_DOUBT = 0.5, 2.0, 5.0  # how many weights the level above counts for


@dataclass
class FittedTable:
    design: Design
    bins: np.ndarray  # of each row
    weights: np.ndarray  # (weights, O)
    variances: np.ndarray  # (weights, 1), of their priors
    widths: dict[int, float]  # the variance of each family whose prior is learned

    @classmethod
    def new(cls, design: Design, fine: np.ndarray, outputs: int, width: float) -> "FittedTable":
        count, widths = len(design.families), dict.fromkeys(design.families.tolist(), width)
        return cls(design, design.bins(fine), np.zeros((count, outputs)), np.full((count, 1), width), widths)

    @property
    def heights(self) -> np.ndarray:
        """(bins, O)."""
        return self.design.heights(self.weights)


class Priors:
    def __init__(self, first_width: float) -> None:
        self._first_width, self._widths = first_width, dict.fromkeys(Family, first_width)

    def learn(self, tables: list[FittedTable], determined: list[np.ndarray]) -> None:
        """`determined` says of each table's weights how far the rows decide them, from 0 to 1."""
        for family in set(Family) - {Family.CONSTANT}:
            if own := [number for number, table in enumerate(tables) if family in table.widths]:
                self._learn_family(family, [tables[number] for number in own], [determined[number] for number in own])

    def _learn_family(self, family: Family, tables: list[FittedTable], determined: list[np.ndarray]) -> None:
        squares, counts = np.zeros((2, len(tables)))
        for number, (table, known) in enumerate(zip(tables, determined, strict=True)):
            own = table.design.families == family
            # A weight that stands out counts for less in its table, and so does such a table in its family.
            squares[number] = (table.weights[own] ** 2 * table.widths[family] / table.variances[own]).sum()
            counts[number] = known[own].sum()
        common = self._widths[family]
        for _ in range(3):
            widths = (squares + _TABLE_DOUBT * common) / (counts + _TABLE_DOUBT)
            total = (squares * common / widths).sum() + _FAMILY_DOUBT * self._first_width
            common = total / (counts.sum() + _FAMILY_DOUBT)
        self._widths[family] = common
        for table, known, width in zip(tables, determined, widths, strict=True):
            own, table.widths[family] = table.design.families == family, width
            square, count = (each[own].mean(1, keepdims=True) for each in (table.weights**2, known))
            table.variances[own] = (square + _WEIGHT_DOUBT * width) / (count + _WEIGHT_DOUBT)
