"""A model's terms, prepared once for a reference and a set of players, and then asked for the values of any rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from viashap.model.blend import Blend
from viashap.model.onnx_cells import write_cells
from viashap.model.onnx_open_places import write_closed_places
from viashap.terms.base import Explainer
from viashap.terms.grid import Grid

if TYPE_CHECKING:
    from viashap.nodes import Nodes

_ONNX_CELLS = 256  # of a chunk of rows, for each of which the graph holds thousands of numbers


@dataclass(frozen=True, eq=False)
class ValueTables:
    """Shapley values are linear in the model, so each result is a sum over the terms. All are before `scale`."""

    grid: Grid
    explainers: list[Explainer]
    players: int
    outputs: int

    def values(self, x: np.ndarray) -> np.ndarray:
        """(B, players, O), of encoded rows."""
        cells = self.grid.cells(x)
        values = np.zeros((len(x), self.players, self.outputs))
        for explainer in self.explainers:
            explainer.add_values(cells, values)
        return values

    def interactions(self, x: np.ndarray) -> np.ndarray:
        """(B, players, players, O): half of a pair's index off the diagonal, and the rest of the value on it."""
        cells = self.grid.cells(x)
        pairs = np.zeros((len(x), self.players, self.players, self.outputs))
        for explainer in self.explainers:
            explainer.add_interactions(cells, pairs)
        diagonal = np.arange(self.players)
        pairs[:, diagonal, diagonal] = 0
        pairs = (pairs + pairs.swapaxes(1, 2)) / 2  # now the two sides are equal to the last bit
        pairs[:, diagonal, diagonal] = self.values(x) - pairs.sum(2)
        return pairs

    def effects(self, x: np.ndarray) -> np.ndarray:
        """(B, players, O): what each player alone adds to the base. The reference's columns must be independent."""
        cells = self.grid.cells(x)
        effects = np.zeros((len(x), self.players, self.outputs))
        for explainer in self.explainers:
            explainer.add_effects(cells, effects)
        return effects

    def write_values(self, node: "Nodes", places: str) -> str:
        """`values`, as ONNX nodes."""
        inner = len(self.grid.sizes)
        rows_a_chunk = max(1, _ONNX_CELLS // inner)
        return node.in_chunks(places, rows_a_chunk, inner, (self.players, self.outputs), self._write_chunk)

    def _write_chunk(self, node: "Nodes", places: str) -> str:
        places, beyond = write_closed_places(node, places, self.grid)
        cells = write_cells(node, places, self.grid)._replace(beyond=beyond)
        shape = node("Concat", [self.players], node("Shape", cells.row, start=1), [self.outputs], axis=0)
        values = node("ConstantOfShape", shape)
        for explainer in self.explainers:
            values = explainer.write_values(node, cells, values)
        return node("Transpose", values, perm=[1, 0, 2])


Solve = Callable[[ValueTables, np.ndarray], np.ndarray]  # one of its methods, such as `ValueTables.values`


@dataclass(frozen=True, eq=False)
class BlendedTables:
    """The values of a model that blends absent levels, against a reference that has none."""

    blend: Blend
    tables: ValueTables

    def solved(self, solve: Solve, x: np.ndarray) -> np.ndarray:
        return self.blend.averaged(lambda filled: solve(self.tables, filled), x)

    def write_values(self, node: "Nodes", places: str) -> str:
        tables = self.tables
        if not len(self.blend.columns):
            return tables.write_values(node, places)
        shape = (tables.players, tables.outputs)
        inner = len(tables.grid.sizes)
        return self.blend.write_averaged(node, places, inner, shape, lambda rows: tables.write_values(node, rows))


@dataclass(frozen=True, eq=False)
class PairedTables:
    """The values against reference rows that have absent levels themselves, as the baseline row does.

    A coalition mixes a row with a reference row, and one draw then fills the absent levels of both. So a row that has
    absent levels is explained once for each draw, against the reference as that draw fills it. Any other row is the
    same in every draw, and is explained against all the fillings at once.
    """

    blend: Blend
    rows: np.ndarray  # encoded
    prepare: Callable[[np.ndarray], ValueTables]  # for reference rows that have no absent level

    def solved(self, solve: Solve, x: np.ndarray) -> np.ndarray:
        has_absent = self.blend.has_absent(x)
        results = solve(self._of_all_draws, x)
        if has_absent.any():
            results[has_absent] = 0
            for (draw, share), tables in zip(self.blend.different_draws.items(), self._of_each_draw, strict=True):
                results[has_absent] += share * solve(tables, self.blend.filled(x[has_absent], draw))
        return results

    def write_values(self, node: "Nodes", places: str) -> str:
        parts = []
        for (draw, share), tables in zip(self.blend.different_draws.items(), self._of_each_draw, strict=True):
            filled = self.blend.write_filled(node, places, np.array([draw]), self.rows.shape[1])
            values = tables.write_values(node, node("Squeeze", filled, [0]))
            parts.append(node("Mul", values, np.float32(share)))
        return node("Sum", *parts)

    @cached_property
    def _of_all_draws(self) -> ValueTables:
        return self.prepare(self.blend.every_filling(self.rows))

    @cached_property
    def _of_each_draw(self) -> list[ValueTables]:
        return [self.prepare(self.blend.filled(self.rows, draw)) for draw in self.blend.different_draws]


@dataclass(frozen=True, eq=False)
class MixedTables:
    """The values against a reference of which some rows have absent levels and the others have none."""

    plain: BlendedTables
    paired: PairedTables
    paired_share: float

    def solved(self, solve: Solve, x: np.ndarray) -> np.ndarray:
        plain = self.plain.solved(solve, x)
        return plain + self.paired_share * (self.paired.solved(solve, x) - plain)

    def write_values(self, node: "Nodes", places: str) -> str:
        plain = node("Mul", self.plain.write_values(node, places), np.float32(1 - self.paired_share))
        paired = node("Mul", self.paired.write_values(node, places), np.float32(self.paired_share))
        return node("Add", plain, paired)


Tables = BlendedTables | PairedTables | MixedTables


def tables_against_rows(blend: Blend, rows: np.ndarray, prepare: Callable[[np.ndarray], ValueTables]) -> Tables:
    """The tables for encoded reference `rows`. Only the rows that have absent levels take the slower way."""
    has_absent = blend.has_absent(rows)
    if not has_absent.any():
        return BlendedTables(blend, prepare(rows))
    paired = PairedTables(blend, rows[has_absent], prepare)
    if has_absent.all():
        return paired
    return MixedTables(BlendedTables(blend, prepare(rows[~has_absent])), paired, float(has_absent.mean()))
