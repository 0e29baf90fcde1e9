"""What must hold on any table: generated ones, with mixed types, gaps and extreme scales."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.estimators.tiny import classifier, every_backbone, raw, regressor
from viashap import load

CELLS = [
    st.floats(allow_nan=False, allow_infinity=False),
    st.floats(-1, 1).map(lambda offset: 1.7e9 + offset),
    st.floats(-1e-310, 1e-310),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.sampled_from(["a", "B", "é", "=1+1", "<x>", "007", "\x00"]),
    st.sampled_from(["x", 1, 2.5, True, "1.0"]),
    st.dates(),
]


@st.composite
def problems(draw):
    rows = draw(st.integers(4, 16))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    columns = [draw(st.lists(kind | st.none() | kind, min_size=rows, max_size=rows)) for kind in kinds]
    X = pd.DataFrame({f"c{i}": cells for i, cells in enumerate(columns)} | {"constant": 3.0})
    mixed = [f"c{i}" for i, kind in enumerate(kinds) if kind is CELLS[6]]
    classes = draw(st.sampled_from([0, 2, 3]))
    y = np.arange(rows) % classes if classes else np.arange(rows) * draw(st.sampled_from([1e-100, 1.0, 1e100]))
    make = classifier if classes else regressor
    order = draw(st.permutations(range(rows)))
    return (lambda backbone: make(backbone, max_epochs=1, categorical_features=mixed)), X, y, order


@every_backbone
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=12, phases=[Phase.generate])  # the tables are small already, and shrinking takes minutes
@given(problems())
def test_any_table(tmp_path_factory, backbone, problem):
    make, X, y, order = problem
    model = make(backbone).fit(X, y)
    explanation, scores = model.explain(X), raw(model, X)
    values, size = explanation.values, np.abs(scores).max() + np.abs(explanation.values).max()

    assert np.isfinite(values).all()
    np.testing.assert_allclose(explanation.base_values + values.sum(1), scores, atol=1e-5 * size)

    assert not values[:, -1].any()
    assert not model.explain(X.assign(c0=model.baseline_.c0[0]), "baseline").values[:, 0].any()

    shuffled = X.iloc[order, ::-1]
    for name in shuffled.select_dtypes("string"):
        shuffled[name] = pd.Categorical(shuffled[name], sorted(shuffled[name].dropna().unique(), reverse=True))
    np.testing.assert_array_equal(model.explain(shuffled).values, values[order])
    np.testing.assert_array_equal(make(backbone).fit(shuffled[X.columns], y[order]).explain(X).values, values)

    path = tmp_path_factory.mktemp("any") / "m"
    model.save(path)
    np.testing.assert_array_equal(load(path).explain(X).values, values)
    np.testing.assert_array_equal(raw(load(path), X), scores)
