"""Polars' series and frames."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .._native import Column
from .library import Frame

# Polars exports these types in forms of its own, which are not standard Arrow.
_NOT_ARROW = ("Object", "Int128", "UInt128", "Extension", "BaseExtension")


def to_column(value: Any, name: str) -> Column | None:
    if not isinstance(value, pl.Series):
        return None
    kind = value.dtype.base_type().__name__
    if kind == "Null":
        return Column.nulls(len(value))
    # Exporting a categorical would renumber every row's code.
    categories = getattr(value.dtype, "categories", None) if kind == "Categorical" else None
    if categories is not None and len(value) > 10_000 and hasattr(categories, "to_series"):
        codes = Column.from_arrow(value.to_physical())
        names = Column.from_arrow(categories.to_series())
        if codes is not None and names is not None:
            return codes.as_codes_of(names)
    column = None if kind in _NOT_ARROW else Column.from_arrow(value)
    return Column(value.to_list()) if column is None or column.kind == "objects" else column


def borrow(column: Any) -> Column | None:
    if not isinstance(column, pl.Series):
        return None
    kind = column.dtype.base_type().__name__
    return None if kind in (*_NOT_ARROW, "Null", "Categorical") else Column.from_arrow(column)


def take(column: Any, rows: NDArray[np.int64], name: str) -> list[Any] | None:
    return column.gather(rows).to_list() if isinstance(column, pl.Series) else None


def to_frame(value: Any) -> Frame | None:
    if isinstance(value, pl.DataFrame):
        return Frame(value.columns, value.to_series, not len(value), to_column)
    return None


def to_struct(column: Any) -> Frame | None:
    if isinstance(column, pl.Series) and isinstance(column.dtype, pl.Struct):
        return to_frame(column.struct.unnest())
    return None


def to_batches(value: Any) -> Iterator[Any] | None:
    if not isinstance(value, pl.LazyFrame):
        return None

    def batches() -> Iterator[pl.DataFrame]:
        yield from value.collect_batches()

    return chain([pl.DataFrame(schema=value.collect_schema())], batches())
