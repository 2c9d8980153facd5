"""NumPy's times and durations, in any of its units, as integers in one that Rust knows."""

from datetime import date, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import invalid_value

_NOT_A_TIME = -(2**63)
_MICROS_PER_DAY = 86_400_000_000
_FAR = 2**62
_FINE_UNITS = ("s", "ms", "us", "ns", "ps", "fs", "as")
_TICKS_PER_DAY = {"W": 1 / 7, "D": 1, "h": 24, "m": 1440} | {
    unit: 86_400 * 1e3**power for power, unit in enumerate(_FINE_UNITS)
}


def ticks_per_day(durations: Any, name: str, row: int | None = None) -> float:
    """How many of a timedelta64's units make a day. `durations` is one value or an array."""
    unit, count = np.datetime_data(durations.dtype)
    if unit not in _TICKS_PER_DAY:
        raise invalid_value(name, durations, "has no fixed length in days; convert it first", row)
    return _TICKS_PER_DAY[unit] / count


def to_ticks(times: NDArray[Any]) -> tuple[NDArray[np.int64], str]:
    """A datetime64 array as int64 in D, s, ms, us or ns. It is a view if it is in one of them."""
    unit, count = np.datetime_data(times.dtype)
    if count == 1 and unit in ("D", "s", "ms", "us", "ns"):
        return as_integers(times), unit
    coarse = unit in ("Y", "M", "W", "D", "h", "m", "generic")
    if coarse:
        target = "s"
    elif unit in ("s", "ms", "us"):
        target = unit
    else:
        target = "ns"
    # Clip huge values so that the conversion cannot overflow. They stay large enough to be refused.
    limit = (10**11 if coarse else 2**63 - 1) // count
    ticks = np.where(np.isnat(times), _NOT_A_TIME, times.astype(np.int64).clip(-limit, limit))
    return ticks.view(times.dtype.newbyteorder("=")).astype(f"M8[{target}]").view(np.int64), target


def as_integers(times: NDArray[Any]) -> NDArray[np.int64]:
    """A view of a datetime64 or timedelta64 array, in its own byte order."""
    return times.view(f"{times.dtype.byteorder}i8")


def wall_clock(value: Any) -> tuple[int, str] | None:
    """Read a `date`, a `datetime64`, or a pandas `Timestamp` beyond the years of `datetime`.

    Returns microseconds since 1970 and the kind for `Column.as_times`, or None for another type.
    """
    kind = "datetime64"
    if isinstance(value, datetime) and hasattr(value, "to_datetime64"):
        kind = "frame" if value.tzinfo is None else "zoned"
        value = value.to_datetime64()
    if isinstance(value, date):
        return (date.toordinal(value) - date(1970, 1, 1).toordinal()) * _MICROS_PER_DAY, "date"
    if not isinstance(value, np.datetime64):
        return None
    (ticks,), unit = to_ticks(np.array([value]))
    if ticks == _NOT_A_TIME + 1 and unit != "ns":  # DuckDB's minus infinity, which means "never"
        return _NOT_A_TIME + 1, kind
    micros = int(ticks) * _MICROS_PER_DAY // int(_TICKS_PER_DAY[unit])
    return max(-_FAR, min(micros, _FAR)), "date" if unit == "D" else kind
