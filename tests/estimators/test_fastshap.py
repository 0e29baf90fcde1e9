import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from viashap import MLP, FastShap, ViaShapClassifier

QUICK = {"backbone": MLP((32, 32)), "learning_rate": 1e-2, "coalitions": 8, "random_state": 0}
NUMBERS = np.random.default_rng(0).normal(size=(400, 4))


def test_learns_the_known_values_of_a_function_in_large_units():
    def price(x):
        return 1e9 + 1e4 * (x[:, 0] + x[:, 1] * x[:, 2])

    explainer = FastShap(price, reference=np.zeros((1, 4)), max_epochs=25, **QUICK).fit(NUMBERS[:350])
    rows = NUMBERS[350:]
    half = rows[:, 1] * rows[:, 2] / 2
    truth = 1e4 * np.column_stack([rows[:, 0], half, half, 0 * half])
    explanation = explainer.explain(rows)
    assert np.square(explanation.values - truth).mean() < 0.1 * truth.var()
    np.testing.assert_allclose(explanation.base_values + explanation.values.sum(1), price(rows))
    np.testing.assert_allclose(explainer.audit(rows).truth, truth, atol=1e-4)


def test_plays_a_viashap_models_own_game_and_leaves_it_unchanged(customers):
    X, y = customers
    model = ViaShapClassifier(MLP((16,)), max_epochs=5, random_state=0).fit(X, y["multiclass"])
    before = model.decision_function(X)
    explainer = FastShap(model, max_epochs=10, **QUICK).fit(X[:500], X[500:])
    np.testing.assert_array_equal(model.decision_function(X), before)
    audit, own = explainer.audit(X[500:]), model.explain(X[500:])
    np.testing.assert_allclose(audit.truth, model.audit(X[500:]).truth, atol=1e-5)
    assert audit.cosine.mean() > 0.9 and "val_loss" in explainer.history_
    explanation = pickle.loads(pickle.dumps(explainer)).explain(X[500:])
    np.testing.assert_allclose(explanation.base_values, own.base_values, atol=1e-5)
    assert (explanation.unit, explanation.output_names, explanation.index[0]) == (own.unit, own.output_names, 500)


def test_a_model_gets_its_cells_in_their_own_types(customers):
    X = customers[0].astype({"plan": "category"}).assign(is_old=lambda X: X.age > 60)

    def score(rows):
        pd.testing.assert_series_equal(rows.dtypes, X.dtypes)
        return (rows.plan == "pro") + 2.0 * rows.income.isna()

    truth = FastShap(score, max_epochs=1, **QUICK).fit(X).audit(X[:40][X.columns[::-1]]).truth
    np.testing.assert_allclose(truth[:, 1], 2 * X.income[:40].isna(), atol=1e-12)
    np.testing.assert_allclose(truth[:, 3], (X.plan[:40] == "pro") - float(X.plan.mode()[0] == "pro"), atol=1e-12)


def test_several_reference_rows_give_the_marginal_game():
    model = LogisticRegression().fit(NUMBERS, np.where(NUMBERS[:, 0] > NUMBERS[:, 1], "yes", "no"))
    explainer = FastShap(model, reference=NUMBERS[:3], max_epochs=1, **QUICK).fit(NUMBERS)
    np.testing.assert_allclose(explainer.audit(NUMBERS[:5]).truth, (NUMBERS[:5] - NUMBERS[:3].mean(0)) * model.coef_)
    assert explainer.explain(NUMBERS[:1]).output_names == ["yes"]


@pytest.mark.parametrize("edges", [[0], [-1, 1]])
def test_probabilities_are_explained_as_log_odds(edges):
    model = RandomForestClassifier(5, random_state=0).fit(NUMBERS, np.digitize(NUMBERS.sum(1), edges))
    explanation = FastShap(model, max_epochs=1, **QUICK).fit(NUMBERS).explain(NUMBERS[:50])
    scores = explanation.base_values + explanation.values.sum(1)
    odds = np.exp(np.column_stack([np.zeros(50), scores]) if len(edges) == 1 else scores)
    np.testing.assert_allclose(odds / odds.sum(1, keepdims=True), model.predict_proba(NUMBERS[:50]), atol=1e-6)


def test_the_same_seed_gives_the_same_explainer_even_in_batches_of_one():
    first, second = (
        FastShap(lambda x: x[:, :2] ** 2, max_epochs=1, batch_size=1, **QUICK).fit(NUMBERS[:5]).explain(NUMBERS[:3])
        for _ in range(2)
    )
    assert first.values.shape == (3, 4, 2)
    np.testing.assert_array_equal(first.values, second.values)


@pytest.mark.parametrize(
    ("explainer", "error", "message"),
    [
        (FastShap("model.pkl"), TypeError, "must be a fitted estimator"),
        (FastShap(ViaShapClassifier()), NotFittedError, "not fitted"),
        (FastShap(np.sum), ValueError, r"gave shape \(\)"),
        (FastShap(lambda x: x * np.nan), ValueError, "4 not finite"),
        (FastShap(np.sin, backbone="exact"), ValueError, "backbone must be one of"),
        (FastShap(np.sin, coalitions=0), ValueError, "coalitions must be"),
    ],
)
def test_refuses_bad_input(explainer, error, message):
    with pytest.raises(error, match=message):
        explainer.fit(NUMBERS)


def test_refuses_a_conditional_game():
    model = ViaShapClassifier(MLP((4,)), value_function="conditional", max_epochs=1).fit(NUMBERS, NUMBERS[:, 0] > 0)
    with pytest.raises(ValueError, match="Pass reference rows"):
        FastShap(model).fit(NUMBERS)
