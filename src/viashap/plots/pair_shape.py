"""Two columns' effect as a grid of colours."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from viashap.explanation.wording import shorten
from viashap.plots.canvas import LOWERS, PLAIN, RAISES, name_ticks, new_axes, write_title

_COLOURS = LinearSegmentedColormap.from_list("lowers to raises", [LOWERS, "white", RAISES])
_MOST_LABELS = 24  # along a side
_LABEL_WIDTH = 22
_LEAST_REACH = 1e-4  # of the colours, so that the rounding of float32 in a pair that does nothing stays white


def plot_pair_shape(
    heights: np.ndarray,
    names: tuple[str, str],
    labels: tuple[list[str], list[str]],
    part: str,
    quantity: str,
    ax: Axes | None,
) -> Axes:
    """The first column runs up, and the second across. `part` says what the `heights` are."""
    ax = new_axes(ax, 5.6)
    reach = max(np.abs(heights).max(), _LEAST_REACH)
    image = ax.imshow(heights, cmap=_COLOURS, vmin=-reach, vmax=reach, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax).set_label(f"{part}, in {shorten(quantity, 40)}", fontsize=9, **PLAIN)

    up, across = (np.arange(0, len(own), 1 + (len(own) - 1) // _MOST_LABELS) for own in labels)
    ax.set_yticks(up, [shorten(labels[0][number], _LABEL_WIDTH) for number in up], **PLAIN)
    name_ticks(ax, across, [shorten(labels[1][number], _LABEL_WIDTH) for number in across])
    first, second = (shorten(name, 35) for name in names)
    write_title(ax, f"The {part} of {first} with {second}\nCells are spaced by rank, and not to scale.", second, first)
    return ax
