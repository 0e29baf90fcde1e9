import numpy as np
import pytest
import torch

from viashap import KAN, WideMLP
from viashap.neural.layers import RadialLayer, backbone_layers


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
