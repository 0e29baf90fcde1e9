"""A live model, from file to file. Small batches make every command add up several parts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.estimators.made_up import patients, policies
from viashap import Exact, ViaShapClassifier, ViaShapRegressor, ViaShapSurvival, load
from viashap.io import sheet_source
from viashap.monitoring import compare, monitor


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sheet_source, "_BATCH_CELLS", 2000)


def assert_same_numbers(path, expected):
    numbers = expected.select_dtypes("number")
    np.testing.assert_allclose(pd.read_csv(path)[numbers.columns], numbers.astype(float), atol=1e-9)


def test_a_broken_feed_is_named_and_has_a_status_of_its_own(run):
    live = pd.read_csv("customers.csv").assign(scored=pd.to_datetime(["2025-01-31", "2025-02-01"] * 300))
    live.drop(columns="churn").to_csv("calm.csv", index=False)
    assert "600 rows in the period 'all': no alert" in run("monitor churn.viashap calm.csv -o calm").out
    assert {path.name for path in Path("calm").iterdir()} == {
        "monitor.html",
        "periods.csv",
        "columns.csv",
        "alerts.csv",
    }

    live.loc[1::2, "age"] *= 12
    live.loc[500:, "churn"] = None
    live.to_csv("live.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    result = run("monitor churn.viashap live.csv --time-column Scored -o watch.html", status=3)
    expected = monitor(load("churn.viashap"), live, live.churn, "scored")
    assert "2025-02, age: " in result.out
    assert pd.read_csv("watch.alerts.csv").loc[0, ["period", "column"]].tolist() == ["2025-02", "age"]
    assert pd.read_csv("watch.periods.csv").outcomes.tolist() == [250, 250]
    assert_same_numbers("watch.periods.csv", expected.periods[["rows", "mean_score", "psi", "actual", "expected"]])
    assert_same_numbers("watch.columns.csv", expected.columns)
    assert "2025-02" in Path("watch.html").read_text(encoding="utf-8")


def test_outcomes_may_be_totals_over_an_exposure_or_times_to_an_event(run):
    table, years, rate = policies(600)
    claims = pd.Series(np.random.default_rng(0).poisson(rate * years), name="claims")
    model = ViaShapRegressor("scorecard", loss="poisson").fit(table, claims, exposure=years)
    model.save("m.viashap")
    table.assign(years=years.mask(years.index >= 500), claims=claims[:500]).to_csv("live.csv", index=False)
    run("monitor m.viashap live.csv")
    ratio = claims[:500].sum() / model.predict(table, years)[:500].sum()
    assert pd.read_csv("monitor.periods.csv").actual_over_expected.item() == pytest.approx(ratio)

    table, follow_up, _ = patients(300)
    ViaShapSurvival("scorecard").fit(table, follow_up).save("m.viashap")
    table.join(follow_up[:280]).to_csv("live.csv", index=False)
    run("monitor m.viashap live.csv")
    assert pd.read_csv("monitor.periods.csv").outcomes.item() == 280


def test_what_cannot_be_watched_is_refused(refused):
    assert "or a folder" in refused("monitor churn.viashap customers.csv -o watch.csv")
    assert "no column 'when'" in refused("monitor churn.viashap customers.csv --time-column when")
    Path("w.alerts.csv").write_text(Path("customers.csv").read_text() + "0600,30,,0,pro,north,maybe\n")
    assert "would change the input" in refused("monitor churn.viashap w.alerts.csv -o w.html")
    assert "line 602, column 'churn'" in refused("monitor churn.viashap w.alerts.csv")


def test_compare_writes_each_rows_change_and_sums_up_the_whole_file(run, refused):
    table = pd.read_csv("customers.csv").assign(extra=np.arange(600) % 5)
    table.to_csv("both.csv", index=False)
    new = ViaShapClassifier("scorecard").fit(table[["age", "debt", "extra"]], table.churn)
    new.save("new.viashap")
    expected = compare(load("churn.viashap"), new, table, 0.4, good="stay")

    result = run("compare churn.viashap new.viashap both.csv --cutoff 0.4 --good stay -o rows.csv -o page.html")
    assert str(expected.summary()) in result.out
    written = pd.read_csv("rows.csv")
    assert written.row.tolist() == list(range(1, 601))
    np.testing.assert_allclose(
        written.change_of_score, new.raw_score(table) - load("churn.viashap").raw_score(table), atol=1e-4
    )
    np.testing.assert_allclose(written.filter(like="change_of_value_"), expected.values, atol=1e-9)
    assert written.swap.fillna("").tolist() == expected.decisions().swap.tolist()
    assert "swapped in" in Path("page.html").read_text(encoding="utf-8")
    assert "at most one" in refused("compare churn.viashap new.viashap both.csv -o a.csv -o b.csv")


def test_update_writes_the_model_that_python_makes_and_keeps_the_old_one(run, refused):
    table = pd.read_csv("customers.csv").assign(w=1 + np.arange(600) % 2)
    table.loc[:149, ["plan", "churn"]] = ["gold", "churn"]
    table.to_csv("later.csv", index=False, sep=";", decimal=",")
    old, before = load("churn.viashap"), Path("churn.viashap").read_bytes()
    result = run("update churn.viashap later.csv --weight w")
    new = load("churn.updated.viashap")
    assert f"Held-out score: {new.validation_}." in result.out
    np.testing.assert_allclose(
        new.raw_score(table), old.updated(table, table.churn, table.w).raw_score(table), atol=1e-3
    )
    assert new.predict_proba(table[:150])[:, 0].mean() > 0.8
    assert "would change the input" in refused("update churn.viashap later.csv -o churn.viashap")
    assert "takes none" in refused("update churn.viashap later.csv --exposure w")
    assert Path("churn.viashap").read_bytes() == before


def test_a_tariff_is_updated_with_the_new_rows_exposure(run, refused):
    table, years, rate = policies(600)
    rng = np.random.default_rng(0)
    model = ViaShapRegressor(Exact(effort="quick"), loss="poisson", random_state=0)
    model.fit(table, pd.Series(rng.poisson(rate * years), name="claims"), exposure=years).save("m.viashap")
    claims = rng.poisson(2 * rate * years)
    table.assign(term=years, claims=claims).to_csv("later.csv", index=False)
    assert "has no column 'years'" in refused("update m.viashap later.csv")
    run("update m.viashap later.csv --exposure term -o new.viashap")
    assert load("new.viashap").predict(table, years).sum() == pytest.approx(claims.sum(), rel=0.15)
