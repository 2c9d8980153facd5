"""`DrawerStore`, beside the index and bare SQLite. The files are on the temporary folder's disk."""

import itertools
import sqlite3
from functools import partial

import numpy as np
import pytest

import dwindle
from harness import data
from harness.data import NOW, ROWS
from harness.drawers import Drawers
from harness.labels import OURS, count


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    drawers, path = Drawers(data.table(ROWS)), tmp_path_factory.mktemp("store") / "drawers.db"
    with dwindle.DrawerStore(path) as store:
        store.add(drawers.columns)
        yield drawers, store, path


def same_ids(ours, theirs):
    assert ours.ids == theirs.ids


def bench_store_top(race, stored):
    """The store: reading when nothing was written"""
    drawers, store, _ = stored
    field = {OURS: store, "dwindle, the index": drawers.index}
    field = {who: partial(held.top, 15, now=NOW) for who, held in field.items()}
    race(f"store: top 15 of {count(ROWS)}", field, same_ids)


@pytest.mark.parametrize("write", ["record_access", "add"])
def bench_store_writes(race, stored, tmp_path, write):
    """The store: single writes

    SQLite commits one small row in WAL mode, and waits for the disk where the store does.
    """
    drawers, store, _ = stored
    bare = sqlite3.connect(tmp_path / "bare.db", isolation_level=None)
    bare.execute("PRAGMA journal_mode = WAL")
    bare.execute(f"PRAGMA synchronous = {'FULL' if write == 'add' else 'NORMAL'}")
    bare.execute("CREATE TABLE log (version INTEGER PRIMARY KEY, data BLOB)")

    def commit():
        bare.execute("BEGIN IMMEDIATE")
        bare.execute("INSERT INTO log VALUES (NULL, ?)", (bytes(64),))
        bare.execute("COMMIT")

    known, new = drawers.random_ids(), itertools.count(ROWS)
    ours = {
        "record_access": lambda: store.record_access(next(known), now=NOW),
        "add": lambda: store.add([{"id": next(new), "importance": 0.5, "created_at": NOW}]),
    }
    ours[write]()  # the first makes room in the columns
    race(f"store: {write} of one drawer", {OURS: ours[write], "a bare commit": commit})
    bare.close()


@pytest.mark.parametrize("recalls", [0, ROWS // 5, ROWS // 2])
def bench_store_open(race, stored, tmp_path, recalls):
    """The store: opening

    Each row follows that many more recalls, in batches of 100.
    """
    _, store, path = stored
    for ids in np.random.default_rng(recalls).integers(0, ROWS, (recalls // 100, 100)):
        store.record_access(ids, now=NOW)
    store.save(tmp_path / "index")

    def opened():
        with dwindle.DrawerStore(path) as again:
            return again.top(now=NOW)

    field = {OURS: opened}
    field["dwindle, load"] = lambda: dwindle.DrawerIndex.load(tmp_path / "index").top(now=NOW)
    race(
        f"store: opening {count(ROWS)} after {count(recalls)} recalls", field, same_ids, weigh=True
    )
