"""Single values from any library, turned into Python's own types."""

import math
import numbers
import sys
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
WALL_EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
NO_TIME = -(2**63)

_MICROS_PER_DAY = 86_400_000_000
_FAR = 2**62
_NULL_TYPES = frozenset({"NAType", "NaTType", "MaskedConstant"})


def is_from(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for a library that is never imported unless the caller has done so."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(
        value, tuple(getattr(loaded, name, ()) for name in classes)
    )


def to_builtin(cell: Any) -> Any:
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
        return (
            None if inner is np.ma.masked else inner if cell.dtype == object else to_builtin(inner)
        )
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
        if value is cell and hasattr(cell.type, "tz"):  # a timestamp beyond the year 9999
            return np.datetime64(cell.value, cell.type.unit)
        return cell if value is cell else to_builtin(value)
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


def to_float(cell: object, name: str, row: int | None = None, *, in_days: bool = False) -> float:
    """A number as a float, with NaN for a null. With `in_days`, a duration counts too."""
    value = to_builtin(cell)
    if value is None:
        return math.nan
    if isinstance(value, int | float):
        return float(value) if abs(value) <= sys.float_info.max else _real(value) or math.nan
    if not isinstance(value, timedelta | np.timedelta64):
        advice = "give numbers, or an array or column of them"
        raise invalid_value(name, cell, f"is not a number; {advice}", row)
    if not in_days:
        raise not_days(name, value, row)
    if is_from(value, "pandas", "Timedelta"):  # its `timedelta` fields may be left at zero
        value = value.to_timedelta64()  # type: ignore[union-attr]
    if isinstance(value, timedelta):
        return timedelta.total_seconds(value) / 86_400
    return int(value.astype(np.int64)) / ticks_per_day(value, name, row)


def not_days(name: str, duration: object, row: int | None = None) -> InputError:
    advice = "give plain numbers in one unit of your choice, such as .total_seconds()"
    return invalid_value(name, duration, f"is a duration; {advice}", row)


def ticks_per_day(durations: Any, name: str, row: int | None = None) -> float:
    """For a timedelta64, or an array of them."""
    unit, count = np.datetime_data(durations.dtype)
    if unit not in _TICKS_PER_DAY:
        raise invalid_value(name, durations, "has no fixed length in days; convert it first", row)
    return _TICKS_PER_DAY[unit] / count


_FINE_UNITS = ("s", "ms", "us", "ns", "ps", "fs", "as")
_TICKS_PER_DAY = {"W": 1 / 7, "D": 1, "h": 24, "m": 1440} | {
    unit: 86_400 * 1e3**power for power, unit in enumerate(_FINE_UNITS)
}


def to_ticks(times: NDArray[Any]) -> tuple[NDArray[np.int64], str]:
    """A datetime64 array as int64 in D, s, ms, us or ns. It is a view if it is in one of them."""
    unit, count = np.datetime_data(times.dtype)
    if count == 1 and unit in ("D", "s", "ms", "us", "ns"):
        return as_integers(times), unit
    coarse = unit in ("Y", "M", "W", "D", "h", "m", "generic")
    target = "s" if coarse else unit if unit in ("s", "ms", "us") else "ns"
    # Far enough out to be refused later, and near enough not to wrap around on the way there.
    limit = (10**11 if coarse else 2**63 - 1) // count
    ticks = np.where(np.isnat(times), NO_TIME, times.astype(np.int64).clip(-limit, limit))
    return ticks.view(times.dtype.newbyteorder("=")).astype(f"M8[{target}]").view(np.int64), target


def as_integers(times: NDArray[Any]) -> NDArray[np.int64]:
    """A view of a datetime64 or timedelta64 array, in its own byte order."""
    return times.view(f"{times.dtype.byteorder}i8")


def wall_micros(value: Any) -> int | None:
    """Microseconds since 1970 for a `date`, a `datetime64` or a pandas `Timestamp`; else None."""
    if is_from(value, "pandas", "Timestamp"):
        value = value.to_datetime64()
    if isinstance(value, date):
        return (date.toordinal(value) - WALL_EPOCH.toordinal()) * _MICROS_PER_DAY
    if isinstance(value, np.datetime64):
        (ticks,), unit = to_ticks(np.array([value]))
        micros = int(ticks) * _MICROS_PER_DAY // int(_TICKS_PER_DAY[unit])
        return (
            NO_TIME + 1 if ticks == NO_TIME + 1 and unit != "ns" else max(-_FAR, min(micros, _FAR))
        )
    return None


def offsets_at(zone: tzinfo, walls: list[int]) -> list[int]:
    """A zone's offset at each wall-clock time, all in microseconds."""
    epoch = WALL_EPOCH.replace(tzinfo=zone)
    offsets = [(epoch + timedelta(0, 0, wall)).utcoffset() for wall in walls]
    if None in offsets:
        raise invalid_value("tz", zone, "has no UTC offset; give an IANA name")
    return [offset // MICROSECOND for offset in offsets if offset is not None]
