import numpy as np
import pytest
from scipy.stats import ks_2samp, mannwhitneyu
from sklearn import metrics
from sklearn.calibration import calibration_curve

from viashap.evaluation.forecasts.amounts import Amount
from viashap.evaluation.forecasts.classes import AllClasses, Chance


def test_measures_of_a_class_match_scipy_and_scikit_learn():
    rng = np.random.default_rng(0)
    p = rng.random(1000)
    y = (rng.random(1000) < p**2).astype(float)
    found = Chance("a", p, y).measures()
    area = mannwhitneyu(p[y == 1], p[y == 0]).statistic / (y.sum() * (1 - y).sum())
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    assert (found["AUC"], found["Gini"]) == pytest.approx((area, 2 * area - 1))
    assert found["KS"] == pytest.approx(ks_2samp(p[y == 1], p[y == 0]).statistic)
    assert found["Brier"] == pytest.approx(metrics.brier_score_loss(y, p))
    assert (found["Log loss"], found["Accuracy"]) == pytest.approx((metrics.log_loss(y, p), np.mean(p.round() == y)))
    assert found["ECE"] == pytest.approx(np.abs(observed - predicted).mean())


def test_measures_of_a_target():
    found = Amount("y", np.array([1.0, 2, 7]), np.array([1.0, 3, 5])).measures()
    assert [found[name] for name in ("R²", "RMSE", "MAE")] == pytest.approx([1 - 5 / 8, (5 / 3) ** 0.5, 1])


def test_measures_of_all_classes_match_scikit_learn():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([1, 2, 4], 500)
    y = (p.cumsum(1) < rng.random((500, 1))).sum(1)
    assert AllClasses("", p, y).measures() == pytest.approx(
        {
            "AUC": metrics.roc_auc_score(y, p, multi_class="ovr", average="weighted"),
            "Accuracy": metrics.accuracy_score(y, p.argmax(1)),
            "Log loss": metrics.log_loss(y, p),
        }
    )


def test_what_the_rows_cannot_define_is_not_invented():
    assert np.isnan(Chance("a", np.array([0.1, 0.2]), np.zeros(2)).measures()["AUC"])
    assert np.isnan(Amount("y", np.array([0.1, 0.2]), np.zeros(2)).measures()["R²"])


def test_equal_predictions_are_one_group_whatever_the_order_of_rows():
    (group,) = Chance("a", np.full(100, 0.5), np.repeat([0.0, 1.0], 50)).groups()
    assert (len(group.predicted), group.mean_prediction(), group.mean_outcome()) == (100, 0.5, 0.5)


def test_a_row_counted_twice_is_two_rows_and_ties_count_half():
    rng = np.random.default_rng(0)
    p, y, counts = rng.integers(1, 9, 300) / 10, rng.integers(2, size=300), rng.integers(3, size=300)
    assert Chance("a", p, y).measures(counts)["AUC"] == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=counts))
    for forecast in Chance("a", p, y), Amount("a", p, y), AllClasses("a", np.c_[p / 2, 1 - p, p / 2], y):
        assert forecast.measures(counts) == pytest.approx(forecast.take(np.arange(300).repeat(counts)).measures())
