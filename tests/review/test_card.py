"""The evidence that a card shows, the class that its points stand for, and whole points."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.estimators.loans import loans, scorecard, swept
from viashap import Scorecard, ViaShapClassifier, ViaShapRegressor, load
from viashap.notices import InputError

X, y, _ = loans()


def test_the_evidence_is_that_of_the_training_rows_whatever_the_class_weights(tmp_path):
    edges = [20_000, 30_000, 60_000]
    weight = 1.0 + X.has_card
    model = ViaShapClassifier(Scorecard(cuts={"income": edges}, columns=1), class_weight="balanced", time_column=None)
    model.fit(X, y, weight).save(tmp_path / "card.viashap")
    lines = load(tmp_path / "card.viashap").scorecard().to_frame()[1:]

    band = np.where(X.income.isna(), 4, np.digitize(X.income, edges))
    bad = np.bincount(band, weight * y)
    good = np.bincount(band, weight * (1 - y))
    woe = np.log(good / good.sum()) - np.log(bad / bad.sum())
    np.testing.assert_allclose(lines.bad_rate, bad / (bad + good))
    np.testing.assert_allclose(lines.woe, woe)
    np.testing.assert_allclose(lines.iv, (good / good.sum() - bad / bad.sum()) * woe)


def test_the_workbook_has_the_evidence_of_each_bin(tmp_path):
    card = scorecard().scorecard()
    card.to_excel(tmp_path / "card.xlsx")
    heading, *cells = openpyxl.load_workbook(tmp_path / "card.xlsx")["Columns"].values
    names = ["rows", "bad_rate", "woe", "iv", "points"]
    sheet = pd.DataFrame(cells, columns=heading)
    np.testing.assert_allclose(sheet[names].astype(float), card.to_frame().dropna(subset="rows")[names].astype(float))
    debt = sheet[sheet.column == "debt"][1:]
    assert [float(label.removeprefix("≥ ").split()[0].rstrip(",")) for label in debt.bin] == debt["from"].tolist()


def test_the_outcome_of_a_few_rows_is_not_stored():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=300), "job": rng.choice(["nurse", "clerk"], 300).astype(object)})
    table.loc[0, "job"] = "bishop"
    table.loc[1, "age"] = np.nan
    salary = 40 + 10 * (table.job != "clerk") + 5 * table.age.fillna(0) + rng.normal(size=300)
    model = ViaShapRegressor("scorecard").fit(table, salary)
    assert np.abs(model.model_.counts.outcomes - salary[:2].to_numpy()).min() > 1e-3
    lines = model.scorecard().to_frame()
    assert lines["mean"][lines.bin == "(missing)"].isna().tolist() == [True]
    jobs = lines[(lines.column == "job") & (lines.rows > 0)]
    assert jobs["mean"] @ jobs.rows.astype(float) == pytest.approx(salary.sum())


def test_the_good_class_is_never_guessed():
    model = ViaShapClassifier("scorecard").fit(X[["debt"]], np.where(y, "default", "repaid"))
    with pytest.raises(InputError, match="'default' and 'repaid'"):
        model.scorecard()
    lines = model.scorecard(good="repaid").to_frame()
    assert lines.points.iloc[1] > 0 > lines.points.iloc[-1]
    assert lines.bad_rate.iloc[1] < y.mean() < lines.bad_rate.iloc[-1]
    assert model.with_whole_points(good="repaid").scorecard().to_frame().points.iloc[1] > 0


def test_a_bin_whose_points_run_against_its_bad_rate_is_pointed_out():
    """A loan with a guarantor is safer, but only risky applicants are asked for one."""
    rng = np.random.default_rng(0)
    is_risky = rng.random(4000) < 0.4
    table = pd.DataFrame({"risky": is_risky, "guarantor": rng.random(4000) < 0.1 + 0.7 * is_risky})
    bad = rng.logistic(size=4000) < 3 * table.risky - table.guarantor - 2
    card = ViaShapClassifier("scorecard").fit(table, bad).scorecard()
    assert card.contrary_bins().column.tolist() == ["guarantor", "guarantor"]
    assert str(card).count("against the bad rate") == 2


def test_whole_points_are_the_model_itself(tmp_path):
    scorecard().with_whole_points(base_points=500, points_to_double=40).save(tmp_path / "whole.viashap")
    whole = load(tmp_path / "whole.viashap")
    card = whole.scorecard()
    exact = scorecard().scorecard(base_points=500, points_to_double=40)
    assert not (card.to_frame().points % 1).any()
    assert "." not in str(card).split("A row starts with ")[1].split(" points")[0]

    good, bad = whole.predict_proba(X).T
    np.testing.assert_allclose(500 + 40 * np.log2(good / bad / 50), card.points(X), rtol=0, atol=1e-9)
    moves = card.points(X) - exact.points(X)
    assert abs(moves.mean()) <= 0.55
    assert np.abs(moves).max() <= (len(list(exact.sections())) + 2) / 2
    assert whole.set_reference(X[:3]).audit(X[5:8]).to_frame().largest_error.max() < 1e-9
    np.testing.assert_allclose(whole.feature_importances_, scorecard().feature_importances_)
    assert (scorecard().scorecard().to_frame().points % 1).any()
    assert (whole.scorecard(points_to_double=30).points(X) % 1).any()


def test_rounding_keeps_an_edit_and_its_order_in_every_row():
    edited = scorecard().edit("dependents", monotone=1, note="Policy").edit("age", monotone=-1)
    for points_to_double in 7, 20, 33:
        whole = edited.with_whole_points(points_to_double=points_to_double)
        assert np.diff(swept(whole, X[:200], "dependents", range(6)), axis=0).min() >= 0
        assert np.diff(swept(whole, X[:200], "age", range(18, 80, 4)), axis=0).max() <= 0
    assert whole.edits_.note[0] == "Policy"
    table = whole.model_.encoder.align(X)
    unedited = scorecard().with_whole_points(points_to_double=33).raw_score(X)
    assert np.ptp(whole.model_.unedited.scores(table)[:, 0] - unedited) < 1e-9


def test_whole_points_need_odds_and_no_offset():
    with pytest.raises(InputError, match="two classes"):
        ViaShapRegressor("scorecard").fit(X[["age"]][:99], y[:99]).with_whole_points()
    with pytest.raises(InputError, match="offset"):
        ViaShapClassifier("scorecard", offset_column="debt").fit(X[["age", "debt"]][:99], y[:99]).with_whole_points()
