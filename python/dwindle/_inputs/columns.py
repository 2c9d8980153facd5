"""Any array-like as a column that Rust borrows, or as Python objects."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value, shortened
from .._native import Column
from . import from_numpy
from .cells import is_from, to_builtin
from .library import library_of


def to_column(value: Any, name: str, *, as_cells: bool = False) -> Column:
    """Make a `Column` of an array-like of any shape, or of a single value.

    With `as_cells`, each item of a flat list keeps its own type, where NumPy would give all one.
    """
    if isinstance(value, np.ndarray):
        return from_numpy.to_column(value, name)
    library = library_of(type(value))
    if library is not None and (column := library.to_column(value, name)) is not None:
        return column
    if as_cells and isinstance(value, list | tuple) and _is_flat(value):
        return Column(list(value))
    return from_numpy.to_column(_to_array(value, name), name)


def to_flat_column(value: Any, name: str) -> Column | list[Any]:
    """A table's column, which must have one dimension. A list is left for Rust to read."""
    if type(value) is list:
        return value
    if isinstance(value, list | tuple):
        return list(value)
    count_rows(value, name)
    column = to_column(value, name)
    _require_flat(column.shape, name)
    return column


def to_vector_column(value: Any) -> Column:
    """One embedding, or a batch of one."""
    if is_from(value, "pgvector", "Vector", "HalfVector"):
        value = value.to_numpy()
    return to_column(value, "vector")


def borrow(column: Any) -> Column | None:
    """A `Column` that shares the memory of `column`, or None if it would have to be copied."""
    if isinstance(column, np.ndarray):
        return from_numpy.borrow(column)
    library = library_of(type(column))
    return None if library is None else library.borrow(column)


class Untouched:
    """A column whose cells become Python objects only when Rust asks for some."""

    def __init__(self, column: Any, name: str) -> None:
        self._column = column
        self._name = name

    def __len__(self) -> int:
        return count_rows(self._column, self._name)

    def take(self, rows: NDArray[np.int64]) -> list[Any]:
        return take(self._column, rows, self._name)


def to_objects(column: Any, name: str) -> Column | list[Any]:
    """Read a column whose cells may be lists or dicts. Vectors are not copied, where possible."""
    count_rows(column, name)
    if isinstance(column, list | tuple):
        return list(column)
    lists = borrow(column) if name == "vector" else None
    if lists is not None and (len(lists.shape) == 2 or lists.holds_lists):
        return lists
    return list(column) if getattr(column, "ndim", 1) > 1 else to_cells(column, name)


def count_rows(column: Any, name: str) -> int:
    try:
        if type(column) is list or not isinstance(column, str | bytes | Mapping | Set):
            return len(column)
    except TypeError:
        pass
    advice = "give a column for each field, or put single rows in a list"
    raise InputError(name, f"is a {type(column).__name__}, not a column; {advice}")


def take(column: Any, rows: NDArray[np.int64], name: str) -> list[Any]:
    """The cells at `rows` as Python objects. No other cell is touched."""
    if isinstance(column, list | tuple | range):
        return [column[row] for row in rows.tolist()]
    library = library_of(type(column))
    if library is not None and (cells := library.take(column, rows, name)) is not None:
        return cells
    array = _to_array(column, name)
    _require_flat(array.shape, name)
    return from_numpy.to_cells(array[rows])


def to_cells(value: Any, name: str) -> list[Any]:
    """Every value of an array-like as a Python object, in C order."""
    library = library_of(type(value))
    if library is not None and hasattr(value, "__len__"):
        cells = library.take(value, np.arange(len(value)), name)
        if cells is not None:
            return cells
    return from_numpy.to_cells(_to_array(value, name))


def nulls_at(column: Any, rows: NDArray[np.int64], name: str) -> NDArray[np.bool_]:
    """For each of `rows`, whether its cell is a null, NaN or blank text."""
    if library_of(type(column)) and getattr(column, "dtype", None) != np.dtype(object):
        borrowed = to_flat_column(column, name)
        if isinstance(borrowed, Column):
            return borrowed.nulls_at(rows)
    return Column(take(column, rows, name)).nulls_at(np.arange(len(rows)))


def require_booleans(value: Any, column: Column, name: str) -> None:
    """Refuse numbers as a mask: they might be meant as positions."""
    problem = "is not boolean; give True or False for each row"
    if column.kind == "booleans" or not len(column):
        return
    if column.kind != "objects" and not column.nulls_at(np.arange(len(column))).all():
        raise invalid_value(name, value, problem)
    for row, cell in enumerate(to_cells(value, name)):
        if not isinstance(to_builtin(cell), bool | None):
            raise invalid_value(name, cell, problem, row)


def _require_flat(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 1:
        raise InputError(name, f"has shape {shape}; give a 1-D column")


def _is_flat(items: list[Any] | tuple[Any, ...]) -> bool:
    kinds = set(map(type, items))
    return all(issubclass(kind, str) or not hasattr(kind, "__len__") for kind in kinds)


def _to_array(value: Any, name: str) -> NDArray[Any]:
    if isinstance(value, np.ndarray):
        return value
    try:
        array = np.asarray(value)
        if not (isinstance(value, list | tuple) and array.size):
            return array
        if array.ndim > 1:
            return (
                array
                if _stacking_lost_nothing(value, array)
                else _stack_as_objects(value, array.shape, name)
            )
        # If one item is text, a time or a complex number, NumPy converts all the items to its type.
        return np.asarray(value, object) if array.dtype.kind in "SUmMc" else array
    except (MemoryError, InputError):
        raise
    except Exception as error:
        problem = f"cannot be read as an array: {shortened(str(error), 200)}"
        raise invalid_value(name, value, problem) from error


def _stacking_lost_nothing(rows: Any, array: NDArray[Any]) -> bool:
    """Whether `array`, which `np.asarray` made of `rows`, is sure to hold the same values.

    `np.asarray` drops the rows' masks and zones, and gives them all one dtype.
    """
    if all(type(row) is np.ndarray and row.dtype == array.dtype for row in rows):
        return True
    return array.ndim == 2 and array.dtype.kind in "biuf" and all(type(row) is list for row in rows)


def _stack_as_objects(rows: Any, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    cells = [cell for row in rows for cell in to_cells(row, name)]
    return from_numpy.objects(cells).reshape(shape)
