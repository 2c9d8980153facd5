"""Of a group's drawers with one fact key, only the latest is ranked."""

import pytest
from dwindle import DrawerStore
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
    assert [id for id in store.top(now=T).ids if store[id].group == "ann"] == best
    return best


def test_each_group_has_its_own_latest(store):
    assert store.top(now=T).ids == ["Lima", "Pune", "new"]
    assert store.top(now=T, group=["ann", "bob"]).ids == ["Lima", "Pune"]
    assert (len(store), store.groups()) == (6, {"ann": 3, "bob": 1})


def test_as_of_gives_the_latest_then_but_a_filter_brings_none_back(store):
    moments = [ago(100), ago(100) - TICK, ago(250), ago(301)]
    found = [store.top(as_of=moment, group="ann").ids for moment in moments]
    assert found == [["Lima"], ["Oslo"], ["Rome"], []]
    assert store.top(now=ago(250), group="ann").ids == ["Lima"]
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
    store.update([{"id": "Lima", **change}])
    assert ranked(store) == best


def test_removing_the_latest_brings_the_one_before_back(store):
    for gone, best in [("Lima", ["Oslo"]), ("Oslo", ["Rome"])]:
        store.remove(gone)
        assert ranked(store) == best


@pytest.mark.parametrize(
    ("changes", "options", "gone"),
    [
        ({}, {}, []),
        ({}, {"at_most": 0.1}, ["Rome"]),
        ({}, {"keep": 2}, ["Rome"]),
        ({"Rome": {"expires_at": ago(1)}}, {}, ["Rome"]),
        ({"Oslo": {"expires_at": ago(1)}}, {}, ["Oslo", "Rome"]),
        ({"Lima": {"expires_at": ago(1)}, "Rome": {"pinned": True}}, {}, ["Oslo", "Lima", "Rome"]),
        ({"Lima": {"importance": 0}}, {"keep": 1}, ["Oslo", "Rome"]),
        ({"Lima": {"importance": 0}}, {"at_most": 0.05}, ["Oslo", "Lima", "Rome"]),
        ({"Rome": {"last_accessed_at": ago(1)}}, {"keep": 2}, []),
    ],
    ids=str,
)
def test_prune_keeps_history_and_never_brings_an_old_fact_back(store, changes, options, gone):
    for id, change in changes.items():
        store.update([{"id": id, **change}])
    assert store.prune(now=T, group="ann", **options) == gone
    assert ranked(store) == ([] if "Lima" in gone else ["Lima"])


def test_prune_does_not_take_the_fact_that_holds_today_for_history(store):
    planned = row("Kyiv", created_at=ago(-90), group="ann", fact_key="city", importance=1)
    store.add([planned, row("junk", created_at=ago(999), group="ann", importance=0)])
    assert store.prune(now=T, group="ann", keep=2) == ["Oslo", "Rome", "junk"]
    assert store.top(as_of=T, group="ann").ids == ["Lima"]
