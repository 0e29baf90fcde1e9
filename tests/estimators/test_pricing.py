"""Losses with a log link, on policies whose true rates are known."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score

import viashap
from tests.estimators.made_up import policies
from tests.estimators.tiny import no_warning, regressor
from viashap import InputError, Quantile, Tweedie, ViaShapWarning

X, YEARS, RATE = policies(4000)
RNG = np.random.default_rng(1)
CLAIMS = pd.Series(RNG.poisson(RATE * YEARS), name="claims")
COST = RNG.gamma(2 * CLAIMS, 500)
WITH_YEARS = pd.concat([YEARS, X], axis=1)
PROBES = pd.DataFrame({"age": [22, 55, 55], "area": ["country", "country", "town"]})
QUICK = {"max_epochs": 6, "backbone__members": 2}


@pytest.fixture(scope="module")
def model():
    return regressor(loss="poisson", **QUICK).fit(X, CLAIMS, exposure=YEARS)


def test_poisson_finds_the_rates_and_balances_the_total(model):
    np.testing.assert_allclose(model.predict(PROBES), [0.8, 0.4, 0.6], rtol=0.15)
    np.testing.assert_allclose(model.predict(X, exposure=YEARS), YEARS * np.exp(model.raw_score(X)))
    assert model.predict(X, exposure=YEARS).sum() == pytest.approx(CLAIMS.sum())
    assert model.score(X, CLAIMS, exposure=YEARS) > model.score(X, CLAIMS, exposure=1) + 0.1
    assert model.audit(X[:10]).passed


@pytest.mark.parametrize("backbone", ["exact", "mlp"])
@pytest.mark.parametrize("loss", ["tweedie", "gamma"])
def test_costs_are_learned_by_both_kinds_of_backbone(loss, backbone):
    # For the gamma loss, the exposure is the number of claims, and a claim costs in proportion to the rate.
    rows = (CLAIMS > 0) | (loss == "tweedie")
    y, exposure = (COST, YEARS) if loss == "tweedie" else (COST * RATE, CLAIMS)
    model = regressor(backbone, loss=loss, max_epochs=8, learning_rate=0.02)
    model.fit(X[rows], y[rows], exposure=exposure[rows])
    np.testing.assert_allclose(model.predict(PROBES), [800, 400, 600], rtol=0.25)


def test_the_units_of_the_target_and_of_the_exposure_change_nothing(model):
    other = clone(model).fit(X, CLAIMS * 2.0**40, exposure=YEARS / 1024)
    np.testing.assert_allclose(other.predict(X), model.predict(X) * 2.0**50)


def test_a_target_that_varies_by_a_thousandth_is_learned():
    y = 5000 + RATE * 5
    assert regressor(loss="gamma", max_epochs=6).fit(X[:800], y[:800]).score(X, y) > 0.9


@no_warning
def test_validation_rows_have_their_own_exposure():
    def best_loss(exposure):
        held = {"X_val": X[1000:], "y_val": CLAIMS[1000:], "exposure_val": exposure}
        return (
            regressor(loss="poisson")
            .fit(X[:1000], CLAIMS[:1000], exposure=YEARS[:1000], **held)
            .history_.val_loss.min()
        )

    assert best_loss(YEARS[1000:]) < 0.8 * best_loss(YEARS[1000:][::-1])


def test_multipliers_and_reasons_speak_as_a_tariff(model):
    explanation = model.explain(PROBES, reference=PROBES[1:2])
    table = explanation.multipliers()
    assert list(table) == ["base", "age", "area"]
    # Each probe differs from the reference in one column at most, whose factor is then the ratio of their rates.
    young, base, town = model.predict(PROBES)
    np.testing.assert_allclose(table, [[base, young / base, 1], [base, 1, 1], [base, 1, town / base]], rtol=1e-4)
    np.testing.assert_allclose(table.prod(axis=1), model.predict(PROBES), rtol=1e-5)
    reasons = explanation.reasons(1, labels={"age": "young driver"})
    assert reasons.text.tolist() == [f"young driver × {table.age[0]:.2f}", f"area = town: × {table.area[2]:.2f}"]
    assert f"× {table.age[0]:.2f}" in repr(explanation[0])
    assert f"× {table.age[0]:.2f}" in [text.get_text() for text in explanation[0].plot.waterfall().texts]
    for ax in explanation.plot.bar(), explanation.plot.beeswarm():
        assert all(tick.get_text() == f"× {np.exp(tick.get_position()[0]):.4g}" for tick in ax.get_xticklabels())
    with pytest.raises(InputError, match="no factors"):
        regressor().fit(X[:100], X.age[:100]).explain(PROBES).multipliers()


def test_a_file_and_a_graph_keep_the_exposure(model, tmp_path):
    model.set_params(loss=Tweedie(1)).save(tmp_path / "m")
    loaded = viashap.load(tmp_path / "m")
    assert loaded.loss == Tweedie(1)
    np.testing.assert_array_equal(loaded.predict(X, YEARS), model.predict(X, YEARS))
    np.testing.assert_array_equal(loaded.predict_interval(X, 0.8, YEARS), model.predict_interval(X, 0.8, YEARS))

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = pytest.importorskip("onnxruntime")
    loaded.to_onnx(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    cells = {"age": PROBES.age.to_numpy(float), "area": PROBES.area.to_numpy(object)}
    np.testing.assert_allclose(session.run(["prediction"], cells)[0], model.predict(PROBES), rtol=1e-4)
    given = session.run(["prediction"], cells | {"years": np.array([0.5, 2, -1])})[0]
    np.testing.assert_allclose(given, model.predict(PROBES) * [0.5, 2, np.nan], rtol=1e-4)


@pytest.mark.parametrize(
    ("loss", "arguments", "message"),
    [
        ("poisson", {"y": CLAIMS.mask(X.index == 7, -1)}, "row 7: -1.0 is negative.*loss='squared_error'"),
        ("gamma", {"y": (CLAIMS + 1).mask(X.index == 7, 0)}, "row 7: 0.0 is not above 0.*loss='tweedie'"),
        ("tweedie", {"y": 0 * CLAIMS}, "no rate to learn"),
        ("poisson", {"y": np.ones((4000, 2))}, "takes one"),
        ("poisson", {"exposure": YEARS.mask(X.index == 7, 0)}, "'years', row 7: 0.0 is no exposure.*leave out"),
        ("poisson", {"exposure": YEARS.mask(X.index == 7)}, "row 7: nan is no exposure"),
        ("poisson", {"exposure": "years"}, r"Pass table\['years'\]"),
        ("poisson", {"exposure": YEARS, "X_val": X, "y_val": CLAIMS}, "exposure_val"),
        ("poisson", {"exposure_val": YEARS, "X_val": X, "y_val": CLAIMS}, "exposure_val"),
        ("poisson", {"exposure": 1, "X_val": X, "y_val": CLAIMS, "exposure_val": -YEARS}, "exposure_val, column"),
        ("squared_error", {"exposure": YEARS}, "needs a log link. Use loss='poisson'"),
        (Quantile(0.5), {"exposure": YEARS}, "needs a log link"),
        ("Poisson", {}, "loss must be one of"),
        (Tweedie(3), {}, "from 1 .* to 2"),
        (Quantile(90), {}, "between 0 and 1"),
    ],
)
def test_wrong_input_is_named(loss, arguments, message):
    with pytest.raises(InputError, match=message) as caught:
        regressor(loss=loss).fit(X, **{"y": CLAIMS} | arguments)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.fixture(scope="module")
def with_column():
    return regressor(loss="poisson", exposure_column="years", **QUICK).fit(WITH_YEARS, CLAIMS)


@no_warning
def test_an_exposure_in_x_gives_the_same_rates_and_predicts_totals(model, with_column, tmp_path):
    with_column.save(tmp_path / "m")
    for each in with_column, viashap.load(tmp_path / "m"):
        np.testing.assert_array_equal(each.predict(WITH_YEARS), model.predict(X, YEARS))
        np.testing.assert_array_equal(each.predict(X, exposure=1), model.predict(X))
        np.testing.assert_array_equal(each.predict_interval(WITH_YEARS), model.predict_interval(X, exposure=YEARS))
        assert each.score(WITH_YEARS, CLAIMS) == pytest.approx(r2_score(CLAIMS, model.predict(X) * YEARS))
        assert each.explain(WITH_YEARS[:9]).feature_names == each.explain(X[:9]).feature_names == ["age", "area"]
    row = {"age": 30, "area": "town"}
    assert with_column.predict(row | {"years": 2}) == pytest.approx(2 * model.predict(row))
    assert with_column.audit(WITH_YEARS[:5]).passed


def test_a_missing_exposure_is_never_taken_as_1(model, with_column):
    for call in with_column.predict, with_column.predict_interval:
        with pytest.raises(InputError, match="X has no column 'years'"):
            call(X)
    for each in model, with_column:
        with pytest.raises(InputError, match="X has no column 'years'"):
            each.score(X, CLAIMS)
    assert model.score(WITH_YEARS, CLAIMS) == model.score(X, CLAIMS, exposure=YEARS)


def test_cross_validation_compares_counts_with_counts():
    counts = RNG.poisson(50 * RATE * YEARS)
    model = regressor(loss="poisson", exposure_column="years", backbone__effort="quick")
    best = r2_score(counts, 50 * RATE * YEARS)
    for scoring in None, "r2":
        assert cross_val_score(model, WITH_YEARS, counts, cv=2, scoring=scoring).min() > best - 0.1


@no_warning
@pytest.mark.parametrize("position", [0, 2])
def test_an_array_has_its_exposure_at_a_position(position):
    features = np.c_[X.age, X.area == "town"][:600].astype(float)
    cells = np.insert(features, position, YEARS[:600], axis=1)
    held = {"X_val": cells[:300], "y_val": CLAIMS[:300]}
    model = regressor(loss="poisson", exposure_column=position).fit(cells, CLAIMS[:600], **held)
    held |= {"X_val": features[:300], "exposure_val": YEARS[:300]}
    beside = regressor(loss="poisson").fit(features, CLAIMS[:600], exposure=YEARS[:600], **held)
    np.testing.assert_array_equal(model.predict(cells), beside.predict(features, YEARS[:600]))
    np.testing.assert_array_equal(model.explain(cells).values, beside.explain(features).values)


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"exposure_column": "months"}, {}, "names 'months', which is not a column"),
        ({"exposure_column": YEARS}, {}, "name or the position of one column"),
        ({"loss": "squared_error"}, {}, "needs a log link"),
        ({}, {"exposure": YEARS}, "not both"),
        ({}, {"X_val": X, "y_val": CLAIMS}, "names 'years', which is not a column"),
        ({"categorical_features": [1]}, {}, "unclear whether that counts the exposure"),
        ({"monotonic_cst": {1: -1}}, {}, "unclear whether that counts the exposure"),
        ({"wild_targets": "drop"}, {}, "wild_targets must be"),
    ],
)
def test_a_wrong_column_of_exposures_is_named(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        regressor(loss="poisson", exposure_column="years").set_params(**params).fit(WITH_YEARS, CLAIMS, **arguments)


def test_a_setting_can_follow_the_name_of_a_loss():
    assert regressor(loss="tweedie").set_params(loss__power=1.2).loss == Tweedie(1.2)


@pytest.mark.parametrize(("step", "least", "better"), [(1, 0, "poisson"), (0.37, 0, "tweedie"), (0.37, 0.01, "gamma")])
def test_negative_predictions_of_a_positive_target_name_the_better_loss(step, least, better):
    y = least + step * np.floor(np.exp((X.age[:300] - 70) / 3)) * (X.area[:300] == "town")
    with pytest.warns(ViaShapWarning, match=f"never negative.*loss='{better}'"):
        regressor(max_epochs=4).fit(X[:300], y)
