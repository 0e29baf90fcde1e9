"""A fit depends on its data, settings and seed alone, changes nothing else, and fails cleanly."""

import random
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info

from tests.estimators.tiny import assert_same_model, both_trainers, classifier, every_backbone, regressor
from viashap import KAN, Exact, UnseenCellsWarning, ViaShapClassifier, ViaShapRegressor, load
from viashap.fitting.units.training import UnitsTrainer
from viashap.neural import loop
from viashap.neural.optimisers import Optimiser


@pytest.fixture(scope="module")
def data(customers):
    return customers[0][:200], customers[1]["binary"][:200]


@every_backbone
@pytest.mark.parametrize(("rows", "batch_size"), [(2, None), (5, 4), (20, 1024)])
def test_a_tiny_table_of_one_feature_trains_on_every_row(backbone, rows, batch_size, monkeypatch):
    learned, take = set(), loop.TensorRows.take

    def watched(self, positions):
        batch = take(self, positions)
        if torch.is_grad_enabled():
            learned.update(batch[0][:, 0].tolist())
        return batch

    def watched_units(self, batch, generator):
        learned.update(batch.x[:, 0].tolist())
        return find_gradient(self, batch, generator)

    find_gradient = UnitsTrainer._find_gradient
    monkeypatch.setattr(loop.TensorRows, "take", watched)
    monkeypatch.setattr(UnitsTrainer, "_find_gradient", watched_units)
    X, y = np.linspace(0, 1, rows)[:, None], np.arange(rows) % 2
    model = classifier(backbone, batch_size=batch_size).fit(X, y)
    assert len(learned) == rows
    assert np.isfinite(model.explain(X).values).all()


@every_backbone
def test_one_row_is_enough_for_a_regressor(backbone):
    assert regressor(backbone).fit([[1.0, 2.0]], [5.0]).predict([[3.0, 4.0]]) == 5


@every_backbone
def test_a_batch_of_one_row_trains(backbone, data):
    X = data[0][:7]
    assert np.ptp(regressor(backbone, batch_size=1).fit(X, X.debt).predict(X)) > 0


@both_trainers
def test_a_class_with_one_member_is_learned(backbone):
    X, y = pd.DataFrame({"kind": ["a", "b"] * 30 + ["c"]}), ["A", "B"] * 30 + ["C"]
    model = classifier(backbone, max_epochs=40, learning_rate=0.05, class_weight="balanced").fit(X, y)
    assert model.predict(X).tolist() == y


@every_backbone
@pytest.mark.parametrize("rate", [1e4, 1e12, 1e30])
def test_a_rate_far_too_high_gives_finite_scores_or_an_error(backbone, rate, data):
    X = data[0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = regressor(backbone, learning_rate=rate, max_epochs=3).fit(X, X.debt)
        except FloatingPointError as error:
            assert "lower learning_rate" in str(error)
            return
    assert np.isfinite(model.explain(X).values).all()
    assert np.isfinite(model.history_.loss).all() or "lower learning_rate" in str(caught[0].message)


@every_backbone
def test_a_second_fit_is_a_fresh_one(backbone, data, customers):
    X, y = customers[0][["debt", "age"]].to_numpy(), customers[1]["multiclass"]
    used = classifier(backbone).fit(*data).fit(X, y)
    fresh = classifier(backbone).fit(X, y)
    assert_same_model(used, fresh, X)
    assert vars(used).keys() == vars(fresh).keys()


def global_state():
    generators = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    return generators, torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled(), pools


@every_backbone
def test_the_seed_alone_decides_the_model_and_global_state_is_untouched(backbone, data):
    first = classifier(backbone).fit(*data)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(123)
        before = global_state()
        again, other, unseeded = (classifier(backbone, random_state=s, n_jobs=2).fit(*data) for s in (0, 1, None))
        assert_same_model(first, again, data[0])
        assert global_state() == before
    assert len({model.decision_function(data[0])[0] for model in (first, other, unseeded)}) == 3


@both_trainers
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_torch_mode_does_not_matter(backbone, mode, data):
    plain = classifier(backbone).fit(*data)
    with mode():
        assert_same_model(plain, classifier(backbone).fit(*data), data[0])


@every_backbone
def test_another_default_type_in_torch_changes_nothing_and_is_left_as_it_was(backbone, data, tmp_path):
    plain = classifier(backbone).fit(*data)
    torch.set_default_dtype(torch.float64)
    try:
        classifier(backbone).fit(*data).save(tmp_path / "m")
        assert_same_model(plain, load(tmp_path / "m"), data[0])
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@both_trainers
def test_a_callback_gets_each_epochs_record_and_can_end_the_fit(backbone, data):
    records = []
    model = classifier(backbone).fit(*data, callback=records.append)
    pd.testing.assert_frame_equal(pd.DataFrame(records), model.history_)
    stopped = classifier(backbone, max_epochs=5).fit(*data, callback=lambda record: record["epoch"] == 2)
    assert stopped.n_iter_ == 2 and np.ptp(stopped.decision_function(data[0])) > 0


def test_validation_rows_on_another_scale_get_a_warning(data):
    X, y = data[0][["age", "income"]], data[0].debt
    scaled = (X - X.mean()) / X.std()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", UnseenCellsWarning)
        for X_val, y_val in (scaled[150:], y[150:]), (X[150:], y[150:]), (scaled[150:], 100 * y[150:]):
            regressor().fit(scaled[:150], y[:150], X_val=X_val, y_val=y_val)
    assert [each.message.parameter for each in caught] == ["X_val", "y_val"]


@both_trainers
def test_ctrl_c_stops_at_once_and_leaves_no_half_model(backbone, data, monkeypatch):
    X, y = data
    unfitted, fitted, steps = classifier(backbone), classifier(backbone).fit(X, y), []
    before = global_state()

    def interrupt(self, *_):
        steps.append(self)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Optimiser, "step", interrupt)
        patch.setattr(UnitsTrainer, "_move", interrupt)
        for model in (unfitted, fitted):
            with pytest.raises(KeyboardInterrupt):
                model.fit(X[["age"]], X.plan)
    assert len(steps) == 2
    assert global_state() == before
    assert vars(unfitted).keys() == vars(classifier(backbone)).keys()
    assert fitted.classes_.tolist() == ["churn", "stay"]
    assert_same_model(fitted, classifier(backbone).fit(X, y), X)


def test_every_entry_point_of_an_unfitted_model_says_so(data, tmp_path):
    model = ViaShapClassifier()
    for entry in (model.predict, model.predict_proba, model.explain, model.explain_interactions):
        with pytest.raises(NotFittedError):
            entry(data[0])
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "m")
    assert not hasattr(model, "baseline_")


def test_settings_changed_after_a_fit_do_not_reach_the_fitted_model(data):
    model = classifier("kan").fit(*data).set_params(backbone__hidden=(3,), value_function="marginal")
    assert_same_model(model, classifier("kan").fit(*data), data[0])
    assert hasattr(model, "baseline_") and not hasattr(model, "background_")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"backbone": "xgboost"}, "backbone must be one of 'exact', 'kan'"),
        ({"backbone": KAN}, "or a matching settings object"),
        ({"backbone": KAN(hidden=64)}, r"such as \(64, 64\)"),
        ({"backbone": KAN(hidden=(8, 0))}, "Each width in hidden"),
        ({"backbone": Exact(members=0)}, "members must be a whole number"),
        ({"value_function": "conditional"}, "no closed form"),
        ({"optimizer": "sgd"}, "optimizer must be one of"),
        ({"learning_rate": 0}, "learning_rate must be a finite number above 0"),
        ({"max_epochs": 2.5}, "max_epochs must be a whole number"),
        ({"batch_size": True}, "batch_size must be a whole number"),
        ({"validation_fraction": 1.0}, "validation_fraction must be"),
        ({"validation_fraction": 200}, "a number of rows below 200"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"backbone": Exact(effort="most")}, "effort must be one of"),
        ({"device": "gpu"}, "device must be"),
        ({"backbone": "mlp", "device": "cuda:99"}, "no such GPU"),
        ({"backbone": "mlp", "monotonic_cst": {"age": 1}}, "needs backbone='exact'"),
        ({"monotonic_cst": {"age": 1}}, "not supported for multiclass"),
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(params, message, data):
    with pytest.raises(ValueError, match=message):
        ViaShapClassifier(**params).fit(data[0], data[0].plan)


def test_what_needs_the_exact_backbone_says_so(data):
    model, X = classifier("mlp", value_function="marginal").fit(*data), data[0]
    for call in (lambda: model.explain(X, reference=X), lambda: model.explain_interactions(X)):
        with pytest.raises(ValueError, match="needs backbone='exact'"):
            call()
    assert not hasattr(model, "baseline_")


def test_a_model_shows_only_the_settings_that_were_chosen(data):
    assert repr(ViaShapRegressor()) == "ViaShapRegressor()"
    assert repr(ViaShapClassifier(KAN((8,)), patience=3)) == "ViaShapClassifier(backbone=KAN(hidden=(8,)), patience=3)"


@pytest.mark.parametrize("value_function", ["baseline", "marginal"])
def test_a_notebook_shows_a_model_with_its_users_text_escaped(value_function, data):
    X = data[0].rename(columns={"plan": "<b>plan"})
    model = classifier(categorical_features=["<b>plan"], value_function=value_function)
    assert "Not fitted" in model._repr_mimebundle_()["text/html"]
    page = model.fit(X, np.char.add("<b>", data[1]))._repr_mimebundle_()["text/html"]
    assert "Not fitted" not in page
    assert "&lt;b&gt;plan" in page
    assert "<b>plan" not in page and "<b>stay" not in page


def test_a_limit_on_threads_holds_for_torchs_matrix_products_too():
    code = """
import ctypes, torch
from viashap.kernels.runtime import kernel_threads
torch.set_num_threads(2)
mkl = getattr(ctypes.CDLL(torch._C.__file__), "MKL_Get_Max_Threads", torch.get_num_threads)
before = mkl()
with kernel_threads(1):
    print(mkl(), torch.get_num_threads())
print(mkl() == before, torch.get_num_threads())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "1", "True", "2"]
