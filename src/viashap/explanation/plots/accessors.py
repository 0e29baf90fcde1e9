"""What `.plot` offers. With no `ax`, a plot makes its own figure: save it with `ax.figure.savefig(path)`."""

from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from viashap.explanation.attributions import Attributions
from viashap.explanation.plots.dependence import plot_dependence
from viashap.explanation.plots.overviews import plot_bar, plot_beeswarm, plot_heatmap
from viashap.explanation.plots.waterfall import plot_waterfall


@dataclass(frozen=True, repr=False)
class ExplanationPlots:
    _explanation: Attributions

    def waterfall(self, ax: Axes | None = None, *, output: Any = None, top: int = 10) -> Axes:
        """One row's way from the base to its score. Of three or more classes, the predicted one is the default."""
        return plot_waterfall(self._explanation, ax, output, top)

    def bar(self, ax: Axes | None = None, *, output: Any = None, top: int = 15) -> Axes:
        """Each feature's mean absolute value. Of three or more classes, the default is their mean."""
        return plot_bar(self._explanation, ax, output, top)

    def beeswarm(self, ax: Axes | None = None, *, output: Any = None, top: int = 15) -> Axes:
        """A dot for each row and feature, coloured by the cell's rank in its column."""
        return plot_beeswarm(self._explanation, ax, output, top)

    def dependence(
        self, feature: str | int, ax: Axes | None = None, *, output: Any = None, part: str | None = None
    ) -> Axes:
        """One feature's values against its cells. Of three or more classes, the default is a colour for each.

        A date's values can be drawn against one `part` of it: "hour", "weekday", "day" of the month or "season".
        """
        return plot_dependence(self._explanation, feature, ax, output, part)


@dataclass(frozen=True, repr=False)
class InteractionPlots:
    _interactions: Attributions

    def heatmap(self, ax: Axes | None = None, *, output: Any = None, top: int = 12) -> Axes:
        """The mean absolute interaction of each pair, among the `top` features that interact most."""
        return plot_heatmap(self._interactions, ax, output, top)
