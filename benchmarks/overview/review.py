"""What a reviewer of a model asks for: scorecards, SQL, counterfactuals, sure reasons, calibration and the report."""

import pandas as pd

from benchmarks.calibration import AUDITED_ROWS
from benchmarks.overview.ledger import Ledger, ratio
from benchmarks.pages import markdown_table

_ENGINES = ["duckdb", "sqlite", "postgres"]
_MODELS = {"scorecard": "Scorecard", "normal": "Default"}


def scorecard(ledger: Ledger) -> list[str]:
    found = ledger.read("scorecard")
    times, stopped = found.ebm_seconds / found.seconds, found.ebm_was_stopped.sum()
    unfinished = f" We stopped it unfinished on {stopped} of them, to save time." if stopped else ""
    return [
        f"On the median of {len(found)} tables, EBM takes {'at least ' * bool(stopped)}"
        f"{ratio(times.median())} times as long to fit as the scorecard.{unfinished} The median scorecard has "
        f"{found.median_bins.median():g} bins a column, and tables for {found.pairs.median():g} pairs of columns."
    ]


def scorecard_peers(ledger: Ledger) -> list[str]:
    cards = ledger.read("scorecard_optbinning").set_index("name")
    noise = ledger.read("scorecard_noise")
    tariff = ledger.read("scorecard_glum").iloc[0]
    aucs = cards[["auc", "optbinning_auc"]].set_axis(["viashap", "optbinning"], axis=1)
    return [
        markdown_table(aucs.map("{:.4f}".format), "Test AUC of a card of at most 12 columns and no pairs"),
        "On the same cuts, each bin's rows, bad rate, weight of evidence and information value are within "
        f"{cards.evidence_error.max():.0e} of optbinning's. On freMTPL2, with an offset and given cuts, a tariff's "
        f"{tariff.multipliers} multipliers are within {tariff.largest_error:.2%} of glum's. Of {len(noise)} cards for "
        f"shuffled targets on {noise.name.nunique()} tables, {(noise['columns'] == 0).sum()} have no column.",
    ]


def monitoring(ledger: Ledger) -> list[str]:
    total = ledger.read("monitoring")[["stable_periods", "with_an_alert", "trials", "named_first"]].sum()
    return [
        f"Of {total.stable_periods} stable periods, {total.with_an_alert} raise an alert. The broken column is named "
        f"first in {total.named_first} of {total.trials} trials."
    ]


def sql(ledger: Ledger) -> list[str]:
    found = ledger.read("sql")
    return [
        f"Over {found.rows.sum():,} rows of {len(found)} tables, the largest difference from Python in DuckDB, SQLite "
        f"or PostgreSQL is {found[_ENGINES].max(axis=None):.1g}."
    ]


def counterfactuals(ledger: Ledger) -> list[str]:
    found = ledger.read("counterfactuals")
    return [
        f"With the default model and with the scorecard, {found.valid.min():.0%} of the rows get a valid one on the "
        f"worst table. The median row has at most {found.median_changes.max():g} of its columns changed, and takes at "
        f"most {found.milliseconds.max():.0f} ms."
    ]


def spread(ledger: Ledger) -> list[str]:
    found = ledger.read("sureness", reference="population").set_index("model").rename(_MODELS)
    changed, shares = (pd.DataFrame(found[f"{name}_by_sureness"].tolist(), found.index) for name in ("changed", "rows"))
    bands = changed.where(shares >= 0.01).map("{:.0%}".format, na_action="ignore").fillna("too few rows")
    bands = bands.add_prefix("Sureness ")
    bands.insert(0, "All declined rows", found.changed.map("{:.0%}".format))
    default, refits = found.loc["Default"], found.refit_deviation_over_spread
    return [
        markdown_table(bands, "The top reason changes for"),
        f"The default model's sureness tells which rows change with an AUC of {default.auc_of_sureness:.2f}. The lead "
        f"alone has {default.auc_of_lead:.2f}, and the spread alone {default.auc_of_spread:.2f}. Over {default.fits} "
        f"fits, a value's standard deviation is {refits.Default:.1f} times the spread that one fit reports, and "
        f"{refits.Scorecard:.1f} times for the scorecard.",
    ]


def fairness(ledger: Ledger) -> list[str]:
    found = ledger.read("fairness")
    return [
        f"On {found.rows[0]} test rows, {found.figures.sum()} figures were compared with those of fairlearn "
        f"{found.fairlearn[0]}. The largest difference is {found.largest_difference.max():g} as computed, and "
        f"{found.largest_difference_as_printed.max():.5f} as rounded on the report's page."
    ]


def calibration(ledger: Ledger) -> list[str]:
    found = ledger.read("calibration").iloc[0]
    return [
        f"On {found.table}, whose observed rate is {found.observed_rate:.3f}, the mean probability goes from "
        f"{found.mean_probability_before:.3f} to {found.mean_probability_after:.3f}. In ten bins of equal size, its "
        f"mean gap to the observed rate goes from {found.error_before:.3f} to {found.error_after:.3f}. The calibrated "
        f"values {'pass' if found.audit_passed else 'fail'} the audit on {AUDITED_ROWS} test rows."
    ]


def report(ledger: Ledger) -> list[str]:
    found = ledger.read("report").iloc[0]
    return [
        f"A report on {found.rows:,} rows of {found['columns']} columns takes {found.cpu_seconds:.0f} s on one core, "
        f"and its file has {found.megabytes:.1f} MB. XGBoost's TreeSHAP takes {found.treeshap_cpu_seconds:.0f} s to "
        "explain the same rows."
    ]


SECTIONS = scorecard, scorecard_peers, monitoring, sql, counterfactuals, spread, calibration, fairness, report
