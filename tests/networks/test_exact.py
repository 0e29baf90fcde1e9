"""The closed form against enumeration, on random networks: far rougher than trained ones."""

import copy
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from viashap.games import enumerate_shapley
from viashap.networks.base import seeded
from viashap.networks.exact import ExactNetwork


def random_network(seed, columns, outputs, amplitude):
    with seeded(seed):
        blocks = [list(range(columns)), *(sorted(torch.randperm(columns)[:width].tolist()) for width in (1, 4, 5))]
        network = ExactNetwork([6] * columns, blocks, outputs)
        for tensor in network.tables, network.phase, network.readout, network.additive, network.bias:
            tensor.normal_()
        network.tables.mul_(amplitude)
        network.grid.knots.copy_(torch.tensor([0, -2, -1, 0.5, 1, 2]).repeat(columns))
        x = torch.randn(6, columns) * 1.5
        return network, torch.where(torch.rand(6, columns) < 0.1, torch.nan, x)


def game_of(network, x, reference, players):
    twin = copy.deepcopy(network).double()

    def worth(present):
        cells = torch.from_numpy(present[:, players])[:, None, None]
        rows = torch.where(cells, x[:, None], reference).double()
        return twin(rows.flatten(0, 2)).unflatten(0, rows.shape[:3]).mean(2).numpy()

    return worth


@given(
    seed=st.integers(0, 1000),
    columns=st.integers(1, 9),
    outputs=st.integers(1, 3),
    amplitude=st.sampled_from([0.05, 1.0, 5.0]),
    population=st.integers(1, 3),
    is_grouped=st.booleans(),
)
def test_values_are_those_of_enumeration(seed, columns, outputs, amplitude, population, is_grouped):
    network, rows = random_network(seed, columns, outputs, amplitude)
    x, reference = rows[:3], rows[3 : 3 + population]
    players = np.arange(columns) % 3 if is_grouped else np.arange(columns)
    truth = enumerate_shapley(game_of(network, x, reference, players), players.max() + 1).swapaxes(0, 1)

    kernel = network.attribute(x, reference, players if is_grouped else None)
    twin = copy.deepcopy(network).double().attribute(x.double(), reference.double(), players if is_grouped else None)
    np.testing.assert_allclose(kernel, truth, atol=1e-5 * np.abs(truth).max())
    np.testing.assert_allclose(twin, truth, atol=1e-10)


@given(seed=st.integers(0, 1000), columns=st.integers(2, 6), outputs=st.integers(1, 2), is_grouped=st.booleans())
def test_interactions_are_those_of_enumeration(seed, columns, outputs, is_grouped):
    network, rows = random_network(seed, columns, outputs, 1.0)
    players = np.arange(columns) % 3 if is_grouped else np.arange(columns)
    count, game = players.max() + 1, game_of(network, rows[:2], rows[2:4], players)
    values = enumerate_shapley(game, count)

    found = network.interactions(rows[:2], rows[2:4], players).numpy()

    # The index of (i, j) is j's value among the others with i present, less its value with i absent.
    for i, j in combinations(range(count), 2):
        gap = enumerate_shapley(
            lambda S, i=i: game(np.insert(S, i, True, 1)) - game(np.insert(S, i, False, 1)), count - 1
        )
        for pair in found[:, i, j], found[:, j, i]:
            np.testing.assert_allclose(pair, gap[j - 1] / 2, atol=2e-5 * np.abs(values).max())
    np.testing.assert_allclose(found.sum(2), values.swapaxes(0, 1), atol=2e-5 * np.abs(values).max())


@pytest.mark.parametrize("amplitude", [0.02, 0.1, 0.3, 3.0])
@pytest.mark.parametrize("drift", [0, 0.1])
def test_fewer_nodes_stay_within_the_bound(amplitude, drift):
    network, x = random_network(0, 100, 1, amplitude)
    network.additive.zero_()
    network.readout[1:] = 0
    network.tables.view(-1, 6, 16).add_(drift * torch.arange(6.0)[:, None])  # angles of one sign oscillate the most
    x = x.abs()
    every_node = copy.deepcopy(network).double().attribute(x.double())
    error = (network.attribute(x) - every_node).abs().amax((1, 2))
    assert (error < 1e-5 * every_node.abs().amax((1, 2))).all()


def test_the_score_kernel_matches_its_twin():
    network, x = random_network(1, 7, 3, 3.0)
    np.testing.assert_allclose(network(x), copy.deepcopy(network).double()(x.double()), atol=5e-5)


def test_a_cell_equal_to_the_reference_gets_exactly_zero():
    network, x = random_network(2, 7, 2, 1.0)
    x[:, 3] = x[0, 3]
    assert not network.attribute(x, x[:1])[:, 3].any()
    assert network.attribute(x, x[:1])[1:, 2].all()
