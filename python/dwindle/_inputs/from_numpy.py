"""NumPy arrays. The other libraries' columns are often held in one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import Column
from .cells import is_from
from .numpy_times import as_integers, ticks_per_day, to_ticks


def to_column(array: NDArray[Any], name: str, *, times: str = "datetime64") -> Column:
    """Make a `Column` of an array. `times` is the kind for `Column.as_times`, if it holds times."""
    if type(array) is not np.ndarray:
        column = to_column(np.asarray(array), name, times=times)
        if is_masked(array) and not array.dtype.names:
            return column.masked(np.ascontiguousarray(np.ma.getmaskarray(array)))
        return column
    kind = array.dtype.kind
    if kind == "M":
        ticks, unit = to_ticks(array)
        return Column(ticks).as_times(unit, "date" if unit == "D" else times)
    if kind == "m":
        per_day = 1 if array.dtype == "m8" and np.isnat(array).all() else ticks_per_day(array, name)
        return Column(as_integers(array)).as_durations(per_day)
    if kind == "f" and array.itemsize > 8:
        with np.errstate(over="ignore"):
            return Column(array.astype(np.float64))
    return Column(array)


def borrow(array: NDArray[Any]) -> Column | None:
    """A `Column` that shares the memory of an array of booleans or numbers, or else None.

    Text is not borrowed, because it may have lone surrogates that Rust could not give back.
    """
    is_plain = array.dtype.kind in "biu" or array.dtype.char in "fd"
    return Column(array) if type(array) is np.ndarray and is_plain else None


def to_cells(array: NDArray[Any]) -> list[Any]:
    """Every value as a Python object, in C order."""
    array = np.ravel(array)
    return list(array) if array.dtype.kind in "mM" else array.tolist()


def is_masked(array: NDArray[Any]) -> bool:
    return is_from(array, "numpy.ma", "MaskedArray")


def objects(cells: list[Any]) -> NDArray[np.object_]:
    """A 1-D object array, even if the cells are sequences themselves."""
    return np.fromiter(cells, object, len(cells))
