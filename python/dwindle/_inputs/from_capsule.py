"""The batches of any object with `__arrow_c_stream__`, such as a DuckDB relation."""

import importlib.util
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, shortened
from .._native import ArrowArray, ArrowStream, Column
from .library import Frame


def to_column(value: ArrowArray, name: str) -> Column | None:
    column = Column.from_arrow(value)
    if column is None or column.kind == "objects":
        return Column(take(value, np.arange(len(value)), name))
    return column


def borrow(column: ArrowArray) -> Column | None:
    return Column.from_arrow(column)


def take(column: ArrowArray, rows: NDArray[np.int64], name: str) -> list[Any]:
    borrowed = Column.from_arrow(column)
    if borrowed is not None and borrowed.kind in ("booleans", "numbers", "text"):
        return borrowed.take(rows)
    if importlib.util.find_spec("pyarrow") is None:
        advice = "install pyarrow, or cast it to text or integers"
        raise InputError(name, f"has the Arrow type {shortened(column.type_name, 200)}; {advice}")
    import pyarrow as pa

    from . import from_arrow

    cells = from_arrow.take(pa.array(column), rows, name) or []
    hidden = map(column.is_hidden, rows.tolist())
    return [None if is_hidden else cell for cell, is_hidden in zip(cells, hidden, strict=True)]


def to_frame(value: ArrowArray) -> Frame | None:
    names = value.names
    return None if names is None else Frame(names, value.field, not len(value), to_column)


to_struct = to_frame


def to_batches(value: Any) -> Iterator[ArrowArray] | None:
    if not hasattr(type(value), "__arrow_c_stream__"):
        return None
    stream = ArrowStream(value)
    empty = stream.empty()
    return None if empty.names is None else chain([empty], stream)
