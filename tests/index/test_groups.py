"""In an index or a store, a drawer goes to another tenant, or to a new one, only when asked."""

import csv
import io
import pickle
from copy import deepcopy

import pytest
from dwindle import ALL, Drawer, DrawerIndex, DrawerStore, Schema
from support import refused
from support.index_model import state_of
from support.index_samples import T, row

PADDED = [" ann", "ann ", "ann\n", "\tann", "\u00a0ann", "ann\u3000"]


@pytest.fixture
def tenants(fill):
    return fill([row(1, group="ann"), row(2, group="bob"), row(3, group=None)])


def test_all_means_every_drawer_wherever_a_group_is_taken(tenants):
    everyone = [1, 2, 3]
    assert tenants.top(now=T, group=ALL).ids == everyone
    assert tenants.rerank(everyone, now=T, group=ALL).ids == everyone
    assert tenants.to_columns(group=ALL)["id"].tolist() == everyone
    tenants.record_access(everyone, now=T, group=ALL)
    assert tenants.update({"id": everyone, "importance": [0] * 3}, group=ALL) == 3
    assert tenants.prune(now=T, keep=0, min_idle_days=0, dry_run=True, group=ALL) == everyone
    assert tenants.remove(everyone, group=ALL) == 3


def test_all_is_no_groups_name(tenants):
    before = state_of(tenants)
    for call, place in [
        (lambda: tenants.remove_group(ALL), None),
        (lambda: tenants.top(group=["ann", ALL]), None),
        (lambda: tenants.add([row(9, group=ALL)]), 0),
    ]:
        with refused("group", place):
            call()
    assert state_of(tenants) == before


def test_a_copy_of_all_is_all():
    assert pickle.loads(pickle.dumps(ALL)) is deepcopy(ALL) is ALL


def test_a_store_with_groups_shows_no_drawers_until_it_is_told_whose():
    store = DrawerStore(":memory:")
    queries = [
        lambda **group: store.top(now=T, **group).ids,
        lambda **group: store.recall("tea", now=T, **group).ids,
        lambda **group: store.recall(vector=[1], now=T, **group).ids,
        lambda **group: [drawer.id for drawer in store.list(oldest_first=True, **group).drawers],
    ]
    store.add(Drawer("tea", id=1, created_at=T, vector=[1]))
    assert [query() for query in queries] == [[1]] * 4

    store.add(Drawer("tea", id=2, created_at=T, vector=[1], group="ann"))
    for query in queries:
        with refused("group", match="group=dwindle.ALL"):
            query()
        assert (query(group=ALL), query(group="ann")) == ([1, 2], [2])

    store.remove_group("ann")
    assert [query() for query in queries] == [[1]] * 4


def test_an_index_needs_no_group():
    index = DrawerIndex()
    index.add([row(1, group="ann"), row(2, group="bob")])
    assert index.top(now=T).ids == [1, 2]


@pytest.mark.parametrize(
    ("id", "scope"),
    [(1, {}), (1, {"group": "ann"}), (1, {"group": ["ann", "cy"]}), (3, {})],
    ids=str,
)
def test_update_plants_no_drawer_on_another_tenant(tenants, id, scope):
    before = state_of(tenants)
    with refused("group", 0, match="its old and its new group in group=") as caught:
        tenants.update([{"id": id, "group": "bob"}], **scope)
    assert "ann" not in str(caught.value)
    assert state_of(tenants) == before


@pytest.mark.parametrize(("id", "scope"), [(2, "ann"), (3, "ann"), (3, ["ann", "bob"])])
def test_update_takes_no_drawer_from_outside_its_groups(tenants, id, scope):
    with pytest.raises(KeyError):
        tenants.update([{"id": id, "group": "ann"}], group=scope)
    assert tenants.groups() == {"ann": 1, "bob": 1}


@pytest.mark.parametrize("scope", [["ann", "bob"], ("bob", "ann"), {"ann", "bob", "cy"}, ALL])
def test_update_moves_a_drawer_between_the_groups_that_it_covers(tenants, scope):
    assert tenants.update({"id": [1, 2], "group": ["bob", "ann"]}, group=scope) == 2
    assert [tenants.top(now=T, group=name).ids for name in ("ann", "bob")] == [[2], [1]]


def test_all_gives_a_group_to_a_drawer_that_had_none(tenants):
    tenants.update([{"id": 3, "group": "cy"}], group=ALL)
    assert tenants.top(now=T, group="cy").ids == [3]


def test_update_with_no_group_reaches_every_drawer(tenants):
    rows = {"id": [1, 2, 3], "group": ["ann", "bob", None], "importance": [0.25] * 3}
    assert tenants.update(rows) == 3
    assert [tenants[id].importance for id in tenants] == [0.25] * 3


def test_ids_are_unique_over_all_groups(tenants):
    with refused("id", 0):
        tenants.add([row(1, group="bob")])


@pytest.mark.parametrize("name", PADDED)
def test_a_new_group_has_no_white_space_at_its_ends(tenants, name):
    before = state_of(tenants)
    with refused("group", 1, match="white space"):
        tenants.add([row(8, group="ann"), row(9, group=name)])
    with refused("group", 0, match="white space"):
        tenants.update([{"id": 1, "group": name}], group=ALL)
    assert state_of(tenants) == before
    assert tenants.add([row(9, group="ann marie")]) == 1


@pytest.mark.parametrize("name", PADDED)
@pytest.mark.parametrize("field", ["fact_key", "episode"])
def test_nor_has_a_new_fact_key_or_episode(field, name):
    store = DrawerStore(":memory:")
    store.add([row(1, **{field: "ann"})])
    with refused(field, 1, match="white space"):
        store.add([row(8), row(9, **{field: name})])
    with refused(field, 0, match="white space"):
        store.update([{"id": 1, field: name}])
    assert (list(store), getattr(store[1], field)) == ([1], "ann")


def test_a_space_after_a_comma_makes_no_second_tenant(fill):
    def rows(**options):
        text = "id,group,content,created_at\n1,ann,tea,2026-01-01\n2, ann,tea,2026-01-01\n"
        return csv.DictReader(io.StringIO(text), **options)

    with refused("group", 1, match="skipinitialspace=True"):
        fill(rows())
    assert fill(rows(skipinitialspace=True)).remove_group("ann") == 2


def test_a_skipped_row_may_have_any_name(fill):
    rows = [row(1, group=" ann", created_at=None), row(2, group="ann")]
    assert fill(rows, schema=Schema(missing="skip")).groups() == {"ann": 1}
