"""How well the spread of its reasons foretells that a declined row gets another top reason from a refit.

    python -m benchmarks.sureness --data FOLDER

The folder is that of `benchmarks.arena`. Each model is fitted to several bootstrap samples of heloc's training rows.
A fit declines the riskier half of the test rows, and is compared on those with each other fit. A row's *lead* is its
first reason's contribution less its second's. Its *sureness* is the lead over the root of the sum of the two reasons'
squared spreads. An AUC says how well one number from one fit tells the rows whose top reason changes from the others.
The run resumes from `records/sureness.jsonl`.
"""

import argparse
import warnings
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import arena
from benchmarks.datasets import Rows
from benchmarks.recording import RECORDS, Records

_BAD = 0  # heloc's labels are Bad and Good
_BANDS = {"below 1": 0, "1 to 2": 1, "2 to 4": 2, "4 or more": 4}  # of sureness, with the least of each
_REFERENCES = ("baseline", "population")


def bootstrap_fit(kind: str, train: Rows, seed: int) -> Any:
    """The copies of a row are one weighted row, so that none is held out while another is learned from."""
    counts = np.bincount(np.random.default_rng(seed).integers(len(train.y), size=len(train.y)), minlength=len(train.y))
    model = arena.build(kind, "binary", train.X).set_params(random_state=seed)
    return model.fit(train.X[counts > 0], train.y[counts > 0], sample_weight=counts[counts > 0])


def top_reasons(model: Any, X: pd.DataFrame, reference: str) -> pd.DataFrame:
    """A line for each row that has a reason to be declined. A second reason that is lacking counts as 0."""
    reasons = model.explain(X, reference, spread=True).reasons(2, output=_BAD, direction="for")
    first = reasons[reasons["rank"] == 1]
    second = reasons.loc[reasons["rank"] == 2, ["contribution", "spread"]].reindex(first.index, fill_value=0)
    lead, risk = first.contribution - second.contribution, pd.Series(model.predict_proba(X)[:, _BAD], X.index)
    sureness = lead / np.hypot(first.spread, second.spread).clip(lower=1e-12)
    return first.assign(lead=lead, sureness=sureness, is_declined=risk > risk.median())


def measure(models: list[Any], X: pd.DataFrame, reference: str) -> dict[str, Any]:
    tables = [top_reasons(model, X, reference) for model in models]
    rows = pd.concat(own.join(other.feature.rename("refit")) for own, other in permutations(tables, 2))
    rows = rows[rows.is_declined]
    changes, band = rows.feature != rows.refit, pd.cut(rows.sureness, [*_BANDS.values(), np.inf], False, [*_BANDS])
    explanations = [model.explain(X, reference, spread=True) for model in models]
    between_fits = np.var([each.values for each in explanations], 0, ddof=1).mean()
    between_members = np.mean([each.spread**2 for each in explanations])
    return {
        "declined_rows": int(tables[0].is_declined.sum()),
        "changed": round(changes.mean(), 3),
        "auc_of_sureness": round(roc_auc_score(changes, -rows.sureness), 3),
        "auc_of_lead": round(roc_auc_score(changes, -rows.lead), 3),
        "auc_of_spread": round(roc_auc_score(changes, rows.spread), 3),
        "rows_by_sureness": band.value_counts(normalize=True, sort=False).round(3).to_dict(),
        "changed_by_sureness": changes.groupby(band, observed=True).mean().round(3).to_dict(),
        "refit_deviation_over_spread": round(float(np.sqrt(between_fits / between_members)), 2),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of `benchmarks.arena`")
    parser.add_argument("--fits", type=int, default=5)
    parser.add_argument("--records", type=Path, default=RECORDS / "sureness.jsonl")
    options = parser.parse_args(arguments)
    records = Records(options.records, ("model", "reference"))
    train, test = arena.load(options.data, "heloc", "binary")
    warnings.simplefilter("ignore", UserWarning)
    for kind in "scorecard", "normal":
        if names := [name for name in _REFERENCES if not records.has(model=kind, reference=name)]:
            models = [bootstrap_fit(kind, train, seed) for seed in range(options.fits)]
            for name in names:
                records.add(model=kind, reference=name, fits=options.fits, **measure(models, test.X, name))
    print(records.figures().to_string())


if __name__ == "__main__":
    main()
