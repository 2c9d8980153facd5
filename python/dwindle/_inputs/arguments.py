"""Reads the arguments of a kernel that Rust cannot: anything but a number or a plain array."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._native import Column
from .cells import not_days, to_float
from .columns import require_booleans, to_cells, to_column
from .sources import source_code

Numbers: TypeAlias = float | Column


class Fault(NamedTuple):
    """The error for a cell that is not a number, and the numbers that came before that cell.

    Rust checks those numbers first, so that the error which it raises is about the first bad row.
    """

    before: list[float]
    error: InputError


def read_argument(
    value: object, name: str, in_days: bool, is_source: bool, out: object
) -> Numbers | Fault:
    column = to_column(value, name)
    array = column.array
    if isinstance(out, np.ndarray) and array is not None and np.may_share_memory(array, out):
        if np.shares_memory(array, out):
            raise InputError("out", "overlaps an input; give a separate array")
        column = Column(array.copy())  # `out` lies in the gaps between its items
    if name == "where":
        require_booleans(value, column, name)
    if column.kind == "durations" and not in_days:
        raise not_days(name, value)
    if column.kind in ("booleans", "numbers", "decimals", "durations"):
        return column if column.shape else float(column.to_floats())

    numbers: list[float] = []
    for place, cell in enumerate(to_cells(value, name)):
        row = place if column.shape else None
        try:
            if is_source and isinstance(cell, str):
                numbers.append(source_code(cell, row))
            else:
                numbers.append(to_float(cell, name, row, in_days=in_days))
        except InputError as error:
            return Fault(numbers, error)
    if not column.shape:
        return numbers[0]
    return Column(np.array(numbers, np.float64).reshape(column.shape))


def broadcast(names: list[str], given: list[Numbers | NDArray[Any]]) -> list[Numbers]:
    """The arguments with every array stretched, as a view, to their common shape."""
    shapes = [getattr(value, "shape", ()) for value in given]
    shape: tuple[int, ...] = ()
    for name, own in zip(names, shapes, strict=True):
        try:
            shape = np.broadcast_shapes(shape, own)
        except (ValueError, RuntimeError):  # NumPy broadcasts at most 32 dimensions
            problem = f"has shape {own}, which cannot be broadcast with {shape}"
            raise InputError(name, f"{problem}; give arrays of one length, or numbers") from None

    def stretch(value: Numbers | NDArray[Any]) -> Numbers:
        if isinstance(value, float):
            return value
        column = value if isinstance(value, Column) else Column(value)
        if column.shape == shape:
            return column
        array = column.to_floats() if column.array is None else column.array
        if array.size == 1 and shape in shapes:
            return float(array.item())
        return Column(np.broadcast_to(array, shape))

    return [stretch(value) for value in given]
