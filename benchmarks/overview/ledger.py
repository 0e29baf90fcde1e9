"""The records that the page reads, so that it can say where its figures come from."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from benchmarks.pages import provenance
from benchmarks.recording import Records

NAMES = {
    "best": '`Exact(effort="best")`',
    "normal": "`Exact()`, the default",
    "quick": '`Exact(effort="quick")`',
    "scorecard": "`Scorecard()`",
    "exact": "Exact",
    "kan": "KAN",
    "glm": "GLM",
    "xgboost": "XGBoost",
    "catboost": "CatBoost",
}


class NotMeasured(LookupError):
    pass


@dataclass
class Ledger:
    folder: Path
    page: Path
    _cited: list[pd.DataFrame] = field(default_factory=list)

    def peek(self, name: str, /, **wanted: object) -> pd.DataFrame:
        """The records of a file that have the `wanted` fields, of which there may be none."""
        records = Records(self.folder / f"{name}.jsonl", ()).read()
        return pd.DataFrame([each for each in records if all(each.get(key) == wanted[key] for key in wanted)])

    def read(self, name: str, /, **wanted: object) -> pd.DataFrame:
        """As `peek`, for records that a section cannot do without. They count among the sources."""
        if (found := self.peek(name, **wanted)).empty:
            raise NotMeasured(name)
        self._cited.append(found.reindex(columns=["commit", "processor"]))
        return found

    def sources(self) -> list[str]:
        return [provenance(pd.concat(self._cited)) if self._cited else "Not measured yet."]


def ratio(times: float) -> str:
    """Two significant digits, with no exponent."""
    return f"{float(f'{times:.2g}'):,g}"
