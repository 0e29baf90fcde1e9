"""`viashap fit`."""

import ast
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from viashap.cli.held_out import print_score, split_rows
from viashap.cli.paths import check_output, reference_path
from viashap.cli.scoring import follow_reference
from viashap.cli.target import read_known_target, task_reason
from viashap.cli.training_data import (
    Examples,
    Roles,
    check_cells,
    describe_columns,
    read_examples,
    read_weights,
)
from viashap.estimators.tabular import TabularEstimator
from viashap.notices import InputError
from viashap.tables.columns import Category, Column, Quantity
from viashap.tables.files.options import FileOptions
from viashap.tables.files.parquet_source import ParquetSource
from viashap.tables.files.table_file import TableFile
from viashap.tables.inference import infer_kind

_SHOWN_CLASSES = 10
_OPENING_ROWS = 100_000  # from which every rank of a distributed fit infers the task and the columns' kinds


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    data: Path
    output: Path
    options: FileOptions
    roles: Roles
    task: str | None
    params: dict[str, Any]  # of the estimator
    settings: list[str]  # more of them, as NAME=VALUE
    balanced: bool
    calibrate: bool
    holdout: float
    validation: Path | None
    reference: str | None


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
    if request.reference is not None and request.params["backbone"] != "exact":
        raise InputError("--reference needs the exact backbone.")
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
    columns = _describe(request, file, examples, roles, task)
    held = _read_validation(request, columns, roles, task)
    if held is not None:
        return _estimator(request, roles, task).fit(examples.X, examples.y, examples.weights, held.X, held.y), held
    examples, held = split_rows(examples, request.holdout, request.params["random_state"], task == "classification")
    # The cells that made a column text, such as the code 007, may all have been held out.
    text = [column.name for column in columns if column.kind == "category"]
    lapsed = [name for name in text if infer_kind(examples.X[name].array) != "category"]
    model = _estimator(request, replace(roles, categorical=[*roles.categorical, *lapsed]), task)
    return model.fit(examples.X, examples.y, examples.weights, groups=examples.groups), held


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

    def read_share(rank: int, ranks: int) -> tuple[pd.DataFrame, pd.Series, Any]:
        if source.stop < ranks:
            raise InputError(f"{request.data} has fewer rows than there are ranks. Start fewer processes.")
        share, examples, _ = read(source.stop * rank // ranks, source.stop * (rank + 1) // ranks, task)
        describe_columns(share, examples.X, roles.categorical)
        return examples.X, examples.y, examples.groups

    opening, examples, task = read(0, min(source.stop, _OPENING_ROWS), request.task)
    columns = _describe(request, opening, examples, roles, task, is_shown=os.environ.get("RANK", "0") == "0")
    held = _read_validation(request, columns, roles, task)
    model = _estimator(request, roles, task)
    return model if fit_distributed(model, read_share) else None, held


def _describe(
    request: FitRequest, file: TableFile, examples: Examples, roles: Roles, task: str, is_shown: bool = True
) -> list[Column]:
    """Say how each column was read, and give the kinds."""
    table, y = describe_columns(file, examples.X, roles.categorical), examples.y
    if task == "regression":
        contents = f"{y.min():.6g} to {y.max():.6g}"
    else:
        counts = Counter(y.tolist())
        contents = ", ".join(f"{label!r} ({rows:,})" for label, rows in counts.most_common(_SHOWN_CLASSES))
        contents += f" and {len(counts) - _SHOWN_CLASSES:,} more" if len(counts) > _SHOWN_CLASSES else ""
    width = min(40, max(map(len, table.index)))
    lines = [f"Read {len(y):,} rows of {file.name}."]
    for name, (kind, missing, cells) in table.iterrows():
        notes = filter(None, [cells, f"{missing:,} missing" if missing else ""])
        lines.append(f"  {name:<{width}}  {kind:<8}  {'; '.join(notes)}")
    lines.append(f"The task is {task} of {y.name!r}: {contents}.")
    if request.task is None and roles.target not in roles.categorical:
        lines.append(task_reason(y, task))
    if is_shown:
        print(*lines, sep="\n", flush=True)
    return [Category(name, ()) if kind == "category" else Quantity(name, kind) for name, kind in table["kind"].items()]


def _read_validation(request: FitRequest, columns: list[Column], roles: Roles, task: str) -> Examples | None:
    if request.validation is None:
        return None
    with TableFile.open(request.validation, [column.name for column in columns], request.options) as file:
        has_weights = roles.weight in file.source.names
        rows = file.read(columns, [roles.target, roles.weight] if roles.weight and has_weights else [roles.target])
        check_cells(file, rows.X, columns)
        weights = read_weights(file, rows.passed.iloc[:, -1]) if has_weights else None
        return Examples(rows.X, read_known_target(file, rows.passed.iloc[:, 0], task), weights)


def _estimator(request: FitRequest, roles: Roles, task: str) -> TabularEstimator:
    from viashap.estimators.classifier import ViaShapClassifier
    from viashap.estimators.regressor import ViaShapRegressor

    if task == "regression" and (request.balanced or request.calibrate):
        raise InputError("--balanced and --calibrate are for classification, and the task is regression.")
    if both := set(roles.increasing) & set(roles.decreasing):
        raise InputError(f"{min(both)!r} is given as both --increasing and --decreasing.")
    model = (ViaShapRegressor if task == "regression" else ViaShapClassifier)(
        categorical_features=sorted(set(roles.categorical) - {roles.target, roles.weight, roles.groups, *roles.ignored})
        or None,
        monotonic_cst=dict.fromkeys(roles.increasing, 1) | dict.fromkeys(roles.decreasing, -1) or None,
        **request.params,
    )
    if request.balanced:
        model.set_params(class_weight="balanced")
    return model.set_params(**dict(map(_setting, request.settings)))


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, as in backbone__members=2, not {text!r}.")
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return name, value
