"""Each loss against scikit-learn's measure, and its derivatives against torch's."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn import metrics

from viashap.losses.log_link import Exposed, LogLink
from viashap.losses.log_loss import LogLoss
from viashap.losses.quantile import Pinball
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


YEARS = RNG.uniform(0.1, 2, 200)
POWERS = {1: RNG.poisson(YEARS / 3), 1.3: 500 * AMOUNTS[:, 0] * TWO, 2: 1000 * YEARS + AMOUNTS[:, 0]}


@pytest.mark.parametrize("power", POWERS)
def test_a_log_link_has_scikit_learns_deviance_and_torchs_derivatives(power):
    target = POWERS[power]
    loss, scores = LogLink.fit(power, Exposed(target, YEARS), WEIGHT), np.random.default_rng(1).normal(size=(200, 1))
    y, (scale, shift) = loss.encode(Exposed(target, YEARS), 200).astype(float), loss.units
    rates, unit = loss.link(scores * scale + shift)[:, 0], np.exp(shift[0]) ** (2 - power) * loss.mean_exposure
    total = metrics.mean_tweedie_deviance(target / YEARS, rates, power=power, sample_weight=YEARS) * YEARS.sum()
    assert 2 * loss.dispersion * unit * loss.value(scores, y).sum() == pytest.approx(total, rel=1e-4)

    observed, exposure = loss.decode(y)
    np.testing.assert_allclose([observed[:, 0], exposure], [target, YEARS], rtol=1e-6)

    leaf = torch.tensor(scores, requires_grad=True)
    (gradient,) = torch.autograd.grad(loss.value(leaf, torch.from_numpy(y), torch).sum(), leaf, create_graph=True)
    expected = [gradient.detach(), torch.autograd.grad(gradient.sum(), leaf)[0]]
    np.testing.assert_allclose(loss.derivatives(scores, y), expected, rtol=1e-6, atol=1e-9)
    assert WEIGHT @ loss.derivatives(np.tile(loss.start(y, WEIGHT), (200, 1)), y)[0] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("power", POWERS)
def test_no_score_overflows_a_log_link(power):
    loss = LogLink.fit(power, POWERS[power], WEIGHT)
    scores, y = np.resize(np.float32([1e9, -1e9]), (200, 1)), loss.encode(POWERS[power], 200)
    with np.errstate(over="raise"):
        gradient, curvature = loss.derivatives(scores, y)
        assert np.isfinite([loss.value(scores, y), gradient[:, 0] ** 2, curvature[:, 0], loss.link(scores)[:, 0]]).all()


@pytest.mark.parametrize("q", [0.1, 0.5, 0.95])
def test_the_pinball_loss_is_scikit_learns_but_for_its_rounded_corner(q):
    loss, scores = Pinball.at(q, AMOUNTS, WEIGHT), np.random.default_rng(1).normal(size=(200, 2))
    y, leaf = loss.encode(AMOUNTS, 200), torch.tensor(scores, requires_grad=True)
    assert loss.value(scores, y).mean() == pytest.approx(2 * metrics.mean_pinball_loss(y, scores, alpha=q), rel=1e-4)
    loss.value(leaf, torch.from_numpy(y), torch).sum().backward()
    gradient, curvature = loss.derivatives(scores, y)
    np.testing.assert_allclose(gradient, leaf.grad, atol=1e-7)
    assert curvature.min() > 0
    np.testing.assert_allclose(WEIGHT @ (y <= loss.start(y, WEIGHT)) / WEIGHT.sum(), q, atol=0.01)
