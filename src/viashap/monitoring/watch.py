"""The result of `monitor`."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from viashap.evaluation.forecasts.base import ACTUAL_OVER_EXPECTED
from viashap.evaluation.intervals import Estimate
from viashap.explanation.wording import count_text
from viashap.monitoring.bins import FAR_ABOVE_BIN, FAR_BELOW_BIN, MISSING_BIN, NEW_LEVEL_BIN
from viashap.monitoring.findings import Findings
from viashap.notices import InputError
from viashap.settings import check_option, check_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PRINTED_ALERTS = 10
_PLOTS = ("moves", "stability", "level", "measure")


@dataclass(frozen=True, eq=False, repr=False)
class Watch:
    """How each period's rows differ from the training rows. `monitor` makes it, and `print` sums it up.

    With several classes or targets, each figure of the score has a column for each, such as `move_high`.

    Attributes:
        periods: A line for each `period`, with its `rows`, `mean_score`, the `move` of that from the training rows',
            `mean_prediction`, the score's stability index `psi`, and its number of `alerts`. With outcomes it adds
            their number, the `actual` and the `expected` rate, `actual_over_expected` and the field's measures. The
            ends of a 95% interval stand in the columns `_low` and `_high`.
        columns: A line for each `period` and `column`, with its `psi`, its shares of cells that are `missing`,
            `new_levels` or `far_outside` the training range, its part of the score's `move`, and its `effect`.
        alerts: A line for each alert, with its `period`, `column`, `message` and `effect`, the largest effect first.
            The alerts on the score and on the outcomes come last, and have no column.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapClassifier
        >>> from viashap.monitoring import monitor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "bp"]][:300], y[:300] > 200)
        >>> watch = monitor(model, X[300:].assign(year=[2024, 2025] * 71), y[300:] > 200, time_column="year")
        >>> print(watch)
        142 rows in 2 periods, from 2024 to 2025: no alert.
    """

    periods: pd.DataFrame
    columns: pd.DataFrame
    alerts: pd.DataFrame
    _findings: list[Findings] = field(kw_only=True)

    @classmethod
    def of(cls, findings: list[Findings]) -> Self:
        periods = pd.DataFrame(map(_period_line, findings))
        if "outcomes" in periods:
            periods["outcomes"] = periods["outcomes"].fillna(0).astype(int)
        columns = pd.concat(map(_column_lines, findings), ignore_index=True)
        return cls(periods, columns, _alert_table(findings), _findings=findings)

    def plot(self, kind: str = "moves", ax: "Axes | None" = None, *, output: Any = None, top: int = 6) -> "Axes":
        """Draw the periods side by side.

        Args:
            kind: `"moves"` splits the move of the mean score among the columns. `"stability"` shows each column's
                stability index. With outcomes, `"level"` shows the actual and the expected rate, and `"measure"` the
                field's first measure.
            ax: The matplotlib Axes to draw on. By default the plot makes a figure of its own.
            output: One of several classes or targets. By default it is the first.
            top: How many columns to draw by themselves.

        Returns:
            The Axes. Save it with `ax.figure.savefig(path)`.

        Examples:
            >>> watch.plot().figure.savefig("moves.png")
        """
        from viashap.monitoring import plots  # Scoring must not load matplotlib.

        check_option(kind, _PLOTS, "kind")
        check_whole(top, "top")
        number = self._number_of(output)
        if kind == "moves":
            return plots.plot_moves_by_period(self._findings, number, top, ax)
        if kind == "stability":
            return plots.plot_stability(self._findings, top, ax)
        if kind == "level":
            return plots.plot_level(self._findings, number, ax)
        return plots.plot_measure(self._findings, number, ax)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the alerts, the tables and the plots as one page that loads nothing.

        Args:
            path: The file to write. If writing fails, an earlier file of that name is left whole.

        Examples:
            >>> watch.to_html("watch.html")
        """
        from viashap.monitoring.watch_page import write_watch

        write_watch(self._findings, self.alerts, path)

    def _number_of(self, output: Any) -> int:
        """The place of a class or a target among the watched ones."""
        if output is None:
            return 0
        watched = [each.label for each in self._findings[0].outputs]
        label = self._findings[0].tally.training.model.outputs.one(output).name
        if label not in watched:
            raise InputError(f"This watch is on {watched[0]!r}. Pass output to monitor itself.", parameter="output")
        return watched.index(label)

    def __repr__(self) -> str:
        labels = self.periods["period"].tolist()
        span = f"in the period {labels[0]!r}"
        if len(labels) > 1:
            span = f"in {len(labels):,} periods, from {labels[0]} to {labels[-1]}"
        found = count_text(len(self.alerts), "alert") if len(self.alerts) else "no alert"
        lines = [f"{count_text(self.periods['rows'].sum(), 'row')} {span}: {found}."]
        for alert in self.alerts.head(_PRINTED_ALERTS).itertuples():
            where = alert.period if alert.column is None else f"{alert.period}, {alert.column}"
            lines.append(f"  {where}: {alert.message}")
        if len(self.alerts) > _PRINTED_ALERTS:
            lines.append(f"  and {len(self.alerts) - _PRINTED_ALERTS:,} more")
        return "\n".join(lines)


def _period_line(findings: Findings) -> dict[str, Any]:
    line: dict[str, Any] = {"period": findings.period, "rows": findings.tally.rows}
    line |= _by_output(findings, "mean_score", findings.mean_scores)
    line |= _by_output(findings, "move", findings.moves.sum(0))
    line |= _by_output(findings, "mean_prediction", findings.mean_predictions)
    line |= _by_output(findings, "psi", findings.score_indices)
    line["alerts"] = len(findings.alerts)
    if findings.forecasts is None:
        return line
    levels = findings.tally.levels
    line["outcomes"] = levels[0].rows
    line |= _by_output(findings, "actual", np.array([level.actual_rate for level in levels]))
    line |= _by_output(findings, "expected", np.array([level.expected_rate for level in levels]))
    for name, ratio in _by_output(findings, ACTUAL_OVER_EXPECTED, np.array([each.ratio for each in levels])).items():
        line |= _with_ends(name, ratio)
    for name, estimate in findings.measures.items():
        line |= _with_ends(name, estimate)
    return line


def _column_lines(findings: Findings) -> pd.DataFrame:
    shares = findings.column_shares
    return pd.DataFrame(
        {
            "period": findings.period,
            "column": findings.column_names,
            "psi": [each.index for each in shares],
            "missing": [each.actual[MISSING_BIN] for each in shares],
            "new_levels": [each.actual[NEW_LEVEL_BIN] for each in shares],
            "far_outside": [each.actual[FAR_BELOW_BIN] + each.actual[FAR_ABOVE_BIN] for each in shares],
            **_by_output(findings, "move", findings.moves.T),
            **_by_output(findings, "effect", findings.effects.T),
        }
    )


def _alert_table(findings: list[Findings]) -> pd.DataFrame:
    alerts = [(each.period, alert) for each in findings for alert in each.alerts]
    table = pd.DataFrame(
        {
            "period": pd.Series([period for period, _ in alerts], dtype=str),
            "column": pd.Series([alert.column for _, alert in alerts], dtype=object),
            "message": pd.Series([alert.message for _, alert in alerts], dtype=str),
            "effect": pd.Series([alert.effect for _, alert in alerts], dtype=float),
        }
    )
    return table.sort_values("effect", ascending=False, kind="stable", ignore_index=True)


def _by_output(findings: Findings, name: str, figures: np.ndarray) -> dict[str, Any]:
    """`figures` has an entry for each watched output."""
    if len(findings.outputs) == 1:
        return {name: figures[0]}
    return {f"{name}_{output.label}": figure for output, figure in zip(findings.outputs, figures, strict=True)}


def _with_ends(measure: str, estimate: Estimate) -> dict[str, float]:
    """A name such as "Log loss" becomes `log_loss`. The class or target after it keeps its spelling."""
    name, separator, label = measure.partition("_")
    name = name.lower().replace(" ", "_").replace("²", "2") + separator + label
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
