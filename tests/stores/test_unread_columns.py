"""A store drops no column in silence: it reads it, refuses it, or does with it what `rest` says."""

import json
import sqlite3
import uuid
from collections import namedtuple
from contextlib import closing
from dataclasses import make_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, Drawer, DrawerIndex, DrawerStore, Schema, rank
from support import advised, each, refused
from support.index_samples import T, row
from support.tables import columns_of

KEEP, IGNORE = Schema(rest="metadata"), Schema(rest="ignore")


def objects_of(make_class):
    return lambda rows: [make_class("Row", list(rows[0]))(**fields) for fields in rows]


TABLES = {
    "rows": list,
    "columns": columns_of,
    "pandas": pd.DataFrame,
    "pandas on Arrow": lambda rows: pa.Table.from_pylist(rows).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "Polars": pl.DataFrame,
    "Arrow": pa.Table.from_pylist,
    "objects": lambda rows: [SimpleNamespace(**fields) for fields in rows],
    "named tuples": objects_of(namedtuple),
    "slots": objects_of(lambda name, fields: make_dataclass(name, fields, slots=True)),
}
SOURCES = TABLES | {
    "generator": iter,
    "Arrow stream": lambda rows: pa.Table.from_pylist(rows).to_reader(1),
    "stream of frames": lambda rows: (pd.DataFrame([fields]) for fields in rows),
}
EXPORT = [row(1, new_memory="likes tea", agent=None), row(2, new_memory="owns a van", agent="x")]


@pytest.fixture
def store():
    return DrawerStore(":memory:")


def metadata_of(store):
    return [store[id].metadata for id in store]


@each("hold", SOURCES)
def test_an_unread_column_is_refused_and_each_way_out_works(store, hold):
    with refused("drawers", match=r"'new_memory'.*content=.*group=.*rest=") as caught:
        store.add(hold(EXPORT))
    assert (len(store), advised(caught)) == (0, [KEEP, IGNORE])

    with refused("drawers", match=r"'agent'; if one is the group"):
        store.add(hold(EXPORT), schema=Schema(content="new_memory"))
    for rest, metadata in [("ignore", [None, None]), ("metadata", [None, {"agent": "x"}])]:
        store.add(hold(EXPORT), schema=Schema(content="new_memory", rest=rest), replace=True)
        assert [store[id].content for id in store] == ["likes tea", "owns a van"]
        assert metadata_of(store) == metadata


def test_no_field_is_offered_that_the_rows_have(store):
    with refused("drawers", match="'agent'; pass Schema") as caught:
        store.add([row(1, content="tea", group="ann", agent="x")])
    assert "content=" not in str(caught.value)
    with refused("drawers", match="content=") as caught:
        store.group("ann").add([row(1, agent="x")])
    assert "group=" not in str(caught.value)


def test_a_key_that_only_a_late_row_has_is_refused(store):
    with refused("drawers", match="'agent'"):
        store.add([*map(row, range(5000)), row(-1, agent="x")])


@each("hold", SOURCES)
def test_a_column_of_nulls_passes(store, hold):
    assert store.add(hold([row(1, agent=None), row(2, agent=None)])) == 2
    assert metadata_of(store) == [None, None]


@pytest.mark.parametrize("value", [0, False, [], {}, [None]], ids=repr)
def test_an_empty_value_is_no_null(store, value):
    with refused("drawers", match="'extra'"):
        store.add([row(1, extra=value)])
    store.add([row(1, extra=value)], schema=KEEP)
    assert metadata_of(store) == [{"extra": value}]


@pytest.mark.parametrize(
    ("field", "column"),
    [("domain", "domain"), ("domain", "category"), ("vector", "embedding"), ("group", "user_id")],
)
def test_a_column_whose_field_is_turned_off_passes(store, field, column):
    assert store.add([row(1, **{column: "x"})], schema=Schema(**{field: False})) == 1
    assert store[1] == Drawer(id=1, created_at=T)


@pytest.mark.parametrize("rest", ["ignore", "metadata"])
@pytest.mark.parametrize(
    ("field", "column"), [("group", "user_id"), ("content", "text"), ("domain", "category")]
)
def test_a_look_alike_is_refused_until_its_field_is_turned_off(field, column, rest):
    store = DrawerStore(":memory:", DecayConfig(domain_half_lives={"x": 1}))
    rows = [row(1, **{column: "x"})]
    with refused(field, match=column):
        store.add(rows, schema=Schema(rest=rest))
    store.add(rows, schema=Schema(rest=rest, **{field: False}))
    assert metadata_of(store) == [{column: "x"} if rest == "metadata" else None]


def test_a_column_that_a_named_one_stands_in_for_is_not_dropped(store):
    rows = [row(1, content="summary", body="the whole text")]
    with refused("drawers", match="'content'"):
        store.add(rows, schema=Schema(content="body"))


@each("hold", SOURCES)
def test_rest_keeps_json_values(store, hold):
    cells = {"label": "é", "count": 2**62 + 1, "share": 0.25, "flag": True, "tags": ["a", "b"]}
    cells["source"] = {"page": 3, "lines": [1, 2]}
    store.add(hold([row(1, **cells), row(2, **cells)]), schema=KEEP)
    # As text, since True equals 1.
    assert json.dumps(metadata_of(store), sort_keys=True) == json.dumps([cells] * 2, sort_keys=True)


@each("hold", SOURCES)
def test_rest_writes_times_as_iso_text_and_leaves_nulls_out(store, hold):
    times = {"seen": datetime(2026, 1, 2, 3, 4, 5, 6, UTC), "wall": datetime(2026, 1, 2, 3, 4)}
    times |= {"day": date(2026, 1, 2), "hour": time(3, 4)}
    rows = [
        row(1, **times, share=0.5, label="a"),
        row(2, **dict.fromkeys([*times, "share", "label"])),
    ]
    store.add(hold(rows), schema=KEEP)
    as_text = {name: value.isoformat() for name, value in times.items()}
    assert metadata_of(store) == [as_text | {"share": 0.5, "label": "a"}, None]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (np.array([3], "u1"), 3),
        (np.array([0.5], "f4"), 0.5),
        (np.array([True]), True),
        (np.array(["a"]), "a"),
        (np.array([[1, 2]]), [1, 2]),
        (np.array(["2026-01-02"], "M8[D]"), "2026-01-02"),
        (np.array(["2026-01-02T03:04"], "M8[ns]"), "2026-01-02T03:04:00"),
        (pd.Series(["a"], dtype="category"), "a"),
        (pd.Series([7], dtype="Int64"), 7),
        (pl.Series(["a"], dtype=pl.Categorical), "a"),
        (pl.Series([[1.0, 2.0]], dtype=pl.Array(pl.Float32, 2)), [1.0, 2.0]),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), {"k": 1}),
        (pa.array(["a"]).dictionary_encode(), "a"),
        ([uuid.UUID(int=1)], str(uuid.UUID(int=1))),
        ([Decimal("1.5")], 1.5),
        ([(1, 2)], [1, 2]),
        ([{"at": date(2026, 1, 2), "none": None}], {"at": "2026-01-02", "none": None}),
    ],
    ids=lambda case: type(case).__name__,
)
def test_rest_takes_each_librarys_own_types(store, column, value):
    table = {"id": [1], "created_at": [T], "extra": column}
    with refused("drawers", match="'extra'"):
        store.add(table)
    store.add(table, schema=KEEP)
    assert repr(metadata_of(store)) == repr([{"extra": value}])


@pytest.mark.parametrize("cell", [b"a", timedelta(1), float("inf"), object(), {1: 2}], ids=type)
def test_rest_refuses_what_is_not_json_and_names_its_column(store, cell):
    with refused("metadata", 1, match="'extra'"):
        store.add([row(1, extra=1), row(2, extra=cell)], schema=KEEP)
    assert len(store) == 0


@each("hold", SOURCES)
def test_rest_joins_the_rows_own_metadata_but_overwrites_none(store, hold):
    rows = [row(1, metadata={"a": 1}, agent="x"), row(2, metadata=None, agent="y")]
    store.add(hold(rows), schema=KEEP)
    assert metadata_of(store) == [{"a": 1, "agent": "x"}, {"agent": "y"}]
    rows = [row(3, metadata={"agent": "z"}, agent=None), row(4, metadata={"agent": "z"}, agent="x")]
    with refused("metadata", 1, match="'agent'"):
        store.add(hold(rows), schema=KEEP)


def test_rest_keeps_to_the_limits_of_metadata(store):
    half = "x" * 2**19
    with refused("metadata", 0, match="1 MiB"):
        store.add([row(1, a=half, b=half)], schema=KEEP)
    store.add([row(1, a=half)], schema=KEEP)
    with refused("metadata", 0, match="1 MiB"):
        store.update([{"id": 1, "b": half}], schema=KEEP)


def test_rest_follows_the_rows_that_are_kept(store):
    rows = [row(1, created_at=None, agent="x"), row(2, agent="y")]
    store.add(rows, schema=Schema(rest="metadata", missing="skip"))
    assert metadata_of(store) == [{"agent": "y"}]


@each("hold", TABLES)
def test_an_update_keeps_the_keys_that_it_does_not_give(store, hold):
    store.add(
        [row(1, metadata={"a": 1, "agent": "old"}), row(2, metadata={"agent": "old"}), row(3)]
    )
    rows = [{"id": id, "agent": agent} for id, agent in [(1, "x"), (2, None), (3, "z")]]
    with refused("drawers", match="'agent'"):
        store.update(hold(rows))
    assert store.update(hold(rows), schema=KEEP) == 3
    assert metadata_of(store) == [{"a": 1, "agent": "x"}, {"agent": "old"}, {"agent": "z"}]

    store.update(hold([{"id": 1, "metadata": {"b": 2}, "agent": "y"}]), schema=KEEP)
    store.update(hold([{"id": 2, "pinned": True, "agent": "y"}]), schema=IGNORE)
    assert metadata_of(store)[:2] == [{"b": 2, "agent": "y"}, {"agent": "old"}]


@each("hold", SOURCES)
def test_the_keys_under_a_root_count_as_columns(store, hold):
    rows = [
        {"id": id, "payload": {"created_at": T, "content": "tea", "agent": "x"}} for id in (1, 2)
    ]
    with refused("drawers", match=r"'payload\.agent'"):
        store.add(hold(rows), schema=Schema(root="payload"))
    store.add(hold(rows), schema=Schema(root="payload", rest="metadata"))
    assert store[2] == Drawer("tea", id=2, created_at=T, metadata={"agent": "x"})


@each("hold", SOURCES)
@pytest.mark.parametrize("root", ["metadata", "payload"])
def test_a_root_that_is_kept_as_the_metadata_loses_nothing(store, hold, root):
    inner = {"created_at": "2026-06-01", "agent": "x"}
    schema = Schema(root=root, metadata=None if root == "metadata" else root)
    store.add(hold([{"id": 1, root: inner}]), schema=schema)
    assert store[1] == Drawer(id=1, created_at=T, metadata=inner)


def test_keys_beside_a_dotted_name_count_too(store):
    rows = [{"id": 1, "a": {"b": {"at": T, "deep": 1}, "near": {"c": 2}}, "top": 3}]
    with refused("drawers", match=r"'top', 'a\.near', 'a\.b\.deep'"):
        store.add(rows, schema=Schema(created_at="a.b.at"))
    store.add(rows, schema=Schema(created_at="a.b.at", rest="metadata"))
    assert metadata_of(store) == [{"top": 3, "near": {"c": 2}, "deep": 1}]


def test_two_columns_cannot_share_a_key(store):
    rows = [{"id": 1, "agent": "x", "payload": {"created_at": T, "agent": "y"}}]
    with refused("drawers", match="rename"):
        store.add(rows, schema=Schema(root="payload", rest="metadata"))
    frame = pd.DataFrame([[1, T, None, "y"]], columns=["id", "created_at", "agent", "agent"])
    for schema in (Schema(), KEEP):
        with refused("drawers", match="'agent'"):
            store.add(frame, schema=schema)


@pytest.mark.parametrize("hold", [list, pd.DataFrame])
@pytest.mark.parametrize("cells", [[7, None], ["a note", {"pinned": True}]], ids=str)
def test_a_cell_of_the_root_that_has_no_fields_is_not_dropped(store, hold, cells):
    rows = hold([row(id, payload=cell) for id, cell in enumerate(cells)])
    with refused("drawers", match="'payload'"):
        store.add(rows, schema=Schema(root="payload"))
    store.add(rows, schema=Schema(root="payload", rest="metadata"))
    assert metadata_of(store) == [{"payload": cells[0]}, None]


def test_a_column_whose_name_is_not_text_is_not_dropped(store):
    for hold in (list, pd.DataFrame):
        with refused("drawers", match="7"):
            store.add(hold([row(1) | {7: "x"}]))
        assert store.add(hold([row(1) | {7: None}]), replace=True) == 1
        assert store.add(hold([row(1) | {7: "x"}]), schema=IGNORE, replace=True) == 1


def test_the_rows_of_a_query_are_checked_too(store):
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        rows = database.execute("SELECT 1 AS id, 1.7e9 AS created_at, 'x' AS agent").fetchall()
    with refused("drawers", match="'agent'"):
        store.add(rows)
    store.add(rows, schema=KEEP)
    assert metadata_of(store) == [{"agent": "x"}]


def test_an_objects_properties_are_not_its_data(store):
    class Note(Drawer):
        KIND = "note"

        @property
        def shout(self):
            return self.content.upper()

    store.add(note := Note("tea", id=1))
    note.agent = "x"
    with refused("drawers", match="lost: 'agent';"):
        store.add(note, replace=True)


@each("hold", SOURCES)
@pytest.mark.parametrize("field", ["content", "vector"])
def test_a_name_that_the_schema_gives_must_be_in_some_row(store, hold, field):
    with refused(field, match="'note'"):
        store.add(hold([row(1), row(2)]), schema=Schema(**{field: "note"}, rest="ignore"))
    assert len(store) == 0


@each("hold", SOURCES)
def test_a_named_column_may_be_null(store, hold):
    rows = [row(1, note=None), row(2, note=None)]
    assert store.add(hold(rows), schema=Schema(content="note")) == 2


def test_only_a_store_reads_rest():
    for schema in (Schema(), KEEP, IGNORE):
        assert DrawerIndex().add(EXPORT, schema=schema) == len(rank(EXPORT, schema=schema)) == 2
    with refused("rest"):
        Schema(rest="keep")
    assert Schema.from_dict(KEEP.to_dict()) == KEEP != IGNORE


@each("hold", SOURCES)
def test_a_row_with_no_importance_has_a_drawers(store, hold):
    store.add(hold([row(1), row(2)]))
    store.add([Drawer(id=3, created_at=T), row(4), row(5, importance=1)])
    assert store.top(now=T).scores.tolist() == [1, 0.5, 0.5, 0.5, 0.5]
    index = DrawerIndex()
    index.add(hold([row(1)]))
    assert index.top(now=T).scores == rank(hold([row(1)]), now=T).scores == 1


def test_a_null_importance_is_still_missing(store):
    with refused("importance", 1):
        store.add([row(1), row(2, importance=None)])


def test_new_content_needs_a_word_on_the_vector(store):
    store.add([row(1, content="likes tea", vector=[1, 0]), row(2, content="no vector")])
    for content in ("owns a van", None):
        with refused("vector", 1, match="the new vector, the old one.*or None"):
            store.update([{"id": 2, "content": "new"}, {"id": 1, "content": content}])
    assert store.update([{"id": 1, "content": "likes tea"}, {"id": 2, "content": "new"}]) == 2

    for content, vector in [("loves tea", [1, 0]), ("owns a van", [0, 1]), ("moved", None)]:
        store.update([{"id": 1, "content": content, "vector": vector}])
        assert store[1] == Drawer(content, id=1, created_at=T, vector=vector)
