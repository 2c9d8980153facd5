"""`DecayRetriever` over real LangChain vector stores."""

import asyncio
import copy
import math
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from dwindle import DecayConfig, InputError, Schema, Tilt, WeightedSum
from dwindle.integrations.langchain import DecayRetriever
from langchain_chroma import Chroma
from langchain_community.vectorstores import FAISS
from langchain_community.vectorstores.utils import DistanceStrategy
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.runnables import ConfigurableField
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_qdrant import QdrantVectorStore
from qdrant_client import models
from support import refused

NOW = datetime(2026, 6, 1, tzinfo=UTC)
QUERY = "0 query"


class Angles(Embeddings):
    """A text that starts with a number is the unit vector at that many degrees."""

    def embed_query(self, text):
        head = text.split()[0]
        angle = math.radians(float(head)) if head.isdecimal() else 0.0
        return [math.cos(angle), math.sin(angle)]

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


def note(text, days, user="ann", **more):
    created_at = (NOW - timedelta(days)).isoformat()
    return Document(text, metadata={"created_at": created_at, "user": user, **more})


ANNS = [
    note("10 stale", 900),
    note("12 fresh", 0),
    note("11 expired", 0, expires_at="2026-05-01"),
    note("40 related", 90),
    note("70 remote", 0),
    note("150 opposite", 0),
]
# More of them than `fetch_k`, and all nearer to the query than any of Ann's.
BOBS = [note(f"{n % 5} bob's {n}", 5, "bob") for n in range(150)]
BEST = ["12 fresh", "10 stale", "40 related", "70 remote"]


def qdrant(distance):
    return lambda documents: QdrantVectorStore.from_documents(
        documents, Angles(), location=":memory:", distance=distance
    )


def faiss(strategy):
    return lambda documents: FAISS.from_documents(documents, Angles(), distance_strategy=strategy)


def chroma(space):
    settings = {"collection_configuration": {"hnsw": {"space": space}}}
    return lambda documents: Chroma.from_documents(
        documents, Angles(), collection_name=uuid.uuid4().hex, **settings
    )


def in_memory(documents):
    return InMemoryVectorStore.from_documents(documents, Angles())


def only(user, store):
    """Each store's own way to filter by user."""
    if isinstance(store, QdrantVectorStore):
        match = models.MatchValue(value=user)
        return models.Filter(must=[models.FieldCondition(key="metadata.user", match=match)])
    if isinstance(store, FAISS | Chroma):
        return {"user": user}
    return lambda document: document.metadata["user"] == user


# How to fill each store, and the metric of its scores.
STORES = {
    "in-memory": (in_memory, None),
    "faiss-l2": (faiss(DistanceStrategy.EUCLIDEAN_DISTANCE), "squared_l2"),
    "faiss-inner-product": (faiss(DistanceStrategy.MAX_INNER_PRODUCT), None),
    "qdrant-cosine": (qdrant(models.Distance.COSINE), None),
    "qdrant-euclid": (qdrant(models.Distance.EUCLID), "l2"),
    "chroma-l2": (chroma("l2"), "squared_l2"),
    "chroma-cosine": (chroma("cosine"), "cosine"),
}


@pytest.fixture(params=STORES)
def kind(request):
    return request.param


@pytest.fixture
def fill(kind):
    return STORES[kind][0]


@pytest.fixture
def retriever_of(kind):
    """Makes a retriever that has the store's metric."""
    return lambda store, **settings: DecayRetriever(
        vectorstore=store, metric=STORES[kind][1], now=NOW, **settings
    )


def texts(documents):
    return [document.page_content for document in documents]


def test_every_store_gives_the_same_best_documents(fill, retriever_of):
    retriever = retriever_of(fill(ANNS))
    found = retriever.invoke(QUERY)
    assert texts(found) == BEST
    assert asyncio.run(retriever.ainvoke(QUERY)) == found

    expected = [
        math.cos(math.radians(angle)) * (0.95 + 0.05 * importance)
        for angle, importance in [(12, 1), (10, 0.05), (40, 0.5), (70, 1)]
    ]
    assert [d.metadata["dwindle_score"] for d in found] == pytest.approx(expected, abs=1e-5)


def test_distances_need_a_metric_and_similarities_refuse_one(kind, fill):
    wrong = None if STORES[kind][1] else "cosine"
    with refused("metric", match="leave metric out" if wrong else "is required"):
        DecayRetriever(vectorstore=fill(ANNS), metric=wrong).invoke(QUERY)


def test_a_filter_finds_one_users_documents_among_nearer_ones(fill, retriever_of):
    store = fill(BOBS + ANNS)
    for_bob = retriever_of(store, search_kwargs={"filter": only("bob", store)})
    assert [d.metadata["user"] for d in for_bob.invoke(QUERY)] == ["bob"] * 4
    assert texts(for_bob.invoke(QUERY, filter=only("ann", store))) == BEST
    assert texts(asyncio.run(for_bob.ainvoke(QUERY, filter=only("ann", store)))) == BEST
    assert for_bob.invoke(QUERY, filter=only("nobody", store)) == []


def test_one_result(fill, retriever_of):
    assert texts(retriever_of(fill(ANNS[:1])).invoke(QUERY)) == ["10 stale"]


@pytest.mark.parametrize("blend", [Tilt(), WeightedSum()])
@pytest.mark.parametrize("angle", [0, 30, 180])
def test_equal_scores_leave_the_order_to_decay(fill, angle, blend):
    store = fill([note(f"{angle} {days}", days) for days in (50, 1, 2000, 900)])
    found = DecayRetriever(vectorstore=store, now=NOW, blend=blend).invoke(QUERY)
    assert texts(found) == [f"{angle} {days}" for days in (1, 50, 900, 2000)]


def test_a_document_with_no_date_is_refused_or_skipped(fill, retriever_of):
    store = fill([*ANNS, Document("11 undated", metadata={"user": "ann"})])
    with pytest.raises(InputError, match=r'created_at at row . is missing.*missing="skip"'):
        retriever_of(store).invoke(QUERY)
    retriever = retriever_of(store, schema=Schema(missing="skip"))
    assert texts(retriever.invoke(QUERY)) == BEST


def test_stored_documents_are_left_as_they_were(fill, retriever_of):
    documents = copy.deepcopy(ANNS)
    store = fill(documents)
    before = copy.deepcopy(store.similarity_search(QUERY, k=9))
    found = retriever_of(store).invoke(QUERY)
    assert found[0].id == before[2].id
    found[0].metadata["user"] = "changed"
    assert store.similarity_search(QUERY, k=9) == before
    assert documents == ANNS


def test_k_and_fetch_k(fill, retriever_of):
    retriever = retriever_of(fill(ANNS), k=1, fetch_k=1)
    assert texts(retriever.invoke(QUERY)) == ["10 stale"]
    assert texts(retriever.invoke(QUERY, k=3)) == ["12 fresh", "10 stale"]
    assert retriever.invoke(QUERY, k=0) == []
    assert len(retriever.invoke(QUERY, k=10**9)) == 5


def test_an_empty_store():
    assert DecayRetriever(vectorstore=InMemoryVectorStore(Angles())).invoke(QUERY) == []


def test_a_limit_on_what_faiss_filters_is_respected():
    store = FAISS.from_documents(BOBS + ANNS, Angles())
    retriever = DecayRetriever(vectorstore=store, now=NOW, search_kwargs={"fetch_k": 151})
    assert texts(retriever.invoke(QUERY, filter={"user": "ann"})) == ["10 stale"]


def test_settings_reach_rank_and_now_is_read_at_each_query():
    store = in_memory([Document("0 a", metadata={"source": {"at": "2026-06-01"}})])
    days = iter([0, 10])
    retriever = DecayRetriever(
        vectorstore=store,
        now=lambda: NOW + timedelta(next(days)),
        decay=DecayConfig(half_life_days=10),
        blend=Tilt(1),
        schema=Schema(created_at="source.at"),
    )
    answers = [retriever.invoke(QUERY), retriever.invoke(QUERY)]
    assert [found.metadata["dwindle_score"] for [found] in answers] == [1.0, 0.5]


class Canned:
    """Not a `VectorStore`, and with no async method. It gives `length(k)` hits."""

    def __init__(self, hits, length=lambda k: k):
        self.hits, self.length, self.asked = hits, length, []

    def similarity_search_with_score(self, query, k):
        self.asked.append(k)
        return self.hits[: self.length(k)]


def test_works_as_a_step_of_a_chain():
    retriever = DecayRetriever(vectorstore=in_memory(ANNS), now=NOW, schema=Schema(tz="UTC"))
    chain = retriever.configurable_fields(k=ConfigurableField(id="k")) | texts
    assert chain.batch([QUERY] * 2, {"configurable": {"k": 2}}) == [BEST[:2]] * 2


@pytest.mark.parametrize(
    "setting",
    [
        {"vectorstore": "a path"},
        {"k": -1},
        {"fetch_k": 2.5},
        {"search_kwargs": "ann"},
        {"scores": "cosine"},
        {"now": "2026-06-01 12:00"},
        {"now": "soon"},
        {"decay": 30},
        {"blend": 0.5},
        {"schema": {}},
    ],
)
def test_a_bad_setting_is_refused_at_once(setting):
    with pytest.raises(InputError) as caught:
        DecayRetriever(**{"vectorstore": Canned([]), **setting})
    assert [caught.value.argument] == list(setting)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(ValueError, match="top_k"):
        DecayRetriever(vectorstore=Canned([]), top_k=3)


def test_a_metric_makes_distances_rank_as_similarities():
    retriever = DecayRetriever(
        vectorstore=faiss(DistanceStrategy.EUCLIDEAN_DISTANCE)(ANNS), metric="squared_l2", now=NOW
    )
    similar = DecayRetriever(
        vectorstore=InMemoryVectorStore.from_documents(ANNS, Angles()), now=NOW
    )
    found, expected = (
        [hit.metadata["dwindle_score"] for hit in one.invoke(QUERY)] for one in (retriever, similar)
    )
    assert found == pytest.approx(expected, abs=1e-6)
    with pytest.raises(InputError, match="metric"):
        DecayRetriever(vectorstore=similar.vectorstore, metric="l2", scores="similarity")


@pytest.mark.parametrize("kind", ["qdrant-cosine", "faiss-l2"])
def test_max_fetch_k_widens_until_nothing_else_could_win(fill, retriever_of):
    store = fill([note(f"{n // 10} old", 900) for n in range(300)] + [note("9 fresh", 0)])
    for most, best in [(None, "0 old"), (40, "0 old"), (10_000, "9 fresh")]:
        retriever = retriever_of(store, k=1, fetch_k=10, max_fetch_k=most)
        assert retriever.invoke(QUERY)[0].page_content == best
        assert asyncio.run(retriever.ainvoke(QUERY))[0].page_content == best
    with refused("max_fetch_k"):
        retriever_of(store, fetch_k=10, max_fetch_k=9)


# The fresher of these lie further down. Only the last beats every hit that could come after it.
AGES = {30: 90, 99: 60, 250: 0}
HITS = [(note(str(row), AGES.get(row, 900)), 1 - row / 1e5) for row in range(2000)]


@pytest.mark.parametrize(
    ("length", "asked", "best"),
    [
        pytest.param(lambda k: k, [100, 300], "250", id="gives all"),
        pytest.param(lambda k: k - 1, [100, 300], "250", id="one short"),
        pytest.param(lambda k: k // 4, [100, 300, 900, 2000], "250", id="a quarter"),
        pytest.param(lambda k: min(k, 40), [100, 300], "30", id="stops at 40"),
        pytest.param(lambda k: k if k <= 100 else 0, [100, 300], "99", id="nothing above 100"),
        pytest.param(lambda k: k if k <= 100 else 50, [100, 300], "99", id="fewer above 100"),
        pytest.param(lambda k: 0 if k <= 100 else k, [100, 300], "250", id="nothing at first"),
    ],
)
def test_a_short_answer_proves_nothing_and_the_longest_is_ranked(length, asked, best):
    store, moments = Canned(HITS, length), iter([NOW, NOW])
    retriever = DecayRetriever(vectorstore=store, k=1, max_fetch_k=2000, now=lambda: next(moments))
    assert texts(retriever.invoke(QUERY)) == texts(asyncio.run(retriever.ainvoke(QUERY))) == [best]
    assert store.asked == asked * 2


def test_it_never_asks_for_more_than_it_was_told_to():
    """Some stores refuse that."""
    store = Canned(HITS)
    DecayRetriever(vectorstore=store, fetch_k=50).invoke(QUERY)
    DecayRetriever(vectorstore=store, fetch_k=10, max_fetch_k=50).invoke(QUERY)
    assert store.asked == [50, 10, 50]
