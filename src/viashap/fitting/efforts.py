"""What each effort of the exact backbone fits. All was chosen by held-out loss over many tables, and none by table."""

import math
from dataclasses import replace
from typing import NamedTuple

from viashap.fitting.boosting import Boosting
from viashap.fitting.members import Kind
from viashap.settings.backbones import Exact

_TREES = {
    "quick": Boosting(epochs=20, rounds=10, patience=2, rate=0.1, last_rate=0.4, row_fraction=0.5, view_fraction=0.4),
    "normal": Boosting(),
    "best": Boosting(epochs=48, patience=4, rate=0.025, last_rate=0.2),
}
# No one kind suits every table.
_KINDS = {
    "smooth": Kind(blocks=2, scale=0.35, ramps=0.7, spread=2.0, by_order=0.25, shape_rate=4.0, narrowing=0.6),
    "wavy": Kind(
        blocks=3,
        scale=0.8,
        ramps=0.6,
        shape_rate=5.0,
        column_rate=5.0,
        narrowing=0.3,
        readout=0.5,
        swaps=0.01,
        weight_decay=0.5,
    ),
    "sparse": Kind(
        blocks=8, width=4, scale=0.4, ramps=2.5, jagged_blocks=2, shape_rate=2.0, dropout=0.3, weight_decay=0.07
    ),
}
_ROWS_OF_THE_PLAIN_SIZE, _MOST_GROWTH = 20_000, 1.5
_ROWS_FOR_DEEPER_TREES = 8000

TITLES = {
    "ridge": "words, rare levels and their pairs",
    "trees": "thresholds and rules",
    "smooth": "broad trends",
    "wavy": "curved effects",
    "sparse": "small interactions",
}


class Plan(NamedTuple):
    members: int  # of each kind
    trees: Boosting
    units: dict[str, Kind]


def plan(backbone: Exact, rows: int) -> Plan:
    """Members have more units and trees on larger tables, where they would stop short of what the rows can teach."""
    is_best, growth = backbone.effort == "best", min(_MOST_GROWTH, math.sqrt(max(1, rows / _ROWS_OF_THE_PLAIN_SIZE)))
    members, trees = int(backbone.members) * (2 if is_best else 1), _TREES[backbone.effort]
    if backbone.effort == "quick":
        return Plan(members, replace(trees, members=members), {})
    depth = trees.depth + (is_best and rows >= _ROWS_FOR_DEEPER_TREES)
    kinds = {name: replace(kind, blocks=round(kind.blocks * growth)) for name, kind in _KINDS.items()}
    return Plan(members, replace(trees, members=members, epochs=round(trees.epochs * growth), depth=depth), kinds)
