"""`updated` moves a model as far as new rows justify, and no further."""

import numpy as np
import pandas as pd
import pytest

from tests.estimators.tiny import assert_same_model, regressor
from viashap import Exact, InputError, ViaShapClassifier, ViaShapRegressor, load
from viashap.fitting.compaction import compact
from viashap.fitting.update.regrid import Regrid
from viashap.terms.pair_tables import PairTables

pytestmark = pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")


def rows(seed, years=(2010, 2020), shops="abc", count=900):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"year": rng.integers(*years, count), "price": rng.normal(size=count)})
    X["shop"] = rng.choice(list(shops), count)
    truth = (X.year - 2010) / 5 + np.tanh(X.price) * (1 + (X.shop == "a")) + 3 * (X.shop == "d")
    return X, truth + rng.normal(0, 0.5, count), truth


@pytest.fixture(scope="module")
def model():
    X, y, _ = rows(0)
    return ViaShapRegressor(Exact(members=3), time_column="year", max_epochs=12, random_state=0).fit(X, y)


def test_rows_that_say_nothing_new_leave_the_scores_nearly_alone(model):
    X, y, truth = rows(1)
    before = model.predict(X)
    same = before + y - truth
    assert np.abs(model.updated(X, same).predict(X) - before).mean() < 0.03
    np.testing.assert_array_equal(model.predict(X), before)


def test_a_new_level_and_a_step_are_learned_and_the_file_records_it(model, tmp_path):
    X, y, _ = rows(2, (2020, 2023), "abcd")
    updated = model.updated(X, y + 1)
    later, _, truth = rows(3, (2022, 2024), "abcd")
    assert (
        (updated.predict(later) - truth - 1).abs().mean() < 0.35 < 1 < (model.predict(later) - truth - 1).abs().mean()
    )
    assert "d" in updated.shape("shop").cell.tolist()
    assert updated.audit(later[:5]).passed
    updated.save(tmp_path / "m")
    assert_same_model(updated, load(tmp_path / "m"), later)
    record = load(tmp_path / "m").model_.record
    assert record.rows == 1800 and "900 new rows" in record.updates[0]


def test_a_wider_grid_changes_no_score(model):
    exact = model.model_
    X, _, _ = rows(4, (2005, 2026))
    numbers = exact.encoder.expand(exact.encoder.read(exact.encoder.align(X.assign(price=1.3 * X.price))))
    regrid = Regrid.of(exact.grid, np.array([0, 0, 6]), numbers, np.ones(3, dtype=bool))
    assert (regrid.new.sizes > regrid.old.sizes).all()
    keys = np.arange(25)
    pairs = PairTables.of(np.array([[2, 2]]), exact.grid, keys, np.sin(keys)[:, None])
    with_new_level = numbers.copy()
    with_new_level[::5, 2], numbers[::5, 2] = 5, 0
    for term in (*exact.terms, pairs):
        old, new = np.zeros((2, len(X), 1))
        term.add_scores(regrid.old.cells(regrid.old.open_places(numbers, np.arange(2))), old)
        for wider in regrid.terms(term):
            wider.check(regrid.new, 1)
            wider.add_scores(regrid.new.cells(regrid.new.open_places(with_new_level, np.arange(2))), new)
        # A line's curved end becomes straight pieces.
        np.testing.assert_allclose(new, old, atol=0.05 if term.kind == "line_ends" else 1e-4)


@pytest.mark.filterwarnings("ignore::viashap.ViaShapWarning")
def test_constraints_edits_and_the_reference_stay():
    X, y, _ = rows(0)
    model = ViaShapRegressor(Exact(effort="quick"), monotonic_cst={"price": 1}, random_state=0).fit(X, y)
    model = model.edit("shop", effect={"a": 0.0, "b": 0.0, "c": 2.0}).set_reference(X[:1])
    X, y, _ = rows(5)
    updated = model.updated(X, y - 3 * X.price + X.year % 2)
    assert (np.diff(updated.predict(X[:1].loc[[0] * 50].assign(price=np.linspace(-9, 9, 50)))) >= -1e-9).all()
    gaps = [each.predict(X.assign(shop="c")) - each.predict(X.assign(shop="b")) for each in (model, updated)]
    np.testing.assert_allclose(*gaps, atol=1e-4)
    assert np.corrcoef(updated.predict(X) - model.predict(X), X.year % 2)[0, 1] > 0.5
    pd.testing.assert_frame_equal(updated.edits_, model.edits_)
    assert updated.explain(X).base_name == "the reference row"


def test_a_model_does_not_grow_without_bound(monkeypatch):
    monkeypatch.setattr(compact, "_MOST_UPDATED_TREES", 150)
    model = ViaShapRegressor(Exact(members=2, effort="quick"), random_state=0).fit(*rows(0)[:2])
    for seed in range(4):
        X, y, truth = rows(seed)
        wave = np.sin((2 + seed) * X.price)
        model = model.updated(X, y + wave)
        assert (model.predict(X) - truth - wave).abs().mean() < 0.3
        assert sum(len(term.leaves) for term in model.model_.terms if term.kind == "trees" and term.depth == 5) < 400


def test_an_update_on_one_season_does_not_forget_the_others(monkeypatch):
    monkeypatch.setattr(compact, "_MOST_UPDATED_TREES", 20)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"week": rng.integers(52, size=4000), "price": rng.normal(size=4000)})
    truth = np.sin(X.week / 4) * np.sign(X.price)
    y = truth + rng.normal(0, 0.2, 4000)
    model = ViaShapRegressor(Exact(members=2, effort="quick"), time_column=None, random_state=0).fit(X, y)
    is_new = X.week < 8
    change = model.updated(X[is_new], y[is_new] + 1).predict(X) - model.predict(X)
    assert change[~is_new].std() < 0.05


def test_a_scorecard_keeps_its_bins_and_its_whole_points_and_counts_the_new_rows(tmp_path):
    X, y, _ = rows(0, count=2000)
    card = ViaShapClassifier("scorecard", random_state=0).fit(X, y > 1).with_whole_points(good=False)
    X, y, _ = rows(6, shops="abcd", count=2000)
    updated = card.updated(X, y > 1)
    before, after = (each.scorecard(good=False).to_frame() for each in (card, updated))
    assert after[after.column == "price"].bin.tolist() == before[before.column == "price"].bin.tolist()
    assert after[after.column == "shop"].rows.sum() == pytest.approx(4000)
    assert (after.points % 1 == 0).all()
    is_new = X.shop == "d"
    assert updated.score(X[is_new], y[is_new] > 1) > 0.9 > 0.7 > card.score(X[is_new], y[is_new] > 1)
    updated.save(tmp_path / "m")
    assert_same_model(updated, load(tmp_path / "m"), X)


def test_a_learned_backbone_is_refused():
    X, y, _ = rows(0, count=100)
    with pytest.raises(InputError, match="needs backbone='exact'"):
        regressor("mlp").fit(X, y).updated(X, y)
