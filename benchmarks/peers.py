"""Other libraries' models with their default settings, on one core, taking the same raw frames as ours."""

from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer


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
