"""Inclusion and exclusion curves: how a prediction holds up as its best patches are kept, or removed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Curves:
    """The share of images that keep their predicted class, by the share of patches kept or removed, the best first.

    An image model's `curves` makes them.

    Attributes:
        inclusion: A table with a line for each share of patches kept, and a column for each order of the patches.
        exclusion: The same, for each share of patches removed.

    Examples:
        >>> from sklearn.datasets import load_digits
        >>> from viashap import ResNet18, ViaShapImageClassifier
        >>> X, y = load_digits(n_class=3, return_X_y=True)
        >>> X, y = X[:60].reshape(60, 8, 8) / 16, y[:60]
        >>> model = ViaShapImageClassifier(ResNet18(width=2), patch_size=4, max_epochs=1).fit(X, y)
        >>> curves = model.curves(X[:10])
        >>> curves.inclusion.shape, curves.areas.shape
        ((5, 2), (2, 2))
    """

    inclusion: pd.DataFrame
    exclusion: pd.DataFrame

    @property
    def areas(self) -> pd.DataFrame:
        """A row for each order. A better order has a higher inclusion area and a lower exclusion area."""
        areas = {kind: np.trapezoid(curves, curves.index, axis=0) for kind, curves in vars(self).items()}
        return pd.DataFrame(areas, self.inclusion.columns)

    def plot(self, kind: str = "inclusion", ax: "Axes | None" = None) -> "Axes":
        """Draw a curve for each order of the patches.

        Args:
            kind: `"inclusion"` or `"exclusion"`.
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> curves.plot("exclusion").get_title("left")
            'Exclusion: a lower area is better'
        """
        from viashap.images.plots import plot_curves

        return plot_curves(self, kind, ax)

    def __repr__(self) -> str:
        return f"Areas under the curves (inclusion: higher is better; exclusion: lower)\n{self.areas.round(3)}"


def trace_curves(agrees: Callable[[np.ndarray], np.ndarray], values: Mapping[str, np.ndarray], steps: int) -> Curves:
    """`values` holds (rows, players) for each order. `agrees` says of each row whether a coalition keeps its class."""
    players = next(iter(values.values())).shape[1]
    counts = np.unique(np.linspace(0, players, min(steps, players) + 1).round())
    inclusion, exclusion = {}, {}
    for name, each in values.items():
        ranks = np.argsort(-each, axis=1, kind="stable").argsort(1)
        inclusion[name] = [agrees(ranks < count).mean() for count in counts]
        exclusion[name] = [agrees(ranks >= count).mean() for count in counts]
    shares = pd.Index(counts / players, name="share")
    return Curves(pd.DataFrame(inclusion, shares), pd.DataFrame(exclusion, shares))
