"""Checks for the counts, amounts, text and paths that objects keep, and for their saved dicts."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from .._config import FLOAT32_MAX, instance, number
from .._errors import FormatError, InputError, describe, refuse
from .cells import plain

MAX_COUNT = 2**32 - 1


def count(name: str, value: object) -> int:
    """A whole number >= 0, which stops at `MAX_COUNT`."""
    found = plain(value)
    if isinstance(found, int | float) and found >= 0 and found % 1 == 0:
        return min(int(found), MAX_COUNT)
    raise refuse(name, value, "is not allowed; give a whole number >= 0")


def one_more(counted: int) -> int:
    return min(counted + 1, MAX_COUNT)


def quantity(name: str, value: object) -> float:
    """An amount, a delay or a rate."""
    if (type(value) is float or type(value) is int) and 0 < value <= FLOAT32_MAX:
        return float(value)  # the usual case, without the search for other libraries' types
    return abs(number(name, value))  # -0.0 is allowed, but not kept


def text(name: str, value: Any) -> str:
    """Exactly a `str`, whatever subclass was given."""
    return value if type(value) is str else str.__str__(instance(name, value, str))


def file_name(path: Any) -> str:
    with suppress(TypeError, UnicodeError):
        name = os.fsdecode(path)
        if name and b"\0" not in os.fsencode(name):
            return name
    raise refuse("path", path, "is not a path; give the name of a file")


def saved_values(name: str, saved: object, keys: Sequence[str]) -> list[Any]:
    """The values of a saved dict that must have exactly these keys, in their order."""
    if not isinstance(saved, Mapping) or saved.keys() != set(keys):
        raise refuse(name, saved, f"must be a dict with exactly the keys {', '.join(keys)}")
    values = [saved[key] for key in keys]
    for key, value in zip(keys, values, strict=True):
        if isinstance(value, bool):  # it would pass for a number, and no saved field is a flag
            raise refuse(key, value, "is boolean")
    return values


@contextmanager
def reading_saved(what: str) -> Iterator[None]:
    """Report a bad field as damage: it was not the caller's argument."""
    try:
        yield
    except InputError as error:
        raise FormatError(f"{what} is damaged or is something else: {error}") from error


def require_version(what: str, found: object, known: int) -> None:
    if type(found) is not int or found != known:
        problem = f"has format version {describe(found)}, and this release reads version {known}"
        raise FormatError(f"{what} {problem}; if a newer release wrote it, upgrade dwindle")
