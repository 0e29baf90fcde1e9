"""Times of the processor, which other work on the machine changes little."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

TIMED_ROWS = 10_000  # CatBoost prepares its trees in each call, which on fewer rows would be most of its time


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def microseconds_a_row(explain: Callable[[pd.DataFrame], Any], X: pd.DataFrame, rows: int = TIMED_ROWS) -> float:
    """In one call, with the rows repeated as needed."""
    explain(X[:1])
    return round(timed(partial(explain, X.iloc[np.arange(rows) % len(X)]))[1] / rows * 1e6, 2)
