"""Reading live rows, whole or in parts, into a watch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from viashap.estimators.tabular import TabularEstimator
from viashap.evaluation.focus import Focus
from viashap.evaluation.outcomes import Outcomes
from viashap.kernels.runtime import kernel_threads
from viashap.losses.base import Loss
from viashap.losses.target_cells import as_columns
from viashap.model.exact import ExactModel
from viashap.monitoring.findings import Findings, WatchedOutput
from viashap.monitoring.periods import PERIODS, WHOLE_TABLE, Period, periods_of
from viashap.monitoring.tally import JudgedRows, ScoredRows, Tally
from viashap.monitoring.training import Training
from viashap.monitoring.watch import Watch
from viashap.notices import InputError
from viashap.settings import check_option
from viashap.tables.cells import as_level, as_number, convert, is_missing
from viashap.tables.columns import Category
from viashap.tables.selection import select_columns
from viashap.tables.table import Cells, Table, as_table

_MOST_PERIODS = 5000  # This is over 13 years of days. A column with more different cells is no period.
# The measures of a period are taken on a sample of its rows with an outcome, so that memory stays bounded.
_MOST_JUDGED_ROWS = 100_000  # An AUC is then known to about 0.003.
_FEWEST_JUDGED_ROWS = 2000
_JUDGED_ROWS_IN_ALL = 2_000_000
_MOST_VALUES = 2**20  # of the rows that are explained at once, over all columns and outputs


def monitor(
    model: TabularEstimator,
    X: Any,
    y: Any = None,
    time_column: str | int | None = None,
    period: str = "month",
    *,
    output: Any = None,
    exposure: Any = None,
) -> Watch:
    """Hold each period's rows against the training rows, of which the model's own file tells enough.

    Args:
        model: A fitted exact model or scorecard.
        X: The rows that it scored, of shape (rows, features). It may hold more columns.
        y: Their outcomes, as `fit` takes them. An outcome that is not known yet is a missing cell.
        time_column: The column of `X` that tells when a row was scored. The model need not read it. If it holds no
            dates, each of its different cells is a period. With None, all rows are one period.
        period: For dates, `"day"`, `"week"`, `"month"`, `"quarter"` or `"year"`.
        output: One class or target to watch. By default it is the second of two classes, and otherwise all.
        exposure: Under a log link, how long each row was at risk, of shape (rows,). By default it is the column of `X`
            that held the exposure in `fit`.

    Returns:
        The watch, with its `periods`, `columns` and `alerts`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapClassifier
        >>> from viashap.monitoring import monitor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "bp"]][:300], y[:300] > 200)
        >>> live = X[300:].assign(scored=["2025-01-15", "2025-02-15"] * 71)
        >>> live.loc[live.scored > "2025-02", "bmi"] = None
        >>> monitor(model, live, time_column="scored").alerts.loc[0, ["period", "column"]].tolist()
        ['2025-02', 'bmi']
    """
    watching = Monitor(model, time_column, period, output=output)
    watching.add(X, y, exposure=exposure)
    return watching.finish()


class Monitor:
    """`monitor` for a table that comes in parts, in any order. Its memory does not grow with the rows.

    Args:
        model: A fitted exact model or scorecard.
        time_column: As in `monitor`.
        period: As in `monitor`.
        output: As in `monitor`.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import ViaShapClassifier
        >>> from viashap.monitoring import Monitor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> model = ViaShapClassifier("scorecard", random_state=0).fit(X[["bmi", "bp"]][:300], y[:300] > 200)
        >>> watching = Monitor(model)
    """

    def __init__(
        self,
        model: TabularEstimator,
        time_column: str | int | None = None,
        period: str = "month",
        *,
        output: Any = None,
    ) -> None:
        check_option(period, PERIODS, "period")
        exact = _with_population(model)
        self._estimator = model
        self._time_column = time_column
        self._period = period
        self._focus = Focus.of(exact, output)
        with kernel_threads(model.n_jobs):
            self._training = Training.of(exact, None if time_column is None else str(time_column))
        self._tallies: dict[Period, Tally] = {}
        self._generator = np.random.default_rng(0)
        self._judged_rows = 0  # that have come since the samples were last thinned

    def add(self, X: Any, y: Any = None, *, exposure: Any = None) -> None:
        """Count in one part. If it is refused, nothing of it is counted.

        Args:
            X: As in `monitor`.
            y: As in `monitor`.
            exposure: As in `monitor`.

        Examples:
            >>> watching.add(X[300:400], y[300:400] > 200)
        """
        model = self._training.model
        table = as_table(X)
        period_numbers, periods = self._periods_of(table)
        is_known, observed = _read_outcomes(model.loss, y, table.n_rows)
        exposures = model.loss.exposures(table, exposure) if is_known.any() else None
        exposures = np.ones(table.n_rows) if exposures is None else exposures
        # The alerts tell of unseen cells, so the encoder need not warn of them.
        aligned = replace(self._estimator._read(table)[1], tally=lambda _: None)
        # Every cell is read before any is counted. Numbers take far less room than the values do.
        numbers = np.concatenate([part for _, part in model.encoder.chunks(aligned, warn=False)])

        tallies = [self._tallies.setdefault(each, Tally(self._training, self._focus.positions)) for each in periods]
        self._count_odd_levels(aligned, numbers, period_numbers, tallies)
        tickets = self._generator.random(table.n_rows)
        size = max(1, _MOST_VALUES // self._training.mean_values.size)
        for first in range(0, table.n_rows, size):
            with kernel_threads(self._estimator.n_jobs):
                scored = ScoredRows.of(self._training, numbers[first : first + size])
            for number, rows in _rows_by_number(period_numbers[first : first + size]).items():
                tallies[number].add(scored, rows)
                known = rows[is_known[first + rows]]
                if len(known):
                    at = first + known
                    judged = JudgedRows(scored.scores[known], observed[at], exposures[at], tickets[at])
                    tallies[number].add_outcomes(judged)
                    self._judged_rows += len(known)
            if self._judged_rows > _JUDGED_ROWS_IN_ALL:
                self._thin()

    def finish(self) -> Watch:
        """Judge all the rows that were added.

        Returns:
            The watch, as `monitor` gives it.

        Examples:
            >>> watching.add(X[400:])
            >>> watching.finish().periods.columns.tolist()[:3]
            ['period', 'rows', 'mean_score']
        """
        if not self._tallies:
            raise InputError("There are no rows to monitor: at least one is needed.")
        self._thin()
        outputs = self._outputs()
        findings = [Findings(period.label, self._tallies[period], outputs) for period in sorted(self._tallies)]
        return Watch.of(findings)

    def _periods_of(self, table: Table) -> tuple[np.ndarray, list[Period]]:
        """Each row's position in a list of the different periods that the rows have."""
        if self._time_column is None:
            return np.zeros(table.n_rows, dtype=int), [WHOLE_TABLE]
        names = table.names or [f"x{position}" for position in range(len(table.columns))]
        (position,) = select_columns([self._time_column], names, "time_column")
        numbers, periods = periods_of(names[position], table.columns[position], self._period)
        used = {periods[number] for number in np.unique(numbers)}
        if len(used | self._tallies.keys()) > _MOST_PERIODS:
            raise InputError(
                f"Column {names[position]!r} gives more than {_MOST_PERIODS:,} periods. Give it as dates, or choose a "
                "longer period.",
                column=names[position],
                parameter="time_column",
            )
        places = {period: place for place, period in enumerate(used)}
        return np.array([places.get(period, -1) for period in periods])[numbers], list(places)

    def _count_odd_levels(
        self, table: Table, numbers: np.ndarray, period_numbers: np.ndarray, tallies: list[Tally]
    ) -> None:
        encoder = self._training.model.encoder
        for position, column in enumerate(encoder.columns):
            if isinstance(column, Category) and position not in encoder.private_columns:
                recased = period_numbers[_is_recased(column, table.columns[position])]
                for number, rows in _rows_by_number(recased).items():
                    tallies[number].recased_rows[position] += len(rows)
                new = np.flatnonzero(numbers[:, position] == Category.UNSEEN)
                for number, rows in _rows_by_number(period_numbers[new]).items():
                    tallies[number].add_new_levels(position, table.columns[position][new[rows]])

    def _thin(self) -> None:
        most = np.clip(_JUDGED_ROWS_IN_ALL // len(self._tallies), _FEWEST_JUDGED_ROWS, _MOST_JUDGED_ROWS)
        for tally in self._tallies.values():
            tally.thin(most)
        self._judged_rows = 0

    def _outputs(self) -> list[WatchedOutput]:
        model = self._training.model
        forecasts = Outcomes(model.loss, None, chosen=self._focus.positions).of_scores(model.base[None]).each
        outputs = []
        for position, forecast in zip(self._focus.positions, forecasts, strict=True):
            chosen = model.outputs.choices[position]
            quantity = model.outputs.quantity([chosen])
            outputs.append(WatchedOutput(chosen.name, chosen.number, chosen.sign, quantity, forecast.noun))
        return outputs


def _with_population(estimator: TabularEstimator) -> ExactModel:
    if not isinstance(estimator, TabularEstimator):
        raise TypeError(f"monitor needs a viashap model of a table, not a {type(estimator).__name__}.")
    check_is_fitted(estimator)
    model = estimator.model_
    if not isinstance(model, ExactModel) or model.population is None:
        raise InputError(
            "monitor needs the population of the training rows, which the paper's networks and files of format 1 do "
            "not hold. Use model.explain_change(X_train, X), or fit an exact model or a scorecard.",
            parameter="model",
        )
    return model


def _is_recased(column: Category, cells: Cells) -> np.ndarray:
    """Whether each cell is one of the column's levels, but in other capitals than the training rows had."""
    spellings = {level.strip() for level in column.levels}
    folded = {level.lower() for level in spellings}

    def is_recased(cell: Any) -> float:
        level = (as_level(cell) or "").strip()
        return level not in spellings and level.lower() in folded and cell in column.codes

    return convert(cells, is_recased)[0] > 0


def _rows_by_number(numbers: np.ndarray) -> dict[int, np.ndarray]:
    return pd.Series(numbers).groupby(numbers).indices


def _read_outcomes(loss: Loss, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row's outcome is known, and the outcomes as `loss.read` gives them, which hold only there."""
    if y is None:
        return np.zeros(n_rows, dtype=bool), np.zeros(n_rows)
    if isinstance(y, Mapping) or (isinstance(y, np.ndarray) and y.dtype.names):
        y = pd.DataFrame(y)
    cells, names = as_columns(y.astype(object) if isinstance(y, pd.DataFrame) else y, n_rows, "y")
    cells = cells.reshape(n_rows, -1)
    is_known = ~np.any([_is_missing(column, loss) for column in cells.T], axis=0)
    if not is_known.any():
        return is_known, np.zeros(n_rows)
    # A known outcome stands in for the others, so that an error names the user's own row.
    filled = cells[np.where(is_known, np.arange(n_rows), is_known.argmax())]
    return is_known, loss.read(filled if names is None else pd.DataFrame(filled, columns=names), n_rows)


def _is_missing(cells: np.ndarray, loss: Loss) -> np.ndarray:
    """Marks such as NA mean missing too, unless they are a class."""
    if cells.dtype.kind in "fiubm":
        return pd.isna(cells)

    def is_blank(cell: Any) -> float:
        number = as_number(cell)
        is_mark = number is not None and np.isnan(number)
        return is_missing(cell) or (is_mark and not (loss.has_classes and loss.number_of(cell) is not None))

    return convert(cells, is_blank)[0] > 0
