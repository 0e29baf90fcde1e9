import copy

import numpy as np
import pytest
import torch

from viashap import KAN, MLP, RbfKAN, WideMLP
from viashap.neural.layers import RadialLayer, backbone_layers
from viashap.neural.network import Layout, LearnedNetwork


@pytest.mark.parametrize(("inputs", "outputs", "is_gated"), [(5, 5, False), (18, 18, False), (200, 1600, True)])
def test_the_wide_mlp_has_the_kans_parameter_count(inputs, outputs, is_gated):
    kan, wide = (
        sum(p.numel() for p in backbone_layers(kind(), inputs, outputs, is_gated).parameters())
        for kind in (KAN, WideMLP)
    )
    assert wide == pytest.approx(kan, rel=0.02)


def test_the_radial_layer_follows_its_formula():
    layer, x = RadialLayer(3, 2), np.array([0.3, -1.0, 2.0])
    u = (x - x.mean()) / np.sqrt(x.var() + 1e-5)
    terms = [*(np.exp(-(((u - centre) / (4 / 7)) ** 2)) for centre in np.linspace(-2, 2, 8)), x / (1 + np.exp(-x))]
    expected = layer.weight.detach().numpy() @ np.concatenate(terms)
    np.testing.assert_allclose(layer(torch.tensor(x).float()[None]).detach()[0], expected, atol=1e-5)


@pytest.mark.parametrize("kind", [KAN, RbfKAN, MLP])
@pytest.mark.parametrize("level_counts", [[0, 4, 0, 7] * 4, [3, 5] * 8], ids=["mixed", "levels alone"])
def test_the_shortcuts_of_training_give_the_plain_networks_scores_and_gradients(kind, level_counts):
    torch.manual_seed(0)
    layout = Layout(level_counts, [True] * 16, [False] + [True] * 15, outputs=3, is_centred=True)
    network = LearnedNetwork(kind((8,), embedding="standard", gate=False), layout, [], may_gate=True)
    network.offset.normal_()
    plain = copy.deepcopy(network).double()
    x = torch.stack([torch.randint(n, (1024,)).float() if n else torch.randn(1024) for n in level_counts], 1)
    x[torch.rand(x.shape) < 0.1] = torch.nan
    pull = torch.randn(1024, 3)

    scores, values = network.scores_and_values(x, 5)
    ((scores * pull).sum() + values.square().sum()).backward()
    expected = plain.attribute(x.double())
    ((expected.sum(1) * pull).sum() + (plain.bias * pull).sum() + expected[:5].square().sum()).backward()

    assert isinstance(network._embed(x), torch.Tensor) == (kind is RbfKAN)
    torch.testing.assert_close(scores.double(), plain.bias + expected.sum(1), atol=1e-4, rtol=0)
    torch.testing.assert_close(values.double(), expected[:5], atol=1e-5, rtol=0)
    for own, twin in zip(network.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(own.grad.double(), twin.grad, atol=2e-3, rtol=1e-4)
