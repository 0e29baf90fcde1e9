"""What every term offers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from viashap.terms.frozen import FrozenArrays
from viashap.terms.grid import Cells, Grid
from viashap.terms.reference import Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes


class Term(FrozenArrays, ABC):
    """A frozen dataclass whose fields are arrays. They go into the model file by their names, under its `kind`."""

    kind: ClassVar[str]

    @abstractmethod
    def check(self, grid: Grid, outputs: int) -> None:
        """Refuse arrays that do not fit together: a file can hold anything, and kernels check no bounds."""

    @abstractmethod
    def add_scores(self, cells: Cells, scores: np.ndarray) -> None:
        """Add to `scores` (B, O)."""

    @abstractmethod
    def against(self, reference: Reference, players: np.ndarray) -> "Explainer":
        """Prepare once for a reference. `players` numbers each column's player: a group's columns have one number."""

    @abstractmethod
    def scaled(self, factor: float) -> Self:
        """The term whose every score is `factor` times this one's."""

    @abstractmethod
    def of_member(self, number: int, count: int) -> Self:
        """The term of one of `count` members, whose mean is this term. One that cannot tell them apart is its own."""


class Explainer(ABC):
    """A term, with its tables for one reference."""

    @abstractmethod
    def add_values(self, cells: Cells, values: np.ndarray) -> None:
        """Add the Shapley values to `values` (B, players, O)."""

    @abstractmethod
    def add_interactions(self, cells: Cells, pairs: np.ndarray) -> None:
        """Add half of each pair's interaction index to `pairs` (B, players, players, O). The diagonal is ignored."""

    @abstractmethod
    def add_effects(self, cells: Cells, effects: np.ndarray) -> None:
        """Add to `effects` (B, players, O) what each player alone adds to the base. The columns are independent."""

    @abstractmethod
    def write_values(self, node: "Nodes", cells: Cells, values: str) -> str:
        """`add_values` as ONNX nodes. The fields of `cells` are then names, and `values` is (P, B, O)."""
