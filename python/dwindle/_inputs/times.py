"""Single timestamps and zones. An instant is microseconds since 1970 in UTC."""

import re
import time
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import TYPE_CHECKING, Literal, TypeAlias

from .._errors import InputError, invalid_value
from .._native import TimeSettings
from .cells import EPOCH, MICROSECOND
from .checks import choice, instance

if TYPE_CHECKING:
    import numpy as np

    Timestamp: TypeAlias = datetime | date | np.datetime64 | str | float
else:  # the confidence store starts without NumPy
    Timestamp = datetime | date | str | float

Unit: TypeAlias = Literal["s", "ms", "us", "ns"]
Zone: TypeAlias = str | tzinfo
Moment: TypeAlias = tuple[int, bool]
"""An instant, and whether it was given as `as_of`."""

NO_SETTINGS = TimeSettings()
"""The time settings of a call that takes no `tz` or `unit`."""


def time_settings(
    given_in: Literal["schema", "arguments"],
    unit: Unit | None,
    tz: Zone | None,
    time_format: str | None = None,
) -> TimeSettings:
    choice("unit", unit, (None, "s", "ms", "us", "ns"))
    if time_format is not None:
        instance("time_format", time_format, str)
    zone = None if tz is None else read_zone(tz)
    if type(zone) is timezone:
        return TimeSettings(given_in, unit, zone.utcoffset(None) // MICROSECOND, None, time_format)
    return TimeSettings(given_in, unit, None, zone, time_format)


def read_now(now: Timestamp | None, times: TimeSettings = NO_SETTINGS) -> int:
    """`now`, or the clock's reading if it is None."""
    return time.time_ns() // 1000 if now is None else times.instant(now, "now")


def read_moment(
    now: Timestamp | None, as_of: Timestamp | None, times: TimeSettings = NO_SETTINGS
) -> Moment:
    if as_of is None:
        return read_now(now, times), False
    if now is not None:
        raise InputError("as_of", "stands in for now; give only one of the two")
    return times.instant(as_of, "as_of"), True


def to_datetime(micros: int) -> datetime:
    return EPOCH + timedelta(0, 0, micros)


def read_zone(tz: object) -> tzinfo:
    # A pytz zone gives wrong offsets when it is attached to a datetime, so it is looked up by name.
    pytz_name = getattr(tz, "zone", None) if isinstance(tz, tzinfo) else None
    name = tz if pytz_name is None else pytz_name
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
