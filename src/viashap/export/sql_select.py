"""A query as named steps, laid out as nested SELECTs. It is a syntax tree, so that users' text stays text."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from viashap.export.sql_dialects import Dialect
from viashap.notices import InputError

_SOURCE = "source"
_DEEPEST_NESTING = 6  # SQLite's parser runs out of stack at about twice this
_LONGEST_CHAIN = 100  # SQLite takes 127 arguments of a function, and it and DuckDB an expression 1,000 deep


class Select:
    """Each step lies in the first SELECT that can see all the steps that it names."""

    def __init__(self, table: Any, dialect: Dialect) -> None:
        self.dialect = dialect
        self._table = _table(table)
        self._steps: dict[str, Any] = {}
        self._depths: dict[str, int] = {}
        self._results: list[tuple[str, Any]] = []

    def source(self, name: str) -> Any:
        """A column of the user's table. It is named with its table, since SQLite takes an unknown name for text."""
        return exp.column(name, _SOURCE, quoted=True)

    def step(self, name: str, value: Any) -> Any:
        """A column that later steps and results can use. A name that is taken keeps the value that it has."""
        if name not in self._steps:
            self._steps[name] = value
            self._depths[name] = 1 + max((self._depths[used] for used in _steps_in(value)), default=0)
        return exp.column(name)

    def result(self, name: str, value: Any) -> None:
        self._results.append((name, value))

    def text(self, value: str) -> Any:
        """A literal. For an engine that would expand a variable in it, it is put together from parts."""
        if "\0" in value:
            raise InputError(f"{value!r} holds a character that SQL cannot.")
        parts = re.split(r"(?<=\$)(?=\{)", value) if self.dialect.expands_variables else [value]
        literals = [exp.Literal.string(part) for part in parts]
        return literals[0] if len(literals) == 1 else exp.Anonymous(this="CONCAT", expressions=literals)

    def sql(self) -> str:
        self._check_result_names()
        source = self._table.as_(_SOURCE, quoted=True)
        named_subqueries = []
        for depth, layer in enumerate(self._layers(), 1):
            select = self._select(layer or [exp.alias_(exp.Literal.number(1), "one")], source)
            if self.dialect.inlines_subqueries:
                select = select.offset(0, copy=False)
            name = f"viashap_step_{depth}"
            if depth % _DEEPEST_NESTING:
                source = select.subquery(name, copy=False)
            else:
                named_subqueries.append((name, select))
                source = exp.table_(name)
        whole = self._select([exp.alias_(value, name, quoted=True) for name, value in self._results], source)
        for name, select in named_subqueries:
            whole = whole.with_(name, select, copy=False)
        self._check_variables(whole)
        return whole.sql(self.dialect.name, copy=False, pretty=True, max_text_width=110)

    def _layers(self) -> list[list[Any]]:
        """The columns of each SELECT, from the innermost. Each holds only the steps that a later one needs."""
        needed = {name for _, value in self._results for name in _steps_in(value)}
        layers = []
        for depth in range(max((self._depths[name] for name in needed), default=1), 0, -1):
            names = [name for name in self._steps if name in needed]
            new = {name for name in names if self._depths[name] == depth}
            layers.append([exp.alias_(self._steps[name], name) if name in new else exp.column(name) for name in names])
            needed = (needed - new).union(*(_steps_in(self._steps[name]) for name in new))
        return layers[::-1]

    def _select(self, columns: list[Any], source: Any) -> Any:
        most = self.dialect.most_columns
        if most is not None and len(columns) > most:
            raise InputError(
                f"The query would need {len(columns):,} columns in one SELECT, and {self.dialect.name} allows "
                f"{most:,}. Fit a scorecard of fewer columns or classes, or serve this one as ONNX."
            )
        return exp.select(*columns, copy=False).from_(source, copy=False)

    def _check_result_names(self) -> None:
        seen: dict[bytes, str] = {}
        for name, _ in self._results:
            key = self.dialect.as_compared(name)
            if key in seen:
                raise InputError(
                    f"The query would have the columns {seen[key]!r} and {name!r}, which {self.dialect.name} cannot "
                    "tell apart. Rename a column."
                )
            seen[key] = name

    def _check_variables(self, query: Any) -> None:
        if not self.dialect.expands_variables:
            return
        for identifier in query.find_all(exp.Identifier):
            if "${" in identifier.name:
                raise InputError(
                    f"{self.dialect.name} would read a variable in the name {identifier.name!r}. Rename it."
                )


def number(value: Any) -> Any:
    """With an exponent, since several engines take a number without one for a decimal of limited length."""
    text = repr(abs(float(value))).removesuffix(".0")
    literal = exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def case(branches: Sequence[tuple[Any, Any]], otherwise: Any = None, of: Any = None) -> Any:
    """The result of the first branch whose test holds, or whose test equals `of`."""
    if not branches:
        return otherwise
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(this=of, ifs=ifs, default=otherwise).copy()


def ratio(numerator: Any, denominator: Any) -> Any:
    """Of two doubles. The denominator must not need brackets."""
    return exp.Div(this=numerator.copy(), expression=denominator.copy(), typed=True)


def total(terms: Sequence[Any]) -> Any:
    def add(group: Sequence[Any]) -> Any:
        return reduce(lambda left, right: exp.Add(this=left, expression=right), group)

    return _in_groups(terms or [number(0)], add)


def greatest(terms: Sequence[Any]) -> Any:
    def largest(group: Sequence[Any]) -> Any:
        return group[0] if len(group) == 1 else exp.Greatest(this=group[0], expressions=group[1:], ignore_nulls=True)

    return _in_groups(terms, largest)


def _in_groups(terms: Sequence[Any], join: Callable[[Sequence[Any]], Any]) -> Any:
    terms = [term.copy() for term in terms]
    if len(terms) <= _LONGEST_CHAIN:
        return join(terms)
    groups = [terms[first : first + _LONGEST_CHAIN] for first in range(0, len(terms), _LONGEST_CHAIN)]
    return _in_groups([exp.Paren(this=join(group)) for group in groups], join)


def _steps_in(value: Any) -> set[str]:
    return {column.name for column in value.find_all(exp.Column) if not column.table}


def _table(table: Any) -> Any:
    parts = table.split(".") if isinstance(table, str) else table
    is_list = isinstance(parts, list | tuple) and 1 <= len(parts) <= 3
    if not is_list or not all(isinstance(part, str) and part for part in parts):
        raise InputError(
            f"table must be a name, such as 'applicants' or 'risk.applicants', or a list of its parts, not {table!r}.",
            parameter="table",
        )
    return exp.table_(*reversed(parts), quoted=True)
