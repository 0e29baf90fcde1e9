"""Time and memory."""

import pandas as pd

from benchmarks.overview.ledger import NAMES, Ledger, ratio
from benchmarks.pages import listed, markdown_table

# Our work, and its baseline.
_WORK = {
    "explain": ("{model}: 10,000 rows of {table}", "XGBoost's own TreeSHAP"),
    "whole_population": ('{model}: 10,000 rows of {table} against `"population"`, one thread', "Woodelf on XGBoost"),
    "population": ("{model}: 500 rows of {table} against 100 rows, one thread", "shap's `TreeExplainer` on XGBoost"),
    "many_rows": ("Quick effort: 5,000 rows against 1,000 kept rows", "The same model against one row"),
    "one_row": ("{model}: one dict of 20 columns", "XGBoost's `predict_proba`, and shap"),
    "cold_start": ("A new process loads a model and explains a row", "One loads XGBoost and predicts"),
}
_SHAPES = {"id": "100,000 × 20, and an id column", "wide": "5,000 × 2,000", "classes": "10,000 × 20, in 100 classes"}


def speed(ledger: Ledger) -> list[str]:
    rows, start = {}, ledger.read("speed", part="cold_start").iloc[0]
    for part in (part for part in _WORK if len(ledger.peek("speed", part=part))):
        for each in ledger.read("speed", part=part).itertuples():
            work, baseline = _WORK[part]
            times = (f"{ms:,.{int(ms < 100)}f}" for ms in (each.ms, each.baseline_ms))
            rows[work.format(model=NAMES[each.model], table=each.table)] = baseline, *times, ratio(each.times_as_fast)
    version = ledger.read("speed", part="explain").xgboost[0]
    return [
        markdown_table(pd.DataFrame(rows, ["Baseline", "Ours, ms", "Baseline, ms", "Times as fast"]).T, "Work"),
        f"Both sides had {_count(start.threads, 'thread')}, and XGBoost's version was {version}. Our new process peaks "
        f"at {start.mb:.0f} MB, and XGBoost's at {start.baseline_mb:.0f} MB. The first process after an install also "
        f"compiles the kernels, and took {start.first_ms / 1e3:.0f} s.",
    ]


def kernels(ledger: Ledger) -> list[str]:
    shares = {}
    for instructions, found in ledger.read("speed", part="kernels").groupby("instructions"):
        title = f"{instructions}, of {found.peak_gflops.iloc[0]:.0f} GFLOPS"
        shares[title] = found.set_index("model").times_as_fast.map("{:.0%}".format).rename(str.capitalize)
    return [markdown_table(pd.DataFrame(shares), "A kernel's share of one core's peak rate")]


def file_speed(ledger: Ledger) -> list[str]:
    ratios = [
        f"{each['ratio']:.1f} times as long on {each['rows']:,} rows of {each['columns']:,} columns"
        for each in ledger.read("file_speed").to_dict("records")
    ]
    return [f"The command takes {listed(ratios)}."]


def training_step(ledger: Ledger) -> list[str]:
    step = ledger.read("speed", part="step").iloc[0]
    return [
        f"A training step of the paper's KAN takes {step.ms:.1f} ms on {_count(step.threads, 'thread')}. That is "
        f"{ratio(step.times_as_fast)} times as fast as the textbook recursion for splines in torch, and "
        f"{step.share_of_sgemm:.0%} of the machine's rate for float32 matrix products."
    ]


def growth(ledger: Ledger) -> list[str]:
    found = pd.concat(
        ledger.read("growth", part=part) for part in ("rows", "columns") if len(ledger.peek("growth", part=part))
    )
    found = found.sort_values(["backbone", "rows", "columns"]).set_index("backbone").rename(NAMES)
    cells = {
        "Rows": found.rows.map("{:,}".format),
        "Columns": found["columns"].map("{:,}".format),
        "An epoch, seconds": found.seconds_per_epoch.map(ratio),
        "Peak memory, GB": found.peak_gb,
    }
    return [markdown_table(pd.DataFrame(cells), "Backbone")]


def ranks(ledger: Ledger) -> list[str]:
    one, two = ledger.read("growth", part="ranks").sort_values("ranks").itertuples()
    return [
        f"On {one.rows:,} rows of {one.columns} columns, two processes train the KAN "
        f"{one.seconds_per_epoch / two.seconds_per_epoch:.2f} times as fast as one. Their test AUC is {two.auc}, and "
        f"that of one process is {one.auc}."
    ]


def memory(ledger: Ledger) -> list[str]:
    peaks = ledger.read("memory", part="shapes").pivot(index="case", columns="backbone", values="peak_gb")
    small, large = ledger.read("memory", part="streaming").itertuples()
    cluster = ledger.read("memory", part="cluster").iloc[0]
    return [
        markdown_table(peaks.map("{:.2f} GB".format).rename(index=_SHAPES, columns=NAMES), "Fit and `explain`"),
        f"`viashap explain` takes {small.peak_gb} GB for a CSV file of {small.rows:,} rows, and {large.peak_gb} GB for "
        f"{large.rows:,} rows.",
        f"Two Dask workers, with one core each, explain {cluster.rows:,} rows of 10 columns from Parquet to Parquet in "
        f"{cluster.seconds} s, in at most {cluster.worker_peak_gb} GB each."
        + " One of them is killed halfway." * bool(cluster.killed_midway)
        + f" The largest difference from the values of a single process is {cluster.largest_gap:g}.",
    ]


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * int(number != 1)}"


SECTIONS = speed, kernels, file_speed, training_step, growth, ranks, memory
