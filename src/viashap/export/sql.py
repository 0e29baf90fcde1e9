"""A scorecard as one SELECT. It is built as a syntax tree, so that names and levels stay text in every dialect."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from viashap.export.sql_cells import DIALECTS, case, number, read_cell, read_exposure
from viashap.losses.log_link import LogLink
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.review.card_tables import Tables
from viashap.settings import check_option, check_positive
from viashap.settings.losses import no_exposure

_POSTGRES_NAME_BYTES = 63


def query(model: ExactModel, table: Any, dialect: str, ids: Any, exposure: Any) -> str:
    """The innermost SELECT reads the cells, the next looks up each table's entry, and the outermost adds those up."""
    dialect = {"postgresql": "postgres"}.get(name := str(dialect).lower(), name)
    check_option(dialect, DIALECTS, "dialect")
    ids = [str(each) for each in (ids if pd.api.types.is_list_like(ids) else [] if ids is None else [ids])]
    tables, columns, outputs = _as_values(model), model.encoder.columns, model.loss.output_names
    kept = [f"id_{number}" for number in range(len(ids))]
    cells = dict(zip(kept, (_column(name, "source") for name in ids), strict=True))
    entries: dict[str, Any] = {name: _column(name) for name in kept}
    results = [(name, _column(own)) for name, own in zip(ids, kept, strict=True)]

    def look_up(positions: Sequence[int], heights: np.ndarray, whole: np.ndarray) -> Any:
        if not positions:
            return number(heights)
        position, bins = positions[0], tables.bins(positions[0], whole)
        name, rest = f"cell_{position}", positions[1:]
        cells[name] = read_cell(columns[position], _column(columns[position].name, "source"), dialect)
        inner = [look_up(rest, heights[own.rows[0]], heights[own.rows[0]]) for own in bins]
        return case(columns[position], _column(name), bins, inner)

    for output, label in enumerate(outputs):
        parts: list[list[str]] = [[] for _ in columns]
        for positions, own in tables.with_points():
            name = "_".join(map(str, ["table", *positions, "of", output]))
            entries[name] = exp.cast(look_up(positions, own[..., output], own[..., output]), "double")
            for position in positions:
                parts[position].append(name)
        suffix = f"_{label}" * (len(outputs) > 1)
        score = _total([name for own in parts for name in own], model.base[output])
        results.append((f"score{suffix}", score))
        if (at_risk := _exposure(model, exposure, dialect)) is not None:  # a log link has one output
            cells["exposure"], entries["exposure"] = at_risk, _column("exposure")
            results.append(("prediction", exp.Mul(this=exp.Exp(this=score.copy()), expression=_column("exposure"))))
        results += [(f"value{suffix}_{column.name}", _total(own)) for column, own in zip(columns, parts, strict=True)]
    _check_names([name for name, _ in results], dialect)
    source = _table(table).as_("source", quoted=True)
    for name, layer in ("cells", cells), ("entries", entries):
        select = _select(list(layer.items()) or [("one", exp.Literal.number(1))], source)
        # PostgreSQL would otherwise copy each inner expression into every place that names it.
        source = (select.offset(0, copy=False) if dialect == "postgres" else select).subquery(name, copy=False)
    return _select(results, source).sql(dialect, copy=False, pretty=True, max_text_width=110)


def _exposure(model: ExactModel, given: Any, dialect: str) -> Any:
    """What the rate is multiplied by: a column of the source, or one number. None if there is no exposure."""
    if not isinstance(model.loss, LogLink):
        if given is not None:
            raise no_exposure()
        return None
    if isinstance(given := model.loss.exposure_name if given is None else given, str):
        return read_exposure(_column(given, "source"), dialect)
    if pd.api.types.is_list_like(given):
        raise InputError("exposure must be the name of a column of the table, or one number.", parameter="exposure")
    return None if given is None else number(check_positive(given, "exposure"))


def _as_values(model: ExactModel) -> Tables:
    """Tables such that a column's Shapley value is its own entry, plus that of each of its pairs."""
    tables, rows = Tables.of(model), model.encode(model.reference_numbers).astype(int)
    if model.is_on_population:
        assert model.population is not None
        each = [model.population.column(position) for position in range(rows.shape[1])]
    else:
        each = [(places, np.ones(len(rows))) for places in rows.T]
    chances = [
        np.bincount(places.astype(int), weights, size) / weights.sum()
        for (places, weights), size in zip(each, model.grid.sizes, strict=True)
    ]
    # Sums in one order, so that the rows of one bin stay equal to the last bit.
    columns = [
        own - (own * chance[:, None]).sum(0) if own.any() else own
        for own, chance in zip(tables.columns, chances, strict=True)
    ]
    pairs = {}
    for (a, b), both in tables.pairs.items():
        first, second = (both * chances[b][:, None]).sum(1), (both * chances[a][:, None, None]).sum(0)
        neither = chances[a] @ first if model.is_on_population else both[rows[:, a], rows[:, b]].mean(0)
        columns[a], columns[b] = columns[a] + (first - neither), columns[b] + (second - neither)
        pairs[a, b] = (both - first[:, None] - second + neither) / 2 * model.scale
    return Tables(model, [own * model.scale for own in columns], pairs)


def _column(name: str, table: str | None = None) -> Any:
    # Named with its table, since SQLite takes an unknown name in quotes for text.
    return exp.column(name, table, quoted=table is not None)


def _table(table: Any) -> Any:
    parts = table.split(".") if isinstance(table, str) else table
    if (
        not isinstance(parts, list | tuple)
        or not 1 <= len(parts) <= 3
        or not all(isinstance(p, str) and p for p in parts)
    ):
        raise InputError(
            f"table must be a name, such as 'applicants' or 'risk.applicants', or a list of its parts, not {table!r}.",
            parameter="table",
        )
    return exp.table_(*reversed(parts), quoted=True)


def _total(names: list[str], start: float | None = None) -> Any:
    terms = [*([] if start is None else [number(start)]), *map(_column, names)]
    total = reduce(lambda left, right: exp.Add(this=left, expression=right), terms or [number(0)])
    return total if names else exp.cast(total, "double")


def _select(named: list[tuple[str, Any]], source: Any) -> Any:
    is_outermost = getattr(source, "alias", None) == "entries"
    aliases = [exp.alias_(value, name, quoted=is_outermost, copy=False) for name, value in named]
    return exp.select(*aliases, copy=False).from_(source, copy=False)


def _check_names(names: list[str], dialect: str) -> None:
    seen: dict[Any, int] = {}
    for position, name in enumerate(names):
        if (first := seen.setdefault(_as_compared(name, dialect), position)) != position:
            raise InputError(
                f"The query would have the columns {names[first]!r} and {name!r}, which {dialect} cannot tell apart. "
                "Rename a column."
            )


def _as_compared(name: str, dialect: str) -> str | bytes:
    """What an engine tells quoted names apart by."""
    if dialect == "postgres":
        return name.encode()[:_POSTGRES_NAME_BYTES]
    return name if dialect == "snowflake" else name.lower()
