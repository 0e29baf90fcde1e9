"""Encoded rows that are the same on every rank, for the choices that all ranks must make alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from viashap.fitting.columns import Columns

# A first look at the columns needs only a few small trees.
_LOOK_TREES = 10
_LOOK_ROWS = 5000
_LOOK_LEAF_ROWS = 10
_ODDS_POWER = 0.4  # evens the odds, since a column that is weak alone may be strong with others
_LEAST_IMPORTANCE = 1e-3  # shared among the columns, so that each has some chance


@dataclass(frozen=True)
class SharedRows:
    x: np.ndarray  # places. Their order is that of a hash, so the first few are a fair draw.
    target: np.ndarray  # (rows, columns): what their scores lack at the start
    columns: Columns

    @cached_property
    def frequency(self) -> np.ndarray:
        """The share of the cells that falls on each row of the grid."""
        return self.columns.grid.frequency(self.x)

    @cached_property
    def column_odds(self) -> np.ndarray:
        """How likely a learner should be to pick each column: more so if a few random trees find it useful."""
        is_usable = self.columns.is_usable
        x = np.ascontiguousarray(self.x[:_LOOK_ROWS])
        target = np.ascontiguousarray(self.target[:_LOOK_ROWS], float)
        importances = np.zeros(len(is_usable))
        for seed in range(_LOOK_TREES):
            tree = ExtraTreeRegressor(max_features=0.5, min_samples_leaf=_LOOK_LEAF_ROWS, random_state=seed)
            tree.fit(x, target, check_input=False)
            with np.errstate(invalid="ignore"):  # 0 / 0 where no split gains anything
                importances += np.nan_to_num(tree.feature_importances_).clip(min=0) / _LOOK_TREES
        return (importances + _LEAST_IMPORTANCE / len(is_usable)) ** _ODDS_POWER * is_usable
