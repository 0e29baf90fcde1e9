"""From a file to the rows that `fit` takes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from viashap.cli.roles import Roles
from viashap.cli.target import infer_task, read_labels, read_numbers, read_target, target_kind, with_events
from viashap.io.table_file import TableFile
from viashap.serving.side_columns import read_exposure
from viashap.tables.cells import as_level, distinct
from viashap.tables.columns import CellError

_FEWEST_SUBJECTS = 10  # An id with fewer different cells is a region or a wave, and cannot fill the folds.
_NO_ID = "no id, at "


@dataclass(frozen=True)
class Examples:
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame  # for survival, the time and the event
    weights: np.ndarray | None = None
    groups: pd.Series | None = None
    exposure: pd.Series | None = None

    def take(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(
            X=self.X.iloc[rows],
            y=self.y.iloc[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups.iloc[rows],
            exposure=None if self.exposure is None else self.exposure.iloc[rows],
        )

    def with_roles(self, file: TableFile, typed: pd.DataFrame, roles: Roles) -> Self:
        """With the events or the exposures among the `typed` columns."""
        if roles.event is not None:
            return replace(self, y=with_events(file, self.y, typed[roles.event]))
        if roles.exposure is not None:
            numbers = read_exposure(file, typed, roles.exposure)
            return replace(self, exposure=pd.Series(numbers, self.y.index, name=roles.exposure))
        return self

    def fit_arguments(self, validation: "Examples | None") -> dict[str, Any]:
        arguments = {"X": self.X, "y": self.y, "sample_weight": self.weights, "groups": self.groups}
        if self.exposure is not None:
            arguments["exposure"] = self.exposure
        if validation is not None:
            arguments |= {"X_val": validation.X, "y_val": validation.y}
            if validation.exposure is not None:
                arguments["exposure_val"] = validation.exposure
        return arguments


def read_examples(file: TableFile, roles: Roles, task: str | None) -> tuple[Examples, str]:
    """All rows of the file, and the task: the one given, else the one that the target suggests."""
    features = roles.features(file)
    typed = file.typed([*features, *roles.set_aside])
    if roles.target in roles.categorical and task != "survival":
        task = "classification"
    kinds = {name: "category" if name in (*roles.categorical, *roles.text) else None for name in features}
    kinds[roles.target] = target_kind(file, typed[roles.target], task)
    if roles.weight is not None:
        kinds[roles.weight] = "number"
    frame = file.interpret(typed, kinds)

    task = task or infer_task(frame[roles.target])
    examples = Examples(
        X=frame[features],
        y=read_target(file, typed[roles.target], frame[roles.target], task),
        weights=None if roles.weight is None else read_weights(file, frame[roles.weight]),
        groups=read_subjects(file, typed, roles.groups, roles.ids),
    )
    return examples.with_roles(file, typed, roles), task


def read_subjects(file: TableFile, typed: pd.DataFrame, groups: str | None, ids: list[str]) -> pd.Series | None:
    """The column `groups`, or else the id that repeats. Of several that do, the finest is the subject's own."""
    if groups is not None:
        return read_labels(file, typed[groups])
    subjects = [as_subjects(typed[name]) for name in ids]
    repeating = [each for each in subjects if each.nunique() < len(each) and _count_ids(each) >= _FEWEST_SUBJECTS]
    return max(repeating, key=_count_ids, default=None)


def read_weights(file: TableFile, column: pd.Series) -> np.ndarray:
    weights = read_numbers(file, column)
    is_weight = weights >= 0
    if not is_weight.all():
        row = int(is_weight.argmin())
        with file.locating(column):
            raise CellError(str(column.name), row, weights[row], "is no weight. Give a number of 0 or more.")
    return weights


def as_subjects(ids: pd.Series) -> pd.Series:
    """A row with no id is a subject of its own, named by its place in the file."""
    positions, different = distinct(ids.array)
    levels = pd.Series(np.array([as_level(cell) for cell in different], object)[positions], ids.index, object, ids.name)
    return levels.fillna(_NO_ID + ids.index.to_series().astype(str))


def _count_ids(subjects: pd.Series) -> int:
    return subjects[~subjects.str.startswith(_NO_ID)].nunique()
