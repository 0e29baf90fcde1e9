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
from viashap.io.atomic import replacing
from viashap.kernels.runtime import kernel_threads
from viashap.model.base import Arrays, Model
from viashap.model.exact import ExactModel
from viashap.review.top_words import top_words
from viashap.settings import check_option, check_whole
from viashap.settings.backbones import LEARNED_BACKBONES
from viashap.settings.value_functions import Baseline
from viashap.tables.table import Table


class ExplainingEstimator(ViaShapEstimator):
    model_: Model

    def raw_score(self, X: Any) -> np.ndarray:
        """What the base and the values add up to, such as the log-odds or the log of a rate.

        Args:
            X: A table of shape (rows, features).

        Returns:
            An array of shape (rows,), or (rows, outputs) for three or more classes or for several targets.

        Examples:
            >>> model.raw_score(X).shape
            (500,)
        """
        model, table = self._read(X)
        with kernel_threads(self.n_jobs):
            scores = model.scores(table)
        return scores if model.loss.outputs > 1 else scores[:, 0]

    def explain(self, X: Any, reference: Any = None, groups: Any = None, *, spread: bool = False) -> Explanation:
        """Split each row's raw score into a base and one Shapley value for each column.

        The paper's networks take none of `reference`, `groups` and `spread`.

        Args:
            X: A table of shape (rows, features). A dict is one row.
            reference: What to measure from: one row, the mean over several, or the training `"population"`. The
                default is what `set_reference` chose, and else the baseline.
            groups: Maps a name to columns that count as one player, and so get one value.
            spread: Also give each value's standard deviation across the members of the ensemble, which says how sure
                it is. It is no standard error: a scorecard's values move by about three spreads in a fit on new rows.

        Returns:
            An explanation whose `values` have shape (rows, features), with a last axis for several outputs.

        Examples:
            >>> e = model.explain(X)
            >>> e.values.shape
            (500, 3)
            >>> np.allclose(e.base_values + e.values.sum(1), model.raw_score(X), atol=1e-4)
            True
            >>> model.explain(X, reference="population", groups={"money": ["debt", "home"]}).feature_names
            ['age', 'money']
            >>> model.explain(X, spread=True).spread.shape
            (500, 3)
        """
        check_option(spread, (True, False), "spread")
        return Explanation(**self._explain(X, reference, groups, spread=spread))

    def explain_interactions(self, X: Any, reference: Any = None, groups: Any = None) -> Interactions:
        """Split each Shapley value among the pairs that its column is in. The paper's networks cannot.

        Args:
            X: A table of shape (rows, features).
            reference: As in `explain`.
            groups: As in `explain`.

        Returns:
            Interactions whose `values` have shape (rows, features, features), with a last axis for several outputs.

        Examples:
            >>> model.explain_interactions(X).values.shape
            (500, 3, 3)
        """
        return Interactions(**self._explain(X, reference, groups, pairwise=True))

    def set_reference(self, reference: Any) -> Self:
        """Choose what `explain`, `audit`, the report, the exports and the command line measure from.

        `save` keeps the choice, so any rows are then in the model's file. An explicit `reference=` still wins, and a
        later `fit` starts afresh.

        Args:
            reference: A table of shape (rows, features), `"population"`, or None for the baseline again.

        Returns:
            This model, which is changed in place.

        Examples:
            >>> model.set_reference(X[:50]).explain(X).base_name
            'the mean of 50 reference rows'
        """
        check_is_fitted(self)
        self.model_ = (
            self.model_.measured_from(None) if reference is None else with_reference(self.model_, reference)[0]
        )
        return self

    def top_words(self, column: str | int, top: int = 20) -> pd.DataFrame:
        """The words that move the score most through a column of free text, the strongest first.

        Args:
            column: The name or position of a column that was read as free text.
            top: The most words to give.

        Returns:
            A table with each `word`, about how many training `rows` had it, and its `effect`. That is what it adds to
                the raw score, on average, in a text of the usual length. Several outputs each have a column of effects.

        Examples:
            >>> states = np.where(X.debt > 0.5, "maxed", "clear")
            >>> notes = pd.DataFrame({"note": [f"card {number} is {state}" for number, state in enumerate(states)]})
            >>> words = model.set_params(text_features=["note"]).fit(notes, y).top_words("note", top=2)
            >>> sorted(words.word), words.columns.tolist()
            (['clear', 'maxed'], ['word', 'rows', 'effect'])
        """
        check_is_fitted(self)
        return top_words(self.model_, column, check_whole(top, "top"))

    def audit(
        self, X: Any, *, max_coalitions: int | None = None, tolerance: float = TOLERANCE, random_state: int | None = 0
    ) -> Audit:
        """Compare the values of `explain(X)` with the true Shapley values, found from the model's scores alone.

        The truth is exact if all 2ⁿ coalitions fit in `max_coalitions`, and otherwise KernelSHAP samples them. Against
        the population, or many reference rows, it samples those too.

        Args:
            X: A table of shape (rows, features). A hundred rows are usually enough.
            max_coalitions: The most for a row. None allows 32,768: fewer for a marginal model, which scores each
                against all its background rows, and more for wide tables.
            tolerance: Sampling stops when its largest standard error is within this share of the range of a row's
                values.
            random_state: The seed of the sampling.

        Returns:
            The audit. Print it for the verdict.

        Examples:
            >>> audit = model.audit(X[:20])
            >>> audit.passed, audit.method
            (True, 'enumeration')
        """
        with kernel_threads(self.n_jobs):
            return audit_model(*self._read(X), max_coalitions, tolerance=tolerance, random_state=random_state)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write one graph from raw columns to the raw `score` and the `values`. Running it takes onnxruntime alone.

        Each column is an input of its own name and of shape (rows,): float64 with NaN for missing, or text with `""`
        for missing. A date is its seconds since 1970. A model that was fitted with an exposure takes that too, and
        also gives the `prediction`.

        Args:
            path: The file to write.

        Examples:
            >>> from onnxruntime import InferenceSession
            >>> model.to_onnx("model.onnx")
            >>> cells = {"age": X.age.to_numpy(float), "debt": X.debt.to_numpy(), "home": X.home.to_numpy(object)}
            >>> score, values = InferenceSession("model.onnx").run(["score", "values"], cells)
            >>> score.shape, values.shape
            ((500,), (500, 3))
        """
        check_is_fitted(self)
        if not all(map(find_spec, ("onnx", "onnxscript"))):
            raise ImportError("ONNX export needs more packages: pip install 'viashap[onnx]'.")
        from viashap.export.onnx import serialised

        with replacing(path) as draft:
            draft.write_bytes(serialised(self.model_))

    @property
    def baseline_(self) -> pd.DataFrame:
        """The row in which every column is absent, of shape (1, features).

        Mix its cells into a row to get a coalition's worth.
        """
        check_is_fitted(self)
        if not isinstance(self.model_.value_function, Baseline):
            raise AttributeError("Only the baseline value function has baseline_. A marginal model has background_.")
        return self._as_given(self.model_.encoder.baseline())

    @property
    def background_(self) -> pd.DataFrame:
        """The training rows (rows, features) that a marginal model averages over. Its file holds them too."""
        check_is_fitted(self)
        if self.model_.background is None:
            raise AttributeError("Only a model fitted with value_function='marginal' has background_.")
        rows = self.model_.encoder.write(self.model_.background)
        return self._as_given(pd.DataFrame(dict(rows) | self.model_.background_texts))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's mean absolute value, over a sample of the training rows and over the outputs: (features,)."""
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
            model, table = self._read(X)
            return explanation_fields(model, table, reference, groups, **wanted)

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
