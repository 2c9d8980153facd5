"""`DecayStore`, beside LangGraph's own stores. Embedding is a look-up, so it is not counted."""

import itertools
from contextlib import ExitStack
from functools import partial

import pytest
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

import dwindle
from dwindle.integrations.langgraph import DecayStore
from harness import corpus
from harness.data import MILLION
from harness.labels import OURS, count

ITEMS = MILLION // 100
NAMESPACE = ("users", "ann")


def model(texts, dimensions):
    """Gives these texts a vector each, and any other text one more."""
    vectors, queries = corpus.embeddings(len(texts), dimensions)
    known, other = dict(zip(texts, vectors.tolist(), strict=True)), queries[0].tolist()
    return lambda batch: [known.get(text, other) for text in batch]


def puts(texts):
    return [PutOp(NAMESPACE, str(n), {"text": t, "topic": n % 10}) for n, t in enumerate(texts)]


@pytest.mark.parametrize("filter", [None, {"topic": 7}], ids=["all", "filtered"])
def bench_langgraph_search(race, tmp_path, filter):
    """LangGraph: a search of one namespace

    Vectors have 384 numbers, and the limit is 10. The peers rank by cosine alone, and dwindle by
    words and age too, so they need only agree on the best item.
    """
    texts = corpus.sentences(ITEMS, 12)
    index = {"embed": model(texts, 384), "dims": 384, "fields": ["text"]}
    with (
        dwindle.DrawerStore(tmp_path / "ours.db", embed=index["embed"]) as store,
        SqliteStore.from_conn_string(str(tmp_path / "theirs.db"), index=index) as sqlite,
    ):
        stores = {
            OURS: DecayStore(store, fields=["text"]),
            "InMemoryStore": InMemoryStore(index=index),
            "SqliteStore": sqlite,
        }
        ops = puts(texts)
        for items in stores.values():
            for start in range(0, ITEMS, 500):  # SQLite limits a statement's parameters
                items.batch(ops[start : start + 500])

        def agree(ours, theirs):
            assert (len(ours), ours[0].key) == (len(theirs), theirs[0].key)

        options = {"query": texts[7], "filter": filter}
        field = {who: partial(items.search, NAMESPACE, **options) for who, items in stores.items()}
        race(f"LangGraph: search of {count(ITEMS)}{', filtered' if filter else ''}", field, agree)


@pytest.fixture(scope="module")
def among_others(tmp_path_factory):
    """Stores with the same 100 items in one namespace, beside many and few other namespaces."""
    texts = corpus.sentences(100, 12)
    folder = tmp_path_factory.mktemp("langgraph")
    stores = {}
    with ExitStack() as stack:
        for who, others in {OURS: MILLION // 10, "dwindle, 100 others": 100}.items():
            store = dwindle.DrawerStore(folder / f"{others}.db", embed=model(texts, 384))
            stores[who] = DecayStore(stack.enter_context(store))
            stores[who].batch(PutOp(("users", str(n)), "a", {"text": "tea"}) for n in range(others))
            stores[who].batch(puts(texts))
        yield stores, texts


@pytest.mark.parametrize("call", ["get", "put", "search"])
def bench_langgraph_namespaces(race, among_others, call):
    """LangGraph: one namespace of 100 items, among many others

    Each other namespace has one item. A `put` waits for the disk.
    """
    stores, texts = among_others
    new_texts = (f"note {number}" for number in itertools.count())
    calls = {
        "get": lambda items: items.get(NAMESPACE, "7"),
        "put": lambda items: items.put(NAMESPACE, "8", {"text": next(new_texts)}),
        "search": lambda items: items.search(NAMESPACE, query=texts[7]),
    }
    field = {who: partial(calls[call], items) for who, items in stores.items()}
    race(f"LangGraph: {call}, with {count(MILLION // 10)} other namespaces", field)
