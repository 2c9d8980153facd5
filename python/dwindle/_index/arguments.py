"""The arguments that the calls of an index and a store share."""

from collections.abc import Iterable
from enum import Enum
from typing import Any

from .._errors import InputError
from .._inputs.cells import to_builtin
from .._inputs.checks import choice
from .._inputs.columns import to_flat_column
from .._inputs.times import NO_SETTINGS, Timestamp


class _Every(Enum):
    ALL = "all"

    def __repr__(self) -> str:
        return "<all>"


ALL: Any = _Every.ALL
"""The default of a filter. None is refused, since a variable that was never set would leak."""


def read_filter(argument: str, given: object) -> list[Any] | None:
    """The groups or domains that a filter lists; None for no filter."""
    if given is ALL:
        return None
    if given is None:
        advice = f"give the {argument}'s name, or leave the argument out to mean every drawer"
        raise InputError(argument, f"is None; {advice}")
    return list(given) if isinstance(given, (list, tuple, set, frozenset)) else [given]


def read_period(since: Timestamp | None, until: Timestamp | None) -> tuple[int | None, int | None]:
    return (
        None if since is None else NO_SETTINGS.instant(since, "since"),
        None if until is None else NO_SETTINGS.instant(until, "until"),
    )


def read_ids(ids: Any) -> Any:
    """A list or a column. A bare id is left as it is."""
    if type(ids) is list or isinstance(ids, (int, str, bytes, bytearray, memoryview)):
        return ids
    if not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) == 0:
        return to_builtin(ids)
    return to_flat_column(ids, "ids") if hasattr(ids, "__array__") else list(ids)


def skips(unknown: str) -> bool:
    return choice("unknown", unknown, ("raise", "skip")) == "skip"
