import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from viashap.evaluation import intervals
from viashap.evaluation.forecasts.classes import Chance
from viashap.evaluation.intervals import difference, mean_of, ratio, share
from viashap.evaluation.level import Level


def placements(p, y):
    """DeLong's: the share of the other class that each row is ranked rightly against."""
    wins = (p[y == 1, None] > p[y == 0]).astype(float)
    return wins.mean(1), wins.mean(0)


def reach(*parts):
    return 1.96 * np.sqrt(sum(each.var(ddof=1) / len(each) for each in parts))


def test_the_intervals_of_an_auc_and_of_a_paired_difference_are_delongs():
    rng = np.random.default_rng(0)
    p = rng.random(1500)
    y, q = (rng.random(1500) < p).astype(float), (p + rng.normal(scale=0.1, size=1500)).clip(0.01, 0.99)
    own, rival = Chance("a", p, y), Chance("a", q, y)
    for found, parts in (
        (own.estimates["AUC"], placements(p, y)),
        (own.less(rival)["AUC"], [a - b for a, b in zip(placements(p, y), placements(q, y), strict=True)]),
    ):
        expected = parts[0].mean() + np.array([-1, 1]) * reach(*parts)
        assert [found.low, found.high] == pytest.approx(expected, abs=0.2 * reach(*parts))


def test_the_intervals_of_ks_and_ece_hold_the_truth_though_chance_raises_both(monkeypatch):
    monkeypatch.setattr(intervals, "_MOST_RESAMPLES", 40)
    monkeypatch.setattr(intervals, "_FEWEST_RESAMPLES", 40)
    rng = np.random.default_rng(0)
    hits = []
    for _ in range(200):
        y = (rng.random(400) < 0.2).astype(float)
        # These are the true probabilities, for classes that are normal and one deviation apart.
        found = Chance("a", expit(rng.normal(y) - 0.5 + np.log(0.25)), y).estimates
        hits.append([found["KS"].low <= 2 * stats.norm.cdf(0.5) - 1 <= found["KS"].high, found["ECE"].low == 0])
    assert np.mean(hits, 0).min() >= 0.9


def test_the_jackknife_of_an_auc_is_about_delongs():
    rng = np.random.default_rng(1)
    p = rng.random(1500)
    y = (rng.random(1500) < p).astype(float)
    found = Chance("a", p, y).quick_estimates["AUC"]
    assert found.high - found.value == pytest.approx(reach(*placements(p, y)), rel=0.3)


@pytest.mark.parametrize("events", [0, 3, 40])
def test_actual_over_expected_has_the_score_interval_of_a_poisson_count(events):
    y = (np.arange(1000) < events).astype(float)
    level = Level.of(y, np.full(1000, 0.05), np.ones(1000), model_variance=0.05)
    for end in level.ratio.low, level.ratio.high:
        assert (events - 50 * end) ** 2 == pytest.approx(1.959964**2 * 50 * end, abs=1e-4)
    assert level.is_off == (events < 40)


def test_too_few_rows_or_events_get_no_interval():
    assert np.isnan(Chance("a", np.linspace(0.1, 0.9, 6), np.arange(6.0) % 2).estimates["Brier"].low)
    one_event = Chance("a", np.linspace(0.1, 0.9, 50), np.eye(50)[30]).estimates["AUC"]
    assert (one_event.value, np.isnan(one_event.low)) == (pytest.approx(30 / 49), True)


@pytest.mark.parametrize(("hits", "rows"), [(0, 7), (3, 20), (500, 800), (9, 9)])
def test_a_share_has_wilsons_interval(hits, rows):
    found, expected = share(np.arange(rows) < hits), stats.binomtest(hits, rows).proportion_ci(method="wilson")
    assert (found.value, found.low, found.high) == pytest.approx((hits / rows, *expected))


@pytest.mark.parametrize(("rates", "rows"), [((0.5, 0.8), (80, 500)), ((0.1, 0.15), (200, 300))])
def test_the_interval_of_a_ratio_covers_the_truth_19_times_in_20(rates, rows):
    rng = np.random.default_rng(0)
    found = [ratio(*(share(rng.random(n) < p) for p, n in zip(rates, rows, strict=True))) for _ in range(2000)]
    assert np.mean([each.low <= rates[0] / rates[1] <= each.high for each in found]) == pytest.approx(0.95, abs=0.015)


def test_a_gap_of_means_has_welchs_interval():
    first, second = np.random.default_rng(0).normal([[1], [0]], [[3], [1]], (2, 400))
    found = difference(mean_of(first), mean_of(second))
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=2e-3)
