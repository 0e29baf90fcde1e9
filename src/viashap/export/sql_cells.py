"""SQL that reads a cell as the encoder does, and finds its bin."""

import re
from functools import cache
from typing import Any

import numpy as np
import sqlglot
from sqlglot import exp

from viashap.notices import InputError
from viashap.review.card_tables import Bin
from viashap.tables.cells import BOOLEAN_TWINS, as_number
from viashap.tables.columns import Category, Column

# Each is written in its own dialect, about a column named cell, and gives NULL for a missing one.
_NUMBER = {
    "duckdb": "NULLIF(CAST(cell AS DOUBLE), CAST('NaN' AS DOUBLE))",
    "postgres": "NULLIF(CAST(cell AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))",
    "sqlite": "CASE WHEN cell GLOB '*[0-9]*' THEN CAST(cell AS REAL) END",  # it would read '' and 'NA' as 0
    "snowflake": "NULLIF(CAST(cell AS DOUBLE), CAST('NaN' AS DOUBLE))",
    "bigquery": "CASE WHEN NOT IS_NAN(CAST(cell AS FLOAT64)) THEN CAST(cell AS FLOAT64) END",
    "spark": "NULLIF(CAST(cell AS DOUBLE), CAST('NaN' AS DOUBLE))",
}
_SECONDS = {
    "duckdb": "EPOCH(cell)",
    "postgres": "CAST(EXTRACT(EPOCH FROM cell) AS DOUBLE PRECISION)",
    "sqlite": "CAST(STRFTIME('%s', cell) AS REAL)",
    "snowflake": "DATE_PART(EPOCH_SECOND, cell)",
    "bigquery": "UNIX_SECONDS(CAST(cell AS TIMESTAMP))",
    "spark": "UNIX_SECONDS(CAST(cell AS TIMESTAMP))",
}
DIALECTS = tuple(_NUMBER)
_WITH_INTERVALS = ("duckdb", "postgres")


def read_cell(column: Column, cell: Any, dialect: str) -> Any:
    """A number, a time's seconds or a level's text."""
    if isinstance(column, Category):
        text = exp.cast(cell, "text")
        # Among levels that are all numbers, NaN is a missing number and not a word.
        are_numbers = all(np.isfinite(np.array([as_number(level) for level in column.levels], float)))
        blanks = map(exp.Literal.string, ["", "nan", "NaN"] if are_numbers else [""])
        return exp.case().when(exp.not_(exp.Trim(this=text.copy()).isin(*blanks)), text)
    if column.is_duration and dialect not in _WITH_INTERVALS:
        raise InputError(
            f"Column {column.name!r} holds durations, which {dialect} has no one type for. Fit on a number of days.",
            column=column.name,
        )
    return _filled((_SECONDS if column.kind == "time" or column.is_duration else _NUMBER)[dialect], cell, dialect)


def read_exposure(cell: Any, dialect: str) -> Any:
    """Python refuses an exposure that is missing or not above 0. A query cannot, so it gives that row NULL."""
    exposure = _filled(_NUMBER[dialect], cell, dialect)
    return exp.case().when(exp.GT(this=exposure.copy(), expression=number(0)), exposure)


def case(column: Column, cell: Any, bins: list[Bin], results: list[Any]) -> Any:
    """The result of the bin that `cell` falls into."""
    tests, otherwise = list[tuple[Any, Any]](), None
    for own, result in zip(bins, results, strict=True):
        is_last = own.has_others or own.high == np.inf
        if own.has_missing and not is_last:
            tests.insert(0, (exp.Is(this=cell.copy(), expression=exp.Null()), result.copy()))
        if is_last:
            otherwise = result
        elif own.levels:
            assert isinstance(column, Category)
            texts = [exp.Literal.string(text) for level in own.levels for text in _spellings(column, level)]
            tests.append((exp.In(this=cell.copy(), expressions=texts), result))
        elif np.isfinite(own.high):
            tests.append((exp.LT(this=cell.copy(), expression=number(own.high)), result))
    return (
        exp.Case(ifs=[exp.If(this=test, true=result) for test, result in tests], default=otherwise)
        if tests
        else otherwise
    )


def number(value: Any) -> Any:
    """With an exponent, since several engines take a number without one for a decimal of limited length."""
    text = repr(abs(float(value))).removesuffix(".0")
    literal = exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def _filled(template: str, cell: Any, dialect: str) -> Any:
    return _parsed(template, dialect).transform(
        lambda node: cell.copy() if isinstance(node, exp.Column) and node.name == "cell" else node
    )


@cache
def _parsed(template: str, dialect: str) -> Any:
    return sqlglot.parse_one(template, read=dialect)


def _spellings(column: Category, level: str) -> list[str]:
    """The texts that an engine may give for a level: a whole number may be held as a float, and a flag as a number."""
    if "\0" in level:
        raise InputError(
            f"The level {level!r} of {column.name!r} holds a character that SQL cannot.", column=column.name
        )
    texts = [level, *filter(None, [BOOLEAN_TWINS.get(level)])]
    texts = [each for text in texts for each in (text, text.lower(), text.upper(), f"{text}.0", f"{text}.00")]
    codes = column.read(np.array(texts, dtype=object))
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", level) and f"{level} 00:00:00" not in column.levels
    same = [text for text, code in zip(texts, codes, strict=True) if code == codes[0]]
    return [*dict.fromkeys(same), *([f"{level} 00:00:00"] if is_date else [])]
