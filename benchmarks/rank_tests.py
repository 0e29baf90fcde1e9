"""Friedman's and Nemenyi's tests of several models over several tables (Demšar, 2006)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

LEVEL = 0.05


@dataclass(frozen=True)
class Ranking:
    tables: int
    ranks: pd.Series  # each model's mean rank; 1 is the best
    statistic: float  # Friedman's χ², corrected for ties
    p_value: float
    critical_difference: float  # the least gap in mean rank that Nemenyi's test finds significant
    pair_p_values: pd.DataFrame


def rank(scores: pd.DataFrame) -> Ranking | None:
    """`scores` has a row a table and a column a model, and higher is better.

    Only tables with a score for every model count. None if that leaves under 2 tables or 3 models, or only ties.
    """
    from scikit_posthocs import posthoc_nemenyi_friedman

    scores = scores.dropna()
    tables, models = scores.shape
    if tables < 2 or models < 3 or (scores.nunique(axis=1) == 1).all():
        return None
    friedman = stats.friedmanchisquare(*scores.to_numpy().T)
    critical = stats.studentized_range.ppf(1 - LEVEL, models, np.inf) * np.sqrt(models * (models + 1) / (12 * tables))
    pairs = posthoc_nemenyi_friedman(scores.to_numpy()).set_axis(scores.columns).set_axis(scores.columns, axis=1)
    ranks = scores.rank(axis=1, ascending=False).mean().sort_values()
    return Ranking(tables, ranks, friedman.statistic, friedman.pvalue, critical, pairs)
