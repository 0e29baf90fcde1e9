"""A fitted model of a table, without its training: tables in, raw scores and values out, in bounded memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import pandas as pd

from viashap.games.enumeration import Game, mixing_game
from viashap.kernels.runtime import in_parallel
from viashap.limits import MAX_RESULT_CELLS
from viashap.losses.base import Loss
from viashap.losses.kinds import LOSSES
from viashap.model.fidelity import Fidelity
from viashap.model.outputs import Outputs
from viashap.model.record import FitRecord
from viashap.notices import InputError
from viashap.settings import Settings
from viashap.settings.backbones import BACKBONES
from viashap.settings.value_functions import VALUE_FUNCTIONS, Baseline, Marginal
from viashap.tables.columns import Text
from viashap.tables.encoder import Encoder
from viashap.tables.expansions.stored import open_expansions, store_expansions
from viashap.tables.table import Table
from viashap.terms.frozen import require

if TYPE_CHECKING:
    from viashap.nodes import Nodes

POPULATION = "population"
BASELINE = "baseline"

Arrays = dict[str, np.ndarray]
Step = Callable[[np.ndarray], np.ndarray]  # of encoded rows

# Rows that go through the terms together. Each column of 1,008 floats is an odd number of cache lines long, so a row's
# cells do not compete for the same few lines, as they would with 1,024.
_PART_ROWS = 1008
_PART_CELLS = 2**20  # bounds a part's memory, for a very wide result
_WORK_A_ROW = 30_000  # multiply-adds, roughly, which tells when a second thread is worth waking


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """All that scoring, the audit, the file and the exports need. A change is a new model, so no cache goes stale.

    *Numbers* are cells as `Encoder.read` gives them, and `x` is rows as `encode` gives them. The raw score is `scale`
    times `score_rows`, plus `shift`: the target's units, and any calibration.
    """

    encoder: Encoder
    loss: Loss
    backbone: Settings
    value_function: Settings
    scale: np.ndarray  # (O,)
    shift: np.ndarray  # (O,)
    background: np.ndarray | None = None  # the numbers of a marginal model's rows
    background_texts: dict[str, list[str | None]] = field(default_factory=dict)  # and their free text
    # The numbers of rows, POPULATION, or None for the value function's own: the baseline row or the background.
    reference: np.ndarray | str | None = None
    importances: np.ndarray | None = None  # (P, O): the mean size of the values of training rows, before `scale`
    record: FitRecord | None = None  # files of formats 1 and 2 have none
    fidelity: Fidelity | None = None  # of learned values

    @abstractmethod
    def encode(self, numbers: np.ndarray) -> np.ndarray:
        """Float32 (B, inner columns). Each depends on its owner's cell alone, so encoded rows can be mixed."""

    @abstractmethod
    def score_rows(self, x: np.ndarray) -> np.ndarray:
        """(B, O)."""

    @abstractmethod
    def value_step(self, players: np.ndarray | None, pairwise: bool) -> Step:
        """From `x` to values (B, players, O) before `scale`, with another axis of players if `pairwise`."""

    @property
    @abstractmethod
    def base(self) -> np.ndarray:
        """The raw score (O,) that the values are measured from."""

    @abstractmethod
    def write_values(self, node: "Nodes", numbers: str) -> str:
        """`encode` and `value_step`, as ONNX nodes."""

    def read(self, table: Table) -> np.ndarray:
        """The numbers of an aligned table, with no warning of unseen cells."""
        return self.encoder.read(table)

    @property
    def owners(self) -> np.ndarray:
        """The column that each column of `x` comes from."""
        return self.encoder.owners

    @cached_property
    def outputs(self) -> Outputs:
        return Outputs.of(self.loss)

    @property
    def is_on_population(self) -> bool:
        return isinstance(self.reference, str)

    def on(self, device: Any) -> Self:
        """The model that scores where an estimator's `device` asks."""
        return self

    def measured_from(self, reference: np.ndarray | str | None) -> Self:
        """The same scores, with values against another reference."""
        return self if reference is None else self.refuse("reference")

    def measured_from_default(self) -> Self:
        """The model with the reference that its fit gave it."""
        return self.measured_from(None)

    @property
    def unedited(self) -> Self:
        """The model as it was before its first edit."""
        return self

    def refuse(self, feature: str) -> NoReturn:
        raise InputError(
            f"{feature} needs backbone='exact', whose values have a closed form. The {self.backbone.name!r} backbone "
            "learned one value a column, for one game, in training.",
            parameter="backbone",
        )

    @property
    def reference_numbers(self) -> np.ndarray:
        """The rows whose cells stand in for absent ones, unless those come from the population."""
        if isinstance(self.reference, np.ndarray):
            return self.reference
        return self.encoder.absent if self.background is None else self.background

    @property
    def base_name(self) -> str:
        """What `base` is the score of, in words."""
        if self.is_on_population:
            return "the training population"
        if self.reference is not None and len(self.reference) == 1:
            return "the reference row"
        if self.reference is not None:
            return f"the mean of {len(self.reference):,} reference rows"
        if self.background is not None:
            return f"the mean of {len(self.background):,} background rows"
        return "the baseline row"

    @cached_property
    def reference_cells(self) -> np.ndarray | None:
        """The cells of the one row that the values are measured from, if there is one."""
        is_baseline = self.reference is None and isinstance(self.value_function, Baseline)
        if not is_baseline and not (isinstance(self.reference, np.ndarray) and len(self.reference) == 1):
            return None
        row = self.encoder.write(self.reference_numbers)
        for column in self.encoder.columns:
            if isinstance(column, Text) and not is_baseline:
                row[column.name] = "<text>"  # which is kept as its scores alone
        seconds = {name: cells.dt.total_seconds() for name, cells in row.select_dtypes("timedelta").items()}
        return pd.DataFrame(dict(row) | seconds).to_numpy()[0]

    def scores(self, table: Table) -> np.ndarray:
        """Raw scores (B, O), of an aligned table."""
        scores = np.empty((table.n_rows, self.loss.outputs))
        for rows, numbers in self.encoder.chunks(table):
            self._run(lambda part: self.score_rows(self.encode(part)), numbers, scores[rows])
        return scores * self.scale + self.shift

    def raw_scores(self, x: np.ndarray) -> np.ndarray:
        """(B, O), of encoded rows."""
        return self._run(self.score_rows, x, np.empty((len(x), self.loss.outputs))) * self.scale + self.shift

    def values(self, x: np.ndarray) -> np.ndarray:
        """The values (B, P, O) of encoded rows, in the units of the raw score."""
        out = np.empty((len(x), len(self.encoder.columns), self.loss.outputs))
        return self._run(self.value_step(None, pairwise=False), x, out) * self.scale

    def explained(self, table: Table, steps: dict[str, Step], player_axes: list[int]) -> tuple[Arrays, np.ndarray]:
        """Each step's results (B, *player_axes, O) for an aligned table, times `scale`. And the table's numbers."""
        shape = (table.n_rows, *player_axes, self.loss.outputs)
        if math.prod(shape) > MAX_RESULT_CELLS:
            raise InputError(
                f"The result would have shape {shape}, and the limit is {MAX_RESULT_CELLS:,} numbers. "
                "Explain fewer rows at a time."
            )
        # A short last axis would make NumPy's inner loop short, so the scale is spelled out for a whole row.
        scale = np.tile(self.scale, (*player_axes, 1))

        def scaled(step: Step, numbers: np.ndarray) -> np.ndarray:
            return step(self.encode(numbers)) * scale

        results = {name: np.empty(shape) for name in steps}
        chunks = []
        for rows, numbers in self.encoder.chunks(table):
            for name, step in steps.items():
                self._run(partial(scaled, step), numbers, results[name][rows])
            chunks.append(numbers)
        return results, chunks[0] if len(chunks) == 1 else np.concatenate(chunks)

    def members(self) -> list[Self]:
        """The members of the ensemble, each as a model. Their values have this model's as their mean."""
        return self.refuse("The spread across members")

    def spread_step(self, players: np.ndarray | None) -> Step:
        """From `x` to each value's standard deviation across the members: (B, players, O), before `scale`."""
        steps = [member.value_step(players, pairwise=False) for member in self.members()]
        if len(steps) < 2:
            raise InputError(
                "A spread needs at least two members, and this model has one, or comes from a file of format 1.",
                "Fit it again, with more rows or more members.",
                parameter="spread",
            )

        def spread(x: np.ndarray) -> np.ndarray:
            values = np.array([step(x) for step in steps])
            return (values - values[0]).std(0, ddof=1)  # exactly 0 where the members agree

        return spread

    def game(self, x: np.ndarray) -> Game:
        """The model's own game of the rows `x`, through its scores alone: (K, P) to raw scores (K, B, O)."""
        game = mixing_game(self.raw_scores, x, self.encode(self.reference_numbers))
        return lambda present: game(present[:, self.owners])

    def draw_references(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """`count` encoded rows from the reference, spread over it as evenly as chance allows."""
        rows = self.reference_numbers
        return self.encode(rows[np.resize(generator.permutation(len(rows)), count)])

    def to_file(self) -> tuple[dict[str, Any], Arrays]:
        """The fields and arrays of a model file."""
        expansions, arrays = store_expansions(self.encoder.expansions)
        state = {
            "encoder": self.encoder.to_dict(),
            "expansions": expansions,
            "loss": self.loss.kind,
            "target": asdict(self.loss),  # type: ignore[call-overload]
            "backbone": self.backbone,
            "value_function": self.value_function,
            "background_texts": self.background_texts,
            "record": None if self.record is None else asdict(self.record),
            "fidelity": None if self.fidelity is None else asdict(self.fidelity),
        }
        arrays |= {"scale": self.scale, "shift": self.shift}
        if self.background is not None:
            arrays["background"] = self.background
        if self.importances is not None:
            arrays["importances"] = self.importances
        return state, arrays

    @classmethod
    def common_fields(cls, state: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
        """The reverse of `to_file`. A checksum vouches for no author, so everything is checked before it is used."""
        encoder = Encoder.from_dict(state["encoder"])
        encoder = replace(encoder, expansions=open_expansions(state.get("expansions", []), arrays, encoder.columns))
        loss = LOSSES[state["loss"]](**state["target"])
        for name, options in (("backbone", BACKBONES), ("value_function", VALUE_FUNCTIONS)):
            require(isinstance(state[name], options), "backbone or value function")
            require(len(getattr(state[name], "hidden", ())) <= len(arrays), "number of layers")
            state[name].check()
        require(state["backbone"].has_closed_form or not encoder.expansions, "backbone")

        scale = arrays["scale"].astype(float)
        shift = arrays["shift"].astype(float)
        require(scale.shape == shift.shape == (loss.outputs,) and np.isfinite([scale, shift]).all(), "scale or shift")
        background = arrays["background"].astype(float) if isinstance(state["value_function"], Marginal) else None
        require(background is None or encoder.could_read(background), "background")
        record = state.get("record")
        return {
            "encoder": encoder,
            "loss": loss,
            "backbone": state["backbone"],
            "value_function": state["value_function"],
            "scale": scale,
            "shift": shift,
            "background": background,
            "fidelity": Fidelity.from_dict(state.get("fidelity")),
            "background_texts": dict(state.get("background_texts", {})),
            "importances": _open_importances(arrays, encoder, loss.outputs),
            "record": None if record is None else FitRecord.from_dict(record, loss.outputs),
        }

    def _run(self, step: Step, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Fill `out` with what `step` gives for the rows, a part at a time and on several threads."""
        cells_a_row = max(out[0].size, rows.shape[1] * self.loss.outputs)
        size = max(1, min(_PART_ROWS, _PART_CELLS // cells_a_row))

        def run_rows(first: int, last: int) -> None:
            for start in range(first, last, size):
                part = slice(start, min(start + size, last))
                out[part] = step(rows[part])

        in_parallel(run_rows, len(rows), work=len(rows) * _WORK_A_ROW)
        return out

    def __getstate__(self) -> dict[str, Any]:
        # Caches are made anew: some are large, and some lie on a GPU.
        return {each.name: getattr(self, each.name) for each in fields(self)}


def _open_importances(arrays: Arrays, encoder: Encoder, outputs: int) -> np.ndarray | None:
    importances = arrays.get("importances")
    if importances is None:
        # Only format 1 kept none, and it kept no column's ends either.
        require(not any(getattr(column, "ends", None) for column in encoder.columns), "list of importances")
    else:
        require(importances.shape == (len(encoder.columns), outputs), "list of importances")
        require(np.isfinite(importances) & (importances >= 0), "list of importances")
    return importances
