"""The tables of a scorecard while it is fitted. Each is a weighted sum of a few fixed patterns over its bins.

The weights have a normal prior around 0. Patterns of one *family* in one table share its variance, which is learned.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from viashap.fitting.scorecard.bins import Bins
from viashap.fitting.scorecard.columns import BinnedColumn

PAIR_BINS = 12  # along each side; more could not be read

# The sizes, among the patterns of one side of a pair, of the column's trend and of its own effect.
_TREND_IN_A_PAIR = 0.7
_EFFECT_IN_A_PAIR = 0.3
_LEAST_PATTERN = 0.004  # of the largest pattern's variance. A pair does without smaller ones, which saves time.
_LEAST_SINGULAR_VALUE = 1e-3  # of the largest; a smaller one is rounding
_COMMON_LEVEL = 2 / 3  # of an even share of the rows. A level with as many keeps a bin of its own in a pair.
_MOST_DEVIATIONS = 5  # that a rare value may count as
_TINY = 1e-12  # stands in for the weight of an empty bin


class Family(IntEnum):
    CONSTANT = 0
    TREND = 1
    BEND = 2
    STEP = 3
    LEVEL = 4
    PAIR = 5
    PLAIN = 6  # a bin's own weight, which is not shrunk


@dataclass(frozen=True, eq=False)
class Side:
    """One inner column of a table."""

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

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(side.column for side in self.sides)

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


def column_design(position: int, column: BinnedColumn, mass: np.ndarray) -> Design:
    """`mass` is the weight of the rows in each bin. Ordered bins get a trend, a bend, and a step at every edge."""
    count = len(column.bins)
    unordered = column.bins.unordered
    side = Side(position, np.arange(count), unordered)
    if column.is_plain:
        return Design((side,), np.eye(count), np.full(count, Family.PLAIN), column.direction)
    if unordered == count:
        return Design((side,), None, np.full(count, Family.LEVEL))

    parts = [(Family.LEVEL, np.eye(count)[:, np.flatnonzero(mass[:unordered])])]
    for family, patterns in _ordered_patterns(_shares(mass[unordered:]), column.bins.sizes):
        parts.append((family, np.pad(patterns, ((unordered, 0), (0, 0)))))
    families = np.concatenate([np.full(patterns.shape[1], family) for family, patterns in parts])
    return Design((side,), np.hstack([patterns for _, patterns in parts]), families, column.direction)


def pair_side(position: int, bins: Bins, mass: np.ndarray, heights: np.ndarray, most: int) -> PairSide:
    """About `most` bins: finest where the rows are many, and where the column's own `heights` (bins, O) change."""
    effect = heights[:, (mass @ heights**2).argmax()]
    group = np.arange(len(bins))
    if bins.unordered < len(bins):
        ordered = slice(bins.unordered, None)
        group[ordered] = bins.unordered + _coarse_ranges(mass[ordered], effect[ordered], most)
    else:
        group = _coarse_levels(mass, effect, most)
    _, group = np.unique(group, return_inverse=True)
    side = Side(position, group, int(group[: bins.unordered].max()) + 1)

    group_mass = np.bincount(group, mass)
    share = _shares(group_mass)
    patterns = [(np.eye(len(side)) - share)[:, np.flatnonzero(group_mass[: side.unordered])]]
    if len(side) - side.unordered > 1:
        within = _shares(group_mass[side.unordered :])
        ordered_patterns = np.column_stack([_steps(within, _gaps(within)), _TREND_IN_A_PAIR * _ranks(within)])
        patterns.append(np.pad(ordered_patterns, ((side.unordered, 0), (0, 0))))
    group_effect = np.bincount(group, mass * effect) / group_mass.clip(min=_TINY)
    patterns.append(_EFFECT_IN_A_PAIR * _standard(group_effect, share)[:, None])
    principal = _principal(np.hstack(patterns), share)
    return PairSide(side, principal, share @ principal**2)


def pair_design(first: PairSide, second: PairSide) -> Design:
    """The products of two columns' patterns."""
    variances = np.kron(first.variances, second.variances)
    patterns = np.kron(first.patterns, second.patterns)[:, variances >= _LEAST_PATTERN * variances.max(initial=0)]
    return Design((first.side, second.side), patterns, np.full(patterns.shape[1], Family.PAIR))


def _ordered_patterns(share: np.ndarray, sizes: np.ndarray | None) -> list[tuple[Family, np.ndarray]]:
    """Each family's patterns have a variance of about 1 together."""
    if len(share) < 2:
        return []
    if len(share) == 2:  # one step is no more than two levels
        return [(Family.LEVEL, _steps(share, np.ones(1) / 3))]
    # A trend may be straight in the column's ranks, or in its numbers.
    rank = _ranks(share)
    size = rank if sizes is None else _standard(sizes, share)
    patterns = [(Family.TREND, np.stack([rank, size], 1) / 2**0.5), (Family.STEP, _steps(share, _gaps(share)))]
    if len(share) > 3:
        trend = (rank + size) / 2
        square = _standard(trend**2, share)
        cube = _standard(trend**3 - 2 * trend, share)
        patterns.append((Family.BEND, np.stack([square, cube / 2], 1)))
    return patterns


def _coarse_ranges(mass: np.ndarray, effect: np.ndarray, most: int) -> np.ndarray:
    """The group of each ordered bin."""
    if len(mass) <= most:
        return np.arange(len(mass))
    gaps = _gaps(_shares(mass))
    changes = _shares(np.abs(np.diff(effect)) * np.sqrt(gaps))
    distance = gaps + changes * (PAIR_BINS / most) ** 2  # the fewer the edges, the more they go where the effect steps
    edges = (distance.cumsum() / distance.sum()).searchsorted(np.arange(1, most) / most)
    return np.unique(edges).searchsorted(np.arange(len(mass)))


def _coarse_levels(mass: np.ndarray, effect: np.ndarray, most: int) -> np.ndarray:
    """The group of each level. Common ones stay apart, and the others join those of a like effect."""
    group = np.where(mass > 0, np.arange(len(mass)), -1)  # those that no row has stay apart from the rest
    if np.count_nonzero(mass) <= most:
        return group
    is_common = mass >= _COMMON_LEVEL * mass.sum() / most
    others = np.flatnonzero(~is_common & (mass > 0))
    others = others[np.argsort(effect[others], kind="stable")]
    share = _shares(mass[others])
    runs = max(1, most - np.count_nonzero(is_common))
    group[others] = len(mass) + ((share.cumsum() - share / 2) * runs).astype(int)
    return group


def _principal(patterns: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Fewer patterns for the same prior, uncorrelated over the rows, and with variances that add up to 1."""
    _, sizes, axes = np.linalg.svd(patterns * np.sqrt(share)[:, None], full_matrices=False)
    is_kept = sizes > _LEAST_SINGULAR_VALUE * max(sizes[0], _LEAST_SINGULAR_VALUE)
    return patterns @ axes[is_kept].T / max(np.linalg.norm(sizes), _TINY)


def _steps(share: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A step at each edge, less its mean. Their sum is a random walk with a variance of about 1."""
    steps = np.tri(len(share), len(share) - 1, -1)
    return (steps - share @ steps) * np.sqrt(6 * gaps)  # a walk of length 1 has a variance of 1/6 around its mean


def _gaps(share: np.ndarray) -> np.ndarray:
    """How far apart neighbours lie: half by the rows between their middles, and half alike."""
    return (_shares(share[1:] + share[:-1]) + 1 / (len(share) - 1)) / 2


def _shares(mass: np.ndarray) -> np.ndarray:
    return (mass + _TINY) / (mass + _TINY).sum()


def _ranks(share: np.ndarray) -> np.ndarray:
    return _standard(share.cumsum() - share / 2, share)


def _standard(values: np.ndarray, share: np.ndarray) -> np.ndarray:
    centred = values - share @ values
    return centred / max(np.sqrt(share @ centred**2), np.abs(centred).max() / _MOST_DEVIATIONS, _TINY**0.5)
