"""Timestamps in every accepted form, as microseconds since 1970 in UTC."""

import re
import time
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import NaiveTimeWarning, invalid_value, warn
from .._native import TimeParser, days_between
from .cells import EPOCH, MICROSECOND
from .checks import choice, instance
from .columns import to_column

Timestamp: TypeAlias = datetime | date | np.datetime64 | str | float
Unit: TypeAlias = Literal["s", "ms", "us", "ns"]
Zone: TypeAlias = str | tzinfo

UNITS = (None, "s", "ms", "us", "ns")


class TimeSettings(NamedTuple):
    """The arguments of a `TimeParser`."""

    unit: Unit | None
    offset: int | None
    zone: tzinfo | None


def time_settings(unit: Unit | None, tz: Zone | None) -> TimeSettings:
    unit = unit if unit is None else choice("unit", unit, UNITS)
    zone = None if tz is None else read_zone(tz)
    if type(zone) is timezone:
        return TimeSettings(unit, zone.utcoffset(None) // MICROSECOND, None)
    return TimeSettings(unit, None, zone)


def parse_now(times: TimeParser, now: Timestamp | None) -> int:
    """`now`, or the clock's reading if it is None."""
    return time.time_ns() // 1000 if now is None else times.instant(now, "now")


def warn_if_naive(times: TimeParser) -> None:
    """Call this after a call's last timestamp, and before it changes anything."""
    if (name := times.naive) is not None:
        problem = f"{name} has a time of day with no zone, which was read as UTC"
        advice = "give it one, as datetime.now(UTC) does, or give tz= to the Schema or to age_days"
        warn(f"{problem}; {advice}", NaiveTimeWarning)


def read_now(now: Timestamp | None) -> int:
    """`now`, for a call that reads no other timestamp."""
    times = TimeParser()
    micros = parse_now(times, now)
    warn_if_naive(times)
    return micros


def to_datetime(micros: int) -> datetime:
    return EPOCH + timedelta(0, 0, micros)


def age_days(
    created_at: Any, now: Timestamp | None, unit: Unit | None, tz: Zone | None
) -> float | NDArray[np.float32]:
    times = TimeParser(*time_settings(unit, tz))
    at = parse_now(times, now)
    single = isinstance(created_at, date | str | int | float)
    column = None if single else to_column(created_at, "created_at", as_cells=True)
    ages: float | NDArray[np.float32]
    if column is None or not column.shape:
        ages = days_between(times.instant(created_at, "created_at"), at)
    else:
        ages = times.ages(column, at)
    warn_if_naive(times)
    return ages


def read_zone(tz: object) -> tzinfo:
    # A pytz zone gives wrong offsets when it is attached to a datetime, so it goes by its name.
    name = getattr(tz, "zone", tz) if isinstance(tz, tzinfo) else tz
    name = tz if name is None else name
    if isinstance(name, tzinfo):
        return name
    if instance("tz", name, str, tzinfo) == "UTC":  # needs no zone database
        return UTC
    if re.fullmatch(r"[+-]([01]\d|2[0-3])(:[0-5]\d){1,2}", str(name)):
        return datetime.fromisoformat(f"2000-01-01T00:00{name}").tzinfo or UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(str(name))
    except (KeyError, ValueError, TypeError, OSError) as error:
        advice = "give an IANA name such as 'Europe/Paris' (Windows needs tzdata), or a tzinfo"
        raise invalid_value("tz", tz, f"is not a known zone; {advice}") from error


def zone_name(tz: Zone) -> str | None:
    """A zone's IANA name or its fixed offset, if it has either."""
    zone = read_zone(tz)
    name = getattr(zone, "key", None)
    if isinstance(name, str) or (offset := zone.utcoffset(None)) is None:
        return name
    return timezone(offset).tzname(None).removeprefix("UTC") or "UTC"
