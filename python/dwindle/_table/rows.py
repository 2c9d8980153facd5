"""Lists of rows: dicts, `sqlite3.Row`s, or objects with attributes."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import invalid_value
from .._inputs.library import once_per_type
from .names import unmarked
from .schema import FIELDS

_NOT_ROWS = (str, bytes, int, float, bool, list, tuple, set, type(None))


class Rows:
    """A name that a row lacks is a null."""

    __slots__ = ("_columns", "is_empty", "names", "rows")

    def __init__(self, rows: list[Any], *, skip_none: bool = False) -> None:
        self.rows = rows
        self.is_empty = not rows
        self._columns = _native.transpose(rows) or {}
        self.names = (
            tuple(self._columns) or _native.dict_keys(rows) or _names_of_any(rows, skip_none)
        )
        if None in self.names:
            _refuse_extra_cells(rows)

    @property
    def has_no_rows(self) -> bool:
        return self.is_empty

    @property
    def is_uniform(self) -> bool:
        """Whether all rows are known to have the same keys."""
        return bool(self._columns)

    def column(self, name: str, field: str) -> list[Any]:
        return self._columns.get(name) or _native.pluck(self.rows, self._spelled(name))

    borrow = column

    def take(self, name: str, rows: NDArray[np.int64], field: str, length: int) -> list[Any]:
        if column := self._columns.get(name):
            return [column[row] for row in rows.tolist()]
        return _native.pluck([self.rows[row] for row in rows.tolist()], self._spelled(name))

    def have(self, name: str) -> list[bool]:
        """Which rows have a name, even as a null."""
        return [cell is not ... for cell in _native.pluck(self.rows, self._spelled(name), ...)]

    def names_under(self, prefix: str) -> tuple[object, ...]:
        inner = nested_rows(self.column(prefix, "root"))
        return (*inner.names, *flattened_under(prefix, self.names))

    def blank(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of `rows` have two or more cells, all null."""
        cells = (_cells_of(self.rows[row]) for row in rows.tolist())
        return np.array([len(row) >= 2 and all(map(_native.is_null, row)) for row in cells], bool)

    def _spelled(self, name: str) -> str:
        return name if name in self.names else next(iter(marked(name, self.names)), name)


def nested_rows(cells: list[Any]) -> Rows:
    """The rows inside a column. A cell that is no row is one with nothing in it."""
    return Rows([{} if type(cell) in _NOT_ROWS else cell for cell in cells])


def flattened_under(prefix: str, names: tuple[object, ...]) -> list[str]:
    """What follows `prefix` in names that have their dots in them."""
    start = f"{prefix}."
    return [
        name[len(start) :] for name in names if isinstance(name, str) and name.startswith(start)
    ]


def marked(name: str, names: tuple[object, ...]) -> list[str]:
    """The names that are `name` behind a byte-order mark."""
    return [known for known in names if isinstance(known, str) and unmarked(known) == name]


def names_of(row: Any) -> list[Any]:
    """A row's keys, or the names of its data attributes."""
    if _is_keyed(type(row)):
        return list(row.keys())
    return [*_own_attributes(row), *_declared(type(row))]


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


def _names_of_any(rows: list[Any], skip_none: bool) -> tuple[object, ...]:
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
                advice = "give dicts, Drawers or objects with named fields"
                advice += ', or pass Schema(missing="skip")' if row is None else ""
                raise invalid_value("drawers", row, f"is not a row; {advice}", place)
            keyed[type(row)] = _is_keyed(type(row))
            found.update(dict.fromkeys(names_of(row)))
        own = row.keys() if keyed[type(row)] else getattr(row, "__dict__", ())
        if not all(map(found.__contains__, own)) or _has_extras(row):
            found.update(dict.fromkeys(names_of(row)))
    if alike:
        own = _native.dict_keys(list(map(vars, rows))) or ()
        found.update({name: None for name in own if isinstance(name, str) and name[:1] != "_"})
    if any(map(_may_hide_fields, keyed)):
        for field in (field for field in FIELDS if field not in found):
            if any(cell is not None for cell in _native.pluck(rows, field)):
                found[field] = None
    return tuple(found)


def _cells_of(row: Any) -> list[Any]:
    if _is_keyed(type(row)):
        return [row[key] for key in names_of(row) if key is not None]
    hidden = FIELDS if _may_hide_fields(type(row)) else ()
    names = dict.fromkeys([*names_of(row), *(name for name in hidden if hasattr(row, name))])
    return [getattr(row, name, None) for name in names]


def _refuse_extra_cells(rows: list[Any]) -> None:
    """`csv.DictReader` lists the cells beyond its header under None. Such a row is misaligned."""
    for place, row in enumerate(rows):
        extra = row.get(None) if isinstance(row, Mapping) else None
        if isinstance(extra, list) and not all(map(_native.is_null, extra)):
            advice = "check the file's first line, its delimiter (separator),"
            advice += " and for unquoted decimal commas"
            raise invalid_value(
                "drawers", extra, f"has more cells than the header; {advice}", place
            )


def _has_extras(row: object) -> bool:
    return hasattr(type(row), "__pydantic_extra__") and bool(
        getattr(row, "__pydantic_extra__", None)
    )
