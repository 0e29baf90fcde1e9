"""Whether a column names people or rows. Such a column teaches nothing about new rows, and must not be stored.

The evidence is of three kinds: the form of the cells, the name of the column, and how the cells repeat.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from viashap.tables import headers
from viashap.tables.cells import distinct
from viashap.tables.table import Table

FEWEST_HOLDERS = 5  # rows, or subjects where they are known, that must share a word before it is stored
FEW_ROWS = 15  # a subject seldom has more visits than this, and a level with more is worth its own effect
MANY_LEVELS = 20  # fewer are answers such as yes and no, whatever the column is called

_ID_SHARE = 0.45  # different cells for each row, above which a typical level has one row or two
_ID_SHARE_OF_THINGS = 0.9  # a table of rates may have few rows for each region, but not just one
_FEWEST_TO_JUDGE = 50  # different cells. Fewer may all differ by chance
_PLACEHOLDER_SHARE = 0.05  # of the rows. A level with more, such as "unknown", names nobody
_LEAST_EXPECTED_CLASHES = 30  # pairs of rows, below which agreement may be chance
_MOST_CLASHES = 0.1  # of those expected by chance, since a few rows have slips
_PROBED_COLUMNS = 40  # bounds the time on a wide table
_SAMPLED_LEVELS = 2000  # are enough to tell the form of a column's cells
_MOST_WORDS_OF_A_NAME = 5  # longer cells are notes
_SMALLEST_PHONE = 1_000_000  # even a local number has seven digits

_CONTACT = re.compile(
    r"[^@]{0,80}[\w+-]@[\w-]+(\.[\w-]+)+>?"  # an email, which may follow its owner's name
    r"|(?!\+\d+\.\d+$)\+\d(?:[ ().-]{0,2}\d){8,14}"  # an international phone number, but not a signed fraction
    r"|(1[ .-])?(\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}"  # a North American one
    r"|\d{3}-\d\d-\d{4}"  # a social security number
)
_NAME_PARTICLES = frozenset({"van", "von", "der", "den", "de", "da", "di", "del", "la", "le", "bin", "al"})
# Titles and common given names. Many in a list of people start with one, and few in a list of other things do.
_NAME_OPENERS = """
    mr mrs ms miss dr prof herr frau mme sr sra james john robert michael william david richard joseph thomas charles
    christopher daniel matthew anthony mark steven paul andrew joshua kevin brian george edward peter jack oliver harry
    tom bob ben sam alex liam noah mary patricia jennifer linda elizabeth barbara susan jessica sarah karen lisa nancy
    margaret sandra ashley emily michelle amanda laura emma olivia sophie alice jane ann anna anne julia eva maria ana
    sofia carmen jose josé juan carlos luis miguel pedro joão antonio marco giuseppe luca jean pierre marie hans stefan
    andreas jan lars erik piotr ivan olga elena mohammed muhammad ahmed ali omar fatima aisha wei li raj priya amit
"""
_OPENERS = frozenset(_NAME_OPENERS.split())
_LEAST_OPENERS = 0.15  # of the different cells
_LEAST_RARE_SURNAMES = 0.8  # of the different cells. Job titles and firms mostly end in a common word


@dataclass(frozen=True)
class TrainingRows:
    """The rows that have any weight. `target` and `groups` are None where they are not known."""

    table: Table
    target: np.ndarray | None
    groups: np.ndarray | None


@dataclass(frozen=True)
class Repeats:
    """How the different cells of a column repeat."""

    codes: np.ndarray  # of each row's level, and −1 for a missing cell
    rows: np.ndarray  # that have each level
    holders: np.ndarray  # the subjects that have each level, or else its rows

    @classmethod
    def of(cls, codes: np.ndarray, groups: np.ndarray | None) -> Self:
        is_present = codes >= 0
        rows = np.bincount(codes[is_present])
        # A few groups are sites or years, which are no people.
        if groups is None or len(pd.unique(groups)) <= MANY_LEVELS:
            return cls(codes, rows, rows)
        pairs = pd.DataFrame({"level": codes, "subject": groups})[is_present].drop_duplicates()
        return cls(codes, rows, np.bincount(pairs["level"]))

    def share_of_rows(self, is_chosen: np.ndarray) -> float:
        """Among those that are not missing, of the chosen levels."""
        return float(self.rows[is_chosen].sum() / max(1, self.rows.sum()))

    @property
    def are_many(self) -> bool:
        return len(self.rows) > MANY_LEVELS

    @property
    def have_few_rows(self) -> bool:
        """Whether nearly all rows, placeholders apart, are of levels that are as small as one subject's visits."""
        is_few = self.rows <= FEW_ROWS
        is_placeholder = ~is_few & (self.rows > _PLACEHOLDER_SHARE * self.rows.sum())
        return bool(self.rows[is_few].sum() > 0.8 * self.rows[~is_placeholder].sum())

    @property
    def mostly_differ(self) -> bool:
        """Whether a typical level, placeholders apart, belongs to one or two rows or subjects."""
        holders = self.holders[self.holders <= max(FEWEST_HOLDERS, _PLACEHOLDER_SHARE * self.holders.sum())]
        return bool(len(holders) > max(MANY_LEVELS, _ID_SHARE * holders.sum()))


def is_contact(text: str) -> bool:
    """Whether it is an email, a phone number or the like, which names one person by its very form."""
    return bool(_CONTACT.fullmatch(text.strip()))


def are_contacts(cells: Sequence[Any]) -> bool:
    """Whether most are. It matters for text such as "+4915112345678", which reads as a number too."""
    sample = cells[:: 1 + len(cells) // _SAMPLED_LEVELS]
    return sum(isinstance(cell, str) and is_contact(cell) for cell in sample) > len(sample) / 2


def levels_name_people(name: str, levels: list[str], repeats: Repeats) -> bool:
    """By the form of the cells and the name of the column."""
    sample = levels[:: 1 + len(levels) // _SAMPLED_LEVELS]
    if not levels or np.median([len(level.split()) for level in sample]) > _MOST_WORDS_OF_A_NAME:
        return False
    if repeats.share_of_rows(np.array([is_contact(level) for level in levels])) > 0.5:
        return True
    names = [words for words in map(_as_full_name, sample) if words]
    are_names = len(names) > 0.6 * len(sample)
    if headers.holds_personal_names(name):
        return repeats.are_many or repeats.have_few_rows
    if are_names and not headers.holds_things(name) and _belong_to_people(names, repeats):
        return True
    if not repeats.are_many:
        return False
    if headers.holds_personal_numbers(name) or (are_names and name.strip().lower() == "name"):
        return True
    if headers.holds_phones(name):
        return bool(np.median([sum(map(str.isdigit, level)) for level in sample]) >= len(str(_SMALLEST_PHONE)))
    are_codes = np.mean([len(level.split()) == 1 or any(map(str.isdigit, level)) for level in sample]) > 0.5
    return bool(headers.holds_subjects(name) and (are_codes or are_names) and repeats.have_few_rows)


def levels_are_ids(name: str, repeats: Repeats) -> bool:
    """Whether most levels single out one row or subject."""
    if headers.holds_things(name):
        return bool(len(repeats.rows) > max(_FEWEST_TO_JUDGE, _ID_SHARE_OF_THINGS * repeats.rows.sum()))
    return repeats.mostly_differ


def levels_are_subjects(name: str, repeats: Repeats, training: TrainingRows) -> bool:
    """Whether each level is the few rows of one subject: rows that share their target, or a fact such as an age."""
    if headers.holds_things(name) or not (repeats.are_many and repeats.have_few_rows):
        return False
    if training.target is not None and _is_fixed_by_level(_codes_of_target(training.target), repeats):
        return True
    # A manager fixes a department too, so other columns count only where most levels are very small.
    are_very_small = repeats.share_of_rows(repeats.rows < FEWEST_HOLDERS) > 0.5
    return are_very_small and any(_is_fixed_by_level(codes, repeats) for codes in _other_columns(name, training.table))


def numbers_name_people(name: str, different: np.ndarray, repeats: Repeats, training: TrainingRows) -> bool:
    """Of whole numbers. Only the column's name can tell a subject's number from an amount."""
    if not repeats.are_many:
        return False
    if headers.holds_personal_numbers(name):
        return True
    if headers.holds_phones(name):
        return bool(np.median(different) >= _SMALLEST_PHONE)
    if headers.holds_subjects(name) and repeats.have_few_rows:
        return True
    return headers.holds_ids(name) and not headers.holds_steps(name) and levels_are_subjects(name, repeats, training)


def numbers_are_ids(name: str, different: np.ndarray, repeats: Repeats) -> bool:
    """Of whole numbers, in order. Amounts can all differ too, so it takes an id's name, or few gaps between them."""
    count = len(different)
    if count <= _FEWEST_TO_JUDGE or headers.holds_steps(name):
        return False
    if headers.holds_ids(name):
        return levels_are_ids(name, repeats)
    # A sample of a table leaves gaps. Random numbers in this span would all differ with a chance below 1e-8.
    widest_span = max(2 * count, min(10 * count, count**2 / 40))
    return bool((repeats.holders == 1).all() and different[-1] / 2 - different[0] / 2 < widest_span / 2)


def _as_full_name(text: str) -> list[str] | None:
    """Its words in lower case, if they are two to four that could be somebody's name."""
    words = [word for word in re.split(r"[\s,.]+", text) if word and word not in _NAME_PARTICLES]
    are_letters = all(re.sub("['’-]", "", word).isalpha() for word in words)
    has_capitals = all(word[0].isupper() for word in words)
    is_name = are_letters and (len(words) == 2 or (has_capitals and len(words) in (3, 4)))
    return [word.lower() for word in words] if is_name else None


def _belong_to_people(names: list[list[str]], repeats: Repeats) -> bool:
    """Of cells that are written as names are. People have common given names, or else surnames that few others have."""
    if np.mean([bool(_OPENERS & set(words[:2])) for words in names]) >= _LEAST_OPENERS:
        return repeats.are_many or repeats.have_few_rows
    counts = Counter(word for words in names for word in words)
    rare_surnames = np.mean([counts[words[-1]] < FEWEST_HOLDERS for words in names])
    return bool(len(names) > _FEWEST_TO_JUDGE and repeats.have_few_rows and rare_surnames >= _LEAST_RARE_SURNAMES)


def _is_fixed_by_level(codes: np.ndarray, repeats: Repeats) -> bool:
    """Whether two rows of one small level differ in `codes` far less often than any two rows do."""
    is_small = np.append(repeats.rows <= FEW_ROWS, False)[repeats.codes]
    levels = repeats.codes[is_small]
    codes = codes[is_small]
    pairs = _equal_pairs(levels)
    clashes = pairs - _equal_pairs(levels * (codes.max(initial=0) + 1) + codes)
    expected = pairs * (1 - _equal_pairs(codes) / max(1, len(codes) * (len(codes) - 1) / 2))
    return bool(expected >= _LEAST_EXPECTED_CLASHES and clashes <= _MOST_CLASHES * expected)


def _equal_pairs(codes: np.ndarray) -> float:
    counts = np.unique(codes, return_counts=True)[1].astype(float)
    return float((counts * (counts - 1) / 2).sum())


def _codes_of_target(target: np.ndarray) -> np.ndarray:
    return np.unique(target.reshape(len(target), -1), axis=0, return_inverse=True)[1].ravel()


def _other_columns(name: str, table: Table) -> Iterator[np.ndarray]:
    others = [cells for other, cells in zip(table.names or [], table.columns, strict=True) if other != name]
    for cells in others[:_PROBED_COLUMNS]:
        yield distinct(cells)[0]
