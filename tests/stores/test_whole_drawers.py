"""A store keeps each drawer's content, metadata, vector, fact key and episode."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import ALL, Drawer, DrawerStore, Schema
from support import each, refused
from support.index_model import STORED, state_of
from support.index_samples import SKIP, T, row

MIB = 2**20
WHOLE = Drawer(
    " Moved to Lima\0\r\n記憶 e\u0301 ",
    0.8,
    id=1,
    created_at=T,
    group="ann",
    metadata={"z": [1, 2.5, None, True], "a": {"é": 2**70, "": 1e-320}},
    vector=[0.1, -3e38, 1e-45],
    fact_key="city",
    episode="chat-7",
)
BARE = Drawer(id=2, created_at=T, group="ann")
VECTORS = [[1.0, 2.0, 3.0], [0.0, -4.0, 0.0], [7.0, 8.0, 9.0]]
SPARSE = [VECTORS[0], None, VECTORS[2]]


@pytest.fixture
def store():
    with DrawerStore(":memory:") as store:
        yield store


def vectors_of(store):
    return [None if (vector := store[id].vector) is None else vector.tolist() for id in store]


def three(**columns):
    return {"id": [1, 2, 3], "created_at": [T] * 3, **columns}


def test_a_drawer_comes_back_whole_from_its_file(tmp_path):
    with DrawerStore(tmp_path / "drawers.db") as store:
        store.add([WHOLE, BARE])
    with DrawerStore(tmp_path / "drawers.db") as store:
        assert [store[1], store[2]] == [WHOLE, BARE]
        assert (store[1].vector.dtype, list(store[1].metadata)) == (np.float32, ["z", "a"])
        store[1].vector[0] = store[1].metadata["z"] = 0
        assert store[1] == WHOLE


@pytest.mark.parametrize("text", [" ", "\n", "nan", "NULL", "0", "\ufeff"])
def test_content_is_kept_exactly(store, text):
    store.add([row(1, content=text)])
    store.add(pl.DataFrame([row(2, content=text)]))
    assert store.to_columns()["content"].tolist() == [text] * 2


@pytest.mark.parametrize("hold", [dict, pd.DataFrame])
def test_columns_go_back_in_with_nothing_lost(store, hold):
    store.add([WHOLE, BARE, replace(BARE, id=3, metadata={})])
    columns, copy = store.to_columns(), DrawerStore(":memory:")
    assert [(field, columns[field].dtype) for field in list(columns)[9:]] == [
        (field, object) for field in STORED
    ]
    copy.add(hold(columns), schema=Schema(tz="UTC") if hold is pd.DataFrame else Schema())
    assert [copy[id] for id in copy] == [store[id] for id in store]


def test_columns_have_only_the_fields_that_some_drawer_has(store):
    store.add([WHOLE, replace(BARE, group="bob", fact_key="pet", content="")])
    assert list(store.to_columns(group="bob"))[9:] == ["fact_key"]


def objects(cells):
    return np.fromiter(cells, object, len(cells))


DENSE_TABLES = {
    **{
        f"2-D {dtype}": lambda dtype=dtype: three(vector=np.array(VECTORS, dtype))
        for dtype in ("f2", "f4", "f8", ">f4", "i1", "i8")
    },
    "2-D, by columns": lambda: three(vector=np.asfortranarray(VECTORS)),
    "2-D, strided": lambda: three(vector=np.repeat(VECTORS, 2, axis=1)[:, ::2]),
}
SPARSE_TABLES = {
    "rows": lambda: [row(id, vector=vector) for id, vector in enumerate(SPARSE, 1)],
    "lists": lambda: three(vector=SPARSE),
    "tuples": lambda: three(vector=[cell and tuple(cell) for cell in SPARSE]),
    "arrays": lambda: three(vector=[cell and np.float16(cell) for cell in SPARSE]),
    "objects": lambda: three(vector=objects([cell and np.array(cell) for cell in SPARSE])),
    "pandas lists": lambda: pd.DataFrame(three(vector=[cell or np.nan for cell in SPARSE])),
    "pandas arrays": lambda: pa.table(three(vector=SPARSE)).to_pandas(),
    "pandas on Arrow": lambda: pa.table(three(vector=SPARSE)).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars list": lambda: pl.DataFrame(three(vector=SPARSE)),
    "Polars array": lambda: pl.DataFrame(three(vector=SPARSE)).cast(
        {"vector": pl.Array(pl.Float32, 3)}
    ),
    "Polars series": lambda: three(vector=pl.Series(SPARSE)),
    **{
        f"Arrow {kind}": lambda kind=kind: pa.table(three(vector=pa.array(SPARSE, kind)))
        for kind in (
            pa.list_(pa.float32()),
            pa.large_list(pa.float64()),
            pa.list_(pa.float32(), 3),
            pa.list_(pa.int8()),
            pa.list_view(pa.float32()),
        )
    },
    "Arrow slice": lambda: three(vector=pa.array([[5.0], *SPARSE, [6.0]])[1:4]),
    "Arrow fixed slice": lambda: three(
        vector=pa.array([[5.0] * 3, *SPARSE], pa.list_(pa.float32(), 3))[1:]
    ),
    "Arrow chunks": lambda: three(vector=pa.chunked_array([SPARSE[:2], SPARSE[2:]])),
    "stream": lambda: pa.table(three(vector=SPARSE)).to_reader(1),
}


@each("table", DENSE_TABLES)
def test_a_matrix_of_vectors(store, table):
    store.add(table())
    assert vectors_of(store) == VECTORS


@each("table", SPARSE_TABLES)
def test_a_column_of_vectors_with_a_null(store, table):
    store.add(table())
    assert vectors_of(store) == SPARSE


def test_skipped_rows_take_their_fields_with_them(store):
    fields = {"content": list("abc"), "fact_key": list("xyz"), "vector": np.array(VECTORS)}
    fields["metadata"] = [{"n": n} for n in range(3)]
    assert store.add(three(importance=[1, None, 1], **fields), schema=SKIP) == 2
    wanted = {"metadata": {"n": 2}, "vector": VECTORS[2], "fact_key": "z"}
    assert store[3] == Drawer("c", 1, id=3, created_at=T, **wanted)


def test_a_schema_names_the_fields_and_an_arrow_struct_is_metadata(store):
    table = pa.table([pa.array([1]), [T], [{"body": "a", "at": [1.0]}], [{"n": 1}]], list("itpm"))
    names = {"content": "p.body", "vector": "p.at", "metadata": "m"}
    store.add(table, schema=Schema(id="i", created_at="t", **names))
    assert store[1] == Drawer("a", id=1, created_at=T, vector=[1], metadata={"n": 1})


@pytest.mark.parametrize(
    ("field", "column", "value"),
    [
        *(("content", name, "a") for name in ("text", "memory", "page_content", "document")),
        *(("vector", name, [1]) for name in ("embedding", "embeddings", "vectors")),
        ("metadata", "metadatas", {"a": 1}),
    ],
)
def test_a_column_that_looks_like_a_field_is_not_dropped(store, field, column, value):
    rows = [row(1, **{column: value})]
    for write in (store.add, store.update):
        with refused(field, match=rf"Schema\({field}='{column}'\)"):
            write(rows)
        assert write(rows, schema=Schema(**{field: column})) == 1
    assert store[1] == Drawer(id=1, created_at=T, **{field: value})
    assert store.add([row(2, context="a", sector="b")], schema=Schema(rest="ignore")) == 1


@pytest.mark.parametrize("field", STORED)
def test_update_sets_or_clears_one_field_alone(store, field):
    store.add([WHOLE, BARE])
    value, absent = getattr(WHOLE, field), getattr(BARE, field)
    # A change of content needs the vector to be named.
    kept = [{"vector": drawer.vector} if field == "content" else {} for drawer in (WHOLE, BARE)]
    store.update([{"id": 1, field: None} | kept[0], {"id": 2, field: value} | kept[1]])
    assert store[1] == replace(WHOLE, **{field: absent})
    assert store[2] == replace(BARE, **{field: value})


def test_moving_keeps_the_fields_and_replacing_drops_them(store):
    store.add([WHOLE])
    store.update([{"id": 1, "group": "bob"}], group=ALL)
    assert store[1] == replace(WHOLE, group="bob")
    store.add([bare := replace(BARE, id=1, group="bob")], replace=True)
    assert store[1] == bare


def test_values_at_the_limits_are_kept(store):
    fields = {"metadata": {"a": "b" * (MIB - 8)}, "vector": np.ones(16_384), "fact_key": "é" * 512}
    large = Drawer("é" * (MIB // 2), id=1, episode="é" * 512, **fields)
    deep = Drawer(id=2, metadata=nested(99))
    store.add([large, deep])
    assert [store[1], store[2]] == [large, deep]


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return value


REFUSED = {
    "long content": ("content", "é" * (MIB // 2) + "a"),
    "bytes": ("content", b"a"),
    "a number as content": ("content", 1),
    "a surrogate": ("content", "\ud800"),
    "long metadata": ("metadata", {"a": "b" * (MIB - 7)}),
    "text that is not JSON": ("metadata", "{'a': 1}"),
    "JSON text of a list": ("metadata", "[1]"),
    "JSON text with NaN": ("metadata", '{"a": NaN}'),
    "101 levels": ("metadata", nested(100)),
    "a list as metadata": ("metadata", [1]),
    "NaN in metadata": ("metadata", {"a": float("nan")}),
    "a number as key": ("metadata", {1: 2}),
    "a tuple": ("metadata", {"a": (1,)}),
    "a time": ("metadata", {"a": T}),
    "a surrogate in metadata": ("metadata", {"a": "\ud800"}),
    "endless depth": ("metadata", nested(20_000)),
    "another length": ("vector", [1, 2]),
    "empty": ("vector", []),
    "zeros": ("vector", [0, -0.0, 0]),
    "zeros as float32": ("vector", [1e-60] * 3),
    "NaN": ("vector", [1, float("nan"), 1]),
    "a null inside": ("vector", [1, None, 1]),
    "past float32": ("vector", [1, 1e39, 1]),
    "text as vector": ("vector", "[1, 2, 3]"),
    "a matrix": ("vector", np.ones((1, 3))),
    "a long key": ("fact_key", "a" * 1025),
    "a number as fact key": ("fact_key", 1),
    "a long episode": ("episode", "a" * 1025),
    "a number as episode": ("episode", 1),
}


@each("case", REFUSED)
def test_a_bad_value_is_refused_at_its_row_and_changes_nothing(store, case):
    store.add([WHOLE, BARE])
    (field, bad), before = case, state_of(store)
    for write, ids in [(store.add, (8, 9)), (store.update, (2, 1))]:
        values = (getattr(WHOLE, field), bad)
        with refused(field, 1):
            write([row(id, group="ann", **{field: v}) for id, v in zip(ids, values, strict=True)])
    assert state_of(store) == before


def test_the_length_of_vectors_is_free_once_there_are_none(store):
    with refused("vector", 0, match="16,?384"):
        store.add([row(1, vector=np.ones(16_385))])
    with refused("vector", 2):
        store.add(three(vector=[[1], None, [1, 2]]))
    store.add(three(vector=SPARSE))
    with refused("vector", 0, match="clear theirs with update"):
        store.update([{"id": 2, "vector": [1]}])
    store.remove(1)
    store.update([{"id": 3, "vector": None}])
    store.update([{"id": 2, "vector": [1]}])
    assert vectors_of(store) == [[1], None]


@pytest.mark.parametrize("field", STORED)
def test_save_refuses_to_drop_a_field(store, tmp_path, field):
    store.add([replace(BARE, **{field: getattr(WHOLE, field)})])
    with refused(field, match="backup"):
        store.save(tmp_path / "index")
    assert not list(tmp_path.iterdir())
    store.update([{"id": 2, field: None}])
    store.save(tmp_path / "index")


def test_metadata_with_endless_json_is_refused_before_it_is_written_out(store):
    shared, cycle = [1], {}
    for _ in range(60):
        shared = [shared, shared]
    cycle["self"] = cycle
    for metadata, problem in [({"tree": shared}, "1 MiB"), (cycle, "holds itself")]:
        with refused("metadata", 0, match=problem):
            store.add([{"id": "x", "created_at": "2026-01-01", "metadata": metadata}])
