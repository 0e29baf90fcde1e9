"""What `.plot` offers. With no `ax`, a plot makes its own figure: save it with `ax.figure.savefig(path)`."""

from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from viashap.explanation.attributions import Attributions
from viashap.plots.canvas import with_fidelity
from viashap.plots.dependence import plot_dependence
from viashap.plots.overviews import plot_bar, plot_beeswarm, plot_heatmap
from viashap.plots.waterfall import plot_waterfall


@dataclass(frozen=True, repr=False)
class ExplanationPlots:
    """The plots of an explanation, which it offers as `e.plot`. Under a log link they speak in multipliers.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), max_epochs=3, random_state=0).fit(X, y)
        >>> e = model.explain(X)
        >>> e.plot.bar(top=5).figure.savefig("importance.png")
    """

    _explanation: Attributions

    def waterfall(self, ax: Axes | None = None, *, output: Any = None, top: int = 10, unit: str = "score") -> Axes:
        """Draw one row's way from the base to its score.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: A class or a target. Of three or more classes, the default is the predicted one.
            top: How many features get a bar of their own. The others share one.
            unit: `"prediction"` draws probabilities, rates or amounts, as `to_frame` gives them.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> e[0].plot.waterfall(top=4).get_xlabel()
            "units of 'target'"
        """
        ax = plot_waterfall(self._explanation, ax, output, top, unit)
        return with_fidelity(ax, self._explanation.fidelity)

    def bar(self, ax: Axes | None = None, *, output: Any = None, top: int = 15) -> Axes:
        """Draw each feature's mean absolute value.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: A class or a target. Of three or more classes, the default is their mean.
            top: The most features to draw.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> len(e.plot.bar(top=5).patches)
            5
        """
        ax = plot_bar(self._explanation, ax, output, top)
        return with_fidelity(ax, self._explanation.fidelity)

    def beeswarm(self, ax: Axes | None = None, *, output: Any = None, top: int = 15) -> Axes:
        """Draw a dot for each row and feature, coloured by the cell's rank in its column, or by which of two levels.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: A class or a target. Of three or more classes, the default is each row's predicted one.
            top: The most features to draw.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> e.plot.beeswarm().get_xlabel()
            "contribution, in units of 'target'"
        """
        ax = plot_beeswarm(self._explanation, ax, output, top)
        return with_fidelity(ax, self._explanation.fidelity)

    def dependence(
        self, feature: str | int, ax: Axes | None = None, *, output: Any = None, part: str | None = None
    ) -> Axes:
        """Draw one feature's values against its cells.

        Args:
            feature: A name or a position.
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: A class or a target. Of three or more classes, the default is a colour for each.
            part: For a date, the part of it to draw its values against: `"hour"`, `"weekday"`, `"day"` of the month or
                `"season"`.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> e.plot.dependence("bmi").get_xlabel()
            'bmi'
        """
        ax = plot_dependence(self._explanation, feature, ax, output, part)
        return with_fidelity(ax, self._explanation.fidelity)


@dataclass(frozen=True, repr=False)
class InteractionPlots:
    """The plot of interaction values, which they offer as `e.plot`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), max_epochs=3, random_state=0).fit(X, y)
        >>> e = model.explain_interactions(X[:50])
        >>> e.plot.heatmap().figure.savefig("pairs.png")
    """

    _interactions: Attributions

    def heatmap(self, ax: Axes | None = None, *, output: Any = None, top: int = 12) -> Axes:
        """Draw the mean absolute interaction of each pair.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: A class or a target. Of three or more classes, the default is their mean.
            top: How many features to draw, of those that interact most.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> e.plot.heatmap(top=4).images[0].get_array().shape
            (4, 4)
        """
        return plot_heatmap(self._interactions, ax, output, top)
