"""Errors and warnings say what they are about, and can be filtered by class."""

import pickle
import warnings

import numpy as np
import pytest

import viashap
from tests.estimators.tiny import classifier


@pytest.fixture(scope="module")
def model(customers):
    return classifier().fit(customers[0], customers[1]["binary"])


@pytest.mark.parametrize(
    ("call", "facts"),
    [
        (lambda model, X: model.predict(X.assign(debt=X.debt.mask(X.index == 7, np.inf))), ("debt", 7, None)),
        (lambda model, X: model.predict(X.drop(columns="plan")), ("plan", None, None)),
        (lambda model, X: classifier(max_epochs=0).fit(X, X.plan), (None, None, "max_epochs")),
        (lambda model, X: classifier().fit(X, X.plan, -X.index), (None, 1, "sample_weight")),
        (lambda model, X: classifier(monotonic_cst={"{x}": 1}).fit(X, X.plan), ("{x}", None, "monotonic_cst")),
    ],
)
def test_an_error_carries_its_column_row_and_parameter_through_a_pickle(model, customers, call, facts):
    with pytest.raises(viashap.InputError) as caught:
        call(model, customers[0])
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert (error.column, error.row, error.parameter, str(error)) == (*facts, str(caught.value))


def test_one_class_of_warning_can_be_filtered_alone(model, customers):
    X = customers[0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", viashap.UnseenCellsWarning)
        model.predict(X.assign(plan="new"))
        classifier().fit(X.assign(id=X.index), X.plan)
    assert [(each.category, each.message.column) for each in caught] == [(viashap.ColumnWarning, "id")]
