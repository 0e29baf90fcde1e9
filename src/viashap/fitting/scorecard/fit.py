"""The fit of a scorecard.

1. Cut each column into fine bins, and fit a smooth table for each, all together.
2. Keep the columns that the rows support, given the others.
3. Add tables for the pairs that the rows support, a few at a time.
4. Merge the bins that all but agree.

The model learns from every row, and its priors keep it from overfitting. Each member is the same fit without one fold.
"""

import copy
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from viashap.fitting.columns import with_expansions
from viashap.fitting.population import FEWEST_ROWS
from viashap.fitting.problem import Fit, HeldOut, Problem
from viashap.fitting.progress import Record, with_prediction_losses
from viashap.fitting.scorecard.assembly import assemble
from viashap.fitting.scorecard.choices import Choices, may_interact
from viashap.fitting.scorecard.columns import binned_columns, budget, weights_are_counts
from viashap.fitting.scorecard.design_effects import design_effects
from viashap.fitting.scorecard.designs import CONSTANT, PAIR_BINS, column_design, pair_side
from viashap.fitting.scorecard.merging import Merger
from viashap.fitting.scorecard.pairs import PairSearch
from viashap.fitting.scorecard.priors import FittedTable, Priors
from viashap.fitting.scorecard.rows import MEMBERS, BinnedRows, fine_bins_of
from viashap.fitting.scorecard.screening import affordable, twins
from viashap.fitting.scorecard.selection import select_tables
from viashap.fitting.scorecard.solver import Solver
from viashap.fitting.splits.split import Rows
from viashap.model.exact import ScorecardModel
from viashap.notices import InputError
from viashap.review.card_parts import CELL, SPECIAL_CODES

_PAIR_ROUNDS = 4  # each looks for pairs in what the earlier ones have left
_PAIRED_COLUMNS = 40  # the strongest, since the search takes time in proportion to their square
_PAIRED_LEVELS = 100  # nobody could read a pair's table with more
_FIRST_VARIANCE = 0.3  # of the scores, which the columns share at the start
_SETTLED = 0.005  # the share of the loss that an epoch must gain for another to follow
_MOST_EPOCHS = 40  # which is more than all the stages take together
_HELD_OUT_CELLS = 500_000  # more would not move an interval
_CASES_FOR_A_SHARE = 100  # that a row stands for, in a cross-table whose weights are shares and not counts


def fit_scorecard(problem: Problem) -> Fit:
    run = problem.run
    if run.checkpoint is not None:
        raise InputError(
            "A scorecard is fitted in a few steps, and keeps no checkpoint. Leave checkpoint out.",
            parameter="checkpoint",
        )
    most_epochs = problem.schedule_choices.get("max_epochs", _MOST_EPOCHS)
    history: list[Record] = []
    with threadpool_limits(1, "blas"):  # more threads would round differently, and break the promise of n_jobs
        fit = _Fit(with_expansions(problem))
        with run.progress.stage("Learning the scorecard", most_epochs, 0, run.ranks.is_first) as report:
            for epoch, kind in enumerate(fit.epochs(), 1):
                history.append({"kind": kind, "epoch": epoch} | fit.losses())
                report(history[-1])
                if epoch >= most_epochs or run.progress.is_stopped:
                    break
        model, held_out = fit.finished()
    return Fit(model, history, held_out)


class _Fit:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._choices = Choices.of(problem)
        self._are_counts = weights_are_counts(problem)
        self._fewest_rows = 1 if self._are_counts else FEWEST_ROWS
        self._columns = binned_columns(problem, self._choices, self._fewest_rows)
        self._rows = BinnedRows.of(problem, self._columns)

        varying = [position for position, mass in enumerate(self._rows.masses) if np.count_nonzero(mass) > 1]
        self._tried = len(varying)
        positions = affordable(problem, self._choices, self._rows, varying)
        self._twins = twins(problem, self._columns, positions)
        variance = _FIRST_VARIANCE / max(len(positions), 1)
        self._singles = {}  # the table of every column that was fitted, whether the solver still has it or not
        for position in positions:
            design = column_design(position, self._columns[position], self._rows.masses[position])
            self._singles[position] = FittedTable.new(design, self._rows.fine, problem.loss.outputs, variance)
        constant = FittedTable.new(CONSTANT, self._rows.fine, problem.loss.outputs, variance)

        noise = None
        if self._are_counts and problem.loss.has_classes:
            noise = 1 / (problem.mean_weight if problem.mean_weight >= 1 else _CASES_FOR_A_SHARE)
        tables = [constant, *self._singles.values()]
        self._solver = Solver(tables, Priors(variance), self._rows.training, problem.loss, problem.run.ranks, noise)
        self._has_chosen_columns = False

    def epochs(self) -> Iterator[str]:
        """Takes a step of the solver, and then says what it was about."""
        self._step(learns_priors=False)
        yield "columns"
        yield from self._settle("columns", fewest=4, most=10)
        self._choose_columns()
        yield from self._settle("columns", fewest=2, most=6)
        yield from self._add_pairs()
        has_pairs = any(len(table.design.sides) == 2 for table in self._solver.tables)
        if has_pairs:
            yield from self._settle("pairs", fewest=1, most=6)
        self._step(learns_priors=False)
        yield "pairs" if has_pairs else "columns"

    def losses(self) -> Record:
        losses = {"loss": self._mean_loss(self._solver.scores, self._rows.training)}
        validation = self._rows.validation
        if validation is not None:
            losses["val_loss"] = self._mean_loss(self._scores(validation), validation)
        return with_prediction_losses(losses)

    def finished(self) -> tuple[ScorecardModel, HeldOut]:
        if not self._has_chosen_columns:  # the fit was stopped early
            self._choose_columns()
            self._step(learns_priors=False)
        heights = [[table.heights for table in self._solver.tables]]
        scores = self._solver.scores.copy()
        fold = self._rows.training.fold
        for member in range(MEMBERS):
            if self._problem.run.ranks.total(np.count_nonzero(fold == member)):
                own, scores[fold == member] = self._solver.without(fold == member)
                heights.append(own)
        merger = Merger(self._solver, self._columns, self._rows, self._choices, self._fewest_rows)
        merged = merger.merged([np.stack(each) for each in zip(*heights, strict=True)])
        return assemble(self._problem, self._columns, merged, self._are_counts), self._held_out(scores)

    def _step(self, learns_priors: bool) -> None:
        subject = self._problem.local_rows.group
        if subject is not None:
            gradient, _ = self._solver.derivatives()
            self._solver.design_effects = design_effects(gradient, self._rows.fine, subject, self._problem.run.ranks)
        self._solver.step(learns_priors)

    def _settle(self, kind: str, fewest: int, most: int) -> Iterator[str]:
        for epoch in range(1, most + 1):
            before = self._mean_loss(self._solver.scores, self._rows.training)
            self._step(learns_priors=True)
            yield kind
            gain = before - self._mean_loss(self._solver.scores, self._rows.training)
            if epoch >= fewest and gain <= _SETTLED * abs(before):
                return

    def _choose_columns(self) -> None:
        """Plain columns stay whatever their evidence, unless they alone are more than the card may have."""
        owners = self._problem.encoder.owners
        most = self._choices.settings.columns
        required = [position for position in self._singles if position in self._choices.paired_columns]
        plain = [position for position in self._singles if self._columns[position].is_plain]
        if most is None or len(np.unique(owners[required + plain])) <= most:
            required = sorted({*required, *plain})
        chosen = select_tables(self._solver, owners, required, self._twins, self._tried, most)
        self._solver.keep([self._solver.tables[0], *self._tables_for(chosen)])
        self._has_chosen_columns = True

    def _tables_for(self, positions: list[int]) -> list[FittedTable]:
        """Those of some inner columns, in order. A column's numbers and its special codes go together."""
        parts = [self._columns[position].part for position in positions]
        owners = {part.owner for part in parts if part.role in (CELL, SPECIAL_CODES)}
        tables = []
        for position, table in self._singles.items():
            part = self._columns[position].part
            if position in positions or (part.owner in owners and part.role in (CELL, SPECIAL_CODES)):
                tables.append(table)
        return tables

    def _chosen_columns(self) -> list[int]:
        return [table.design.columns[0] for table in self._solver.tables if len(table.design.sides) == 1]

    def _add_pairs(self) -> Iterator[str]:
        named = [pair for pair in self._choices.pairs if set(pair) <= self._singles.keys()]
        if named:
            self._add(self._search_among(named).every_table(self._solver))
            yield "pairs"
        left = self._choices.most_found_pairs
        candidates = self._candidate_pairs() if left else []
        if not candidates:
            return
        search = self._search_among(candidates)
        for rounds in range(_PAIR_ROUNDS, 0, -1):
            pairs = search.clear_tables(self._solver, -(-left // rounds)) if self._has_room() else []
            if not pairs:
                return
            before = [copy.copy(table) for table in self._solver.tables]
            loss = self.losses().get("val_loss", np.inf)
            self._add(pairs)
            if self.losses().get("val_loss", -np.inf) > loss:
                self._solver.keep(before)
                return
            left -= len(pairs)
            yield "pairs"

    def _has_room(self) -> bool:
        size = sum(len(table.weights) for table in self._solver.tables)
        return self._choices.settings.pairs is not None or size <= budget(self._problem.loss.outputs)

    def _add(self, pairs: list[FittedTable]) -> None:
        """A pair brings back the table of a column that did not earn one alone."""
        chosen = self._chosen_columns()
        paired = [column for table in pairs for column in table.design.columns]
        lacking = [table for table in self._tables_for(paired) if table.design.columns[0] not in chosen]
        for table in lacking:
            table.weights = np.zeros(table.weights.shape)
        self._solver.keep(self._solver.tables + lacking + pairs)
        self._step(learns_priors=True)

    def _candidate_pairs(self) -> list[tuple[int, int]]:
        """Among the strongest columns. A monotone one is in no pair, so that its order holds in every row."""
        chosen = self._chosen_columns()
        free: list[int] = []
        for position in sorted(self._singles, key=lambda each: (each not in chosen, -self._variance(each))):
            column = self._columns[position]
            is_readable = len(getattr(column.part.column, "levels", ())) < _PAIRED_LEVELS
            may_pair = is_readable and not column.direction and column.part.role != SPECIAL_CODES
            may_return = self._choices.settings.columns is None and self._twins[position].isdisjoint(chosen + free)
            if may_pair and (position in chosen or may_return):
                free.append(position)
        owners = self._problem.encoder.owners
        pairs = combinations(sorted(free[:_PAIRED_COLUMNS]), 2)
        return [pair for pair in pairs if may_interact(self._problem, *owners[list(pair)])]

    def _search_among(self, pairs: list[tuple[int, int]]) -> PairSearch:
        positions, numbered = np.unique(pairs, return_inverse=True)
        most = min(PAIR_BINS, self._choices.settings.bins)
        sides = [
            pair_side(each, self._columns[each].bins, self._rows.masses[each], self._singles[each].heights, most)
            for each in positions.tolist()
        ]
        variances = np.array([self._variance(position) for position in positions.tolist()])
        variances[~np.isin(positions, self._chosen_columns())] = 0
        return PairSearch(sides, numbered.reshape(-1, 2), variances, self._rows.fine)

    def _variance(self, position: int) -> float:
        """Of the column's own table, over the training rows."""
        share = self._rows.masses[position] / self._rows.masses[position].sum()
        heights = self._singles[position].heights
        return float((share @ (heights - share @ heights) ** 2).sum())

    def _held_out(self, scores: np.ndarray) -> HeldOut:
        """From each training row's score by the member that left it out. The user's validation rows come first."""
        held = self._rows.validation
        if held is None:
            is_held = self._rows.training.fold >= 0
            held = self._rows.training.take(is_held)
            whole = HeldOut(scores[is_held], held.y, held.weight, self._rows.split.unit[is_held], self._rows.split.by)
        else:
            whole = HeldOut(self._scores(held), held.y, held.weight, np.arange(len(held.y), dtype=np.uint64), "given")
        ranks = self._problem.run.ranks
        every = slice(None, None, 1 + ranks.total(whole.scores.size) // _HELD_OUT_CELLS)
        arrays = (whole.scores, whole.y, whole.weight, whole.unit)
        scores, y, weight, unit = ranks.concatenate(*(each[every] for each in arrays))
        return HeldOut(scores, y, weight, unit, whole.by)

    def _scores(self, rows: Rows) -> np.ndarray:
        fine = fine_bins_of(rows)
        return rows.start + sum(table.heights[table.design.bins(fine)] for table in self._solver.tables)

    def _mean_loss(self, scores: np.ndarray, rows: Rows) -> float:
        sums = np.array([self._problem.loss.value(scores, rows.y) @ rows.weight, rows.weight.sum(dtype=float)])
        total, weight = self._problem.run.ranks.add_up(sums)
        return float(total / weight)
