"""The columns that a store does not read. It refuses them, drops them or keeps them as metadata."""

from dataclasses import dataclass
from typing import Any

from .._inputs.columns import count_rows, to_objects
from .._native import Field
from . import hints
from .doubts import has_values, is_filled
from .fields import CONTENT, GROUP
from .layout import Layout, Unread
from .request import Request
from .rows import Rows, is_row, names_of
from .tables import Columns, Table


@dataclass(frozen=True)
class Rest:
    """The columns that go into the metadata: the key and the cells of each."""

    columns: list[tuple[str, list[Any]]]

    def __len__(self) -> int:
        """The number of rows, as for any column that a sink is offered."""
        return len(self.columns[0][1])


def rest_of(table: Table, layout: Layout, request: Request) -> Rest | None:
    """Applies the schema's `rest` to a table's unread columns. None if none is to be kept."""
    assert request.schema is not None
    rest = request.schema.rest
    if rest == "ignore":
        return None
    unread = [column for column in layout.unread if rest == "metadata" or not column.is_turned_off]
    if unread and isinstance(table, Rows):
        # An object's properties and class attributes are not its data, so nothing of them is lost.
        stored = table.stored_names()
        unread = [column for column in unread if column.name in stored or column.is_nested]
    unread = [column for column in unread if _would_be_lost(table, column)]
    if not unread:
        return None
    if rest is None:
        offered = _fields_to_offer(table, layout, request)
        raise hints.unread([column.name for column in unread], offered)

    cells: dict[str, list[Any]] = {}
    for column in unread:
        if not isinstance(column.name, str) or column.key in cells:
            raise hints.no_key_for_column(column.name)
        cells[column.key] = _unread_cells(table, column)
    return Rest(list(cells.items()))


def _would_be_lost(table: Table, column: Unread) -> bool:
    name = column.name
    if column.holds_others:
        is_struct = isinstance(table.nested(name), Columns)
        return not is_struct and is_filled(_unread_cells(table, column), name)
    if isinstance(table, Columns) and name in table.names:
        return any(is_filled(found, str(name)) for found in table.columns_named(name))
    if isinstance(table, Rows) and not isinstance(name, str):
        cells = [row[name] for row in table.rows if name in names_of(row)]
        # `csv.DictReader` lists the empty cells beyond its header under None.
        return name is not None and is_filled(cells, str(name))
    return has_values(table, name)


def _fields_to_offer(table: Table, layout: Layout, request: Request) -> list[Field]:
    """Those of the content and the group that the rows lack, as an unread column may hold one."""
    names = layout.names()
    fields = [CONTENT] if request.has_own_group else [CONTENT, GROUP]
    return [field for field in fields if field not in names or not has_values(table, names[field])]


def _unread_cells(table: Table, column: Unread) -> list[Any]:
    given = table.column(column.name)
    count_rows(given, column.name)
    cells = to_objects(given, "metadata")
    assert isinstance(cells, list)
    return [None if is_row(cell) else cell for cell in cells] if column.holds_others else cells
