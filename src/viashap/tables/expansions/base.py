"""What every expansion offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from viashap.tables.columns import Column

if TYPE_CHECKING:
    from viashap.nodes import Nodes


@dataclass(frozen=True, eq=False)
class Expansion(ABC):
    """More inner columns, its *parts*, that depend on one column alone. Its fields go into the model file."""

    column: int

    kind: ClassVar[str]

    @property
    @abstractmethod
    def count(self) -> int:
        """Of its parts."""

    @abstractmethod
    def check(self, column: Column) -> bool:
        """Whether the fields fit together, and fit the column: a file can hold anything."""

    @abstractmethod
    def parts(self, cells: Any) -> np.ndarray:
        """(B, count), from the column's numbers; or from its cells, if they are text."""

    @abstractmethod
    def write_parts(self, node: "Nodes", cells: str) -> str:
        """`parts`, as ONNX nodes."""

    def widened(self, column: Column) -> Self:
        """For the column after it gained levels, or a wider range."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
