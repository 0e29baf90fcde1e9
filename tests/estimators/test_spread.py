import itertools
import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.estimators.loans import loans, scorecard
from tests.estimators.tiny import classifier, regressor
from viashap import Exact, InputError, UnseenCellsWarning, ViaShapClassifier, ViaShapRegressor, load

COLUMNS = ["age", "income", "debt", "dependents", "home"]


@cache
def full_model():
    X, y, _ = loans(1000)
    return ViaShapClassifier(Exact(members=3, bins=12), max_epochs=4, random_state=0).fit(X[COLUMNS], y)


def rows_of(model, count):
    return loans(count, seed=1)[0][model.feature_names_in_]


def scores_of(member, rows):
    return member.scores(member.encoder.align(rows))


def enumerated(member, rows, reference, players):
    """(rows, players, outputs): Shapley's own formula, on a member's scores of mixed rows."""
    coalitions, count = list(itertools.product([False, True], repeat=len(players))), len(players)
    own, other = rows.iloc[np.arange(len(rows)).repeat(len(reference))], pd.concat([reference] * len(rows))
    own, other = own.reset_index(drop=True), other.reset_index(drop=True)
    mixed = [
        other.assign(**{name: own[name] for names in itertools.compress(players, present) for name in names})
        for present in coalitions
    ]
    worths = scores_of(member, pd.concat(mixed)).reshape(len(coalitions), len(rows), len(reference), -1).mean(2)
    values = np.zeros((len(rows), count, worths.shape[-1]))
    for present, worth in zip(coalitions, worths, strict=True):
        for player in range(count):
            weight = 1 / (count * math.comb(count - 1, sum(present) - present[player]))
            values[:, player] += (weight if present[player] else -weight) * worth
    return values


@pytest.mark.parametrize("fitted", [scorecard, full_model])
@pytest.mark.parametrize("is_plain", [True, False], ids=["baseline", "rows and groups"])
def test_the_spread_is_that_of_the_members_enumerated_values(fitted, is_plain):
    model = fitted()
    rows, reference = rows_of(model, 7)[:4], "baseline" if is_plain else rows_of(model, 7)[4:]
    groups = None if is_plain else {"money": ["income", "debt"]}
    explanation = model.explain(rows, reference, groups, spread=True)
    players = [(groups or {}).get(name, [name]) for name in explanation.feature_names]
    absent = model.baseline_ if is_plain else reference
    values = np.array([enumerated(member, rows, absent, players)[..., 0] for member in model.model_.members()])
    assert explanation.spread.max() > 0.02
    np.testing.assert_allclose(explanation.spread, values.std(0, ddof=1), atol=2e-5)
    np.testing.assert_allclose(explanation.values, values.mean(0), atol=2e-5)


@pytest.mark.parametrize("fitted", [scorecard, full_model])
def test_each_member_is_a_whole_model(fitted):
    """A wrong share of the trees or units, such as the first rounds of every member, would be far from their mean."""
    model = fitted()
    rows = rows_of(model, 300)
    scores = model.raw_score(rows)
    for member in model.model_.members():
        assert 0 < (scores_of(member, rows)[:, 0] - scores).std() < 0.5 * scores.std()


def test_a_scorecards_spread_is_what_leaving_out_rows_does_to_a_regression():
    """Without a share f of the rows, a coefficient moves by about its standard error times √(f / (1 − f))."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((2000, 12)) < 0.5).add_prefix("flag")
    model = ViaShapRegressor("scorecard", random_state=0).set_params(backbone__pairs=0)
    model.fit(X, X.sum(axis=1) + rng.normal(scale=3, size=2000))
    spread = model.explain(X[:1] | True, reference=X[:1] & False, spread=True).spread
    standard_error = 3 / math.sqrt(2000 / 4)
    assert np.sqrt((spread**2).mean()) == pytest.approx(standard_error * math.sqrt(0.15 / 0.85), rel=0.25)


def test_a_monotone_column_has_each_members_own_table(customers, monkeypatch):
    # So short a fit could give the units, and with them the table, no weight.
    monkeypatch.setattr("viashap.fitting.ensemble.stack", lambda _, rows: np.full(rows.scores.shape[-1], 0.25))
    X, y = customers[0], customers[1]["regression"]
    model = regressor(backbone__members=3, monotonic_cst={"age": 1}).fit(X, y).model_
    tables_alone = replace(model, terms=tuple(term for term in model.terms if term.kind == "additive"))
    rows = X.iloc[[0] * 10].assign(age=np.linspace(18, 80, 10))
    rises = np.diff([scores_of(member, rows)[:, 0] for member in tables_alone.members()])
    assert (rises > 0).all() and (np.ptp(rises, axis=0) > 1e-4 * rises.mean(0)).all()


def test_a_linear_models_spread_is_what_leaving_out_rows_does_to_its_slopes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    model = ViaShapRegressor(Exact(effort="quick"), random_state=0).fit(X, X.sum(1) + rng.normal(size=400))
    spread = model.explain(np.ones((1, 12)), np.zeros((1, 12)), spread=True).spread
    # A slope's standard error is 1 / √rows, and leaving out 15% of the rows moves it by √(0.15 / 0.85) of that.
    assert np.sqrt(np.mean(spread**2)) == pytest.approx(np.sqrt(0.15 / 0.85 / 400), rel=0.4)


def test_the_spread_is_there_on_request_and_changes_nothing_else():
    model, rows = full_model(), rows_of(full_model(), 5)
    plain, asked = model.explain(rows), model.explain(rows, spread=True)
    assert plain.spread is None and plain[0].spread is None and "spread" not in plain.reasons()
    pd.testing.assert_frame_equal(asked.reasons().drop(columns="spread"), plain.reasons())
    np.testing.assert_array_equal(asked[2].spread, asked.spread[2])
    np.testing.assert_array_equal(asked[[3, 1]].spread, asked.spread[[3, 1]])
    np.testing.assert_array_equal(asked[2].reasons().spread, asked.reasons().spread.loc[2])
    assert not model.explain(model.baseline_, "baseline", spread=True).spread.any()


@pytest.mark.parametrize(
    ("task", "output"), [("binary", "churn"), ("multiclass", None), ("multiclass", "mid"), ("targets", None)]
)
def test_each_reason_has_the_spread_of_its_own_row_column_and_output(customers, task, output):
    X, y = customers[0], customers[1][task]
    model = (regressor if task == "targets" else classifier)(backbone__members=2, backbone__effort="quick").fit(X, y)
    explanation = model.explain(X[:20], "baseline", spread=True)
    first, second = (
        enumerated(member, X[:20], model.baseline_, [[name] for name in X]) for member in model.model_.members()
    )
    wanted, reasons = np.abs(first - second) / math.sqrt(2), explanation.reasons(output=output)
    outputs = 0 if task == "binary" else pd.Index(explanation.output_names).get_indexer(reasons.output)
    assert explanation.spread.shape == explanation.values.shape and reasons.spread.max() > 0.01
    np.testing.assert_allclose(
        reasons.spread, wanted[reasons.index, X.columns.get_indexer(reasons.feature), outputs], atol=1e-4
    )


def test_the_spread_outlives_the_file_and_follows_a_calibration(tmp_path):
    rows = rows_of(scorecard(), 5)
    before = scorecard().explain(rows, "population", spread=True)
    scorecard().save(tmp_path / "model")
    model = load(tmp_path / "model").set_reference("population")
    np.testing.assert_array_equal(model.explain(rows, spread=True).spread, before.spread)
    after = model.calibrate(*loans(200, seed=2)[:2]).explain(rows, spread=True)
    factor = after.values[0, 0] / before.values[0, 0]
    assert abs(factor - 1) > 0.01
    np.testing.assert_allclose(after.spread, before.spread * factor)


def test_an_unseen_level_is_told_once():
    with pytest.warns(UnseenCellsWarning) as caught:
        scorecard().explain(rows_of(scorecard(), 2).assign(home="boat"), spread=True)
    assert len(caught) == 1


def test_a_model_without_several_members_says_so(customers):
    X, y = customers[0], customers[1]["binary"]
    with pytest.raises(InputError, match="at least two members"):
        classifier(backbone__effort="quick").fit(X, y).explain(X, spread=True)
    with pytest.raises(InputError, match="spread across members needs backbone='exact'"):
        classifier("mlp", max_epochs=1).fit(X, y).explain(X, spread=True)
    with pytest.raises(InputError, match="spread must be one of True, False"):
        scorecard().explain(rows_of(scorecard(), 1), spread="yes")
