import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize

from viashap.fitting.ranks import Ranks
from viashap.fitting.splits.by_row import ALWAYS_HELD
from viashap.fitting.splits.split import Rows
from viashap.fitting.trees.boosting import Booster, Boosting
from viashap.fitting.trees.view_set import TreeColumns
from viashap.fitting.trees.views import level_view, number_view, statistic_view
from viashap.kernels.histograms import BINS, Scoring, find_splits, new_search, sample_rows
from viashap.kernels.leaves import make_monotone
from viashap.kernels.runtime import kernel_threads
from viashap.losses.log_loss import LogLoss
from viashap.losses.squared_error import SquaredError

SHORT = Boosting(members=3, folds=3, epochs=4, rounds=10, rate=0.3, last_rate=0.3, max_epochs=4)


class ThreadRank:
    count = 2

    def __init__(self, own, board, barrier):
        self.own, self.board, self.barrier = own, board, barrier

    def add_up(self, array):
        self.board[self.own] = array
        self.barrier.wait(60)
        result = self.board[0] + self.board[1]
        self.barrier.wait(60)
        return result


def make_places(count, seed=0):
    """Two numbers (one with missing cells), a number with five values, and categories of 4 and 60 levels."""
    random = np.random.default_rng(seed)
    numbers = random.uniform(1, 100, (count, 2))
    numbers[random.random(count) < 0.15, 1] = 0
    return np.c_[numbers, random.integers([1, 2, 2], [6, 6, 62], (count, 3))].astype(np.float32)


COLUMNS = TreeColumns(np.array([101, 101, 6, 6, 62]), np.arange(5) > 2, np.zeros(5, int), [np.ones(5, bool)])


def signal(places):
    a, b, c, few, many = places.T
    return np.sin(a / 15) * (c - 2) / 2 + np.where(b == 0, 1, b / 100) + (few == 3) + many % 2 - 1.4


def make_rows(places, y, outputs=1):
    return Rows(places, y, np.ones(len(y), np.float32), np.arange(len(y)) % 3, np.zeros((len(y), outputs), np.float32))


def make_task(name, count=1500, seed=0):
    places = make_places(count, seed)
    target = signal(places) + np.random.default_rng(seed + 1).normal(0, 0.2, count)
    if name == "binary":
        return make_rows(places, (target > 0).astype(np.int64)), LogLoss(np.arange(2))
    if name == "classes":
        return make_rows(places, np.digitize(target, [-1, -0.3, 0.3, 1]), 5), LogLoss(np.arange(5))
    y = np.c_[target, places[:, 0] / 50 - target][:, : 2 if name == "targets" else 1]
    return make_rows(places, y.astype(np.float32), y.shape[1]), SquaredError.fit(y, np.ones(count))


def start(rows, loss, columns=COLUMNS, settings=SHORT, ranks=None, validation=None, shared=None, **options):
    held_out = rows if validation is None else validation
    shared = rows.x if shared is None else shared
    settings = replace(settings, **options)
    return Booster(rows, held_out, columns, loss, settings, seed=0, ranks=ranks or Ranks(), shared_x=shared)


def finish(booster):
    while not booster.is_finished:
        booster.run_epoch()
    return booster


def walk(forest, places, trees=slice(None)):
    """The sum of some of the forest's trees, in plain NumPy."""
    tables = np.split(forest.view_table, forest.view_start[1:-1])
    cells = places.T[forest.view_column]
    views = np.array([table[c.astype(int)] if len(table) else c for table, c in zip(tables, cells, strict=True)])
    bits = views[forest.split_view[trees]] > forest.split_threshold[trees, :, None]
    leaf = (bits << np.arange(bits.shape[1])[:, None]).sum(1)
    return np.take_along_axis(forest.leaves[trees], leaf[..., None], 1).sum(0, dtype=np.float64)


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("shift", range(4))
def test_each_level_takes_the_split_that_brute_force_finds(shift):
    places, depth, l2 = make_places(600), 4, 0.5
    random = np.random.default_rng(shift)
    gradient = (np.array([[1], [-0.5]]) * signal(places) + random.normal(0, 0.3, (2, 600))).astype(np.float32)
    curvature = random.uniform(0.1, 1, (2, 600)).astype(np.float32)
    levels = (places[:, 4] % 2 * (places[:, 4] % 20)).astype(int) + 20 * (places[:, 3] == 3) * (places[:, 4] % 2 == 0)
    views = [number_view(j, places[:, j], places[:, j]) for j in range(4)]
    views.append(level_view(4, levels, np.bincount(levels)))
    bins, is_flags = np.array([view.bins for view in views]), np.arange(5) == 4
    search = new_search(bins, np.array([view.width for view in views]), np.zeros(5, np.float32), is_flags, 5, 2, depth)
    # So large a fraction keeps every row.
    sampled = sample_rows(search, gradient, curvature, np.ones(600, np.float32), 10.0, np.zeros(600, np.float32))
    chosen, borders, noise = np.zeros(depth, np.int32), np.zeros(depth, np.uint8), np.zeros((depth, BINS + 5), "f4")
    find_splits(search, Scoring(l2, 1.0, 0.0), sampled, np.arange(5), shift, noise, chosen, borders, 0, depth + 1)

    def gain(leaf, goes_right):
        total = 0
        for g, h in zip(gradient, curvature, strict=True):
            g, h = (np.bincount(2 * leaf + goes_right, part, 2 << depth).reshape(-1, 2) for part in (g, h))
            g = g - h * (g.sum(1) / (h.sum(1) + l2))[:, None]
            gains = (g**2 / (h + l2)).sum(1) - g.sum(1) ** 2 / (h.sum(1) + l2)
            total += np.maximum(gains, 0.1 * gains).sum()
        return total

    merged, leaf = (bins.astype(int) + shift) // 4, np.zeros(600, int)
    for level in range(depth):
        splits = {(v, b): merged[v] == b if is_flags[v] else merged[v] > b for v in range(5) for b in range(BINS)}
        taken = splits[chosen[level], borders[level] // 4]
        assert gain(leaf, taken) == pytest.approx(max(gain(leaf, split) for split in splits.values()), rel=1e-4)
        leaf += taken << level
    np.testing.assert_array_equal(search.leaf, leaf)


@pytest.mark.parametrize("task", ["number", "targets", "binary", "classes"])
def test_the_forest_learns_and_gives_the_held_out_scores(task):
    rows, loss = make_task(task)
    booster = finish(start(rows, loss, max_epochs=12))
    forest, held_out = booster.trees()[0], booster.held_out_scores()
    each = len(forest.leaves) // 3
    for member in range(3):
        scores = 3 * walk(forest, rows.x[member::3], slice(member * each, (member + 1) * each))
        np.testing.assert_allclose(held_out[member::3], scores, atol=1e-4)
    best = min(entry["val_loss"] for entry in booster.history)
    assert loss.value(held_out, rows.y).mean() == pytest.approx(best, rel=1e-4)
    new, _ = make_task(task, seed=5)
    assert loss.value(walk(forest, new.x), new.y).mean() < 0.6 * loss.value(0 * held_out, new.y).mean()


def test_thresholds_send_training_rows_where_their_bins_did():
    rows, loss = make_task("number")
    rows, columns = rows._replace(fold=np.full(1500, -1)), replace(COLUMNS, interaction_sets=[np.arange(5) < 4])
    booster = finish(start(rows, loss, columns, replace(SHORT, members=1), max_epochs=3))
    forest = booster.trees()[0]
    assert len(forest.leaves) == 30 and 4 not in forest.view_column
    assert np.isnan(booster.held_out_scores()).all()
    np.testing.assert_allclose(walk(forest, rows.x), booster.state()["members"][0]["scores"], atol=1e-4)
    between = forest.split_threshold[forest.view_column[forest.split_view] == 2]
    assert len(np.unique(between)) > 10  # four gaps, and a new point in one for each split


def test_validation_rows_judge_every_member():
    (rows, loss), (validation, _) = make_task("binary"), make_task("binary", 300, seed=5)
    validation = validation._replace(
        fold=np.full(300, ALWAYS_HELD),
        start=np.random.default_rng(0).normal(size=(300, 1)).astype(np.float32),
    )
    booster = finish(start(rows._replace(fold=np.full(1500, -1)), loss, validation=validation))
    expected = validation.start + walk(booster.trees()[0], validation.x)
    np.testing.assert_allclose(booster.held_out_scores(), expected, atol=1e-4)


def test_a_statistic_knows_nothing_of_its_own_label():
    random = np.random.default_rng(0)
    levels, order = random.integers(40, size=200, dtype=np.int32), random.permutation(200)
    terms = np.stack([random.normal(size=200), np.ones(200)])
    before = statistic_view(0, levels, 40, terms, order, Ranks().add_up)
    for row in range(0, 200, 7):
        # Handing the row's residual to a later row of its level keeps the table, and so the borders.
        later = [i for i in order[np.flatnonzero(order == row)[0] + 1 :] if levels[i] == levels[row]]
        if later:
            changed = terms.copy()
            changed[0, [row, later[0]]] += 50, -50
            assert statistic_view(0, levels, 40, changed, order, Ranks().add_up).bins[row] == before.bins[row]


def test_a_random_id_teaches_nothing():
    random = np.random.default_rng(0)
    rows = make_rows(random.integers(2, 1500, (3000, 1)).astype(np.float32), random.integers(2, size=3000))
    columns = TreeColumns(np.array([1500]), np.ones(1, bool), np.zeros(1, int), [np.ones(1, bool)])
    last = finish(start(rows, LogLoss(np.arange(2)), columns)).history[-1]
    assert last["loss"] > 0.65 and 0.685 < last["val_loss"] < 0.72


@pytest.mark.parametrize("task", ["targets", "binary"])
def test_every_tree_is_monotone_even_against_the_data(task):
    rows, loss = make_task(task)
    directions = np.array([1, 1, -1, 0, 0])
    forest = finish(start(rows, loss, replace(COLUMNS, directions=directions))).trees()[0]
    low, random = make_places(500, seed=5), np.random.default_rng(0)
    for column in range(3):
        high = low.copy()
        high[:, column] = np.where(low[:, column], random.uniform(low[:, column], COLUMNS.sizes[column] - 1), 0)
        for t in range(len(forest.leaves)):
            rise = walk(forest, high, slice(t, t + 1)) - walk(forest, low, slice(t, t + 1))
            assert (directions[column] * rise >= 0).all()
    missing, least = low.copy(), low.copy()
    missing[:, 1], least[:, 1] = 0, 1
    assert (walk(forest, missing) - walk(forest, least))[:, 0].mean() > 0.3


def test_monotone_leaves_are_the_weighted_isotonic_fit():
    random = np.random.default_rng(0)
    values, mass = random.normal(size=8).astype(np.float32), random.uniform(0.5, 3, 8)
    pairs = np.array([(p, p + 1) for p in range(0, 8, 2)] + [(p + 4, p) for p in range(4)])
    order = {"type": "ineq", "fun": lambda v: v[pairs[:, 1]] - v[pairs[:, 0]]}
    expected = minimize(lambda v: mass @ (v - values) ** 2, np.zeros(8), constraints=order).x
    make_monotone(values, mass, np.array([1, 0, -1], np.float32))
    np.testing.assert_allclose(values, expected, atol=2e-3)


def test_neither_threads_nor_a_restart_change_a_bit():
    rows, loss = make_task("classes", 6000)
    with kernel_threads(1):
        whole = finish(start(rows, loss))
    with kernel_threads(3):
        first, second = start(rows, loss), start(rows, loss)
        first.run_epoch()
        second.restore(first.state())
        finish(second)
    assert second.history == whole.history
    assert_same(
        [*second.trees()[0].arrays().values(), second.held_out_scores()],
        [*whole.trees()[0].arrays().values(), whole.held_out_scores()],
    )


def test_two_ranks_grow_the_same_trees_from_all_the_rows():
    rows, loss = make_task("number", 3000)
    board, barrier = [None, None], threading.Barrier(2)

    def fit(own):
        mine = (rows.x[:, 0] > 40) == own  # neither rank could learn the whole from its own rows
        part = rows.take(mine)
        return finish(start(part, loss, ranks=ThreadRank(own, board, barrier), shared=rows.x[::4]))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, range(2))
    assert first.history == second.history
    assert_same(first.trees()[0].arrays().values(), second.trees()[0].arrays().values())
    assert first.history[-1]["val_loss"] < 1.15 * finish(start(rows, loss)).history[-1]["val_loss"]


def test_noise_stops_early_and_keeps_the_best_epoch():
    rows = make_rows(make_places(500), np.random.default_rng(3).integers(2, size=500))
    booster = finish(start(rows, LogLoss(np.arange(2)), max_epochs=50, patience=2))
    best = 1 + np.argmin([entry["val_loss"] for entry in booster.history])
    assert len(booster.history) == best + 2 and len(booster.trees()[0].leaves) == 30 * best


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_few_rows_give_a_model_that_is_not_constant(count):
    rows = make_rows(np.arange(1, count + 1, dtype=np.float32)[:, None], np.arange(count) * 2 // count)
    columns = TreeColumns(np.array([count + 1]), np.zeros(1, bool), np.zeros(1, int), [np.ones(1, bool)])
    scores = walk(finish(start(rows, LogLoss(np.arange(2)), columns, Boosting(), max_epochs=2)).trees()[0], rows.x)
    assert scores[0] < scores[-1]


def test_no_allowed_column_gives_no_trees():
    rows, loss = make_task("classes", 30)
    booster = finish(start(rows, loss, replace(COLUMNS, interaction_sets=[np.zeros(5, bool)])))
    assert booster.trees() == []
    np.testing.assert_array_equal(booster.held_out_scores(), 0)


def test_extreme_weights_and_a_class_of_one_row_stay_finite():
    rows, _ = make_task("classes", 300)
    weight = 10 ** np.random.default_rng(0).uniform(-30, 6, 300)
    rows.y[0] = 5
    rows = rows._replace(weight=(weight / weight.mean()).astype(np.float32), start=np.zeros((300, 6), np.float32))
    booster = finish(start(rows, LogLoss(np.arange(6))))
    assert np.isfinite(booster.trees()[0].leaves).all() and np.isfinite(booster.held_out_scores()).all()


def test_many_classes_get_smaller_trees():
    rows = make_rows(make_places(60), np.arange(60), 1000)
    booster = start(rows, LogLoss(np.arange(rows.start.shape[-1])), settings=Boosting())
    booster.run_epoch()
    assert booster.trees()[0].leaves.nbytes * booster.max_epochs < 100e6


def test_trees_go_deeper_and_longer_while_the_held_out_loss_falls():
    rows, loss = make_task("number", 3000)
    booster = finish(
        start(rows, loss, settings=replace(SHORT, rate=0.05, last_rate=0.05, deep_epoch=3, max_epochs=None))
    )
    shallow, deep = booster.trees()
    assert (shallow.leaves.shape, deep.leaves.shape) == ((90, 64, 1), (270, 256, 1))
    own = 3 * (walk(shallow, rows.x[::3], slice(30)) + walk(deep, rows.x[::3], slice(90)))
    np.testing.assert_allclose(booster.held_out_scores()[::3], own, atol=1e-4)
