"""Whatever a call takes as drawers, opened as a table, as rows, or as a stream of tables."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value, moved
from .._inputs.columns import count_rows, nulls_at, require_length, take, to_cells, to_flat_column
from .._inputs.library import Frame, library_of, once_per_type
from .._native import Column
from .names import list_names
from .rows import Rows, flattened_under, marked, nested_rows


class Columns:
    """A table. Its columns are fetched only when asked for."""

    def __init__(self, frame: Frame) -> None:
        self.names = tuple(frame.names)
        self.has_no_rows = frame.is_empty
        self.is_empty = frame.is_empty and not self.names
        self._fetch = frame.fetch
        self._structs: dict[str, Table | None] = {}

    def column(self, name: str, field: str) -> Any:
        """The column of this name, as its own library holds it."""
        found = [name] * self.names.count(name) or marked(name, self.names)
        if len(found) == 1:
            return self._fetch(self.names.index(found[0]))
        prefix, _, last = name.rpartition(".")
        inner = None if found else self._struct(prefix)
        # Dicts have no type to list their keys, so one that none has is null, as in rows.
        if isinstance(inner, Rows) or (inner is not None and last in inner.names):
            return inner.column(last, field)
        problem = "is in more than one column; rename one" if found else "is not a column"
        names = self.names if inner is None else [f"{prefix}.{name}" for name in inner.names]
        raise invalid_value(field, name, f"{problem}; {list_names(names, '' if found else name)}")

    def borrow(self, name: str, field: str) -> Column | list[Any]:
        return to_flat_column(self.column(name, field), field)

    def take(self, name: str, rows: NDArray[np.int64], field: str, length: int) -> list[Any]:
        """A few cells of a column that must have `length` rows."""
        column = self.column(name, field)
        require_length(field, count_rows(column, field), length)
        return take(column, rows, field)

    def names_under(self, prefix: str) -> tuple[object, ...]:
        inner = self._struct(prefix)
        return (*(() if inner is None else inner.names), *flattened_under(prefix, self.names))

    def blank(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of `rows` have two or more cells, all null."""
        blank = np.full(len(rows), len(self.names) >= 2)
        for place in range(len(self.names)):
            if blank.any():
                try:
                    blank &= nulls_at(self._fetch(place), rows, "drawers")
                except (InputError, LookupError):  # not a column, in a mapping that holds extras
                    blank[:] = False
        return blank

    def _struct(self, name: str) -> "Table | None":
        if name not in self._structs:
            try:
                self._structs[name] = _open_struct(self.column(name, "root")) if name else None
            except InputError:
                self._structs[name] = None
        return self._structs[name]


Table: TypeAlias = Columns | Rows
Stream: TypeAlias = Generator[Table, None, None]


def open_drawers(drawers: Any, skip_none: bool, name: str = "drawers") -> Table | Stream:
    """With `skip_none`, a None among rows is a row with nothing in it."""
    if type(drawers) is list and (not drawers or type(drawers[0]) is dict):
        return Rows(drawers, skip_none=skip_none)
    if isinstance(drawers, (Rows, Columns)):
        return drawers
    if isinstance(drawers, Mapping):
        keys = list(drawers)
        return Columns(Frame(keys, lambda place: drawers[keys[place]], not keys))
    if (frame := _frame_of(drawers)) is not None:
        return Columns(frame)
    if (batches := _batches_of(drawers)) is not None:
        return _tables(batches, name)
    try:
        lazy = isinstance(drawers, str | bytes) or hasattr(type(drawers), "__dask_graph__")
        items = None if lazy else iter(drawers)
    except TypeError:
        items = None
    if items is None:
        advice = (
            "give a DataFrame, an Arrow table or stream, a dict of columns or an iterable of rows"
        )
        raise InputError(name, f"is a {type(drawers).__name__}, not a table; {advice}")
    first = [item for _, item in zip(range(1), items, strict=False)]
    if (
        first
        and _is_batch(type(first[0]))
        and (_frame_of(first[0]) or not library_of(type(first[0])))
    ):
        return _tables(_after(first, items), name)
    return Rows([*first, *items], skip_none=skip_none)


def open_table(drawers: Any, skip_none: bool, name: str) -> Table:
    """For a call that takes no stream."""
    table = open_drawers(drawers, skip_none, name)
    if not isinstance(table, Columns | Rows):
        table.close()
        raise InputError(name, "is a stream; collect it into one table first")
    return table


def read_each(source: Table | Stream, read: Callable[[Table, int], int]) -> None:
    """Give `read` each table and the number of rows before it. It returns that table's rows."""
    tables, start = (
        (table for table in [source]) if isinstance(source, (Rows, Columns)) else source,
        0,
    )
    try:
        for table in tables:
            try:
                start += 0 if table.is_empty else read(table, start)
            except InputError as error:
                raise moved(error, start) from None
            del table  # or two batches would be held while the next is read
    finally:
        tables.close()


def _after(first: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
    """Lets go of the first batch once it has been given."""
    yield first.pop()
    yield from rest


def _tables(batches: Iterator[Any], name: str) -> Stream:
    try:
        for batch in batches:
            if (frame := _frame_of(batch)) is not None:
                yield Columns(frame)
            else:
                yield from _tables(_batches_of(batch) or _no_batch(batch, name), name)
            del batch, frame
    finally:
        del batches  # or a traceback would keep a database's result open


def _no_batch(batch: object, name: str) -> NoReturn:
    advice = "give a stream of DataFrames, Arrow tables or record batches only"
    raise InputError(name, f"has a {type(batch).__name__} among its batches; {advice}")


@once_per_type
def _is_batch(kind: type) -> bool:
    return library_of(kind) is not None or hasattr(kind, "__arrow_c_stream__")


def _frame_of(value: Any) -> Frame | None:
    if isinstance(value, np.ndarray) and (names := value.dtype.names):
        return Frame(list(names), lambda place: value[names[place]], False)
    library = library_of(type(value))
    return None if library is None else library.to_frame(value)


def _batches_of(value: Any) -> Iterator[Any] | None:
    """A library's series may have the stream interface too, but is read as rows."""
    if (library := library_of(type(value))) is not None:
        return library.to_batches(value)
    if not hasattr(type(value), "__arrow_c_stream__") or isinstance(value, Sequence):
        return None
    from .._inputs import from_capsule

    return from_capsule.to_batches(value)


def _open_struct(column: Any) -> Table | None:
    library = library_of(type(column))
    frame = _frame_of(column) if library is None else library.to_struct(column)
    if frame is not None:
        return Columns(frame)
    if isinstance(column, list | tuple):
        return nested_rows(list(column))
    return (
        nested_rows(to_cells(column, "root"))
        if str(getattr(column, "dtype", "")).lower() == "object"
        else None
    )
