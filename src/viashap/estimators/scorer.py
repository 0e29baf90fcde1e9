"""A fitted tabular model without its training: tables in, raw scores and values out, in bounded memory."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from viashap.estimators.targets import Target
from viashap.games.enumeration import Game
from viashap.games.value_functions import ValueFunction
from viashap.kernels.runtime import in_parallel
from viashap.limits import MAX_RESULT_CELLS
from viashap.networks.base import ShapleyNetwork
from viashap.networks.exact import ExactNetwork
from viashap.networks.learned import Layout
from viashap.tables.encoder import Encoder
from viashap.tables.table import Table

_PART_ROWS = 1024
_PART_CELLS = 2**20
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Scorer:
    """The raw score is `scale` × the network's + `shift`, in float64: the target's units, and any calibration."""

    encoder: Encoder
    network: ShapleyNetwork
    value_function: ValueFunction
    scale: np.ndarray  # (O,)
    shift: np.ndarray  # (O,)
    background: np.ndarray | None = None  # a marginal model's rows, as `Encoder.read` gives them
    _copies: dict[torch.device, nn.Module] = field(default_factory=dict, init=False, repr=False, compare=False)

    def scores(self, table: Table, device: torch.device = _CPU) -> np.ndarray:
        """(B, O)."""
        scores = np.empty((table.n_rows, len(self.scale)))
        for rows, numbers in self.encoder.chunks(table):
            self._run(self._on(device), self.encoder.scale(numbers), scores[rows], device)
        return scores * self.scale + self.shift

    def values(
        self,
        table: Table,
        reference: np.ndarray | None = None,
        players: np.ndarray | None = None,
        pairwise: bool = False,
        device: torch.device = _CPU,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values (B, players, O), with another player axis if `pairwise`; the base (O,); the cells as read.

        Only the exact backbone takes `reference` (as `Encoder.read` gives it), `players` and `pairwise`.
        """
        count = len(self.encoder.columns) if players is None else int(players.max()) + 1
        shape = (table.n_rows, *[count] * (1 + pairwise), len(self.scale))
        if math.prod(shape) > MAX_RESULT_CELLS:
            raise ValueError(
                f"The result would have shape {shape}, and the limit is {MAX_RESULT_CELLS:,} numbers. "
                "Explain fewer rows at a time."
            )
        network = self._on(device)
        attribute: Callable[[Tensor], Tensor] = network.attribute
        if isinstance(network, ExactNetwork):
            rows = self.reference_rows(reference).to(device)
            method = network.interactions if pairwise else network.attribute
            attribute = lambda x: method(x, rows, players)  # noqa: E731
        values, cells = np.empty(shape), np.empty((table.n_rows, len(self.encoder.columns)))
        for part, numbers in self.encoder.chunks(table):
            self._run(attribute, self.encoder.scale(numbers), values[part], device)
            cells[part] = numbers
        values *= self.scale
        return values, self.base if reference is None else self._mean_score(reference), cells

    @cached_property
    def base(self) -> np.ndarray:
        """What the values are measured from, when no reference is given: (O,)."""
        if isinstance(self.network, ExactNetwork):
            return self._mean_score(None)
        return self.network.bias.detach().double().numpy() * self.scale + self.shift

    def game(self, x: np.ndarray, device: torch.device = _CPU) -> Game:
        """The model's own game of the encoded rows `x`, through its scores alone: (K, P) to raw scores (K, B, O)."""
        rows = torch.from_numpy(x)

        def predict(masked: Tensor) -> Tensor:
            scores = np.empty((len(masked), len(self.scale)))
            self._run(self._on(device), masked.numpy(), scores, device)
            return torch.from_numpy(scores)

        @torch.no_grad()
        def worth(present: np.ndarray) -> np.ndarray:
            parts = torch.from_numpy(present).split(max(1, 4 * _PART_CELLS // x.size))
            scores = torch.cat([self.value_function(predict, rows, part.expand(len(x), -1, -1)) for part in parts], 1)
            return scores.transpose(0, 1).numpy() * self.scale + self.shift

        return worth

    def players(self, groups: Mapping[str, list[int]]) -> tuple[np.ndarray, list[str]]:
        """Each column's player number, and the players' names. A group stands where its first column does."""
        names = list(self.encoder.names)
        grouped: set[int] = set()
        for name, columns in groups.items():
            if not columns:
                raise ValueError(f"The group {name!r} has no columns.")
            for column in columns:
                if column in grouped:
                    raise ValueError(f"Column {self.encoder.names[column]!r} is listed twice in groups.")
                grouped.add(column)
                names[column] = name
        for column, name in enumerate(names):
            if column not in grouped and name in groups:
                raise ValueError(f"The group {name!r} has the name of a column outside it. Rename the group.")
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        return np.array([numbers[name] for name in names]), list(numbers)

    def reference_rows(self, reference: np.ndarray | None) -> Tensor:
        reference = self.background if reference is None else reference
        if reference is None:
            return torch.zeros(1, len(self.encoder.columns))
        return torch.from_numpy(self.encoder.scale(reference))

    def _mean_score(self, reference: np.ndarray | None) -> np.ndarray:
        return self.network(self.reference_rows(reference)).mean(0).numpy() * self.scale + self.shift

    def _on(self, device: torch.device) -> Any:
        if device.type == "cpu":
            return self.network
        if device not in self._copies:
            self._copies[device] = copy.deepcopy(self.network).to(device)
        return self._copies[device]

    def _run(self, function: Callable[[Tensor], Tensor], x: np.ndarray, out: np.ndarray, device: torch.device) -> None:
        cells = max(out[0].size, x.shape[1] * len(self.scale))
        size = max(1, min(_PART_ROWS, _PART_CELLS // cells)) * (1 if device.type == "cpu" else 32)

        @torch.no_grad()
        def run_rows(first: int, last: int) -> None:
            for start in range(first, last, size):
                rows = slice(start, min(start + size, last))
                out[rows] = function(torch.from_numpy(x[rows]).to(device)).cpu().numpy()

        in_parallel(run_rows, len(x), work=len(x) * 30_000 if device.type == "cpu" else 0)

    def __getstate__(self) -> dict[str, Any]:
        # Copies on a GPU would keep a pickle from opening without one.
        return vars(self) | {"_copies": {}}


def layout_of(encoder: Encoder, target: Target) -> Layout:
    return Layout(
        level_counts=encoder.level_counts,
        has_missing=[column.has_missing for column in encoder.columns],
        varies=[column.low < column.high or column.has_missing for column in encoder.columns],
        outputs=target.outputs,
        is_centred=target.task == "multiclass",
    )
