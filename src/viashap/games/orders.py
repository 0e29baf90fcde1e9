"""Shapley values against a distribution of reference rows, from sampled orders in which the columns arrive."""

from collections.abc import Callable

import numpy as np

from viashap.games.kernel import Estimate

_FEWEST_ROUNDS = 8  # whose spread gives the standard errors
_MOST_DRAWS = 128  # of a round, so that an easy row can stop early
_MIXED_CELLS = 2**22  # at a time, which bounds the memory


def sample_orders(
    score: Callable[[np.ndarray], np.ndarray],
    row: np.ndarray,
    draw: Callable[[int, np.random.Generator], np.ndarray],
    owners: np.ndarray,
    max_scores: int,
    tolerance: float,
    generator: np.random.Generator,
) -> Estimate:
    """The values (P, O) of `row`, whose cells belong to their `owners`.

    `score` maps rows to (N, O), and `draw` gives reference rows.
    Each reference row is changed into `row` a cell at a time, in a random order and in its reverse.
    """
    players = int(owners.max()) + 1
    rounds = []
    draws = int(np.clip(max_scores // (2 * _FEWEST_ROUNDS * (players + 1)), 1, _MOST_DRAWS))
    while True:
        references = draw(draws, generator)
        arrival = generator.random((draws, players)).argsort(1)
        references = np.tile(references, (2, 1))
        arrival = np.concatenate([arrival, players - 1 - arrival])
        parts = np.array_split(np.arange(2 * draws), min(2 * draws, 1 + arrival.size * len(row) // _MIXED_CELLS))
        gains = sum(_gains(score, row, references[part], arrival[part], owners) for part in parts)
        rounds.append(gains / (2 * draws))
        if len(rounds) >= _FEWEST_ROUNDS:
            values = np.mean(rounds, 0)
            errors = np.std(rounds, 0, ddof=1) / len(rounds) ** 0.5
            converged = errors.max(0) <= tolerance * np.maximum(np.ptp(values, axis=0), np.abs(values).max(0))
            spent = 2 * draws * (players + 1)
            if converged.all() or (len(rounds) + 1) * spent > max_scores:
                return Estimate(values, errors, converged, len(rounds) * spent)


def _gains(
    score: Callable[[np.ndarray], np.ndarray],
    row: np.ndarray,
    references: np.ndarray,
    arrival: np.ndarray,
    owners: np.ndarray,
) -> np.ndarray:
    """What each column adds on its arrival, summed over the orders."""
    mixed = np.where(arrival[:, None, owners] < np.arange(arrival.shape[1] + 1)[:, None], row, references[:, None])
    steps = np.diff(score(mixed.reshape(-1, len(row))).reshape(*mixed.shape[:2], -1), axis=1)
    return np.take_along_axis(steps, arrival[..., None], 1).sum(0)
