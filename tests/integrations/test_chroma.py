"""Chroma, in this process, behind Haystack's and LlamaIndex's own wrappers.

Haystack hands on Chroma's distances, and LlamaIndex turns them into `exp(-d)`. LangChain's wrapper
is among the stores of `test_langchain.py`.
"""

import math
import uuid

import chromadb
import pytest
from dwindle.integrations.haystack import DecayRanker
from dwindle.integrations.llama_index import DecayPostprocessor
from haystack import Document, Pipeline
from haystack.components.joiners import DocumentJoiner
from haystack_integrations.components.retrievers.chroma import ChromaEmbeddingRetriever
from haystack_integrations.document_stores.chroma import ChromaDocumentStore
from llama_index.core import MockEmbedding, QueryBundle, VectorStoreIndex
from llama_index.core.schema import TextNode
from llama_index.vector_stores.chroma import ChromaVectorStore
from support import refused
from support.tables import NOW, ago

QUERY = [1.0, 0.0]
NOTES = [
    (name, [math.cos(angle), math.sin(angle)], {"created_at": ago(days).isoformat(), **more})
    for name, angle, days, more in [
        ("stale", 0.1, 900, {}),
        ("fresh", 0.2, 0, {}),
        ("expired", 0.0, 0, {"expires_at": "2026-05-01"}),
        ("far", 1.0, 0, {}),
        ("opposite", 3.0, 0, {}),
    ]
]
BEST = ["fresh", "stale", "far", "opposite"]
COSINES = [math.cos(0.2), math.cos(0.1), math.cos(1), math.cos(3)]
TILTS = [1, 0.9525, 1, 1]


def haystack_retriever(space):
    store = ChromaDocumentStore(uuid.uuid4().hex, distance_function=space)
    store.write_documents([Document(content=n, embedding=v, meta=meta) for n, v, meta in NOTES])
    return ChromaEmbeddingRetriever(store, top_k=100)


@pytest.mark.parametrize(
    ("space", "metric"), [("l2", "squared_l2"), ("cosine", "cosine"), ("ip", "cosine")]
)
def test_haystack_gives_distances(space, metric):
    pipeline = Pipeline()
    pipeline.add_component("retriever", retriever := haystack_retriever(space))
    pipeline.add_component("ranker", DecayRanker(metric=metric, now=NOW))
    pipeline.connect("retriever", "ranker")
    found = pipeline.run({"retriever": {"query_embedding": QUERY}})["ranker"]["documents"]
    assert [hit.content for hit in found] == BEST
    expected = [cosine * tilt for cosine, tilt in zip(COSINES, TILTS, strict=True)]
    assert [hit.score for hit in found] == pytest.approx(expected, abs=1e-5)
    with refused("metric", match="is required"):
        DecayRanker().run(retriever.run(QUERY)["documents"])


def test_haystacks_joiner_puts_distances_worst_first():
    joined = DocumentJoiner().run([haystack_retriever("l2").run(QUERY)["documents"]])
    with refused("metric", match='pass scores="distance"'):
        DecayRanker(metric="squared_l2").run(**joined)
    found = DecayRanker(metric="squared_l2", scores="distance", now=NOW).run(**joined)
    assert [hit.content for hit in found["documents"]] == BEST


@pytest.mark.parametrize(("space", "scale"), [("l2", 2), ("cosine", 1), ("ip", 1)])
def test_llama_index_gives_similarities(space, scale):
    collection = chromadb.EphemeralClient().create_collection(
        uuid.uuid4().hex, metadata={"hnsw:space": space}, embedding_function=None
    )
    store = ChromaVectorStore(chroma_collection=collection)
    retriever = VectorStoreIndex.from_vector_store(store, MockEmbedding(2)).as_retriever(
        similarity_top_k=100
    )
    query = QueryBundle("", embedding=QUERY)
    assert DecayPostprocessor().postprocess_nodes(retriever.retrieve(query)) == []

    store.add([TextNode(text=name, embedding=v, metadata=meta) for name, v, meta in NOTES])
    nodes = retriever.retrieve(query)
    found = DecayPostprocessor(now=NOW).postprocess_nodes(nodes)
    assert [hit.text for hit in found] == BEST
    expected = [math.exp(scale * (c - 1)) * tilt for c, tilt in zip(COSINES, TILTS, strict=True)]
    assert [hit.score for hit in found] == pytest.approx(expected, abs=1e-5)
    with refused("metric", match="leave metric out"):
        DecayPostprocessor(metric="squared_l2").postprocess_nodes(nodes)
