"""`viashap counterfactual`."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from viashap.cli.paths import check_output, load_model
from viashap.cli.training_data import check_cells
from viashap.explanation.wording import unused_name
from viashap.io.header import match_names
from viashap.io.options import FileOptions
from viashap.io.table_file import TableFile
from viashap.io.writer import check_table_name, write_table
from viashap.notices import InputError
from viashap.review.counterfactuals import NoneFoundWarning
from viashap.tables.columns import Category
from viashap.tables.encoder import Encoder


@dataclass(frozen=True)
class Limits:
    """On what may change, as typed."""

    fixed: list[str]
    increasing: list[str]
    decreasing: list[str]
    allow: list[str]

    def arguments(self, encoder: Encoder) -> dict[str, Any]:
        def find(name: str) -> str:
            return encoder.names[match_names([name], encoder.names, "The model")[0]]

        rules = [(find(name), "increase") for name in self.increasing]
        rules += [(find(name), "decrease") for name in self.decreasing]
        allowed: dict[str, Any] = {}
        for entry in self.allow:
            # A name may hold the sign itself.
            name = max((n for n in encoder.names if entry.startswith(f"{n}=")), key=len, default=entry.split("=")[0])
            cells, name = entry[len(name) + 1 :], find(name)
            if cells and isinstance(encoder.columns[encoder.names.index(name)], Category):
                allowed.setdefault(name, []).append(cells)
            elif cells.count("..") == 1:
                rules.append((name, tuple(cells.split(".."))))  # type: ignore[arg-type]
            else:
                raise InputError(f"--allow {entry} must give a range, as in age=18..65 or age=18.., or a level.")
        for name, rule in rules:
            if allowed.setdefault(name, rule) != rule:
                raise InputError(f"{name!r} is given two rules. Give it one direction or one range.")
        return {"fixed": list(map(find, self.fixed)), "allowed": allowed}


def run_counterfactual(
    model_path: Path,
    data: Path,
    output: Path | None,
    ids: list[str],
    options: FileOptions,
    limits: Limits,
    goal: dict[str, Any],
    count: int,
    max_changes: int | None,
) -> None:
    if (goal["at_most"] is None) == (goal["at_least"] is None):
        raise InputError("Give one threshold: either --at-most or --at-least.")
    check_output(output, model_path, data)
    check_table_name(output)
    model = load_model(model_path)
    encoder, tally = model.model_.encoder, dict.fromkeys(("get changes", "need none", "have none that was found"), 0)
    arguments = goal | limits.arguments(encoder)

    def tables(file: TableFile) -> Iterator[pd.DataFrame]:
        shown = list(dict.fromkeys(file.find(ids)))
        for batch in tqdm(file.batches(encoder.columns, shown), unit=" batches", disable=None, delay=1, leave=False):
            check_cells(file, batch.X, encoder.columns)
            with warnings.catch_warnings(action="ignore", category=NoneFoundWarning):  # they are counted below
                X = batch.X.reset_index(drop=True)
                found = model.counterfactual(X, count=count, max_changes=max_changes, **arguments)
            is_changed = found.iloc[:, -1] > 0
            changed, met = found.index[is_changed].nunique(), int((~is_changed).sum())
            for name, rows in zip(tally, (changed, met, len(batch.X) - changed - met), strict=True):
                tally[name] += rows
            found = found[is_changed].rename(columns=dict(zip(found.columns, encoder.names, strict=False)))
            labels = batch.passed[shown] if shown else pd.DataFrame({"row": batch.positions + 1})
            labels = labels.iloc[found.index].rename(columns=lambda name, taken=list(found): unused_name(name, taken))
            yield pd.concat([labels.reset_index(drop=True), found.reset_index(drop=True)], axis=1)

    with TableFile.open(data, encoder.names, options) as file:
        write_table(tables(file), output)
    counts = ", ".join(f"{rows:,} {what}" for what, rows in tally.items())
    print(f"Of {sum(tally.values()):,} rows, {counts}.", file=sys.stderr)
