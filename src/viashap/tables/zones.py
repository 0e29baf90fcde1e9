"""The time zone of a column of times."""

import datetime as dt
import zoneinfo
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

Zone = str | int  # a name from the IANA database, or a fixed number of seconds east of UTC

_DAY = 86_400
_QUARTER_HOUR = 900  # clocks change on a multiple of this
_KNOWN_DAYS = np.arange("1900", "2100", dtype="datetime64[D]").astype(np.int64)


def as_tzinfo(zone: Zone) -> dt.tzinfo:
    return zoneinfo.ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(dt.timedelta(seconds=zone))


def zone_name(zone: dt.tzinfo | None) -> str | None:
    """As zoneinfo has it, or pytz, which pandas 2 uses."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def zone_of(times: Sequence[pd.Timestamp]) -> Zone | None:
    """None if the times name none. Text such as "2024-03-01 10:00-05:00" has offsets alone, so a zone must fit them."""
    times = [time for time in times if time.tz is not None]
    if not times:
        return None
    names = {zone_name(time.tz) for time in times}
    if len(names) == 1 and names <= _names():
        return names.pop()
    offsets = Counter(int(time.utcoffset().total_seconds()) for time in times)
    for name in sorted(_names()) if len(offsets) == 2 else []:
        if all(time.tz_convert(as_tzinfo(name)).utcoffset() == time.utcoffset() for time in times):
            return name
    return offsets.most_common(1)[0][0]


def from_local_clock(seconds: np.ndarray, zone: Zone) -> np.ndarray:
    """Seconds since 1970, from what the zone's clock showed. An hour that autumn repeats is its first one."""
    changes, offsets = clock_changes(zone)
    local_changes = changes + np.maximum(offsets[:-1], offsets[1:])
    return seconds - offsets[local_changes.searchsorted(seconds, "right")]


@cache
def clock_changes(zone: Zone | None) -> tuple[np.ndarray, np.ndarray]:
    """The seconds since 1970 at which the clocks change until 2100, and the offset before each and after the last."""
    if not isinstance(zone, str):
        return np.zeros(0), np.array([zone or 0.0], float)

    def offsets(seconds: np.ndarray) -> np.ndarray:
        local = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz="UTC").tz_convert(as_tzinfo(zone))
        return local.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64) - seconds

    days = _KNOWN_DAYS[:-1][np.diff(offsets(_KNOWN_DAYS * _DAY)) != 0]
    moments = np.append(_KNOWN_DAYS[0] * _DAY, days[:, None] * _DAY + np.arange(0, _DAY + 1, _QUARTER_HOUR))
    found = offsets(moments)
    changes = np.flatnonzero(np.diff(found)) + 1
    return moments[changes].astype(float), found[np.append(0, changes)].astype(float)


@cache
def _names() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime"}
