"""Tables of things other than drawers, read by the same rules."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, SchemaWarning, invalid_value, warn
from .._inputs.cells import to_builtin
from .._inputs.columns import count_rows, require_length, to_cells
from .._native import Column, TimeParser, is_null, read_numbers
from .missing import first_filled
from .names import find_field, list_names, resembles
from .tables import Table, open_drawers, read_each

T = TypeVar("T")


class Records:
    """One table. Each reader gives every row; `kept` then has those that are no blank lines.

    Errors are gathered, so that `check` raises the one in the earliest row.
    """

    def __init__(self, table: Table, required: tuple[str, ...], optional: tuple[str, ...]) -> None:
        found = {
            field: find_field(field, table.names, "rename one") for field in required + optional
        }
        self._names = {field: name for field, name in found.items() if name is not None}
        for field in required:
            if field not in self._names:
                raise InputError(field, f"is required; {list_names(table.names, field)}")
        self._table, self._required = table, required
        self.length = count_rows(table.column(self._names[required[0]], required[0]), required[0])
        self.kept = np.ones(self.length, bool)
        self._errors: list[InputError] = []
        unread = [
            name for name in table.names if isinstance(name, str) and name not in found.values()
        ]
        self.suspicions = [
            f"{name!r} looks like {field}, but is not read; rename it, or drop it"
            for field in optional
            for name in unread
            if field not in self._names and resembles(name, field)
        ]

    def numbers(self, field: str) -> NDArray[np.float64]:
        """NaN for those missing."""
        values = np.full(self.length, np.nan)
        with self._noting_errors():
            if field in self._names:
                values = read_numbers(self._borrow(field), field)
                self._require(field, values != values)
        return values

    def times(self, field: str, parser: TimeParser) -> NDArray[np.datetime64]:
        values = np.full(self.length, np.datetime64("NaT", "us"))
        with self._noting_errors():
            if field in self._names:
                values = parser.micros(self._borrow(field), field).view("M8[us]")
        return values

    def cells(self, field: str, read: Callable[[Any, int], T]) -> list[T | None]:
        """What `read` makes of each cell and its row, and None for a null."""
        values: list[T | None] = [None] * self.length
        with self._noting_errors():
            for row, cell in enumerate(self._cells(field)):
                if isinstance(cell, list | tuple) or not is_null(cell):
                    values[row] = read(cell, row)
            self._require(field, np.array([value is None for value in values], bool))
        return values

    def texts(self, field: str, *, keep_blank: bool = False) -> list[Any]:
        """Each exactly a `str`, or None for a null."""
        values: list[Any] = [None] * self.length
        with self._noting_errors():
            cells = self._cells(field)
            if not set(map(type, cells)) <= {str, type(None)}:
                cells = [_as_text(field, cell, row) for row, cell in enumerate(cells)]
            if cells and (field in self._required or not keep_blank):
                nulls = Column(cells).nulls_at(np.arange(self.length))
                if nulls.any():
                    cells = list(cells)
                    for row in np.flatnonzero(nulls).tolist():
                        nulls[row] = cells[row] is None or not keep_blank
                        cells[row] = None if nulls[row] else cells[row]
                    self._require(field, nulls)
            values = cells or values
        return values

    def note(self, error: InputError) -> None:
        self._errors.append(error)

    def check(self) -> None:
        if self._errors:
            raise min(self._errors, key=lambda error: -1 if error.row is None else error.row)

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.note(error)

    def _borrow(self, field: str) -> Column | list[Any]:
        column = self._table.borrow(self._names[field], field)
        require_length(field, len(column), self.length)
        return column

    def _cells(self, field: str) -> list[Any]:
        if field not in self._names:
            return []
        column = self._table.column(self._names[field], field)
        require_length(field, count_rows(column, field), self.length)
        if isinstance(column, list | tuple):
            return list(column)
        return (
            column.tolist()
            if getattr(column, "ndim", 1) > 1 and field == "contributors"
            else to_cells(column, field)
        )

    def _require(self, field: str, nulls: NDArray[np.bool_]) -> None:
        if field in self._required and nulls.any():
            if (row := first_filled(self._table, np.flatnonzero(nulls))) is not None:
                raise InputError(field, "is missing; fill it in, or drop the row", row)
            self.kept &= ~nulls


def read_records(
    given: object,
    argument: str,
    required: tuple[str, ...],
    optional: tuple[str, ...],
    read: Callable[[Records], dict[str, list[Any] | NDArray[Any]]],
) -> tuple[dict[str, Any], NDArray[np.int64]]:
    """The columns that `read` makes of a table, rows or a stream, less any blank lines, and the
    caller's number for each row."""
    parts, kept, suspicions = [], [np.empty(0, bool)], []

    def read_table(table: Table, _start: int) -> int:
        records = Records(table, required, optional)
        parts.append(read(records))
        records.check()
        kept.append(records.kept)
        suspicions.extend(records.suspicions)
        return records.length

    read_each(open_drawers(given, False, argument), read_table)
    if suspicions:
        warn(suspicions[0], SchemaWarning)
    rows = np.flatnonzero(np.concatenate(kept))
    return {
        name: _joined([part[name] for part in parts], rows) for name in (parts[0] if parts else ())
    }, rows


def _joined(parts: list[Any], rows: NDArray[np.int64]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)[rows]
    cells = parts[0] if len(parts) == 1 else [cell for part in parts for cell in part]
    return cells if len(rows) == len(cells) else [cells[row] for row in rows.tolist()]


def _as_text(field: str, cell: object, row: int) -> str | None:
    value = to_builtin(cell)
    if value is None or isinstance(value, str):
        return value and str.__str__(value)
    raise invalid_value(
        field, cell, "is not text; convert it with str, or read the column as text", row
    )
