import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viashap import RepeatedRowsWarning
from viashap.fitting.sampling import read_sample
from viashap.fitting.splits.by_row import NEVER_HELD, held_out_share, oversampled, row_folds
from viashap.tables.encoder import Encoder
from viashap.tables.table import as_table


def sample_of(x, y, weight):
    return read_sample(Encoder.fit(as_table(x), weight), as_table(x), y, weight)


@given(st.lists(st.tuples(st.sampled_from([0.0, -0.0, 1.0, np.nan]), st.integers(0, 1), st.integers(0, 3)), min_size=1))
def test_a_sample_ignores_order_and_keeps_each_rows_share_of_the_weight(rows):
    cells, y, weight = np.array([*rows, (1.0, 1, 1)]).T
    y = y.astype(int)
    sample, backwards = (sample_of(cells[::s, None], y[::s], weight[::s]) for s in (1, -1))
    for name in ("key", "y", "weight"):
        np.testing.assert_array_equal(getattr(sample, name), getattr(backwards, name))
    np.testing.assert_array_equal(y[sample.source], sample.y)
    for before, after in ((y == 1, sample.y == 1), (np.isnan(cells), np.isnan(cells[sample.source]))):
        assert np.average(after, weights=sample.weight) == pytest.approx(np.average(before, weights=weight))


def test_the_rows_of_a_table_that_was_doubled_cannot_be_both_learned_and_validated_on():
    x = np.arange(50.0)[:, None].repeat(2, 0)
    assert len(sample_of(x, np.zeros((100, 1)), np.ones(100))) == 50


@pytest.mark.parametrize("weights", [[1, 1, 1, 2, 5], [1, 2, 3, 4, 5], [1000, 1001, 2500, 3, 7], [1, 1, 1, 2, 2.01]])
def test_a_weight_never_makes_copies(weights):
    assert len(sample_of(np.arange(200.0)[:, None], np.arange(200) % 2, np.tile(weights, 40).astype(float))) == 200


def test_natural_copies_may_fall_into_different_folds():
    rows = np.arange(200).repeat(np.tile([1, 1, 1, 2, 5], 40))
    assert len(sample_of(rows[:, None] / 7, rows % 2, np.ones(400))) == 400


def test_an_oversampled_class_is_merged_with_a_warning():
    rows = np.append(np.arange(300), np.random.default_rng(0).integers(40, size=220))
    with pytest.warns(RepeatedRowsWarning, match="220 rows are copies .* class_weight") as caught:
        sample = sample_of(rows[:, None] / 7, (rows < 40).astype(int), np.ones(520))
    assert len(sample) == 300 and caught[0].message.parameter == "class_weight"
    assert np.average(sample.y, weights=sample.weight) == pytest.approx(0.5)


def test_folds_are_stratified():
    y = np.repeat([0, 1], [900, 100])
    folds = row_folds(y, 0.2, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(folds[y == 1]), [20] * 5, atol=2)
    np.testing.assert_allclose(np.bincount(folds), [200] * 5, atol=2)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=12), st.floats(0.05, 0.95), st.booleans())
def test_no_fold_takes_a_whole_class_or_the_whole_table(labels, share, is_class):
    y = np.array(labels)
    folds = row_folds(y if is_class else y[:, None], share, np.random.default_rng(0))
    for fold in set(folds) - {NEVER_HELD}:
        assert set(y[folds != fold]) == set(y) if is_class else (folds != fold).any()


def test_a_whole_number_is_a_count_of_rows():
    assert [held_out_share(fraction, 200) for fraction in (50, 0.5, None)] == [0.25, 0.5, 0]


def test_oversampling_evens_the_classes_with_rows_of_its_own():
    y = np.array([1, 0, 0, 0, 1, 1])
    assert sorted(oversampled(y[:4], np.random.default_rng(0))) == [0, 0, 0, 1, 2, 3]
