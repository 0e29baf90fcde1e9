"""One fit over the processes that `torchrun` starts, each with its own share of the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from viashap.estimators.tabular import TabularEstimator
from viashap.estimators.training import problem_of, solve
from viashap.extras import require_torch
from viashap.fitting.ranks import Ranks
from viashap.fitting.sampling import read_sample
from viashap.fitting.splits.by_row import held_out_share
from viashap.fitting.splits.by_subject import group_keys
from viashap.limits import MAX_COMMON_LEVELS
from viashap.losses.log_link import Exposed
from viashap.losses.log_loss import LogLoss
from viashap.tables.table import as_table, stacked

_POOLED_CELLS = 5_000_000
_FEWEST_POOLED_ROWS = 5_000


def fit_distributed(model: TabularEstimator, read_share: Callable[[int, int], tuple[Any, ...]]) -> bool:
    """Fit `model` on the `X`, `y` and any `groups` and `exposure` that `read_share(rank, ranks)` gives.

    True on the first rank.
    """
    require_torch("A fit on several processes")
    from viashap.neural.ranks import joined
    from viashap.neural.runtime import training_device

    with joined(training_device(model.device)) as (ranks, device):
        X, y, *more = read_share(ranks.own, ranks.count)
        _fit_share(model, X, pd.DataFrame(y) if np.ndim(y) == 2 else pd.Series(y), ranks, device, *more)
    return ranks.own == 0


def _fit_share(
    model: TabularEstimator,
    X: pd.DataFrame,
    y: Any,
    ranks: Ranks,
    device: Any,
    groups: Any = None,
    exposure: Any = None,
) -> None:
    sizes = ranks.gather(len(X))
    if 0 in sizes:
        raise ValueError(
            f"Rank {sizes.index(0)} has no rows. Start fewer processes, or split the data into more files."
        )

    # Every rank learns the encoding and shapes the network from the same pooled rows, and so all agree.
    every = 1 + sum(sizes) // max(_FEWEST_POOLED_ROWS, _POOLED_CELLS // X.shape[1])
    chosen = np.union1d(np.arange(0, len(X), every), np.concatenate([_witnesses(X), _witnesses(pd.DataFrame(y))]))
    shares = zip(*ranks.gather((X.iloc[chosen], y.iloc[chosen])), strict=True)
    pooled_X, pooled_y = (stacked(parts).reset_index(drop=True) for parts in shares)
    if exposure is not None:
        pooled_y = Exposed(pooled_y, stacked(ranks.gather(pd.Series(exposure).iloc[chosen])))
        y = Exposed(y, exposure)
    problem = problem_of(model, as_table(pooled_X), pooled_y)
    target, encoder = problem.loss, problem.encoder

    encoded, weights = target.encode(y, len(X)), np.ones(len(X))
    if isinstance(target, LogLoss):
        counts = np.sum(ranks.gather(np.bincount(encoded, minlength=len(target.classes))), 0)
        weights = target.class_weights(getattr(model, "class_weight", None), np.arange(len(counts)), counts)[encoded]
    share = read_sample(encoder, encoder.align(X), encoded, weights, group_keys(groups, len(X)))
    # `read_sample` gave this share a mean weight of 1, but shares must keep their weights against each other.
    share = replace(share, weight=share.weight * (weights.sum() / len(share)))
    mass, rows = np.sum(ranks.gather((weights.sum(), len(share))), 0)
    share = replace(share, weight=share.weight * (rows / mass))

    run = replace(problem.run, seed=ranks.gather(problem.run.seed)[0], device=str(device), ranks=ranks)
    held = held_out_share(model.validation_fraction, sum(sizes))
    model._become(solve(model, replace(problem, rank_share=share, held_out_share=held, run=run)))


def _witnesses(frame: pd.DataFrame) -> np.ndarray:
    """Rows that show what a sample could miss: each column's ends, a missing cell, and every level or class."""
    rows = []
    for _, column in frame.reset_index(drop=True).items():
        first_rows = column.drop_duplicates().index
        rows += (
            [*first_rows[: MAX_COMMON_LEVELS + 1]]
            if len(first_rows) <= MAX_COMMON_LEVELS + 1
            else [column.isna().idxmax()]
        )
        if column.dtype.kind in "fiumM" and column.notna().any():
            rows += [column.idxmin(), column.idxmax()]
    return np.array(rows, dtype=int)
