"""Filters give the scan's answer, and the calls that work within groups."""

import threading
import uuid

import numpy as np
import pytest
from dwindle import ALL, DecayConfig, DrawerIndex, DrawerStore
from support import refused
from support.index_filters import check_filters
from support.index_model import (
    DAY,
    NOW,
    at,
    filled,
    plain_table,
    state_of,
)


@pytest.mark.parametrize(("seed", "size"), [*((seed, None) for seed in range(25)), (0, 40_000)])
def test_any_filter_equals_the_scan(seed, size):
    check_filters(np.random.default_rng(seed), size)


@pytest.mark.parametrize("seed", range(8))
def test_any_filter_of_a_store_equals_the_scan_whichever_groups_it_holds(seed):
    def make(decay):
        return DrawerStore(":memory:", decay, cache_mb=[0, 0.05][seed % 2])

    check_filters(np.random.default_rng(seed), 300, make)


@pytest.fixture
def tenants(fill):
    table = {
        "id": list("abcdefg"),
        "group": [1, 1, 1, 2, 2, None, None],
        "importance": [0.9, 0.5, 0.1, 0.3, 0.8, 0.2, 0.7],
        "pinned": [False, False, True, False, False, False, False],
        "created_at": [at(NOW)] * 7,
    }
    return fill(table)


def test_bad_filters(tenants):
    for given in [
        {"group": None},
        {"group": [1, None]},
        {"group": "1"},
        {"domain": None},
        {"domain": 5},
        {"since": "soon"},
        {"until": 5},
    ]:
        with refused(*given):
            tenants.top(**{"group": ALL} | given)


def test_another_tenants_drawer_is_unknown(tenants):
    best = tenants.rerank(list("adf"), [1, 1, 1], group=2, unknown="skip")
    assert (best.ids, best.indices.tolist(), best.skipped) == (["d"], [1], 2)
    with pytest.raises(KeyError, match="a"):
        tenants.rerank(list("da"), group=[2, 3])
    assert tenants.rerank(list("adf"), group=[], unknown="skip").ids == []


@pytest.mark.parametrize(
    ("given", "gone"),
    [
        ({"keep": 1}, "bdf"),
        ({"keep": 2}, ""),
        ({"keep": 0}, "abdefg"),
        ({"keep": 1, "group": 2}, "d"),
        ({"keep": 0, "group": []}, ""),
        ({"at_most": 0.6, "group": 1}, "b"),
    ],
    ids=str,
)
def test_prune_within_groups(tenants, given, gone):
    assert tenants.prune(now=at(NOW), **given) == []
    given = given | {"min_idle_days": 0}
    assert tenants.prune(now=at(NOW), dry_run=True, **given) == list(gone)
    assert tenants.prune(now=at(NOW), **given) == list(gone)
    assert set(tenants) == set("abcdefg") - set(gone)


def test_keep_counts_pinned_drawers_and_comes_after_the_other_rules(tenants):
    tenants.update([{"id": "c", "importance": 1}])
    tenants.update([{"id": "e", "expires_at": at(NOW - DAY)}])
    assert tenants.prune(now=at(NOW), keep=1, min_idle_days=0) == list("abef")
    assert tenants.groups() == {1: 1, 2: 1}
    with refused("keep"):
        tenants.prune(keep=-1)


def test_readers_see_all_of_a_large_write_or_none():
    size, batch = 100_000, 3000
    index = filled(plain_table(size) | {"group": np.arange(size) % 2}, DecayConfig(floor=0))
    ids, done = np.arange(size, size + batch), threading.Event()
    states = []

    def seen():
        best = index.top(5, now=at(NOW), group=[0, 7])
        return tuple(best.ids), tuple(best.scores)

    def writes():
        yield index.add({"id": ids, "group": [7] * batch, "created_at": np.full(batch, at(NOW))})
        yield index.update({"id": ids, "importance": np.linspace(0.999, 1, batch)})
        yield index.update({"id": ids, "group": [1] * batch}, group=[1, 7])
        yield index.remove(ids)

    def write():
        for _ in range(8):
            list(writes())
        done.set()

    states = {seen() for _ in writes()}
    threading.Thread(target=write).start()
    while not done.is_set():
        assert seen() in states
        sizes = index.groups()
        assert (sizes[1], sizes.get(7, 0)) in [(50_000, 0), (50_000, batch), (50_000 + batch, 0)]


def test_uuid_ids_come_back_as_the_same_text(tmp_path):
    ids = [str(uuid.UUID(int=n * 2**100 + n)) for n in range(2000)]
    index = filled(plain_table(2000) | {"id": ids})
    for more in ([], [ids[1999].upper(), ids[5].replace("-", ""), "plain"]):
        index.add([{"id": id, "created_at": at(NOW)} for id in more])
        index.save(tmp_path / "index")
        loaded = DrawerIndex.load(tmp_path / "index")
        assert list(index) == list(loaded) == ids + more
        assert state_of(loaded) == state_of(index)
        assert loaded[uuid.UUID(ids[7])].id == ids[7]
        assert ids[1998].upper() not in loaded
