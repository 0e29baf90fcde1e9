"""Gradient boosting of oblivious trees, which ask one question at each level.

Several members learn side by side, each without one fold of the rows, and stop together on the loss of the rows that
they held out. The model is their mean.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from viashap.fitting.ranks import Ranks
from viashap.fitting.sampling import ALWAYS_HELD
from viashap.fitting.tree_views import View, draw_thresholds, level_view, needs_statistic, number_view, statistic_view
from viashap.kernels.histograms import BINS, MERGED, Scoring, Search, find_splits, mix_outputs, new_search, sample_rows
from viashap.kernels.leaves import add_leaves, add_trees, fit_leaves, make_monotone, sum_leaves
from viashap.kernels.runtime import in_parallel
from viashap.losses.base import Loss

_L2 = 0.5  # the curvature with which a node's step is drawn to its parent's
_SEARCH_L2 = 0.3
_BIN_NOISE, _VIEW_NOISE = 1.0, 0.5  # on the root of a gain, in units of what chance gains
_APPEAL = 0.2  # of a view, for each split that has used it; an unused view has 1
_MOST_CHANNELS = 5
_LEAF_BUDGET = 2**24  # numbers in the leaves of a forest
_SCORES = ("scores", "held_out_scores", "best_scores")
_OWN_ROWS, _TREES, _STATISTICS = range(3)  # streams of random numbers


@dataclass(frozen=True)
class Rows:
    places: np.ndarray  # (rows, P) float32; 0 is missing
    y: np.ndarray
    weight: np.ndarray  # (rows,) float32
    fold: np.ndarray  # (rows,), as `fitting.sampling` numbers them
    start: np.ndarray  # the scores to start from: (rows, O), or (O,) for all rows


@dataclass(frozen=True)
class Columns:
    sizes: np.ndarray  # places lie in [0, size − 1]
    is_category: np.ndarray
    directions: np.ndarray  # 1 or −1 where the score may only rise or fall with the place
    is_allowed: np.ndarray


@dataclass(frozen=True)
class Boosting:
    """How much to boost. Member m holds out fold `m % folds`."""

    members: int = 6
    folds: int = 6
    epochs: int = 32
    rounds: int = 20  # trees that each member adds in an epoch
    patience: int = 3  # epochs
    depth: int = 6
    rate: float = 0.035  # of the first tree, on 5,000 rows
    last_rate: float = 0.24  # the rate climbs to this: noisy tables stop while it is low, and clean ones get far
    row_fraction: float = 0.7
    view_fraction: float = 0.55


class Forest(NamedTuple):
    """Trees whose sum is the members' mean. Bit l of a row's leaf is whether its view is above level l's threshold."""

    view_column: np.ndarray  # (V,) int64
    view_start: np.ndarray  # (V + 1,) int64
    view_table: np.ndarray  # flat float32: a view is `table[int(place)]`, or the place where its table is empty
    split_view: np.ndarray  # (T, D) int32
    split_threshold: np.ndarray  # (T, D) float32
    leaves: np.ndarray  # (T, 2^D, O) float32


class _Trees(NamedTuple):
    split_view: np.ndarray
    split_threshold: np.ndarray
    leaves: np.ndarray


@dataclass
class _Member:
    views: np.ndarray  # those that it may split on
    held_out: np.ndarray  # numbers of the rows that judge it
    scores: np.ndarray  # of the training rows
    held_out_scores: np.ndarray
    best_scores: np.ndarray  # `held_out_scores` after the best epoch
    epochs: list[_Trees]


class Booster:
    """Call `run_epoch` until `is_finished`, then take the `forest`.

    With several ranks, each passes its own rows and the same `shared` sample of places, and all grow the same trees.
    """

    def __init__(
        self,
        rows: Rows,
        columns: Columns,
        loss: Loss,
        settings: Boosting,
        *,
        seed: int,
        ranks: Ranks,
        shared: np.ndarray | None = None,
        validation: Rows | None = None,
        max_epochs: int | None = None,
        patience: int | None = None,
    ) -> None:
        self.history: list[dict[str, float]] = []
        self._rows, self._judges, self._loss = rows, validation or rows, loss
        self._settings, self._seed, self._ranks = settings, seed, ranks
        self._outputs = rows.start.shape[-1]
        self._channels = min(self._outputs, _MOST_CHANNELS)
        self._members = [self._new_member(member) for member in range(settings.members)]
        counts = [len(rows.y), sum(len(member.held_out) for member in self._members)]
        self._all_rows, self._all_held_out = map(int, ranks.add_up(np.array(counts, np.int64)))
        self._lay_out(self._make_views(columns, rows.places if shared is None else shared), columns.directions)
        self._depth, self._rates = self._plan()
        self._patience = settings.patience if patience is None else patience
        # With nothing to stop it, a fit ends halfway, about where most tables stop.
        planned = len(self._rates) if self._all_held_out else max(len(self._rates) // 2, 1)
        self.max_epochs = planned if max_epochs is None else max_epochs
        self._best_epoch = 0

    @property
    def is_finished(self) -> bool:
        epochs = len(self.history)
        return epochs >= self.max_epochs or epochs - self._best_epoch >= max(self._patience, 1) or not len(self._bins)

    def run_epoch(self) -> dict[str, float]:
        """Add trees to every member, and return the new entry of `history`. Without held-out rows val_loss is NaN."""
        totals = np.zeros((len(self._members), 2, 2))  # training and held-out rows; loss and weight
        # Ranks must add up their histograms in the same order, so there the members take turns.
        work = (
            0 if self._ranks.count > 1 else 10 * self._bins.shape[1] * self._tried * self._settings.rounds * len(totals)
        )
        in_parallel(self._run_members, len(totals), totals, work=work)
        loss, val_loss = (sums[0] / sums[1] if sums[1] else np.nan for sums in self._ranks.add_up(totals.sum(0)))
        self.history.append({"epoch": len(self.history) + 1, "loss": float(loss), "val_loss": float(val_loss)})
        if not self._best_epoch or not self._all_held_out or val_loss < self.history[self._best_epoch - 1]["val_loss"]:
            self._best_epoch = len(self.history)
            for member in self._members:
                member.best_scores = member.held_out_scores.copy()
        return self.history[-1]

    def forest(self) -> Forest:
        """The trees up to the best epoch, with only the views that they use."""
        trees = self._joined([epoch for member in self._members for epoch in member.epochs[: self._best_epoch]])
        used, split_view = np.unique(trees.split_view, return_inverse=True)
        tables = [self._view_table[self._view_start[view] : self._view_start[view + 1]] for view in used]
        return Forest(
            self._view_column[used],
            *_end_to_end(tables),
            split_view.reshape(trees.split_view.shape).astype(np.int32),
            trees.split_threshold,
            trees.leaves / np.float32(len(self._members)),
        )

    def held_out_scores(self) -> np.ndarray:
        """(rows, O), or (validation rows, O): the mean score of the members that held a row out, or NaN if none did."""
        sums = np.zeros((len(self._judges.y), self._outputs), np.float32)
        counts = np.zeros((len(sums), 1), np.float32)
        for member in self._members:
            sums[member.held_out] += member.best_scores
            counts[member.held_out] += 1
        return sums / np.where(counts > 0, counts, np.float32("nan"))

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, as arrays and numbers. The scores in it are this rank's own."""
        losses = np.array([[entry["loss"], entry["val_loss"]] for entry in self.history]).reshape(-1, 2)
        state: dict[str, Any] = {"best_epoch": self._best_epoch, "losses": losses}
        for number, member in enumerate(self._members):
            arrays = {name: getattr(member, name).copy() for name in _SCORES} | self._joined(member.epochs)._asdict()
            state |= {f"{number}.{name}": array for name, array in arrays.items()}
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the `state` of a booster that was made with the same arguments."""
        self._best_epoch = int(state["best_epoch"])
        losses = enumerate(state["losses"].tolist(), 1)
        self.history = [{"epoch": epoch, "loss": loss, "val_loss": val_loss} for epoch, (loss, val_loss) in losses]
        rounds = self._settings.rounds
        for number, member in enumerate(self._members):
            for name in _SCORES:
                setattr(member, name, state[f"{number}.{name}"].copy())
            arrays = [state[f"{number}.{name}"] for name in _Trees._fields]
            firsts = range(0, len(arrays[0]), rounds)
            member.epochs = [_Trees(*(array[first : first + rounds] for array in arrays)) for first in firsts]

    def _new_member(self, member: int) -> _Member:
        rows, judges = self._rows, self._judges
        held_out = np.flatnonzero(np.isin(judges.fold, [member % self._settings.folds, ALWAYS_HELD]))
        scores = self._start(judges)[held_out]
        return _Member(np.zeros(0, np.int64), held_out, self._start(rows), scores, scores.copy(), [])

    def _start(self, rows: Rows) -> np.ndarray:
        return np.array(np.broadcast_to(rows.start, (len(rows.y), self._outputs)), np.float32, order="C")

    def _is_held_out(self, member: int) -> np.ndarray:
        return self._rows.fold == member % self._settings.folds

    def _weight(self, member: int) -> np.ndarray:
        return np.where(self._is_held_out(member), 0, self._rows.weight).astype(np.float32)

    def _random(self, stream: int, member: int, *more: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, member, *more])

    def _make_views(self, columns: Columns, shared: np.ndarray) -> list[View]:
        """The views of all members, then each member's own statistics."""
        views: list[View] = []
        many_levels = []
        for column in np.flatnonzero(columns.is_allowed).tolist():
            places = np.ascontiguousarray(self._rows.places[:, column])
            if not columns.is_category[column]:
                views.append(number_view(column, places, np.ascontiguousarray(shared[:, column])))
                continue
            levels = places.astype(np.int32)
            counts = self._ranks.add_up(np.bincount(levels, minlength=columns.sizes[column]))
            views.append(level_view(column, levels, counts))
            if needs_statistic(counts):
                many_levels.append(column)
        common = len(views)
        for number, member in enumerate(self._members):
            first = len(views)
            views += self._statistic_views(number, many_levels, columns.sizes) if many_levels else []
            member.views = np.r_[:common, first : len(views)]
        return views

    def _statistic_views(self, member: int, columns: list[int], sizes: np.ndarray) -> list[View]:
        rows, add_up, weight = self._rows, self._ranks.add_up, self._weight(member)
        gradient, curvature = self._loss.derivatives(self._start(rows), rows.y)
        order = self._random(_STATISTICS, member, self._ranks.own).permutation(len(weight))
        # The curvature of an average row, so that a level's mass counts in rows.
        typical = add_up((curvature * weight[:, None]).sum(0, dtype=np.float64)) / self._all_rows + 1e-30
        # With many outputs, members take turns at them, the heaviest first.
        turns = (member * self._channels + np.arange(self._channels)) % len(typical)
        outputs = np.argsort(-typical, kind="stable")[turns]
        views = []
        for output in outputs:
            terms = np.stack([-gradient[:, output], curvature[:, output]]) * (weight / typical[output])
            for column in columns:
                levels = rows.places[:, column].astype(np.int32)
                views.append(statistic_view(column, levels, sizes[column], terms, order, add_up))
        return views

    def _lay_out(self, views: list[View], directions: np.ndarray) -> None:
        self._first_table = np.cumsum([0] + [len(view.tables) for view in views])
        columns = np.array([view.column for view in views], np.int64)
        self._view_column = np.repeat(columns, np.diff(self._first_table))
        self._view_start, self._view_table = _end_to_end([table for view in views for table in view.tables])
        self._widths = np.array([view.width for view in views], np.int64)
        self._directions = directions[columns].astype(np.float32)
        self._is_constrained = self._directions.any()
        self._gaps = np.array([view.gaps for view in views])
        self._bins = np.empty((len(views), len(self._rows.y)), np.uint8)
        for row in reversed(self._bins):
            row[:] = views.pop().bins  # freed one by one, so that they are never held twice
        count = len(self._members[0].views)
        self._tried = min(count, max(4, round(min(self._settings.view_fraction * count, 8 * count**0.5))))

    def _plan(self) -> tuple[int, np.ndarray]:
        """The depth, and each epoch's rate. Many outputs get shallower and then fewer trees, to bound the leaves."""
        settings = self._settings
        affordable = _LEAF_BUDGET // (settings.members * settings.rounds * self._outputs)  # leaves × epochs
        depth = min(settings.depth, max(4, (affordable // settings.epochs).bit_length() - 1))
        epochs = min(settings.epochs, max(affordable >> depth, 2))
        scale = (max(self._all_rows, 500) / 5000) ** 0.25 * (settings.epochs / epochs) ** 0.5
        rates = np.linspace(settings.rate, settings.last_rate, epochs) * scale
        return depth, np.minimum(rates, 0.6)

    def _joined(self, epochs: list[_Trees]) -> _Trees:
        return _Trees(*map(np.concatenate, zip(self._blank_trees(0), *epochs, strict=True)))

    def _blank_trees(self, count: int) -> _Trees:
        leaves = np.zeros((count, 1 << self._depth, self._outputs), np.float32)
        return _Trees(np.zeros((count, self._depth), np.int32), np.zeros((count, self._depth), np.float32), leaves)

    def _run_members(self, first: int, end: int, totals: np.ndarray) -> None:
        is_flags = np.diff(self._first_table) > 1
        search = new_search(
            self._bins, self._widths, self._directions, is_flags, self._tried, self._channels, self._depth
        )
        views, judges = (self._view_column, self._view_start, self._view_table), self._judges
        for number in range(first, end):
            member, weight = self._members[number], self._weight(number)
            member.epochs.append(self._grow(number, weight, search))
            add_trees(judges.places, member.held_out, *views, *member.epochs[-1], member.held_out_scores)
            totals[number, 0] = self._total_loss(member.scores, self._rows.y, weight)
            held_out = member.held_out
            totals[number, 1] = self._total_loss(member.held_out_scores, judges.y[held_out], judges.weight[held_out])

    def _total_loss(self, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
        return (self._loss.value(scores, y) * weight).sum(dtype=np.float64), weight.sum(dtype=np.float64)

    def _grow(self, number: int, weight: np.ndarray, search: Search) -> _Trees:
        """One epoch of one member's trees, which are added to its scores."""
        member, epoch, rounds = self._members[number], len(self.history), self._settings.rounds
        random, own = self._random(_TREES, number, epoch), self._random(_OWN_ROWS, number, epoch, self._ranks.own)
        # Each tree reads the draws from another offset, which costs far less than drawing anew.
        draws, offsets = own.random(len(weight) + 4096, np.float32), own.integers(4096, size=rounds)
        fraction = self._settings.row_fraction * min(1, (50_000 / self._all_rows) ** 0.5)
        tried = self._draw_views(member, random)
        noise = random.standard_normal((rounds, self._depth, BINS + self._tried), np.float32)
        noise *= np.repeat([_BIN_NOISE, _VIEW_NOISE], [BINS, self._tried]).astype(np.float32)
        rate = self._rates[min(epoch, len(self._rates) - 1)]
        views, _, leaves = self._blank_trees(rounds)
        borders = np.zeros(views.shape, np.uint8)
        for t in range(rounds):
            gradient, curvature = self._loss.derivatives(member.scores, self._rows.y)
            if t == 0:
                scoring = self._scoring(gradient, curvature, weight)
            channels = self._by_channel(gradient, curvature, random)
            sampled = sample_rows(search, *channels, weight, fraction, draws[offsets[t] :])
            self._find_splits(search, scoring, sampled, tried[t], t % MERGED, noise[t], views[t], borders[t])
            sums = self._ranks.add_up(sum_leaves(search.leaf, gradient, curvature, weight, 1 << self._depth))
            fit_leaves(sums, _L2, scoring.chance_gain, rate, self._depth, leaves[t])
            if self._is_constrained:
                directions = self._directions[views[t]] * (borders[t] >= MERGED)  # missing is outside the order
                for output in range(self._outputs):
                    make_monotone(leaves[t, :, output], sums[:, output, 1] + 0.1 * _L2, directions)
            add_leaves(search.leaf, leaves[t], member.scores)
        thresholds = draw_thresholds(self._gaps[views, borders], random)
        # In the forest, each flag is a view of its own.
        tables = np.minimum(self._first_table[views] + borders // MERGED, self._first_table[views + 1] - 1)
        return _Trees(tables.astype(np.int32), thresholds, leaves)

    def _scoring(self, gradient: np.ndarray, curvature: np.ndarray, weight: np.ndarray) -> Scoring:
        sums = [(part * weight[:, None]).sum(dtype=np.float64) for part in (gradient**2, curvature)]
        squares, mass = self._ranks.add_up(np.array(sums)) + 1e-20
        return Scoring(_SEARCH_L2, chance_gain=squares / mass, toll=squares / mass)

    def _draw_views(self, member: _Member, random: np.random.Generator) -> np.ndarray:
        """The views that each tree of an epoch tries. Those that earlier trees chose are likelier."""
        tables = np.concatenate([np.zeros(0, np.int32), *(epoch.split_view.ravel() for epoch in member.epochs)])
        uses = np.add.reduceat(np.bincount(tables, minlength=self._first_table[-1]), self._first_table[:-1])
        waits = random.standard_exponential((self._settings.rounds, len(member.views)))
        waits /= 1 + _APPEAL * uses[member.views]
        return member.views[np.sort(waits.argsort(kind="stable")[:, : self._tried])]

    def _by_channel(
        self, gradient: np.ndarray, curvature: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Both as (channels, rows). Random signs mix many outputs into a few, which gain about as the outputs do."""
        if self._channels == self._outputs:
            return np.ascontiguousarray(gradient.T), np.ascontiguousarray(curvature.T)
        signs = random.choice(np.array([-1, 1], np.float32), (self._channels, self._outputs))
        mixed = np.empty((2, self._channels, len(gradient)), np.float32)
        mix_outputs(gradient, signs, mixed[0])
        mix_outputs(curvature, np.abs(signs[:1]), mixed[1])
        mixed[1, 1:] = mixed[1, 0]
        return mixed[0], mixed[1]

    def _find_splits(self, search: Search, *tree: Any) -> None:
        if self._ranks.count == 1:
            find_splits(search, *tree, 0, self._depth + 1)
            return
        for stage in range(self._depth + 1):
            counted = search.counted[: find_splits(search, *tree, stage, stage + 1)]
            if stage < self._depth:
                counted[:] = self._ranks.add_up(counted)


def _end_to_end(tables: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where each table starts, and all of them in one array."""
    return np.cumsum([0, *map(len, tables)], dtype=np.int64), np.concatenate([np.zeros(0, np.float32), *tables])
