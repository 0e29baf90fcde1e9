"""`viashap fit`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from viashap.cli.describing import describe
from viashap.cli.fit_request import FitRequest
from viashap.cli.held_out import print_score, split_rows
from viashap.cli.paths import check_output, reference_path
from viashap.cli.scoring import follow_reference
from viashap.cli.target import read_known_target
from viashap.cli.training_data import (
    Examples,
    Roles,
    check_cells,
    describe_columns,
    read_examples,
    read_weights,
)
from viashap.estimators.tabular import TabularEstimator
from viashap.io.parquet_source import ParquetSource
from viashap.io.table_file import TableFile
from viashap.losses.log_link import read_target
from viashap.notices import InputError
from viashap.settings.losses import Tweedie, checked_loss
from viashap.tables.columns import Column
from viashap.tables.inference import infer_kind

_OPENING_ROWS = 100_000  # from which every rank of a distributed fit infers the task and the columns' kinds


def run_fit(request: FitRequest) -> None:
    check_output(
        request.output,
        request.data,
        request.validation,
        request.params["checkpoint"],
        reference_path(request.reference),
    )
    if (path := reference_path(request.reference)) is not None and not path.exists():
        raise FileNotFoundError(f"{path} does not exist. --reference takes a file of rows, or the word population.")
    if request.reference is not None and request.params["backbone"] not in ("exact", "scorecard"):
        raise InputError("--reference needs the exact backbone or the scorecard.")
    check_output(request.params["checkpoint"], request.data, request.validation)
    is_distributed = int(os.environ.get("WORLD_SIZE", "1")) > 1
    if request.calibrate and request.validation is None and (is_distributed or not request.holdout):
        raise InputError("--calibrate needs rows that training has not seen. Pass --validation.")
    with (
        TableFile.open(request.data, [request.roles.target], request.options) as file,
        _steps_printed(not request.params["verbose"] and os.environ.get("RANK", "0") == "0"),
    ):
        fit = _fit_on_ranks if is_distributed else _fit_here
        model, held = fit(request, file, request.roles.spelled_as(file))
    if model is None:
        return
    if held is not None and request.calibrate:
        held, spare = split_rows(held, 0.5, request.params["random_state"], by_class=True)
        if spare is None:
            raise InputError("There are too few held-out rows to calibrate on. Leave out --calibrate.")
        model.calibrate(spare.X, spare.y, spare.weights)
    follow_reference(model, request.reference, request.options).save(request.output)
    if held is not None:
        print_score(model, held, "held-out" if request.validation is None else "validation")
    print(f"Wrote {request.output}.")


@contextmanager
def _steps_printed(is_wanted: bool) -> Iterator[None]:
    """Where no bar is drawn, as in a log file, each step of the fit gets a line."""
    log, handler = logging.getLogger("viashap"), logging.StreamHandler(sys.stdout)
    level = log.level
    if is_wanted:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _fit_here(request: FitRequest, file: TableFile, roles: Roles) -> tuple[TabularEstimator | None, Examples | None]:
    examples, task = read_examples(file, roles, request.task)
    model = request.estimator(roles, task)
    _check_range(model, file, examples)
    columns = describe(file, examples, roles, task, request)
    held = _read_validation(request, model, columns, roles, task)
    if held is not None:
        more = {"exposure": examples.exposure, "exposure_val": held.exposure} if roles.exposure else {}
        return model.fit(examples.X, examples.y, examples.weights, held.X, held.y, groups=examples.groups, **more), held
    examples, held = split_rows(examples, request.holdout, request.params["random_state"], task != "regression")
    # The cells that made a column text, such as the code 007, may all have been held out.
    text = [column.name for column in columns if column.kind == "category" and column.name not in roles.text]
    lapsed = [name for name in text if infer_kind(examples.X[name].array) != "category"]
    model = request.estimator(replace(roles, categorical=[*roles.categorical, *lapsed]), task)
    exposures = {"exposure": examples.exposure} if roles.exposure else {}
    return model.fit(examples.X, examples.y, examples.weights, groups=examples.groups, **exposures), held


def _fit_on_ranks(
    request: FitRequest, file: TableFile, roles: Roles
) -> tuple[TabularEstimator | None, Examples | None]:
    """Under torchrun. The model is None on all ranks but the one that should save it."""
    from viashap.estimators.distributed import fit_distributed

    source = file.source
    if not isinstance(source, ParquetSource):
        raise InputError(f"Under torchrun each rank reads its own rows, which needs Parquet. Convert {request.data}.")
    if roles.weight is not None:
        raise InputError("--weight does not work under torchrun. Fit in one process.")

    def read(start: int, stop: int, task: str | None) -> tuple[TableFile, Examples, str]:
        share = TableFile(source.rows(start, stop), file.name, request.options)
        return share, *read_examples(share, roles, task)

    def read_share(rank: int, ranks: int) -> tuple[pd.DataFrame, Any, Any, Any]:
        if source.stop < ranks:
            raise InputError(f"{request.data} has fewer rows than there are ranks. Start fewer processes.")
        share, examples, _ = read(source.stop * rank // ranks, source.stop * (rank + 1) // ranks, task)
        describe_columns(share, examples.X, [*roles.categorical, *roles.text])
        _check_range(model, share, examples)
        return examples.X, examples.y, examples.groups, examples.exposure

    opening, examples, task = read(0, min(source.stop, _OPENING_ROWS), request.task)
    model = request.estimator(roles, task)
    columns = describe(opening, examples, roles, task, request, os.environ.get("RANK", "0") == "0")
    held = _read_validation(request, model, columns, roles, task)
    return model if fit_distributed(model, read_share) else None, held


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
