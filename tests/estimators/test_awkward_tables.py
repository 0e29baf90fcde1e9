"""The containers, names and shapes that tables come in."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from tests.estimators.tiny import BACKBONES, assert_same_model, classifier, no_warning, regressor
from viashap import load

NUMBERS = np.random.default_rng(0).normal(size=(80, 3)).clip(0)
Y = NUMBERS @ [1, -2, 3]

CONTAINERS = {
    "polars": pl.from_pandas,
    "polars enum": lambda X: pl.from_pandas(X).cast({"plan": pl.Enum(["pro", "plus", "basic"]), "age": pl.Int32}),
    "arrow": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "arrow dictionary": lambda X: pa.Table.from_pandas(X.astype({"region": "category"})),
    "pandas on arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "pandas objects": lambda X: X.astype(object),
    "records": lambda X: X.to_dict("records"),
    "dict of lists": lambda X: X.to_dict("list"),
    "dict of dicts": lambda X: X.to_dict(),
    "dict of arrays": lambda X: {name: column.array for name, column in X.items()},
    "structured array": lambda X: X.to_records(index=False),
}


@pytest.fixture(scope="module")
def X(customers):
    return customers[0]


@pytest.fixture(scope="module")
def model(customers):
    return classifier().fit(customers[0], customers[1]["binary"])


@no_warning
@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_model_and_is_matched_by_name(model, customers, X, container):
    assert_same_model(model, classifier().fit(container(X), customers[1]["binary"]), X)
    assert_same_model(model, model, X, container(X[X.columns[::-1]].assign(extra=1)))


@no_warning
@pytest.mark.parametrize(
    "container",
    [
        scipy.sparse.csr_matrix,
        scipy.sparse.dok_array,
        scipy.sparse.coo_array,
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.astype(">f8"),
    ],
)
def test_every_bare_array_gives_the_same_model(container):
    assert_same_model(regressor().fit(NUMBERS, Y), regressor().fit(container(NUMBERS), Y), NUMBERS, container(NUMBERS))


def test_masked_cells_are_missing():
    masked = np.ma.masked_greater(NUMBERS, 1)
    assert_same_model(regressor().fit(masked, Y), regressor().fit(masked.filled(np.nan), Y), masked)


def test_mixed_rows_in_a_list_keep_their_numbers(X):
    rows = X[["debt", "plan"]].to_numpy().tolist()
    assert regressor().fit(rows, X.debt).explain(rows).feature_kinds == ["number", "category"]


@pytest.mark.parametrize("backbone", BACKBONES)
@no_warning
def test_read_only_input_is_accepted_and_no_input_is_changed(backbone, X):
    arrays = [np.where(NUMBERS > 1, np.nan, NUMBERS).astype(np.float32), Y.copy(), np.arange(80.0)]
    for array in arrays:
        array.setflags(write=False)
    regressor(backbone).fit(*arrays).explain(arrays[0]).data[:] = 0
    frame = X.copy()
    regressor(backbone).fit(frame, frame.debt).explain(frame).data[:] = 0
    pd.testing.assert_frame_equal(frame, X)


def test_editing_an_explanation_does_not_reach_the_model(model, X):
    first = model.explain(X, reference="baseline")
    for field in (first.classes, first.output_names, first.feature_names, first.reference_data, first.base_values):
        field[0] = 99
    again = model.explain(X, reference="baseline")
    assert 99 not in [*again.classes, *again.output_names, *again.feature_names, *again.reference_data]
    assert again.base_values[0] != 99


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="debt"), "lacks columns that the model was fitted on: 'debt'"),
        (lambda X: X.rename(columns={"age": "Age"}), "fitted on: 'age'.* does not know: 'Age'"),
        (lambda X: pd.concat([X, X.age], axis=1), "more than one column named 'age'"),
        (lambda X: X.set_axis(range(5), axis=1), "lacks columns"),
        (lambda X: X.to_numpy()[:, :4], "X has 4 features, but ViaShapClassifier is expecting 5"),
        (lambda X: X[:0], "no rows"),
        (lambda X: X[[]], "0 feature"),
        (lambda X: X.iloc[0], r"X.to_dict\(\) for one row"),
        (lambda X: X.to_numpy()[0], r"X.reshape\(1, -1\) for one row"),
        (lambda X: [[1, 2, 3, 4, 5], [1, 2]], "rows of X differ in length"),
        (lambda X: X.to_dict("list") | {"age": [1, 2]}, "nor columns of one length"),
        (lambda X: "customers.csv", "not a str. Read a file into a table first"),
        (lambda X: pl.from_pandas(X).lazy(), "Collect it first"),
    ],
)
def test_a_wrong_table_is_one_error_at_every_entry_point(model, X, change, message):
    entries = model.predict, model.predict_proba, model.decision_function, model.explain, model.explain_interactions
    for entry in entries:
        with pytest.raises((TypeError, ValueError), match=message):
            entry(change(X))


def test_matching_by_position_is_never_silent(model, X):
    with pytest.warns(UserWarning, match="X has no column names.*by position"):
        assert_same_model(model, model, X, X.to_numpy())
    with pytest.warns(UserWarning, match="model has no column names.*by position"):
        regressor().fit(NUMBERS, Y).predict(pd.DataFrame(NUMBERS, columns=["c", "b", "a"]))


@no_warning
def test_integer_names_are_names():
    frame = pd.DataFrame(NUMBERS, columns=[2, 0, 1])
    model = regressor().fit(frame, Y)
    assert_same_model(model, model, frame, frame[[0, 1, 2]])
    assert not model.explain(model.baseline_, reference="baseline").values.any()


@pytest.mark.parametrize("fitted_on", [np.asarray, pd.DataFrame])
def test_a_wider_frame_of_bare_positions_is_refused(fitted_on):
    with pytest.raises(ValueError, match="X has 4 features"):
        regressor().fit(fitted_on(NUMBERS), Y).predict(pd.DataFrame(np.c_[Y, NUMBERS]))


@pytest.mark.parametrize("backbone", ["exact", "kan"])
def test_odd_names_work_everywhere(backbone, X, tmp_path):
    names = ["a.b[0]", "<x> $y$", "âge 年齢", "$", '"sha256":"']
    frame = X.set_axis(names, axis=1)
    model = regressor(backbone, categorical_features=["$"]).fit(frame, X.debt)
    model.save(tmp_path / "modèle.viashap")
    loaded = load(tmp_path / "modèle.viashap")
    assert_same_model(regressor(backbone).fit(X, X.debt), loaded, X, frame)
    assert list(loaded.explain(frame).to_frame()) == list(loaded.baseline_) == list(loaded.feature_names_in_) == names


@pytest.mark.parametrize(
    "index",
    [pd.Index(np.arange(600)[::-1]), pd.Index(["a", "b"] * 300), pd.MultiIndex.from_product([range(300), ["x", "y"]])],
    ids=["shuffled", "duplicated", "multi-level"],
)
def test_the_index_is_kept_and_everything_goes_by_position(model, customers, X, index):
    frame = X.set_axis(index)
    indexed = classifier().fit(frame, pd.Series(customers[1]["binary"]), pd.Series(np.ones(600)))
    assert_same_model(model, indexed, X, frame)
    explanation = indexed.explain(frame)
    assert explanation.to_frame().index.equals(index)
    assert explanation.reasons(top=1).index.equals(index)
    np.testing.assert_array_equal(explanation[3].values, model.explain(X[3:4]).values[0])


@pytest.mark.parametrize("marked", [["b"], "b", [1], np.int64(1), [False, True, False], pd.Index(["b"])], ids=str)
def test_columns_are_chosen_by_name_position_or_mask(marked):
    frame = pd.DataFrame(NUMBERS.round(), columns=["a", "b", "c"])
    kinds = regressor(categorical_features=marked).fit(frame, Y).explain(frame).feature_kinds
    assert kinds == ["number", "category", "number"]


def test_settings_in_a_series_go_by_its_index(tmp_path):
    frame = pd.DataFrame(NUMBERS.round(), columns=["a", "b", "c"])
    marks, directions = pd.Series({"c": True, "b": False, "a": False}), pd.Series({"b": -1, "c": 0, "a": 0})
    model = regressor(categorical_features=marks, monotonic_cst=directions).fit(frame, Y)
    assert_same_model(model, regressor(categorical_features=["c"], monotonic_cst={"b": -1}).fit(frame, Y), frame)
    model.save(tmp_path / "m")
    assert_same_model(model, load(tmp_path / "m").fit(frame, Y), frame)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"categorical_features": ["z"]}, "names 'z', which is not a column"),
        ({"categorical_features": [True]}, "mask of 1 entries, but X has 3"),
        ({"categorical_features": [1]}, "name of one column and the position of another.*'1' or '2'"),
        ({"monotonic_cst": [1]}, "one direction for each of the 3 columns"),
        ({"monotonic_cst": {1: 2}}, "for '1' is 2"),
        ({"monotonic_cst": {1: 1}, "categorical_features": "1"}, "levels have no order"),
    ],
)
def test_a_wrong_choice_of_columns_is_an_error(params, message):
    with pytest.raises(ValueError, match=message):
        regressor(**params).fit(pd.DataFrame(NUMBERS.round(), columns=[1, 2, 3]), Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": ["age"]}, "groups must map a name to its columns"),
        ({"groups": {"g": []}}, "'g' has no columns"),
        ({"groups": {"g": ["age"], "h": ["age"]}}, "'age' is listed twice"),
        ({"groups": {"debt": ["age"]}}, "name of a column outside it"),
        ({"groups": {"g": ["size"]}}, "'size', which is not a column"),
    ],
)
def test_wrong_groups_are_an_error(model, X, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.explain(X, **arguments)
