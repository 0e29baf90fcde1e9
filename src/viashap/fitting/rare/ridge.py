"""A linear model of very many sparse features under any loss, fitted once without each of a few folds."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from viashap.fitting.ranks import Ranks
from viashap.losses.base import Loss

FOLDS = 5

_PENALTIES = 40.0 * 3.0 ** -np.arange(7)
_LEAST_GAIN = 5e-4  # of the held-out loss, for a block to be worth its place
_NEWTON_STEPS, _CG_STEPS, _HALVINGS = 3, 20, 8
_SHIFTS = 2
_CONVERGED = 1e-3


class Block(Protocol):
    """Features that share a penalty, as a matrix (rows, size)."""

    @property
    def size(self) -> int: ...

    def times(self, weights: np.ndarray) -> np.ndarray: ...

    def transposed_times(self, by_row: np.ndarray) -> np.ndarray: ...

    def squares_times(self, by_row: np.ndarray) -> np.ndarray:
        """`transposed_times` with every entry squared, or roughly that."""


class _State(NamedTuple):
    blocks: list[Block]
    penalty: np.ndarray
    weights: np.ndarray
    held_out_loss: float


@dataclass(eq=False)
class Ridge:
    """Weights are (size, folds × channels), and `mixing` (channels, O) turns channels into outputs."""

    loss: Loss
    start: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    fold: np.ndarray
    mixing: np.ndarray
    ranks: Ranks

    def __post_init__(self) -> None:
        self._blocks: list[Block] = []
        self._penalty = np.zeros((0, 1), np.float32)
        self._weights = np.zeros((0, FOLDS * len(self.mixing)), np.float32)
        self._held_out_loss = np.inf
        self._taught = (self.fold[:, None] != np.arange(FOLDS)) * self.weight[:, None].astype(np.float32)

    def add(self, block: Block, penalty: float | None = None) -> bool:
        """Fit again with one more block. With no `penalty`, held-out loss chooses one, or leaves the block out."""
        before, best = self._state(), self._state()
        self._blocks, self._weights = [*self._blocks, block], np.pad(self._weights, [(0, block.size), (0, 0)])
        for each in _PENALTIES if penalty is None else [penalty]:
            self._penalty = np.pad(before.penalty, [(0, block.size), (0, 0)], constant_values=each)
            if self._solve() >= best.held_out_loss and penalty is None:
                break
            best = self._state()
        pays = penalty is not None or before.held_out_loss - best.held_out_loss > _LEAST_GAIN * abs(best.held_out_loss)
        self._restore(best if pays else before)
        return pays

    def shift_penalty(self, earlier: Block, later: Block) -> None:
        """A block that came first was let to learn what a later one learns better. Shift that, while it gains."""
        factors = np.repeat(
            [{earlier: 3, later: 0.5}.get(each, 1) for each in self._blocks], [each.size for each in self._blocks]
        )
        for _ in range(_SHIFTS):
            best, self._penalty = self._state(), self._penalty * factors[:, None].astype(np.float32)
            if self._solve() >= best.held_out_loss:
                return self._restore(best)
        return None

    def mean_weights(self, block: Block) -> np.ndarray:
        """(size, channels), over the folds."""
        return self._split(self._weights)[self._blocks.index(block)].reshape(block.size, FOLDS, -1).mean(1)

    def out_of_fold(self, block: Block | None = None, is_counted: np.ndarray | None = None) -> np.ndarray:
        """(rows, channels): what all features, or some of one block's, add to each row in the fit without its fold."""
        if block is None:
            sums = self._times(self._weights)
        else:
            weights = self._split(self._weights)[self._blocks.index(block)]
            sums = block.times(weights if is_counted is None else weights * is_counted[:, None])
        return sums.reshape(len(self.y), FOLDS, -1)[np.arange(len(self.y)), self.fold]

    def _state(self) -> _State:
        return _State(self._blocks, self._penalty, self._weights, self._held_out_loss)

    def _restore(self, state: _State) -> None:
        self._blocks, self._penalty, self._weights, self._held_out_loss = state

    def _solve(self) -> float:
        """Newton's method by conjugate gradients, with each step halved until it gains. Gives the held-out loss."""
        sums = self._times(self._weights)
        cost = self._cost(sums, self._weights)
        for _ in range(_NEWTON_STEPS):
            step = self._step(*self._derivatives(sums))
            change = self._times(step)
            for size in np.float32(0.5) ** np.arange(_HALVINGS, dtype=np.float32):
                if (lower := self._cost(sums + size * change, self._weights + size * step)) < cost:
                    break
            else:
                break
            sums, self._weights, gain, cost = sums + size * change, self._weights + size * step, cost - lower, lower
            if gain < _CONVERGED * abs(cost):
                break
        self._held_out_loss = self._total(self.out_of_fold(), self.weight)
        return self._held_out_loss

    def _step(self, gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        shape, size = self._weights.shape, self._weights.size
        slope = self._transposed_times(gradient) + self._penalty * self._weights
        squares = self.ranks.add_up(np.concatenate([block.squares_times(curvature) for block in self._blocks]))
        diagonal = (squares + self._penalty).ravel()

        def curve(flat: np.ndarray) -> np.ndarray:
            step = flat.reshape(shape)
            return (self._transposed_times(curvature * self._times(step)) + self._penalty * step).ravel()

        matrix, guess = (
            LinearOperator((size, size), each, dtype=np.float32) for each in (curve, lambda r: r / diagonal)
        )
        return cg(matrix, -slope.ravel(), rtol=0.03, maxiter=_CG_STEPS, M=guess)[0].reshape(shape)

    def _derivatives(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = np.empty((2, len(sums), FOLDS, len(self.mixing)), np.float32)
        for fold, own in enumerate(np.split(sums, FOLDS, 1)):
            first, second = self.loss.derivatives(self._scores(own), self.y)
            gradient[:, fold], curvature[:, fold] = first @ self.mixing.T, second @ self.mixing.T**2
        taught = self._taught[..., None]
        return (gradient * taught).reshape(sums.shape), (curvature * taught).reshape(sums.shape)

    def _cost(self, sums: np.ndarray, weights: np.ndarray) -> float:
        losses = map(self._total, np.split(sums, FOLDS, 1), self._taught.T)
        return sum(losses) + float((self._penalty * weights**2).sum(dtype=float)) / 2

    def _total(self, sums: np.ndarray, weight: np.ndarray) -> float:
        with np.errstate(all="ignore"):  # a step that overflows is halved
            total = (self.loss.value(self._scores(sums), self.y) * weight).sum(dtype=float)
        return float(self.ranks.add_up(np.array([total]))[0])

    def _scores(self, sums: np.ndarray) -> np.ndarray:
        return self.start + (sums if len(self.mixing) == self.start.shape[1] else sums @ self.mixing)

    def _times(self, weights: np.ndarray) -> np.ndarray:
        each = zip(self._blocks, self._split(weights), strict=True)
        return np.asarray(sum(block.times(own) for block, own in each))

    def _transposed_times(self, by_row: np.ndarray) -> np.ndarray:
        return self.ranks.add_up(np.concatenate([block.transposed_times(by_row) for block in self._blocks]))

    def _split(self, weights: np.ndarray) -> list[np.ndarray]:
        return np.split(weights, np.cumsum([block.size for block in self._blocks[:-1]], dtype=int))
