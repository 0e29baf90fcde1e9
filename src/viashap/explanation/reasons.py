"""Reason codes: each row's largest values, as a long table."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from viashap.explanation.attributions import Attributions
from viashap.explanation.outputs import Output, each_output, multiplied, one_output
from viashap.explanation.wording import cell_text, factor_text
from viashap.settings import check_option, check_whole
from viashap.tables.selection import select_columns, some

_STRENGTH = {"both": np.abs, "for": np.positive, "against": np.negative}


def reason_table(
    explanation: Attributions,
    top: int,
    output: Any,
    direction: str,
    labels: Mapping[Any, str] | None,
    ids: Any,
    exclude: Any,
) -> pd.DataFrame:
    check_whole(top, "top")
    check_option(direction, tuple(_STRENGTH), "direction")
    batch = explanation.with_row_axis()
    names = np.array(batch.feature_names, dtype=object)
    wording = None if labels is None else wording_of(labels, batch.feature_names)

    excluded = select_columns(exclude, batch.feature_names, "exclude")
    outputs = [one_output(batch, output)] if batch.classes else each_output(batch, output)
    found = [_strongest(each, top, direction, excluded) for each in outputs]
    rows, ranks, features, contributions, explained, *spread = map(np.concatenate, zip(*found, strict=True))
    references = np.full(len(names), None) if batch.reference_data is None else batch.reference_data
    columns = {
        "output": pd.Series(explained, dtype=object).infer_objects(),
        "rank": ranks + 1,
        "feature": names[features],
        **({} if wording is None else {"reason": wording[features]}),
        # The type is the table's, whichever columns happen to be among the reasons.
        "value": pd.Series(batch.data[rows, features], dtype=batch.data.dtype),
        "reference": pd.Series(references[features], dtype=batch.data.dtype),
        "contribution": contributions,
        **({"spread": spread[0]} if spread else {}),
        "unit": batch.unit,
    }
    if multiplied(batch):
        given = {str(name): str(text) for name, text in (labels or {}).items()}
        reasons = zip(names[features], columns["value"], contributions, strict=True)
        texts = [
            f"{given.get(name) or f'{name} = {cell_text(cell)}:'} {factor_text(log)}" for name, cell, log in reasons
        ]
        columns |= {"multiplier": np.exp(contributions), "text": pd.Series(texts, dtype="string")}
    table = pd.DataFrame(columns)
    if ids is not None:
        passed = _id_columns(ids, len(batch), list(columns))
        table = pd.concat([passed.iloc[rows].reset_index(drop=True), table], axis=1)
    table.attrs["measured_from"] = batch.base_name
    order = np.argsort(rows, kind="stable")
    return table.iloc[order].set_axis(batch.index[rows[order]])


def _strongest(output: Output, top: int, direction: str, excluded: list[int]) -> tuple[np.ndarray, ...]:
    """The row, rank, feature, contribution, output and any spread of each reason.

    A value of 0 or of the wrong sign is no reason.
    """
    strength = _STRENGTH[direction](output.values)
    strength[:, excluded] = 0
    ranked = np.argsort(-strength, axis=1, kind="stable")[:, :top]
    rows, ranks = np.nonzero(np.take_along_axis(strength, ranked, 1) > 0)
    features = ranked[rows, ranks]
    spread = [] if output.spread is None else [output.spread[rows, features]]
    return rows, ranks, features, output.values[rows, features], output.labels[rows], *spread


def wording_of(labels: Mapping[Any, str], names: list[str]) -> np.ndarray:
    if not isinstance(labels, Mapping):
        raise TypeError(f"labels must map a column to its wording, such as {{'dti': 'Debt ratio'}}, not {labels!r}.")
    given = {str(name): str(text) for name, text in labels.items()}
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"labels names {some(unknown)}, but the columns are {some(names)}.")
    return np.array([given.get(name, name) for name in names], dtype=object)


def _id_columns(ids: Any, n_rows: int, taken: list[str]) -> pd.DataFrame:
    native = nw.from_native(ids, pass_through=True, allow_series=True)
    ids = native.to_pandas() if isinstance(native, nw.DataFrame | nw.Series) else ids
    if not isinstance(ids, pd.DataFrame):
        ids = pd.Series(ids).to_frame(getattr(ids, "name", None) or "id")
    if len(ids) != n_rows:
        raise ValueError(f"ids must hold one entry for each of the {n_rows:,} rows, but has {len(ids):,}.")
    if clashing := [name for name in ids.columns if name in taken]:
        raise ValueError(f"ids has a column named {clashing[0]!r}, as the table of reasons does. Rename it.")
    return ids
