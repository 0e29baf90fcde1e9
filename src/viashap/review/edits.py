"""Changing what one column does. An edit adds terms to the model, so its values stay exact and its past can be seen."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.isotonic import isotonic_regression

from viashap.explanation.wording import cell_text
from viashap.model.base import POPULATION, Model
from viashap.model.exact import ExactModel
from viashap.notices import InputError, ViaShapWarning, warn_user
from viashap.review.card_tables import Tables, is_scorecard, row_weights
from viashap.review.shapes import Chosen, Probes, one_chosen_output, position_of, with_population
from viashap.tables.cells import FLAGS, as_number, is_missing
from viashap.tables.columns import Category, CellError
from viashap.tables.selection import some
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.pair_tables import PairTables

_DRAWS = 512  # of rows from the population, on which importances are compared


def edited(model: Model, column: Any, monotone: Any, effect: Any, note: Any, output: Any) -> ExactModel:
    model = with_population(model, "edit")
    if (monotone is None) == (effect is None):
        raise InputError("An edit takes either monotone or effect. For both, edit twice.", parameter="monotone")
    if not isinstance(note, str | None):
        raise InputError(f"note must be text, not {note!r}.", parameter="note")
    if monotone is not None and model.loss.is_centred:
        raise InputError(
            "monotone is not supported for multiclass: no class says which way is up.", parameter="monotone"
        )
    probes, chosen = Probes.of(model, position_of(model, column)), one_chosen_output(model, output)
    name, unit = model.encoder.names[probes.position], chosen.sign * model.scale[chosen.number]
    if not unit:
        raise InputError(f"The target {chosen.name!r} was constant in training, so it has no effects to edit.")
    before = probes.effects(model)
    after, order, by_hand = before.copy(), np.zeros(0, int), dict[int, float]()
    if effect is None:
        order, change = _rising_order(probes, monotone)
        order = order[:: chosen.sign]
        after[order, chosen.number] = isotonic_regression(
            before[order, chosen.number], sample_weight=probes.weights[order] + 1e-9
        )
    else:
        by_hand, change = _set_by_hand(probes, effect)
        after[list(by_hand), chosen.number] = np.array(list(by_hand.values())) / unit
    if not np.abs(after).max() < 1e30:
        raise InputError("An effect so large would overflow the model's tables.", parameter="effect")
    change += f" for {chosen.name!r}" * (output is not None)
    if is_scorecard(model):
        terms = _scorecard_terms(probes, chosen, before, after, order, list(by_hand))
        change = f"{change}, in every row."
    else:
        terms, change = _column_terms(probes, _by_row(probes, after - before)), f"{change}, as a mean over the rows."
        message = (
            f"The edit corrects the mean effect of {name!r}. A single row can still differ from it, through the "
            "column's interactions. For a guarantee, edit a model with backbone='scorecard'."
        )
        warn_user(ViaShapWarning(message, column=name))
    moved = probes.weights @ (after - before) / probes.weights.sum()
    record = {
        "column": name,
        "change": change,
        "note": note,
        "first_term": len(model.terms),
        "moved_mean": moved.tolist(),
    }
    new = replace(model, terms=(*model.terms, *terms), edits=(*model.edits, record))
    return replace(new, importances=_importances(model, new))


def breaks_order(model: ExactModel, position: int, direction: int) -> bool:
    """Whether edits have turned a column against the direction that its fit kept."""
    if not direction:
        return False
    terms = model.terms if is_scorecard(model) else model.terms[model.edits[0]["first_term"] :]
    table = Tables.of(replace(model, terms=terms)).columns[position]
    ordered = table[2 if isinstance(model.encoder.columns[position], Category) else 1 :]
    return bool((direction * np.diff(ordered, axis=0) < -1e-6).any())


def _rising_order(probes: Probes, monotone: Any) -> tuple[np.ndarray, str]:
    """The probes along which the effect may not fall, and that in words."""
    column = probes.model.encoder.columns[probes.position]
    if pd.api.types.is_list_like(monotone) and not isinstance(monotone, Mapping | set) and isinstance(column, Category):
        order = [_probe_of(probes, cell, "monotone") for cell in monotone]
        if not 2 <= len(set(order)) == len(order):
            raise InputError("monotone must list at least two levels, each once.", parameter="monotone")
        return np.array(order), f"Made to rise along {', '.join(map(cell_text, monotone))}"
    if not isinstance(monotone, Real) or monotone not in (1, -1):
        raise InputError(f"monotone must be 1 or -1, or a list of levels, not {monotone!r}.", parameter="monotone")
    known = np.flatnonzero(probes.cells > 0 if isinstance(column, Category) else ~np.isnan(probes.cells))
    if isinstance(column, Category):
        levels = [column.levels[int(code) - 1].lower() for code in probes.cells[known]]
        flags = next((each for each in FLAGS if set(levels) <= set(each)), None)
        ranks = np.array([as_number(level) if flags is None else flags.index(level) for level in levels], float)
        if np.isnan(ranks).any():
            raise InputError(
                f"The levels of {column.name!r} have no order that the model knows. List them from the lowest effect "
                f"to the highest, as in monotone=[{some(column.levels)}].",
                column=column.name,
                parameter="monotone",
            )
        known = known[np.argsort(ranks, kind="stable")]
    if len(known) < 1:
        raise InputError(f"Column {column.name!r} had no cells in training.", column=column.name)
    return known[:: 1 if monotone == 1 else -1], f"Made to {'rise' if monotone == 1 else 'fall'} with the column"


def _set_by_hand(probes: Probes, effect: Any) -> tuple[dict[int, float], str]:
    if not isinstance(effect, Mapping | pd.Series) or not len(effect):
        raise InputError(f"effect must map cells to effects, such as {{3: 0.25}}, not {effect!r}.", parameter="effect")
    values: dict[int, float] = {}
    for cell, value in effect.items():
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The effect of {cell!r} must be a finite number, not {value!r}.", parameter="effect")
        if values.setdefault(_probe_of(probes, cell, "effect"), float(value)) != value:
            raise InputError(f"{cell!r} shares its bin with a cell that is given another effect.", parameter="effect")
    return values, "Set to " + ", ".join(f"{value:.4g} at {cell_text(cell)}" for cell, value in effect.items())


def _probe_of(probes: Probes, cell: Any, argument: str) -> int:
    """In a scorecard, any cell stands for its bin."""
    column = probes.model.encoder.columns[probes.position]
    try:
        number = np.nan if is_missing(cell) else column.read(np.array([cell], dtype=object))[0]
    except CellError:
        number = None
    if number is not None:
        found = np.flatnonzero(np.isnan(probes.cells) if np.isnan(number) else probes.cells == number)
        if len(found):
            return int(found[0])
        if is_scorecard(probes.model) and not isinstance(column, Category) and not np.isnan(number):
            return max(0, int(np.count_nonzero(probes.cells <= number)) - 1)
    cells = some(pd.Series(column.write(probes.cells)).map(cell_text).tolist())
    raise InputError(
        f"{argument} names {cell!r}, which is not a cell in the shape of {column.name!r}. Its cells are {cells}.",
        column=column.name,
        parameter=argument,
    )


def _scorecard_terms(
    probes: Probes, chosen: Chosen, before: np.ndarray, after: np.ndarray, order: np.ndarray, by_hand: list[int]
) -> list[Term]:
    """Terms that cancel the column's tables to the last bit, and others that take their place.

    Each pair's table has a mean of 0 along either side, and keeps it. So the column's own table is its whole effect.
    """
    model, position, tables = probes.model, probes.position, Tables.of(probes.model)
    old = tables.columns[position]
    new = np.where(_by_row(probes, after - before) != 0, _by_row(probes, after), old)
    rows = np.array([np.flatnonzero(probes.of_row == probe)[0] for probe in order], int)
    if len(order):  # the old entries and the new are rounded apart
        rising = np.maximum.accumulate(new[rows, chosen.number].astype(np.float32))
        for probe, height in zip(order, rising, strict=True):
            new[probes.of_row == probe, chosen.number] = height
    pairs = {pair: table for pair, table in tables.pairs.items() if position in pair}
    changed = {pair: table.copy() for pair, table in pairs.items()}
    views = [table.swapaxes(0, pair.index(position))[..., chosen.number] for pair, table in changed.items()]
    protected = {edit["column"] for edit in model.edits}
    for pair, view in zip(changed, views, strict=True):
        if model.encoder.names[sum(pair) - position] in protected:
            view[:] = 0  # any other change to it could undo the edit of its other column
    if len(order):
        _hold_order(views, probes, order, rows, np.diff(new[rows, chosen.number]))
    is_set, weights = np.isin(probes.of_row, by_hand), row_weights(model, position)
    for view in views if by_hand else []:
        view[is_set] = 0
        is_free = view.any(1)  # cells that an earlier edit has set stay as they are
        view[is_free] -= weights @ view / max(weights[is_free].sum(), 1e-12)
    cancelled = {pair: -table for pair, table in pairs.items()}
    return [
        *_column_terms(probes, -old),
        *_pair_terms(model, cancelled),
        *_column_terms(probes, new),
        *_pair_terms(model, changed),
    ]


def _hold_order(
    views: list[np.ndarray], probes: Probes, order: np.ndarray, rows: np.ndarray, rises: np.ndarray
) -> None:
    """Shrink the pairs' steps at each edge, until their worst cases together cannot outweigh the column's own rise."""
    steps = [np.diff(view[rows], axis=0) for view in views]
    worst = sum((-step.min(1, initial=0) for step in steps), np.zeros(len(rises)))
    kept = np.where(worst > 0, (0.999 * rises - 1e-6).clip(min=0) / worst.clip(min=1e-30), 1).clip(max=1)
    for view, step in zip(views, steps, strict=True):
        heights = np.vstack([np.zeros(view.shape[1]), (step * kept[:, None]).cumsum(0)])
        heights += np.average(view[rows] - heights, 0, probes.weights[order] + 1e-9)
        for probe, height in zip(order, heights, strict=True):
            view[probes.of_row == probe] = height


def _by_row(probes: Probes, by_probe: np.ndarray) -> np.ndarray:
    return np.where(probes.of_row[:, None] >= 0, by_probe[probes.of_row], 0)


def _column_terms(probes: Probes, table: np.ndarray) -> list[Term]:
    term = Additive(np.array([probes.position]), np.zeros(1, np.int64), table=table.astype(np.float32))
    return [term] if table.any() else []


def _pair_terms(model: ExactModel, pairs: dict[tuple[int, int], np.ndarray]) -> list[Term]:
    if not (pairs := {pair: table for pair, table in pairs.items() if table.any()}):
        return []
    flat = np.concatenate([table.reshape(-1, table.shape[-1]) for table in pairs.values()])
    keys = np.flatnonzero(flat.any(1))
    return [PairTables.of(np.array(list(pairs)), model.grid, keys, flat[keys])]


def _importances(old: ExactModel, new: ExactModel) -> np.ndarray | None:
    """The training rows are gone, so each importance changes as it does on rows drawn from the population."""
    if old.importances is None:
        return None
    count = int(np.clip(2**22 // old.importances.size, 1, _DRAWS))
    x = old.measured_from(POPULATION).draw_references(count, np.random.default_rng(0))
    before, after = (np.abs(each.measured_from_default().value_step(None, False)(x)).mean(0) for each in (old, new))
    return np.where(before > 1e-9, old.importances * after / before.clip(min=1e-9), np.maximum(after, old.importances))
