"""The figures of the results page."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.rank_tests import Ranking

LABELS = {"auc": "AUC", "cosine": "cosine", "spearman": "Spearman", "r2": "R²"}
INK = "#1f5f8b"


def critical_differences(rankings: dict[str, Ranking]) -> Figure:
    """A diagram for each measure. A bar joins models that Nemenyi's test cannot tell apart."""
    from scikit_posthocs import critical_difference_diagram

    height = 1.2 + 0.16 * max(len(ranking.ranks) for ranking in rankings.values())
    figure = Figure((9, height * len(rankings)), layout="constrained")
    for ax, (measure, ranking) in zip(
        figure.subplots(len(rankings), squeeze=False)[:, 0], rankings.items(), strict=True
    ):
        critical_difference_diagram(
            ranking.ranks,
            ranking.pair_p_values,
            ax=ax,
            label_fmt_left="{label} ({rank:.2f}) ",
            label_fmt_right=" ({rank:.2f}) {label}",
            color_palette=dict.fromkeys(ranking.ranks.index, INK),
        )
        ax.set_title(
            f"Mean rank by {LABELS[measure]} on {ranking.tables} tables. Friedman's χ² = {ranking.statistic:.1f}, "
            f"p = {ranking.p_value:.2g}; critical difference {ranking.critical_difference:.2f}",
            fontsize=10,
        )
    return figure


def loss_curves(curves: dict[str, dict[str, list[float]]], table: str) -> Figure:
    """`curves` has each β's losses by epoch."""
    figure = Figure((10, 3.6), layout="constrained")
    axes = figure.subplots(1, 2)
    for ax, loss, label in zip(axes, ("prediction_loss", "shapley_loss"), ("prediction", "Shapley"), strict=True):
        for beta, losses in curves.items():
            epochs = np.arange(len(losses[loss])) + 1
            (line,) = ax.plot(epochs, losses[f"val_{loss}"], ".-", markersize=3, label=f"β = {beta}")
            ax.plot(epochs, losses[loss], ":", color=line.get_color())
        ax.set(xlabel="epoch", ylabel=f"{label} loss")
        ax.locator_params(axis="x", integer=True)
        ax.spines[["top", "right"]].set_visible(False)
    axes[1].set_yscale("log")
    axes[1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.suptitle(f"Losses on {table}: validation (solid) and training (dotted)")
    return figure
