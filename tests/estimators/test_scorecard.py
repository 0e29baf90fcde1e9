import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import expit

from tests.estimators.loans import loans, scorecard, swept
from tests.estimators.made_up import patients, policies
from viashap import Quantile, Scorecard, ViaShapClassifier, ViaShapRegressor, ViaShapSurvival, load
from viashap.estimators.training import problem_of
from viashap.fitting.ranks import Ranks
from viashap.fitting.scorecard import screening
from viashap.fitting.scorecard.fit import fit_scorecard
from viashap.notices import InputError
from viashap.review.card_edges import written_edges
from viashap.tables.table import as_table

X, y, truth = loans(1000, seed=1)


def pairs_of(model):
    return {each.columns for each in model.scorecard().sections() if len(each.columns) == 2}


def test_it_finds_the_true_scores_and_the_true_pairs():
    assert np.abs(scorecard().raw_score(X) - truth).mean() < 0.33
    assert {("age", "debt"), ("dependents", "home")} <= pairs_of(scorecard())
    assert scorecard().feature_importances_[-1] < 0.1


def test_pairs_and_bins_are_the_most_that_it_holds():
    for most in 0, 1:
        model = ViaShapClassifier(Scorecard(pairs=most, bins=4)).fit(*loans(2000)[:2])
        assert len(pairs_of(model)) == most
        assert [len(model.shape(name)) for name in ("age", "debt", "income")] == [4, 4, 5]
    with pytest.raises(InputError, match="the limit is 64"):
        ViaShapClassifier(Scorecard(pairs=65)).fit(X, y)


@pytest.mark.parametrize("reference", ["baseline", X[:7]], ids=["baseline", "rows"])
def test_values_are_those_of_enumeration_also_after_a_save(reference, tmp_path):
    scorecard().save(tmp_path / "card.viashap")
    model = load(tmp_path / "card.viashap").set_reference(reference)
    np.testing.assert_array_equal(model.raw_score(X), scorecard().raw_score(X))
    assert model.audit(X[:5]).to_frame().cosine.min() > 1 - 1e-9


def test_the_order_of_the_rows_and_the_threads_change_nothing():
    first = ViaShapClassifier("scorecard", random_state=0, n_jobs=1).fit(X, y)
    second = ViaShapClassifier("scorecard", random_state=0, n_jobs=2).fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(first.raw_score(X), second.raw_score(X))


def holds(label, cell):
    """Reads a printed bin, as a person would."""
    if pd.isna(cell) or isinstance(cell, str | bool):
        return ("(missing)" if pd.isna(cell) else str(cell)) in label.split(", ")
    label, read = label.removesuffix(", (missing)"), pd.Timestamp if isinstance(cell, pd.Timestamp) else float
    low, high = re.match(r"≥ (.*)|(.*) to <", label), re.search(r"< (.*)", label)
    return label != "(missing)" and (not low or cell >= read(low[1] or low[2])) and (not high or cell < read(high[1]))


def test_the_printed_tables_give_the_points_that_the_odds_call_for():
    card = scorecard().scorecard(base_points=500, base_odds=20, points_to_double=40)
    lines, rows = card.to_frame(), X[:10].assign(age=[30, 29, 18, 79, 50] * 2)
    by_hand = [
        sum(
            line.points
            for line in lines.itertuples()
            if pd.isna(line.column)
            or (
                holds(line.bin, row[line.column])
                and (pd.isna(line.other_bin) or holds(line.other_bin, row[line.other_column]))
            )
        )
        for row in rows.to_dict("records")
    ]
    good, bad = scorecard().predict_proba(rows).T
    np.testing.assert_allclose(by_hand, 500 + 40 * np.log2(good / bad / 20))
    np.testing.assert_allclose(card.points(rows), by_hand)
    np.testing.assert_allclose(scorecard().scorecard(0, 1, np.log(2), good=1).points(X), scorecard().raw_score(X))
    assert lines[lines.other_column.isna()].groupby("column").rows.sum().eq(4000).all()
    assert all(map(str(card).count, lines.bin.dropna()))


def test_edges_are_round():
    edges = {
        each.columns[0]: written_edges(np.array([own.low for own in each.bins[0][1:]]))
        for each in scorecard().scorecard().sections()
        if each.rows is not None
    }
    assert 30 in edges["age"]
    assert all(edge % 100 == 0 for edge in edges["income"][:-1])
    assert np.mean([round(edge, 3) == edge for edge in edges["debt"]]) > 0.9


def test_the_workbook_holds_every_entry_and_no_formula(tmp_path):
    card = scorecard().edit("age", monotone=-1, note="=SUM(A1)").scorecard()
    card.to_excel(tmp_path / "card.xlsx")
    book, lines = openpyxl.load_workbook(tmp_path / "card.xlsx"), card.to_frame()
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert "f" not in {cell.data_type for cell in cells}
    assert "=SUM(A1)" in [cell.value for cell in cells]
    points = [cell.value for cell in cells if cell.number_format == "0.0"]
    np.testing.assert_allclose(points, lines.points)
    assert [row[1].value for row in book["Columns"].iter_rows(2)] == lines.bin[lines.rows.notna()].tolist()


def test_a_monotone_column_keeps_its_order_in_every_row():
    model = ViaShapClassifier("scorecard", monotonic_cst={"dependents": 1, "income": -1, "has_card": 1}).fit(X, y)
    rises = np.diff(swept(model, X, "dependents", range(6)), axis=0)
    assert rises.min() >= 0
    assert rises.sum(0).min() > 0.2
    assert np.diff(swept(model, X[:50], "income", np.linspace(1e4, 2e5, 40)), axis=0).max() <= 0
    assert np.diff(swept(model, X, "has_card", [False, True]), axis=0).min() >= 0
    with pytest.warns(UserWarning, match="no longer keep the order"):
        model.edit("dependents", effect={5: -3})


def test_several_classes_and_targets(customers):
    table, targets = customers
    model = ViaShapClassifier("scorecard").fit(table[:450], targets["multiclass"][:450])
    assert model.score(table[450:], targets["multiclass"][450:]) > 0.65
    np.testing.assert_allclose(model.raw_score(table).sum(1), 0, atol=1e-5)
    assert model.scorecard().to_frame().columns[-3:].tolist() == ["points_high", "points_low", "points_mid"]
    with pytest.raises(InputError, match="two classes"):
        model.scorecard(base_odds=10)
    both = ViaShapRegressor("scorecard").fit(table[:450], targets["targets"][:450])
    assert both.score(table[450:], targets["targets"][450:]) > 0.7


def test_rates_quantiles_hazards_and_intervals():
    rng, (table, years, rate) = np.random.default_rng(0), policies(4000)
    model = ViaShapRegressor("scorecard", loss="poisson").fit(table, rng.poisson(rate * years), exposure=years)
    assert np.abs(np.log(model.predict(table) / rate)).mean() < 0.08
    costs, new = 100 * rate * rng.exponential(size=(2, 4000))
    model = ViaShapRegressor("scorecard", loss=Quantile(0.9)).fit(table, costs)
    assert np.abs(np.log(model.predict(table) / (100 * rate * np.log(10)))).mean() < 0.1
    low, high = ViaShapRegressor("scorecard").fit(table, costs).predict_interval(table, 0.8).T
    assert ((low <= new) & (new <= high)).mean() == pytest.approx(0.8, abs=0.03)
    table, follow_up, log_hazard = patients(2000)
    assert np.std(ViaShapSurvival("scorecard").fit(table, follow_up).raw_score(table) - log_hazard) < 0.2


def test_weights_move_the_probabilities():
    for model, weight in (
        (ViaShapClassifier("scorecard"), 1 + 2.0 * y),
        (ViaShapClassifier("scorecard", oversample=True), None),
    ):
        shift = np.log(3 if weight is not None else (1 - y.mean()) / y.mean())
        plain = ViaShapClassifier("scorecard").fit(X, y).raw_score(X)
        assert np.mean(model.fit(X, y, weight).raw_score(X) - plain) == pytest.approx(shift, abs=0.15)


@pytest.mark.filterwarnings("ignore::viashap.notices.RepeatedRowsWarning")
def test_the_luck_of_a_few_subjects_earns_no_points():
    rng, subject = np.random.default_rng(0), np.arange(1600) % 80
    table = pd.DataFrame(rng.normal(size=(80, 3))[subject]).assign(dose=rng.normal(size=1600)).rename(columns=str)
    target = rng.normal(size=80)[subject] + 0.3 * table.dose + rng.normal(0, 0.3, 1600)
    together = ViaShapRegressor("scorecard").fit(table, target, groups=subject).feature_importances_
    assert not together[:3].any()
    assert together[3] == pytest.approx(0.3 * 0.8, rel=0.25)


def test_validation_rows_can_turn_pairs_down_and_a_callback_can_stop_the_fit():
    rng = np.random.default_rng(0)
    table, other = rng.normal(size=(2, 600, 2))
    assert pairs_of(ViaShapRegressor("scorecard").fit(table, table.prod(1), X_val=other, y_val=other.prod(1)))
    model = ViaShapRegressor("scorecard").fit(table, table.prod(1), X_val=other, y_val=-other.prod(1))
    assert not pairs_of(model)
    assert model.history_.val_loss.notna().all()
    assert model.fit(table, table[:, 0], callback=lambda record: record["epoch"] == 2).n_iter_ == 2
    with pytest.raises(InputError, match="keeps no checkpoint"):
        model.set_params(checkpoint="fit.checkpoint").fit(table, table[:, 0])


def test_a_table_that_is_too_wide_keeps_its_strongest_columns(monkeypatch):
    monkeypatch.setattr(screening, "_MOST_COLUMNS", 3)
    table = np.random.default_rng(0).normal(size=(400, 12))
    with pytest.warns(UserWarning, match="no points to the other 9"):
        model = ViaShapRegressor("scorecard").fit(table, table[:, [2, 7, 11]].sum(1))
    assert np.flatnonzero(model.feature_importances_).tolist() == [2, 7, 11]


@pytest.mark.filterwarnings("ignore::viashap.notices.ViaShapWarning")
@pytest.mark.parametrize(
    "cells",
    [[1.0] * 60, [np.nan] * 60, ["a"] * 60, [None] * 59 + ["a"], [1e300, -1e300] * 30, np.arange(60) * 1e-300,
     1.7e9 + np.arange(60) / 1000, [f"id{row}" for row in range(60)], pd.to_timedelta(np.arange(60), "h")],
)  # fmt: skip
@pytest.mark.parametrize("rows", [3, 60])
def test_awkward_columns_fit_print_and_export(cells, rows):
    table, labels = pd.DataFrame({"cell": cells})[-rows:], np.arange(rows) >= rows / 2
    model = ViaShapClassifier("scorecard").fit(table, labels)
    assert np.isfinite(expit(model.raw_score(table))).all()
    assert model.shape("cell").rows.sum() == rows
    assert "Scorecard of" in str(model.scorecard())
    assert "value_cell" in model.to_sql("t")
    found = model.counterfactual(table[:1], at_least=0.6)
    assert not len(found) or model.predict_proba(found)[:, 1].min() >= 0.6


@dataclass(frozen=True)
class ThreadRanks(Ranks):
    own: int = 0
    count: int = 2
    meeting: threading.Barrier = None
    items: list = None

    def gather(self, item):
        self.items[self.own] = item
        self.meeting.wait(60)
        items = list(self.items)
        self.meeting.wait(60)
        return items

    def add_up(self, array):
        return sum(self.gather(array))


def test_ranks_with_a_share_of_the_rows_each_find_the_model_of_all():
    problem = problem_of(ViaShapClassifier("scorecard", random_state=0), as_table(X), y)
    meeting, items, sample = threading.Barrier(2), [None, None], problem.sample

    def fit(rank):
        rows = slice(3, None) if rank else slice(3)
        own = sample.take(rows)
        run = replace(problem.run, ranks=ThreadRanks(rank, 2, meeting, items))
        return fit_scorecard(replace(problem, rank_share=own, run=run)).model.scores(as_table(X))

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fit, [0, 1])
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, fit_scorecard(problem).model.scores(as_table(X)), atol=1e-4)
