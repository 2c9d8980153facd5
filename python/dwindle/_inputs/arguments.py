"""The slow lane of the array gateway: anything array-like, in a form the native module borrows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, refuse
from .cells import plain, to_days, to_float
from .columns import Unwrapped, is_masked, unwrap
from .sources import source_code

Numbers: TypeAlias = float | NDArray[Any] | tuple[NDArray[Any], ...]
"""A constant, an array, or the chunks of a column. Nulls are NaN."""


def read_argument(value: object, name: str, in_days: bool, is_source: bool, out: object) -> Numbers:
    """One argument of a kernel method."""
    column = unwrap(value, name)
    shape = column.chunks[0].shape
    if isinstance(out, np.ndarray) and any(np.shares_memory(c, out) for c in column.chunks):
        raise InputError("out", "overlaps an input; give a separate array")
    if name == "where":
        require_booleans(column, name)

    if column.kind in "biuf":
        numbers = borrowable(column)
    elif column.kind == "m":
        durations = column.joined()
        if is_masked(durations):
            durations = np.ma.filled(durations, np.timedelta64("NaT"))
        numbers = np.array(to_days(durations, name, allowed=in_days), order="C")
    else:

        def read(row: int | None, cell: object) -> float:
            if is_source and isinstance(cell, str):
                return source_code(cell, row)
            return to_float(cell, name, row, in_days=in_days)

        if not shape:
            return read(None, column.cells()[0])
        cells = [read(row, cell) for row, cell in enumerate(column.cells())]
        numbers = np.array(cells, np.float64).reshape(column.joined().shape)
    return numbers if shape else float(np.ravel(numbers)[0])


def require_booleans(column: Unwrapped, name: str) -> None:
    """Refuse numbers as a mask: they might be meant as positions."""
    if column.kind == "b" or not column.chunks[0].size:
        return
    if column.kind != "O":
        raise refuse(name, column.chunks[0], "is not boolean; give True or False for each row")
    for row, cell in enumerate(column.cells()):
        if not isinstance(plain(cell), bool | None):
            raise refuse(name, cell, "is not boolean; give True or False for each row", row)


def borrowable(column: Unwrapped) -> NDArray[Any] | tuple[NDArray[Any], ...]:
    """Booleans, integers or floats, copied only if their layout is odd or they are masked."""
    chunks = tuple(map(_borrowable, column.chunks))
    return chunks[0] if len(chunks) == 1 else chunks


def _borrowable(array: NDArray[Any]) -> NDArray[Any]:
    if is_masked(array):
        nulls = np.ma.getmaskarray(array)
        array = np.asarray(array)
        if nulls.any():
            array = np.where(nulls, np.nan, array)
    dtype = array.dtype
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        with np.errstate(over="ignore"):
            array = array.astype(np.float32 if dtype.itemsize < 4 else np.float64, order="C")
    elif not (dtype.isnative and array.flags.c_contiguous and array.flags.aligned):
        array = array.astype(dtype.newbyteorder("="), order="C")
    return array.view(np.uint8) if dtype.kind == "b" else array


def broadcast(names: list[str], given: list[Numbers]) -> list[Numbers]:
    """The arguments with every array stretched to their common shape."""
    values = [np.concatenate(value) if isinstance(value, tuple) else value for value in given]
    shape: tuple[int, ...] = ()
    for name, value in zip(names, values, strict=True):
        try:
            shape = np.broadcast_shapes(shape, np.shape(value))
        except (ValueError, RuntimeError):  # NumPy broadcasts at most 32 dimensions
            problem = f"has shape {np.shape(value)}, which cannot be broadcast with {shape}"
            raise InputError(name, f"{problem}; give arrays of one length, or numbers") from None

    def stretch(value: Any) -> Numbers:
        if np.size(value) == 1 and np.shape(value) != shape and shape in map(np.shape, values):
            return float(np.ravel(value)[0])
        return np.ascontiguousarray(np.broadcast_to(value, shape)) if np.ndim(value) else value

    return [stretch(value) for value in values]
