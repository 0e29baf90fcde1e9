"""A level that the model does not know scores as the mean over those that it knows, and its values stay exact."""

import copy
from itertools import product

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from tests.estimators.test_values import assert_exact, true_values
from viashap import Exact, ViaShapRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore:.*count as absent")

PLANS = ["basic"] * 5 + ["plus"] * 2 + ["pro"]
AREAS = ["north"] * 3 + ["south"]
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "plan": RNG.permutation(np.resize(PLANS, 800)),
        "area": RNG.permutation(np.resize(AREAS, 800)),
        "use": RNG.permutation(np.resize([-2.0, -1.0, 1.0, 3.0], 800)),
    }
)
NEW = pd.DataFrame(
    {
        "plan": ["gold", "plus", "gold", None, "pro"],
        "area": ["north", "west", "west", "south", "south"],
        "use": X.use[:5],
    }
)
REFERENCES = {"population": "population", "baseline": "baseline", "rows": X[:3], "rows with new levels": NEW[1:]}


@pytest.fixture(scope="module")
def model():
    """The plan's effect has another sign in each row, so no one number for a new plan could lie between the others."""
    slopes = X.plan.map({"basic": 1, "plus": -2, "pro": 3})
    y = slopes * X.use + 2 * (X.area == "south") * (X.plan == "pro") + RNG.normal(size=len(X)) / 10
    return ViaShapRegressor(Exact(members=2), max_epochs=15, random_state=0).fit(X, y)


@pytest.mark.parametrize("cell", ["gold", None, "<absent>"])
def test_in_every_row_a_new_level_scores_as_the_mean_of_the_known_ones_by_frequency(model, cell):
    known = np.array([model.predict(X.assign(plan=plan)) for plan in PLANS])
    assert np.ptp(known, axis=0).min() > 1
    np.testing.assert_allclose(model.predict(X.assign(plan=cell)), known.mean(0), atol=1e-5)


def test_a_few_rows_of_rare_levels_do_not_decide_what_a_new_level_means():
    rows = X.assign(plan=X.plan.mask(X.index < 3, "odd" + X.index.astype(str)))
    y = (rows.plan == "pro") * rows.use + 9.0 * (rows.index < 3)
    model = ViaShapRegressor(Exact(members=2), max_epochs=15, random_state=0).fit(rows, y)
    known = np.array([model.predict(X.assign(plan=plan)) for plan in model.model_.encoder.columns[0].levels])
    new = model.predict(X.assign(plan="gold"))
    assert ((known.min(0) - 1e-5 <= new) & (new <= known.max(0) + 1e-5)).all()


@pytest.mark.parametrize("name", REFERENCES)
def test_values_with_new_levels_are_exact_in_python_in_a_file_and_in_a_graph(model, name, tmp_path):
    population = pd.DataFrame(product(PLANS, AREAS, X.use.unique()), columns=X.columns)
    rows = {"population": population, "baseline": model.baseline_}.get(name, REFERENCES[name])
    truth = true_values(model, NEW, rows)
    copy.copy(model).set_reference(REFERENCES[name]).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    e = loaded.explain(NEW)
    assert_exact(e.values, truth)
    np.testing.assert_allclose(e.base_values, model.predict(rows).mean(), atol=1e-4)
    assert_exact(loaded.explain_interactions(NEW).values.sum(2), truth)

    loaded.to_onnx(tmp_path / "graph")
    session = onnxruntime.InferenceSession(tmp_path / "graph")
    for part in slice(None), slice(4, 5), slice(0):
        cells = {
            "plan": NEW.plan.fillna("").to_numpy(object),
            "area": NEW.area.to_numpy(object),
            "use": NEW.use.to_numpy(),
        }
        (values,) = session.run(["values"], {column: own[part] for column, own in cells.items()})
        np.testing.assert_allclose(values, truth[part], atol=1e-4)
