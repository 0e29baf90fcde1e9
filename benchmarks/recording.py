"""Measurements as JSON lines under `benchmarks/records`, so that a run can stop and resume."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.machine import stamp

RECORDS = Path(__file__).parent / "records"


class Records:
    """One file of records. A record is identified by its fields named in `key`.

    Each also holds the `commit`, `processor` and library `versions` that it was measured with.
    """

    def __init__(self, path: Path, key: tuple[str, ...]) -> None:
        self.path = path
        self.key = key
        self._stamp = stamp()

    def read(self) -> list[dict[str, Any]]:
        if not self.path.exists():
            return []
        return [json.loads(line) for line in self.path.read_text(encoding="utf-8").splitlines()]

    def figures(self) -> pd.DataFrame:
        """The records without their stamps."""
        return pd.DataFrame(self.read()).drop(columns=list(self._stamp), errors="ignore")

    def has(self, **identity: Any) -> bool:
        return any(all(record[field] == identity[field] for field in self.key) for record in self.read())

    def discard(self, **identity: Any) -> None:
        """Make way for a new measurement: only the current figure is kept."""
        self.rewrite(record for record in self.read() if any(record[field] != identity[field] for field in self.key))

    def replace(self, records: Iterable[dict[str, Any]], **identity: Any) -> None:
        """Put `records` in place of those of `identity`, but only once all of them have been measured."""
        measured = list(records)
        self.discard(**identity)
        for record in measured:
            self.add(**identity, **record)

    def rewrite(self, records: Iterable[dict[str, Any]]) -> None:
        """Make `records`, as they are, the whole of the file."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")

    def add(self, **record: Any) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record | self._stamp | record) + "\n")
        print(json.dumps(record), flush=True)
