"""Whether `calibrate` undoes balanced class weights on bank_marketing, and leaves true Shapley values.

    python -m benchmarks.calibration --data FOLDER

The model is fitted on the training rows, calibrated on the validation rows and judged on the test rows.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import load_split
from benchmarks.recording import RECORDS, Records
from viashap import ViaShapClassifier

TABLE, AUDITED_ROWS = "bank_marketing", 100


def calibration_error(y: np.ndarray, probability: np.ndarray) -> float:
    """The mean gap between probability and observed rate, over ten bins of equal size."""
    observed, predicted = calibration_curve(y, probability, n_bins=10, strategy="quantile")
    return float(np.abs(observed - predicted).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of <table>.parquet files; without it, OpenML")
    split = load_split(TABLE, parser.parse_args().data)
    model = ViaShapClassifier(class_weight="balanced", random_state=0).fit(*split.train)
    before = model.predict_proba(split.test.X)[:, 1]
    after = model.calibrate(*split.val).predict_proba(split.test.X)[:, 1]
    audit = model.audit(split.test.X[:AUDITED_ROWS])
    records = Records(RECORDS / "calibration.jsonl", ("table",))
    records.discard(table=TABLE)
    records.add(
        table=TABLE,
        observed_rate=split.test.y.mean(),
        mean_probability_before=before.mean(),
        mean_probability_after=after.mean(),
        error_before=calibration_error(split.test.y, before),
        error_after=calibration_error(split.test.y, after),
        auc_before=roc_auc_score(split.test.y, before),
        auc_after=roc_auc_score(split.test.y, after),
        audit_passed=audit.passed,
        audit_method=audit.method,
        lowest_cosine=audit.cosine.min(),
        lowest_r2=audit.r2.min(),
    )


if __name__ == "__main__":
    main()
