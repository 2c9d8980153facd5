"""`DecayRetriever` over real LangChain vector stores."""

import asyncio
import copy
import math
from datetime import UTC, datetime, timedelta

import pytest
from dwindle import DecayConfig, InputError, Schema, Tilt, WeightedSum
from dwindle.integrations.langchain import DecayRetriever
from langchain_community.vectorstores import FAISS
from langchain_community.vectorstores.utils import DistanceStrategy
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.runnables import ConfigurableField
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_qdrant import QdrantVectorStore
from qdrant_client import models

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


def in_memory(documents):
    return InMemoryVectorStore.from_documents(documents, Angles())


def only(user, store):
    """Each store's own way to filter by user."""
    if isinstance(store, QdrantVectorStore):
        match = models.MatchValue(value=user)
        return models.Filter(must=[models.FieldCondition(key="metadata.user", match=match)])
    if isinstance(store, FAISS):
        return {"user": user}
    return lambda document: document.metadata["user"] == user


# How to fill each store, and the relevance it implies for a cosine.
STORES = {
    "in-memory": (in_memory, lambda cos: cos),
    "faiss-l2": (faiss(DistanceStrategy.EUCLIDEAN_DISTANCE), lambda cos: 1 / (3 - 2 * cos)),
    "faiss-inner-product": (faiss(DistanceStrategy.MAX_INNER_PRODUCT), lambda cos: cos),
    "qdrant-cosine": (qdrant(models.Distance.COSINE), lambda cos: cos),
    "qdrant-euclid": (qdrant(models.Distance.EUCLID), lambda cos: 1 / (1 + (2 - 2 * cos) ** 0.5)),
}


@pytest.fixture(params=STORES)
def kind(request):
    return request.param


@pytest.fixture
def fill(kind):
    return STORES[kind][0]


def texts(documents):
    return [document.page_content for document in documents]


def test_every_store_gives_the_same_best_documents(kind, fill):
    retriever = DecayRetriever(vectorstore=fill(ANNS), now=NOW)
    found = retriever.invoke(QUERY)
    assert texts(found) == BEST
    assert asyncio.run(retriever.ainvoke(QUERY)) == found

    relevance = STORES[kind][1]
    expected = [
        relevance(math.cos(math.radians(angle))) * (0.95 + 0.05 * importance)
        for angle, importance in [(12, 1), (10, 0.05), (40, 0.5), (70, 1)]
    ]
    assert [d.metadata["dwindle_score"] for d in found] == pytest.approx(expected, abs=1e-5)


def test_a_filter_finds_one_users_documents_among_nearer_ones(fill):
    store = fill(BOBS + ANNS)
    for_bob = DecayRetriever(
        vectorstore=store, now=NOW, search_kwargs={"filter": only("bob", store)}
    )
    assert [d.metadata["user"] for d in for_bob.invoke(QUERY)] == ["bob"] * 4
    assert texts(for_bob.invoke(QUERY, filter=only("ann", store))) == BEST
    assert texts(asyncio.run(for_bob.ainvoke(QUERY, filter=only("ann", store)))) == BEST
    assert for_bob.invoke(QUERY, filter=only("nobody", store)) == []


def test_one_result(fill):
    assert texts(DecayRetriever(vectorstore=fill(ANNS[:1]), now=NOW).invoke(QUERY)) == ["10 stale"]


@pytest.mark.parametrize("blend", [Tilt(), WeightedSum()])
@pytest.mark.parametrize("angle", [0, 30, 180])
def test_equal_scores_leave_the_order_to_decay(fill, angle, blend):
    store = fill([note(f"{angle} {days}", days) for days in (50, 1, 2000, 900)])
    found = DecayRetriever(vectorstore=store, now=NOW, blend=blend).invoke(QUERY)
    assert texts(found) == [f"{angle} {days}" for days in (1, 50, 900, 2000)]


def test_a_document_with_no_date_is_refused_or_skipped(fill):
    store = fill([*ANNS, Document("11 undated", metadata={"user": "ann"})])
    with pytest.raises(InputError, match=r'created_at at row . is missing.*missing="skip"'):
        DecayRetriever(vectorstore=store, now=NOW).invoke(QUERY)
    retriever = DecayRetriever(vectorstore=store, now=NOW, schema=Schema(missing="skip"))
    assert texts(retriever.invoke(QUERY)) == BEST


def test_stored_documents_are_left_as_they_were(fill):
    documents = copy.deepcopy(ANNS)
    store = fill(documents)
    before = copy.deepcopy(store.similarity_search(QUERY, k=9))
    found = DecayRetriever(vectorstore=store, now=NOW).invoke(QUERY)
    assert found[0].id == before[2].id
    found[0].metadata["user"] = "changed"
    assert store.similarity_search(QUERY, k=9) == before
    assert documents == ANNS


def test_k_and_fetch_k(fill):
    retriever = DecayRetriever(vectorstore=fill(ANNS), k=1, fetch_k=1, now=NOW)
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
    """Not a `VectorStore`, and with no async method."""

    def __init__(self, scores):
        self.scores = scores

    def similarity_search_with_score(self, query, k):
        return [(note(str(score), 0), score) for score in self.scores]


@pytest.mark.parametrize(
    ("scores", "expected"), [("similarity", ["3", "2", "1"]), ("distance", ["1", "2", "3"])]
)
def test_a_mixed_order_needs_to_be_told(scores, expected):
    with pytest.raises(InputError, match='scores="distance"') as caught:
        DecayRetriever(vectorstore=Canned([1, 1, 3, 2])).invoke(QUERY)
    assert (caught.value.argument, caught.value.row) == ("scores", 3)
    retriever = DecayRetriever(vectorstore=Canned([1, 3, 2]), scores=scores)
    assert texts(asyncio.run(retriever.ainvoke(QUERY))) == expected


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


@pytest.mark.parametrize(
    "build", [qdrant(models.Distance.COSINE), faiss(DistanceStrategy.EUCLIDEAN_DISTANCE)]
)
def test_max_fetch_k_widens_until_nothing_else_could_win(build):
    store = build([note(f"{n // 10} old", 900) for n in range(300)] + [note("9 fresh", 0)])
    options = {"vectorstore": store, "k": 1, "fetch_k": 10, "now": NOW}
    for most, best in [(None, "0 old"), (40, "0 old"), (10_000, "9 fresh")]:
        retriever = DecayRetriever(max_fetch_k=most, **options)
        assert retriever.invoke(QUERY)[0].page_content == best
        assert asyncio.run(retriever.ainvoke(QUERY))[0].page_content == best
    with pytest.raises(InputError, match="max_fetch_k"):
        DecayRetriever(max_fetch_k=9, **options)
