"""The few rows whose targets stand far above all others.

If they hold most of the total, they decide every mean, and only their owner knows whether they are real. If they are
real, no model can learn from so few which rows will be next, and they drown what the other rows teach. So, as an
actuary does with large losses, training caps them, and their excess is then loaded on all predictions.
"""

from typing import NamedTuple

import numpy as np

from viashap.notices import InputError

WILD_TARGET_CHOICES = ("error", "keep", "cap")

# A heavy tail rises step by step. Wild rows stand at least this many times above the largest of the others.
GAP = 10
# A few rows are this many, or this share of a larger table.
_FEW_ROWS = 5
_FEW_SHARE = 0.01
# One number that stands this far above the others is a placeholder, such as 99,999,999, even if more rows hold it.
_PLACEHOLDER_GAP = 1000
# A larger part of the rows, or of their weight, is a kind of row that the model can learn.
_MOST_SHARE = 0.1
_NAMED_ROWS = 10  # in a message


class WildRows(NamedTuple):
    """`rows` are positions, the wildest first, and `share` is their part of the `total`."""

    rows: np.ndarray
    share: float
    total: str = "the total"
    decisive_share: float = 0.5

    @classmethod
    def among(cls, sizes: np.ndarray, weights: np.ndarray, may_be_wild: np.ndarray | None = None) -> "WildRows | None":
        """The few rows whose `sizes` (B,) stand far above all others, if there are any.

        Rows of size 0 do not count as others, or the few claims of a quiet year would all be wild.
        """
        counted = np.flatnonzero((sizes > 0) & (weights > 0))
        order = counted[np.argsort(-sizes[counted], kind="stable")]
        rows = order[: _count_apart(sizes[order], weights[order])]
        if may_be_wild is not None:
            rows = rows[may_be_wild[rows]]
        if not len(rows):
            return None
        largest = sizes[order[0]]  # the unit, so that no sum overflows
        share = (sizes[rows] / largest) @ weights[rows] / ((sizes[order] / largest) @ weights[order])
        return cls(rows, float(share))

    @property
    def are_decisive(self) -> bool:
        return self.share > self.decisive_share

    def are_learnable(self, weights: np.ndarray) -> bool:
        """Whether they may be a kind of row, such as industrial risks, or one cell of a small table."""
        return len(self.rows) > _FEW_ROWS or weights[self.rows].sum() > _FEW_SHARE * weights.sum()

    def others(self, weights: np.ndarray) -> np.ndarray:
        """A mask of the other rows that have any weight."""
        is_other = weights > 0
        is_other[self.rows] = False
        return is_other

    def error(self, values: np.ndarray, weights: np.ndarray, what: str, advice: str, name: str | None) -> InputError:
        named = [f"{values[row]:,.10g} in row {row}" for row in self.rows[:_NAMED_ROWS]]
        if len(self.rows) > _NAMED_ROWS:
            named.append(f"as much in {len(self.rows) - _NAMED_ROWS:,} more rows")
        others = values[self.others(weights)]
        message = (
            f"{what} holds {', '.join(named)}, and the other {len(others):,} rows lie between {others.min():,.6g} and "
            f"{others.max():,.6g}. That is {self.share:.0%} of {self.total}, so it would decide every prediction."
        )
        return InputError(message, advice, name, int(self.rows[0]), "wild_targets")


class WildPolicy(NamedTuple):
    choice: str = "error"  # the user's `wild_targets`
    has_offset: bool = False  # An offset may expect a large target, and a cap would then turn it into a large error.


DEFAULT_POLICY = WildPolicy()


class Treatment(NamedTuple):
    usual: np.ndarray | None  # a mask of the rows to whose range all are capped in training, or None for no cap
    is_loaded: bool  # whether the predictions get back what the cap takes off


def treatment_of(
    wild: WildRows | None, policy: WildPolicy, values: np.ndarray, weights: np.ndarray, name: str | None
) -> Treatment:
    """What to do about the `wild` rows of a target."""
    if wild is None:
        return Treatment(None, is_loaded=False)
    if wild.are_decisive and policy.choice == "error":
        advice = (
            "Correct what is wrong. If it is real, choose {keep}, for predictions that add up to the whole total, or "
            "{cap}, to count such a row as the most extreme of the others."
        )
        raise wild.error(values, weights, "y" if name is None else f"The target {name!r}", advice, name)
    if wild.are_decisive and policy.choice == "cap":
        return Treatment(wild.others(weights), is_loaded=False)
    if policy.has_offset or wild.are_learnable(weights):
        return Treatment(None, is_loaded=False)
    return Treatment(wild.others(weights), is_loaded=True)


def _count_apart(falling: np.ndarray, weights: np.ndarray) -> int:
    """The most leading rows that are few, and that a gap parts from all the rest."""
    counts = np.arange(1, int(_MOST_SHARE * len(falling)) + 1)
    if not len(counts):
        return 0
    last = falling[counts - 1]
    following = falling[counts]
    are_few = (counts <= max(_FEW_ROWS, _FEW_SHARE * len(falling))) & (last / GAP >= following)
    are_placeholders = (last == falling[0]) & (last / _PLACEHOLDER_GAP >= following)
    are_light = weights.cumsum()[counts - 1] <= _MOST_SHARE * weights.sum()
    return int(counts[(are_few | are_placeholders) & are_light].max(initial=0))
