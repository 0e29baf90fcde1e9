import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from viashap.evaluation.summary import summarise
from viashap.losses.log_link import LogLink
from viashap.losses.log_loss import LogLoss
from viashap.losses.squared_error import SquaredError


def figures(summary):
    """Each measure's name, with its value."""
    pairs = (text.split(" (")[0].rsplit(" ", 1) for text in summary.measures)
    return {name: float(figure.replace("−", "-")) for name, figure in pairs}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    return rng, rng.normal(size=400), rng.integers(3, size=400).astype(float)


def test_a_classifier_has_its_weighted_auc_with_an_interval(rows):
    rng, scores, weight = rows
    y = np.where(rng.logistic(scores) > 0, "b", "a")
    summary = summarise(LogLoss.fit(y, 400), scores, y, weight=weight)
    assert figures(summary)["AUC"] == pytest.approx(metrics.roc_auc_score(y, scores, sample_weight=weight), abs=5e-5)
    assert " to " in summary.measures[0]
    assert summary.table is None


def test_a_tariff_has_its_deviance_and_its_table(rows):
    rng, scores, _ = rows
    exposure = rng.uniform(0.2, 1, 400)
    y = rng.poisson(exposure * np.exp(scores))
    summary = summarise(LogLink.fit(1, y, np.ones(400)), scores, y, exposure)
    deviance = metrics.mean_poisson_deviance(y / exposure, np.exp(scores), sample_weight=exposure)
    assert figures(summary)["deviance"] == pytest.approx(deviance, abs=5e-4)
    assert summary.table.Actual.astype(float).sum() == pytest.approx(y.sum())


def test_each_of_several_targets_is_named(rows):
    rng, scores, _ = rows
    y = pd.DataFrame({"a": rng.normal(scores), "b": rng.normal(scores, 2)})
    summary = summarise(SquaredError.fit(y, np.ones(400)), np.c_[scores, scores], y)
    assert summary.measures[2].startswith(f"R² {metrics.r2_score(y.b, scores):.4f}")
    assert summary.measures[2].endswith("for 'b'")
