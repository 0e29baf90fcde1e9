"""The benchmark tables, their split and their score."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split


@dataclass(frozen=True)
class Table:
    name: str
    task: str
    openml_id: int | None
    paper_suite: bool  # believed to be among the paper's 25; its own list was not available


# Fewest cells first, so that a run cut short still covers many tables.
_TABLES = [
    Table("concrete", "regression", 4353, paper_suite=False),
    Table("pollen", "binary", 871, paper_suite=True),
    Table("credit_g", "binary", 31, paper_suite=False),
    Table("phoneme", "binary", 1489, paper_suite=True),
    Table("abalone", "binary", 720, paper_suite=True),
    Table("ada_prior", "binary", 1037, paper_suite=True),
    Table("mozilla4", "binary", 1046, paper_suite=True),
    Table("telco_customer_churn", "binary", 42178, paper_suite=True),
    Table("california_housing", "regression", 537, paper_suite=False),
    Table("cpu_act", "regression", 197, paper_suite=False),
    Table("satellite", "binary", 40900, paper_suite=True),
    Table("magic_telescope", "binary", 1120, paper_suite=True),
    Table("splice", "multiclass", 46, paper_suite=False),
    Table("pc2", "binary", 1069, paper_suite=True),
    Table("bike_sharing", "regression", 42712, paper_suite=False),
    Table("dry_bean", "multiclass", None, paper_suite=False),
    Table("jm1", "binary", 1053, paper_suite=True),
    Table("bank32nh", "binary", 833, paper_suite=True),
    Table("spambase", "binary", 44, paper_suite=False),
    Table("elevators", "binary", 846, paper_suite=True),
    Table("first_order_theorem_proving", "multiclass", 1475, paper_suite=True),
    Table("letter", "multiclass", 6, paper_suite=False),
    Table("mc1", "binary", 1056, paper_suite=True),
    Table("electricity", "binary", 151, paper_suite=True),
    Table("house_16h", "binary", 821, paper_suite=True),
    Table("microaggregation2", "multiclass", 41671, paper_suite=True),
    Table("mfeat_factors", "multiclass", 12, paper_suite=False),
    Table("diamonds", "regression", 42225, paper_suite=False),
    Table("adult", "binary", 1590, paper_suite=True),
    Table("bank_marketing", "binary", 1461, paper_suite=False),
    Table("indian_pines", "multiclass", 41972, paper_suite=False),
    Table("fars", "multiclass", 40672, paper_suite=True),
]
TABLES = {table.name: table for table in _TABLES}

# Pollen's label is noise and pc2 has three positive test rows.
LEFT_OUT_OF_MEANS = ("pollen", "pc2")
TOO_SLOW = {("fars", "catboost"), ("mic", "catboost")}  # unfinished after 100 minutes, and after 15


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray


@dataclass(frozen=True)
class Split:
    task: str
    train: Rows
    val: Rows
    test: Rows

    @property
    def row_count(self) -> int:
        return len(self.train.y) + len(self.val.y) + len(self.test.y)

    @property
    def train_and_val(self) -> Rows:
        return Rows(pd.concat([self.train.X, self.val.X]), np.concatenate([self.train.y, self.val.y]))


def load_split(name: str, folder: Path | None) -> Split:
    """Split a table 70/15/15. It is `<folder>/<name>.parquet`, or comes from OpenML with no folder."""
    table = TABLES[name]
    X, target = _read(table, folder)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    regression = table.task == "regression"
    y = target.to_numpy(float) if regression else np.unique(target.to_numpy(), return_inverse=True)[1]
    train, held = train_test_split(
        np.arange(len(y)), test_size=0.3, random_state=42, stratify=None if regression else y
    )
    test, val = train_test_split(held, test_size=0.5, random_state=42, stratify=None if regression else y[held])
    return Split(table.task, *(Rows(X.iloc[rows], y[rows]) for rows in (train, val, test)))


def score(model: Any, task: str, rows: Rows) -> float:
    """R² for regression, else AUC: one class against the rest, weighted by support."""
    if task == "regression":
        return float(r2_score(rows.y, model.predict(rows.X)))
    probabilities = model.predict_proba(rows.X)
    if task == "binary":
        return float(roc_auc_score(rows.y, probabilities[:, 1]))
    classes, support = np.unique(rows.y, return_counts=True)
    return float(np.average([roc_auc_score(rows.y == c, probabilities[:, c]) for c in classes], weights=support))


def _read(table: Table, folder: Path | None) -> tuple[pd.DataFrame, pd.Series]:
    if folder is not None:
        frame = pd.read_parquet(folder / f"{table.name}.parquet")
        return frame.drop(columns="target"), frame["target"]
    if table.openml_id is None:
        raise ValueError(f"{table.name} has no OpenML id: pass a data folder that holds {table.name}.parquet.")
    return fetch_openml(data_id=table.openml_id, as_frame=True, return_X_y=True)
