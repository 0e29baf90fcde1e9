"""The figures of the results page."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.rank_tests import Ranking
from benchmarks.tabular_models import OURS, Ablation

LABELS = {"auc": "AUC", "cosine": "cosine", "spearman": "Spearman", "r2": "R²"}
_NAMES = {
    "kan": "viashap, KAN",
    "exact": "viashap, exact",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
    "random_forest": "random forest",
}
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


def trade_off_figure(auc: pd.Series, microseconds: pd.Series, tables: str) -> Figure:
    """Each model's mean AUC against its median time to explain a row."""
    figure = Figure((7.5, 3.9), layout="constrained")
    ax = figure.subplots()
    for model, score in auc.items():
        point, colour = (microseconds[model], score), INK if model in OURS else "0.45"
        ax.plot(*point, "o", color=colour, markersize=9)
        ax.annotate(_NAMES[str(model)], point, (0, 9), textcoords="offset points", ha="center", color=colour)
    ax.set(
        xscale="log", xlabel="time to explain a row on one core (median; trees by TreeSHAP)", ylabel="test AUC (mean)"
    )
    ax.xaxis.set_major_formatter(lambda time, _: f"{time:g} µs" if time < 1000 else f"{time / 1000:g} ms")
    ax.margins(0.14, 0.2)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(f"Default settings on {tables}: up and left is better", loc="left")
    return figure


def ablation_figure(ablation: Ablation, scores: dict[str, pd.DataFrame]) -> Figure:
    """`scores` has, for each measure, a row a table and a column an arm."""
    figure = Figure((10, 1.2 + 0.3 * len(ablation.arms)), layout="constrained")
    axes = figure.subplots(1, len(scores), sharey=True)
    places = np.arange(len(ablation.arms))
    for ax, (measure, frame) in zip(axes, scores.items(), strict=True):
        ax.plot(frame.to_numpy().T, places, ".-", color="0.8", linewidth=0.8)
        ax.plot(frame.mean(), places, "o", color=INK)
        ax.set_xlabel(LABELS[measure])
        ax.locator_params(axis="x", nbins=4)
        ax.ticklabel_format(axis="x", useOffset=False)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_yticks(places, list(ablation.arms))
    axes[0].set_ylim(len(places) - 0.5, -0.5)
    figure.suptitle(ablation.title)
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
