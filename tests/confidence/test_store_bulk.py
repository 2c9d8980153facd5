"""Records in bulk equal those written and read one at a time."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dwindle import ConfidenceConfig, ConfidenceStore, HookAction
from support import each, refused
from support.holders import HOLDERS
from support.tables import NOW, ago

EMPTY = dict.fromkeys(
    ["key", "source", "content", "ref_url", "confirmation_count", "created_at", "last_accessed_at"]
)
RECORDS = [
    EMPTY | {"key": "a'; DROP TABLE records; --", "source": "import", "created_at": ago(30)},
    EMPTY | {"key": "b", "source": "DeveloperManual", "content": "é", "ref_url": "x:y"},
    EMPTY
    | {
        "key": "c",
        "source": "session_hook",
        "confirmation_count": 2,
        "created_at": ago(9),
        "last_accessed_at": ago(2),
    },
]


def held(store):
    return [store.peek(key, now=NOW) for key in store]


@each("hold", HOLDERS)
def test_a_table_equals_single_calls(hold):
    bulk, single = ConfidenceStore(), ConfidenceStore()
    assert bulk.add_many(hold(RECORDS), now=NOW) == 3
    for row in RECORDS:
        single.add(
            row["key"],
            row["source"],
            content=row["content"] or "",
            ref_url=row["ref_url"],
            now=row["created_at"] or NOW,
        )
        for _ in range(row["confirmation_count"] or 0):
            single.confirm(row["key"], now=row["last_accessed_at"])
    assert held(bulk) == held(single)
    assert [bulk.challenge(key, now=NOW) for key in bulk] == [
        single.challenge(key, now=NOW) for key in single
    ]


@each("hold", {name: hold for name, hold in HOLDERS.items() if name != "CSV"})
def test_contributors_are_remembered(hold):
    store = ConfidenceStore()
    store.add_many(
        hold(
            [
                row | {"contributors": names}
                for row, names in zip(RECORDS, [None, ["ann", "bo", "ann"], []], strict=True)
            ]
        )
    )
    assert [record.score.contributor_count for record in held(store)] == [0, 2, 0]
    assert [store.confirm("b", name).score.contributor_count for name in ("bo", "cy")] == [2, 3]
    with refused("contributors", 0):
        store.add_many([{"key": "d", "source": 1, "contributors": "ann, bo"}])


@each("hold", {name: hold for name, hold in HOLDERS.items() if name != "CSV"})
@pytest.mark.parametrize(
    ("names", "count"), [(None, 3), ([], 1), (["ann", "bo"], 0), (["ann", "bo", "ann"], 3)], ids=str
)
def test_a_contributor_count_must_be_the_number_of_names(hold, names, count):
    first = {"key": "a", "source": 1, "contributors": ["cy"], "contributor_count": 1}
    second = {"key": "b", "source": 1, "contributors": names, "contributor_count": count}
    store = ConfidenceStore()
    with refused("contributor_count", 1, match="list a name.*leave contributor_count out"):
        store.add_many(hold([first, second]))
    assert len(store) == 0

    named = second | {"contributors": list("xyz"[:count])}
    uncounted = second | {"key": "c", "contributor_count": None}
    store.add_many(hold([first, named, uncounted]))
    counts = [record.score.contributor_count for record in held(store)]
    assert counts == [1, count, len(set(names or ()))]


def test_a_contributor_count_with_no_column_of_names_is_refused():
    with refused("contributor_count", 0):
        ConfidenceStore().add_many([{"key": "a", "source": 1, "contributor_count": 3}])


@each("hold", HOLDERS)
@pytest.mark.parametrize(
    ("field", "value"),
    [("key", "kept"), ("key", "b"), ("key", None), ("source", "guess"), ("confirmation_count", -1)],
)
def test_a_bad_row_changes_nothing(hold, field, value):
    store = ConfidenceStore()
    store.add("kept", "import")
    with refused(field, 2):
        store.add_many(hold([*RECORDS[:2], RECORDS[2] | {field: value}]))
    assert list(store) == ["kept"]


@pytest.mark.parametrize("hold", [dict, pd.DataFrame, pa.table])
def test_columns_go_back_in_with_nothing_lost(hold):
    store, copy = ConfidenceStore(), ConfidenceStore()
    store.add("challenged", 0, content="Never retry", contributor="a, b", ref_url="u", now=ago(9))
    store.confirm("challenged", " ", now=ago(8))
    store.challenge("challenged", now=ago(7))
    store.add("nan", 1, content=" \n", now=ago(6))
    store.confirm("nan", now=ago(5))
    store.add("epoch", 2, now="1970-01-01")
    store.get("epoch", now="1970-01-01")
    store.challenge("epoch", now="1970-01-01")
    assert copy.add_many(hold(store.to_columns(now=NOW))) == 3
    assert held(copy) == held(store)
    assert copy.peek("challenged", now=NOW).action is HookAction.ATTACH
    assert copy.to_columns()["contributors"].tolist() == [[" ", "a, b"], [], []]


@pytest.mark.parametrize(
    ("fields", "confirmed"),
    [
        ({}, True),
        ({"challenge_count": 1}, False),
        ({"last_challenged": NOW}, False),
        ({"challenge_count": 1, "confirmed": True}, True),
    ],
)
def test_a_challenged_record_is_not_guessed_to_be_confirmed(fields, confirmed):
    store = ConfidenceStore()
    store.add_many([{"key": "k", "source": 0, "confirmation_count": 2, **fields}])
    assert store.peek("k").confirmed is confirmed


def test_editing_keeps_the_counts_and_the_value():
    store = ConfidenceStore()
    store.add("k", "import", content="old", ref_url="x:y")
    confirmed = store.confirm("k", "ann", now=ago(-9999))
    assert store.edit("k", content="old") == store.edit("k") == confirmed
    edited = store.edit("k", content="new")
    assert (edited.confirmed, edited.score, edited.action) == (
        False,
        confirmed.score,
        HookAction.ATTACH,
    )
    assert store.peek("k").content == "new"
    store.confirm("k")
    cleared = store.edit("k", ref_url="")
    assert (cleared.ref_url, cleared.confirmed) == (None, True)
    with pytest.raises(KeyError):
        store.edit("absent", content="")


@pytest.mark.parametrize("in_a_file", [False, True])
def test_top_and_columns_equal_peek_and_see_pending_reads(rng, tmp_path, in_a_file):
    config = ConfidenceConfig(30, contributor_rule="bonus")
    with ConfidenceStore(tmp_path / "store.db" if in_a_file else ":memory:", config) as store:
        assert (store.top(), len(store.to_columns()["key"])) == ([], 0)
        store.add_many(
            {
                "key": [f"k{row}" for row in range(300)],
                "source": rng.integers(0, 5, 300),
                "ref_url": rng.choice([None, "x:y"], 300),
                "confirmation_count": rng.integers(0, 3, 300),
                "created_at": NOW.timestamp() - rng.uniform(1e5, 1e7, 300),
            }
        )
        del store["k0"]
        store.challenge("k1")
        for key in list(store)[::7]:
            store.get(key, now=ago(rng.random()))
        columns, best, records = store.to_columns(now=NOW), store.top(40, now=NOW), held(store)
    assert columns["key"].tolist() == [record.key for record in records]
    np.testing.assert_allclose(
        columns["confidence"], [record.score.value for record in records], atol=1e-6
    )
    for name in ("source", "confirmed", "action"):
        assert columns[name].tolist() == [getattr(record, name) for record in records]
    for name in ("confirmation_count", "contributor_count", "challenge_count"):
        assert columns[name].tolist() == [getattr(record.score, name) for record in records]
    for name in ("created_at", "last_accessed_at"):
        times = [getattr(record, name) for record in records]
        assert columns[name].tolist() == [at and at.replace(tzinfo=None) for at in times]
    assert all(record in records for record in best)
    assert [record.score.value for record in best] == sorted(
        (record.score.value for record in records), reverse=True
    )[:40]
