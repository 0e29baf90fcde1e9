"""JSON for the labels and settings that users bring. Reading it builds only the types listed here."""

import datetime as dt
import json
import os
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from viashap.settings import Settings
from viashap.tables.zones import zone_name

_MOST_CHARACTERS = 10_000_000  # in one array of text


def encode_json(value: Any) -> str:
    """JSON, with each value that it lacks as an object whose "$" names the type."""
    return json.dumps(_tagged(value), allow_nan=True)


def decode_json(text: str, settings: Mapping[str, type[Settings]]) -> Any:
    readers: dict[str, Callable[[Any], Any]] = {
        "dict": dict,
        "tuple": tuple,
        "array": lambda parts: _array(*parts),
        "decimal": Decimal,
        "bytes": bytes.fromhex,
        "timestamp": lambda parts: pd.Timestamp(parts[0]).tz_convert(parts[1]) if parts[1] else pd.Timestamp(parts[0]),
        "date": dt.date.fromisoformat,
        "time": dt.time.fromisoformat,
        "timedelta": pd.Timedelta,
        "series": lambda parts: pd.Series(list(parts[0]), list(parts[1])),
        "period": lambda parts: pd.Period(*parts),
        "interval": lambda parts: pd.Interval(*parts),
        "settings": lambda parts: settings[parts[0]](**parts[1]),
    }
    return json.loads(text, object_hook=lambda each: readers[each["$"]](each["value"]) if "$" in each else each)


def _tagged(value: Any) -> Any:
    def tag(kind: str, content: Any) -> dict[str, Any]:
        return {"$": kind, "value": content}

    match value:
        case np.datetime64():
            return _tagged(pd.Timestamp(value))
        case np.timedelta64() | dt.timedelta():
            return tag("timedelta", str(pd.Timedelta(value)))
        case np.floating():
            return float(value)
        case np.generic():
            return _tagged(value.item())
        case None | bool() | int() | float() | str():
            return value
        case Settings():
            return tag("settings", [value.name, _tagged(value.get_params(deep=False))])
        case Mapping():
            if all(isinstance(key, str) and key != "$" for key in value):
                return {key: _tagged(item) for key, item in value.items()}
            return tag("dict", [[_tagged(key), _tagged(item)] for key, item in value.items()])
        case tuple():
            return tag("tuple", [_tagged(item) for item in value])
        case np.ndarray():
            return tag("array", [value.dtype.str, [_tagged(item) for item in value.ravel()], list(value.shape)])
        case set() | frozenset():
            return [_tagged(item) for item in sorted(value, key=str)]
        case Decimal():
            return tag("decimal", str(value))
        case bytes():
            return tag("bytes", value.hex())
        case dt.datetime():
            return tag("timestamp", [value.isoformat(), zone_name(value.tzinfo)])
        case dt.date():
            return tag("date", value.isoformat())
        case dt.time():
            return tag("time", value.isoformat())
        case pd.Series() if not isinstance(value.index, pd.RangeIndex):
            return tag("series", [_tagged(value.tolist()), _tagged(value.index)])
        case pd.Period():
            return tag("period", [str(value), value.freqstr])
        case pd.Interval():
            return tag("interval", [_tagged(value.left), _tagged(value.right), value.closed])
        case np.random.RandomState():
            return None
        case os.PathLike():
            return str(value)
    if type(value).__module__ == "torch" and type(value).__name__ == "device":
        return str(value)
    if np.iterable(value):
        return [_tagged(item) for item in value]
    raise TypeError(f"A model file cannot hold {value!r}, of type {type(value).__name__}. Use text or numbers.")


def _array(dtype: str, items: list[Any], shape: list[int]) -> np.ndarray:
    cells = np.fromiter(items, dtype=object)
    kind = np.dtype(dtype).kind
    # Text takes the width that it needs, so that a header cannot ask for any amount of memory.
    if kind == "V" or (kind in "US" and len(cells) * max(map(len, cells), default=0) > _MOST_CHARACTERS):
        raise ValueError(f"an array of type {dtype} is too large")
    return cells.astype(kind if kind in "US" else dtype).reshape(shape)
