"""Other libraries' hits, with the usual keys, need only `metric`, `tz`, `root` or `missing`."""

import uuid
from datetime import UTC, datetime, timedelta

import chromadb
import pytest
from dwindle import Schema, Tilt, rank, search
from langchain_classic.retrievers import TimeWeightedVectorStoreRetriever
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.language_models import FakeListChatModel
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.store.memory import InMemoryStore
from qdrant_client import QdrantClient, models
from support import refused

EMBEDDING = DeterministicFakeEmbedding(size=8)
# What applications commonly keep beside a date. None of it is a field that a ranking reads.
USUAL = {
    "text": "tea",
    "user_id": "ann",
    "category": "drinks",
    "source": "chat",
    "type": "note",
    "page": 3,
    "updated_at": "2026-05-30T00:00:00Z",
    "timestamp": 1_780_000_000,
}
NOTES = [USUAL | {"created_at": day} for day in ("2023-02-01", "2026-05-01")]


def test_qdrant():
    client = QdrantClient(":memory:")
    client.create_collection("notes", models.VectorParams(size=2, distance=models.Distance.COSINE))
    client.upload_collection("notes", [[1.0, 0.0], [0.995, 0.1]], NOTES, [1, 2])
    found = search(
        lambda n: client.query_points("notes", [1.0, 0.0], limit=n).points,
        relevance="score",
        schema=Schema(root="payload"),
        now="2026-06-01",
    )
    assert found.ids == [2, 1]


def test_chroma_from_empty_to_filled():
    notes = chromadb.EphemeralClient().create_collection(uuid.uuid4().hex, embedding_function=None)

    def fetch(n):
        found = notes.query([[1.0, 0.0]], n_results=n)
        return {"id": found["ids"][0], "d": found["distances"][0], "meta": found["metadatas"][0]}

    def ids(**more):
        settings = {"metric": "squared_l2", "schema": Schema(root="meta", **more)}
        ranked = rank(fetch(10), distance="d", now="2026-06-01", **settings)
        assert search(fetch, distance="d", now="2026-06-01", **settings).ids == ranked.ids
        return ranked.ids

    assert ids() == []
    notes.add(["old", "new"], [[1.0, 0.0], [0.995, 0.1]], NOTES)
    assert ids() == ["new", "old"]
    notes.add(["bare"], [[1.0, 0.0]])
    assert ids(missing="skip") == ["new", "old"]


def test_mem0(tmp_path, monkeypatch):
    monkeypatch.setenv("MEM0_DIR", str(tmp_path))
    from mem0 import Memory  # which reads that

    memory = Memory.from_config(
        {
            "embedder": {"provider": "langchain", "config": {"model": EMBEDDING}},
            "llm": {
                "provider": "langchain",
                "config": {"model": FakeListChatModel(responses=[""])},
            },
            "vector_store": {"config": {"path": str(tmp_path / "db"), "embedding_model_dims": 8}},
            "history_db_path": ":memory:",
        }
    )

    def ranked(now=None, **schema):
        hits = memory.search("tea", filters={"user_id": "ann"}, top_k=100)["results"]
        best = rank(hits, relevance="score", now=now, schema=Schema(root="metadata", **schema))
        return [hit.id for hit in best]

    def add(**more):
        return memory.add("tea", user_id="ann", infer=False, **more)["results"][0]["id"]

    try:
        assert ranked() == []
        first = add()
        assert ranked() == [first]
        second = add(agent_id="bot", run_id="1", metadata={"category": "drinks", "source": "chat"})
        assert ranked() == [second, first]

        # mem0 shows a memory through the whole day of its expiration_date, in UTC.
        third = add(expiration_date="2199-01-01")
        with refused("expires_at", match="expiration_date"):
            ranked()
        assert third in ranked("2199-01-01T23:59Z", expires_at="expiration_date")
        assert third not in ranked("2199-01-02T00:01Z", expires_at="expiration_date")
    finally:
        memory.vector_store.client.close()
        memory.close()


def test_langgraph():
    items = InMemoryStore(index={"embed": EMBEDDING, "dims": 8, "fields": ["text"]})

    def keys(**schema):
        found = search(
            lambda n: items.search(("ann",), query="tea", limit=n),
            relevance="score",
            schema=Schema(root="value", **schema),
        )
        return [found.candidates[hit.position].key for hit in found]

    assert keys() == []
    for key, importance in [("lesser", 0.2), ("greater", 0.9)]:
        items.put(("ann",), key, USUAL | {"importance": importance})
    assert keys() == ["greater", "lesser"]
    items.put(("ann",), "no text", {"importance": 1.0})
    with refused("relevance", 2, match='missing="skip"'):
        keys()
    assert keys(missing="skip") == ["greater", "lesser"]


def test_a_langgraph_item_with_no_indexed_text_needs_no_date_of_its_own():
    """It has no score, so it is left out whichever `created_at` is read."""
    items = InMemoryStore(index={"embed": EMBEDDING, "dims": 8, "fields": ["text"]})
    for key, value in [("old", NOTES[0]), ("new", NOTES[1]), ("settings", {"theme": "dark"})]:
        items.put(("ann",), key, value)
    schema = Schema(root="value", id="key", missing="skip")
    found = rank(items.search(("ann",), query="tea"), relevance="score", schema=schema)
    assert (found.ids, found.skipped) == (["new", "old"], 1)


def test_the_documents_of_langchains_own_time_weighting():
    store = InMemoryVectorStore(EMBEDDING)
    retriever = TimeWeightedVectorStoreRetriever(vectorstore=store)
    now = datetime.now(UTC).replace(tzinfo=None)  # it stamps times with no zone
    for days in (180, 90):
        retriever.add_documents(
            [Document("tea", metadata=USUAL)], current_time=now - timedelta(days)
        )
    documents, scores = zip(*store.similarity_search_with_score("tea"), strict=True)
    schema = Schema(root="metadata", tz="UTC")
    found = rank(documents, relevance=scores, now=now, schema=schema, blend=Tilt(1))
    assert [documents[hit.position].metadata["buffer_idx"] for hit in found] == [1, 0]
    assert found.scores.tolist() == pytest.approx([0.5, 0.25])
