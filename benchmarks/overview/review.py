"""What a reviewer of a model asks for: scorecards, SQL, counterfactuals, the spread of reasons, and fairness."""

import pandas as pd

from benchmarks.overview.ledger import Ledger, ratio
from benchmarks.pages import markdown_table

_ENGINES = {"duckdb": "DuckDB", "sqlite": "SQLite", "postgres": "PostgreSQL"}
_MODELS = {"scorecard": "Scorecard", "normal": "Default"}


def scorecard(ledger: Ledger) -> list[str]:
    found = ledger.read("scorecard")
    times, stopped = found.ebm_seconds / found.seconds, found.ebm_was_stopped.sum()
    return [
        f"On the median of {len(found)} tables, the smallest, EBM takes {'at least ' * bool(stopped)}"
        f"{ratio(times.median())} times as long to fit as the scorecard."
        + f" It was stopped unfinished on {stopped} of them."
        * bool(stopped)
        + f" The median scorecard has {found.median_bins.median():g} bins a column, and tables for "
        f"{found.pairs.median():g} pairs of columns."
    ]


def sql(ledger: Ledger) -> list[str]:
    found = ledger.read("sql").set_index("name")
    cells = found[list(_ENGINES)].map("{:.0e}".format).rename(columns=_ENGINES)
    return [markdown_table(cells.assign(Rows=found.rows.map("{:,}".format)), "Largest difference from Python")]


def counterfactuals(ledger: Ledger) -> list[str]:
    found = ledger.read("counterfactuals").set_index("name")
    cells = {
        "Model": found.model.map(_MODELS),
        "Rows with a valid one": found.valid.map("{:.1%}".format),
        "Columns changed": found.median_changes.map("{:g}".format),
        "Time, ms": found.milliseconds,
        "Time over `explain`'s": found.time_over_explain,
    }
    return [markdown_table(pd.DataFrame(cells), "Table")]


def spread(ledger: Ledger) -> list[str]:
    found = ledger.read("sureness")
    found.index = found.model.map(_MODELS) + ", against the " + found.reference
    bands = pd.DataFrame(found.changed_by_sureness.tolist(), found.index).add_prefix("Sureness ")
    bands.insert(0, "All declined rows", found.changed)
    aucs = found[["auc_of_sureness", "auc_of_lead"]].set_axis(["AUC of the sureness", "AUC of the lead alone"], axis=1)
    refits = found.refit_deviation_over_spread
    return [
        markdown_table(bands.map("{:.0%}".format, na_action="ignore"), "The top reason changes for"),
        "An AUC says how well one number tells the rows whose top reason changes from the others. Chance has 0.5.",
        markdown_table(aucs.map("{:.3f}".format), "Model"),
        f"Over {found.fits.iloc[0]} fits, a value's standard deviation is {refits.min():.1f} to {refits.max():.1f} "
        "times the spread that one fit reports.",
    ]


def fairness(ledger: Ledger) -> list[str]:
    found = ledger.read("fairness")
    return [
        f"On {found.rows[0]} test rows, {found.figures.sum()} figures were compared with those of fairlearn "
        f"{found.fairlearn[0]}. The largest difference is {found.largest_difference.max():g} as computed, and "
        f"{found.largest_difference_as_printed.max():.5f} as rounded on the report's page."
    ]


SECTIONS = scorecard, sql, counterfactuals, spread, fairness
