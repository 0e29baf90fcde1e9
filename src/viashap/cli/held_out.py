"""Rows that `--holdout` keeps out of the model, and the scores that `viashap fit` prints."""

import textwrap
import warnings

import numpy as np
import pandas as pd

from viashap.cli.training_data import Examples
from viashap.estimators.tabular import TabularEstimator
from viashap.evaluation.summary import summarise
from viashap.notices import UnseenCellsWarning, warn_user


def split_rows(examples: Examples, share: float, seed: int, by_class: bool) -> tuple[Examples, Examples | None]:
    """The rest, and about `share` of the subjects. Rounding is down in each class, so that training loses none."""
    subject = np.arange(len(examples.y)) if examples.groups is None else pd.factorize(examples.groups)[0]
    first_rows = np.unique(subject, return_index=True)[1]
    order = np.random.default_rng(seed).permutation(len(first_rows))
    labels = examples.y if examples.y.ndim == 1 else examples.y.iloc[:, 1]  # the events of a survival model
    strata = pd.Series(pd.factorize(labels)[0][first_rows[order]] if by_class else np.zeros(len(order)))
    classes = strata.groupby(strata)
    is_held = np.zeros(len(order), dtype=bool)
    is_held[order] = classes.cumcount() < np.floor(classes.transform("size") * share)
    return _split(examples, is_held[subject])


def split_by_time(examples: Examples, share: float, times: np.ndarray) -> tuple[Examples, Examples | None]:
    """The rest, and about `share` of the rows: the latest. Rows of one time stay together."""
    return _split(examples, times > np.nanquantile(times, 1 - share))


def print_validation(model: TabularEstimator) -> None:
    """How the fit judged itself."""
    if model.validation_ is None:
        print("The fit held no rows out, so it has no score.")
    else:
        print(f"Held-out score: {model.validation_}.")
    if model.fidelity_ is not None:
        print(f"{model.fidelity_}.")


def print_score(model: TabularEstimator, rows: Examples, name: str) -> None:
    with warnings.catch_warnings(action="ignore", category=UnseenCellsWarning):  # some of the rows have rare levels
        scores = model.raw_score(rows.X)
    exposure = None if rows.exposure is None else rows.exposure.to_numpy()
    summary = summarise(model.model_.loss, scores, rows.y, exposure, rows.weights)
    print(f"On {len(rows.y):,} {name} rows: {', '.join(summary.measures) or 'no measure is defined'}.")
    if summary.table is not None:
        print(textwrap.indent(summary.table.to_string(index=False), "  "))


def _split(examples: Examples, is_held: np.ndarray) -> tuple[Examples, Examples | None]:
    if is_held.sum() < 2:
        warn_user("There are too few rows to hold any out.")
        return examples, None
    return examples.take(np.flatnonzero(~is_held)), examples.take(np.flatnonzero(is_held))
