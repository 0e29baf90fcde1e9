"""The model whose values have a closed form: a bias and a sum of terms, all frozen NumPy arrays."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from viashap.model.base import POPULATION, Arrays, Model, Step
from viashap.model.blend import Blend
from viashap.model.edit import Edit
from viashap.model.onnx_cells import write_places
from viashap.model.onnx_open_places import write_open_places
from viashap.model.scorecard import BinCounts, Scaling
from viashap.model.value_tables import BlendedTables, Tables, ValueTables, tables_against_rows
from viashap.notices import InputError
from viashap.settings.value_functions import Baseline
from viashap.terms.base import Term
from viashap.terms.frozen import FrozenArrays
from viashap.terms.grid import ABSENT, Grid
from viashap.terms.line import LineEnds
from viashap.terms.reference import Population, Reference

if TYPE_CHECKING:
    from viashap.nodes import Nodes

T = TypeVar("T")


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactModel(Model):
    """An encoded row holds each inner column's place among the knots of the `grid`."""

    grid: Grid
    terms: tuple[Term, ...]
    bias: np.ndarray  # (O,)
    blend: Blend = field(default_factory=Blend.of_nothing)
    population: Population | None = None  # files of format 1 have none
    defaults_to_population: bool = True  # files of formats 1 and 2 default to the baseline
    member_count: int = 1  # of the ensemble whose mean the terms are
    edits: tuple[Edit, ...] = ()

    def encode(self, numbers: np.ndarray) -> np.ndarray:
        inner = self.encoder.expand(numbers)
        if len(self.open_columns):
            return self.grid.open_places(inner, self.open_columns)
        return self.grid.places(inner)

    @cached_property
    def open_columns(self) -> np.ndarray:
        """The inner columns whose effect goes on past the ends of the training range."""
        lines = [term.columns for term in self.terms if isinstance(term, LineEnds)]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *lines]))

    def score_rows(self, x: np.ndarray) -> np.ndarray:
        return self.blend.averaged(self._sum_of_terms, x)

    def value_step(self, players: np.ndarray | None, pairwise: bool) -> Step:
        tables = self._tables if players is None else self._remembered("players", players, self._tables_for)
        return partial(tables.solved, ValueTables.interactions if pairwise else ValueTables.values)

    def effects(self, x: np.ndarray) -> np.ndarray:
        """(B, P, O) before `scale`: each cell's partial dependence over the population, less the population's base."""
        return self.measured_from(POPULATION)._tables.solved(ValueTables.effects, x)

    def joint_effects(self, x: np.ndarray, first: int, second: int) -> np.ndarray:
        """(B, O): as `effects`, for two columns together."""
        players = np.arange(len(self.encoder.columns))
        players[second] = first
        return self.measured_from(POPULATION)._tables_for(players).solved(ValueTables.effects, x)[:, first]

    @cached_property
    def base(self) -> np.ndarray:
        if not self.is_on_population:
            return self.raw_scores(self.encode(self.reference_numbers)).mean(0)
        # The values of any row add up to its score less the base.
        row = self.blend.filled(self.encode(self.encoder.absent), draw=0)
        return self.raw_scores(row)[0] - self.values(row)[0].sum(0)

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
        if not self.is_on_population:
            return super().draw_references(count, generator)
        # A Latin hypercube: each column takes one cell from each of `count` strata, in an order of its own.
        strata = generator.permuted(np.arange(count)[:, None].repeat(len(self.encoder.columns), 1), axis=0)
        levels = (strata + generator.random(strata.shape)) / count
        return self._known_population.quantiles(levels[:, self.owners])

    def members(self) -> list[Self]:
        return self._members

    def before_edit(self, number: int) -> Self:
        return replace(self, terms=self.terms[: self.edits[number].first_term], edits=self.edits[:number])

    @cached_property
    def unedited(self) -> Self:
        return self.before_edit(0) if self.edits else self

    def write_values(self, node: "Nodes", numbers: str) -> str:
        inner = node.cast(self.encoder.write_expand(node, numbers), np.float64)
        places = write_places(node, inner, self.grid)
        if len(self.open_columns):
            places = write_open_places(node, inner, places, self.grid, self.open_columns)
        return self._tables.write_values(node, places)

    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        """`model.exact_file` reads this back."""
        state, arrays = super().to_file()
        state["terms"] = [term.kind for term in self.terms]
        state["member_count"] = self.member_count
        state["edits"] = [asdict(edit) for edit in self.edits]
        state["defaults_to_population"] = self.defaults_to_population
        if isinstance(self.reference, np.ndarray):
            arrays["reference"] = self.reference
        elif self.reference is not None:
            state["reference"] = self.reference
        arrays["bias"] = self.bias
        arrays |= named_arrays(self.terms, grid=self.grid, blend=self.blend, population=self.population)
        return state, arrays

    def _sum_of_terms(self, x: np.ndarray) -> np.ndarray:
        cells = self.grid.cells(x)
        scores = np.tile(self.bias, (len(x), 1))
        for term in self.terms:
            term.add_scores(cells, scores)
        return scores

    @cached_property
    def _tables(self) -> Tables:
        return self._tables_for(np.arange(len(self.encoder.columns)))

    def _tables_for(self, players: np.ndarray) -> Tables:
        """`players` numbers each column's player: the columns of a group have one number."""

        def against(reference: Reference) -> ValueTables:
            explainers = [term.against(reference, players[self.owners]) for term in self.terms]
            return ValueTables(self.grid, explainers, int(players.max()) + 1, len(self.bias))

        def against_rows(x: np.ndarray) -> ValueTables:
            return against(Reference.of_rows(self.grid.cells(x)))

        if self.is_on_population:
            return BlendedTables(self.blend, against(self._known_population.reference(self.grid, self.owners)))
        return tables_against_rows(self.blend, self.encode(self.reference_numbers), against_rows)

    @cached_property
    def _known_population(self) -> Population:
        """The population without the few rows of absent levels that are blended, which count as the other rows do."""
        assert self.population is not None
        columns = [self.population.column(inner) for inner in range(len(self.owners))]
        for position in self.blend.columns:
            places, weights = columns[position]
            columns[position] = (places[places != ABSENT], weights[places != ABSENT])
        return Population.of(columns)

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
        """For each purpose, the argument that was last asked for, and what was made of it."""
        return {}

    def _remembered(self, purpose: str, argument: np.ndarray, make: Callable[[np.ndarray], T]) -> T:
        """Tabling the trees takes as long as explaining thousands of rows, and a caller tends to ask the same again."""
        key = argument.tobytes()
        latest = self._latest.get(purpose)
        if latest is None or latest[0] != key:
            latest = (key, make(argument))
            self._latest[purpose] = latest
        return latest[1]


@dataclass(frozen=True, eq=False, kw_only=True)
class ScorecardModel(ExactModel):
    """An exact model of tables alone: steps of single columns and of pairs, which can be printed as points."""

    counts: BinCounts | None = None  # files of format 2 have none
    scaling: Scaling | None = None  # on which its points were made whole

    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        state, arrays = super().to_file()
        state["scaling"] = None if self.scaling is None else asdict(self.scaling)
        return state, arrays | named_arrays((), counts=self.counts)


def named_arrays(terms: Sequence[Term], **parts: FrozenArrays | None) -> Arrays:
    """The arrays of terms and of other parts, under their names in the model file."""
    parts |= {f"terms.{number}": term for number, term in enumerate(terms)}
    arrays: Arrays = {}
    for owner, part in parts.items():
        if part is not None:
            arrays |= {f"{owner}.{name}": array for name, array in part.arrays().items()}
    return arrays
