"""The exact image network: a CNN sees each patch alone, and patches meet only in the angles of cosine units."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from viashap.images import winograd
from viashap.images.convolutions import Convolution
from viashap.images.patches import PatchLayout, PatchNetwork
from viashap.kernels.lanes import LANES

# Of the backbone's width. Patches under 8 pixels a side get fewer features, so that a pixel costs about the same.
_FEATURES, _UNITS, _WIDEST_STAGE = 6, 8, 4
_POOLS = 3  # each feature is summed over the patches this many times, with weights that depend on their places
_MANY_IMAGES = 16
_CACHED_FLOATS = 2**19  # on a CPU, maps are pooled a part at a time, while they are still in the cache
_WHITENING_FLOOR = 0.01  # the variance below which a pattern of pixels is not made any louder


class ExactNetwork(PatchNetwork):
    """The score is Σ_r w_r cos(b_r + Σ_p ψ_rp(patch p)) + Σ_p e_p(patch p). `ExactMaps` gives its values."""

    trunk: "PatchTrunk"
    is_mirrored: Tensor  # the score is the mean of an image's and its mirror image's, which keeps the form above

    def __init__(self, layout: PatchLayout, width: int) -> None:
        features = math.ceil(width * _FEATURES * min(1, max(2, layout.patch_size) / 8))
        super().__init__(layout, PatchTrunk(layout, width, features))
        units = LANES * math.ceil(_UNITS * width / LANES)
        self.pools = nn.Parameter(torch.ones(_POOLS, layout.players, features))
        self.angles, self.norm = nn.Linear(_POOLS * features, units, bias=False), nn.BatchNorm1d(units)
        self.readout = nn.Parameter(torch.zeros(layout.outputs, units))
        self.evidence = nn.Parameter(torch.zeros(layout.outputs, _POOLS * features))
        self.register_buffer("is_mirrored", torch.tensor(False))
        self.bias.requires_grad_(True)
        nn.init.uniform_(self.norm.bias, -math.pi, math.pi)
        # The pools start as the whole image, its top against its bottom, and its left against its right.
        rows, columns = (((torch.arange(side) + 0.5) * (math.pi / side)).cos() for side in layout.grid)
        self.pools.data[1:] = torch.cartesian_prod(rows, columns).T[..., None]

    @torch.no_grad()
    def prepare(self, sample: Tensor, is_mirrored: bool) -> None:
        """Before training, from a sample of its images."""
        self.trunk.stem.whiten(sample)
        self.is_mirrored.fill_(is_mirrored)
        # The norms start from the sample's statistics: a short fit would end before they had forgotten any others.
        torch.optim.swa_utils.update_bn([sample], self)

    def hidden_matrices(self) -> list[Tensor]:
        dense = [layer.weight for layer in self.modules() if isinstance(layer, nn.Linear)]
        return super().hidden_matrices() + dense

    def forward(self, x: Tensor) -> Tensor:
        features = self._features(x)
        pooled = torch.cat([(features * pool).mean(1) for pool in self.pools], 1)
        scores = self.norm(self.angles(pooled)).cos() @ self._weights(self.readout / 2).T
        scores = scores + pooled @ self._weights(self.evidence).T
        return self.bias + scores.unflatten(0, (self._view_count, len(x))).mean(0)

    def by_patch(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each patch's angles ψ (B, P, units), and its own evidence e (B, P, O). Each view has units of its own."""
        features, views, units = self._features(x), self._view_count, len(self._slopes)
        weights = torch.cat([self.angles.weight * self._slopes[:, None], self._weights(self.evidence / views)])
        weights = (weights / self.layout.players).unflatten(1, (_POOLS, -1)).permute(1, 2, 0).contiguous()
        parts = list(_through_pools(features, self.pools, weights).unflatten(1, self.layout.grid).chunk(views))
        parts[1:] = [part.flip(2) for part in parts[1:]]
        angles, evidence = zip(*(part.flatten(1, 2).tensor_split([units], 2) for part in parts), strict=True)
        return torch.cat(angles, 2), torch.stack(evidence).sum(0)

    def units(self) -> tuple[Tensor, Tensor]:
        """The phases b (units,), and the weights w (O, units)."""
        phases, views = self.norm.bias - self._slopes * self.norm.get_buffer("running_mean"), self._view_count
        return phases.repeat(views), self._weights(self.readout / (2 * views)).repeat(1, views)

    @property
    def _view_count(self) -> int:
        return 2 if not self.training and self.is_mirrored else 1

    @property
    def _slopes(self) -> Tensor:
        return self.norm.weight * (self.norm.get_buffer("running_var") + self.norm.eps).rsqrt()

    def _features(self, x: Tensor) -> Tensor:
        """(views × B, P, F)."""
        with self.precision(x):
            return self.trunk(torch.cat([x, x.flip(2)]) if self._view_count > 1 else x).float()

    def _weights(self, weights: Tensor) -> Tensor:
        """Calibrated, and with a sum of 0 over three or more classes."""
        return (weights - weights.mean(0) if len(weights) > 1 else weights) * self.scale


@torch.no_grad()
def _through_pools(features: Tensor, pools: Tensor, weights: Tensor) -> Tensor:
    """(B, P, N): `features` (B, P, F), scaled by each of the `pools` (K, P, F) and mapped by `weights` (K, F, N)."""
    if len(features) < _MANY_IMAGES:
        return (features[:, :, None] * pools.transpose(0, 1)).flatten(2) @ weights.flatten(0, 1)
    # The pools of one place fold into one matrix, which leaves a third of the work for each image.
    result = features.new_empty(*features.shape[:2], weights.shape[2])
    for place, scales in enumerate(pools[..., None].unbind(1)):
        folded = weights[0] * scales[0]
        for pool in range(1, len(pools)):
            folded.addcmul_(weights[pool], scales[pool])
        torch.mm(features[:, place], folded, out=result[:, place])
    return result


class PatchTrunk(nn.Module):
    """From images (B, H, W, C) to the features (B, P, F) of each patch, given its pixels and its place."""

    def __init__(self, layout: PatchLayout, width: int, features: int) -> None:
        super().__init__()
        self.layout, side = layout, layout.patch_size
        self.stem = _WhitenedStage(layout.shape[2], width, side)
        stages: list[_Stage] = []
        channels, side = width, math.ceil(side / 2)
        while side > 2 or not stages:
            wider = min(2 * channels, _WIDEST_STAGE * width)
            stages.append(_Stage(channels, wider, side))
            channels, side = wider, math.ceil(side / 2)
        self.stages = nn.Sequential(*stages)
        self.first, self.second = (
            nn.Sequential(nn.Linear(inputs, features, bias=False), nn.BatchNorm1d(features))
            for inputs in (channels * side**2, features)
        )
        self.places = nn.Parameter(torch.zeros(layout.players, features))

    def forward(self, x: Tensor) -> Tensor:
        (rows, columns), side = self.layout.grid, self.layout.patch_size
        patches = x.reshape(len(x), rows, side, columns, side, -1).transpose(2, 3).flatten(0, 2)
        maps = self.stages(self.stem(patches.permute(0, 3, 1, 2)))
        features = self.first(maps.permute(0, 2, 3, 1).flatten(1)).unflatten(0, (len(x), -1))
        features = (features + self.places).relu_()
        return (features + self.second(features.flatten(0, 1)).view_as(features)).relu_()


class _Stage(Convolution):
    """Halves a map of `side` pixels. Pooling comes before the norm, which then has a quarter of the work."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, 3 if side > 1 else 1)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and winograd.suits_one_tile(x) and not isinstance(self, _WhitenedStage):
            return self.norm(winograd.convolve_and_pool(x, self.weight)).relu_()
        kernel, floats = self.kernel, len(self.weight) * x.shape[2] * x.shape[3]
        parts = x.split(max(1, _CACHED_FLOATS // floats)) if x.is_cpu else [x]
        maps = (functional.conv2d(part, kernel, padding=self.side // 2) for part in parts)
        return self.norm(torch.cat([functional.max_pool2d(each, 2, ceil_mode=True) for each in maps])).relu_()


class _WhitenedStage(_Stage):
    """Learns on decorrelated pixels. Neighbours are so alike that fine detail would otherwise be learned last."""

    whitening: Tensor

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__(inputs, outputs, side)
        self.register_buffer("whitening", torch.zeros(self.weight.shape[1], self.weight.shape[1]).fill_diagonal_(1))

    @property
    def kernel(self) -> Tensor:
        return (self.weight @ self.whitening).unflatten(1, (self.side, self.side, -1)).permute(0, 3, 1, 2)

    def whiten(self, x: Tensor) -> None:
        windows = x.unfold(1, self.side, 1).unfold(2, self.side, 1).movedim(3, 5).reshape(-1, len(self.whitening))
        variances, patterns = torch.linalg.eigh((windows.T @ windows).double() / len(windows))
        self.whitening[:] = patterns * (variances.clamp(min=0) + _WHITENING_FLOOR).rsqrt() @ patterns.T
