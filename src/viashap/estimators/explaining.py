"""What every fitted estimator of tables does: score, explain, audit, export, and open from a file."""

import os
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.base import ViaShapEstimator
from viashap.explanation.audit import TOLERANCE, Audit
from viashap.explanation.auditing import audit_model
from viashap.explanation.explaining import explanation_fields, with_reference
from viashap.explanation.explanation import Explanation
from viashap.explanation.interactions import Interactions
from viashap.explanation.top_words import top_words
from viashap.files import replacing
from viashap.kernels.runtime import kernel_threads
from viashap.model.base import Arrays, Model
from viashap.model.exact import ExactModel
from viashap.settings import check_option, check_whole
from viashap.settings.backbones import LEARNED_BACKBONES
from viashap.settings.value_functions import Baseline
from viashap.tables.table import Table


class ExplainingEstimator(ViaShapEstimator):
    model_: Model

    def raw_score(self, X: Any) -> np.ndarray:
        """What the base and the values add up to: (rows,), or (rows, outputs) for several classes or targets."""
        model, table = self._read(X)
        with kernel_threads(self.n_jobs):
            scores = model.scores(table)
        return scores if model.loss.outputs > 1 else scores[:, 0]

    def explain(self, X: Any, reference: Any = None, groups: Any = None, *, spread: bool = False) -> Explanation:
        """Each row's raw score, split into a base and one Shapley value a column. A dict is one row.

        The exact backbone can measure from any `reference` row, from the mean over several, or from the training
        `"population"`. It can treat the columns of each entry of `groups` as one player.
        """
        check_option(spread, (True, False), "spread")
        return Explanation(**self._explain(X, reference, groups, spread=spread))

    def explain_interactions(self, X: Any, reference: Any = None, groups: Any = None) -> Interactions:
        """Pairwise Shapley interaction values, for the exact backbone. The arguments are those of `explain`."""
        return Interactions(**self._explain(X, reference, groups, pairwise=True))

    def set_reference(self, reference: Any) -> Self:
        """Measure from these rows, from `"population"`, or with None from the baseline again.

        `explain`, `audit`, the report, the exports and the command line follow it, and `save` keeps it: rows are then
        in the model's file. An explicit `reference=` still wins, and a later `fit` starts afresh.
        """
        check_is_fitted(self)
        self.model_ = (
            self.model_.measured_from(None) if reference is None else with_reference(self.model_, reference)[0]
        )
        return self

    def top_words(self, column: str | int, top: int = 20) -> pd.DataFrame:
        """The words that move the score most through a column of free text, the strongest first.

        The table has each `word`, about how many training `rows` had it, and its `effect`: what it adds to the raw
        score, on average, in a text of the usual length. With several outputs, each has its own column of effects.
        """
        check_is_fitted(self)
        return top_words(self.model_, column, check_whole(top, "top"))

    def audit(
        self, X: Any, *, max_coalitions: int | None = None, tolerance: float = TOLERANCE, random_state: int | None = 0
    ) -> Audit:
        """Compare the values of `explain(X)` with the true Shapley values, found from the model's scores alone.

        The truth is exact if all 2ⁿ coalitions fit in `max_coalitions`. Otherwise KernelSHAP samples them, until its
        largest standard error is within `tolerance` of the range of a row's values. None allows 32,768 coalitions a
        row: fewer for a marginal model, which scores each against all its background rows, and more for wide tables.
        Against the population, or many reference rows, it samples those too. A hundred rows are usually enough.
        """
        with kernel_threads(self.n_jobs):
            return audit_model(*self._read(X), max_coalitions, tolerance=tolerance, random_state=random_state)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write one graph from raw columns to the raw `score` and the `values`, for any number of rows.

        Each column is an input of its own name and of shape (rows,): float64 with NaN for missing, or text with ""
        for missing. A date is its seconds since 1970. Running the graph takes onnxruntime alone.
        """
        check_is_fitted(self)
        if not all(map(find_spec, ("onnx", "onnxscript"))):
            raise ImportError("ONNX export needs more packages: pip install 'viashap[onnx]'.")
        from viashap.export.onnx import serialised

        with replacing(path) as draft:
            draft.write_bytes(serialised(self.model_))

    @property
    def baseline_(self) -> pd.DataFrame:
        """The row in which every column is absent. Mix its cells into a row to get a coalition's worth."""
        check_is_fitted(self)
        if not isinstance(self.model_.value_function, Baseline):
            raise AttributeError("Only the baseline value function has baseline_. A marginal model has background_.")
        return self._as_given(self.model_.encoder.baseline())

    @property
    def background_(self) -> pd.DataFrame:
        """The training rows that a marginal model averages over. Its file holds them too."""
        check_is_fitted(self)
        if self.model_.background is None:
            raise AttributeError("Only a model fitted with value_function='marginal' has background_.")
        rows = self.model_.encoder.write(self.model_.background)
        return self._as_given(pd.DataFrame(dict(rows) | self.model_.background_texts))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's mean absolute value over a sample of the training rows, and over the outputs."""
        check_is_fitted(self)
        if self.model_.importances is None:
            raise AttributeError("A model from a file of format 1 has no feature_importances_. Fit it again.")
        return (self.model_.importances * self.model_.scale).mean(1)

    def _read(self, X: Any) -> tuple[Model, Table]:
        """The model on its device, and the table with its columns."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        return self.model_.on(self.device), self.model_.encoder.align(X, type(self).__name__)

    def _explain(self, X: Any, reference: Any, groups: Any, **wanted: bool) -> dict[str, Any]:
        with kernel_threads(self.n_jobs):
            return explanation_fields(*self._read(X), reference, groups, **wanted)

    def _as_given(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.model_.encoder.has_names else frame.set_axis(range(frame.shape[1]), axis=1)

    def _to_file(self) -> tuple[dict[str, Any], Arrays]:
        return self.model_.to_file()

    def _from_file(self, state: dict[str, Any], arrays: Arrays) -> None:
        if not isinstance(state["backbone"], LEARNED_BACKBONES):
            model: Model = ExactModel.from_file(state, arrays)
        else:
            from viashap.neural.model import LearnedModel

            model = LearnedModel.from_file(state, arrays)
        # Compile now: a web server forks after loading, and a child must not inherit a lock on half-done work.
        with kernel_threads(1):
            x = model.encode(model.encoder.absent)
            model.raw_scores(x)
            model.value_step(None, pairwise=False)(x)
            _ = model.base, model.loss.description  # a file can hold anything, and must fail here if at all
        self.__dict__.update(fitted_attributes(model))


def fitted_attributes(model: Model) -> dict[str, Any]:
    fitted: dict[str, Any] = {"model_": model, "n_features_in_": len(model.encoder.names)}
    if model.encoder.has_names:
        fitted["feature_names_in_"] = np.array(model.encoder.names, dtype=object)
    return fitted | ({} if model.loss.classes is None else {"classes_": model.loss.classes})
