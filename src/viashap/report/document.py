"""From a model and a table to the page."""

import datetime as dt
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.tabular import TabularEstimator
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import each_output, quantity_of_all
from viashap.explanation.wording import count_text
from viashap.io.atomic import replacing
from viashap.model.base import Model
from viashap.model.exact import ExactModel
from viashap.notices import UnseenCellsWarning
from viashap.report import sections
from viashap.report.arguments import checked_cutoff, named_columns, read_exposure
from viashap.report.bins import segments
from viashap.report.challenger import challenger_facts, challenger_predictions
from viashap.report.decisions import cutoff_section
from viashap.report.fairness_section import fairness_section
from viashap.report.fingerprints import data_fingerprint, groups_fingerprint, model_fingerprint
from viashap.report.page import Section, render
from viashap.report.performance import challenger_section, performance_section, segment_section
from viashap.report.points import points_section
from viashap.report.record import edits_section, record_section
from viashap.report.subject import Outcomes, Subject
from viashap.review.card_tables import is_scorecard
from viashap.tables.table import Table, as_table

_AUDITED_ROWS = 30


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
        output: One class or target to report on. By default `classes_[1]` of two classes, and otherwise all.
        protected: A column, given as `segment` is, whose groups are compared for fairness. A list of names gives
            several.
        cutoff: A row is approved if its probability of `output`, or else its `predict(X)`, is at most this.
        challenger: Another fitted model, with `predict_proba` or `predict`, or else its predictions (rows,) or
            (rows, outputs). Under a log link it predicts the rate, and for survival a risk that is higher for an
            earlier event.
        exposure: Under a log link, how long each row was at risk: a name in `X`, or the cells (rows,). By default it is
            the column of `X` that has the name which the exposure had in `fit`.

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
    # The draft is opened first, so that a bad path is refused before the work.
    with replacing(path) as draft:
        table = as_table(X)
        parts, groups = _grouped(table, segment, "segment"), _grouped(table, protected, "protected")
        exposure = read_exposure(table, exposure, model.model_.loss, y is not None)
        aligned = model.model_.encoder.align(table)
        explanation = model.explain(aligned)
        outcomes = Outcomes.read(model.model_.loss, explanation, y, exposure, output)
        if cutoff is not None:
            cutoff = checked_cutoff(cutoff, bool(explanation.classes), len(outcomes.chosen))
        rival = None if challenger is None else challenger_predictions(challenger, X, table, model.model_)
        with _warned_already():  # the sum of the values could differ in its last digit, and so cross a cutoff
            own = outcomes.of_scores(model.raw_score(aligned).reshape(table.n_rows, -1))
        subject = Subject(explanation, output, outcomes, own, None if rival is None else outcomes.of_predictions(rival))
        second = None if compare is None else _explain_second(model, compare)

        body = [record_section(model), sections.data_section(subject), *_as_reviewed(model.model_, aligned, subject)]
        body.append(performance_section(subject))
        if subject.challenger is not None:
            body.append(challenger_section(subject, subject.challenger, challenger_facts(challenger)))
        body += [] if cutoff is None else [cutoff_section(subject, cutoff)]
        body += [fairness_section(subject, name, each, cutoff) for name, each in groups.items()]
        body += [segment_section(subject, name, each) for name, each in parts.items()]
        body += [] if second is None else [sections.drift_section(subject, second)]
        body += [sections.importance_section(subject), sections.effects_section(subject)]
        body += [_audit_section(model, aligned, explanation), sections.examples_section(subject)]

        fingerprints = {
            "Model": model_fingerprint(model.model_),
            "Data": data_fingerprint(explanation, y=outcomes.observed, exposure=exposure),
        }
        fingerprints |= {f"Groups of {name}": groups_fingerprint(each) for name, each in groups.items()}
        fingerprints |= {} if second is None else {"Second table": data_fingerprint(second)}
        draft.write_text(render(_facts(model, subject), fingerprints, body), encoding="utf-8", errors="replace")


def _grouped(table: Table, given: Any, argument: str) -> dict[str, dict[str, np.ndarray]]:
    return {name: segments(name, cells) for name, cells in named_columns(table, given, argument).items()}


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


def _as_reviewed(model: Model, table: Table, subject: Subject) -> Iterator[Section]:
    """The sections that only a scorecard, or an edited model, has."""
    if isinstance(model, ExactModel) and is_scorecard(model):
        yield points_section(model, subject)
    if isinstance(model, ExactModel) and model.edits:
        with _warned_already():
            section = edits_section(model, table, subject)
        yield section


def _audit_section(model: TabularEstimator, table: Table, explanation: Explanation) -> Section:
    rows = np.sort(np.random.default_rng(0).permutation(table.n_rows)[:_AUDITED_ROWS])
    with _warned_already():
        audit = model.audit(Table(table.take(rows).columns, table.names, len(rows), explanation.index[rows]))
    return sections.audit_section(audit)


def _facts(model: TabularEstimator, subject: Subject) -> dict[str, str]:
    explanation = subject.explanation
    asked = None if subject.output is None else each_output(explanation, subject.output)[0].quantity
    return {
        "Model": f"{type(model).__name__}, with the {model.model_.backbone.name} backbone",
        "Score": f"{asked or quantity_of_all(explanation)}: a base plus one contribution for each column",
        "Base": f"the score of {explanation.base_name}",
        "Data": f"{count_text(len(explanation), 'row')} of {count_text(len(explanation.feature_names), 'column')}",
        "Written": f"{dt.date.today()}, by viashap {version('viashap')}",
    }
