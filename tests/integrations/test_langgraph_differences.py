"""The points in which `DecayStore` differs from LangGraph's `InMemoryStore`."""

from datetime import UTC, datetime, timedelta
from types import MappingProxyType

import pytest
from dwindle import Drawer, DrawerStore, WeightedSum
from dwindle._native import Model
from dwindle.integrations.langgraph import DecayStore
from langgraph.store.base import (
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
)
from support import each, refused
from support.models import WordModel
from support.processes import run_together
from support.stores import is_in_files

T = datetime(2026, 1, 1, tzinfo=UTC)
ANN = ("u", "1")


class Clock:
    def __init__(self):
        self.minutes = 0

    def __call__(self):
        return T + timedelta(minutes=self.minutes)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store():
    with DrawerStore(":memory:") as store:
        yield store


@pytest.fixture
def items(store, clock):
    return DecayStore(store, now=clock)


def keys(found):
    return [item.key for item in found]


@pytest.mark.parametrize("embed", [None, WordModel()], ids=["words", "meaning"])
def test_a_query_is_a_recall_and_the_items_it_misses_follow_newest_first(clock, embed):
    blend = WeightedSum(0.5)
    with DrawerStore(":memory:", embed=embed) as store:
        items = DecayStore(store, blend=blend, now=clock)
        for key, value in {"a": "green tea", "b": 1, "c": "tea", "d": 2, "e": "tea cake"}.items():
            clock.minutes += 20_000
            items.put(ANN, key, {"text": value})
        found = items.search(ANN, query="green tea")
        recalled = store.recall("green tea", group="langgraph.u.1.", blend=blend, now=clock())
    assert [item.value["text"] for item in found] == [*(d.content for d in recalled.drawers), 2, 1]
    assert [item.score for item in found] == [*recalled.scores.tolist(), None, None]


VALUE = {"title": "Tea", "n": 7, "notes": [{"text": "green"}, {"text": "black", "by": "Ann"}]}


@pytest.mark.parametrize(
    ("fields", "index", "indexed"),
    [
        (None, None, "Tea green black Ann"),
        (["$"], None, "Tea green black Ann"),
        (["title", "absent"], None, "Tea"),
        (["notes[*].text", "n"], None, "green black 7"),
        (["title"], ["notes[-1].{text,by}"], "black Ann"),
        (["title"], False, ""),
        (None, [], ""),
    ],
)
def test_what_is_indexed(fields, index, indexed):
    model = WordModel()
    with DrawerStore(":memory:", embed=model) as store:
        items = DecayStore(store, fields=fields)
        items.put(ANN, "a", {"title": "stale"})
        model.texts_since()
        items.put(ANN, "a", VALUE, index=index)
        embedded = [text for text in model.texts_since() if text != Model.SENTENCE]
        assert [text.split() for text in embedded] == ([indexed.split()] if indexed else [])
        [found] = items.search(ANN, query="tea")
        assert (found.value, found.score is not None) == (VALUE, bool(indexed))


def test_a_put_whose_text_is_the_same_embeds_nothing():
    model = WordModel()
    with DrawerStore(":memory:", embed=model) as store:
        for count in range(3):
            DecayStore(store).put(ANN, "a", {"text": "tea", "count": count})
    assert model.texts_since() == [Model.SENTENCE, "tea"]


def test_a_put_keeps_the_first_date_and_makes_the_item_young(items, clock):
    for key in "aba":
        clock.minutes += 100_000
        items.put(ANN, key, {"text": "tea"})
    item = items.get(ANN, "a")
    assert (item.created_at, item.updated_at) == (T + timedelta(minutes=100_000), clock())
    assert keys(items.search(ANN, query="tea")) == keys(items.search(ANN)) == ["a", "b"]
    items.delete(ANN, "b")
    items.put(ANN, "b", {})
    assert items.get(ANN, "b").created_at == clock()


def test_workers_that_put_the_same_keys_at_once_agree_on_their_first_dates(start, tmp_path):
    script = """
        from dwindle.integrations.langgraph import DecayStore
        items = DecayStore(DrawerStore(path))
        for key in range(20):
            items.put(("u",), str(key), {"by": number})
            print(items.get(("u",), str(key)).created_at)
    """
    assert len(set(run_together(start, script, tmp_path / "memory.db"))) == 1
    with DrawerStore(tmp_path / "memory.db") as store:
        assert store.groups() == {"langgraph.u.": 20}


def test_values_compare_as_in_where(items):
    for key, value in {"int": 1, "flag": True, "text": "1", "none": None, "list": [1]}.items():
        items.put(ANN, key, {"n": value})
    assert keys(items.search(ANN, filter={"n": 1.0})) == ["int"]
    assert keys(items.search(ANN, filter={"n": True})) == ["flag"]
    assert keys(items.search(ANN, filter={"n": {"$gt": 0}})) == ["int"]
    assert keys(items.search(ANN, filter={"n": {"$gt": "0"}})) == ["text"]
    assert keys(items.search(ANN, filter={"n": {"$contains": 1}})) == ["list"]
    assert keys(items.search(ANN, filter={"key": "int"})) == []
    for bad in [{"n": {"$near": 1}}, {"n": T}, ["n"]]:
        with refused("filter"):
            items.search(ANN, filter=bad)


def test_an_expired_item_is_hidden_at_once(items, store, clock):
    items.put(ANN, "a", {"text": "tea"}, ttl=1.5)
    items.put(("u", "2"), "b", {"text": "cat"})
    clock.minutes = 1.49
    assert items.get(ANN, "a", refresh_ttl=False) is not None
    clock.minutes = 1.51
    assert items.get(ANN, "a") is None
    assert keys(items.search(("u",))) == keys(items.search(("u",), query="tea")) == ["b"]
    assert items.list_namespaces() == [("u", "2")]
    assert len(store.prune(now=clock(), dry_run=True)) == 1
    items.put(ANN, "a", {})
    assert items.get(ANN, "a").created_at == clock()


READS = {
    "get": lambda items, **options: items.get(ANN, "a", **options),
    "search": lambda items, **options: items.search(ANN, limit=1, offset=1, **options),
    "query": lambda items, **options: items.search(ANN, query="tea", limit=1, **options),
}


@each("read", READS)
@pytest.mark.parametrize("refresh", [None, False])
def test_a_read_renews_the_items_that_it_returns(items, clock, read, refresh):
    items.put(ANN, "a", {"text": "tea"}, ttl=10)
    items.put(ANN, "b", {"text": "cat"}, ttl=10)
    clock.minutes = 8
    read(items, refresh_ttl=refresh)
    clock.minutes = 17.9
    found = items.search(ANN, refresh_ttl=False)
    assert [(item.key, item.updated_at) for item in found] == (
        [] if refresh is False else [("a", T)]
    )
    clock.minutes = 18.1
    assert items.search(ANN) == []


def test_langgraphs_ttl_config_applies_and_a_put_may_end_a_ttl(items, clock):
    items.ttl_config = {"default_ttl": 10}
    items.put(ANN, "a", {})
    items.put(ANN, "b", {})
    items.put(ANN, "b", {}, ttl=None)
    items.search(ANN)
    clock.minutes = 11
    assert keys(items.search(ANN)) == ["b"]


@each("meanwhile", {"deleted": None, "kept for good": {"text": "new"}})
def test_a_renewal_undoes_no_write_that_came_after_its_read(items, clock, monkeypatch, meanwhile):
    renew = items._renew

    def late(*arguments):
        items.batch([PutOp(ANN, "a", meanwhile)])
        renew(*arguments)

    items.put(ANN, "a", {"text": "old"}, ttl=10)
    clock.minutes = 5
    monkeypatch.setattr(items, "_renew", late)
    assert items.get(ANN, "a").value == {"text": "old"}
    clock.minutes = 100
    found = items.get(ANN, "a", refresh_ttl=False)
    assert (found and found.value) == meanwhile


def holding_itself():
    value = {}
    value["self"] = value
    return value


BAD_PUTS = {
    "a time": ("value", PutOp(ANN, "b", {"at": T})),
    "NaN": ("value", PutOp(ANN, "b", {"n": float("nan")})),
    "a tuple": ("value", PutOp(ANN, "b", {"n": (1, 2)})),
    "a number as a key": ("value", PutOp(ANN, "b", {1: 2})),
    "a loop": ("value", PutOp(ANN, "b", holding_itself())),
    "a list": ("value", PutOp(ANN, "b", [1])),
    "too large": ("value", PutOp(ANN, "b", {"text": "x" * 2**20})),
    "too large with its key": ("value", PutOp(ANN, "b" * 999, {"text": "x" * (2**20 - 99)})),
    "a long key": ("key", PutOp(ANN, "é" * 513, {})),
    "a lone surrogate": ("key", PutOp(ANN, "\ud800", {})),
    "a long namespace": ("namespace", PutOp(("u" * 1014,), "b", {})),
    "a negative ttl": ("ttl", PutOp(ANN, "b", {}, ttl=-1)),
    "an endless ttl": ("ttl", PutOp(ANN, "b", {}, ttl=float("inf"))),
    "one path": ("index", PutOp(ANN, "b", {}, index="text")),
}


@each("case", BAD_PUTS)
def test_a_bad_put_is_refused_and_its_batch_changes_nothing(items, case):
    argument, op = case
    items.put(ANN, "kept", {})
    with refused(argument):
        items.batch([op])
    with refused(argument, 2):
        items.batch([PutOp(ANN, "kept", None), PutOp(ANN, "a", {}), op])
    assert keys(items.search(())) == ["kept"]


def test_the_longest_key_fits_in_the_longest_namespace(items):
    namespace, key = ("u" * 1013,), "k" * 1024
    items.put(namespace, key, MappingProxyType({"n": 2**70}))
    assert items.get(namespace, key).value == {"n": 2**70}


@pytest.mark.parametrize("namespace", [("u.1",), ("u", ""), ("u", 1), "users"])
def test_a_bad_label_is_langgraphs_own_error_everywhere(items, namespace):
    items.put(ANN, "a", {})
    listing = ListNamespacesOp((MatchCondition("suffix", namespace),))
    for op in [GetOp(namespace, "a"), PutOp(namespace, "a", None), SearchOp(namespace), listing]:
        with pytest.raises(InvalidNamespaceError):
            items.batch([op])
    with pytest.raises(InvalidNamespaceError):
        items.erase(namespace)
    assert keys(items.search(ANN)) == ["a"]


def test_it_sees_no_other_groups(items, store):
    items.put(ANN, "a", {"text": "tea"})
    others = ["ann", "langgraph", "langgraph.u", "langgraph.u.1.x", "langgraph..", "langgraphs.u."]
    [drawer] = store.group("langgraph.u.1.").list().drawers
    store.add([Drawer("tea", group=name, metadata=drawer.metadata) for name in others])
    assert [item.namespace for item in items.search((), query="tea")] == [ANN]
    assert items.list_namespaces() == [ANN]
    assert items.erase(()) == 1
    assert list(store.groups()) == others


def test_erase_takes_a_prefix_out_of_the_files(tmp_path):
    path = tmp_path / "memory.db"
    with DrawerStore(path) as store:
        items = DecayStore(store)
        for namespace in [ANN, (*ANN, "notes")]:
            items.put(namespace, "secret key", {"text": "secret text"})
        items.put(("u", "10"), "a", {"text": "kept"})
        assert is_in_files(path, b"secret")
        assert (items.erase(("u", "*")), items.erase(ANN), items.erase(ANN)) == (0, 2, 0)
        assert not is_in_files(path, b"secret")
        assert items.list_namespaces() == [("u", "10")]


def test_bad_settings_are_refused_at_once(store):
    for argument, value in {"fields": "text", "blend": 0.5, "now": "soon"}.items():
        with refused(argument):
            DecayStore(store, **{argument: value})
    with refused("store"):
        DecayStore(store.group("ann"))


@pytest.mark.parametrize("field", ["id", "group"])
def test_a_store_of_integers_is_refused(store, field):
    store.add(Drawer(**{field: 1}))
    with refused("store", match="integers"):
        DecayStore(store)


def test_a_path_to_a_list_or_a_dict_indexes_what_is_in_it(store):
    items = DecayStore(store, fields=["notes"])
    items.put(ANN, "list", {"notes": ["shopping:\nmilk\tbread", {"aisle": 12}, "[sic"]})
    found = {
        query: items.search(ANN, query=query)[0].score is not None
        for query in ("milk", "bread", "12", "sic", "nmilk", "aisle")
    }
    assert [query for query in found if found[query]] == ["milk", "bread", "12", "sic"]


def test_a_read_only_store_is_read_without_renewing(tmp_path, clock):
    with DrawerStore(path := tmp_path / "memory.db") as store:
        DecayStore(store, now=clock).put(ANN, "trip", {"text": "In Rome"}, ttl=10)
    path.chmod(0o400)
    clock.minutes = 5
    with DrawerStore(path) as store:
        items = DecayStore(store, now=clock)
        assert items.get(ANN, "trip").key == items.search(ANN, query="rome")[0].key == "trip"
        clock.minutes = 11
        assert items.get(ANN, "trip") is None


def test_delete_leaves_a_drawer_that_was_moved_out_of_its_namespace(store, items):
    items.put(ANN, "trip", {"text": "In Rome"})
    [id] = store
    store.update([{"id": id, "group": "archive"}], group=[store[id].group, "archive"])
    items.delete(ANN, "trip")
    assert store.groups() == {"archive": 1}
