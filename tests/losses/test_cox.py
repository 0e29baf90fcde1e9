"""Cox's loss against lifelines, and the forms that its target may take."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lifelines import CoxPHFitter

from viashap import InputError
from viashap.evaluation.measures import kaplan_meier
from viashap.losses.base import Scored
from viashap.losses.cox import Cox
from viashap.losses.follow_up import read_follow_up

RNG = np.random.default_rng(0)
X = RNG.normal(size=400)
TIME, END, ONES = RNG.exponential(np.exp(-1.2 * X)), RNG.exponential(2, 400), np.ones(400)
Y = pd.DataFrame({"time": np.minimum(TIME, END), "event": TIME <= END})


def finished(y, scores, weight=ONES):
    loss = Cox.fit(y, weight)
    rows = Scored(scores[:, None], loss.encode(y, len(y)), weight)
    return loss.finished(rows, lambda most: rows)


@pytest.mark.parametrize("y", [Y, Y.assign(time=np.ceil(2 * Y.time))], ids=["no ties", "many ties"])
def test_the_slope_is_the_coefficient_of_lifelines_where_the_gradient_vanishes(y):
    coefficient = CoxPHFitter().fit(y.assign(x=X), "time", "event").params_["x"]
    assert finished(y, X).scale[0] == pytest.approx(coefficient, abs=0.003)
    loss, scale, shift = finished(y, coefficient * X)
    gradient, _ = loss.derivatives(coefficient * X[:, None] * scale + shift, loss.encode(y, 400))
    np.testing.assert_allclose([gradient.mean(), (gradient[:, 0] * X).mean()], 0, atol=1e-4)


def test_the_curves_are_those_of_lifelines():
    oracle, times = CoxPHFitter().fit(Y.assign(x=X), "time", "event"), np.sort(Y.time)[::40]
    scores = oracle.params_["x"] * X
    loss, scale, shift = finished(Y, scores)
    expected = oracle.predict_survival_function(pd.DataFrame({"x": X}), times).T
    np.testing.assert_allclose(loss.survival(scores * scale + shift, times), expected, atol=1e-4)


def test_with_one_risk_and_many_ties_the_curve_is_kaplan_meiers():
    y, times = Y.assign(time=np.ceil(2 * Y.time)), np.array([0, 0.9, 1, 2, 3])
    curve = Cox.fit(y, ONES).survival(np.zeros(1), times)[0]
    np.testing.assert_allclose(curve, kaplan_meier(y.time, y.event, times), atol=0.003)


def test_very_many_times_keep_a_bounded_baseline_and_its_curve():
    time, times = RNG.exponential(size=20_000), np.array([0.1, 1, 3])
    loss = Cox.fit({"time": time, "event": np.ones(20_000)}, np.ones(20_000))
    assert len(loss.times) <= 4000
    np.testing.assert_allclose(loss.survival(np.zeros(1), times)[0], (time > times[:, None]).mean(1), atol=1e-3)


@pytest.mark.parametrize(
    "y",
    [
        Y[["event", "time"]].assign(patient=1),
        Y.rename(columns=str.title),
        Y.set_axis(["days", "died"], axis=1).iloc[:, ::-1],
        Y.assign(event=Y.event.map({True: "Yes", False: "no"})),
        Y.convert_dtypes(),
        Y.to_dict("list"),
        Y.to_numpy(float),
        pl.from_pandas(Y),
        np.rec.fromarrays([Y.event, Y.time], names=["Status", "Survival_in_days"]),
    ],
)
def test_every_form_of_the_target_is_read_alike(y):
    rows = read_follow_up(y, 400, "y")
    np.testing.assert_array_equal([rows.time, rows.event], [Y.time, Y.event])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.time, "needs a time and an event"),
        (Y.assign(event=0), "No row has an event"),
        (Y.assign(time=Y.time.mask(Y.index == 7, -1)), "column 'time', row 7: -1.0 is no time"),
        (Y.assign(time=Y.time.mask(Y.index == 7)), "row 7: nan is no time"),
        (Y.assign(time=pd.Timestamp("2020-01-01")), "row 0: .* is no time"),
        (Y.assign(event=1 + (Y.index > 4)), "row 5: 2 is neither 0 nor 1.*Write 1"),
        (np.ones((400, 2)), "does not show which"),
    ],
)
def test_a_wrong_target_is_named(y, message):
    with pytest.raises(InputError, match=message):
        Cox.fit(y, ONES)
