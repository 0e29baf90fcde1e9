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

    `inclusion` and `exclusion` have a column for each order of the patches.
    """

    inclusion: pd.DataFrame
    exclusion: pd.DataFrame

    @property
    def areas(self) -> pd.DataFrame:
        """A row for each order. A better order has a higher inclusion area and a lower exclusion area."""
        areas = {kind: np.trapezoid(curves, curves.index, axis=0) for kind, curves in vars(self).items()}
        return pd.DataFrame(areas, self.inclusion.columns)

    def plot(self, kind: str = "inclusion", ax: "Axes | None" = None) -> "Axes":
        """The "inclusion" or the "exclusion" curves."""
        from viashap.explanation.plots.images import plot_curves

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
