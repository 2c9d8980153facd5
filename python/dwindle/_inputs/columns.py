"""Columns from pandas, Polars and Arrow as NumPy arrays, without a copy where that is possible.

Nulls come out as NaN, NaT, None or a mask, whichever loses nothing.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import InputError, refuse
from .cells import from_arrow, is_from

# Smaller chunks cost more to walk than to join.
_ROWS_WORTH_A_CHUNK = 4096


class Unwrapped(NamedTuple):
    """One array of any shape, or several 1-D chunks of one column."""

    chunks: list[NDArray[Any]]
    zoned: bool = False
    """Whether datetime64 values are instants in UTC, not readings of some wall clock."""

    @property
    def kind(self) -> str:
        return self.chunks[0].dtype.kind

    def joined(self) -> NDArray[Any]:
        if len(self.chunks) == 1:
            return self.chunks[0]
        masked = any(is_masked(chunk) for chunk in self.chunks)
        whole: NDArray[Any] = (np.ma if masked else np).concatenate(self.chunks)
        return whole

    def cells(self) -> list[Any]:
        """Every value as a Python object, in C order."""
        array = self.joined().ravel()
        return list(array) if array.dtype.kind in "mM" else array.tolist()


def is_masked(array: NDArray[Any]) -> bool:
    return type(array) is not np.ndarray and is_from(array, "numpy.ma", "MaskedArray")


def unwrap(value: Any, name: str) -> Unwrapped:
    """Any array-like or single value as NumPy arrays."""
    if isinstance(value, np.ndarray):
        return Unwrapped([value if is_masked(value) else np.asarray(value)])
    if is_from(value, "pandas", "Series", "Index") and not is_from(value, "pandas", "MultiIndex"):
        plain = isinstance(value.dtype, np.dtype)
        return Unwrapped([value.to_numpy()]) if plain else _from_pandas(value.array, name)
    if is_from(value, "pandas.api.extensions", "ExtensionArray"):
        return _from_pandas(value, name)
    if is_from(value, "polars", "Series"):
        return _from_polars(value)
    if is_from(value, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(value)
    try:
        array = np.asarray(value)
        if isinstance(value, list | tuple) and array.size:
            if array.ndim > 1:
                return _stacked([unwrap(item, name) for item in value], array.shape, name)
            # NumPy makes text or durations of a whole list for the sake of one such item.
            if array.dtype.kind in "SUmMc":
                array = np.asarray(value, object)
    except (MemoryError, InputError):
        raise
    except Exception as error:
        raise refuse(name, value, f"cannot be read as an array: {error}") from error
    return Unwrapped([array])


def unwrap_column(value: Any, name: str) -> Unwrapped:
    """As `unwrap`, for what must have one dimension."""
    column = unwrap(value, name)
    if column.chunks[0].ndim != 1:
        raise InputError(name, f"has shape {column.chunks[0].shape}; give a 1-D column")
    return column


def objects(cells: list[Any]) -> NDArray[np.object_]:
    """A 1-D object array, even if the cells are sequences themselves."""
    return np.fromiter(cells, object, len(cells))


def _stacked(rows: list[Unwrapped], shape: tuple[int, ...], name: str) -> Unwrapped:
    """A list of array-likes as one array. `np.asarray` would drop their masks and zones."""
    arrays = [row.joined() for row in rows]
    if len({row.zoned for row in rows}) > 1:
        raise InputError(name, "mixes times that have a zone with others; give them all one")
    if len({array.dtype for array in arrays}) > 1:
        return Unwrapped([objects([c for row in rows for c in row.cells()]).reshape(shape)])
    return Unwrapped([(np.ma if any(map(is_masked, arrays)) else np).stack(arrays)], rows[0].zoned)


def _from_pandas(array: Any, name: str) -> Unwrapped:
    dtype = array.dtype
    if is_from(array, "pandas.arrays", "ArrowExtensionArray"):
        return _from_arrow(array.__arrow_array__())
    if is_from(dtype, "pandas", "DatetimeTZDtype"):
        return Unwrapped([np.asarray(array.tz_convert(None))], zoned=True)
    if is_from(dtype, "pandas", "CategoricalDtype") and len(array.categories):
        categories = unwrap(array.categories, name)
        values = np.ma.masked_array(categories.joined()[array.codes], array.codes < 0)
        return Unwrapped([values], categories.zoned)
    if is_from(array, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"):
        nulls = array.isna()
        if not nulls.any():
            return Unwrapped([array.to_numpy(dtype.numpy_dtype)])
        filled = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return Unwrapped([np.ma.masked_array(filled, nulls)])
    return Unwrapped([np.asarray(array)])


def _from_polars(series: Any) -> Unwrapped:
    dtype = series.dtype
    kind = str(dtype.base_type())
    exact = (dtype.is_integer() and "128" not in kind) or kind == "Boolean"
    if not (exact or dtype.is_float() or kind in ("Datetime", "Date", "Duration")):
        return Unwrapped([objects(series.to_list())])

    def convert(chunk: Any) -> Any:
        if exact and chunk.null_count():
            filled = chunk.fill_null(strategy="zero")
            return np.ma.masked_array(filled.to_numpy(), chunk.is_null().to_numpy())
        return chunk.to_numpy()

    chunked = 1 < series.n_chunks() <= len(series) // _ROWS_WORTH_A_CHUNK
    chunks = series.get_chunks() if chunked else [series]
    return Unwrapped(list(map(convert, chunks)), getattr(dtype, "time_zone", None) is not None)


def _from_arrow(array: Any) -> Unwrapped:
    import pyarrow as pa

    if pa.types.is_dictionary(array.type):
        if "view" in str(array.type):  # Arrow cannot decode these itself
            return Unwrapped([objects(array.to_pylist())])
        array = array.cast(array.type.value_type)
    kind = array.type
    exact = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    timed = pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return Unwrapped([array.to_numpy(zero_copy_only=False)])
    if not (exact or timed or pa.types.is_floating(kind)):
        return Unwrapped([objects(list(map(from_arrow, array)))])

    def convert(chunk: Any) -> Any:
        if exact and chunk.null_count:
            filled = chunk.fill_null(False if pa.types.is_boolean(kind) else 0)
            return np.ma.masked_array(convert(filled), convert(chunk.is_null()))
        return chunk.to_numpy(zero_copy_only=False)

    chunked = 0 < getattr(array, "num_chunks", 0) <= max(1, len(array) // _ROWS_WORTH_A_CHUNK)
    chunks = array.chunks if chunked else [array]
    return Unwrapped(list(map(convert, chunks)), getattr(kind, "tz", None) is not None)


def take(column: Any, rows: NDArray[np.int64], name: str) -> list[Any]:
    """The cells at `rows` as Python objects. No other cell is touched."""
    if isinstance(column, list | tuple | range):
        return [column[row] for row in rows.tolist()]
    if is_from(column, "pandas", "Series", "Index"):
        arrow_backed = hasattr(column.dtype, "storage") and column.dtype.storage != "python"
        if not arrow_backed:
            return list(column.take(rows).tolist())
        column = column.array
    if is_from(column, "pandas.arrays", "ArrowExtensionArray"):
        column = column.__arrow_array__()
    if is_from(column, "pandas.api.extensions", "ExtensionArray"):
        return list(column.take(rows).tolist())
    if is_from(column, "polars", "Series"):
        return list(column.gather(rows).to_list())
    if is_from(column, "pyarrow", "Array", "ChunkedArray"):
        # Arrow's own take would first join all the chunks.
        return [from_arrow(column[row]) for row in rows.tolist()]
    return Unwrapped([unwrap_column(column, name).joined()[rows]]).cells()


def find_nulls(column: Any, name: str) -> NDArray[np.bool_]:
    """Which cells of a column are null."""
    if isinstance(column, list):
        return _native.find_nulls(column)
    whole = unwrap_column(column, name)
    array = whole.joined()
    if whole.kind not in "biufM":
        return _native.find_nulls(whole.cells())
    values = np.asarray(array)
    nulls: NDArray[np.bool_] = values != values  # true for NaN and NaT
    return nulls | np.ma.getmaskarray(array) if is_masked(array) else nulls


def encode_text(column: Any) -> tuple[NDArray[Any], list[Any]] | None:
    """Codes, with -1 for a null, and the cells they stand for, if the column's library can find
    them without making an object for each row."""
    if is_from(column, "pandas", "Series", "Index") and not isinstance(column.dtype, np.dtype):
        column = column.array
    if is_from(column, "pandas", "Categorical"):
        return column.codes, column.categories.tolist()
    if is_from(column, "pandas.arrays", "ArrowExtensionArray"):
        column = column.__arrow_array__()
    if is_from(column, "pyarrow", "Array", "ChunkedArray"):
        # Arrow cannot encode or join every type; the cells are then read one by one.
        with contextlib.suppress(NotImplementedError, ValueError, OverflowError):
            coded = column.dictionary_encode()
            coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
            codes = coded.indices.cast("int32").fill_null(-1)
            return codes.to_numpy(), coded.dictionary.to_pylist()
    elif is_from(column, "polars", "Series"):
        import polars as pl

        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            names = column.unique().drop_nulls().cast(pl.String).to_list()
            codes = column.cast(pl.Enum(names)).to_physical().cast(pl.Int32).fill_null(-1)
            return codes.to_numpy(), names
    return None
