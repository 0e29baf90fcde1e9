from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viashap.games import enumerate_shapley, kernel_shap


def tangled(players, seed=0):
    weights = np.random.default_rng(seed).normal(size=(players, 4))
    return lambda present: np.tanh(present @ weights).prod(1) + np.sin(present @ weights[:, 0])


@pytest.mark.parametrize("work", [{"tolerance": 0, "max_coalitions": 1200}, {"tolerance": 0.03}])
def test_is_unbiased_and_its_intervals_cover_the_truth(work):
    game = tangled(9)
    truth = enumerate_shapley(game, 9)
    estimates = [kernel_shap(game, 9, random_state=seed, **work) for seed in range(400)]
    errors = np.array([estimate.values for estimate in estimates]) - truth
    assert np.abs(errors.mean(0) / errors.std(0) * 400**0.5).max() < 3.5
    assert 0.92 < (np.abs(errors) < 1.96 * np.array([each.std_errors for each in estimates])).mean() < 0.98


@given(st.integers(1, 6), st.integers(0, 1000))
def test_agrees_with_the_mean_over_all_orders(players, seed):
    worth = np.random.default_rng(seed).normal(size=2**players)
    truth = np.zeros(players)
    orders = list(permutations(range(players)))
    for order in orders:
        truth[list(order)] += np.diff(worth[np.cumsum([0, *(2**player for player in order)])]) / len(orders)
    estimate = kernel_shap(lambda present: worth[present @ 2 ** np.arange(players)], players, random_state=seed)
    assert (np.abs(estimate.values - truth) <= 5 * estimate.std_errors + 1e-12).all()


def test_a_game_of_pairs_is_solved_exactly_with_the_fewest_rounds():
    pairs = np.random.default_rng(0).normal(size=(40, 40))
    estimate = kernel_shap(lambda present: ((present @ pairs) * present).sum(1), 40)
    np.testing.assert_allclose(estimate.values, (pairs.sum(0) + pairs.sum(1)) / 2, atol=1e-10)
    assert estimate.converged and estimate.n_coalitions < 600


@pytest.mark.parametrize("step", [0.0, 0.1])
def test_a_game_whose_values_are_all_equal_stops(step):
    estimate = kernel_shap(lambda present: 7 + step * present.sum(1), 12)
    np.testing.assert_allclose(estimate.values, step, atol=1e-12)
    assert estimate.converged and estimate.n_coalitions < 600


def test_stops_when_the_standard_errors_are_small_enough():
    loose, tight = (kernel_shap(tangled(12), 12, tolerance=each, random_state=0) for each in (0.04, 0.01))
    assert tight.converged and tight.std_errors.max() <= 0.01 * np.ptp(tight.values) < loose.std_errors.max()
    assert loose.n_coalitions < tight.n_coalitions / 4


@pytest.mark.parametrize("cap", [26, 27, 300, 1001])
def test_keeps_to_the_cap_and_the_batch_size(cap):
    game, batches = tangled(10), []

    def counted(present):
        batches.append(len(present))
        return game(present)

    estimate = kernel_shap(counted, 10, tolerance=1e-6, max_coalitions=cap, batch_size=7, random_state=0)
    assert not estimate.converged and np.isfinite(estimate.std_errors).all()
    assert cap - 1 <= sum(batches) == estimate.n_coalitions <= cap and max(batches) <= 7


def test_trailing_axes_are_games_of_their_own():
    games = [tangled(8, 1), tangled(8, 2), lambda present: present[:, 0]]
    work = {"tolerance": 0.001, "max_coalitions": 600, "random_state": 3}
    together = kernel_shap(lambda present: np.stack([game(present) for game in games], 1)[:, None], 8, **work)
    assert together.values.shape == together.std_errors.shape == (8, 1, 3)
    assert together.converged.tolist() == [[False, False, True]]
    np.testing.assert_allclose(together.values[:, 0, 1], kernel_shap(games[1], 8, **work).values)


@pytest.mark.parametrize(
    ("game", "arguments", "message"),
    [
        (tangled(10), {"max_coalitions": 20}, "With 10 players, max_coalitions must be a whole number of at least 26"),
        (tangled(10), {"tolerance": -1}, "tolerance must be"),
        (lambda present: np.full(len(present), np.nan), {}, "NaN or infinity"),
        (lambda present: 1.0, {}, "one result a coalition"),
    ],
)
def test_refuses_bad_input(game, arguments, message):
    with pytest.raises(ValueError, match=message):
        kernel_shap(game, 10, **arguments)
