"""`where=` and `episode=`, case by case, in each call that takes them."""

import math
from datetime import date
from types import MappingProxyType

import numpy as np
import pytest
from dwindle import DrawerStore
from support import refused
from support.tables import NOW, ago

CALLS = {
    "text": lambda store, k, **filters: store.recall("tea", k, now=NOW, **filters).ids,
    "vector": lambda store, k, **filters: store.recall(k=k, vector=[1, 0], now=NOW, **filters).ids,
    "top": lambda store, k, **filters: store.top(k, now=NOW, **filters).ids,
    "list": lambda store, k, **filters: [row.id for row in store.list(k, **filters).drawers],
}


def filled(field, values):
    """Each drawer is older than the one before, so every call gives them in order of id."""
    store = DrawerStore(":memory:")
    same = {"content": "tea", "vector": [1, 0]}
    ages = np.linspace(1, 50, len(values))
    rows = [{"id": id, "created_at": ago(age)} for id, age in enumerate(ages.tolist())]
    store.add([same | row | {field: value} for row, value in zip(rows, values, strict=True)])
    return store


def passing(store, k=1000, **filters):
    [ids] = {tuple(sorted(call(store, k, **filters))) for call in CALLS.values()}
    return list(ids)


def assert_parts(where, kept, dropped):
    with filled("metadata", [*kept, *dropped]) as store:
        assert passing(store, where=where) == list(range(len(kept)))


MISSING = object()


@pytest.mark.parametrize(
    ("condition", "kept", "dropped"),
    [
        (1, [1, 1.0], [True, "1", 2, [1], None, MISSING]),
        ({"$eq": 1.0}, [1, 1.0], [True, "1.0", 1.0000000000000002]),
        (True, [True], [1, 1.0, "true", False]),
        (0, [0, 0.0, -0.0], [False, None, "", [], MISSING]),
        ("é", ["é"], ["e", "É", "e\u0301", "é "]),
        ([1, "a"], [[1, "a"], [1.0, "a"]], [["a", 1], [True, "a"], [1], 1]),
        ({"x": 1, "y": 2}, [{"y": 2.0, "x": 1}], [{"x": 1}, {"x": 1, "y": 2, "z": 3}]),
        ({}, [{}], [{"x": 1}, [], None, MISSING]),
        (None, [None, MISSING], [0, False, "", "null", []]),
        ({"$ne": None}, [0, False, ""], [None, MISSING]),
        ({"$ne": 1}, [2, True, "1", None, MISSING], [1, 1.0]),
        ({"$in": [1, "a", [2]]}, [1.0, "a", [2]], [True, 2, ["a"], None, MISSING]),
        ({"$in": [None]}, [None, MISSING], [0]),
        ({"$in": []}, [], [1, None, MISSING]),
        ({"$nin": [1, "a"]}, [2, True, None, MISSING], [1.0, "a"]),
        ({"$nin": [None, 1]}, [2], [1, None, MISSING]),
        ({"$nin": []}, [1, None, MISSING], []),
        ({"$gt": 1}, [1.5, 2], [1, 1.0, 0, "2", True, [2], None, MISSING]),
        ({"$gte": 3, "$lt": 9}, [3, 3.0, 8.9], [2.9, 9, "5", MISSING]),
        ({"$lte": 0}, [0, -0.0, -1e308], [5e-324, False, "", None, MISSING]),
        ({"$lt": "b"}, ["", "B", "azz"], ["b", "é", 1, None, MISSING]),
        ({"$gt": "\uffff"}, ["😀"], ["\uffff", "z"]),
        ({"$gte": False}, [], [False, True, 1]),
        ({"$lte": None}, [], [None, MISSING, 0]),
        ({"$gte": [1]}, [], [[1], [2]]),
        ({"$contains": "a"}, [["a"], [1, "a"]], ["a", "ab", ["ab"], [["a"]], {"a": 1}, MISSING]),
        ({"$contains": 1}, [[1.0]], [[True], ["1"], 1]),
        ({"$contains": None}, [[None]], [[], None, MISSING]),
        ({"$contains": {"x": 1}}, [[{"x": 1}]], [[{"x": 1, "y": 2}], {"x": 1}]),
        (2**53 + 1, [2**53 + 1], [2**53, 2.0**53, 2**53 + 2]),
        (2.0**53, [2**53], [2**53 + 1]),
        ({"$gt": 2**63 - 2}, [2**63 - 1, 2.0**63], [2**63 - 2]),
        ({"$lt": -(2**63) + 1}, [-(2**63), -(2.0**63)], [-(2**63) + 1]),
        (2**64 - 1, [2**64 - 1], [2**64 - 2, 2.0**64, -1]),
        # Keys and values are only ever data, to SQLite, to the filter and to the JSON parser.
        ("' OR 1=1 --", ["' OR 1=1 --"], ["a"]),
        ("%", ["%"], ["a"]),
        ("$ne", ["$ne"], ["a"]),
        ({"$eq": {"$gt": 1}}, [{"$gt": 1}], [2]),
        (1, [1], [{"$serde_json::private::RawValue": "1"}, {"$serde_json::private::Number": "1"}]),
        ({"$contains": 1}, [[{"$serde_json::private::RawValue": 0}, 1]], [[0]]),
        # Python's other containers and NumPy's numbers stand for plain ones.
        ({"$in": (1, 2)}, [1, 2], [3]),
        ({"$in": {"a", "b"}}, ["a", "b"], ["c"]),
        ({"$in": np.array([1, 2])}, [1, 2], [3]),
        (MappingProxyType({"$gt": np.float32(0.5)}), [1], [0.5]),
    ],
    ids=lambda value: None,
)
def test_a_condition_on_one_key(condition, kept, dropped):
    def under_a_key(values):
        return [{"other": 1} if value is MISSING else {"key": value} for value in values]

    assert_parts({"key": condition}, under_a_key(kept), under_a_key(dropped))


@pytest.mark.parametrize(
    ("where", "kept", "dropped"),
    [
        ({}, [{"a": 1}, {}, None], []),
        ({"a": None}, [{}, None], [{"a": 1}]),
        ({"a": {"$ne": 1}}, [{}, None], [{"a": 1}]),
        ({"a": 1, "b": 2}, [{"b": 2, "a": 1, "c": 3}], [{"a": 1}, {"b": 2}, None]),
        ({"$and": [{"a": {"$gt": 1}}, {"a": {"$lt": 3}}]}, [{"a": 2}], [{"a": 1}, {"a": 3}]),
        ({"$or": [{"a": 1}, {"b": 1, "c": 1}]}, [{"a": 1}, {"b": 1, "c": 1}], [{"b": 1}]),
        ({"c": 1, "$or": [{"a": 1}, {"b": 1}]}, [{"c": 1, "b": 1}], [{"a": 1}, {"c": 1}]),
        ({"$and": []}, [{"a": 1}, None], []),
        ({"$or": []}, [], [{"a": 1}, None]),
        ({"$or": [{}]}, [{"a": 1}, None], []),
        ({"a.b.c": 1}, [{"a": {"b": {"c": 1}}}], [{"a": {"b": 1}}, {"a": 1}, {"c": 1}]),
        ({"a.b": 1}, [{"a.b": 1, "a": {"b": 2}}], [{"a.b": 2, "a": {"b": 1}}]),
        ({"a.b": 1}, [], [{"a": {"b": 1}, "a.b": None}, {"a": [{"b": 1}]}, {"a": '{"b": 1}'}]),
        ({"a.b.c": 1}, [{"a": {"b.c": 1}}, {"a.b": {"c": 1}}], []),
        # The order of an object's keys means nothing, so the longer name wins either way round.
        (
            {"a.b.c": 1},
            [{"a.b": {"c": 1}, "a": {"b.c": 2}}, {"a": {"b.c": 2}, "a.b": {"c": 1}}],
            [],
        ),
        ({"a.0": 1}, [{"a": {"0": 1}}], [{"a": [1]}]),
        ({"": 1}, [{"": 1}], [{"a": 1}]),
        ({'a"b\\\0é': 1}, [{'a"b\\\0é': 1}], [{'a"b\\': 1}]),
        ({"*": 1, "a[0]": 1}, [{"*": 1, "a[0]": 1}], [{"a": [1], "b": 1}]),
        ({"a": {"$ne": 1}}, [{}], [{"a": 1, "b": {"$serde_json::private::RawValue": 0}}]),
        ({"a": 1}, [{"b": '\\"}],:{[\\', "a": 1}], [{"b": '","a":1,"c":"'}]),
        ({"content": "tea"}, [{"content": "tea"}], [{}]),
    ],
)
def test_a_whole_filter(where, kept, dropped):
    assert_parts(where, kept, dropped)


def nested(depth):
    where = {"a": 1}
    for level in range(depth - 1):
        where = {("$and", "$or")[level % 2]: [where]}
    return where


def test_the_deepest_filter_and_the_deepest_metadata():
    assert_parts(nested(100), [{"a": 1}], [{"a": 2}])
    deepest = 1
    for _ in range(100):
        deepest = {"a": deepest}
    assert_parts({".".join("a" * 100): 1}, [deepest], [deepest["a"]])
    assert_parts(deepest, [deepest], [deepest["a"]])


def holding_itself():
    where = {}
    where["$or"] = [where]
    return where


BAD_FILTERS = {
    "an unknown operator": {"a": {"$regex": "x"}},
    "an operator in capitals": {"a": {"$EQ": 1}},
    "an unknown operator at the top": {"$not": {"a": 1}},
    "an operator with no key": {"$gt": 1},
    "$or under a key": {"a": {"$or": [1, 2]}},
    "an operator beside a plain key": {"a": {"$gt": 1, "b": 2}},
    "an unknown operator that is never reached": {"$or": [{}, {"a": {"$size": 1}}]},
    "$and of a dict": {"$and": {"a": 1}},
    "$or of values": {"$or": [1]},
    "$in of text": {"a": {"$in": "abc"}},
    "$nin of a number": {"a": {"$nin": 1}},
    "a list": [{"a": 1}],
    "text": '{"a": 1}',
    "a key that is not text": {1: 1},
    "NaN": {"a": math.nan},
    "infinity": {"a": {"$lt": math.inf}},
    "a date": {"a": date(2026, 1, 1)},
    "bytes": {"a": b"x"},
    "half a character": {"a": "\ud800"},
    "101 deep": nested(101),
    "100,000 deep": nested(100_000),
    "endless": holding_itself(),
}


@pytest.mark.parametrize("name", BAD_FILTERS)
def test_a_bad_filter_is_refused_even_with_no_drawers(name):
    with filled("metadata", [{"a": 1}]) as store, DrawerStore(":memory:") as empty:
        for call in CALLS.values():
            for asked in (store, empty):
                with refused("where"):
                    call(asked, 10, where=BAD_FILTERS[name])


def test_episode_is_one_name_or_several():
    with filled("episode", ["a", "b", None, "a", "ab", "A"]) as store:
        assert passing(store) == [0, 1, 2, 3, 4, 5]
        assert passing(store, episode="a") == [0, 3]
        assert passing(store, episode="ab") == [4]
        for several in (["b", "a"], ("a", "b", "a"), {"a", "b", "unheard"}):
            assert passing(store, episode=several) == [0, 1, 3]
        assert passing(store, episode="unheard") == passing(store, episode=[]) == []
        for call in CALLS.values():
            with refused("episode"):
                call(store, 10, episode=None)


def test_filters_apply_before_the_cut():
    with filled("metadata", [{"n": n} for n in range(3000)]) as store:
        late = {"a": 2500, "b": 2990, "c": 2999}
        store.update([{"id": id, "episode": name} for name, id in late.items()])
        assert passing(store, 2, where={"n": {"$gte": 2990}}) == [2990, 2991]
        assert passing(store, 2, episode=list(late)) == [2500, 2990]
        assert passing(store, 2, episode=list(late), where={"n": {"$gte": 2990}}) == [2990, 2999]


def test_a_filter_follows_writes_to_the_keys_that_it_has_read():
    with filled("metadata", [{"a": 1}, {"a": 2}, None]) as store:
        for value in range(2, 200):
            store.update([{"id": 2, "metadata": {"a": value, f"key{value}": True}}])
            assert passing(store, where={"a": 2}) == ([1, 2] if value == 2 else [1])
            assert passing(store, where={f"key{value}": True, f"key{value - 1}": None}) == [2]
        store.update([{"id": 0, "metadata": None}])
        assert passing(store, where={"a": None}) == [0]


def test_a_version_that_a_filter_leaves_out_still_supersedes():
    with filled("metadata", [{"city": "Lima"}, {"city": "Oslo"}]) as store:
        store.update([{"id": id, "fact_key": "city", "episode": f"chat {id}"} for id in (0, 1)])
        assert passing(store, where={"city": "Oslo"}) == passing(store, episode="chat 1") == []
        [drawer] = store.list(where={"city": "Oslo"}, history=True).drawers
        assert drawer.id == 1
