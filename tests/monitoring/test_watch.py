import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import mean_poisson_deviance, r2_score, roc_auc_score

from tests.monitoring.loans import applicants, months
from tests.report.pages import drawn_text, facts, table_with, titles
from viashap import InputError, Quantile, ViaShapClassifier, ViaShapRegressor, ViaShapSurvival, load
from viashap.monitoring import Monitor, monitor, watching

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning"),
]

STORED = Path(__file__).parents[1] / "stored_models"


@pytest.fixture(scope="module")
def quarter():
    """Debt rises in March, of which no outcome is known yet. February has half of its outcomes."""
    X, y = months(500, 3)
    X.loc[1000:, "debt"] += 1
    return X, y.astype(object).mask((X.index >= 750) | (X.index == 3))


def test_each_period_has_the_figures_of_its_own_rows(model, quarter):
    X, y = quarter
    periods = monitor(model, X, y, "scored").periods.set_index("period")
    assert periods.outcomes.to_dict() == {"2025-01": 499, "2025-02": 250, "2025-03": 0}
    for period, rows in X.groupby(X.scored.dt.strftime("%Y-%m")):
        chances = pd.Series(model.predict_proba(rows)[:, 1], rows.index)
        found = periods.loc[period]
        expected = [500, model.raw_score(rows).mean(), chances.mean()]
        assert found[["rows", "mean_score", "mean_prediction"]].tolist() == pytest.approx(expected, abs=1e-4)
        known = y[rows.index].dropna().astype(bool)
        if len(known):
            assert found.auc_low < found.auc == pytest.approx(roc_auc_score(known, chances[known.index]), abs=1e-4)
            assert found.actual_over_expected == pytest.approx(known.sum() / chances[known.index].sum(), abs=1e-4)
    assert np.isnan(periods.auc["2025-03"])


def test_the_moves_are_those_from_the_real_training_rows_which_the_file_does_not_hold(model, quarter, tmp_path):
    X, _ = quarter
    model.save(tmp_path / "m")
    watch = monitor(load(tmp_path / "m"), X[1000:])
    training, _ = applicants(3000, seed=0)
    moves = model.explain(X[1000:]).to_frame().mean() - model.explain(training).to_frame().mean()
    assert watch.columns.move.tolist() == pytest.approx(moves.tolist(), abs=0.02)
    assert watch.columns.move.sum() == pytest.approx(watch.periods.move[0])
    assert watch.columns.missing.tolist() == pytest.approx(X[1000:].isna().mean()[:-1].tolist())

    def index(before, now):
        edges = np.r_[-np.inf, np.quantile(before, np.arange(1, 10) / 10), np.inf]
        shares = np.histogram(now, edges)[0] / len(now)
        return ((shares - 0.1) * np.log(shares / 0.1)).sum()

    assert watch.columns.psi[0] == pytest.approx(index(training.debt, X.debt[1000:]), rel=0.1)
    assert watch.periods.psi[0] == pytest.approx(index(model.raw_score(training), model.raw_score(X[1000:])), rel=0.2)


def test_parts_in_any_frame_library_give_the_watch_of_the_whole(model, quarter, monkeypatch):
    monkeypatch.setattr(watching, "_MOST_JUDGED_ROWS", 300)
    X, y = (each.sample(frac=1, random_state=0) for each in quarter)
    whole = monitor(model, X, y, "scored")
    monkeypatch.setattr(watching, "_JUDGED_ROWS_IN_ALL", 100)
    monkeypatch.setattr(watching, "_FEWEST_JUDGED_ROWS", 300)
    monkeypatch.setattr(watching, "_MOST_VALUES", 500)
    parts = Monitor(model, "scored")
    for first in range(0, len(X), 400):
        rows = slice(first, first + 400)
        parts.add(pl.from_pandas(X.iloc[rows]), y.iloc[rows].tolist())
        with pytest.raises(InputError, match="row 1: 'much' is not a number"):
            parts.add(X[:2].assign(debt=[1, "much"], scored="2031-01-01"))
    found = pickle.loads(pickle.dumps(parts.finish()))
    for name in "periods", "columns", "alerts":
        pd.testing.assert_frame_equal(getattr(found, name), getattr(whole, name), atol=1e-5)


@pytest.mark.parametrize(
    ("cells", "period", "expected"),
    [
        (["2024-12-31", "2025-01-01 10:00", None], "year", ["2024", "2025", "(missing)"]),
        (["2025-04-01", "2025-03-31", "2025-01-01"], "quarter", ["2025Q1", "2025Q2"]),
        (["2025-03-02", "2025-03-03", "2025-03-09"], "week", ["2025-02-24", "2025-03-03"]),
        (["2025-03-01T00:30+02:00"] * 3, "day", ["2025-03-01"]),
        (pd.to_datetime(["2025-03-01 00:30"] * 3).tz_localize("Asia/Tokyo"), "month", ["2025-03"]),
        (pd.period_range("2025-11", periods=3, freq="M"), "month", ["2025-11", "2025-12", "2026-01"]),
        ([10, 9.0, 10], "month", ["9", "10"]),
        (["b", "a", "b"], "month", ["a", "b"]),
    ],
)
def test_periods_come_from_dates_on_their_own_clock_or_from_labels(card, cells, period, expected):
    X = applicants(3, seed=1)[0].assign(when=cells)
    assert monitor(card, X, time_column="when", period=period).periods.period.tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time_column": "when"}, "time_column names 'when'"),
        ({"time_column": "typed"}, "row 0: '03/04/2025' is not a date"),
        ({"period": "fortnight"}, "period must be"),
        ({"y": [True, None, "maybe"]}, "'maybe' in row 2"),
        ({"y": [True]}, "each of the 3 rows"),
        ({"output": "maybe"}, "output must be"),
    ],
)
def test_bad_input_is_named(card, arguments, message):
    with pytest.raises(ValueError, match=message):
        monitor(card, applicants(3, seed=1)[0].assign(typed="03/04/2025"), **arguments)


def test_an_older_file_is_watched_if_it_has_a_population():
    model = load(STORED / "format_2" / "exact.viashap")
    rows = pd.concat([model.baseline_] * 200, ignore_index=True)
    watch = monitor(model, rows)
    assert watch.periods.mean_score[0] == pytest.approx(model.raw_score(rows).mean(), abs=1e-4)
    assert np.isnan(watch.periods.psi[0])
    assert len(watch.alerts)
    with pytest.raises(InputError, match="needs the population"):
        monitor(load(STORED / "format_1" / "exact.viashap"), rows)


def test_each_field_has_its_own_measures(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=1600), "years": rng.uniform(0.2, 1, 1600)})
    claims = pd.Series(rng.poisson(X.years * np.exp(X.a / 2)))
    amounts = pd.DataFrame({"u": rng.normal(X.a), "v": rng.normal(-X.a)})
    lives = pd.DataFrame({"time": rng.exponential(np.exp(-X.a)), "event": rng.random(1600) < 0.8})
    grades = pd.cut(amounts.u, [-9, -1, 1, 9], labels=["low", "mid", "top"]).astype(object)
    live = X[800:]

    def watched(model, y, columns=("a",)):
        model.set_params(backbone="scorecard", random_state=0).fit(X[list(columns)][:800], y[:800])
        watch = monitor(model, live, y[800:])
        assert watch.alerts.empty
        assert watch.plot("measure").get_title("left").endswith("with its 95% interval")
        return model, watch.periods.iloc[0]

    model, found = watched(ViaShapRegressor(loss="poisson", exposure_column="years"), claims, X.columns)
    rates = claims[800:] / live.years, model.predict(live) / live.years
    assert found.deviance == pytest.approx(mean_poisson_deviance(*rates, sample_weight=live.years), abs=1e-4)
    model, found = watched(ViaShapRegressor(), amounts)
    assert found.r2_v == pytest.approx(r2_score(amounts.v[800:], model.predict(live)[:, 1]), abs=1e-4)
    model, found = watched(ViaShapRegressor(loss=Quantile(0.9)), amounts.u)
    assert found.coverage == pytest.approx(np.mean(amounts.u[800:] <= model.predict(live)))
    model, found = watched(ViaShapSurvival(), lives)
    assert found.concordance == pytest.approx(model.score(live, lives[800:]), abs=1e-3)
    model, found = watched(ViaShapClassifier(), grades)
    assert found.mean_prediction_top == pytest.approx(model.predict_proba(live)[:, 2].mean(), abs=1e-4)
    assert monitor(model, live, output="top").periods.move[0] == pytest.approx(found.move_top)


def test_the_page_shows_the_alerts_and_keeps_the_users_text_as_text(quarter, tmp_path):
    name = "<b>debt$_$"
    training, y = applicants(1000, seed=0)
    model = ViaShapClassifier("scorecard", random_state=0).fit(training[["debt"]].set_axis([name], axis=1), y)
    watch = monitor(model, quarter[0].rename(columns={"debt": name}), quarter[1], "scored")
    assert str(watch).splitlines()[1].startswith(f"  2025-03, {name}: Its cells have shifted")
    watch.to_html(tmp_path / "w.html")
    page = (tmp_path / "w.html").read_text(encoding="utf-8")
    assert titles(page) == ["Summary", "Alerts", "The score", "Outcomes", "The columns"]
    assert facts(page)["Latest period, 2025-03"].startswith(name)
    assert table_with(page, "Known").Known.tolist() == ["499 of 500", "250 of 500"]
    assert name in drawn_text(page)
    assert not re.search(r"<b>|<script|nan", re.sub(r'base64,[^"]+', "", page))
    with pytest.raises(InputError, match="needs outcomes"):
        monitor(model, quarter[0].rename(columns={"debt": name})).plot("level")
