"""Lists of rows: dicts, `sqlite3.Row`s, or objects with attributes."""

from collections.abc import Mapping
from types import FunctionType, MemberDescriptorType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import invalid_value
from .._inputs.cells import is_map
from .._inputs.library import once_per_type
from .._native import Field
from . import hints
from .fields import DRAWER, STORED

_FIELDS = (*DRAWER, *STORED)
_NOT_ROWS = (str, bytes, int, float, bool, list, tuple, set, type(None))


class Rows:
    """A name that a row lacks is a null. `Columns` has the same methods, and describes them."""

    __slots__ = ("_columns", "has_no_rows", "names", "rows")

    sparse: tuple[str, ...] = ("",)

    def __init__(self, rows: list[Any], skip_none: bool = False, argument: str = "drawers") -> None:
        self.rows = rows
        self.has_no_rows = not rows
        self._columns = _native.transpose(rows) or {}
        self.names = (
            tuple(self._columns)
            or _native.dict_keys(rows)
            or _names_of_any(rows, skip_none, argument)
        )
        if None in self.names:
            _refuse_extra_cells(rows, argument)

    @property
    def is_uniform(self) -> bool:
        """Whether all rows are known to have the same keys."""
        return bool(self._columns)

    def column(self, name: str) -> list[Any]:
        return self._columns.get(name) or _native.pluck(self.rows, name)

    def borrow(self, wanted: tuple[tuple[Field, str], ...]) -> list[tuple[Field, Any]]:
        ready = self._columns
        columns: list[tuple[Field, Any]] = []
        for field, name in wanted:
            columns.append((field, ready.get(name) or _native.pluck(self.rows, name)))
        return columns

    def carry(self, name: str) -> Any:
        return self._columns.get(name) or _Unplucked(self.rows, name)

    def have(self, name: str) -> list[bool] | None:
        if name in self._columns:
            return None
        return [cell is not ... for cell in _native.pluck(self.rows, name, ...)]

    def stored_names(self) -> set[object]:
        """The names that the rows hold data under, without properties and class attributes."""
        if self.is_uniform:
            return set(self.names)
        return {name for row in self.rows if row is not None for name in _stored_names(row)}

    def nested(self, name: str) -> "Rows":
        return nested_rows(self.column(name), name)

    def blank(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        cells = (_cells_of(self.rows[row]) for row in rows.tolist())
        return np.array([len(row) >= 2 and all(map(_native.is_null, row)) for row in cells], bool)


class _Unplucked:
    """A column of rows, of which Rust will take a few cells."""

    def __init__(self, rows: list[Any], name: str) -> None:
        self._rows, self._name = rows, name

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, rows: NDArray[np.int64]) -> list[Any]:
        return _native.pluck([self._rows[row] for row in rows.tolist()], self._name)


def nested_rows(cells: list[Any], name: str) -> Rows:
    """The rows inside a column. A cell that is no row is one with nothing in it."""
    kinds = set(map(type, cells))
    if kinds.isdisjoint(_NOT_ROWS):
        return Rows(cells)
    if not kinds.isdisjoint((str, bytes)):
        for row, cell in enumerate(cells):
            if isinstance(cell, str | bytes) and cell.lstrip()[:1] in ("{", b"{"):
                raise hints.unparsed(name, row)
    return Rows(list(map(_as_row, cells)))


def is_row(cell: object) -> bool:
    """Whether a cell has fields that can be read."""
    return type(cell) not in _NOT_ROWS or is_map(cell)


def _as_row(cell: Any) -> Any:
    if is_map(cell):
        return dict(cell)
    return {} if type(cell) in _NOT_ROWS else cell


def names_of(row: Any) -> list[Any]:
    """A row's keys, or the names of its data attributes."""
    if _is_keyed(type(row)):
        return list(row.keys())
    return [*_own_attributes(row), *_declared(type(row))]


def _stored_names(row: Any) -> list[Any]:
    if _is_keyed(type(row)):
        return list(row.keys())
    kind = type(row)
    declared = {name: getattr(kind, name, None) for name in _declared(kind)}
    slots = (name for name, found in declared.items() if isinstance(found, MemberDescriptorType))
    return [*_own_attributes(row), *slots]


def _is_keyed(kind: type) -> bool:
    return hasattr(kind, "keys") and hasattr(kind, "__getitem__")


def _own_attributes(row: object) -> list[str]:
    # SQLAlchemy's rows and pydantic's extras keep their names apart.
    lists = (getattr(row, kept, None) for kept in ("__dict__", "_fields", "__pydantic_extra__"))
    names = (name for found in lists if isinstance(found, dict | tuple) for name in found)
    return [name for name in names if isinstance(name, str) and not name.startswith("_")]


@once_per_type
def _declared(kind: type) -> tuple[str, ...]:
    """Slots, properties and defaults."""
    public = (name for name in dir(kind) if not name.startswith("_"))
    return tuple(name for name in public if not callable(getattr(kind, name, None)))


@once_per_type
def _may_hide_fields(kind: type) -> bool:
    """Whether a row may answer to names that it does not list."""
    if not _is_keyed(kind):
        return hasattr(kind, "__getattr__") and not hasattr(kind, "__pydantic_extra__")
    own_rules = isinstance(getattr(kind, "__getitem__", None), FunctionType)
    return own_rules or hasattr(kind, "__getattr__") or bool(kind.__dictoffset__ or _declared(kind))


@once_per_type
def _has_only_attributes(kind: type) -> bool:
    """Whether rows can differ only in their `__dict__`."""
    has_extras = getattr(kind, "model_config", {}).get("extra") == "allow"
    return bool(kind.__dictoffset__) and not (
        _is_keyed(kind) or has_extras or issubclass(kind, type)
    )


def _names_of_any(rows: list[Any], skip_none: bool, argument: str) -> tuple[object, ...]:
    found: dict[object, None] = {}
    keyed: dict[type, bool] = {}
    alike = len(set(map(type, rows))) == 1 and _has_only_attributes(type(rows[0]))
    for place, row in enumerate(rows[:1] if alike else rows):
        if type(row) not in keyed:
            if row is None and skip_none:
                continue
            if type(row) in _NOT_ROWS or (
                isinstance(row, np.generic | np.ndarray) and not row.dtype.names
            ):
                advice = "give dicts, or objects with named fields"
                if row is None and argument == "drawers":
                    advice += ', or pass Schema(missing="skip")'
                raise invalid_value(argument, row, f"is not a row; {advice}", place)
            keyed[type(row)] = _is_keyed(type(row))
            found.update(dict.fromkeys(names_of(row)))
        own = row.keys() if keyed[type(row)] else getattr(row, "__dict__", ())
        if not all(map(found.__contains__, own)) or _has_extras(row):
            found.update(dict.fromkeys(names_of(row)))
    if alike:
        own = _native.dict_keys(list(map(vars, rows))) or ()
        found.update({name: None for name in own if isinstance(name, str) and name[:1] != "_"})
    if any(map(_may_hide_fields, keyed)):
        for field in (field for field in _FIELDS if field not in found):
            if any(cell is not None for cell in _native.pluck(rows, field)):
                found[field] = None
    return tuple(found)


def _cells_of(row: Any) -> list[Any]:
    if _is_keyed(type(row)):
        return [row[key] for key in names_of(row) if key is not None]
    hidden = _FIELDS if _may_hide_fields(type(row)) else ()
    names = dict.fromkeys([*names_of(row), *(name for name in hidden if hasattr(row, name))])
    return [getattr(row, name, None) for name in names]


def _refuse_extra_cells(rows: list[Any], argument: str) -> None:
    """`csv.DictReader` lists the cells beyond its header under None. Such a row is misaligned."""
    for place, row in enumerate(rows):
        extra = row.get(None) if isinstance(row, Mapping) else None
        if isinstance(extra, list) and not all(map(_native.is_null, extra)):
            advice = "check the file's first line, its delimiter (separator),"
            advice += " and for unquoted decimal commas"
            raise invalid_value(argument, extra, f"has more cells than the header; {advice}", place)


def _has_extras(row: object) -> bool:
    return hasattr(type(row), "__pydantic_extra__") and bool(
        getattr(row, "__pydantic_extra__", None)
    )
