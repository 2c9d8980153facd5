"""Tables and lists of rows, behind one small interface."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import InputError, refuse
from .._inputs.cells import is_from
from .._inputs.columns import find_nulls, take
from .schema import FIELDS, unmarked

_NOT_ROWS = (str, bytes, int, float, bool, list, tuple, set, type(None))


class Columns:
    """A table. Its columns are fetched only when asked for."""

    def __init__(self, names: Iterable[object], fetch: Callable[[Any], Any], empty: bool) -> None:
        self.names = tuple(names)
        self.empty = empty and not self.names
        self._fetch = fetch

    def column(self, name: str, field: str) -> Any:
        """The column of this name, as its own library holds it."""
        found = [name] * self.names.count(name) or _marked(name, self.names)
        if len(found) != 1:
            problem = "is in more than one column; rename one" if found else "is not a column"
            raise refuse(field, name, f"{problem}; {list_names(self.names)}")
        return self._fetch(self.names.index(found[0]))

    def blank(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of `rows` have two or more cells, all null."""
        blank = np.full(len(rows), len(self.names) >= 2)
        for place in range(len(self.names)):
            if blank.any():
                try:
                    blank &= find_nulls(take(self._fetch(place), rows, "drawers"), "drawers")
                except (InputError, LookupError):  # not a column, in a mapping that holds extras
                    blank[:] = False
        return blank


class Rows:
    """Dicts, `sqlite3.Row`s or objects with attributes. A name that a row lacks is a null."""

    def __init__(self, rows: list[Any]) -> None:
        self.rows = rows
        self.empty = not rows
        self._columns = _native.transpose(rows) or {}
        self.names = tuple(self._columns) or _native.dict_keys(rows) or _names_of_any(rows)
        if None in self.names:
            _refuse_extra_cells(rows)

    def column(self, name: str, field: str) -> list[Any]:
        return self._columns.get(name) or _native.pluck(self.rows, self.spelled(name))

    def take(self, name: str, positions: list[int]) -> list[Any]:
        """The cells of a few rows."""
        if column := self._columns.get(name):
            return [column[position] for position in positions]
        return _native.pluck([self.rows[position] for position in positions], self.spelled(name))

    def spelled(self, name: str) -> str:
        """`name` as the rows have it."""
        return name if name in self.names else next(iter(_marked(name, self.names)), name)

    def blank(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        cells = (_cells_of(self.rows[row]) for row in rows.tolist())
        return np.array([len(row) >= 2 and _native.find_nulls(row).all() for row in cells], bool)


def open_table(drawers: Any) -> Columns | Rows:
    if type(drawers) is list:
        return Rows(drawers)
    if isinstance(drawers, Mapping):
        keys = list(drawers)
        return Columns(keys, lambda place: drawers[keys[place]], True)
    if is_from(drawers, "pandas", "DataFrame"):
        return _from_pandas(drawers)
    if is_from(drawers, "polars", "DataFrame"):
        return Columns(drawers.columns, drawers.to_series, not len(drawers))
    if is_from(drawers, "pyarrow", "Table", "RecordBatch"):
        return Columns(drawers.schema.names, drawers.column, not len(drawers))
    if isinstance(drawers, np.ndarray) and (names := drawers.dtype.names):
        return Columns(names, lambda place: drawers[names[place]], False)
    lazy = is_from(drawers, "polars", "LazyFrame") or is_from(drawers, "duckdb", "DuckDBPyRelation")
    lazy = lazy or hasattr(type(drawers), "__dask_graph__")
    try:
        rows = None if lazy or isinstance(drawers, str | bytes) else iter(drawers)
    except TypeError:
        rows = None
    if rows is None:
        advice = "give a DataFrame, an Arrow table, a dict of columns or an iterable of rows"
        raise InputError("drawers", f"is a {type(drawers).__name__}, not a table; {advice}")
    return Rows(list(rows))


def list_names(names: tuple[object, ...]) -> str:
    shown = ", ".join(map(repr, names[:40])) + (", ..." if len(names) > 40 else "")
    return f"the columns found are: {shown or 'none'}"


def names_of(row: Any) -> list[Any]:
    """A row's keys, or the names of its data attributes."""
    if _is_keyed(row):
        return list(row.keys())
    return [*_own_attributes(row), *_class_attributes(row)]


def _from_pandas(frame: Any) -> Columns:
    names = frame.columns.tolist()
    levels = [name for name in frame.index.names if name is not None and name not in names]

    def fetch(place: int) -> Any:
        if place < len(names):
            return frame.iloc[:, place]
        return frame.index.get_level_values(levels[place - len(names)])

    return Columns(names + levels, fetch, not len(frame))


def _marked(name: str, names: tuple[object, ...]) -> list[str]:
    return [known for known in names if isinstance(known, str) and unmarked(known) == name]


def _is_keyed(row: object) -> bool:
    return hasattr(type(row), "keys") and hasattr(type(row), "__getitem__")


def _own_attributes(row: object) -> list[str]:
    # SQLAlchemy's rows and pydantic's extras keep their names apart.
    lists = (getattr(row, kept, None) for kept in ("__dict__", "_fields", "__pydantic_extra__"))
    names = (name for found in lists if isinstance(found, dict | tuple) for name in found)
    return [name for name in names if isinstance(name, str) and not name.startswith("_")]


def _class_attributes(row: object) -> list[str]:
    """Slots, properties and defaults; and fields that only `__getattr__` knows of."""
    kind: type = type(row)
    dynamic = FIELDS if hasattr(kind, "__getattr__") else ()
    return [*_declared(kind), *(field for field in dynamic if hasattr(row, field))]


@functools.lru_cache(maxsize=64)
def _declared(kind: type) -> tuple[str, ...]:
    public = (name for name in dir(kind) if not name.startswith("_"))
    return tuple(name for name in public if not callable(getattr(kind, name, None)))


def _names_of_any(rows: list[Any]) -> tuple[object, ...]:
    found: dict[object, None] = {}
    keyed: dict[type, bool] = {}
    for place, row in enumerate(rows):
        if type(row) not in keyed:
            if type(row) in _NOT_ROWS or (
                isinstance(row, np.generic | np.ndarray) and not row.dtype.names
            ):
                advice = "give dicts, Drawers or objects with named fields"
                raise refuse("drawers", row, f"is not a row; {advice}", place)
            keyed[type(row)] = _is_keyed(row)
            found.update(dict.fromkeys(names_of(row)))
        own = row.keys() if keyed[type(row)] else getattr(row, "__dict__", ())
        if not all(map(found.__contains__, own)):
            found.update(dict.fromkeys(names_of(row)))
    return tuple(found)


def _cells_of(row: Any) -> list[Any]:
    if _is_keyed(row):
        return [row[key] for key in names_of(row) if key is not None]
    return [getattr(row, name, None) for name in dict.fromkeys(names_of(row))]


def _refuse_extra_cells(rows: list[Any]) -> None:
    """`csv.DictReader` lists the cells beyond its header under None. Such a row is misaligned."""
    for place, row in enumerate(rows):
        extra = row.get(None) if isinstance(row, dict) else None
        if isinstance(extra, list) and not _native.find_nulls(extra).all():
            advice = "check the file's first line, its delimiter, and for unquoted decimal commas"
            raise refuse("drawers", extra, f"has more cells than the header; {advice}", place)
