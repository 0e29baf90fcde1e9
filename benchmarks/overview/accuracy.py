"""Test scores beside those of peers, and what constraints and intervals do."""

import numpy as np
import pandas as pd

from benchmarks.datasets import LEFT_OUT_OF_MEANS
from benchmarks.overview.ledger import NAMES, Ledger, ratio
from benchmarks.pages import listed, markdown_table

_TASKS = {
    "fremtpl2_poisson": "freMTPL2 claim counts",
    "bemtpl97_poisson": "beMTPL97 claim counts",
    "fremtpl2_gamma": "freMTPL2 claim sizes",
    "fremtpl2_tweedie": "freMTPL2 total cost",
    "flchain": "flchain",
    "rotterdam": "rotterdam",
    "support2": "support2",
}
_RAW_TABLES = {
    "daily_births": ("a date", "R²"),
    "flight_delay": ("a time, and aircraft ids", "AUC"),
    "loan_job_titles": ("free text", "R²"),
}
_IDS = "amazon_employee_access"
_FILES = {
    "Telco-Customer-Churn.csv": "IBM's Telco churn",
    "titanic.csv": "Titanic",
    "bank-additional.csv": "UCI's bank-additional",
    "adult.data": "the first 8,000 rows of UCI's adult (with `--no-header`)",
}


def suite(ledger: Ledger) -> list[str]:
    ours = ledger.read("suite", model="exact").set_index("table").score
    scores = ledger.peek("suite").pivot(index="table", columns="model", values="score").loc[ours.index.sort_values()]
    scores, duels = scores[["exact", "xgboost", "catboost"]], {}
    for peer in scores.columns[1:]:
        both = scores[["exact", peer]].dropna()
        means = both.drop(list(LEFT_OUT_OF_MEANS), errors="ignore").mean()
        duels[NAMES[peer]] = {
            "Ahead on": f"{(both.exact > both[peer]).sum()} of {len(both)}",
            "Our mean score": f"{means.exact:.4f}",
            "Its mean score": f"{means[peer]:.4f}",
        }
    return [markdown_table(pd.DataFrame(duels).T, "Our default against")]


def raw_files(ledger: Ledger) -> list[str]:
    aucs = [f"{each.auc:.3f} on {_FILES[each.file]}" for each in ledger.read("raw_files").itertuples()]
    return [f"The held-out AUC is {listed(aucs)}."]


def raw_columns(ledger: Ledger) -> list[str]:
    found, apart = ledger.read("raw_columns"), ledger.peek("peers_apart").set_index("task")
    plain, rows = found[found.added == "nothing"].set_index("name"), {}
    for name in plain.index.intersection(list(_RAW_TABLES)).sort_values():
        (holds, measure), peer = _RAW_TABLES[name], apart.loc[name]
        given = f", given {peer.given}" if pd.notna(peer.given) else ""
        rows[f"{name}: {holds}"] = measure, f"{plain.score[name]:.4f}", f"{peer.score:.4f} ({NAMES[peer.model]}{given})"
    error = ledger.read("arena", name=_IDS, model="normal").error[0]
    theirs = error / ledger.peek("arena_ratings", model="normal").error_over_catboost[0][_IDS]
    rows[f"{_IDS}: ids alone"] = "AUC", f"{1 - error:.4f}", f"{1 - theirs:.4f} (CatBoost, default, published)"
    noisy = found[found.name.isin(found.name[found.added != "nothing"])]
    aucs = noisy.pivot(index="name", columns="added", values="score")
    blocks = [
        markdown_table(pd.DataFrame(rows, ["Measure", "Our default", "A peer"]).T, "Table"),
        f"On {len(aucs)} tables, one more column of unique ids, repeated ids or random words lowers the test AUC by at "
        f"most {aucs.rsub(aucs.nothing, axis=0).max(axis=None):.4f}.",
    ]
    if "long notes" in plain.index:
        notes = plain.loc["long notes"]
        blocks.append(
            f"A synthetic table of 100,000 rows, each with a note of 200 words, takes {notes.fit_seconds:.0f} s and "
            f"{notes.peak_gb} GB to fit. One word in the notes moves the label. The model's AUC is {notes.score:.4f}, "
            f"and the best possible is {notes.best_possible:.4f}."
        )
    return blocks


def pricing(ledger: Ledger) -> list[str]:
    found, scores = ledger.read("pricing"), _pricing_scores(ledger)
    cells = _best_in_bold(scores, _best(scores), "{:#.5g}")
    cells["apart"] += " (" + ledger.peek("peers_apart").set_index("task").model.map(NAMES) + ")"
    cells = cells.rename(columns=NAMES | {"apart": "Best peer of a separate run"})
    is_survival = cells.index.map(_is_survival).to_numpy(bool)
    seconds = found.pivot(index="task", columns="model", values="fit_seconds")
    slower = seconds.exact / seconds.xgboost
    balance = found[found.model == "exact"].balance
    return [
        markdown_table(cells[~is_survival].rename(_TASKS), "Deviance: lower is better"),
        markdown_table(cells[is_survival], "Concordance: higher is better"),
        f"On the test rows, our predicted totals are {balance.min():.1%} to {balance.max():.1%} of the true totals. "
        f"On the median task our fit takes {ratio(slower.median())} times as long as XGBoost's, and on freMTPL2's "
        f"claim counts {ratio(slower['fremtpl2_poisson'])} times.",
    ]


def pricing_losses(ledger: Ledger) -> list[str]:
    """The tasks on which any peer has the better score."""
    ledger.read("pricing")
    scores = _pricing_scores(ledger)
    return [_TASKS[task] for task in scores.index[scores.exact != _best(scores)]]


def intervals(ledger: Ledger) -> list[str]:
    found = ledger.read("intervals").set_index("table").sort_index()
    shares = pd.DataFrame(found.fifths.tolist(), found.index, ["Lowest fifth", "2nd", "3rd", "4th", "Highest fifth"])
    shares.insert(0, "All rows", found.coverage)
    summary = shares.agg(["mean", "min", "max"]).set_axis(["Mean", "Lowest", "Highest"])
    return [markdown_table(summary.map("{:.1%}".format), f"Of {len(found)} tables")]


def constraints(ledger: Ledger) -> list[str]:
    rows = {}
    for record in ledger.read("constraints").itertuples():
        if record.name == "pbcseq":
            spans = (f"{min(each):.2f} to {max(each):.2f}" for each in (record.log_loss, record.grouped_log_loss))
            rows["pbcseq, with patients as `groups`"] = "Log loss on new patients", *spans
        else:
            rows[f"{record.name}, five monotone columns"] = "AUC", f"{record.auc:.4f}", f"{record.constrained_auc:.4f}"
    return [markdown_table(pd.DataFrame(rows, ["Measure", "Without", "With"]).T, "Table")]


def _pricing_scores(ledger: Ledger) -> pd.DataFrame:
    scores = ledger.peek("pricing").pivot(index="task", columns="model", values="score")
    scores = scores.reindex(index=list(_TASKS), columns=["exact", "glm", "xgboost", "catboost"]).dropna(subset="exact")
    return scores.assign(apart=ledger.peek("peers_apart").set_index("task").score)


def _is_survival(task: str) -> bool:
    return _TASKS[task] == task


def _best(scores: pd.DataFrame) -> pd.Series:
    return pd.Series(np.where(scores.index.map(_is_survival), scores.max(axis=1), scores.min(axis=1)), scores.index)


def _best_in_bold(scores: pd.DataFrame, best: pd.Series, form: str) -> pd.DataFrame:
    cells = scores.map(form.format).mask(scores.isna(), "not run")
    return cells.mask(scores.eq(best, axis=0), "**" + cells + "**")


SECTIONS = suite, raw_files, raw_columns, pricing, intervals, constraints
