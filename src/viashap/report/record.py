"""The model as it was made: its settings, seed, constraints and reference, and each edit with what it cost."""

from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from viashap.estimators.tabular import TabularEstimator
from viashap.evaluation.wording import Ranged, Row
from viashap.explanation.wording import count_text, shorten
from viashap.model.base import Model
from viashap.model.exact import ExactModel
from viashap.model.record import FitRecord
from viashap.report.page import Section, TextTable
from viashap.report.subject import Subject
from viashap.review.edits import breaks_order
from viashap.settings import Settings
from viashap.tables.selection import monotone_directions
from viashap.tables.table import Table

# The first have a line of their own. The others say where and how visibly a fit runs, and not what it finds.
_NOT_LISTED = (
    "backbone",
    "value_function",
    "random_state",
    "monotonic_cst",
    "checkpoint",
    "device",
    "n_jobs",
    "verbose",
)


def record_section(estimator: TabularEstimator) -> Section:
    model = estimator.model_
    params = estimator.get_params(deep=False)
    listed = {name: value for name, value in params.items() if name not in _NOT_LISTED}
    seed = estimator.random_state
    facts = {
        "Backbone": _spelled(model.backbone),
        # An exact model's values follow its reference, whatever game it was set up with.
        "Value function": "" if isinstance(model, ExactModel) else _spelled(model.value_function),
        "Settings": ", ".join(f"{name}={_spelled(value)}" for name, value in listed.items() if value is not None),
        "Left to viashap": ", ".join(name for name, value in listed.items() if value is None),
        "Seed": f"random_state={seed}" if isinstance(seed, Integral) else "none, so the fit cannot be repeated exactly",
        "Constraints": _constraints(estimator),
        "Reference": f"contributions are measured from {model.base_name}",
        "Calibration": _calibration(model) if model.loss.has_classes else "",
    }
    note = "How the model was made. A setting that was left to viashap is unused, or was chosen from the training rows."
    known = {name: fact for name, fact in facts.items() if fact}
    findings = _fit_findings(model.record)
    if model.fidelity is not None:
        findings["The fit's own audit"] = f"{model.fidelity}."
    return Section("Model", note, facts=known, findings=findings)


def _fit_findings(record: FitRecord | None) -> dict[str, str]:
    if record is None:
        return {"Training rows": "The model comes from an older file, which has no record of its training rows."}
    findings = {
        "Training rows": f"{record.rows:,}, with the fingerprint {record.fingerprint}.",
        "The fit's own score": "None, since no rows were held out.",
    }
    if record.validation is not None:
        findings["The fit's own score"] = f"{record.validation}."
    for number, update in enumerate(record.updates, 1):
        findings[f"Update {number}"] = update
    return findings


def edits_section(model: ExactModel, table: Table, subject: Subject) -> Section:
    rows: list[Row] = [
        {"Edit": str(number), "Column": edit.column, "Change": edit.change, "Note": edit.note or ""}
        for number, edit in enumerate(model.edits, 1)
    ]
    note = "Changes made by hand after the fit, in their order."
    edits = f"{count_text(len(rows), 'edit')} by hand"
    if subject.outcomes.observed is None:
        return Section("Edits", note, [TextTable("", rows, text_columns=4)], findings={"Edits": f"{edits}."})

    earlier = (subject.outcomes.of_scores(model.before_edit(number).scores(table)) for number in range(len(rows)))
    stages = [each.overall for each in (*earlier, subject.model)]
    steps = list(pairwise(stages))
    has_total = len(steps) > 1
    if has_total:
        rows.append({"Edit": "All", "Column": "", "Change": "", "Note": ""})
        steps.append((stages[0], stages[-1]))
    for row, (before, after) in zip(rows, steps, strict=True):
        changes = after.less(before)
        row |= {f"Change in {name}": Ranged.of(changes[name], after.scale_of(name), True) for name in after.leading}
    note += " What an edit cost is the change in each measure on these rows, with its 95% interval."
    leading = stages[0].leading[0]
    finding = f"{edits} changed {leading} by {rows[-1][f'Change in {leading}']}."
    return Section(
        "Edits", note, [TextTable("", rows, text_columns=4, has_total=has_total)], findings={"Edits": finding}
    )


def _spelled(value: Any) -> str:
    """As it would be typed, with the defaults that scikit-learn's repr leaves out."""
    if isinstance(value, Settings):
        params = (f"{name}={_spelled(each)}" for name, each in value.get_params(deep=False).items())
        return f"{type(value).__name__}({', '.join(params)})"
    return shorten(repr(value.tolist() if hasattr(value, "tolist") else value), 400)


def _constraints(estimator: TabularEstimator) -> str:
    model = estimator.model_
    directions = monotone_directions(estimator.monotonic_cst, model.encoder.columns)
    names = model.encoder.names
    parts = [
        f"never {verb} with a rise in {', '.join(names[i] for i in np.flatnonzero(directions == direction))}"
        for direction, verb in ((1, "falls"), (-1, "rises"))
        if direction in directions
    ]
    limits = "" if estimator.interaction_cst is None else "Columns interact only as interaction_cst allows."
    if not parts:
        return limits or "none in the fit"
    classes = model.loss.description["classes"]
    text = f"as fitted, the score{f' of class {classes[1]!r}' if classes else ''} {'; and '.join(parts)}."
    if isinstance(model, ExactModel) and model.edits:
        edited = {names.index(edit.column) for edit in model.edits}
        if broken := [names[i] for i in sorted(edited) if breaks_order(model, i, directions[i])]:
            text += f" After the edits, this may no longer hold for {', '.join(broken)}."
    return f"{text} {limits}".rstrip()


def _calibration(model: Model) -> str:
    if (model.scale == 1).all() and not model.shift.any():
        return "none after the fit"
    return f"after the fit, which multiplied every contribution by {model.scale[0]:.4g} and shifted the base"
