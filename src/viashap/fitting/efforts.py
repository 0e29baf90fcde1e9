"""What each effort of the exact backbone fits. All was chosen by held-out loss over many tables, and none by table."""

import math
from dataclasses import replace
from typing import NamedTuple

from viashap.fitting.learner import Learner
from viashap.fitting.linear.learner import LinearLearner
from viashap.fitting.trees.boosting import Boosting
from viashap.fitting.trees.learner import TreesLearner
from viashap.fitting.units.kinds import SMOOTH, SPARSE, WAVY
from viashap.fitting.units.learner import UnitsLearner
from viashap.settings.backbones import Exact

TREES = {
    "quick": Boosting(epochs=20, rounds=10, patience=2, rate=0.1, last_rate=0.4, row_fraction=0.5, view_fraction=0.4),
    "normal": Boosting(),
    "best": Boosting(epochs=48, patience=4, rate=0.025, last_rate=0.2),
}

# Past this many rows, members would stop short of what the rows can teach, so they grow with the root of the rows.
_ROWS_OF_THE_PLAIN_SIZE = 20_000
_MOST_GROWTH = 1.5
_ROWS_FOR_DEEPER_TREES = 8000


_LIGHT_MEMBERS = 2


class Plan(NamedTuple):
    members: int  # of each kind
    held_out_factor: float  # on the share of the rows that each member holds out
    bins: int
    trees: Boosting
    learners: list[Learner]  # in the order in which they learn
    has_units: bool


def light_plan() -> Plan:
    """For a backtest, which must only tell a level from a trend."""
    return plan_of(Exact(members=_LIGHT_MEMBERS, effort="quick"), rows=0)


def plan_of(backbone: Exact, rows: int) -> Plan:
    # Together the members hold out as many rows at any effort, so more members each learn from more.
    multiple = 2 if backbone.effort == "best" else 1
    trees = TREES[backbone.effort]
    units: list[Learner] = []
    if backbone.effort != "quick":
        growth = min(_MOST_GROWTH, math.sqrt(max(1, rows / _ROWS_OF_THE_PLAIN_SIZE)))
        is_deeper = backbone.effort == "best" and rows >= _ROWS_FOR_DEEPER_TREES
        trees = replace(trees, epochs=round(trees.epochs * growth), depth=trees.depth + int(is_deeper))
        units = [UnitsLearner(replace(kind, blocks=round(kind.blocks * growth))) for kind in (SMOOTH, WAVY, SPARSE)]
    return Plan(
        members=int(backbone.members) * multiple,
        held_out_factor=1 / multiple,
        bins=int(backbone.bins),
        trees=trees,
        learners=[TreesLearner(trees), LinearLearner(), *units],
        has_units=bool(units),
    )
