"""What new rows add to a model: learners fit what it leaves of their targets, and the result counts by its evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from viashap.fitting.ensemble import learn_and_stack
from viashap.fitting.learner import Candidate, Learner, Task
from viashap.fitting.stack import weighted_sum
from viashap.terms.line import LineEnds


def correction(learners: Sequence[Learner], task: Task, unit: np.ndarray) -> Candidate:
    """The task's rows start from the model's scores. Held-out rows that share a `unit` are not independent.

    A correction whose held-out gain is z standard errors is shrunk by z² / (1 + z²), and one with no gain is dropped.
    """
    candidate = learn_and_stack(learners, task)
    # The new rows span too short a stretch to turn a trend, so they move its level alone.
    candidate = replace(candidate, terms=tuple(term for term in candidate.terms if not isinstance(term, LineEnds)))
    rows = task.held_out
    before = task.loss.value(rows.start, rows.y)
    after = task.loss.value(rows.start + candidate.held_out_scores, rows.y)
    gains = np.bincount(np.unique(unit, return_inverse=True)[1], (before - after) * rows.weight)
    if len(gains) < 2 or gains.sum() <= 0:
        return weighted_sum([candidate], [0.0])
    variance = gains.var(ddof=1) * len(gains)
    return weighted_sum([candidate], [gains.sum() ** 2 / (gains.sum() ** 2 + variance)])
