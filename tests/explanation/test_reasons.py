import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from viashap import Exact, Explanation, ViaShapClassifier


def explained(values, **fields):
    values = np.array(values, dtype=float)
    rows = len(values)
    defaults = {
        "base_values": np.zeros((rows, *values.shape[2:])),
        "data": np.array([[30.0 + row, "pro", None] for row in range(rows)], dtype=object),
        "feature_names": ["age", "plan", "debt"],
        "index": pd.RangeIndex(rows),
        "output_names": ["stay"],
        "classes": ["churn", "stay"],
        "unit": "log-odds",
        "base_name": "the baseline row",
        "reference_data": np.array([50.0, "<absent>", 0.5], dtype=object),
    }
    return Explanation(values=values, **defaults | fields)


TWO_ROWS = [[1, -3, 2], [0, 0.5, -0.25]]


def test_a_line_holds_the_column_its_cell_its_reference_and_its_contribution():
    table = explained(TWO_ROWS).reasons(top=2)
    assert list(table.columns) == ["output", "rank", "feature", "value", "reference", "contribution", "unit"]
    assert table.index.tolist() == [0, 0, 1, 1]
    assert table.to_numpy().tolist()[:2] == [
        ["stay", 1, "plan", "pro", "<absent>", -3.0, "log-odds"],
        ["stay", 2, "debt", None, 0.5, 2.0, "log-odds"],
    ]


@given(
    arrays(float, (4, 3), elements=st.integers(-3, 3)), st.integers(1, 5), st.sampled_from(["for", "against", "both"])
)
def test_reasons_are_those_of_a_plain_sort(values, top, direction):
    strength = {"for": lambda v: v, "against": lambda v: -v, "both": abs}[direction]
    expected = []
    for row, cells in enumerate(values):
        ranked = sorted(zip(["age", "plan", "debt"], cells, strict=True), key=lambda pair: -strength(pair[1]))
        expected += [(row, name, value) for name, value in ranked[:top] if strength(value) > 0]
    table = explained(values).reasons(top, direction=direction)
    assert list(table[["feature", "contribution"]].itertuples(name=None)) == expected


def test_the_other_class_has_the_opposite_values():
    table = explained(TWO_ROWS).reasons(output="churn", direction="for")
    assert table[["output", "feature", "contribution"]].to_numpy().tolist() == [
        ["churn", "plan", 3.0],
        ["churn", "debt", 0.25],
    ]


@pytest.mark.parametrize(
    ("classes", "asked"), [([3, 7], "3"), ([3, 7], 3.0), ([False, True], 0), ([False, True], "false")]
)
def test_a_class_is_matched_by_value_and_returned_as_given(classes, asked):
    table = explained(TWO_ROWS, classes=classes, output_names=classes[1:]).reasons(1, output=asked)
    assert table.contribution.tolist() == [3, -0.5]
    assert table.output.tolist() == [classes[0]] * 2
    assert type(table.output.tolist()[0]) is type(classes[0])


def test_a_class_named_predicted_is_that_class():
    e = explained([[1, 0, 0], [-1, 0, 0]], classes=["observed", "predicted"], output_names=["predicted"])
    assert e.reasons(output="predicted").contribution.tolist() == [1, -1]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_the_predicted_class_is_chosen_row_by_row(customers, task):
    X, y = customers[0], customers[1][task]
    model = ViaShapClassifier(Exact(members=2), max_epochs=2, random_state=0).fit(X, y)
    e = model.explain(X)
    table = e.reasons(1, output="predicted" if task == "binary" else None)
    assert table.output.tolist() == model.predict(X).tolist()
    assert set(table.output) == set(y)
    for label in model.classes_:
        rows = (table.output == label).to_numpy()
        pd.testing.assert_frame_equal(table[rows], e.reasons(1, output=label)[rows])


def test_every_target_of_a_regression_gets_its_reasons():
    values = np.stack([TWO_ROWS, np.flip(TWO_ROWS, 1) * [10, 1, 1]], -1)
    e = explained(values, classes=None, output_names=["spend", "visits"], unit="target units")
    assert list(e.reasons(1)[["output", "contribution"]].itertuples(name=None)) == [
        (0, "spend", -3),
        (0, "visits", 20),
        (1, "spend", 0.5),
        (1, "visits", -2.5),
    ]
    with pytest.raises(ValueError, match="one of the targets 'spend', 'visits', not 'predicted'"):
        e.reasons(output="predicted")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([9, 4]),
        pd.Index(["a", "a"], name="key"),
        pd.MultiIndex.from_tuples([("b", 2), ("a", 1)], names=["u", "v"]),
    ],
)
def test_the_row_index_is_kept_and_ids_go_by_position(index):
    e = explained(TWO_ROWS, index=index)
    table = e.reasons(ids=pd.Series(["007", "008"], index=[1, 0], name="customer"))
    pd.testing.assert_index_equal(table.index, index[[0, 0, 0, 1, 1]])
    assert table.columns[0] == "customer"
    assert table.customer.tolist() == ["007"] * 3 + ["008"] * 2
    pd.testing.assert_index_equal(e.to_frame().index, index)
    pd.testing.assert_frame_equal(e[1].reasons(), e.reasons().iloc[3:])


@pytest.mark.parametrize("ids", [[5, 6], np.array([5, 6]), pl.Series("id", [5, 6]), pl.DataFrame({"id": [5, 6]})])
def test_ids_of_any_library(ids):
    assert explained(TWO_ROWS).reasons(1, ids=ids)["id"].tolist() == [5, 6]


def test_own_wording_stands_beside_the_column():
    table = explained(TWO_ROWS)[0].reasons(2, labels={"debt": "Debt is high"})
    assert table[["feature", "reason"]].to_numpy().tolist() == [["plan", "plan"], ["debt", "Debt is high"]]


def test_a_population_has_no_reference_cell():
    assert explained(TWO_ROWS, reference_data=None).reasons().reference.isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"top": 0}, "top must be a whole number"),
        ({"direction": "up"}, "direction must be one of 'both', 'for', 'against'"),
        ({"output": "leave"}, "one of the classes 'churn', 'stay', not 'leave'"),
        ({"output": ["stay"]}, "one of the classes"),
        ({"labels": {"dept": "x"}}, "labels names 'dept'"),
        ({"labels": ["x"]}, "labels must map"),
        ({"ids": [1]}, "each of the 2 rows, but has 1"),
        ({"ids": pd.DataFrame({"rank": [1, 2]})}, "named 'rank'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        explained(TWO_ROWS).reasons(**arguments)
