"""Shapley maps over their images, and the inclusion and exclusion curves."""

import textwrap
from dataclasses import dataclass
from itertools import cycle
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from viashap.explanation.outputs import Output, one_output
from viashap.explanation.wording import shorten
from viashap.images.curves import Curves
from viashap.images.explanation import ImageExplanation, displayed
from viashap.plots.canvas import LOWERS, PLAIN, RAISES, SERIES, new_axes, write_legend, write_title
from viashap.settings import check_option

_MOST_MAPS = 120
_NOTE_WIDTH = 56  # letters, which fit under one map

_OVERLAY = LinearSegmentedColormap.from_list(
    "overlay", [(0, (LOWERS, 0.9)), (0.499, (LOWERS, 0)), (0.501, (RAISES, 0)), (1, (RAISES, 0.9))]
)


@dataclass(frozen=True)
class ImagePlots:
    """The plots of Shapley maps, which they offer as `e.plot`.

    Examples:
        >>> from sklearn.datasets import load_digits
        >>> from viashap import ResNet18, ViaShapImageClassifier
        >>> X, y = load_digits(n_class=3, return_X_y=True)
        >>> X, y = X[:60].reshape(60, 8, 8) / 16, y[:60]
        >>> model = ViaShapImageClassifier(ResNet18(width=2), patch_size=4, max_epochs=1).fit(X, y)
        >>> e = model.explain(X[:2])
        >>> e.plot.gallery().savefig("maps.png")
    """

    _explanation: ImageExplanation

    def map(self, ax: Axes | None = None, *, output: Any = None) -> Axes:
        """Draw one image under its map, with a colour scale.

        Args:
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: A class, or `"predicted"`.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> e[0].plot.map(output=2).get_title("left").splitlines()[0]
            'logits of 2'
        """
        batch = self._explanation.with_row_axis()
        if len(batch) != 1:
            raise ValueError(
                f"map draws one image, and there are {len(batch)}. Use e[0].plot.map() or e.plot.gallery()."
            )
        chosen, ax = one_output(batch, output), new_axes(ax, 4, 5)
        _add_scale(_draw_map(ax, batch, chosen, np.abs(chosen.values).max()), [ax], batch)
        sums = f"score {chosen.scores[0]:.2f}, from a base of {chosen.base_values[0]:.2f}"
        write_title(ax, f"{shorten(chosen.quantity, 44)}\n{sums}")
        if batch.fidelity is not None:
            note = textwrap.fill(str(batch.fidelity), _NOTE_WIDTH)
            ax.text(0, -0.02, note, transform=ax.transAxes, verticalalignment="top", fontsize=8)
        return ax

    def gallery(self, outputs: Any = "predicted") -> Figure:
        """Draw a row for each image: itself, and then its maps, which share one scale.

        Args:
            outputs: A class, `"predicted"`, or a list of those. Each gets a map.

        Returns:
            A new figure.

        Examples:
            >>> e[0].plot.gallery([0, 1]).savefig("two_classes.png")
        """
        batch = self._explanation.with_row_axis()
        outputs = list(outputs) if np.ndim(outputs) else [outputs]
        if not 0 < len(batch) * len(outputs) <= _MOST_MAPS:
            raise ValueError(
                f"A gallery holds 1 to {_MOST_MAPS} maps, not {len(batch) * len(outputs):,}. Pick rows: e[:8]."
            )
        figure = Figure((1.8 * len(outputs) + 2.7, 1.9 * len(batch)), layout="constrained")
        for row, axes in enumerate(figure.subplots(len(batch), 1 + len(outputs), squeeze=False)):
            one = batch[row : row + 1]
            maps = [one_output(one, output) for output in outputs]
            reach = max(np.abs(chosen.values).max() for chosen in maps)
            pixels = displayed(one.data)[0]
            axes[0].imshow(pixels if pixels.shape[2] == 3 else pixels.mean(2), cmap="gray", vmin=0, vmax=1)
            axes[0].set_axis_off()
            axes[0].set_title(f"image {str(one.index[0])[-16:]}", fontsize=9, **PLAIN)
            for ax, chosen in zip(axes[1:], maps, strict=True):
                overlay = _draw_map(ax, one, chosen, reach)
                ax.set_title(f"{shorten(chosen.labels[0], 16)}: {chosen.scores[0]:+.1f}", fontsize=9, **PLAIN)
            _add_scale(overlay, list(axes), batch)
        if batch.fidelity is not None:
            figure.supxlabel(textwrap.fill(str(batch.fidelity), _NOTE_WIDTH), fontsize=8)
        return figure


def plot_curves(curves: Curves, kind: str, ax: Axes | None) -> Axes:
    check_option(kind, ("inclusion", "exclusion"), "kind")
    ax, frame = new_axes(ax, 3.6, 5), getattr(curves, kind)
    lines = [ax.plot(frame.index, frame[name], color=colour)[0] for name, colour in zip(frame, cycle(SERIES))]
    write_legend(ax, lines, [f"{shorten(name, 16)} ({area:.3f})" for name, area in curves.areas[kind].items()], 24)
    better, done = ("higher", "kept") if kind == "inclusion" else ("lower", "removed")
    title = f"{kind.capitalize()}: a {better} area is better"
    write_title(ax, title, f"share of patches {done}, the best first", "images that keep their predicted class")
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return ax


def _draw_map(ax: Axes, one: ImageExplanation, chosen: Output, reach: float) -> AxesImage:
    """The image is grey and pale, so that the only colours are the values'."""
    extent, reach = (0, one.data.shape[2], one.data.shape[1], 0), reach or 1
    ax.imshow(displayed(one.data)[0].mean(2), cmap="gray", vmin=-0.7, vmax=1, extent=extent)
    ax.set_axis_off()
    values = chosen.values[0]
    if one.regions is not None:
        values, side = values[one.regions], one.data.shape[1] // len(one.regions)
        ax.add_collection(LineCollection(_borders(one.regions) * side, colors="black", linewidths=0.8))
    return ax.imshow(values, cmap=_OVERLAY, vmin=-reach, vmax=reach, extent=extent, interpolation="nearest")


def _borders(regions: np.ndarray) -> np.ndarray:
    """The lines between patches of different regions, as (lines, 2 ends, x and y)."""
    upright, level = (np.argwhere(np.diff(regions, axis=axis))[:, None, ::-1] for axis in (1, 0))
    return np.concatenate([upright + np.array([(1, 0), (1, 1)]), level + np.array([(0, 1), (1, 1)])])


def _add_scale(overlay: AxesImage, axes: list[Axes], explanation: ImageExplanation) -> None:
    scale = cast(Figure, axes[0].figure).colorbar(overlay, ax=axes, shrink=0.85, aspect=14)
    scale.set_label(f"{explanation.unit} a {'patch' if explanation.regions is None else 'region'}", fontsize=9)
    scale.ax.tick_params(labelsize=8)
