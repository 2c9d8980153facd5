"""Timestamps in every accepted form, as microseconds since 1970 in UTC."""

import sys
import time
import warnings
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._config import choice, instance
from .._errors import InputError, NaiveTimeWarning, refuse
from .arguments import borrowable
from .cells import EPOCH, MICROSECOND, NO_TIME, WALL_EPOCH, to_ticks
from .columns import Unwrapped, is_masked, objects, unwrap

Timestamp: TypeAlias = datetime | date | np.datetime64 | str | float
Unit: TypeAlias = Literal["s", "ms", "us", "ns"]
Zone: TypeAlias = str | tzinfo

UNITS = (None, "s", "ms", "us", "ns")


class Clock:
    """Reads the timestamps of one call. Call `warn` after the last, before changing anything."""

    __slots__ = ("reader",)

    def __init__(self, unit: Unit | None = None, tz: Zone | None = None) -> None:
        self.reader = _native.TimeReader(
            unit if unit is None else choice("unit", unit, UNITS),
            tz if tz is None else _offsets(read_zone(tz)),
        )

    def now(self, now: Timestamp | None) -> int:
        """`now`, or the clock's reading if it is None."""
        return time.time_ns() // 1000 if now is None else self.reader.instant(now, "now")

    def instant(self, value: object, name: str) -> int:
        """One timestamp, which must not be null."""
        return self.reader.instant(value, name)

    def column(self, column: Unwrapped | list[Any], name: str) -> _native.TimeColumn:
        """Many timestamps, flattened in C order. Nulls are kept as such."""
        if isinstance(column, list):
            return self.reader.cells(column, name)
        dtype = column.chunks[0].dtype
        if dtype.kind == "M":
            ticks = [to_ticks(_filled(chunk, np.datetime64("NaT"))) for chunk in column.chunks]
            whole = borrowable(Unwrapped([chunk for chunk, _ in ticks]))
            return self.reader.integers(whole, name, ticks[0][1], not column.zoned)
        if dtype.kind in "iu":
            integers = Unwrapped([_filled(_as_int64(chunk), NO_TIME) for chunk in column.chunks])
            return self.reader.integers(borrowable(integers), name, None, False)
        if dtype.kind != "f":
            return self.reader.cells(column.cells(), name)
        if dtype.itemsize < 8 and not np.isnan(borrowable(Unwrapped([column.joined()]))).all():
            problem = f"is {dtype}, whose timestamps are 128 s or more apart"
            raise InputError(name, f"{problem}; keep times as int64, float64 or datetime64")
        return self.reader.reals(borrowable(column), name)

    def warn(self) -> None:
        """Warn, at the caller's own line, if a time of day with no zone was read."""
        if self.reader.naive is None:
            return
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "dwindle":
            level, frame = level + 1, frame.f_back
        problem = f"{self.reader.naive} has a time of day with no zone, which was read as UTC"
        warnings.warn(f"{problem}; give it a zone, or pass tz=", NaiveTimeWarning, level)


def read_now(now: Timestamp | None) -> int:
    """`now`, for a call that reads no other timestamp."""
    clock = Clock()
    micros = clock.now(now)
    clock.warn()
    return micros


def to_datetime(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def age_days(
    created_at: Any, now: Timestamp | None, unit: Unit | None, tz: Zone | None
) -> float | NDArray[np.float32]:
    clock = Clock(unit, tz)
    at = clock.now(now)
    if isinstance(created_at, list | tuple):
        # As objects, so that one item's type is not forced on the others.
        kinds = set(map(type, created_at))
        flat = all(issubclass(kind, str) or not hasattr(kind, "__len__") for kind in kinds)
        created_at = objects(list(created_at)) if flat else created_at
    single = isinstance(created_at, date | str | int | float)
    column = None if single else unwrap(created_at, "created_at")
    ages: float | NDArray[np.float32]
    if column is None or not column.chunks[0].ndim:
        ages = clock.reader.days_between(clock.instant(created_at, "created_at"), at)
    else:
        ages = clock.column(column, "created_at").ages(at)
        ages = ages.reshape(column.chunks[0].shape) if len(column.chunks) == 1 else ages
    clock.warn()
    return ages


def read_zone(tz: object) -> tzinfo:
    # A pytz zone gives wrong offsets when it is attached to a datetime, so it goes by its name.
    name = getattr(tz, "zone", tz) if isinstance(tz, tzinfo) else tz
    name = tz if name is None else name
    if isinstance(name, tzinfo):
        return name
    if instance("tz", name, str, tzinfo) == "UTC":  # needs no zone database
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, TypeError, OSError) as error:
        advice = "give an IANA name such as 'Europe/Paris' (Windows needs tzdata), or a tzinfo"
        raise refuse("tz", tz, f"is not a known zone; {advice}") from error


def _offsets(zone: tzinfo) -> int | Callable[[int], int]:
    if type(zone) is timezone:
        return zone.utcoffset(None) // MICROSECOND

    def offset_at(wall: int) -> int:
        offset = (WALL_EPOCH + timedelta(microseconds=wall)).replace(tzinfo=zone).utcoffset()
        if offset is None:
            raise refuse("tz", zone, "has no UTC offset; give an IANA name")
        return offset // MICROSECOND

    return offset_at


def _filled(array: NDArray[Any], null: Any) -> NDArray[Any]:
    return np.ma.filled(array, null) if is_masked(array) else array


def _as_int64(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "u" and array.dtype.itemsize == 8:
        array = np.minimum(array, np.uint64(2**63 - 1))
    return array.astype(np.int64, copy=False)
