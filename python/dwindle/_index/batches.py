"""Drawers on their way into the index and out of it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, describe
from .._inputs.cells import NO_TIME, to_builtin
from .._inputs.columns import to_flat_column
from .._inputs.from_numpy import objects
from .._native import Batch, Fields, TimeParser, transpose
from .._table.fields import Reader
from .._table.names import list_names
from .._table.rows import Rows, names_of
from .._table.schema import FIELDS, Schema
from .._table.tables import Table, open_drawers, open_table, read_each

_FIELDS = frozenset(FIELDS)
_KEYS = ("id", "domain", "group")
_TIMES = ("created_at", "last_accessed_at", "expires_at")
_ABSENT = {"importance": np.float32(1), "access_count": np.uint32(0), "pinned": np.uint8(0)}


def read_new(drawers: object, schema: Schema) -> Batch:
    """Whole drawers, from a table, rows or a stream."""
    if (batch := _read_plain(drawers, schema, "created_at")) is not None:
        return batch
    reader, batch = Reader(schema, FIELDS, ("id", "created_at"), {}), Batch()

    def read(table: Table, _start: int) -> int:
        return _extend(batch, reader, table) if reader.find_in_batch(table) else 0

    read_each(open_drawers(drawers, reader.may_skip), read)
    reader.warn()
    return batch


def read_changes(drawers: object, schema: Schema) -> Batch:
    """Ids, and the fields that are to change."""
    if (batch := _read_plain(drawers, schema, "id")) is not None:
        return batch
    reader, batch = Reader(schema, FIELDS, ("id",), {}), Batch()
    table = open_table(drawers, reader.may_skip, "drawers")
    if not table.is_empty:
        reader.find(table)
        if isinstance(table, Rows) and not (table.is_uniform and schema._naming.is_plain):
            reader.names = _fields_given(table, reader.names)
        if _extend(batch, reader, table) and len(reader.names) == 1:
            raise InputError("drawers", f"has no field to change; {list_names(table.names)}")
    reader.warn()
    return batch


def _read_plain(drawers: object, schema: Schema, required: str) -> Batch | None:
    """A shortcut for a few dicts whose keys are all exactly fields, so that none must be looked
    for. Anything else, and any fault, is left to the reader."""
    if type(drawers) is not list or type(schema) is not Schema or not schema._naming.is_plain:
        return None
    columns = transpose(drawers)
    if not (columns and len(columns) > 1 and {"id", required} <= columns.keys() <= _FIELDS):
        return None
    batch, times = Batch(), TimeParser(*schema._times)
    try:
        is_whole = batch.extend(Fields(columns, len(drawers), times))
    except InputError:
        return None
    return batch if is_whole and times.naive is None else None


def _extend(batch: Batch, reader: Reader, table: Table) -> int:
    fields = reader.read(table, reader.names.items())
    try:
        if not batch.extend(fields):
            skip = reader.rows_to_skip(table, fields, len(fields))
            if "created_at" not in reader.names:  # or it would have shown the blank lines
                nameless = fields.missing_rows("id", len(fields))
                skip = np.union1d(skip, nameless[table.blank(nameless)])
            batch.extend(fields, skip)
    except InputError as error:
        raise reader.first_error(error, table, fields) from None
    return len(fields)


def read_ids(ids: Any) -> Any:
    """A list or a column. A bare id is left as it is."""
    if type(ids) is list or isinstance(ids, (int, str, bytes, bytearray, memoryview)):
        return ids
    if not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) == 0:
        return to_builtin(ids)
    return to_flat_column(ids, "ids") if hasattr(ids, "__array__") else list(ids)


def to_columns(found: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """All nine fields of a snapshot, as arrays that `rank`, `add` and pandas take."""
    rows = len(found["id"])
    columns: dict[str, NDArray[Any]] = {}
    for field in FIELDS:
        column = found.get(field)
        if field == "id":
            columns[field] = objects(column) if isinstance(column, list) else found[field]
        elif field in _KEYS:
            columns[field] = _decoded(column, found[f"{field}s"], rows)
        elif field in _TIMES:
            columns[field] = (np.full(rows, NO_TIME) if column is None else column).view("M8[us]")
        else:
            columns[field] = np.full(rows, _ABSENT[field]) if column is None else column
    columns["pinned"] = columns["pinned"].view(bool)
    return columns


def _decoded(codes: NDArray[np.uint32] | None, names: Any, rows: int) -> NDArray[Any]:
    if codes is None:
        return np.full(rows, None)
    places = codes.view(np.int32)  # -1 for a drawer that has none
    if isinstance(names, list) or (places < 0).any():
        names = objects([*(names if isinstance(names, list) else names.tolist()), None])
    decoded: NDArray[Any] = names[places]
    return decoded


def _fields_given(table: Rows, names: dict[str, str]) -> dict[str, str]:
    """A key that a row lacks reads as a null, which in an update would clear that field."""
    advice = "give every row the same keys, or update in several calls"
    places = [place for place, row in enumerate(table.rows) if row is not None]
    first = set(names_of(table.rows[places[0]])) if places else set()
    for place in places:
        if different := first.symmetric_difference(names_of(table.rows[place])):
            keys = ", ".join(sorted(map(describe, different)))
            raise InputError("drawers", f"differs from row {places[0]} in {keys}; {advice}", place)
    given = {}
    for field, name in names.items():
        have = table.have(name)
        if odd := [place for place in places if have[place] != have[places[0]] and field != "id"]:
            raise InputError(
                "drawers", f"differs from row {places[0]} in {name!r}; {advice}", odd[0]
            )
        if field == "id" or any(have):
            given[field] = name
    return given
