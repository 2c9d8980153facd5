"""Whatever a call takes as a table, opened as columns, as rows, or as a stream of batches."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._inputs.columns import Untouched, borrow, nulls_at, to_cells, to_flat_column
from .._inputs.library import Frame, library_of, once_per_type
from .._native import Column, Field
from .request import Reading
from .rows import Rows, nested_rows


class Columns:
    """A table. Its columns are fetched only when asked for, by a name that `resolve` found."""

    sparse: tuple[str, ...] = ()

    def __init__(self, frame: Frame) -> None:
        self.names = tuple(frame.names)
        self.has_no_rows = frame.is_empty
        self._frame = frame
        self._nested: dict[str, Table | None] = {}

    def column(self, name: str) -> Any:
        """As its own library holds it."""
        if name in self.names:
            return self._frame.fetch(self.names.index(name))
        inner, last = self._holder(name)
        if inner is None:  # another batch of the stream has it
            return [None] * len(self._frame.fetch(0))
        return inner.column(last)

    def columns_named(self, name: object) -> list[Any]:
        """The table's own columns of this name, which need be neither text nor unique."""
        return [self._frame.fetch(place) for place, own in enumerate(self.names) if own == name]

    def borrow(self, wanted: tuple[tuple[Field, str], ...]) -> list[tuple[Field, Any]]:
        """Each field, with its column as Rust takes it."""
        names, frame = self.names, self._frame
        columns: list[tuple[Field, Any]] = []
        for field, name in wanted:
            if name in names:
                column = frame.to_column(frame.fetch(names.index(name)), field.name)
            else:
                column = to_flat_column(self.column(name), field.name)
            # No field holds durations, but a column of them may be all nulls.
            if type(column) is Column and column.kind == "durations":
                column = to_cells(self.column(name), field.name)
            columns.append((field, column))
        return columns

    def carry(self, name: str) -> Any:
        """A column of ids, of which Rust will take a few."""
        column = self.column(name)
        if type(column) is list:
            return column
        borrowed = borrow(column)
        if borrowed is not None and borrowed.has_plain_cells and len(borrowed.shape) == 1:
            return borrowed
        return Untouched(column, "id")

    def have(self, name: str) -> list[bool] | None:
        """Which rows have a name, even as a null. None for a true column, which all have."""
        inner, last = (None, name) if name in self.names else self._holder(name)
        return None if inner is None else inner.have(last)

    def nested(self, name: str) -> "Table | None":
        """The fields of a column of structs or dicts."""
        if name not in self._nested:
            self._nested[name] = _open_struct(self.column(name), name)
        return self._nested[name]

    def blank(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of `rows` have two or more cells, all null."""
        blank = np.full(len(rows), len(self.names) >= 2)
        for place in range(len(self.names)):
            if blank.any():
                try:
                    blank &= nulls_at(self._frame.fetch(place), rows, "drawers")
                except (InputError, LookupError):  # not a column, in a mapping that holds extras
                    blank[:] = False
        return blank

    def _holder(self, path: str) -> tuple["Table | None", str]:
        """The nested table that a dotted path leads into, and the rest of the path."""
        for name in self.names:
            if isinstance(name, str) and path.startswith(f"{name}."):
                inner, rest = self.nested(name), path[len(name) + 1 :]
                if inner is not None:
                    return inner, rest
        return None, path


Table: TypeAlias = Columns | Rows
Stream: TypeAlias = Generator[Columns, None, None]


def open_source(source: Any, reading: Reading, skip_none: bool) -> Table | Stream:
    """With `skip_none`, a None among rows is a row with nothing in it."""
    if type(source) is list and (not source or type(source[0]) is dict):
        return Rows(source, skip_none, reading.argument)
    library = library_of(type(source))
    if library is not None and (frame := library.to_frame(source)) is not None:
        return Columns(frame)
    opened = _open_other(source, reading.argument, skip_none)
    if not (reading.takes_streams or isinstance(opened, Columns | Rows)):
        raise InputError(reading.argument, "is a stream; collect it into one table first")
    return opened


def _open_other(source: Any, argument: str, skip_none: bool) -> Table | Stream:
    if isinstance(source, Columns | Rows):
        return source
    if isinstance(source, Mapping):
        return Columns(_frame_of_mapping(source))
    if _is_structured_array(source):
        return Columns(_frame_of_array(source))
    if (batches := _batches_of(source)) is not None:
        return _tables(batches, argument)

    items = _items_of(source, argument)
    first = list(islice(items, 1))
    if first and _is_batch(first[0]):
        return _tables(_after(first, items), argument)
    return Rows([*first, *items], skip_none, argument)


def _items_of(source: Any, argument: str) -> Iterator[Any]:
    # Iterating a Dask frame gives its columns' names.
    if not (isinstance(source, str | bytes) or hasattr(type(source), "__dask_graph__")):
        try:
            return iter(source)  # type: ignore[no-any-return]
        except TypeError:
            pass
    advice = "give a DataFrame, an Arrow table or stream, a dict of columns or an iterable of rows"
    raise InputError(argument, f"is a {type(source).__name__}, not a table; {advice}")


def _after(first: list[Any], rest: Iterator[Any]) -> Iterator[Any]:
    """Lets go of the first batch once it has been given."""
    yield first.pop()
    yield from rest


def _tables(batches: Iterable[Any], argument: str) -> Stream:
    try:
        for batch in batches:
            if (frame := _frame_of(batch)) is not None:
                yield Columns(frame)
            elif (inner := _batches_of(batch)) is not None:
                yield from _tables(inner, argument)
            else:
                advice = "give a stream of DataFrames, Arrow tables or record batches only"
                problem = f"has a {type(batch).__name__} among its batches"
                raise InputError(argument, f"{problem}; {advice}")
            del batch, frame
    finally:
        del batches  # or a traceback would keep a database's result open


def _is_batch(item: object) -> bool:
    """A library's series is a row, though it may have the stream interface too."""
    library = library_of(type(item))
    return _is_arrow_stream(type(item)) if library is None else library.to_frame(item) is not None


@once_per_type
def _is_arrow_stream(kind: type) -> bool:
    return hasattr(kind, "__arrow_c_stream__") and not issubclass(kind, Sequence)


def _is_structured_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and bool(value.dtype.names)


def _frame_of_mapping(columns: Mapping[Any, Any]) -> Frame:
    names = list(columns)
    is_empty = not names
    for column in columns.values():
        if isinstance(column, Sized) and getattr(column, "ndim", 1) != 0:
            is_empty = len(column) == 0
            if not is_empty:
                break
    return Frame(names, lambda place: columns[names[place]], is_empty, to_flat_column)


def _frame_of_array(array: NDArray[Any]) -> Frame:
    names = list(array.dtype.names or ())
    return Frame(names, lambda place: array[names[place]], not array.size, to_flat_column)


def _frame_of(value: Any) -> Frame | None:
    if _is_structured_array(value):
        return _frame_of_array(value)
    library = library_of(type(value))
    return None if library is None else library.to_frame(value)


def _batches_of(value: Any) -> Iterator[Any] | None:
    if (library := library_of(type(value))) is not None:
        return library.to_batches(value)
    if not _is_arrow_stream(type(value)):
        return None
    from .._inputs import from_capsule

    return from_capsule.to_batches(value)


def _open_struct(column: Any, name: str) -> Table | None:
    library = library_of(type(column))
    frame = _frame_of(column) if library is None else library.to_struct(column)
    if frame is not None:
        return Columns(frame)
    if isinstance(column, list | tuple):
        return nested_rows(list(column), name)
    # Each library names a column's type under another attribute, but all call a map a map.
    kinds = (getattr(column, attribute, None) for attribute in ("dtype", "type_name", "type"))
    kind = str(next((kind for kind in kinds if kind is not None), "")).lower()
    holds_rows = kind == "object" or kind.startswith("map")
    return nested_rows(to_cells(column, "root"), name) if holds_rows else None
