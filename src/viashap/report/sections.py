"""What each section of the report says and shows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from viashap.explanation.audit import Audit
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import each_output, one_output
from viashap.explanation.plots.canvas import SERIES
from viashap.explanation.plots.overviews import mean_sizes
from viashap.explanation.wording import count_text
from viashap.report import figures, tables
from viashap.report.drift import column_stability, score_shift
from viashap.report.figures import Picture, picture
from viashap.report.performance import Forecast
from viashap.report.tables import TextTable

_MOST_EFFECTS = 40
_MOST_OUTPUTS = 4  # that get plots or tables of their own


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    tables: list[TextTable] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    is_two_abreast: bool = False
    verbatim: str = ""


@dataclass(frozen=True)
class Subject:
    """The rows that a report is about, with all that the model and the user say of them."""

    explanation: Explanation
    output: Any  # the class or target asked for, or None
    forecasts: list[Forecast]
    probabilities: np.ndarray | None = None  # with `labels`, for a classifier whose outcomes are known
    labels: np.ndarray | None = None

    @property
    def shown_outputs(self) -> list[Any]:
        """Classes share their plots. Each target has its own unit, and so its own plots."""
        if self.output is not None or self.explanation.classes:
            return [self.output]
        return self.explanation.output_names[:_MOST_OUTPUTS]


def data_section(subject: Subject) -> Section:
    rows, columns = subject.explanation.data.shape
    note = f"{count_text(rows, 'row')}, and the {count_text(columns, 'column')} that the model reads."
    return Section("Data", note, [tables.column_summary(subject.explanation)])


def performance_section(subject: Subject) -> Section:
    forecasts, is_class = subject.forecasts, subject.forecasts[0].is_class
    shown = [tables.measure_table("", "Class" if is_class else "Target", [(each.name, each) for each in forecasts])]
    if forecasts[0].observed is None:
        plots = [figures.plot_spread(each) for each in forecasts[:_MOST_OUTPUTS]]
        note = "No outcomes were given, so performance and calibration could not be measured."
        return Section("Predictions", note, shown, list(map(picture, plots)), is_two_abreast=True)

    note = "These figures hold for new rows only if the model was neither fitted nor calibrated on these."
    if subject.probabilities is not None and subject.labels is not None:
        everyone = {"All rows": np.arange(len(subject.labels))}
        shown.append(tables.overall_table("", everyone, subject.probabilities, subject.labels))
        plots = [figures.plot_roc(forecasts), figures.plot_calibration(forecasts)]
        note += (
            " Gini is 2 × AUC − 1. KS is the widest gap between the true and false positive rates. ECE is the mean gap "
            "between probability and observed rate over the deciles."
        )
        note += f" The plots show the first {len(SERIES)} classes." * (len(forecasts) > len(SERIES))
    else:
        plots = [figures.plot_calibration([each]) for each in forecasts[:_MOST_OUTPUTS]]
    if len(forecasts) == 1:
        shown.append(tables.decile_table(forecasts[0]))
        plots += [] if is_class else [figures.plot_spread(forecasts[0])]
    return Section("Performance and calibration", note, shown, list(map(picture, plots)), is_two_abreast=True)


def segment_section(subject: Subject, name: str, parts: dict[str, np.ndarray]) -> Section:
    shown = [
        tables.measure_table(f"For {each.name}", name, [(label, each.take(rows)) for label, rows in parts.items()])
        for each in subject.forecasts[:_MOST_OUTPUTS]
    ]
    if len(subject.forecasts) > 1 and subject.probabilities is not None and subject.labels is not None:
        shown.insert(0, tables.overall_table(name, parts, subject.probabilities, subject.labels))
    note = (
        "Figures from few rows are noisy, and ECE then reads too high. A dash is a measure that the rows cannot define."
    )
    return Section(f"By segment: {name}", note + _outputs_left_out(len(subject.forecasts)), shown)


def importance_section(subject: Subject) -> Section:
    plot = subject.explanation.plot
    plots = [draw(output=each, top=20) for each in subject.shown_outputs for draw in (plot.bar, plot.beeswarm)]
    note = "How far each column moves the score. This describes the model, and not what causes the outcome."
    if not subject.explanation.classes:
        note += _outputs_left_out(len(subject.forecasts))
    return Section("Importance", note, pictures=list(map(picture, plots)))


def effects_section(subject: Subject) -> Section:
    explanation, pictures = subject.explanation, []
    most = _MOST_EFFECTS // len(subject.shown_outputs)
    for output in subject.shown_outputs:
        order = np.argsort(-mean_sizes(explanation, output)[0], kind="stable")[:most]
        pictures += [picture(explanation.plot.dependence(explanation.feature_names[i], output=output)) for i in order]
    note = (
        "The most important column comes first, and each plot has its own scale. A dot is a row. Rows with the same "
        "cell spread up and down where the column interacts with others."
    )
    note += f" These are the {most} most important columns." * (len(explanation.feature_names) > most)
    return Section("Each column's effect", note, pictures=pictures, is_two_abreast=True)


def audit_section(audit: Audit) -> Section:
    note = (
        "The values add up to the score by construction. The audit tests whether they are also its Shapley values, "
        "which it finds anew, from the model's scores alone, for rows drawn at random."
    )
    return Section("Audit", note, pictures=[picture(audit.plot())], verbatim=repr(audit))


def examples_section(subject: Subject) -> Section:
    order = np.argsort(one_output(subject.explanation, subject.output).scores, kind="stable")
    rows = dict.fromkeys(order[[-1, len(order) // 2, 0]].tolist())
    plots = [subject.explanation[row].plot.waterfall(output=subject.output, top=8) for row in rows]
    note = "The rows with the highest, the middle and the lowest score."
    return Section("Example rows", note, pictures=list(map(picture, plots)))


def drift_section(subject: Subject, second: Explanation) -> Section:
    first = subject.explanation
    shifts = list(map(score_shift, each_output(first, subject.output), each_output(second, subject.output)))
    shown = shifts[:_MOST_OUTPUTS]
    note = (
        f"A second table of {count_text(len(second), 'row')}, against the first. The population stability index (PSI) "
        "is customarily read as stable under 0.1, and as a large shift from 0.25. A column's move is the change of its "
        "mean contribution, and the moves add up to the change of the mean score."
    )
    return Section(
        "Drift",
        note + _outputs_left_out(len(shifts)),
        [tables.shift_table(shifts), tables.drift_table(first.feature_names, column_stability(first, second), shown)],
        [picture(figures.plot_moves(shift, first.feature_names)) for shift in shown],
    )


def _outputs_left_out(count: int) -> str:
    return f" The first {_MOST_OUTPUTS} of {count:,} outputs are shown in detail." * (count > _MOST_OUTPUTS)
