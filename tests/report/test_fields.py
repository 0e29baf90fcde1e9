"""What an actuary, a planner and a clinician each expect of the report."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import PoissonRegressor

from tests.report.pages import facts, fingerprints, fit, numbers, page_of, table_with, value
from viashap import InputError, Quantile, ViaShapRegressor, ViaShapSurvival
from viashap.evaluation.forecasts import survival
from viashap.evaluation.forecasts.rates import Rate
from viashap.evaluation.forecasts.survival import Risk

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def policies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=800), "b": rng.normal(size=800), "years": rng.uniform(0.1, 1, 800)})
    y = pd.Series(rng.poisson(X.years * np.exp(0.8 * X.a - 0.5)), name="claims")
    model = ViaShapRegressor(loss="poisson", random_state=0, max_epochs=5).set_params(backbone__members=1)
    return model.fit(X[["a", "b"]], y, exposure=X.years), X, y


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400)})
    death, end = rng.exponential(50 * np.exp(-X.a)).round() + 1, rng.integers(10, 150, 400)
    y = pd.DataFrame({"time": np.minimum(death, end), "event": death <= end})
    return fit(X, y, ViaShapSurvival, max_epochs=5), X, y


def measures(page):
    return table_with(page, "Measure").Value.map(value)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_the_measures_of_a_rate_match_scikit_learn(power):
    rng = np.random.default_rng(0)
    rate, exposure, counts = rng.lognormal(size=300), rng.uniform(0.1, 2, 300), rng.integers(3, size=300)
    total = rng.gamma(2, rate * exposure / 2) * (1 if power == 2 else rng.random(300) < 0.5)
    forecast, pair = Rate("", rate, total, exposure, power), (total / exposure, rate)
    assert forecast.measures(counts)["Deviance"] == pytest.approx(
        metrics.mean_tweedie_deviance(*pair, power=power, sample_weight=exposure * counts)
    )
    found, order = forecast.measures(), np.argsort(rate)
    assert found["Deviance explained"] == pytest.approx(
        metrics.d2_tweedie_score(*pair, power=power, sample_weight=exposure)
    )
    lorenz = (np.append(0, each[order].cumsum() / each.sum()) for each in (exposure, total))
    assert found["Gini"] == pytest.approx(1 - 2 * metrics.auc(*lorenz))


def test_lift_is_of_tenths_of_the_exposure_and_not_of_the_rows():
    exposure = np.array([1.0] * 9 + [0.25] * 4)
    found = Rate("", np.arange(1.0, 14), np.array([1.0] * 9 + [0, 3, 3, 0]), exposure, 1).measures()
    assert found["Lift"] == pytest.approx(6 / 1.5)


def test_a_tariff_is_judged_on_its_exposure(policies):
    model, X, y = policies
    glm = PoissonRegressor().fit(X[["b"]], y / X.years, sample_weight=X.years)
    page = page_of(model, X, y, exposure="years", challenger=glm, cutoff=0.6, protected=X.a > 0)
    expected, rate = model.predict(X, X.years), model.predict(X)
    deviances = [
        metrics.mean_poisson_deviance(y / X.years, each, sample_weight=X.years)
        for each in (rate, glm.predict(X[["b"]]))
    ]
    assert table_with(page, "Ahead").loc["Deviance"].iloc[2:4].map(value).tolist() == pytest.approx(deviances, abs=5e-5)
    assert table_with(page, "Ahead").Ahead["Deviance"] == "the model"
    assert measures(page)["Actual over expected"] == pytest.approx(y.sum() / expected.sum(), abs=5e-5)
    deciles = table_with(page, "Exposure").map(value)
    assert deciles[["Actual", "Expected"]].sum().tolist() == pytest.approx([y.sum(), expected.sum()], abs=0.5)
    assert deciles.Exposure.tolist() == pytest.approx([X.years.sum() / 10] * 10, abs=1)
    found = table_with(page, "Cutoff")["Observed rate of the approved"]["Model"]
    assert value(found) == pytest.approx(y[rate <= 0.6].sum() / X.years[rate <= 0.6].sum(), abs=5e-5)


def test_the_exposure_is_found_by_its_name_in_the_fit_and_is_never_assumed(policies, loans):
    model, X, y = policies[0], policies[1][:40], policies[2][:40]
    pages = [page_of(model, X, y, exposure=each) for each in (None, X.years.to_numpy(), 1)]
    assert fingerprints(pages[0]) == fingerprints(pages[1]) != fingerprints(pages[2])
    with pytest.raises(InputError, match="fitted with an exposure, and X has no column 'years'"):
        page_of(model, X[["a", "b"]], y)
    with pytest.raises(InputError, match=r"column 'b', row \d+: .* is no exposure above 0"):
        page_of(model, X, y, exposure="b")
    with pytest.raises(InputError, match="needs a log link"):
        page_of(*loans, exposure="years")


def test_a_quantile_is_judged_by_pinball_loss_and_coverage(policies):
    X, y = policies[1][["a", "b"]], np.exp(policies[1].a / 2) * policies[1].years
    model = fit(X, y, ViaShapRegressor, loss=Quantile(0.9))
    page, predicted = page_of(model, X, y), model.predict(X)
    assert measures(page)[["Pinball loss", "Pinball loss explained", "Coverage"]].tolist() == pytest.approx(
        [
            metrics.mean_pinball_loss(y, predicted, alpha=0.9),
            metrics.d2_pinball_score(y, predicted, alpha=0.9),
            np.mean(y <= predicted),
        ],
        abs=1e-4,
    )
    deciles = table_with(page, "Observed quantile").map(value)
    assert np.average(deciles.Coverage, weights=deciles.Rows) == pytest.approx(np.mean(y <= predicted), abs=1e-4)


def test_concordance_and_the_curves_of_risk_groups_match_lifelines(patients):
    lifelines = pytest.importorskip("lifelines")
    model, X, y = patients
    page, risk = page_of(model, X, y, challenger=X.b, cutoff=0), model.predict(X)
    expected = [lifelines.utils.concordance_index(y.time, -each, y.event) for each in (risk, X.b)]
    compared = table_with(page, "Ahead")
    assert compared.index.tolist() == ["Concordance"]
    assert compared.iloc[0, 2:4].map(value).tolist() == pytest.approx(expected, abs=5e-5)
    assert table_with(page, "Cutoff").index.tolist() == ["Model"]
    groups, order = table_with(page, "Risk group").map(value), np.argsort(risk)
    times = [float(heading.split()[-1]) for heading in groups.filter(like="Observed at")]
    assert groups.Rows.tolist() == pytest.approx([100] * 4, abs=5)
    for (_, group), rows in zip(groups.iterrows(), np.split(order, groups.Rows.cumsum().astype(int)[:-1]), strict=True):
        observed = lifelines.KaplanMeierFitter().fit(y.time[rows], y.event[rows]).predict(times)
        assert group.filter(like="Observed at").tolist() == pytest.approx(observed.tolist(), abs=6e-4)
        predicted = model.predict_survival(X.iloc[rows], times).mean(0)
        assert group.filter(like="Predicted at").tolist() == pytest.approx(predicted, abs=6e-4)
    low, high = numbers(table_with(page, "Measure")["95% interval"]["Concordance"])
    assert 0.5 < low < expected[0] < high


def test_tied_times_do_not_make_a_right_model_look_too_high():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(3, size=6000)})
    years = np.ceil(rng.exponential(1 / (0.3 * np.exp(0.7 * X.a))))
    y = pd.DataFrame({"time": np.minimum(years, 5), "event": years <= 5})
    model = ViaShapSurvival("scorecard", random_state=0).fit(X[:4000], y[:4000])
    page = page_of(model, X[4000:], y[4000:])
    assert measures(page)["Actual over expected"] == pytest.approx(1, abs=0.05)
    assert facts(page)["Level"].endswith("within chance.")


def test_small_resamples_give_the_interval_of_whole_ones(patients, monkeypatch):
    _, X, y = patients

    def width():
        found = Risk("", X.a.to_numpy(), y.to_numpy(float), None).estimates["Concordance"]
        return found.high - found.low

    whole = width()
    monkeypatch.setattr(survival, "_RESAMPLED_ROWS", 100)
    monkeypatch.setattr(survival, "_RESAMPLED_EVENTS", 10)
    assert whole != width() == pytest.approx(whole, rel=0.25)


def test_rows_with_no_event_no_claim_or_no_outcome(patients, policies):
    model, X, y = patients
    page = page_of(model, X[:15], y[:15].assign(event=0), cutoff=0, challenger=model)
    assert "Concordance –" in facts(page)["Performance and calibration"]
    assert "Mean log hazard ratio" in page_of(model, X[:3], None, challenger=model)
    model, X, y = policies
    page = page_of(model, X[:15], 0 * y[:15], challenger=np.zeros(15))
    assert "Gini –" in facts(page)["Performance and calibration"]
    assert "Mean predicted rate" in page_of(model, X[["a", "b"]][:3], None)
