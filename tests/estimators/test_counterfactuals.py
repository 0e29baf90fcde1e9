from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.estimators import tiny
from tests.estimators.loans import ODD_LEVELS, full_model, loans, scorecard
from tests.estimators.made_up import policies
from viashap import Exact, ViaShapClassifier, ViaShapRegressor
from viashap.notices import InputError
from viashap.review.counterfactual_search import search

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
    model = ViaShapClassifier("scorecard", time_column=None).fit(table, y[:1500])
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


@pytest.mark.parametrize(("dtype", "drop_first"), [(int, False), (bool, False), (float, True)])
def test_one_hot_columns_change_as_one_and_keep_their_rules(dtype, drop_first):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"income": rng.random(2000), "home": rng.choice(["boat", "own", "rent"], 2000)})
    defaults = rng.logistic(size=2000) < 1 - 2 * people.income - 2 * (people.home == "own") + (people.home == "rent")
    table = pd.get_dummies(people, dtype=dtype, drop_first=drop_first)
    model = ViaShapClassifier("scorecard", random_state=0).fit(table, defaults)
    renters = table[(people.home == "rent") & (people.income < 0.4)][:10]

    found = model.counterfactual(renters, at_most=0.4, count=5)
    assert set(found.index) == set(renters.index)
    assert found.home_own.any()
    assert set(found.filter(like="home_").sum(axis=1)) <= ({0, 1} if drop_first else {1})

    found = model.counterfactual(renters, at_most=0.4, count=5, fixed="home_own")
    assert len(found)
    assert not found.home_own.any()
    assert not found.home_rent.all()


@pytest.mark.parametrize("backbone", ["scorecard", "exact"])
@pytest.mark.filterwarnings("ignore:No counterfactual")
def test_no_number_is_proposed_where_training_had_none(backbone):
    rng = np.random.default_rng(0)
    draw = rng.random(3000)
    table = pd.DataFrame(
        {
            "months": np.select([draw < 0.1, draw > 0.9], [-9, 999], rng.integers(0, 60, 3000)),
            "balance": np.where(rng.random(3000) < 0.1, -9, rng.lognormal(7, 1, 3000).round()),
            "excess": rng.choice([0.125, 1.375, 2.5], 3000),
        }
    )
    risk = 3 - 3 * table.months.isin([-9, 999]) - 3 * (table.balance < 0) - table.excess
    model = ViaShapRegressor(backbone, max_epochs=2, random_state=0).fit(table, risk)
    rows = table[risk > 2][:10]
    for allowed in None, {"months": (-5, 500)}:
        found = model.counterfactual(rows, at_most=1.0, count=5, allowed=allowed)
        assert changed(found, rows)[["balance", "excess"]].any().all()
        assert found.months.isin(table.months).all()
        assert found.excess.isin(table.excess).all()
        assert ((found.balance == -9) | (found.balance > 0)).all()


@pytest.mark.parametrize("needed", [3, 50, None])
def test_the_rows_that_a_wide_search_scores_do_not_grow_with_the_fields(needed):
    """The score is a sum, so the fewest changes are those of the strongest fields."""
    scored = []
    for fields in 100, 400:
        strengths = np.random.default_rng(0).permutation(1 / np.arange(1, fields + 1))
        gains = np.linspace(0, 1, 20)[:, None] * strengths
        costs = np.append(0, np.linspace(1, 2, 19))[:, None].repeat(fields, 1)
        goal = 100 if needed is None else np.sort(strengths)[-needed:].sum() - 1e-9
        sizes = []

        def margins(plans, gains=gains, goal=goal, sizes=sizes):
            sizes.append(len(plans))
            return np.minimum(gains[plans, np.arange(gains.shape[1])].sum(1) - goal, 0)

        plans = search(margins, lambda gains=gains: gains, costs, count=1, most_changes=fields)
        assert np.count_nonzero(plans, axis=1).tolist() == ([needed] if needed else [])
        scored.append(sum(sizes))
    assert scored[1] <= 1.1 * scored[0]


def test_a_wide_table_gets_changes_in_the_columns_that_matter():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 60))).add_prefix("x")
    model = tiny.regressor(max_epochs=10).fit(table, table.x57 - table.x41)
    row = table[:1].assign(x57=1.0, x41=-1.0)
    goal = model.predict(row.assign(x57=-1.0, x41=1.0))[0]
    best = model.counterfactual(row, at_most=goal)[:1]
    assert len(best) == 1
    assert set(table.columns[changed(best, row).any()]) <= {"x41", "x57"}


def test_with_an_exposure_column_the_threshold_is_each_rows_total():
    table, years, rate = policies(600)
    table = table.assign(years=years)
    model = ViaShapRegressor("scorecard", loss="poisson", exposure_column="years", random_state=0)
    model.fit(table, np.random.default_rng(0).poisson(rate * years))
    rows = table.iloc[np.argsort(model.predict(table))[-3:]]
    goal = 0.8 * model.predict(rows).min()
    found = model.counterfactual(rows, at_most=goal)
    assert found.years.tolist() == rows.years[found.index].tolist()
    np.testing.assert_allclose(found.prediction, model.predict(found))
    assert len(found) and found.prediction.max() <= goal


@pytest.mark.filterwarnings("ignore:No counterfactual")
def test_the_time_the_offset_and_special_codes_are_left_alone():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"year": rng.integers(2000, 2020, 1500), "old": rng.normal(size=1500), "debt": rng.random(1500)}
    )
    table["months"] = rng.choice([-9, *range(1, 8), 5.5], 1500)
    risk = (
        (table.year - 2010) / 3 + table.old + table.debt + np.where(table.months.isin([-9, 5.5]), -3, table.months / 3)
    )
    roles = {"time_column": "year", "offset_column": "old", "special_codes": {"months": [-9, 5.5]}}
    model = ViaShapRegressor(Exact(effort="quick"), random_state=0, **roles).fit(table, risk)
    rows = table[(model.predict(table) > 0) & (model.predict(table) < 0.5)][:30]
    found = model.counterfactual(rows, at_most=0, count=5)
    is_changed = changed(found, rows)
    has_code = rows.months[found.index].isin([-9, 5.5])
    assert has_code.any() and is_changed.months.any()
    assert not is_changed[["year", "old"]].any(axis=None)
    assert not (is_changed.months & (has_code | found.months.isin([-9, 5.5]))).any()
    assert changed(model.counterfactual(rows, at_most=-1, allowed={"year": "decrease"}), rows).year.any()
