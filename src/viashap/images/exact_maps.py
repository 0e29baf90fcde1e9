"""The Shapley values of an exact image network, by the kernel that serves the cosine units of tables."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from viashap.images.exact import ExactNetwork
from viashap.kernels.lanes import LANES
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.grid import Cells
from viashap.terms.reference import Reference


@dataclass(frozen=True)
class ExactMaps:
    network: ExactNetwork
    players: np.ndarray  # of each patch
    absent_angles: np.ndarray  # (references, P, units)
    absent_evidence: np.ndarray  # (P, O), the mean over the references

    @classmethod
    def against(cls, network: ExactNetwork, references: Tensor, players: np.ndarray) -> "ExactMaps":
        angles, evidence = zip(*(network.by_patch(each) for each in references.split(1)), strict=True)
        return cls(network, players, torch.cat(angles).cpu().numpy(), torch.cat(evidence).mean(0).cpu().numpy())

    def __call__(self, x: Tensor) -> Tensor:
        """(B, players, O)."""
        angles, evidence = (each.cpu().numpy() for each in self.network.by_patch(x))
        values = np.zeros((len(x), self.players.max() + 1, evidence.shape[2]))
        np.add.at(values.swapaxes(0, 1), self.players, (evidence - self.absent_evidence).swapaxes(0, 1))
        # The kernel also reads the row after each of its rows, with a weight of 0.
        units = self._as_term(np.concatenate([angles, self.absent_angles, angles[:1]]))
        reference = Reference.of_rows(self._cells(len(x) + np.arange(len(self.absent_angles))))
        units.against(reference, self.players).add_values(self._cells(np.arange(len(x))), values)
        return torch.from_numpy(values)

    def _as_term(self, angles: np.ndarray) -> CosineUnits:
        """Each patch is a column, whose table holds its angles in each image. Every block of units sees all patches."""
        patches, blocks = angles.shape[1], angles.shape[2] // LANES
        phase, readout = (each.cpu().numpy() for each in self.network.units())
        block, patch = np.divmod(np.arange(blocks * patches), patches)
        return CosineUnits(
            block_start=np.arange(blocks + 1) * patches,
            wire_start=patch * blocks + block,
            wire_column=patch,
            tables=angles.reshape(-1, LANES),
            phase=phase.reshape(blocks, LANES),
            readout=readout.reshape(-1, blocks, LANES).swapaxes(0, 1),
        )

    def _cells(self, images: np.ndarray) -> Cells:
        rows = np.tile(images * (self.absent_angles[0].size // LANES), (len(self.players), 1))
        zeros = np.zeros(rows.shape, np.float32)
        return Cells(rows.astype(np.float32), rows, fraction=zeros, beyond=zeros)
