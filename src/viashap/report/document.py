"""From a model and a table to the page."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.tabular import TabularEstimator
from viashap.evaluation.focus import Focus
from viashap.evaluation.outcomes import Outcomes
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import each_output, quantity_of_all
from viashap.explanation.wording import count_text
from viashap.io.atomic import replacing
from viashap.model.base import Model
from viashap.model.exact import ExactModel, ScorecardModel
from viashap.notices import UnseenCellsWarning
from viashap.report import sections
from viashap.report.arguments import named_columns, read_exposure, read_subjects, read_weights
from viashap.report.bins import segments
from viashap.report.challenger import challenger_facts, challenger_predictions
from viashap.report.contrary_reasons import contrary_section
from viashap.report.decisions import cutoff_section
from viashap.report.fairness import Groups
from viashap.report.fairness_section import fairness_section
from viashap.report.fingerprints import data_fingerprint, groups_fingerprint, model_fingerprint
from viashap.report.page import Section, render, written_now
from viashap.report.performance import challenger_section, performance_section, segment_section
from viashap.report.points import card_of, points_section
from viashap.report.privacy import printable
from viashap.report.record import edits_section, record_section
from viashap.report.subject import Subject
from viashap.tables.table import Table, as_table

_AUDITED_ROWS = 30  # Each costs thousands of scores, and a fault in the values shows in nearly every row.


def write_report(
    model: TabularEstimator,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    segment: Any = None,
    compare: Any = None,
    output: Any = None,
    protected: Any = None,
    cutoff: float | None = None,
    challenger: Any = None,
    exposure: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    good: Any = None,
) -> None:
    """Write a validation report as one HTML file, which is complete or absent.

    Args:
        model: A fitted model of a table.
        X: Rows that the model has not seen, of shape (rows, features). It may hold more columns.
        y: Their target, as `fit` takes it. With None there is no performance or calibration.
        path: The file to write.
        segment: A column by which to split the performance: its name in `X`, or its cells (rows,). The model need not
            read it.
        compare: A second table, such as a later month, whose drift from `X` is shown.
        output: One class or target to report on, which counts as the bad one. Of two classes, the default is the one
            that is not `good`, or else `classes_[1]`. Otherwise it is all.
        protected: A column, given as `segment` is, whose groups are compared for fairness. A list of names gives
            several.
        cutoff: A row is approved if its probability of `output`, or else its `predict(X)`, is at most this.
        challenger: Another fitted model, with `predict_proba` or `predict`, or else its predictions (rows,) or
            (rows, outputs). Under a log link it predicts the rate, and for survival a risk that is higher for an
            earlier event.
        exposure: Under a log link, how long each row was at risk: a name in `X`, or the cells (rows,). By default it is
            the column of `X` that has the name which the exposure had in `fit`.
        sample_weight: How much each row counts: a name in `X`, or the cells (rows,). Rows of weight 0 are left out.
        groups: Each row's subject, such as a customer, given as `segment` is. The intervals count a subject's rows
            together. By default it is the column of `X` by which the fit held subjects out, if there is one.
        good: Of two classes, the good outcome. Approvals and points need it, or else `output`, unless the labels are
            0 and 1, booleans, or no and yes.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapClassifier
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> from viashap.report import write_report
        >>> model = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "bp"]][:300], y[:300] > 200)
        >>> write_report(model, X[300:], y[300:] > 200, "report.html", protected="sex", cutoff=0.3)
    """
    if not isinstance(model, TabularEstimator):
        raise TypeError(f"A report needs a viashap model of a table, not a {type(model).__name__}.")
    check_is_fitted(model)
    loss = model.model_.loss
    # The draft is opened first, so that a bad path is refused before the work.
    with replacing(path) as draft:
        table = as_table(X)
        segment_columns = named_columns(table, segment, "segment")
        protected_columns = named_columns(table, protected, "protected")
        focus = Focus.of(model.model_, output, good, decides=cutoff is not None or bool(protected_columns))
        if cutoff is not None:
            cutoff = focus.checked_cutoff(cutoff, loss.has_classes)
        outcomes = Outcomes(
            loss,
            observed=None if y is None else loss.read(y, table.n_rows),
            exposure=read_exposure(table, exposure, loss, has_outcomes=y is not None),
            weight=read_weights(table, sample_weight),
            chosen=focus.positions,
            subject=read_subjects(table, groups, model.model_.record),
        )
        counted = np.arange(table.n_rows) if outcomes.weight is None else np.flatnonzero(outcomes.weight)
        aligned = model._read(table)[1]
        rival = None if challenger is None else challenger_predictions(challenger, X, table, model.model_)[counted]
        subject = _subject(model, aligned, counted, focus, outcomes.take(counted), rival)
        aligned = aligned.take(counted)
        parts = {name: segments(name, cells[counted]) for name, cells in segment_columns.items()}
        protected_groups = {
            name: Groups(
                segments(name, cells[counted], names_small_groups=True), subject.weight, subject.outcomes.subject
            )
            for name, cells in protected_columns.items()
        }
        second = None if compare is None else _explain_second(model, compare)

        body = [record_section(model), sections.data_section(subject, model.model_.encoder)]
        body += _as_reviewed(model.model_, aligned, subject, focus.good, cutoff)
        body.append(performance_section(subject))
        if subject.challenger is not None:
            body.append(challenger_section(subject, subject.challenger, challenger_facts(challenger)))
        if cutoff is not None:
            body.append(cutoff_section(subject, cutoff))
        body += [fairness_section(subject, name, each, cutoff) for name, each in protected_groups.items()]
        body += [segment_section(subject, name, each) for name, each in parts.items()]
        if second is not None:
            body.append(sections.drift_section(subject, second))
        body += [sections.importance_section(subject), sections.effects_section(subject)]
        body += [_audit_section(model, aligned, subject), sections.examples_section(subject)]

        fingerprints = _fingerprints(model.model_, subject, protected_groups, second)
        page = render("report.html", "Model report", _facts(model, subject), body, fingerprints=fingerprints)
        draft.write_text(page, encoding="utf-8", errors="replace")


def _subject(
    model: TabularEstimator,
    table: Table,
    counted: np.ndarray,
    focus: Focus,
    outcomes: Outcomes,
    rival: np.ndarray | None,
) -> Subject:
    """Of the `counted` rows of an aligned table. All its rows are read, so that an error names the user's own row."""
    explanation = model.explain(table)[counted]
    with _warned_already():  # The sum of the values could differ in its last digit, and so cross a cutoff.
        scores = model.raw_score(table)[counted]
    return Subject(
        explanation=explanation,
        printable=printable(explanation, model.model_.encoder, row_numbers=counted + 1),
        output=focus.output,
        outcomes=outcomes,
        model=outcomes.of_scores(scores),
        challenger=None if rival is None else outcomes.of_predictions(rival),
    )


def _fingerprints(
    model: Model, subject: Subject, groups: dict[str, Groups], second: Explanation | None
) -> dict[str, str]:
    outcomes = subject.outcomes
    found = {"Model": model_fingerprint(model)}
    found["Data"] = data_fingerprint(
        subject.explanation, y=outcomes.observed, exposure=outcomes.exposure, weight=outcomes.weight
    )
    for name, each in groups.items():
        found[f"Groups of {name}"] = groups_fingerprint(each.rows)
    if second is not None:
        found["Second table"] = data_fingerprint(second)
    return found


def _explain_second(model: TabularEstimator, compare: Any) -> Explanation:
    try:
        return model.explain(compare)
    except ValueError as error:
        raise ValueError(f"In the table to compare: {error}") from None


@contextmanager
def _warned_already() -> Iterator[None]:
    """`explain` has told of unseen cells, in all the rows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UnseenCellsWarning)
        yield


def _as_reviewed(model: Model, table: Table, subject: Subject, good: Any, cutoff: float | None) -> Iterator[Section]:
    """The sections that only a scorecard, or an edited model, has."""
    if isinstance(model, ScorecardModel):
        card = card_of(model, good)
        yield points_section(card, subject)
        if card.good is not None and model.counts is not None:
            yield contrary_section(card, table, subject, cutoff)
    if isinstance(model, ExactModel) and model.edits:
        with _warned_already():
            section = edits_section(model, table, subject)
        yield section


def _audit_section(model: TabularEstimator, table: Table, subject: Subject) -> Section:
    rows = np.sort(np.random.default_rng(0).permutation(table.n_rows)[:_AUDITED_ROWS])
    with _warned_already():
        audit = model.audit(Table(table.take(rows).columns, table.names, len(rows), subject.printable.index[rows]))
    return sections.audit_section(audit)


def _facts(model: TabularEstimator, subject: Subject) -> dict[str, str]:
    explanation = subject.explanation
    asked = None if subject.output is None else each_output(explanation, subject.output)[0].quantity
    data = f"{count_text(len(explanation), 'row')} of {count_text(len(explanation.feature_names), 'column')}"
    if subject.outcomes.subject is not None:
        data += f", from {count_text(len(np.unique(subject.outcomes.subject)), 'subject')}"
    if subject.outcomes.weight is not None:
        data += ", with weights. Counts of rows are plain, and all rates and measures are weighted."
    return {
        "Model": f"{type(model).__name__}, with the {model.model_.backbone.name} backbone",
        "Score": f"{asked or quantity_of_all(explanation)}: a base plus one contribution for each column",
        "Base": f"the score of {explanation.base_name}",
        "Data": data,
        "Written": written_now(),
    }
