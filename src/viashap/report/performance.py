"""The sections on how well predictions match outcomes: overall, by segment, and against a challenger."""

import numpy as np
from scipy.special import ndtri

from viashap.evaluation.calibration import calibration_table, level_text
from viashap.evaluation.forecasts.base import Forecast
from viashap.evaluation.intervals import Estimate
from viashap.evaluation.outcomes import Forecasts
from viashap.evaluation.wording import Ranged, Row, figure_text
from viashap.plots.canvas import SERIES
from viashap.report.figures import picture
from viashap.report.forecast_plots import plot_forecasts, plot_predictions
from viashap.report.page import MOST_OUTPUTS, Section, TextTable, outputs_left_out
from viashap.report.subject import Subject, detailed

INTERVALS = "Each figure has its 95% interval, in grey."


def performance_section(subject: Subject) -> Section:
    forecasts = subject.model.each
    first = subject.model.overall
    heading = "Class" if subject.explanation.classes else "Target"
    if first.observed is None:
        pictures = [picture(plot_predictions(each)) for each in forecasts[:MOST_OUTPUTS]]
        note = "No outcomes were given, so performance and calibration could not be measured."
        return Section("Predictions", note, [_plain_table(heading, forecasts)], pictures, is_two_abreast=True)

    tables = [_interval_table(each) for each in detailed(subject.model)]
    if len(forecasts) == 1:
        groups = calibration_table(first)
        tables.append(TextTable(groups.caption, groups.rows))
    if len(forecasts) > MOST_OUTPUTS:
        tables.append(_plain_table(heading, forecasts))
    note = "These figures hold for new rows only if the model was neither fitted nor calibrated on these. "
    note += forecasts[0].note + outputs_left_out(len(forecasts))
    if subject.explanation.classes:
        plots = plot_forecasts({each.name: each for each in forecasts[: len(SERIES)]})
        if len(forecasts) > len(SERIES):
            note += f" The plots show the first {len(SERIES)} classes."
    else:
        plots = [plot for each in forecasts[:MOST_OUTPUTS] for plot in plot_forecasts({each.name: each})]
        if len(plots) == len(forecasts) == 1:  # Plots stand two abreast, so there is room beside this one.
            plots.append(plot_predictions(first))
    title = "Performance and calibration"
    figures = (f"{name} {Ranged.of(first.estimates[name], first.scale_of(name))}" for name in first.leading)
    findings = {title: f"For {first.name}: {'; '.join(figures)}.", "Level": _level_finding(forecasts)}
    return Section(title, note, tables, list(map(picture, plots)), is_two_abreast=True, findings=findings)


def _level_finding(forecasts: list[Forecast]) -> str:
    """Of the class or target whose total lies farthest from its prediction."""
    levels = [(each, each.level) for each in forecasts if each.level is not None]
    forecast, level = max(levels, key=lambda pair: np.nan_to_num(abs(pair[1].standard_errors)))
    figures = f"For {forecast.name}, the model {level_text(forecast, level)}"
    if np.isnan(level.standard_errors):
        return f"{figures}. The rows cannot tell whether that is chance."
    # The farthest of several outputs must lie further out, to be as unlikely by chance as a single one.
    if abs(level.standard_errors) > ndtri(1 - 0.025 / len(levels)):
        return f"The level is off. {figures}, which is more than chance explains."
    return f"{figures}, which is within chance."


def segment_section(subject: Subject, name: str, parts: dict[str, np.ndarray]) -> Section:
    tables = [parts_table(f"For {each.name}", "Segment", each, parts) for each in detailed(subject.model)]
    note = f"{INTERVALS} A dash is a measure that the rows cannot define."
    return Section(f"By segment: {name}", note + outputs_left_out(len(subject.model.each)), tables)


def challenger_section(subject: Subject, challenger: Forecasts, facts: dict[str, str]) -> Section:
    pairs = list(zip(detailed(subject.model), detailed(challenger), strict=True))
    first, rival = pairs[0]
    tables = [_comparison(*pair) for pair in pairs]
    note = (
        f"Another model on the same rows. {INTERVALS} That of a difference is paired, and so is often far narrower "
        "than the other two. A model is ahead only if that interval leaves out 0."
    )
    if first.observed is None:
        note = "No outcomes were given, so the models' performance could not be compared."
        return Section("Challenger", note, [each for each in tables if each.rows], facts=facts)
    name = first.leading[0]
    plots = plot_forecasts({"Model": first, "Challenger": rival}) if len(challenger.each) == 1 else []
    difference = first.less(rival)[name]
    scale = first.scale_of(name)
    ours, theirs = (figure_text(each.estimates[name].value, scale) for each in (first, rival))
    finding = (
        f"{name} is {ours} for the model and {theirs} for the challenger. The difference is "
        f"{Ranged.of(difference, scale, signed=True)}, so {_ahead(difference, first.kinds[name].better)} is ahead."
    )
    pictures = list(map(picture, plots))
    findings = {"Challenger": finding}
    return Section("Challenger", note, tables, pictures, is_two_abreast=True, facts=facts, findings=findings)


def parts_table(caption: str, heading: str, whole: Forecast, parts: dict[str, np.ndarray]) -> TextTable:
    """The brief measures of each part, with their intervals."""
    rows: list[Row] = []
    for label, members in parts.items():
        part = whole.take(members)
        names = [name for name in part.estimates if name not in part.kinds or part.kinds[name].is_brief]
        figures: Row = {name: Ranged.of(part.estimates[name], whole.scale_of(name)) for name in names}
        rows.append({heading: label, "Rows": f"{len(part.predicted):,}", **figures})
    return TextTable(caption, rows)


def _interval_table(forecast: Forecast) -> TextTable:
    texts = {name: Ranged.of(estimate, forecast.scale_of(name)) for name, estimate in forecast.estimates.items()}
    rows: list[Row] = [
        {"Measure": name, "Value": text.value, "95% interval": text.interval} for name, text in texts.items()
    ]
    return TextTable(f"For {forecast.name}, on {len(forecast.predicted):,} rows", rows)


def _plain_table(heading: str, forecasts: list[Forecast]) -> TextTable:
    rows: list[Row] = [
        {
            heading: each.name,
            **{name: figure_text(value, each.scale_of(name)) for name, value in each.measures().items()},
        }
        for each in forecasts
    ]
    return TextTable("", rows)


def _comparison(own: Forecast, rival: Forecast) -> TextTable:
    rows: list[Row] = [
        {
            "Measure": name,
            "Ahead": _ahead(difference, own.kinds[name].better) if name in own.kinds and own.kinds[name].better else "",
            "Model": Ranged.of(own.estimates[name], own.scale_of(name)),
            "Challenger": Ranged.of(rival.estimates[name], own.scale_of(name)),
            "Model less challenger": Ranged.of(difference, own.scale_of(name), signed=True),
        }
        for name, difference in own.less(rival).items()
        if _tells_apart(name, own, rival)
    ]
    return TextTable(f"For {own.name}", rows, text_columns=2)


def _tells_apart(name: str, own: Forecast, rival: Forecast) -> bool:
    """Outcomes are the same for both, and a challenger's risks can only be put in order."""
    if name in own.kinds and own.kinds[name].better:
        return True
    return name != own.outcome_name and rival.is_in_target_units


def _ahead(difference: Estimate, better: int) -> str:
    if not (difference.low > 0 or difference.high < 0):
        return "neither"
    return "the model" if difference.value * better > 0 else "the challenger"
