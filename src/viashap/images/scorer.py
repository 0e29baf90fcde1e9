"""A fitted image model without its training: images in, scores and maps out, a batch at a time."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viashap.games.enumeration import Game
from viashap.images.exact import ExactNetwork
from viashap.images.exact_maps import ExactMaps
from viashap.images.explanation import ImageExplanation
from viashap.images.fit import patch_game
from viashap.images.patches import PatchNetwork
from viashap.images.pixels import PixelScaler
from viashap.images.regions import Regions
from viashap.images.sources import Images, read_images
from viashap.limits import MAX_REFERENCE_IMAGES, MAX_RESULT_CELLS
from viashap.losses.log_loss import LogLoss
from viashap.model.fidelity import Fidelity
from viashap.neural.value_functions import MarginalValue
from viashap.notices import InputError

_BATCH_PIXELS = {"cpu": 2**15, "cuda": 2**20}

Attribute = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class ImageScorer:
    network: PatchNetwork
    scaler: PixelScaler
    labels: LogLoss
    resize: bool  # files of any size are brought to the model's
    reference: np.ndarray | None = None  # the images that absent patches come from; None is the mean colour
    fidelity: Fidelity | None = None  # of the learned maps that it gives
    _copies: dict[torch.device, PatchNetwork] = field(default_factory=dict, init=False, repr=False, compare=False)

    def read(self, X: Any, argument: str = "X") -> Images:
        shape = self.network.layout.shape
        images = read_images(X, shape[:2] if self.resize else None, shape, argument)
        self.scaler.check_range(images, argument)
        return images

    @torch.no_grad()
    def scores(self, images: Images, device: torch.device, present: np.ndarray | None = None) -> np.ndarray:
        """(B, O). `present` (B, P) gives each image a coalition."""
        network, game = self.on(device), self._value_function(device)
        scores = np.empty((len(images), self.labels.outputs))
        for rows, _, x in self._batches(images, device):
            coalitions = None if present is None else torch.from_numpy(present[rows, None]).to(device)
            scores[rows] = (network(x) if coalitions is None else game(network, x, coalitions)[:, 0]).cpu().numpy()
        return scores

    def measured_from(self, reference: Any) -> "ImageScorer":
        """`reference` is one or more images, or None for the mean colour."""
        if reference is None:
            return replace(self, reference=None)
        self._require_exact("reference")
        images = self.read(reference, "reference")
        if len(images) > MAX_REFERENCE_IMAGES:
            raise InputError(
                f"reference has {len(images):,} images, and the limit is {MAX_REFERENCE_IMAGES}. Pass a sample.",
                parameter="reference",
            )
        return replace(self, reference=images.take(np.arange(len(images))))

    @torch.no_grad()
    def explanation(self, images: Images, device: torch.device, groups: Any = None) -> ImageExplanation:
        """The model's own maps."""
        network, regions = self.on(device), None
        if groups is not None:
            self._require_exact("groups")
            regions = Regions.read(groups, network.layout.grid)
        if not isinstance(network, ExactNetwork):
            return self.maps_of(images, device, network.attribute, network.bias)
        references = self._value_function(device).background
        players = np.arange(network.layout.players) if regions is None else regions.grid.ravel()
        base = torch.cat([network(part) for part in references.split(self._batch_size(device))]).double().mean(0)
        return self.maps_of(images, device, ExactMaps.against(network, references, players), base, regions)

    @torch.no_grad()
    def maps_of(
        self, images: Images, device: torch.device, attribute: Attribute, base: Tensor, regions: Regions | None = None
    ) -> ImageExplanation:
        """The explanation whose values `attribute` gives, a batch at a time."""
        layout = self.network.layout
        names = (regions or Regions.of_patches(layout.grid)).names
        cells = len(names) * layout.outputs + (math.prod(images.shape) if isinstance(images.source, list) else 0)
        if len(images) * cells > MAX_RESULT_CELLS:
            raise ValueError(
                f"The result would hold {len(images) * cells:,} numbers, and the limit is {MAX_RESULT_CELLS:,}. "
                "Explain fewer images at a time."
            )
        values, decoded = np.empty((len(images), len(names), layout.outputs)), []
        for rows, pixels, x in self._batches(images, device):
            values[rows] = attribute(x).cpu().numpy()
            decoded += [pixels] if isinstance(images.source, list) else []
        outputs = [layout.outputs] if self.labels.outputs > 1 else []
        return ImageExplanation(
            values=values.reshape(len(images), *([len(names)] if regions else layout.grid), *outputs),
            base_values=base.double().cpu().repeat(len(images)).numpy().reshape(len(images), *outputs),
            data=np.concatenate(decoded) if decoded else np.asarray(images.source),
            feature_names=names,
            feature_kinds=["number"] * len(names),
            index=images.index,
            base_name=self._base_name(),
            fidelity=self.fidelity,
            regions=regions.grid if regions else None,
            **self.labels.description,
        )

    def game(self, pixels: np.ndarray, device: torch.device) -> Game:
        """The model's own game of one image, through its scores alone: coalitions (K, P) to raw scores (K, O)."""
        network, game = self.on(device), self._value_function(device)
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

    def _value_function(self, device: torch.device) -> MarginalValue:
        references = None if self.reference is None else self.scaler(torch.tensor(self.reference))
        return patch_game(self.network.layout, references).to(device)

    def _base_name(self) -> str:
        if self.reference is None:
            return "an image of the mean colour"
        return "the reference image" if len(self.reference) == 1 else f"{len(self.reference)} reference images"

    def _require_exact(self, argument: str) -> None:
        if not isinstance(self.network, ExactNetwork):
            raise InputError(
                f"{argument} needs backbone='exact'. This model has learned the maps of single patches, measured from "
                "the mean colour.",
                parameter=argument,
            )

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
