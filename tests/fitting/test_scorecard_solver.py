"""The scorecard's solver and its choice of columns, against outside solvers and direct formulas."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from viashap import ViaShapClassifier, ViaShapRegressor
from viashap.estimators.training import problem_of
from viashap.fitting.ranks import Ranks
from viashap.fitting.scorecard import selection
from viashap.fitting.scorecard.bins import NumberBins
from viashap.fitting.scorecard.columns import BinnedColumn
from viashap.fitting.scorecard.designs import CONSTANT, column_design, pair_design, pair_side
from viashap.fitting.scorecard.grouping import groups_without_zigzags
from viashap.fitting.scorecard.priors import FittedTable, Priors
from viashap.fitting.scorecard.solver import Solver
from viashap.fitting.splits.split import Rows
from viashap.tables.table import as_table

ROWS = 400
VARIANCE = 0.2
BINS = NumberBins(np.arange(1.0, 5))
rng = np.random.default_rng(0)
FINE = rng.integers(0, len(BINS), (2, ROWS)).astype(np.uint16)
TRUTH = np.array([1, -1, 0.5, -0.5, 0.5, 1])[FINE[0]] + 0.3 * (FINE[0] > 2) * (FINE[1] - 2.5)
START = rng.normal(0, 0.3, ROWS)
LABELS = (rng.random(ROWS) < expit(TRUTH + START)).astype(int)
WEIGHT = rng.uniform(0.5, 2, ROWS)


def solver_of(estimator, y, weight, direction=0, has_pair=True, noise=1.0):
    """And the value of each of its patterns in each row."""
    loss = problem_of(estimator, as_table(FINE.T), y).loss
    masses = [np.bincount(bins).astype(float) for bins in FINE]
    designs = [column_design(p, BinnedColumn(None, BINS, direction * (p == 0)), masses[p]) for p in (0, 1)]
    if has_pair:
        designs.append(pair_design(*(pair_side(p, BINS, masses[p], np.zeros((6, 1)), 12) for p in (0, 1))))
    tables = [FittedTable.new(design, FINE, 1, VARIANCE) for design in (CONSTANT, *designs)]
    rows = Rows(FINE.T, loss.encode(y, ROWS), weight, np.zeros(ROWS), START[:, None])
    patterns = [table.design.patterns[table.bins] for table in tables[1:]]
    return Solver(tables, Priors(VARIANCE), rows, loss, Ranks(), noise), patterns


def solved(solver):
    for _ in range(8):
        solver.step(learns_priors=False)
    return solver.scores[:, 0]


def test_it_finds_the_penalised_logistic_regression_of_scikit_learn():
    solver, patterns = solver_of(ViaShapClassifier("scorecard"), LABELS, WEIGHT)
    solver.rows = solver.rows._replace(start=np.zeros((ROWS, 1)))
    solver.keep(solver.tables)
    features = np.hstack(patterns)
    outside = LogisticRegression(C=VARIANCE, solver="newton-cholesky", tol=1e-10).fit(features, LABELS, WEIGHT)
    np.testing.assert_allclose(solved(solver), outside.decision_function(features), atol=1e-4)


def test_with_an_order_and_an_offset_it_finds_the_constrained_minimum_of_scipy():
    solver, patterns = solver_of(ViaShapClassifier("scorecard"), LABELS, WEIGHT, direction=1, has_pair=False)
    features = np.hstack([np.ones((ROWS, 1)), *patterns])
    rises = np.diff(solver.tables[1].design.patterns[1:], axis=0)

    def objective(weights):
        scores = START + features @ weights
        return WEIGHT @ (np.logaddexp(0, scores) - LABELS * scores) + weights[1:] @ weights[1:] / (2 * VARIANCE)

    in_order = {"type": "ineq", "fun": lambda weights: rises @ weights[1 : 1 + rises.shape[1]]}
    best = minimize(objective, np.zeros(features.shape[1]), method="SLSQP", constraints=in_order, tol=1e-12).x
    assert in_order["fun"](best).min() < 1e-8  # the order binds
    np.testing.assert_allclose(solved(solver), START + features @ best, atol=1e-3)


def test_a_bayes_factor_is_the_ratio_of_two_normal_densities():
    y = TRUTH + np.random.default_rng(1).normal(size=ROWS)
    solver, patterns = solver_of(ViaShapRegressor("scorecard"), y, np.ones(ROWS), has_pair=False, noise=2.0)
    remainder = selection._Remainder(solver, list(solver.quadratics()), slice(None))
    remainder.enter(0, scale=4.0)

    errors = solver.rows.y[:, 0] - START
    without = np.eye(ROWS) + 1e3 + 4 * VARIANCE * patterns[0] @ patterns[0].T
    for number in 0, 4:
        added = selection._SCALES[number] * VARIANCE * patterns[1] @ patterns[1].T
        direct = multivariate_normal.logpdf(errors, cov=without + added) - multivariate_normal.logpdf(
            errors, cov=without
        )
        assert remainder.evidence(1)[number] == pytest.approx(direct, abs=1e-4)


@pytest.mark.parametrize(
    ("heights", "groups"),
    [
        ([0, 2, 1, 5], [0, 1, 1, 2]),  # a dip that costs 0.5 to flatten
        ([0, 5, 1, 9], [0, 1, 2, 3]),  # one that costs 8
        ([1, 0, 5, 9, 8], [0, 0, 1, 2, 2]),  # a hook at either end
        ([9, 0, 1, 0.5, 9], [0, 1, 2, 2, 3]),  # a valley stays, without the dip in its side
    ],
)
def test_only_a_zigzag_that_is_cheap_to_flatten_goes(heights, groups):
    assert groups_without_zigzags(np.array(heights, float), np.ones(len(heights)), tolerance=3).tolist() == groups
