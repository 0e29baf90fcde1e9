"""Where and how visibly a fit runs."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from viashap.fitting.checkpoint import Checkpoint
from viashap.fitting.progress import Progress, Record
from viashap.fitting.ranks import Ranks


@dataclass(frozen=True)
class Run:
    """A fit has one or more stages, each with its own seed, its own progress bar and its own part of a checkpoint."""

    seed: int
    device: str = "cpu"  # as the user asked for it; only torch's networks go anywhere else
    progress: Progress = field(default_factory=Progress)
    checkpoint: Checkpoint | None = None
    stage: str = "fit"
    title: str = "Learning"  # the stage, in a user's words
    labels: Record = field(default_factory=dict)  # that each of the stage's records starts with
    ranks: Ranks = field(default_factory=Ranks)

    def for_stage(self, name: str, title: str) -> Self:
        seed = int(np.random.default_rng([self.seed, *name.encode()]).integers(2**31))
        return replace(self, seed=seed, stage=name, title=title, labels={"kind": name})

    def aside(self, title: str) -> Self:
        """The run of a preliminary fit. Its epochs are not the model's, so they reach no callback or checkpoint."""
        progress = Progress(self.progress.is_shown, fixed_title=self.progress.fixed_title or title)
        return replace(self, progress=progress, checkpoint=None)

    def saved(self, stage: str) -> dict[str, Any] | None:
        """What the checkpoint holds of a stage. The first rank alone keeps it, so machines need not share a disk."""
        state = None
        if self.checkpoint is not None and self.ranks.is_first:
            state = self.checkpoint.read(stage)
        return self.ranks.gather(state)[0]

    def save(self, stage: str, state: dict[str, Any]) -> None:
        if self.checkpoint is not None and self.ranks.is_first:
            self.checkpoint.write(stage, state)
