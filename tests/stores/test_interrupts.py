"""Ctrl-C leaves no lock held, no snapshot open and no write half done."""

import sys

import pytest
from support.processes import PATIENCE
from support.stores import both_stores

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs timers and fork")

PRELUDE = """
        import signal, sqlite3, threading, time
        from support.stores import best_keys, held, put
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        def interruptions(call):
            # Later and later, until the call gets through.
            for stops in range(99):
                try:
                    signal.setitimer(signal.ITIMER_REAL, 2e-4 * 2**stops)
                    call()
                    signal.setitimer(signal.ITIMER_REAL, 0)
                    assert stops > 0
                    return
                except KeyboardInterrupt:
                    yield stops

        def assert_is_unlocked():
            # This needs the write lock, and that no reader is left.
            other = sqlite3.connect(path, timeout=0)
            assert other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
            other.close()
"""


@pytest.fixture
def run(start, tmp_path):
    def run(script):
        assert start(PRELUDE + script, tmp_path / "store.db").wait(PATIENCE) == 0

    return run


def test_during_a_large_update_that_is_being_refused(run):
    run("""
        import numpy as np
        from support.index_model import plain_table, state_of
        store = DrawerStore(path)
        store.add(plain_table(10_000))
        before, changes = state_of(store), {"id": np.arange(10_001), "importance": np.zeros(10_001)}

        def update():
            try:
                store.update(changes)
            except KeyError:
                return
            raise AssertionError("the last id is unknown")

        for _ in interruptions(update):
            assert_is_unlocked()
        assert state_of(store) == before
    """)


@both_stores
def test_during_a_large_ranking(run, kind):
    run(f"""
        store, other = {kind.__name__}(path), {kind.__name__}(path)
        put(store, *map(str, range(10_000)))
        for stops in interruptions(lambda: best_keys(store, 1000)):
            put(other, key := f"new {{stops}}")
            assert key in store
            assert_is_unlocked()
        assert len(held(store)) == len(other)
    """)


@both_stores
def test_during_a_backup_or_a_restore(run, kind):
    run(f"""
        source, store, copy = {kind.__name__}(":memory:"), {kind.__name__}(path), path + ".copy"
        put(source, *map(str, range(10_000)))
        put(store, "old")
        for _ in interruptions(lambda: source.backup(copy)):
            assert not [name for name in os.listdir(os.path.dirname(path)) if name[0] == "."]
        for _ in interruptions(lambda: store.restore(copy)):
            assert (len(store), "old" in store) in [(1, True), (10_000, False)]
            assert_is_unlocked()
        assert held(store) == held(source)
    """)


@both_stores
def test_while_waiting_for_another_writer(run, kind):
    run(f"""
        store, other = {kind.__name__}(path), sqlite3.connect(path)
        other.execute("BEGIN IMMEDIATE")
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            put(store, "stopped")
        except KeyboardInterrupt:
            other.rollback()
        put(store, "new")
        assert held(store) == ["new"]
    """)


@both_stores
def test_while_a_fork_waits_for_a_threads_write(run, kind):
    run(f"""
        store, parent = {kind.__name__}(path), os.getpid()
        batches = [[f"{{turn}}:{{n}}" for n in range(3000)] for turn in range(5)]
        writer = threading.Thread(target=lambda: [put(store, *keys) for keys in batches])
        writer.start()
        while writer.is_alive():
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-3)
                if not os.fork():
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(30)
                    os._exit(len(store) % 3000 != 0)
                time.sleep(0.01)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                if os.getpid() != parent:
                    os._exit(0)
            try:
                assert os.wait()[1] == 0
            except ChildProcessError:
                pass  # it was stopped before the fork
        assert len(held(store)) == 15_000
    """)
