"""Expansions in a model file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viashap.tables.columns import Column
from viashap.tables.expansions.base import Expansion
from viashap.tables.expansions.calendar import Calendar
from viashap.tables.expansions.level_scores import LevelScores
from viashap.tables.expansions.lexicon import Lexicon
from viashap.tables.expansions.special_codes import SpecialCodes

_KINDS = {each.kind: each for each in (Calendar, LevelScores, Lexicon, SpecialCodes)}


def store_expansions(expansions: Sequence[Expansion]) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    described = []
    arrays: dict[str, np.ndarray] = {}
    for number, expansion in enumerate(expansions):
        fields = expansion.__getstate__()
        own = {name: field for name, field in fields.items() if isinstance(field, np.ndarray)}
        described.append({"kind": expansion.kind} | {name: fields[name] for name in fields if name not in own})
        arrays |= {f"expansions.{number}.{name}": array for name, array in own.items()}
    return described, arrays


def open_expansions(
    described: list[dict[str, Any]], arrays: dict[str, np.ndarray], columns: Sequence[Column]
) -> tuple[Expansion, ...]:
    expansions = []
    for number, fields in enumerate(map(dict, described)):
        prefix = f"expansions.{number}."
        fields |= {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        expansion = _KINDS[fields.pop("kind")](**fields)
        is_placed = type(expansion.column) is int and expansion.column in range(len(columns))
        if not (is_placed and expansion.check(columns[expansion.column]) and expansion.count):
            raise ValueError(f"its {expansion.kind} is impossible")
        expansions.append(expansion)
    return tuple(expansions)
