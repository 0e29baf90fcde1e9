"""Reason codes: each row's largest values, as a long table."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from viashap.explanation.attributions import Attributions
from viashap.explanation.columns import feature_cell_text
from viashap.explanation.outputs import Output, each_output, multiplied, one_output
from viashap.explanation.predictions import SCORE, as_prediction, asks_for_prediction, move_text, prediction_unit
from viashap.explanation.wording import factor_text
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
    unit: str = SCORE,
) -> pd.DataFrame:
    check_whole(top, "top")
    check_option(direction, tuple(_STRENGTH), "direction")
    in_prediction = asks_for_prediction(unit)
    batch = explanation.with_row_axis()
    wording = None if labels is None else wording_of(labels, batch.feature_names)
    excluded = select_columns(exclude, batch.feature_names, "exclude")

    outputs = [one_output(batch, output)] if batch.classes else each_output(batch, output)
    if in_prediction:
        outputs = [as_prediction(batch, each) for each in outputs]
    found = pd.concat([_strongest(each, top, direction, excluded) for each in outputs], ignore_index=True)
    found = found.sort_values("row", kind="stable", ignore_index=True)
    rows = found.row.to_numpy()
    features = found.feature.to_numpy()

    references = np.full(len(batch.feature_names), None) if batch.reference_data is None else batch.reference_data
    table = pd.DataFrame({"output": found.output.infer_objects(), "rank": found["rank"]})
    table["feature"] = np.array(batch.feature_names, dtype=object)[features]
    if wording is not None:
        table["reason"] = wording[features]
    # The type is the table's, whichever columns happen to be among the reasons.
    table["value"] = pd.Series(batch.data[rows, features], dtype=batch.data.dtype)
    table["reference"] = pd.Series(references[features], dtype=batch.data.dtype)
    table["contribution"] = found.contribution
    if batch.spread is not None:
        table["spread"] = found.spread
    table["unit"] = prediction_unit(batch) if in_prediction else batch.unit

    if in_prediction:
        table["base"] = found.base
        moves = map(move_text, found.base, found.contribution, table.unit)
        table["text"] = _texts(batch, table, labels, list(moves), colon="")
    elif multiplied(batch):
        table["multiplier"] = np.exp(found.contribution)
        table["text"] = _texts(batch, table, labels, list(map(factor_text, found.contribution)), colon=":")

    if ids is not None:
        passed = _id_columns(ids, len(batch), list(table.columns))
        table = pd.concat([passed.iloc[rows].reset_index(drop=True), table], axis=1)
    table.attrs["measured_from"] = batch.base_name
    if batch.fidelity is not None:
        table.attrs["fidelity"] = str(batch.fidelity)
    return table.set_axis(batch.index[rows])


def wording_of(labels: Mapping[Any, str], names: list[str]) -> np.ndarray:
    """The user's wording for each feature, or else its name."""
    if not isinstance(labels, Mapping):
        raise TypeError(f"labels must map a column to its wording, such as {{'dti': 'Debt ratio'}}, not {labels!r}.")
    given = {str(name): str(text) for name, text in labels.items()}
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"labels names {some(unknown)}, but the columns are {some(names)}.")
    return np.array([given.get(name, name) for name in names], dtype=object)


def _strongest(output: Output, top: int, direction: str, excluded: list[int]) -> pd.DataFrame:
    """A line for each reason, with its row and its feature as positions. A value of 0 or of the wrong sign is none."""
    strength = _STRENGTH[direction](output.values)
    strength[:, excluded] = 0
    ranked = np.argsort(-strength, axis=1, kind="stable")[:, :top]
    rows, ranks = np.nonzero(np.take_along_axis(strength, ranked, 1) > 0)
    features = ranked[rows, ranks]
    return pd.DataFrame(
        {
            "row": rows,
            "rank": ranks + 1,
            "feature": features,
            "output": pd.Series(output.labels[rows], dtype=object),
            "contribution": output.values[rows, features],
            "spread": np.nan if output.spread is None else output.spread[rows, features],
            "base": output.base_values[rows],
        }
    )


def _texts(
    batch: Attributions, table: pd.DataFrame, labels: Mapping[Any, str] | None, endings: list[str], colon: str
) -> pd.Series:
    """Each reason as a phrase, which begins with the user's wording, or else with the feature and its cell."""
    given = {str(name): str(text) for name, text in (labels or {}).items()}
    texts = []
    for name, cell, ending in zip(table.feature, table.value, endings, strict=True):
        subject = given.get(name) or f"{name} = {feature_cell_text(batch, name, cell)}{colon}"
        texts.append(f"{subject} {ending}")
    return pd.Series(texts, dtype="string")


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
