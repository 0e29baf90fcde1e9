"""The rows on which a compact model must agree with the ensemble, and how closely."""

from typing import NamedTuple

import numpy as np

from viashap.fitting.learner import Candidate, Task
from viashap.terms.grid import Cells

# New rows are not the training rows, which the ensemble partly remembers, and values are found from mixed rows.
_SWAPPED_CELLS = 0.25
_REAL_ROWS = 1 / 3  # at most, of the probes
# Compaction may add this much to the loss, as a share of the held-out loss times the share of it that was explained.
_TOLERANCE = 0.0003
_LEAST_SHARE = 0.02  # of either of those, so that a model of noise or an all but perfect one can be compacted too


class Probes(NamedTuple):
    """A part of the model may be off by `tolerance`, as the mean over the probes of the sum of its squared errors."""

    cells: Cells
    tolerance: float


def probes_of(task: Task, candidate: Candidate, count: int) -> Probes | None:
    """The same on every rank. None if no rows were held out, since they tell how much error would matter."""
    held_out = task.held_out
    with np.errstate(all="ignore"):
        before = task.loss.value(np.array(held_out.start), held_out.y) @ held_out.weight
        after = task.loss.value(held_out.start + candidate.held_out_scores, held_out.y) @ held_out.weight
    before, after, mass = task.run.ranks.add_up(np.array([before, after, held_out.weight.sum()], float))
    if not (mass > 0 and before > 0):
        return None
    left = np.clip(after / before, _LEAST_SHARE, 1 - _LEAST_SHARE)
    excess_loss = _TOLERANCE * before / mass * left * (1 - left)

    generator = np.random.default_rng([task.run.seed, count])
    real = task.shared.x[: round(count * _REAL_ROWS)]
    x = np.concatenate([real, _mixed_rows(task, count - len(real), generator)])
    # A small error e adds curvature · e² / 2 to a row's loss.
    return Probes(task.columns.grid.cells(x), float(2 * excess_loss / _curvature(task, candidate)))


def _mixed_rows(task: Task, count: int, generator: np.random.Generator) -> np.ndarray:
    """Training rows with some cells from other rows. A column's parts move with it."""
    x = task.shared.x
    owners = task.columns.encoder.owners
    shape = (count, len(task.columns.encoder.columns))
    own_row = generator.integers(len(x), size=(count, 1))
    source = np.where(generator.random(shape) < _SWAPPED_CELLS, generator.integers(len(x), size=shape), own_row)
    return x[source[:, owners], np.arange(len(owners))]


def _curvature(task: Task, candidate: Candidate) -> float:
    """The mean curvature of the held-out loss in one score."""
    held_out = task.held_out
    curvature = task.loss.derivatives(held_out.start + candidate.held_out_scores, held_out.y)[1].mean(1)
    total, mass = task.run.ranks.add_up(np.array([curvature @ held_out.weight, held_out.weight.sum()], float))
    return total / mass
