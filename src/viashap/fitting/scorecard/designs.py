"""The tables of a scorecard while it is fitted. Each is a weighted sum of a few fixed patterns over its bins.

The weights have a normal prior around 0. Patterns of one *family* in one table share its width, which is learned.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from viashap.fitting.scorecard.bins import Bins

PAIR_BINS = 12
_RANK, _OWN = 0.7, 0.3  # the sizes, in a pair, of a column's trend and of its own effect
_FAINT = 0.004  # of the largest pattern's variance; a pair does without those below


class Family(IntEnum):
    CONSTANT = 0
    TREND = 1
    BEND = 2
    STEP = 3
    LEVEL = 4
    PAIR = 5


@dataclass(frozen=True, eq=False)
class Side:
    """One column of a table."""

    column: int
    group: np.ndarray  # the table's bin for each of the column's fine bins
    unordered: int  # how many of the table's bins, from the first, stand outside the order

    def __len__(self) -> int:
        return int(self.group.max()) + 1


@dataclass(frozen=True, eq=False)
class Design:
    sides: tuple[Side, ...]  # none for the constant, one for a column and two for a pair
    patterns: np.ndarray | None  # (bins, weights). None gives each bin a weight of its own.
    families: np.ndarray  # (weights,)
    direction: int = 0  # 1 or −1 if the ordered bins may only rise or fall

    def __len__(self) -> int:
        return len(self.families if self.patterns is None else self.patterns)

    def bins(self, fine: np.ndarray) -> np.ndarray:
        """Each row's bin, from the fine bins (P, B)."""
        bins = np.zeros(fine.shape[1], np.uint16)
        for side in self.sides:
            bins = bins * np.uint16(len(side)) + side.group.astype(np.uint16)[fine[side.column]]
        return bins

    def heights(self, weights: np.ndarray) -> np.ndarray:
        return weights if self.patterns is None else self.patterns @ weights

    def by_weight(self, by_bin: np.ndarray) -> np.ndarray:
        """The transpose of `heights`."""
        return by_bin if self.patterns is None else self.patterns.T @ by_bin


class PairSide(NamedTuple):
    """A column as pairs see it."""

    side: Side
    patterns: np.ndarray  # (bins, patterns), each with a mean of 0
    variances: np.ndarray  # (patterns,), which add up to 1


CONSTANT = Design((), None, np.array([Family.CONSTANT]))


def column_design(column: int, bins: Bins, mass: np.ndarray, direction: int) -> Design:
    """`mass` is the weight of the rows in each bin. Ordered bins get a trend, a bend, and a step at every edge."""
    side, loose = Side(column, np.arange(len(bins)), bins.unordered), np.flatnonzero(mass[: bins.unordered])
    if bins.unordered == len(bins):
        return Design((side,), None, np.full(len(bins), Family.LEVEL))
    parts = {Family.LEVEL: np.eye(len(bins))[:, loose]}
    if len(bins) - bins.unordered > 1:
        share = _shares(mass[bins.unordered :])
        rank = _standard(share.cumsum() - share / 2, share)
        size = rank if bins.sizes is None else _standard(bins.sizes, share)
        ordered = {Family.TREND: np.stack([rank, size], 1) / 2**0.5, Family.STEP: _steps(share, _gaps(share))}
        if len(share) == 2:
            ordered = {Family.LEVEL: _steps(share, np.ones(1) / 3)}
        elif len(share) > 3:
            middle = (rank + size) / 2
            ordered[Family.BEND] = np.stack(
                [_standard(middle**2, share), _standard(middle**3 - 2 * middle, share) / 2], 1
            )
        for family, patterns in ordered.items():
            padded = np.pad(patterns, ((bins.unordered, 0), (0, 0)))
            parts[family] = np.hstack([parts[family], padded]) if family in parts else padded
    families = np.repeat(list(parts), [part.shape[1] for part in parts.values()])
    return Design((side,), np.hstack(list(parts.values())), families, direction)


def pair_side(column: int, bins: Bins, mass: np.ndarray, heights: np.ndarray, most: int) -> PairSide:
    """About `most` bins: finest where the rows are many, and where the column's own `heights` (bins, O) change."""
    loose, effect = bins.unordered, heights[:, (mass @ heights**2).argmax()]
    group = np.arange(len(bins))
    if loose == len(bins) and len(bins) > most + 2:
        # Common levels stay apart, and the others join those of a like effect.
        is_common = mass >= mass.sum() / (1.5 * most)
        order = np.flatnonzero(~is_common)[np.argsort(effect[~is_common], kind="stable")]
        runs, below = max(1, most - int(is_common.sum())), _shares(mass[order]).cumsum() - _shares(mass[order]) / 2
        group[order] = len(bins) + (below * runs).astype(int)
    elif len(bins) - loose > most:
        share = _shares(mass[loose:])
        changes = _shares(np.abs(np.diff(effect[loose:])) * np.sqrt(_gaps(share)))
        distance = _gaps(share) + changes * (PAIR_BINS / most) ** 2  # a few edges must go where the effect steps
        marks = (distance.cumsum() / distance.sum()).searchsorted(np.arange(1, most) / most)
        group[loose:] = loose + np.unique(marks).searchsorted(np.arange(len(share)))
    group = np.unique(group, return_inverse=True)[1]
    side = Side(column, group, int(group[:loose].max()) + 1)
    own = np.bincount(group, mass)
    share, level = _shares(own), np.bincount(group, mass * effect) / own.clip(min=1e-12)
    patterns = [(np.eye(len(side)) - share)[:, np.flatnonzero(own[: side.unordered])]]
    if len(side) - side.unordered > 1:
        within = _shares(own[side.unordered :])
        rank = _standard(within.cumsum() - within / 2, within)
        ordered = np.column_stack([_steps(within, _gaps(within)), _RANK * rank])
        patterns.append(np.pad(ordered, ((side.unordered, 0), (0, 0))))
    patterns.append(_OWN * _standard(level, share)[:, None])
    principal = _principal(np.hstack(patterns), share)
    return PairSide(side, principal, share @ principal**2)


def pair_design(first: PairSide, second: PairSide) -> Design:
    """The products of two columns' patterns."""
    variances = np.kron(first.variances, second.variances)
    patterns = np.kron(first.patterns, second.patterns)[:, variances >= _FAINT * variances.max()]
    return Design((first.side, second.side), patterns, np.full(patterns.shape[1], Family.PAIR))


def _principal(patterns: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Fewer patterns for the same prior, uncorrelated over the rows, and with variances that add up to 1."""
    _, sizes, turn = np.linalg.svd(patterns * np.sqrt(share)[:, None], full_matrices=False)
    return patterns @ turn[sizes > 1e-3 * max(sizes[0], 1e-3)].T / max(np.linalg.norm(sizes), 1e-12)


def _steps(share: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A step at each edge, less its mean. Their sum is a random walk with a variance of about 1."""
    steps = np.tri(len(share), len(share) - 1, -1)
    return (steps - share @ steps) * np.sqrt(6 * gaps)


def _gaps(share: np.ndarray) -> np.ndarray:
    """How far apart neighbours lie: half by the rows between their middles, and half alike."""
    return (_shares(share[1:] + share[:-1]) + 1 / (len(share) - 1)) / 2


def _shares(mass: np.ndarray) -> np.ndarray:
    return (mass + 1e-12) / (mass + 1e-12).sum()


def _standard(values: np.ndarray, share: np.ndarray) -> np.ndarray:
    centred = values - share @ values
    # The floor keeps a rare value from counting as many deviations.
    return centred / max(np.sqrt(share @ centred**2), np.abs(centred).max() / 5, 1e-9)
