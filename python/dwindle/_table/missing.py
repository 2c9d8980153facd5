"""Rows that lack a value that they need. Rust leaves them out; this says whether it may."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, describe
from .._inputs.times import NO_SETTINGS
from .._native import Field, null_rows
from . import hints
from .fields import ARGUMENT, DISTANCE, DRAWER, RELEVANCE
from .layout import Layout
from .request import Request
from .tables import Table

_BLANK_ROWS_AT_ONCE = 4096
_JUDGEMENTS = (ARGUMENT["query"], ARGUMENT["label"], ARGUMENT["asked_at"])


def first_gap(
    table: Table, request: Request, layout: Layout, columns: list[tuple[Field, Any]], end: int
) -> InputError | None:
    """The error for the first row before `end` that lacks a value and may not be left out."""
    reading, schema = request.reading, request.schema
    times = NO_SETTINGS if schema is None else schema._times
    gaps = {
        field: null_rows(field, column, times, end)
        for field, column in columns
        if field.is_needed or field in reading.required
    }
    if ARGUMENT["label"] in gaps:
        # In a log, a row with no score was not fetched. Only its judgement counts.
        unfetched = gaps[RELEVANCE if RELEVANCE in gaps else DISTANCE]
        gaps = {
            field: rows if field in _JUDGEMENTS else np.setdiff1d(rows, unfetched)
            for field, rows in gaps.items()
        }
    if schema is not None and schema.missing == "skip":
        skipped = np.concatenate([[], *(rows for field, rows in gaps.items() if field.is_needed)])
        gaps = {field: np.setdiff1d(rows, skipped) for field, rows in gaps.items()}

    faults = []
    for field, rows in gaps.items():
        row = _first_filled(table, rows) if reading.has_blank_lines else next(iter(rows), None)
        if row is not None:
            faults.append((int(row), field))
    if not faults:
        return None
    row, field = min(faults, key=lambda fault: fault[0])
    advice = _advice(table, field, layout.names().get(field), request)
    return InputError(field.name, f"is missing; {advice}", row)


def _first_filled(table: Table, rows: NDArray[np.int64]) -> int | None:
    """The first of `rows` that is not a blank line."""
    for start in range(0, len(rows), _BLANK_ROWS_AT_ONCE):
        some = rows[start : start + _BLANK_ROWS_AT_ONCE]
        if len(filled := some[~table.blank(some)]):
            return int(filled[0])
    return None


def _advice(table: Table, field: Field, name: str | None, request: Request) -> str:
    if request.schema is None or not field.is_needed:
        advice = "fill it in, or drop the row"
    elif field is ARGUMENT["label"]:
        # Skipping the rows that nobody used would make any ranking look perfect.
        advice = "give False or 0 for a candidate that was not relevant"
    elif field is DRAWER["importance"]:
        advice = (
            "fill it in (a Drawer's default is 0.5), or pass Schema(importance=False) to ignore"
            ' the column. Schema(missing="skip") would lose such a row, even if it is the best hit'
        )
    else:
        advice = 'fill it in, or pass Schema(missing="skip") to leave such rows out'
    have = None if name is None else table.have(name)
    if name is None or have is None or any(have):
        return advice
    prefix = name.rpartition(".")[0]
    inner = table.nested(prefix) if prefix else None
    names = [f"{prefix}.{key}" for key in inner.names] if inner else []
    found = hints.list_names(names or table.names, name)
    return f"no row has {describe(name)}; {found}. Otherwise {advice}"
