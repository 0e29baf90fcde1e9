"""Boosted oblivious trees, as a learner."""

from dataclasses import dataclass, replace

import numpy as np

from viashap.fitting.epochs import run_epochs
from viashap.fitting.learner import Candidate, Task
from viashap.fitting.splits.split import Rows
from viashap.fitting.trees.boosting import Booster, Boosting
from viashap.fitting.trees.view_set import TreeColumns
from viashap.tables.expansions.level_scores import LevelScores

_BAGGING_GAIN = 1.75  # chosen by the loss of rows that the whole fit had not seen, over many tables


@dataclass(frozen=True)
class TreesLearner:
    settings: Boosting
    name: str = "trees"
    title: str = "thresholds and rules"

    def fit(self, task: Task) -> Candidate:
        choices = task.schedule_choices
        settings = replace(
            self.settings,
            members=task.members,
            folds=task.folds,
            max_epochs=choices.get("max_epochs", self.settings.max_epochs),
            patience=choices.get("patience", self.settings.patience),
        )
        booster = Booster(
            _in_rows_of_evidence(task.training, task),
            _in_rows_of_evidence(task.held_out, task),
            _tree_columns(task),
            task.loss,
            settings,
            seed=task.run.seed,
            ranks=task.run.ranks,
            shared_x=task.shared.x,
        )
        history = run_epochs(booster, task.run)
        terms = booster.trees()
        if task.loss.is_centred:
            terms = [replace(each, leaves=each.leaves - each.leaves.mean(2, keepdims=True)) for each in terms]
        added = booster.held_out_scores() - task.held_out.start
        return Candidate(tuple(terms), np.zeros(task.loss.outputs), added, history, _BAGGING_GAIN)


def _in_rows_of_evidence(rows: Rows, task: Task) -> Rows:
    """With weights such that a row's curvature is about 1, which the trees' penalties assume."""
    return rows._replace(weight=rows.weight / np.float32(task.loss.curvature_unit))


def _tree_columns(task: Task) -> TreeColumns:
    columns = task.columns
    # Trees keep statistics of levels themselves, so they have no use for the ridge's.
    is_seen = columns.is_usable & ~columns.has_role(LevelScores.kind)
    return TreeColumns(
        sizes=columns.grid.sizes,
        is_category=columns.is_category & (columns.directions == 0),
        directions=columns.directions,
        interaction_sets=[each & is_seen for each in columns.interaction_sets],
    )
