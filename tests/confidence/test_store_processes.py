"""The store with real processes on one file."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from dwindle import ConfidenceStore
from support.processes import PATIENCE, run_together


@pytest.fixture
def path(tmp_path):
    with ConfidenceStore(tmp_path / "store.db") as store:
        store.add("k", "import")
    return tmp_path / "store.db"


def stored(path):
    with ConfidenceStore(path) as store:
        return store.peek("k")


def test_four_processes_lose_no_confirmation(start, path):
    script = """
        with ConfidenceStore(path) as store:
            for _ in range(100):
                store.get("k")
                counted = store.confirm("k", str(os.getpid())).score.confirmation_count
                assert store.get("k").score.confirmation_count >= counted
                store.flush()
    """
    run_together(start, script, path)
    score = stored(path).score
    assert (score.confirmation_count, score.contributor_count) == (400, 4)


def test_four_processes_create_the_same_files_at_once(start, tmp_path):
    script = """
        for n in range(20):
            with ConfidenceStore(f"{path}/{n}.db") as store:
                store.add(str(os.getpid()), 0)
    """
    run_together(start, script, tmp_path)
    for n in range(20):
        with ConfidenceStore(tmp_path / f"{n}.db") as store:
            assert len(store) == 4


@pytest.mark.parametrize("lines", [1, 30, 300])
def test_a_killed_writer_loses_nothing_that_had_returned(start, path, lines):
    script = """
        store = ConfidenceStore(path)
        for n in range(1, 10**9):
            store.add(f"new {n}", 0)
            store.add(f"gone {n}", 0)
            del store[f"gone {n}"]
            store.challenge("k")
            store.confirm("k")
            store.get("k")
            print(n)
    """
    writer = start(script, path)
    output = [writer.stdout.readline() for _ in range(lines)]
    writer.kill()
    returned = int([*output, *writer.stdout][-1].strip() or lines)
    writer.wait(PATIENCE)
    with ConfidenceStore(path) as store:
        score = store.peek("k").score
        assert returned <= score.confirmation_count <= score.challenge_count <= returned + 1
        for n in range(1, returned + 1):
            assert (f"new {n}" in store, f"gone {n}" in store) == (True, False)
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_only_durable_calls_wait_for_a_sync(start, path):
    trace = path.with_name("trace")
    # Without -f, only the calling thread is traced, and not the one that writes accesses back.
    tracer = ["strace", "-o", trace, "-e", "trace=fsync,fdatasync,chdir"]
    if not shutil.which("strace") or subprocess.run([*tracer, "true"], check=False).returncode:
        pytest.skip("strace is absent or may not trace here")
    script = """
        store = ConfidenceStore(path)
        for step in (
            lambda: [store.get("k") for _ in range(3000)],
            lambda: store.add("new", 0),
            lambda: store.confirm("k"),
            lambda: store.challenge("k"),
            lambda: store.__delitem__("new"),
            lambda: [store.peek("k") for _ in range(10)],
        ):
            os.chdir(".")  # marks the trace
            step()
        os.chdir(".")
    """
    assert start(script, path, tracer).wait(PATIENCE) == 0
    steps = trace.read_text().split('chdir(".")')[1:-1]
    assert ["sync(" in step for step in steps] == [False, True, True, True, True, False]


def test_a_hook_imports_no_numpy(run_python, path):
    script = f"""
        import sys
        from dwindle import ConfidenceStore
        with ConfidenceStore({str(path)!r}) as store:
            for now in (None, "2030-01-01T09:00Z", 1.9e9):
                store.peek("k", now=now), store.get("k", now=now), store.confirm("k", "a", now=now)
        print("numpy" in sys.modules)
    """
    assert run_python(script).stdout == "False\n"


def test_get_does_not_wait_for_another_writer(path):
    with ConfidenceStore(path) as store, closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        accessed = store.get("k").last_accessed_at
        writer.rollback()
    assert stored(path).last_accessed_at == accessed


def test_write_backs_reach_the_file_unasked(start, path):
    script = """
        store, watcher = ConfidenceStore(path), ConfidenceStore(path)
        for now in ("2030-01-01", "2031-01-01"):
            accessed = store.get("k", now=now).last_accessed_at
            while watcher.peek("k").last_accessed_at != accessed:
                pass
        store.get("k", now="2032-01-01")
    """
    assert start(script, path).wait(PATIENCE) == 0
    assert stored(path).last_accessed_at.year == 2032


def test_exit_waits_its_turn_to_write_back(start, path):
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        hook = start('ConfidenceStore(path).get("k", now="2032-01-01")', path)
        with pytest.raises(subprocess.TimeoutExpired):
            hook.wait(2)
        writer.rollback()
    assert hook.wait(PATIENCE) == 0
    assert stored(path).last_accessed_at.year == 2032


def test_a_daemon_that_keeps_reading_does_not_hold_up_exit(start, path):
    script = """
        import threading
        store = ConfidenceStore(path)
        store.get("k")
        def serve():
            while True:
                store.get("k")
        threading.Thread(target=serve, daemon=True).start()
    """
    assert start(script, path).wait(PATIENCE) == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
def test_a_forked_child_keeps_its_writes_when_the_parent_closes(start, path):
    script = """
        parent = ConfidenceStore(path)
        parent.confirm("k")
        parent.get("k")
        opened, closed = os.pipe(), os.pipe()
        if not os.fork():
            child = ConfidenceStore(path)
            child.confirm("k")
            os.write(opened[1], b".")
            os.read(closed[0], 1)
            child.confirm("k")
            os._exit(0)
        os.close(opened[1])
        os.read(opened[0], 1)
        parent.confirm("k")
        parent.close()
        os.write(closed[1], b".")
        sys.exit(os.wait()[1] != 0)
    """
    assert start(script, path).wait(PATIENCE) == 0
    assert stored(path).score.confirmation_count == 4
