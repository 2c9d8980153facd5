"""`embed=`: which texts a store embeds, and what a slow or faulty model does to it."""

import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import dwindle
import numpy as np
import pytest
from dwindle import Drawer, DrawerStore, Schema
from dwindle._native import Model
from langchain_core.embeddings import Embeddings
from support import each, refused
from support.models import WordModel, minilm
from support.processes import PATIENCE

NOW = "2026-01-01"


@pytest.fixture
def model():
    return WordModel()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def store(model, path):
    with DrawerStore(path, embed=model) as store:
        store.add(Drawer("green tea", id="a", created_at=NOW))
        assert model.texts_since() == [Model.SENTENCE, "green tea"]
        yield store


def notes(count):
    return [Drawer(f"note {number}") for number in range(count)]


class AsLangChains(Embeddings):
    def __init__(self, of_documents, of_queries):
        self.of_documents = of_documents
        self.of_queries = of_queries

    def embed_documents(self, texts):
        return self.of_documents(texts).tolist()

    def embed_query(self, text):
        return self.of_queries([text])[0].tolist()


@each("wrap", {"function": lambda f: f, "LangChain": lambda f: AsLangChains(f, f)})
def test_a_real_model_recalls_by_meaning(wrap):
    answers = {
        "Any food allergies?": "Peanuts give me a rash",
        "Which pet do I own?": "My cat is called Miso",
        "What is my profession?": "I teach physics at a school",
    }
    with DrawerStore(":memory:", embed=wrap(minilm())) as store:
        store.add([Drawer(answer) for answer in answers.values()])
        for question, answer in answers.items():
            assert store.recall(question, keyword_weight=1).ids == []
            assert store.recall(question).drawers[0].content == answer


def test_documents_and_queries_each_go_to_their_own_method():
    documents, queries = WordModel(), WordModel()
    with DrawerStore(":memory:", embed=AsLangChains(documents, queries)) as store:
        store.add(Drawer("tea"))
        store.recall("which tea?")
    assert documents.texts_since() == [Model.SENTENCE, "tea"]
    assert queries.texts_since() == ["which tea?"]


def test_add_embeds_each_content_that_has_no_vector(store, model):
    own = np.ones(model.size, np.float32)
    store.add([Drawer("cat", id="b"), Drawer("dog", id="c", vector=own), Drawer(id="d")])
    store.add(Drawer("fish", id="e"), schema=Schema(vector=False))
    assert model.texts_since() == ["cat"]
    vectors = [store[id].vector for id in "bcde"]
    np.testing.assert_equal(vectors, [model.vector("cat"), own, None, None])


def test_a_handle_embeds_nothing_until_it_must(store, path):
    model = WordModel()
    with DrawerStore(path, embed=model) as other:
        other.add(Drawer(id="b"))
        other.add(Drawer("green tea"), skip="content")
        other.update([{"id": "a", "importance": 1}])
        other.recall("tea", keyword_weight=1)
    assert model.batches == []


def rewrite(store, how, **fields):
    if how == "update":
        store.update([{"id": "a", **fields}])
    else:
        store.add([{"id": "a", "created_at": NOW, **fields}], replace=True)


@pytest.mark.parametrize("how", ["update", "replace"])
@pytest.mark.parametrize("given", ["nothing", "null", "stored", "new"])
@pytest.mark.parametrize("content", ["green tea", "black coffee"])
def test_changed_content_is_embedded_unless_it_has_a_new_vector(store, model, how, given, content):
    vectors = {"null": None, "stored": store["a"].vector, "new": np.ones(model.size)}
    rewrite(store, how, content=content, **({"vector": vectors[given]} if given in vectors else {}))
    is_changed = content != "green tea"
    expected = vectors["new"] if given == "new" else model.vector(content)
    if (how, given, is_changed) == ("update", "null", False):
        expected = None
    np.testing.assert_equal(store["a"].vector, expected)
    assert model.texts_since() == ([content] if is_changed and given != "new" else [])


@pytest.mark.parametrize("how", ["update", "replace"])
def test_a_vector_goes_with_its_content(store, how):
    rewrite(store, how, content="")
    assert store["a"].vector is None


def test_recall_embeds_its_text_unless_it_has_a_vector_or_wants_only_words(store, model, path):
    store.add([Drawer("black tea"), Drawer("a cat")])
    model.texts_since()
    with DrawerStore(path) as plain:
        by_both = plain.recall("tea", vector=model.vector("tea"), now=NOW).to_dict()
        by_words = plain.recall("tea", now=NOW).to_dict()
    assert store.recall("tea", vector=model.vector("tea"), now=NOW).to_dict() == by_both
    assert store.recall("tea", keyword_weight=1, now=NOW).to_dict() == by_words != by_both
    assert model.texts_since() == []
    assert store.recall("tea", now=NOW).to_dict() == by_both
    assert model.texts_since() == ["tea"]


def test_a_long_add_is_embedded_in_batches_and_each_row_gets_its_own_vector(store, model):
    drawers = [Drawer(f"note {n}", group=f"user {n % 7}") for n in range(300)]
    store.add(iter(drawers))
    assert 1 < len(model.batches) < 30
    assert sorted(model.texts_since()) == sorted(drawer.content for drawer in drawers)
    for drawer in drawers:
        np.testing.assert_equal(store[drawer.id].vector, model.vector(drawer.content))


def test_a_write_that_is_refused_embeds_nothing(store, model):
    with refused("id", 1):
        store.add([Drawer("cat"), Drawer("dog", id="a")])
    assert model.batches == []


@each("form", {"lists": np.ndarray.tolist, "arrays": list, "iterator": iter, "tuple": tuple})
def test_an_answer_may_have_any_usual_form(model, form):
    with DrawerStore(":memory:", embed=lambda texts: form(model(texts))) as store:
        store.add([Drawer("tea", id="a"), Drawer("cat", id="b")])
        assert store.recall("cat").ids == ["b", "a"]


def test_nobody_waits_for_the_model(model, path):
    """The model itself waits for writes on its own handle, on another one and in plain SQLite."""

    def others_write():
        store.add(Drawer())
        other.add(Drawer())
        with closing(sqlite3.connect(path, timeout=0)) as connection:
            # This is refused at once if any transaction is open, even one that only reads.
            return connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def slow(texts):
        busy.append(pool.submit(others_write).result(PATIENCE))
        return model(texts)

    busy = []
    with (
        ThreadPoolExecutor() as pool,
        DrawerStore(path, embed=slow) as store,
        DrawerStore(path) as other,
    ):
        store.add([Drawer("tea", id="a"), *notes(70)])
        store.update([{"id": "a", "content": "coffee"}])
        assert store.recall("coffee").ids[0] == "a"
        assert busy == [0] * len(model.batches)
        assert len(store) == 71 + 2 * len(busy)


def test_a_drawer_that_changes_while_the_model_runs_gets_the_vector_of_its_content(store, path):
    """The update gives "a" the content that it had at first, and so at first needs no vector."""
    model = WordModel()

    def meddling(texts):
        if "dog" in texts:
            store.update([{"id": "a", "content": "black coffee"}])
        return model(texts)

    store.add(Drawer("cat", id="b"))
    with DrawerStore(path, embed=meddling) as other:
        other.update({"id": ["a", "b"], "content": ["green tea", "dog"]})
    assert store["a"].content == "green tea"
    np.testing.assert_equal(store["a"].vector, model.vector("green tea"))


def test_the_models_error_passes_through_and_nothing_is_stored(model):
    def failing(texts):
        if "note 100" in texts:
            raise ConnectionError("rate limit")
        return model(texts)

    with DrawerStore(":memory:", embed=failing) as store:
        with pytest.raises(ConnectionError, match="rate limit"):
            store.add(notes(150))
        assert len(store) == 0
        assert store.add(notes(100)) == 100


def with_cell(vectors, value):
    vectors[-1, 0] = value
    return vectors


FAULTS = {
    "too few rows": lambda vectors: vectors[1:],
    "too many rows": lambda vectors: [*vectors, vectors[0]],
    "NaN": lambda vectors: with_cell(vectors, np.nan),
    "all NaN": lambda vectors: vectors * np.nan,
    "infinity": lambda vectors: with_cell(vectors, np.inf),
    "zeros": lambda vectors: vectors * 0,
    "another length": lambda vectors: vectors[:, 1:],
    "one other length": lambda vectors: [*vectors[:-1], vectors[0, 1:]],
    "a null": lambda vectors: [*vectors[:-1], None],
    "no numbers": lambda vectors: [[] for _ in vectors],
    "flat": lambda vectors: vectors[0],
    "one number each": lambda vectors: vectors[:, 0].tolist(),
    "a vector for each token": lambda vectors: np.stack([vectors] * 3, axis=1),
    "None": lambda vectors: None,
    "a response": lambda vectors: {"data": vectors},
    "dicts": lambda vectors: [{"embedding": vector} for vector in vectors],
    "text": lambda vectors: ["vector"] * len(vectors),
}


@each("fault", FAULTS)
def test_an_answer_of_the_wrong_shape_is_refused(model, fault):
    def faulty(texts):
        return fault(model(texts)) if "note 70" in texts else model(texts)

    with DrawerStore(":memory:", embed=faulty) as store:
        store.add(before := Drawer("tea", vector=model.vector("tea")))
        for call in [
            lambda: store.add(notes(80)),
            lambda: store.update([{"id": before.id, "content": "note 70"}]),
            lambda: store.recall("note 70"),
        ]:
            with refused("embed", match="one vector"):
                call()
        assert store.list().drawers == [before]


class Network(WordModel):
    """As a SentenceTransformer is."""

    encode = forward = WordModel.__call__


async def awaited(texts):
    return texts


@each("embed", {"a name": "all-MiniLM-L6-v2", "async": awaited, "a network": Network()})
def test_what_cannot_embed_is_refused_before_a_file_is_made(embed, path):
    with refused("embed"):
        DrawerStore(path, embed=embed)
    assert not path.exists()


LONG_ADD = """
    import sys, time
    import dwindle
    from dwindle._store import progress

    progress._QUIET_SECONDS = 0.05

    def embed(texts):
        time.sleep(0.03)
        if "note 640" in texts:
            print("waiting", flush=True)
            time.sleep(float(sys.argv[1]))
        return [[1.0, len(text)] for text in texts]

    store = dwindle.DrawerStore(":memory:", embed=embed)
    try:
        store.add([dwindle.Drawer(f"note {n}") for n in range(1000)])
    except KeyboardInterrupt:
        print("stopped")
    print(len(store))
"""


def start_long_add(wait, stderr):
    command = [sys.executable, "-c", textwrap.dedent(LONG_ADD), str(wait)]
    variables = os.environ | {"PYTHONPATH": str(Path(dwindle.__file__).parents[1])}
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=stderr, text=True, env=variables
    )


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_long_add_shows_progress_on_a_terminal_and_stops_at_ctrl_c():
    screen, terminal = os.openpty()
    with start_long_add(PATIENCE, terminal) as process:
        os.close(terminal)
        assert process.stdout.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().split() == ["stopped", "0"]
    shown = b""
    with open(screen, "rb", buffering=0) as file, suppress(OSError):
        while more := file.read(4096):
            shown += more
    _, *counts, blank, end = shown.decode().split("\r")
    assert counts
    assert all(line.endswith(" of 1,000 texts") for line in counts)
    assert (blank, end) == (" " * len(counts[-1]), "")


def test_it_shows_nothing_where_there_is_no_terminal():
    with start_long_add(0, subprocess.PIPE) as process:
        assert process.communicate() == ("waiting\n1000\n", "")
