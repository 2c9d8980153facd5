"""Of a group's drawers with one fact key, only the latest is ranked."""

from datetime import timedelta

import pytest
from dwindle import ALL, Drawer, DrawerStore, rank
from support import refused
from support.index_samples import TICK, T, ago, row


@pytest.fixture(params=[0, 1024])
def store(request):
    def fact(id, days, group="ann"):
        return row(id, created_at=ago(days), group=group, fact_key="city", importance=1)

    with DrawerStore(":memory:", cache_mb=request.param) as store:
        rows = [fact("Oslo", 200), fact("Lima", 100), fact("Rome", 300), fact("Pune", 400, "bob")]
        store.add([*rows, fact("old", 500, None), fact("new", 450, None)])
        assert ranked(store) == ["Lima"]
        yield store


def ranked(store):
    """Ann's, on which every kind of query must agree."""
    best = store.top(now=T, group="ann").ids
    assert store.rerank(list(store), now=T, group="ann", unknown="skip").ids == best
    assert [id for id in store.top(now=T, group=ALL).ids if store[id].group == "ann"] == best
    return best


def test_each_group_has_its_own_latest(store):
    assert store.top(now=T, group=ALL).ids == ["Lima", "Pune", "new"]
    assert store.top(now=T, group=["ann", "bob"]).ids == ["Lima", "Pune"]
    assert (len(store), store.groups()) == (6, {"ann": 3, "bob": 1})


def test_as_of_gives_the_latest_then_but_a_filter_brings_none_back(store):
    moments = [ago(100), ago(100) - TICK, ago(250), ago(301)]
    found = [store.top(as_of=moment, group="ann").ids for moment in moments]
    assert found == [["Lima"], ["Oslo"], ["Rome"], []]
    assert store.top(now=ago(250), group="ann").ids == ["Rome"]
    assert store.top(now=T, group="ann", until=ago(150)).ids == []


@pytest.mark.parametrize(
    ("change", "best"),
    [
        ({"created_at": ago(250)}, ["Oslo"]),
        ({"created_at": ago(200)}, ["Lima"]),
        ({"fact_key": None}, ["Lima", "Oslo"]),
        ({"fact_key": "City"}, ["Lima", "Oslo"]),
        ({"group": "bob"}, ["Oslo"]),
        ({"expires_at": ago(1)}, []),
    ],
    ids=str,
)
def test_a_correction_of_the_latest(store, change, best):
    store.update([{"id": "Lima", **change}], group=ALL)
    assert ranked(store) == best


def test_removing_the_latest_brings_the_one_before_back_only_when_asked(store):
    for gone, best in [("Lima", ["Oslo"]), ("Oslo", ["Rome"])]:
        with refused("ids", match="earlier="):
            store.remove(gone)
        assert ranked(store) == [gone]
        assert store.remove(gone, earlier="restore") == 1
        assert ranked(store) == best
    assert store.remove("Rome") == 1


def test_a_whole_fact_is_removed_within_its_group(store):
    assert store.remove("Lima", earlier="remove") == 3
    assert list(store) == ["Pune", "old", "new"]


def test_a_version_waits_until_five_minutes_before_its_date(store):
    store.add([row("Kyiv", created_at=ago(-30), group="ann", fact_key="city")])
    start = ago(-30) - timedelta(minutes=5)
    for now, holding in [(T, "Lima"), (start - TICK, "Lima"), (start, "Kyiv")]:
        assert store.top(now=now, group="ann").ids == [holding]
        assert store.rerank(["Lima", "Kyiv"], now=now).ids == [holding]
        assert rank(store.to_columns(group="ann"), now=now, latest_per="fact_key").ids == [holding]
    assert store.top(as_of=start, group="ann").ids == ["Lima"]


def test_a_fact_that_has_not_begun_is_left_out_but_other_drawers_are_not():
    store = DrawerStore(":memory:")
    rows = [
        row(1, created_at=ago(-30), fact_key="seat"),
        row(2, created_at=ago(-30), fact_key=None),
    ]
    store.add(rows)
    assert store.top(now=T).ids == rank(rows, now=T, latest_per="fact_key").ids == [2]


@pytest.mark.parametrize(
    ("changes", "options", "gone"),
    [
        ({}, {}, []),
        ({}, {"at_most": 0.1}, ["Rome"]),
        ({}, {"keep": 2}, ["Rome"]),
        ({"Rome": {"expires_at": ago(1)}}, {}, ["Rome"]),
        ({"Oslo": {"expires_at": ago(1)}}, {}, []),
        ({"Oslo": {"expires_at": ago(1)}, "Rome": {"expires_at": ago(1)}}, {}, ["Oslo", "Rome"]),
        ({"Lima": {"importance": 0}}, {"keep": 1}, ["Oslo", "Rome"]),
        ({"Lima": {"importance": 0}}, {"at_most": 0.05}, []),
        ({"Lima": {"importance": 0}}, {"at_most": 0.3}, ["Oslo", "Lima", "Rome"]),
        ({"Rome": {"last_accessed_at": ago(1)}}, {"keep": 2}, []),
    ],
    ids=str,
)
def test_prune_keeps_history_and_never_brings_an_old_fact_back(store, changes, options, gone):
    for id, change in changes.items():
        store.update([{"id": id, **change}])
    assert store.prune(now=T, group="ann", **options) == gone
    assert ranked(store) == ([] if "Lima" in gone else ["Lima"])


def test_an_expired_version_that_hides_a_pinned_one_is_emptied():
    store = DrawerStore(":memory:")
    pinned = Drawer("Oslo", id=1, created_at=ago(200), fact_key="city", pinned=True)
    hider = {"id": 2, "created_at": ago(100), "fact_key": "city", "expires_at": ago(1)}
    other = Drawer("tea", id=3, created_at=ago(999))
    store.add([pinned, Drawer("Lima", metadata={"a": 1}, vector=[1], **hider), other])
    assert store.prune(now=T, dry_run=True) == store.prune(now=T) == [2]
    assert [store[id] for id in store] == [pinned, Drawer(**hider), other]
    assert store.top(now=T).ids == [3]
    # It is neither reported again, nor counted among the two that are kept.
    assert store.prune(now=T, keep=2) == []

    store.update([{"id": 1, "pinned": False}])
    assert store.prune(now=T, keep=1) == [1, 2]


def test_prune_does_not_take_the_fact_that_holds_today_for_history(store):
    planned = row("Kyiv", created_at=ago(-90), group="ann", fact_key="city", importance=1)
    store.add([planned, row("junk", created_at=ago(999), group="ann", importance=0)])
    assert store.prune(now=T, group="ann", keep=2) == ["Oslo", "Rome", "junk"]
    assert store.top(as_of=T, group="ann").ids == ["Lima"]
