"""`DrawerStore`, beside the index and bare SQLite. The files are on the temporary folder's disk."""

import itertools
import subprocess
import sys
import time
from functools import partial
from statistics import median

import numpy as np
import pytest

import dwindle
from harness import data
from harness.data import MILLION, NOW, ROWS
from harness.labels import OURS, TENTH, count
from harness.race import timed
from peers.with_rusqlite import Bare

GROUP_SIZE = 1000
INDEX, BARE = "dwindle, the index", "bare rusqlite"
# Its parameters are a group, a number, an importance in millionths, a time and a count.
INSERT = """INSERT INTO drawers
    VALUES (?1, ?2, ?2, ?3 / 1e6, ?4, NULL, ?5, NULL, 0, NULL, NULL, NULL, 0, ?2, NULL, ?3)"""
NOTE = """SELECT * FROM state; SELECT * FROM groups WHERE id = ?1; SELECT max(version) FROM changes;
    INSERT INTO changes VALUES (NULL, 0, ?1, ?2, 0, ?2);
    UPDATE groups SET version = ?2, checksum = ?2 WHERE id = ?1"""


def drawers(rows):
    groups = np.random.default_rng(1).integers(0, max(rows // GROUP_SIZE, 1), rows)
    return data.table(rows) | {"id": np.arange(rows), "group": groups}


def made(path, table):
    with dwindle.DrawerStore(path) as store:
        store.add(table)
    return path


@pytest.fixture(scope="module")
def table():
    return drawers(ROWS)


@pytest.fixture(scope="module")
def index(table):
    index = dwindle.DrawerIndex()
    index.add(table)
    return index


@pytest.fixture(scope="module")
def path(table, tmp_path_factory):
    return made(tmp_path_factory.mktemp("store") / "drawers.db", table)


@pytest.fixture(scope="module")
def small_path(tmp_path_factory):
    return made(tmp_path_factory.mktemp("store") / "tenth.db", drawers(ROWS // 10))


def same_ids(ours, theirs):
    assert ours.ids == theirs.ids


def first_top(path, **options):
    with dwindle.DrawerStore(path) as store:
        return store.top(now=NOW, **options)


def bench_store_open(race, path, small_path, index, tmp_path):
    """The store: opening

    Groups have about 1,000 drawers.
    """
    index.save(saved := tmp_path / "index")
    field = {
        OURS: partial(first_top, path, group=7),
        "dwindle, load": lambda: dwindle.DrawerIndex.load(saved).top(now=NOW, group=7),
        TENTH: partial(first_top, small_path, group=7),
    }
    race(f"store: open {count(ROWS)}, and top of a group", field, same_ids, unchecked=[TENTH])


def bench_store_all_groups(race, path, table):
    """The store: the first top of all groups

    The bare read fetches every row, and an index is then built from columns that are ready.
    """

    def read_and_build():
        with Bare(path) as bare:
            bare.run("SELECT * FROM drawers")
        index = dwindle.DrawerIndex()
        index.add(table)
        return index.top(now=NOW)

    field = {
        OURS: partial(first_top, path, group=dwindle.ALL),
        "a bare read, and an index": read_and_build,
    }
    race(f"store: open {count(ROWS)}, and top of all", field, same_ids)


MEMORY = """
import sys, dwindle
from harness import memory
dwindle.DrawerStore(":memory:").top()
before = memory.resident()
with dwindle.DrawerStore(sys.argv[1]) as store:
    for group in list(store.groups())[:100]:
        store.top(group=group)
    print(memory.resident() - before)
"""


def bench_store_top(race, path, index):
    """The store: a group's top

    The write is another connection's, to another group, and is not timed. Memory is that of a new
    process that has used 100 groups, above one with an empty store.
    """
    with dwindle.DrawerStore(path) as store, dwindle.DrawerStore(path) as other:
        field = {OURS: store, INDEX: index}
        field = {who: partial(held.top, 15, now=NOW, group=7) for who, held in field.items()}
        case = race("store: top 15 of a group, nothing written", field, same_ids)
        used = subprocess.check_output([sys.executable, "-c", MEMORY, path], cwd=data.BENCHES)
        case["bytes"][OURS] = float(used)
        print("    MB:", float(used) / 1e6)

        stranger, times = other.top(1, group=8).ids, {who: [] for who in field}
        for _ in range(500):
            for who, top in field.items():
                other.record_access(stranger, now=NOW)
                times[who].append(timed(top))
        race.record("store: the same, after a write", {who: median(times[who]) for who in times})


@pytest.mark.parametrize("write", ["record_access", "add"])
def bench_store_writes(race, path, tmp_path, write):
    """The store: single writes

    Bare `rusqlite` has a copy of the file, reads and writes the same rows, and waits for the disk
    where the store does.
    """
    rng, many = np.random.default_rng(2), 500_000
    ids = rng.integers(0, ROWS, many) if write == "record_access" else ROWS + 1 + np.arange(many)
    groups = rng.integers(1, max(ROWS // GROUP_SIZE, 2), many)
    rows = np.column_stack([groups, ids, np.full((many, 3), [500_000, NOW * 10**6, 0])])
    statements = {
        "record_access": f"""SELECT * FROM drawers WHERE id = ?2;
            UPDATE drawers SET last_accessed_at = ?4, access_count = access_count + 1,
            checksum = ?3 WHERE id = ?2; {NOTE}""",
        "add": f"{INSERT}; UPDATE state SET last_number = ?2; {NOTE}",
    }
    with dwindle.DrawerStore(path) as original:
        for name in ("ours.db", "bare.db"):
            original.backup(tmp_path / name)
    dwindle.DrawerStore(tmp_path / "bare.db").close()  # which turns on the write-ahead log
    with (
        dwindle.DrawerStore(tmp_path / "ours.db") as store,
        Bare(tmp_path / "bare.db", synced=write == "add") as bare,
    ):
        pairs = zip(ids.tolist(), groups.tolist(), strict=True)

        def add():
            id, group = next(pairs)
            store.add([{"id": id, "group": group, "importance": 0.5, "created_at": NOW}])

        ours = {"record_access": lambda: store.record_access(next(pairs)[0], now=NOW), "add": add}
        field = {OURS: ours[write], BARE: bare.repeating(statements[write], rows)}
        race(f"store: {write} of one drawer", field)


def bench_store_bulk(race, tmp_path):
    """The store: loading

    Bare `rusqlite` is given finished rows, in the table's own order.
    """
    table, paths = drawers(MILLION), (tmp_path / f"{number}.db" for number in itertools.count())
    columns = [table["group"], table["id"], table["importance"] * 1e6, table["created_at"]]
    rows = np.column_stack([c.astype(np.int64) for c in [*columns, table["access_count"]]])
    rows = rows[np.argsort(table["group"], kind="stable")]

    def bare():
        dwindle.DrawerStore(path := next(paths)).close()
        with Bare(path) as connection:
            connection.run(INSERT, rows)
        path.unlink()

    field = {OURS: lambda: made(next(paths), table).unlink(), BARE: bare}
    race(f"store: add of {count(MILLION)} drawers", field)


WRITER = """
import random, sys, time, dwindle
path, rows, writes = sys.argv[1], *map(int, sys.argv[2:])
with dwindle.DrawerStore(path) as store:
    store.record_access(0)
    longest = 0
    for _ in range(writes):
        start = time.perf_counter()
        store.record_access(random.randrange(rows))
        longest = max(longest, time.perf_counter() - start)
print(longest)
"""


def bench_store_stalls(race, path, small_path):
    """The store: the longest waits

    Four processes share 200,000 calls of `record_access` and two cores with a fifth, which asks for
    a group's top every millisecond.
    """

    def longest(path, rows):
        command = [sys.executable, "-c", WRITER, path, str(rows), str(MILLION // 20)]
        with dwindle.DrawerStore(path) as store:
            top = partial(store.top, group=7)
            top()  # which loads the group
            waits = []
            writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
            while any(writer.poll() is None for writer in writers) or not waits:
                waits.append(timed(top))
                time.sleep(0.001)
        return max(waits), max(float(writer.communicate()[0]) for writer in writers)

    stores = {OURS: (path, ROWS), TENTH: (small_path, ROWS // 10)}
    waits = race.once(lambda: {who: longest(*store) for who, store in stores.items()})
    for place, call in enumerate(["top", "record_access"]):
        race.record(f"store: the longest {call}", {who: waits[who][place] for who in waits})
