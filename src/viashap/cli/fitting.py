"""`viashap fit`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from viashap.cli.describing import print_reading, summarise_columns
from viashap.cli.fit_request import FitRequest
from viashap.cli.held_out import print_score, print_validation, split_by_time, split_rows
from viashap.cli.known_rows import check_cells
from viashap.cli.paths import check_output
from viashap.cli.references import follow_reference, reference_path
from viashap.cli.roles import Roles
from viashap.cli.target import read_known_target
from viashap.cli.training_data import Examples, as_subjects, read_examples, read_weights
from viashap.estimators.tabular import TabularEstimator
from viashap.io.parquet_source import ParquetSource
from viashap.io.table_file import TableFile
from viashap.losses.log_link import read_target
from viashap.notices import InputError
from viashap.settings.losses import Tweedie, checked_loss
from viashap.tables.columns import Column, Quantity
from viashap.tables.kinds import infer_kind

_OPENING_ROWS = 100_000  # from which every rank of a distributed fit infers the task and the columns' kinds


class _Fitted(NamedTuple):
    model: TabularEstimator
    unseen: Examples | None  # rows that it did not learn from: those of --validation or of --holdout


def run_fit(request: FitRequest) -> None:
    is_distributed = int(os.environ.get("WORLD_SIZE", "1")) > 1
    _check_request(request, is_distributed)
    with (
        TableFile.open(request.data, [request.roles.target], request.options) as file,
        _steps_printed(not request.params["verbose"] and _is_first_rank()),
    ):
        fit = _fit_on_ranks if is_distributed else _fit_here
        fitted = fit(request, file, request.roles.spelled_as(file))
    if fitted is None:
        return
    model, unseen = fitted
    if request.calibrate:
        unseen = _calibrate_on_half(model, unseen, request.params["random_state"])
    follow_reference(model, request.reference, request.options).save(request.output)
    if request.validation is None:
        print_validation(model)
    if unseen is not None:
        print_score(model, unseen, "held-out" if request.validation is None else "validation")
    print(f"Wrote {request.output}.")


def _check_request(request: FitRequest, is_distributed: bool) -> None:
    checkpoint = request.params["checkpoint"]
    check_output(request.output, request.data, request.validation, checkpoint, reference_path(request.reference))
    check_output(checkpoint, request.data, request.validation)
    if request.reference not in (None, "baseline") and request.backbone not in ("exact", "scorecard"):
        raise InputError("--reference needs the exact backbone or the scorecard.")
    if request.calibrate and request.validation is None and (is_distributed or not request.share_kept_out):
        raise InputError("--calibrate needs rows that training has not seen. Pass --validation.")


def _is_first_rank() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _calibrate_on_half(model: Any, unseen: Examples | None, seed: int) -> Examples:
    """Gives the other half."""
    if unseen is not None:
        rest, half = split_rows(unseen, 0.5, seed, by_class=True)
        if half is not None:
            model.calibrate(half.X, half.y, half.weights)
            return rest
    raise InputError("There are too few held-out rows to calibrate on. Leave out --calibrate.")


@contextmanager
def _steps_printed(is_wanted: bool) -> Iterator[None]:
    """Where no bar is drawn, as in a log file, each step of the fit gets a line."""
    log = logging.getLogger("viashap")
    handler = logging.StreamHandler(sys.stdout)
    level = log.level
    if is_wanted:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _fit_here(request: FitRequest, file: TableFile, roles: Roles) -> _Fitted:
    examples, task = read_examples(file, roles, request.task)
    model = request.estimator(file, roles, task)
    _check_range(model, file, examples)
    summaries = summarise_columns(file, examples.X, roles)
    print_reading(file.name, examples, summaries, roles, task, request)
    columns = [each.column for each in summaries]
    validation = _read_validation(request, model, columns, roles, task)

    unseen = validation
    if request.share_kept_out:
        examples, unseen = _keep_out(request, model, examples, columns, task)
        # The cells that made a column text, such as the code 007, may all have been kept out.
        levels = [column.name for column in columns if column.kind == "category" and column.name not in roles.text]
        lapsed = [name for name in levels if infer_kind(examples.X[name].array) != "category"]
        model = request.estimator(file, replace(roles, categorical=[*roles.categorical, *lapsed]), task)
    with naming_wild_line(file, examples):
        return _Fitted(model.fit(**examples.fit_arguments(validation)), unseen)


def _keep_out(
    request: FitRequest, model: TabularEstimator, examples: Examples, columns: list[Column], task: str
) -> tuple[Examples, Examples | None]:
    for column in columns:
        if request.time_column is not None and isinstance(column, Quantity) and column.name == model.time_column:
            return split_by_time(examples, request.share_kept_out, column.read(examples.X[column.name].array))
    return split_rows(examples, request.share_kept_out, request.params["random_state"], task != "regression")


@contextmanager
def naming_wild_line(file: TableFile, examples: Examples) -> Iterator[None]:
    """The estimator counts rows from 0, and the user needs the line of the file."""
    try:
        yield
    except InputError as error:
        if error.parameter != "wild_targets" or error.row is None:
            raise
        place = file.place(examples.y.index[error.row])
        raise InputError(f"{error.message} Row {error.row} is {place}.", error.advice, error.column) from None


def _fit_on_ranks(request: FitRequest, file: TableFile, roles: Roles) -> _Fitted | None:
    """Under torchrun. None on all ranks but the one that should save the model."""
    from viashap.estimators.distributed import fit_distributed

    source = file.source
    if not isinstance(source, ParquetSource):
        raise InputError(f"Under torchrun each rank reads its own rows, which needs Parquet. Convert {request.data}.")
    if roles.weight is not None:
        raise InputError("--weight does not work under torchrun. Fit in one process.")

    opening = TableFile(source.rows(0, min(source.stop, _OPENING_ROWS)), file.name, request.options)
    examples, task = read_examples(opening, roles, request.task)
    model = request.estimator(file, roles, task)
    summaries = summarise_columns(opening, examples.X, roles)
    if _is_first_rank():
        print_reading(file.name, examples, summaries, roles, task, request)
    validation = _read_validation(request, model, [each.column for each in summaries], roles, task)
    # All ranks must tell subjects by the same column, whether or not it repeats in their own share.
    subjects = None if examples.groups is None else str(examples.groups.name)

    def read_share(rank: int, ranks: int) -> tuple[pd.DataFrame, Any, Any, Any]:
        if source.stop < ranks:
            raise InputError(f"{request.data} has fewer rows than there are ranks. Start fewer processes.")
        rows = source.rows(source.stop * rank // ranks, source.stop * (rank + 1) // ranks)
        share = TableFile(rows, file.name, request.options)
        own, _ = read_examples(share, roles, task)
        summarise_columns(share, own.X, roles)
        _check_range(model, share, own)
        groups = None if subjects is None else as_subjects(share.typed([subjects])[subjects])
        return own.X, own.y, groups, own.exposure

    return _Fitted(model, validation) if fit_distributed(model, read_share) else None


def _check_range(model: TabularEstimator, file: TableFile, rows: Examples) -> None:
    """Before any rows are set aside, so that a fault is named by its line and does not wait for the fit's end."""
    if isinstance(loss := checked_loss(getattr(model, "loss", "squared_error")), Tweedie):
        with file.locating(rows.y):
            read_target(rows.y, len(rows.y), "y", loss.power)


def _read_validation(
    request: FitRequest, model: TabularEstimator, columns: list[Column], roles: Roles, task: str
) -> Examples | None:
    if request.validation is None:
        return None
    with TableFile.open(request.validation, [column.name for column in columns], request.options) as file:
        has_weights = roles.weight in file.source.names
        names = [*roles.outcomes, roles.weight] if roles.weight and has_weights else roles.outcomes
        rows = file.read(columns, names)
        typed = rows.passed.set_axis(list(dict.fromkeys(names)), axis=1)
        check_cells(file, rows.X, columns)
        weights = read_weights(file, typed[roles.weight]) if has_weights else None
        held = Examples(rows.X, read_known_target(file, typed[roles.target], task), weights)
        _check_range(model, file, held)
        return held.with_roles(file, typed, roles)
