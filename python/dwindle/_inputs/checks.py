"""Checks for single values: settings, counts, text and paths."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from .._errors import invalid_value
from .cells import to_builtin, to_float

MAX_COUNT = 2**32 - 1
FLOAT32_MAX = 3.4028235e38
FLOAT32_TINY = 1.4e-45

T = TypeVar("T")


def number(
    name: str, value: object, low: float = 0.0, high: float = FLOAT32_MAX, *, in_days: bool = False
) -> float:
    """`value` as a float within [low, high]."""
    found = to_float(value, name, in_days=in_days)
    if low <= found <= high:
        return found
    least = {FLOAT32_TINY: " > 0", -FLOAT32_MAX: ""}.get(low, f" >= {low:g}")
    wanted = f"a finite number{least} that float32 can hold"
    if high < FLOAT32_MAX:
        wanted = f"a number in [{low:g}, {high:g}]"
    raise invalid_value(name, value, f"is not allowed; give {wanted}")


def half_life(name: str, value: object) -> float:
    days = to_float(value, name, in_days=True)
    if FLOAT32_TINY <= days <= FLOAT32_MAX or days == math.inf:
        return days
    raise invalid_value(name, value, "is not allowed; give days > 0, or inf to never fade")


def choice(name: str, value: T, options: Sequence[str | None]) -> T:
    if isinstance(value, str | None) and value in options:
        return value
    raise invalid_value(name, value, f"is unknown; give one of {', '.join(map(repr, options))}")


def flag(name: str, value: object) -> bool:
    found = value if type(value) is bool else to_builtin(value)
    if isinstance(found, int | float) and found in (0, 1):
        return bool(found)
    raise invalid_value(name, value, "is not a boolean; give True or False")


def instance(name: str, value: T, *kinds: type) -> T:
    if isinstance(value, kinds):
        return value
    wanted = " or ".join(kind.__name__ for kind in kinds)
    raise invalid_value(name, value, f"has the wrong type; give a {wanted}")


def count(name: str, value: object) -> int:
    """`value` as a whole number >= 0. One above `MAX_COUNT` becomes `MAX_COUNT`."""
    found = to_builtin(value)
    if isinstance(found, int | float) and found >= 0 and found % 1 == 0:
        return min(int(found), MAX_COUNT)
    raise invalid_value(name, value, "is not allowed; give a whole number >= 0")


def quantity(name: str, value: object) -> float:
    """An amount, a delay or a rate, as a finite float >= 0."""
    if (type(value) is float or type(value) is int) and 0 < value <= FLOAT32_MAX:
        return float(value)  # the usual case, without the search for other libraries' types
    return abs(number(name, value))  # -0.0 is allowed, and becomes 0.0


def text(name: str, value: Any) -> str:
    """`value` as a plain `str`, even if a subclass was given."""
    return value if type(value) is str else str.__str__(instance(name, value, str))


def file_name(path: Any) -> str:
    """A path as text, with `~` expanded."""
    with suppress(TypeError, UnicodeError):
        name = os.fsdecode(path)
        if name and b"\0" not in os.fsencode(name):
            return os.path.expanduser(name)
    raise invalid_value("path", path, "is not a path; give the name of a file")


def store_name(path: Any) -> str | None:
    """The name of a store's file, or None for a store in memory."""
    name = file_name(path)
    return None if name == ":memory:" else name
