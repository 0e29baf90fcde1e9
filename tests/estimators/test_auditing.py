import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from viashap import MLP, Exact, Marginal, ViaShapClassifier, ViaShapRegressor
from viashap.model.value_tables import ValueTables

SMALL = {"max_epochs": 3, "random_state": 0}


@pytest.fixture(scope="module")
def exact(customers):
    X, y = customers
    return ViaShapClassifier(Exact(members=2), **SMALL).fit(X, y["multiclass"]).set_reference("baseline")


def outside_truth(score, row, reference):
    """The definition, on the public interface: mix cells into the reference rows and ask for the score."""
    n = row.shape[1]
    masks = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    mixed = [reference.assign(**{name: row[name].iloc[0] for name in row.columns[mask == 1]}) for mask in masks]
    worth = score(pd.concat(mixed))
    worth = worth.reshape(2**n, len(reference), *worth.shape[1:]).mean(1)
    gains = [
        [
            (worth[(masks.sum(1) == size + 1) & (own == 1)] - worth[(masks.sum(1) == size) & (own == 0)]).mean(0)
            for size in range(n)
        ]
        for own in masks.T
    ]
    return np.mean(gains, 1)


def test_the_truth_is_that_of_an_outside_enumeration(exact, customers):
    rows = customers[0].iloc[[7, 3, 5]]
    audit = exact.audit(rows)
    assert audit.passed and audit.r2.min() > 0.9999 and list(audit.to_frame().index) == [7, 3, 5]
    assert (audit.quantity, audit.base_name) == ("logits of each of 3 classes", "the baseline row")
    np.testing.assert_allclose(audit.values, exact.explain(rows).values)
    truth = outside_truth(exact.decision_function, rows.iloc[[1]], exact.baseline_)
    np.testing.assert_allclose(audit.truth[1], truth, atol=1e-5)


def test_a_marginal_regressor_is_audited_in_its_own_game_and_units(customers):
    X, y = customers
    model = ViaShapRegressor(MLP((16,)), value_function=Marginal(4), **SMALL).fit(X, y["regression"])
    truth = outside_truth(model.predict, X[:1], model.background_)
    np.testing.assert_allclose(model.audit(X[:2]).truth[0], truth, atol=1e-3)


def test_a_conditional_model_is_audited_from_its_own_base(customers):
    X, y = customers
    model = ViaShapClassifier(MLP((16,)), value_function="conditional", **SMALL).fit(X, y["binary"])
    gain = model.decision_function(X[:3]) - model.explain(X[:3]).base_values
    np.testing.assert_allclose(model.audit(X[:3]).truth.sum(1), gain, atol=1e-5)


def test_fails_a_model_whose_values_add_up_but_are_wrong(exact, customers, monkeypatch):
    rows, liar, honest = customers[0][:30], copy.deepcopy(exact), ValueTables.values
    monkeypatch.setattr(ValueTables, "values", lambda *arguments: np.roll(honest(*arguments), 1, axis=1))
    explanation = liar.explain(rows)
    np.testing.assert_allclose(
        explanation.base_values + explanation.values.sum(1), exact.decision_function(rows), atol=1e-4
    )
    audit = liar.audit(rows)
    assert not audit.passed and str(audit).startswith("Failed") and audit.cosine.mean() < 0.5


def test_a_wide_table_is_sampled_and_seeded():
    X = np.random.default_rng(0).normal(size=(300, 30))
    model = ViaShapRegressor(Exact(members=2), **SMALL).fit(X, X[:, :3].prod(1) + X[:, 4])
    assert model.audit(X[:2]).passed and model.audit(X[:2]).method == "sampling"
    audit = model.set_reference("baseline").audit(X[:5])
    assert audit.method == "KernelSHAP" and audit.converged and audit.r2.min() > 0.99
    np.testing.assert_array_equal(audit.truth, model.audit(X[:5]).truth)


def test_takes_one_row_and_refuses_bad_input(exact, customers):
    X = customers[0]
    assert exact.audit(X.iloc[0].to_dict()).cosine.shape == (1,)
    with pytest.raises(ValueError, match="lacks columns"):
        exact.audit(X.drop(columns="age"))
    with pytest.raises(ValueError, match="max_coalitions"):
        exact.audit(X, max_coalitions=0)
    with pytest.raises(NotFittedError):
        ViaShapClassifier().audit(X)
