"""What a reviewer of a model asks for: scorecards, SQL, counterfactuals, sure reasons, calibration and the report."""

import pandas as pd

from benchmarks.calibration import AUDITED_ROWS
from benchmarks.overview.ledger import Ledger, ratio
from benchmarks.pages import markdown_table

_ENGINES = {"duckdb": "DuckDB", "sqlite": "SQLite", "postgres": "PostgreSQL"}
_FORETELLERS = {"auc_of_sureness": "Sureness", "auc_of_lead": "The lead alone", "auc_of_spread": "The spread alone"}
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
    found = ledger.read("sql").set_index("name")
    cells = found[list(_ENGINES)].map("{:.1g}".format).rename(columns=_ENGINES)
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
    changed, shares = (pd.DataFrame(found[f"{name}_by_sureness"].tolist(), found.index) for name in ("changed", "rows"))
    bands = changed.where(shares >= 0.01).map("{:.0%}".format, na_action="ignore").fillna("too few rows")
    bands = bands.add_prefix("Sureness ")
    bands.insert(0, "All declined rows", found.changed.map("{:.0%}".format))
    refits = found.refit_deviation_over_spread.map("{:.1f}".format)
    aucs = found[list(_FORETELLERS)].rename(columns=_FORETELLERS).map("{:.2f}".format)
    return [
        markdown_table(bands, "The top reason changes for"),
        "Each AUC below says how well one number tells the rows whose top reason changes from the others. Chance has "
        f"0.5. The last column is a value's standard deviation over {found.fits.iloc[0]} fits, as a multiple of the "
        "spread that one fit reports.",
        markdown_table(aucs.assign(**{"A refit moves a value by": refits}), "Model"),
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
    labels = {
        "mean_probability": f"Mean probability, where the observed rate is {found.observed_rate:.3f}",
        "error": "Mean gap between probability and observed rate, in ten bins of equal size",
    }
    rows = {label: [f"{found[f'{name}_{when}']:.3f}" for when in ("before", "after")] for name, label in labels.items()}
    return [
        markdown_table(pd.DataFrame(rows, ["Before", "After"]).T, found.table),
        f"The calibrated values {'pass' if found.audit_passed else 'fail'} the audit on {AUDITED_ROWS} test rows, with "
        f"a lowest cosine of {found.lowest_cosine:.4f}.",
    ]


def report(ledger: Ledger) -> list[str]:
    found = ledger.read("report").iloc[0]
    return [
        f"A report on {found.rows:,} rows of {found['columns']} columns takes {found.cpu_seconds:.0f} s on one core, "
        f"and its file has {found.megabytes:.1f} MB. XGBoost's TreeSHAP takes {found.treeshap_cpu_seconds:.0f} s to "
        "explain the same rows."
    ]


SECTIONS = scorecard, scorecard_peers, monitoring, sql, counterfactuals, spread, calibration, fairness, report
