"""`viashap counterfactual`."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from viashap.cli.choices import split_at_column
from viashap.cli.known_rows import check_cells
from viashap.cli.paths import check_output, load_model
from viashap.estimators.tabular import TabularEstimator
from viashap.explanation.wording import unused_name
from viashap.io.header import match_names
from viashap.io.options import FileOptions
from viashap.io.table_file import Batch, TableFile
from viashap.io.writer import check_table_name, write_table
from viashap.notices import InputError
from viashap.review.counterfactuals import NoneFoundWarning
from viashap.serving.side_columns import read_exposure
from viashap.tables.columns import Category, Quantity
from viashap.tables.encoder import Encoder
from viashap.tables.table import as_table


@dataclass(frozen=True, kw_only=True)
class Question:
    """The goal, and the limits on what may change, as they were typed."""

    at_most: float | None
    at_least: float | None
    of_class: str | None
    fixed: list[str]
    increasing: list[str]
    decreasing: list[str]
    allow: list[str]
    count: int
    max_changes: int | None

    def arguments(self, encoder: Encoder) -> dict[str, Any]:
        """Of `model.counterfactual`."""
        return {
            "at_most": self.at_most,
            "at_least": self.at_least,
            "output": self.of_class,
            "fixed": [_own_name(encoder, name) for name in self.fixed],
            "allowed": self._allowed(encoder),
            "count": self.count,
            "max_changes": self.max_changes,
        }

    def _allowed(self, encoder: Encoder) -> dict[str, Any]:
        rules: list[tuple[str, Any]] = [(_own_name(encoder, name), "increase") for name in self.increasing]
        rules += [(_own_name(encoder, name), "decrease") for name in self.decreasing]
        allowed: dict[str, Any] = {}
        for entry in self.allow:
            typed_name, cells = split_at_column(entry, encoder.names)
            name = _own_name(encoder, typed_name)
            if cells and isinstance(encoder.columns[encoder.names.index(name)], Category):
                allowed.setdefault(name, []).append(cells)
            elif cells.count("..") == 1:
                rules.append((name, tuple(cells.split(".."))))
            else:
                raise InputError(f"--allow {entry} must give a range, as in age=18..65 or age=18.., or a level.")
        for name, rule in rules:
            if allowed.setdefault(name, rule) != rule:
                raise InputError(f"{name!r} is given two rules. Give it one direction or one range.")
        return allowed


@dataclass
class _Tally:
    rows: int = 0
    changed: int = 0
    met: int = 0  # the goal as they were

    def __str__(self) -> str:
        return (
            f"Of {self.rows:,} rows, {self.changed:,} get changes, {self.met:,} need none, "
            f"{self.rows - self.changed - self.met:,} have none that was found."
        )


def run_counterfactual(
    model_path: Path, data: Path, output: Path | None, ids: list[str], options: FileOptions, question: Question
) -> None:
    if (question.at_most is None) == (question.at_least is None):
        raise InputError("Give one threshold: either --at-most or --at-least.")
    check_output(output, model_path, data)
    check_table_name(output)
    model = load_model(model_path)
    arguments = question.arguments(model.model_.encoder)
    tally = _Tally()
    with TableFile.open(data, model.model_.encoder.names, options) as file:
        write_table(_tables(model, file, list(dict.fromkeys(file.find(ids))), arguments, tally), output)
    print(tally, file=sys.stderr)


def _tables(
    model: TabularEstimator, file: TableFile, ids: list[str], arguments: dict[str, Any], tally: _Tally
) -> Iterator[pd.DataFrame]:
    encoder = model.model_.encoder
    loss = model.model_.loss
    exposure = None if loss.exposure_position is None else file.find([str(loss.exposure_name)])[0]
    batches = file.batches(encoder.columns, [*ids, *filter(None, [exposure])])
    for batch in tqdm(batches, unit=" batches", disable=None, delay=1, leave=False):
        check_cells(file, batch.X, encoder.columns)
        X = _with_local_times(encoder, batch)
        if exposure is not None:
            X[loss.exposure_name] = read_exposure(file, batch.passed, exposure)
        with warnings.catch_warnings(action="ignore", category=NoneFoundWarning):  # the tally counts such rows
            found = model.counterfactual(X, **arguments)
        is_changed = found.iloc[:, -1] > 0  # by the cost
        tally.rows += len(X)
        tally.changed += found.index[is_changed].nunique()
        tally.met += int((~is_changed).sum())

        found = found[is_changed].rename(columns=dict(zip(found.columns, encoder.names, strict=False)))
        labels = batch.passed[ids] if ids else pd.DataFrame({"row": batch.positions + 1})
        labels = labels.iloc[found.index].set_axis([unused_name(name, list(found)) for name in labels], axis=1)
        yield pd.concat([labels.reset_index(drop=True), found.reset_index(drop=True)], axis=1)


def _with_local_times(encoder: Encoder, batch: Batch) -> pd.DataFrame:
    """The rows, with their times in the model's own zone. Cells that stay and cells that change then read alike."""
    X = batch.X.reset_index(drop=True)
    for column, cells in zip(encoder.columns, as_table(X).columns, strict=True):
        if isinstance(column, Quantity) and column.zone is not None:
            X[column.name] = column.write(column.read(cells))
    return X


def _own_name(encoder: Encoder, typed: str) -> str:
    return encoder.names[match_names([typed], encoder.names, "The model")[0]]
