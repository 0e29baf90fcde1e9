from itertools import combinations, product

import numpy as np
import pytest
import torch

from viashap.images.batches import augmented
from viashap.images.objective import MixedObjective, even_coalitions
from viashap.images.patches import PatchLayout
from viashap.losses.log_loss import LogLoss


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


class _Brightness(torch.nn.Module):
    """Its one logit is an image's mean pixel."""

    layout = PatchLayout((4, 6, 1), 2, 1)

    def forward(self, x):
        self.seen = x
        return x.mean((1, 2, 3))[:, None]


def test_mixed_images_swap_every_rectangle_of_patches_and_their_labels_count_by_area():
    y = torch.arange(2).repeat(300)
    x = y.float()[:, None, None, None].expand(-1, 4, 6, 1)
    network = _Brightness()
    objective = MixedObjective(network, LogLoss.fit(y.numpy(), len(y)))
    loss = objective((x, y, torch.ones(len(y))), torch.Generator().manual_seed(0))["loss"]

    swapped = {each.numpy().tobytes() for each in (network.seen != x)[..., 0]}
    expected = set()
    for (top, bottom), (left, right) in product(combinations((0, 2, 4), 2), combinations((0, 2, 4, 6), 2)):
        mask = np.zeros((4, 6), bool)
        mask[top:bottom, left:right] = True
        expected.add(mask.tobytes())
    assert swapped == expected

    # An image of class 1 is white, so the share of white is both the logit and the label, before it is smoothed.
    white = network.seen.mean((1, 2, 3))
    truth = torch.nn.functional.binary_cross_entropy_with_logits(white, 0.9 * white + 0.05)
    torch.testing.assert_close(loss, truth)
