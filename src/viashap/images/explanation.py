"""The result of `explain` for images."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import one_output
from viashap.explanation.shap_export import import_shap

if TYPE_CHECKING:
    from viashap.images.plots import ImagePlots


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImageExplanation(Explanation):
    """Shapley maps, such that `base_values + values.sum((1, 2))` is the raw score.

    `values` has shape (images, rows of patches, columns of patches), with a last axis for three or more classes. `data`
    holds the images, as (images, height, width, channels). The other fields are those of an `Explanation`.

    If patches were grouped, `values` has shape (images, regions) instead, and `regions` holds each patch's position
    among them, as (rows of patches, columns of patches). All that is said of patches below is then true of regions.

    Examples:
        >>> from sklearn.datasets import load_digits
        >>> from viashap import ResNet18, ViaShapImageClassifier
        >>> X, y = load_digits(n_class=3, return_X_y=True)
        >>> X, y = X[:60].reshape(60, 8, 8) / 16, y[:60]
        >>> model = ViaShapImageClassifier(ResNet18(width=2), patch_size=4, max_epochs=1).fit(X, y)
        >>> e = model.explain(X[:5])
        >>> e.values.shape, e.data.shape
        ((5, 2, 2, 3), (5, 8, 8, 1))
    """

    regions: np.ndarray | None = None

    def by_patch(self) -> Explanation:
        """The same values as a table's explanation. Each patch is a feature, and its cell is its mean pixel.

        Returns:
            An explanation whose `values` have shape (images, patches), with a last axis for three or more classes.

        Examples:
            >>> e.by_patch().values.shape
            (5, 4, 3)
        """
        batch = self.with_row_axis()
        grid, fields = _players_of(batch), {name: each for name, each in vars(batch).items() if name != "regions"}
        (rows, columns), count, side = grid.shape, len(batch), batch.data.shape[1] // len(grid)
        cells = batch.data.reshape(count, rows, side, columns, side * batch.data.shape[3]).mean((2, 4), dtype=float)
        totals = np.zeros((grid.max() + 1, count))
        np.add.at(totals, grid.ravel(), cells.reshape(count, grid.size).T)
        fields["data"] = totals.T / np.bincount(grid.ravel())
        fields["values"] = batch.values.reshape(count, len(totals), *batch.base_values.shape[1:])
        table = Explanation(**fields)
        return table[0] if self.is_one_row else table

    def to_frame(self, output: Any = None, *, unit: str = "score") -> pd.DataFrame:
        """The values, with a column for each patch.

        Args:
            output: A class, or `"predicted"`. By default, three or more classes give a column for each class and patch.
            unit: `"score"` or `"prediction"`, as in `Explanation.to_frame`.

        Returns:
            A table of shape (images, patches), or (images, classes × patches).

        Examples:
            >>> e.to_frame("predicted").shape
            (5, 4)
        """
        return self.by_patch().to_frame(output, unit=unit)

    def reasons(self, top: int = 4, **options: Any) -> pd.DataFrame:
        """Each image's strongest patches.

        Args:
            top: The most patches for an image.
            **options: Those of `Explanation.reasons`.

        Returns:
            A table with a line for each reason, as `Explanation.reasons` gives it.

        Examples:
            >>> e[0].reasons(top=2)["rank"].tolist()
            [1, 2]
        """
        return self.by_patch().reasons(top, **options)

    def to_shap(self, output: Any = None) -> Any:
        """The maps as shap's own type, for `shap.image_plot`, with the images in 0 to 1.

        Args:
            output: A class, or `"predicted"`. By default all are kept.

        Returns:
            A `shap.Explanation` of shape (images, height, width, channels, classes). Each patch's value is spread
                evenly over its pixels and channels.

        Examples:
            >>> e.to_shap().values.shape
            (5, 8, 8, 1, 3)
        """
        batch = self.with_row_axis()
        values, base, names = batch.values, batch.base_values, batch.output_names
        if output is not None:
            chosen = one_output(batch, output)
            values, base, names = chosen.values, chosen.base_values, [chosen.quantity]
        grid, base = _players_of(batch), base.reshape(len(batch), len(names))
        sizes, side, channels = np.bincount(grid.ravel()), batch.data.shape[1] // len(grid), batch.data.shape[3]
        shares = values.reshape(len(batch), len(sizes), 1, len(names)) / (sizes[:, None, None] * side**2 * channels)
        spread = shares[:, grid].repeat(side, 1).repeat(side, 2).repeat(channels, 3)
        return import_shap().Explanation(spread, base.copy(), displayed(batch.data), output_names=list(map(str, names)))

    @property
    def plot(self) -> "ImagePlots":  # type: ignore[override]
        """`map` and `gallery`."""
        from viashap.images.plots import ImagePlots  # scoring must not load matplotlib

        return ImagePlots(self)


def _players_of(batch: ImageExplanation) -> np.ndarray:
    """Each patch's position in `feature_names`, as (rows of patches, columns of patches)."""
    if batch.regions is not None:
        return batch.regions
    return np.arange(batch.values.shape[1] * batch.values.shape[2]).reshape(batch.values.shape[1:3])


def displayed(images: np.ndarray) -> np.ndarray:
    """Each of (N, H, W, C) in 0 to 1. Bytes that use their range stay as bright as they are; others are stretched."""
    if images.dtype == np.uint8 and images.max() > 127:
        return images / 255
    low, high = (extreme(images, (1, 2, 3), keepdims=True).astype(float) for extreme in (np.min, np.max))
    return (images - low) / np.where(high > low, high - low, 1)
