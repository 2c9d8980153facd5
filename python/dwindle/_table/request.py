"""What a call asks of the reader."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from .._native import Field, Offered
from .schema import Schema

Pairs: TypeAlias = tuple[tuple[Field, Any], ...]


@dataclass(frozen=True, eq=False)
class Reading:
    """How one kind of call reads a table. Each is made once, and is told apart by identity."""

    fields: tuple[Field, ...]
    """Those that it reads if they are there. The first is required."""
    required: tuple[Field, ...]
    argument: str = "drawers"
    """What the caller knows the table as."""
    expected: tuple[Field, ...] = ()
    """Those that a table must have or be said to lack. Rows may simply lack them."""
    takes_streams: bool = True
    has_blank_lines: bool = True
    """Whether a row of nothing but nulls is a spreadsheet's blank line, and is passed over."""
    carries_ids: bool = False
    """Whether ids are only handed back, so that just the winners' need be touched."""
    is_add: bool = False
    is_update: bool = False
    """Whether a null clears a field, so that it differs from an absent name."""
    is_store: bool = False
    """Whether the rows are kept, so that a column which is not read would be lost."""


def _always(_field: str) -> bool:
    return True


class Request(NamedTuple):
    """What one call reads."""

    reading: Reading
    schema: Schema | None = None
    """None for a call that takes none."""
    named: tuple[tuple[Field, str], ...] = ()
    """The call's own arguments that name a column. `per` and `latest_per` may each name several."""
    given: Pairs = ()
    """Those that are columns themselves."""
    could_matter: Callable[[str], bool] = _always
    """Whether a field, if it were read, could change the result."""
    default_importance: float | None = None
    """The importance of a row that lacks that key, where other rows have it."""
    has_own_group: bool = False
    """Whether the call puts every row in one group, as a view's does."""


class Sink(Protocol):
    """The native object that does a call's work."""

    def offer(self, columns: list[tuple[Field, Any]], more_to_come: bool) -> Offered:
        """Take a table or a batch, and say whether any rows were left out for a missing value."""
