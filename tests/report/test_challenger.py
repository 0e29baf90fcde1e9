from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from tests.report.pages import facts, fit, numbers, page_of, table_with, value
from viashap import InputError
from viashap.report.challenger import challenger_predictions
from viashap.tables.table import as_table

pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")


def predictions(challenger, model, X):
    return challenger_predictions(challenger, X, as_table(X), model.model_)


def test_a_weaker_pipeline_is_scored_on_its_own_columns_and_found_to_be_behind(loans):
    model, X, y = loans
    rival = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[["years"]], y)
    page = page_of(model, X, y, challenger=rival, cutoff=0.3)
    found, ours, theirs = table_with(page, "Ahead"), model.predict_proba(X), rival.predict_proba(X[["years"]])
    for name, measure in {"AUC": roc_auc_score, "Log loss": log_loss}.items():
        own, other = measure(y, ours[:, 1]), measure(y, theirs[:, 1])
        assert found.loc[name].iloc[2:].map(value).tolist() == pytest.approx([own, other, own - other], abs=5e-5)
        assert found.Ahead[name] == "the model"
    assert numbers(found["Model less challenger"]["AUC"])[1] > 0
    assert facts(page)["Challenger"] == "Pipeline: StandardScaler, then LogisticRegression"
    approved = table_with(page, "Cutoff").Approved.map(value)
    assert approved["Challenger"] == (theirs[:, 1] <= 0.3).sum()
    assert 0 <= approved["Challenger, approving as many"] - approved["Model"] < X.years.value_counts().max()


def test_predictions_that_know_the_outcome_are_ahead(loans):
    model, X, y = loans
    assert table_with(page_of(model, X[:99], y[:99], challenger=y[:99]), "Ahead").Ahead["Brier"] == "the challenger"


@pytest.mark.parametrize("library", [lambda X: X, pl.from_pandas, lambda X: X.to_dict("records")])
@pytest.mark.parametrize("has_names", [True, False])
def test_a_challenger_is_not_given_the_protected_column(loans, library, has_names):
    model, X, y = loans
    own = X[["years", "debt"]] if has_names else X[["debt", "years"]].to_numpy()
    rival = LogisticRegression().fit(own, y)
    np.testing.assert_allclose(predictions(rival, model, library(X)), rival.predict_proba(own))


def test_classes_are_matched_by_label_or_else_as_a_label_encoder_numbers_them(loans):
    X = loans[1]
    model, chances = fit(X[["debt"]], X.race, max_epochs=1), np.tile([0.5, 0.3, 0.2], (900, 1))

    def first_row(classes):
        return predictions(SimpleNamespace(classes_=classes, predict_proba=lambda X: chances), model, X)[0].tolist()

    assert first_row(["b", "c", "a"]) == [0.2, 0.5, 0.3]
    assert first_row(np.arange(3)) == [0.5, 0.3, 0.2]
    with pytest.raises(InputError, match="has the classes 'a', 'b', 'x', and the model has 'a', 'b', 'c'"):
        first_row(["a", "b", "x"])
    with pytest.raises(InputError, match="Name the bad one as output"):
        page_of(model, X, X.race, cutoff=0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda X, y: "other.viashap", "must have predict_proba or predict, .* and is a str"),
        (lambda X, y: LogisticRegression(), r"could not score X \(NotFittedError"),
        (lambda X, y: LogisticRegression().fit(X.add_prefix("log "), y), "pass its predictions in its place"),
        (lambda X, y: LinearSVC().fit(X, y), "gives labels and no probabilities"),
        (lambda X, y: LinearRegression().fit(X, 10 * y), "which are not probabilities"),
        (lambda X, y: np.full(5, 0.5), "one entry for each of the 900 rows"),
        (lambda X, y: np.full(900, np.nan), "holds nan in row 0"),
    ],
)
def test_a_challenger_that_cannot_be_compared_is_refused(loans, make, message):
    model, X, y = loans
    with pytest.raises(ValueError, match=message):
        predictions(make(X[["debt", "years"]], y), model, X)
