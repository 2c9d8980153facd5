"""`recall` by words, and under filters on metadata. Each call has the next query."""

import sqlite3
from contextlib import closing
from functools import partial

import numpy as np
import pytest

import dwindle
from harness import corpus, data
from harness.data import MILLION, NOW
from harness.labels import OURS, count
from harness.memories import BLENDS, K, Memories, in_rotation

TURNS_PER_EPISODE = 20
FTS5_TABLE = "CREATE VIRTUAL TABLE texts USING fts5(content, tokenize = 'porter unicode61')"


@pytest.fixture(scope="module", params=["no episodes", "episodes"])
def large_tenant(request, tmp_path_factory):
    memories, more = Memories(MILLION), {}
    if request.param == "episodes":
        more["episode"] = [f"chat {row // TURNS_PER_EPISODE}" for row in range(MILLION)]
    with memories.stored(tmp_path_factory.mktemp("words") / "memory.db", **more) as store:
        yield request.param, memories, store


@pytest.mark.parametrize("blend", BLENDS)
def bench_by_both(race, large_tenant, blend):
    """Recall: text and vector together

    A question has ten words, none of them a function word, and a drawer has fifteen. An episode has
    twenty drawers.
    """
    name, memories, store = large_tenant
    recall = partial(store.recall, group=0, now=NOW, blend=BLENDS[blend])
    both = in_rotation(lambda text, v: recall(text, vector=v), memories.questions, memories.queries)
    alone = in_rotation(lambda vector: recall(vector=vector), memories.queries)
    both()  # which builds the index of words
    field = {OURS: both, "dwindle, vector alone": alone}
    race(f"recall of {count(MILLION)}, {name}, {blend}", field)


def filled_fts5(texts):
    fts = sqlite3.connect(":memory:")
    fts.execute(FTS5_TABLE)
    fts.executemany("INSERT INTO texts VALUES (?)", zip(texts))
    return fts


def bench_by_text(race, tmp_path):
    """Recall: by text alone

    FTS5 is in memory, has the question's words joined by OR, and applies no decay. A first recall
    opens the store and makes its terms, and FTS5 then builds its index.
    """
    rows, path = MILLION // 10, tmp_path / "memory.db"
    texts, questions = corpus.sentences(rows, 15), corpus.sentences(50, 10, seed=1)
    with dwindle.DrawerStore(path) as store, closing(filled_fts5(texts)) as fts:
        store.add(data.table(rows) | {"id": np.arange(rows), "content": texts})
        fts.execute("INSERT INTO texts (texts) VALUES ('optimize')")

        def with_fts5(question):
            select = f"SELECT content FROM texts WHERE texts MATCH ? ORDER BY bm25(texts) LIMIT {K}"
            return fts.execute(select, (" OR ".join(set(question.split())),)).fetchall()

        field = {
            OURS: in_rotation(partial(store.recall, now=NOW), questions),
            "FTS5": in_rotation(with_fts5, questions),
        }
        field[OURS]()  # which builds the index of words
        race(f"recall of {count(rows)} by text", field)


def bench_making_terms(race, tmp_path):
    """Recall: making a tenant's terms

    dwindle opens the store and makes its first recall by text. FTS5 builds its index in memory.
    """
    rows, path = MILLION // 10, tmp_path / "memory.db"
    texts = corpus.sentences(rows, 15)
    with dwindle.DrawerStore(path) as store:
        store.add(data.table(rows) | {"id": np.arange(rows), "content": texts})

    def first_recall():
        with dwindle.DrawerStore(path) as store:
            return store.recall(texts[0])

    field = {OURS: first_recall, "FTS5": lambda: filled_fts5(texts).close()}
    race(f"the first recall of {count(rows)} by text", field)


FILTERS = {
    "a text that 1% have": {"agent": "agent 7"},
    "a text that 99% lack": {"agent": {"$ne": "agent 7"}},
    "1% of unique numbers": {"source.offset": {"$gte": 0.5, "$lt": 0.51}},
    "99% of unique numbers": {"source.offset": {"$gte": 0.01}},
    "either of two tags, 2%": {"$or": [{"tags": {"$contains": f"tag {n}"}} for n in (3, 4)]},
}


@pytest.fixture(scope="module")
def tenant_with_metadata(tmp_path_factory):
    rows, rng = MILLION // 10, np.random.default_rng(3)
    drawn = zip(*rng.integers([[100], [200], [200]], size=(3, rows)), rng.random(rows), strict=True)
    metadata = [
        {"agent": f"agent {agent}", "tags": [f"tag {a}", f"tag {b}"], "source": {"offset": offset}}
        for agent, a, b, offset in drawn
    ]
    memories, path = Memories(rows), tmp_path_factory.mktemp("filters") / "memory.db"
    with memories.stored(path, metadata=metadata) as store:
        yield memories, store


@pytest.mark.parametrize("name", FILTERS)
def bench_filters(race, tenant_with_metadata, name):
    """Recall: by vector, with `where=`"""
    memories, store = tenant_with_metadata
    recall = partial(store.recall, group=0, now=NOW)
    field = {
        OURS: in_rotation(lambda v: recall(vector=v, where=FILTERS[name]), memories.queries),
        "dwindle, top": partial(store.top, K, group=0, now=NOW, where=FILTERS[name]),
        "dwindle, unfiltered": in_rotation(lambda v: recall(vector=v), memories.queries),
    }
    field[OURS]()  # which reads the metadata
    race(f"recall of {count(len(store))}, {name}", field)
