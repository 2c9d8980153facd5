"""Reads the tables of one call into the form that Rust takes, and keeps what it must warn of."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, SchemaWarning, invalid_value, warn
from .._inputs.checks import choice, instance
from .._inputs.columns import require_booleans, to_column, to_flat_column
from .._inputs.times import warn_if_naive
from .._native import Fields, TimeParser, metric_names
from .layout import Nested, find_layout
from .missing import rows_to_skip
from .names import list_names
from .schema import Schema
from .suspicions import absent_key, all_names, stands_in, unparsed
from .tables import Table

NEGATIVE_DISTANCES = (
    "distance has values below zero, which all tie; say what kind of distance it is with metric=,"
    ' such as metric="negative_inner_product"'
)
_METRICS = (None, *metric_names())


class Reader:
    """`wanted` are the fields that the call reads if they are there, and `required` must be.

    `extras` are its own arguments that are columns or name them. A tuple of names is several.
    """

    __slots__ = (
        "_first", "_named", "_required", "_wanted", "extras", "may_skip", "names", "schema",
        "suspicion", "times",
    )  # fmt: skip

    def __init__(
        self,
        schema: Schema,
        wanted: tuple[str, ...],
        required: tuple[str, ...],
        extras: dict[str, Any],
    ) -> None:
        self.schema = schema if type(schema) is Schema else instance("schema", schema, Schema)
        self.may_skip = schema.missing == "skip"
        self.times = TimeParser(*schema._times)
        self.extras = extras
        self.suspicion: str | None = None
        self._wanted, self._required = wanted, required
        self._first: tuple[object, ...] | None = None
        self._named: tuple[tuple[str, str], ...] = ()
        for argument, value in extras.items():
            if isinstance(value, str):
                self._named += ((argument, value),)
            elif type(value) is KeyNames:
                self._named += tuple((argument, name) for name in value)

    def find(self, table: Table) -> dict[str, str]:
        """Find the column behind each wanted field, as `names`."""
        naming = self.schema._naming
        nested: Nested = ()
        if naming.prefixes:
            nested = tuple((prefix, table.names_under(prefix)) for prefix in naming.prefixes)
        self.names, suspects = find_layout(naming, self._wanted, self._named, table.names, nested)
        for field in self._required:
            if field not in self.names and not table.is_empty:
                raise _absent(field, table, nested, self.schema)
        if self.suspicion is None and (
            nested or "per" in self.extras or "latest_per" in self.extras
        ):
            self.suspicion = absent_key(self.extras, table, nested) or unparsed(table, nested)
        for suspect in suspects:
            if self.suspicion is None and (
                suspect.rival is None or stands_in(table, suspect.name, suspect.rival)
            ):
                self.suspicion = suspect.message
        return self.names

    def find_in_batch(self, table: Table) -> bool:
        """The same for a stream, whose first batch decides. False for a batch to pass over: with no
        rows, a column of dicts cannot show its keys."""
        if self._first is None:
            prefixes = self.schema._naming.prefixes
            if table.has_no_rows and not all(map(table.names_under, prefixes)):
                return False
            self._first = table.names
            self.find(table)
        elif different := set(self._first).symmetric_difference(table.names):
            names = ", ".join(sorted(map(repr, different)))
            problem = f"has a batch that differs from the first in {names}"
            raise InputError("drawers", f"{problem}; give every batch the same columns", 0)
        return True

    def read(self, table: Table, fields: Iterable[tuple[str, str]]) -> Fields:
        """These fields, each with its column's name, and the extras."""
        columns: dict[str, Any]
        if table.is_empty:
            columns = {field: [] for field in self._required}
        else:
            columns = {field: table.borrow(name, field) for field, name in fields}
        for argument, value in self.extras.items():
            if isinstance(value, str):
                columns[argument] = [] if table.is_empty else table.borrow(value, argument)
            elif type(value) is KeyNames:
                columns[argument] = tuple(
                    [] if table.is_empty else table.borrow(name, argument) for name in value
                )
            else:
                if argument == "where":
                    require_booleans(value, to_column(value, argument), argument)
                columns[argument] = to_flat_column(value, argument)
        return Fields(columns, len(columns[self._required[0]]), self.times)

    def rows_to_skip(self, table: Table, fields: Fields, end: int) -> NDArray[np.int64]:
        names = {} if table.is_empty else self.names | self.extras
        return rows_to_skip(table, fields, names, end, may_skip=self.may_skip)

    def first_error(self, error: InputError, table: Table, fields: Fields) -> InputError:
        """`error`, or the error for a missing value in an earlier row."""
        if error.row and not self.may_skip:
            try:
                self.rows_to_skip(table, fields, error.row)
            except InputError as earlier:
                return earlier
        return error

    def warn(self) -> None:
        """Call this once everything is read, and before anything is changed."""
        warn_if_naive(self.times)
        if self.suspicion is not None:
            warn(self.suspicion, SchemaWarning)


class KeyNames(tuple[str, ...]):
    """The names that `per` or `latest_per` gives."""


def key_names(argument: str, value: object) -> KeyNames:
    names = (value,) if isinstance(value, str) else value
    if isinstance(names, tuple | list) and names and all(isinstance(name, str) for name in names):
        return KeyNames(names)
    raise invalid_value(
        argument, value, "is not allowed; give a column's name, or a tuple of names"
    )


def pick_relevance(relevance: object, distance: object, metric: str | None) -> dict[str, Any]:
    """The one of the two that was given, if any, under its name."""
    if distance is None:
        if metric is not None:
            advice = "pass the store's distances as distance=, or leave metric out"
            raise InputError("metric", f"applies only to distances; {advice}")
        return {} if relevance is None else {"relevance": relevance}
    if relevance is not None:
        raise InputError("distance", "stands in for relevance; give only one of the two")
    check_metric(metric)
    return {"distance": distance}


def named_relevance(relevance: object, distance: object, metric: str | None) -> dict[str, Any]:
    """The same, for a call that needs one of them, as a column's name."""
    picked = pick_relevance(relevance, distance, metric)
    if not picked:
        raise InputError(
            "relevance", "or distance is required; give the name of the search's scores"
        )
    for argument, name in picked.items():
        if not isinstance(name, str):
            raise invalid_value(argument, name, "is not a column's name; give one")
    return picked


def check_metric(metric: str | None) -> None:
    choice("metric", metric, _METRICS)


def _absent(field: str, table: Table, nested: Nested, schema: Schema) -> InputError:
    if getattr(schema, field) is False:
        return InputError(field, f"is required; leave Schema({field}=False) out")
    advice = (
        f"name its column with Schema({field}=...), or where it is nested with Schema(root=...)"
    )
    return InputError(
        field, f"is required; {advice}; {list_names(all_names(table, nested), field)}"
    )
