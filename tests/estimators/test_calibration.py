import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from viashap import MLP, Exact, ViaShapClassifier, load


def rare_events(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return X, np.where(rng.random(rows) < expit(X.a + X.b * X.c - 2.5), "yes", "no")


def quick(**params):
    return ViaShapClassifier(**{"backbone": Exact(members=2), "max_epochs": 3, "random_state": 0} | params)


@pytest.fixture(scope="module")
def balanced():
    return quick(class_weight="balanced").fit(*rare_events(1500, 0))


@pytest.fixture
def model(balanced):
    return copy.deepcopy(balanced)


@pytest.mark.parametrize("params", [{"class_weight": "balanced"}, {"oversample": True, "backbone": MLP(hidden=(16,))}])
def test_class_weights_and_oversampling_are_undone(params):
    model, (X, y) = quick(**params).fit(*rare_events(1500, 0)), rare_events(8000, 2)
    assert model.predict_proba(X)[:, 1].mean() > (y == "yes").mean() + 0.15
    assert model.calibrate(*rare_events(4000, 1)) is model
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx((y == "yes").mean(), abs=0.015)


def test_two_classes_get_scikit_learns_platt_scaling(model):
    X, y = rare_events(300, 1)
    expected = CalibratedClassifierCV(FrozenEstimator(model), method="sigmoid").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.calibrate(X, y).predict_proba(X), expected, atol=1e-3)


def test_three_classes_recover_a_known_scale_and_shifts(customers):
    X = customers[0]
    model = quick().fit(X, customers[1]["multiclass"])
    truth = 0.6 * model.decision_function(X) + [0.8, -0.5, -0.3]
    # Each row stands once for each class, weighted by that class's true probability.
    model.calibrate(pd.concat([X] * 3), np.repeat(model.classes_, len(X)), softmax(truth, 1).T.ravel())
    np.testing.assert_allclose(model.predict_proba(X), softmax(truth, 1), atol=0.01)
    np.testing.assert_allclose(model.explain(X).values.sum(-1), 0, atol=1e-4)
    assert model.set_reference("baseline").audit(X[:5]).r2.min() > 0.9999


def test_the_values_are_rescaled_and_still_the_shapley_values_of_the_served_score(model):
    X, y = rare_events(500, 1)
    before = model.set_reference("baseline").explain(X)
    after = model.calibrate(X, y).explain(X)
    scale = (after.values * before.values).sum() / np.square(before.values).sum()
    assert scale > 0
    np.testing.assert_allclose(after.values, scale * before.values, atol=1e-9)
    np.testing.assert_allclose(after.base_values, model.decision_function(model.baseline_)[0], atol=1e-5)
    audit = model.audit(X[:10])
    np.testing.assert_allclose(audit.truth, after.values[:10], atol=1e-4)


def test_calibration_is_saved_repeatable_and_dropped_by_a_new_fit(model, balanced, tmp_path):
    X, y = rare_events(500, 1)
    scores = model.calibrate(X, y).decision_function(X)
    model.save(tmp_path / "m.viashap")
    np.testing.assert_array_equal(load(tmp_path / "m.viashap").decision_function(X), scores)
    np.testing.assert_allclose(model.calibrate(X, y).decision_function(X), scores, atol=1e-5)
    np.testing.assert_array_equal(model.fit(*rare_events(1500, 0)).decision_function(X), balanced.decision_function(X))


def test_weights_restore_the_rate_of_an_undersampled_table(model):
    X, y = rare_events(8000, 1)
    kept = (y == "yes") | (np.arange(8000) % 10 == 0)
    model.calibrate(X[kept], y[kept], np.where(y[kept] == "yes", 1e-9, 1e-8))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx((y == "yes").mean(), abs=0.01)


def test_separable_rows_do_not_make_the_model_certain(model):
    X, _ = rare_events(40, 1)
    assert model.calibrate(X, model.predict(X)).predict_proba(X).max(1).min() < 0.9


def test_labels_that_oppose_the_scores_never_flip_the_values(model):
    X, _ = rare_events(200, 1)
    before = model.explain(X).values
    with pytest.warns(UserWarning, match="do not rank these labels"):
        model.calibrate(X, np.where(model.predict(X) == "yes", "no", "yes"))
    np.testing.assert_array_equal(np.sign(model.explain(X).values), np.sign(before))


@pytest.mark.parametrize(
    ("y", "message"), [(["no"] * 4, "no rows of class 'yes'"), (["no", "maybe"] * 2, "'maybe'"), (["no"], "4 rows")]
)
def test_bad_labels_are_refused_and_change_nothing(model, balanced, y, message):
    X, _ = rare_events(4, 1)
    with pytest.raises(ValueError, match=message):
        model.calibrate(X, y)
    np.testing.assert_array_equal(model.decision_function(X), balanced.decision_function(X))


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        quick().calibrate(*rare_events(9, 0))


def test_an_offset_keeps_its_slope_of_1():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"old": rng.normal(size=1000), "new": rng.normal(size=1000)})
    model = quick().set_params(offset_column="old").fit(X, rng.logistic(size=1000) < X.old + X.new)
    y = rng.logistic(size=1000) < (X.old + X.new) / 3 - 1
    model.calibrate(X, y)
    np.testing.assert_allclose(model.raw_score(X.assign(old=X.old + 1)) - model.raw_score(X), 1, atol=1e-4)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.005)
