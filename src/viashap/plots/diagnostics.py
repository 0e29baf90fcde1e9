"""Plots that judge a model: its audit, and its training curves."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, MaxNLocator

from viashap.explanation.wording import count_text, shorten
from viashap.plots.canvas import GREY, INK, LOWERS, SERIES, new_axes, write_legend, write_title

if TYPE_CHECKING:
    from viashap.explanation.audit import Audit

_MOST_DOTS = 10_000


def plot_audit(audit: "Audit", ax: Axes | None = None) -> Axes:
    """The model's values against the true ones. A faithful model's lie on the diagonal."""
    values = audit.values.ravel()
    truth = audit.truth.ravel()
    drawn = np.random.default_rng(0).choice(len(values), min(len(values), _MOST_DOTS), replace=False)
    ax = new_axes(ax, 4.2)
    ends = [min(values.min(), truth.min()), max(values.max(), truth.max())]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0)
    ax.scatter(truth[drawn], values[drawn], 9, LOWERS, alpha=0.5, linewidths=0, rasterized=True)
    title = (
        f"Audit of {count_text(len(audit.index), 'row')}: mean cosine {audit.cosine.mean():.4f}, "
        f"Spearman {audit.spearman.mean():.4f}, R² {audit.r2.mean():.4f}\nmeasured from {audit.base_name}"
    )
    unit = shorten(audit.quantity, 40)
    write_title(ax, title, f"true Shapley value by {audit.method}, in {unit}", "the model's value")
    return ax


def plot_history(history: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each loss by epoch, or for the exact backbone each kind of member's. A dot marks the epoch that was kept.

    Args:
        history: A model's `history_`, with a line for each epoch.
        ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.

    Returns:
        The Axes. Save it with `ax.figure.savefig(path)`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Exact, ViaShapRegressor, plot_history
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapRegressor(Exact(effort="quick"), max_epochs=3, random_state=0).fit(X, y)
        >>> plot_history(model.history_).get_xlabel()
        'epoch'
    """
    if "kind" in history:
        curves = [(str(kind), epochs, "loss") for kind, epochs in history.groupby("kind", sort=False)]
    else:
        names = [name for name in history if name.endswith("_loss") and not name.startswith("val_")] or ["loss"]
        curves = [(name.replace("_", " ").replace("shapley", "Shapley"), history, name) for name in names]
    ax = new_axes(ax, 4.2, 6.4)
    legend = {}
    drawn = []
    for (label, epochs, name), colour in zip(curves, SERIES, strict=False):
        judged = "val_" if "val_loss" in epochs else ""
        (legend[label],) = ax.plot(epochs["epoch"], epochs[judged + name], color=colour)
        if judged:
            ax.plot(epochs["epoch"], epochs[name], "--", color=colour, linewidth=1)
        best = epochs.loc[epochs[f"{judged}loss"].idxmin()]
        ax.plot(best["epoch"], best[judged + name], "o", color=colour, markersize=5)
        drawn += [*epochs[name], *epochs[judged + name]]
    if "val_loss" in history:
        legend |= {
            "held-out rows": Line2D([], [], color=INK),
            "training rows": Line2D([], [], color=INK, ls="--", lw=1),
        }
    legend["epoch kept"] = Line2D([], [], color=INK, marker="o", markersize=5, linestyle="")
    if 0 < 10 * np.nanmin(drawn) < np.nanmax(drawn):
        ax.set_yscale("log")
        ax.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(0, 0)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    write_legend(ax, legend.values(), legend, loc="upper left", bbox_to_anchor=(1, 1))
    write_title(ax, "Training", "epoch", "loss")
    return ax
