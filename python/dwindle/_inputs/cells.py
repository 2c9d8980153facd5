"""Single values from any library, turned into Python's own types."""

import math
import numbers
import sys
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import refuse

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
WALL_EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
NO_TIME = -(2**63)

_NULL_TYPES = frozenset({"NAType", "NaTType", "MaskedConstant"})


def is_from(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for a library that is never imported unless the caller has done so."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(
        value, tuple(getattr(loaded, name, ()) for name in classes)
    )


def plain(cell: Any) -> Any:
    """None for any null; an int, float, bool or str for what stands for one; else `cell`."""
    if type(cell) is float:
        return cell if cell == cell else None
    if type(cell) is int or type(cell) is str:
        return cell
    if type(cell).__name__ in _NULL_TYPES:
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return None if np.isnat(cell) else cell
    if isinstance(cell, np.ndarray) and cell.ndim == 0:
        inner = cell[()]
        return None if inner is np.ma.masked else inner if cell.dtype == object else plain(inner)
    if isinstance(cell, np.bool_):
        return bool(cell)
    if isinstance(cell, int | str):
        return cell
    if isinstance(cell, numbers.Integral):
        return int(cell)
    if isinstance(cell, numbers.Real) or is_from(cell, "decimal", "Decimal"):
        return _real(cell)
    if is_from(cell, "uuid", "UUID"):
        return str(cell)
    if is_from(cell, "pyarrow", "Scalar"):
        value = from_arrow(cell)
        return cell if value is cell else plain(value)
    return cell


def from_arrow(scalar: Any) -> Any:
    """An Arrow scalar as a Python object, or itself if it is beyond Python's own types."""
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        return scalar


def _real(number: Any) -> float | None:
    try:
        value = float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
    except ValueError:  # a signalling NaN
        return None
    return None if math.isnan(value) else value


def is_null(cell: object) -> bool:
    """Whether a value is any library's null, NaN, or blank text."""
    cell = plain(cell)
    return cell is None or (isinstance(cell, str) and not cell.strip())


def to_float(cell: object, name: str, row: int | None = None, *, in_days: bool = False) -> float:
    """A number as a float, with NaN for a null. With `in_days`, a duration counts too."""
    value = plain(cell)
    if value is None:
        return math.nan
    if isinstance(value, int | float):
        return float(value) if abs(value) <= sys.float_info.max else _real(value) or math.nan
    if isinstance(value, timedelta) and in_days:
        return timedelta.total_seconds(value) / 86_400
    if isinstance(value, timedelta | np.timedelta64):
        return float(to_days(np.asarray(value, "m8"), name, row, allowed=in_days))
    raise refuse(name, cell, "is not a number; give numbers, or an array or column of them", row)


def to_days(
    durations: NDArray[Any], name: str, row: int | None = None, *, allowed: bool
) -> NDArray[np.float64]:
    """A timedelta64 array in days, if the argument is one that takes days."""
    if not allowed:
        advice = "give plain numbers in one unit of your choice, such as .total_seconds()"
        raise refuse(name, durations[()], f"is a duration; {advice}", row)
    unit, count = np.datetime_data(durations.dtype)
    if unit not in _TICKS_PER_DAY:
        raise refuse(name, durations[()], "has no fixed length in days; convert it first", row)
    ticks = np.where(np.isnat(durations), np.nan, durations.astype(np.int64))
    return np.asarray(ticks * count / _TICKS_PER_DAY[unit], np.float64)


_FINE_UNITS = ("s", "ms", "us", "ns", "ps", "fs", "as")
_TICKS_PER_DAY = {"W": 1 / 7, "D": 1, "h": 24, "m": 1440} | {
    unit: 86_400 * 1e3**power for power, unit in enumerate(_FINE_UNITS)
}


def to_ticks(times: NDArray[Any]) -> tuple[NDArray[np.int64], str]:
    """A datetime64 array as int64 in s, ms, us or ns. It is a view if it is in one of them."""
    unit, count = np.datetime_data(times.dtype)
    if count == 1 and unit in ("s", "ms", "us", "ns"):
        return times.astype(f"M8[{unit}]", copy=False).view(np.int64), unit
    coarse = unit in ("Y", "M", "W", "D", "h", "m", "generic")
    target = "s" if coarse else unit if unit in ("s", "ms", "us") else "ns"
    # Far enough out to be refused later, and near enough not to wrap around on the way there.
    limit = (10**11 if coarse else 2**63 - 1) // count
    ticks = np.where(np.isnat(times), NO_TIME, times.astype(np.int64).clip(-limit, limit))
    return ticks.view(times.dtype.newbyteorder("=")).astype(f"M8[{target}]").view(np.int64), target


def wall_micros(value: object) -> int | None:
    """Microseconds since 1970 on a wall clock, for a `date` or a `datetime64`; else None."""
    if isinstance(value, date):
        return (value - WALL_EPOCH.date()) // MICROSECOND
    if isinstance(value, np.datetime64):
        ticks, unit = to_ticks(np.array([value]))
        micros = int(ticks[0]) * 86_400_000_000 // int(_TICKS_PER_DAY[unit])
        return max(-(2**62), min(micros, 2**62))
    return None
