"""`store.group(name)`: one tenant's part of a store."""

import inspect
import uuid
from datetime import UTC, datetime, timedelta

import dwindle
import numpy as np
import pytest
from dwindle import Drawer, DrawerStore, GroupView, InputError, Page, RecallResult, Schema
from hypothesis import given, settings
from hypothesis import strategies as st
from support import each, refused
from support.models import WordModel

T = datetime(2026, 1, 1, tzinfo=UTC)
CALLS = "add update remove record_access recall top list rerank prune to_columns".split()  # noqa: SIM905

days = st.integers(-40, 3).map(lambda count: T + timedelta(count))
texts = st.lists(st.sampled_from(["tea", "cat", "oslo", "lima"]), max_size=3).map(" ".join)
filters = st.sampled_from([{}, {"episode": "chat"}, {"where": {"n": {"$gte": 1}}}])


def calls(own, known):
    """A method's name and its arguments. It adds the ids in `own`, and names those in `known`."""
    some_ids = st.lists(st.sampled_from(known), max_size=3, unique=True)
    fields = {
        "content": texts,
        "created_at": days,
        "expires_at": st.none() | days,
        "fact_key": st.sampled_from([None, "city"]),
        "episode": st.sampled_from([None, "chat"]),
        "metadata": st.fixed_dictionaries({"n": st.integers(0, 2)}),
    }
    rows = st.fixed_dictionaries(fields | {"id": st.sampled_from(own)})
    changes = st.fixed_dictionaries({"id": st.sampled_from(known)}, optional=fields)
    modes = st.sampled_from([{}, {"replace": True}, {"skip": "id"}, {"skip": "content"}])

    def call(name, extra=st.just({}), **arguments):  # noqa: B008
        merged = st.builds(dict.__or__, st.fixed_dictionaries(arguments), extra)
        return st.tuples(st.just(name), merged)

    now = st.just(T)
    unknown = st.sampled_from(["raise", "skip"])
    add = call("add", modes, drawers=st.lists(rows, min_size=1, max_size=3))
    others = [
        call("update", drawers=st.lists(changes, min_size=1, max_size=1)),
        call("remove", ids=some_ids, earlier=st.sampled_from([None, "remove", "restore"])),
        call("record_access", ids=some_ids, now=now, unknown=unknown),
        call("recall", filters, text=texts, now=now, diversity=st.sampled_from([0, 0.5])),
        call("top", filters, now=now),
        call("list", filters, limit=st.integers(1, 3), history=st.booleans(), now=now),
        call("rerank", ids=some_ids, now=now, unknown=unknown),
        call("prune", keep=st.integers(1, 4), now=now, min_idle_days=st.just(0)),
        call("__contains__", id=st.sampled_from(known)),
        call("__getitem__", id=st.sampled_from(known)),
    ]
    return st.sampled_from([add] * 5 + others).flatmap(lambda chosen: chosen)


def outcome(view, name, arguments):
    """A call's answer or its refusal, as plain values."""
    try:
        result = getattr(view, name)(**arguments)
    except (InputError, KeyError) as error:
        return repr(error)
    if isinstance(result, Page):
        rest = result.next and view.list(**arguments, after=result.next).drawers
        return result.drawers, rest
    if isinstance(result, RecallResult):
        return result.to_dict(), result.drawers
    return result.to_dict() if isinstance(result, dwindle.Ranking) else result


def held(view):
    columns = {name: repr(column.tolist()) for name, column in view.to_columns().items()}
    return len(view), [view[id] for id in view], columns


ANNS = [f"a{number}" for number in range(5)]
BOBS = [f"b{number}" for number in range(5)]
turns = st.tuples(calls(ANNS, ANNS + BOBS), calls(BOBS, ANNS + BOBS))


@settings(max_examples=25)
@given(st.lists(turns, min_size=8, max_size=14))
def test_a_view_answers_the_same_whatever_another_tenant_does(turns):
    model = WordModel()
    with (
        DrawerStore(":memory:", embed=model) as shared,
        DrawerStore(":memory:", embed=model) as only_ann,
        DrawerStore(":memory:", embed=model) as only_bob,
    ):
        alone = {"ann": only_ann.group("ann"), "bob": only_bob.group("bob")}
        for turn in turns:
            for (user, view), call in zip(alone.items(), turn, strict=True):
                assert outcome(shared.group(user), *call) == outcome(view, *call)
        for user, view in alone.items():
            assert held(shared.group(user)) == held(view)


@pytest.fixture
def store():
    with DrawerStore(":memory:") as store:
        store.group("ann").add(Drawer("green tea", id="a", created_at=T))
        store.group("bob").add(Drawer("black tea", id="b", created_at=T))
        yield store


@each("mode", {"plain": {}, "replace": {"replace": True}, "skip": {"skip": "content"}})
def test_another_groups_id_is_refused_without_naming_its_owner(store, mode):
    before = store["b"]
    with pytest.raises(InputError) as refusal:
        store.group("ann").add([Drawer("new"), Drawer("green tea", id="b")], **mode)
    assert refusal.value.row == 1
    assert "bob" not in str(refusal.value)
    assert (store["b"], store.groups()) == (before, {"ann": 1, "bob": 1})


def test_a_row_may_name_its_own_group_and_no_other(store):
    ann = store.group("ann")
    assert ann.add([Drawer("one", group="ann"), Drawer("two")]) == 2
    assert ann.update([{"id": "a", "group": "ann", "importance": 1}]) == 1
    with refused("group", 1):
        ann.add([Drawer("three"), Drawer("four", group="bob")])
    with refused("group", 0):
        ann.update([{"id": "a", "group": "bob"}])
    with refused("group", 0):
        ann.add([{"id": "c", "created_at": T, "user": "bob"}], schema=Schema(group="user"))
    assert store.groups() == {"ann": 3, "bob": 1}


def test_drawers_with_no_group_are_not_a_views(store):
    store.add(Drawer("tea for all", id="nobodys"), schema=Schema(group=False))
    ann = store.group("ann")
    assert (ann.remove("nobodys"), "nobodys" in ann, ann.recall("tea").ids) == (0, False, ["a"])
    with pytest.raises(InputError):
        ann.add(Drawer("mine", id="nobodys"), replace=True, schema=Schema(group=False))


@pytest.mark.parametrize("name", CALLS)
def test_a_call_has_the_stores_arguments_but_for_group(name):
    def described(kind):
        parameters = inspect.signature(getattr(kind, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters if p.name != "group"]

    assert described(GroupView) == described(DrawerStore)
    assert "group" not in inspect.signature(getattr(GroupView, name)).parameters


def test_a_view_offers_nothing_that_reaches_the_whole_store():
    assert {name for name in dir(GroupView) if name[0] != "_"} == {*CALLS, "name"}


def test_making_a_view_touches_nothing(store):
    view = store.group("cy")
    assert (view.name, len(view), list(view), view.top().ids) == ("cy", 0, [], [])
    assert (view.recall("tea").ids, view.list()) == ([], Page([], None))
    assert store.groups() == {"ann": 1, "bob": 1}
    store.close()
    assert store.group("di").name == "di"


@pytest.mark.parametrize("name", [0, np.int64(7), uuid.UUID(int=5), "zoë"])
def test_any_one_group_has_a_view(name):
    with DrawerStore(":memory:") as store:
        store.group(name).add(Drawer("tea", id="a"))
        assert store.top(group=name).ids == store.group(name).top().ids == ["a"]


@pytest.mark.parametrize("name", [None, dwindle.ALL, ["ann", "bob"], ("ann",), "", " ", True, 1.5])
def test_a_view_is_of_exactly_one_group(store, name):
    with refused("name"):
        store.group(name)


def test_the_store_asks_for_a_tenants_and_shared_drawers_together(store):
    store.group("shared").add(Drawer("tea is at four", id="s"))
    assert sorted(store.recall("tea", group=["ann", "shared"]).ids) == ["a", "s"]


@given(st.data())
def test_groups_gives_those_with_a_prefix(data):
    letters = st.text("a.%_\\é\0\U0010ffff", max_size=3)
    names = data.draw(st.lists(letters.map("g{}".format), max_size=12))
    prefix = data.draw(st.sampled_from(["", "h"]) | letters.map("g{}".format))
    with DrawerStore(":memory:") as store:
        store.add([Drawer(group=name) for name in names])
        expected = {name: names.count(name) for name in names if name.startswith(prefix)}
        assert store.groups(prefix) == expected


def test_the_longest_name_is_the_longest_prefix():
    with DrawerStore(":memory:") as store:
        store.group("g" * 1024).add(Drawer("tea"))
        assert [len(store.groups("g" * length)) for length in (1024, 1025)] == [1, 0]


def test_no_integer_group_has_a_prefix():
    with DrawerStore(":memory:") as store:
        store.add(Drawer(group=12))
        assert (store.groups("1"), store.groups(""), store.groups()) == ({}, {}, {12: 1})
        with refused("prefix"):
            store.groups(1)
