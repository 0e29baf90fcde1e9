import numpy as np
import pytest
import torch

from viashap.neural.optimisers import _orthogonalise


@pytest.mark.parametrize("shape", [(16, 16), (16, 144), (144, 16), (1, 9)])
@pytest.mark.parametrize("rank", [2, 16])
def test_muon_maps_each_singular_value_by_its_polynomial(shape, rank):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    np.testing.assert_allclose(_orthogonalise(torch.tensor(matrix).float()), left * values @ right, atol=2e-3)


def test_a_dead_units_momentum_gives_zeros_and_no_denormal_numbers():
    matrix = torch.randn(16, 20, generator=torch.Generator().manual_seed(0))
    alive = _orthogonalise(matrix[1:])
    matrix[0] *= 1e-38
    update = _orthogonalise(matrix)
    assert not update[0].any()
    np.testing.assert_allclose(update[1:], alive, atol=1e-4)
