"""Signs of an overlooked column that only a table's cells can show. `layout` judges by names."""

from collections.abc import Mapping

import numpy as np

from .._inputs.columns import count_rows, nulls_at, take
from .layout import Nested
from .names import folded, list_names
from .rows import Rows
from .tables import Table

_ROWS_AT_ONCE = 1 << 16
_ROWS_SAMPLED = 8


def all_names(table: Table, nested: Nested) -> list[object]:
    return [*table.names, *(f"{prefix}.{name}" for prefix, inner in nested for name in inner)]


def stands_in(table: Table, name: str, rival: str) -> bool:
    """Whether some row has `name` and lacks `rival`."""
    if isinstance(table, Rows) and not (table.is_uniform and "." not in name):
        pairs = zip(table.have(name), table.have(rival), strict=True)
        return any(has and not hidden for has, hidden in pairs)
    if folded(name) != folded(rival):
        return False
    # A table made from such rows has both columns, with nulls.
    unread, read = table.column(name, "drawers"), table.column(rival, "drawers")
    length = min(count_rows(unread, name), count_rows(read, rival))
    for start in range(0, length, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, length))
        if not nulls_at(unread, rows[nulls_at(read, rows, rival)], name).all():
            return True
    return False


def absent_key(extras: Mapping[str, object], table: Table, nested: Nested) -> str | None:
    """The warning for a name in `per` or `latest_per` that no row has. A table refuses one."""
    if not isinstance(table, Rows) or table.is_empty:
        return None
    for argument in ("per", "latest_per"):
        names = extras.get(argument)
        for name in names if isinstance(names, tuple) else ():
            if name not in table.names and not any(table.have(name)):
                found = list_names(all_names(table, nested), name)
                return f"no row has {name!r}, so it tells no rows apart in {argument}=; {found}"
    return None


def unparsed(table: Table, nested: Nested) -> str | None:
    """The warning for a column that should hold fields, but holds JSON or an Arrow map."""
    for prefix, inner in nested:
        if not inner and table.names.count(prefix) == 1:
            column = table.column(prefix, "root")
            rows = np.arange(min(_ROWS_SAMPLED, count_rows(column, "root")))
            if any(isinstance(cell, str | list) and cell for cell in take(column, rows, "root")):
                advice = "make its cells dicts (json.loads, or dict) or the column a struct"
                return f"{prefix!r} holds text or lists, so no field is read from it; {advice}"
    return None
