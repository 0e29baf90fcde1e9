"""A fitted image model without its training: images in, scores and maps out, a batch at a time."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viashap.explanation.image_explanation import ImageExplanation
from viashap.games.enumeration import Game
from viashap.images import Images, read_images
from viashap.limits import MAX_RESULT_CELLS
from viashap.losses.log_loss import LogLoss
from viashap.neural.images.fit import patch_game
from viashap.neural.images.patches import PatchNetwork
from viashap.neural.images.pixels import PixelScaler

_BATCH_PIXELS = {"cpu": 2**15, "cuda": 2**20}

Attribute = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class ImageScorer:
    network: PatchNetwork
    scaler: PixelScaler
    labels: LogLoss
    resize: bool  # files of any size are brought to the model's
    _copies: dict[torch.device, PatchNetwork] = field(default_factory=dict, init=False, repr=False, compare=False)

    def read(self, X: Any, argument: str = "X") -> Images:
        shape = self.network.layout.shape
        images = read_images(X, shape[:2] if self.resize else None, shape, argument)
        self.scaler.check_range(images, argument)
        return images

    @torch.no_grad()
    def scores(self, images: Images, device: torch.device, present: np.ndarray | None = None) -> np.ndarray:
        """(B, O). `present` (B, P) gives each image a coalition."""
        network, game = self.on(device), patch_game(self.network.layout).to(device)
        scores = np.empty((len(images), self.labels.outputs))
        for rows, _, x in self._batches(images, device):
            if present is not None:
                x = game.fill(x, torch.from_numpy(present[rows, None]).to(device), game.background)[:, 0]
            scores[rows] = network(x).cpu().numpy()
        return scores

    @torch.no_grad()
    def explanation(
        self, images: Images, device: torch.device, attribute: Attribute | None = None, base: Tensor | None = None
    ) -> ImageExplanation:
        """The model's own, unless another explainer gives `attribute` and `base`."""
        layout, attribute = self.network.layout, attribute or self.on(device).attribute
        cells = layout.players * layout.outputs + (math.prod(images.shape) if isinstance(images.source, list) else 0)
        if len(images) * cells > MAX_RESULT_CELLS:
            raise ValueError(
                f"The result would hold {len(images) * cells:,} numbers, and the limit is {MAX_RESULT_CELLS:,}. "
                "Explain fewer images at a time."
            )
        values, decoded = np.empty((len(images), layout.players, layout.outputs)), []
        for rows, pixels, x in self._batches(images, device):
            values[rows] = attribute(x).cpu().numpy()
            decoded += [pixels] if isinstance(images.source, list) else []
        outputs = [layout.outputs] if self.labels.outputs > 1 else []
        base = self.network.bias if base is None else base
        return ImageExplanation(
            values=values.reshape(len(images), *layout.grid, *outputs),
            base_values=base.double().cpu().repeat(len(images)).numpy().reshape(len(images), *outputs),
            data=np.concatenate(decoded) if decoded else np.asarray(images.source),
            feature_names=[f"patch ({row}, {column})" for row, column in np.ndindex(layout.grid)],
            feature_kinds=["number"] * layout.players,
            index=images.index,
            base_name="an image of the mean colour",
            **self.labels.description,
        )

    def game(self, pixels: np.ndarray, device: torch.device) -> Game:
        """The model's own game of one image, through its scores alone: coalitions (K, P) to raw scores (K, O)."""
        network, game = self.on(device), patch_game(self.network.layout).to(device)
        x = self.scaler(torch.tensor(pixels[None])).to(device)

        @torch.no_grad()
        def worth(present: np.ndarray) -> np.ndarray:
            parts = torch.from_numpy(present).to(device).split(self._batch_size(device))
            return torch.cat([game(network, x, part[None])[0] for part in parts]).cpu().numpy()

        return worth

    def on(self, device: torch.device) -> PatchNetwork:
        if device.type == "cpu":
            return self.network
        if device not in self._copies:
            self._copies[device] = copy.deepcopy(self.network).to(device)
        return self._copies[device]

    def _batches(self, images: Images, device: torch.device) -> Iterator[tuple[np.ndarray, np.ndarray, Tensor]]:
        """Positions, pixels, and the network's input."""
        scaler = copy.deepcopy(self.scaler).to(device)
        for rows, pixels in images.batches(self._batch_size(device)):
            yield rows, pixels, scaler(torch.from_numpy(pixels).to(device))

    def _batch_size(self, device: torch.device) -> int:
        return max(1, _BATCH_PIXELS[device.type] // math.prod(self.network.layout.shape[:2]))

    def __getstate__(self) -> dict[str, Any]:
        # Copies on a GPU would keep a pickle from opening without one.
        return vars(self) | {"_copies": {}}
