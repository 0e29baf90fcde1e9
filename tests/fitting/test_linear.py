"""The linear learner and the ridge, against scikit-learn's solvers and against tables with known answers."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import lsq_linear
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from viashap import Exact, ViaShapClassifier, ViaShapRegressor, ViaShapSurvival
from viashap.fitting.linear.features import Design
from viashap.fitting.linear.solver import Glm
from viashap.fitting.ranks import Ranks
from viashap.fitting.rare.blocks import SparseBlock
from viashap.fitting.rare.ridge import FOLDS, Ridge
from viashap.losses.log_loss import LogLoss
from viashap.losses.squared_error import SquaredError

QUICK = {"backbone": Exact(effort="quick"), "random_state": 0}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    design = Design(rng.normal(size=(400, 3)), csr_array(np.eye(4)[rng.integers(4, size=400)]))
    x = np.hstack([design.dense, design.flags.toarray()])
    return design, x, x @ [1, -1, 0.5, 0, 1, -1, 0.3] + rng.logistic(size=400), rng.uniform(0.5, 2, 400)


@pytest.mark.parametrize("edges", [[0], [-1, 1]], ids=["two classes", "three"])
def test_the_glm_finds_scikit_learns_logistic_regression(rows, edges):
    design, x, signal, weight = rows
    y, loss = np.digitize(signal, edges), LogLoss(np.arange(len(edges) + 1))
    glm = Glm(design, y, weight, np.zeros((400, loss.outputs)), loss, np.zeros(7), Ranks())
    found = glm.solve(np.full(7, 2.0), np.zeros((7, loss.outputs)), steps=100)
    expected = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10).fit(x, y, weight).coef_.T
    np.testing.assert_allclose(found - found.mean(1, keepdims=True) * loss.is_centred, expected, atol=5e-3)


def test_weights_with_a_sign_are_those_of_bounded_least_squares(rows):
    design, x, signal, _ = rows
    y, signs = signal[:, None], np.array([1, 1, -1, 0, 0, 0, 0])
    glm = Glm(design, y, np.ones(400), np.zeros((400, 1)), SquaredError.fit(y, np.ones(400)), signs, Ranks())
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    found = glm.solve(np.zeros(7), np.zeros((7, 1)), steps=20)[:, 0]
    np.testing.assert_allclose(found, lsq_linear(x, signal, bounds, method="bvls").x, atol=1e-4)


def test_the_ridge_finds_scikit_learns_logistic_regression_without_each_fold(rows):
    _, x, signal, weight = rows
    y, fold = (signal > 0).astype(int), np.arange(400) % FOLDS
    ridge = Ridge(LogLoss(np.arange(2)), np.zeros((400, 1), "f4"), y, weight, fold, np.eye(1, dtype="f4"), Ranks())
    ridge.add(SparseBlock(csr_array(x.astype(np.float32))), penalty=2.0)
    for own in (fold == number for number in range(FOLDS)):
        expected = LogisticRegression(C=0.5, fit_intercept=False).fit(x[~own], y[~own], weight[~own])
        np.testing.assert_allclose(ridge.out_of_fold()[own, 0], expected.decision_function(x[own]), atol=0.06)


def test_a_table_of_counts_gets_the_rates_of_a_glm():
    cells = pd.DataFrame([(grade, channel) for grade in "ABC" for channel in "xy"], columns=["grade", "channel"])
    rate = expit(cells.grade.map({"A": -2, "B": -1, "C": 0.5}) + (cells.channel == "y"))
    counts = np.r_[1 - rate, rate] * 500
    model = ViaShapClassifier(**QUICK).fit(pd.concat([cells, cells]), [0] * 6 + [1] * 6, counts.round())
    np.testing.assert_allclose(model.predict_proba(cells)[:, 1], rate, atol=0.005)


@pytest.mark.parametrize("columns", [["area", "car"], ["area"]])
def test_a_tariff_of_a_few_cells_is_that_of_a_glm(columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame([(area, car) for area in "ABCD" for car in "wxyz"], columns=["area", "car"])
    X = X[columns].drop_duplicates()
    years = rng.uniform(2e3, 2e4, len(X))
    claims = rng.poisson(years * rng.uniform(0.03, 0.2, len(X)))
    flags = pd.get_dummies(X, drop_first=True).astype(float)
    expected = PoissonRegressor(alpha=0, tol=1e-10, max_iter=1000).fit(flags, claims / years, years).predict(flags)
    model = ViaShapRegressor(loss="poisson", **QUICK).fit(X, claims, exposure=years)
    np.testing.assert_allclose(model.predict(X), expected, rtol=0.01)


def test_a_life_table_gives_its_hazard_ratio():
    lines = []
    for arm, hazard in ("placebo", 0.04), ("drug", 0.02):
        alive = 5000 * np.exp(-hazard * np.arange(11))
        lines += [(arm, year + 1, True, round(died)) for year, died in enumerate(-np.diff(alive))]
        lines.append((arm, 10, False, round(alive[-1])))
    table = pd.DataFrame(lines, columns=["arm", "time", "event", "people"])
    model = ViaShapSurvival(**QUICK).fit(table[["arm"]], table[["time", "event"]], table.people)
    placebo, drug = model.predict(pd.DataFrame({"arm": ["placebo", "drug"]}))
    assert np.exp(placebo - drug) == pytest.approx(2, rel=0.05)


def test_small_rates_are_right_beside_large_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    rate = np.exp(3 + X @ [2, 0.5])
    model = ViaShapRegressor(loss="poisson", **QUICK).fit(X, rng.poisson(rate))
    assert np.median((model.predict(X) / rate)[X[:, 0] < -1]) == pytest.approx(1, abs=0.2)


@pytest.mark.filterwarnings("ignore::viashap.UnseenCellsWarning")
@pytest.mark.parametrize("direction", [0, 1, -1])
def test_a_line_goes_on_past_the_range_levels_off_and_keeps_its_order(direction):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((400, 2)), columns=["a", "b"])
    model = ViaShapRegressor(monotonic_cst={"a": direction}, **QUICK).fit(X, 10 * X.a + X.b + rng.normal(size=400))
    scores = model.predict(pd.DataFrame({"a": [-1e30, -0.3, 0, 1, 1.3, 1e6, 1e30], "b": 0.5}))
    if direction < 0:
        assert (np.diff(scores) <= 0).all()
    else:
        assert scores[4] - scores[3] > 1 and scores[2] - scores[1] > 1
        assert (np.diff(scores) >= 0).all() and scores[0] > -6 and scores[-1] < 17
