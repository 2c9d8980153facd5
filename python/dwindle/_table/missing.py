"""What happens to a row that lacks a required field. Rust decides which cells are missing."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._native import Fields
from .names import list_names
from .rows import Rows
from .tables import Table

REQUIRED = (
    "importance",
    "created_at",
    "relevance",
    "distance",
    "where",
    "query",
    "label",
    "asked_at",
)

_BLANK_ROWS_AT_ONCE = 4096


def rows_to_skip(
    table: Table, fields: Fields, names: Mapping[str, object], end: int, *, may_skip: bool
) -> NDArray[np.int64]:
    """The rows before `end` that lack a required field. Raises unless they may be skipped.

    A blank line always may. `names` has each field that was read, and its column's name if any.
    """
    lacking = {field: fields.missing_rows(field, end) for field in REQUIRED if field in names}
    firsts = {} if may_skip else {f: first_filled(table, rows) for f, rows in lacking.items()}
    faults = [(row, field) for field, row in firsts.items() if row is not None]
    if faults:
        row, field = min(faults, key=lambda fault: fault[0])
        raise InputError(field, f"is missing; {_advice(table, field, names[field])}", row)
    return np.unique(np.concatenate([np.empty(0, np.int64), *lacking.values()]))


def first_filled(table: Table, rows: NDArray[np.int64]) -> int | None:
    """The first of `rows` that is not a blank line."""
    for start in range(0, len(rows), _BLANK_ROWS_AT_ONCE):
        some = rows[start : start + _BLANK_ROWS_AT_ONCE]
        if len(filled := some[~table.blank(some)]):
            return int(filled[0])
    return None


def _advice(table: Table, field: str, name: object) -> str:
    advice = 'fill it in, or pass Schema(missing="skip") to leave such rows out'
    if field == "label":  # skipping the rows that nobody used would make any ranking look perfect
        advice = "give False or 0 for a candidate that was not relevant"
    if isinstance(table, Rows) and isinstance(name, str) and not any(table.have(name)):
        prefix = name.rpartition(".")[0]
        names = [f"{prefix}.{inner}" for inner in table.names_under(prefix)] if prefix else []
        return f"no row has {name!r}; {list_names(names or table.names, name)}. Otherwise {advice}"
    return advice
