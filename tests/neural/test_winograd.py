import pytest
import torch
from torch.nn import functional

from viashap.images import winograd
from viashap.images.convolutions import Convolution
from viashap.images.exact import ExactNetwork
from viashap.images.patches import PatchLayout


@pytest.mark.parametrize("size", [(4, 4), (7, 9), (1, 12)])
def test_it_is_torchs_convolution_with_its_gradients(size):
    generator = torch.Generator().manual_seed(0)
    x, weight, upstream = (
        torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)
        for shape in [(2, 3, *size), (5, 27), (2, 5, *size)]
    )
    ours = winograd.convolve(x, weight)
    theirs = functional.conv2d(x, weight.view(5, 3, 3, 3).permute(0, 3, 1, 2), padding=1)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, (x, weight), upstream) for each in (ours, theirs)))


def test_a_wide_layer_trains_as_it_scores():
    layer, x = Convolution(128, 128), torch.randn(64, 128, 4, 4, generator=torch.Generator().manual_seed(0))
    layer.norm = torch.nn.Identity()
    assert winograd.is_worth_it(x, 128)
    torch.testing.assert_close(layer.train()(x), layer.eval()(x), atol=1e-4, rtol=0)


def test_one_tile_gives_the_pooled_convolution_and_its_gradients():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(300, 3, 4, 4, generator=generator, dtype=torch.float64, requires_grad=True)  # two parts
    weight = torch.randn(5, 27, generator=generator, dtype=torch.float64, requires_grad=True)
    kernel = weight.view(5, 3, 3, 3).permute(0, 3, 1, 2)
    plain = torch.nn.functional.max_pool2d(torch.nn.functional.conv2d(x, kernel, padding=1), 2)
    ours = winograd.convolve_and_pool(x, weight)
    torch.testing.assert_close(ours, plain)
    gradients = [torch.autograd.grad(each.square().sum(), (x, weight)) for each in (ours, plain)]
    torch.testing.assert_close(*gradients)


def test_a_stage_of_the_exact_network_trains_as_it_scores():
    stage = ExactNetwork(PatchLayout((8, 8, 3), 8, 1), width=40).trunk.stages[0]
    stage.norm = torch.nn.Identity()
    x = torch.randn(5, 40, 4, 4, generator=torch.Generator().manual_seed(0))
    assert winograd.suits_one_tile(x)
    torch.testing.assert_close(stage.train()(x), stage.eval()(x), atol=1e-4, rtol=0)
