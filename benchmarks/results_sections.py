"""The sections of the results page. Each gives its blocks of Markdown, or none if it has no records."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from benchmarks.datasets import LEFT_OUT_OF_MEANS
from benchmarks.pages import bullets, markdown_table, measured_at, on_usual_processor, shown
from benchmarks.rank_tests import rank
from benchmarks.results_figures import LABELS, ablation_figure, critical_differences, loss_curves, trade_off_figure
from benchmarks.tabular_fidelity import MEASURES
from benchmarks.tabular_models import (
    ABLATIONS,
    DEFAULTS,
    FASTSHAP,
    FASTSHAP_EPOCHS,
    MODELS,
    PAPER_BACKBONES,
    PAPER_PEERS,
)

_NETWORKS = [*PAPER_BACKBONES, "tabnet"]
_TABLES_FOR_WILCOXON = 6  # on fewer, no outcome is significant at 0.05


@dataclass(frozen=True)
class Study:
    """Records of one kind: all whole, or all capped at `cap` epochs."""

    records: pd.DataFrame
    cap: int | None
    page: Path

    def scores(self, field: str, models: Iterable[str], over_seeds: str = "mean") -> pd.DataFrame:
        """A row a table, and a column for each of `models` that has been measured."""
        known = self.records.reindex(columns=["table", "model", field]).dropna()
        known = known[known.model.isin(models := list(models))].astype({field: float})
        scores = known.groupby(["table", "model"])[field].agg(over_seeds).unstack()
        return scores[[model for model in models if model in scores]]

    def comparable(self, field: str, models: Iterable[str]) -> pd.DataFrame:
        """The tables that count in means and ranks."""
        return self.scores(field, models).drop(index=list(LEFT_OUT_OF_MEANS), errors="ignore").dropna()

    def paired(self, models: Collection[str]) -> "Study":
        """The tables and seeds that all of `models` have, so that each is compared with its own twin."""
        trials = self.records.groupby(["table", "seed"])
        return replace(self, records=trials.filter(lambda trial: set(trial.model) >= set(models)))

    def on_one_processor(self, models: Iterable[str]) -> "Study":
        return replace(self, records=on_usual_processor(self.records[self.records.model.isin(list(models))]))

    def show(self, figure: Figure, name: str) -> str:
        if self.cap:
            figure.supxlabel(f"Capped at epoch {self.cap}: a check of the code, not a result", color="firebrick")
        return shown(figure, self.page, f"study_{name}", name.replace("_", " "))


def sources(study: Study) -> list[str]:
    is_published = study.records.model.str.contains("paper")
    is_ours = study.records.model.str.contains("kan|exact") & ~is_published
    groups = {"Our defaults": is_ours, "The published setting": is_published, "The peers": ~is_ours & ~is_published}
    lines = [f"{name}: measured {measured_at(study.records[rows])}." for name, rows in groups.items() if rows.any()]
    return [bullets(lines)]


def accuracy(study: Study) -> list[str]:
    if study.scores("auc", DEFAULTS).empty:
        return []
    table = markdown_table(_cells(study, "auc", DEFAULTS, study.scores("auc", DEFAULTS, "std")), "AUC")
    return [table, _seeds(study, DEFAULTS), *_ranks(study, "ranks_defaults", ["auc"], DEFAULTS)]


def trade_off(study: Study) -> list[str]:
    explain = study.on_one_processor(DEFAULTS).comparable("explain_microseconds", DEFAULTS)
    auc = study.comparable("auc", DEFAULTS).filter(explain.index, axis=0)
    if auc.empty or list(explain) != list(auc):
        return []
    return [study.show(trade_off_figure(auc.mean(), explain.median(), _tables(auc)), "trade_off")]


def fidelity(study: Study) -> list[str]:
    if study.scores("cosine", ["kan"]).empty:
        return []
    columns = {f"KAN, {LABELS[measure]}": _fidelity_cells(study, measure, ["kan"]).kan for measure in MEASURES}
    columns["exact, cosine"] = _fidelity_cells(study, "cosine", ["exact"]).get("exact")
    return [
        markdown_table(pd.DataFrame(columns, columns["KAN, cosine"].index), "table"),
        _truth(study, ["kan", "exact"]),
    ]


def published_accuracy(study: Study) -> list[str]:
    if study.scores("auc", _NETWORKS).empty:
        return []
    cells = _cells(study, "auc", _NETWORKS, study.scores("auc", _NETWORKS, "std"))
    # EBM is not in the paper, and a table that lacks it still counts in the mean.
    cells = cells.join(study.scores("auc", ["ebm"]).map("{:.4f}".format))
    return [
        markdown_table(cells, "AUC"),
        _seeds(study, _NETWORKS),
        *_ranks(study, "ranks_paper", ["auc"], [*PAPER_BACKBONES, *PAPER_PEERS]),
        *_ranks(study, "ranks_all", ["auc"], MODELS),
    ]


def published_fidelity(study: Study) -> list[str]:
    if study.scores("cosine", PAPER_BACKBONES).empty:
        return []
    tables = [markdown_table(_fidelity_cells(study, measure, PAPER_BACKBONES), LABELS[measure]) for measure in MEASURES]
    return [*tables, _truth(study, PAPER_BACKBONES), *_ranks(study, "ranks_fidelity", MEASURES, PAPER_BACKBONES)]


def times(study: Study) -> list[str]:
    blocks = []
    for models in DEFAULTS, _NETWORKS, ["ebm"], FASTSHAP.values():
        timed = study.on_one_processor(models)
        if len(fit := timed.comparable("fit_seconds", models)):
            explain = timed.scores("explain_microseconds", models).reindex(fit.index)
            medians = pd.DataFrame({"fit, s": fit.median(), "explain, µs a row": explain.median()}).loc[fit.columns]
            corner = f"median of {_tables(fit)}, {timed.records.processor.iloc[0]}"
            blocks.append(markdown_table(medians.map("{:,.1f}".format, na_action="ignore"), corner))
    return blocks


def fastshap(study: Study) -> list[str]:
    rows, notes = {}, []
    for model, rival in FASTSHAP.items():
        epochs = study.comparable("epochs", [rival])
        if epochs.empty:
            continue
        stopped = (epochs[rival] < (study.cap or FASTSHAP_EPOCHS)).sum()
        notes.append(
            f"`{model}`: {', '.join(epochs.index)}. FastSHAP stopped improving on {stopped} of {len(epochs)}, after "
            f"{_span(epochs[rival])} epochs."
        )
        twins = study.paired([model, rival])
        for measure in MEASURES:
            pair = twins.comparable(measure, [model, rival])
            rows[f"{model}, {LABELS[measure]}"] = {
                "ViaSHAP": f"{pair[model].mean():.4f}",
                "FastSHAP": f"{pair[rival].mean():.4f}",
                "tables where ViaSHAP leads": _leads(pair[model] - pair[rival]),
            }
    return [markdown_table(pd.DataFrame(rows).T, "black box, measure"), *notes] if rows else []


def ablation(name: str, study: Study) -> list[str]:
    arms = ABLATIONS[name].arms
    study = study.paired(arms.values())
    scores = {measure: study.comparable(measure, arms.values()) for measure in LABELS}
    if scores["auc"].empty:
        return []
    means = pd.DataFrame({LABELS[measure]: each.mean() for measure, each in scores.items()}).set_axis(list(arms))
    epochs = study.comparable("epochs", arms.values()).mean().map("{:.0f}".format).to_numpy()
    cells = means.map("{:.4f}".format).assign(epochs=epochs)
    if len(scores["auc"]) >= _TABLES_FOR_WILCOXON:
        for measure in ("auc", "cosine"):
            leads = scores[measure].sub(scores[measure].paper_kan, axis=0).drop(columns="paper_kan")
            cells[f"leads by {LABELS[measure]} on"] = pd.Series(arms).map(leads.apply(_leads))
    return [
        markdown_table(cells, f"mean of {_tables(scores['auc'])}"),
        f"On {', '.join(scores['auc'].index)}.",
        study.show(ablation_figure(ABLATIONS[name], scores), name),
    ]


def curves(study: Study) -> list[str]:
    """Of the first table and seed that has every β."""
    arms = ABLATIONS["beta"].arms
    for (table, _), trial in study.paired(arms.values()).records.groupby(["table", "seed"]):
        if table not in LEFT_OUT_OF_MEANS:
            by_model = trial.set_index("model").curves
            return [study.show(loss_curves({beta: by_model[model] for beta, model in arms.items()}, table), "curves")]
    return []


_FIXED = sources, accuracy, trade_off, fidelity, published_accuracy, published_fidelity, times, fastshap, curves
SECTIONS: dict[str, Callable[[Study], list[str]]] = {
    **{section.__name__: section for section in _FIXED},
    **{name: partial(ablation, name) for name in ABLATIONS},
}


def _cells(study: Study, field: str, models: Sequence[str], spread: pd.DataFrame) -> pd.DataFrame:
    """A row for each table, then the mean of those that count."""
    cells = study.scores(field, models).map("{:.4f}".format, na_action="ignore").astype(object)
    cells += spread.map(lambda deviation: "" if pd.isna(deviation) else f" ± {deviation:.3f}").astype(object)
    if len(comparable := study.comparable(field, models)) > 1:
        cells.loc[f"**mean of {_tables(comparable)}**"] = comparable.mean().map("{:.4f}".format)
    return cells


def _fidelity_cells(study: Study, measure: str, models: Sequence[str]) -> pd.DataFrame:
    return _cells(study, measure, models, study.scores(f"{measure}_sd", models))


def _leads(differences: pd.Series) -> str:
    """How many are positive, with Wilcoxon's two-sided p."""
    count = f"{(differences > 0).sum()} of {len(differences)}"
    return f"{count} (p = {wilcoxon(differences).pvalue:.2g})" if (differences != 0).sum() > 1 else count


def _seeds(study: Study, models: Sequence[str]) -> str:
    spans = study.scores("auc", models, "count").apply(_span, axis=1)
    usual = spans.mode()[0]
    others = [f"; {span} on {', '.join(tables.index)}" for span, tables in spans.groupby(spans) if span != usual]
    return f"Seeds a cell: {usual}{''.join(others)}."


def _truth(study: Study, models: Sequence[str]) -> str:
    converged = study.scores("converged", models, "min").stack().dropna()
    rows = study.records.audit_rows[study.records.model.isin(models)]
    return (
        f"On the first {_span(rows)} test rows. The truth was exact, or had converged in every row, for "
        f"{converged.sum():.0f} of {len(converged)} cells."
    )


def _ranks(study: Study, name: str, measures: Sequence[str], models: Sequence[str]) -> list[str]:
    found = {measure: ranking for measure in measures if (ranking := rank(study.comparable(measure, models)))}
    if not found:
        return ["Friedman's test needs at least three models on two tables."]
    return [study.show(critical_differences(found), name)]


def _span(counts: pd.Series) -> str:
    return "–".join(dict.fromkeys([f"{counts.min():.0f}", f"{counts.max():.0f}"]))


def _tables(frame: pd.DataFrame) -> str:
    return frame.index[0] if len(frame) == 1 else f"{len(frame)} tables"
