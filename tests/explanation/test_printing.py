import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from viashap import Exact, Explanation, ViaShapClassifier, ViaShapRegressor
from viashap.explanation.wording import cell_text, number_text, shorten


def fitted(customers, task):
    kind = ViaShapClassifier if task in ("binary", "multiclass") else ViaShapRegressor
    X = customers[0].rename(columns={"plan": "<b>plan</b>"})
    return kind(Exact(members=1), max_epochs=1, random_state=0).fit(X, customers[1][task]), X


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_one_row_shows_its_class_probability_and_base(customers, task):
    model, X = fitted(customers, task)
    row = model.explain(X)[7]
    label = "stay" if task == "binary" else model.predict(X)[7]
    probability = model.predict_proba(X)[7, model.classes_.tolist().index(label)]
    for text in (repr(row), row._repr_html_()):
        assert "row 7" in text
        assert f"probability {probability:.3f}" in text
        assert "the training population" in text
    assert f"{'log-odds' if task == 'binary' else 'logits'} of '{label}'" in repr(row)
    assert "<b>plan</b>" in repr(row)
    assert "<b>" not in row._repr_html_()


@pytest.mark.parametrize(
    ("task", "quantity"), [("regression", "units of 'y'"), ("targets", "units of each of 2 targets")]
)
def test_many_rows_show_their_shape_and_unit(customers, task, quantity):
    model, X = fitted(customers, task)
    e = model.explain(X)
    assert f"Explanation of 600 rows, in {quantity}; values have shape {e.values.shape}" in repr(e)
    assert "probability" not in repr(e[0])
    assert repr(e[:0]) == "Explanation of 0 rows"
    assert repr(model.explain_interactions(X[:1])[0]).startswith("Interactions of 1 row, in")


def test_tables_name_the_class_and_give_the_other_on_request(customers):
    model, X = fitted(customers, "binary")
    e = model.explain(X)
    assert e.to_frame().columns.name == "log-odds of 'stay'"
    assert e.to_frame("churn").columns.name == "log-odds of 'churn'"
    np.testing.assert_array_equal(e.to_frame("churn"), -e.values)


def test_a_wide_explanation_is_cut_short_and_still_adds_up():
    e = Explanation(
        values=np.arange(60.0).reshape(2, 30),
        base_values=np.zeros(2),
        data=np.zeros((2, 30)),
        feature_names=[f"c{i}" for i in range(30)],
        index=pd.RangeIndex(2),
        output_names=["y"],
        unit="target units",
        base_name="the baseline row",
    )
    lines = repr(e[0]).splitlines()
    assert lines[3].split() == ["c29", "0", "+29.0"]
    assert lines[-1].split() == ["18", "other", "features", f"+{sum(range(18))}.0"]
    assert len(repr(e).splitlines()) == 16


def test_cells_and_numbers_as_text():
    cells = [2024.0, 1234567.8, 1e30, None, np.nan, pd.Timestamp("2024-03-01"), pd.Timestamp("2024-03-01 09:30"), True]
    texts = ["2024", "1234568", "1e+30", "(missing)", "(missing)", "2024-03-01", "2024-03-01 09:30:00", "True"]
    assert list(map(cell_text, cells)) == texts
    assert [number_text(-1234.5678, scale) for scale in (2000, 5, 0)] == ["−1,235", "−1,234.57", "−1235"]
    assert number_text(-1e-9, 1, signed=True) == "+0.00"
    assert shorten("a\nb\0", 10) == "a b "
    assert shorten("x" * 50 + "_2023", 20) != shorten("x" * 50 + "_2024", 20)


def test_scoring_and_reasons_do_not_load_matplotlib():
    script = (
        "import sys, viashap.estimators.loading, viashap.explanation.interactions;sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_table_of_three_classes_has_a_block_for_each(customers):
    model, X = fitted(customers, "multiclass")
    e = model.explain(X)
    np.testing.assert_array_equal(e.to_frame()["low"], e.values[..., 1])
    assert e.to_frame().attrs["unit"] == "logits"
    with pytest.raises(IndexError, match="to_frame"):
        e[:, "age"]
