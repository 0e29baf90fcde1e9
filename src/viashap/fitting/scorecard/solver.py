"""Newton's method for all the tables of a scorecard at once."""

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


class Solver:
    """With several ranks, each passes its own rows, and all find the same tables. The first table is the constant."""

    def __init__(
        self, tables: list[FittedTable], priors: Priors, rows: Rows, loss: Loss, start: np.ndarray, ranks: Ranks
    ) -> None:
        self.rows, self.loss, self.start, self.ranks, self._priors = rows, loss, start, ranks, priors
        self.count, self._determined = ranks.total(len(rows.y)), np.zeros(loss.outputs)
        self.echoes: dict[int, float] = {}  # how many rows count as one for a column, where subjects repeat
        self.keep(tables)
        self.noise = self._first_noise = self._noise()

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

    def echo(self, table: FittedTable) -> float:
        return min((self.echoes.get(side.column, 1.0) for side in table.design.sides), default=1.0)

    def step(self, learns_priors: bool) -> None:
        target, determined = self._newton(self.rows.weight, learns_priors)
        weights, self.scores = self._towards(target, self.rows.weight)
        for table, own in zip(self.tables, weights, strict=True):
            table.weights = own
        if learns_priors:
            if self.loss.is_centred:  # of K logits, the rows determine K − 1
                determined *= 1 - 1 / self.loss.outputs
            self._determined = determined.sum(0)
            self._priors.learn(self.tables, self._by_table(determined))
            if self.loss.classes is None:
                self.noise = np.maximum(self._noise(), 1e-6 * self._first_noise)

    def without(self, is_held: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each table's heights, had some of the rows been left out, and the scores of those rows."""
        weight = np.where(is_held, 0, self.rows.weight)
        weights, scores = self._towards(self._newton(weight, False)[0], weight)
        return [table.design.heights(own) for table, own in zip(self.tables, weights, strict=True)], scores[is_held]

    def _noise(self) -> np.ndarray:
        """The variance (O,) of a gradient for each unit of curvature. It is 1 for unweighted classes."""
        gradient, curvature = self.derivatives()
        squares, mass = self.ranks.add_up(np.stack([(gradient**2).sum(0), curvature.sum(0)]))
        return (squares + 1e-12) / (mass + 1e-12) / np.maximum(1 - self._determined / self.count, 0.1)

    def _penalties(self) -> np.ndarray:
        penalties = np.concatenate([self.echo(table) * self.noise / table.variances for table in self.tables])
        penalties[0] = 1e-3 * self.noise  # the constant is all but free
        return penalties

    def _newton(self, weight: np.ndarray, measures: bool) -> tuple[np.ndarray, np.ndarray]:
        """The weights (all weights, O) after a full step, and how far the rows determine each, from 0 to 1."""
        (gradient, curvature), penalties = self.derivatives(weight), self._penalties()
        target, order = np.concatenate([table.weights for table in self.tables]), self._order()
        slopes = np.concatenate([table.design.by_weight(self.sums(table, gradient)) for table in self.tables])
        slopes, determined = slopes + penalties * target, np.zeros_like(target)
        for output in range(self.loss.outputs):
            matrix = self._crossings(np.ascontiguousarray(curvature[:, output]))
            penalty = np.maximum(penalties[:, output], 1e-10 * matrix.diagonal())  # patterns overlap
            np.fill_diagonal(matrix, matrix.diagonal() + penalty)
            root = cholesky(matrix, lower=True, check_finite=False)
            target[:, output] -= cho_solve((root, True), slopes[:, output])
            if len(order):
                target[:, output] = _nearest_in_order(target[:, output], order, cho_solve((root, True), order.T))
            if measures:
                determined[:, output] = 1 - penalty * lapack.dpotri(root, lower=True)[0].diagonal()
        return target, determined.clip(0, 1)

    def _crossings(self, curvature: np.ndarray) -> np.ndarray:
        """The loss's second derivatives in each two weights. Only the lower triangle is filled."""
        designs, bins = [table.design for table in self.tables], np.stack([table.bins for table in self.tables])
        start, first = starts([len(each) for each in designs]), starts([len(each.families) for each in designs])
        half, whole = np.zeros((first[-1], start[-1])), np.zeros((first[-1], first[-1]))
        # Later tables take longer, so each thread gets some from either end.
        turns = np.argsort(np.minimum(np.arange(len(bins)), np.arange(len(bins))[::-1]), kind="stable").tolist()

        def cross(first_turn: int, end: int) -> None:
            for t in turns[first_turn:end]:
                sums = np.zeros((len(designs[t]), start[t + 1]))
                add_crossings(t, bins, start, curvature, sums)
                half[first[t] : first[t + 1], : start[t + 1]] = designs[t].by_weight(sums)

        in_parallel(cross, len(bins), work=bins.size * len(bins))
        for t, design in enumerate(designs):
            whole[first[t] :, first[t] : first[t + 1]] = design.by_weight(half[first[t] :, start[t] : start[t + 1]].T).T
        return self.ranks.add_up(whole)

    def _order(self) -> np.ndarray:
        """A row for each edge of a monotone column, whose product with the weights may not be negative."""
        first = starts([len(table.weights) for table in self.tables])
        rows = [np.zeros((0, first[-1]))]
        for t, design in enumerate(table.design for table in self.tables):
            if design.direction and design.patterns is not None:
                rises = design.direction * np.diff(design.patterns[design.sides[0].unordered :], axis=0)
                rows.append(np.pad(rises, ((0, 0), (first[t], first[-1] - first[t + 1]))))
        return np.concatenate(rows)

    def _towards(self, target: np.ndarray, weight: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The tables' weights and the scores, as far towards `target` as lowers the loss with its penalty most."""
        present, penalties = np.concatenate([table.weights for table in self.tables]), self._penalties()
        move = self._scores(self._by_table(target)) - self.scores

        def cost(length: float) -> float:
            with np.errstate(over="ignore", invalid="ignore"):
                total = (self.loss.value(self.scores + length * move, self.rows.y) * weight).sum(keepdims=True)
            penalty = (penalties * (present + length * (target - present)) ** 2).sum() / 2
            return float(np.nan_to_num(self.ranks.add_up(total)[0], nan=np.inf)) + penalty

        best, least = 0.0, cost(0.0)
        for length in _STEP_LENGTHS:
            if (now := cost(length)) <= least:
                best, least = length, now
            elif best:
                break
        return self._by_table(present + best * (target - present)), self.scores + best * move

    def _by_table(self, stacked: np.ndarray) -> list[np.ndarray]:
        return np.split(stacked, starts([len(table.weights) for table in self.tables])[1:-1])

    def _scores(self, weights: list[np.ndarray]) -> np.ndarray:
        scores = np.tile(self.start.astype(float), (len(self.rows.y), 1))
        for table, own in zip(self.tables, weights, strict=True):
            scores += table.design.heights(own).take(table.bins, 0)
        return scores


def _nearest_in_order(weights: np.ndarray, order: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """The best weights for which `order @ weights` is nowhere negative, through the dual of that quadratic problem."""
    coupling = order @ pulls
    root = np.linalg.cholesky(coupling + 1e-9 * np.diag(coupling.diagonal()))
    return weights + pulls @ nnls(root.T, -np.linalg.solve(root, order @ weights), maxiter=30 * len(order))[0]
