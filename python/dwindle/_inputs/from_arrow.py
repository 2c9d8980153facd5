"""pyarrow's arrays, tables and readers."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._native import Column
from .cells import from_arrow
from .library import Frame


def to_column(value: Any, name: str) -> Column | None:
    if not isinstance(value, pa.Array | pa.ChunkedArray):
        return None
    column = Column.from_arrow(value)
    return (
        Column(list(map(from_arrow, value)))
        if column is None or column.kind == "objects"
        else column
    )


def take(column: Any, rows: NDArray[np.int64], name: str) -> list[Any] | None:
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return None
    # Arrow's own take would first join all the chunks.
    borrowed = Column.from_arrow(column)
    if borrowed is not None and borrowed.kind in ("booleans", "numbers", "text"):
        return borrowed.take(rows)
    return [from_arrow(column[row]) for row in rows.tolist()]


def to_frame(value: Any) -> Frame | None:
    if isinstance(value, pa.Table | pa.RecordBatch):
        return Frame(value.schema.names, value.column, not len(value))
    return None


def to_struct(column: Any) -> Frame | None:
    if isinstance(column, pa.Array | pa.ChunkedArray) and pa.types.is_struct(column.type):
        names = [field.name for field in column.type]
        return Frame(names, lambda place: column.flatten()[place], not len(column))
    return None


def to_batches(value: Any) -> Iterator[Any] | None:
    # Read by pyarrow itself, so that an error keeps its own type.
    if isinstance(value, pa.RecordBatchReader):
        return chain([pa.Table.from_batches([], value.schema)], value)
    return None
