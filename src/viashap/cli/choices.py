"""Flags that several commands share, as they were typed, and what they ask of a model."""

import csv
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from viashap.estimators.tabular import TabularEstimator
from viashap.io.table_file import TableFile
from viashap.notices import InputError
from viashap.review.card import Card
from viashap.serving.side_columns import Source, find_exposure
from viashap.tables.cells import as_number


@dataclass(frozen=True)
class Scaling:
    """The arguments of `model.scorecard`."""

    base_points: float | None
    base_odds: float | None
    points_to_double: float | None
    good: str | None

    def card(self, model: TabularEstimator) -> Card | None:
        """None if no flag was given."""
        is_given = any(choice is not None for choice in vars(self).values())
        return model.scorecard(**vars(self)) if is_given else None


@dataclass(frozen=True)
class ReasonChoices:
    top: int | None
    of_class: str | None
    direction: str
    labels: Path | None
    exclude: list[str] | None

    def __post_init__(self) -> None:
        has_choices = self.of_class is not None or self.direction != "both" or self.labels or self.exclude
        if self.top is None and has_choices:
            raise InputError(
                "--class, --direction, --labels and --exclude choose among a row's reasons. Add --top, as in --top 4."
            )

    def arguments(self) -> dict[str, Any]:
        """Of `Explanation.reasons`."""
        return {
            "top": self.top,
            "output": self.of_class,
            "direction": self.direction,
            "labels": None if self.labels is None else _read_labels(self.labels),
            "exclude": self.exclude,
        }


def number_or_text(typed: str) -> float | str:
    number = as_number(typed)
    return number if number is not None and not math.isnan(number) else typed  # NA may be a name


def column_or_number(file: TableFile, typed: str | None) -> Source:
    """A column of the file comes before a number that is spelled the same."""
    if typed is None:
        return None
    try:
        return file.find([typed])[0]
    except InputError:
        if isinstance(number := number_or_text(typed), str):
            raise
        return number


def exposure_in(file: TableFile, model: TabularEstimator, typed: str | None) -> Source:
    """What `--exposure` asks for, or else the column that the model was fitted with."""
    return find_exposure(model.model_.loss, file.source.names, file.name, column_or_number(file, typed), "--exposure")


def split_at_column(entry: str, names: Sequence[str]) -> tuple[str, str]:
    """The two sides of COLUMN=CELLS. One of the `names` may itself hold the sign."""
    name = max((name for name in names if entry.startswith(f"{name}=")), key=len, default=entry.split("=")[0])
    return name, entry[len(name) + 1 :]


def cells_of_column(file: TableFile, entry: str, example: str) -> tuple[str, list[str]]:
    """The column and the cells of an entry such as months=-9,999."""
    name, cells = split_at_column(entry, file.source.names)
    if not cells:
        raise InputError(f"{entry!r} must give a column and its cells, as in {example}.")
    return file.find([name])[0], _split_at_commas(cells)


def listed_columns(file: TableFile, entry: str) -> list[str]:
    """The columns of an entry such as age,debt."""
    return file.find(_split_at_commas(entry))


def _split_at_commas(text: str) -> list[str]:
    """As in a line of CSV, a part that holds a comma goes in double quotes."""
    return next(csv.reader([text], skipinitialspace=True))


def _read_labels(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f'{path} is not JSON such as {{"dti": "Debt ratio"}}: {error}') from None
