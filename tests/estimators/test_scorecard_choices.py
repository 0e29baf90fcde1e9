"""What the owner of a card decides: its columns, its bins, its pairs, its special codes and its offset."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

from tests.estimators.loans import ODD_LEVELS, loans
from tests.estimators.test_scorecard_evidence import lines_of, tables_of
from viashap import Scorecard, ViaShapClassifier, ViaShapRegressor, load
from viashap.notices import InputError

X, y, _ = loans(2000, seed=2)


def fitted(settings, **params):
    return ViaShapClassifier(settings, time_column=None, random_state=0, **params).fit(X, y)


def ranges_of(model, column):
    return [label.removesuffix(", (missing)") for label in lines_of(model, column).bin]


def test_the_most_columns_are_the_strongest_and_pairs_stay_among_them():
    assert tables_of(fitted(Scorecard(columns=2))) == {("age",), ("debt",), ("age", "debt")}


def test_given_cuts_and_groups_are_the_bins_whatever_the_evidence(tmp_path):
    cuts = {"age": [50, 25, 35], "noise": [-np.inf, 0, 99], "opened": ["2020-01-01"], "home": [ODD_LEVELS[3:], "rent"]}
    fitted(Scorecard(cuts=cuts, bins=2, min_bin_share=0.3)).save(tmp_path / "card.viashap")
    model = load(tmp_path / "card.viashap")
    assert ranges_of(model, "age") == ["< 25", "25 to < 35", "35 to < 50", "≥ 50"]
    assert lines_of(model, "age").rows.tolist() == np.bincount(np.digitize(X.age, [25, 35, 50])).tolist()
    assert ranges_of(model, "noise") == ["< 0", "≥ 0"]
    assert ranges_of(model, "opened") == ["< 2020-01-01", "≥ 2020-01-01"]
    groups = [", ".join(sorted(own)) for own in (ODD_LEVELS[3:], ["rent"], ODD_LEVELS[1:3])]
    assert ranges_of(model, "home") == [*groups, "(any other)"]


def test_given_bins_stay_apart_where_an_order_gives_them_equal_points():
    model = fitted(Scorecard(cuts={"dependents": [1, 2, 3, 4, 5]}, pairs=0), monotonic_cst={"dependents": 1})
    points = lines_of(model, "dependents").points
    assert len(points) == 6
    assert points.is_monotonic_decreasing
    assert np.abs(np.diff(points)).min() < 1e-4


def test_named_pairs_are_the_only_ones_whatever_the_evidence():
    pairs = {each for each in tables_of(fitted(Scorecard(pairs=[("noise", "income"), ("age", 2)]))) if len(each) == 2}
    assert pairs == {("income", "noise"), ("age", "debt")}


def test_pairs_keep_to_the_sets_that_may_interact():
    model = fitted("scorecard", interaction_cst=[["age", "income"], ["debt"], ["dependents", "home"]])
    assert {each for each in tables_of(model) if len(each) == 2} == {("dependents", "home")}


def test_no_bin_has_less_than_the_least_share():
    card = fitted(Scorecard(min_bin_share=0.22)).scorecard()
    lines = card.to_frame().dropna(subset="rows")
    assert lines[~lines.bin.str.startswith("(")].rows.min() >= 0.22 * len(X)
    (pair,) = (each for each in card.sections() if each.columns == ("age", "debt"))
    assert min(X.debt.between(own.low, own.high, "left").mean() for own in pair.bins[1]) >= 0.22


@pytest.mark.parametrize(
    ("settings", "params", "words"),
    [
        ({"columns": 0}, {}, "columns must be a whole number"),
        ({"cuts": [25]}, {}, "cuts must map columns to lists"),
        ({"cuts": {"height": [1]}}, {}, "'height', which is not a column"),
        ({"cuts": {"age": ["old"]}}, {}, "cannot be cut at 'old'"),
        ({"cuts": {"age": [[1, 2]]}}, {}, "holds numbers"),
        ({"cuts": {"age": [np.nan]}}, {}, "missing cut point"),
        ({"cuts": {"home": [["boat"]]}}, {}, "has none of the levels 'boat'"),
        ({"cuts": {"home": [["rent"], ["rent", "=1+1"]]}}, {}, "'rent' in two groups"),
        ({"cuts": {"noise": [0]}}, {"offset_column": "noise"}, "is the offset"),
        ({"pairs": ["age", "debt"]}, {}, "list of pairs"),
        ({"pairs": [("age", "age")]}, {}, "with itself"),
        ({"pairs": [("age", "debt")], "columns": 1}, {}, "allows only 1"),
        ({"pairs": [("age", "debt")]}, {"monotonic_cst": {"debt": 1}}, "is monotone"),
        ({"pairs": [("age", "debt")]}, {"interaction_cst": "no_interactions"}, "may not interact"),
        ({"min_bin_share": 5}, {}, "share from 0 to 0.5"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(settings, params, words):
    with pytest.raises(InputError, match=words):
        ViaShapClassifier(Scorecard(**settings), time_column=None, **params).fit(X[:100], y[:100])


@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_each_special_code_has_a_line_of_its_own_outside_the_order(missing_share):
    rng = np.random.default_rng(0)
    kind = rng.choice(4, 3000, p=[0.8 - missing_share, 0.1, 0.1, missing_share])
    months = np.choose(kind, [rng.integers(0, 120, 3000), -9, 999, np.nan])
    truth = np.choose(kind, [-months / 50, -3, 2, 1])
    table = pd.DataFrame({"months": months})
    model = ViaShapRegressor("scorecard", monotonic_cst={"months": -1}, special_codes={"months": [-9, 999]})
    target = truth + rng.normal(size=3000)
    lines = lines_of(model.fit(table, target), "months").set_index("bin")
    assert np.abs(model.predict(table) - truth).mean() < 0.1
    assert lines.rows.sum() == 3000
    for number, label in enumerate(["-9 (code)", "999 (code)", "(missing)"][: kind.max()], 1):
        assert lines.rows[label] == (kind == number).sum()
        assert lines["mean"][label] == pytest.approx(target[kind == number].mean(), abs=1e-5)
        by_card = model.scorecard().constant + lines.points[label]
        assert model.predict(table[kind == number][:1])[0] == pytest.approx(by_card)


def test_a_tariff_on_given_cuts_with_an_offset_is_the_glm():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 90, 6000), "area": rng.choice(list("ABC"), 6000)})
    table["old"] = rng.normal(-1, 0.4, 6000) - table.age / 100
    years = rng.uniform(0.2, 1, 6000)
    claims = rng.poisson(years * np.exp(table.old + 0.6 * (table.age < 25) + 0.03 * (table.area == "B")))
    model = ViaShapRegressor(Scorecard(cuts={"age": [25, 40, 70]}, pairs=0), loss="poisson", offset_column="old")
    model.fit(table, claims, exposure=years)

    dummies = pd.get_dummies(table[["area"]].assign(age=np.digitize(table.age, [25, 40, 70]).astype(str)))
    expected = years * np.exp(table.old)
    glm = PoissonRegressor(alpha=1e-9, tol=1e-10, max_iter=1000).fit(dummies, claims / expected, expected)
    far = table.assign(old=table.old + 1)
    np.testing.assert_allclose(model.predict(far, exposure=1), glm.predict(dummies) * np.exp(far.old), rtol=1e-3)

    lines = model.scorecard().to_frame()
    assert lines.iloc[-1][["column", "bin", "points"]].tolist() == ["old", "(each unit)", pytest.approx(1)]
    area = lines_of(model, "area")[:3]
    np.testing.assert_allclose(area.exposure, pd.Series(years).groupby(table.area).sum(), rtol=1e-6)
    np.testing.assert_allclose(area.claims, pd.Series(claims).groupby(table.area).sum(), rtol=1e-6)
    np.testing.assert_allclose(area.multiplier / area.multiplier.iloc[0], np.exp(glm.coef_[:3] - glm.coef_[0]), 1e-3)
    assert "It also adds its old, times 1." in str(model.scorecard())
