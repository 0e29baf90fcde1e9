"""Labels, regression targets and weights."""

import datetime as dt
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import log_loss, r2_score
from sklearn.utils.class_weight import compute_sample_weight

from tests.estimators.tiny import assert_same_model, both_trainers, classifier, every_backbone, no_warning, regressor
from viashap import InputError, load
from viashap.losses.log_loss import LogLoss

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
A = X.a.to_numpy()
HIGH = (A > 0.4).astype(int)
WORDS = np.array(["churn", "stay"])[HIGH]
LONGER = {"max_epochs": 12, "learning_rate": 0.02}


def objects(*labels):
    return np.fromiter(labels, dtype=object)[HIGH]


@pytest.fixture(scope="module")
def plain():
    return classifier(backbone__effort="quick").fit(X, HIGH)


@no_warning
@pytest.mark.parametrize(
    "y",
    [
        WORDS,
        WORDS.tolist(),
        HIGH.astype(bool),
        HIGH.astype(np.int32),
        HIGH * 4 + 3,
        HIGH * 2.0 - 1,
        HIGH.astype(np.uint64) + 2**63,
        pd.Series(pd.Categorical(WORDS, ["stay", "unused", "churn"])),
        pd.Series(HIGH, dtype="Int8"),
        pd.Series(HIGH, dtype="boolean"),
        pd.cut(A, [-9, 0.4, 9]),
        pl.Series(HIGH, dtype=pl.Int16),
        pa.chunked_array([WORDS]),
        objects("07", "7"),
        objects("NA", "None"),
        objects(1, "other"),
        objects(b"no", b"yes"),
        objects(Decimal(1), Decimal(2)),
        objects(dt.date(2024, 1, 1), dt.date(2025, 1, 1)),
        objects(dt.time(9), dt.time(17, 30)),
        objects(*pd.period_range("2024Q1", periods=2, freq="Q")),
        pd.Series(pd.date_range("2024-01-01", periods=2, tz="Europe/Stockholm")[HIGH]),
        np.array(["2024-01-01", "2025-01-01"], "datetime64[ns]")[HIGH],
        np.array([1, 2], "timedelta64[s]")[HIGH],
    ],
    ids=lambda y: repr(np.asarray(y)[0]),
)
def test_labels_are_returned_as_given_also_after_a_reload(plain, y, tmp_path):
    given = np.asarray(y)
    model = classifier(backbone__effort="quick").fit(X, y)
    model.save(tmp_path / "m")
    expected = given[[HIGH.argmin(), HIGH.argmax()]][plain.predict(X)]
    for each in (model, load(tmp_path / "m")):
        predicted = each.predict(X)
        assert predicted.dtype == given.dtype
        assert list(map(repr, predicted)) == list(map(repr, expected))
        assert each.explain(X).output_names == [given[HIGH.argmax()]]
    assert (plain.predict(X) == HIGH).mean() > 0.9


def test_codes_that_are_one_number_stay_apart():
    y = np.array(["250", "250.0", "250.00"])[np.digitize(A, [-0.5, 0.5])]
    assert classifier(**LONGER).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize(
    ("labels", "other"),
    [
        *((("churn", "stay"), other) for other in ("Stay", "stay ", "STAY.", "\uff53tay")),
        (("paid", "not paid"), "not  paid"),
        (("no", "yes"), "Y"),
        ((0, 1), "yes"),
        (("true", "false"), "True"),
    ],
)
def test_two_spellings_of_a_label_are_an_error(labels, other):
    with pytest.raises(InputError, match=f"{other!r}.*look like one class"):
        classifier().fit(X, changed(objects(*labels), other))


def test_letters_that_could_be_yes_and_no_may_be_classes():
    assert len(LogLoss.fit(["f", "n", "t", "y"], 4).classes) == 4


def changed(y, cell):
    return [*y[:5], cell, *y[6:]]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["stay"] * 200, "only one class, stay"),
        *((changed(WORDS.tolist(), gap), "missing .* first in row 5") for gap in (None, np.nan, pd.NA, "")),
        (changed(HIGH, np.nan), "missing .* first in row 5"),
        (np.ma.masked_array(HIGH, np.arange(200) == 5), "missing .* first in row 5"),
        (A, "looks continuous. Use ViaShapRegressor"),
        (list(map(Decimal, A)), "looks continuous"),
        (HIGH[1:], "one entry for each of the 200 rows"),
        (np.c_[HIGH, HIGH], "1d array of labels"),
        (scipy.sparse.csr_array(HIGH[:, None]), "sparse"),
        ("churn", "not its name"),
        (None, "is None"),
    ],
)
def test_wrong_labels_are_an_error(y, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(X, y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        *((changed(A, cell), f"holds {cell} in row 5") for cell in (np.nan, np.inf, None, "many")),
        (np.ma.masked_array(A, np.arange(200) == 5), "in row 5"),
        (X.set_axis(["t", "t"], axis=1), "two targets of one name"),
        (A * 1j, "Complex"),
    ],
)
def test_wrong_targets_are_an_error(y, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit(X, y)


def test_a_quantity_given_to_the_classifier_gives_a_warning():
    with pytest.warns(UserWarning, match="use ViaShapRegressor"):
        classifier(max_epochs=1).fit(X, (A * 1000).astype(int))


@pytest.mark.parametrize(
    ("weights", "class_weight", "message"),
    [
        *((changed(np.ones(200), cell), None, f"is {cell} in row 5") for cell in (-1.0, np.nan, np.inf, pd.NA)),
        (np.zeros(200), None, "zero for every row"),
        (np.ones(199), None, "each of the 200 rows"),
        (np.ones((200, 1)), None, "each of the 200 rows"),
        ("exposure", None, "is exposure in row 0"),
        (HIGH, None, "at most one class"),
        (None, {"stay": 0}, "at most one class"),
        (None, {"stay": -1}, "for 'stay' is -1"),
        (None, {"stay": "2"}, "for 'stay' is '2'"),
        (None, {1: 2}, r"names 1, but the classes are \['churn', 'stay'\]"),
        (None, "auto", "must be None, 'balanced' or a dict"),
    ],
)
def test_wrong_weights_are_an_error(weights, class_weight, message):
    with pytest.raises(ValueError, match=message):
        classifier(class_weight=class_weight).fit(X, WORDS, weights)


@every_backbone
@pytest.mark.parametrize("class_weight", ["balanced", {"stay": 5}], ids=str)
def test_class_weight_is_the_matching_sample_weight(backbone, class_weight):
    by_class = classifier(backbone, class_weight=class_weight).fit(X, WORDS).decision_function(X)
    by_row = classifier(backbone).fit(X, WORDS, compute_sample_weight(class_weight, WORDS)).decision_function(X)
    np.testing.assert_allclose(by_class, by_row, atol=1e-4)


def test_after_oversampling_the_classes_count_alike_in_validation():
    model = classifier("kan", oversample=True, max_epochs=1).fit(X, WORDS, X_val=X, y_val=WORDS)
    balanced = log_loss(WORDS, model.predict_proba(X), sample_weight=compute_sample_weight("balanced", WORDS))
    assert model.history_.val_prediction_loss[0] == pytest.approx(balanced, rel=1e-4)


@every_backbone
def test_a_heavier_class_gets_more_probability(backbone):
    noise = np.random.default_rng(0).permutation(WORDS)
    plain, weighted = (classifier(backbone, class_weight=each).fit(X, noise) for each in (None, {"stay": 5}))
    assert weighted.predict_proba(X)[:, 1].mean() > plain.predict_proba(X)[:, 1].mean() + 0.2


@both_trainers
def test_a_row_of_weight_zero_leaves_no_trace(backbone):
    frame = X.assign(c=WORDS)
    more = pd.concat([frame, pd.DataFrame({"a": [1e6, np.nan], "b": 0.0, "c": ["only here", None]})])
    model = regressor(backbone).fit(more, [*A, 1e9, 0], [*np.ones(200), 0, 0])
    assert_same_model(model, regressor(backbone).fit(frame, A), frame)
    with pytest.warns(UserWarning, match="unseen.*1 in 'c'"):
        model.predict(more[200:201])


@no_warning
@pytest.mark.parametrize("size", [2.0**1023, 2.0**-1070])
def test_the_size_of_the_weights_does_not_matter(size):
    assert_same_model(regressor().fit(X, A), regressor().fit(X, A, np.full(200, size)), X)


@cache
def of_unit_scale(backbone):
    return regressor(backbone, **LONGER).fit(X, A)


@every_backbone
@no_warning
@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-200), (-1e300, 1e299)])
def test_targets_of_any_offset_and_scale_fit_as_well_and_keep_their_units(backbone, offset, scale):
    unit, moved = of_unit_scale(backbone), regressor(backbone, **LONGER).fit(X, offset + scale * A)
    assert r2_score(A, (moved.predict(X) - offset) / scale) > max(0.8, unit.score(X, A) - 0.02)
    assert r2_score(unit.explain(X).values[:, 0], moved.explain(X).values[:, 0] / scale) > 0.95


@both_trainers
@no_warning
def test_a_target_with_few_values_far_apart_is_not_capped(backbone):
    y = np.select([A > 0.4, A > -0.4], [5000, 0], -1)
    assert regressor(backbone, **LONGER).fit(X, y).score(X, y) > 0.8


@both_trainers
def test_a_capped_wild_target_spares_the_other_rows(backbone):
    with pytest.raises(InputError, match=r"1e\+30 in row 5.*wild_targets='cap'"):
        regressor(backbone).fit(X, changed(A, 1e30))
    assert regressor(backbone, wild_targets="cap", **LONGER).fit(X, changed(A, 1e30)).score(X, A) > 0.8


@no_warning
@pytest.mark.parametrize("form", ["${:,.2f}", "{:.2f}%", "{:,.2f} €"])
def test_money_and_percentages_are_targets(form):
    amounts = (5000 + 1000 * A).round(2)
    typed = pd.Series(amounts).map(form.format)
    model = regressor().fit(X, typed)
    assert_same_model(model, regressor().fit(X, amounts), X)
    assert model.score(X, typed) == pytest.approx(r2_score(amounts, model.predict(X)))


def test_a_constant_target_is_predicted_with_no_values():
    model = regressor().fit(X, np.full(200, 7.5))
    assert (model.predict(X) == 7.5).all()
    assert not model.explain(X).values.any()


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, lambda y: y[:, None]])
def test_y_as_a_table_of_one_column_is_y(table):
    with pytest.warns(DataConversionWarning):
        assert_same_model(classifier().fit(X, WORDS), classifier().fit(X, table(WORDS)), X)
    model = regressor().fit(X, table(A), X_val=X, y_val=table(A))
    assert model.predict(X).shape == (200,)
    assert_same_model(model, regressor().fit(X, A, X_val=X, y_val=A), X)


@both_trainers
@pytest.mark.parametrize("spell", [lambda y: y.astype(float), lambda y: y.astype(str), lambda y: y[:, None] > 0])
def test_y_val_may_have_its_own_spelling_and_lack_a_class(backbone, spell):
    rows = np.flatnonzero(HIGH)
    first = classifier(backbone).fit(X, HIGH, X_val=X.iloc[rows], y_val=HIGH[rows])
    second = classifier(backbone).fit(X, HIGH, X_val=X.iloc[rows, ::-1], y_val=spell(HIGH[rows]))
    pd.testing.assert_frame_equal(first.history_, second.history_)
    other_class = classifier(backbone).fit(X, HIGH, X_val=X.iloc[rows], y_val=HIGH[rows] * 0)
    assert (other_class.history_.val_loss != first.history_.val_loss).all()


def test_several_validation_targets_are_matched_by_name():
    y = X.assign(b=X.b * 100)
    first, second = (regressor().fit(X, y, X_val=X, y_val=y[order]) for order in (["a", "b"], ["b", "a"]))
    pd.testing.assert_frame_equal(first.history_, second.history_)


@pytest.mark.parametrize(
    ("model", "y", "y_val", "message"),
    [
        (classifier(), HIGH, changed(HIGH, 2), "y_val holds .*2.* in row 5, which is not one of the classes"),
        (classifier(), HIGH, None, "go together"),
        (regressor(), A, A[:1], "y_val must have one entry for each of the 200 rows"),
        (regressor(), X, A, "y_val has 1 targets, but the model has 2"),
        (regressor(), X, X.add_suffix("2"), "y_val has the targets"),
    ],
)
def test_wrong_validation_targets_are_an_error(model, y, y_val, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, X_val=X, y_val=y_val)


@every_backbone
def test_with_three_classes_the_class_axis_is_last_and_each_row_has_its_own_winner(backbone):
    y = np.array(["low", "mid", "high"])[np.digitize(A, [-0.5, 0.5])]
    model = classifier(backbone, **LONGER).fit(X, y)
    rows = {"a": [-1.5, 0, 1.5], "b": 0}
    explanation = model.explain(rows)
    assert model.predict(rows).tolist() == ["low", "mid", "high"]
    assert explanation.values.shape == (3, 2, 3)
    assert explanation.output_names == ["high", "low", "mid"]
    assert explanation.values[[0, 2], 0].argmax(1).tolist() == [1, 0]
    assert explanation.reasons(top=1, output="predicted").output.tolist() == ["low", "mid", "high"]


def test_the_labels_name_survives_a_reload(tmp_path):
    classifier().fit(X, pd.Series(WORDS, name="left")).save(tmp_path / "m")
    assert load(tmp_path / "m").model_.loss.target_names == ["left"]
