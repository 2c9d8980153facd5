"""Which column of a table holds each field, and what is doubtful or unread in it."""

from typing import Any, Literal, NamedTuple

from .._native import Field
from .fields import ID


class Doubt(NamedTuple):
    """A sign that a field is not read as the caller meant it to be.

    - "look-alike": the field has no column, and `other` looks like it.
    - "second name": it is read from `name`, but some rows may have `other` instead.
    - "near miss": `name` was given, no row lists it, and `other` comes close.
    - "near miss of root": the same for the schema's root.
    - "absent": `name` was given, no row lists it, and the call is unsafe without it.
    """

    kind: Literal["look-alike", "second name", "near miss", "near miss of root", "absent"]
    field: Field
    name: str = ""
    other: str = ""


class Unread(NamedTuple):
    """A column that no field is read from."""

    name: Any
    key: str
    """Its name without the root or the prefix that it lies under."""
    is_nested: bool
    is_turned_off: bool
    """Whether it is, or looks like, a field that the schema turns off."""
    holds_others: bool = False
    """Whether it is the root or a prefix, of which only the cells that are no rows are unread."""


class Layout(NamedTuple):
    """Fields and the names of their columns, by the way that they cross into Rust."""

    plain: tuple[tuple[Field, str], ...]
    objects: tuple[tuple[Field, str], ...]
    carried_id: str | None
    doubts: tuple[Doubt, ...]
    unread: tuple[Unread, ...]
    """Listed only for a store."""

    def names(self) -> dict[Field, str]:
        ids = {} if self.carried_id is None else {ID: self.carried_id}
        return {**dict(self.plain), **dict(self.objects), **ids}
