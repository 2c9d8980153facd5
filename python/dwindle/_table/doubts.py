"""The refusals that only a table's cells can decide. `resolve` finds the doubts by names."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._inputs.columns import count_rows, nulls_at, take
from . import hints
from .fields import DISTANCE, ID, RELEVANCE
from .layout import Doubt, Layout
from .names import folded
from .request import Request
from .rows import Rows, names_of
from .tables import Table

_ROWS_AT_ONCE = 1 << 16
_ROWS_SAMPLED = 8
_UNPARSED = (str, bytes, list)


def is_borne_out(doubt: Doubt, table: Table, request: Request) -> bool:
    kind, field, name, other = doubt
    if kind == "look-alike":
        # A column of nulls changes nothing, unless nulls clear a field.
        has_effect = request.reading.is_update or has_values(table, other)
        return has_effect and request.could_matter(field.name)
    if kind == "second name":
        is_spelling = folded(name) == folded(other)
        stands_in = _stands_in(table, other, name, request)
        return stands_in and (is_spelling or request.could_matter(field.name))
    # Rows may answer to names that they do not list.
    return not has_values(table, name)


def refuse_unparsed(table: Table, prefix: str) -> None:
    """For a prefix with nothing under it, whose column may hold JSON or lists."""
    column = table.column(prefix)
    for rows in _some_at_a_time(count_rows(column, "root")):
        filled = rows[~nulls_at(column, rows, "root")][:_ROWS_SAMPLED]
        if any(isinstance(cell, _UNPARSED) and cell for cell in take(column, filled, "root")):
            raise hints.unparsed(prefix)


def fields_to_change(table: Table, layout: Layout, keeps_rest: bool) -> Layout:
    """An update's layout, less the names that no row has. A name that only some rows have is
    refused: it would read as a null in the others, and clear that field."""
    places = None
    if isinstance(table, Rows) and not table.is_uniform:
        places = [place for place, row in enumerate(table.rows) if row is not None]
        first = set(names_of(table.rows[places[0]])) if places else set()
        for place in places:
            if different := first.symmetric_difference(names_of(table.rows[place])):
                raise hints.uneven_rows(places[0], place, different)
    given = {ID}
    for field, name in layout.names().items():
        have = table.have(name)
        if have is None or (field is not ID and _all_have(have, places, name)):
            given.add(field)
    if len(given) == 1 and not (keeps_rest and layout.unread):
        raise InputError("drawers", f"has no field to change; {hints.list_names(table.names)}")
    return layout._replace(
        plain=tuple(pair for pair in layout.plain if pair[0] in given),
        objects=tuple(pair for pair in layout.objects if pair[0] in given),
    )


def _all_have(have: list[bool], places: list[int] | None, name: str) -> bool:
    """False if none has."""
    rows = range(len(have)) if places is None else places
    for row in rows:
        if have[row] != have[rows[0]]:
            raise hints.uneven_rows(rows[0], row, {name})
    return any(have)


def has_values(table: Table, name: str) -> bool:
    return is_filled(table.column(name), name)


def is_filled(column: Any, name: str) -> bool:
    """Whether any of a column's cells is not null."""
    try:
        parts = _some_at_a_time(count_rows(column, name))
        return not all(nulls_at(column, rows, name).all() for rows in parts)
    except InputError:  # a matrix, or one value for the whole table
        return column is not None


def _stands_in(table: Table, other: str, name: str, request: Request) -> bool:
    """Whether some row that is to be scored has `other` and lacks `name`."""
    have_other, have_name = table.have(other), table.have(name)
    if have_name is not None:
        is_odd = ~np.array(have_name, bool) & np.array(True if have_other is None else have_other)
        if _any_is_scored(table, np.flatnonzero(is_odd), request):
            return True
    if folded(other.rpartition(".")[2]) != folded(name.rpartition(".")[2]):
        return False
    # A table made from such rows has both columns, with nulls.
    unread, read = table.column(other), table.column(name)
    for rows in _some_at_a_time(min(count_rows(unread, other), count_rows(read, name))):
        lacking = rows[nulls_at(read, rows, name)]
        if _any_is_scored(table, lacking[~nulls_at(unread, lacking, other)], request):
            return True
    return False


def _any_is_scored(table: Table, rows: NDArray[np.int64], request: Request) -> bool:
    """A hit with no score may be skipped, whatever else it has."""
    if request.schema is not None and request.schema.missing == "skip":
        for field, name in request.named:
            if field in (RELEVANCE, DISTANCE) and name in table.names:
                rows = rows[~nulls_at(table.column(name), rows, name)]
    return len(rows) > 0


def _some_at_a_time(length: int) -> Iterator[NDArray[np.int64]]:
    for start in range(0, length, _ROWS_AT_ONCE):
        yield np.arange(start, min(start + _ROWS_AT_ONCE, length))
