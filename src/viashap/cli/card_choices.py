"""The flags of `viashap fit` that choose a scorecard's columns, bins and pairs."""

from dataclasses import dataclass
from typing import Any

from viashap.cli.choices import cells_of_column, listed_columns, number_or_text
from viashap.io.table_file import TableFile
from viashap.notices import InputError


@dataclass(frozen=True)
class CardChoices:
    """As they were typed."""

    columns: int | None
    bins: int | None
    min_bin_share: float | None
    cuts: list[str]
    pool: list[str]
    pairs: list[str]

    def params(self, file: TableFile, backbone: str) -> dict[str, Any]:
        """Of the estimator."""
        given = [flag for flag, choice in vars(self).items() if choice not in (None, [])]
        if given and backbone != "scorecard":
            raise InputError(f"--{given[0].replace('_', '-')} is a choice of a scorecard. Add --backbone scorecard.")
        settings = {
            "columns": self.columns,
            "bins": self.bins,
            "min_bin_share": self.min_bin_share,
            "cuts": self._cuts(file) or None,
            "pairs": self._pairs(file),
        }
        return {f"backbone__{name}": choice for name, choice in settings.items() if choice is not None}

    def _cuts(self, file: TableFile) -> dict[str, list[Any]]:
        cuts: dict[str, list[Any]] = {}
        for entry in self.cuts:
            name, cells = cells_of_column(file, entry, "--cuts age=25,35,50")
            cuts.setdefault(name, []).extend(map(number_or_text, cells))
        for entry in self.pool:
            name, levels = cells_of_column(file, entry, "--pool home=own,mortgage")
            cuts.setdefault(name, []).append(levels)
        return cuts

    def _pairs(self, file: TableFile) -> int | list[tuple[str, ...]] | None:
        if len(self.pairs) == 1 and self.pairs[0].isdecimal():
            return int(self.pairs[0])
        return [tuple(listed_columns(file, entry)) for entry in self.pairs] or None
