"""Images from an array or from files, checked, and read a batch at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from viashap.limits import MAX_IMAGE_CELLS, MIN_IMAGE_SIDE
from viashap.notices import InputError, warn_user

Shape = tuple[int, int, int]  # height, width, channels


_BATCH_CELLS = 2**22
_DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "F")
_GREY_MODES = ("1", "L", "LA", *_DEEP_MODES)


@dataclass(frozen=True)
class Images:
    """`source` is an array (N, H, W, C), which may be mapped from disk, or a list of files."""

    source: np.ndarray | list[Path]
    shape: Shape
    resize: bool = False

    def __len__(self) -> int:
        return len(self.source)

    @property
    def index(self) -> pd.Index:
        return pd.Index(map(str, self.source)) if isinstance(self.source, list) else pd.RangeIndex(len(self))

    def take(self, positions: np.ndarray) -> np.ndarray:
        """A new array (len(positions), H, W, C), of uint8 or float32."""
        if isinstance(self.source, list):
            pixels = np.stack([self._decode(self.source[position]) for position in positions])
        else:
            pixels = self.source[positions]
        if pixels.dtype == np.uint8:
            return pixels
        with np.errstate(over="ignore"):
            pixels = pixels.astype(np.float32, copy=False)
        for wrong in positions[~np.isfinite(pixels).all((1, 2, 3))][:1]:
            raise InputError(f"Image {self.index[wrong]} holds NaN or infinity. Fill those pixels, or drop the image.")
        return pixels

    def batches(self, size: int | None = None, positions: Any = slice(None)) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions and their pixels."""
        size, chosen = size or max(1, _BATCH_CELLS // int(np.prod(self.shape))), np.arange(len(self))[positions]
        for start in range(0, len(chosen), size):
            yield chosen[start : start + size], self.take(chosen[start : start + size])

    def fingerprint(self) -> Any:
        """What a checkpoint must have been written for."""
        if isinstance(self.source, list):
            return [(path.parent.name, path.name, path.stat().st_size) for path in self.source]
        return np.asarray(self.source)

    def _decode(self, path: Path) -> np.ndarray:
        height, width, channels = self.shape
        with _opened(path) as file:
            image = ImageOps.exif_transpose(file)
            if image.has_transparency_data and image.mode not in _DEEP_MODES:
                # Transparent pixels are often stored as black, which would hide a black drawing.
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            image = image.convert("F" if image.mode in _DEEP_MODES else "L" if channels == 1 else "RGB")
        if image.size != (width, height) and not self.resize:
            raise InputError(
                f"{path} is {image.height} × {image.width} pixels, not {height} × {width}. Fit with "
                "image_size=(height, width) to have all files resized."
            )
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        return np.broadcast_to(np.atleast_3d(pixels), self.shape)


def read_images(X: Any, size: tuple[int, int] | None, shape: Shape | None = None, argument: str = "X") -> Images:
    """An array, a folder, a file or a list of files. Files are resized if `size` is given; `shape` is the model's."""
    paths = _paths(X, argument)
    if paths is None:
        array = _as_array(X, shape, argument)
        images = Images(array, (array.shape[1], array.shape[2], array.shape[3]))
        if size is not None and images.shape[:2] != size:
            raise InputError(f"image_size is {size}, but {argument} has shape {array.shape}. Only files are resized.")
    elif shape is not None and shape[2] not in (1, 3):
        raise InputError(f"The model takes {shape[2]} channels, and files are read as grey or RGB. Pass an array.")
    else:
        images = Images(paths, shape or _shape_of_files(paths, size), resize=size is not None)
    if np.prod(images.shape, dtype=float) > MAX_IMAGE_CELLS:
        raise InputError(
            f"Images of shape {images.shape} are past the limit of {MAX_IMAGE_CELLS:,} numbers each. Shrink them: "
            "for files, with image_size=(height, width)."
        )
    return images


def folder_labels(X: Any, images: Images, argument: str) -> np.ndarray | None:
    """The name of each image's subfolder, if `X` is a folder."""
    if not isinstance(X, str | os.PathLike):
        return None
    places = [path.relative_to(X).parts for path in images.source]
    for place in places:
        if len(place) < 2:
            raise InputError(f"{Path(X, *place)} is in no class's subfolder. Move it into one, or pass {argument}.")
    return np.array([place[0] for place in places])


def _paths(X: Any, argument: str) -> list[Path] | None:
    if isinstance(X, str | os.PathLike):
        return _files_under(Path(X)) if Path(X).is_dir() else [Path(X)]
    is_list = isinstance(X, list | tuple | pd.Series | pd.Index) or (isinstance(X, np.ndarray) and X.ndim == 1)
    if is_list and len(X) == 0:
        raise InputError(f"{argument} holds no images.")
    return [Path(each) for each in X] if is_list and all(isinstance(each, str | os.PathLike) for each in X) else None


def _files_under(folder: Path) -> list[Path]:
    files = []
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    known = {suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    paths = sorted(path for path in files if path.suffix.lower() in known)
    if not paths:
        raise InputError(f"The folder {folder} holds no image files, such as .png or .jpg.")
    if others := sorted(set(files) - set(paths)):
        warn_user(f"Skipped files that are not images: {len(others):,}, such as {others[0]}.")
    return paths


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as file:
            yield file
    except FileNotFoundError:
        raise FileNotFoundError(f"There is no image or folder {path}.") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from error


def _shape_of_files(paths: list[Path], size: tuple[int, int] | None) -> Shape:
    """The first file's size, in colour unless all files are grey."""
    modes = {}
    for path in paths:
        with _opened(path) as file:
            size = size or ImageOps.exif_transpose(file).size[::-1]
            modes[file.mode] = path
    deep, plain = ([modes[mode] for mode in modes if (mode in _DEEP_MODES) == wanted] for wanted in (True, False))
    if deep and plain:
        raise InputError(f"{deep[0]} has more than 8 bits a pixel, and {plain[0]} has not. Save all at one depth.")
    assert size is not None
    return (*size, 1 if modes.keys() <= set(_GREY_MODES) else 3)


def _as_array(X: Any, shape: Shape | None, argument: str) -> np.ndarray:
    try:
        array = np.asarray(X)
    except ValueError:
        raise InputError(f"The images in {argument} differ in shape. Resize them to one size.") from None
    given = array.shape
    if array.dtype.kind not in "buif":
        raise InputError(f"{argument} must be an array of numbers, a folder or a list of files, not {array.dtype}.")
    if shape is not None and (given == shape or (*given, 1) == shape):
        array = array[None]
    array = array[..., None] if array.ndim == 3 else array
    if array.ndim != 4:
        raise InputError(
            f"{argument} must have shape (images, height, width, channels), or (images, height, width) if grey, "
            f"not {given}. Use {argument}.reshape(-1, height, width) for flat rows."
        )
    if array.size == 0:
        raise InputError(f"{argument} holds no images: its shape is {given}.")
    _, height, width, channels = array.shape
    if (height, width, channels) == shape or (shape is None and min(height, width) >= MIN_IMAGE_SIDE):
        return array
    wanted = f"of shape {shape}" if shape else f"at least {MIN_IMAGE_SIDE} pixels high and wide"
    is_channels_first = (width, channels, height) == shape if shape else min(width, channels) >= MIN_IMAGE_SIDE
    fix = f" Channels go last: use np.moveaxis({argument}, 1, -1)." if is_channels_first else ""
    raise InputError(f"{argument} has shape {given}, but must hold images {wanted}, along its first axis.{fix}")
