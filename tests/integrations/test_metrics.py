"""Each store's distances, under the `metric` that the docs give for it, are the similarities."""

from contextlib import closing

import apsw
import chromadb
import faiss
import numpy as np
import psycopg
import pytest
import sqlite_vec
from dwindle import score
from support.tables import NOW

ANGLES = np.linspace(0.1, 3, 9)
VECTORS = np.stack([np.cos(ANGLES), np.sin(ANGLES)], 1).astype(np.float32)
QUERY = [1.0, 0.0]


def assert_similarities(distances, metric):
    found = score({"created_at": [NOW] * 9}, now=NOW, distance=distances, metric=metric)
    np.testing.assert_allclose(found, np.cos(ANGLES), atol=1e-5)


@pytest.mark.parametrize(
    ("operator", "metric"), [("<=>", "cosine"), ("<->", "l2"), ("<#>", "negative_inner_product")]
)
def test_pgvector(postgres, operator, metric):
    with psycopg.connect(postgres) as database:
        database.execute("CREATE EXTENSION IF NOT EXISTS vector")
        select = f"SELECT %s::vector {operator} %s::vector"
        assert_similarities(
            [
                database.execute(select, [str(vector), str(QUERY)]).fetchone()[0]
                for vector in VECTORS.tolist()
            ],
            metric,
        )


@pytest.mark.parametrize(
    ("space", "metric"), [(None, "squared_l2"), ("cosine", "cosine"), ("ip", "cosine")]
)
def test_chroma(space, metric):
    notes = chromadb.EphemeralClient().create_collection(
        f"space-{space}", metadata=space and {"hnsw:space": space}, embedding_function=None
    )
    notes.add(list("abcdefghi"), VECTORS)
    assert_similarities(notes.query([QUERY], n_results=9)["distances"][0], metric)


def test_faiss():
    index = faiss.IndexFlatL2(2)
    index.add(VECTORS)
    assert_similarities(index.search(np.float32([QUERY]), 9)[0][0], "squared_l2")


def test_sqlite_vec():
    # Many builds of sqlite3 load no extensions.
    with closing(apsw.Connection(":memory:")) as database:
        database.enable_load_extension(True)
        sqlite_vec.load(database)
        database.execute("CREATE VIRTUAL TABLE notes USING vec0(embedding float[2])")
        database.executemany("INSERT INTO notes (embedding) VALUES (?)", zip(map(bytes, VECTORS)))
        rows = database.execute(
            "SELECT distance FROM notes WHERE embedding MATCH ? AND k = 9", [str(QUERY)]
        )
        assert_similarities([distance for (distance,) in rows], "l2")
