"""A table's columns found by their fields, and read into forms that the native module borrows."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._config import instance
from .._errors import InputError
from .._inputs.arguments import Numbers, borrowable, require_booleans
from .._inputs.columns import Unwrapped, encode_text, find_nulls, take, unwrap_column
from .._inputs.times import Clock
from .._kernels.decay import DecayConfig
from .schema import Schema, candidates
from .tables import Rows, list_names, open_table

TIMES = frozenset({"created_at", "last_accessed_at", "expires_at"})
REQUIRED = ("importance", "created_at", "relevance", "distance", "where")

_BLANK_ROWS_AT_ONCE = 4096


class Fields:
    """The fields of one call's table. `given` holds those found, and `native` those read."""

    __slots__ = ("_candidates", "clock", "given", "ignored", "native", "schema", "table")

    def __init__(self, drawers: object, schema: Schema) -> None:
        self.schema = schema if type(schema) is Schema else instance("schema", schema, Schema)
        self.table = open_table(drawers)
        self.clock = Clock(schema.unit, schema.tz)
        self.given: dict[str, Any] = {}
        self.ignored: set[str] = set()
        self.native: dict[str, Any] = {}
        self._candidates = candidates(self.table.names)

    def name_of(self, field: str) -> str | None:
        """The column that holds `field`, if there is one."""
        name: str | None = getattr(self.schema, field)
        if name is not None or field not in self._candidates:
            return name
        names = self._candidates[field]
        if len(names) > 1:
            alike = ", ".join(map(repr, names))
            raise InputError(field, f"could be any of {alike}; name one with Schema({field}=...)")
        return names[0]

    def find(self, field: str) -> Any:
        """The column behind `field` as the caller holds it, or None."""
        name = self.name_of(field)
        if name is not None and field not in self.ignored:
            self.given[field] = [] if self.table.empty else self.table.column(name, field)
        return self.given.get(field)

    def require(self, field: str) -> int:
        """Find a field that must be there, and return the number of rows."""
        if self.table.empty:
            self.given[field] = []
        elif self.find(field) is None:
            advice = f"name its column with Schema({field}=...); {list_names(self.table.names)}"
            raise InputError(field, f"is required; {advice}")
        return count_rows(self.given[field], field)

    def read(self, fields: Iterable[str]) -> None:
        """Read those of these number and time fields that the table has."""
        for field in fields:
            if field not in self.given:
                named = getattr(self.schema, field) is not None
                if not (named or field in self._candidates) or self.find(field) is None:
                    continue
            column = as_cells_or_arrays(self.given[field], field)
            self.native[field] = (
                self.clock.column(column, field) if field in TIMES else read_numbers(column, field)
            )

    def read_extra(self, name: str, value: Any) -> None:
        """Read `relevance`, `distance` or `where`: a column, or the name of one."""
        if isinstance(value, str):
            value = [] if self.table.empty else self.table.column(value, name)
        elif name == "where":
            require_booleans(unwrap_column(value, name), name)
        self.given[name] = value
        self.native[name] = read_numbers(as_cells_or_arrays(value, name), name)

    def read_half_lives(self, decay: DecayConfig) -> None:
        column = self.find("domain") if decay.domain_half_lives else None
        if column is None or not decay.domain_half_lives:
            return
        known = {domain: code for code, domain in enumerate(decay.domain_half_lives)}
        days = np.array([*decay.domain_half_lives.values(), decay.half_life_days])
        coded = encode_text(column)
        if coded is not None and all(isinstance(domain, str | None) for domain in coded[1]):
            codes, days = coded[0], days[_native.domain_codes([*coded[1], None], known)]
        else:
            codes = _native.domain_codes(as_cells(column, "domain"), known)
        self.native["half_life"] = borrowable(Unwrapped([codes])), days.tolist()

    def ids_at(self, positions: NDArray[np.int64], rows: int) -> list[Any] | None:
        """The ids of the winners; no other becomes a Python object."""
        name = self.name_of("id")
        if name is None:
            return None
        if isinstance(self.table, Rows):
            return self.table.take(name, positions.tolist())
        column = self.find("id")
        if (found := count_rows(column, "id")) != rows:
            problem = f"has {found} rows where {rows} were expected; give columns of one length"
            raise InputError("id", problem)
        return take(column, positions, "id")

    def lacking(self, fields: Iterable[str] = REQUIRED) -> NDArray[np.int64]:
        """The rows to skip for a null in a required field. Raises unless they may be skipped."""
        rows = [np.empty(0, np.int64)]
        for field in fields:
            if field in self.given:
                rows.append(np.flatnonzero(self._nulls(field)))
                self._refuse_unless_blank(field, rows[-1])
        return np.unique(np.concatenate(rows)) if any(map(len, rows)) else rows[0]

    def blank_rows(self, field: str) -> NDArray[np.int64]:
        """The wholly blank rows, which must be among those where `field` is null."""
        rows = np.flatnonzero(find_nulls(self.given[field], field))
        return rows[self.table.blank(rows)]

    def earliest(self, error: InputError) -> InputError:
        """`error`, or the error for a null in an earlier row of the same field."""
        if error.row and error.argument in REQUIRED and error.argument in self.given:
            nulls = self._nulls(error.argument)[: error.row]
            try:
                self._refuse_unless_blank(error.argument, np.flatnonzero(nulls))
            except InputError as earlier:
                return earlier
        return error

    def _nulls(self, field: str) -> NDArray[np.bool_]:
        """The rows that the scan finds null, or failing that those that look it."""
        read = self.native.get(field)
        if isinstance(read, _native.TimeColumn):
            return read.nulls()
        return find_nulls(self.given[field], field) if read is None else find_nans(read)

    def _refuse_unless_blank(self, field: str, rows: NDArray[np.int64]) -> None:
        if self.schema.missing == "skip":
            return
        for start in range(0, len(rows), _BLANK_ROWS_AT_ONCE):
            some = rows[start : start + _BLANK_ROWS_AT_ONCE]
            filled = some[~self.table.blank(some)]
            if len(filled):
                advice = 'fill it in, or pass Schema(missing="skip") to leave such rows out'
                raise InputError(field, f"is missing; {advice}", int(filled[0]))


def count_rows(column: Any, name: str) -> int:
    try:
        if type(column) is list or not isinstance(column, str | bytes | Mapping | Set):
            return len(column)
    except TypeError:
        pass
    advice = "give a column for each field, or put single rows in a list"
    raise InputError(name, f"is a {type(column).__name__}, not a column; {advice}")


def as_cells_or_arrays(column: Any, name: str) -> list[Any] | Unwrapped:
    if type(column) is list:
        return column
    return list(column) if isinstance(column, list | tuple) else unwrap_column(column, name)


def as_cells(column: Any, name: str) -> list[Any]:
    found = as_cells_or_arrays(column, name)
    return found if isinstance(found, list) else found.cells()


def read_numbers(column: list[Any] | Unwrapped, name: str) -> Numbers:
    if not isinstance(column, list):
        if column.kind in "biuf":
            return borrowable(column)
        column = column.cells()
    return _native.read_numbers(column, name, name in ("pinned", "where"))


def find_nans(numbers: Numbers) -> NDArray[np.bool_]:
    if isinstance(numbers, tuple):
        return np.concatenate([np.isnan(chunk) for chunk in numbers])
    return np.asarray(np.isnan(numbers))


def pick_relevance(relevance: object, distance: object) -> list[tuple[str, Any]]:
    """The one of the two that was given, if any, with its name."""
    if relevance is not None and distance is not None:
        raise InputError("distance", "stands in for relevance; give only one of the two")
    if relevance is not None:
        return [("relevance", relevance)]
    return [] if distance is None else [("distance", distance)]
