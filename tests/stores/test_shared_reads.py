"""Nobody waits for a reader. Each test looks at the order of events, and not at their times."""

import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from dwindle import DrawerStore
from support.index_model import plain_table
from support.processes import PATIENCE

SIZE = 2000


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("shared") / "store.db"
    contents = [" ".join(f"w{row}x{word}" for word in range(100)) for row in range(SIZE)]
    vectors = np.random.default_rng(0).normal(size=(SIZE, 64))
    with DrawerStore(path) as store:
        store.add(plain_table(SIZE) | {"content": contents, "vector": vectors, "group": [1] * SIZE})
        store.add([{"id": -1, "created_at": "2026-01-01", "group": 2}])
    return path


def ends_within(path, long_read, short_read):
    """Whether the short read starts and ends while the long one has its snapshot."""
    with (
        DrawerStore(path) as store,
        closing(sqlite3.connect(path, timeout=0)) as observer,
        ThreadPoolExecutor(1) as pool,
    ):

        def is_being_read():
            # A reader of an earlier state keeps a new write from leaving the log.
            store.record_access(-1)
            return observer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

        short_read(store)
        reading = pool.submit(long_read, store)
        while not reading.done():
            if is_being_read() and is_being_read():
                assert len(short_read(store)) == 1
                return is_being_read()
    return False


@pytest.mark.parametrize(
    ("long_read", "short_read"),
    [
        (lambda store: store.recall("w1x1", group=1), lambda store: store.top(1, group=1)),
        (
            lambda store: store.recall(vector=np.ones(64), k=SIZE, diversity=0.5, group=1),
            lambda store: store.recall(vector=np.ones(64), k=1, group=1),
        ),
    ],
    ids=["top beside a first recall", "two recalls"],
)
def test_threads_read_one_group_side_by_side(path, long_read, short_read):
    # On a busy machine the long read may end before the short one gets a turn.
    assert any(ends_within(path, long_read, short_read) for _ in range(20))


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_other_threads_run_while_a_fork_waits_for_a_call(start, tmp_path):
    script = """
        import sqlite3, threading, time
        from support.index_model import plain_table
        store, observer = DrawerStore(path), sqlite3.connect(path, timeout=0)
        writer = threading.Thread(target=store.add, args=[plain_table(200_000)])
        turns = []

        def take_turns():
            while writer.is_alive():
                time.sleep(0.001)
                turns.append(None)

        # From here on, a thread runs only when another lets go of the GIL by itself.
        sys.setswitchinterval(1000)
        writer.start()
        threading.Thread(target=take_turns).start()
        try:
            while writer.is_alive():
                observer.executescript("BEGIN IMMEDIATE; ROLLBACK")
                time.sleep(0.001)
        except sqlite3.OperationalError:
            before = len(turns)
            if not os.fork():
                os._exit(len(store) != 200_000)
            print(len(turns) - before > 2, os.wait()[1])
    """
    assert start(script, tmp_path / "store.db").communicate(timeout=PATIENCE)[0] == "True 0\n"
