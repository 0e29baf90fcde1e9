"""Which pairs of columns earn a table.

Each pair is tried on what the solver has left unexplained, by the Bayes factor for its table. That must outweigh the
prior odds against it, which grow with the number of pairs that were tried. They are better for two columns that matter
alone, and better once other pairs have been found.
"""

import numpy as np

from viashap.fitting.scorecard.designs import PairSide, pair_design
from viashap.fitting.scorecard.priors import FittedTable
from viashap.fitting.scorecard.solver import Solver
from viashap.kernels.bin_sums import add_pairs
from viashap.kernels.runtime import in_parallel

_VARIANCES = 10.0 ** np.arange(-5, 1.1, 0.5)  # of a pair's prior, all of which are tried
_MOST_OUTPUTS = 8  # those with the most at stake, which bounds the time for very many classes
# These are in nats. The first makes up for taking the best of the variances.
_COST_OF_A_PAIR = 0.75
_LEAST_EVIDENCE = 0.5
_COST_WITHOUT_COLUMNS = 3.0  # more, where no column matters alone, since such a target is most likely noise
_FOUND_POWER = 2.5  # the prior odds of one more pair grow as this power of the number found
_LEAST_VARIANCE = 0.1  # of the columns' mean, so that two which do nothing alone can still earn a table
_OVERLAP = 0.7  # the evidence left to a pair, for each new one that shares a column with it
_TINY = 1e-30


class PairSearch:
    """`pairs` (pairs, 2) are positions among the `sides`, and `variances` those of the sides' own effects."""

    def __init__(self, sides: list[PairSide], pairs: np.ndarray, variances: np.ndarray, fine: np.ndarray) -> None:
        self._sides = sides
        self._pairs = pairs
        self._fine = fine
        self._is_taken = np.zeros(len(pairs), dtype=bool)
        # Columns that matter alone interact more often.
        odds = (variances + _LEAST_VARIANCE * variances.mean() + _TINY)[pairs].prod(1)
        self._log_shares = np.log(odds / odds.sum())
        if not variances.any():
            self._log_shares -= _COST_WITHOUT_COLUMNS

        size = max(len(each.side) for each in sides)
        self._bins = np.zeros((len(sides), fine.shape[1]), np.uint16)
        self._patterns = np.zeros((len(sides), size, size))
        for number, (side, patterns, _) in enumerate(sides):
            self._bins[number] = side.group[fine[side.column]]
            self._patterns[number, : len(patterns), : patterns.shape[1]] = patterns

    def every_table(self, solver: Solver) -> list[FittedTable]:
        """Those of all the pairs, whatever their evidence."""
        evidence = self._evidence(solver)
        return [self._table(solver, number, own) for number, own in enumerate(evidence)]

    def clear_tables(self, solver: Solver, most: int) -> list[FittedTable]:
        """Up to `most` new tables, whose evidence outweighs the odds against them."""
        evidence = self._evidence(solver)
        uses = np.zeros(len(self._sides))
        tables: list[FittedTable] = []
        while len(tables) < most:
            log_odds = self._log_shares + _FOUND_POWER * np.log1p(np.count_nonzero(self._is_taken))
            margins = evidence.max(1) - np.maximum(_COST_OF_A_PAIR - log_odds, _LEAST_EVIDENCE)
            margins[self._is_taken] = 0
            if margins.max() <= 0:
                break
            number = int((margins * _OVERLAP ** uses[self._pairs].sum(1)).argmax())
            tables.append(self._table(solver, number, evidence[number]))
            uses[self._pairs[number]] += 1
        return tables

    def _table(self, solver: Solver, number: int, evidence: np.ndarray) -> FittedTable:
        self._is_taken[number] = True
        first, second = self._pairs[number]
        design = pair_design(self._sides[first], self._sides[second])
        return FittedTable.new(design, self._fine, solver.loss.outputs, float(_VARIANCES[evidence.argmax()]))

    def _evidence(self, solver: Solver) -> np.ndarray:
        """(pairs, variances): the log of each table's Bayes factor, were its patterns uncorrelated."""
        gradient, curvature = solver.derivatives()
        down = self._patterns[self._pairs[:, 0]].swapaxes(1, 2)
        across = self._patterns[self._pairs[:, 1]]
        design_effects = solver.design_effects[[each.side.column for each in self._sides]][self._pairs].min(1)
        evidence = np.zeros((len(self._pairs), len(_VARIANCES)))
        for output in np.argsort(-solver.ranks.add_up(curvature.sum(0)), kind="stable")[:_MOST_OUTPUTS]:
            slope = gradient[:, output] / solver.noise[output]
            amounts = np.stack([slope, curvature[:, output] / solver.noise[output], slope**2], 1)
            sums = np.zeros((*down.shape, 3))
            in_parallel(add_pairs, len(sums), self._bins, self._pairs, amounts, sums, work=len(sums) * amounts.size)
            sums = solver.ranks.add_up(sums) / design_effects[:, None, None, None]
            slopes = down @ sums[..., 0] @ across
            curvatures = down**2 @ sums[..., 1] @ across**2
            spreads = down**2 @ sums[..., 2] @ across**2
            # A few surprising rows in a rare corner are no pattern: they count by their own spread.
            share_counted = curvatures / (np.maximum(spreads, curvatures) + _TINY)
            squares = (slopes * share_counted) ** 2
            curvatures *= share_counted
            for number, variance in enumerate(_VARIANCES):
                gains = squares * variance / (1 + variance * curvatures) - np.log1p(variance * curvatures)
                evidence[:, number] += gains.sum((1, 2)) / 2
        return evidence
