"""Fields are read where the schema says, and one that looks overlooked is warned about."""

import re
import warnings
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, DrawerIndex, InputError, Schema, rank, score
from support import each, refused
from support.index_model import filled
from support.tables import NOW, ago, columns_of

OLD = {"id": 1, "created_at": ago(90)}
FROM_ACCESS = DecayConfig(age_from="last_accessed_at")
HOLDERS = {
    "rows": list,
    "columns": columns_of,
    "Arrow": pa.Table.from_pylist,
    "Polars": pl.DataFrame,
    "pandas": pd.DataFrame,
    "stream": lambda rows: [pa.Table.from_pylist(rows)] * 2,
}


def one_warning(call):
    with pytest.warns(SchemaWarning) as caught:
        result = call()
    [warning] = caught
    assert warning.filename == __file__
    return result, str(warning.message)


def advised(message):
    """Each `Schema` that a message offers."""
    return [eval(code) for code in re.findall(r"Schema\([^)]*\)", message)]


@each("hold", HOLDERS)
@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("last_accessed", NOW, 1),
        ("last_access", NOW, 1),
        ("expires", ago(1), np.nan),
        ("expiresOn", ago(1), np.nan),
        ("expiration_date", ago(1), np.nan),
        ("expirse_at", ago(1), np.nan),
        ("is_pinned", True, 1),
        ("importance_score", 0.4, 0.2),
        ("importnce", 0.4, 0.2),
    ],
)
def test_a_lookalike_is_named_with_advice_that_works(hold, name, value, read):
    def scored(schema=Schema()):  # noqa: B008
        decay = FROM_ACCESS if "access" in name else DecayConfig()
        return score(hold([OLD | {name: value}]), now=NOW, decay=decay, schema=schema)[0]

    unread, message = one_warning(scored)
    assert (unread, name in message) == (0.5, True)
    np.testing.assert_allclose(list(map(scored, advised(message))), [read, 0.5], 1e-6)


def test_only_fields_that_the_call_reads_are_warned_about():
    row = OLD | {"group_id": 7, "last_accessed": NOW}
    assert rank([row], now=NOW).ids == [1]
    index = DrawerIndex()
    _, message = one_warning(lambda: index.add([OLD | {"group_id": 7}]))
    assert "Schema(group='group_id')" in message
    assert "Schema(group=" in one_warning(lambda: index.top(group=7))[1]
    with warnings.catch_warnings(action="error"):
        assert len(DrawerIndex().top(group=7)) == 0


def test_a_warning_that_is_an_error_changes_nothing():
    index = DrawerIndex()
    with pytest.raises(SchemaWarning):
        index.add([OLD | {"expires": NOW}])
    assert len(index) == 0


def test_a_second_spelling_in_other_rows():
    rows = [OLD | {"expires_at": ago(-1)}, OLD | {"expiresAt": ago(1)}]
    best, message = one_warning(lambda: rank(rows, now=NOW))
    assert (len(best), "'expiresAt'" in message) == (2, True)
    assert len(rank(rows, now=NOW, schema=advised(message)[0])) == 2


def test_a_near_miss_of_a_name_in_the_schema():
    _, message = one_warning(
        lambda: rank([OLD | {"ttl_end": ago(1)}], schema=Schema(expires_at="tll_end"))
    )
    assert len(rank([OLD | {"ttl_end": ago(1)}], now=NOW, schema=advised(message)[0])) == 0


def test_age_from_an_access_that_a_table_lacks():
    assert "last_accessed_at" in one_warning(lambda: rank(columns_of([OLD]), decay=FROM_ACCESS))[1]
    assert len(rank([OLD], decay=FROM_ACCESS)) == 1
    assert (
        len(rank(columns_of([OLD]), decay=FROM_ACCESS, schema=Schema(last_accessed_at=False))) == 1
    )


def test_ordinary_neighbours_give_no_warning():
    names = """updated_at score content user_id title count memory hash metadata agent_id run_id
        text
        source page version vector payload shard_key order_value distance document uri tags author
        deleted_at created_by description role actor_id namespace key value imported domain_id
        pinned_by groups_seen"""
    row = OLD | dict.fromkeys(names.split(), "x")
    assert rank([row], now=NOW, decay=DecayConfig(domain_half_lives={"a": 1})).ids == [1]
    assert len(filled([row])) == 1


HITS = [
    {"id": 1, "score": 0.9, "payload": {"id": "a", "created_at": ago(90), "expires_at": ago(1)}},
    {"id": 2, "score": 0.8, "payload": {"id": "b", "created_at": ago(90), "expires_at": None}},
]


@each("hold", HOLDERS | {"objects": lambda rows: [SimpleNamespace(**row) for row in rows]})
def test_fields_under_a_root(hold):
    def ids(schema):
        return set(rank(hold(HITS), now=NOW, relevance="score", schema=schema).ids)

    served, message = one_warning(lambda: ids(Schema(created_at="payload.created_at")))
    assert (served, "payload.expires_at" in message) == ({1, 2}, True)
    assert ids(advised(message)[0]) == ids(Schema(root="payload")) == {"b"}
    assert ids(Schema(root="payload", id="id")) == {2}
    assert ids(Schema(root="payload", expires_at=False)) == {"a", "b"}


@each("hold", HOLDERS)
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


@pytest.mark.parametrize(
    ("metric", "distance_of"),
    [
        ("cosine", lambda a, b: 1 - a @ b),
        ("l2", lambda a, b: np.linalg.norm(a - b, axis=1)),
        ("squared_l2", lambda a, b: ((a - b) ** 2).sum(axis=1)),
        ("negative_inner_product", lambda a, b: -a @ b),
    ],
)
def test_a_metric_gives_the_ranking_of_the_similarities(rng, metric, distance_of):
    vectors = rng.normal(size=(5001, 4))
    query, *_ = vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    table = {"id": np.arange(5001), "created_at": NOW.timestamp() - rng.uniform(0, 3e7, 5001)}
    given = {"distance": distance_of(vectors, query), "metric": metric, "now": NOW}
    expected = {"relevance": vectors @ query, "now": NOW}
    np.testing.assert_allclose(score(table, **given), score(table, **expected), atol=1e-6)
    assert rank(table, **given).ids == rank(table, **expected).ids
    assert filled(table).rerank(table["id"], **given).ids == rank(table, **expected).ids


def test_distances_below_zero_need_a_metric():
    rows = [OLD | {"id": "far", "d": -0.1}, OLD | {"id": "near", "d": -1.0}]
    tied, message = one_warning(lambda: rank(rows, distance="d"))
    assert (tied.ids, "metric=" in message) == (["far", "near"], True)
    assert "metric=" in one_warning(lambda: filled(rows).rerank(["far"], distance=[-1]))[1]
    assert rank(rows, distance="d", metric="negative_inner_product").ids == ["near", "far"]
    with warnings.catch_warnings(action="error"):
        assert len(rank(rows, distance=[-1e-7, 0.5])) == 2
    for bad in (
        {"metric": "cosine"},
        {"metric": "cosine", "relevance": "d"},
        {"metric": "L2", "distance": "d"},
    ):
        with refused("metric"):
            rank(rows, **bad)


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


@each("hold", HOLDERS)
def test_a_second_spelling_in_a_table_made_from_such_rows(hold):
    rows = [OLD | {"expires_at": ago(-1), "expiresAt": None}]
    assert len(rank(hold(rows), 1, now=NOW)) == 1
    rows.append(OLD | {"expires_at": None, "expiresAt": ago(1)})
    assert "'expiresAt'" in one_warning(lambda: rank(hold(rows), now=NOW))[1]


@pytest.mark.parametrize(
    "schema", [Schema(root="paylaod"), Schema(expires_at="paylaod.expires_at")]
)
def test_a_slip_in_the_name_of_what_holds_the_fields(schema):
    rows = [OLD | {"payload": {"expires_at": ago(1)}}]
    [mended] = advised(one_warning(lambda: rank(rows, now=NOW, schema=schema))[1])
    assert len(rank(rows, now=NOW, schema=mended)) == 0


@each("hold", HOLDERS)
def test_a_root_that_is_still_json(hold):
    rows = hold([OLD | {"payload": '{"expires_at": "2020-01-01"}'}])
    assert "json.loads" in one_warning(lambda: rank(rows, schema=Schema(root="payload")))[1]


@pytest.mark.parametrize("argument", ["per", "latest_per"])
def test_a_name_of_sets_that_no_row_has(argument):
    hits, schema = [{"payload": OLD | {"tenant": "ann", "fact": None}}], Schema(root="payload")
    _, message = one_warning(lambda: rank(hits, schema=schema, **{argument: "tenant"}))
    assert "did you mean 'payload.tenant'" in message
    assert rank(hits, schema=schema, **{argument: ("payload.tenant", "payload.fact")}).ids == [1]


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
