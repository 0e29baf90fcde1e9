"""The model whose values have a closed form: a sum of terms, all frozen NumPy arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from viashap.model.base import POPULATION, Arrays, Model, Step
from viashap.model.onnx_cells import write_cells, write_expand, write_places, write_scale
from viashap.model.onnx_open_places import write_closed_places, write_open_places
from viashap.notices import InputError
from viashap.settings.value_functions import Baseline, Conditional
from viashap.terms.additive import Additive
from viashap.terms.base import Explainer, Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import FrozenArrays, require
from viashap.terms.grid import Grid
from viashap.terms.line import LineEnds
from viashap.terms.pair_tables import PairTables
from viashap.terms.reference import Population, Reference
from viashap.terms.trees import Trees

if TYPE_CHECKING:
    from viashap.nodes import Nodes

T = TypeVar("T")

TERMS: dict[str, type[Term]] = {term.kind: term for term in (Additive, CosineUnits, LineEnds, PairTables, Trees)}

_MOST_MEMBERS = 10_000
_ONNX_CELLS = 256  # of a chunk of rows, for each of which the graph holds thousands of numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactModel(Model):
    grid: Grid
    terms: tuple[Term, ...]
    bias: np.ndarray  # (O,)
    has_scaled_knots: bool = False  # they are z-scores, as in format 1, and not in the columns' own units
    population: Population | None = None  # format 1 has none
    defaults_to_population: bool = True  # files of formats 1 and 2 default to the baseline
    member_count: int = 1  # of the ensemble whose mean the terms are
    # Each has the `column`, the `change` in words, a `note`, and the number of the `first_term` that it added.
    edits: tuple[dict[str, Any], ...] = ()

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        encoder = self.encoder
        inner = encoder.scale(numbers).astype(float) if self.has_scaled_knots else encoder.expand(numbers)
        return self.grid.open_places(inner, self.open_columns) if len(self.open_columns) else self.grid.places(inner)

    @cached_property
    def open_columns(self) -> np.ndarray:
        """The inner columns whose effect goes on past the ends of the training range."""
        lines = [term.columns for term in self.terms if isinstance(term, LineEnds)]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *lines]))

    def score_rows(self, x: np.ndarray) -> np.ndarray:
        cells, scores = self.grid.cells(x), np.tile(self.bias, (len(x), 1))
        for term in self.terms:
            term.add_scores(cells, scores)
        return scores

    def value_step(self, players: np.ndarray | None, pairwise: bool) -> Step:
        explainers = self._explainers if players is None else self._remembered("players", players, self._prepare)
        count = len(self.encoder.columns) if players is None else int(players.max()) + 1
        return partial(self._interactions if pairwise else self._values, explainers, count)

    @cached_property
    def base(self) -> np.ndarray:
        x = self.encode(self.reference_numbers)
        if not self.is_on_population:
            return self.raw_scores(x).mean(0)
        # The values of any row add up to its score less the base.
        return self.raw_scores(x[:1])[0] - self.value_step(None, pairwise=False)(x[:1])[0].sum(0) * self.scale

    def measured_from(self, reference: np.ndarray | str | None) -> Self:
        if reference is None:
            return self if self.reference is None else self._on_own_reference
        if not isinstance(reference, str):
            return self._remembered("rows", reference, lambda rows: replace(self, reference=rows))
        if self.population is None:
            raise InputError(
                "This model comes from a file of format 1, which holds no population.",
                "Fit it again, or pass rows as the reference.",
                parameter="reference",
            )
        return self if self.is_on_population else self._on_population

    def measured_from_default(self) -> Self:
        """The population, unless the user asked for a marginal model, whose reference is its background rows."""
        if self.defaults_to_population and isinstance(self.value_function, Baseline):
            return self.measured_from(POPULATION)
        return self.measured_from(None)

    def draw_references(self, count: int, generator: np.random.Generator) -> np.ndarray:
        if self.population is None or not self.is_on_population:
            return super().draw_references(count, generator)
        strata = generator.permuted(np.arange(count)[:, None].repeat(len(self.encoder.columns), 1), axis=0)
        return self.population.quantiles(((strata + generator.random(strata.shape)) / count)[:, self.owners])

    def effects(self, x: np.ndarray) -> np.ndarray:
        """(B, P, O) before `scale`: each cell's partial dependence over the population, less the population's base."""
        cells, effects = self.grid.cells(x), np.zeros((len(x), len(self.encoder.columns), len(self.bias)))
        for explainer in self.measured_from(POPULATION)._explainers:
            explainer.add_effects(cells, effects)
        return effects

    def members(self) -> list[Self]:
        return self._members

    def before_edit(self, number: int) -> Self:
        return replace(self, terms=self.terms[: self.edits[number]["first_term"]], edits=self.edits[:number])

    def write_values(self, node: "Nodes", numbers: str) -> str:
        inner, columns, outputs = len(self.owners), len(self.encoder.columns), self.loss.outputs

        def step(node: "Nodes", places: str) -> str:
            places, beyond = write_closed_places(node, places, self.grid)
            cells = write_cells(node, places, self.grid)._replace(beyond=beyond)
            values = node(
                "ConstantOfShape", node("Concat", [columns], node("Shape", cells.row, start=1), [outputs], axis=0)
            )
            for explainer in self._explainers:
                values = explainer.write_values(node, cells, values)
            return node("Transpose", values, perm=[1, 0, 2])

        x = node.cast((write_scale if self.has_scaled_knots else write_expand)(node, numbers, self.encoder), np.float64)
        places = write_places(node, x, self.grid)
        if len(self.open_columns):
            places = write_open_places(node, x, places, self.grid, self.open_columns)
        return node.in_chunks(places, max(1, _ONNX_CELLS // inner), inner, (columns, outputs), step)

    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        state, arrays = super().to_file()
        state |= {"terms": [term.kind for term in self.terms], "has_scaled_knots": self.has_scaled_knots}
        state |= {"member_count": self.member_count, "edits": list(self.edits)}
        state["defaults_to_population"] = self.defaults_to_population
        if self.reference is not None:
            (state if self.is_on_population else arrays)["reference"] = self.reference  # type: ignore[assignment]
        return state, arrays | named_arrays(self.grid, self.terms, self.population) | {"bias": self.bias}

    @classmethod
    def from_file(cls, state: dict[str, Any], arrays: Arrays) -> Self:
        def part(owner: str) -> Arrays:
            return {
                name.removeprefix(f"{owner}."): array for name, array in arrays.items() if name.startswith(f"{owner}.")
            }

        common, grid, bias = cls.common_fields(state, arrays), Grid(**part("grid")), arrays["bias"].astype(float)
        require(not isinstance(state["value_function"], Conditional), "value function")
        require(bias.shape == (common["loss"].outputs,) and np.isfinite(bias).all(), "bias")
        grid.check(len(common["encoder"].owners))
        levels = np.array(common["encoder"].level_counts)
        require((levels == 0) | (grid.sizes[: len(levels)] == np.maximum(levels, 2) + 1), "list of levels")
        terms = tuple(TERMS[kind](**part(f"terms.{number}")) for number, kind in enumerate(state["terms"]))
        for term in terms:
            term.check(grid, len(bias))
        if population := Population(**part("population")) if "population.start" in arrays else None:
            population.check(grid, common["encoder"].owners)
        reference = arrays["reference"].astype(float) if "reference" in arrays else state.get("reference")
        is_rows = "reference" in arrays and common["encoder"].could_read(reference)
        require(is_rows or reference is None or (population is not None and reference == POPULATION), "reference")
        edits, members = tuple(map(dict, state.get("edits", ()))), state.get("member_count", 1)
        require(type(members) is int and 0 < members <= _MOST_MEMBERS, "number of members")
        for edit in edits:
            require(edit["column"] in common["encoder"].names and edit["first_term"] in range(len(terms) + 1), "edit")
            require(isinstance(edit["change"], str) and isinstance(edit["note"], str | None), "edit")
            require(np.isfinite(np.broadcast_to(np.array(edit.get("moved_mean", 0), float), bias.shape)), "edit")
        common |= {"population": population, "reference": reference, "member_count": members, "edits": edits}
        common["defaults_to_population"] = bool(state.get("defaults_to_population", False))
        return cls(**common, grid=grid, terms=terms, bias=bias, has_scaled_knots=bool(state["has_scaled_knots"]))

    @cached_property
    def _explainers(self) -> list[Explainer]:
        return self._prepare(np.arange(len(self.encoder.columns)))

    @cached_property
    def _members(self) -> list[Self]:
        count = self.member_count
        return [
            replace(self, terms=tuple(term.of_member(number, count) for term in self.terms), member_count=1)
            for number in range(count)
        ]

    @cached_property
    def _on_population(self) -> Self:
        return replace(self, reference=POPULATION)

    @cached_property
    def _on_own_reference(self) -> Self:
        return replace(self, reference=None)

    @cached_property
    def _latest(self) -> dict[str, tuple[bytes, Any]]:
        return {}

    def _remembered(self, purpose: str, argument: np.ndarray, make: Callable[[np.ndarray], T]) -> T:
        """Tabling the trees takes as long as explaining thousands of rows, and a caller tends to ask the same again."""
        key, latest = argument.tobytes(), self._latest.get(purpose)
        if latest is None or latest[0] != key:
            latest = self._latest[purpose] = key, make(argument)
        return latest[1]

    def _prepare(self, players: np.ndarray) -> list[Explainer]:
        if self.population is not None and self.is_on_population:
            reference = self.population.reference(self.grid, self.owners)
        else:
            reference = Reference.of_rows(self.grid.cells(self.encode(self.reference_numbers)))
        return [term.against(reference, players[self.owners]) for term in self.terms]

    def _values(self, explainers: list[Explainer], players: int, x: np.ndarray) -> np.ndarray:
        cells, values = self.grid.cells(x), np.zeros((len(x), players, len(self.bias)))
        for explainer in explainers:
            explainer.add_values(cells, values)
        return values

    def _interactions(self, explainers: list[Explainer], players: int, x: np.ndarray) -> np.ndarray:
        """Half of a pair's index off the diagonal, and the rest of the value on it."""
        cells = self.grid.cells(x)
        pairs = np.zeros((len(x), players, players, len(self.bias)))
        each = np.arange(players)
        for explainer in explainers:
            explainer.add_interactions(cells, pairs)
        pairs[:, each, each] = 0
        pairs = (pairs + pairs.swapaxes(1, 2)) / 2  # equal to the last bit
        pairs[:, each, each] = self._values(explainers, players, x) - pairs.sum(2)
        return pairs


def named_arrays(grid: Grid, terms: Sequence[Term], population: Population | None = None) -> Arrays:
    """Under their names in the model file."""
    parts: dict[str, FrozenArrays] = {"grid": grid} | {f"terms.{number}": term for number, term in enumerate(terms)}
    parts |= {} if population is None else {"population": population}
    return {f"{owner}.{name}": array for owner, part in parts.items() for name, array in part.arrays().items()}
