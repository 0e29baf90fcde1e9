"""The sums that are kept of a period's rows. Their size does not grow with the rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from viashap.evaluation.level import Level
from viashap.evaluation.outcomes import Outcomes
from viashap.monitoring.training import SCORE_LEVELS, Training
from viashap.tables.cells import as_level, distinct
from viashap.tables.table import Cells

_TIED = 1e-4  # Scores that differ by less than this share of their spread are one score, summed in two ways.
_COUNTED_LEVELS = 50  # Only the commonest new levels of a column are remembered.
_NAMED_LEVELS = 3
# A new level is named only if it is common, since a rare one may be a person's name.
_FEWEST_NAMED_ROWS = 5
_LEAST_NAMED_SHARE = 0.02


@dataclass(frozen=True)
class ScoredRows:
    """A part of a table, as the model saw it."""

    bins: np.ndarray  # (B, P), among the bins of all columns
    values: np.ndarray  # (B, P, O)
    scores: np.ndarray  # (B, O)
    recorded_scores: np.ndarray  # (B, O), without the edits that the training rows' scores lack

    @classmethod
    def of(cls, training: Training, numbers: np.ndarray) -> Self:
        model = training.model
        x = model.encode(numbers)
        values = model.values(x)
        scores = model.base + values.sum(1)
        bins = np.stack([each.watched.of_rows(numbers, x) for each in training.columns], axis=1)
        recorded = scores if training.recorded_model is None else training.recorded_model.raw_scores(x)
        return cls(bins + training.first_bins[:-1], values, scores, recorded)


@dataclass(frozen=True)
class JudgedRows:
    """Rows whose outcome is known. Each has a random ticket, and the rows with the lowest are an even sample."""

    scores: np.ndarray
    observed: np.ndarray
    exposure: np.ndarray
    tickets: np.ndarray

    @classmethod
    def sample_of(cls, parts: list[Self], most: int) -> Self:
        tickets = np.concatenate([part.tickets for part in parts])
        kept = np.sort(np.argsort(tickets)[:most])
        return cls(
            scores=np.concatenate([part.scores for part in parts])[kept],
            observed=np.concatenate([part.observed for part in parts])[kept],
            exposure=np.concatenate([part.exposure for part in parts])[kept],
            tickets=tickets[kept],
        )


@dataclass
class Tally:
    training: Training
    positions: list[int]  # of the classes or targets that are watched
    rows: int = 0
    judged: list[JudgedRows] = field(default_factory=list)

    def __post_init__(self) -> None:
        outputs = self.training.model.loss.outputs
        self.bin_counts = np.zeros(self.training.first_bins[-1], dtype=np.int64)
        self.value_sums = np.zeros((len(self.training.columns), outputs))
        self.prediction_sums = np.zeros(len(self.positions))
        self.recased_rows = np.zeros(len(self.training.columns), dtype=np.int64)  # whose level changed its case
        self.levels = [Level() for _ in self.positions]
        self._new_levels: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._below_edges = np.zeros(self.training.score_edges.shape)
        self._up_to_edges = np.zeros(self.training.score_edges.shape)

    def add(self, scored: ScoredRows, rows: np.ndarray) -> None:
        self.rows += len(rows)
        self.bin_counts += np.bincount(scored.bins[rows].ravel(), minlength=len(self.bin_counts))
        self.value_sums += scored.values[rows].sum(0)
        forecasts = Outcomes(self.training.model.loss, None, chosen=self.positions).of_scores(scored.scores[rows])
        self.prediction_sums += [each.predicted.sum() for each in forecasts.each]
        edges = self.training.score_edges
        scores = scored.recorded_scores[rows, None, :, None]
        tie = _TIED * self.training.score_spread[:, None] + np.finfo(np.float32).eps * np.abs(edges)
        self._below_edges += (scores < edges - tie).sum(0)
        self._up_to_edges += (scores <= edges + tie).sum(0)

    def add_new_levels(self, position: int, cells: Cells) -> None:
        numbers, different = distinct(cells)
        rows = np.bincount(numbers)
        counts = self._new_levels[position]
        for number in np.argsort(-rows, kind="stable")[:_COUNTED_LEVELS]:
            counts[str(as_level(different[number]))] += int(rows[number])
        self._new_levels[position] = Counter(dict(counts.most_common(_COUNTED_LEVELS)))

    def common_new_levels(self, position: int) -> list[str]:
        fewest = max(_FEWEST_NAMED_ROWS, _LEAST_NAMED_SHARE * self.rows)
        return [level for level, rows in self._new_levels[position].most_common(_NAMED_LEVELS) if rows >= fewest]

    def add_outcomes(self, judged: JudgedRows) -> None:
        forecasts = self.outcomes_of(judged).of_scores(judged.scores)
        for number, forecast in enumerate(forecasts.each):
            self.levels[number] += forecast.level or Level()
        self.judged.append(judged)

    def thin(self, most: int) -> None:
        """Keep an even sample of at most so many of the rows with an outcome."""
        if self.judged:
            self.judged = [JudgedRows.sample_of(self.judged, most)]

    def outcomes_of(self, judged: JudgedRows) -> Outcomes:
        return Outcomes(self.training.model.loss, judged.observed, judged.exposure, chosen=self.positions)

    def column_shares(self, position: int) -> np.ndarray:
        first, end = self.training.first_bins[position : position + 2]
        return self.bin_counts[first:end] / self.rows

    @property
    def moves(self) -> np.ndarray:
        """(P, O): each column's part of the move of the mean raw score, from that of the training rows."""
        return self.value_sums / self.rows - self.training.mean_values

    @property
    def score_shares(self) -> np.ndarray:
        """(sources, O, 10): the rows' share of each decile of the training rows' scores.

        A scorecard gives many rows one score. Those at an edge count on both sides of it, as they did in training.
        """
        rising = np.clip(SCORE_LEVELS, self._below_edges / self.rows, self._up_to_edges / self.rows)
        return np.diff(rising, prepend=0, append=1)
