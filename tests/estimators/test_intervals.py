"""Quantiles and intervals, on costs whose spread grows with their mean."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

from tests.estimators.tiny import regressor
from viashap import Exact, InputError, Quantile, load

RNG = np.random.default_rng(0)
X = pd.DataFrame({"size": RNG.uniform(size=12_000), "noise": RNG.normal(size=12_000)})
MEAN = 100 * np.exp(3 * X["size"].to_numpy())
Y = RNG.gamma(4, MEAN / 4)
OLD, NEW = slice(3000), slice(3000, None)
QUICK = {"max_epochs": 6, "backbone__members": 3, "backbone__effort": "quick"}


@pytest.mark.parametrize("q", [0.1, 0.9])
def test_a_quantile_is_found(q):
    model = regressor(loss=Quantile(q), max_epochs=6, backbone__members=2).fit(X[OLD], Y[OLD])
    predicted = model.predict(X[NEW])
    assert np.mean(Y[NEW] <= predicted) == pytest.approx(q, abs=0.03)
    assert np.abs(predicted / gamma.ppf(q, 4, scale=MEAN[NEW] / 4) - 1).mean() < 0.15


@pytest.mark.parametrize(
    "model",
    [
        regressor(**QUICK),
        regressor(loss="gamma", **QUICK),
        regressor(loss=Quantile(0.5), **QUICK),
        regressor("mlp", max_epochs=4, learning_rate=0.02, validation_fraction=0.5),
    ],
    ids=["squared error", "gamma", "median", "mlp"],
)
def test_intervals_cover_low_and_high_predictions_alike(model):
    model.fit(X[OLD], Y[OLD])
    fifth = pd.qcut(MEAN[NEW], 5, labels=False)
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(X[NEW], coverage).T
        is_covered = (low <= Y[NEW]) & (Y[NEW] <= high)
        assert is_covered.mean() == pytest.approx(coverage, abs=0.04)
        np.testing.assert_allclose(np.bincount(fifth, is_covered) / np.bincount(fifth), coverage, atol=0.09)
    assert model.predict_interval(X[NEW], 0.995).min() >= 0


def test_the_interval_of_a_count_follows_its_exposure():
    years = RNG.uniform(0.01, 1, 12_000)
    counts = RNG.poisson(MEAN * years / 5)
    model = regressor(loss="poisson", **QUICK).fit(X[OLD], counts[OLD], exposure=years[OLD])
    low, high = model.predict_interval(X[NEW], exposure=years[NEW]).T
    is_covered = (low <= counts[NEW]) & (counts[NEW] <= high)
    np.testing.assert_allclose([is_covered[years[NEW] < 0.2].mean(), is_covered.mean()], 0.9, atol=0.04)


def test_what_has_no_interval_says_why():
    with pytest.raises(InputError, match="validation_fraction"):
        regressor(validation_fraction=None).fit(X[:50], Y[:50]).predict_interval(X)
    with pytest.raises(InputError, match="one target"):
        regressor().fit(X[:99], X[:99]).predict_interval(X[:9])
    with pytest.raises(InputError, match="coverage must be between 0 and 1"):
        regressor().fit(X[:99], Y[:99]).predict_interval(X[:9], 90)


@pytest.mark.parametrize("backbone", [Exact(members=3, effort="quick"), "scorecard"], ids=["exact", "scorecard"])
def test_a_low_quantile_of_a_skewed_cost_is_positive_and_covers_cheap_and_dear_rows(backbone):
    y = MEAN * np.exp(2.5 * RNG.normal(size=12_000))
    model = regressor(loss=Quantile(0.05)).set_params(backbone=backbone)
    predicted = model.fit(X[OLD], y[OLD]).predict(X[NEW])
    assert predicted.min() >= y[OLD].min()
    is_below = y[NEW] < predicted
    is_dear = X["size"][NEW] > 0.5
    np.testing.assert_allclose([is_below[is_dear].mean(), is_below[~is_dear].mean()], 0.05, atol=0.025)


def test_the_median_of_a_mostly_zero_cost_stays_in_its_range_also_in_a_file(tmp_path):
    y = (Y * (RNG.uniform(size=12_000) < X["size"] ** 2)).clip(upper=1000)
    regressor(loss=Quantile(0.5), **QUICK).fit(X[OLD], y[OLD]).save(tmp_path / "m")
    predicted = load(tmp_path / "m").predict(X[NEW])
    assert 0 <= predicted.min() < 900 < predicted.max() <= 1000
    assert predicted[X["size"][NEW] < 0.5].mean() < 10
    assert np.mean(y[NEW] < predicted) < 0.53 and np.mean(y[NEW] <= predicted) > 0.47


def test_a_coverage_that_the_rows_cannot_back_is_refused():
    model = regressor(**QUICK).fit(X[:500], Y[:500], X_val=X[500:560], y_val=Y[500:560])
    assert np.isfinite(model.predict_interval(X, 0.96)).all()
    with pytest.raises(InputError, match=r"needs the errors of 199 held-out rows.* of 60\..*at most 0\.967"):
        model.predict_interval(X, 0.99)


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_after_an_edit_the_interval_covers_whether_or_not_the_editor_was_right(loss):
    table = X.assign(kind=np.where(X.noise > 0, "a", "b"))
    model = regressor(loss=loss).set_params(backbone="scorecard").fit(table[OLD], (Y * (1 + (X.noise > 0)))[OLD])
    edited = model.edit("kind", effect={"a": 0, "b": 0})
    moved = edited.predict(table[NEW]) / model.predict(table[NEW])
    assert np.abs(moved - 1).mean() > 0.2
    low, high = edited.predict_interval(table[NEW], 0.8).T
    as_before = (Y * (1 + (X.noise > 0)))[NEW]
    assert np.mean((low <= as_before) & (as_before <= high)) > 0.8
    assert ((low <= edited.predict(table[NEW])) & (edited.predict(table[NEW]) <= high)).all()
