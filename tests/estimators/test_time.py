"""With a time, a model is fitted and judged for later rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from tests.estimators.tiny import assert_same_model, classifier, regressor
from viashap import Exact, InputError, UnseenCellsWarning, ViaShapRegressor
from viashap.estimators.training import problem_of
from viashap.fitting.splits.by_row import NEVER_HELD
from viashap.fitting.splits.by_time import backtests
from viashap.fitting.splits.split import Split
from viashap.tables.table import as_table

QUICK = {"backbone": Exact(effort="quick"), "random_state": 0}


def days(first, count, repeats=1, seed=0):
    rng = np.random.default_rng(seed)
    day = np.arange(first, first + count).repeat(repeats)
    X = pd.DataFrame({"date": pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D"), "a": rng.normal(size=len(day))})
    return X, day, rng.normal(size=len(day)) / 2


@pytest.fixture(scope="module")
def rising():
    X, day, noise = days(0, 730, 2)
    return ViaShapRegressor(Exact(members=3), random_state=0).fit(X, day / 73 + X.a + noise)


def test_a_trend_goes_on_and_is_no_season(rising):
    X, day, noise = days(730, 180, 5, seed=1)
    truth = day / 73 + X.a
    assert (rising.predict(X) - truth).abs().groupby(day // 30).mean().max() < 0.35
    low, high = rising.predict_interval(X, 0.9).T
    assert 0.8 < np.mean((low < truth + noise) & (truth + noise < high)) < 0.99


def test_a_far_date_stays_sane(rising):
    scores = rising.predict(pd.DataFrame({"date": pd.to_datetime(["1900-01-01", "2200-01-01"]), "a": 0.0}))
    assert -11 < scores[0] < 0 and 10 < scores[1] < 21


def test_values_past_the_training_range_are_those_of_enumeration(rising, tmp_path):
    X, _, _ = days(700, 400)
    X = X.assign(a=3 * X.a)[::40]
    for reference in X[:1], X[-1:], days(-300, 1)[0]:
        only_a, only_date = (rising.predict(X.assign(**{name: reference[name].iloc[0]})) for name in ("date", "a"))
        of_date = (rising.predict(X) - only_a + only_date - rising.predict(reference)) / 2
        np.testing.assert_allclose(rising.explain(X, reference=reference).values[:, 0], of_date, atol=1e-4)

    from onnxruntime import InferenceSession

    rising.to_onnx(tmp_path / "m.onnx")
    seconds = (X.date - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    score, values = InferenceSession(tmp_path / "m.onnx").run(
        ["score", "values"], {"date": seconds, "a": X.a.to_numpy()}
    )
    np.testing.assert_allclose(score, rising.predict(X), atol=1e-4)
    np.testing.assert_allclose(values, rising.explain(X).values, atol=1e-4)


def test_a_season_comes_back_and_a_dip_of_one_year_does_not():
    X, day, noise = days(0, 1095, 2)
    season = 2 * np.sin(day / 365.25 * 2 * np.pi)
    model = ViaShapRegressor(**QUICK).fit(X, season + X.a + noise - 6 * ((day > 800) & (day < 830)))
    X, day, _ = days(1095, 365, seed=1)
    errors = model.predict(X) - 2 * np.sin(day / 365.25 * 2 * np.pi) - X.a
    in_dip = (day > 1165) & (day < 1195)
    assert errors.std() < 0.5 and abs(errors[in_dip].mean() - errors[~in_dip].mean()) < 0.8


@pytest.mark.parametrize("backbone", [Exact(effort="quick"), "scorecard"], ids=str)
def test_the_fit_is_judged_on_later_rows_where_shuffled_ones_would_flatter_it(backbone):
    X, day, noise = days(0, 400, 5)
    y = X.a + noise + 2 * (day // 20 % 2)
    model = ViaShapRegressor(backbone, random_state=0)
    by_time = model.fit(X, y).validation_
    by_row = model.set_params(time_column=None).fit(X, y).validation_
    assert (by_time.by, by_time.columns, by_row.by) == ("time", ("date",), "row")
    assert by_time.low < by_time.score < by_time.high and by_time.score < 0.7 < by_row.score
    assert "later rows, by 'date'" in str(by_time)


def test_a_row_of_a_known_day_gets_its_effect_and_a_later_day_gets_none():
    X, day, noise = days(0, 200, 12)
    of_day = np.random.default_rng(1).normal(size=200)
    model = ViaShapRegressor(**QUICK).fit(X, X.a + noise + of_day[day])
    scores = model.predict(days(0, 260)[0].assign(a=0.0))
    assert np.abs(scores[:200] - of_day)[1:-1].mean() < 0.2
    assert scores[200:].std() < 0.4


def test_a_year_must_be_named_and_a_warning_says_so():
    X, day, noise = days(0, 20, 30)
    X = X.assign(date=2000 + day).rename(columns={"date": "year"})
    y = day + X.a + noise
    later = X.assign(year=2022)
    with pytest.warns(UnseenCellsWarning, match="time_column"):
        ViaShapRegressor(**QUICK).fit(X, y).predict(X.assign(year=2050))
    model = ViaShapRegressor(time_column="year", **QUICK).fit(X, y)
    assert r2_score(22 + X.a, model.predict(later)) > 0.8
    assert_same_model(model, ViaShapRegressor(time_column=0, **QUICK).fit(X[::-1], y[::-1]), later)


def test_members_hold_out_whole_periods_but_never_the_latest_and_backtests_look_forward():
    X, day, noise = days(0, 390, 3)
    X["born"] = X.date - pd.to_timedelta(np.random.default_rng(0).integers(9000, 20000, len(X)), "D")
    problem = problem_of(regressor(), as_table(X[["born", "a", "date"]]), noise)
    assert problem.time == 2
    folds = pd.Series(Split.of(problem, 6).training.fold).groupby(day[problem.sample.source] // 30).unique()
    assert folds.explode().tolist() == [*range(6), *range(6), NEVER_HELD]
    for earlier, later in backtests(problem):
        assert day[earlier.sample.source].max() < day[later.source].min()
        assert earlier.encoder.columns[2].ends[1] < later.column(2).min()


def test_groups_and_validation_rows_combine_with_a_time():
    X, day, noise = days(0, 300, 4)
    y, subject = day / 100 + X.a + noise, np.arange(1200) % 90
    problem = problem_of(regressor(), as_table(X), y, groups=subject)
    assert (pd.Series(Split.of(problem, 6).training.fold).groupby(subject[problem.sample.source]).nunique() == 1).all()
    tests = backtests(problem)
    assert tests and not any(
        np.isin(subject[test.later.source], subject[test.earlier.sample.source]).any() for test in tests
    )
    model = ViaShapRegressor(**QUICK).fit(X[:900], y[:900], X_val=X[900:], y_val=y[900:], groups=subject[:900])
    assert model.validation_.by == "given"
    assert model.validation_.score == pytest.approx(model.score(X[900:], y[900:]), abs=1e-3)


@pytest.mark.parametrize("backbone", ["exact", "mlp"])
@pytest.mark.parametrize("case", ["two times", "half missing", "a class that is only late", "nothing held out"])
def test_awkward_times_still_fit(backbone, case):
    X, day, _ = days(0, 200)
    y = (X.a > 0) if case != "a class that is only late" else (X.a > 0) + 2 * (day > 190)
    dates = {"two times": X.date[day // 100].to_numpy(), "half missing": X.date.mask(day % 2 == 0)}
    X = X.assign(date=dates.get(case, X.date))
    model = classifier(backbone, validation_fraction=None if case == "nothing held out" else 0.15).fit(X, y)
    assert np.isfinite(model.explain(X).values).all() and np.ptp(model.raw_score(X)) > 0


def test_a_time_column_of_levels_is_refused():
    X, day, noise = days(0, 100)
    with pytest.raises(InputError, match="time_column 'date' was read as levels"):
        regressor(time_column="date").fit(X.assign(date=np.where(day < 50, "early", "late")), noise)
