"""Which pairs of columns earn a table."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from viashap.fitting.scorecard.designs import PairSide, pair_design
from viashap.fitting.scorecard.priors import FittedTable
from viashap.fitting.scorecard.solver import Solver
from viashap.kernels.bin_sums import add_pairs
from viashap.kernels.runtime import in_parallel

_WIDTHS = 10.0 ** np.arange(-5, 1.1, 0.5)
_MOST_OUTPUTS = 8
_LEAST_EVIDENCE, _CROWD = 0.8, 0.35  # a pair needs more among many, and less once others have been found
_FAINT_FREEDOM, _FAINT_VARIANCE = 2.0, 0.3  # the most weights that one faint pair determines, and all of them add
_LEAST_VARIANCE = 0.02  # of the columns' mean, so that two which do nothing alone can still earn a table
_OVERLAP = 0.7  # the evidence left to a pair, for each new one that shares a column with it


class PairSearch:
    """Tries every two of the `sides` on what the solver has left unexplained.

    `variances` are those of the sides' own effects.
    """

    def __init__(self, sides: list[PairSide], variances: np.ndarray, fine: np.ndarray) -> None:
        self._sides, self._fine, self._tried = sides, fine, list[int]()
        self._pairs = np.array(list(combinations(range(len(sides)), 2)), np.int64).reshape(-1, 2)
        self._log_priors = _log_priors(variances, self._pairs)
        size = max((len(each.side) for each in sides), default=0)
        self._bins = np.zeros((len(sides), fine.shape[1]), np.uint16)
        self._patterns = np.zeros((len(sides), size, size))
        for number, (side, patterns, _) in enumerate(sides):
            self._bins[number] = side.group[fine[side.column]]
            self._patterns[number, : len(patterns), : patterns.shape[1]] = patterns

    def clear(self, solver: Solver, count: int) -> list[FittedTable]:
        """Up to `count` new tables whose evidence stands out from that of the others."""
        evidence, tables, uses = self._evidence(solver)[0], list[FittedTable](), np.zeros(len(self._sides))
        crowd = _CROWD * np.log(max(1, len(self._pairs) / (1 + len(self._tried)) ** 2))
        claims = self._log_priors + evidence.max(1) - crowd
        claims[claims <= _LEAST_EVIDENCE] = claims[self._tried] = 0
        while len(tables) < count and claims.any():
            number = int((claims * _OVERLAP ** uses[self._pairs].sum(1)).argmax())
            tables.append(self._table(solver, number, _WIDTHS[evidence[number].argmax()]))
            claims[number] = 0
            uses[self._pairs[number]] += 1
        return tables

    def faint(self, solver: Solver, count: int) -> list[FittedTable]:
        """Up to `count` more that are only likelier than not. Their priors stay narrow: chance would widen them."""
        evidence, masses = self._evidence(solver)
        variance = _FAINT_VARIANCE * (solver.noise.mean() if solver.loss.classes is None else 1)
        widths = np.minimum(_FAINT_FREEDOM / masses, variance / max(1, min(len(self._pairs), count)))
        claims = np.array([np.interp(np.log(w), np.log(_WIDTHS), own) for w, own in zip(widths, evidence, strict=True)])
        claims += self._log_priors
        claims[self._tried] = 0
        chosen = np.argsort(-claims, kind="stable")[: min(count, np.count_nonzero(claims > 0))]
        return [replace(self._table(solver, number, widths[number]), widths={}) for number in chosen.tolist()]

    def _table(self, solver: Solver, number: int, width: float) -> FittedTable:
        self._tried.append(number)
        design = pair_design(*(self._sides[each] for each in self._pairs[number]))
        return FittedTable.new(design, self._fine, solver.loss.outputs, float(width))

    def _evidence(self, solver: Solver) -> tuple[np.ndarray, np.ndarray]:
        """(pairs, widths): the log of each table's Bayes factor, were its patterns uncorrelated. And its curvature."""
        (gradient, curvature), evidence = solver.derivatives(), np.zeros((len(self._pairs), len(_WIDTHS)))
        totals = np.full(len(self._pairs), 1e-9)
        if not len(self._pairs):
            return evidence, totals
        down, across = self._patterns[self._pairs[:, 0]].transpose(0, 2, 1), self._patterns[self._pairs[:, 1]]
        echo = np.array([solver.echoes.get(each.side.column, 1.0) for each in self._sides])[self._pairs].min(1)
        for output in np.argsort(-solver.ranks.add_up(curvature.sum(0)), kind="stable")[:_MOST_OUTPUTS]:
            slope, mass = gradient[:, output] / solver.noise[output], curvature[:, output] / solver.noise[output]
            amounts, sums = np.stack([slope, mass, slope**2], 1), np.zeros((*down.shape, 3))
            in_parallel(add_pairs, len(sums), self._bins, self._pairs, amounts, sums, work=len(sums) * amounts.size)
            sums = solver.ranks.add_up(sums) / echo[:, None, None, None]
            slopes = down @ sums[..., 0] @ across
            masses, spreads = (down**2 @ sums[..., part] @ across**2 for part in (1, 2))
            # A few surprising rows in a rare corner are no pattern: they count by their own spread.
            trust = masses / (np.maximum(spreads, masses) + 1e-30)
            squares, masses = (slopes * trust) ** 2, masses * trust
            totals = np.maximum(totals, masses.sum((1, 2)))
            for number, width in enumerate(_WIDTHS):
                gains = squares * width / (1 + width * masses) - np.log1p(width * masses)
                evidence[:, number] += gains.sum((1, 2)) / 2
        return evidence, totals


def _log_priors(variances: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The log of how much likelier each pair is than the mean one. Columns that matter alone interact more often."""
    if not len(pairs):
        return np.zeros(0)
    odds = (variances + _LEAST_VARIANCE * variances.mean() + 1e-30)[pairs].prod(1)
    return np.log(odds / odds.mean())
