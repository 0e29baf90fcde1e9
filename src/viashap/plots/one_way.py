"""The actual and the expected rate in each band of a column, above the band's exposure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from viashap.explanation.wording import number_text, shorten
from viashap.plots.canvas import GREY, INK, RAISES, name_ticks, new_axes, write_legend, write_title

_MOST_BANDS = 30  # whose labels fit side by side
_BARS = 0.2  # of the height
_WHISKER_ROOM = 1.0  # on either side, as a share of the range of the rates
_LABEL_WIDTH = 24


def plot_one_way(table: pd.DataFrame, name: str, outcome: str, is_ordered: np.ndarray, ax: Axes | None) -> Axes:
    """A line joins the bands that are in order. Of too many levels, those with the most exposure are shown."""
    ax = new_axes(ax, 4.6)
    kept = np.arange(len(table))
    if not is_ordered.any():
        kept = np.sort(np.argsort(-table.exposure.to_numpy(), kind="stable")[:_MOST_BANDS])
    shown = table.iloc[kept]
    is_joined = is_ordered[kept]
    x = np.arange(len(shown))

    (actual,) = ax.plot(x, shown.actual_rate, "o", color=INK, markersize=4, zorder=3)
    (expected,) = ax.plot(x, shown.expected_rate, "_", color=RAISES, markersize=12, markeredgewidth=2)
    ax.plot(x[is_joined], shown.expected_rate[is_joined], color=RAISES, linewidth=1)
    bottom, top = ax.get_ylim()
    ax.vlines(x, shown.low * shown.expected_rate, shown.high * shown.expected_rate, color=INK, linewidth=0.8)
    # The whiskers widen the view only so far, since those of one thin band would flatten all the others.
    reach = _WHISKER_ROOM * (top - bottom)
    bottom, top = np.clip(ax.get_ylim(), bottom - reach, top + reach)
    ax.set_ylim(bottom - (top - bottom) * 1.4 * _BARS, top)
    ax.set_yticks([tick for tick in ax.get_yticks() if bottom <= tick <= top])

    most = shown.exposure.max()
    ax.bar(x, _BARS * shown.exposure / (most or 1), 0.9, color=GREY, alpha=0.35, transform=ax.get_xaxis_transform())
    labelled = x[:: 1 + (len(x) - 1) // _MOST_BANDS]
    name_ticks(ax, labelled, [shorten(label, _LABEL_WIDTH) for label in shown.band.iloc[labelled]])
    write_legend(ax, [actual, expected], ["actual", "expected"], loc="lower right", bbox_to_anchor=(1, 1))
    key = f"Whiskers are 95% intervals. Bars show the exposure, up to {number_text(most, most)}."
    if len(shown) < len(table):
        key += f" The {len(shown)} largest of {len(table):,} bands."
    write_title(ax, f"Actual and expected by {shorten(name, 50)}\n{key}", shorten(name, 60), shorten(outcome, 55))
    return ax
