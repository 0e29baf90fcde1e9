"""Redraw the study's tables and figures in `docs/results.md` from its records.

Only the text between `<!-- NAME:start -->` and `<!-- NAME:end -->` changes, for the names in SECTIONS.
"""

import argparse
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from benchmarks.datasets import LEFT_OUT_OF_MEANS
from benchmarks.rank_tests import LEVEL, rank
from benchmarks.recording import RECORDS
from benchmarks.results_figures import LABELS, ablation_figure, critical_differences, loss_curves
from benchmarks.tabular import MEASURES, study_records
from benchmarks.tabular_models import ABLATIONS, FASTSHAP, MODELS, OURS, PAPER_BACKBONES, PAPER_PEERS

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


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

    def show(self, figure: Figure, name: str) -> str:
        if self.cap:
            figure.supxlabel(f"Capped at epoch {self.cap}: a check of the code, not a result", color="firebrick")
        path = self.page.parent / "figures" / f"study_{name}.png"
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, dpi=90, bbox_inches="tight")
        return f"![{name.replace('_', ' ')}](figures/{path.name})"


def accuracy(study: Study) -> list[str]:
    if study.scores("auc", MODELS).empty:
        return []
    table = _by_table(study, "auc", MODELS, study.scores("auc", MODELS, "std"))
    seeds = study.scores("auc", MODELS, "count").stack().dropna()
    counts = "–".join(dict.fromkeys([f"{seeds.min():.0f}", f"{seeds.max():.0f}"]))
    return [table, f"Seeds a cell: {counts}.", *_rank_tests(study, "accuracy", ["auc"], MODELS, PAPER_PEERS)]


def fidelity(study: Study) -> list[str]:
    converged = study.scores("converged", OURS, "min").stack().dropna()
    if converged.empty:
        return []
    tables = [_by_table(study, measure, OURS, study.scores(f"{measure}_sd", OURS)) for measure in MEASURES]
    note = f"The truth was exact or had converged, in every row, for {converged.sum():.0f} of {len(converged)} cells."
    return [*tables, note, *_rank_tests(study, "fidelity", MEASURES, OURS, ())]


def times(study: Study) -> list[str]:
    models = [*MODELS, *FASTSHAP.values()]
    fit = study.comparable("fit_seconds", models)
    if fit.empty:
        return []
    explain = study.scores("explain_microseconds", models).reindex(fit.index)
    medians = pd.DataFrame({"fit, s": fit.median(), "explain, µs a row": explain.median()}).loc[fit.columns]
    hardware = ", ".join(study.records.processor.unique())
    return [
        _markdown(medians.map("{:,.1f}".format, na_action="ignore"), "model"),
        f"Medians over {_tables(fit)}, on one core of {hardware}.",
    ]


def fastshap(study: Study) -> list[str]:
    rows = {}
    for model, rival in FASTSHAP.items():
        for measure in MEASURES:
            pair = study.comparable(measure, [model, rival])
            if rival in pair and len(pair):
                lead = pair[model] - pair[rival]
                rows[f"{model}, {LABELS[measure]}"] = {
                    "ViaSHAP": f"{pair[model].mean():.4f}",
                    "FastSHAP": f"{pair[rival].mean():.4f}",
                    "tables where ViaSHAP leads": f"{(lead > 0).sum()} of {len(lead)}",
                    "Wilcoxon's p": f"{wilcoxon(lead).pvalue:.2g}" if (lead != 0).sum() > 1 else None,
                }
    return [_markdown(pd.DataFrame(rows).T, "black box, measure")] if rows else []


def ablation(name: str, study: Study) -> list[str]:
    arms = ABLATIONS[name].arms
    scores = {measure: study.comparable(measure, arms.values()) for measure in LABELS}
    if scores["auc"].shape[1] < len(arms) or scores["auc"].empty:
        return []
    means = pd.DataFrame({LABELS[measure]: each.mean() for measure, each in scores.items()}).set_axis(list(arms))
    return [
        _markdown(means.map("{:.4f}".format), f"mean of {_tables(scores['auc'])}"),
        study.show(ablation_figure(ABLATIONS[name], scores), name),
    ]


def curves(study: Study) -> list[str]:
    """Of the first table and seed that has every β."""
    arms = ABLATIONS["beta"].arms
    for (table, _), trial in study.records.groupby(["table", "seed"]):
        if set(trial.model) >= set(arms.values()) and table not in LEFT_OUT_OF_MEANS:
            by_model = trial.set_index("model").curves
            return [study.show(loss_curves({beta: by_model[model] for beta, model in arms.items()}, table), "curves")]
    return []


SECTIONS: dict[str, Callable[[Study], list[str]]] = {
    **{section.__name__: section for section in (accuracy, fidelity, times, fastshap, curves)},
    **{name: partial(ablation, name) for name in ABLATIONS},
}


def _by_table(study: Study, field: str, models: Sequence[str], spread: pd.DataFrame) -> str:
    cells = study.scores(field, models).map("{:.4f}".format, na_action="ignore").astype(object)
    cells += spread.map(lambda deviation: "" if pd.isna(deviation) else f" ± {deviation:.3f}").astype(object)
    if len(comparable := study.comparable(field, models)) > 1:
        cells.loc[f"**mean of {_tables(comparable)}**"] = comparable.mean().map("{:.4f}".format)
    return _markdown(cells, LABELS[field])


def _rank_tests(
    study: Study, name: str, measures: Sequence[str], models: Sequence[str], paper_peers: Sequence[str]
) -> list[str]:
    blocks, rows = [], {}
    for group, members in {"paper": (*PAPER_BACKBONES, *paper_peers), "all": models}.items():
        found = {m: ranking for m in measures if (ranking := rank(study.comparable(m, members)))}
        for measure, ranking in found.items():
            rows[f"{LABELS[measure]}, {group}"] = {
                "models": len(ranking.ranks),
                "tables": ranking.tables,
                "χ²": f"{ranking.statistic:.2f}",
                "p": f"{ranking.p_value:.2g}",
                f"differ at {LEVEL}": "yes" if ranking.p_value < LEVEL else "no",
            }
        if found:
            blocks.append(study.show(critical_differences(found), f"{name}_ranks_{group}"))
    if not rows:
        return ["Friedman's test needs at least three models on two tables."]
    return [_markdown(pd.DataFrame(rows).T, "Friedman's test"), *blocks]


def _tables(frame: pd.DataFrame) -> str:
    return frame.index[0] if len(frame) == 1 else f"{len(frame)} tables"


def _markdown(cells: pd.DataFrame, corner: str) -> str:
    lines = [
        [corner, *cells.columns],
        ["---", *["---:"] * cells.shape[1]],
        *cells.astype(object).fillna("").itertuples(),
    ]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _studies(folder: Path, page: Path) -> list[Study]:
    """Whole fits first, then the longest capped ones."""
    whole, capped = (pd.DataFrame(study_records(folder, is_capped).read()) for is_capped in (False, True))
    studies = [Study(whole, None, page)] if len(whole) else []
    if len(capped):
        cap = capped.max_epochs.max()
        studies.append(Study(capped[capped.max_epochs == cap], cap, page))
    return studies


def _draw(section: Callable[[Study], list[str]], studies: list[Study]) -> str:
    for study in studies:
        if blocks := section(study):
            warning = f"> **Not a result.** Training was capped at epoch {study.cap}, to check that the code runs."
            return "\n\n".join([warning, *blocks] if study.cap else blocks)
    return "Not measured yet."


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of the records")
    parser.add_argument("--page", type=Path, default=PAGE, help="figures go to the folder 'figures' beside it")
    options = parser.parse_args(arguments)
    text, studies = options.page.read_text(encoding="utf-8"), _studies(options.records, options.page)
    for name, section in SECTIONS.items():
        marked = re.search(f"<!-- {name}:start -->(.*?)<!-- {name}:end -->", text, re.DOTALL)
        if not marked:
            parser.error(f"{options.page} lacks the marks <!-- {name}:start --> and <!-- {name}:end -->")
        text = f"{text[: marked.start(1)]}\n\n{_draw(section, studies)}\n\n{text[marked.end(1) :]}"
    options.page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
