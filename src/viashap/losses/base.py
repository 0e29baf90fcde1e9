"""What every loss offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

Array = Any  # of NumPy or of torch; `xp` is then that module


class Scored(NamedTuple):
    """Rows with their scores (B, O), in the units that are trained, their encoded target and their weight."""

    scores: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    is_of_training: bool = True  # as against the user's own validation rows


class Finish(NamedTuple):
    """The fields of a model that may change once it is trained."""

    loss: "Loss"
    scale: np.ndarray
    shift: np.ndarray


TrainingRows = Callable[[int], Scored]  # scores about that many of them at most


class Loss(ABC):
    """A frozen dataclass, fitted to a target. Its fields go into the model file, under its `kind`."""

    kind: ClassVar[str]
    classes: np.ndarray | None  # None unless the target is a label

    @property
    @abstractmethod
    def output_names(self) -> list[Any]:
        """The class or target of each score that a row gets."""

    @property
    @abstractmethod
    def description(self) -> dict[str, Any]:
        """The fields of an explanation that say what is explained: `classes`, `output_names` and `unit`."""

    @property
    @abstractmethod
    def target_names(self) -> list[str]:
        """The names of the columns that held the target; none if they had no names."""

    @abstractmethod
    def encode(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """Check a target, and give it as `value` takes it: class numbers (B,), or float32 (B, columns)."""

    def read(self, y: Any, n_rows: int, argument: str = "y") -> np.ndarray:
        """The target as a report compares it with predictions: in its own units."""
        return self.encode(y, n_rows, argument)

    @abstractmethod
    def start(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The best scores (O,) that ignore the row."""

    @abstractmethod
    def value(self, scores: Array, y: Array, xp: Any = np) -> Array:
        """Each row's loss, from `scores` (..., B, O). Torch takes the gradient of this."""

    @abstractmethod
    def derivatives(self, scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the curvature of `value` in each score, both (B, O). Trees grow on these."""

    @abstractmethod
    def link(self, scores: Array, xp: Any = np) -> Array:
        """The prediction that `scores` (..., O) stand for."""

    @property
    def outputs(self) -> int:
        return len(self.output_names)

    @property
    def is_centred(self) -> bool:
        """Whether a shift of all of a row's scores changes nothing, so that they are kept at a mean of 0."""
        return False

    @property
    def curvature_unit(self) -> float:
        """The curvature that counts as one row where trees weigh their evidence."""
        return 1.0

    @property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the shift (O,) from the scores that are trained to the raw score."""
        return np.ones(self.outputs), np.zeros(self.outputs)

    def finished(self, held_out: Scored, training: TrainingRows) -> Finish | None:
        """What the loss learns from the trained model, if anything. There may be no `held_out` rows."""
        return None

    def interval(self, predictions: np.ndarray, coverage: float) -> np.ndarray | None:
        """(B, 2) bounds on one target, around its `predictions` (B,). None if the loss has no errors to go by."""
        return None
