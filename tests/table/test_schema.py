"""Fields are read where the schema says: under a root, or by a row's own rules."""

from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DrawerIndex, InputError, Schema, rank, score
from support import advised, each, refused
from support.holders import NESTED
from support.index_model import filled
from support.tables import NOW, OLD, ago, columns_of

HITS = [
    {"id": 1, "score": 0.9, "payload": {"id": "a", "created_at": ago(90), "expires_at": ago(1)}},
    {"id": 2, "score": 0.8, "payload": {"id": "b", "created_at": ago(90), "expires_at": None}},
]


@each("hold", NESTED | {"objects": lambda rows: [SimpleNamespace(**row) for row in rows]})
def test_fields_under_a_root(hold):
    def ids(schema):
        return set(rank(hold(HITS), now=NOW, relevance="score", schema=schema).ids)

    dotted = Schema(created_at="payload.created_at")
    with refused("expires_at", match="payload.expires_at") as caught:
        ids(dotted)
    by_root, by_name, ignored = advised(caught)
    assert ids(by_root) == ids(Schema(root="payload")) == ids(Schema(root="Pay Load")) == {"b"}
    assert ids(replace(dotted, expires_at=by_name.expires_at)) == {2}
    assert ids(replace(dotted, expires_at=ignored.expires_at)) == {1, 2}
    assert ids(Schema(root="payload", id="id")) == {2}
    assert ids(Schema(root="payload", expires_at=False)) == {"a", "b"}


@each("hold", NESTED)
def test_a_field_that_the_root_lacks_is_read_from_the_top(hold):
    rows = [{"importance": 0.4, "a": {"b": {"created_at": ago(90)}}}]
    assert score(hold(rows), now=NOW, schema=Schema(root="a.b"))[0] == pytest.approx(0.2)


def test_a_field_that_is_false_is_not_even_checked():
    schema = Schema(id=False, importance=False)
    best = rank([OLD | {"importance": "high"}], now=NOW, schema=schema)
    assert (best.ids, best.scores.tolist()) == (None, [0.5])
    with refused("created_at"):
        Schema(created_at=False)
    with refused("id"):
        DrawerIndex().add([OLD], schema=schema)
    index = filled([OLD | {"importance": 0.5}])
    index.update([{"id": 1, "importance": 1, "pinned": True}], schema=Schema(importance=False))
    assert (index[1].importance, index[1].pinned) == (0.5, True)


class Forwarding(dict):
    """As a hit of pymilvus is."""

    def __getitem__(self, key):
        return super().__getitem__(key) if key in self.keys() else self["entity"][key]


class KeysAndAttributes:
    """As a hit of elasticsearch-dsl is."""

    def __init__(self, fields):
        self._fields, self.meta = fields, SimpleNamespace(score=0.5)

    def keys(self):
        return self._fields.keys()

    def __getitem__(self, key):
        return self._fields[key]


def test_a_row_is_read_by_its_own_rules():
    fields = OLD | {"importance": 0.8}
    assert score([Forwarding(entity=fields)], now=NOW) == pytest.approx([0.4])
    assert score([KeysAndAttributes(fields)], now=NOW, relevance="meta.score") == pytest.approx(
        [0.485]
    )
    rows = [defaultdict(list, fields), defaultdict(list, fields | {"pinned": True})]
    assert score(rows, now=NOW) == pytest.approx([0.4, 0.8])
    assert rows[0] == fields


def test_advice_names_the_likely_cause():
    for hold in (list, columns_of):
        with pytest.raises(InputError, match="did you mean 'sim'"):
            rank(hold([OLD | {"sim": 1}]), relevance="smi")
    with refused("created_at", match="separator.*';'"):
        rank({"id;created_at": ["1;2026-01-01"]})


def test_the_first_bad_row_is_blamed():
    with refused("importance", 0):
        rank({"created_at": [NOW, NOW], "importance": [7, "x"]})
    with refused("drawers", 1):
        rank([OLD, None])
    for rows in ([OLD, None], [None, OLD]):
        assert rank(rows, schema=Schema(missing="skip")).skipped == 1


@each("hold", NESTED)
@pytest.mark.parametrize("kind", [str, str.encode])
def test_a_root_that_is_still_json(hold, kind):
    rows = hold([OLD | {"payload": kind('{"expires_at": "2020-01-01"}')}])
    for schema in (Schema(root="payload"), Schema(expires_at="payload.expires_at")):
        with pytest.raises(InputError, match=r"^root.*json.loads"):
            rank(rows, schema=schema)


@pytest.mark.parametrize("hold", [list, columns_of, pd.DataFrame])
def test_a_root_that_is_json_in_only_some_rows(hold):
    payloads = [{"pinned": True}, None, "", ' {"expires_at": "2020-01-01"}']
    rows, schema = [OLD | {"payload": payload} for payload in payloads], Schema(root="payload")
    assert score(hold(rows[:3]), now=NOW, schema=schema).tolist() == [1, 0.5, 0.5]
    with refused("root", 3, match="json.loads"):
        rank(hold(rows), schema=schema)


def test_a_root_that_is_an_arrow_map():
    payload = pa.array([[("expires_at", "2020-01-01")]], pa.map_(pa.string(), pa.string()))
    table = pa.Table.from_pylist([OLD]).append_column("m", payload)
    found = [rank(table, now=now, schema=Schema(root="m")).ids for now in ("2019-01-01", NOW)]
    assert found == [[1], []]


@each("hold", NESTED)
def test_a_field_that_is_under_the_root_in_some_rows_and_beside_it_in_others(hold):
    rows = [
        {"expires_at": None, "payload": OLD | {"expires_at": ago(-1)}},
        {"expires_at": ago(1), "payload": OLD | {"expires_at": None}},
    ]
    assert len(rank(hold(rows[:1]), 1, now=NOW, schema=Schema(root="payload"))) == 1
    with refused("expires_at", match="payload.expires_at"):
        rank(hold(rows), now=NOW, schema=Schema(root="payload"))


def test_an_empty_batch_does_not_decide_what_is_under_the_root():
    rows, schema = [OLD | {"payload": {"expires_at": ago(1)}}], Schema(root="payload")
    frame = pd.DataFrame(rows)
    lazy = pl.DataFrame(columns_of(rows), schema_overrides={"payload": pl.Object}).lazy()
    for stream in (lambda: [frame[:0], frame], lambda: lazy):
        index = DrawerIndex()
        assert index.add(stream(), schema=schema) == 1
        assert len(index.top(now=NOW)) == len(rank(stream(), now=NOW, schema=schema)) == 0


def test_a_list_of_rows_is_no_stream_whatever_else_it_offers():
    class Hits(list):
        def __arrow_c_stream__(self, requested_schema=None):
            raise NotImplementedError

    assert rank(Hits([OLD, OLD]), now=NOW, relevance=[0.1, 0.2]).indices.tolist() == [1, 0]
