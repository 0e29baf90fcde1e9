"""Dates, free text and very many levels: what is learned from them, and that each stays one exact player."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.estimators.made_up import FILLERS, ZONE, calls
from tests.estimators.test_onnx_export import assert_same
from tests.estimators.test_values import assert_exact, true_values
from tests.estimators.tiny import assert_same_model, classifier, regressor
from viashap import (
    ColumnWarning,
    Exact,
    InputError,
    Quantile,
    ViaShapClassifier,
    ViaShapRegressor,
    ViaShapSurvival,
    load,
)
from viashap.terms.pair_tables import PairTables

pytestmark = pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")


@pytest.fixture(scope="module")
def data():
    return calls(4000, 0)


@pytest.fixture(scope="module")
def later():
    return calls(600, 1, "2031-01-01")


@pytest.fixture(scope="module")
def fitted(data):
    model = ViaShapRegressor(Exact(members=1), max_epochs=8, random_state=0).fit(*data[:2])
    assert [each.kind for each in model.model_.encoder.expansions] == ["calendar", "lexicon", "level_scores"]
    assert any(isinstance(term, PairTables) for term in model.model_.terms)
    return model


@pytest.mark.parametrize(
    ("part", "columns"), [("when", ["when"]), ("note", ["note"]), ("street", ["street"]), ("pair", ["shop", "agent"])]
)
def test_each_column_gets_its_true_effect_on_rows_of_later_years(fitted, later, part, columns):
    X, _, parts = later
    values = fitted.explain(X).to_frame()[columns].sum(axis=1)
    assert np.corrcoef(values, parts[part])[0, 1] > 0.75


def test_values_are_those_of_enumeration_over_raw_cells(fitted, later):
    X = later[0][:8]
    assert_exact(fitted.explain(X, reference="baseline").values, true_values(fitted, X, fitted.baseline_))
    assert_exact(fitted.explain(X, reference=later[0][49:53]).values, true_values(fitted, X, later[0][49:53]))


def test_the_population_draws_a_columns_parts_together():
    days = pd.to_datetime(["2020-01-04 09:00", "2020-01-06 18:00", "2020-06-07 09:00", "2022-01-03 12:00"])
    notes = ["very bad day", "good day", "bad news today"]
    population = pd.DataFrame(
        [(day, note, x) for day in days for note in notes for x in (0.0, 1.0)], columns=["when", "note", "x"]
    )
    X = pd.concat([population] * 12, ignore_index=True)
    y = (X.when.dt.day_of_week - X.when.dt.hour / 4) * (X.x + X.note.str.contains("bad")) + np.sin(np.arange(len(X)))
    model = regressor(text_features=["note"], max_epochs=5).fit(X, y)
    assert len(model.model_.owners) > 5
    assert_exact(model.explain(X[:24:5], reference="population").values, true_values(model, X[:24:5], population))


@pytest.mark.parametrize("reference", ["baseline", "population"])
def test_the_audit_passes(fitted, later, reference):
    assert copy.copy(fitted).set_reference(reference).audit(later[0][1:3], max_coalitions=8000).cosine.min() > 0.99


def test_the_baseline_is_neutral(fitted, data):
    values = fitted.explain(data[0], "baseline").values[:, :3]  # of the columns that are independent
    assert (np.abs(values.mean(0)) < 0.1 * values.std(0)).all()


def test_one_moment_scores_the_same_in_any_zone(fitted, later):
    X = later[0]
    np.testing.assert_array_equal(fitted.predict(X), fitted.predict(X.assign(when=X.when.dt.tz_convert("Asia/Tokyo"))))


def test_a_time_with_no_zone_is_on_the_models_clock(fitted, later):
    X = later[0]
    local = X.when.dt.tz_localize(None)
    for cells in local, local.astype(str), local.astype("timestamp[us][pyarrow]"):
        np.testing.assert_array_equal(fitted.predict(X.assign(when=cells)), fitted.predict(X))


@pytest.mark.parametrize("pair", [("HER2+", "HER2-"), (":)", ":("), ("ER+/PR−", "ER+/PR+"), ("+", "-"), ("<5", ">5")])
def test_signs_count_in_python_and_in_onnx(pair, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    notes = [" ".join(rng.permutation([*rng.choice(FILLERS, 4), pair[label] + rng.choice(["", ","])])) for label in y]
    X = pd.DataFrame({"note": notes})
    model = classifier(backbone__effort="quick").fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.95
    if pair[0] == "ER+/PR−":
        model.to_onnx(tmp_path / "m.onnx")
        assert_same(model, tmp_path / "m.onnx", pd.DataFrame({"note": [*notes[:20], "er⁺/pr–!", "pr?", "PR＋"]}))


def test_new_text_is_scored_by_the_words_that_it_shares(fitted, later):
    notes = [
        "FURIOUS, really",
        "furiously",
        "zzz qqq",
        "so delighted!",
        "客户投诉了",
        "D\u00c9LIGHTED",
        "de\u0301lighted",
    ]
    X = later[0].iloc[[1] * len(notes)].assign(note=notes)
    furious, furiously, unknown, delighted, complaint, *accented = fitted.explain(X, "baseline").to_frame().note
    assert max(furious, furiously, complaint) < -0.5
    assert (unknown, *np.sign([delighted, *accented])) == (0, 1, 1, 1)
    assert accented[0] == accented[1]


def test_the_top_words_are_those_that_move_the_target(fitted):
    words = fitted.top_words("note", 3).set_index("word")
    assert words.effect["furious"] < -1 < 1 < words.effect["delighted"]
    assert 850 < words.rows["furious"] < 1100
    with pytest.raises(InputError, match="not read as free text"):
        fitted.top_words("shop")


def test_a_file_or_a_pickle_holds_it_all(fitted, later, tmp_path):
    model = copy.copy(fitted).set_reference(later[0][:5])
    model.save(tmp_path / "m.viashap")
    for opened in load(tmp_path / "m.viashap"), pickle.loads(pickle.dumps(model)):
        assert_same_model(model, opened, later[0])
        assert opened.top_words("note").equals(model.top_words("note"))


@pytest.mark.parametrize("reference", ["baseline", "population"])
def test_onnx_gives_the_same(fitted, later, tmp_path, reference):
    model, X = copy.copy(fitted).set_reference(reference), later[0][:100].copy()
    X.loc[1:7, "note"] = [
        "FURIOUS,\tcalm!",
        "<absent>",
        "客户投诉了😀",
        "de\u0301light\u200bed",
        "?",
        "MÜNCHEN a",
        "x" * 99,
    ]
    X.loc[2, "street"] = "new"
    X.loc[3:4, "when"] = pd.to_datetime(["1931-03-01 09:00", "2032-03-14 09:00"]).tz_localize(ZONE)
    model.to_onnx(tmp_path / "m.onnx")
    assert_same(model, tmp_path / "m.onnx", X)


def test_a_marginal_model_keeps_the_text_of_its_background(data, tmp_path):
    X, y = data[0][["note", "shop"]][:200], data[1][:200]
    regressor(value_function="marginal", value_function__background_size=4).fit(X, y).save(tmp_path / "m.viashap")
    model = load(tmp_path / "m.viashap")
    assert_exact(model.explain(X[1:4]).values, true_values(model, X[1:4], model.background_))


def test_several_classes_learn_from_text(data):
    X, y = data[0][["note"]][1:400], data[2]["note"][1:400]
    model = classifier(backbone__effort="quick").fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95
    assert np.abs(model.raw_score(X).sum(1)).max() < 1e-4


@pytest.mark.parametrize("loss", ["poisson", "gamma", Quantile(0.5), "survival"], ids=str)
def test_every_loss_learns_from_text(data, loss):
    X, effect = data[0][["note"]][1:500], data[2]["note"][1:500].to_numpy()
    y, model = np.exp(effect / 2) * np.random.default_rng(0).gamma(4, size=len(X)), regressor(backbone__effort="quick")
    if loss == "survival":
        y, model = pd.DataFrame({"time": 1 / y, "event": True}), ViaShapSurvival(model.backbone, max_epochs=2)
    else:
        model.set_params(loss=loss)
    model.fit(X[:300], y[:300], X_val=X[300:400], y_val=y[300:400])
    assert np.corrcoef(model.raw_score(X[400:]), effect[400:])[0, 1] > 0.8


@pytest.mark.parametrize("rows", [2, 12])
@pytest.mark.parametrize("cells", [["same"], [None], ["a b", "?!", 7, "\ud800 x"]], ids=["constant", "empty", "odd"])
def test_awkward_text_fits(rows, cells):
    X = pd.DataFrame({"note": pd.Series(np.resize(np.array(cells, object), rows), dtype=object), "x": np.arange(rows)})
    model = regressor(text_features=["note"]).fit(X, X.x)
    values = model.explain(X.assign(note="same again")).values
    assert np.isfinite(values).all()
    assert len(cells) > 1 or not values[:, 0].any()


def test_a_date_can_be_plotted_by_each_part(fitted, later):
    explanation = fitted.explain(later[0])
    ax = explanation.plot.dependence("when", part="weekday")
    assert [label.get_text() for label in ax.get_xticklabels()][:7:6] == ["Mon", "Sun"]
    hours, values = explanation.plot.dependence("when", part="hour").collections[0].get_offsets().T
    assert values[hours == 9].mean() > values[hours == 14].mean() + 0.5
    with pytest.raises(InputError, match="no dates"):
        explanation.plot.dependence("note", part="hour")


def test_no_label_leaks_through_rare_levels_or_random_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=5000), "key": rng.integers(1800, size=5000).astype(str)}).astype(
        {"key": "category"}
    )
    X["note"] = [
        " ".join(f"{chr(97 + a)}{chr(97 + b)}{chr(97 + c)}" for a, b, c in rng.integers(12, size=(5, 3))) for _ in X.x
    ]
    y = X.x + rng.normal(size=5000) > 0
    model = ViaShapClassifier(Exact(members=2, effort="quick"), random_state=0).fit(X[:3000], y[:3000])
    assert roc_auc_score(y[3000:], model.raw_score(X[3000:])) > roc_auc_score(y[3000:], X.x[3000:]) - 0.01


@pytest.mark.parametrize("pattern", ["C{:06d}", "customer {}", "{0:08x}-{0:04x}-beef", "user{}@example.org"])
def test_an_id_is_not_text(pattern):
    X = pd.DataFrame({"id": [pattern.format(each * 7919) for each in range(80)], "x": np.arange(80.0) % 7})
    with pytest.warns(ColumnWarning, match="left out"):
        assert regressor(backbone__effort="quick").fit(X, X.x).model_.encoder.columns[0].kind == "category"


def test_text_features_is_refused_where_it_cannot_work(data):
    X, y = data[0][:50], data[1][:50]
    with pytest.raises(InputError, match="needs backbone='exact'"):
        regressor("mlp", text_features=["note"]).fit(X, y)
    with pytest.raises(InputError, match="cannot be monotone"):
        regressor(text_features=["note"], monotonic_cst={"note": 1}).fit(X, y)
    with pytest.raises(InputError, match="both as text and as categorical"):
        regressor(text_features=["note"], categorical_features=["note"]).fit(X, y)
