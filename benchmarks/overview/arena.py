"""TabArena's ratings and times, and where a peer is better."""

import numpy as np
import pandas as pd

from benchmarks.arena import PEERS, fit_seconds, processors
from benchmarks.overview.accuracy import pricing_losses
from benchmarks.overview.arena_figure import PUBLISHED, elo_figure
from benchmarks.overview.ledger import NAMES, Ledger, ratio
from benchmarks.pages import bullets, listed, markdown_table, on_usual_processor, shown


def tabarena(ledger: Ledger) -> list[str]:
    fits, explanations = ledger.read("arena"), ledger.read("arena_explain")
    rated = _ratings(ledger, fits)
    ours, seconds = rated.error_over_catboost.dropna(), fit_seconds(fits)
    timed = on_usual_processor(explanations[explanations.model.isin(ours.index)])
    microseconds = timed.pivot(index="name", columns="model", values="microseconds").dropna()
    faster = microseconds.xgboost / microseconds.normal
    timers = processors(fits)[ours.index]
    others = timers[timers != timers.mode()[0]]
    best = rated.elo.idxmax()
    names = {best: f"{best}, the best published"} | {model: f"{name} (published)" for model, name in PUBLISHED.items()}
    names |= {model: NAMES[model] + ", one fit of ours" * (model in PEERS) for model in ours.index}
    names["normal"] = f"**{names['normal']}**"
    ahead = ours.map(lambda ratios: f"{sum(each < 1 for each in ratios.values())} of {len(ratios)}")
    standings = pd.DataFrame({"Elo": rated.elo, "Ahead of published default CatBoost on": ahead})
    standings = standings.loc[rated.index.intersection(list(names))].sort_values("Elo", ascending=False, kind="stable")
    peers = [peer for peer in PEERS if peer in ours.index]
    times = pd.DataFrame(
        {
            "Fit, seconds": seconds.median(),
            **{f"Fit over {NAMES[peer]}'s": _time_ratios(fits, peer).median() for peer in peers},
            "Explain, µs a row": microseconds.median(),
        }
    ).loc[standings.index.intersection(ours.index, sort=False)]
    return [
        shown(
            elo_figure(rated, microseconds.median(), others.index),
            ledger.page,
            "arena",
            "Elo against the time to fit and explain",
        ),
        markdown_table(standings.rename(names), "Model"),
        markdown_table(times.map(ratio, na_action="ignore").rename(NAMES), "Median over tables"),
        f"On one thread, our default explains {ratio(faster.median())} times as fast as XGBoost's TreeSHAP on the "
        f"median table, and {ratio(faster.min())} times as fast on the worst, {faster.idxmin()}.",
        *(
            f"{NAMES[model]} alone was timed on {processor}, so it has no ratios, and a hollow mark in the chart."
            for model, processor in others.items()
        ),
    ]


def peer_is_better(ledger: Ledger) -> list[str]:
    fits = ledger.read("arena")
    rated = _ratings(ledger, fits)
    above = rated[rated.elo > rated.elo["normal"]].query("error_over_catboost.isna()")
    excess = (pd.Series(rated.error_over_catboost["normal"]) - 1).sort_values(ascending=False)
    worst = listed([f"{name} ({share:.0%})" for name, share in excess[:3].items()])
    slower = _time_ratios(fits, "xgboost").median()
    start = ledger.read("speed", part="cold_start").iloc[0]
    lines = [
        f"**Accuracy.** Of TabArena's {rated.error_over_catboost.isna().sum()} published entries, {len(above)} rate "
        f"above our default, and the best has an Elo of {above.elo.max()}.",
        f"**Single tables.** The published default CatBoost has a lower error than our default on {(excess > 0).sum()} "
        f"of the {len(excess)} tables. Our error is furthest above its error on {worst}.",
        f"**Time to fit.** On the median table, our default takes {ratio(slower['normal'])} times as long as default "
        f"XGBoost, and the quick effort {ratio(slower['quick'])} times as long.",
        f"**Time to start.** A new process takes {start.ms / 1e3:.1f} s to load our model and explain a row. XGBoost "
        f"takes {start.baseline_ms / 1e3:.1f} s to load its model and predict.",
        f"**Scorecards.** Our scorecard has an Elo of {rated.elo['scorecard']}, where the published default EBM, a "
        f"model of the same family, has {rated.elo['EBM (default)']}.",
    ]
    if losses := pricing_losses(ledger):
        lines.append(f"**[Pricing and survival](#pricing-and-survival).** A peer scores better on {listed(losses)}.")
    return [bullets(lines)]


def _ratings(ledger: Ledger, fits: pd.DataFrame) -> pd.DataFrame:
    rated = ledger.peek("arena_ratings").set_index("model")
    then = rated.mean_error.dropna()
    if not np.allclose(then, fits.groupby("model").error.mean().reindex(then.index), rtol=1e-12, atol=0):
        raise ValueError("TabArena's ratings are older than its errors: run benchmarks.arena to its end.")
    return rated


def _time_ratios(fits: pd.DataFrame, peer: str) -> pd.DataFrame:
    """Of the models and tables that were timed on the same processor as the peer."""
    timers, theirs = processors(fits), on_usual_processor(fits[fits.model == peer]).set_index("name").fit_seconds
    return fit_seconds(fits).filter(timers.index[timers == timers[peer]]).div(theirs, axis=0).dropna()


SECTIONS = tabarena, peer_is_better
