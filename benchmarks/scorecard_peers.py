"""Whether a scorecard holds only what its rows support, and how it compares with optbinning's card and glum's tariff.

    python -m benchmarks.scorecard_peers --data FOLDER

The folder holds `arena`, as `benchmarks.arena` takes it, and `practice/fremtpl2_frequency.parquet`. The run resumes
from `records/scorecard_noise.jsonl`, `records/scorecard_optbinning.jsonl` and `records/scorecard_glum.jsonl`.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks import arena
from benchmarks.datasets import Rows
from benchmarks.recording import RECORDS, Records
from viashap import Scorecard, ViaShapClassifier, ViaShapRegressor

_SHUFFLED_TABLES = ("good_customer", "seismic_bumps", "heloc", "polish_bankruptcy", "bank_customer_churn")
_SHUFFLES = 4
_CREDIT_TABLES = ("heloc", "give_me_some_credit", "credit_card_default")
_COLUMNS = 12
_TARIFF_CUTS = {
    "DrivAge": [21, 26, 31, 41, 51, 71],
    "VehAge": [1, 11],
    "VehPower": [5, 6, 7, 8, 9],
    "Density": [50, 200, 1000, 5000],
}
_TARIFF_LEVELS = ["Area", "VehBrand", "VehGas", "Region"]


def size_of(model: ViaShapClassifier) -> dict[str, int]:
    sections = list(model.scorecard().sections())
    columns = {part.owner for section in sections for part in section.parts}
    return {"columns": len(columns), "pairs": sum(len(section.parts) == 2 for section in sections)}


def on_noise(train: Rows, seed: int) -> dict[str, int]:
    shuffled = np.random.default_rng(seed).permutation(train.y)
    return size_of(ViaShapClassifier("scorecard", n_jobs=1, random_state=0).fit(train.X, shuffled))


def beside_optbinning(train: Rows, test: Rows) -> dict[str, float]:
    """Its card has the columns of the highest information value, and a logistic regression on their weights."""
    import optbinning

    names = list(train.X.columns)
    process = optbinning.BinningProcess(
        names,
        categorical_variables=list(train.X.select_dtypes("category")),
        selection_criteria={"iv": {"strategy": "highest", "top": _COLUMNS}},
    )
    theirs = optbinning.Scorecard(process, LogisticRegression(max_iter=1000))
    empirical = {"metric_special": "empirical", "metric_missing": "empirical"}
    theirs.fit(train.X, train.y, **empirical)
    own = ViaShapClassifier(Scorecard(columns=_COLUMNS, pairs=0), n_jobs=1, random_state=0).fit(*train)
    return size_of(own) | {
        "auc": roc_auc_score(test.y, own.raw_score(test.X)),
        "optbinning_auc": roc_auc_score(test.y, theirs.predict_proba(test.X)[:, 1]),
        "evidence_error": _evidence_error(theirs.binning_process_, train),
    }


def _evidence_error(process: Any, train: Rows) -> float:
    """The largest difference in any bin's rows, bad rate, weight of evidence or information value, on its cuts."""
    binnings = {name: process.get_binned_variable(name) for name in train.X.select_dtypes("number")}
    cuts = {name: binning.splits for name, binning in binnings.items() if len(binning.splits)}
    model = ViaShapClassifier(Scorecard(cuts=cuts, pairs=0), n_jobs=1, random_state=0).fit(train.X[list(cuts)], train.y)
    lines = model.scorecard().to_frame()
    errors = []
    for name in cuts:
        theirs = binnings[name].binning_table.build(add_totals=False).query("Count > 0")
        own = lines.loc[lines.column == name, ["rows", "bad_rate", "woe", "iv"]].to_numpy(float)
        errors.append(np.abs(own - theirs[["Count", "Event rate", "WoE", "IV"]].to_numpy(float)).max())
    return float(np.max(errors))


def beside_glum(path: Path) -> dict[str, float]:
    """A Poisson tariff of every column's bins, with the log of the bonus-malus level as its offset."""
    from glum import GeneralizedLinearRegressor

    policies = pd.read_parquet(path).query("not is_test")
    X = policies[[*_TARIFF_CUTS, *_TARIFF_LEVELS]].assign(bonus_malus=np.log(policies.BonusMalus / 100))
    own = ViaShapRegressor(Scorecard(cuts=_TARIFF_CUTS, pairs=0), loss="poisson", offset_column="bonus_malus", n_jobs=1)
    own.fit(X, policies.target, exposure=policies.exposure)
    lines = own.scorecard().to_frame().dropna(subset="exposure")

    bins = {name: np.digitize(X[name], cuts) for name, cuts in _TARIFF_CUTS.items()}
    binned = X[_TARIFF_LEVELS].astype(str).assign(**bins).astype("category")
    theirs = GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True, gradient_tol=1e-8)
    theirs.fit(binned, policies.target, offset=X.bonus_malus + np.log(policies.exposure))

    errors = []
    coefficients = iter(theirs.coef_)
    for name in binned:
        levels = binned[name].cat.categories
        multipliers = lines[lines.column == name].set_index("bin").multiplier
        multipliers = (multipliers if name in _TARIFF_CUTS else multipliers[levels]).to_numpy()
        errors += [each / multipliers[0] / np.exp(next(coefficients)) - 1 for each in multipliers[1:]]
    return {"rows": len(X), "multipliers": len(errors), "largest_error": float(np.abs(errors).max())}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds `arena` and `practice`")
    parser.add_argument("--records", type=Path, default=RECORDS, help="a folder")
    options = parser.parse_args(arguments)
    noise = Records(options.records / "scorecard_noise.jsonl", ("name", "seed"))
    cards = Records(options.records / "scorecard_optbinning.jsonl", ("name",))
    tariffs = Records(options.records / "scorecard_glum.jsonl", ("name",))
    warnings.simplefilter("ignore", UserWarning)  # of ids and rare levels, which the tables have as published
    with threadpool_limits(1):
        for name, seed in product(_SHUFFLED_TABLES, range(_SHUFFLES)):
            if not noise.has(name=name, seed=seed):
                train, _ = arena.load(options.data / "arena", name, "binary")
                noise.add(name=name, seed=seed, **on_noise(train, seed))
        for name in _CREDIT_TABLES:
            if not cards.has(name=name):
                cards.add(name=name, **beside_optbinning(*arena.load(options.data / "arena", name, "binary")))
        if not tariffs.has(name="fremtpl2"):
            tariffs.add(name="fremtpl2", **beside_glum(options.data / "practice" / "fremtpl2_frequency.parquet"))


if __name__ == "__main__":
    main()
