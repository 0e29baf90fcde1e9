"""Several rows of one subject must not fool the fit."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from tests.estimators.tiny import assert_same_model, both_trainers, classifier, no_warning, regressor
from viashap import Exact, ViaShapClassifier
from viashap.fitting.splits.split import Split


@pytest.fixture(scope="module")
def visits():
    """Each patient's age is their own, and tells nothing of a new one."""
    rng = np.random.default_rng(0)
    patient, risk = np.arange(200).repeat(6), rng.normal(size=200)
    X = pd.DataFrame({"age": rng.uniform(30, 80, 200)[patient], "marker": risk[patient] + rng.normal(size=1200)})
    return X, (risk + rng.normal(size=200) > 0)[patient], patient


@both_trainers
def test_no_subject_is_on_both_sides_of_a_split(backbone, visits, monkeypatch):
    (X, y, patient), folds, split_of = visits, [], Split.of

    def watched(problem, *arguments):
        split = split_of(problem, *arguments)
        folds.append(pd.Series(split.training.fold).groupby(patient[problem.sample.source]).nunique())
        assert len(split.held_out.y) > 100
        return split

    monkeypatch.setattr(Split, "of", watched)
    model = classifier(backbone).fit(X, y, groups=patient)
    assert (folds[0] == 1).all()
    monkeypatch.undo()
    assert_same_model(model, classifier(backbone).fit(X[::-1], y[::-1], groups=patient[::-1].astype(str)), X)


@no_warning
def test_subjects_are_found_and_the_fit_does_not_remember_them(visits):
    X, y, _ = visits
    model, new = ViaShapClassifier(Exact(members=3), random_state=0), slice(720, None)
    found = log_loss(y[new], model.fit(X[:720], y[:720]).predict_proba(X[new]))
    assert (model.validation_.by, model.validation_.columns) == ("subject", ("age",))
    assert model.validation_.low < roc_auc_score(y[new], model.raw_score(X[new])) < model.validation_.high
    fooled = log_loss(y[new], model.fit(X[:720], y[:720], groups=np.arange(720)).predict_proba(X[new]))
    assert found < np.log(2) < fooled


def test_a_measurement_that_some_visits_carry_over_is_not_taken_for_the_subject(visits):
    X, y, _ = visits
    enzyme = np.random.default_rng(1).normal(size=600).repeat(2)  # it is measured at every second visit
    model = classifier().fit(X.assign(enzyme=enzyme), y)
    assert model.validation_.columns == ("age",)


def test_the_number_of_a_worker_in_a_panel_of_wages_is_found():
    rng = np.random.default_rng(0)
    worker = np.arange(300).repeat(6)
    X = pd.DataFrame({"nr": rng.choice(20_000, 300, replace=False)[worker], "hours": rng.normal(size=1800)})
    wage = rng.normal(size=300)[worker] + 0.3 * X.hours + 0.8 * rng.normal(size=1800)
    assert regressor().fit(X, wage).validation_.by == "subject"


@pytest.mark.filterwarnings("ignore::viashap.ColumnWarning")
def test_a_column_that_is_left_out_for_naming_people_still_holds_them_out_together(visits):
    X, y, patient = visits
    emails = [f"patient{number}@example.org" for number in patient]
    assert classifier().fit(X[["marker"]].assign(email=emails), y).validation_.columns == ("email",)


@no_warning
def test_a_column_that_truly_decides_or_a_date_is_no_subject(visits):
    X, _, patient = visits
    assert classifier().fit(X, X.age > 60).validation_.by == "row"
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(patient, "D")
    by_weekday = regressor(time_column=None).fit(X[["marker"]].assign(day=days), days.day_of_week % 2 + X.marker / 10)
    assert by_weekday.validation_.by == "row"


def test_small_whole_weights_do_not_leak():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 3)), rng.integers(2, size=600)
    model = ViaShapClassifier(Exact(effort="quick"), random_state=0).fit(X, y, sample_weight=rng.choice([1, 5], 600))
    assert model.validation_.low < 0.5 < model.validation_.high
    assert np.abs(model.raw_score(rng.normal(size=(600, 3)))).mean() < 0.3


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
