"""One kind of cosine units, as a learner."""

from dataclasses import dataclass

import numpy as np

from viashap.fitting.epochs import run_epochs
from viashap.fitting.learner import Candidate, Task
from viashap.fitting.prospects import Prospects
from viashap.fitting.units.kinds import Kind
from viashap.fitting.units.members import Members, Parameters, SeenColumns
from viashap.fitting.units.training import UnitsTrainer
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import Grid


@dataclass(frozen=True)
class UnitsLearner:
    kind: Kind

    @property
    def name(self) -> str:
        return self.kind.name

    @property
    def title(self) -> str:
        return self.kind.title

    def fit(self, task: Task) -> Candidate | None:
        columns = task.columns
        is_monotone = columns.directions != 0
        # A table with a row for each of very many levels would cost too much. The scores of those levels stand in.
        seen = np.flatnonzero(columns.is_usable & (~columns.is_wide | is_monotone))
        if not len(seen):
            return None
        # Blocks could undo an order, so monotone columns have an additive term to themselves.
        odds = (task.shared.column_odds * ~is_monotone)[seen]
        sets = [each[seen] for each in columns.interaction_sets]
        generator = np.random.default_rng(task.run.seed)
        block_columns = [self._draw_blocks(odds, sets, generator) for _ in range(task.members)]
        members = Members(self.kind, _seen_columns(task, seen), block_columns, task.loss.outputs)

        trainer = UnitsTrainer(members, seen, task, generator, Prospects(task).is_hopeless)
        history = run_epochs(trainer, task.run)
        if trainer.is_given_up:
            return Candidate.of_nothing(task, history)
        terms, bias = mean_of_members(members, members.split(trainer.best_parameters), seen, task)
        return Candidate(terms, bias, trainer.held_out_scores, history)

    def _draw_blocks(self, odds: np.ndarray, sets: list[np.ndarray], generator: np.random.Generator) -> list[list[int]]:
        """One member's blocks. Each sees columns of one set that may interact, the useful ones more likely."""
        set_odds = np.array([odds[each].sum() for each in sets])
        if not set_odds.any():
            return []
        blocks = []
        for _ in range(self.kind.blocks):
            own_odds = odds * sets[generator.choice(len(sets), p=set_odds / set_odds.sum())]
            width = min(self.kind.width, int(np.count_nonzero(own_odds)))
            blocks.append(
                sorted(generator.choice(len(odds), width, replace=False, p=own_odds / own_odds.sum()).tolist())
            )
        return blocks


def mean_of_members(
    members: Members, parameters: Parameters, seen: np.ndarray, task: Task
) -> tuple[tuple[Term, ...], np.ndarray]:
    """The members' mean score, as terms on the model's grid and a bias."""
    grid = task.columns.grid
    readout = parameters.readout * np.float32(members.readout_scale / members.count)
    bias = parameters.bias.mean((0, 1), dtype=float)
    if task.loss.is_centred:
        readout = readout - readout.mean(1, keepdims=True)
        bias = bias - bias.mean()
    terms: list[Term] = []
    if members.blocks:
        blocks = [seen[block].tolist() for block in members.blocks]
        terms.append(CosineUnits.of(blocks, grid, members.tables(parameters), parameters.phase.copy(), readout))
    if members.monotone is not None:
        # Each member keeps its own table, so that a monotone column has a spread too.
        tables = members.monotone.tables(parameters.monotone_steps).reshape(-1, members.count, members.outputs)
        additive = np.zeros((members.count, len(grid.knots), members.outputs))
        additive[:, runs(grid.start, seen[members.monotone_columns])] = tables.swapaxes(0, 1)
        terms.append(Additive.of(additive, grid))
    return tuple(terms), bias


def _seen_columns(task: Task, seen: np.ndarray) -> SeenColumns:
    columns = task.columns
    rows = runs(columns.grid.start, seen)
    return SeenColumns(
        grid=Grid(columns.grid.knots[rows], starts(columns.grid.sizes[seen])),
        frequency=task.shared.frequency[rows],
        z_scores=columns.z_scores()[rows],
        is_category=columns.is_category[seen],
        directions=columns.directions[seen],
    )
