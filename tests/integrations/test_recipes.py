"""The recipes, as the docs give them, against the real libraries."""

import math
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import chromadb
import numpy as np
import pytest
from chromadb.utils.embedding_functions import register_embedding_function
from dwindle import Tilt, search
from dwindle.integrations.llama_index import DecayPostprocessor
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore
from llama_index.core import MockEmbedding, VectorStoreIndex
from scipy.spatial.distance import cosine
from support.docs import recipe
from support.tables import NOW, ago

search_chroma = recipe("search_chroma")
search_items = recipe("search_items")
change_item = recipe("change_item")
memory_node = recipe("memory_node")

QUERY = [1.0, 0.0]
NEW = {"created_at": NOW.isoformat()}


@register_embedding_function
class PrefersCosine(chromadb.EmbeddingFunction):
    """Asks for the cosine space, as Chroma's functions for OpenAI and sentence-transformers do."""

    def __init__(self):
        pass

    def __call__(self, input):
        return [QUERY for _ in input]

    def default_space(self):
        return "cosine"

    @staticmethod
    def name():
        return "prefers_cosine"

    def get_config(self):
        return {}

    @staticmethod
    def build_from_config(config):
        return PrefersCosine()


def new_collection(**options):
    options = {"embedding_function": None} | options
    return chromadb.EphemeralClient().create_collection(uuid.uuid4().hex, **options)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="no embedding function"),
        pytest.param({"embedding_function": PrefersCosine()}, id="the function's space"),
        pytest.param({"configuration": {"hnsw": {"space": "ip"}}}, id="configured"),
        pytest.param({"metadata": {"hnsw:space": "cosine"}}, id="in the metadata"),
    ],
)
def test_chromas_relevance_is_the_cosine_in_every_space(options):
    notes = new_collection(**options)
    assert search_chroma(notes, QUERY).ids == []
    notes.add(["a"], [[math.cos(1), math.sin(1)]], [NEW])
    assert search_chroma(notes, QUERY, now=NOW).scores == pytest.approx([math.cos(1)], abs=1e-5)


def test_an_id_in_chromas_metadata_does_not_hide_the_records():
    notes = new_collection()
    notes.add(["a", "b"], [QUERY, [0.6, 0.8]], [NEW | {"id": "one document"}] * 2)
    assert search_chroma(notes, QUERY, now=NOW).ids == ["a", "b"]


class AsInChromaCloud:
    """A local collection with the cloud's kind of index, and its quota on results."""

    def __init__(self, size):
        self.asked = []
        self.configuration_json = {"hnsw": None, "spann": {"space": "l2"}}
        self._collection = new_collection()
        # Old and close together, so that no answer but the whole collection is provably exact.
        vectors = [[math.cos(row / 10**4), math.sin(row / 10**4)] for row in range(size)]
        dates = [{"created_at": ago(900).isoformat()}] * size
        self._collection.add(list(map(str, range(size))), vectors, dates)

    def query(self, vectors, n_results):
        assert n_results <= 300
        self.asked.append(n_results)
        return self._collection.query(vectors, n_results=n_results)


@pytest.mark.parametrize(("size", "asked", "exact"), [(2, [100], True), (500, [100, 300], False)])
def test_chroma_clouds_quota_is_kept(size, asked, exact):
    notes = AsInChromaCloud(size)
    assert search_chroma(notes, QUERY, now=NOW).exact == exact
    assert notes.asked == asked


def test_the_defaults_of_search_keep_that_quota_for_a_small_collection():
    notes = AsInChromaCloud(2)

    def fetch(n):
        found = notes.query([QUERY], n_results=n)
        [distances], [metadata] = found["distances"], found["metadatas"]
        return [fields | {"d": d} for d, fields in zip(distances, metadata, strict=True)]

    assert len(search(fetch, distance="d", metric="squared_l2", now=NOW)) == 2
    assert notes.asked == [100, 300]


class WithoutExtensions(sqlite3.Connection):
    """Many Pythons cannot load sqlite-vec. This supplies the one function of it that is used."""

    def enable_load_extension(self, enabled):
        pass

    def load_extension(self, path):
        self.create_function("vec_distance_cosine", 2, cosine_distance)


def cosine_distance(*blobs):
    return float(cosine(*(np.frombuffer(blob, np.float32) for blob in blobs)))


@pytest.fixture(params=["InMemoryStore", "SqliteStore"])
def items(request):
    index = {"embed": DeterministicFakeEmbedding(size=8), "dims": 8}
    if request.param == "InMemoryStore":
        yield InMemoryStore(index=index | {"fields": ["text"]})
    else:
        connection = sqlite3.connect(":memory:", isolation_level=None, factory=WithoutExtensions)
        with closing(connection):
            store = SqliteStore(connection, index=index | {"text_fields": ["text"]})
            store.setup()
            yield store


ANN = ("ann",)


def test_langgraphs_best_hit_needs_no_importance(items):
    assert search_items(items, ANN, "tea").ids == []
    items.put(ANN, "best", {"text": "tea"})
    items.put(ANN, "other", {"text": "vans", "importance": 0.9})
    items.put(ANN, "no text", {"theme": "dark"})
    assert search_items(items, ANN, "tea").ids == [(ANN, "best"), (ANN, "other")]


def test_one_key_in_two_of_langgraphs_namespaces_is_two_hits(items):
    namespaces = [("ann", "home"), ("ann", "work")]
    for namespace in namespaces:
        items.put(namespace, "drink", {"text": "tea"} | NEW)
    assert sorted(search_items(items, ANN, "tea").ids) == [(name, "drink") for name in namespaces]


def test_an_item_ages_from_langgraphs_own_date(items):
    items.put(ANN, "undated", {"text": "tea", "importance": 1})
    items.put(ANN, "dated", {"text": "tea", "importance": 1, "created_at": "2001-01-01"})
    found = search_items(items, ANN, "tea", now=datetime.now(UTC) + timedelta(90), blend=Tilt(1))
    assert found.ids == [(ANN, "undated"), (ANN, "dated")]
    assert found.scores[0] == pytest.approx(0.5, abs=1e-4)


def test_saving_a_count_does_not_make_a_langgraph_item_new(items):
    items.put(ANN, "drink", {"text": "tea", "importance": 1})
    long_ago = datetime.now(UTC) - timedelta(90)
    if isinstance(items, SqliteStore):
        items.conn.execute("UPDATE store SET created_at = ?", [f"{long_ago:%Y-%m-%d %H:%M:%S}"])
    else:
        items.get(ANN, "drink").created_at = long_ago

    for count in (1, 2):
        change_item(items, ANN, "drink", access_count=count)
        details = search_items(items, ANN, "tea", explain=True).details
        assert details["age_days"] == pytest.approx([90], abs=0.01)
        assert items.get(ANN, "drink").value["access_count"] == count


def test_llama_index_embeds_only_the_text():
    embedded = []

    class Recording(MockEmbedding):
        def _get_text_embedding(self, text):
            embedded.append(text)
            return super()._get_text_embedding(text)

    nodes = [
        memory_node("Oslo", created_at="2023-02-01", importance=0.9),
        memory_node("Lima", created_at="2026-05-01", importance=0.9),
    ]
    found = VectorStoreIndex(nodes, embed_model=Recording(2)).as_retriever().retrieve("Where?")
    assert embedded == ["Oslo", "Lima"]
    ranked = DecayPostprocessor(now=NOW).postprocess_nodes(found)
    assert [hit.text for hit in ranked] == ["Lima", "Oslo"]
