"""What the fit of any backbone of tables starts from, and what it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from viashap.fitting.progress import History
from viashap.fitting.run import Run
from viashap.fitting.sampling import Sample
from viashap.losses.base import Loss
from viashap.model.base import Model
from viashap.model.record import HeldOutBy
from viashap.settings import Settings
from viashap.tables.encoder import Encoder

_TARGET_COLUMNS = 16  # more would slow the choice of knots, and not move them
_CHUNK_CELLS = 2**22  # bounds the memory of the gradients of very many classes
_CONSTANT_STEPS = 30  # Newton's method needs far fewer, but each step is at most 1, lest it overshoot


class HeldOut(NamedTuple):
    """Rows of all ranks, each scored by members that did not learn from it. The scores lack `scale` and `shift`."""

    scores: np.ndarray  # (B, O)
    y: np.ndarray
    weight: np.ndarray
    unit: np.ndarray  # rows that share a number were held out together, and are not independent
    by: HeldOutBy


class Fit(NamedTuple):
    model: Model
    history: History
    held_out: HeldOut | None = None


@dataclass(frozen=True, kw_only=True)
class Problem:
    encoder: Encoder
    loss: Loss
    backbone: Settings
    value_function: Settings
    directions: np.ndarray  # 1 or −1 for a monotone column, else 0
    sample: Sample
    validation: Sample | None  # the user's own rows; without them, `held_out_share` of the sample
    held_out_share: float
    oversample: bool
    schedule_choices: dict[str, Any]  # the learning rate, batch size, epochs and patience, where the user set them
    run: Run
    rank_share: Sample | None = None  # with several ranks, this one's rows; `sample` is then drawn from all, for all
    time: int | None = None  # the position of the column that orders the rows in time
    offset: int | None = None  # the position of the column that is added to the raw score as it is
    subject_columns: tuple[int, ...] = ()  # those that name the subjects, if these were found and not given
    # Each is a mask of the columns that may interact with one another. With none, all may.
    interaction_sets: list[np.ndarray] = field(default_factory=list)
    class_factors: np.ndarray | None = None  # what `class_weight` put on the weights of each class
    mean_weight: float = 1.0  # of the user's rows, in the user's units

    @property
    def local_rows(self) -> Sample:
        """The rows that this process learns from."""
        return self.sample if self.rank_share is None else self.rank_share

    @property
    def class_repeats(self) -> np.ndarray:
        """The weight that oversampling gives to a row of each of two classes."""
        return len(self.sample) / (2 * np.bincount(self.sample.y))

    @property
    def population_weight(self) -> np.ndarray:
        """The weights of this rank's rows without `class_weight`, which changes the fit and not who applies."""
        rows = self.local_rows
        if self.class_factors is None:
            return rows.weight
        weight = rows.weight / self.class_factors[rows.y]
        given, plain = self.run.ranks.add_up(np.array([rows.weight.sum(), weight.sum()]))
        return weight * (given / plain)

    def rows_per_weight(self) -> float:
        """How many of the user's rows a weight of 1 stands for: more than one where copies were merged."""
        ranks = self.run.ranks
        return ranks.total(self.local_rows.row_count) / ranks.total(len(self.local_rows))

    @cached_property
    def constant(self) -> np.ndarray:
        """The best scores (O,) that ignore the row, on top of any offset."""
        sample = self.sample
        if self.oversample:
            return np.zeros(self.loss.outputs, np.float32)
        constant = self.loss.start(sample.y, sample.weight)
        if self.offset is not None:
            offsets = self._offsets(sample)
            constant = constant - np.average(offsets, axis=0, weights=sample.weight)
            for _ in range(_CONSTANT_STEPS):
                gradient, curvature = self.loss.derivatives(constant + offsets, sample.y)
                constant = constant - np.clip(sample.weight @ gradient / (sample.weight @ curvature + 1e-30), -1, 1)
        return constant.astype(np.float32)

    def start_of(self, sample: Sample) -> np.ndarray:
        """The scores (rows, O) that learners add to: the constant, and any offset."""
        if self.offset is None:
            return np.broadcast_to(self.constant, (len(sample), self.loss.outputs))
        return (self.constant + self._offsets(sample)).astype(np.float32)

    def numeric_target(self, rows: Any = slice(None)) -> np.ndarray:
        """(rows, columns) for a regression tree to split on: the gradients of the outputs that matter most."""
        y = self.sample.y[rows]
        start = self.start_of(self.sample.take(rows))
        curvature = self.loss.derivatives(start[:1], y[:1])[1][0]
        chosen = np.argsort(-curvature, kind="stable")[:_TARGET_COLUMNS]
        size = max(1, _CHUNK_CELLS // self.loss.outputs)
        chunks = (slice(first, first + size) for first in range(0, len(y), size))
        return np.concatenate([self.loss.derivatives(np.array(start[each]), y[each])[0][:, chosen] for each in chunks])

    def _offsets(self, sample: Sample) -> np.ndarray:
        """(rows, 1), in the units that are trained."""
        assert self.offset is not None
        scale, _ = self.loss.units
        return sample.column(self.offset)[:, None] / scale
