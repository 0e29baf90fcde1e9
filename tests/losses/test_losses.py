"""Each loss against scikit-learn's measure, and its derivatives against torch's."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn import metrics

from viashap.losses.log_loss import LogLoss
from viashap.losses.squared_error import SquaredError

RNG = np.random.default_rng(0)
WEIGHT = RNG.uniform(0.5, 1.5, 200)
TWO, THREE, AMOUNTS = RNG.integers(2, size=200), RNG.choice(3, 200, p=[0.6, 0.3, 0.1]), RNG.gamma(2, size=(200, 2))

# A loss, its target, the link, and scikit-learn's measure of the encoded target against predictions.
CASES = {
    "binary": (LogLoss.fit(TWO, 200), TWO, expit, metrics.log_loss),
    "multiclass": (LogLoss.fit(THREE, 200), THREE, lambda scores: softmax(scores, 1), metrics.log_loss),
    "squared_error": (SquaredError.fit(AMOUNTS, WEIGHT), AMOUNTS, np.positive, metrics.mean_squared_error),
}


@pytest.fixture(params=CASES)
def case(request):
    loss, y, link, measure = CASES[request.param]
    return loss, loss.encode(y, 200), np.random.default_rng(1).normal(size=(200, loss.outputs)), link, measure


def test_the_value_and_the_link_are_the_usual_ones(case):
    loss, y, scores, link, measure = case
    np.testing.assert_allclose(loss.link(scores), link(scores))
    assert loss.value(scores, y).mean() == pytest.approx(measure(y, link(scores)), rel=1e-6)


def test_torch_gives_the_same_value_and_its_derivatives(case):
    loss, y, scores, *_ = case
    leaf = torch.tensor(scores, requires_grad=True)
    value = loss.value(leaf, torch.from_numpy(y), torch)
    (gradient,) = torch.autograd.grad(value.sum(), leaf, create_graph=True)
    curvature = [
        torch.autograd.grad(gradient[:, o].sum(), leaf, retain_graph=True)[0][:, o] for o in range(loss.outputs)
    ]
    np.testing.assert_allclose(value.detach(), loss.value(scores, y), atol=1e-7)
    np.testing.assert_allclose(loss.derivatives(scores, y), [gradient.detach(), torch.stack(curvature, 1)], atol=1e-7)


def test_no_constant_beats_the_start(case):
    loss, y, *_ = case

    def mean(constant):
        return np.average(loss.value(np.tile(constant, (200, 1)), y), weights=WEIGHT)

    assert mean(loss.start(y, WEIGHT)) == pytest.approx(minimize(mean, np.ones(loss.outputs)).fun, rel=1e-5)
