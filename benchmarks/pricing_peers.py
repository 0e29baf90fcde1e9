"""A GLM, XGBoost and CatBoost for rates and for survival, on one core. Each gives a function from rows to predictions.

The boosters have their default settings, but for XGBoost's 1,000 trees at a rate of 0.1. Both stop early, on 15% of
the training rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

Predict = Callable[[pd.DataFrame], np.ndarray]

_PATIENCE = 50


class Rows(NamedTuple):
    """`power` is that of a Tweedie deviance, or None for survival, whose `y` is the time."""

    X: pd.DataFrame
    y: np.ndarray
    power: float | None
    exposure: np.ndarray | None = None
    weight: np.ndarray | None = None
    event: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Rows":
        arrays = (each if each is None or np.isscalar(each) else each[rows] for each in self[1:])
        return Rows(self.X.iloc[rows], *arrays)

    def as_rates(self) -> tuple[np.ndarray, np.ndarray]:
        """The label and weight that the peers take. For survival, a censored time is negative."""
        if self.power is None:
            return (self.y + 1.0) * np.where(self.event, 1, -1), np.ones(len(self.y))
        exposure = np.ones(len(self.y)) if self.exposure is None else self.exposure
        return self.y / exposure, exposure * (1 if self.weight is None else self.weight)


def glm(rows: Rows) -> Predict:
    """Flags for levels and for numbers with few values, and for other numbers splines with five knots."""
    numbers = [name for name, cells in rows.X.select_dtypes("number").items() if cells.nunique() > 10]
    text = rows.X.columns.drop(numbers)
    curves = SplineTransformer(5, knots="quantile", extrapolation="constant", sparse_output=True)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=20), text),
        (make_pipeline(SimpleImputer(strategy="median"), curves), numbers),
        sparse_threshold=float(rows.power is not None),
    )
    if rows.power is None:
        from lifelines import CoxPHFitter

        table = pd.DataFrame(encoder.fit_transform(rows.X))
        table = table.loc[:, table.std() > 0.01].assign(time=rows.y, event=rows.event)
        cox = CoxPHFitter(penalizer=0.05).fit(table, "time", "event")
        return lambda X: cox.predict_log_partial_hazard(pd.DataFrame(encoder.transform(X))).to_numpy()
    rate, weight = rows.as_rates()
    unit = np.average(rate, weights=weight)
    model = TweedieRegressor(power=rows.power, link="log", alpha=1e-3, max_iter=300)
    model.fit(encoder.fit_transform(rows.X), rate / unit, weight)
    return lambda X: unit * model.predict(encoder.transform(X))


def xgboost(rows: Rows) -> Predict:
    from xgboost import XGBRegressor

    objective = {None: "survival:cox", 1: "count:poisson", 2: "reg:gamma"}.get(rows.power, "reg:tweedie")
    (X, y, weight), (X_val, y_val, weight_val) = _split(rows, rows.X)
    model = XGBRegressor(
        objective=objective,
        n_estimators=1000,
        learning_rate=0.1,
        early_stopping_rounds=_PATIENCE,
        enable_categorical=True,
        n_jobs=1,
        random_state=0,
    )
    validation = {"eval_set": [(X_val, y_val)], "sample_weight_eval_set": [weight_val]}
    return model.fit(X, y, sample_weight=weight, verbose=False, **validation).predict


def catboost(rows: Rows) -> Predict:
    from catboost import CatBoost, Pool

    text = list(rows.X.select_dtypes("category"))

    def as_text(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: X[name].astype(str).fillna("") for name in text})

    # Its scores start at 0, so the labels are divided by their mean. It has no gamma loss, and its Cox loss ranks far
    # worse than its model of the log of the time.
    power, (y, weight) = rows.power and min(rows.power, 1.99), rows.as_rates()
    loss = {None: "SurvivalAft", 1: "Poisson"}.get(power, f"Tweedie:variance_power={power}")
    unit = np.average(np.abs(y), weights=weight)

    def pool(X: pd.DataFrame, y: np.ndarray, weight: np.ndarray) -> Pool:
        if power is None:
            return Pool(X, np.stack([np.abs(y) / unit, np.where(y > 0, y / unit, -1)], 1), text)
        return Pool(X, y / unit, text, weight=weight)

    train, held = (pool(*side) for side in _split(rows, as_text(rows.X)))
    settings = {"thread_count": 1, "random_seed": 0, "verbose": 0, "allow_writing_files": False}
    model = CatBoost(settings | {"loss_function": loss})
    model.fit(train, eval_set=held, early_stopping_rounds=_PATIENCE)
    sign = -1 if power is None else 1
    return lambda X: unit * np.exp(sign * model.predict(as_text(X), "RawFormulaVal", thread_count=1))


def _split(rows: Rows, X: pd.DataFrame) -> list[tuple[pd.DataFrame, np.ndarray, np.ndarray]]:
    is_held, (y, weight) = np.random.default_rng(0).random(len(X)) < 0.15, rows.as_rates()
    return [(X[side], y[side], weight[side]) for side in (~is_held, is_held)]
