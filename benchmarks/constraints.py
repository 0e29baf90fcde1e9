"""What monotone constraints cost on two credit tables, and what `groups` gains on repeated visits.

    python -m benchmarks.constraints --data FOLDER --visits FILE

FOLDER is that of `benchmarks.arena`. FILE is pbcseq as Parquet, with `target`, `group` and `is_test`.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks import arena
from benchmarks.recording import RECORDS, Records

# As a lender would set them. The label is trouble in both tables.
DIRECTIONS = {
    "give_me_some_credit": {
        "RevolvingUtilizationOfUnsecuredLines": 1,
        "NumberOfTime30-59DaysPastDueNotWorse": 1,
        "NumberOfTime60-89DaysPastDueNotWorse": 1,
        "NumberOfTimes90DaysLate": 1,
        "MonthlyIncome": -1,
    },
    "credit_card_default": {"PAY_0": 1, "PAY_2": 1, "PAY_3": 1, "LIMIT_BAL": -1, "PAY_AMT1": -1},
}
_SEEDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--visits", type=Path, required=True)
    options, records = parser.parse_args(), Records(RECORDS / "constraints.jsonl", ("name",))
    warnings.simplefilter("ignore", UserWarning)
    for name, directions in DIRECTIONS.items():
        if not records.has(name=name):
            (train, test), errors = arena.load(options.data, name, "binary"), []
            for seed in range(_SEEDS):
                rows = np.random.default_rng(seed).permutation(len(train.y))[:5000]
                model = arena.build("normal", "binary", train.X)
                fits = (
                    model.set_params(monotonic_cst=each).fit(train.X.iloc[rows], train.y[rows])
                    for each in (None, directions)
                )
                errors.append([arena.error(fitted, "binary", test) for fitted in fits])
            free, constrained = (1 - np.mean(errors, 0)).round(4)
            records.add(name=name, auc=free, constrained_auc=constrained)
    if not records.has(name="pbcseq"):
        frame = pd.read_parquet(options.visits)
        y, patient, is_test = (frame.pop(name) for name in ("target", "group", "is_test"))
        losses = []
        for seed in range(_SEEDS):
            model = arena.build("normal", "binary", frame).set_params(random_state=seed)
            fits = (model.fit(frame[~is_test], y[~is_test], groups=each) for each in (None, patient[~is_test]))
            losses.append([log_loss(y[is_test], fitted.predict_proba(frame[is_test])) for fitted in fits])
        plain, grouped = np.round(losses, 4).T.tolist()
        records.add(name="pbcseq", log_loss=plain, grouped_log_loss=grouped)


if __name__ == "__main__":
    main()
