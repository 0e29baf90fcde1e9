"""Which levels of a column a model keeps."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from viashap.limits import MAX_COMMON_LEVELS, MAX_LEVELS
from viashap.notices import ColumnWarning, warn_user
from viashap.tables.cells import BOOLEAN_TWINS, as_level, distinct
from viashap.tables.columns import ABSENT_LEVEL, Category, LeftOut
from viashap.tables.people import FEW_ROWS, FEWEST_HOLDERS, Repeats, is_contact, levels_are_ids
from viashap.tables.table import Cells
from viashap.tables.words import is_free_text

KEEP_AS_LEVELS = "If its cells are levels that new rows will have too, name it in {categorical}."


@dataclass(frozen=True)
class Levels:
    """All the levels that a column has in training."""

    name: str
    levels: list[str]  # in order
    repeats: Repeats
    has_missing: bool
    has_absent: bool  # some cells are `ABSENT_LEVEL` itself

    @classmethod
    def of(cls, name: str, cells: Cells, groups: np.ndarray | None) -> Self:
        Category(name, ()).read(cells)  # refuses cells that cannot be levels
        positions, different = distinct(cells)
        spellings = [as_level(cell) for cell in different]
        present = {spellings[position] for position in np.unique(positions)}
        twins = {BOOLEAN_TWINS[flag]: flag for flag in ("True", "False") if flag in present}
        levels = sorted(level for level in present - {ABSENT_LEVEL, *twins} if level is not None)
        numbers: dict[str | None, int] = {level: number for number, level in enumerate(levels)}
        numbers |= {twin: numbers[flag] for twin, flag in twins.items()}
        codes = np.array([numbers.get(level, -1) for level in spellings])[positions]
        has_missing = None in present and len(present) > 1
        return cls(name, levels, Repeats.of(codes, groups), has_missing, ABSENT_LEVEL in present)

    @cached_property
    def are_phrases(self) -> bool:
        return is_free_text(dict(zip(self.levels, self.repeats.rows.tolist(), strict=True)))

    def left_out(self, reason: LeftOut) -> Category:
        """The column with none of its levels."""
        if reason == "person":
            _warn(self.name, "names people, so it is left out, and none of its cells is stored.", KEEP_AS_LEVELS)
        else:
            _warn(self.name, f"{self._census}, like an id, so it is left out.", KEEP_AS_LEVELS)
        return Category(self.name, (), self.has_missing, is_pooled=True, left_out=reason)

    def counted_by(self, subjects: np.ndarray | None) -> Self:
        return self if subjects is None else replace(self, repeats=Repeats.of(self.repeats.codes, subjects))

    def kept(self, is_chosen: bool, may_expand: bool) -> Category:
        """The column with the levels that may be stored. The user named it as a category if it `is_chosen`."""
        if levels_are_ids(self.name, self.repeats) or (self.are_phrases and not is_chosen):
            return self._only_common(is_chosen)
        return self._all_that_fit(is_chosen, may_expand)

    def warn_of_respellings(self) -> None:
        if pair := respelling(self.levels):
            finding = f"has levels that look alike, such as {pair[0]!r} and {pair[1]!r}, and they are kept apart."
            _warn(self.name, finding, "Spell them one way if they are the same, or name the column in {categorical}.")

    def _only_common(self, is_chosen: bool) -> Category:
        """For a column like an id: with those levels alone that too many rows share to be one person's."""
        is_rare = self.repeats.holders < FEWEST_HOLDERS
        is_honest = is_chosen or self.are_phrases or self.repeats.share_of_rows(is_rare) < 0.5
        is_kept = ~is_rare if is_honest else self.repeats.holders > FEW_ROWS
        if not is_chosen:
            is_kept &= ~self._are_contacts
        if not is_kept.any():
            return self.left_out("id")
        return self._pooled(is_kept, MAX_COMMON_LEVELS, f"{self._census}, like an id or free text.")

    def _all_that_fit(self, is_chosen: bool, may_expand: bool) -> Category:
        """Only a model that `may_expand` can hold very many. Stray emails and phone numbers are never levels."""
        most = MAX_LEVELS if may_expand else MAX_COMMON_LEVELS
        is_kept = np.ones(len(self.levels), bool) if is_chosen else ~self._are_contacts
        if len(self.levels) > most:
            is_kept &= may_expand | (self.repeats.rows >= FEWEST_HOLDERS)
            return self._pooled(is_kept, most, f"{self._census}.")
        if not is_kept.all():
            _warn(self.name, "has emails, phone numbers or the like. They are not stored, and count as absent.", "")
            return self._category(compress(self.levels, is_kept), is_pooled=True)
        return self._category(self.levels, is_pooled=self.has_absent)

    def _pooled(self, is_kept: np.ndarray, most: int, finding: str) -> Category:
        by_size = np.argsort(-self.repeats.rows, kind="stable")
        kept = np.sort(by_size[is_kept[by_size]][:most])
        _warn(self.name, f"{finding} The {len(kept):,} commonest are kept, and the rest are pooled as absent.", "")
        return self._category((self.levels[number] for number in kept), is_pooled=True)

    def _category(self, levels: Iterable[str], is_pooled: bool) -> Category:
        return Category(self.name, tuple(levels), self.has_missing, is_pooled, takes_respellings=True)

    @cached_property
    def _are_contacts(self) -> np.ndarray:
        return np.array([is_contact(level) for level in self.levels], bool)

    @property
    def _census(self) -> str:
        return f"has {len(self.levels):,} different values in {self.repeats.rows.sum():,} rows"


def respelling(levels: Iterable[str]) -> tuple[str, str] | None:
    """Two levels that look alike. They stay apart, since codes such as "a" and "A" can differ on purpose."""
    first_spelling: dict[str, str] = {}
    for level in sorted(levels):
        other = first_spelling.setdefault(unicodedata.normalize("NFKC", level).casefold().strip().rstrip("."), level)
        if other != level:
            return other, level
    return None


def _warn(name: str, finding: str, advice: str) -> None:
    warn_user(ColumnWarning(f"Column {name!r} {finding}", advice, name))
