"""The compaction of trees: choose a few of them, and give each a new weight, so that they score as all of them do."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from viashap.fitting.compaction.probes import Probes
from viashap.fitting.compaction.selection import Selection
from viashap.fitting.joining import member_factors
from viashap.fitting.learner import Task
from viashap.terms.base import Term
from viashap.terms.frozen import runs, starts
from viashap.terms.trees import Trees

_PROBES_A_TREE = 4  # with fewer, the chosen trees would fit the probes and not the function
_MOST_KEPT = 0.6  # of the trees; a smaller saving is not worth any error
_FIRST_TREES = 32  # after which the error falls about as 1 / trees, and so tells whether the tolerance is in reach


def compact_trees(
    trees: Trees, task: Task, probes: Probes, is_forced: bool = False
) -> tuple[tuple[Term, ...], np.ndarray]:
    """Terms, and a bias, that score about as `trees` do.

    If the tolerance needs too many of the trees, all stay, unless the compaction `is_forced`.
    """
    count, _, outputs = trees.leaves.shape
    scores = np.stack(
        [leaves.take(own, 0) for leaves, own in zip(trees.leaves, trees.leaf_numbers(probes.cells), strict=True)]
    )
    means = scores.mean(1)
    scores -= means[:, None]
    features = scores.reshape(count, -1)
    targets = (member_factors(trees, task.members) @ features).T
    target = targets.mean(1, keepdims=True)

    selection = Selection(features, target, int(min(count * _MOST_KEPT, features.shape[1] / _PROBES_A_TREE)))
    tolerance = probes.tolerance / outputs  # the selection takes each output of a probe for a row
    while len(selection.chosen) < selection.most:
        selection.add_best(selection.gains())
        needed = len(selection.chosen) * selection.error / tolerance
        is_out_of_reach = len(selection.chosen) >= _FIRST_TREES and needed > 2 * selection.most
        if selection.error <= tolerance or (is_out_of_reach and not is_forced):
            break
    if selection.error > tolerance and not is_forced:
        return (trees,), np.zeros(outputs)
    by_member = selection.weights(targets)
    weights = by_member.mean(1)
    if task.columns.directions.any() and weights.min() < 0:
        # A negative weight would turn a monotone tree around.
        weights = nnls(features[selection.chosen].T, target[:, 0])[0]

    is_kept = weights != 0
    chosen = np.array(selection.chosen)[is_kept]
    weights = weights[is_kept]
    if not len(chosen):
        return (), means.sum(0, dtype=float)
    deviations = by_member[is_kept] - by_member[is_kept].mean(1, keepdims=True)
    compact = replace(
        _with_trees(trees, chosen),
        leaves=trees.leaves[chosen] * weights[:, None, None].astype(np.float32),
        member_factors=(1 + deviations.T / weights).astype(np.float32),
    )
    return (compact,), means.sum(0, dtype=float) - weights @ means[chosen]


def _with_trees(trees: Trees, chosen: np.ndarray) -> Trees:
    """The chosen trees, with only the views that they use."""
    used, split_view = np.unique(trees.split_view[chosen], return_inverse=True)
    return Trees(
        view_column=trees.view_column[used],
        view_start=starts(np.diff(trees.view_start)[used]),
        view_table=trees.view_table[runs(trees.view_start, used)],
        split_view=split_view.reshape(len(chosen), -1).astype(np.int32),
        split_threshold=trees.split_threshold[chosen],
        leaves=trees.leaves[chosen],
    )
