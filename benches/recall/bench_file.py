"""Filling a store with text and vectors, and the size of its file."""

import itertools
import sqlite3
from contextlib import closing

import pytest

import dwindle
from harness.data import MILLION
from harness.labels import OURS, count
from harness.memories import Memories

ROWS = MILLION // 25
TENANTS = max(ROWS // 1000, 1)
PLAIN = "sqlite3, a plain table"


@pytest.mark.parametrize("dimensions", [384, 512, 768, 1536])
def bench_bulk_add(race, tmp_path, dimensions):
    """The store: adding text and vectors

    Tenants of 1,000 come interleaved. The peer inserts ready-made rows into one table that has no
    index, and waits for the disk too. In place of memory, the table has the size of each file.
    """
    memories = Memories(ROWS, dimensions, groups=TENANTS)
    drawers = memories.whole()
    rows = [
        *zip(memories.groups.tolist(), memories.texts, map(bytes, memories.vectors), strict=True)
    ]
    paths, sizes = (tmp_path / f"{number}.db" for number in itertools.count()), {}

    def measure(who, path):
        sizes[who] = path.stat().st_size
        path.unlink()

    def ours():
        with dwindle.DrawerStore(path := next(paths)) as store:
            store.add(drawers)
        measure(OURS, path)

    def plain():
        with closing(sqlite3.connect(path := next(paths))) as database, database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("CREATE TABLE plain (tenant, content, vector)")
            database.executemany("INSERT INTO plain VALUES (?, ?, ?)", rows)
        measure(PLAIN, path)

    case = race(f"store: add of {count(ROWS)} x {dimensions:,}", {OURS: ours, PLAIN: plain})
    case["bytes"] = sizes
    payload = memories.vectors.nbytes + sum(map(len, memories.texts))
    print("    file over its vectors and text:", {who: sizes[who] / payload for who in sizes})
