"""A scorecard as one query: its scores and values, and then the decisions that follow from them."""

import math
from typing import Any

import pandas as pd
from sqlglot import exp

from viashap.export.points import default_card
from viashap.export.sql_cells import read_exposure
from viashap.export.sql_dialects import dialect_named
from viashap.export.sql_reasons import Reasons, write_reasons
from viashap.export.sql_select import Select, case, greatest, number, ratio, total
from viashap.export.sql_values import write_values
from viashap.losses.exposure import no_exposure
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.review.card import Card
from viashap.settings import check_positive

_LARGEST_EXPONENT = 700  # PostgreSQL's EXP raises an error where its result is too small or too large for a double


def query(
    model: ExactModel,
    table: Any,
    dialect: str,
    ids: Any = None,
    exposure: Any = None,
    card: Any = None,
    **reasons: Any,
) -> str:
    """`reasons` are the arguments of `Explanation.reasons`."""
    select = Select(table, dialect_named(dialect))
    for position, name in enumerate(_as_names(ids)):
        select.result(name, select.step(f"id_{position}", select.source(name)))

    values = write_values(select, model)
    at_risk = _exposure(select, model, exposure)
    scores = []
    for output, label in enumerate(model.loss.output_names):
        suffix = f"_{label}" if model.loss.outputs > 1 else ""
        terms = [exp.cast(number(model.base[output]), "double"), *values[output].values()]
        scores.append(select.step(f"score_{output}", total(terms)))
        select.result(f"score{suffix}", scores[-1])
        if at_risk is not None:
            select.result("prediction", _exp(scores[-1]) * at_risk)
        elif model.loss.bounds is not None:
            select.result(f"prediction{suffix}", _clipped(scores[-1], *model.loss.bounds[:, output]))
        for position, name in enumerate(model.encoder.names):
            select.result(f"value{suffix}_{name}", values[output].get(position, exp.cast(number(0), "double")))

    if model.loss.classes is not None:
        _write_probabilities(select, model, scores)
    if (card := _checked_card(model, card)) is not None:
        points = number(card.offset) + number(card.factor) * scores[0]
        select.result("points", exp.cast(exp.Round(this=points), "bigint") if card.is_whole else points)
    write_reasons(select, model, values, Reasons(**reasons))
    return select.sql()


def _as_names(ids: Any) -> list[str]:
    if ids is None:
        return []
    return [str(name) for name in ids] if pd.api.types.is_list_like(ids) else [str(ids)]


def _exposure(select: Select, model: ExactModel, given: Any) -> Any:
    """What the rate is multiplied by: a column of the source, or one number. None if there is no exposure."""
    if not model.loss.has_log_link:
        if given is not None:
            raise no_exposure()
        return None
    exposure = model.loss.exposure_name if given is None else given
    if exposure is None:
        return None
    if isinstance(exposure, str):
        return read_exposure(select, exposure)
    if pd.api.types.is_list_like(exposure):
        raise InputError("exposure must be the name of a column of the table, or one number.", parameter="exposure")
    return number(check_positive(exposure, "exposure"))


def _write_probabilities(select: Select, model: ExactModel, scores: list[Any]) -> None:
    if len(scores) == 1:
        select.result("probability", ratio(number(1), exp.paren(number(1) + _exp(-scores[0]))))
        return
    # The softmax is taken from the greatest score, so that no class's odds are cut short by `_exp`.
    highest = select.step("highest_score", greatest(scores))
    odds = [select.step(f"odds_{output}", _exp(score - highest)) for output, score in enumerate(scores)]
    all_odds = select.step("all_odds", total(odds))
    for label, own in zip(model.loss.output_names, odds, strict=True):
        select.result(f"probability_{label}", ratio(own, all_odds))


def _checked_card(model: ExactModel, card: Any) -> Card | None:
    if card is None:
        return default_card(model)
    if not isinstance(card, Card) or model.loss.outputs > 1:
        message = "card must be what this model's scorecard() returns, and the model must have one score."
        raise InputError(message, parameter="card")
    return card


def _exp(exponent: Any) -> Any:
    return exp.Exp(this=_clipped(exponent, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def _clipped(value: Any, least: float, most: float) -> Any:
    """A bound may be infinite. Unlike GREATEST in some engines, this keeps a NULL."""
    branches = [(value < number(least), number(least))] if math.isfinite(least) else []
    if math.isfinite(most):
        branches.append((value > number(most), number(most)))
    return case(branches, value.copy())
