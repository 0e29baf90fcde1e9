"""Changing what one column does. An edit adds terms to the model, so its values stay exact and its past can be seen."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.isotonic import isotonic_regression

from viashap.explanation.columns import natural_order
from viashap.explanation.wording import cell_text
from viashap.model.base import POPULATION, Model
from viashap.model.edit import Edit
from viashap.model.exact import ExactModel, ScorecardModel
from viashap.model.outputs import Chosen
from viashap.notices import InputError, ViaShapWarning, warn_user
from viashap.review.card_tables import Tables
from viashap.review.scorecard_edits import LEAST_WEIGHT, Change, own_effects, scorecard_terms
from viashap.review.shapes import Probes, column_terms, has_bins, is_offset, position_of, with_population
from viashap.review.whole_points import with_whole_points
from viashap.tables.cells import is_missing
from viashap.tables.columns import Category, CellError
from viashap.tables.selection import some
from viashap.terms.base import Term
from viashap.terms.line import LineEnds

_DRAWS = 512  # of rows from the population, on which importances are compared
_DRAWN_VALUES = 2**22  # bounds their memory, for very many columns or classes
_LARGEST_EFFECT = 1e30  # sums of a few larger ones would overflow float32
_ROUNDING = 1e-6  # a fall of less is the rounding of float32 tables
_NEGLIGIBLE = 1e-9  # an importance of less gives no ratio


def edited(model: Model, column: Any, monotone: Any, effect: Any, note: Any, output: Any) -> ExactModel:
    model = with_population(model, "edit")
    _check_request(model, monotone, effect, note)
    probes = Probes.of(model, position_of(model, column))
    name = probes.column.name
    if is_offset(model, probes.position):
        raise InputError(f"Column {name!r} is the offset, which is added as it is and cannot be edited.", column=name)
    chosen = model.outputs.one(output)
    if not model.scale[chosen.number]:
        raise InputError(f"The target {chosen.name!r} was constant in training, so it has no effects to edit.")
    change = _made_monotone(probes, chosen, monotone) if effect is None else _set_by_hand(probes, chosen, effect)

    words = change.words if output is None else f"{change.words} for {chosen.name!r}"
    if isinstance(model, ScorecardModel):
        terms = scorecard_terms(probes, chosen, change)
        words = f"{words}, in every row."
    else:
        terms = column_terms(probes.position, probes.by_row(change.after - change.before))
        words = f"{words}, as a mean over the rows."
        message = (
            f"The edit corrects the mean effect of {name!r}. A single row can still differ from it, through the "
            "column's interactions. For a guarantee, edit a model with backbone='scorecard'."
        )
        warn_user(ViaShapWarning(message, column=name))
    terms += probes.code_terms(change.after - change.before)
    terms += _without_line_ends(model, probes.position)

    moved_mean = np.average(change.after - change.before, 0, probes.weights * ~probes.is_blended)
    edit = Edit(name, words, note, first_term=len(model.terms), moved_mean=tuple(moved_mean.tolist()))
    new = replace(model, terms=(*model.terms, *terms), edits=(*model.edits, edit))
    new = replace(new, importances=_importances(model, new))
    if isinstance(new, ScorecardModel) and new.scaling is not None:
        return with_whole_points(new)  # a card of whole points stays one
    return new


def breaks_order(model: ExactModel, position: int, direction: int) -> bool:
    """Whether edits have turned a column against the direction that its fit kept."""
    if not direction:
        return False
    terms = model.terms if isinstance(model, ScorecardModel) else model.terms[model.edits[0].first_term :]
    tabled = tuple(term for term in terms if not isinstance(term, LineEnds))
    table = Tables.of(replace(model, terms=tabled)).columns[position]
    # Missing stands outside the order, and so does a category's absent level.
    first_in_order = 2 if isinstance(model.encoder.columns[position], Category) else 1
    return bool((direction * np.diff(table[first_in_order:], axis=0) < -_ROUNDING).any())


def _check_request(model: ExactModel, monotone: Any, effect: Any, note: Any) -> None:
    if (monotone is None) == (effect is None):
        raise InputError("An edit takes either monotone or effect. For both, edit twice.", parameter="monotone")
    if not isinstance(note, str | None):
        raise InputError(f"note must be text, not {note!r}.", parameter="note")
    if monotone is not None and model.loss.is_centred:
        raise InputError(
            "monotone is not supported for multiclass: no class says which way is up.", parameter="monotone"
        )


def _made_monotone(probes: Probes, chosen: Chosen, monotone: Any) -> Change:
    """The nearest shape in order, by least squares over the training rows."""
    order, words = _rising_order(probes, monotone)
    order = order[:: chosen.sign]
    model = probes.model
    has_calendar = probes.column.kind == "time" and np.count_nonzero(model.owners == probes.position) > 1
    if has_calendar and isinstance(model, ScorecardModel):
        before = own_effects(probes)
        words = f"{words}, apart from the tables of its calendar"
    else:
        before = probes.effects(model)
    after = before.copy()
    weights = probes.weights[order] + LEAST_WEIGHT
    after[order, chosen.number] = isotonic_regression(before[order, chosen.number], sample_weight=weights)
    return Change(before, after, words, order=tuple(order.tolist()))


def _rising_order(probes: Probes, monotone: Any) -> tuple[np.ndarray, str]:
    """The probes along which the effect may not fall, and that in words."""
    column = probes.column
    is_list = pd.api.types.is_list_like(monotone) and not isinstance(monotone, Mapping | set)
    if is_list and isinstance(column, Category):
        order = [_probe_of(probes, cell, "monotone") for cell in monotone]
        if not 2 <= len(set(order)) == len(order):
            raise InputError("monotone must list at least two levels, each once.", parameter="monotone")
        return np.array(order), f"Made to rise along {', '.join(map(cell_text, monotone))}"
    if not isinstance(monotone, Real) or monotone not in (1, -1):
        raise InputError(f"monotone must be 1 or -1, or a list of levels, not {monotone!r}.", parameter="monotone")

    known = _levels_in_order(probes, column) if isinstance(column, Category) else np.flatnonzero(probes.is_in_range)
    if not len(known):
        raise InputError(f"Column {column.name!r} had no cells in training.", column=column.name)
    if monotone == 1:
        return known, "Made to rise with the column"
    return known[::-1], "Made to fall with the column"


def _levels_in_order(probes: Probes, column: Category) -> np.ndarray:
    known = np.flatnonzero(probes.cells > 0)
    ranks = natural_order([column.levels[int(code) - 1] for code in probes.cells[known]])
    if ranks is None:
        raise InputError(
            f"The levels of {column.name!r} have no order that the model knows. List them from the lowest effect "
            f"to the highest, as in monotone=[{some(column.levels)}].",
            column=column.name,
            parameter="monotone",
        )
    return known[np.argsort(ranks, kind="stable")]


def _set_by_hand(probes: Probes, chosen: Chosen, effect: Any) -> Change:
    if not isinstance(effect, Mapping | pd.Series) or not len(effect):
        raise InputError(f"effect must map cells to effects, such as {{3: 0.25}}, not {effect!r}.", parameter="effect")
    wanted: dict[int, float] = {}
    for cell, value in effect.items():
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The effect of {cell!r} must be a finite number, not {value!r}.", parameter="effect")
        if wanted.setdefault(_probe_of(probes, cell, "effect"), float(value)) != value:
            raise InputError(f"{cell!r} shares its bin with a cell that is given another effect.", parameter="effect")

    model = probes.model
    before = probes.effects(model)
    after = before.copy()
    for probe, value in wanted.items():
        effect_of_output = value / (chosen.sign * model.scale[chosen.number])
        if not abs(effect_of_output) < _LARGEST_EFFECT:
            raise InputError("An effect so large would overflow the model's tables.", parameter="effect")
        if model.loss.is_centred:
            # The classes' effects sum to 0, so the other classes share the opposite change.
            after[probe] -= (effect_of_output - before[probe, chosen.number]) / (model.loss.outputs - 1)
        after[probe, chosen.number] = effect_of_output
    words = "Set to " + ", ".join(f"{value:.4g} at {cell_text(cell)}" for cell, value in effect.items())
    return Change(before, after, words, by_hand=tuple(wanted))


def _probe_of(probes: Probes, cell: Any, argument: str) -> int:
    """The probe of a cell that the user names. In a scorecard, any cell stands for its bin."""
    column = probes.column
    try:
        number = np.nan if is_missing(cell) else column.read(np.array([cell], dtype=object))[0]
    except CellError:
        number = None
    if number is not None:
        is_same = np.isnan(probes.cells) if np.isnan(number) else probes.cells == number
        found = np.flatnonzero(is_same & ~probes.is_blended)
        if len(found):
            return int(found[0])
        if has_bins(probes.model, probes.position) and not np.isnan(number):
            return max(0, int(np.count_nonzero(probes.cells[probes.is_in_range] <= number)) - 1)
    cells = some(pd.Series(column.write(probes.cells[~probes.is_blended])).map(cell_text).tolist())
    raise InputError(
        f"{argument} names {cell!r}, which is not a cell in the shape of {column.name!r}. Its cells are {cells}.",
        column=column.name,
        parameter=argument,
    )


def _without_line_ends(model: ExactModel, position: int) -> list[Term]:
    """Terms that cancel the column's lines, so that past the training range it keeps the effect of the edited end."""
    if any(edit.column == model.encoder.names[position] for edit in model.edits):
        return []  # its first edit has done so
    cancelling: list[Term] = []
    for term in model.terms:
        if isinstance(term, LineEnds) and position in term.columns:
            own = term.columns == position
            cancelling.append(
                LineEnds(term.columns[own], -term.slope_below[own], -term.slope_above[own], term.damping[own])
            )
    return cancelling


def _importances(old: ExactModel, new: ExactModel) -> np.ndarray | None:
    """The training rows are gone, so each importance changes as it does on rows drawn from the population."""
    if old.importances is None:
        return None
    count = int(np.clip(_DRAWN_VALUES // old.importances.size, 1, _DRAWS))
    x = old.measured_from(POPULATION).draw_references(count, np.random.default_rng(0))
    before = np.abs(old.measured_from_default().value_step(None, pairwise=False)(x)).mean(0)
    after = np.abs(new.measured_from_default().value_step(None, pairwise=False)(x)).mean(0)
    in_proportion = old.importances * after / before.clip(min=_NEGLIGIBLE)
    return np.where(before > _NEGLIGIBLE, in_proportion, np.maximum(after, old.importances))
