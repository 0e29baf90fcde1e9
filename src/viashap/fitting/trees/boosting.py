"""Gradient boosting of oblivious trees, which ask one question at each level.

Several members learn side by side, each without one fold of the rows. Each minimises the weighted loss of its rows by
adding one tree at a time:

1. Find the gradient and the curvature of the loss at the present scores.
2. Sample rows, those with a large gradient more likely, and a few of the views.
3. Choose each level's split by its gain over all leaves, with some noise, so that the members differ.
4. Give each leaf a Newton step on all the rows, shrunk toward its parent's and scaled by the rate.

The members stop together on the loss of the rows that they held out. The model is their mean. Where that loss
keeps falling, the trees go deeper, and on for up to three times the planned epochs.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from viashap.fitting.ranks import Ranks
from viashap.fitting.splits.by_row import ALWAYS_HELD
from viashap.fitting.splits.split import Rows
from viashap.fitting.trees.view_set import TreeColumns, ViewSet, common_views, end_to_end, statistic_views
from viashap.fitting.trees.views import draw_thresholds
from viashap.kernels.histograms import BINS, MERGED, Scoring, Search, find_splits, mix_outputs, new_search, sample_rows
from viashap.kernels.leaves import add_leaves, add_trees, fit_leaves, make_monotone, sum_leaves
from viashap.kernels.runtime import in_parallel
from viashap.losses.base import Loss
from viashap.terms.trees import Trees

# These were chosen by held-out loss over many tables.
_LEAF_PENALTY = 0.5  # the curvature with which a node's step is drawn to its parent's
_SEARCH_PENALTY = 0.3  # the same, while splits are compared
_BIN_NOISE = 1.0  # on the root of a split's gain, in units of what chance gains
_VIEW_NOISE = 0.5  # the same, shared by all the splits of a view
_ODDS_A_USE = 0.2  # that a view is tried, for each split that has used it; an unused view has odds of 1
_PLAIN_ROWS = 5000  # the rate grows with the fourth root of the rows, and is as stated at this many
_FEWEST_RATED_ROWS = 500
_HIGHEST_RATE = 0.6
_DEEPEST = 8  # a leaf's number is one byte
_MOST_PLANS = 3  # times the planned epochs

# These bound the time and the memory.
_MOST_CHANNELS = 5
_MOST_LEAF_NUMBERS = 2**24
_SHALLOWEST = 4
_ROWS_SAMPLED_IN_FULL = 50_000  # past this, the sampled rows grow with the root of all rows
_FEWEST_TRIED_VIEWS = 4
_TRIED_A_ROOT_VIEW = 8
_DRAW_OFFSETS = 4096

_SCORES = ("scores", "held_out_scores", "best_scores")
_OWN_ROWS, _TREES, _STATISTICS = range(3)  # streams of random numbers


@dataclass(frozen=True)
class Boosting:
    """How much to boost. Member m holds out fold `m % folds`."""

    members: int = 6
    folds: int = 6
    epochs: int = 32  # over which the rate climbs
    rounds: int = 20  # trees that each member adds in an epoch
    patience: int = 2  # epochs
    depth: int = 6
    deep_epoch: int = 20  # noisy tables have stopped by then. Those that go on are clean, and get deeper trees.
    rate: float = 0.035  # of the first tree
    last_rate: float = 0.24  # noisy tables stop while the rate is low, and clean ones get far
    row_fraction: float = 0.7
    view_fraction: float = 0.55
    max_epochs: int | None = None

    def shallow(self) -> Self:
        """With the planned epochs alone, and none of them deeper."""
        return replace(self, deep_epoch=self.epochs, max_epochs=self.epochs)


class _Grown(NamedTuple):
    """Trees as they are grown. The fields are those of `Trees`, but `split_view` counts among all the tables."""

    split_view: np.ndarray
    split_threshold: np.ndarray
    leaves: np.ndarray


@dataclass
class _Member:
    held_out: np.ndarray  # positions of the held-out rows that judge it
    scores: np.ndarray  # of the training rows
    held_out_scores: np.ndarray
    best_scores: np.ndarray  # `held_out_scores` after the best epoch
    epochs: list[_Grown]


class Booster:
    """Call `run_epoch` until `is_finished`, and then take the `trees`.

    With several ranks, each passes its own rows and the same `shared_x`, and all grow the same trees.
    """

    def __init__(
        self,
        training: Rows,
        held_out: Rows,
        columns: TreeColumns,
        loss: Loss,
        settings: Boosting,
        *,
        seed: int,
        ranks: Ranks,
        shared_x: np.ndarray,
    ) -> None:
        self.history: list[dict[str, float]] = []
        self._training = training
        self._held_out = held_out
        self._loss = loss
        self._settings = settings
        self._seed = seed
        self._ranks = ranks
        self._outputs = training.start.shape[1]
        self._channels = min(self._outputs, _MOST_CHANNELS)
        self._members = [self._new_member(number) for number in range(settings.members)]
        counts = [len(training.y), sum(len(member.held_out) for member in self._members)]
        self._all_rows, self._all_held_out = ranks.add_up(np.array(counts, np.int64)).tolist()

        self._views = self._make_views(columns, shared_x)
        self._view_sets = [each[self._views.columns] for each in columns.interaction_sets]
        count = len(self._views.of_member[0])
        tried = round(min(settings.view_fraction * count, _TRIED_A_ROOT_VIEW * count**0.5))
        self._tried = min(count, max(_FEWEST_TRIED_VIEWS, tried))

        self._first_depth, self._rates = self._plan()
        # With nothing to stop it, a fit ends halfway, about where most tables stop.
        planned = len(self._rates) if self._all_held_out else max(len(self._rates) // 2, 1)
        longest = _MOST_PLANS * settings.epochs
        leaf_numbers = settings.members * settings.rounds * longest * self._outputs << _DEEPEST
        self._may_deepen = bool(self._all_held_out) and leaf_numbers <= _MOST_LEAF_NUMBERS
        if self._may_deepen:
            planned = longest
        self.max_epochs = settings.max_epochs or planned
        self._best_epoch = 0

    @property
    def is_finished(self) -> bool:
        epochs = len(self.history)
        is_stalled = epochs - self._best_epoch >= self._settings.patience
        return epochs >= self.max_epochs or is_stalled or not self._tried

    @property
    def _depth(self) -> int:
        """Of the next epoch's trees."""
        is_deep = self._may_deepen and len(self.history) >= self._settings.deep_epoch
        return _DEEPEST if is_deep else self._first_depth

    def run_epoch(self) -> dict[str, float]:
        """Add trees to every member, and give the new entry of `history`. Without held-out rows val_loss is NaN."""
        totals = np.zeros((len(self._members), 2, 2))  # training and held-out rows; loss and weight
        work = 10 * len(self._training.y) * self._tried * self._settings.rounds * len(totals)
        # Ranks must add up their histograms in the same order, so there the members grow one after another.
        in_parallel(self._run_members, len(totals), totals, work=work if self._ranks.count == 1 else 0)
        sums = self._ranks.add_up(totals.sum(0))
        loss, held_out_loss = (float(total / weight) if weight else np.nan for total, weight in sums)
        self.history.append({"epoch": len(self.history) + 1, "loss": loss, "val_loss": held_out_loss})
        is_unjudged = not self._best_epoch or not self._all_held_out
        if is_unjudged or held_out_loss < self.history[self._best_epoch - 1]["val_loss"]:
            self._best_epoch = len(self.history)
            for member in self._members:
                member.best_scores = member.held_out_scores.copy()
        return self.history[-1]

    def trees(self) -> list[Trees]:
        """The members' mean after the best epoch, as a term for each depth."""
        by_depth: dict[int, list[_Grown]] = {}
        for member in self._members:
            for grown in member.epochs[: self._best_epoch]:
                by_depth.setdefault(grown.split_view.shape[1], []).append(grown)
        return [self._as_term(_Grown(*map(np.concatenate, zip(*each, strict=True)))) for each in by_depth.values()]

    def _as_term(self, grown: _Grown) -> Trees:
        """With only the tables that the trees use."""
        views = self._views
        used, split_view = np.unique(grown.split_view, return_inverse=True)
        tables = [views.tables[views.table_start[table] : views.table_start[table + 1]] for table in used]
        return Trees(
            views.table_column[used],
            *end_to_end(tables),
            split_view.reshape(grown.split_view.shape).astype(np.int32),
            grown.split_threshold.clip(max=np.finfo(np.float32).max),
            grown.leaves / np.float32(len(self._members)),
        )

    def held_out_scores(self) -> np.ndarray:
        """(held-out rows, O): the mean score of the members that a row judges, or NaN if it judges none."""
        sums = np.zeros((len(self._held_out.y), self._outputs), np.float32)
        counts = np.zeros((len(sums), 1), np.float32)
        for member in self._members:
            sums[member.held_out] += member.best_scores
            counts[member.held_out] += 1
        return sums / np.where(counts > 0, counts, np.float32("nan"))

    def state(self) -> dict[str, Any]:
        """The scores in it are this rank's own."""
        members = [
            {name: getattr(member, name).copy() for name in _SCORES} | {"epochs": list(map(list, member.epochs))}
            for member in self._members
        ]
        return {"best_epoch": self._best_epoch, "history": list(self.history), "members": members}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the `state` of a booster that was made with the same arguments."""
        self._best_epoch = state["best_epoch"]
        self.history = list(state["history"])
        for member, saved in zip(self._members, state["members"], strict=True):
            for name in _SCORES:
                setattr(member, name, saved[name].copy())
            member.epochs = [_Grown(*arrays) for arrays in saved["epochs"]]

    def _new_member(self, number: int) -> _Member:
        held_out = np.flatnonzero(np.isin(self._held_out.fold, [number % self._settings.folds, ALWAYS_HELD]))
        scores = np.array(self._training.start, np.float32, order="C")
        held_out_scores = np.array(self._held_out.start[held_out], np.float32, order="C")
        return _Member(held_out, scores, held_out_scores, held_out_scores.copy(), [])

    def _weight(self, number: int) -> np.ndarray:
        """A member's weights of the training rows: 0 in its own fold."""
        is_held_out = self._training.fold == number % self._settings.folds
        return np.where(is_held_out, 0, self._training.weight).astype(np.float32)

    def _random(self, stream: int, number: int, *more: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, number, *more])

    def _make_views(self, columns: TreeColumns, shared_x: np.ndarray) -> ViewSet:
        views, with_many_levels = common_views(columns, self._training.x, shared_x, self._ranks)
        sizes = {column: int(columns.sizes[column]) for column in with_many_levels}
        common = len(views)
        of_member = []
        for number in range(len(self._members)):
            first = len(views)
            if sizes:
                rows = self._training._replace(weight=self._weight(number))
                order = self._random(_STATISTICS, number, self._ranks.own).permutation(len(rows.y))
                turn = slice(number * self._channels, (number + 1) * self._channels)
                views += statistic_views(sizes, rows, self._loss, turn, order, self._ranks)
            of_member.append(np.r_[:common, first : len(views)])
        return ViewSet(views, of_member, columns.directions, len(self._training.y))

    def _plan(self) -> tuple[int, np.ndarray]:
        """The depth, and each epoch's rate. Many outputs get shallower and then fewer trees, to bound the leaves."""
        settings = self._settings
        affordable = _MOST_LEAF_NUMBERS // (settings.members * settings.rounds * self._outputs)  # leaves × epochs
        depth = min(settings.depth, max(_SHALLOWEST, (affordable // settings.epochs).bit_length() - 1))
        epochs = min(settings.epochs, max(affordable >> depth, 2))
        by_rows = (max(self._all_rows, _FEWEST_RATED_ROWS) / _PLAIN_ROWS) ** 0.25
        by_lost_epochs = (settings.epochs / epochs) ** 0.5
        rates = np.linspace(settings.rate, settings.last_rate, epochs) * by_rows * by_lost_epochs
        return depth, np.minimum(rates, _HIGHEST_RATE)

    def _blank_trees(self, count: int) -> _Grown:
        leaves = np.zeros((count, 1 << self._depth, self._outputs), np.float32)
        return _Grown(np.zeros((count, self._depth), np.int32), np.zeros((count, self._depth), np.float32), leaves)

    def _run_members(self, first: int, end: int, totals: np.ndarray) -> None:
        views = self._views
        held_out = self._held_out
        search = new_search(
            views.bins, views.widths, views.directions, views.is_flags, self._tried, self._channels, self._depth
        )
        for number in range(first, end):
            member = self._members[number]
            weight = self._weight(number)
            grown = self._grow(number, weight, search)
            member.epochs.append(grown)
            own = member.held_out
            add_trees(
                held_out.x, own, views.table_column, views.table_start, views.tables, *grown, member.held_out_scores
            )
            totals[number, 0] = self._total_loss(member.scores, self._training.y, weight)
            totals[number, 1] = self._total_loss(member.held_out_scores, held_out.y[own], held_out.weight[own])

    def _total_loss(self, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
        return (self._loss.value(scores, y) * weight).sum(dtype=np.float64), weight.sum(dtype=np.float64)

    def _grow(self, number: int, weight: np.ndarray, search: Search) -> _Grown:
        """One epoch of one member's trees, which are added to its scores."""
        member = self._members[number]
        views = self._views
        epoch = len(self.history)
        rounds = self._settings.rounds
        rate = self._rates[min(epoch, len(self._rates) - 1)]
        fraction = self._settings.row_fraction * min(1, (_ROWS_SAMPLED_IN_FULL / self._all_rows) ** 0.5)

        # All ranks draw alike what shapes the trees, and each draws its own rows.
        random = self._random(_TREES, number, epoch)
        own_random = self._random(_OWN_ROWS, number, epoch, self._ranks.own)
        # Each tree reads the draws from another offset, which costs far less than drawing anew.
        draws = own_random.random(len(weight) + _DRAW_OFFSETS, np.float32)
        offsets = own_random.integers(_DRAW_OFFSETS, size=rounds)
        tried = self._draw_views(number, random)
        noise = random.standard_normal((rounds, self._depth, BINS + self._tried), np.float32)
        noise *= np.repeat([_BIN_NOISE, _VIEW_NOISE], [BINS, self._tried]).astype(np.float32)

        chosen, _, leaves = self._blank_trees(rounds)
        borders = np.zeros(chosen.shape, np.uint8)
        for tree in range(rounds):
            gradient, curvature = self._loss.derivatives(member.scores, self._training.y)
            if tree == 0:
                scoring = self._scoring(gradient, curvature, weight)
            channels = self._by_channel(gradient, curvature, random)
            sampled = sample_rows(search, *channels, weight, fraction, draws[offsets[tree] :])
            shift = tree % MERGED
            self._find_splits(search, scoring, sampled, tried[tree], shift, noise[tree], chosen[tree], borders[tree])
            sums = self._ranks.add_up(sum_leaves(search.leaf, gradient, curvature, weight, 1 << self._depth))
            fit_leaves(sums, _LEAF_PENALTY, scoring.chance_gain, rate, self._depth, leaves[tree])
            self._keep_order(leaves[tree], sums, chosen[tree], borders[tree])
            add_leaves(search.leaf, leaves[tree], member.scores)

        thresholds = draw_thresholds(views.gaps[chosen, borders], random)
        tables = np.minimum(views.first_table[chosen] + borders // MERGED, views.first_table[chosen + 1] - 1)
        return _Grown(tables.astype(np.int32), thresholds, leaves)

    def _keep_order(self, leaves: np.ndarray, sums: np.ndarray, chosen: np.ndarray, borders: np.ndarray) -> None:
        """Move a tree's leaves to the nearest that keep the monotone constraints."""
        if not self._views.is_constrained:
            return
        # The lowest borders only part the missing cells from the others, and those are outside the order.
        directions = self._views.directions[chosen] * (borders >= MERGED)
        for output in range(self._outputs):
            # An empty leaf gets a little mass, so that its mean with a neighbour is defined.
            make_monotone(leaves[:, output], sums[:, output, 1] + 0.1 * _LEAF_PENALTY, directions)

    def _scoring(self, gradient: np.ndarray, curvature: np.ndarray, weight: np.ndarray) -> Scoring:
        sums = [(part * weight[:, None]).sum(dtype=np.float64) for part in (gradient**2, curvature)]
        squares, mass = self._ranks.add_up(np.array(sums)) + 1e-20
        return Scoring(_SEARCH_PENALTY, chance_gain=squares / mass, least_gain=squares / mass)

    def _draw_views(self, number: int, random: np.random.Generator) -> np.ndarray:
        """(rounds, tried): the views that each tree of an epoch tries. Those that earlier trees chose are likelier."""
        views = self._views
        rounds = self._settings.rounds
        own = views.of_member[number]
        tables = [epoch.split_view.ravel() for epoch in self._members[number].epochs]
        table_uses = np.bincount(np.concatenate([np.zeros(0, np.int32), *tables]), minlength=views.first_table[-1])
        odds = 1 + _ODDS_A_USE * np.add.reduceat(table_uses, views.first_table[:-1])[own]
        # Taking the shortest of exponential waits draws without replacement, in proportion to the odds.
        waits = random.standard_exponential((rounds, len(own))) / odds
        if len(self._view_sets) == 1:
            return own[np.sort(waits.argsort(kind="stable")[:, : self._tried])]
        sets = np.array([each[own] for each in self._view_sets])
        set_odds = np.sqrt(sets @ odds)  # the root, lest a set that started late never catch up
        tried = []
        for own_waits, drawn in zip(waits, random.choice(len(sets), rounds, p=set_odds / set_odds.sum()), strict=True):
            order = own_waits.argsort(kind="stable")
            # A small set's views are repeated to fill the list.
            tried.append(np.resize(order[sets[drawn][order]], self._tried))
        return own[np.sort(tried)]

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
        # The ranks add up their histograms between one level and the next.
        for stage in range(self._depth + 1):
            counted = search.counted[: find_splits(search, *tree, stage, stage + 1)]
            if stage < self._depth:
                counted[:] = self._ranks.add_up(counted)
