"""The forms in which exports and embedding models give a drawer's fields."""

import json
from collections import ChainMap, OrderedDict
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import ALL, Drawer, DrawerStore, Schema, rank
from pgvector import HalfVector, Vector
from support import each, refused
from support.index_samples import T, row

TEXTS = pa.map_(pa.string(), pa.string())
OWN = {"agent": "planner", "é": "1"}


@pytest.fixture
def store():
    return DrawerStore(":memory:")


def test_one_bare_drawer(fill):
    index = fill(Drawer("x", id=1))
    assert index.update(Drawer("x", 0.25, id=1)) == 1
    assert (list(index), index[1].importance) == ([1], 0.25)


def arrow_maps(*cells):
    return pa.array([cell if cell is None else list(cell.items()) for cell in cells], TEXTS)


MAPPINGS = {
    "JSON": lambda *cells: [cell if cell is None else json.dumps(cell) for cell in cells],
    "JSON null": lambda *cells: pl.Series(map(json.dumps, cells)),
    "JSON in a CSV file": lambda *cells: [
        "" if c is None else f" {json.dumps(c)}\n" for c in cells
    ],
    "proxy": lambda *cells: [cell if cell is None else MappingProxyType(cell) for cell in cells],
    "ordered": lambda *cells: [cell if cell is None else OrderedDict(cell) for cell in cells],
    "chain": lambda *cells: [cell if cell is None else ChainMap({}, cell) for cell in cells],
    "Arrow": arrow_maps,
    "Arrow scalars": lambda *cells: list(arrow_maps(*cells)),
    "Arrow as lists": lambda *cells: arrow_maps(*cells).to_pylist(),
    "pandas": lambda *cells: arrow_maps(*cells).to_pandas(),
    "pandas on Arrow": lambda *cells: arrow_maps(*cells).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda *cells: pl.Series(arrow_maps(*cells)),
}
MAPS = {name: make for name, make in MAPPINGS.items() if "JSON" not in name}


@each("make", MAPPINGS)
def test_metadata_as_json_text_or_any_mapping(store, make):
    cells = [OWN, {}, None]
    store.add({"id": [1, 2, 3], "created_at": [T] * 3, "metadata": make(*cells)})
    assert [store[id].metadata for id in store] == cells
    store.update({"id": [3, 2, 1], "metadata": make(*cells)})
    assert [store[id].metadata for id in store] == cells[::-1]


def test_a_drawer_takes_the_same_forms():
    for metadata in (json.dumps(OWN), MappingProxyType(OWN), arrow_maps(OWN)[0]):
        assert Drawer(metadata=metadata).metadata == OWN


def test_a_mapping_may_lie_within_metadata(store):
    store.add([row(1, metadata={"in": [MappingProxyType(OWN)]})])
    assert store[1].metadata == {"in": [OWN]}


@each("make", MAPS)
def test_a_map_as_the_root_hides_no_expiry(store, fill, make):
    payloads = [{"created_at": "2026-01-01", "expires_at": "2026-02-01"}]
    payloads += [{"created_at": "2026-01-01"}]
    table, schema = {"id": [1, 2], "payload": make(*payloads)}, Schema(root="payload")
    assert rank(table, now=T, schema=schema).ids == [2]
    assert fill(table, schema=schema).top(now=T).ids == [2]


@pytest.mark.parametrize("hold", [lambda table: table, pl.DataFrame, pa.Table.to_reader])
def test_a_map_is_read_beside_the_tables_own_columns(store, hold):
    payloads = arrow_maps({"expires_at": "2026-06-01T00:00Z"}, {})
    table = pa.table({"id": [1, 2], "created_at": ["2026-01-01"] * 2, "payload": payloads})
    assert rank(hold(table), now="2026-07-01", schema=Schema(root="payload")).ids == [2]
    store.add(hold(table), schema=Schema(root="payload"))
    assert [store[id].expires_at for id in store] == [T, None]


@pytest.mark.parametrize(
    "query", [[[0, 1]], np.float32([[0, 1]]), Vector([0, 1]), HalfVector([0, 1])]
)
def test_a_query_vector_as_a_model_or_a_database_gives_it(store, query):
    store.add([row(1, vector=[1, 0]), row(2, vector=[0, 1])])
    found, expected = (store.recall(vector=vector, now=T) for vector in (query, [0, 1]))
    assert (found.ids, list(found)) == ([2, 1], list(expected))


@pytest.mark.parametrize("shape", [(2, 2), (2, 1), (1, 1, 2)])
def test_a_query_is_one_vector(store, shape):
    store.add([row(1, vector=[1, 0])])
    with refused("vector"):
        store.recall(vector=np.ones(shape))


@pytest.mark.parametrize("kind", [Vector, HalfVector])
@pytest.mark.parametrize("hold", [list, pd.DataFrame, lambda rows: [Drawer(**r) for r in rows]])
def test_pgvectors_values_as_stored_vectors(store, kind, hold):
    store.add(hold([row(1, vector=kind([0.5, -2])), row(2, vector=None)]))
    assert (store[1].vector.tolist(), store[2].vector) == ([0.5, -2], None)


def test_drawers_with_no_group_can_be_recalled_among_groups(store):
    store.add(Drawer("green tea", id=1, group="ann"))
    store.add(Drawer("black tea", id=2), schema=Schema(group=False))
    assert store.recall("black", group=ALL).ids == [2]


@pytest.mark.parametrize("row", [{"content": "hi"}, {"content": "hi", "id": "a"}])
def test_a_row_with_no_id_or_date_is_pointed_to_drawer(row):
    with DrawerStore(":memory:") as store:
        with pytest.raises(ValueError, match="add Drawer objects"):
            store.add([row])
        assert store.add(Drawer(**row)) == 1
