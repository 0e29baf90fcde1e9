"""What the owner of a card has decided, checked against the table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from viashap.fitting.problem import Problem
from viashap.notices import InputError
from viashap.review.card_edges import stored_edges
from viashap.settings.scorecard import Scorecard, is_list
from viashap.tables.columns import Category, CellError, Quantity
from viashap.tables.selection import select_columns, some

_DEFAULT_PAIRS = 32  # more would gain little, and nobody would read them


@dataclass(frozen=True)
class Choices:
    """Columns are known by their positions."""

    settings: Scorecard
    edges: dict[int, np.ndarray]  # of numbers, as they are stored
    level_groups: dict[int, np.ndarray]  # of categories: the number of each level's group
    pairs: list[tuple[int, int]]  # those that are named
    most_found_pairs: int

    @classmethod
    def of(cls, problem: Problem) -> Self:
        settings = problem.backbone
        assert isinstance(settings, Scorecard)
        edges = {}
        level_groups = {}
        for name, cuts in (settings.cuts or {}).items():
            position = _position(problem, name, "cuts")
            column = problem.encoder.columns[position]
            if isinstance(column, Category):
                level_groups[position] = _level_groups(column, cuts, is_monotone=bool(problem.directions[position]))
            else:
                edges[position] = _edges(column, cuts)

        asked: Any = _DEFAULT_PAIRS if settings.pairs is None else settings.pairs
        if not is_list(asked):
            return cls(settings, edges, level_groups, pairs=[], most_found_pairs=int(asked))
        pairs = sorted({_pair(problem, *pair) for pair in asked})
        paired = len(np.unique(pairs))
        if settings.columns is not None and paired > settings.columns:
            message = f"pairs names {paired} columns, and columns allows only {settings.columns}."
            raise InputError(message, parameter="columns")
        return cls(settings, edges, level_groups, pairs, most_found_pairs=0)

    @property
    def cut_columns(self) -> set[int]:
        return {*self.edges, *self.level_groups}

    @property
    def paired_columns(self) -> set[int]:
        return {position for pair in self.pairs for position in pair}


def may_interact(problem: Problem, first: int, second: int) -> bool:
    sets = problem.interaction_sets
    return not sets or first == second or any(each[first] and each[second] for each in sets)


def _position(problem: Problem, name: Any, parameter: str) -> int:
    names = problem.encoder.names
    (position,) = select_columns([str(name) if str(name) in names else name], names, parameter)
    if position == problem.offset:
        _refuse(names[position], "is the offset, which is added as it is and has no bins.", parameter)
    if position in problem.encoder.left_out:
        _refuse(names[position], "names rows or people, and so is left out of the model.", parameter)
    return position


def _pair(problem: Problem, first_name: Any, second_name: Any) -> tuple[int, int]:
    first, second = sorted(_position(problem, name, "pairs") for name in (first_name, second_name))
    names = problem.encoder.names
    if first == second:
        _refuse(names[first], "is paired with itself.", "pairs")
    if not may_interact(problem, first, second):
        _refuse(names[first], f"may not interact with {names[second]!r}, by interaction_cst.", "pairs")
    for position in first, second:
        if problem.directions[position]:
            finding = "is monotone, and a pair could undo its order. Fit it freely, and then edit it."
            _refuse(names[position], finding, "pairs")
    return first, second


def _edges(column: Quantity, cuts: Sequence[Any]) -> np.ndarray:
    if any(map(is_list, cuts)):
        _refuse(column.name, "holds numbers. Give its cut points, or name it in categorical_features.", "cuts")
    # Other tools list the infinite ends too.
    finite = [cut for cut in cuts if not (isinstance(cut, float | np.floating) and np.isinf(cut))]
    try:
        edges = column.read(np.array(finite, dtype=object))
    except CellError as error:
        _refuse(column.name, f"cannot be cut at {error.cell!r}, which {error.problem}", "cuts")
    if np.isnan(edges).any():
        _refuse(column.name, "has a missing cut point. Missing cells always have a bin of their own.", "cuts")
    return stored_edges(np.unique(edges))


def _level_groups(column: Category, groups: Sequence[Any], is_monotone: bool) -> np.ndarray:
    """The levels that no group lists make one more."""
    unlisted = len(groups)
    numbers = np.full(len(column.levels), unlisted)
    for number, group in enumerate(groups):
        levels = list(group) if is_list(group) else [group]
        codes = column.read(np.array(levels, dtype=object))
        if not (codes > 0).any():
            _refuse(column.name, f"has none of the levels {some(levels)}. It has {some(column.levels)}.", "cuts")
        # A level that no training row has is a new one, whichever group lists it.
        positions = codes[codes > 0].astype(int) - 1
        if (numbers[positions] != unlisted).any():
            level = column.levels[positions[(numbers[positions] != unlisted).argmax()]]
            _refuse(column.name, f"has the level {level!r} in two groups.", "cuts")
        numbers[positions] = number
    if not is_monotone:
        return numbers
    runs = np.append(0, np.diff(numbers) != 0).cumsum()
    if len(np.unique(runs)) > len(np.unique(numbers)):
        _refuse(column.name, "is monotone, so each of its groups must hold neighbouring levels.", "cuts")
    return runs


def _refuse(name: str, finding: str, parameter: str) -> NoReturn:
    raise InputError(f"In {parameter}, the column {name!r} {finding}", column=name, parameter=parameter)
