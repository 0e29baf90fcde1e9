"""The survival model, on patients whose true hazards are known."""

import os

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn.model_selection import cross_val_score

import viashap
from tests.estimators.made_up import patients
from viashap import MLP, Exact, InputError, ViaShapSurvival

X, Y, _ = patients(1500)
NEW_X, NEW_Y, TRUTH = patients(1000, seed=1)
TIMES = np.array([0, 0.3, 0.7, 1.2])


def survival(**params):
    return ViaShapSurvival(Exact(members=2, bins=8), max_epochs=6, random_state=0).set_params(**params)


@pytest.fixture(scope="module")
def model():
    return survival().fit(X, Y)


def assert_finds_the_truth(model):
    """Held at the hazard of all rows together, the slope would be about 0.75."""
    assert np.polyfit(TRUTH, model.predict(NEW_X), 1)[0] == pytest.approx(1, abs=0.12)
    assert np.abs(model.predict_survival(NEW_X, TIMES) - np.exp(-np.outer(np.exp(TRUTH), TIMES**2))).mean() < 0.04


def test_hazard_ratios_and_curves_are_the_true_ones(model):
    assert_finds_the_truth(model)
    assert model.predict(X).mean() == pytest.approx(0, abs=1e-6)
    assert model.score(NEW_X, NEW_Y) == pytest.approx(concordance_index(NEW_Y.time, -model.predict(NEW_X), NEW_Y.event))
    explanation = model.explain(NEW_X.assign(arm="placebo"), reference=NEW_X.assign(arm="drug")[:50])
    assert explanation.unit == "log hazard ratio"
    assert explanation.multipliers().arm.median() == pytest.approx(np.e, rel=0.2)
    assert model.audit(NEW_X[:10]).passed


@pytest.mark.parametrize(
    ("params", "arguments"),
    [
        ({"backbone": MLP((8,)), "learning_rate": 0.02}, {}),
        ({"validation_fraction": None, "backbone__effort": "quick", "max_epochs": 4}, {}),
        ({"backbone__effort": "quick"}, {"X_val": NEW_X, "y_val": NEW_Y}),
    ],
    ids=["mlp", "no held-out rows", "validation rows"],
)
def test_other_ways_to_fit_find_them_too(params, arguments):
    assert_finds_the_truth(survival(**params).fit(X, Y, **arguments))


def test_validation_rows_with_a_longer_follow_up_do_no_harm():
    end = Y.time.quantile(0.4)
    short = pd.DataFrame({"time": Y.time.clip(upper=end), "event": Y.event & (Y.time < end)})
    model = survival(backbone__effort="quick").fit(X, short, X_val=NEW_X, y_val=NEW_Y)
    assert np.polyfit(TRUTH, model.predict(NEW_X), 1)[0] == pytest.approx(1, abs=0.15)


def test_those_who_are_still_here_get_their_true_curves_and_medians(model):
    lasted = np.linspace(0, 0.6, 1000)
    hazard_ratio = np.exp(TRUTH)
    true_curve = np.exp(-hazard_ratio * ((lasted + 0.4) ** 2 - lasted**2))
    assert np.abs(model.predict_survival(NEW_X, [0.4], after=lasted)[:, 0] - true_curve).mean() < 0.05
    true_median = np.sqrt(lasted**2 + np.log(2) / hazard_ratio) - lasted
    assert np.median(np.abs(model.predict_median(NEW_X, after=lasted) / true_median - 1)) < 0.15


def test_a_file_and_a_graph_give_the_same(model, tmp_path):
    model.save(tmp_path / "m")
    loaded = viashap.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_survival(X, TIMES), model.predict_survival(X, TIMES))
    with pytest.raises(InputError, match="No training row was followed"):
        loaded.predict_survival(X, [100])
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = pytest.importorskip("onnxruntime")
    loaded.to_onnx(tmp_path / "m.onnx")
    cells = {"marker": X.marker.to_numpy(), "arm": X.arm.to_numpy(object)}
    scores = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["score"], cells)[0]
    np.testing.assert_allclose(scores, model.predict(X), atol=1e-4)


def test_scikit_learn_cross_validates_a_structured_target():
    y = np.rec.fromarrays([Y.event, Y.time], names=["status", "days"])
    assert cross_val_score(survival(max_epochs=2, backbone__effort="quick"), X[:400], y[:400], cv=2).min() > 0.7


def test_one_event_among_few_rows_gives_falling_curves():
    y = pd.DataFrame({"time": np.arange(12), "event": np.arange(12) == 3})
    curves = survival(max_epochs=1).fit(X[:12], y).predict_survival(X[:12], [2.9, 3, 11])
    assert (curves[:, 0] == 1).all()
    assert 0.8 < curves[:, 1].mean() == curves[:, 2].mean() < 1


def test_wrong_questions_are_refused(model):
    for times in [-1], [np.nan], "soon", [[1, 2]], []:
        with pytest.raises(InputError, match="times must list"):
            model.predict_survival(X, times)
    with pytest.raises(InputError, match="no order to judge"):
        model.score(X, Y.assign(event=0))
