import numpy as np
import pandas as pd
import pytest

from benchmarks.rank_tests import rank


def test_matches_an_example_worked_by_hand():
    # Ranks 1 2 3 on four tables and 2 1 3 on one: sums 6, 9, 15. χ² = 12/(5·3·4) · (36 + 81 + 225) − 3·5·4 = 8.4.
    scores = pd.DataFrame([[0.9, 0.8, 0.7]] * 4 + [[0.6, 0.65, 0.5], [0.1, np.nan, 0.9]], columns=list("abc"))
    ranking = rank(scores)
    assert ranking.tables == 5 and ranking.ranks.to_dict() == {"a": 1.2, "b": 1.8, "c": 3.0}
    assert ranking.statistic == pytest.approx(8.4)
    assert ranking.p_value == pytest.approx(np.exp(-8.4 / 2))  # the tail of χ² with 2 degrees of freedom
    # The tabulated q for three models at 0.05 is 2.343.
    assert ranking.critical_difference == pytest.approx(2.343 * np.sqrt(3 * 4 / (6 * 5)), abs=1e-3)
    assert ranking.pair_p_values.a.c < 0.05 < ranking.pair_p_values.b.c < ranking.pair_p_values.a.b


def test_ties_share_a_rank_and_correct_the_statistic():
    # Sums 2.5, 3.5, 6 give 12/24 · 54.5 − 24 = 3.25, and the one tied pair divides that by 1 − 6/48.
    ranking = rank(pd.DataFrame([[3, 2, 1], [3, 3, 1]], columns=list("abc")))
    assert ranking.ranks.tolist() == [1.25, 1.75, 3] and ranking.statistic == pytest.approx(3.25 / 0.875)


def test_the_pairs_that_differ_are_those_past_the_critical_difference():
    ranking = rank(pd.DataFrame(np.random.default_rng(0).normal(size=(14, 4)) + np.arange(4) / 2))
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)  # Demšar's, for 4 models on 14 tables
    ranks = ranking.ranks.sort_index().to_numpy()
    differ = np.abs(ranks - ranks[:, None]) > ranking.critical_difference
    assert differ.any() and (differ == (ranking.pair_p_values < 0.05).to_numpy()).all()


@pytest.mark.parametrize("scores", [[[1, 2, 3]], [[1, 2], [2, 1]], [[1, 1, 1], [2, 2, 2]]])
def test_too_little_to_test(scores):
    assert rank(pd.DataFrame(scores)) is None
