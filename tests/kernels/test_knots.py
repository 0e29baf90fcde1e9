import numpy as np
import pytest
import torch

from viashap.kernels.knots import interpolate, locate, locate_twin


@pytest.mark.parametrize("find", [locate, locate_twin])
def test_a_lookup_is_numpys_interpolation(find):
    rng = np.random.default_rng(0)
    columns = [np.sort(rng.normal(size=count)).astype(np.float32) for count in (2, 3, 8, 9, 33)]
    knots = torch.tensor(np.concatenate([[0, *each] for each in columns]), dtype=torch.float32)
    first = torch.tensor(np.cumsum([0] + [len(each) + 1 for each in columns]))
    table = torch.tensor(rng.normal(size=(len(knots), 1)))
    x = (rng.normal(size=(200, 5)) * 2).astype(np.float32)
    x[0], x[1], x[2] = np.nan, [each[0] for each in columns], [each[-1] for each in columns]

    row, share = find(torch.from_numpy(x), knots, first, 34)
    found = interpolate(table, row + first[:-1, None], share)[..., 0]

    for p, own in enumerate(columns):
        heights = table[first[p] : first[p + 1], 0].numpy()
        expected = np.where(np.isnan(x[:, p]), heights[0], np.interp(x[:, p], own, heights[1:]))
        np.testing.assert_allclose(found[p], expected, atol=1e-5)
