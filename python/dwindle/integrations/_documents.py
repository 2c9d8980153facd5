"""LangChain's documents, as the drawers of one group or of a store that has no groups.

A drawer's id is unique over the whole store, and a document's only within its group. So an id that
a caller chooses for a view is hashed with the group, and kept in the drawer's metadata. Any other
drawer is the document whose id is its own, as text.
"""

import json
import re
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from langchain_core.documents import Document

from .._drawers import Drawer, from_stored
from .._errors import InputError
from .._inputs.cells import to_builtin
from .._inputs.checks import instance
from .._native import check_name, document_metadata_to_json, is_null
from .._store.group_view import GroupView
from .._store.store import DrawerStore
from .._table.fields import DRAWER
from .._table.reader import find_columns
from .._table.request import Reading, Request
from .._table.rows import Rows
from .._table.schema import Schema
from ._over_a_store import at_row, hashed_id, in_callers_terms

DOCUMENT_ID = "dwindle_id"

# No other key of the metadata is a field, so a document cannot name its own group or vector.
_FROM_METADATA = Reading(
    tuple(DRAWER[name] for name in ("created_at", "importance", "expires_at", "pinned")), ()
)
# A document has no place for these, so one that replaces a drawer leaves them as they are.
_KEPT = ("domain", "fact_key", "episode")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Documents:
    def __init__(self, drawers: DrawerStore | GroupView, schema: Schema) -> None:
        self._drawers = drawers
        self._store = drawers._store if isinstance(drawers, GroupView) else drawers
        self._group = to_builtin(drawers.name) if isinstance(drawers, GroupView) else None
        # A document's other keys are only metadata, even if they look like a field.
        self._request = Request(_FROM_METADATA, schema, could_matter=lambda _field: False)
        self._times = Schema(unit=schema.unit, tz=schema.tz, time_format=schema.time_format)

    def put(
        self, texts: list[str], metadatas: list[Any], ids: list[str | None], now: datetime
    ) -> list[str]:
        """Stores documents in one write, and returns their ids. One with no id gets a new one."""
        is_integer, _ = self._store._shared.has_integer_keys()
        plain = [_plain(metadata, row) for row, metadata in enumerate(metadatas)]
        stored = self._find(ids, is_integer)
        # Each document's last row.
        drawers: dict[str, tuple[int, dict[str, Any]]] = {}
        names = []
        for row, (name, fields) in enumerate(zip(ids, self._fields(metadatas, now), strict=True)):
            drawer = fields | {"content": texts[row], "metadata": plain[row]}
            if name is None:
                drawer["id"] = _as_id(uuid.uuid4(), is_integer)
                name = str(drawer["id"])
            else:
                drawer |= self._place_for(name, stored.get(name), is_integer)
                if str(drawer["id"]) != name:
                    drawer["metadata"] = plain[row] | {DOCUMENT_ID: name}
            drawers[name] = (row, drawer)
            names.append(name)

        with in_callers_terms({"content": "texts", "id": "ids"}, [r for r, _ in drawers.values()]):
            rows = [drawer for _, drawer in drawers.values()]
            self._drawers.add(rows, replace=True, schema=self._times)
        if doubles := [drawer.id for found in stored.values() for drawer in found[1:]]:
            self._drawers.remove(doubles)
        return names

    def find(self, ids: Sequence[str]) -> dict[str, list[Drawer]]:
        """The drawers of each id that is there. It has two if one was added beside a document."""
        is_integer, _ = self._store._shared.has_integer_keys()
        return self._find(ids, is_integer)

    def to_document(self, drawer: Drawer) -> Document:
        metadata = dict(drawer.metadata or {})
        name = self._name_of(drawer)
        if name != str(drawer.id):
            del metadata[DOCUMENT_ID]
        return Document(drawer.content, id=name, metadata=metadata)

    def _find(self, ids: Sequence[str | None], is_integer: bool) -> dict[str, list[Drawer]]:
        wanted: dict[int | str, None] = {}
        for row, name in enumerate(ids):
            if name is not None:
                with at_row(row):
                    check_name("ids", instance("ids", name, str))
                # If both are there, the drawer came after the document, and so it goes first.
                if (own := _own_id(name, is_integer)) is not None:
                    wanted[own] = None
                wanted[self._hashed(name, is_integer)] = None
        groups = None if self._group is None else [self._group]
        found: dict[str, list[Drawer]] = {}
        for drawer in map(from_stored, self._store._shared.get_many(list(wanted), groups, None)):
            # A store may have gained groups since it was given.
            if drawer.group == self._group:
                found.setdefault(self._name_of(drawer), []).append(drawer)
        return found

    def _place_for(
        self, name: str, stored: list[Drawer] | None, is_integer: bool
    ) -> dict[str, Any]:
        """The id of the drawer that a document goes in, and what it keeps of that drawer."""
        if stored:
            return {field: getattr(stored[0], field) for field in ("id", *_KEPT)}
        own = _own_id(name, is_integer) if self._group is None else None
        return {"id": self._hashed(name, is_integer) if own is None else own}

    def _hashed(self, name: str, is_integer: bool) -> int | str:
        return _as_id(hashed_id("langchain", self._group, name), is_integer)

    def _name_of(self, drawer: Drawer) -> str:
        """The id of the document that a drawer is."""
        name = (drawer.metadata or {}).get(DOCUMENT_ID)
        if isinstance(name, str) and drawer.id == self._hashed(name, type(drawer.id) is int):
            return name
        return str(drawer.id)

    def _fields(self, metadatas: list[Any], now: datetime) -> list[dict[str, Any]]:
        """For each document, the fields that its metadata has, and the defaults of the others."""
        defaults = {"created_at": now, "importance": Drawer.importance}
        fields: list[dict[str, Any]] = [dict(defaults) for _ in metadatas]
        if any(metadatas):
            table = Rows(metadatas)
            for field, name in find_columns(table, self._request).plain:
                for of_row, cell in zip(fields, table.column(name), strict=True):
                    if not is_null(cell):
                        of_row[field.name] = cell
        return fields


def _plain(metadata: Any, row: int) -> dict[str, Any]:
    with at_row(row):
        text = document_metadata_to_json(instance("metadata", metadata, dict))
    plain: dict[str, Any] = json.loads(text)
    if DOCUMENT_ID in plain:
        raise InputError("metadata", f"has the key {DOCUMENT_ID!r}, which is taken; rename it", row)
    return plain


def _as_id(random: uuid.UUID, is_integer: bool) -> int | str:
    return random.int >> 65 if is_integer else str(random)


def _own_id(name: str, is_integer: bool) -> int | str | None:
    """The drawer's id that has this text, if a drawer could have one."""
    if not is_integer:
        return None if is_null(name) else name
    return int(name) if _INTEGER.fullmatch(name) and -(2**63) <= int(name) < 2**63 else None
