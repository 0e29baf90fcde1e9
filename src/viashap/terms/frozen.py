"""Records of arrays that nothing can change, and the checks of those that a file brings."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np


class FrozenArrays:
    """The base of a frozen dataclass. Its arrays are contiguous and read-only, so one compiled kernel serves all."""

    def __post_init__(self) -> None:
        for name, array in self.arrays().items():
            view = np.ascontiguousarray(array).view()
            view.flags.writeable = False
            object.__setattr__(self, name, view)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.arrays()), ()

    def check_layout(self, **layouts: tuple[Any, ...]) -> None:
        """Each layout is an array's type, and then its shape."""
        for name, (dtype, *shape) in layouts.items():
            array = getattr(self, name)
            if (array.dtype, *array.shape) != (dtype, *shape):
                raise ValueError(
                    f"the array {name} should be {np.dtype(dtype)} {shape}, and is {array.dtype} {array.shape}"
                )
            if not np.isfinite(array).all():
                raise ValueError(f"the array {name} is not finite")


def require(is_sound: Any, part: str) -> None:
    if not np.all(is_sound):
        raise ValueError(f"its {part} is impossible")


def starts(sizes: Any) -> np.ndarray:
    """Where each run begins, and where the last ends."""
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def runs(start: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The positions in the `chosen` runs, end to end."""
    sizes = start[chosen + 1] - start[chosen]
    return np.arange(sizes.sum()) + (start[chosen] - starts(sizes)[:-1]).repeat(sizes)
