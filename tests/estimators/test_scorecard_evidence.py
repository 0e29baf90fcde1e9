"""A card holds only what the rows support."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from viashap import Scorecard, ViaShapClassifier, ViaShapRegressor


def tables_of(model):
    return {each.columns for each in model.scorecard().sections()}


def lines_of(model, column):
    lines = model.scorecard().to_frame()
    return lines[(lines.column == column) & lines.other_column.isna()]


def normal(rng, rows, names):
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))


def test_a_target_of_noise_gets_an_empty_card_that_predicts_its_rate():
    sizes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = normal(rng, 1500, "abcdefghijkl").assign(region=rng.choice(list("stuvwxyz"), 1500))
        y = rng.random(1500) < 0.05
        model = ViaShapClassifier("scorecard", random_state=0).fit(X, y)
        sizes.append(len(tables_of(model)))
        if not sizes[-1]:
            np.testing.assert_allclose(model.predict_proba(X)[:, 1], y.mean(), rtol=1e-3)
            assert not model.explain(X[:5]).values.any()
            assert str(model.scorecard()).startswith("Scorecard of 0 columns and 0 pairs")
    assert sizes.count(0) >= 4


def test_idle_columns_and_pairs_stay_out_and_straight_effects_do_not_zigzag():
    rng = np.random.default_rng(0)
    X = normal(rng, 3000, "abcdefghij")
    model = ViaShapClassifier("scorecard").fit(X, rng.logistic(size=3000) < X.a + X.b / 2 + X.c / 3 - 2)
    assert tables_of(model) == {("a",), ("b",), ("c",)}
    for name in "abc":
        assert lines_of(model, name).points.is_monotonic_decreasing


def test_idle_columns_stay_out_beside_one_that_explains_nearly_everything():
    rng = np.random.default_rng(0)
    X = normal(rng, 1000, "abcdefghijklmnopqrst")
    y = 10 * (X.a > 0) + X.b + rng.normal(size=1000)
    assert tables_of(ViaShapRegressor("scorecard").fit(X, y)) == {("a",), ("b",)}


def test_of_columns_that_say_the_same_one_is_kept():
    rng = np.random.default_rng(0)
    X = normal(rng, 4000, "ab").assign(home=rng.choice(["own", "rent", "other"], 4000))
    y = 3 * X.a + X.b + (X.home == "rent") + rng.normal(size=4000) / 2
    X = X.assign(exp_a=np.exp(X.a), minus_b=(-12 * X.b).round(), tenure=X.home.str.upper())
    kept = tables_of(ViaShapRegressor("scorecard").fit(X, y))
    assert len(kept) == 3
    assert all(kept & {(one,), (other,)} for one, other in [("a", "exp_a"), ("b", "minus_b"), ("home", "tenure")])


@pytest.mark.parametrize("monotonic_cst", [None, {"grade": 1}])
def test_an_ordered_category_pools_only_neighbours(monotonic_cst):
    rng = np.random.default_rng(0)
    grades = [f"{letter}{number}" for letter in "GFEDCBA" for number in range(1, 6)]  # not the alphabet's order
    codes = np.minimum(rng.geometric(0.08, 3000) - 1, 34)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, grades, ordered=True)})
    model = ViaShapClassifier("scorecard", monotonic_cst=monotonic_cst).fit(X, rng.logistic(size=3000) < codes / 12 - 3)
    bins = [[grades.index(level) for level in label.split(", ")] for label in lines_of(model, "grade").bin[:-1]]
    assert 3 <= len(bins) < 20
    assert [code for own in bins for code in sorted(own)] == list(range(35))


def test_a_date_keeps_its_weekday_and_its_hour():
    rng = np.random.default_rng(0)
    when = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 24 * 300, 2500), "h"))
    truth = 5.0 * (when.dt.day_of_week >= 5) + 3 * when.dt.hour.between(9, 16)
    X = pd.DataFrame({"when": when})
    model = ViaShapRegressor("scorecard", time_column=None).fit(X, truth + rng.normal(size=2500))
    assert np.abs(model.predict(X + pd.Timedelta(weeks=20)) - truth).mean() < 0.1
    assert lines_of(model, "when (weekday)").bin.iloc[-1].endswith("Sun")
    assert "09:00 to <" in " ".join(lines_of(model, "when (hour)").bin)
    assert "No points" not in str(model.scorecard())


@pytest.mark.filterwarnings("ignore::viashap.notices.UnseenCellsWarning")
def test_a_new_level_gets_the_mean_of_the_known_ones_in_a_pair_too():
    rng = np.random.default_rng(0)
    X = normal(rng, 1500, "a").assign(home=rng.choice(["own", "rent", "other"], 1500, p=[0.7, 0.2, 0.1]))
    model = ViaShapRegressor("scorecard").fit(X, (2 + X.a) * (X.home == "rent") + rng.normal(size=1500))
    assert ("a", "home") in tables_of(model)
    shares = X.home.value_counts(normalize=True)
    mean = sum(share * model.predict(X.assign(home=level)) for level, share in shares.items())
    np.testing.assert_allclose(model.predict(X.assign(home="boat")), mean, atol=1e-5)


@pytest.mark.parametrize("fitted_as", ["float32", "float64"])
def test_a_float32_cell_stays_in_its_bin(fitted_as):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"ltv": rng.integers(1, 10, 2000) / 10})
    y = rng.logistic(size=2000) < 8 * (X.ltv - 0.5)
    for settings in Scorecard(), Scorecard(cuts={"ltv": [0.3, 0.7, 0.9]}):
        model = ViaShapClassifier(settings).fit(X.astype(fitted_as), y)
        np.testing.assert_allclose(model.raw_score(X.astype("float32")), model.raw_score(X), atol=1e-6)
    assert lines_of(model, "ltv").bin.iloc[2].startswith("0.7 to < 0.9")


def test_a_table_of_counts_gets_what_a_glm_gives():
    cells = pd.DataFrame([(grade, term) for grade in "ABC" for term in (12, 36)], columns=["grade", "term"])
    bad = np.array([60, 135, 135, 250, 310, 410])
    X = pd.concat([cells, cells])
    y = np.repeat([0, 1], 6)
    counts = np.append(500 - bad, bad)
    model = ViaShapClassifier("scorecard").fit(X, y, sample_weight=counts)
    dummies = pd.get_dummies(X.astype(str), drop_first=True)
    glm = LogisticRegression(C=1e9, tol=1e-10).fit(dummies, y, counts)
    np.testing.assert_allclose(model.predict_proba(X), glm.predict_proba(dummies), atol=1e-3)
    assert lines_of(model, "grade").rows.tolist() == [1000, 1000, 1000, 0]
    np.testing.assert_allclose(lines_of(model, "grade").bad_rate[:3], [0.195, 0.385, 0.72])


def test_a_column_that_only_a_rare_one_of_many_classes_needs_is_kept():
    rng = np.random.default_rng(0)
    X = normal(rng, 1200, "ab")
    y = np.where(X.a > 1.8, 19, rng.integers(0, 19, 1200))
    assert tables_of(ViaShapClassifier("scorecard").fit(X, y)) == {("a",)}
