from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.estimators import tiny
from tests.estimators.loans import ODD_LEVELS, full_model, loans, scorecard
from viashap import ViaShapClassifier, ViaShapRegressor
from viashap.notices import InputError

X, y, _ = loans()
both_models = pytest.mark.parametrize("fitted", [scorecard, full_model])


def declined(model, count, above=0.5):
    return X[model.predict_proba(X)[:, 1] > above][:count]


def changed(found, rows):
    given, new = rows.loc[found.index], found[rows.columns]
    return (given != new) & ~(given.isna() & new.isna())


@both_models
def test_each_is_valid_real_and_has_no_change_to_spare(fitted):
    model = fitted()
    rows = declined(model, 12)
    found = model.counterfactual(rows, at_most=0.3, fixed=["age"])
    assert set(found.index) == set(rows.index)
    assert found.columns.tolist() == [*X.columns, "prediction", "changes", "cost"]
    np.testing.assert_array_equal(found.prediction, model.predict_proba(found)[:, 1])
    assert found.prediction.max() <= 0.3
    assert found.groupby(level=0).cost.is_monotonic_increasing.all()
    assert found.dtypes[:8].equals(X.dtypes)
    assert found.home.isin(ODD_LEVELS).all()
    assert (found.opened == found.opened.dt.normalize()).all()
    is_changed = changed(found, rows)
    assert not is_changed.age.any()
    for column in X.columns.drop("home"):
        assert found[column][is_changed[column]].between(X[column].min(), X[column].max()).all()
    for column in is_changed.columns[is_changed.any()]:
        undone = found.assign(**{column: rows[column].loc[found.index]})[is_changed[column]]
        assert model.predict_proba(undone)[:, 1].min() > 0.3
        assert found.changes[is_changed[column]].str.contains(f"{column}: ").all()


def test_it_finds_as_few_changes_as_a_search_of_every_row_and_the_nearest_cell():
    model, free = scorecard(), ["age", "dependents", "home", "has_card"]
    every = pd.DataFrame(product(range(18, 80), range(6), ODD_LEVELS, [False, True]), columns=free)
    for label, row in declined(model, 10).iterrows():
        works = every[model.predict_proba(every.assign(**row.drop(free)))[:, 1] <= 0.35]
        if len(works):
            best = model.counterfactual(X.loc[[label]], at_most=0.35, fixed=X.columns.drop(free))[:1]
            assert changed(best, X).sum(axis=1).item() == (works != row[free]).sum(axis=1).min()
    young = X[:1].assign(age=25, debt=0.5).to_dict("records")[0]
    at_30 = model.predict_proba(young | {"age": 30})[0, 1]
    assert model.counterfactual(young, at_most=at_30, fixed=X.columns.drop("age")).changes.tolist() == ["age: 25 → 30"]


@both_models
@pytest.mark.filterwarnings("ignore:No counterfactual")
def test_directions_ranges_levels_and_the_number_of_changes_are_kept(fitted):
    rows = declined(fitted(), 15)
    allowed = {
        "dependents": "increase",
        "debt": (0.25, np.inf),
        "age": (None, 40.5),
        "home": ["own's"],
        "opened": ("2019-06-01", None),
    }
    found = fitted().counterfactual(rows, at_most=0.3, allowed=allowed, max_changes=2, count=8)
    is_changed = changed(found, rows)
    assert is_changed.sum(axis=1).max() == 2
    assert is_changed.debt.any()
    assert (found.dependents >= rows.dependents.loc[found.index]).all()
    assert (found.debt[is_changed.debt] >= 0.25).all()
    assert (found.age[is_changed.age] <= 40).all()
    assert (found.home[is_changed.home] == "own's").all()
    assert (found.opened[is_changed.opened] >= "2019-06-01").all()


def test_it_says_when_there_is_none_and_when_none_is_needed():
    row = declined(scorecard(), 1)
    for arguments in {"at_most": 0.3, "fixed": list(X)}, {"at_most": 1e-9}:
        with pytest.warns(UserWarning, match="No counterfactual was found for this row"):
            assert scorecard().counterfactual(row, **arguments).shape == (0, 11)
    same = scorecard().counterfactual(row, at_least=0.5)
    pd.testing.assert_frame_equal(same[X.columns], row)
    assert same.cost.tolist() == [0]


@pytest.mark.filterwarnings("ignore::viashap.notices.UnseenCellsWarning")
def test_cells_keep_their_types_and_an_unseen_level_stays():
    table = (
        X[:1500]
        .assign(
            dependents=X.dependents.astype("category"),
            cost=X.age.astype("Int16"),
            opened=X.opened.dt.tz_localize("Asia/Tokyo"),
        )
        .drop(columns="age")
    )
    model = ViaShapClassifier("scorecard").fit(table, y[:1500])
    rows = table[model.predict_proba(table)[:, 1] > 0.6][:10].assign(home="boat")
    found = model.counterfactual(rows, at_most=0.2, fixed="home", count=10)
    assert changed(found, rows)[["dependents", "cost", "opened", "has_card"]].any().all()
    assert found.dtypes[:8].equals(rows.dtypes)
    assert (found.home == "boat").all()
    assert found.columns[-1] == "cost_"


def test_regressors_classes_and_bare_arrays(customers):
    table, targets = customers
    numbers = table[["age", "income", "debt"]].to_numpy()
    model = ViaShapRegressor("scorecard", loss="gamma").fit(numbers, targets["regression"])
    assert model.predict(model.counterfactual(numbers[[model.predict(numbers).argmin()]], at_least=1050)).min() >= 1050
    model = ViaShapClassifier("scorecard").fit(table, targets["multiclass"])
    found = model.counterfactual(table[model.predict(table) == "high"][:3], at_least=0.6, output="low")
    assert set(model.predict(found)) == {"low"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "one threshold"),
        ({"at_most": 8}, "a probability from 0 to 1"),
        ({"at_most": 0.1, "fixed": ["wage"]}, "not a column"),
        ({"at_most": 0.1, "allowed": {"age": "up"}}, "'increase', 'decrease' or a range"),
        ({"at_most": 0.1, "allowed": {"age": (60, 30)}}, "or a range"),
        ({"at_most": 0.1, "allowed": {"age": (30, "old")}}, "'old' is not a number"),
        ({"at_most": 0.1, "allowed": {"home": ["boat"]}}, "a list of its levels"),
    ],
)
def test_a_request_that_makes_no_sense_says_why(arguments, message):
    with pytest.raises(InputError, match=message):
        scorecard().counterfactual(X[:1], **arguments)


def test_free_text_stays_as_it_is_and_has_no_shape():
    words = np.where(y[:400], "paid late", "paid early")
    table = X[["debt", "age"]][:400].assign(note=[f"{each} on day {day}" for day, each in enumerate(words)])
    model = tiny.classifier(text_features=["note"]).fit(table, (y[:400] == 1) | (table.debt > 0.5))
    row = table[(y[:400] == 0) & (table.debt > 0.6)][:1]
    goal = model.predict_proba(row.assign(debt=0.1))[0, 1]
    found = model.counterfactual(row, at_most=goal)
    assert found.cost.min() > 0
    assert model.predict_proba(found)[:, 1].max() <= goal
    assert set(found.note) == set(row.note)
    with pytest.raises(InputError, match="is free text"):
        model.shape("note")
