"""Elo against the time to fit, and against the time to explain a row."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results_figures import INK

PUBLISHED = {
    "REALMLP_GPU (tuned + ensemble)": "RealMLP, tuned and ensembled",
    "TABM_GPU (tuned + ensemble)": "TabM, tuned and ensembled",
    "CAT (tuned + ensemble)": "CatBoost, tuned and ensembled",
    "CAT (default)": "CatBoost, default",
    "EBM (default)": "EBM, default",
    "XGB (default)": "XGBoost, default",
    "RF (default)": "Random forest, default",
}
_LEVELS = "CAT (tuned + ensemble)", "CAT (default)", "EBM (default)"
_OURS = {"best": "best", "normal": "default", "quick": "quick", "scorecard": "scorecard"}
_RUN_HERE = {"xgboost": "XGBoost, one fit", "catboost": "CatBoost, one fit"}
_LABEL_PLACES = {"normal": ((4, 11), "right")} | dict.fromkeys(["quick", "scorecard", *_RUN_HERE], ((0, 11), "center"))
_PEER_INK, _PUBLISHED_INK = "#b3541e", "0.35"
_LOWEST_ELO = 880  # a few published methods lie far below, and would flatten the rest


def elo_figure(rated: pd.DataFrame, microseconds: pd.Series, timed_apart: pd.Index) -> Figure:
    """The fits of the models in `timed_apart` were timed on another processor than the rest."""
    figure = Figure((11, 5.4), layout="constrained")
    fit, explain = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    published = rated[rated.error_over_catboost.isna()]
    fit.plot(published.median_fit_seconds, published.elo, "o", color="0.82", markersize=4)
    for model, name in ({published.elo.idxmax(): f"{published.elo.idxmax()}, the best"} | PUBLISHED).items():
        _mark(fit, rated.median_fit_seconds[model], rated.elo[model], model, name, _PUBLISHED_INK)
    for ax, times in (fit, rated.median_fit_seconds), (explain, microseconds):
        for model in times.index.intersection([*_OURS, *_RUN_HERE]):
            colour = INK if model in _OURS else _PEER_INK
            _mark(ax, times[model], rated.elo[model], model, (_OURS | _RUN_HERE)[model], colour)
        for model in timed_apart if ax is fit else ():
            ax.plot(times[model], rated.elo[model], "o", color="white", markersize=5)
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(lambda time, _: f"{time:,.10g}" if time < 1e6 else "")  # or two labels touch
        ax.xaxis.set_minor_formatter("")
        ax.margins(x=0.14)
        ax.spines[["top", "right"]].set_visible(False)
    for model in _LEVELS:
        explain.axhline(rated.elo[model], color="0.75", linewidth=0.8, linestyle="--", zorder=0)
        place = {"xycoords": explain.get_yaxis_transform(), "xytext": (0, -2), "textcoords": "offset points"}
        explain.annotate(
            PUBLISHED[model], (1, rated.elo[model]), ha="right", va="top", color=_PUBLISHED_INK, fontsize=8, **place
        )
    fit.set(xlabel="seconds to fit (median table)", ylabel="Elo", ylim=(_LOWEST_ELO, rated.elo.max() + 50))
    explain.set_xlabel("µs to explain a row (median table)")
    fit.set_title("Blue is viashap, on one core. Grey is published, from TabArena's machines", loc="left", fontsize=10)
    explain.set_title("Up and left is better", loc="left", fontsize=10)
    return figure


def _mark(ax: Axes, time: float, elo: float, model: str, name: str, colour: str) -> None:
    size, (offset, side) = 5 if colour == _PUBLISHED_INK else 8, _LABEL_PLACES.get(model, ((7, 0), "left"))
    ax.plot(time, elo, "o", color=colour, markersize=size)
    style = {"ha": side, "va": "center", "color": colour, "fontsize": 8 if colour == _PUBLISHED_INK else 10}
    ax.annotate(name, (time, elo), offset, textcoords="offset points", **style)
