"""Each term's closed form against enumeration, on random weights: far rougher than trained ones."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viashap.games import enumerate_shapley
from viashap.terms.additive import Additive
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.grid import Grid
from viashap.terms.pair_tables import PairTables
from viashap.terms.reference import Population, Reference
from viashap.terms.trees import Trees

ROWS = 6  # of each column's table


def blend(table, place):
    """A column's function by NumPy's own interpolation: (B, width)."""
    return np.transpose([np.interp(place, np.arange(ROWS), each) for each in table.T])


def random_units(rng, grid, outputs, amplitude=1.0):
    columns = len(grid.sizes)
    blocks = [list(range(columns)), *(sorted(rng.permutation(columns)[:width]) for width in (1, 4, 5))]
    shapes = (sum(map(len, blocks)) * ROWS, 16), (4, 16), (4, outputs, 16)
    tables, phase, readout = (rng.standard_normal(shape, np.float32) for shape in shapes)
    term = CosineUnits.of(blocks, grid, tables * np.float32(amplitude), phase, readout)

    def score(x):
        wires = iter(term.tables.reshape(-1, ROWS, 16))
        angles = [sum(blend(next(wires), x[:, column]) for column in block) for block in blocks]
        return np.einsum("kbr,kor->bo", np.cos(phase[:, None] + angles), readout)

    return term, score


def random_additive(rng, grid, outputs):
    table = rng.standard_normal((len(grid.knots), outputs), np.float32) * (grid.row_columns != 1)[:, None]
    columns = table.reshape(-1, ROWS, outputs)
    return Additive.of(table, grid), lambda x: sum(blend(own, x[:, p]) for p, own in enumerate(columns))


def random_trees(rng, grid, outputs):
    """Each column is seen as itself and through a table, and may come up at several levels of a tree."""
    columns = len(grid.sizes)
    tables, leaves = (
        rng.uniform(0, ROWS, (columns, ROWS)).astype(np.float32),
        rng.standard_normal((12, 32, outputs), np.float32),
    )
    views, thresholds = (
        rng.integers(2 * columns, size=(12, 5), dtype=np.int32),
        rng.uniform(0.2, ROWS - 1.2, (12, 5)).astype(np.float32),
    )
    start = np.append([0] * columns, np.arange(columns + 1) * ROWS)

    def score(x):
        seen = np.hstack([x, tables[np.arange(columns), x.astype(int)]])
        return leaves[np.arange(12), (seen[:, views] > thresholds) @ 2 ** np.arange(5)].sum(1, dtype=float)

    return Trees(np.tile(np.arange(columns), 2), start, tables.ravel(), views, thresholds, leaves), score


def random_pairs(rng, grid, outputs):
    """Some cells have no entry."""
    columns = rng.integers(len(grid.sizes), size=(20, 2))
    tables = rng.standard_normal((20, ROWS, ROWS, outputs), np.float32) * (rng.random((20, ROWS, ROWS, 1)) > 0.3)
    columns = columns[: 20 if len(grid.sizes) > 1 else 1]
    columns[:, 1] = (columns[:, 0] + 1 + columns[:, 1] % max(1, len(grid.sizes) - 1)) % len(grid.sizes)
    flat = tables[: len(columns)].reshape(-1, outputs)
    term = PairTables.of(columns, grid, np.flatnonzero(flat.any(1)), flat[flat.any(1)])
    pairs = np.arange(len(columns))
    return term, lambda x: tables[pairs, *x.astype(int)[:, columns].transpose(2, 0, 1)].sum(1, dtype=float)


TERMS = {
    "pairs": random_pairs,
    "trees": random_trees,
    "additive": random_additive,
    "units": random_units,
    "slow units": lambda *arguments: random_units(*arguments, amplitude=0.05),
    "fast units": lambda *arguments: random_units(*arguments, amplitude=5.0),
}
every_term = pytest.mark.parametrize("make", TERMS.values(), ids=TERMS)


def draw(seed, columns):
    rng = np.random.default_rng(seed)
    grid = Grid(np.tile(np.arange(float(ROWS)), columns), np.arange(columns + 1) * ROWS)
    places = rng.uniform(0.5, ROWS - 0.5, (9, columns)).clip(1, ROWS - 1) * (rng.random((9, columns)) > 0.1)
    return rng, grid, places.astype(np.float32)


def game_of(score, x, rows, players, chance=None):
    def worth(present):
        mixed = np.where(present[:, None, None, players], x[:, None], rows)
        return np.average(score(mixed.reshape(-1, x.shape[1])).reshape(*mixed.shape[:3], -1), 2, chance)

    return worth


def values_of(term, grid, x, reference, players, outputs):
    values = np.zeros((len(x), players.max() + 1, outputs))
    term.against(reference, players).add_values(grid.cells(x), values)
    return values


@every_term
def test_scores_are_those_of_the_formula(make):
    rng, grid, x = draw(1, 7)
    (term, score), scores = make(rng, grid, 3), np.ones((len(x), 3))
    term.check(grid, 3)
    term.add_scores(grid.cells(x), scores)
    np.testing.assert_allclose(scores, 1 + score(x), atol=1e-4)


@every_term
@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 3), st.integers(1, 6), st.booleans())
def test_values_are_those_of_enumeration(make, seed, columns, outputs, references, is_grouped):
    rng, grid, places = draw(seed, columns)
    (term, score), x, rows = make(rng, grid, outputs), places[:3], places[3 : 3 + references]
    players = np.arange(columns) % 3 if is_grouped else np.arange(columns)
    truth = enumerate_shapley(game_of(score, x, rows, players), players.max() + 1).swapaxes(0, 1)
    found = values_of(term, grid, x, Reference.of_rows(grid.cells(rows)), players, outputs)
    np.testing.assert_allclose(found, truth, atol=1e-5 * max(1, np.abs(truth).max()))


def assert_interactions(explainer, cells, game, count):
    values = enumerate_shapley(game, count)
    found = np.zeros((values.shape[1], count, count, values.shape[2]))
    explainer.add_interactions(cells, found)
    # The index of (i, j) is j's value among the others with i present, less its value with i absent.
    for i, j in combinations(range(count), 2):
        gap = enumerate_shapley(
            lambda S, i=i: game(np.insert(S, i, True, 1)) - game(np.insert(S, i, False, 1)), count - 1
        )
        for pair in found[:, i, j], found[:, j, i]:
            np.testing.assert_allclose(pair, gap[j - 1] / 2, atol=2e-5 * max(1, np.abs(values).max()))


@every_term
@given(st.integers(0, 1000), st.integers(2, 6), st.integers(1, 2), st.booleans())
def test_interactions_are_those_of_enumeration(make, seed, columns, outputs, is_grouped):
    rng, grid, places = draw(seed, columns)
    (term, score), x, rows = make(rng, grid, outputs), places[:2], places[2:4]
    players = np.arange(columns) % 3 if is_grouped else np.arange(columns)
    explainer = term.against(Reference.of_rows(grid.cells(rows)), players)
    assert_interactions(explainer, grid.cells(x), game_of(score, x, rows, players), players.max() + 1)


def independent(grid, places):
    """Two cells for each column, the first three times as likely: as a reference, and as all the rows they make."""
    population = Population.of([(column, np.array([3.0, 1.0])) for column in places[:2].T])
    choices = np.array(list(product([0, 1], repeat=len(grid.sizes))))
    return population.reference(grid), np.take_along_axis(places, choices, 0), np.where(choices, 0.25, 0.75).prod(1)


@every_term
@given(st.integers(0, 1000), st.integers(1, 7), st.integers(1, 2), st.booleans())
def test_independent_columns_are_the_mean_over_all_their_rows(make, seed, columns, outputs, is_grouped):
    rng, grid, places = draw(seed, columns)
    (term, score), x, (reference, rows, chance) = make(rng, grid, outputs), places[2:4], independent(grid, places)
    players = np.arange(columns) % 5 if is_grouped else np.arange(columns)
    count = players.max() + 1
    # Each coalition is scored once, and then looked up by its bits.
    worths = game_of(score, x, rows, players, chance)(np.arange(2**count)[:, None] >> np.arange(count) & 1 == 1)
    tolerance, explainer = 1e-5 * max(1, np.abs(worths).max()), term.against(reference, players)

    def game(present):
        return worths[present @ 2 ** np.arange(count)]

    found, effects = values_of(term, grid, x, reference, players, outputs), np.zeros((2, count, outputs))
    np.testing.assert_allclose(found, enumerate_shapley(game, count).swapaxes(0, 1), atol=tolerance)
    explainer.add_effects(grid.cells(x), effects)
    np.testing.assert_allclose(effects, (game(np.eye(count, dtype=bool)) - worths[0]).swapaxes(0, 1), atol=tolerance)
    assert_interactions(explainer, grid.cells(x), game, count)


def test_a_view_with_more_thresholds_than_a_byte_can_count_finds_every_leaf():
    rng, grid, _ = draw(0, 2)
    thresholds = rng.uniform(1, ROWS - 1, (100, 8)).astype(np.float32)
    views = rng.choice(2, (100, 8), p=[0.9, 0.1]).astype(np.int32)
    leaves = np.zeros((100, 256, 1), np.float32)
    trees = Trees(np.arange(2), np.zeros(3, np.int64), np.zeros(0, np.float32), views, thresholds, leaves)
    x = np.concatenate([thresholds.reshape(-1, 2), np.nextafter(thresholds, np.float32(9)).reshape(-1, 2)])
    expected = (x[:, views] > thresholds) @ 2 ** np.arange(8)
    np.testing.assert_array_equal(trees.leaf_numbers(grid.cells(x)), expected.T)


def test_members_with_their_own_weights_have_the_term_as_their_mean():
    rng, grid, x = draw(3, 6)
    trees, units = random_trees(rng, grid, 2)[0], random_units(rng, grid, 2)[0]
    sides = np.float32([1, -1])
    factors = 1 + sides[:, None] * rng.standard_normal(12, np.float32)
    readouts = units.readout + sides[:, None, None, None] * rng.standard_normal(units.readout.shape, np.float32)
    for term in replace(trees, member_factors=factors), replace(units, member_readouts=readouts):
        term.check(grid, 2)
        whole, first, second = np.zeros((3, len(x), 2))
        term.add_scores(grid.cells(x), whole)
        term.scaled(0.5).of_member(0, 2).add_scores(grid.cells(x), first)
        term.scaled(0.5).of_member(1, 2).add_scores(grid.cells(x), second)
        np.testing.assert_allclose(first + second, whole, atol=1e-4)
        assert np.abs(first - second).mean() > 0.1


def wide_block(amplitude, drift):
    """One block of 100 columns, and each column's factor exp(𝐢ψ) of some rows."""
    rng, grid, places = draw(0, 100)
    term = random_units(rng, grid, 1, amplitude)[0]
    # Angles of one sign oscillate the most.
    tables = term.tables + np.float32(drift) * (np.arange(len(term.tables), dtype=np.float32) % ROWS)[:, None]
    term = replace(term, tables=tables, readout=term.readout * np.float32([1, 0, 0, 0])[:, None, None])
    turns = np.exp(1j * np.stack([blend(tables[p * ROWS :][:ROWS], places[:, p]) for p in range(100)], 1))
    return term, grid, places, turns


def by_every_node(term, present, absent):
    """Owen's integral, with enough nodes to be exact."""
    values, weight = 0, term.readout[0, 0] * np.exp(1j * term.phase[0].astype(float))
    for node, node_weight in zip(*np.polynomial.legendre.leggauss(50), strict=True):
        factors = absent + (present - absent) * (node + 1) / 2
        values += ((present - absent) / factors * factors.prod(1, keepdims=True) @ weight).real * node_weight / 2
    return values


@pytest.mark.parametrize("amplitude", [0.02, 0.1, 0.3, 3.0])
@pytest.mark.parametrize("drift", [0, 0.1])
def test_fewer_nodes_stay_within_the_bound(amplitude, drift):
    term, grid, places, turns = wide_block(amplitude, drift)
    found = values_of(term, grid, places[1:], Reference.of_rows(grid.cells(places[:1])), np.arange(100), 1)[..., 0]
    truth = by_every_node(term, turns[1:], turns[0])
    assert (np.abs(found - truth).max(1) < 1e-5 * np.abs(truth).max(1)).all()

    population = Population.of([(column, np.ones(9)) for column in places.T])
    found = values_of(term, grid, places, population.reference(grid), np.arange(100), 1)[..., 0]
    truth = by_every_node(term, turns, turns.mean(0))
    assert (np.abs(found - truth).max(1) < 2e-5 * np.abs(truth).max(1)).all()


@every_term
def test_a_cell_equal_to_the_reference_gets_exactly_zero(make):
    rng, grid, x = draw(2, 7)
    x[:, 3] = x[0, 3]
    values = values_of(make(rng, grid, 2)[0], grid, x, Reference.of_rows(grid.cells(x[:1])), np.arange(7), 2)
    assert not values[:, 3].any()
    assert values[1:, 2].any()
