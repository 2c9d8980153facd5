"""pyarrow's arrays, tables and readers."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._native import Column
from .cells import from_arrow
from .library import Frame

_BYTES_PER_CHUNK = 1024


def to_column(value: Any, name: str) -> Column | None:
    if not isinstance(value, pa.Array | pa.ChunkedArray):
        return None
    column = borrow(value)
    if column is None or column.kind == "objects":
        return Column(list(map(from_arrow, value)))
    return column


def take(column: Any, rows: NDArray[np.int64], name: str) -> list[Any] | None:
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return None
    # Arrow's own take would first join all the chunks.
    borrowed = borrow(column)
    if borrowed is not None and borrowed.kind in ("booleans", "numbers", "text"):
        return borrowed.take(rows)
    return [from_arrow(column[row]) for row in rows.tolist()]


def to_frame(value: Any) -> Frame | None:
    if isinstance(value, pa.Table | pa.RecordBatch):
        return Frame(value.schema.names, value.column, not len(value), to_column)
    return None


def to_struct(column: Any) -> Frame | None:
    if isinstance(column, pa.Array | pa.ChunkedArray) and pa.types.is_struct(column.type):
        names = [field.name for field in column.type]
        return Frame(names, partial(_field_of, column), not len(column), to_column)
    return None


def to_batches(value: Any) -> Iterator[Any] | None:
    # Read by pyarrow itself, so that an error from the stream keeps its type.
    if isinstance(value, pa.RecordBatchReader):
        return chain([pa.Table.from_batches([], value.schema)], value)
    return None


def _field_of(struct: Any, place: int) -> Any:
    """One field of a struct column, with a null wherever the struct is null."""
    # pyarrow aborts the process if it runs out of memory here, so make sure that there is enough.
    np.empty(_BYTES_PER_CHUNK * getattr(struct, "num_chunks", 1) * struct.type.num_fields, np.uint8)
    field = struct.flatten()[place]
    # `flatten` passes the struct's nulls to every field but one that is run-end encoded.
    if struct.null_count and pa.types.is_run_end_encoded(field.type):
        import pyarrow.compute as pc

        return pc.if_else(struct.is_valid(), pc.run_end_decode(field), None)
    return field


def borrow(column: Any) -> Column | None:
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return None
    # pyarrow 18 to at least 24 casts short text to views with a null buffer, and then crashes the
    # process when it exports them. Such a column is copied.
    is_coded = pa.types.is_dictionary(column.type)
    kind = column.type.value_type if is_coded else column.type
    if (name := str(kind)) in ("string_view", "binary_view"):
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        views = (chunk.dictionary if is_coded else chunk for chunk in chunks)
        if any(buffer is None for chunk in views for buffer in chunk.buffers()[2:]):
            plain = pa.large_string() if name == "string_view" else pa.large_binary()
            column = column.cast(
                pa.dictionary(column.type.index_type, plain) if is_coded else plain
            )
    return Column.from_arrow(column)
