"""Several rows of one subject must not fool the fit."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold

from tests.estimators.tiny import assert_same_model, both_trainers, classifier, no_warning
from viashap import Exact, RepeatedRowsWarning, ViaShapClassifier
from viashap.fitting.problem import Problem


@pytest.fixture(scope="module")
def visits():
    """Each patient's age is their own, and tells nothing of a new one."""
    rng = np.random.default_rng(0)
    patient, risk = np.arange(200).repeat(6), rng.normal(size=200)
    X = pd.DataFrame({"age": rng.uniform(30, 80, 200)[patient], "marker": risk[patient] + rng.normal(size=1200)})
    return X, (risk + rng.normal(size=200) > 0)[patient], patient


@both_trainers
def test_no_subject_is_on_both_sides_of_a_split(backbone, visits, monkeypatch):
    (X, y, patient), folds, split = visits, [], Problem.split_positions

    def watched(problem, *arguments):
        rows, held = split(problem, *arguments)
        folds.append(pd.Series(rows.fold).groupby(patient[problem.sample.source]).nunique())
        assert len(held.y) > 100
        return rows, held

    monkeypatch.setattr(Problem, "split_positions", watched)
    model = classifier(backbone).fit(X, y, groups=patient)
    assert (folds[0] == 1).all()
    monkeypatch.undo()
    assert_same_model(model, classifier(backbone).fit(X[::-1], y[::-1], groups=patient[::-1].astype(str)), X)


def test_groups_keep_the_fit_from_remembering_subjects(visits):
    X, y, patient = visits
    model, new = ViaShapClassifier(Exact(members=3), random_state=0), slice(720, None)
    with pytest.warns(RepeatedRowsWarning, match="120 subjects: those that agree in 'age'.* groups=") as caught:
        fooled = log_loss(y[new], model.fit(X[:720], y[:720]).predict_proba(X[new]))
    assert (caught[0].message.column, caught[0].message.parameter) == ("age", "groups")
    honest = log_loss(y[new], model.fit(X[:720], y[:720], groups=patient[:720]).predict_proba(X[new]))
    assert honest < np.log(2) < fooled


@no_warning
def test_there_is_no_warning_with_groups_or_of_a_column_that_truly_decides(visits):
    X, y, patient = visits
    classifier().fit(X, y, groups=patient)
    classifier().fit(X, X.age > 60)


def test_groups_are_routed_through_a_search(visits):
    X, y, patient = visits
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(classifier().set_fit_request(groups=True), {"patience": [3]}, cv=GroupKFold(2))
        search.fit(X, y, groups=patient)
    assert_same_model(search.best_estimator_, classifier(patience=3).fit(X, y, groups=patient), X)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ("patient", "each row's subject"),
        ([1, 2], "one entry for each"),
        ([1] * 1199 + [None], "missing in row 1199"),
        ([1] * 1200, "one subject"),
    ],
    ids=["a name", "too few", "missing", "all one"],
)
def test_unusable_groups_are_refused(visits, groups, message):
    with pytest.raises(ValueError, match=message):
        classifier().fit(*visits[:2], groups=groups)
