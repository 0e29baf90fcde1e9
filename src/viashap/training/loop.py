"""The one training loop: optimiser, schedule, early stopping, device. It knows nothing of masks, labels or images."""

import copy
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from viashap.training.checkpoint import Checkpoint
from viashap.training.optimisers import Optimiser, Schedule

History = list[dict[str, Any]]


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


@dataclass(frozen=True)
class Run:
    """Where and how visibly a fit runs. `stage` tells apart the calls of `train` within one fit."""

    seed: int
    device: torch.device
    verbose: bool = False
    checkpoint: Checkpoint | None = None
    stage: str = "fit"


@dataclass
class _Progress:
    best_state: dict[str, Tensor]
    best_loss: float = math.inf
    stalled_epochs: int = 0
    is_finished: bool = False
    history: History = field(default_factory=list)


def train(objective: nn.Module, rows: Rows, validation: Rows | None, schedule: Schedule, run: Run) -> History:
    """Minimise an objective, and leave it on the CPU with the weights of its best epoch.

    `objective(batch, generator)` returns named losses, each a mean over the batch; the one named "loss" is minimised.
    With no validation rows, the training loss picks the epoch.
    """
    objective.to(run.device)
    rows, validation = rows.to(run.device), validation.to(run.device) if validation else None
    steps = math.ceil(len(rows) / schedule.batch_size)
    optimiser = Optimiser(objective, schedule, steps)
    progress = _Progress(_snapshot(objective))
    if run.checkpoint and (saved := run.checkpoint.read(run.stage)):
        progress = _Progress(**saved["progress"])
        if not progress.is_finished:
            objective.load_state_dict(saved["objective"])
            optimiser.load_state_dict(saved["optimiser"])

    with tqdm(
        desc=run.stage, total=schedule.max_epochs, initial=len(progress.history), unit="epoch", disable=not run.verbose
    ) as bar:
        while not progress.is_finished:
            epoch = len(progress.history) + 1
            # Each epoch has its own seed, so that a resumed fit draws what an unbroken one would.
            losses = _train_epoch(objective, optimiser, rows, steps, _generator(run, epoch))
            if validation:
                held_out = evaluate(optimiser.averaged, validation, schedule.validation_batch_size, _generator(run, 0))
                losses |= {f"val_{name}": loss for name, loss in held_out.items()}
            progress.history.append({"epoch": epoch, **losses})
            _judge_epoch(progress, optimiser.averaged, schedule)
            if run.checkpoint:
                unfinished = {"objective": objective.state_dict(), "optimiser": optimiser.state_dict()}
                run.checkpoint.write(
                    run.stage, {"progress": vars(progress)} | ({} if progress.is_finished else unfinished)
                )
            bar.set_postfix({name: f"{loss:.4g}" for name, loss in losses.items() if "_loss" in name}, refresh=False)
            bar.update()
        bar.total = bar.n

    objective.load_state_dict(progress.best_state)
    objective.zero_grad()
    objective.cpu().eval()
    return progress.history


@torch.no_grad()
def evaluate(objective: nn.Module, rows: Rows, batch_size: int, generator: torch.Generator) -> dict[str, float]:
    objective.eval()
    batches = torch.arange(len(rows), device=generator.device).split(batch_size)
    return _mean((len(batch), objective(rows.take(batch), generator)) for batch in batches)


def _train_epoch(
    objective: nn.Module, optimiser: Optimiser, rows: Rows, steps: int, generator: torch.Generator
) -> dict[str, float]:
    def take_steps() -> Iterator[tuple[int, dict[str, Tensor]]]:
        # Batches differ by at most one row: none is dropped, and the last is not a noisy remainder.
        for batch in torch.randperm(len(rows), generator=generator, device=generator.device).tensor_split(steps):
            losses = objective(rows.take(batch), generator)
            losses["loss"].backward()
            optimiser.step()
            yield len(batch), losses

    objective.train()
    with torch.enable_grad():
        return _mean(take_steps())


def _mean(batches: Iterator[tuple[int, dict[str, Tensor]]]) -> dict[str, float]:
    sums: dict[str, Tensor] = {}
    rows = 0
    for size, losses in batches:
        rows += size
        for name, loss in losses.items():
            sums[name] = sums.get(name, 0) + loss.detach().double() * size
    return {name: loss.item() / rows for name, loss in sums.items()}


def _judge_epoch(progress: _Progress, candidate: nn.Module, schedule: Schedule) -> None:
    latest = progress.history[-1]
    loss = latest.get("val_loss", latest["loss"])
    if not math.isfinite(loss + latest["loss"]):
        advice = (
            f"The loss was not finite in epoch {latest['epoch']}: lower learning_rate from {schedule.learning_rate}."
        )
        if math.isinf(progress.best_loss):
            raise FloatingPointError(advice)
        warnings.warn(f"{advice} The best weights before it are kept.", stacklevel=2)
        progress.is_finished = True
        return
    is_progress = loss < progress.best_loss - schedule.tolerance * abs(loss)
    progress.stalled_epochs = 0 if is_progress else progress.stalled_epochs + 1
    if loss < progress.best_loss:
        progress.best_loss, progress.best_state = loss, _snapshot(candidate)
    progress.is_finished = progress.stalled_epochs >= schedule.patience or latest["epoch"] >= schedule.max_epochs


def _snapshot(module: nn.Module) -> dict[str, Tensor]:
    return copy.deepcopy(dict(module.state_dict()))


def _generator(run: Run, epoch: int) -> torch.Generator:
    return torch.Generator(run.device).manual_seed((run.seed + 1_000_003 * epoch) % 2**32)
