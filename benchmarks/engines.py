"""Run a query on a frame in DuckDB, in SQLite, or in a PostgreSQL server that lives for one `with` block."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

Engine = Callable[[pd.DataFrame, str, str], pd.DataFrame]  # of the rows, the name of their table and the query

_POSTGRES_TYPES = {"f": "double precision", "i": "bigint", "b": "boolean", "M": "timestamp", "m": "interval"}


def in_duckdb(rows: pd.DataFrame, table: str, query: str) -> pd.DataFrame:
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as connection:
        connection.register(table, rows)
        return connection.sql(query).df()


def in_sqlite(rows: pd.DataFrame, table: str, query: str) -> pd.DataFrame:
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql(table, connection, index=False)
        return pd.read_sql(query, connection)


def postgres_programs() -> Path | None:
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [shutil.which("initdb")])]
    return Path(found[-1]).resolve().parent if found else None


@contextmanager
def postgres_server(programs: Path) -> Iterator[Engine]:
    """It listens only on a socket in a temporary folder. PostgreSQL will not run as root."""
    import psycopg
    from psycopg.sql import SQL, Identifier

    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def call(program: str, *arguments: str) -> None:
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        def run(rows: pd.DataFrame, table: str, query: str) -> pd.DataFrame:
            kinds = [SQL(_POSTGRES_TYPES.get(kind.kind, "text")) for kind in rows.dtypes]
            columns = SQL(", ").join(Identifier(name) + SQL(" ") + kind for name, kind in zip(rows, kinds, strict=True))
            # A missing float goes in as NaN in odd rows and as NULL in even ones, since tables hold both.
            stays = rows.notna() | (rows.dtypes.eq(float).to_numpy() & (pd.RangeIndex(len(rows)) % 2 == 1)[:, None])
            with psycopg.connect(host=folder, port=5432, user="viashap", dbname="postgres") as connection:
                connection.execute(SQL("CREATE TEMPORARY TABLE {} ({})").format(Identifier(table), columns))
                with connection.cursor().copy(SQL("COPY {} FROM STDIN").format(Identifier(table))) as copy:
                    for row in rows.astype(object).where(stays, None).itertuples(index=False):
                        copy.write_row(row)
                result = connection.execute(query.encode())
                return pd.DataFrame(result.fetchall(), columns=[column.name for column in result.description])

        if user:
            shutil.chown(folder, user)
        call("initdb", "--username", "viashap", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync")
        call("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-c listen_addresses= -k {folder} -p 5432 -F", "start")
        try:
            yield run
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")
