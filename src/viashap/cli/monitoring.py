"""`viashap monitor`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from viashap.cli.choices import exposure_in
from viashap.cli.known_rows import check_labels, target_names
from viashap.cli.paths import check_output, is_page, load_model
from viashap.cli.target import read_numbers
from viashap.estimators.tabular import TabularEstimator
from viashap.io.header import tidy
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.io.writer import write_table
from viashap.losses.base import Loss
from viashap.monitoring import Monitor, Watch
from viashap.notices import InputError
from viashap.serving.side_columns import SideColumns, Source, read_exposure
from viashap.tables.cells import holds_durations

_TABLES = ("periods", "columns", "alerts")


@dataclass(frozen=True, kw_only=True)
class MonitorRequest:
    model: Path
    data: Path
    output: Path
    options: FileOptions
    time_column: str | None
    period: str
    targets: list[str]
    exposure: str | None
    of_class: str | None
    threads: int | None


def run_monitor(request: MonitorRequest) -> Watch:
    page, tables = _output_paths(request)
    model = load_model(request.model).set_params(n_jobs=request.threads)
    with TableFile.open(request.data, model.model_.encoder.names, request.options) as file:
        watch = _watch(model, file, request)
    page.parent.mkdir(exist_ok=True)
    for name, path in tables.items():
        write_table([getattr(watch, name)], path)
    watch.to_html(page)
    print(watch)
    print(f"Wrote {page}, and the tables {', '.join(path.name for path in tables.values())} beside it.")
    return watch


def _output_paths(request: MonitorRequest) -> tuple[Path, dict[str, Path]]:
    """Of the page, and of each table."""
    output = request.output
    is_folder = output.is_dir() or not (output.suffix or output.exists())
    if not is_folder and not is_page(output):
        raise InputError(f"Cannot write {output}: name a page that ends in .html, or a folder.")
    check_output(output, request.model, request.data, is_folder=is_folder)
    page = output / "monitor.html" if is_folder else output
    tables = {name: page.with_name(f"{name}.csv" if is_folder else f"{page.stem}.{name}.csv") for name in _TABLES}
    if page.parent.exists():
        for path in page, *tables.values():
            check_output(path, request.model, request.data)
    return page, tables


def _watch(model: TabularEstimator, file: TableFile, request: MonitorRequest) -> Watch:
    encoder = model.model_.encoder
    loss = model.model_.loss
    time_column = _time_column(model, file, request.time_column)
    other_time = [] if time_column is None or time_column in encoder.names else [time_column]
    targets = _targets(loss, file, request.targets)
    side = SideColumns(exposure=exposure_in(file, model, request.exposure) if targets else None)

    watching = Monitor(model, time_column, request.period, output=request.of_class)
    batches = file.batches(encoder.columns, [*other_time, *targets, *side.names])
    for batch in tqdm(batches, unit=" batches", disable=None, delay=1, leave=False):
        X = batch.X.assign(**file.interpret(batch.passed, dict.fromkeys(other_time)))
        y = _outcomes(loss, file, batch.passed[targets]) if targets else None
        exposure = None if y is None else _exposures(file, batch.passed, side.exposure, y)
        with file.locating(X):
            watching.add(X, y, exposure=exposure)
    return watching.finish()


def _time_column(model: TabularEstimator, file: TableFile, typed: str | None) -> str | None:
    """As the model spells it, if it is one of its columns."""
    if typed is None:
        record = model.model_.record
        return None if record is None else record.time_column
    (name,) = file.find([typed])
    own = {tidy(each).casefold(): each for each in model.model_.encoder.names}
    return name if name in own.values() else own.get(tidy(name).casefold(), name)


def _targets(loss: Loss, file: TableFile, typed: list[str]) -> list[str]:
    """Live rows need not have outcomes, so those of the fit are read only if the file has them."""
    present = {tidy(name).casefold() for name in file.source.names}
    has_own = bool(loss.target_names) and all(tidy(name).casefold() in present for name in loss.target_names)
    return file.find(target_names(loss, typed)) if typed or has_own else []


def _outcomes(loss: Loss, file: TableFile, typed: pd.DataFrame) -> pd.Series | pd.DataFrame:
    """Those that are not known yet stay missing. Labels and events stay as typed, for the model to match."""
    if loss.has_classes:
        check_labels(loss, file, typed.iloc[:, -1])
        return typed.iloc[:, -1].astype(object)
    if loss.is_survival:
        time, event = loss.target_names
        times = typed.iloc[:, 0]
        if not holds_durations(times.array):
            times = read_numbers(file, times)
        return pd.DataFrame({time: times, event: typed.iloc[:, 1]})
    numbers = np.column_stack([read_numbers(file, cells) for _, cells in typed.items()])
    return pd.DataFrame(numbers, columns=loss.output_names).squeeze(axis=1)


def _exposures(file: TableFile, typed: pd.DataFrame, exposure: Source, y: pd.Series) -> np.ndarray | None:
    """A row with no outcome yet may have no exposure either. It is never compared with one, so any number serves."""
    if exposure is None:
        return None
    is_known = y.notna().to_numpy()
    exposures = np.ones(len(y))
    if is_known.any():
        exposures[is_known] = read_exposure(file, typed[is_known], exposure)
    return exposures
