"""The result of `explain_interactions`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from viashap.explanation.printing import Printable

if TYPE_CHECKING:
    from viashap.explanation.plots.accessors import InteractionPlots


class Interactions(Printable):
    """Pairwise Shapley interaction values, laid out as shap's are.

    `values` is (rows, features, features), with a last axis for several outputs. A pair's interaction is split
    evenly between [i, j] and [j, i], and the diagonal holds the rest, so that row i sums to feature i's Shapley value.
    """

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    @property
    def plot(self) -> "InteractionPlots":
        """`heatmap`, which takes and returns a matplotlib Axes."""
        from viashap.explanation.plots.accessors import InteractionPlots  # scoring must not load matplotlib

        return InteractionPlots(self)
