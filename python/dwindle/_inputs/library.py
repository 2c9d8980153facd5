"""What dwindle needs to know of a dataframe library. Each has a `from_*.py` that provides it."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .._native import ArrowArray, Column

T = TypeVar("T")

_MODULES = {"pandas": "from_pandas", "polars": "from_polars", "pyarrow": "from_arrow"}


class Frame(NamedTuple):
    """A table, or a struct column. Its columns are fetched by position, and only when needed."""

    names: list[Any]
    fetch: Callable[[int], Any]
    is_empty: bool
    to_column: Callable[[Any, str], Column | list[Any] | None]
    """Turns a column that `fetch` gave into one that Rust reads."""


class Library(Protocol):
    """Each function gives None for an object that it does not handle."""

    def to_column(self, value: Any, name: str) -> Column | None:
        """A `Column` that shares the value's memory if its layout allows, or else a copy."""

    def borrow(self, column: Any) -> Column | None:
        """A `Column` that shares the memory of `column`, or None if it would have to be copied."""

    def take(self, column: Any, rows: NDArray[np.int64], name: str) -> list[Any] | None:
        """Some of a column's cells, as Python objects. No other cell is touched."""

    def to_frame(self, value: Any) -> Frame | None:
        """A table that is in memory."""

    def to_struct(self, column: Any) -> Frame | None:
        """The fields of a struct column."""

    def to_batches(self, value: Any) -> Iterator[Any] | None:
        """The tables of a stream. There is at least one."""


def once_per_type(function: Callable[[type], T]) -> Callable[[type], T]:
    return functools.lru_cache(maxsize=256)(function)


@once_per_type
def library_of(kind: type) -> Library | None:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    module = next((_MODULES[package] for package in packages if package in _MODULES), None)
    if kind is ArrowArray:
        module = "from_capsule"
    return cast(Library, importlib.import_module(f".{module}", __package__)) if module else None
