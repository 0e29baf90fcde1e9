import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from tests.estimators import tiny
from tests.estimators.loans import ODD_LEVELS, ZIGZAG, full_model, loans, scorecard, swept
from viashap import ViaShapClassifier, ViaShapRegressor, load
from viashap.notices import InputError
from viashap.terms.line import LineEnds

X, y, _ = loans()
both_models = pytest.mark.parametrize("fitted", [scorecard, full_model])
pytestmark = pytest.mark.filterwarnings("ignore:The edit corrects the mean effect")


@both_models
def test_a_shape_is_the_mean_score_over_independent_columns(fitted):
    model = fitted()
    rows = X if fitted is scorecard else loans(1500)[0]
    shape, rng = model.shape("dependents"), np.random.default_rng(0)
    shuffled = pd.DataFrame({name: rng.permutation(cells.to_numpy()) for name, cells in rows.items()})
    means = swept(model, shuffled, "dependents", shape.cell).mean(1)
    assert shape.rows.tolist() == rows.dependents.value_counts().sort_index().tolist()
    np.testing.assert_allclose(shape.effect, means - np.average(means, weights=shape.rows), atol=0.03)
    assert ((shape.low <= shape.effect) & (shape.effect <= shape.high) & (shape.low < shape.high)).all()


def test_a_scorecards_shape_has_its_bins_its_levels_and_its_missing_cells():
    assert np.corrcoef(scorecard().shape("dependents").effect, ZIGZAG)[0, 1] > 0.7
    income = scorecard().shape("income")
    assert income.rows.tolist() == [
        *np.histogram(X.income.dropna(), [*income.cell[:-1], np.inf])[0],
        X.income.isna().sum(),
    ]
    assert income.bin.iloc[-1] == "(missing)"
    assert scorecard().shape("home").set_index("cell").rows.to_dict() == X.home.value_counts().to_dict()
    np.testing.assert_array_equal(scorecard().shape("age", output=0).effect, -scorecard().shape("age").effect)


@both_models
@pytest.mark.parametrize("column", ["income", "home", "opened"])
def test_the_plot_draws_each_effect(fitted, column):
    shape, ax = fitted().shape(column), Figure().add_subplot()
    assert shape.plot(ax) is ax
    assert set(shape.effect) <= {height for line in ax.lines for height in line.get_ydata()}
    assert len(ax.patches) == len(shape)
    assert ("spaced by rank" in ax.get_xlabel()) == (column != "home")


@both_models
def test_a_monotone_edit_is_the_nearest_shape_in_order_and_leaves_the_others(fitted, tmp_path):
    model = fitted()
    before, scores = model.shape("dependents"), model.raw_score(X)
    model.edit("dependents", monotone=1, note="Policy 4.2").save(tmp_path / "edited.viashap")
    edited = load(tmp_path / "edited.viashap")
    # The nearest rising shape has a known formula: the greatest, over the starts, of the least mean over the ends.
    means = [
        [np.average(before.effect[a : b + 1], weights=before.rows[a : b + 1]) if a <= b else 0 for b in range(6)]
        for a in range(6)
    ]
    nearest = [max(min(means[a][at:]) for a in range(at + 1)) for at in range(6)]
    assert np.diff(before.effect).min() < -0.05
    assert edited.shape("dependents").effect.is_monotonic_increasing
    np.testing.assert_allclose(edited.shape("dependents").effect, nearest, atol=1e-5)
    np.testing.assert_allclose(edited.shape("home").effect, model.shape("home").effect, atol=1e-5)
    assert edited.edits_[["column", "note"]].to_numpy().tolist() == [["dependents", "Policy 4.2"]]
    assert edited.audit(X[:3]).to_frame().cosine.min() > 0.999
    np.testing.assert_array_equal(model.raw_score(X), scores)
    np.testing.assert_array_equal(edited.model_.before_edit(0).scores(model._read(X)[1])[:, 0], scores)


def test_on_a_scorecard_edits_hold_in_every_row_and_outlast_later_ones():
    rows, order = X[:300], [*ODD_LEVELS[1:], "rent"]
    sweeps = {"dependents": range(8), "debt": np.linspace(0, 1, 30), "age": range(85, 15, -2), "home": order}
    assert np.diff(swept(scorecard().edit("age", monotone=-1), rows, "dependents", range(6)), axis=0).min() < -1
    model = scorecard()
    for done, (column, monotone) in enumerate(zip(sweeps, [1, 1, -1, order], strict=True), 1):
        model = model.edit(column, monotone=monotone)
        for name in list(sweeps)[:done]:
            assert np.diff(swept(model, rows, name, sweeps[name]), axis=0).min() > -1e-12
    assert np.ptp(np.diff(swept(scorecard().edit("debt", monotone=1), rows, "debt", [0.1, 0.6]), axis=0)) > 0.5


@both_models
def test_an_effect_set_by_hand_is_the_one_that_the_shape_then_shows(fitted):
    before = fitted().shape("dependents").effect.to_numpy()
    edited = fitted().edit("dependents", effect={1: 0.25}).edit("dependents", effect={"4": -2})
    np.testing.assert_allclose(
        edited.shape("dependents").effect, [before[0], 0.25, *before[2:4], -2, before[5]], atol=1e-5
    )
    assert edited.feature_importances_[3] > fitted().feature_importances_[3]
    if fitted is scorecard:
        np.testing.assert_allclose(np.diff(swept(edited, X, "dependents", [1, 4]), axis=0), -2.25, atol=1e-6)
    assert fitted().edit("income", effect={None: 0}).shape("income").effect.iloc[-1] == pytest.approx(0, abs=1e-6)


def test_effects_are_in_the_units_of_the_score(customers):
    table, targets = customers
    model = ViaShapRegressor("scorecard").fit(table, targets["targets"])
    with pytest.raises(InputError, match="Name one of 'spend', 'visits'"):
        model.edit("plan", effect={"pro": 80})
    edited = model.edit("plan", effect={"pro": 80, "plus": 30}, output="spend")
    np.testing.assert_allclose(np.diff(swept(edited, table, "plan", ["plus", "pro"])[..., 0], axis=0), 50, rtol=1e-5)
    np.testing.assert_allclose(edited.predict(table)[:, 1], model.predict(table)[:, 1], atol=1e-5)
    assert model.shape("plan").output.tolist() == ["spend"] * 3 + ["visits"] * 3
    assert len(model.shape("plan").plot().get_legend().get_texts()) == 2


@pytest.mark.parametrize("backbone", ["scorecard", tiny.classifier().backbone], ids=["scorecard", "exact"])
def test_an_edit_of_one_class_leaves_the_values_summing_to_zero_over_the_classes(backbone):
    rows = X[["age", "debt", "home"]][:1500]
    labels = np.digitize((rows.debt - 0.3) * np.where(rows.home == "rent", 1, -1), [-0.1, 0.1])
    model = ViaShapClassifier(backbone, max_epochs=3, random_state=0).fit(rows, labels)
    edited = model.edit("home", effect={"rent": 0.7}, output=2)
    np.testing.assert_allclose(edited.explain(rows).values.sum(2), 0, atol=1e-4)
    assert edited.shape("home", output=2).set_index("cell").effect["rent"] == pytest.approx(0.7, abs=1e-5)


def test_an_edit_ends_the_line_that_went_on_past_the_training_range():
    model = copy.copy(full_model())
    slopes = np.full((2, 1), -3.0)
    line = LineEnds(np.array([X.columns.get_loc("age"), X.columns.get_loc("debt")]), slopes, slopes, np.zeros(2))
    model.model_ = replace(model.model_, terms=(*model.model_.terms, line))
    edited = model.edit("age", monotone=1).edit("age", monotone=1)
    far = X.age.max() + np.array([5, 25])
    assert np.diff(swept(model, X[:5], "age", far), axis=0).max() < -0.5
    np.testing.assert_allclose(np.diff(swept(edited, X[:5], "age", far), axis=0), 0, atol=1e-9)
    assert np.diff(swept(edited, X[:5], "debt", X.debt.max() * np.array([1.2, 1.6])), axis=0).max() < -0.5


@pytest.mark.parametrize("backbone", ["scorecard", tiny.classifier().backbone], ids=["scorecard", "exact"])
def test_special_codes_have_their_own_lines_and_no_edit_of_other_cells_moves_them(backbone):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"months": rng.choice([-9, 0, 1, 2, 3, 999, np.nan], 1400), "debt": rng.random(1400)})
    target = rows.months.map({-9: 4, 0: 0, 1: 2, 2: 1, 3: 3, 999: -2}).fillna(1) + rows.debt
    model = ViaShapRegressor(backbone, special_codes={"months": [-9, 999]}, max_epochs=5, random_state=0)
    before = model.fit(rows, target).shape("months")
    np.testing.assert_array_equal(before.cell, [0, 1, 2, 3, -9, 999, np.nan])
    assert before.rows.tolist() == rows.months.value_counts(dropna=False)[before.cell].tolist()

    after = model.edit("months", monotone=1).edit("months", effect={None: 5, 999: 0.5}).shape("months").effect
    assert after[:4].is_monotonic_increasing and not before.effect[:4].is_monotonic_increasing
    np.testing.assert_allclose(after[4:], [before.effect[4], 0.5, 5], atol=1e-4)


def test_a_card_of_whole_points_stays_whole_after_an_edit():
    edited = scorecard().with_whole_points().edit("dependents", effect={1: 0.123})
    assert (edited.scorecard().points(X) % 1 == 0).all()
    assert edited.shape("dependents").effect[1] == pytest.approx(0.123, abs=0.02)


def test_an_offset_cannot_be_edited():
    rows = X[["age", "debt"]][:200]
    with pytest.raises(InputError, match="'debt' is the offset"):
        tiny.regressor(offset_column="debt").fit(rows, rows.age + rows.debt).edit("debt", monotone=-1)


def test_the_full_model_says_that_it_corrects_only_the_mean():
    with pytest.warns(UserWarning, match="corrects the mean effect of 'has_card'"):
        assert "mean" in full_model().edit("has_card", monotone=1).edits_.change[0]


@pytest.mark.parametrize(
    ("column", "arguments", "message"),
    [
        ("wage", {"monotone": 1}, "not a column"),
        ("age", {}, "either monotone or effect"),
        ("age", {"monotone": 2}, "must be 1 or -1"),
        ("home", {"monotone": 1}, "no order that the model knows"),
        ("home", {"effect": {"boat": 1}}, "'boat', which is not a cell"),
        ("age", {"effect": {"old": 1}}, "'old', which is not a cell"),
        ("age", {"effect": {None: 1}}, "None, which is not a cell"),
        ("age", {"effect": {30: np.nan}}, "finite number"),
        ("age", {"effect": {100: 1, 101: 2}}, "shares its bin"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(column, arguments, message):
    with pytest.raises(InputError, match=message):
        scorecard().edit(column, **arguments)


def test_other_models_are_pointed_to_one_that_can():
    with pytest.raises(InputError, match="needs backbone='exact' or 'scorecard'"):
        tiny.classifier("mlp", max_epochs=1).fit(X[:40], y[:40]).shape("age")
    with pytest.raises(InputError, match="backbone='scorecard'"):
        full_model().scorecard()
    with pytest.raises(AttributeError, match="not fitted"):
        ViaShapClassifier().shape("age")
