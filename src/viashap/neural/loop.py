"""Torch's training loop: optimiser, schedule, early stopping, device, ranks. It knows nothing of masks or labels."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from viashap.fitting.progress import History
from viashap.fitting.ranks import Ranks
from viashap.fitting.run import Run
from viashap.neural.optimisers import Optimiser, Schedule
from viashap.neural.ranks import shared_among
from viashap.neural.runtime import training_device
from viashap.notices import warn_user

_BatchLosses = Iterator[tuple[int, dict[str, Tensor]]]  # each batch's size and losses


class Rows(Protocol):
    """Training data: tensors, or images that are read when a batch needs them."""

    def __len__(self) -> int: ...

    def take(self, positions: Tensor) -> tuple[Tensor, ...]: ...

    def to(self, device: torch.device) -> "Rows": ...


class TensorRows:
    def __init__(self, *tensors: Tensor) -> None:
        self.tensors = tensors

    def __len__(self) -> int:
        return len(self.tensors[0])

    def take(self, positions: Tensor) -> tuple[Tensor, ...]:
        return tuple(tensor.index_select(0, positions) for tensor in self.tensors)

    def to(self, device: torch.device) -> "TensorRows":
        return TensorRows(*(tensor.to(device) for tensor in self.tensors))


@dataclass
class _State:
    best_state: dict[str, Tensor]
    best_loss: float = math.inf
    stalled_epochs: int = 0
    halvings: int = 0
    is_finished: bool = False
    history: History = field(default_factory=list)


def train(objective: nn.Module, rows: Rows, validation: Rows | None, schedule: Schedule, run: Run) -> History:
    """Minimise an objective, and leave it on the CPU with the weights of its best epoch.

    `objective(batch, generator)` returns named losses, each a mean over the batch; the one named "loss" is minimised.
    With no validation rows, the training loss picks the epoch. Each rank passes its own rows.
    """
    device = training_device(run.device)
    objective.to(device)
    rows = rows.to(device)
    validation = validation.to(device) if validation else None
    # All ranks take as many steps, so that uneven shares cannot leave one waiting: a larger share has larger batches.
    mean_rows = run.ranks.total(len(rows)) / run.ranks.count
    steps = math.ceil(mean_rows / schedule.batch_size)
    optimiser = Optimiser(objective, schedule, steps)
    state = _resume(objective, optimiser, run)
    shared = shared_among(run.ranks, objective, device)

    with run.progress.stage(run.title, schedule.max_epochs, len(state.history), run.ranks.own == 0) as report:
        while not state.is_finished and not run.progress.is_stopped:
            epoch, optimiser.halvings = len(state.history) + 1, state.halvings
            # Each epoch has its own seed, so that a resumed fit draws what an unbroken one would.
            losses = _mean(_train_epoch(shared, optimiser, rows, steps, mean_rows, _generator(run, epoch)), run.ranks)
            held_out = _evaluate(optimiser.averaged, validation, schedule.validation_batch_size, _generator(run, 0))
            losses |= {f"val_{name}": loss for name, loss in _mean(held_out, run.ranks).items()}
            state.history.append({**run.labels, "epoch": epoch, **losses})
            _judge_epoch(state, optimiser.averaged, schedule)
            _keep(state, objective, optimiser, run)
            report(state.history[-1])

    objective.load_state_dict(state.best_state)
    objective.cpu().eval()
    return state.history


def _train_epoch(
    objective: nn.Module, optimiser: Optimiser, rows: Rows, steps: int, mean_rows: float, generator: torch.Generator
) -> _BatchLosses:
    objective.train()
    order = torch.randperm(len(rows), generator=generator, device=generator.device)
    # Batches differ by at most one row: none is dropped, and the last is not a noisy remainder.
    for batch in order.tensor_split(steps):
        with torch.enable_grad():
            # A rank with fewer rows than steps must still take part, with a weight of 0.
            losses = objective(rows.take(batch if len(batch) else order[:1]), generator)
            (losses["loss"] * (len(batch) * steps / mean_rows)).backward()
        optimiser.step()
        yield len(batch), losses


@torch.no_grad()
def _evaluate(objective: nn.Module, rows: Rows | None, batch_size: int, generator: torch.Generator) -> _BatchLosses:
    objective.eval()
    if rows:
        for batch in torch.arange(len(rows), device=generator.device).split(batch_size):
            yield len(batch), objective(rows.take(batch), generator)


def _mean(batches: _BatchLosses, ranks: Ranks) -> dict[str, float]:
    """Over the rows of all ranks, so that they agree on when to stop."""
    sums: dict[str, Tensor] = {}
    rows = 0
    for size, losses in batches:
        rows += size
        for name, loss in losses.items():
            sums[name] = sums.get(name, 0) + loss.detach().double() * size
    parts = ranks.gather((rows, {name: loss.item() for name, loss in sums.items()}))
    rows, names = sum(size for size, _ in parts), max((part for _, part in parts), key=len)
    return {name: sum(part.get(name, 0) for _, part in parts) / rows for name in names}


def _resume(objective: nn.Module, optimiser: Optimiser, run: Run) -> _State:
    saved = _converted(run.saved(run.stage), np.ndarray, torch.tensor)
    if not saved:
        return _State(_snapshot(objective))
    if not saved["progress"]["is_finished"]:
        objective.load_state_dict(saved["objective"])
        optimiser.load_state_dict(saved["optimiser"])
    return _State(**saved["progress"])


def _keep(state: _State, objective: nn.Module, optimiser: Optimiser, run: Run) -> None:
    if run.checkpoint and run.ranks.own == 0:
        unfinished = {"objective": objective.state_dict(), "optimiser": optimiser.state_dict()}
        kept = {"progress": vars(state)} | ({} if state.is_finished else unfinished)
        run.save(run.stage, _converted(kept, Tensor, lambda tensor: tensor.detach().cpu().numpy()))


def _converted(nest: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """A nest of dicts and lists, with each item of a `kind` converted. A checkpoint holds arrays, not tensors."""
    if isinstance(nest, dict):
        return {key: _converted(item, kind, convert) for key, item in nest.items()}
    if isinstance(nest, list):
        return [_converted(item, kind, convert) for item in nest]
    return convert(nest) if isinstance(nest, kind) else nest


def _judge_epoch(state: _State, candidate: nn.Module, schedule: Schedule) -> None:
    latest = state.history[-1]
    loss = latest["val_loss" if "val_loss" in latest else "loss"]
    if not math.isfinite(loss + latest["loss"]):
        advice = (
            f"The loss was not finite in epoch {latest['epoch']}: lower learning_rate from {schedule.learning_rate}."
        )
        if math.isinf(state.best_loss):
            raise FloatingPointError(advice)
        warn_user(f"{advice} The best weights before it are kept.", parameter="learning_rate")
        state.is_finished = True
        return
    is_progress = loss < state.best_loss - schedule.tolerance * abs(loss)
    state.stalled_epochs = 0 if is_progress else state.stalled_epochs + 1
    if schedule.halving_epochs and state.stalled_epochs and state.stalled_epochs % schedule.halving_epochs == 0:
        state.halvings += 1
    if loss < state.best_loss:
        state.best_loss, state.best_state = loss, _snapshot(candidate)
    state.is_finished = state.stalled_epochs >= schedule.patience or latest["epoch"] >= schedule.max_epochs


def _snapshot(module: nn.Module) -> dict[str, Tensor]:
    return copy.deepcopy(dict(module.state_dict()))


def _generator(run: Run, epoch: int) -> torch.Generator:
    return torch.Generator(training_device(run.device)).manual_seed(
        (run.seed + 1_000_003 * epoch + 7919 * run.ranks.own) % 2**32
    )
