import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from scipy.stats import norm

from benchmarks.textbook import textbook_layer
from viashap.kernels.runtime import kernel_threads
from viashap.neural.kernels.kan import TERMS, radial_layer, radial_layer_in_torch, spline_layer, spline_layer_in_torch
from viashap.neural.kernels.product import linear
from viashap.neural.layers import RadialLayer


def of_mirrored(layer):
    return lambda x, weight: layer(x, x.flip(1) * 0.5, weight)


OPERATIONS = [
    (spline_layer, spline_layer_in_torch, TERMS),
    (of_mirrored(radial_layer), of_mirrored(radial_layer_in_torch), TERMS),
    (linear, torch.nn.functional.linear, 1),
]


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def with_gradients(operation, x, weight):
    x, weight = x.clone().requires_grad_(), weight.clone().requires_grad_()
    y = operation(x, weight)
    return y.detach(), *torch.autograd.grad(y, (x, weight), random(*y.shape).to(y.dtype))


@pytest.mark.parametrize("layer", [spline_layer, spline_layer_in_torch, textbook_layer])
def test_the_basis_is_scipys(layer):
    x, knots = torch.linspace(-3, 3, 241)[:, None], np.linspace(-2.2, 2.2, 12)
    splines = [np.nan_to_num(BSpline.basis_element(knots[m : m + 5], extrapolate=False)(x[:, 0])) for m in range(8)]
    silu = x[:, 0] / (1 + (-x[:, 0]).exp())
    np.testing.assert_allclose(layer(x, torch.eye(TERMS)), np.stack([*splines, silu], 1), atol=2e-6)


@pytest.mark.parametrize("layer", [radial_layer, radial_layer_in_torch])
def test_the_gaussians_are_scipys(layer):
    u, width = torch.linspace(-9, 9, 241)[:, None], 4 / 7 / np.sqrt(2)
    gaussians = norm.pdf(u, np.linspace(-2, 2, 8), width) / norm.pdf(0, 0, width)
    np.testing.assert_allclose(layer(-u, u, torch.eye(TERMS)), np.hstack([gaussians, -u / (1 + u.exp())]), atol=2e-6)


def test_a_grid_of_six_has_six_gaussians_from_minus_two_to_two():
    layer = RadialLayer(1, TERMS, grid=6)
    layer.norm = torch.nn.Identity()
    u = torch.linspace(-4, 4, 81)[:, None]
    gaussians = np.exp(-(((u.numpy() - np.linspace(-2, 2, 6)) / 0.8) ** 2))
    found = layer.times(u, torch.eye(TERMS))
    np.testing.assert_allclose(found[:, 1:7], gaussians, atol=2e-6)
    assert not found[:, [0, 7]].any()


def test_the_gaussians_input_gets_its_gradient_when_the_silus_needs_none():
    x, u, weight = random(9, 5), random(5, 9).T.requires_grad_(), random(3, TERMS * 5)
    found, expected = (torch.autograd.grad(f(x, u, weight).sum(), u)[0] for f in (radial_layer, radial_layer_in_torch))
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("twin", [spline_layer_in_torch, of_mirrored(radial_layer_in_torch)])
def test_the_twins_gradients_match_finite_differences(twin):
    inputs = random(4, 3).double().requires_grad_(), random(2, 3 * TERMS).double().requires_grad_()
    assert torch.autograd.gradcheck(twin, inputs)


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(1, 1, 1), (5, 3, 2), (7, 16, 16), (50, 20, 17), (131, 47, 33)]
)
@pytest.mark.parametrize(("kernel", "twin", "terms"), OPERATIONS)
def test_kernels_match_their_twins(kernel, twin, terms, rows, inputs, outputs):
    x, weight = random(rows, inputs) * 1.5, random(outputs, terms * inputs)
    for found, expected in zip(
        with_gradients(kernel, x, weight), with_gradients(twin, x.double(), weight.double()), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=5e-6 * expected.abs().max())


@pytest.mark.parametrize(("kernel", "twin", "terms"), OPERATIONS)
def test_no_bit_depends_on_threads_or_on_other_rows(kernel, twin, terms):
    x, weight = random(1001, 70), random(90, terms * 70)
    with kernel_threads(1):
        alone = with_gradients(kernel, x, weight)
    with kernel_threads(3):
        shared = with_gradients(kernel, x, weight)
    assert all(map(torch.equal, alone, shared))
    assert torch.equal(kernel(x[500:501], weight), alone[0][500:501])


def test_huge_inputs_leave_only_the_silu():
    x = torch.tensor([[1e6], [-1e6]])
    np.testing.assert_allclose(spline_layer(x, torch.ones(1, TERMS)), [[1e6], [0]], atol=1e-6)
