"""The Axes that plots draw on, their colours, and text that stays text."""

import io
import textwrap
from collections.abc import Iterable
from typing import Any, cast

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from viashap.explanation.wording import shorten
from viashap.model.fidelity import Fidelity

RAISES = "#c8402f"
LOWERS = "#2a6fb0"
GREY = "#8a8f98"
INK = "#33373d"
LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [LOWERS, "#9a72b0", RAISES])
SERIES = [LOWERS, RAISES, "#2e9468", "#e09a1b", "#8556a8", "#38b0c4", "#8c5a43", "#d873b0"]

LABEL_WIDTH = 40
_LETTERS_AN_INCH = 11
# Without this, a name with two dollar signs would be read as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
_LETTERS_ABREAST = 56  # of all the labels of an x axis


class SelfShowingAxes(Axes):
    """pyplot does not know this figure, so a notebook shows it through the Axes that a plot returns."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        cast(Figure, self.figure).savefig(image, format="png")
        return image.getvalue()


def new_axes(ax: Axes | None, height: float, width: float = 8) -> Axes:
    """`ax`, or one on a figure of its own that is freed with its last reference. Sizes are in inches."""
    if ax is None:
        ax = Figure((width, height), layout="constrained").add_subplot(axes_class=SelfShowingAxes)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    return ax


def write_title(ax: Axes, title: str, x_label: str = "", y_label: str = "") -> None:
    ax.set_ylabel(y_label, fontsize=9, **PLAIN)
    letters = max(20, round(0.8 * _LETTERS_AN_INCH * ax.figure.bbox.width / ax.figure.dpi))
    for text in ax.set_title(title, loc="left", fontsize=10, **PLAIN), ax.set_xlabel(x_label, fontsize=9, **PLAIN):
        # matplotlib's own wrapping measures what stands between dollar signs as a formula, even in plain text.
        if text.get_text().count("$") < 2:
            text.set_wrap(True)
        else:
            text.set_text("\n".join(textwrap.fill(line, letters) for line in text.get_text().split("\n")))


def with_fidelity(ax: Axes, fidelity: Fidelity | None) -> Axes:
    """A plot of learned values says, under its x axis, how good they are."""
    if fidelity is not None:
        ax.xaxis.label.set_text(f"{ax.get_xlabel()}\n{fidelity}")
    return ax


def name_rows(ax: Axes, names: list[str]) -> None:
    """Put the first name at the top, at y = 0."""
    ax.set_yticks(range(len(names)), names, **PLAIN)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def name_ticks(ax: Axes, places: Iterable[float], names: list[str]) -> None:
    """Along the x axis, and slanted if they would touch."""
    is_crowded = len(names) * max(map(len, names)) > _LETTERS_ABREAST
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    ax.set_xticks(list(places), names, **slant, **PLAIN)


def write_legend(ax: Axes, handles: Iterable[Any], names: Iterable[Any], longest: int = 16, **placement: Any) -> None:
    labels = [shorten(name, longest) for name in names]
    legend = ax.legend(list(handles), labels, fontsize=8, frameon=False, **placement)
    for text in legend.get_texts():
        text.set(**PLAIN)


def heading(what: str, base_name: str) -> str:
    return f"{what}\nmeasured from {base_name}"


def contribution_to(quantity: str) -> str:
    return f"contribution, in {shorten(quantity, 50)}"
