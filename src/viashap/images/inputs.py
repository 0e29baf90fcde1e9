"""What an image fit is given: labelled images, their split, and the grid of patches."""

import math
from typing import Any

import numpy as np
import torch

from viashap.fitting.splits.by_row import FEWEST_VALIDATION_ROWS, row_folds
from viashap.images.batches import ImageRows
from viashap.images.patches import PatchLayout
from viashap.images.sources import Images, Shape, folder_labels
from viashap.limits import MAX_EXACT_PATCHES, MAX_PATCHES, MIN_IMAGE_SIDE
from viashap.losses.target_cells import check_weights
from viashap.notices import InputError
from viashap.settings import check_whole

_PATCHES_A_SIDE = 4
_LARGEST_PATCH = 32
_PATCH_SIZE_LEEWAY = 4  # a factor, within which a size that fits is better than a refusal
_SMALLEST_EXACT_BATCH = 3  # an uneven split then leaves at least two images, which the norm of the angles needs


def check_image_size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = list(size) if np.iterable(size) else [size, size]
    if len(sides) != 2:
        raise ValueError(f"image_size must be a number of pixels or (height, width), not {size!r}.")
    height, width = (check_whole(side, "Each side of image_size", MIN_IMAGE_SIDE) for side in sides)
    return height, width


def exact_patch_size(shape: Shape) -> int:
    """The side nearest to a quarter of the image's, and to 32 pixels at most, that cuts it into whole patches.

    Smaller patches cost the exact backbone accuracy, since it sees each alone, and larger ones say little of where.
    """
    height, width, _ = shape
    wanted = min(min(height, width) / _PATCHES_A_SIDE, _LARGEST_PATCH)
    sizes = [
        size
        for size in _whole_sizes(height, width, MAX_EXACT_PATCHES)
        if wanted / _PATCH_SIZE_LEEWAY <= size <= wanted * _PATCH_SIZE_LEEWAY
    ]
    if not sizes:
        step = max(2, round(wanted))
        nearest = tuple(step * round(side / step) for side in (height, width))
        raise InputError(
            f"No square of about {step} pixels cuts images of {height} × {width} into whole patches. Crop or resize "
            f"them to {nearest}, which image_size does for files, or choose patch_size.",
            parameter="patch_size",
        )
    return min(sizes, key=lambda size: abs(math.log(size / wanted)))


def _whole_sizes(height: int, width: int, most_patches: int) -> list[int]:
    """The sides that cut an image into whole patches, at least two."""
    common = math.gcd(height, width)
    divisors = [size for size in range(1, common + 1) if common % size == 0]
    return [size for size in divisors if 2 <= height * width / size**2 <= most_patches]


def patch_layout(shape: Shape, patch_size: Any, outputs: int) -> PatchLayout:
    layout = PatchLayout(shape, check_whole(patch_size, "patch_size"), outputs)
    height, width, _ = shape
    sizes = _whole_sizes(height, width, MAX_PATCHES)
    if layout.patch_size not in sizes:
        choices = f"Use one of {sizes}, or crop" if sizes else "Crop"
        raise ValueError(
            f"patch_size={patch_size} must divide images of {height} × {width} pixels into 2 to {MAX_PATCHES:,} whole "
            f"patches. {choices} or resize the images."
        )
    return layout


def check_exact(layout: PatchLayout, batch_size: int | None = None) -> None:
    if layout.players > MAX_EXACT_PATCHES:
        raise InputError(
            f"patch_size={layout.patch_size} gives {layout.players:,} patches, and the exact backbone's limit is "
            f"{MAX_EXACT_PATCHES:,}. Raise patch_size, or shrink the images.",
            parameter="patch_size",
        )
    if batch_size is not None:
        check_whole(batch_size, "With the exact backbone, batch_size", _SMALLEST_EXACT_BATCH)


def given_labels(X: Any, y: Any, images: Images, argument: str) -> Any:
    """`y`, or else the subfolders of the folder `X`."""
    return folder_labels(X, images, argument) if y is None else y


def labelled_rows(images: Images, codes: np.ndarray, weights: np.ndarray) -> ImageRows:
    """Without the images of weight 0, and with weights whose mean is 1."""
    positions = np.flatnonzero(check_weights(weights, len(images)))
    weights = weights[positions] / weights[positions].mean()
    return ImageRows(images, positions, (torch.from_numpy(codes[positions]), torch.from_numpy(weights).float()))


def hold_out(rows: ImageRows, share: float, seed: int) -> tuple[ImageRows, ImageRows | None]:
    classes = rows.labels[0].numpy() if rows.labels else np.zeros(len(rows), dtype=int)
    held = row_folds(classes, share, np.random.default_rng(seed)) == 0
    if held.sum() < FEWEST_VALIDATION_ROWS:
        return rows, None
    kept, validation = (
        ImageRows(rows.images, rows.positions[part], tuple(label[torch.from_numpy(part)] for label in rows.labels))
        for part in (~held, held)
    )
    return kept, validation
