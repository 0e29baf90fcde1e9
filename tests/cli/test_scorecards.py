from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.engines import in_sqlite
from tests.estimators.made_up import patients, policies
from viashap import ViaShapClassifier, ViaShapRegressor, ViaShapSurvival, load, report


@pytest.fixture
def card(run):
    Path("few.csv").write_text("\n".join(Path("customers.csv").read_text().splitlines()[:21]))
    table = pd.read_csv("customers.csv")
    model = ViaShapClassifier("scorecard").fit(table.drop(columns=["customer", "churn"]), table.churn)
    model.save("card.viashap")
    return model, table[:20]


def test_a_scorecard_prints_and_exports(run, card):
    model, table = card
    assert run("scorecard card.viashap --good stay --base-odds 9").out == f"{model.scorecard(None, 9, good='stay')}\n"
    run("export card.viashap -o card.xlsx --points-to-double 40 --good stay")
    lines = model.scorecard(points_to_double=40, good="stay").to_frame()
    np.testing.assert_allclose(
        pd.read_excel("card.xlsx", "Columns", engine="calamine").points, lines.points[lines.rows.notna()]
    )
    run("export card.viashap -o card.sql --table people --dialect sqlite --id customer --reference population")
    result = in_sqlite(table, "people", Path("card.sql").read_text())
    np.testing.assert_allclose(
        result.filter(like="value_"), model.explain(table, reference="population").values, atol=1e-9
    )
    assert result.customer.equals(table.customer)


def test_the_query_and_the_predictions_have_the_cards_points_and_the_query_its_reasons(run, card):
    model, table = card
    points = model.scorecard(base_points=500, good="stay").points(table)
    run("predict card.viashap few.csv --good stay --base-points 500 -o out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").points, points)
    assert "points" not in run("predict card.viashap few.csv").out  # the labels do not show the good class

    Path("words.json").write_text('{"age": "Too young"}')
    reasons = "--top 1 --class churn --labels words.json"
    run(f"export card.viashap -o card.sql --dialect sqlite --good stay --base-points 500 {reasons}")
    result = in_sqlite(table, "data", Path("card.sql").read_text())
    np.testing.assert_allclose(result.points, points)
    assert result.reason_1.tolist() == model.explain(table).reasons(1, labels={"age": "Too young"}).reason.tolist()


def test_counterfactuals_give_all_times_on_the_models_clock(run):
    rng = np.random.default_rng(0)
    at = pd.Timestamp("2023-01-01", tz="America/New_York") + pd.to_timedelta(rng.integers(8000, size=400), "h")
    table = pd.DataFrame({"at": at, "x": rng.random(400)})
    y = 10.0 * (at >= "2023-07-01") + 10 * table.x
    model = ViaShapRegressor("scorecard", time_column=None).fit(table, y)
    model.save("m.viashap")
    Path("rows.csv").write_text("at,x\n2023-03-05 10:00,0.1\n2023-03-05 15:00Z,0.1\n")
    run("counterfactual m.viashap rows.csv --at-least 7 -o ways.csv")
    found = pd.read_csv("ways.csv")
    assert found["at"].str.contains(r"-0[45]:?00$").all()
    assert found["at"][found.changes.str.startswith("x")].str[:16].tolist() == ["2023-03-05 10:00"] * 2
    assert found.changes.str.startswith("at: 2023-03-05 10:00:00 → ").sum() == 2
    np.testing.assert_allclose(model.predict(found), found.prediction)


def test_the_query_takes_its_exposure_from_a_column_or_a_number(run):
    table, years, rate = policies(100)
    model = ViaShapRegressor("scorecard", loss="poisson").fit(table, np.round(rate * years), exposure=years)
    model.save("m.viashap")
    for typed, exposure in ("term", years), ("0.5", 0.5):
        run(f"export m.viashap -o m.sql --dialect sqlite --exposure {typed}")
        result = in_sqlite(table.assign(term=years), "data", Path("m.sql").read_text())
        np.testing.assert_allclose(result.prediction, model.predict(table) * exposure)


def test_an_export_that_cannot_be_made_says_why(refused, card):
    assert "--backbone scorecard" in refused("export churn.viashap -o m.xlsx")
    assert "--table is for" in refused("export card.viashap --table people")
    assert "--base-odds is for" in refused("export card.viashap -o m.onnx --base-odds 3")
    assert ".sql or .xlsx" in refused("export card.viashap -o m.txt")


def test_counterfactuals_are_written_for_the_rows_that_need_them(run, refused, card):
    model, table = card
    rules = "--fixed Age --increasing income --allow debt=-1..1 --allow plan=pro --allow plan=plus"
    result = run(f"counterfactual card.viashap few.csv --at-most 0.3 {rules} -o ways.csv")
    found, needs_none = pd.read_csv("ways.csv"), model.predict_proba(table)[:, 1] <= 0.3
    given = table.iloc[found.row - 1].reset_index()
    assert f"Of 20 rows, {found.row.nunique()} get changes, {needs_none.sum()} need none" in result.err
    assert model.predict_proba(found)[:, 1].max() <= 0.3 < model.predict_proba(given)[:, 1].min()
    assert found.age.tolist() == given.age.tolist()
    assert not (found.income < given.income - 1e-6).any()
    assert (found.debt.between(-1, 1) | np.isclose(found.debt, given.debt)).all()
    assert run("counterfactual churn.viashap few.csv --at-least 0.5 --id customer").out.startswith("customer,age,")
    assert len(run("counterfactual card.viashap few.csv --at-most 1").out.splitlines()) == 1
    assert "--at-most or --at-least" in refused("counterfactual card.viashap few.csv")
    assert "must give a range" in refused("counterfactual card.viashap few.csv --at-most 0.3 --allow age=30")


def test_the_report_takes_a_protected_column_a_cutoff_and_a_challenger(run, card):
    table = pd.read_csv("customers.csv").assign(sex=np.where(np.arange(600) % 2, "female", "male"))
    table.to_csv("test.csv", index=False)
    run("report card.viashap test.csv --protected Sex --cutoff 0.4 --good churn --challenger churn.viashap")
    page, is_approved = Path("report.html").read_text(encoding="utf-8"), card[0].predict_proba(table)[:, 1] <= 0.4
    assert f"{is_approved[1::2].mean():.4f}" in page
    assert "female" in page
    assert "hallenger" in page


def test_the_report_is_handed_exposures_and_events(run, monkeypatch):
    given = []
    monkeypatch.setattr(report, "write_report", lambda model, X, y, _, **more: given.append((y, more["exposure"])))
    table, years, rate = policies(100)
    claims = pd.Series(np.round(rate * years), name="claims")
    ViaShapRegressor("scorecard", loss="poisson").fit(table, claims, exposure=years).save("m.viashap")
    table.assign(years=years, claims=claims).to_csv("rows.csv", index=False)
    run("report m.viashap rows.csv")
    np.testing.assert_allclose(given[0][1], years)
    table, follow_up, _ = patients(100)
    ViaShapSurvival("scorecard").fit(table, follow_up).save("m.viashap")
    table.join(follow_up).to_csv("rows.csv", index=False)
    run("report m.viashap rows.csv")
    np.testing.assert_allclose(load("m.viashap").model_.loss.read(given[1][0], 100), follow_up.astype(float))


def test_the_owners_choices_and_whole_points_go_from_flags_to_the_predictions(run):
    choices = "--cuts Age=30,50 --pool plan=basic,plus --pool plan=pro --pairs age,debt --bins 4 --min-bin-share 0.05"
    run(f"fit customers.csv -t churn --id customer --backbone scorecard --columns 4 {choices}")
    model = load("model.viashap")
    lines = model.scorecard(good="stay").to_frame()
    assert model.shape("age").bin.tolist() == ["< 30", "30 to < 50", "≥ 50"]
    assert any(label.startswith("basic, plus") for label in lines.bin[lines.column == "plan"])
    assert set(lines.other_column.dropna()) == {"debt"}

    printed = run("scorecard model.viashap --good stay --base-points 500 --whole-points whole.viashap").out
    card = load("whole.viashap").scorecard()
    assert printed == f"{card}\n"
    run("predict whole.viashap customers.csv -o out.csv")
    points = pd.read_csv("out.csv").points
    assert points.dtype.kind == "i"
    assert points.tolist() == card.points(pd.read_csv("customers.csv")).tolist()
