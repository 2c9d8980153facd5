"""Every kind of read of the sample stores."""

import struct
from contextlib import suppress

from dwindle import ALL, DrawerStore, FormatError

from support.index_model import state_of
from support.samples import DIMENSIONS

NOW = "2026-06-01"
IDS = ["oslo", "lima", "rome", "law", "記憶"]


def drawer_queries(store, dimensions):
    vector = range(1, dimensions + 1)
    yield lambda: state_of(store)
    yield store.groups
    yield lambda: list(store.top(now=NOW, group=ALL))
    for id in [*IDS, "absent"]:
        yield lambda id=id: id in store and (store[id], store[id].vector)
        yield lambda id=id: list(store.rerank([id], now=NOW, unknown="skip"))
    for group in ("ann", "bob", "absent"):
        yield lambda group=group: list(store.top(now=NOW, group=group))
        yield lambda group=group: list(store.recall("in", vector=vector, now=NOW, group=group))
        yield (
            lambda group=group: store.list(now=NOW, group=group, where={"said": {"$ne": 1}}).drawers
        )


def record_queries(store):
    yield lambda: store.top(now=NOW)
    yield lambda: {name: column.tolist() for name, column in store.to_columns(now=NOW).items()}
    for key in ("db.py", "記憶", "absent"):
        yield lambda key=key: key in store and store.peek(key, now=NOW)


def answers(kind, path, dimensions=DIMENSIONS):
    """The answers to those of the reads that are not refused, by their number."""
    found = {}
    with suppress(FormatError), kind(path) as store:
        is_of_drawers = kind is DrawerStore
        queries = drawer_queries(store, dimensions) if is_of_drawers else record_queries(store)
        for number, query in enumerate([store.__len__, lambda: list(store), *queries]):
            with suppress(FormatError):
                found[number] = repr(query())
    return found


def may_hide_a_key(data, place):
    """Whether a byte is an index page's number of entries, or the size of an entry's header.

    SQLite's indexes have no checksums, and damage there can make an entry seem absent.
    """
    page = data[place - place % 4096 :][:4096]
    if page[0] != 10:
        return False
    entries = struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, 8)
    return place % 4096 in (3, 4, *(entry + 1 for entry in entries))
