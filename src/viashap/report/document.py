"""From a model and a table to the page."""

import datetime as dt
import os
import warnings
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.tabular import TabularEstimator
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import each_output, quantity_of_all
from viashap.files import replacing
from viashap.losses.log_loss import LogLoss, probabilities
from viashap.notices import UnseenCellsWarning
from viashap.report import sections
from viashap.report.bins import segments
from viashap.report.performance import Forecast
from viashap.report.sections import Section, Subject
from viashap.tables.selection import select_columns
from viashap.tables.table import Table, as_table

_AUDITED_ROWS = 30


def write_report(
    model: TabularEstimator,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    segment: str | int | None = None,
    compare: Any = None,
    output: Any = None,
) -> None:
    """Write a validation report as one HTML file, which is complete or absent.

    Parameters
    ----------
    X, y
        Rows that the model has not seen. With `y=None` there is no performance or calibration.
    segment
        A column of `X` by which to split the performance. The model need not read it.
    compare
        A second table, such as a later month, whose drift from `X` is shown.
    output
        One class or target to report on. By default `classes_[1]` of two classes, and otherwise all.
    """
    if not isinstance(model, TabularEstimator):
        raise TypeError(f"A report needs a ViaShapClassifier or a ViaShapRegressor, not a {type(model).__name__}.")
    check_is_fitted(model)
    # The draft is opened first, so that a bad path is refused before the work.
    with replacing(path) as draft:
        table = as_table(X)
        parts = None if segment is None else _segments(table, segment)
        aligned = model.model_.encoder.align(table)
        subject = _subject(model, model.explain(aligned), y, output)
        second = None if compare is None else _explain_second(model, compare)
        body = [sections.data_section(subject), sections.performance_section(subject)]
        body += [] if parts is None else [sections.segment_section(subject, *parts)]
        body += [] if second is None else [sections.drift_section(subject, second)]
        body += [sections.importance_section(subject), sections.effects_section(subject)]
        body += [_audit_section(model, aligned, subject.explanation), sections.examples_section(subject)]
        draft.write_text(_render(model, subject, body), encoding="utf-8", errors="replace")


def _segments(table: Table, segment: str | int) -> tuple[str, dict[str, np.ndarray]]:
    names = table.names or [f"x{i}" for i in range(len(table.columns))]
    (position,) = select_columns([segment], names, "segment")
    return names[position], segments(names[position], table.columns[position])


def _explain_second(model: TabularEstimator, compare: Any) -> Explanation:
    try:
        return model.explain(compare)
    except ValueError as error:
        raise ValueError(f"In the table to compare: {error}") from None


def _subject(model: TabularEstimator, explanation: Explanation, y: Any, output: Any) -> Subject:
    target, scores = model.model_.loss, explanation.base_values + explanation.values.sum(1)
    names = explanation.classes or explanation.output_names
    outputs = each_output(explanation, output)
    if output is not None and output == "predicted" and output not in names:
        raise ValueError("A report is on one class for all rows. Name a class as output, or leave it out.")
    chosen = [names.index(each.labels[0]) for each in outputs]
    if isinstance(target, LogLoss):
        shares, labels = probabilities(scores), None if y is None else target.encode(y, len(scores))
        forecasts = [
            Forecast(repr(names[i]), True, shares[:, i], None if labels is None else (labels == i).astype(float))
            for i in chosen
        ]
        return Subject(explanation, output, forecasts, shares, labels)
    predicted, observed = scores.reshape(len(scores), -1), None if y is None else target.read(y, len(scores))
    forecasts = [
        Forecast(repr(names[i]), False, predicted[:, i], None if observed is None else observed[:, i]) for i in chosen
    ]
    return Subject(explanation, output, forecasts)


def _audit_section(model: TabularEstimator, table: Table, explanation: Explanation) -> Section:
    rows = np.sort(np.random.default_rng(0).permutation(table.n_rows)[:_AUDITED_ROWS])
    sample = Table(table.take(rows).columns, table.names, len(rows), explanation.index[rows])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UnseenCellsWarning)  # `explain` has said so, of all the rows
        return sections.audit_section(model.audit(sample))


def _render(model: TabularEstimator, subject: Subject, body: list[Section]) -> str:
    explanation, (backbone, value_function) = subject.explanation, (model.model_.backbone, model.model_.value_function)
    asked = None if subject.output is None else each_output(explanation, subject.output)[0].quantity
    facts = {
        "Model": f"{type(model).__name__}, with the {backbone.name} backbone and {value_function.name} value function",
        "Score": f"{asked or quantity_of_all(explanation)}: a base plus one contribution for each column",
        "Base": f"the score of {explanation.base_name}",
        "Written": f"{dt.date.today()}, by viashap {version('viashap')}",
    }
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("viashap.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("report.html").render(facts=facts, sections=body)
