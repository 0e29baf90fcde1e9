"""What each column of a training file is for."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from viashap.io.table_file import TableFile
from viashap.limits import MAX_COLUMNS
from viashap.notices import InputError


@dataclass(frozen=True)
class Roles:
    target: str
    ids: list[str] = field(default_factory=list)  # left out, and one that repeats tells the subjects
    ignored: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    increasing: list[str] = field(default_factory=list)
    decreasing: list[str] = field(default_factory=list)
    groups: str | None = None
    weight: str | None = None
    exposure: str | None = None
    offset: str | None = None
    event: str | None = None  # with it, the target is the time

    @property
    def outcomes(self) -> list[str]:
        """The columns that say what happened to a row."""
        return [name for name in (self.target, self.event, self.exposure) if name is not None]

    @property
    def set_aside(self) -> list[str]:
        """The columns that are read, and are no features."""
        return list(dict.fromkeys([*self.outcomes, *self.ids, *filter(None, [self.weight, self.groups])]))

    def spelled_as(self, file: TableFile) -> Self:
        spelled: dict[str, Any] = {}
        for role, names in vars(self).items():
            if names is not None:
                spelled[role] = file.find(names) if isinstance(names, list) else file.find([names])[0]
        return replace(self, **spelled)

    def features(self, file: TableFile) -> list[str]:
        if len(set(self.outcomes)) < len(self.outcomes):
            raise InputError(f"{self.target!r} is the target, and cannot also be the event or the exposure.")
        left_out = {*self.set_aside, *self.ignored}
        names = [name for name in file.columns if name not in left_out]
        if not names:
            raise InputError(f"{file.name} has no column to predict {self.target!r} from.")
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"{file.name} has {len(names):,} columns to fit on, and the limit is {MAX_COLUMNS:,}. Give text "
                "columns as they are rather than one-hot encoded, or select columns first."
            )
        return names
