"""`viashap audit` and `viashap report`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viashap.cli.paths import check_output, load_model, reference_path
from viashap.cli.scoring import follow_reference, read_whole
from viashap.cli.target import read_known_target, with_events
from viashap.cli.training_data import check_cells
from viashap.estimators.tabular import TabularEstimator
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.io.writer import check_table_name, write_table
from viashap.losses.cox import Cox
from viashap.losses.log_loss import LogLoss
from viashap.notices import InputError
from viashap.serving.exposure import exposure_column, read_exposure
from viashap.tables.columns import CellError


def run_audit(
    model_path: Path, data: Path, rows: int, output: Path | None, reference: str | None, options: FileOptions
) -> None:
    check_output(output, model_path, data, reference_path(reference))
    check_table_name(output)
    model = follow_reference(load_model(model_path), reference, options)
    audit = model.audit(_draw_rows(model, data, rows, options))
    print(audit)
    if output is not None:
        write_table([audit.to_frame().reset_index(names="row")], output)


def run_report(
    model_path: Path,
    data: Path,
    output: Path,
    targets: list[str] | None,
    compare: Path | None,
    challenger: Path | None,
    exposure: str | None,
    reference: str | None,
    options: FileOptions,
    choices: dict[str, Any],
) -> None:
    """`choices` are arguments of `write_report`, with `segment` and `protected` as names."""
    check_output(output, model_path, data, compare, challenger, reference_path(reference))
    model = follow_reference(load_model(model_path), reference, options)
    from viashap.report import write_report

    encoder, targets = model.model_.encoder, targets or _target_names(model)
    rival = None if challenger is None else load_model(challenger)
    with TableFile.open(data, encoder.names, options) as file:
        exposure = exposure_column(model, file.source.names, file.name, exposure and file.find([exposure])[0])
        grouping = [*filter(None, [choices["segment"]]), *choices["protected"]]
        rows = file.read(encoder.columns, [*targets, *grouping, *filter(None, [exposure])])
        check_cells(file, rows.X, encoder.columns)
        y, X = _outcomes(model, file, rows.passed[file.find(targets)]), rows.X
        exposures = None if exposure is None else read_exposure(file, rows.passed[exposure])
        for name in grouping:
            if name not in X:
                X = X.join(file.interpret(rows.passed[file.find([name])].set_axis([name], axis=1), {name: None}))
    X = X.set_axis(rows.positions + 1)
    if rival is not None:  # it may read columns that the model does not
        own = read_whole(rival, data, options)
        X = X.assign(**{name: own[name].to_numpy() for name in own if name not in X})
    choices = choices | {"protected": X[list(dict.fromkeys(choices["protected"]))] if choices["protected"] else None}
    other = None if compare is None else read_whole(model, compare, options)
    write_report(model, X, y, output, compare=other, challenger=rival, exposure=exposures, **choices)
    print(f"Wrote {output}.")


def _draw_rows(model: TabularEstimator, data: Path, count: int, options: FileOptions) -> pd.DataFrame:
    """An even draw from a file of any length, indexed by row number from 1."""
    encoder, generator = model.model_.encoder, np.random.default_rng(0)
    drawn, tickets = None, np.zeros(0)
    with TableFile.open(data, encoder.names, options) as file:
        for batch in file.batches(encoder.columns):
            check_cells(file, batch.X, encoder.columns)
            drawn = pd.concat([drawn, batch.X.set_axis(batch.positions + 1)])
            tickets = np.append(tickets, generator.random(len(batch.X)))
            kept = np.sort(np.argsort(tickets)[:count])
            drawn, tickets = drawn.iloc[kept], tickets[kept]
    return drawn


def _target_names(model: TabularEstimator) -> list[str]:
    if not (names := model.model_.loss.target_names):
        raise InputError("This model was fitted on a target with no name. Name its column with --target.")
    return names


def _outcomes(model: TabularEstimator, file: TableFile, typed: pd.DataFrame) -> pd.Series | pd.DataFrame:
    if isinstance(loss := model.model_.loss, Cox):
        if typed.shape[1] != 2:
            raise InputError("A survival model has two targets. Pass --target for the time, and again for the event.")
        time = read_known_target(file, typed.iloc[:, 0], "regression")
        return with_events(file, time, typed.iloc[:, 1]).set_axis(loss.names, axis=1)
    if not isinstance(loss, LogLoss):
        if typed.shape[1] != model.model_.loss.outputs:
            raise InputError(
                f"The model has {model.model_.loss.outputs} targets. Pass --target once for each, in order."
            )
        y = pd.concat([read_known_target(file, column, "regression") for _, column in typed.items()], axis=1)
        return y.set_axis(model.model_.loss.output_names, axis=1).squeeze(axis=1)
    y = read_known_target(file, typed.iloc[:, -1], "classification")
    with file.locating(y):
        for row, label in y.reset_index(drop=True).drop_duplicates().items():
            if loss.number_of(label) is None:
                raise CellError(y.name, row, label, f"is not one of the model's classes, {model.classes_.tolist()}.")
    return y
