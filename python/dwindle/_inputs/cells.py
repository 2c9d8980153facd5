"""Single values from any library, turned into Python's own types. This imports no NumPy."""

import math
import numbers
import sys
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from .._errors import InputError, invalid_value

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
WALL_EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)

_NULL_TYPES = frozenset({"NAType", "NaTType", "MaskedConstant"})
# The widest decimals of Arrow and of databases have 38 digits.
_WIDEST_DECIMAL = 1e38


def is_from(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for a library that is never imported unless the caller has done so."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(
        value, tuple([getattr(loaded, name, ()) for name in classes])
    )


def to_builtin(cell: Any) -> Any:
    """Another library's scalar as Python's own int, float, bool or str, and any null as None.

    Any other value is returned as it is.
    """
    if type(cell) is float:
        return None if math.isnan(cell) else cell
    if isinstance(cell, int | str):
        return cell
    if cell is None or type(cell).__name__ in _NULL_TYPES:
        return None
    if is_from(cell, "numpy", "generic", "ndarray"):
        return _from_numpy(cell)
    if isinstance(cell, numbers.Integral):
        return int(cell)
    if isinstance(cell, numbers.Real):
        return _real(cell)
    if is_from(cell, "decimal", "Decimal"):
        value = _real(cell)
        # A whole decimal may be an id, so it becomes an int. A float would round it.
        is_whole = value is not None and abs(value) <= _WIDEST_DECIMAL and cell == int(cell)
        return int(cell) if is_whole else value
    if is_from(cell, "uuid", "UUID"):
        return str(cell)
    if is_from(cell, "pyarrow", "Scalar"):
        return _from_arrow_scalar(cell)
    return cell


def _from_numpy(cell: Any) -> Any:
    import numpy as np

    if isinstance(cell, np.ndarray):
        if cell.ndim:
            return cell
        inner = cell[()]
        if inner is np.ma.masked:
            return None
        return inner if cell.dtype == object else to_builtin(inner)
    match cell.dtype.kind:
        case "b":
            return bool(cell)
        case "i" | "u":
            return int(cell)
        case "f":
            return _real(cell)
        case "m" | "M" if np.isnat(cell):
            return None
    return cell


def _from_arrow_scalar(scalar: Any) -> Any:
    value = from_arrow(scalar)
    if value is not scalar:
        return to_builtin(value)
    if hasattr(scalar.type, "tz"):  # a timestamp beyond the year 9999
        import numpy as np

        return np.datetime64(scalar.value, scalar.type.unit)
    return scalar


def from_arrow(scalar: Any) -> Any:
    """An Arrow scalar as a Python object. One that Python's types cannot hold stays a scalar."""
    try:
        value = scalar.as_py()
    except (OverflowError, ValueError):
        return scalar
    return _with_dicts(value, scalar.type) if isinstance(value, list | dict) else value


def _with_dicts(value: Any, kind: Any) -> Any:
    """A value of an Arrow type, with a dict for each map in it. pyarrow gives lists of pairs."""
    if value is None or not kind.num_fields:
        return value
    if hasattr(kind, "item_type"):
        return {key: _with_dicts(item, kind.item_type) for key, item in value}
    if isinstance(value, dict):
        return {name: _with_dicts(item, kind.field(name).type) for name, item in value.items()}
    inner = getattr(kind, "value_type", None)
    return [_with_dicts(item, inner) for item in value] if inner and inner.num_fields else value


def is_map(cell: object) -> bool:
    """Whether a cell is an Arrow map as `to_pylist` or `to_pandas` leaves it: a list of pairs."""
    return isinstance(cell, list) and all(
        type(pair) is tuple and len(pair) == 2 and isinstance(pair[0], str) for pair in cell
    )


def _real(number: Any) -> float | None:
    """A number as a float, with None for NaN and infinity for one that is too large."""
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
    if value is None or isinstance(value, int | float):
        number = None if value is None else _real(value)
        return math.nan if number is None else number
    if not (isinstance(value, timedelta) or is_from(value, "numpy", "timedelta64")):
        advice = "give numbers, or an array or column of them"
        raise invalid_value(name, cell, f"is not a number; {advice}", row)
    if not in_days:
        raise not_days(name, value, row)
    if is_from(value, "pandas", "Timedelta"):  # its `timedelta` fields may be left at zero
        value = value.to_timedelta64()
    if isinstance(value, timedelta):
        return timedelta.total_seconds(value) / 86_400
    from .numpy_times import ticks_per_day

    return int(value.astype("i8")) / ticks_per_day(value, name, row)


def not_days(name: str, duration: object, row: int | None = None) -> InputError:
    """The error for a duration in an argument whose unit is not known to be days."""
    advice = "give plain numbers in one unit of your choice, such as .total_seconds()"
    return invalid_value(name, duration, f"is a duration; {advice}", row)


def offsets_at(zone: tzinfo, walls: list[int]) -> list[int]:
    """A zone's offset at each wall-clock time, all in microseconds."""
    epoch = WALL_EPOCH.replace(tzinfo=zone)
    offsets = [(epoch + timedelta(0, 0, wall)).utcoffset() for wall in walls]
    if None in offsets:
        raise invalid_value("tz", zone, "has no UTC offset; give an IANA name")
    return [offset // MICROSECOND for offset in offsets if offset is not None]
