"""A fitted model of any library as a black box that scores mixtures of rows.

A mixture is an integer array (N, columns) that names, for each cell, the row that it comes from: the reference rows
are numbered first, then the rows of the tables. So a model gets its cells in the types that it was fitted on.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from viashap.model.base import Model
from viashap.settings.value_functions import Conditional
from viashap.tables.encoder import Encoder
from viashap.tables.table import Table, as_table

ScoreMixtures = Callable[[np.ndarray], np.ndarray]  # to raw scores (N, O)

_POPULATION_ROWS = 256  # they are stratified in each column, so that few stand for it well
_LEAST_PROBABILITY = 1e-7  # a forest gives exact zeros, whose log-odds are infinite


class OwnModel:
    """One of our models, in its own game."""

    def __init__(self, model: Model) -> None:
        if isinstance(model.value_function, Conditional):
            raise ValueError("FastShap cannot play a conditional game. Pass reference rows to explain this model by.")
        self.model = model
        self.description = model.loss.description
        self.encoder = model.encoder
        if model.is_on_population:
            self.reference = model.draw_references(_POPULATION_ROWS, np.random.default_rng(0))
        else:
            self.reference = model.encode(model.reference_numbers)

    def mixer(self, *tables: Table) -> ScoreMixtures:
        pool = np.concatenate([self.reference, *(self.encoder.encode(table, self.model.encode) for table in tables)])
        return lambda sources: self.model.raw_scores(np.take_along_axis(pool, sources[:, self.model.owners], 0))


class OtherModel:
    """An estimator, or a function of a table, in the marginal game of `reference` or of one typical row."""

    def __init__(self, model: Any, X: Any, reference: Any) -> None:
        if not any(hasattr(model, name) for name in ("decision_function", "predict_proba", "predict", "__call__")):
            raise TypeError(f"model must be a fitted estimator, or a function from a table to scores, not {model!r}.")
        table = as_table(X)
        self.model = model
        # Another library's model may well use a row number, so none is left out.
        self.encoder = Encoder.fit(table, np.ones(table.n_rows), quantities=range(len(table.columns)))
        self.labels = X.columns if isinstance(X, pd.DataFrame) else table.names
        self.reference = _typical_row(_frame(table)) if reference is None else _frame(self.encoder.align(reference))
        self.description = self._describe(self._score(self.reference).shape[1])

    def mixer(self, *tables: Table) -> ScoreMixtures:
        pool = pd.concat([self.reference, *map(_frame, tables)])
        columns = [cells.array for _, cells in pool.items()]
        return lambda sources: self._score(
            pd.DataFrame({i: cells.take(sources[:, i]) for i, cells in enumerate(columns)})
        )

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        X = frame.to_numpy() if self.labels is None else frame.set_axis(self.labels, axis=1)
        if hasattr(self.model, "decision_function"):
            scores = self.model.decision_function(X)
        elif hasattr(self.model, "predict_proba"):
            logs = np.log(np.asarray(self.model.predict_proba(X), dtype=float).clip(min=_LEAST_PROBABILITY))
            scores = logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs - logs.mean(1, keepdims=True)
        else:
            scores = getattr(self.model, "predict", self.model)(X)
        scores = np.asarray(scores, dtype=float)
        if scores.shape[:1] != (len(frame),) or scores.ndim > 2 or not np.isfinite(scores).all():
            raise ValueError(
                f"The model must give finite scores, (rows,) or (rows, outputs). For {len(frame)} rows it gave "
                f"shape {scores.shape}, with {np.count_nonzero(~np.isfinite(scores))} not finite."
            )
        return scores.reshape(len(frame), -1)

    def _describe(self, outputs: int) -> dict[str, Any]:
        classes = np.asarray(getattr(self.model, "classes_", [])).tolist()
        if len(classes) != max(2, outputs):
            names = ["output"] if outputs == 1 else [f"output {i}" for i in range(outputs)]
            return {"output_names": names, "unit": "target units"}
        # Another library's decision function need not be in log-odds.
        is_margin = hasattr(self.model, "decision_function") and not hasattr(self.model, "explain_interactions")
        unit = "raw score" if is_margin else "log-odds" if outputs == 1 else "logits"
        return {"output_names": classes[-outputs:], "unit": unit, "classes": classes}


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(table.columns)))


def _typical_row(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean of each column of numbers, and the commonest cell of any other."""
    return pd.DataFrame(
        {
            name: cells.mean() if cells.dtype.kind in "fiu" else cells.mode(dropna=False).array[:1]
            for name, cells in frame.items()
        },
        index=[0],
    )
