"""pandas' series, indexes, extension arrays and frames."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._native import Column
from . import from_numpy
from .library import Frame, Library, library_of

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def to_column(value: Any, name: str) -> Column | None:
    if isinstance(value, pd.Series | pd.Index):
        if isinstance(value.dtype, np.dtype):
            return from_numpy.to_column(value.to_numpy(), name, times="frame")
        value = value.array
    if not isinstance(value, pd.api.extensions.ExtensionArray):
        return None
    if backing := _arrow_behind(value):
        return backing.library.to_column(backing.array, name)
    if isinstance(value.dtype, pd.DatetimeTZDtype):
        in_utc = np.asarray(value.view(f"M8[{value.unit}]"))
        return from_numpy.to_column(in_utc, name, times="zoned")
    if isinstance(value, pd.Categorical):
        return Column(value.codes).as_codes_of(to_column(value.categories, name) or Column([]))
    if isinstance(value, _MASKED):
        # No public method gives the values without copying them.
        return Column(value._data).masked(np.ascontiguousarray(value._mask))
    return from_numpy.to_column(np.asarray(value), name, times="frame")


def borrow(column: Any) -> Column | None:
    if backing := _arrow_behind(column):
        return backing.library.borrow(backing.array)
    # A `RangeIndex` has no array until it is asked for one.
    if isinstance(column, pd.Series) and _holds_numpy_numbers(column):
        return from_numpy.borrow(column.to_numpy())
    return None


def take(column: Any, rows: NDArray[np.int64], name: str) -> list[Any] | None:
    if not isinstance(column, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return None
    if backing := _arrow_behind(column):
        return backing.library.take(backing.array, rows, name)
    if isinstance(column, pd.Series) and _holds_numpy_numbers(column):
        return list(column.to_numpy()[rows].tolist())  # `.array` would give NumPy's scalars
    # `Series.take` would also take from the index, which is wasted work.
    return list((column.array if isinstance(column, pd.Series) else column).take(rows).tolist())


def to_frame(value: Any) -> Frame | None:
    if not isinstance(value, pd.DataFrame):
        return None
    names = value.columns.tolist()
    levels = [name for name in value.index.names if name is not None and name not in names]

    def fetch(place: int) -> Any:
        if place < len(names):
            return value.iloc[:, place]
        return value.index.get_level_values(levels[place - len(names)])

    return Frame(names + levels, fetch, not len(value), to_column)


def to_struct(column: Any) -> Frame | None:
    backing = _arrow_behind(column)
    return backing.library.to_struct(backing.array) if backing else None


def to_batches(value: Any) -> Iterator[Any] | None:
    return None


def _holds_numpy_numbers(column: Any) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufc"


class _ArrowBacking(NamedTuple):
    library: Library
    array: Any


def _arrow_behind(column: Any) -> _ArrowBacking | None:
    """The pyarrow array that holds a column, if one does, and the module that reads it."""
    if getattr(getattr(column, "dtype", None), "storage", "python") == "python":
        return None
    array = getattr(column, "array", column).__arrow_array__()
    library = library_of(type(array))
    return None if library is None else _ArrowBacking(library, array)
