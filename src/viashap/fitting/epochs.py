"""The loop over epochs that trees and units share, with its checkpoint and its progress."""

import math
from typing import Any, Protocol

from viashap.fitting.progress import History, Record, with_prediction_losses
from viashap.fitting.run import Run


class Trainer(Protocol):
    history: list[dict[str, float]]  # each has the `epoch`, the `loss`, and a `val_loss` that may be NaN
    max_epochs: int

    @property
    def is_finished(self) -> bool: ...

    def run_epoch(self) -> dict[str, float]:
        """Train for one more epoch, and give the new entry of `history`."""

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, as arrays and plain values."""

    def restore(self, state: dict[str, Any]) -> None: ...


def run_epochs(trainer: Trainer, run: Run) -> History:
    """Train to the end, or until the user's callback stops the fit. It goes on from any checkpoint."""
    # Each rank has the scores of its own rows, so a checkpoint serves only as many ranks as wrote it.
    stage = f"{run.stage} on {run.ranks.count}"
    saved = run.saved(stage)
    if saved is not None:
        trainer.restore(saved["ranks"][run.ranks.own])
    with run.progress.stage(run.title, trainer.max_epochs, len(trainer.history), run.ranks.is_first) as report:
        while not trainer.is_finished and not run.progress.is_stopped:
            losses = trainer.run_epoch()
            if run.checkpoint is not None:
                run.save(stage, {"ranks": run.ranks.gather(trainer.state())})
            report(_as_record(losses, run))
    return [_as_record(losses, run) for losses in trainer.history]


def _as_record(losses: dict[str, float], run: Run) -> Record:
    known = {name: loss for name, loss in losses.items() if name != "val_loss" or not math.isnan(loss)}
    return run.labels | with_prediction_losses(known)
