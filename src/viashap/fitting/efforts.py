"""What each effort of the exact backbone fits. All was chosen by held-out loss over many tables, and none by table."""

import math
from dataclasses import replace
from typing import NamedTuple

from viashap.fitting.boosting import EFFORTS, Boosting
from viashap.fitting.members import Kind
from viashap.settings.backbones import Exact

# No one kind suits every table.
_KINDS = {
    "smooth": Kind(blocks=3, scale=0.35, ramps=0.7, spread=2.0, by_order=0.25, shape_rate=4.0, narrowing=0.6),
    "wavy": Kind(
        blocks=4,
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
        blocks=10, width=4, scale=0.4, ramps=2.5, jagged_blocks=2, shape_rate=2.0, dropout=0.3, weight_decay=0.07
    ),
}
_ROWS_OF_THE_PLAIN_SIZE, _MOST_GROWTH = 20_000, 2.0

TITLES = {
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
    """Members have more units on larger tables, where they would otherwise stop short of what the rows can teach."""
    is_best = backbone.effort == "best"
    members, growth = (
        int(backbone.members) * (1 + is_best),
        min(_MOST_GROWTH, math.sqrt(max(1, rows / _ROWS_OF_THE_PLAIN_SIZE))),
    )
    kinds = {name: replace(kind, blocks=round(kind.blocks * growth)) for name, kind in _KINDS.items()}
    return Plan(
        members,
        replace(EFFORTS[backbone.effort], members=int(backbone.members)),
        {} if backbone.effort == "quick" else kinds,
    )
