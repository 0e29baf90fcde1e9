"""The result of `explain` for images."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import one_output
from viashap.explanation.shap_export import import_shap

if TYPE_CHECKING:
    from viashap.explanation.plots.images import ImagePlots


class ImageExplanation(Explanation):
    """Shapley maps, such that `base_values + values.sum((1, 2))` is the raw score.

    `values` is (images, rows of patches, columns of patches), with a last axis for three or more classes. `data` holds
    the images, as (images, height, width, channels).
    """

    def by_patch(self) -> Explanation:
        """The same values as a table's explanation: each patch is a feature, and its cell is its mean pixel."""
        batch = self.with_row_axis()
        count, rows, columns = batch.values.shape[:3]
        side = batch.data.shape[1] // rows
        cells = batch.data.reshape(count, rows, side, columns, side * batch.data.shape[3]).mean((2, 4), dtype=float)
        arrays: dict[str, Any] = {"values": batch.values.reshape(count, rows * columns, *batch.values.shape[3:])}
        arrays["data"] = cells.reshape(count, rows * columns)
        table = Explanation(**vars(batch) | arrays)
        return table[0] if self.is_one_row else table

    def to_frame(self, output: Any = None) -> pd.DataFrame:
        """The values, with a column for each patch."""
        return self.by_patch().to_frame(output)

    def reasons(self, top: int = 4, **options: Any) -> pd.DataFrame:
        """Each image's strongest patches. The options are those of `Explanation.reasons`."""
        return self.by_patch().reasons(top, **options)

    def to_shap(self, output: Any = None) -> Any:
        """A `shap.Explanation` for `shap.image_plot`, with the images in 0 to 1.

        Each patch's value is spread evenly over its pixels and channels, and the last axis is always the class.
        """
        batch = self.with_row_axis()
        values, base, names = batch.values, batch.base_values, batch.output_names
        if output is not None:
            chosen = one_output(batch, output)
            values, base, names = chosen.values, chosen.base_values, [chosen.quantity]
        values, base = values.reshape(*values.shape[:3], 1, len(names)), base.reshape(len(batch), len(names))
        side, channels = batch.data.shape[1] // values.shape[1], batch.data.shape[3]
        spread = (values / (side * side * channels)).repeat(side, 1).repeat(side, 2).repeat(channels, 3)
        return import_shap().Explanation(spread, base.copy(), displayed(batch.data), output_names=list(map(str, names)))

    @property
    def plot(self) -> "ImagePlots":  # type: ignore[override]
        """`map` and `gallery`."""
        from viashap.explanation.plots.images import ImagePlots  # scoring must not load matplotlib

        return ImagePlots(self)


def displayed(images: np.ndarray) -> np.ndarray:
    """Each of (N, H, W, C) in 0 to 1. Bytes that use their range stay as bright as they are; others are stretched."""
    if images.dtype == np.uint8 and images.max() > 127:
        return images / 255
    low, high = (extreme(images, (1, 2, 3), keepdims=True).astype(float) for extreme in (np.min, np.max))
    return (images - low) / np.where(high > low, high - low, 1)
