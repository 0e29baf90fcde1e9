"""What the fit of any tabular backbone starts from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viashap.networks.learned import Layout
from viashap.training.loop import Run, TensorRows
from viashap.training.losses import Task
from viashap.training.optimisers import Schedule
from viashap.training.sampling import Sample


@dataclass(frozen=True)
class Problem:
    sample: Sample
    validation: Sample | None  # the user's own rows; without them, `held_out_share` of the sample
    held_out_share: float
    oversample: bool
    task: Task
    layout: Layout
    schedule_choices: dict[str, Any]  # the fields of `Schedule` that the user set
    run: Run
    share: Sample | None = None  # with several ranks, this one's rows; `sample` is then drawn from all, and shared

    @property
    def own_rows(self) -> Sample:
        return self.sample if self.share is None else self.share

    def split_generator(self) -> np.random.Generator:
        """Apart from the generator that shapes the network, which all ranks must draw from alike."""
        return np.random.default_rng([self.run.seed, 1 + self.run.ranks.own])

    def weighed_as_trained(self, validation: TensorRows) -> TensorRows:
        """After oversampling, the classes must count alike here too, or the epoch that leans least would win."""
        if not self.oversample:
            return validation
        x, y, weight, *more = validation.tensors
        repeats = len(self.sample) / (2 * torch.from_numpy(self.sample.y).bincount())
        return TensorRows(x, y, weight * repeats[y], *more)

    def schedule(self, default: Schedule) -> Schedule:
        return replace(default, **self.schedule_choices)

    def draw_sources(self, count: int) -> np.ndarray:
        """Positions in the user's table of `count` rows, drawn by weight; all of a smaller table of equal weights."""
        weight = self.sample.weight
        if len(weight) <= count and np.ptp(weight) == 0:
            return self.sample.source
        # Systematic sampling: a row comes twice only if its weight calls for it.
        generator = np.random.default_rng(self.run.seed)
        order = generator.permutation(len(weight))
        marks = (np.arange(count) + generator.random()) / count * weight.sum()
        return self.sample.source[order[np.searchsorted(weight[order].cumsum()[:-1], marks)]]

    def numeric_target(self) -> Tensor:
        """(rows, columns) for a regression tree to split on: the targets, or flags for the commonest classes."""
        y = self.sample.y
        if self.task == "regression":
            return torch.from_numpy(y[:, :16])
        flagged = [1] if self.task == "binary" else np.argsort(-np.bincount(y), kind="stable")[:16]
        return torch.from_numpy(y[:, None] == flagged).float()

    def constant_score(self) -> Tensor:
        """The best score that ignores the row."""
        if self.task == "regression":
            return torch.zeros(self.layout.outputs)
        mass = np.bincount(self.sample.y, self.sample.weight, max(2, self.layout.outputs))
        logits = torch.from_numpy(np.log(np.ones(2) if self.oversample else mass + 0.01)).float()
        return logits[1:] - logits[:1] if self.task == "binary" else logits - logits.mean()
