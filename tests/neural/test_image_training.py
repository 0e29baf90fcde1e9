import numpy as np
import pytest
import torch

from viashap.images.batches import augmented
from viashap.images.objective import even_coalitions


def test_weighted_coalitions_follow_the_shapley_kernel():
    present, importance = even_coalitions(40_000, 2, 6, torch.Generator().manual_seed(0))
    assert (present[:, 0] != present[:, 1]).all()
    mass = np.bincount(present.sum(2).flatten(), importance.flatten(), 7) / importance.numel()
    kernel = np.array([0, 1 / 5, 1 / 8, 1 / 9, 1 / 8, 1 / 5, 0])
    np.testing.assert_allclose(mass, kernel / kernel.sum(), atol=0.006)


@pytest.mark.parametrize(("crop", "flip"), [(True, True), (True, False), (False, True)])
def test_augmented_images_are_all_the_padded_crops_and_mirrors(crop, flip):
    image = np.arange(8 * 16 * 2.0).reshape(8, 16, 2)
    padded = np.pad(image, [(1, 1), (2, 2), (0, 0)], "reflect")
    expected = [padded[row : row + 8, column : column + 16] for row, column in np.ndindex(3, 5)] if crop else [image]
    expected += [each[:, ::-1] for each in expected] if flip else []
    drawn = augmented(torch.tensor(image).expand(500, -1, -1, -1), crop, flip, torch.Generator().manual_seed(0))
    assert {each.tobytes() for each in drawn.numpy()} == {each.tobytes() for each in expected}
