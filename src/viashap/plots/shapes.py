"""One column's effect with its band, above the count of training rows."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from viashap.explanation.wording import cell_text, shorten
from viashap.plots.canvas import GREY, SERIES, name_ticks, new_axes, write_legend, write_title
from viashap.plots.factors import label_exponentials, multiplier_on

_MOST_LEVELS, _MOST_LABELS = 30, 12
_TOO_LONG_FOR_HOURS = pd.Timedelta(days=180)
_BARS = 0.18  # of the height


def plot_shape(shape: pd.DataFrame, name: str, quantity: str, ax: Axes | None) -> Axes:
    """The lines of the table stand evenly apart, so a skewed column's bulk gets the room that its bins do."""
    ax = new_axes(ax, 4.4)
    tables = [each for _, each in shape.groupby("output", sort=False)] if "output" in shape else [shape]
    first, is_ordered = tables[0], shape.cell.dtype.kind in "fmM"
    shown = (
        np.arange(len(first))
        if is_ordered
        else np.sort(np.argsort(-first.rows.to_numpy(), kind="stable")[:_MOST_LEVELS])
    )
    is_line = first.cell.notna().to_numpy()[shown] & is_ordered
    x = np.arange(len(shown)) + np.where(is_ordered & ~is_line, len(shown) / _MOST_LABELS, 0)
    steps, handles = "bin" in shape, []
    for table, colour in zip(tables, SERIES, strict=False):
        effect, low, high = (table[part].to_numpy()[shown] for part in ("effect", "low", "high"))
        along, repeats = ((x[is_line, None] + [0, 1]).ravel(), 2) if steps else (x[is_line], 1)
        ax.fill_between(
            along, low[is_line].repeat(repeats), high[is_line].repeat(repeats), color=colour, alpha=0.2, linewidth=0
        )
        handles += ax.plot(along, effect[is_line].repeat(repeats), color=colour, marker="" if steps else ".")
        ax.vlines(x[~is_line] + steps / 2, low[~is_line], high[~is_line], color=colour, alpha=0.3, linewidth=7)
        ax.plot(x[~is_line] + steps / 2, effect[~is_line], "o", color=colour, markersize=4)
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom - (top - bottom) * 1.4 * _BARS, top)
    rows = first.rows.to_numpy()[shown]
    heights = _BARS * rows / max(rows.max(), 1)
    ax.bar(x + steps / 2, heights, 0.9, color=GREY, alpha=0.35, transform=ax.get_xaxis_transform())
    is_labelled = ~is_line | (np.arange(len(x)) % -(-len(x) // _MOST_LABELS) == 0)
    cells = first.cell.iloc[shown[is_labelled]]
    if cells.dtype.kind == "M" and cells.max() - cells.min() > _TOO_LONG_FOR_HOURS:
        cells = cells.dt.date
    labels = [shorten(cell_text(cell), 22) for cell in cells]
    name_ticks(ax, (x + steps / 2 * ~is_line)[is_labelled], labels)
    if len(tables) > 1:
        write_legend(ax, handles, [table.output.iloc[0] for table in tables[: len(handles)]])
    cut = f" The {len(shown)} commonest of {len(first):,} levels." * (len(shown) < len(first))
    key = f"The band spans the members. Bars count training rows, up to {rows.max():,}.{cut}"
    title = f"The effect of {shorten(name, 50)}\n{key}"
    label = f"effect, in {shorten(quantity, 40)}"
    if "multiplier" in shape:
        label = multiplier_on(quantity, 36)
        label_exponentials(ax.yaxis)
    along_x = f"{shorten(name, 50)}, spaced by rank and not to scale" if is_ordered else shorten(name, 60)
    write_title(ax, title, along_x, label)
    return ax
