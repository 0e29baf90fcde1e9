"""The players of a map: single patches, or regions of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from viashap.notices import InputError


@dataclass(frozen=True, eq=False)
class Regions:
    names: list[str]
    grid: np.ndarray  # each patch's position in `names`: (rows of patches, columns of patches)

    @classmethod
    def of_patches(cls, shape: tuple[int, int]) -> Self:
        names = [f"patch ({row}, {column})" for row, column in np.ndindex(shape)]
        return cls(names, np.arange(len(names)).reshape(shape))

    @classmethod
    def read(cls, groups: Any, shape: tuple[int, int]) -> Self:
        """From a grid with each patch's label, or from each region's name and patches. Other patches stand alone."""
        if isinstance(groups, Mapping):
            labels = _labelled(groups, cls.of_patches(shape))
        else:
            labels = np.array(groups, dtype=object)
            if labels.shape != shape or pd.isna(labels).any():
                raise InputError(
                    f"groups must give a label to each of the {shape[0]} × {shape[1]} patches, as an array of that "
                    "shape, or map each region's name to its patches, such as {'top': [(0, 0), (0, 1)]}.",
                    parameter="groups",
                )
        numbers, names = pd.factorize(labels.astype(str).ravel())
        return cls(names.tolist(), numbers.reshape(shape))


def _labelled(groups: Mapping[Any, Any], patches: Regions) -> np.ndarray:
    labels = np.array(patches.names, dtype=object)
    is_grouped = np.zeros(len(labels), bool)
    for name, chosen in groups.items():
        for patch in _positions(chosen, patches, name):
            if is_grouped[patch]:
                raise InputError(f"groups lists {patches.names[patch]} twice.", parameter="groups")
            labels[patch], is_grouped[patch] = str(name), True
    if taken := set(labels[is_grouped]) & set(labels[~is_grouped]):
        raise InputError(f"The region {min(taken)!r} has the name of a patch outside it.", parameter="groups")
    return labels.reshape(patches.grid.shape)


def _positions(chosen: Any, patches: Regions, name: Any) -> list[int]:
    """Of a mask over the grid, or of patches given by (row, column), by number or by name."""
    if isinstance(chosen, tuple) and len(chosen) == 2 and all(isinstance(each, Integral) for each in chosen):
        message = f"The region {name!r} could be one patch or two. Write it as [{chosen}], or as {list(chosen)}."
        raise InputError(message, parameter="groups")
    items = list(chosen) if pd.api.types.is_list_like(chosen) else [chosen]
    cells = np.array(items, dtype=object)
    if cells.size and all(isinstance(cell, bool | np.bool_) for cell in cells.flat):
        if cells.shape not in (patches.grid.shape, (patches.grid.size,)):
            message = (
                f"The region {name!r} is a mask of shape {cells.shape}, and the patches have {patches.grid.shape}."
            )
            raise InputError(message, parameter="groups")
        positions = np.flatnonzero(cells).tolist()
    else:
        known: dict[Any, int] = {}
        for position, place in enumerate(np.ndindex(patches.grid.shape)):
            known |= {position: position, place: position, patches.names[position]: position}
        keys = [tuple(np.ravel(item).tolist()) if np.ndim(item) else item for item in items]
        if unknown := [key for key in keys if key not in known]:
            raise InputError(
                f"The region {name!r} lists {unknown[0]!r}, which is not a patch. Give each as (row, column), from "
                f"(0, 0) to {tuple(side - 1 for side in patches.grid.shape)}.",
                parameter="groups",
            )
        positions = [known[key] for key in keys]
    if not positions:
        raise InputError(f"The region {name!r} has no patches.", parameter="groups")
    return positions
