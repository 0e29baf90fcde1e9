"""Cox's loss against lifelines, and the forms that its target may take."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index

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
        Y.rename(columns={"event": "not_censored"}),
        np.rec.fromarrays([Y.event, Y.time], names=["cens", "time"]),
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


@pytest.fixture(scope="module")
def with_oracle():
    """Our loss and its raw scores, and the model of lifelines that has the same coefficient."""
    oracle = CoxPHFitter().fit(Y.assign(x=X), "time", "event")
    scores = oracle.params_["x"] * X
    loss, scale, shift = finished(Y, scores)
    return loss, scores * scale + shift, oracle


def test_survival_after_a_time_is_that_of_lifelines(with_oracle):
    """The times are those of rows, since lifelines draws a line between them where we take a step."""
    loss, scores, oracle = with_oracle
    known = np.sort(Y.time)
    for row, start in enumerate(range(0, 300, 30)):
        times = known[start + 10 :: 40] - known[start] + 1e-12
        expected = oracle.predict_survival_function(pd.DataFrame({"x": X[[row]]}), times, [known[start]])
        np.testing.assert_allclose(loss.survival(scores[[row]], times, known[start]), expected.T, atol=1e-3)


def test_medians_are_those_of_lifelines(with_oracle):
    loss, scores, oracle = with_oracle
    rows = pd.DataFrame({"x": X})
    expected = oracle.predict_median(rows)
    assert np.isinf(expected).any()
    assert np.isclose(loss.median_time(scores), expected).mean() > 0.99

    lasted = np.sort(Y.time)[RNG.integers(200, size=400)]
    curves = oracle.predict_survival_function(rows, np.arange(0, Y.time.max(), 0.002), conditional_after=lasted)
    has_median = (curves <= 0.5).any()
    left = loss.median_time(scores, lasted)
    assert (np.isfinite(left) == has_median).mean() > 0.99
    assert np.quantile(np.abs(left - (curves <= 0.5).idxmax())[has_median], 0.8) < 0.02


def test_nothing_is_said_of_times_past_the_follow_up():
    loss = Cox.fit(pd.DataFrame({"time": Y.time.clip(upper=2), "event": Y.event & (Y.time < 2)}), ONES)
    scores = np.zeros(3)
    assert loss.survival(scores, [2]).min() > 0
    for times, after in ([1, 2.5], None), ([1], 1.5), ([1], [1.5, 1.6, 3]):
        with pytest.raises(InputError, match=r"longer than 2, .* the time 2\.5"):
            loss.survival(scores, times, after)
    with pytest.warns(UserWarning, match="2 rows get NaN"):
        curves = loss.survival(scores, [0.4, 1], after=[0, 1.5, 3])
    assert np.isnan(curves).tolist() == [[False, False], [False, True], [True, True]]
    with pytest.warns(UserWarning, match="1 rows get NaN"):
        np.testing.assert_array_equal(loss.median_time(scores, [0, 1.99, 3])[1:], [np.inf, np.nan])
    with pytest.raises(InputError, match="one for each of the 3 rows"):
        loss.survival(scores, [1], after=[0, 1])


@pytest.mark.parametrize(
    "year",
    [
        ["365 days"],
        "365D",
        pd.to_timedelta([365], "D"),
        [dt.timedelta(365)],
        np.array([365], "m8[D]"),
        pd.Timedelta("365D"),
    ],
    ids=str,
)
def test_times_have_the_form_that_the_fit_had(year):
    days = np.ceil(400 * Y.time)
    on_numbers = Cox.fit(Y.assign(time=days), ONES)
    on_durations = Cox.fit(Y.assign(time=pd.to_timedelta(days, "D")), ONES)
    np.testing.assert_array_equal(on_durations.survival(X, year, year), on_numbers.survival(X, [365], 365))
    medians = on_numbers.median_time(X)
    expected = np.where(np.isinf(medians), np.nan, medians)
    np.testing.assert_array_equal(on_durations.median_time(X) / np.timedelta64(1, "D"), expected)
    with pytest.raises(InputError, match="fitted on durations"):
        on_durations.survival(X, [365])
    with pytest.raises(InputError, match="fitted on plain numbers"):
        on_numbers.survival(X, year)
    with pytest.raises(InputError, match="times of y_val must be durations too"):
        on_durations.encode(Y.assign(time=days), 400, "y_val")


@pytest.mark.parametrize("name", ["censored", "Is_Censored", "rightCensored", "CNSR", "cens", "still alive"])
def test_a_column_whose_name_says_no_event_is_not_taken_for_the_event(name):
    with pytest.raises(InputError, match=f"{name!r} as its event"):
        Cox.fit(Y.rename(columns={"event": name}), ONES)
    np.testing.assert_array_equal(Cox.fit(Y.assign(**{name: ~Y.event}), ONES).times, np.sort(Y.time[Y.event]))


def test_decoding_keeps_the_order_of_the_times():
    loss = Cox.fit(Y, ONES)
    time, event = loss.decode(loss.encode(Y, 400)).observed.T
    assert concordance_index(time, X, event) == pytest.approx(concordance_index(Y.time, X, Y.event))
