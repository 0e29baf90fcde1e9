"""The result of `explain_interactions`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from viashap.explanation.printing import Printable

if TYPE_CHECKING:
    from viashap.plots.accessors import InteractionPlots


class Interactions(Printable):
    """Pairwise Shapley interaction values, laid out as shap's are. A model's `explain_interactions` makes them.

    `values` has shape (rows, features, features), with a last axis for several outputs. A pair's interaction is split
    evenly between `[i, j]` and `[j, i]`, and the diagonal holds the rest, so that line `i` sums to feature `i`'s
    Shapley value. The other fields are those of an `Explanation`, and `spread` is always None.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), max_epochs=3, random_state=0).fit(X, y)
        >>> e = model.explain_interactions(X[:5])
        >>> e.values.shape
        (5, 10, 10)
        >>> print(abs(e.values.sum(2) - model.explain(X[:5]).values).max() < 1e-6)
        True
    """

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    @property
    def plot(self) -> "InteractionPlots":
        """`heatmap`, which takes and returns a matplotlib Axes."""
        from viashap.plots.accessors import InteractionPlots  # scoring must not load matplotlib

        return InteractionPlots(self)
