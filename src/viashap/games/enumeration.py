"""Exact Shapley values from all 2ⁿ coalitions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import comb

from viashap.limits import MAX_ENUMERATED_PLAYERS
from viashap.settings import check_whole

Game = Callable[[np.ndarray], ArrayLike]

_MIXED_CELLS = 2**22  # at a time, which bounds the memory


def enumerate_shapley(game: Game, n_players: int, *, batch_size: int = 4096) -> np.ndarray:
    """The Shapley values, (players, ...), of a game that maps coalitions (K, players) to their worth (K, ...).

    >>> enumerate_shapley(lambda present: present[:, 0] & present[:, 1], 3)
    array([0.5, 0.5, 0. ])
    """
    check_whole(n_players, "n_players")
    check_whole(batch_size, "batch_size")
    if n_players > MAX_ENUMERATED_PLAYERS:
        raise ValueError(
            f"Enumerating {n_players} players takes 2^{n_players} coalitions, and the limit is "
            f"{MAX_ENUMERATED_PLAYERS} players. Use kernel_shap."
        )
    # A coalition of size k counts for each member with weight[k], and against each outsider with weight[k + 1].
    weight = np.zeros(n_players + 2)
    weight[1:-1] = 1 / (n_players * comb(n_players - 1, np.arange(n_players)))
    values = np.zeros(())
    empty = None
    for start in range(0, 2**n_players, batch_size):
        present = (np.arange(start, min(start + batch_size, 2**n_players))[:, None] >> np.arange(n_players)) & 1 == 1
        worth = play(game, present)
        empty = worth[0] if empty is None else empty
        size = present.sum(1, keepdims=True)
        values = values + np.tensordot(np.where(present, weight[size], -weight[size + 1]), worth - empty, (0, 0))
    return values


def play(game: Game, present: np.ndarray) -> np.ndarray:
    """The worth of some coalitions, in float64."""
    worth = np.asarray(game(present), dtype=float)
    if worth.shape[:1] != present.shape[:1]:
        raise ValueError(f"The game must return one result a coalition: it got {len(present)}, and gave {worth.shape}.")
    if not np.isfinite(worth).all():
        raise ValueError("The game returned NaN or infinity for some coalition.")
    return worth


def mixing_game(score: Callable[[np.ndarray], np.ndarray], x: np.ndarray, references: np.ndarray) -> Game:
    """The game of the rows `x` (B, P), whose absent cells come from each reference row in turn: (K, P) to (K, B, O)."""

    def worth_of_part(present: np.ndarray) -> np.ndarray:
        total = np.zeros(())
        for reference in references:
            total = total + score(np.where(present[:, None], x, reference).reshape(-1, x.shape[1]))
        return (total / len(references)).reshape(len(present), len(x), -1)

    def worth(present: np.ndarray) -> np.ndarray:
        parts = min(len(present), 1 + present.size * len(x) // _MIXED_CELLS)
        return np.concatenate([worth_of_part(part) for part in np.array_split(present, parts)])

    return worth
