"""The columns that a store does not read. It refuses them, drops them or keeps them as metadata."""

from dataclasses import dataclass
from typing import Any

from .._inputs.columns import count_rows, to_objects
from .._native import Field
from . import hints
from .doubts import has_values
from .fields import CONTENT, GROUP
from .request import Request
from .resolve import Layout
from .rows import Rows
from .tables import Table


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
    unread = [column for column in unread if _is_filled(table, column.name)]
    if not unread:
        return None
    if rest is None:
        offered = _fields_to_offer(table, layout, request)
        raise hints.unread([column.name for column in unread], offered)

    cells: dict[str, list[Any]] = {}
    for name, key, _, _ in unread:
        if not isinstance(name, str) or key in cells:
            raise hints.no_key_for_column(name)
        cells[key] = _cells(table.column(name), name)
    return Rest(list(cells.items()))


def _is_filled(table: Table, name: Any) -> bool:
    if isinstance(table, Rows) and not isinstance(name, str):
        # `csv.DictReader` lists the empty cells beyond its header under None.
        return name is not None
    return has_values(table, name)


def _fields_to_offer(table: Table, layout: Layout, request: Request) -> list[Field]:
    """Those of the content and the group that the rows lack, as an unread column may hold one."""
    names = layout.names()
    fields = [CONTENT] if request.has_own_group else [CONTENT, GROUP]
    return [field for field in fields if field not in names or not has_values(table, names[field])]


def _cells(column: Any, name: str) -> list[Any]:
    count_rows(column, name)
    cells = to_objects(column, "metadata")
    assert isinstance(cells, list)
    return cells
