"""The fit of an image network, and of FastSHAP's explainer for one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn
from torch.nn import functional

from viashap.fitting.progress import History
from viashap.fitting.run import Run
from viashap.images.batches import ImageRows, OnPixels
from viashap.images.exact import ExactNetwork
from viashap.images.objective import MixedObjective, PatchObjective, PredictionObjective, UnlinkedObjective
from viashap.images.patches import GatedNetwork, PatchLayout, PatchNetwork, PlainNetwork
from viashap.images.pixels import PixelScaler
from viashap.losses.base import Loss
from viashap.neural.loop import train
from viashap.neural.objectives import ViaShapObjective
from viashap.neural.optimisers import Schedule
from viashap.neural.runtime import training_device
from viashap.neural.value_functions import MarginalValue
from viashap.settings.shapley_loss import ShapleyLoss

_BATCH_PIXELS = 2**20
_FEWEST_CALIBRATION_ROWS = 20
_SCALE_RANGE = 0.25, 16


@dataclass(frozen=True)
class ImageProblem:
    rows: ImageRows
    validation: ImageRows | None
    scaler: PixelScaler
    crop: bool
    flip: bool
    optimizer: str
    is_pretrained: bool
    schedule_choices: dict[str, Any]  # the fields of `Schedule` that the user set
    run: Run

    def solve(self, objective: nn.Module) -> History:
        on_pixels = OnPixels(objective, self.scaler, self.crop, self.flip)
        return train(on_pixels, self.rows, self.validation, self._schedule(), self.run)

    def warm_up(self, objective: nn.Module, epochs: int) -> History:
        """At a constant rate, and unvalidated: the epochs that follow decay the rate and pick the weights."""
        schedule = replace(self._schedule(), max_epochs=epochs, patience=epochs, cosine_decay=False)
        run = replace(self.run, stage="warm-up", title="Warming up", seed=self.run.seed + 1)
        return train(OnPixels(objective, self.scaler, self.crop, self.flip), self.rows, None, schedule, run)

    def sample(self) -> Tensor:
        """Some of the training images, as a network takes them."""
        count = min(len(self.rows), max(2, _BATCH_PIXELS // 2 // math.prod(self.rows.images.shape)))
        return self.scaler(self.rows.take(torch.arange(count) * len(self.rows) // count)[0])

    def _schedule(self) -> Schedule:
        rows, (height, width, _) = len(self.rows), self.rows.images.shape
        batch_size = int(np.clip(min(rows // 16, _BATCH_PIXELS // (height * width)), 16, 256))
        if self.optimizer == "adam":
            schedule = replace(Schedule(1e-3, batch_size, 200, 10), **self.schedule_choices)
            return replace(schedule, validation_batch_size=schedule.batch_size)
        rate, epochs = (3e-4, 10) if self.is_pretrained else (0.012, 40)
        # The best epochs are the last, once the rate has decayed, so only the user's own patience stops early.
        patience = self.schedule_choices.get("max_epochs", epochs)
        default = Schedule(
            rate, batch_size, epochs, patience, cosine_decay=True, weight_decay=0.05, max_gradient_norm=1
        )
        schedule = replace(default, muon=not self.is_pretrained, **self.schedule_choices)
        steps = math.ceil(rows / schedule.batch_size) * schedule.max_epochs
        return replace(schedule, warm_up_steps=min(100, steps // 10), validation_batch_size=schedule.batch_size)


def patch_game(layout: PatchLayout, references: Tensor | None = None) -> MarginalValue:
    """An absent patch comes from each of the `references` in turn, or else takes the mean colour."""
    return MarginalValue(torch.zeros(1, *layout.shape) if references is None else references, layout.player_of_pixels())


def fit_images(
    problem: ImageProblem, network: PatchNetwork, loss: Loss, settings: ShapleyLoss, warm_up_epochs: int, mix: bool
) -> History:
    if isinstance(network, ExactNetwork):
        network.prepare(problem.sample(), problem.flip)
    first = (
        problem.warm_up(_objective(network, loss, replace(settings, beta=0)), warm_up_epochs) if warm_up_epochs else []
    )
    is_mixed = mix and isinstance(network, ExactNetwork)
    objective = MixedObjective(network, loss) if is_mixed else _objective(network, loss, settings)
    history = first + problem.solve(objective)
    is_unlinked = settings.link == "none"
    if is_unlinked:
        # The network has fitted probabilities. The link's tangent at even odds turns them into raw scores.
        network.scale *= loss.outputs if loss.is_centred else 4
    needs_calibration = is_unlinked or not isinstance(network, PlainNetwork)
    if needs_calibration and problem.validation and len(problem.validation) >= _FEWEST_CALIBRATION_ROWS:
        _calibrate(network, problem.scaler, problem.validation, training_device(problem.run.device))
    return [losses | {"epoch": epoch} for epoch, losses in enumerate(history, 1)]


def _objective(network: PatchNetwork, loss: Loss, settings: ShapleyLoss) -> nn.Module:
    game = patch_game(network.layout)
    if isinstance(network, PlainNetwork):
        kind = UnlinkedObjective if settings.link == "none" else ViaShapObjective
        return kind(network, game, network.layout.players, loss, settings)
    if isinstance(network, GatedNetwork):
        network.decoder.requires_grad_(settings.beta > 0)
        if settings.beta > 0:
            return PatchObjective(network, game, loss, settings)
    return PredictionObjective(network, loss)


@torch.no_grad()
def _calibrate(network: PatchNetwork, scaler: PixelScaler, rows: ImageRows, device: torch.device) -> None:
    """Smoothing and the Shapley loss both shrink the scores. One factor undoes that, and changes no class or cosine."""
    network.to(device)
    size = max(1, _BATCH_PIXELS // 8 // math.prod(rows.images.shape[:2]))
    batches = rows.images.batches(size, rows.positions)
    scores = torch.cat([network(scaler(torch.from_numpy(pixels)).to(device)).cpu() for _, pixels in batches])
    network.cpu()
    logits: Tensor = torch.cat([torch.zeros_like(scores), scores], 1) if scores.shape[1] == 1 else scores
    y, weight = rows.labels

    def loss(scale: float) -> float:
        # As in Platt's method, targets short of 1 keep the factor finite when every image is right.
        each = functional.cross_entropy(logits * scale, y, reduction="none", label_smoothing=1 / (len(y) + 2))
        return float((each * weight).double().mean())

    scale = minimize_scalar(loss, bounds=_SCALE_RANGE, method="bounded").x
    network.scale *= scale
    network.bias *= scale
