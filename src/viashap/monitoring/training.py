"""What the training rows were like, from the model's file alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from viashap.model.base import POPULATION
from viashap.model.exact import ExactModel
from viashap.monitoring.bins import (
    FAR_ABOVE_BIN,
    FAR_BELOW_BIN,
    MISSING_BIN,
    NEW_LEVEL_BIN,
    RARE_LEVELS_BIN,
    SPECIAL_BINS,
    NumberBins,
    WatchedColumn,
)
from viashap.tables.columns import Category

_DRAWS = 2000  # The draws are stratified, so each bin's share is right to 1 in 2,000.
SCORE_LEVELS = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True)
class ColumnProfile:
    """A column's training cells: the bin of each of a sample of them, and its effect on the score."""

    watched: WatchedColumn
    shares: np.ndarray  # (bins,)
    sample_bins: np.ndarray  # Every bin is among them.
    sample_effects: np.ndarray  # (sample, O): each cell's partial dependence
    edges: np.ndarray  # between the bins of numbers, in the column's own unit

    def expected(self, actual: np.ndarray) -> np.ndarray:
        """The shares to hold a period's `actual` ones against. Those new levels that chance brings are expected."""
        room = self.watched.lucky_share
        if self.watched.moves_on and not self.watched.bins.is_ordered:
            # The levels name times, so each period has other ones, and only its missing cells are compared.
            known = np.where(np.arange(len(actual)) == MISSING_BIN, 0, actual)
            expected = known * (1 - self.shares[MISSING_BIN]) / known.sum() if known.any() else self.shares.copy()
            expected[MISSING_BIN] = self.shares[MISSING_BIN]
            return expected
        lucky = np.clip(actual[NEW_LEVEL_BIN] - self.shares[NEW_LEVEL_BIN], 0, min(room, self.shares[RARE_LEVELS_BIN]))
        expected = self.shares.copy()
        expected[NEW_LEVEL_BIN] += lucky
        expected[RARE_LEVELS_BIN] -= lucky
        return expected

    def effect(self, actual: np.ndarray) -> np.ndarray:
        """(O,): how far a row's score must have moved, on average, for the column's bins to get these shares.

        It is the earth mover's distance between the column's effects in training and in the period. Unlike the move
        of the mean, it sees a column that has gone missing, whose effects vanish without changing their mean.
        """
        gained = actual - self.expected(actual)
        each_gained = (gained / np.bincount(self.sample_bins))[self.sample_bins]
        carried = each_gained[self._order].cumsum(0)[:-1]
        return (np.abs(carried) * self._steps).sum(0)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.sample_effects, axis=0)

    @cached_property
    def _steps(self) -> np.ndarray:
        return np.diff(np.sort(self.sample_effects, axis=0), axis=0)


@dataclass(frozen=True)
class Training:
    as_given: ExactModel
    model: ExactModel  # the same, measured from the population
    rows: float
    columns: list[ColumnProfile]
    mean_values: np.ndarray  # (P, O)
    score_spread: np.ndarray  # (O,): about the standard deviation of the raw score
    # (sources, O, 9): the deciles of the training rows' raw scores, and of their held-out scores if the fit had any.
    # An older file has neither.
    score_edges: np.ndarray

    @classmethod
    def of(cls, as_given: ExactModel, clock: str | None) -> Self:
        """`clock` is the column that tells the periods, which the model may read too."""
        model = as_given.measured_from(POPULATION)
        assert model.population is not None
        record = model.record
        clocks = {clock, None if record is None else record.time_column}
        sample = model.draw_references(_DRAWS, np.random.default_rng(0))
        effects = model.effects(np.concatenate([sample, model.encode(_odd_numbers(model))])) * model.scale

        columns = []
        for position, column in enumerate(model.encoder.columns):
            inner = _binned_inner_column(model, position)
            entries = np.array(model.population.column(position), dtype=float)
            watched = WatchedColumn.of(column, position, inner, sample[:, inner], entries, column.name in clocks)
            columns.append(_profile(model, watched, sample, effects[:, position]))
        mean_values = np.zeros(effects.shape[1:])
        if record is not None and record.mean_values:
            mean_values = np.array(record.mean_values) * model.scale
        return cls(
            as_given=as_given,
            model=model,
            rows=float(model.population.column(0)[1].sum()),
            columns=columns,
            mean_values=mean_values,
            score_spread=effects[:_DRAWS].sum(1).std(0),
            score_edges=_score_edges(model),
        )

    @property
    def mean_score(self) -> np.ndarray:
        return self.model.base + self.mean_values.sum(0)

    @cached_property
    def first_bins(self) -> np.ndarray:
        """Where each column's bins begin, when those of all columns are laid end to end. The last is their number."""
        return np.cumsum([0, *(each.watched.bins.count for each in self.columns)])

    @cached_property
    def recorded_model(self) -> ExactModel | None:
        """The model whose scores gave `score_edges`, if an edit has changed the scores since."""
        record = self.model.record
        if record is None or record.edits >= len(self.model.edits):
            return None
        return self.model.before_edit(record.edits)


def _score_edges(model: ExactModel) -> np.ndarray:
    record = model.record
    sources = [] if record is None else [each for each in (record.score_quantiles, record.held_out_quantiles) if each]
    twentieths = np.reshape(sources, (len(sources), model.loss.outputs, 2 * len(SCORE_LEVELS) + 1))
    return twentieths[..., 1::2] * model.scale[:, None] + model.shift[:, None]


def _binned_inner_column(model: ExactModel, position: int) -> int:
    """New free text is no shift in itself, so a text is watched through its first score."""
    inner = np.flatnonzero(model.owners == position)
    return int(inner[1]) if model.encoder.columns[position].kind == "text" and len(inner) > 1 else position


def _odd_numbers(model: ExactModel) -> np.ndarray:
    """A row for each special bin, whose cells all lie in that bin if the column can have such a cell."""
    numbers = model.encoder.absent.repeat(SPECIAL_BINS, 0)
    for position, column in enumerate(model.encoder.columns):
        numbers[MISSING_BIN, position] = np.nan
        if isinstance(column, Category):
            numbers[NEW_LEVEL_BIN, position] = column.UNSEEN
        elif np.isfinite(column.plausible).all():
            numbers[[FAR_BELOW_BIN, FAR_ABOVE_BIN], position] = column.plausible
    return numbers


def _profile(model: ExactModel, watched: WatchedColumn, sample: np.ndarray, effects: np.ndarray) -> ColumnProfile:
    """`effects` are those of the sample, and then those of the odd rows."""
    bins = watched.of_population(sample)
    counts = np.bincount(bins, minlength=watched.bins.count)
    # A bin that no draw fell in gets the effect of its odd row. The rare levels score much as a new one does.
    empty = np.flatnonzero(counts == 0)
    odd_rows = len(sample) + np.where(empty < SPECIAL_BINS, empty, NEW_LEVEL_BIN)
    sample_effects = np.concatenate([effects[: len(sample)], effects[odd_rows]])
    places = watched.bins.edges if isinstance(watched.bins, NumberBins) else np.zeros(0)
    edges = model.grid.numbers(places, watched.inner)
    return ColumnProfile(watched, counts / len(sample), np.concatenate([bins, empty]), sample_effects, edges)
