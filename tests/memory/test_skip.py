"""`add(skip=)`: a write that is retried stores nothing twice."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from dwindle import Drawer, DrawerStore
from hypothesis import given, settings
from hypothesis import strategies as st
from support import each, refused
from support.processes import run_together

# `skip` reads the clock, so these times lie whole days from it.
NOW = datetime.now(UTC)
NEVER = datetime.max.replace(tzinfo=UTC)
days = st.sampled_from([-2, -1, 1, 2]).map(lambda count: NOW + timedelta(count))
skips = st.sampled_from(["content", "content", "id"])
drawers = st.builds(
    Drawer,
    st.sampled_from(["", "Oslo", "Oslo", "Lima"]),
    id=st.integers(0, 40),
    created_at=days,
    expires_at=st.none() | days,
    fact_key=st.sampled_from([None, "city"]),
    episode=st.sampled_from([None, None, "chat"]),
)


@pytest.fixture
def store():
    with DrawerStore(":memory:") as store:
        yield store


def is_ranked(drawer, stored):
    if drawer.fact_key is not None:
        fact = (drawer.group, drawer.fact_key)
        versions = [d for d in stored if (d.group, d.fact_key) == fact and d.created_at <= NOW]
        if not versions or max(reversed(versions), key=lambda d: d.created_at) is not drawer:
            return False
    return (drawer.expires_at or NEVER) > NOW


def is_copy(new, stored):
    def identity(drawer):
        return drawer.group, drawer.content, drawer.fact_key, drawer.episode

    return new.content and any(
        identity(old) == identity(new)
        and is_ranked(old, stored)
        and (old.expires_at or NEVER) >= (new.expires_at or NEVER)
        for old in stored
    )


@settings(max_examples=60)
@given(
    st.lists(st.tuples(skips, st.lists(drawers, min_size=3, max_size=6)), min_size=2, max_size=4)
)
def test_what_is_passed_over(batches):
    stored = []
    with DrawerStore(":memory:") as store:
        for skip, batch in batches:
            before = len(stored)
            for new in batch:
                new.group = "bob" if new.id % 4 == 3 else "ann"
                is_there = any(old.id == new.id for old in stored)
                if not is_there and not (skip == "content" and is_copy(new, stored)):
                    stored.append(new)
            assert store.add(batch, skip=skip) == len(stored) - before
        assert [store[id] for id in store] == stored


def test_going_back_to_an_earlier_value_is_no_copy(store):
    cities = [Drawer(city, fact_key="city") for city in ["Oslo", "Oslo", "Lima", "Oslo"]]
    assert store.add(cities, skip="content") == 3
    assert list(store) == [cities[0].id, cities[2].id, cities[3].id]


def test_a_copy_is_exact_and_never_judged_by_cosine(store):
    texts = ["We meet on Monday", "We meet on Tuesday", "we meet on Monday", "We meet on Monday "]
    assert store.add([Drawer(text, vector=[1, 2]) for text in texts], skip="content") == 4


CHANGES = {
    "content": {"content": "coffee"},
    "episode": {"episode": "chat"},
    "fact key": {"fact_key": "drink"},
    "expiry": {"expires_at": NOW},
}


@each("change", CHANGES)
def test_a_drawer_is_compared_as_it_is_after_an_update(store, change):
    store.add(Drawer("tea", id="a"))
    store.update([{"id": "a", **change}])
    changed = Drawer(**{"content": "tea"} | change)
    assert store.add(Drawer("tea"), skip="content") == 1
    assert store.add(changed, skip="content") == 0


@pytest.mark.parametrize("skip", ["id", "content"])
def test_another_groups_id_is_still_refused(store, skip):
    store.add(Drawer("tea", id="a", group="ann"))
    with refused("id", 1):
        store.add([Drawer("cat", group="bob"), Drawer("tea", id="a", group="bob")], skip=skip)
    with refused("id", 1):
        store.add([Drawer(id="b", group="ann"), Drawer(id="b", group="bob")], skip=skip)
    assert list(store) == ["a"]


@pytest.mark.parametrize("options", [{"skip": "id", "replace": True}, {"skip": True}, {"skip": ""}])
def test_a_skip_that_means_nothing_is_refused(store, options):
    with refused("skip"):
        store.add(Drawer("tea"), **options)


def test_many_equal_rows_that_each_last_longer_are_all_stored(store):
    """Were each to read all the rows before it, this would take minutes."""
    count = 20_000
    start = int(NOW.timestamp()) + 86_400
    rows = {"created_at": [NOW] * count, "content": ["ping"] * count}
    rows["expires_at"] = list(range(start, start + count))
    assert store.add(rows | {"id": list(range(count))}, skip="content") == count
    assert store.add(rows | {"id": list(range(count, 2 * count))}, skip="content") == 0


def test_four_processes_that_add_the_same_memories_store_each_once(start, tmp_path):
    script = """
        store = DrawerStore(path, embed=lambda texts: [[1.0, len(text)] for text in texts])
        ann = store.group("ann")
        stored = 0
        for n in range(25):
            stored += ann.add(Drawer(f"by id {n}", id=f"id {n}"), skip="id")
            batch = [Drawer(f"note {n}"), Drawer(f"fact {n}", fact_key=f"key {n}")]
            stored += ann.add(batch, skip="content")
        store.close()
        print(stored)
    """
    path = tmp_path / "memory.db"
    assert sum(map(int, run_together(start, script, path))) == 75
    with DrawerStore(path) as store:
        contents = Counter(store[id].content for id in store)
        assert all(store[id].vector is not None for id in store)
    assert contents == {f"{kind} {n}": 1 for kind in ("by id", "note", "fact") for n in range(25)}
