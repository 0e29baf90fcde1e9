import pytest
import torch
from torch.nn import functional

from viashap.images import winograd
from viashap.images.convolutions import Convolution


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
