import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from viashap import MLP, Exact, Scorecard, ViaShapClassifier, ViaShapRegressor


@pytest.fixture(scope="module")
def tables():
    rng = np.random.default_rng(0)
    then, now = (pd.DataFrame(rng.integers(3, size=(rows, 3)) * 1.0, columns=list("abc")) for rows in (900, 400))
    return then, now.assign(a=now.a.clip(lower=1), b=now.b.clip(upper=1))


def test_the_parts_of_a_known_sum_are_its_slopes_times_the_shifts(tables):
    then, now = tables
    model = ViaShapRegressor(Scorecard(pairs=0), random_state=0).fit(then, 3 * then.a + then.b)
    change = model.explain_change(then, now)
    assert isinstance(change, pd.Series)
    assert change.to_dict() == pytest.approx(((now.mean() - then.mean()) * [3, 1, 0]).to_dict(), abs=0.02)
    for found, figures in (
        (change.intervals.loc["a"], [model.explain(each).values[:, 0] for each in (now, then)]),
        (change.total.iloc[0], [model.predict(each) for each in (now, then)]),
    ):
        welch = stats.ttest_ind(*figures, equal_var=False).confidence_interval()
        assert (found.low, found.high) == pytest.approx(welch, abs=1e-3)
    assert [label.get_text() for label in change.plot(top=1).get_yticklabels()] == ["a", "2 other columns"]
    assert type(change.abs()) is pd.Series
    assert pickle.loads(pickle.dumps(change)).intervals.equals(change.intervals)


@pytest.mark.parametrize("backbone", [Exact(members=1), MLP(hidden=(8,))])
def test_each_of_three_classes_has_parts_that_sum_to_its_change(tables, backbone):
    then, now = tables
    y = np.array(["x", "y", "z"])[(then.a * then.b).clip(upper=2).astype(int)]
    model = ViaShapClassifier(backbone, max_epochs=2, random_state=0).fit(then, y)
    change = model.explain_change(then, now)
    expected = model.raw_score(now).mean(0) - model.raw_score(then).mean(0)
    assert change.groupby("output").sum().tolist() == pytest.approx(expected, abs=1e-4)
    assert model.explain_change(then, now, output="z").tolist() == change["z"].tolist()
    assert "'y'" in change.plot(output="y").get_xlabel()
    assert model.explain_change(then, now[:1]).intervals.low.isna().all()
