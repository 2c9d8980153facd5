"""Drawers on their way into the index and out of it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._drawers import Drawer
from .._errors import InputError, describe
from .._inputs.cells import NO_TIME, plain
from .._inputs.columns import find_nulls, is_masked, objects, unwrap_column
from .._inputs.times import to_datetime
from .._table.fields import TIMES, Fields, count_rows
from .._table.schema import FIELDS, Schema
from .._table.tables import Rows, list_names, names_of

_KEYS = ("id", "domain", "group")
_ABSENT = {"importance": np.float32(1), "access_count": np.uint32(0), "pinned": np.uint8(0)}


def read_batch(
    drawers: object, schema: Schema, *, partial: bool
) -> tuple[dict[str, Any], int, list[int]]:
    """The columns of `drawers`, their length, and the rows to skip.

    A `partial` batch is an update, and needs no more than ids.
    """
    fields = Fields(drawers, schema)
    rows = fields.require("id")
    if partial:
        _drop_fields_not_given(fields)
    else:
        fields.require("created_at")
    try:
        fields.read(field for field in FIELDS if field not in _KEYS)
        for field in _KEYS:
            if (column := fields.find(field)) is not None:
                count_rows(column, field)
                fields.native[field] = read_keys(column, field)
        skip = _rows_to_skip(fields, rows)
    except InputError as error:
        raise fields.earliest(error) from None
    if partial and rows and len(fields.native) == 1:
        raise InputError("drawers", f"has no field to change; {list_names(fields.table.names)}")
    fields.clock.warn()
    return fields.native, rows, skip


def read_keys(keys: Any, name: str) -> Any:
    """Ids, groups or domains as a list or an int64 array. A bare one is left as it is."""
    if type(keys) is list or isinstance(keys, int | str | bytes | bytearray | memoryview):
        return keys
    if not isinstance(keys, Iterable) or getattr(keys, "ndim", 1) == 0:
        return plain(keys)
    if not hasattr(keys, "__array__"):
        return list(keys)
    column = unwrap_column(keys, name)
    array = column.joined()
    if column.kind == "f" and array.itemsize < 8 and not find_nulls(array, name).all():
        raise InputError(name, f"is {array.dtype}, which rounds large keys; give integers or text")
    whole = column.kind == "i" or (column.kind == "u" and array.max(initial=0) < 2**63)
    if whole and len(array) and name != "domain" and not is_masked(array):
        return np.require(array, np.int64, ["C", "A"])
    return column.cells()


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
        elif field in TIMES:
            columns[field] = (np.full(rows, NO_TIME) if column is None else column).view("M8[us]")
        else:
            columns[field] = np.full(rows, _ABSENT[field]) if column is None else column
    columns["pinned"] = columns["pinned"].view(bool)
    return columns


def to_drawer(found: dict[str, Any]) -> Drawer:
    """The one drawer of a snapshot."""
    columns = to_columns(found)
    values = {field: column.tolist()[0] for field, column in columns.items()}
    for field in TIMES:
        values[field] = values[field] and to_datetime(int(columns[field].view(np.int64)[0]))
    # The shortest decimal that names this float32: 0.8, not 0.800000011920929.
    values["importance"] = float(str(columns["importance"][0]))
    return Drawer(**values)


def _decoded(codes: NDArray[np.uint32] | None, names: Any, rows: int) -> NDArray[Any]:
    if codes is None:
        return np.full(rows, None)
    places = codes.view(np.int32)  # -1 for a drawer that has none
    if isinstance(names, list) or (places < 0).any():
        names = objects([*(names if isinstance(names, list) else names.tolist()), None])
    decoded: NDArray[Any] = names[places]
    return decoded


def _rows_to_skip(fields: Fields, rows: int) -> list[int]:
    try:
        skip: list[int] = fields.lacking().tolist()
    except InputError:
        _native.check_fields(fields.native, rows)  # a malformed value may come before the null
        raise
    if "created_at" not in fields.given:
        skip = sorted({*skip, *fields.blank_rows("id").tolist()})
    return skip


def _drop_fields_not_given(fields: Fields) -> None:
    """A key that a row lacks reads as a null, which in an update would clear that field."""
    if not isinstance(fields.table, Rows):
        return
    rows, advice = fields.table.rows, "give every row the same keys, or update in several calls"
    first = set(names_of(rows[0])) if rows else set()
    for place, row in enumerate(rows):
        if different := first.symmetric_difference(names_of(row)):
            keys = ", ".join(sorted(map(describe, different)))
            raise InputError("drawers", f"differs from row 0 in {keys}; {advice}", place)
    for field in FIELDS[1:]:
        if (name := getattr(fields.schema, field)) is not None:
            lacks = [cell is ... for cell in _native.pluck(rows, fields.table.spelled(name), ...)]
            if all(lacks):
                fields.ignored.add(field)
            elif any(lacks):
                problem = f"differs from row 0 in {name!r}; {advice}"
                raise InputError("drawers", problem, lacks.index(not lacks[0]))
