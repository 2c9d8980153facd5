"""`DecayVectorStore`: LangChain's standard suite, and what is dwindle's own."""

import asyncio
from datetime import UTC, date, datetime

import numpy as np
import pytest
from dwindle import Drawer, DrawerStore, Schema, WeightedSum
from dwindle.integrations.langchain import DecayVectorStore
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.indexing import InMemoryRecordManager, index
from langchain_tests.integration_tests import VectorStoreIntegrationTests
from support import each, refused
from support.models import WordModel, minilm

T = datetime(2026, 1, 1, tzinfo=UTC)


class TestStandardSuite(VectorStoreIntegrationTests):
    @pytest.fixture(params=["a store", "a view", "a view with integer ids"])
    def vectorstore(self, request):
        with DrawerStore(":memory:", embed=self.get_embeddings()) as store:
            if request.param == "a store":
                yield DecayVectorStore(store)
                return
            store.group(2).add(Drawer("foo", id=1 if "integer" in request.param else "1"))
            DecayVectorStore(store.group(2)).add_texts(["bar", "foo"], ids=["2", "foo"])
            before = store.group(2).list()
            yield DecayVectorStore(store.group(1))
            assert store.group(2).list() == before


@pytest.fixture
def store():
    with DrawerStore(":memory:", embed=WordModel()) as store:
        yield store


@pytest.fixture
def ann(store):
    return store.group("ann")


@pytest.fixture
def notes(ann):
    return DecayVectorStore(ann, now=T)


def ids(documents):
    return [document.id for document in documents]


def test_a_retriever_with_a_real_model():
    with DrawerStore(":memory:", embed=minilm()) as store:
        retriever = DecayVectorStore(store.group("ann")).as_retriever(search_kwargs={"k": 1})
        retriever.add_documents([Document("Peanuts give me a rash"), Document("I teach physics")])
        [found] = retriever.invoke("Any food allergies?")
        assert [found] == asyncio.run(retriever.ainvoke("Any food allergies?"))
    assert found.page_content == "Peanuts give me a rash"


def test_every_search_is_a_recall(ann):
    blend = WeightedSum(0.3)
    notes = DecayVectorStore(ann, blend=blend, now=lambda: T)
    texts = ["green tea", "green tea", "green tea now", "tea", "black tea", "a cat", "a green cat"]
    notes.add_texts(texts, [{"n": n, "created_at": f"2025-0{n + 1}-01"} for n in range(7)])
    vector = WordModel().vector("green tea").tolist()
    where = {"n": {"$ne": 3}}

    def recall(text=None, **options):
        return ann.recall(text, 4, where=where, blend=blend, now=T, **options)

    plain, diverse = recall("green tea"), recall("green tea", diversity=0.75)
    scored = notes.similarity_search_with_score("green tea", filter=where)
    assert [(d.id, score) for d, score in scored] == [*zip(plain.ids, plain.scores, strict=True)]
    found = notes.max_marginal_relevance_search("green tea", lambda_mult=0.25, filter=where)
    assert ids(found) == diverse.ids != plain.ids
    assert ids(notes.similarity_search_by_vector(vector, filter=where)) == recall(vector=vector).ids
    found = notes.max_marginal_relevance_search_by_vector(vector, lambda_mult=0.25, filter=where)
    assert ids(found) == recall(vector=vector, diversity=0.75).ids
    assert len(notes.similarity_search("cat", as_of="2025-02-15")) == 2
    with refused("filter"):
        notes.similarity_search("tea", filter={"$not": 1})
    with refused("lambda_mult"):
        notes.max_marginal_relevance_search("tea", lambda_mult=2)


def test_relevance_scores_are_clamped(ann):
    vector = WordModel().vector("tea")
    notes = DecayVectorStore(ann, blend=WeightedSum(0.5), now=T)
    best = Drawer("tea", 1, id="best", access_count=9, created_at=T)
    ann.add([best, Drawer("cat", 0, id="worst", vector=-vector)])
    raw = [score for _, score in notes.similarity_search_with_score("tea", keyword_weight=0)]
    assert raw[0] > 0.5 > 0 > raw[1]
    scored = notes.similarity_search_with_relevance_scores("tea", keyword_weight=0)
    assert [score for _, score in scored] == [min(raw[0], 1), 0]
    found = notes.search("tea", "similarity_score_threshold", score_threshold=0.5)
    assert ids(found) == ["best"]


def test_each_view_has_ids_of_its_own(store):
    """Joined by any one character, some of these names and ids would be the same."""
    pairs = [
        ("a", "1"),
        ("b", "1"),
        ("a.b", "c"),
        ("a", "b.c"),
        ("g" * 1024, "i" * 1024),
        ("a", " "),
    ]
    for number, (user, id) in enumerate(pairs):
        DecayVectorStore(store.group(user)).add_texts([f"note {number}"], ids=[id])
    DecayVectorStore(store.group("b")).delete(["1", *store.group("a")])
    for number, (user, id) in enumerate(pairs):
        found = DecayVectorStore(store.group(user)).get_by_ids([id])
        assert found == ([] if user == "b" else [Document(f"note {number}", id=id)])


def test_metadata_comes_back_as_it_was_given_with_times_as_text(notes):
    plain = {"id": 7, "group": "bob", "content": "x", "vector": [1], "none": None, "n": [{}, 2**70]}
    looks_like_fields = {"timestamp": "yesterday", "date": "?", "priority": 9, "expires": "never"}
    times = {"created_at": T, "seen": [date(2025, 5, 1), np.datetime64("2025-05-02T03:04")]}
    notes.add_texts(["tea", "cat"], [plain | times, looks_like_fields], ids=["a", "b"])
    as_text = {"created_at": T.isoformat(), "seen": ["2025-05-01", "2025-05-02T03:04:00"]}
    expected = [
        Document("tea", id="a", metadata=plain | as_text),
        Document("cat", id="b", metadata=looks_like_fields),
    ]
    assert notes.get_by_ids(["a", "b", "a"]) == notes.similarity_search("tea") == expected


BAD_METADATA = {
    "a set": {"tags": {"a"}},
    "a tuple": {"tags": ("a",)},
    "NaN": {"n": float("nan")},
    "bytes": {"n": b"a"},
    "a number as a key": {1: 2},
    "the key of ids": {"dwindle_id": "1"},
    "no dict": "tea",
}


@each("metadata", BAD_METADATA)
def test_other_metadata_is_refused(notes, ann, metadata):
    with refused("metadata", 1):
        notes.add_texts(["tea", "cat"], [{}, metadata])
    assert len(ann) == 0


def fields_of(view):
    return [
        (view[id].created_at, view[id].importance, view[id].expires_at, view[id].pinned)
        for id in view
    ]


def test_four_keys_of_the_metadata_are_also_the_drawers(notes, ann):
    given = {
        "created_at": "2025-01-01",
        "importance": 0.25,
        "expires_at": "2025-06-01T00:00Z",
        "pinned": 1,
    }
    others = {"domain": "work", "access_count": 9, "fact_key": "city", "importance": None}
    notes.add_texts(["tea", "tea", "tea"], [given, others, {}], ids=["a", "b", "c"])
    first = (datetime(2025, 1, 1, tzinfo=UTC), 0.25, datetime(2025, 6, 1, tzinfo=UTC), True)
    assert fields_of(ann) == [first, *[(T, 0.5, None, False)] * 2]
    assert {(ann[id].domain, ann[id].access_count, ann[id].fact_key) for id in ann} == {
        (None, 0, None)
    }
    assert sorted(ids(notes.similarity_search("tea"))) == ["b", "c"]
    with refused("created_at", 2):
        notes.add_texts(["x"] * 3, [{}, {}, {"created_at": "soon"}], ids=["d", "d", "e"])


def test_the_schema_names_and_reads_them(ann):
    schema = Schema(created_at="source.at", importance=False, time_format="%d/%m/%Y", tz="+02:00")
    notes = DecayVectorStore(ann, schema=schema, now=T)
    metadatas = [{"source": {"at": "02/01/2025"}, "importance": "high"}, {"source": "a.pdf"}]
    documents = notes.get_by_ids(notes.add_texts(["tea", "cat"], metadatas))
    notes.add_texts(["dog"], [{"page": 1}])
    assert [document.metadata for document in documents] == metadatas
    then = datetime(2025, 1, 1, 22, tzinfo=UTC)
    assert fields_of(ann) == [(then, 0.5, None, False), *[(T, 0.5, None, False)] * 2]


def test_adding_an_id_again_replaces_its_document(notes, ann):
    notes.add_texts(["tea"], [{"old": 1, "pinned": True}], ids=["a"])
    assert notes.add_texts(iter(["cat", "dog"]), ids=["a", "a"]) == ["a", "a"]
    assert notes.similarity_search("dog") == [Document("dog", id="a")]
    [drawer] = ann.list().drawers
    assert not drawer.pinned
    np.testing.assert_equal(drawer.vector, WordModel().vector("dog"))


@pytest.mark.parametrize("own_id", [-7, "seven"])
@pytest.mark.parametrize("is_view", [True, False], ids=["view", "store"])
def test_a_drawer_that_was_added_directly_is_a_document(store, is_view, own_id):
    holder = store.group("ann") if is_view else store
    notes, id = DecayVectorStore(holder), str(own_id)
    holder.add(Drawer("tea", id=own_id, fact_key="drink", metadata={"dwindle_id": "x"}))
    expected = [Document("tea", id=id, metadata={"dwindle_id": "x"})]
    assert notes.similarity_search("tea") == notes.get_by_ids([id, "x", "9" * 19]) == expected
    notes.add_texts(["coffee"], ids=[id])
    assert [(d.id, d.content, d.fact_key) for d in holder.list().drawers] == [
        (own_id, "coffee", "drink")
    ]
    notes.delete([id])
    assert len(store) == 0


def test_a_drawer_that_takes_a_documents_id_goes_with_it(notes, ann):
    for finish, left in [(notes.delete, []), (lambda a: notes.add_texts(["new"], ids=a), ["new"])]:
        notes.add_texts(["document"], ids=["a"])
        ann.add(Drawer("drawer", id="a"))
        finish(["a"])
        assert [drawer.content for drawer in ann.list().drawers] == left


def test_delete_needs_ids_and_brings_no_old_fact_back(notes, ann):
    ann.add([Drawer(city, id=city, fact_key="city") for city in ("Oslo", "Lima")])
    for bad in [None, "Lima"]:
        with refused("ids"):
            notes.delete(bad)
    with refused("ids"):
        asyncio.run(notes.adelete())
    with refused("ids", match="earlier="):
        notes.delete(["Lima"])
    notes.delete([])
    assert len(ann) == 2
    notes.delete(["Lima"], earlier="remove")
    assert len(ann) == 0


def test_a_store_that_gains_groups_gives_none_of_their_drawers_away(store):
    notes = DecayVectorStore(store)
    store.group("ann").add(anns := Drawer("tea", id="a"))
    notes.delete(["a"])
    assert notes.get_by_ids(["a"]) == []
    for call in [lambda: notes.similarity_search("tea"), lambda: notes.add_texts(["x"], ids=["a"])]:
        with pytest.raises(ValueError, match="group"):
            call()
    assert store["a"].content == anns.content
    with refused("store", match="groups"):
        DecayVectorStore(store)


def test_bad_arguments_are_refused(notes, ann):
    with DrawerStore(":memory:") as plain, refused("store", match="embed="):
        DecayVectorStore(plain.group("ann"))
    for argument, value in {"blend": 0.5, "schema": {}, "now": "soon"}.items():
        with refused(argument):
            DecayVectorStore(ann, **{argument: value})
    for argument, value in {"ids": ["a"], "metadatas": [{}], "namespace": "bob"}.items():
        with refused(argument):
            notes.add_texts(["tea", "cat"], **{argument: value})
    for id in [7, "i" * 1025]:
        with refused("ids", 1):
            notes.add_texts(["tea", "cat"], ids=["a", id])
    with refused("texts"):
        notes.add_texts("tea")
    assert len(ann) == 0


def test_from_texts_makes_a_store_in_memory_or_at_a_path(tmp_path):
    embedding = DeterministicFakeEmbedding(size=8)
    documents = [Document("tea", id="a", metadata={"n": 1})]
    for options in [{}, {"path": tmp_path / "notes.db", "now": T}]:
        notes = DecayVectorStore.from_documents(documents, embedding, **options)
        assert (notes.similarity_search("tea"), notes.embeddings) == (documents, embedding)
        notes.store.close()
    with DrawerStore(tmp_path / "notes.db") as store:
        assert (store["a"].content, store["a"].created_at) == ("tea", T)


@pytest.mark.filterwarnings("ignore:Using SHA-1")
def test_langchains_indexing_keeps_it_in_step_with_a_source(notes, ann):
    records = InMemoryRecordManager("notes")
    for texts in [["tea", "cat"], ["cat", "dog"]]:
        index(map(Document, texts), records, notes, cleanup="full")
        assert sorted(drawer.content for drawer in ann.list().drawers) == sorted(texts)


def test_an_empty_id_is_no_id(notes):
    names = notes.add_documents([Document(text, id="") for text in ("tea", "jam", "ham")])
    assert [found.page_content for found in notes.get_by_ids(names)] == ["tea", "jam", "ham"]
