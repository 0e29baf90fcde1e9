"""The report's fairness figures against fairlearn's, on the test rows of the Boston mortgage applications (HMDA).

    python -m benchmarks.fairness path/to/hmda.parquet

The file has the columns of `HMDA` in the R package AER, with `target` for a denial and `is_test` for the split. The
model reads neither protected column. Figures are compared as computed, and as printed on the page.
"""

import argparse
import re
import tempfile
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from fairlearn import metrics

from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier
from viashap.explanation.outputs import one_output
from viashap.report import fairness, write_report
from viashap.report.bins import segments

PROTECTED, CUTOFF = ["afam", "single"], 0.08
RATES = {
    "Approval rate": metrics.selection_rate,
    "Approval rate of good rows": metrics.true_positive_rate,
    "Approval rate of bad rows": metrics.false_positive_rate,
}
DISPARITIES = {
    "Adverse impact ratio": metrics.demographic_parity_ratio,
    "Demographic parity difference": metrics.demographic_parity_difference,
    "Equal opportunity difference": metrics.equal_opportunity_difference,
    "Equalised odds difference": metrics.equalized_odds_difference,
}


def fairlearns(approved: np.ndarray, is_bad: np.ndarray, cells: pd.Series) -> pd.Series:
    decisions = {"y_true": ~is_bad, "y_pred": approved, "sensitive_features": cells}
    rates = metrics.MetricFrame(metrics=RATES, **decisions).by_group.unstack().to_dict()
    return pd.Series(rates | {(name, "Model"): measure(**decisions) for name, measure in DISPARITIES.items()})


def computed(approved: np.ndarray, is_bad: np.ndarray, groups: fairness.Groups) -> pd.Series:
    found = {(name, "Model"): value for name, value in fairness.disparities(approved, is_bad, groups).items()}
    for name, among in zip(RATES, (None, ~is_bad, is_bad), strict=True):
        found |= {(name, group): rate.value for group, rate in groups.approval_rates(approved, among).items()}
    return pd.Series(found)


def printed(page: str, column: str, wanted: pd.Index) -> pd.Series:
    section = page.split(f"<h2>Fairness: {column}</h2>")[1].split("</section>")[0]
    cells = {}
    for table in re.findall(r"<table>.*?</table>", section, re.DOTALL):
        head, *rows = ([cell.text for cell in row] for row in ElementTree.fromstring(table).iter("tr"))
        cells |= {(heading, row[0]): cell for row in rows for heading, cell in zip(head, row, strict=True)}
    return pd.Series({key: float(cells[key]) for key in wanted})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    rows = pd.read_parquet(parser.parse_args().file)
    training, test = rows[~rows.is_test], rows[rows.is_test]
    model = ViaShapClassifier(n_jobs=1, random_state=0)
    model.fit(training.drop(columns=["target", "is_test", *PROTECTED]), training.target)
    with tempfile.TemporaryDirectory() as folder:
        write_report(model, test, test.target, path := Path(folder) / "r.html", protected=PROTECTED, cutoff=CUTOFF)
        page = path.read_text(encoding="utf-8")

    approved, is_bad = model.predict_proba(test)[:, 1] <= CUTOFF, test.target.to_numpy() == 1
    records, scores = Records(RECORDS / "fairness.jsonl", ("protected",)), model.raw_score(test)
    for column in PROTECTED:
        groups = fairness.Groups(segments(column, test[column].to_numpy()), np.ones(len(test)))
        expected, found = fairlearns(approved, is_bad, test[column]), computed(approved, is_bad, groups)
        gap = fairness.score_gaps(one_output(model.explain(test)), groups)["yes"]
        records.discard(protected=column)
        records.add(
            protected=column,
            rows=len(test),
            cutoff=CUTOFF,
            figures=len(expected),
            largest_difference=(found - expected).abs().max(skipna=False),
            largest_difference_as_printed=(printed(page, column, expected.index) - expected).abs().max(skipna=False),
            adverse_impact_ratio=found["Adverse impact ratio", "Model"],
            gap_in_log_odds=scores[groups.rows["yes"]].mean() - scores[groups.rows["no"]].mean(),
            parts_of_the_gap=dict(zip(model.feature_names_in_, gap.parts.round(4), strict=True)),
            fairlearn=version("fairlearn"),
        )


if __name__ == "__main__":
    main()
