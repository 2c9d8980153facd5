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
    reranker = DecayReranker()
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


def test_bad_settings(table):
    with refused("metric"):
        DecayReranker(metric="dot")
    with refused("created_at"):
        table.search("tea").rerank(DecayReranker(schema=Schema(created_at="at"))).to_list()
