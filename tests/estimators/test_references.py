"""What the values are measured from: the neutral baseline, the population, and a reference kept with the model."""

import copy
import json
import pickle
from itertools import product
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from tests.estimators.test_values import assert_exact, true_values
from tests.estimators.tiny import classifier, regressor
from viashap import Exact, InputError, ViaShapClassifier, ViaShapRegressor, load
from viashap.model.value_tables import ValueTables
from viashap.report import write_report


@pytest.fixture(scope="module")
def X():
    """So few different cells that the population can be written out: each row of their product, in proportion."""
    rng = np.random.default_rng(0)
    cells = {
        "a": [0.0, 0.0, 1.0, 5.0],
        "b": [-1.0, 2.0, np.nan],
        "c": ["x", "x", "y", None],
        "d": [1.0, 3.0],
        "e": [0.0, 1.0],
    }
    table = pd.DataFrame({name: rng.permutation(np.resize(np.array(own, object), 360)) for name, own in cells.items()})
    table = table.astype(dict.fromkeys("abde", float))
    table.attrs["population"] = list(product(*cells.values()))
    return table


@pytest.fixture(scope="module")
def population(X):
    return pd.DataFrame(X.attrs["population"], columns=X.columns)


@pytest.fixture(scope="module")
def fitted(X):
    y = X.a * X.b.fillna(3) + (X.c == "y") * X.d * 2 + X.e + np.random.default_rng(0).normal(size=len(X)) / 10
    return ViaShapRegressor(Exact(members=2), max_epochs=10, random_state=0).fit(X, y)


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


def test_the_population_is_every_mixture_of_the_training_cells(model, X, population):
    e = model.explain(X[:6], "population")
    assert_exact(e.values, true_values(model, X[:6], population))
    assert e.base_values[0] == pytest.approx(model.predict(population).mean(), abs=1e-5)
    assert (e.base_name, e.reference_data) == ("the training population", None)

    groups = {"ab": ["a", "b"]}
    assert_exact(
        model.explain(X[:6], "population", groups).values, true_values(model, X[:6], population, [0, 0, 1, 2, 3])
    )
    assert_exact(
        model.explain_interactions(X[:6], "population").values, model.explain_interactions(X[:6], population).values
    )


@pytest.mark.parametrize("backbone", [Exact(members=1, effort="quick"), "scorecard"], ids=["exact", "scorecard"])
def test_by_default_the_commonest_level_with_the_least_risk_speaks_against_it(backbone):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plan": rng.choice(["no", "yes"], 1500, p=[0.9, 0.1]), "calls": rng.random(1500)})
    y = rng.logistic(size=1500) < 5 * (X.plan == "yes") * X.calls + X.calls - 2
    model = ViaShapClassifier(backbone, class_weight="balanced", random_state=0).fit(X, y)
    e = model.explain(X)
    assert e.base_name == "the training population" and (e.values[X.plan == "no", 0] < 0).mean() > 0.9
    assert model.shape("plan").set_index("cell").rows.to_dict() == X.plan.value_counts().to_dict()


def test_a_marginal_model_measures_from_its_background_and_has_no_baseline(X):
    model = regressor(value_function="marginal").fit(X, X.a)
    assert "background rows" in model.set_reference("population").set_reference(None).explain(X).base_name
    with pytest.raises(InputError, match="has no baseline row"):
        model.explain(X, "baseline")


def test_the_cells_of_an_explanation_are_those_that_the_table_had(model, X):
    rows = X[:5].astype({"c": object})
    e, expected = model.explain(rows), rows.c.tolist()
    rows.loc[:, "c"] = "changed"
    assert pickle.loads(pickle.dumps(e)).data[:, 2].tolist() == [None if pd.isna(cell) else cell for cell in expected]


def test_the_population_follows_the_weights():
    X = pd.DataFrame({"a": np.arange(40.0) % 2, "b": np.arange(40.0) // 2})
    model = regressor().fit(X, X.a * 5, sample_weight=np.where(X.a, 0.7, 0.1))
    rows = pd.DataFrame(product([0.0, *[1.0] * 7], range(20)), columns=X.columns)
    assert_exact(model.explain(X, "population").values, model.explain(X, rows).values)


def test_a_long_column_is_summed_up_closely():
    X = np.random.default_rng(0).lognormal(size=(12_000, 1))
    model = regressor().fit(X, np.log(X[:, 0]))
    assert len(model.model_.population.place) <= 1024
    assert model.explain(X[:1], "population").base_values[0] == pytest.approx(model.predict(X).mean(), abs=1e-4)


@pytest.mark.parametrize("reference", ["population", "rows"])
def test_the_audit_samples_a_large_reference_and_can_fail(model, X, population, reference, monkeypatch):
    rows = {"population": population, "rows": X[:100]}[reference]
    audit = model.set_reference(rows if reference == "rows" else reference).audit(X[:4])
    assert audit.passed and audit.method == "sampling" and audit.base_name in str(audit)
    assert (np.abs(audit.truth - true_values(model, X[:4], rows)) <= 5 * audit.std_errors + 1e-4).all()

    honest = ValueTables.values
    monkeypatch.setattr(ValueTables, "values", lambda *arguments: np.roll(honest(*arguments), 1, axis=1))
    assert not model.audit(X[:4]).passed


@pytest.mark.parametrize("rows", ["population", "baseline", 1, 7])
def test_a_reference_is_kept_and_followed_everywhere(model, X, rows, tmp_path):
    reference = rows if isinstance(rows, str) else X[20 : 20 + rows]
    default, expected, baseline = model.explain(X), model.explain(X, reference), model.baseline_
    from_baseline = model.explain(X, "baseline")
    assert model.set_reference(reference) is model
    model.save(tmp_path / "m")
    for each in model, load(tmp_path / "m"):
        e = each.explain(X)
        np.testing.assert_array_equal(e.values, expected.values)
        assert (
            e.base_name
            == e.reasons().attrs["measured_from"]
            == e.to_frame().attrs["measured_from"]
            == expected.base_name
        )
        pd.testing.assert_frame_equal(each.baseline_, baseline)
        np.testing.assert_array_equal(each.explain(X, baseline).values, from_baseline.values)

    model.to_onnx(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    inputs = {name: cells.fillna("").to_numpy(object) if name == "c" else cells.to_numpy() for name, cells in X.items()}
    np.testing.assert_allclose(session.run(["values"], inputs)[0], expected.values, atol=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["viashap"])["base_name"] == expected.base_name
    np.testing.assert_array_equal(model.set_reference(None).explain(X).values, default.values)


def test_the_report_follows_the_reference(model, X, tmp_path):
    write_report(model.set_reference("population"), X[:5], None, tmp_path / "r.html")
    assert "the score of the training population" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_calibration_keeps_the_reference_and_moves_its_base(X, population):
    model = classifier().fit(X, X.a > 0).set_reference("population")
    model.explain(X)
    model.calibrate(X, (X.a > 0) & (X.e > 0))
    assert model.explain(X).base_values[0] == pytest.approx(model.raw_score(population).mean(), abs=1e-4)


def test_a_reference_that_cannot_be_had_is_refused(model, X):
    with pytest.raises(InputError, match="must be 'population'"):
        model.explain(X, "everyone")
    with pytest.raises(InputError, match="needs backbone='exact'"):
        regressor("mlp").fit(X, X.a).set_reference("population")
    with pytest.raises(InputError, match="holds no population"):
        load(Path(__file__).parents[1] / "stored_models/format_1/exact.viashap").set_reference("population")


def test_the_baseline_is_a_plausible_row_where_the_mean_is_nobody():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "debt": rng.uniform(0, 1, 3000),
            "age": rng.integers(20, 70, 3000),
            "plan": rng.choice(["a", "b"], 3000, p=[0.8, 0.2]),
        }
    )
    X.loc[:300, "debt"] = rng.uniform(1000, 5000, 301)
    y = 4 * X.debt.where(X.debt < 1, 0.5) + X.age / 25 + 2.0 * (X.plan == "b")
    model = ViaShapRegressor(Exact(members=2), max_epochs=20, random_state=0).fit(X, y)
    baseline = model.baseline_.iloc[0]
    assert 0.4 < baseline.debt < 0.6 and 42 < baseline.age < 47 and X.debt.mean() > 200
    np.testing.assert_allclose(model.explain(X[:500], "baseline").values, model.explain(X[:500]).values, atol=0.25)
    with pytest.warns(UserWarning, match="count as absent"):
        assert not model.explain({"debt": None, "age": None, "plan": "new"}, "baseline").values.any()


@pytest.mark.parametrize(("backbone", "centre"), [("kan", np.median), ("mlp", np.median), ("paper", np.mean)])
def test_the_papers_backbones_take_medians_except_as_published(backbone, centre):
    X = np.random.default_rng(0).lognormal(size=(101, 2))
    np.testing.assert_allclose(regressor(backbone).fit(X, X[:, 0]).baseline_.iloc[0], centre(X, axis=0))


def test_a_reason_that_is_left_out_gives_way_to_the_next(model, X):
    e = model.explain(X[:20])
    expected = e.reasons(5).query("feature != 'a'").groupby(level=0).head(2)
    found = e.reasons(2, exclude=["a"])
    assert found.feature.tolist() == expected.feature.tolist() and set(found["rank"]) == {1, 2}
    with pytest.raises(InputError, match="exclude names 'z'"):
        e.reasons(exclude="z")


def test_importances_are_the_mean_size_of_the_values(model, X, tmp_path):
    model.save(tmp_path / "m")
    np.testing.assert_allclose(
        load(tmp_path / "m").feature_importances_, np.abs(model.explain(X).values).mean(0), rtol=1e-5
    )
