"""Rows kept back from training, and the score on them."""

import textwrap
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score

from viashap.cli.risk_groups import rate_measures, survival_measures
from viashap.cli.training_data import Examples
from viashap.estimators.tabular import TabularEstimator
from viashap.evaluation.measures import pinball
from viashap.losses.cox import Cox
from viashap.losses.log_link import LogLink
from viashap.losses.quantile import Pinball
from viashap.notices import warn_user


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
    is_held = is_held[subject]
    if is_held.sum() < 2:
        if share:
            warn_user("There are too few rows to hold any out, so there is no score.")
        return examples, None
    return examples.take(np.flatnonzero(~is_held)), examples.take(np.flatnonzero(is_held))


def print_score(model: TabularEstimator, rows: Examples, name: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of rare levels, which some held-out rows always have
        loss = model.model_.loss
        if loss.classes is not None:
            measures, table = _classifier_measures(model, rows), None
        elif isinstance(loss, LogLink):
            measures, table = rate_measures(loss, loss.link(model.raw_score(rows.X)), rows)
        elif isinstance(loss, Cox):
            measures, table = survival_measures(loss, model.raw_score(rows.X), rows)
        else:
            measures, table = _regressor_measures(model, rows), None
    print(f"On {len(rows.y):,} {name} rows: {', '.join(measures)}.")
    if table is not None:
        print(textwrap.indent(table.to_string(index=False), "  "))


def _classifier_measures(model: TabularEstimator, rows: Examples) -> list[str]:
    probabilities, codes = model.predict_proba(rows.X), model.model_.loss.encode(rows.y, len(rows.y))
    accuracy = f"accuracy {np.average(probabilities.argmax(1) == codes, weights=rows.weights):.4f}"
    support = np.bincount(codes, rows.weights)
    present = np.flatnonzero(support)
    if len(present) < 2:
        return [accuracy]
    each = [roc_auc_score(codes == code, probabilities[:, code], sample_weight=rows.weights) for code in present]
    return [f"AUC {np.average(each, weights=support[present]):.4f}", accuracy]


def _regressor_measures(model: TabularEstimator, rows: Examples) -> list[str]:
    predicted, loss = model.raw_score(rows.X), model.model_.loss
    if isinstance(loss, Pinball):
        return [
            f"pinball loss {pinball(loss.q, rows.y, predicted, rows.weights):.4g}",
            f"{np.average(rows.y <= predicted, weights=rows.weights):.1%} at or below the {loss.q:g} quantile",
        ]
    return [
        f"R² {r2_score(rows.y, predicted, sample_weight=rows.weights):.4f}",
        f"mean absolute error {mean_absolute_error(rows.y, predicted, sample_weight=rows.weights):.4g}",
    ]
