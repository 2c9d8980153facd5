"""`DrawerStore.recall` by vector, beside other exact searches. Each call has the next query."""

import sqlite3
from contextlib import closing
from functools import partial

import apsw
import faiss
import numpy as np
import pytest
import sqlite_vec
from usearch.index import MetricKind
from usearch.index import search as exact_search

import dwindle
from harness import corpus, memory
from harness.data import MILLION, NOW
from harness.labels import NUMPY, OURS, count
from harness.memories import BLENDS, K, Memories, best_of, in_rotation, same_scores, usual_cosine
from harness.race import timed
from harness.settings import THREADS

# Rows, dimensions, and the mean cosine.
SHAPES = {
    f"{count(MILLION)} x 384": (MILLION, 384, 0.09),
    f"{count(MILLION // 2)} x 1,536": (MILLION // 2, 1536, 0.09),
    f"{count(MILLION // 5)} x 384, cosines near 0.8": (MILLION // 5, 384, 0.78),
    f"{count(MILLION // 20)} x 384": (MILLION // 20, 384, 0.09),
    f"{count(MILLION // 25)} x 768": (MILLION // 25, 768, 0.09),
    f"{count(MILLION // 20)} x 384, unstructured": (MILLION // 20, 384, None),
    f"{count(MILLION // 2)} x 768, unstructured": (MILLION // 2, 768, None),
}


@pytest.fixture(scope="module", params=SHAPES)
def one_group(request, tmp_path_factory):
    memories = Memories(*SHAPES[request.param])
    with memories.stored(tmp_path_factory.mktemp("recall") / "memory.db") as store:
        yield request.param, memories, store


@pytest.mark.parametrize("blend", BLENDS)
def bench_by_vector(race, one_group, blend):
    """Recall: one group, by vector

    NumPy has its matrix, the sum of its rows and each row's decay ready made. FAISS's flat index
    and usearch's exact search apply no decay. Memory is what the first recall leaves in use, and
    for NumPy the matrix.
    """
    name, memories, store = one_group
    vectors, tilt = memories.vectors, BLENDS[blend]
    kept = 1 - np.float32(tilt.weight) * (1 - memories.importance)
    scores, flat = np.empty(len(vectors), np.float32), faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    sum_of_vectors = vectors.sum(axis=0, dtype=np.float64)

    def with_numpy(query):
        usual = usual_cosine(query, sum_of_vectors, len(vectors))
        np.subtract(np.matmul(vectors, query, out=scores), usual, out=scores)
        return best_of(np.multiply(scores, kept, out=scores)) / (1 - usual)

    searches = {
        OURS: lambda query: store.recall(vector=query, group=0, now=NOW, blend=tilt),
        NUMPY: with_numpy,
        "FAISS": lambda query: flat.search(query[None], K),
        "usearch": lambda query: exact_search(
            vectors, query, K, MetricKind.IP, exact=True, threads=THREADS
        ),
    }
    before = memory.resident()
    searches[OURS](memories.queries[0])
    loaded = memory.resident() - before
    field = {who: in_rotation(search, memories.queries) for who, search in searches.items()}
    case = race(f"recall of {name}, {blend}", field, same_scores, unchecked=["FAISS", "usearch"])
    if blend == "default":
        case["bytes"] = {OURS: loaded, NUMPY: vectors.nbytes}
        print("    share of the floats' bytes:", loaded / vectors.nbytes)


def bench_nothing_pruned(race, tmp_path):
    """Recall: when the codes prune nothing

    The vectors differ only in their last digits, and the drawers in nothing else. The peer selects
    the vectors' pieces from the same file, and scores them in NumPy.
    """
    rows, (common, queries) = MILLION // 20, corpus.embeddings(1)
    vectors = common + np.float32(1e-7) * np.random.default_rng(0).standard_normal((rows, 384), "f")
    table = {"id": np.arange(rows), "created_at": np.full(rows, NOW), "vector": vectors}
    with dwindle.DrawerStore(path := tmp_path / "memory.db") as store:
        store.add(table)
        with closing(sqlite3.connect(path)) as connection:

            def scan(query):
                pieces = connection.execute("SELECT piece FROM vector_pieces")
                blobs = b"".join(row[0] for row in pieces)
                return best_of(np.frombuffer(blobs, np.float32).reshape(rows, -1) @ query)

            field = {
                OURS: in_rotation(lambda query: store.recall(vector=query, now=NOW), queries),
                "SELECT, then NumPy": in_rotation(scan, queries),
            }
            race(f"recall of {count(rows)} near copies", field)


def bench_one_tenant(race, tmp_path):
    """Recall: one tenant of many

    Both peers keep a tenant's rows together. One selects their vectors and decay, scores them in
    NumPy and selects the winners' text; sqlite-vec has the tenant as its partition key, and applies
    no decay. For a first recall, each call has a tenant that is new to the store, and
    the files are either in the system's page cache or not. dwindle is given the tenants
    interleaved.
    """
    tenants = max(MILLION // 1000, 1)
    memories = Memories(MILLION, groups=tenants)
    database = apsw.Connection(str(tmp_path / "peers.db"))
    database.enable_load_extension(True)
    database.load_extension(sqlite_vec.loadable_path())
    database.execute("""
        CREATE TABLE plain (id INTEGER PRIMARY KEY, tenant, importance, vector);
        CREATE INDEX by_tenant ON plain (tenant);
        CREATE TABLE texts (id INTEGER PRIMARY KEY, content);
        CREATE VIRTUAL TABLE near USING vec0(tenant integer partition key, vector float[384])""")
    with database:
        for id, row in enumerate(np.argsort(memories.groups, kind="stable").tolist()):
            tenant, vector = int(memories.groups[row]), memories.vectors[row].tobytes()
            importance = float(memories.importance[row])
            database.execute(
                "INSERT INTO plain VALUES (?, ?, ?, ?)", (id, tenant, importance, vector)
            )
            database.execute(
                "INSERT INTO near (rowid, tenant, vector) VALUES (?, ?, ?)", (id, tenant, vector)
            )
            database.execute("INSERT INTO texts VALUES (?, ?)", (id, memories.texts[row]))

    def texts(ids):
        select = f"SELECT content FROM texts WHERE id IN ({', '.join('?' * K)})"
        return database.execute(select, ids).fetchall()

    def with_numpy(query, tenant=0):
        select = "SELECT id, importance, vector FROM plain WHERE tenant = ?"
        ids, importance, blobs = zip(*database.execute(select, (tenant,)), strict=True)
        scores = np.frombuffer(b"".join(blobs), np.float32).reshape(len(ids), -1) @ query
        usual = min(0.9, scores.sum() / (len(ids) + 8))
        scores = (scores - usual) / (1 - usual) * (0.95 + 0.05 * np.array(importance, np.float32))
        best = np.argsort(-scores)[:K]
        texts([ids[place] for place in best])
        return scores[best]

    def with_sqlite_vec(query):
        select = f"SELECT rowid FROM near WHERE vector MATCH ? AND tenant = 0 AND k = {K}"
        return texts([id for (id,) in database.execute(select, (query.tobytes(),))])

    with memories.stored(tmp_path / "memory.db") as store, closing(database):

        def ours(query, tenant=0):
            return store.recall(vector=query, group=tenant, now=NOW)

        searches = {OURS: ours, "SELECT, then NumPy": with_numpy}

        def first_recalls(new_tenants):
            query = memories.queries[0]
            laps = [[timed(partial(f, query, t)) for f in searches.values()] for t in new_tenants]
            return dict(zip(searches, np.median(laps, axis=0).tolist(), strict=True))

        files = [tmp_path / "memory.db", tmp_path / "peers.db"]
        memory.cache_pages(files)
        cached = first_recalls(range(0, tenants, 5))
        memory.drop_pages(files)
        from_disk = first_recalls(range(tenants - 1, -1, -50))
        memory.cache_pages(files)
        searches["sqlite-vec"] = with_sqlite_vec
        field = {who: in_rotation(search, memories.queries) for who, search in searches.items()}
        name = f"a group of 1k in {count(MILLION)}"
        race(f"recall of {name}", field, same_scores, unchecked=["sqlite-vec"])
        race.record(f"the first recall of {name}", cached)
        race.record("the same, from the disk", from_disk)
