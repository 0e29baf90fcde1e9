"""The processes that share one fit."""

from typing import TypeVar

import numpy as np

T = TypeVar("T")


class Ranks:
    """A fit on one process, which is the case of one rank. `neural.ranks` has the case of several.

    Every rank must call these methods at the same points, or the others would wait for it.
    """

    own: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        return self.own == 0

    def gather(self, item: T) -> list[T]:
        """Every rank's item, in the order of the ranks."""
        return [item]

    def add_up(self, array: np.ndarray) -> np.ndarray:
        """The sum of every rank's array."""
        return array

    def concatenate(self, *arrays: np.ndarray) -> list[np.ndarray]:
        """Each of the arrays, with the rows of all ranks."""
        return [np.concatenate(parts) for parts in zip(*self.gather(arrays), strict=True)]

    def total(self, number: int | np.integer) -> int:
        return sum(self.gather(int(number)))
