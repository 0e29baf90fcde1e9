"""Unbiased KernelSHAP (Covert and Lee, 2021): Shapley values from sampled coalitions, with standard errors.

With d(S) = v(S) − v(N∖S) and H = 1 + 1/2 + … + 1/(n − 1), any guess g that sums to v(N) − v(∅) gives

    φ = g + H · E[(1_S − |S|/n) (d(S) − Σ_S g + Σ_{N∖S} g)]

over the Shapley kernel. The better the guess, the smaller the variance. Each round's guess is the estimate from the
rounds before it, which keeps the round unbiased. Coalitions of 1 and n − 1 players are all played, never sampled.

Stopping as soon as the mean looks precise would bias it. So each round's share in the result is fixed before it is
drawn, from a forecast of the pairs needed, and sampling ends when the shares add up to 1.
"""

import math
from dataclasses import dataclass

import numpy as np

from viashap.games.enumeration import Game, enumerate_shapley, play
from viashap.settings import check_positive, check_whole

_FEWEST_PAIRS = 128  # of a round, so that its variance is known well
_MARGIN = 1.3  # on the forecast of the pairs needed
_ROUNDING = 1e-6  # of a float32 score: no number of coalitions gets below it


@dataclass(frozen=True, eq=False)
class Estimate:
    values: np.ndarray  # (players, ...)
    std_errors: np.ndarray  # (players, ...)
    converged: np.ndarray  # (...): whether each game met the stopping rule
    n_coalitions: int  # that were played


def kernel_shap(
    game: Game,
    n_players: int,
    *,
    tolerance: float = 0.01,
    max_coalitions: int = 100_000,
    batch_size: int = 4096,
    random_state: int | np.random.Generator | None = None,
) -> Estimate:
    """Estimate the Shapley values of a game that maps coalitions (K, players) to their worth (K, ...).

    It stops when each game's largest standard error is within `tolerance` of the range of its values, or after
    `max_coalitions`. The game gets at most `batch_size` coalitions at a time.

    >>> kernel_shap(lambda present: present @ [1.0, 2.0, 3.0, 4.0], 4).values
    array([1., 2., 3., 4.])
    """
    n = check_whole(n_players, "n_players")
    check_positive(tolerance, "tolerance", or_zero=True)
    check_whole(max_coalitions, f"With {n} players, max_coalitions", least=2 * n + 6)
    pairs_at_once = check_whole(batch_size, "batch_size", least=2) // 2
    if n <= 3:
        values = enumerate_shapley(game, n, batch_size=batch_size)
        return Estimate(values, np.zeros_like(values), np.ones(values.shape[1:], dtype=bool), 2**n)

    full, empty = play(game, np.repeat([[True], [False]], n, axis=1))
    shape = (n, *np.shape(full))
    gain = np.ravel(full - empty)
    alone = (np.arange(start, min(start + pairs_at_once, n))[:, None] for start in range(0, n, pairs_at_once))
    singles = np.concatenate([_differences(game, player == np.arange(n)) for player in alone])
    # Already the answer, if no three players interact.
    first_guess = (singles - singles.mean(0)) / 2 + gain / n

    generator = np.random.default_rng(random_state)
    sizes = np.arange(2, n - 1)
    weights = n / (2 * sizes * (n - sizes))  # H times the kernel's probability
    budget = max_coalitions // 2 - n - 1  # pairs of coalitions
    guess = first_guess
    values = np.zeros_like(first_guess)
    variance = np.zeros_like(first_guess)
    pairs = 0  # that were drawn
    needed = np.inf  # the forecast of all the pairs
    unspent = 1.0  # the share of the result that later rounds will have
    while True:
        # With under n pairs, a round would add more error to the next guess than it removes.
        count = max(_FEWEST_PAIRS, 2 * n, pairs // 4)
        if budget - pairs < 2 * count:
            count = budget - pairs
        share = min(unspent, max(count / needed, unspent * (count / (budget - pairs))))

        drawn = generator.choice(sizes, count, p=weights / weights.sum())
        mean, scatter = _correction(game, guess, np.array_split(drawn, math.ceil(count / pairs_at_once)), generator)
        estimate = guess + 2 * (first_guess - guess) / (n - 1) + weights.sum() * mean
        pair_variance = scatter * weights.sum() ** 2 / (count - 1)

        values += share * estimate
        variance += share**2 * pair_variance / count
        pairs += count
        unspent -= share
        guess = guess + (estimate - guess) * count / pairs

        allowed = np.maximum(tolerance * np.ptp(guess, axis=0), _ROUNDING * np.abs(guess).max(0)) ** 2
        needed = max(1, _MARGIN * (pair_variance / allowed.clip(min=1e-300)).max())
        if unspent > 0:
            continue
        converged = variance.max(0) <= allowed
        if converged.all() or pairs == budget:
            errors = np.sqrt(variance).reshape(shape)
            return Estimate(values.reshape(shape), errors, converged.reshape(shape[1:]), 2 * (pairs + n + 1))
        # The forecast fell short, which is rare. The rounds so far keep half of the result.
        values /= 2
        variance /= 4
        unspent = 0.5


def _correction(
    game: Game, guess: np.ndarray, batches: list[np.ndarray], generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the formula's term over coalitions of the sizes in `batches`, and its sum of squared deviations."""
    n = len(guess)
    count = sum(map(len, batches))
    sums = np.zeros_like(guess)
    squares = np.zeros_like(guess)
    for sizes in batches:
        present = generator.permuted(np.arange(n) < sizes[:, None], axis=1)
        residual = _differences(game, present) - (2.0 * present - 1) @ guess
        centred = present - sizes[:, None] / n
        sums += centred.T @ residual
        squares += (centred**2).T @ residual**2
    return sums / count, (squares - sums**2 / count).clip(min=0)


def _differences(game: Game, present: np.ndarray) -> np.ndarray:
    """(K, games): each coalition's worth less its complement's."""
    inside, outside = play(game, np.concatenate([present, ~present])).reshape(2, len(present), -1)
    return inside - outside
