"""Counters of accesses, confirmations and the like: whole, never negative, and saturating."""

from ._cells import plain
from ._errors import refuse

MAX_COUNT = 2**32 - 1


def count(name: str, value: object) -> int:
    found = plain(value)
    if isinstance(found, int | float) and found >= 0 and found % 1 == 0:
        return min(int(found), MAX_COUNT)
    raise refuse(name, value, "is not allowed; give a whole number >= 0")


def one_more(counted: int) -> int:
    return min(counted + 1, MAX_COUNT)
