"""LangGraph's long-term memory, kept in a `DrawerStore`."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice, takewhile
from typing import Any, NamedTuple

from .._arguments import LEFT_OUT
from .._drawers import Drawer, from_stored
from .._errors import InputError, invalid_value, missing_extra
from .._inputs.checks import instance
from .._inputs.metadata import Patterns
from .._inputs.times import read_now, to_datetime
from .._kernels.blends import Blend, Tilt, WeightedSum
from .._native import whole_number
from .._store.store import DrawerStore
from .._table.schema import Schema
from ._common import Now
from ._over_a_store import at_row, in_callers_terms

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
    )

    from . import _items
except ImportError as error:
    raise missing_extra("langgraph", error) from error

__all__ = ["DecayStore"]

_ARGUMENTS = {"metadata": "value", "content": "value", "where": "filter"}
_SCHEMA = Schema()


class _Write(NamedTuple):
    row: int | None  # its place in a batch of several
    group: str
    drawer: dict[str, Any] | None  # None stands for a deletion


class DecayStore(BaseStore):
    """LangGraph's `BaseStore`, whose searches blend relevance with the age of the latest `put`.

    A query is a `recall`, by words alone if the store has no `embed`. `fields` are the paths in a
    value to index, by default all its text. Items that the query does not reach follow those that
    it does, newest first, with a score of None. `now` may be a callable, read at each call.

    >>> memory = DecayStore(DrawerStore(":memory:"))
    >>> memory.put(("users", "ann"), "drink", {"text": "Prefers green tea"})
    >>> memory.put(("users", "ann"), "pet", {"text": "Has a cat"}, ttl=60)
    >>> [item.key for item in memory.search(("users", "ann"), query="which tea?")]
    ['drink', 'pet']
    """

    supports_ttl = True

    def __init__(
        self,
        store: DrawerStore,
        *,
        fields: Sequence[str] | None = None,
        blend: Blend = Tilt(),
        now: Now = None,
    ) -> None:
        self._store = instance("store", store, DrawerStore)
        if any(store._shared.has_integer_keys()):
            advice = "give LangGraph a store of its own, or one whose ids and groups are text"
            raise InputError("store", f"has integers as its ids or its groups; {advice}")
        self._fields = None if fields is None else _items.read_paths("fields", fields)
        self._blend = instance("blend", blend, Tilt, WeightedSum)
        self._now = now
        if not callable(now):
            read_now(now)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run operations. As in `InMemoryStore`, the reads do not see the batch's own writes."""
        ops = list(ops)
        now = to_datetime(read_now(self._now() if callable(self._now) else self._now))
        results: list[Result] = []
        # Each id's last write.
        writes: dict[str, _Write] = {}
        for place, op in enumerate(ops):
            if isinstance(op, PutOp):
                row = place if len(ops) > 1 else None
                with at_row(row), in_callers_terms(_ARGUMENTS):
                    group = _items.group_of(op.namespace)
                    id = _items.id_of(group, op.key)
                    drawer = None if op.value is None else _items.to_row(op, self._fields, now)
                writes.pop(id, None)
                writes[id] = _Write(row, group, drawer)
                results.append(None)
            else:
                results.append(self._read(op, now))
        if writes:
            self._write(writes)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """As `batch`, in a thread, so that neither the disk nor the model holds up the loop."""
        return await asyncio.to_thread(self.batch, list(ops))

    def erase(self, prefix: tuple[str, ...]) -> int:
        """Erase the namespaces under a prefix from the files, and return how many items went."""
        return self._store._shared.remove_groups(list(self._namespaces(prefix, "prefix")))

    def _read(self, op: Op, now: datetime) -> Result:
        if isinstance(op, GetOp):
            return self._get(op, now)
        if isinstance(op, SearchOp):
            with in_callers_terms(_ARGUMENTS):
                return self._search(op, now)
        if isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op, now)
        advice = "give a GetOp, a SearchOp, a PutOp or a ListNamespacesOp"
        raise invalid_value("ops", op, f"is not an operation; {advice}")

    def _write(self, writes: dict[str, _Write]) -> None:
        puts = [(row, drawer | {"id": id}) for id, (row, _, drawer) in writes.items() if drawer]
        deleted = {id: write.group for id, write in writes.items() if write.drawer is None}
        # The puts go first, since only they can be refused.
        if puts:
            rows, drawers = zip(*puts, strict=True)
            with in_callers_terms(_ARGUMENTS, rows):
                self._store._add(list(drawers), True, None, _SCHEMA, LEFT_OUT, _items.CREATED_AT)
        if deleted:
            self._store.remove(list(deleted), group=set(deleted.values()))

    def _get(self, op: GetOp, now: datetime) -> Item | None:
        group = _items.group_of(op.namespace)
        found = self._store._shared.get_many(_items.id_of(group, op.key), [group], read_now(now))
        drawers = [drawer for drawer in map(from_stored, found) if _items.is_item(drawer)]
        if op.refresh_ttl:
            self._renew(drawers, now)
        return Item(**_items.fields_of(drawers[0])) if drawers else None

    def _search(self, op: SearchOp, now: datetime) -> list[SearchItem]:
        groups = list(self._namespaces(op.namespace_prefix, "namespace_prefix"))
        start = whole_number("offset", op.offset)
        end = start + whole_number("limit", op.limit)
        where: Any = None
        if op.filter:
            where = Patterns(_items.VALUE, dict(instance("filter", op.filter, Mapping)))

        hits: list[tuple[Drawer, float | None]] = []
        if op.query and groups:
            query = instance("query", op.query, str)
            found = self._store.recall(
                query, end, group=groups, where=where, now=now, blend=self._blend
            )
            hits += zip(found.drawers, found.scores.tolist(), strict=True)
        if len(hits) < end:
            reached = {drawer.id for drawer, _ in hits}
            newest = self._store.list(end, group=groups, where=where, now=now).drawers
            hits += [(drawer, None) for drawer in newest if drawer.id not in reached]

        hits = [(drawer, score) for drawer, score in hits[start:end] if _items.is_item(drawer)]
        if op.refresh_ttl:
            self._renew([drawer for drawer, _ in hits], now)
        return [SearchItem(**_items.fields_of(drawer), score=score) for drawer, score in hits]

    def _renew(self, drawers: list[Drawer], now: datetime) -> None:
        if ids := [drawer.id for drawer in drawers if drawer.expires_at is not None]:
            self._store._shared.renew(ids, _items.TTL, read_now(now))

    def _list_namespaces(self, op: ListNamespacesOp, now: datetime) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        start = whole_number("offset", op.offset)
        end = start + whole_number("limit", op.limit)
        depth = None if op.max_depth is None else whole_number("max_depth", op.max_depth)
        prefix: tuple[str, ...] = ()
        for condition in conditions:
            _items.check_condition(condition)
            if condition.match_type == "prefix":
                prefix = tuple(takewhile(lambda label: label != "*", condition.path))
        matching = sorted(
            (namespace, group)
            for group, namespace in self._namespaces(prefix, "prefix").items()
            if all(_matches(namespace, condition) for condition in conditions)
        )

        def live() -> Iterator[tuple[str, ...]]:
            last = None
            for namespace, group in matching:
                if namespace[:depth] != last and self._store.list(1, group=group, now=now).drawers:
                    last = namespace[:depth]
                    yield last

        return list(islice(live(), min(end, len(matching))))[start:]

    def _namespaces(self, prefix: tuple[str, ...], argument: str) -> dict[str, tuple[str, ...]]:
        """Each group under a prefix, and its namespace."""
        groups = self._store.groups(_items.group_of(prefix, argument))
        return {group: _items.namespace_of(group) for group in groups if _items.is_namespace(group)}


def _matches(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    path = condition.path
    if len(namespace) < len(path):
        return False
    start = 0 if condition.match_type == "prefix" else len(namespace) - len(path)
    pairs = zip(path, namespace[start:], strict=False)
    return all(wanted in ("*", label) for wanted, label in pairs)
