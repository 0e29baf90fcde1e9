"""One fit over the processes that `torchrun` starts, each with its own share of the rows."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import distributed

from viashap.estimators.tabular import TabularEstimator
from viashap.estimators.targets import Labels
from viashap.limits import MAX_LEVELS
from viashap.tables.table import as_table, stacked
from viashap.training.ranks import Ranks
from viashap.training.sampling import canonical, held_out_share

_POOLED_CELLS = 5_000_000
_FEWEST_POOLED_ROWS = 5_000


def fit_distributed(model: TabularEstimator, read_share: Callable[[int, int], tuple[pd.DataFrame, Any]]) -> bool:
    """Fit `model` on the rows that `read_share(rank, ranks)` gives each rank. True on the rank that should save it."""
    device = model._training_device()
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    with _process_group(device) as ranks:
        X, y = read_share(ranks.own, ranks.count)
        _fit_share(model, X, pd.DataFrame(y) if np.ndim(y) == 2 else pd.Series(y), ranks, device)
    return ranks.own == 0


@contextmanager
def _process_group(device: torch.device) -> Iterator[Ranks]:
    """The caller's group if there is one, else one that lasts for the block."""
    is_ours = not distributed.is_initialized()
    if is_ours:
        # NCCL refuses two ranks on one GPU.
        has_own_gpu = device.type == "cuda" and int(os.environ["LOCAL_WORLD_SIZE"]) <= torch.cuda.device_count()
        distributed.init_process_group("nccl" if has_own_gpu else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size())
    finally:
        if is_ours:
            distributed.destroy_process_group()


def _fit_share(model: TabularEstimator, X: pd.DataFrame, y: Any, ranks: Ranks, device: torch.device) -> None:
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
    pooled = as_table(pooled_X)
    target, encoder, problem = model._pose(pooled, pooled_y, None, None, None)

    encoded, weights = target.encode(y, len(X)), np.ones(len(X))
    if isinstance(target, Labels):
        counts = np.sum(ranks.gather(np.bincount(encoded, minlength=len(target.classes))), 0)
        weights = target.class_weights(getattr(model, "class_weight", None), np.arange(len(counts)), counts)[encoded]
    share = canonical(encoder.encode(encoder.align(X), warn=False), encoded, weights)
    # `canonical` gave this share a mean weight of 1, but shares must keep their weights against each other.
    share = replace(share, weight=share.weight * (weights.sum() / len(share)))
    mass, rows = np.sum(ranks.gather((weights.sum(), len(share))), 0)
    share = replace(share, weight=share.weight * (rows / mass))

    run = replace(problem.run, seed=ranks.gather(problem.run.seed)[0], device=device, ranks=ranks)
    held = held_out_share(model.validation_fraction, sum(sizes))
    model._solve(pooled, target, encoder, replace(problem, share=share, held_out_share=held, run=run))


def _witnesses(frame: pd.DataFrame) -> np.ndarray:
    """Rows that show what a sample could miss: each column's ends, a missing cell, and every level or class."""
    rows = []
    for _, column in frame.reset_index(drop=True).items():
        first_rows = column.drop_duplicates().index
        rows += [*first_rows[: MAX_LEVELS + 1]] if len(first_rows) <= MAX_LEVELS + 1 else [column.isna().idxmax()]
        if column.dtype.kind in "fiumM" and column.notna().any():
            rows += [column.idxmin(), column.idxmax()]
    return np.array(rows, dtype=int)
