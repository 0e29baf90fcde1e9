"""How weights move: Adam or Muon, the rate's schedule, clipping and the moving average."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from viashap.kernels.runtime import in_parallel

_MOMENTUM = 0.95
_STEPS, _LINEAR, _CUBIC, _QUINTIC = 5, 3.4445, -4.775, 2.0315
_NEGLIGIBLE = 1e-8  # beside a norm of 1, it is below the precision of float32
_WIDE = 3  # columns a row, from which it pays to take the steps on the Gram matrix
_AVERAGE_EVERY = 4  # steps; a pass over all weights at every step would cost a tenth of the fit


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int
    tolerance: float = 0.0  # the relative gain that counts as progress
    warm_up_steps: int = 0
    cosine_decay: bool = False
    weight_decay: float = 0.0
    max_gradient_norm: float | None = None
    average_epochs: float = 0.0  # the memory of the moving average that is validated and kept
    halving_epochs: int | None = None  # the rate is halved after each run of so many epochs with no progress
    muon: bool = False  # for the parameters that the objective's `hidden_matrices()` lists
    validation_batch_size: int = 1024


class Optimiser:
    """Moves an objective's weights. `averaged` is the module to validate and to keep."""

    def __init__(self, objective: Any, schedule: Schedule, steps_per_epoch: int) -> None:
        self.schedule = schedule
        self.steps = self.halvings = 0
        self._steps_per_epoch = steps_per_epoch
        self._parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]
        self._matrices: list[Tensor] = objective.hidden_matrices() if schedule.muon else []
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        self._others = [p for p in self._parameters if not any(p is matrix for matrix in self._matrices)]
        self._adam = torch.optim.AdamW(self._others, weight_decay=schedule.weight_decay, fused=True)
        self.averaged: nn.Module = copy.deepcopy(objective) if schedule.average_epochs else objective
        self._averages = (
            list(zip(_moving(self.averaged), _moving(objective), strict=True)) if schedule.average_epochs else []
        )

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        self.steps += 1
        if self.schedule.max_gradient_norm:
            nn.utils.clip_grad_norm_(self._parameters, self.schedule.max_gradient_norm, foreach=True)
        rate = self._rate()
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        if self._matrices:
            work = sum(10 * matrix.numel() * min(matrix.shape) for matrix in self._matrices if matrix.is_cpu)
            in_parallel(self._muon_step, len(self._matrices), rate, work=work)
        if self.schedule.average_epochs:
            self._update_average()
        for parameter in self._parameters:
            parameter.grad = None

    def state_dict(self) -> dict[str, Any]:
        averages = [average for average, _ in self._averages]
        return {"steps": self.steps, "adam": self._adam.state_dict(), "momenta": self._momenta, "averages": averages}

    @torch.no_grad()
    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self._adam.load_state_dict(state["adam"])
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
        for (average, _), saved in zip(self._averages, state["averages"], strict=True):
            average.copy_(saved)

    def _rate(self) -> float:
        rate = self.schedule.learning_rate * min(1, self.steps / max(1, self.schedule.warm_up_steps))
        rate /= 2**self.halvings
        if self.schedule.cosine_decay:
            done = (self.steps - 1) / (self._steps_per_epoch * self.schedule.max_epochs)
            rate *= (1 + math.cos(math.pi * done)) / 2
        return rate

    @torch.no_grad()
    def _muon_step(self, first: int, last: int, rate: float) -> None:
        # Torch's own Muon works in bfloat16, which most CPUs only emulate.
        for matrix, momentum in zip(self._matrices[first:last], self._momenta[first:last], strict=True):
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            update = _orthogonalise(matrix.grad.lerp(momentum, _MOMENTUM))
            matrix.mul_(1 - rate * self.schedule.weight_decay)
            matrix.sub_(update, alpha=rate * 0.2 * math.sqrt(max(matrix.shape)))  # about the size of Adam's step

    def _update_average(self) -> None:
        every = min(_AVERAGE_EVERY, self._steps_per_epoch)
        if self.steps % every == 0:
            memory = min(self.schedule.average_epochs * self._steps_per_epoch, self.steps / 4)
            for average, current in self._averages:
                average.lerp_(current, min(1, every / memory))


def _moving(module: nn.Module) -> list[Tensor]:
    """The weights, and the running statistics of norms."""
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1 by Newton–Schulz steps, with the coefficients of Jordan et al. (2024)."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if is_tall else matrix) / (matrix.norm() + 1e-12)
    # A dead unit's momentum decays into denormal numbers, which make a CPU's products many times slower.
    x = functional.hardshrink(x, _NEGLIGIBLE)
    if x.shape[1] >= _WIDE * len(x):
        x = _all_steps(x @ x.T) @ x
    else:
        for _ in range(_STEPS):
            x = torch.addmm(x, _higher_terms(x @ x.T), x, beta=_LINEAR)
    return x.T if is_tall else x


def _all_steps(gram: Tensor) -> Tensor:
    """Each step multiplies by a polynomial in the Gram matrix, so their product can be found from that alone."""
    product = None
    for left in reversed(range(_STEPS)):
        step = _higher_terms(gram)
        step.diagonal().add_(_LINEAR)
        product = step if product is None else step @ product
        gram = step @ gram @ step if left else gram
    assert product is not None
    return product


def _higher_terms(gram: Tensor) -> Tensor:
    return torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
