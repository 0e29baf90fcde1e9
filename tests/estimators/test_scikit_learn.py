"""scikit-learn's contract, and its tools that wrap an estimator."""

import copy
import pickle

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.estimators.tiny import assert_same_model, classifier, every_backbone, regressor
from viashap import KAN, ViaShapClassifier, ViaShapRegressor
from viashap.kernels.runtime import thread_count

QUICK = {"max_epochs": 4, "learning_rate": 0.05}


CHECKED = [make(backbone, **QUICK) for make in (classifier, regressor) for backbone in ("exact", "kan")]
CHECKED += [kind("scorecard", max_epochs=4, random_state=0) for kind in (ViaShapClassifier, ViaShapRegressor)]
# A weighted row must lie in one fold, where its copies may lie in several.
UNEQUAL = {f"check_sample_weight_equivalence_on_{form}_data": "folds differ" for form in ("dense", "sparse")}


@parametrize_with_checks(CHECKED, expected_failed_checks=lambda _: UNEQUAL)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def data(customers):
    return customers[0][:300], customers[1]["binary"][:300]


@every_backbone
def test_copies_are_the_same_model(backbone, data, tmp_path):
    model = classifier(backbone).fit(*data)
    model.explain(data[0])
    joblib.dump(model, tmp_path / "m")
    copies = pickle.loads(pickle.dumps(model)), copy.deepcopy(model), joblib.load(tmp_path / "m")
    for each in (*copies, clone(model).fit(*data)):
        assert_same_model(model, each, data[0])


def test_a_nested_setting_can_follow_a_backbones_name():
    assert ViaShapClassifier("kan").set_params(backbone__hidden=(3,)).backbone == KAN((3,))
    assert ViaShapClassifier().set_params(backbone="kan", backbone__hidden=(3,)).backbone == KAN((3,))
    with pytest.raises(ValueError, match="Invalid parameter 'hidden' for estimator Exact"):
        ViaShapClassifier().set_params(backbone__hidden=(3,))


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_passes_names_and_weights_through(data, routing):
    X, y = data
    weights = np.linspace(1, 5, len(X))
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler = StandardScaler().set_fit_request(sample_weight=False) if routing else StandardScaler()
        prepare = make_column_transformer((scaler, ["age"]), remainder="passthrough").set_output(transform="pandas")
        model = classifier().set_fit_request(sample_weight=True) if routing else classifier()
        make_pipeline(prepare, model).fit(
            X, y, **{"sample_weight" if routing else "viashapclassifier__sample_weight": weights}
        )
    assert_same_model(model, classifier().fit(prepare.transform(X), y, weights), prepare.transform(X))


def test_a_grid_search_scores_the_same_in_two_jobs_and_they_obey_joblibs_thread_limit(data):
    def search(n_jobs):
        pipeline = make_pipeline(ViaShapClassifier("mlp", max_epochs=2, random_state=0))
        grid = {"viashapclassifier__backbone__hidden": [(4,), (8, 4)]}
        return GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", n_jobs=n_jobs, error_score="raise").fit(*data)

    with joblib.parallel_config("loky", inner_max_num_threads=1):
        scores = search(2).cv_results_["mean_test_score"]
        assert joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2)) == [1, 1]
    np.testing.assert_array_equal(scores, search(1).cv_results_["mean_test_score"])
    assert scores[0] != scores[1]


def test_cross_val_predict_gives_what_each_fold_gives(data):
    X, y = data
    predicted = cross_val_predict(classifier(), X, y, cv=KFold(2), method="predict_proba")
    np.testing.assert_array_equal(predicted[150:], classifier().fit(X[:150], y[:150]).predict_proba(X[150:]))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: TunedThresholdClassifierCV(model, cv=2, thresholds=10),
        lambda model: StackingClassifier([("viashap", model)], cv=2),
    ],
    ids=["calibrated", "threshold", "stacking"],
)
def test_a_wrapped_classifier_still_learns(wrap, data, customers):
    wrapped = wrap(classifier(**QUICK)).fit(*data)
    assert wrapped.score(customers[0][300:], customers[1]["binary"][300:]) > 0.7


def test_a_regressor_learns_a_transformed_target(data):
    X, y = data[0], np.exp(data[0].debt)
    assert TransformedTargetRegressor(regressor(**QUICK), func=np.log, inverse_func=np.exp).fit(X, y).score(X, y) > 0.7


def test_inspection_finds_the_column_that_matters(data):
    X = data[0]
    model = regressor(**QUICK).fit(X, X.debt)
    assert X.columns[permutation_importance(model, X, X.debt, n_repeats=2).importances_mean.argmax()] == "debt"
    curve = partial_dependence(model, X, ["debt"], grid_resolution=5)
    np.testing.assert_allclose(curve["average"][0], curve["grid_values"][0], atol=0.5)
