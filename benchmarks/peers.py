"""Other libraries' models with their default settings, on one core, taking the same raw frames as ours."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from benchmarks.datasets import Rows


def xgboost(task: str, seed: int, n_jobs: int = 1) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    model = XGBRegressor if task == "regression" else XGBClassifier
    return model(enable_categorical=True, n_jobs=n_jobs, random_state=seed)


def catboost(task: str, seed: int, X: pd.DataFrame) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(X.select_dtypes("category"))
    model = CatBoostRegressor if task == "regression" else CatBoostClassifier
    # CatBoost refuses NaN among categories.
    as_text = FunctionTransformer(lambda X: X.assign(**{c: X[c].astype(str).fillna("") for c in text}))
    return make_pipeline(
        as_text, model(cat_features=text, thread_count=1, random_seed=seed, verbose=0, allow_writing_files=False)
    )


def random_forest(task: str, seed: int) -> Any:
    model = RandomForestRegressor if task == "regression" else RandomForestClassifier
    return make_pipeline(tokeniser(), model(random_state=seed))


def ebm(task: str, seed: int) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    model = ExplainableBoostingRegressor if task == "regression" else ExplainableBoostingClassifier
    return model(n_jobs=1, random_state=seed)


def fitted_tabnet(train: Rows, val: Rows, seed: int, max_epochs: int | None = None) -> Any:
    """A classifier. It needs validation rows to stop, which a pipeline's `fit` cannot transform."""
    from pytorch_tabnet.tab_model import TabNetClassifier

    tokens, model = tokeniser().fit(train.X), TabNetClassifier(seed=seed, verbose=0, device_name="cpu")
    # Its default drops the last batch of 1,024 rows, which on a small table is the only one.
    options = {"drop_last": len(train.y) >= 1024} | ({"max_epochs": max_epochs} if max_epochs else {})
    model.fit(tokens.transform(train.X), train.y, eval_set=[(tokens.transform(val.X), val.y)], **options)
    return SimpleNamespace(predict_proba=lambda X: model.predict_proba(tokens.transform(X)))


def tokeniser() -> Pipeline:
    """The paper's preprocessing: levels numbered from 1 with 0 for missing, then z-scores. A missing number is 0."""

    def as_numbers(X: pd.DataFrame) -> np.ndarray:
        return X.assign(**{c: X[c].cat.codes + 1 for c in X.select_dtypes("category")}).to_numpy(float)

    zeros = SimpleImputer(strategy="constant", fill_value=0, keep_empty_features=True)
    return make_pipeline(FunctionTransformer(as_numbers), StandardScaler(), zeros)
