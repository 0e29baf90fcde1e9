"""The fit of a scorecard: a smooth table for each column, then tables for a few pairs, and then as few bins as will do.

The model learns from every row, and its priors keep it from overfitting. Each member is the same fit without one fold.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from viashap.fitting.problem import Fit, HeldOut, Problem
from viashap.fitting.progress import Record, with_prediction_losses
from viashap.fitting.scorecard.assembly import assemble
from viashap.fitting.scorecard.bins import Bins
from viashap.fitting.scorecard.columns import budget, column_designs, echoes, fine_bins
from viashap.fitting.scorecard.designs import CONSTANT, PAIR_BINS, pair_side
from viashap.fitting.scorecard.merging import merged
from viashap.fitting.scorecard.pairs import PairSearch
from viashap.fitting.scorecard.priors import FittedTable, Priors
from viashap.fitting.scorecard.solver import Solver
from viashap.fitting.splits.by_row import fold_count
from viashap.fitting.splits.split import Rows, Split
from viashap.notices import InputError

_MEMBERS, _FOLD_SHARE = 6, 0.15
_PAIRS, _ROUNDS, _PAIRED_COLUMNS = 32, 4, 40
_PAIRED_LEVELS = 100  # nobody could read a pair's table with more
_FIRST_VARIANCE = 0.3  # of the scores, which the columns share at the start
_SETTLED = 0.005  # the share of the loss that an epoch must gain for another to follow
_MOST_EPOCHS = 30
_HELD_OUT_CELLS = 500_000


def fit_scorecard(problem: Problem) -> Fit:
    if problem.run.checkpoint is not None:
        raise InputError(
            "A scorecard is fitted in a few steps, and keeps no checkpoint. Leave checkpoint out.",
            parameter="checkpoint",
        )
    with threadpool_limits(1, "blas"):  # more threads would round differently, and break the promise of n_jobs
        fit, run = _Fit(problem), problem.run
        most, history = problem.schedule_choices.get("max_epochs", _MOST_EPOCHS), list[Record]()
        with run.progress.stage("Learning the scorecard", most, 0, run.ranks.own == 0) as report:
            for epoch, kind in enumerate(fit.epochs(), 1):
                history.append({"kind": kind, "epoch": epoch} | fit.losses())
                report(history[-1])
                if epoch >= most or run.progress.is_stopped:
                    break
        heights, held_out = fit.with_members()
        tables = merged(fit.solver, heights, fit.masses, problem.backbone.bins)
        return Fit(assemble(problem, fit.bins, tables), history, held_out)


class _Fit:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.bins = problem, fine_bins(problem)
        self.split, self.rows, self.validation = _rows(problem, self.bins)
        ranks, outputs = problem.run.ranks, problem.loss.outputs
        self.fine = np.ascontiguousarray(self.rows.x.T, np.uint16)
        self.masses = [
            ranks.add_up(np.bincount(cells, self.rows.weight, len(own)))
            for cells, own in zip(self.fine, self.bins, strict=True)
        ]
        designs = column_designs(problem, self.bins, self.masses, self.fine, self.rows)
        width = _FIRST_VARIANCE / max(len(designs), 1)
        tables = [FittedTable.new(design, self.fine, outputs, width) for design in (CONSTANT, *designs)]
        self.solver = Solver(tables, Priors(width), self.rows, problem.loss, problem.constant, ranks)

    def epochs(self) -> Iterator[str]:
        """Takes a step of the solver, and then says what it was about."""
        self._step(learns_priors=False)
        yield "columns"
        yield from self._settle("columns", 4, 10)
        pairs = self.problem.backbone.pairs
        left, search, singles = _PAIRS if pairs is None else pairs, self._pair_search(), len(self.solver.tables)
        for rounds in range(_ROUNDS, 0, -1):
            if not self._has_room(left) or not (new := search.clear(self.solver, -(-left // rounds))):
                break
            left = left - len(new) if self._try(new, learns_priors=True) else 0
            yield "pairs"
        kind = "pairs" if len(self.solver.tables) > singles else "columns"
        yield from self._settle(kind, 1, 6)
        if self._has_room(left) and (new := search.faint(self.solver, left)):
            self._try(new, learns_priors=False)
            yield (kind := "pairs")
        self._step(learns_priors=False)
        yield kind

    def losses(self) -> Record:
        losses = {"loss": self._mean_loss(self.solver.scores, self.rows)}
        if self.validation is not None:
            losses["val_loss"] = self._mean_loss(self._scores(self.validation), self.validation)
        return with_prediction_losses(losses)

    def with_members(self) -> tuple[list[np.ndarray], HeldOut | None]:
        """Each table's heights (1 + members, bins, O), and rows with scores that were not learned from them."""
        ranks, rows = self.problem.run.ranks, self.rows
        folds = [fold for fold in range(_MEMBERS) if ranks.total(np.count_nonzero(rows.fold == fold))]
        heights, scores = [[table.heights for table in self.solver.tables]], self.solver.scores.copy()
        for fold in folds:
            own, scores[rows.fold == fold] = self.solver.without(rows.fold == fold)
            heights.append(own)
        if self.validation is not None:
            held, scores = self.validation, self._scores(self.validation)
        else:
            held, scores = rows.take(rows.fold >= 0), scores[rows.fold >= 0]
        every = slice(None, None, 1 + ranks.total(scores.size) // _HELD_OUT_CELLS)
        if self.validation is None:
            by, unit = self.split.by, self.split.unit[rows.fold >= 0]
        else:
            by, unit = "given", np.arange(len(held.y), dtype=np.uint64)
        scores, y, weight, unit = ranks.concatenate(scores[every], held.y[every], held.weight[every], unit[every])
        held_out = HeldOut(scores, y, weight, unit, by)
        return [np.stack(each) for each in zip(*heights, strict=True)], held_out

    def _step(self, learns_priors: bool) -> None:
        if (group := self.problem.local_rows.group) is not None:
            self.solver.echoes = echoes(self.solver, self.fine, group)
        self.solver.step(learns_priors)

    def _has_room(self, pairs_left: int) -> bool:
        size = sum(len(table.weights) for table in self.solver.tables)
        return pairs_left > 0 and (self.problem.backbone.pairs is not None or size <= budget(self.problem.loss.outputs))

    def _try(self, pairs: list[FittedTable], learns_priors: bool) -> bool:
        """Add the tables, unless validation rows are the worse for them."""
        before, loss = [copy.copy(table) for table in self.solver.tables], self.losses().get("val_loss", np.inf)
        self.solver.keep(self.solver.tables + pairs)
        self._step(learns_priors)
        if is_worse := self.losses().get("val_loss", -np.inf) > loss:
            self.solver.keep(before)
        return not is_worse

    def _settle(self, kind: str, fewest: int, most: int) -> Iterator[str]:
        for epoch in range(1, most + 1):
            before = self._mean_loss(self.solver.scores, self.rows)
            self._step(learns_priors=True)
            yield kind
            if epoch >= fewest and before - self._mean_loss(self.solver.scores, self.rows) <= _SETTLED * abs(before):
                return

    def _pair_search(self) -> PairSearch:
        """Among the strongest columns. A monotone one is in no pair, so that its order holds in every row."""
        free, variances = {}, {}
        for table in self.solver.tables[1:]:
            column = table.design.sides[0].column
            if not table.design.direction and self.problem.encoder.level_counts[column] <= _PAIRED_LEVELS:
                free[column], share = table.heights, self.masses[column] / self.masses[column].sum()
                variances[column] = (share @ (table.heights - share @ table.heights) ** 2).sum()
        chosen = sorted(sorted(free, key=lambda p: -variances[p])[:_PAIRED_COLUMNS])
        most = min(PAIR_BINS, self.problem.backbone.bins)
        sides = [pair_side(p, self.bins[p], self.masses[p], free[p], most) for p in chosen]
        return PairSearch(sides, np.array([variances[p] for p in chosen]), self.fine)

    def _scores(self, rows: Rows) -> np.ndarray:
        fine = rows.x.T.astype(np.uint16)
        return self.solver.start + sum(table.heights[table.design.bins(fine)] for table in self.solver.tables)

    def _mean_loss(self, scores: np.ndarray, rows: Rows) -> float:
        sums = np.array([self.problem.loss.value(scores, rows.y) @ rows.weight, rows.weight.sum(dtype=float)])
        total, weight = self.problem.run.ranks.add_up(sums)
        return float(total / weight)


def _rows(problem: Problem, bins: list[Bins]) -> tuple[Split, Rows, Rows | None]:
    """The training rows with their folds, and the user's validation rows. `x` holds each cell's fine bin."""

    def step(numbers: np.ndarray) -> np.ndarray:
        return np.stack([own.of(cells) for own, cells in zip(bins, problem.encoder.expand(numbers).T, strict=True)], 1)

    # Members only show how sure the model is, so there are always some, and each leaves out a like share.
    share = problem.held_out_share if fold_count(problem.held_out_share) >= _MEMBERS else _FOLD_SHARE
    plain = replace(problem, validation=None, held_out_share=share, oversample=False)
    split = Split.of(plain, _MEMBERS)
    batches = [split.encoded(plain, step)[0]]
    if given := problem.validation:
        batches.append(
            Rows(
                given.encoded(problem.encoder, step),
                given.y,
                given.weight,
                np.zeros(len(given)),
                problem.start_of(given),
            )
        )
    if problem.oversample:  # as weights, since copies would count as more evidence
        batches = [batch._replace(weight=batch.weight * problem.class_repeats[batch.y]) for batch in batches]
    return split, batches[0], batches[1] if given else None
