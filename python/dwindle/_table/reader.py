"""The one reader: from a table, rows or a stream, through names, to a native sink."""

import sys
from contextlib import closing
from typing import Any, NamedTuple

from .._errors import InputError, moved
from .._inputs.columns import require_booleans, to_column, to_flat_column, to_objects
from .._native import Field
from . import doubts, hints
from .fields import ID, IMPORTANCE, LATEST_PER, REST, WHERE
from .layout import Layout
from .missing import first_gap
from .names import folded, spellings
from .request import Request, Sink
from .resolve import resolve
from .rows import Rows
from .schema import Schema
from .tables import Columns, Stream, Table, open_source
from .unread import rest_of


class Header(NamedTuple):
    """A table's names, as `resolve` takes them."""

    names: tuple[object, ...]
    sparse: tuple[str, ...]


def read(source: Any, request: Request, sink: Sink) -> list[tuple[Field, Any]]:
    """Offer `sink` the columns of a table, or of each batch of a stream. Returns a table's."""
    schema = request.schema
    table = open_source(source, request.reading, schema is not None and schema.missing == "skip")
    if not isinstance(table, (Rows, Columns)):
        with closing(table):
            _read_stream(table, request, sink)
        return []
    if table.has_no_rows:
        return _offer_nothing(table, request, sink)
    return _offer(table, find_columns(table, request), request, sink, False)


def find_columns(table: Table, request: Request, earlier: list[Header] | None = None) -> Layout:
    """The column behind each field. `earlier` has the header of a stream's batches so far, if there
    were any, and is brought up to date."""
    reading, schema, named = request.reading, request.schema, request.named
    naming = None if schema is None else schema._naming
    prefixes = () if naming is None else naming.prefixes
    for _, name in named:
        if "." in name:
            prefixes += (name.rpartition(".")[0],)
    names, sparse = _header(table, prefixes) if prefixes else (table.names, table.sparse)
    if earlier is not None:
        for before in earlier:
            known = set(before.names)
            names = (*before.names, *(name for name in names if name not in known))
            sparse = tuple(dict.fromkeys(before.sparse + sparse))
        earlier[:] = [Header(names, sparse)]

    layout = resolve(reading, naming, named, names, sparse)
    for doubt in layout.doubts:
        if doubts.is_borne_out(doubt, table, request):
            raise hints.refusal(doubt, names, naming)
    if not reading.is_update:
        return layout
    # A store says what is wrong with its unread columns, which is of more use than "no field".
    keeps_rest = reading.is_store and schema is not None and schema.rest != "ignore"
    return doubts.fields_to_change(table, layout, keeps_rest)


def _header(table: Table, prefixes: tuple[str, ...]) -> Header:
    """The table's own names, and the paths under these prefixes, however it spells them."""
    names, sparse, opened = list(table.names), list(table.sparse), set()
    for prefix in prefixes:
        steps = prefix.split(".")
        for depth in range(len(steps)):
            for path in spellings(".".join(steps[: depth + 1]), names):
                if path in opened or names.count(path) > 1:
                    continue
                opened.add(path)
                inner = table.nested(path)
                if inner is None or not inner.names:
                    doubts.refuse_unparsed(table, path)
                if inner is not None:
                    paths = [f"{path}.{name}" for name in inner.names if isinstance(name, str)]
                    names += [path for path in paths if path not in table.names]
                    sparse += [folded(path)] if inner.sparse else []
    return Header(tuple(names), tuple(sparse))


def _offer(
    table: Table, layout: Layout, request: Request, sink: Sink, more_to_come: bool
) -> list[tuple[Field, Any]]:
    columns = table.borrow(layout.plain)
    for field, name in layout.objects:
        columns.append((field, to_objects(table.column(name), field.name)))
    if layout.unread and (rest := rest_of(table, layout, request)) is not None:
        columns.append((REST, rest))
    if request.default_importance is not None:
        _fill_importance(table, layout, columns, request.default_importance)
    if layout.carried_id is not None:
        columns.append((ID, table.carry(layout.carried_id)))
    for field, column in request.given:
        columns.append((field, _given(field, column)))
    try:
        has_gaps = sink.offer(columns, more_to_come).has_gaps
    except InputError as error:
        # The first fault is the one to report, and a missing value may come before this one.
        gap = first_gap(table, request, layout, columns, error.row) if error.row else None
        raise gap or error from None
    if has_gaps and (gap := first_gap(table, request, layout, columns, sys.maxsize)):
        raise gap
    return columns


def _fill_importance(
    table: Table, layout: Layout, columns: list[tuple[Field, Any]], default: float
) -> None:
    """Gives the default to the rows that lack the key. A null is still a missing value."""
    for place, (field, name) in enumerate(layout.plain):
        if field is IMPORTANCE and (have := table.have(name)) and any(have) and not all(have):
            cells = zip(table.column(name), have, strict=True)
            columns[place] = (field, [cell if has else default for cell, has in cells])


def _given(field: Field, column: Any) -> Any:
    if field is WHERE:
        require_booleans(column, to_column(column, field.name), field.name)
    return column if type(column) is list else to_flat_column(column, field.name)


def _offer_nothing(table: Table | None, request: Request, sink: Sink) -> list[tuple[Field, Any]]:
    """An input with no rows is empty, whatever its columns."""
    fields = [*request.reading.required, *(field for field, _ in request.named)]
    if request.reading.carries_ids and request.schema and _has_ids(table, request.schema):
        fields.append(ID)
    columns: list[tuple[Field, Any]] = [(field, []) for field in fields]
    columns += [(field, _given(field, column)) for field, column in request.given]
    sink.offer(columns, False)
    return columns


def _has_ids(table: Table | None, schema: Schema) -> bool:
    if table is None or schema.id is not None:
        return isinstance(schema.id, str)
    names = _header(table, schema._naming.prefixes).names
    return bool(spellings("id", names) or spellings(f"{schema.root}.id", names))


def _read_stream(batches: Stream, request: Request, sink: Sink) -> None:
    if any(field is LATEST_PER for field, _ in request.named):
        advice = "collect the stream into one table first"
        raise InputError(LATEST_PER.name, f"needs every row at once; {advice}")
    if request.given:
        field, _ = request.given[0]
        raise InputError(field.name, "must be a column's name when the drawers are a stream")

    start = 0
    empty = None
    first = None
    earlier: list[Header] = []
    so_far: dict[Field, str] = {}
    for table in batches:
        if table.has_no_rows:
            empty = table
            continue
        try:
            first = first or table.names
            if different := set(first).symmetric_difference(table.names):
                raise hints.different_batch(request.reading.argument, different)
            layout = find_columns(table, request, earlier)
            if so_far:
                _refuse_changes(so_far, layout.names())
            so_far = layout.names()
            start += len(_offer(table, layout, request, sink, True)[0][1])
        except InputError as error:
            raise moved(error, start) from None
        del table  # or two batches would be held while the next is read
    if not so_far:
        _offer_nothing(empty, request, sink)


def _refuse_changes(so_far: dict[Field, str], found: dict[Field, str]) -> None:
    """Dicts show their keys only batch by batch. A field may appear late, as one that was null till
    then, unless that would have changed what became of the earlier rows."""
    for field, name in found.items():
        before = so_far.get(field)
        if before != name and (before is not None or field.is_needed or field is ID):
            raise hints.changed_in_stream(field, name)
