"""Which column holds which field."""

import functools
from dataclasses import dataclass
from typing import Literal

from .._config import Config, choice, instance
from .._inputs.times import UNITS, Unit, Zone, read_zone
from .._public import public

FIELDS = (
    "id",
    "importance",
    "created_at",
    "last_accessed_at",
    "access_count",
    "domain",
    "group",
    "pinned",
    "expires_at",
)

BYTE_ORDER_MARK = "\ufeff"


@public
@dataclass(frozen=True, kw_only=True)
class Schema(Config):
    """Names the column behind each field of a drawer, and says how to read them.

    A field left None takes the column of its own name, in any case or spacing (`createdAt`).
    In rows, a name may be dotted (`"payload.created_at"`). `unit` is that of Unix times and `tz`
    the zone of times that have none. With `missing="skip"`, a row that lacks its importance,
    creation time or relevance is left out instead of being an error.
    """

    id: str | None = None
    importance: str | None = None
    created_at: str | None = None
    last_accessed_at: str | None = None
    access_count: str | None = None
    domain: str | None = None
    group: str | None = None
    pinned: str | None = None
    expires_at: str | None = None
    unit: Unit | None = None
    tz: Zone | None = None
    missing: Literal["raise", "skip"] = "raise"

    def __post_init__(self) -> None:
        for field in FIELDS:
            if getattr(self, field) is not None:
                instance(field, getattr(self, field), str)
        choice("unit", self.unit, UNITS)
        choice("missing", self.missing, ("raise", "skip"))
        if self.tz is not None:
            read_zone(self.tz)


def unmarked(name: str) -> str:
    """A header's first name without its byte-order mark, which also hides quotes from `csv`."""
    return name[1:].strip('"') if name.startswith(BYTE_ORDER_MARK) else name


def _folded(name: str) -> str:
    return "".join(unmarked(name).split()).replace("_", "").replace("-", "").casefold()


_BY_FOLDED = {_folded(field): field for field in FIELDS}


@functools.lru_cache(maxsize=256)
def candidates(names: tuple[object, ...]) -> dict[str, list[str]]:
    """For each field that has any, the columns that might hold it."""
    found: dict[str, list[str]] = {}
    for name in names:
        if isinstance(name, str) and (field := _BY_FOLDED.get(_folded(name))):
            found.setdefault(field, []).append(name)
    return {
        field: [name for name in alike if name == field] or alike for field, alike in found.items()
    }
