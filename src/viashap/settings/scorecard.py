"""The settings of the scorecard."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from viashap.notices import InputError
from viashap.settings import Settings, check_whole

_MOST_PAIRS = 64
_LARGEST_BIN_SHARE = 0.5  # with more, no column could have two bins


@dataclass(repr=False)
class Scorecard(Settings):
    """Tables of bins and points for single columns, and for a few pairs of them. It prints whole, and runs as SQL.

    A column, a bin or a pair gets points only if the rows support it, or if you name it here.

    Args:
        columns: The most columns that get points. Each is chosen for what it adds to those before it.
        cuts: Maps a column to your own bins: the numbers or dates at which a bin begins, or a list of groups of levels.
            The column keeps exactly these bins, and their points are not shrunk.
        pairs: The most pairs that get a table, or a list of the pairs that do. None allows 32.
        bins: The most bins for a column of numbers, besides those for missing cells and special codes.
        min_bin_share: The least share of the training rows in a bin, unless it is your own, or that of missing cells
            or of a special code.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from viashap import Scorecard, ViaShapRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> settings = Scorecard(columns=3, cuts={"bmi": [25, 30]}, pairs=0, min_bin_share=0.05)
        >>> ViaShapRegressor(settings, random_state=0).fit(X, y).shape("bmi").bin.tolist()
        ['< 25', '25 to < 30', '≥ 30']
    """

    _: KW_ONLY
    columns: int | None = None
    cuts: Mapping[Any, Sequence[Any]] | None = None
    pairs: int | Sequence[tuple[Any, Any]] | None = None
    bins: int = 64
    min_bin_share: float = 0.0

    name = "scorecard"
    has_closed_form = True

    def check(self) -> None:
        check_whole(self.bins, "bins", least=2)
        if self.columns is not None:
            check_whole(self.columns, "columns")
        if self.cuts is not None and not (isinstance(self.cuts, Mapping) and all(map(is_list, self.cuts.values()))):
            raise InputError(
                "cuts must map columns to lists, such as {'age': [25, 35], 'home': [['own', 'mortgage'], ['rent']]}, "
                f"not {self.cuts!r}.",
                parameter="cuts",
            )
        share = self.min_bin_share
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= share <= _LARGEST_BIN_SHARE:
            message = f"min_bin_share must be a share from 0 to {_LARGEST_BIN_SHARE}, such as 0.05, not {share!r}."
            raise InputError(message, parameter="min_bin_share")
        if self.pairs is not None:
            _check_pairs(self.pairs)


def is_list(value: Any) -> bool:
    return bool(np.iterable(value)) and hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _check_pairs(pairs: Any) -> None:
    if is_list(pairs) and not all(is_list(pair) and len(pair) == 2 for pair in pairs):
        message = f"pairs must be a number, or a list of pairs of columns such as [('age', 'debt')], not {pairs!r}."
        raise InputError(message, parameter="pairs")
    count = len(pairs) if is_list(pairs) else check_whole(pairs, "pairs", least=0)
    if count > _MOST_PAIRS:
        message = f"pairs asks for {count:,}, and the limit is {_MOST_PAIRS}. For more, use backbone='exact'."
        raise InputError(message, parameter="pairs")
