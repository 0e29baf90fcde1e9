"""The sections of the results page. Each gives its blocks of Markdown, or none if it has no records."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from benchmarks.datasets import LEFT_OUT_OF_MEANS
from benchmarks.pages import listed, markdown_table, on_usual_processor, provenance, shown
from benchmarks.rank_tests import rank
from benchmarks.results_figures import LABELS, critical_differences, loss_curves
from benchmarks.tabular_fidelity import MEASURES
from benchmarks.tabular_models import ABLATIONS, FASTSHAP, FASTSHAP_EPOCHS, PAPER_BACKBONES, PAPER_PEERS

_LEARNED = [*PAPER_BACKBONES, "paper_kan_link_none", "kan"]
_SEVERAL_CLASSES = ["first_order_theorem_proving", "microaggregation2", "fars"]
_TABLES_FOR_WILCOXON = 6  # on fewer, no outcome is significant at 0.05


@dataclass(frozen=True)
class Study:
    """Records of one kind: all whole, or all capped at `cap` epochs."""

    records: pd.DataFrame
    cap: int | None
    page: Path

    def scores(self, field: str, models: Iterable[str]) -> pd.DataFrame:
        """The mean over the seeds, with a row a table, and a column for each of `models` that has been measured."""
        known = self.records.reindex(columns=["table", "model", field]).dropna()
        known = known[known.model.isin(models := list(models))].astype({field: float})
        scores = known.groupby(["table", "model"])[field].mean().unstack()
        return scores[[model for model in models if model in scores]]

    def comparable(self, field: str, models: Iterable[str]) -> pd.DataFrame:
        """The tables that count in means and ranks."""
        return self.scores(field, models).drop(index=list(LEFT_OUT_OF_MEANS), errors="ignore").dropna()

    def paired(self, models: Collection[str]) -> "Study":
        """The tables and seeds that all of `models` have, so that each is compared with its own twin."""
        trials = self.records.groupby(["table", "seed"])
        return replace(self, records=trials.filter(lambda trial: set(trial.model) >= set(models)))

    def show(self, figure: Figure, name: str) -> str:
        if self.cap:
            figure.supxlabel(f"Capped at epoch {self.cap}: a check of the code, not a result", color="firebrick")
        return shown(figure, self.page, f"study_{name}", name.replace("_", " "))


def sources(study: Study) -> list[str]:
    is_ours = ~study.records.model.isin(PAPER_PEERS)  # a peer's figures do not depend on our commit
    return [provenance(study.records[is_ours])] if is_ours.any() else []


def accuracy(study: Study) -> list[str]:
    auc = study.comparable("auc", [*_LEARNED, *PAPER_PEERS])
    if auc.empty:
        return []
    cells = pd.DataFrame({"AUC": auc.mean().map("{:.4f}".format)})
    return [
        markdown_table(cells, f"Mean of {_tables(auc)}"),
        *_ranks(study, "ranks_paper", ["auc"], [*PAPER_BACKBONES, *PAPER_PEERS]),
    ]


def fidelity(study: Study) -> list[str]:
    cosines = study.comparable("cosine", _LEARNED)
    if cosines.empty:
        return []

    def mean(field: str) -> pd.Series:
        return study.scores(field, _LEARNED).reindex(cosines.index).mean(skipna=False)

    cells = {
        "Cosine, median": cosines.median(),
        "Cosine, lowest": cosines.min(),
        **{f"{LABELS[measure].capitalize()}, mean": mean(measure) for measure in MEASURES},
        "Cosine to the probability's values, mean": mean("probability_cosine"),
    }
    table = pd.DataFrame(cells, cosines.columns).map("{:.3f}".format, na_action="ignore")
    return [
        markdown_table(table, f"On {_tables(cosines)}"),
        *_ranks(study, "ranks_fidelity", ["cosine", "spearman"], PAPER_BACKBONES),
    ]


def all_tables(study: Study) -> list[str]:
    """The KANs and the trees are cheap enough for the large tables too."""
    auc = study.comparable("auc", ["paper_kan", "kan", "xgboost", "random_forest"])
    if auc.empty or "xgboost" not in auc:
        return []
    leads = auc.sub(auc.xgboost, axis=0).drop(columns="xgboost").apply(_leads)
    cells = pd.DataFrame({"AUC, mean": auc.mean().map("{:.4f}".format), "Ahead of XGBoost on": leads}, auc.columns)
    cosines = study.scores("cosine", ["paper_kan"]).reindex(auc.index)
    cells["Cosine, median"] = cosines.median().map("{:.3f}".format)
    cells["Cosine, lowest"] = cosines.min().map("{:.3f}".format)
    return [markdown_table(cells, f"On {_tables(auc)}")]


def several_classes(study: Study) -> list[str]:
    cosines = {
        f"{model}, {name}": study.scores(field, [model]).get(model, pd.Series())
        for model in ("paper_kan", "kan")
        for field, name in {"cosine": "predicted class", "all_classes_cosine": "all classes"}.items()
    }
    table = pd.DataFrame(cosines).reindex(_SEVERAL_CLASSES).dropna(how="all")
    if table.empty:
        return []
    return [markdown_table(table.map("{:.3f}".format).mask(table.isna(), "not run"), "Cosine")]


def times(study: Study) -> list[str]:
    models = [*PAPER_BACKBONES, FASTSHAP["paper_kan"]]
    timed = replace(study, records=on_usual_processor(study.records[study.records.model.isin(models)]))
    fit = timed.comparable("fit_seconds", models)
    if fit.empty:
        return []
    explain = timed.scores("explain_microseconds", models).reindex(fit.index)
    medians = pd.DataFrame({"Fit, s": fit.median(), "Explain, µs a row": explain.median()}, fit.columns)
    return [markdown_table(medians.map("{:,.1f}".format, na_action="ignore"), f"Median of {_tables(fit)}")]


def fastshap(study: Study) -> list[str]:
    rows, notes = {}, []
    for model, rival in FASTSHAP.items():
        epochs = study.comparable("epochs", [rival])
        if epochs.empty:
            continue
        stopped = (epochs[rival] < (study.cap or FASTSHAP_EPOCHS)).sum()
        notes.append(
            f"The FastSHAP of `{model}` stopped improving on {stopped} of {len(epochs)} tables, after "
            f"{_span(epochs[rival])} epochs."
        )
        twins = study.paired([model, rival])
        for measure in MEASURES:
            pair = twins.comparable(measure, [model, rival])
            rows[f"{model}, {LABELS[measure]}"] = {
                "ViaSHAP": f"{pair[model].mean():.4f}",
                "FastSHAP": f"{pair[rival].mean():.4f}",
                "Tables where ViaSHAP leads": _leads(pair[model] - pair[rival]),
            }
    return [markdown_table(pd.DataFrame(rows).T, "Black box, measure"), *notes] if rows else []


def ablation(name: str, study: Study) -> list[str]:
    measured = set(study.records.model)
    arms = {label: model for label, model in ABLATIONS[name].arms.items() if model in measured}
    if len(arms) < 2:
        return []
    study = study.paired(arms.values())
    scores = {measure: study.comparable(measure, arms.values()) for measure in LABELS}
    if scores["auc"].empty:
        return []
    means = pd.DataFrame({LABELS[measure]: each.mean() for measure, each in scores.items()}).set_axis(list(arms))
    epochs = study.comparable("epochs", arms.values()).mean().map("{:.0f}".format).to_numpy()
    cells = means.map("{:.4f}".format).assign(epochs=epochs)
    if len(scores["auc"]) >= _TABLES_FOR_WILCOXON:
        control = "paper_kan" if "paper_kan" in arms.values() else next(iter(arms.values()))
        for measure in ("auc", "cosine"):
            leads = scores[measure].sub(scores[measure][control], axis=0).drop(columns=control)
            cells[f"leads by {LABELS[measure]} on"] = pd.Series(arms).map(leads.apply(_leads))
    tables = scores["auc"].index
    where = listed(tables) if len(tables) < _TABLES_FOR_WILCOXON else f"{len(tables)} tables"
    return [markdown_table(cells, f"{ABLATIONS[name].title}, on {where}")]


def curves(study: Study) -> list[str]:
    """Of the first table and seed that has every β."""
    arms = ABLATIONS["beta"].arms
    for (table, _), trial in study.paired(arms.values()).records.groupby(["table", "seed"]):
        if table not in LEFT_OUT_OF_MEANS:
            by_model = trial.set_index("model").curves
            return [study.show(loss_curves({beta: by_model[model] for beta, model in arms.items()}, table), "curves")]
    return []


_FIXED = sources, accuracy, fidelity, all_tables, several_classes, times, fastshap, curves
SECTIONS: dict[str, Callable[[Study], list[str]]] = {
    **{section.__name__: section for section in _FIXED},
    **{name: partial(ablation, name) for name in ABLATIONS},
}


def _leads(differences: pd.Series) -> str:
    """How many are positive, with Wilcoxon's two-sided p."""
    count = f"{(differences > 0).sum()} of {len(differences)}"
    return f"{count} (p = {wilcoxon(differences).pvalue:.2g})" if (differences != 0).sum() > 1 else count


def _ranks(study: Study, name: str, measures: Sequence[str], models: Sequence[str]) -> list[str]:
    found = {measure: ranking for measure in measures if (ranking := rank(study.comparable(measure, models)))}
    if not found:
        return ["Friedman's test needs at least three models on two tables."]
    return [study.show(critical_differences(found), name)]


def _span(counts: pd.Series) -> str:
    return "–".join(dict.fromkeys([f"{counts.min():.0f}", f"{counts.max():.0f}"]))


def _tables(frame: pd.DataFrame) -> str:
    return frame.index[0] if len(frame) == 1 else f"{len(frame)} tables"
