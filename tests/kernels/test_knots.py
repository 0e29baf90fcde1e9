import numpy as np
import pytest
import torch

from viashap.kernels.knots import locate
from viashap.neural.grid import Grid


def in_torch(x, knots, start):
    grid = Grid(np.diff(start).tolist())
    grid.knots.copy_(torch.from_numpy(knots))
    return map(np.array, (each.numpy() for each in grid.locate_in_torch(torch.from_numpy(x))))


@pytest.mark.parametrize("find", [locate, in_torch])
def test_a_lookup_is_numpys_interpolation(find):
    rng = np.random.default_rng(0)
    columns = [np.sort(rng.normal(size=count)).astype(np.float32) for count in (2, 3, 8, 9, 33)]
    knots, start = np.concatenate([[0, *each] for each in columns], dtype=np.float32), np.cumsum([0, 3, 4, 9, 10, 34])
    x = (rng.normal(size=(200, 5)) * 2).astype(np.float32)
    x[0], x[1], x[2] = np.nan, [each[0] for each in columns], [each[-1] for each in columns]

    row, fraction = find(x, knots, start)

    for p, own in enumerate(columns):
        expected = np.nan_to_num(np.interp(x[:, p], own, np.arange(len(own)) + 1))
        np.testing.assert_allclose(row[p] + fraction[p], expected, atol=1e-5)
        assert row[p].max() < len(own)


def test_cells_keep_their_order_from_the_smallest_number_to_the_largest():
    knots = np.array([0, -1.7e308, -5e-324, 1e-323, 1e-30, 1.7e308])
    cells = np.array([-1e308, -5e-324, 0, 5e-324, 1e-31, 1e308])
    row, fraction = locate(cells[:, None], knots, np.array([0, 6]))
    assert (np.diff(row + fraction) > 0).all()
