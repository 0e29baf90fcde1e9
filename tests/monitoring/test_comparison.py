import copy
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from tests.monitoring.loans import applicants
from tests.report.pages import facts, table_with
from viashap import InputError, ViaShapClassifier, ViaShapRegressor
from viashap.monitoring import compare

pytestmark = pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")

CUTOFF = 0.3


@pytest.fixture(scope="module")
def other():
    X, y = applicants(2000, seed=2)
    return ViaShapClassifier("scorecard", random_state=0).fit(X[["income", "debt"]], y)


@pytest.fixture(scope="module")
def rows():
    X, _ = applicants(600, seed=1)
    return X.set_axis(X.index[::-1] // 2)


def test_the_values_are_the_shapley_values_of_the_difference_of_the_scores(card, other, rows):
    reference = rows[:1]
    e = compare(card, other, rows[1:9], reference=reference)
    assert e.feature_names == ["income", "debt", "home", "arrears"]

    def worth(present):
        mixed = rows[1:9].assign(**{name: reference[name].iloc[0] for name in e.feature_names if name not in present})
        return other.raw_score(mixed) - card.raw_score(mixed)

    expected = dict.fromkeys(e.feature_names, 0)
    for order in permutations(e.feature_names):
        for place, name in enumerate(order):
            expected[name] += (worth(order[: place + 1]) - worth(order[:place])) / 24
    np.testing.assert_allclose(e.values, pd.DataFrame(expected), atol=1e-4)
    np.testing.assert_allclose(e.base_values, worth(()), atol=1e-4)


def test_one_model_under_two_references_does_not_differ(card, rows):
    e = compare(copy.copy(card).set_reference("baseline"), card, rows)
    assert not e.values.any()


def test_a_column_whose_population_alone_has_moved_is_not_where_the_models_differ():
    X, _ = applicants(2000, seed=0)
    later = X.assign(arrears=X.arrears.max() - X.arrears)
    old = ViaShapRegressor("scorecard", random_state=0).fit(X[["arrears", "home"]], X.arrears)
    new = ViaShapRegressor("scorecard", random_state=0).fit(
        later[["arrears", "home"]], later.arrears + (X.home == "own")
    )
    columns = compare(old, new, later).summary().columns
    assert columns.spread.tolist() == pytest.approx([0.5, 0], abs=0.03)
    assert columns["mean"].abs().idxmax() == "arrears"


def test_a_cutoff_tells_who_is_swapped_and_whose_reason_changes(card, other, rows):
    e = compare(card, other, rows, CUTOFF)
    before, after = (each.predict_proba(rows)[:, 1] <= CUTOFF for each in (card, other))
    decisions = e.decisions()
    assert decisions.index.equals(rows.index)
    assert ((decisions.swap == "in") == (after & ~before)).all()
    assert e.summary().swaps.rows.tolist() == [
        each.sum() for each in (before & after, after & ~before, before & ~after, ~before & ~after)
    ]
    declined = rows[~before & ~after]
    old, new = (each.explain(declined).reasons(1, direction="for").feature.to_numpy() for each in (card, other))
    assert 0 < e.summary().changed_reasons == np.mean(old != new)
    assert e[5].decisions().equals(decisions.iloc[[5]])
    assert e[decisions.swap == "out"].summary().swaps.share["swapped out"] == 1


def test_the_summaries_of_parts_add_up_and_make_a_page(card, other, rows, tmp_path):
    whole = compare(card, other, rows, CUTOFF).summary()
    added = compare(card, other, rows[:1], CUTOFF).summary() + compare(card, other, rows[1:], CUTOFF).summary()
    assert str(added) == str(whole)
    for name in "columns", "swaps", "reasons":
        pd.testing.assert_frame_equal(getattr(added, name), getattr(whole, name), atol=1e-6)
    assert whole.spread == pytest.approx((other.raw_score(rows) - card.raw_score(rows)).std(), abs=1e-4)
    whole.to_html(tmp_path / "c.html")
    page = (tmp_path / "c.html").read_text(encoding="utf-8")
    assert table_with(page, "Share").Rows.tolist() == list(map(str, whole.swaps.rows))
    assert "The top reason changes for" in facts(page)["Reasons"]
    with pytest.raises(InputError, match="same cutoff"):
        whole + compare(card, other, rows).summary()


def test_worded_labels_need_the_good_class_and_three_classes_compare_their_predictions(rows):
    X, y = applicants(600, seed=0)

    def fitted(columns, labels):
        return ViaShapClassifier("scorecard", random_state=0).fit(X[columns], labels)

    old = fitted(["debt"], np.where(y, "default", "repaid"))
    with pytest.raises(InputError, match="do not show"):
        compare(old, old, rows, CUTOFF)
    found = compare(old, old, rows, CUTOFF, good="repaid").decisions()
    assert (found.new_approved == (old.predict_proba(rows)[:, 0] <= CUTOFF)).all()

    grades = np.digitize(X.debt + 3 * X.noise, [-2, 2])
    old, new = fitted(["debt"], grades), fitted(["noise", "debt"], grades)
    e = compare(old, new, rows)
    np.testing.assert_allclose(e.base_values + e.values.sum(1), new.raw_score(rows) - old.raw_score(rows), atol=1e-4)
    assert (e.decisions().new_prediction == new.predict(rows)).all()
    assert e.summary().columns.index[0] == "noise"


def test_models_that_cannot_be_compared_are_refused(card, rows):
    X, y = applicants(200, seed=0)
    with pytest.raises(InputError, match="log-odds and the new one in target units"):
        compare(card, ViaShapRegressor("scorecard").fit(X[["debt"]], X.noise), rows)
    with pytest.raises(InputError, match="They must agree"):
        compare(card, ViaShapClassifier("scorecard").fit(X[["debt"]], np.where(y, "a", "b")), rows)
    with pytest.raises(TypeError, match="new must be a viashap model"):
        compare(card, "new.viashap", rows)
