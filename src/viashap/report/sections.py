"""The sections that the contributions fill: the data, drift, importance, effects, the audit and example rows."""

import numpy as np

from viashap.evaluation.stability import verdict
from viashap.explanation.audit import Audit
from viashap.explanation.explanation import Explanation
from viashap.explanation.outputs import each_output, one_output
from viashap.explanation.wording import count_text
from viashap.plots.canvas import contribution_to
from viashap.plots.moves import plot_moves
from viashap.plots.overviews import mean_sizes
from viashap.report import tables
from viashap.report.drift import column_stability, score_shift
from viashap.report.figures import picture
from viashap.report.page import MOST_OUTPUTS, Section, outputs_left_out
from viashap.report.privacy import FEWEST_PRINTED_ROWS, example_row
from viashap.report.subject import Subject
from viashap.tables.encoder import Encoder

_MOST_EFFECTS = 40


def data_section(subject: Subject, encoder: Encoder) -> Section:
    rows, columns = subject.explanation.data.shape
    note = (
        f"{count_text(rows, 'row')}, and the {count_text(columns, 'column')} that the model reads. This report shows "
        f"no free text, and it hides or rounds every cell that fewer than {FEWEST_PRINTED_ROWS} rows share."
    )
    return Section("Data", note, [tables.column_summary(subject.printable, encoder.left_out)])


def importance_section(subject: Subject) -> Section:
    plot = subject.typical.plot
    plots = [draw(output=each, top=20) for each in subject.shown_outputs for draw in (plot.bar, plot.beeswarm)]
    note = "How far each column moves the score. This describes the model, and not what causes the outcome."
    if not subject.explanation.classes:
        note += outputs_left_out(len(subject.model.each))
    return Section("Importance", note, pictures=list(map(picture, plots)))


def effects_section(subject: Subject) -> Section:
    explanation = subject.typical
    pictures = []
    most = _MOST_EFFECTS // len(subject.shown_outputs)
    for output in subject.shown_outputs:
        order = np.argsort(-mean_sizes(explanation, output)[0], kind="stable")[:most]
        pictures += [picture(explanation.plot.dependence(explanation.feature_names[i], output=output)) for i in order]
    note = (
        "The most important column comes first, and each plot has its own scale. A dot is a row. Rows with the same "
        "cell spread up and down where the column interacts with others."
    )
    if len(explanation.feature_names) > most:
        note += f" These are the {most} most important columns."
    return Section("Each column's effect", note, pictures=pictures, is_two_abreast=True)


def audit_section(audit: Audit) -> Section:
    note = (
        "The values add up to the score by construction. The audit tests whether they are also its Shapley values, "
        "which it finds anew, from the model's scores alone, for rows drawn at random."
    )
    finding = f"The contributions {'passed' if audit.passed else 'failed'} a test against the true Shapley values."
    return Section("Audit", note, pictures=[picture(audit.plot())], verbatim=repr(audit), findings={"Audit": finding})


def examples_section(subject: Subject) -> Section:
    order = np.argsort(one_output(subject.explanation, subject.output).scores, kind="stable")
    rows = dict.fromkeys(order[[-1, len(order) // 2, 0]].tolist())
    plots = [example_row(subject.printable, row).plot.waterfall(output=subject.output, top=8) for row in rows]
    note = "The rows with the highest, the middle and the lowest score. Rows are numbered from 1."
    return Section("Example rows", note, pictures=list(map(picture, plots)))


def drift_section(subject: Subject, second: Explanation) -> Section:
    first = subject.explanation
    outputs = zip(each_output(first, subject.output), each_output(second, subject.output), strict=True)
    shifts = [score_shift(before, after, subject.weight) for before, after in outputs]
    shown = shifts[:MOST_OUTPUTS]
    note = (
        f"A second table of {count_text(len(second), 'row')}, against the first. The population stability index (PSI) "
        "is customarily read as stable under 0.1, and as a large shift from 0.25. A column's move is the change of its "
        "mean contribution, and the moves add up to the change of the mean score."
    )
    names = first.feature_names
    stability = column_stability(first, second, subject.weight)
    plots = [
        plot_moves(
            each.moves, names, "What moved the mean score by", f"change of mean {contribution_to(each.quantity)}"
        )
        for each in shown
    ]
    worst = max(each.stability for each in shifts)
    least_stable = int(stability.argmax())
    finding = (
        f"The score's PSI is {worst:.3f} ({verdict(worst)}). The least stable column is {names[least_stable]}, at "
        f"{stability[least_stable]:.3f}."
    )
    return Section(
        "Drift",
        note + outputs_left_out(len(shifts)),
        [tables.shift_table(shifts), tables.drift_table(names, stability, shown)],
        list(map(picture, plots)),
        findings={"Drift": finding},
    )
