"""`DecayReranker` in real LanceDB queries."""

import asyncio

import lancedb
import numpy as np
import pytest
from dwindle import Schema, Tilt, rank
from dwindle.integrations.lancedb import DecayReranker
from lancedb.index import FTS
from support import refused
from support.tables import NOW, ago

QUERY = [1.0, 0.0]
ANGLES = np.linspace(0.1, 1.2, 12)
ROWS = [
    {
        "id": id,
        "vector": [np.cos(angle), np.sin(angle)],
        "text": "tea " + "biscuit " * id,
        "created_at": ago(id * 37 % 200),
        "expires_at": ago(1 if id == 2 else -1),
    }
    for id, angle in enumerate(ANGLES)
]
OPTIONS = {"blend": Tilt(0.7), "now": NOW}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lancedb")
    lancedb.connect(folder).create_table("notes", ROWS).create_index("text", config=FTS())
    return folder


@pytest.fixture
def table(folder):
    return lancedb.connect(folder).open_table("notes")


def assert_ranked(found, relevance):
    expected = rank(ROWS, 12, relevance=relevance, **OPTIONS)
    assert [row["id"] for row in found] == expected.ids != sorted(expected.ids)
    assert [row["_relevance_score"] for row in found] == pytest.approx(expected.scores, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "metric"), [("l2", "squared_l2"), ("cosine", "cosine"), ("dot", "cosine")]
)
def test_a_vector_query(table, kind, metric):
    query = table.search(QUERY).distance_type(kind).limit(12)
    assert_ranked(
        query.rerank(DecayReranker(metric=metric, **OPTIONS), "tea").to_list(), np.cos(ANGLES)
    )


def test_an_async_query(folder):
    async def found():
        table = await (await lancedb.connect_async(folder)).open_table("notes")
        return (
            await table.vector_search(QUERY)
            .limit(12)
            .rerank(DecayReranker(metric="squared_l2", **OPTIONS), "tea")
            .to_list()
        )

    assert_ranked(asyncio.run(found()), np.cos(ANGLES))


def test_a_full_text_query_ignores_the_metric(table):
    scores = [row["_score"] for row in table.search("tea").limit(12).to_list()]
    assert_ranked(
        table.search("tea").limit(12).rerank(DecayReranker(metric="l2", **OPTIONS)).to_list(),
        scores,
    )


def test_a_hybrid_query_fuses_ranks(table):
    query = table.search(query_type="hybrid").vector(QUERY).text("tea").limit(12)
    assert_ranked(query.rerank(DecayReranker(**OPTIONS)).to_list(), 2 / (60 + np.arange(1, 13)))


def test_no_hits(table):
    reranker = DecayReranker(metric="cosine")
    assert table.search("coffee").rerank(reranker).to_list() == []
    assert table.search(QUERY).where("id < 0").rerank(reranker, "tea").to_list() == []
    assert (
        table.search(query_type="hybrid")
        .vector(QUERY)
        .text("coffee")
        .where("id < 0")
        .rerank(reranker)
        .to_list()
        == []
    )


def test_a_vector_query_needs_a_metric_even_if_it_finds_nothing(table):
    for where in ("id >= 0", "id < 0"):
        with refused("metric", match="vector query"):
            table.search(QUERY).where(where).rerank(DecayReranker(), "tea").to_list()


def ask(folder, name, kind, is_async, columns, schema=None):
    """The ids that a query of this kind finds, when it selects `columns`."""
    reranker = DecayReranker(metric="squared_l2", schema=schema or Schema(), **OPTIONS)
    arguments = (reranker, "tea") if kind == "vector" else (reranker,)

    def finish(query):
        return query.select(columns).limit(12).rerank(*arguments).to_list()

    async def awaited():
        query = (await (await lancedb.connect_async(folder)).open_table(name)).query()
        query = query if kind == "fts" else query.nearest_to(QUERY)
        return await finish(query if kind == "vector" else query.nearest_to_text("tea"))

    if is_async:
        return {row["id"] for row in asyncio.run(awaited())}
    search = lancedb.connect(folder).open_table(name).search
    if kind == "hybrid":
        query = search(query_type="hybrid").vector(QUERY).text("tea")
    else:
        query = search(QUERY if kind == "vector" else "tea")
    return {row["id"] for row in finish(query)}


EVERY_ID = set(range(12))
UNEXPIRED = EVERY_ID - {2}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", ["vector", "fts", "hybrid"])
def test_a_select_that_leaves_out_the_expiry_is_refused(folder, kind, is_async):
    query, columns = (folder, "notes", kind, is_async), ["id", "created_at"]
    with refused("expires_at", match=r"select it too.*expires_at=False"):
        ask(*query, columns)
    assert ask(*query, [*columns, "expires_at"]) == UNEXPIRED
    assert ask(*query, columns, Schema(expires_at=False)) == EVERY_ID


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("ExpiresAt", Schema()),
        ("valid_to", Schema(expires_at="valid_to")),
        ("meta.expires_at", Schema(root="meta")),
    ],
)
def test_an_expiry_under_another_name_must_be_selected_too(tmp_path, name, schema):
    def moved(row):
        cell = {"expires_at": row["expires_at"]} if "." in name else row["expires_at"]
        kept = {key: row[key] for key in ("id", "vector", "created_at")}
        return kept | {name.partition(".")[0]: cell}

    lancedb.connect(tmp_path).create_table("notes", list(map(moved, ROWS)))
    query, columns = (tmp_path, "notes", "vector", False), ["id", "created_at"]
    for unselected in (schema, Schema(root=schema.root)):
        with refused("expires_at", match=name):
            ask(*query, columns, unselected)
    for selected in {name, name.partition(".")[0]}:
        assert ask(*query, [*columns, selected], schema) == UNEXPIRED


@pytest.mark.parametrize("is_async", [False, True])
def test_a_table_with_no_expiry_needs_none(tmp_path, is_async):
    rows = [{key: row[key] for key in ("id", "vector", "created_at", "text")} for row in ROWS]
    lancedb.connect(tmp_path).create_table("notes", rows)
    assert ask(tmp_path, "notes", "vector", is_async, ["id", "created_at"]) == EVERY_ID


def test_several_vectors_at_once(table):
    queries = [table.search(QUERY).limit(limit).with_row_id(True) for limit in (12, 5)]
    reranker = DecayReranker(metric="squared_l2", **OPTIONS)
    found = reranker.rerank_multivector(queries, None, deduplicate=True)
    assert_ranked(found.to_pylist(), np.cos(ANGLES))


def test_bad_settings(table):
    with refused("metric"):
        DecayReranker(metric="dot")
    with refused("created_at"):
        table.search("tea").rerank(DecayReranker(schema=Schema(created_at="at"))).to_list()
