"""Each row's change of score from one model to another, split exactly among the columns."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.tabular import TabularEstimator
from viashap.evaluation.focus import Focus
from viashap.evaluation.outcomes import Outcomes
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import one_output
from viashap.model.base import POPULATION
from viashap.model.exact import ExactModel
from viashap.monitoring.differences import SWAPPED_IN, SWAPPED_OUT, Differences
from viashap.notices import InputError, UnseenCellsWarning
from viashap.tables.selection import some
from viashap.tables.table import Table, as_table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Explanation):
    """An explanation of the new model's raw score less the old one's. `compare` makes it.

    Its base is the change of the models' bases, which every row shares. Its features are the new model's columns, and
    then those that only the old one reads.

    Attributes:
        cutoff: The one that was given to `compare`, or None.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapClassifier
        >>> from viashap.monitoring import compare
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> old = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "bp"]], y > 200)
        >>> new = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "s5"]], y > 200)
        >>> e = compare(old, new, X, cutoff=0.3)
    """

    cutoff: float | None
    _decisions: pd.DataFrame

    def __getitem__(self, rows: Any) -> Self:
        taken = super().__getitem__(rows)
        positions = np.atleast_1d(np.arange(len(self))[np.asarray(rows) if isinstance(rows, pd.Series) else rows])
        return replace(taken, _decisions=self._decisions.iloc[positions])

    def decisions(self) -> pd.DataFrame:
        """What each model makes of each row.

        Returns:
            A table with the rows' index, and the columns `old_prediction`, `new_prediction`, `old_reason` and
                `new_reason`. A reason is the column with the largest value. With a cutoff, it is the one that pushes
                hardest toward a decline, and the table adds `old_approved`, `new_approved` and `swap`. That is `"in"`
                for a row that only the new model approves, `"out"` for one that only the old one does, and else `""`.

        Examples:
            >>> sorted(e.decisions().swap.unique())
            ['', 'in', 'out']
        """
        return self._decisions.copy()

    def summary(self) -> Differences:
        """Sum the rows up. The summaries of a table's parts can be added with `+`.

        Returns:
            The differences. Print them, or write their page.

        Examples:
            >>> e.summary().swaps.index.tolist()
            ['approved by both', 'swapped in', 'swapped out', 'declined by both']
        """
        return Differences.of(self.with_row_axis(), self._decisions, self.cutoff)


def compare(
    old: TabularEstimator,
    new: TabularEstimator,
    X: Any,
    cutoff: float | None = None,
    *,
    good: Any = None,
    output: Any = None,
    reference: Any = None,
) -> Comparison:
    """Explain the new model's raw score less the old one's, row by row.

    Args:
        old: A fitted model of a table.
        new: Another, of the same classes or targets and in the same unit. It may read other columns.
        X: A table of shape (rows, features), with the columns of both.
        cutoff: A row is approved if its probability of the bad class, or else its prediction for a unit of exposure, is
            at most this.
        good: Of two classes, the good one. A cutoff needs it, or else `output`, unless the labels are 0 and 1,
            booleans, or no and yes.
        output: The class or target that the decisions are on. Of three or more classes, the default is each row's
            predicted one, and of several targets it is the first.
        reference: Rows from which to measure both models' values, with the columns of both. By default each model
            measures from its own reference, or from its population if the two references are of unlike kinds.

    Returns:
        An explanation of the difference, which also offers `decisions` and `summary`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapRegressor
        >>> from viashap.monitoring import compare
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> old = ViaShapRegressor("scorecard", random_state=0).fit(X[["bmi", "bp"]], y)
        >>> new = ViaShapRegressor("scorecard", random_state=0).fit(X[["bmi", "s5"]], y)
        >>> compare(old, new, X).feature_names
        ['bmi', 's5', 'bp']
    """
    _check_alike(old, new)
    loss = new.model_.loss
    focus = Focus.of(new.model_, output, good, decides=cutoff is not None)
    if cutoff is not None:
        cutoff = focus.checked_cutoff(cutoff, loss.has_classes)
    table = as_table(X)
    before = old.explain(table)
    after = new.explain(table)
    with warnings.catch_warnings(action="ignore", category=UnseenCellsWarning):  # `explain` has told of them.
        old_verdicts = _Verdicts.of(old, table, before, focus, cutoff)
        new_verdicts = _Verdicts.of(new, table, after, focus, cutoff)
        # Values from unlike references differ even where the scores do not, which would be blamed on the columns.
        is_unlike = old.model_.base_name != new.model_.base_name
        if reference is None and is_unlike and _has_population(old) and _has_population(new):
            reference = POPULATION
        if reference is not None:
            before = old.explain(table, reference=reference)
            after = new.explain(table, reference=reference)
    decisions = _decisions(old_verdicts, new_verdicts).set_axis(after.index)
    return _difference(before, after, decisions, cutoff)


@dataclass(frozen=True)
class _Verdicts:
    """One model's, for each row."""

    prediction: np.ndarray
    reason: np.ndarray
    is_approved: np.ndarray | None

    @classmethod
    def of(
        cls, model: TabularEstimator, table: Table, explanation: Explanation, focus: Focus, cutoff: float | None
    ) -> Self:
        position = focus.positions[0]
        outcomes = Outcomes(model.model_.loss, None, chosen=[position])
        has_many_classes = model.model_.loss.is_centred and focus.output is None
        chosen = one_output(explanation, None if has_many_classes else outcomes.labels[position])
        prediction = chosen.labels
        if not has_many_classes:
            # The sum of the values could differ from the score in its last digit, and so cross a cutoff.
            prediction = outcomes.of_scores(model.raw_score(table)).each[0].predicted
        strength = np.abs(chosen.values) if cutoff is None else chosen.values
        names = np.array(explanation.feature_names, dtype=object)
        reason = np.where(strength.max(1) > 0, names[strength.argmax(1)], "")
        return cls(prediction, reason, None if cutoff is None else prediction <= cutoff)


def _decisions(old: _Verdicts, new: _Verdicts) -> pd.DataFrame:
    columns = {
        "old_prediction": old.prediction,
        "new_prediction": new.prediction,
        "old_reason": old.reason,
        "new_reason": new.reason,
    }
    if old.is_approved is not None and new.is_approved is not None:
        columns["old_approved"] = old.is_approved
        columns["new_approved"] = new.is_approved
        swapped = np.where(new.is_approved, SWAPPED_IN, SWAPPED_OUT)
        columns["swap"] = np.where(old.is_approved == new.is_approved, "", swapped)
    return pd.DataFrame(columns)


def _difference(before: Explanation, after: Explanation, decisions: pd.DataFrame, cutoff: float | None) -> Comparison:
    """A column that a model does not read has the value 0 in it."""
    known = set(after.feature_names)
    dropped = [position for position, name in enumerate(before.feature_names) if name not in known]
    names = after.feature_names + [before.feature_names[position] for position in dropped]
    values = np.concatenate([after.values, np.zeros_like(before.values[:, dropped])], axis=1)
    values[:, pd.Index(names).get_indexer(before.feature_names)] -= before.values
    assert before.feature_kinds is not None
    assert after.feature_kinds is not None
    is_alike = before.base_name == after.base_name
    return Comparison(
        values=values,
        base_values=after.base_values - before.base_values,
        data=np.concatenate([after.data, before.data[:, dropped]], axis=1) if dropped else after.data,
        feature_names=names,
        feature_kinds=after.feature_kinds + [before.feature_kinds[position] for position in dropped],
        index=after.index,
        output_names=after.output_names,
        classes=after.classes,
        unit=after.unit,
        base_name=after.base_name if is_alike else f"{after.base_name} less {before.base_name}",
        typed_columns=before.typed_columns | after.typed_columns,
        is_change=True,
        cutoff=cutoff,
        _decisions=decisions,
    )


def _check_alike(old: TabularEstimator, new: TabularEstimator) -> None:
    for name, model in (("old", old), ("new", new)):
        if not isinstance(model, TabularEstimator):
            raise TypeError(
                f"{name} must be a viashap model of a table, not a {type(model).__name__}. To judge another kind of "
                "model, pass it to write_report as the challenger."
            )
        check_is_fitted(model)
    before = old.model_.loss
    after = new.model_.loss
    units = before.description["unit"], after.description["unit"]
    if units[0] != units[1]:
        raise InputError(f"The old model scores in {units[0]} and the new one in {units[1]}, which have no difference.")
    if before.has_classes:
        labels = before.description["classes"]
        is_alike = [after.number_of(label) for label in labels] == list(range(len(after.description["classes"])))
    else:  # One target may have been renamed, but several must come in one order.
        labels = before.output_names
        is_alike = before.outputs == after.outputs == 1 or labels == after.output_names
    if not is_alike:
        theirs = after.description["classes"] or after.output_names
        raise InputError(f"The old model predicts {some(labels)}, and the new one {some(theirs)}. They must agree.")


def _has_population(model: TabularEstimator) -> bool:
    return isinstance(model.model_, ExactModel) and model.model_.population is not None
