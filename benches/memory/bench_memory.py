"""The calls of a tenant's view. The files are on the temporary folder's disk."""

import itertools
import sqlite3
from contextlib import closing
from functools import partial
from statistics import median

import numpy as np
import pytest

import dwindle
from harness import corpus
from harness.data import MILLION, NOW
from harness.labels import OURS, count
from harness.race import timed

PAGE = 100
BARE = "bare SELECT into dicts"
PLAIN = "dwindle, with no skip"
COLUMNS = """id, importance, created_at, last_accessed_at, access_count, domain, pinned, expires_at,
    fact_key, episode, content, metadata"""


def memories(rows):
    """One each second, with a sentence and a little metadata."""
    return {
        "id": np.arange(rows),
        "created_at": NOW - rows + np.arange(rows),
        "content": corpus.sentences(rows, 8),
        "metadata": [{"source": "chat", "turn": row % 50} for row in range(rows)],
    }


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "memory.db"
    with dwindle.DrawerStore(path) as store:
        store.group("ann").add(memories(MILLION))
    return path


@pytest.fixture
def bare(path, tmp_path):
    """The same drawers in one plain table, which lies in the order that they are listed in."""
    with closing(sqlite3.connect(tmp_path / "bare.db")) as connection:
        connection.execute("ATTACH ? AS store", [str(path)])
        connection.executescript(f"""
            CREATE TABLE memories (user, {COLUMNS}, PRIMARY KEY (user, created_at, id))
                WITHOUT ROWID;
            INSERT INTO memories SELECT 'ann', {COLUMNS} FROM drawers JOIN texts USING (place);
            DETACH store;
        """)
        yield connection


@pytest.mark.parametrize("call", ["top", "recall", "list"])
def bench_view(race, call):
    """The memory: a call through a view

    The tenant has 100 drawers and each call asks for one, so the view's share is at its largest.
    """
    arguments = ["tea", 1] if call == "recall" else [1]
    with dwindle.DrawerStore(":memory:") as store:
        store.group("ann").add(memories(100) | {"content": ["tea"] * 100})
        field = {
            OURS: partial(getattr(store.group("ann"), call), *arguments),
            "dwindle, with group=": partial(getattr(store, call), *arguments, group="ann"),
        }

        def agree(ours, theirs):
            assert ours == theirs if call == "list" else ours.ids == theirs.ids

        race(f"view: {call}", field, agree)


def bench_list(race, path, bare):
    """The memory: a page of 100

    The bare `SELECT` reads one plain table through Python's `sqlite3`, and leaves its times as
    integers and its metadata as text. A process reads a tenant's scoring fields at its first page.
    """
    select = f"""SELECT user, {COLUMNS} FROM memories WHERE user = 'ann' AND created_at < ?
        ORDER BY created_at DESC, id DESC LIMIT {PAGE}"""

    def select_before(micros):
        cursor = bare.execute(select, [micros])
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=False)) for row in cursor]

    def agree(ours, theirs):
        assert [(d.id, d.content) for d in ours.drawers] == [
            (r["id"], r["content"]) for r in theirs
        ]

    with dwindle.DrawerStore(path) as store:
        ann = store.group("ann")
        name = f"list: a tenant of {count(MILLION)}"
        race.record(f"{name}, a process's first page", {OURS: timed(ann.list)})
        after, last = None, MILLION // PAGE // 10
        for number in range(1, last + 1):
            if number in (1, last):
                before = (NOW - PAGE * (number - 1)) * 10**6
                field = {OURS: partial(ann.list, after=after), BARE: partial(select_before, before)}
                race(f"{name}, page {number:,}", field, agree)
            after = ann.list(after=after).next

        times = []
        for id in range(-100, 0):
            ann.add(dwindle.Drawer("new", id=id))
            times.append(timed(ann.list))
        race.record(f"{name}, page 1 after an add", {OURS: median(times)})


def bench_skip(race, path):
    """The memory: `add(skip="content")` of one new drawer

    Both wait for the disk.
    """
    ids = itertools.count(MILLION)

    def add(store, skip):
        id = next(ids)
        assert store.group("ann").add(dwindle.Drawer(f"note {id}", id=id), skip=skip) == 1

    name = f"add with skip: a tenant of {count(MILLION)}"
    skips = {OURS: "content", PLAIN: None}
    with dwindle.DrawerStore(path) as store:
        race(name, {who: partial(add, store, skip) for who, skip in skips.items()})

    times = {who: [] for who in skips}
    for _ in range(50):
        for who, skip in skips.items():
            with dwindle.DrawerStore(path) as store:
                times[who].append(timed(partial(add, store, skip)))
    race.record(f"{name}, just opened", {who: median(times[who]) for who in times})
