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
    "quick": Boosting(
        epochs=20, rounds=9, patience=2, rate=0.11, last_rate=0.4, row_fraction=0.5, view_fraction=0.4, deep_epoch=14
    ),
    "normal": Boosting(),
    "best": Boosting(epochs=48, patience=3, deep_epoch=30, rate=0.025, last_rate=0.2),
}

# Past this many rows, members would stop short of what the rows can teach, so they grow with the root of the rows.
_ROWS_OF_THE_PLAIN_SIZE = 20_000
_MOST_GROWTH = 1.5
_SHALLOW_DEPTH = 4  # the best depth differs from table to table, so the best effort lets the stack choose

_LIGHT_MEMBERS = 2
# The full line would take a quarter of a quick fit.
_QUICK_LINE = LinearLearner(most_curves=40, most_levels=60, most_cells=100_000)


class Plan(NamedTuple):
    members: int  # of each kind
    held_out_factor: float  # on the share of the rows that each member holds out
    bins: int
    trees: Boosting
    learners: list[Learner]  # in the order in which they learn
    has_units: bool


def light_plan() -> Plan:
    """For a backtest, which must only tell a level from a trend."""
    trees = TREES["quick"].shallow()
    plan = plan_of(Exact(members=_LIGHT_MEMBERS, effort="quick"), rows=0)
    return plan._replace(trees=trees, learners=[TreesLearner(trees), LinearLearner()])


def plan_of(backbone: Exact, rows: int) -> Plan:
    # Together the members hold out as many rows at any effort, so more members each learn from more.
    multiple = 2 if backbone.effort == "best" else 1
    trees = TREES[backbone.effort]
    units: list[Learner] = []
    if backbone.effort != "quick":
        growth = min(_MOST_GROWTH, math.sqrt(max(1, rows / _ROWS_OF_THE_PLAIN_SIZE)))
        trees = replace(trees, epochs=round(trees.epochs * growth))
        kinds = (WAVY, SMOOTH, SPARSE) if backbone.effort == "best" else (WAVY, SMOOTH)
        units = [UnitsLearner(replace(kind, blocks=round(kind.blocks * growth))) for kind in kinds]
    line = _QUICK_LINE if backbone.effort == "quick" else LinearLearner()
    more_trees: list[Learner] = []
    if backbone.effort == "best":
        more_trees = [
            TreesLearner(replace(trees, deep_epoch=0), "deep trees", "detailed rules"),
            TreesLearner(replace(trees, depth=_SHALLOW_DEPTH, deep_epoch=trees.epochs), "shallow trees", "short rules"),
        ]
    return Plan(
        members=int(backbone.members) * multiple,
        held_out_factor=1 / multiple,
        bins=int(backbone.bins),
        trees=trees,
        learners=[TreesLearner(trees), *more_trees, line, *units],
        has_units=bool(units),
    )
