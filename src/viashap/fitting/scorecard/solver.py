"""Newton's method for all the tables of a scorecard at once. For each output, it minimises

    Σ over rows  weight · loss(start + the row's entry of each table)  +  Σ over weights  penalty · w² / 2

where a penalty is the noise times the table's design effect, over the variance of the weight's prior. A step is:

1. Sum the loss's gradient and curvature over each two bins, and turn those sums into the weights' terms.
2. Solve for the minimum of that quadratic, by Cholesky. If a monotone column is then out of order, take the nearest
   solution that is in order.
3. Go as far toward it as lowers the true objective most.
4. If asked, learn the priors and the noise again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import nnls

from viashap.fitting.ranks import Ranks
from viashap.fitting.scorecard.priors import FittedTable, Priors
from viashap.fitting.splits.split import Rows
from viashap.kernels.bin_sums import add_crossings
from viashap.kernels.runtime import in_parallel
from viashap.losses.base import Loss
from viashap.terms.frozen import starts

_STEP_LENGTHS = 0.7 ** np.arange(24)
_CONSTANT_VARIANCE = 1e3  # which leaves the constant all but free
_LEAST_PENALTY = 1e-10  # of a weight's own curvature. Patterns overlap, so the matrix would be singular without one.
_LEAST_NOISE = 1e-6  # of that at the start, for a target that the tables fit exactly
_LEAST_FREE_ROWS = 0.1  # of all rows, that count as left over to measure the noise
_TINY = 1e-12


class Quadratic(NamedTuple):
    """The objective of one output, around the present weights."""

    matrix: np.ndarray  # its second derivatives, penalties included. Only the lower triangle is filled.
    penalty: np.ndarray
    root: np.ndarray  # the matrix's Cholesky factor
    minimum: np.ndarray  # the best weights that keep monotone columns in order


class Solver:
    """With several ranks, each passes its own rows, and all find the same tables. The first table is the constant.

    The `noise` (O,) is the variance of a gradient for each unit of curvature. It is 1 for unweighted classes. Unless it
    is given, the rows tell it.
    """

    def __init__(
        self, tables: list[FittedTable], priors: Priors, rows: Rows, loss: Loss, ranks: Ranks, noise: float | None
    ) -> None:
        self.rows = rows
        self.loss = loss
        self.ranks = ranks
        self.count = ranks.total(len(rows.y))
        self.design_effects = np.ones(rows.x.shape[1])  # of each inner column
        self._priors = priors
        self.keep(tables)
        self.noise = self._measured_noise(0) if noise is None else np.full(loss.outputs, noise)
        self.first_noise = self.noise  # before any table has explained anything

    def keep(self, tables: list[FittedTable]) -> None:
        self.tables = tables
        self.scores = self._scores([table.weights for table in tables])

    def derivatives(self, weight: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The weighted gradient and curvature at the present scores, both (B, O)."""
        weight = (self.rows.weight if weight is None else weight)[:, None].astype(float)
        gradient, curvature = self.loss.derivatives(self.scores, self.rows.y)
        return gradient * weight, curvature * weight

    def sums(self, table: FittedTable, amounts: np.ndarray) -> np.ndarray:
        """The sums (bins, O) of `amounts` (B, O)."""
        return self.ranks.add_up(np.stack([np.bincount(table.bins, each, len(table.design)) for each in amounts.T], 1))

    def design_effect(self, table: FittedTable) -> float:
        return min((self.design_effects[column] for column in table.design.columns), default=1.0)

    def step(self, learns_priors: bool) -> None:
        target = np.zeros(self._weights().shape)
        determined = np.zeros(target.shape)  # how far the rows decide each weight, from 0 to 1
        for output, quadratic in enumerate(self.quadratics()):
            target[:, output] = quadratic.minimum
            if learns_priors:
                variances = lapack.dpotri(quadratic.root, lower=True)[0].diagonal()
                determined[:, output] = (1 - quadratic.penalty * variances).clip(0, 1)
        weights, self.scores = self._toward(target, self.rows.weight)
        for table, own in zip(self.tables, weights, strict=True):
            table.weights = own
        if not learns_priors:
            return
        if self.loss.is_centred:  # of K logits, the rows determine K − 1
            determined *= 1 - 1 / self.loss.outputs
        self._priors.learn(self.tables, self._by_table(determined))
        if not self.loss.has_classes:
            self.noise = np.maximum(self._measured_noise(determined.sum(0)), _LEAST_NOISE * self.first_noise)

    def without(self, is_held: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each table's heights, had some of the rows been left out, and the scores of those rows."""
        weight = np.where(is_held, 0, self.rows.weight)
        target = np.stack([quadratic.minimum for quadratic in self.quadratics(weight)], 1)
        weights, scores = self._toward(target, weight)
        return [table.design.heights(own) for table, own in zip(self.tables, weights, strict=True)], scores[is_held]

    def quadratics(self, weight: np.ndarray | None = None) -> Iterator[Quadratic]:
        """One for each output, under the rows' own weights or others."""
        gradient, curvature = self.derivatives(weight)
        penalties = self._penalties()
        present = self._weights()
        slopes = np.concatenate([table.design.by_weight(self.sums(table, gradient)) for table in self.tables])
        slopes += penalties * present
        order = self._order()
        for output in range(self.loss.outputs):
            matrix = self._crossings(np.ascontiguousarray(curvature[:, output]))
            penalty = np.maximum(penalties[:, output], _LEAST_PENALTY * matrix.diagonal())
            np.fill_diagonal(matrix, matrix.diagonal() + penalty)
            root = cholesky(matrix, lower=True, check_finite=False)
            minimum = present[:, output] - cho_solve((root, True), slopes[:, output], check_finite=False)
            if len(order):
                minimum = _nearest_in_order(minimum, order, cho_solve((root, True), order.T))
            yield Quadratic(matrix, penalty, root, minimum)

    def _weights(self) -> np.ndarray:
        return np.concatenate([table.weights for table in self.tables])

    def _measured_noise(self, determined: np.ndarray | int) -> np.ndarray:
        """The more weights the rows have `determined`, the closer the fit is to them by luck."""
        gradient, curvature = self.derivatives()
        squares, mass = self.ranks.add_up(np.stack([(gradient**2).sum(0), curvature.sum(0)])) + _TINY
        return squares / mass / np.maximum(1 - determined / self.count, _LEAST_FREE_ROWS)

    def _penalties(self) -> np.ndarray:
        penalties = np.concatenate([self.design_effect(table) * self.noise / table.variances for table in self.tables])
        penalties[0] = self.noise / _CONSTANT_VARIANCE
        return penalties

    def _crossings(self, curvature: np.ndarray) -> np.ndarray:
        """The loss's second derivatives in each two weights. Only the lower triangle is filled."""
        designs = [table.design for table in self.tables]
        bins = np.stack([table.bins for table in self.tables])
        first_bin = starts([len(design) for design in designs])
        first_weight = starts([len(design.families) for design in designs])
        weights_by_bins = np.zeros((first_weight[-1], first_bin[-1]))
        # Later tables take longer, so each thread gets some from either end.
        numbers = np.arange(len(designs))
        queue = np.argsort(np.minimum(numbers, numbers[::-1]), kind="stable").tolist()

        def cross(first: int, end: int) -> None:
            for table in queue[first:end]:
                sums = np.zeros((len(designs[table]), first_bin[table + 1]))
                add_crossings(table, bins, first_bin, curvature, sums)
                own = slice(first_weight[table], first_weight[table + 1])
                weights_by_bins[own, : first_bin[table + 1]] = designs[table].by_weight(sums)

        in_parallel(cross, len(bins), work=bins.size * len(bins))
        matrix = np.zeros((first_weight[-1], first_weight[-1]))
        for table, design in enumerate(designs):
            below = weights_by_bins[first_weight[table] :, first_bin[table] : first_bin[table + 1]]
            matrix[first_weight[table] :, first_weight[table] : first_weight[table + 1]] = design.by_weight(below.T).T
        return self.ranks.add_up(matrix)

    def _order(self) -> np.ndarray:
        """A row for each edge of a monotone column, whose product with the weights may not be negative."""
        first = starts([len(table.weights) for table in self.tables])
        rows = [np.zeros((0, first[-1]))]
        for number, table in enumerate(self.tables):
            design = table.design
            if design.direction and design.patterns is not None:
                rises = design.direction * np.diff(design.patterns[design.sides[0].unordered :], axis=0)
                rows.append(np.pad(rises, ((0, 0), (first[number], first[-1] - first[number + 1]))))
        return np.concatenate(rows)

    def _toward(self, target: np.ndarray, weight: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The tables' weights and the scores, as far toward `target` as lowers the objective most."""
        present = self._weights()
        penalties = self._penalties()
        move = self._scores(self._by_table(target)) - self.scores

        def objective(length: float) -> float:
            with np.errstate(over="ignore", invalid="ignore"):
                total = (self.loss.value(self.scores + length * move, self.rows.y) * weight).sum(keepdims=True)
            penalty = (penalties * (present + length * (target - present)) ** 2).sum() / 2
            return float(np.nan_to_num(self.ranks.add_up(total)[0], nan=np.inf)) + penalty

        best = 0.0
        least = objective(best)
        for length in _STEP_LENGTHS:
            value = objective(length)
            if value <= least:
                best = length
                least = value
            elif best:
                break
        return self._by_table(present + best * (target - present)), self.scores + best * move

    def _by_table(self, stacked: np.ndarray) -> list[np.ndarray]:
        return np.split(stacked, starts([len(table.weights) for table in self.tables])[1:-1])

    def _scores(self, weights: list[np.ndarray]) -> np.ndarray:
        scores = np.array(self.rows.start, dtype=float, order="C")
        for table, own in zip(self.tables, weights, strict=True):
            scores += table.design.heights(own).take(table.bins, 0)
        return scores


def _nearest_in_order(weights: np.ndarray, order: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """The best weights for which `order @ weights` is nowhere negative, through the dual of that quadratic problem.

    `pulls` says how the weights move for each unit of a constraint's multiplier.
    """
    coupling = order @ pulls
    root = np.linalg.cholesky(coupling + 10 * _LEAST_PENALTY * np.diag(coupling.diagonal()))
    multipliers, _ = nnls(root.T, -np.linalg.solve(root, order @ weights), maxiter=30 * len(order))
    return weights + pulls @ multipliers
