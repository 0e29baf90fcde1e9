"""A table of held-out errors, from which prediction intervals are read.

The held-out rows are sorted by their score, and cut into bands. Each line of the table is the middle score of a band,
and then the quantiles of the errors near that score. A row's bounds are interpolated between the lines.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from viashap.notices import InputError

# The quantiles' levels are evenly spaced on the normal scale, so that they lie closer together in the tails. They reach
# to 4.5 deviations, which is as far as 300,000 rows can show.
_PROBIT_STEP = 0.15
_LEVELS = 61

_ROWS_A_BAND = 150  # These place each end of a 90% interval to within about 2% of the rows.
_MOST_BANDS = 20
_ROWS_BEYOND = 2  # A far quantile is read from bands so wide that this many of their rows lie beyond it.
_FEWEST_ROWS = 8

# The errors of one period hang together, so its rows say less than their number, and back fewer bands.
_FORWARD_ROWS_A_BAND = 400
_MOST_FORWARD_BANDS = 8


class ErrorTable(NamedTuple):
    lines: np.ndarray | None  # (bands, 1 + levels), or None if the rows were too few
    most_coverage: float


def error_table(scores: np.ndarray, errors: np.ndarray, weight: np.ndarray) -> ErrorTable:
    """From rows that the scores did not learn from, all (B,)."""
    if len(scores) < _FEWEST_ROWS:
        return ErrorTable(None, 0.0)
    rows = effective_rows(weight)
    band_counts = _band_counts(rows, _ROWS_A_BAND, _MOST_BANDS)
    return ErrorTable(_lines(scores, errors, weight, band_counts), _most_coverage(rows))


def forward_error_table(scores: np.ndarray, errors: np.ndarray, mirrored: np.ndarray, weight: np.ndarray) -> ErrorTable:
    """From rows that are later than all that the scores learned from.

    Their errors lean to one side, and the next period may as well lean to the other. So each row counts twice: with its
    own error, and with the `mirrored` one that it would then have had.
    """
    if len(scores) < _FEWEST_ROWS:
        return ErrorTable(None, 0.0)
    rows = effective_rows(weight)
    band_counts = _band_counts(rows, _FORWARD_ROWS_A_BAND, _MOST_FORWARD_BANDS)
    lines = _lines(np.tile(scores, 2), np.append(errors, mirrored), np.tile(weight, 2), band_counts)
    return ErrorTable(lines, _most_coverage(rows))


def error_bounds(table: ErrorTable, scores: np.ndarray, coverage: float) -> np.ndarray:
    """(B, 2): the errors that are passed, on each side, by half of the rows that are not covered."""
    assert table.lines is not None
    _check_coverage(coverage, table.most_coverage)
    middles = table.lines[:, 0]
    quantiles = table.lines[:, 1:]
    probits = _probits(quantiles.shape[1])
    reach = ndtri((1 + coverage) / 2)
    bounds = np.array([np.interp([-reach, reach], probits, line) for line in quantiles])
    return np.stack([np.interp(scores, middles, side) for side in bounds.T], 1)


def check_table(table: ErrorTable) -> None:
    if table.lines is None:
        return
    # A line is a score and an odd number of quantiles.
    is_shaped = table.lines.ndim == 2 and len(table.lines) and table.lines.shape[1] in range(4, _LEVELS + 2, 2)
    if not (is_shaped and np.isfinite(table.lines).all() and 0 <= table.most_coverage <= 1):
        raise ValueError("its table of errors is impossible")


def effective_rows(weight: np.ndarray) -> float:
    """Kish's count: the number of equal rows that would say as much."""
    if not len(weight):
        return 0.0
    weight = weight.astype(float)
    return round(float(weight.sum() ** 2 / (weight @ weight)), 6)


def weighted_quantiles(values: np.ndarray, weight: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Of n equal weights, the k-th least value has the level k / (n + 1): the chance that a new one is below it."""
    order = np.argsort(values, kind="stable")
    weight = weight[order] / weight.mean(dtype=float)
    ranks = weight.cumsum(dtype=float) + (1 - weight) / 2
    return np.interp(levels, ranks / (len(values) + 1), values[order])


def _probits(count: int) -> np.ndarray:
    return _PROBIT_STEP * (np.arange(count) - count // 2)


def _most_coverage(rows: float) -> float:
    """A new error is as likely to fall in any of the n + 1 gaps that n errors leave, and two lie outside them all."""
    return (rows - 1) / (rows + 1)


def _band_counts(rows: float, rows_a_band: int, most_bands: int) -> np.ndarray:
    """For each level, the number of bands that its quantile is read from."""
    levels = ndtr(_probits(_LEVELS))
    needed = np.maximum(rows_a_band, _ROWS_BEYOND / np.minimum(levels, 1 - levels))
    return np.clip(rows // needed, 1, most_bands).astype(int)


def _lines(scores: np.ndarray, errors: np.ndarray, weight: np.ndarray, band_counts: np.ndarray) -> np.ndarray:
    """A line for each of the narrowest bands. The quantiles of wider bands are interpolated to their middles."""
    levels = ndtr(_probits(_LEVELS))
    by_count = {count: _banded(scores, errors, weight, count, levels) for count in set(band_counts)}
    middles = by_count[band_counts.max()][:, 0]
    quantiles = np.empty((len(middles), _LEVELS))
    for level, count in enumerate(band_counts):
        bands = by_count[count]
        quantiles[:, level] = np.interp(middles, bands[:, 0], bands[:, 1 + level])
    return np.column_stack([middles, _widening_outward(quantiles)])


def _banded(scores: np.ndarray, errors: np.ndarray, weight: np.ndarray, count: int, levels: np.ndarray) -> np.ndarray:
    """A line for each of `count` bands of equal size."""
    lines = []
    for rows in np.array_split(np.argsort(scores, kind="stable"), count):
        middle = weighted_quantiles(scores[rows], weight[rows], np.array([0.5]))
        lines.append(np.append(middle, weighted_quantiles(errors[rows], weight[rows], levels)))
    return np.array(lines)


def _widening_outward(quantiles: np.ndarray) -> np.ndarray:
    """A wide band mixes in neighbours with smaller errors, but a higher coverage must not give a narrower interval."""
    median = quantiles.shape[1] // 2
    lower = np.minimum.accumulate(quantiles[:, median::-1], axis=1)
    upper = np.maximum.accumulate(quantiles[:, median:], axis=1)
    return np.hstack([lower[:, :0:-1], upper])


def _check_coverage(coverage: float, most_coverage: float) -> None:
    if coverage <= most_coverage:
        return
    needed = np.ceil(round((1 + coverage) / (1 - coverage), 6))
    held = (1 + most_coverage) / (1 - most_coverage)
    shown = np.floor(most_coverage * 1e5) / 1e5
    raise InputError(
        f"A coverage of {coverage:g} needs the errors of {needed:,.0f} held-out rows, and this fit had those of "
        f"{held:,.0f}. They back a coverage of at most {shown:g}. Ask for less, or fit on more rows.",
        parameter="coverage",
    )
