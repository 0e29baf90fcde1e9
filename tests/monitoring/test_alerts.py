import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.monitoring.loans import applicants, months
from viashap import ViaShapClassifier, ViaShapRegressor
from viashap.monitoring import monitor
from viashap.monitoring.chance import share_p_values

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("error::viashap.UnseenCellsWarning"),
]


@pytest.mark.parametrize(("rows", "count"), [(1, 30), (30, 60), (400, 40), (20_000, 1)])
def test_stable_periods_of_any_size_raise_no_alert(model, rows, count):
    X, y = months(rows, count)
    assert monitor(model, X, y, "scored").alerts.empty


@pytest.mark.parametrize(
    ("column", "broken", "message"),
    [
        ("income", lambda cells: cells * 100, "far outside"),
        ("income", lambda cells: cells / 12, "100% lie below 11"),
        ("income", lambda cells: np.nan, "100% of its cells are missing, against 5"),
        ("income", lambda cells: cells.fillna(22_000), "0% of its cells are missing"),
        ("debt", lambda cells: cells.mask(cells.index % 5 == 0), "20% of its cells are missing, against 0%"),
        ("debt", lambda cells: cells + 0.5, "% lie below"),
        ("debt", lambda cells: cells / 100, "% lie below"),
        ("arrears", lambda cells: cells * 30, "far outside"),
        ("arrears", lambda cells: cells / 30, "100% lie below 0.5, against 9"),
        ("home", lambda cells: cells + "er", "100% of its cells are levels that the model does not know"),
        ("home", lambda cells: cells.replace("family", "parents"), "does not know, such as 'parents'."),
        ("home", lambda cells: cells.replace("own", "rent"), "has "),
        ("home", lambda cells: cells.str.upper(), "100% of its cells are known levels in other capitals"),
        ("shop", lambda cells: cells + "b", "levels that the model does not know"),
    ],
)
def test_a_broken_column_is_named_first_and_alone(model, column, broken, message):
    X, _ = months(600, 2)
    X.loc[600:, column] = broken(X.loc[600:, column])
    alerts = monitor(model, X, time_column="scored").alerts
    assert alerts.loc[0, ["period", "column"]].tolist() == ["2025-02", column]
    assert message in alerts.message[0]
    assert set(alerts.period) == {"2025-02"}
    assert alerts.column.count() == 1


def test_alerts_rank_by_their_effect_on_the_score_and_not_by_the_size_of_the_shift(model):
    X, _ = applicants(1000, seed=1)
    watch = monitor(model, X.assign(noise=X.noise + 50, debt=X.debt + 0.5))
    assert watch.alerts.column[:2].tolist() == ["debt", "noise"]
    assert watch.columns.set_index("column").psi.idxmax() == "noise"


def test_a_column_that_goes_missing_has_the_effect_that_it_had_on_each_row(card):
    X, _ = applicants(4000, seed=1)
    gone = X.assign(debt=np.nan)
    with pytest.warns(UserWarning, match="Missing values"):
        lost = np.abs(card.raw_score(gone) - card.raw_score(X)).mean()
    assert monitor(card, gone).alerts.effect[0] == pytest.approx(lost, rel=0.1)


def test_a_slight_shift_in_very_many_rows_is_no_alert(model):
    X, _ = applicants(30_000, seed=1)
    assert monitor(model, X.assign(noise=X.noise + 0.2)).alerts.empty


def test_outcomes_raise_an_alert_when_the_level_is_off(card):
    X, y = months(1500, 2)
    y[1500:] |= np.random.default_rng(0).random(1500) < 0.15
    alerts = monitor(card, X, y, "scored").alerts
    assert set(alerts.period) == {"2025-02"}
    assert alerts.column.isna().all()
    assert alerts.message[0].startswith("The level is off. For class True, the model predicted")


def test_later_dates_and_later_years_are_no_alert_but_a_placeholder_is():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(3000), unit="D")
    X = pd.DataFrame({"day": days, "year": days.year, "a": rng.normal(size=3000)})
    model = ViaShapRegressor("scorecard", random_state=0).fit(X[:1000], rng.normal(X.a[:1000]))
    assert monitor(model, X[1000:], time_column="year").alerts.empty
    broken = X[1000:].assign(day=pd.Timestamp("1970-01-01"))
    assert set(monitor(model, broken, time_column="year").alerts.column.dropna()) == {"day"}


@pytest.mark.parametrize(
    ("before", "training_rows", "now", "rows"), [(0, 3000, 6, 100), (300, 3000, 30, 100), (50, 500, 20, 2000)]
)
def test_the_chance_of_a_gap_is_near_that_of_fishers_exact_test(before, training_rows, now, rows):
    exact = stats.fisher_exact([[before, training_rows - before], [now, rows - now]]).pvalue
    (found,) = share_p_values(np.array([before / training_rows]), training_rows, np.array([now / rows]), rows)
    assert abs(np.log10(found / exact)) < 0.7


def test_a_cell_below_the_training_range_is_not_missing(model):
    X, _ = applicants(500, seed=1)
    watch = monitor(model, X.assign(debt=X.debt - 4))
    assert watch.columns.missing[0] == 0
    assert "shifted" in watch.alerts.message[0]


def test_the_score_is_held_against_the_training_rows_and_an_edit_is_no_shift(model):
    X, _ = applicants(1000, seed=1)
    edited = model.edit("home", effect={"own": 3.0})
    assert monitor(edited, X).alerts.empty
    alerts = monitor(edited, X.assign(debt=X.debt + 1)).alerts
    assert alerts.column.tolist() == ["debt", None]
    assert alerts.message[1].startswith("The score has shifted")
    assert "of which debt gives +" in alerts.message[1]


def test_a_score_of_few_different_values_is_stable():
    X, y = applicants(3000, seed=0)
    model = ViaShapClassifier("scorecard", random_state=0).fit(X[["home"]][:1500], y[:1500])
    assert monitor(model, X[1500:]).periods.psi[0] < 0.05
    assert monitor(model, X[1500:].assign(home="rent")).periods.psi[0] > 1


def test_outcomes_that_the_score_no_longer_ranks_raise_an_alert(card):
    X, y = applicants(1500, seed=1)
    (message,) = monitor(card, X, y.to_numpy()[::-1]).alerts.message
    assert message.startswith("AUC has fallen to 0.")
