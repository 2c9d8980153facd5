"""`list`: whole drawers, a page at a time. Also drawers and results as plain JSON values."""

import json
import shutil
import uuid
from dataclasses import fields
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from dwindle import ALL, Drawer, DrawerStore, Page
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FORMATS, refused
from support.processes import PATIENCE
from support.stores import VERSION_1, VERSION_2

T = datetime(2026, 1, 1, tzinfo=UTC)
days = st.integers(-2, 2).map(lambda count: T + timedelta(count))
drawers = st.builds(
    Drawer,
    st.sampled_from(["", "tea"]),
    created_at=days,
    expires_at=st.none() | days,
    group=st.sampled_from(["ann", "ann", "bob", "cy"]),
    domain=st.sampled_from([None, "work"]),
    fact_key=st.sampled_from([None, "city", "job"]),
    episode=st.sampled_from([None, "chat"]),
    metadata=st.sampled_from([None, {"n": 1}, {"n": 2}]),
    vector=st.sampled_from([None, [1, 2]]),
)
FILTERS = [
    ({}, lambda drawer: True),
    ({"domain": "work"}, lambda drawer: drawer.domain == "work"),
    ({"episode": ["chat", "call"]}, lambda drawer: drawer.episode == "chat"),
    ({"fact_key": "city"}, lambda drawer: drawer.fact_key == "city"),
    ({"fact_key": {"city", "job"}}, lambda drawer: drawer.fact_key is not None),
    ({"where": {"n": {"$ne": 2}}}, lambda drawer: drawer.metadata != {"n": 2}),
    ({"since": T}, lambda drawer: drawer.created_at >= T),
    ({"until": T}, lambda drawer: drawer.created_at < T),
]


def pages(lister, limit, **options):
    found = [lister.list(limit, **options)]
    while found[-1].next is not None:
        found.append(lister.list(limit, after=found[-1].next, **options))
    return [page.drawers for page in found]


@settings(max_examples=30)
@given(st.lists(drawers, min_size=12, max_size=25), st.integers(1, 5), st.booleans())
def test_the_pages_hold_what_top_would_rank_in_order_of_creation(stored, limit, oldest_first):
    with DrawerStore(":memory:") as store:
        store.add(stored)
        in_order = sorted(stored, key=lambda drawer: drawer.created_at)[
            :: 1 if oldest_first else -1
        ]
        for group, names in [("ann", {"ann"}), (["cy", "ann"], {"ann", "cy"}), (ALL, None)]:
            ranked = set(store.top(100, group=group, now=T).ids)
            everything = [drawer for drawer in in_order if not names or drawer.group in names]
            for options, passes in FILTERS:
                for history in (False, True):
                    wanted = [d for d in everything if passes(d) and (history or d.id in ranked)]
                    cut = [wanted[at : at + limit] for at in range(0, len(wanted), limit)]
                    order = {"history": history, "oldest_first": oldest_first}
                    assert pages(store, limit, group=group, now=T, **order, **options) == (
                        cut or [[]]
                    )


@pytest.fixture
def store():
    with DrawerStore(":memory:") as store:
        store.add([Drawer(id=n, group=["ann", "bob"][n % 2], created_at=T) for n in range(300)])
        yield store


def ids(page):
    return [drawer.id for drawer in page.drawers]


def test_a_page_has_a_hundred_and_a_store_with_groups_needs_one(store):
    page = store.list(group="ann")
    assert isinstance(page, Page)
    assert ids(page) == list(range(298, 98, -2))
    with refused("group"):
        store.list()


def test_a_page_of_none_keeps_its_place(store):
    ann = store.group("ann")
    assert ids(ann.list(2, after=ann.list(0).next)) == [298, 296]
    assert ids(ann.list(2, after=ann.list(0, after=ann.list(2).next).next)) == [294, 292]
    with refused("limit"):
        ann.list(-1)


def test_a_cursor_outlives_its_drawer(store):
    ann = store.group("ann")
    first = ann.list(2)
    ann.remove(ids(first))
    assert ids(ann.list(2, after=first.next)) == [294, 292]


def test_text_that_is_no_cursor_is_refused(store):
    ann = store.group("ann")
    cursor = ann.list(1).next
    mistyped = cursor[:5] + ("1" if cursor[5] == "0" else "0") + cursor[6:]
    for text in ["", "2", cursor[:-1], cursor + " ", mistyped, "é" * len(cursor), "\ud800", 7]:
        with refused("after"):
            ann.list(after=text)
    with refused("after", match="oldest_first"):
        ann.list(after=cursor, oldest_first=True)


def test_a_cursor_gives_no_access(store):
    bobs = store.group("bob").list(3).next
    assert {drawer.group for drawer in store.group("ann").list(after=bobs).drawers} == {"ann"}
    with refused("group"):
        store.list(after=bobs)


def test_a_cursor_holds_in_a_backup_and_after_a_restore(store, tmp_path):
    cursor = store.list(2, group="ann").next
    store.backup(tmp_path / "backup.db")
    store.restore(tmp_path / "backup.db")
    with DrawerStore(tmp_path / "backup.db") as backup:
        for holder in (store, backup):
            assert ids(holder.list(2, group="ann", after=cursor)) == [294, 292]


@pytest.mark.parametrize("sample", [VERSION_1[DrawerStore], VERSION_2[DrawerStore]])
def test_two_migrations_of_one_old_store_give_the_same_cursors(tmp_path, sample):
    """Each process migrates a read-only store for itself."""
    cursors = set()
    for name in ("one.db", "two.db"):
        with DrawerStore(shutil.copy(FORMATS / sample, tmp_path / name)) as store:
            cursors.add(store.list(1, group=ALL, history=True).next)
    assert len(cursors) == 1
    assert None not in cursors


def test_paging_neither_repeats_nor_misses_while_others_write(start, tmp_path):
    """Each page comes from a new handle, after the writer has made at least one more change."""
    script = """
        import random
        ann = DrawerStore(path).group("ann")
        while True:
            days = [f"2026-01-0{random.randint(1, 3)}" for _ in range(5)]
            ann.add([Drawer("passing", created_at=day) for day in days])
            ann.remove(random.sample([id for id in ann if not id.startswith("kept")], 4))
            print(flush=True)
    """
    path = tmp_path / "memory.db"
    kept = [Drawer(id=f"kept {n}", created_at=T + timedelta(n % 3)) for n in range(90)]
    with DrawerStore(path) as store:
        store.group("ann").add(kept)
        writer = start(script, path)
        listed, after = [], None
        while after is not None or not listed:
            assert writer.stdout.readline()
            with DrawerStore(path) as fresh:
                page = [store, fresh][len(listed) % 2].list(7, group="ann", after=after)
            listed += ids(page)
            after = page.next
        writer.kill()
        writer.wait(PATIENCE)
    assert len(set(listed)) == len(listed)
    in_order = sorted(kept, key=lambda drawer: drawer.created_at)[::-1]
    assert [id for id in listed if id.startswith("kept")] == [drawer.id for drawer in in_order]


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner, max_size=1),
    max_leaves=4,
)
times = st.datetimes(timezones=st.just(UTC))
names = st.sampled_from([None, "a", "null", "2026"])
any_drawers = st.builds(
    Drawer,
    st.text(max_size=5),
    st.floats(0, 1, width=32),
    created_at=times,
    last_accessed_at=st.none() | times,
    access_count=st.integers(0, 2**32 - 1),
    domain=names,
    group=names,
    pinned=st.booleans(),
    expires_at=st.none() | times,
    metadata=st.none() | st.dictionaries(st.text(max_size=2), values, max_size=2),
    vector=st.none() | st.tuples(st.floats(-9, 9, width=32), st.just(0.1)),
    fact_key=names,
    episode=names,
)


@settings(max_examples=25)
@given(st.lists(any_drawers, min_size=1, max_size=3))
def test_add_takes_back_what_to_dict_gives(given_drawers):
    with DrawerStore(":memory:") as store, DrawerStore(":memory:") as copy:
        store.add(given_drawers)
        stored = [store[id] for id in store]
        exported = json.loads(json.dumps([d.to_dict() for d in stored], allow_nan=False))
        assert list(exported[0]) == [field.name for field in fields(Drawer)]
        copy.add(exported)
        assert [copy[id] for id in copy] == stored


def test_to_dict_gives_plain_values_that_the_drawer_does_not_share():
    drawer = Drawer(id=uuid.UUID(int=1), group=np.int64(3), created_at=T, metadata={"tags": ["a"]})
    plain = drawer.to_dict()
    assert json.loads(json.dumps(plain)) == plain
    assert (plain["id"], plain["group"]) == (str(drawer.id), 3)
    plain["metadata"]["tags"].append("b")
    assert drawer.metadata == {"tags": ["a"]}


def test_a_recalls_dict_has_the_contents_and_the_metadata():
    with DrawerStore(":memory:") as store:
        store.add([Drawer("tea", id=1, metadata={"n": 1}), Drawer("tea and cake", id=2)])
        found = json.loads(json.dumps(store.recall("tea").to_dict()))
    assert found["id"] == [1, 2]
    assert (found["content"], found["metadata"]) == (["tea", "tea and cake"], [{"n": 1}, None])
