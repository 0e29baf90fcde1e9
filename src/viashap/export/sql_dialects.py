"""What differs between SQL engines, beyond the syntax that sqlglot writes for each."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp

from viashap.settings import check_option


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Each template is written in its own dialect, about a column named `cell`."""

    name: str
    # The cell as a double, with NULL for NaN. Text that is no number must be an error, and never 0 or NULL.
    number: str
    is_number: str  # whether the cell's type is one of numbers that may have a fraction
    rounds_text: bool = False  # the text of a double may lack its last digits
    is_padded: str | None = None  # whether its type is CHAR(n), in an engine that drops the padding from its text
    may_pad: bool = False  # the engine pads a CHAR(n) with spaces, and gives a query no way to tell
    seconds: str  # since 1970. A time with no zone is read as if it were in UTC.
    bare_seconds: str | None = None  # in its place for a model that knows no zone, where the two differ
    clock_seconds: str  # since midnight, from text such as 09:30
    has_zone: str
    has_intervals: bool = False
    # The engine copies a subquery's expressions into every place that names them, unless the subquery has an OFFSET.
    inlines_subqueries: bool = False
    expands_variables: bool = False  # it replaces ${name} anywhere in a query, even between quotes
    most_columns: int | None = None  # of one SELECT
    name_bytes: int | None = None  # past which it cuts a name short
    tells_case_apart: bool = False  # in quoted names

    def filled(self, template: str, cell: Any) -> Any:
        def fill(node: Any) -> Any:
            return cell.copy() if isinstance(node, exp.Column) and node.name == "cell" else node

        return _parsed(template, self.name).transform(fill)

    def as_compared(self, name: str) -> bytes:
        """What the engine tells quoted names apart by."""
        return (name if self.tells_case_apart else name.lower()).encode()[: self.name_bytes]


_SPARK_CLOCK = "UNIX_SECONDS(CAST(CONCAT(CAST(CAST({} AS TIMESTAMP_NTZ) AS STRING), 'Z') AS TIMESTAMP))"
_SPARK_HAS_ZONE = "TYPEOF(cell) = 'timestamp'"

_DIALECTS = (
    Dialect(
        name="duckdb",
        number="NULLIF(CAST(cell AS DOUBLE), CAST('NaN' AS DOUBLE))",
        is_number="SPLIT_PART(TYPEOF(cell), '(', 1) IN ('FLOAT', 'DOUBLE', 'DECIMAL')",
        seconds="EPOCH(cell)",
        clock_seconds="EPOCH(CAST(cell AS TIME))",
        has_zone="TYPEOF(cell) = 'TIMESTAMP WITH TIME ZONE'",
        has_intervals=True,
    ),
    Dialect(
        name="postgres",
        number="NULLIF(CAST(cell AS DOUBLE PRECISION), CAST('NaN' AS DOUBLE PRECISION))",
        is_number="JSONB_TYPEOF(TO_JSONB(cell)) = 'number'",  # which also sees through a domain
        is_padded="CAST(PG_TYPEOF(cell) AS TEXT) = 'character'",
        seconds="CAST(EXTRACT(EPOCH FROM cell) AS DOUBLE PRECISION)",
        clock_seconds="CAST(EXTRACT(EPOCH FROM CAST(cell AS TIME)) AS DOUBLE PRECISION)",
        has_zone="CAST(PG_TYPEOF(cell) AS TEXT) = 'timestamp with time zone'",
        has_intervals=True,
        inlines_subqueries=True,
        most_columns=1664,
        name_bytes=63,
        tells_case_apart=True,
    ),
    # SQLite's casts never fail, and a query cannot raise an error. A bad path into JSON does, and quotes the path.
    Dialect(
        name="sqlite",
        number=(
            "CASE WHEN TYPEOF(cell) <> 'text' OR CAST(cell AS REAL) = cell THEN CAST(cell AS REAL) "
            "ELSE JSON_REMOVE('{}', 'This is not a number: ' || cell) END"
        ),
        is_number="TYPEOF(cell) = 'real'",
        rounds_text=True,
        seconds="COALESCE(CAST(STRFTIME('%s', cell) AS REAL), JSON_REMOVE('{}', 'This is not an ISO time: ' || cell))",
        clock_seconds=(
            "COALESCE(CAST(STRFTIME('%s', '1970-01-01 ' || cell) AS REAL), "
            "JSON_REMOVE('{}', 'This is not an ISO time: ' || cell))"
        ),
        has_zone="cell GLOB '*:*[-+Zz]*'",
        inlines_subqueries=True,
        most_columns=2000,
    ),
    Dialect(
        name="snowflake",
        number="NULLIF(CAST(cell AS DOUBLE), CAST('NaN' AS DOUBLE))",
        is_number="TYPEOF(TO_VARIANT(cell)) IN ('INTEGER', 'DECIMAL', 'DOUBLE')",
        seconds="DATE_PART(EPOCH_SECOND, cell)",
        clock_seconds="CAST(DATE_PART(EPOCH_SECOND, CAST('1970-01-01 ' || cell AS TIMESTAMP_NTZ)) AS DOUBLE)",
        has_zone="TYPEOF(TO_VARIANT(cell)) IN ('TIMESTAMP_TZ', 'TIMESTAMP_LTZ')",
        tells_case_apart=True,
    ),
    Dialect(
        name="bigquery",
        number="CASE WHEN NOT IS_NAN(CAST(cell AS FLOAT64)) THEN CAST(cell AS FLOAT64) END",
        is_number="JSON_TYPE(TO_JSON(cell)) = 'number'",
        seconds="UNIX_SECONDS(CAST(cell AS TIMESTAMP))",
        clock_seconds="TIME_DIFF(CAST(SUBSTR(CONCAT(cell, ':00'), 1, 8) AS TIME), TIME '00:00:00', SECOND)",
        has_zone="REGEXP_CONTAINS(CAST(cell AS STRING), ':.*[-+Zz]')",
        most_columns=10_000,
    ),
    # Unless it is in ANSI mode, Spark casts any text to NULL.
    Dialect(
        name="spark",
        number=(
            "NULLIF(COALESCE(CAST(cell AS DOUBLE), "
            "CAST(RAISE_ERROR(CONCAT('This is not a number: ', CAST(cell AS STRING))) AS DOUBLE)), "
            "CAST('NaN' AS DOUBLE))"
        ),
        is_number="TYPEOF(cell) RLIKE '^(float|double|decimal)'",
        may_pad=True,
        seconds=f"IF({_SPARK_HAS_ZONE}, UNIX_SECONDS(CAST(cell AS TIMESTAMP)), {_SPARK_CLOCK.format('cell')})",
        # Spark holds a bare time as a TIMESTAMP on the clock of its session, and hands it to pandas bare again.
        bare_seconds=_SPARK_CLOCK.format("cell"),
        clock_seconds=_SPARK_CLOCK.format("CONCAT('1970-01-01 ', cell)"),
        has_zone=_SPARK_HAS_ZONE,
        expands_variables=True,
    ),
)


def dialect_named(name: Any) -> Dialect:
    known = {dialect.name: dialect for dialect in _DIALECTS}
    name = str(name).lower().replace("postgresql", "postgres")
    check_option(name, tuple(known), "dialect")
    return known[name]


@cache
def _parsed(template: str, dialect: str) -> Any:
    return sqlglot.parse_one(template, read=dialect)
