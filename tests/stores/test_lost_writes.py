"""No write is acknowledged and then lost, whatever is done to a store's files while it is open."""

import os
import shutil
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from dwindle import DrawerIndex, FormatError
from support import each
from support.processes import PATIENCE
from support.stores import both_stores, code_to_put, files_of, held, held_at, put

pytestmark = [both_stores, pytest.mark.skipif(sys.platform != "linux", reason="Linux's locks")]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder" / "store.db"


@pytest.fixture
def visitor(start, kind, path):
    """Has another process open the store, add a key and close it."""
    script = f"""
        from support.stores import put
        for key in sys.stdin:
            with {kind.__name__}(path) as store:
                put(store, key.strip())
            print()
    """
    process = start(script, path)

    def visit(key):
        print(key, file=process.stdin, flush=True)
        assert process.stdout.readline() == "\n"

    return visit


def query(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


LOOKS = [
    lambda path: shutil.copy(path, path.parent.with_name("copy.db")),
    lambda path: shutil.copytree(path.parent, path.parent.with_name("copy"), dirs_exist_ok=True),
    query,
]


def test_copying_or_querying_it_between_calls(kind, path, visitor):
    keys = []
    with kind(path) as store:
        for turn, look in enumerate(LOOKS):
            look(path)
            keys += [f"{turn}{letter}" for letter in "abc"]
            visitor(keys[-3])
            put(store, keys[-2])
            visitor(keys[-1])
            assert held(store) == keys
    assert held_at(kind, path) == keys


def test_copying_or_querying_it_during_another_threads_writes(kind, path, visitor):
    done, keys = threading.Event(), []

    def look():
        while not done.is_set():
            for look in LOOKS:
                look(path)

    def write():
        for turn in range(15):
            put(store, *(batch := [f"{turn}:{n}" for n in range(200)]))
            keys.extend(batch)

    with kind(path) as store, ThreadPoolExecutor(2) as pool:
        looking, writing = pool.submit(look), pool.submit(write)
        try:
            while not writing.done():
                visitor(key := f"visit {len(keys)}")
                keys.append(key)
        finally:
            done.set()
        looking.result(), writing.result()
    assert sorted(held_at(kind, path)) == sorted(keys)
    query(path)


def test_sqlite3_may_have_it_open_first(kind, path, visitor):
    visitor("a")
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("SELECT * FROM state").fetchall()
        visitor("b")
        with kind(path) as store:
            put(store, "c")
        visitor("d")
    assert held_at(kind, path) == list("abcd")


def leave_a_write_in_the_log(start, kind, path, key):
    script = f"""
        store, key = {kind.__name__}(path), {key!r}
        {code_to_put(kind)}
        os._exit(0)
    """
    assert start(script, path).wait(PATIENCE) == 0


def open_read_only(kind, path):
    path.chmod(0o400)
    kind(path).close()
    path.chmod(0o600)


def refused_as_a_target(write):
    def use(kind, path):
        with pytest.raises(FileExistsError):
            write(kind)(path)

    return use


def refused_as_an_index(kind, path):
    with pytest.raises(FormatError):
        DrawerIndex.load(path)


USES = {
    "open": lambda kind, path: kind(path).close(),
    "open read-only": open_read_only,
    "restore": lambda kind, path: kind(":memory:").restore(path),
    "backup": refused_as_a_target(lambda kind: kind(":memory:").backup),
    "save": refused_as_a_target(lambda kind: DrawerIndex().save),
    "load": refused_as_an_index,
}


def posix_locks_on(path):
    """This process's, on the file and on its -shm file."""
    inodes = {os.stat(file).st_ino for file in (path, f"{path}-shm")}
    locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    own = [lock for lock in locks if lock[1] == "POSIX" and lock[4] == str(os.getpid())]
    return sorted(lock[5:] for lock in own if int(lock[5].rpartition(":")[2]) in inodes)


@each("use", USES)
def test_the_locks_of_sqlite3_in_this_process_are_not_dropped(kind, path, use):
    kind(path).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("SELECT * FROM state").fetchall()
        before = posix_locks_on(path)
        use(kind, path)
        assert posix_locks_on(path) == before != []


def test_a_killed_processs_write_outlives_sqlite3_in_this_process(start, kind, path):
    kind(path).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("SELECT * FROM state").fetchall()
        kind(path).close()
        leave_a_write_in_the_log(start, kind, path, "kept")
    assert held_at(kind, path) == ["kept"]


def test_descriptors_do_not_pile_up_beside_sqlite3(kind, path):
    def descriptors():
        links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
        return sum(link.startswith(str(path)) for link in links)

    def use_in_every_way():
        for use in USES.values():
            use(kind, path)
        return descriptors()

    kind(path).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("SELECT * FROM state").fetchall()
        counts = [use_in_every_way() for _ in range(12)]
    assert counts[-1] == counts[1]
    assert use_in_every_way() == 0


def test_a_file_with_a_second_name_takes_writes_through_only_one(kind, path):
    twin = path.with_name("twin.db")
    with kind(path) as store:
        put(store, "before")
        twin.hardlink_to(path)
        with pytest.raises(OSError, match="hard link"):
            kind(twin)
        put(store, "after")
    with pytest.raises(OSError, match="delete the other name"):
        kind(path)
    twin.unlink()
    assert held_at(kind, path) == ["before", "after"]


def test_a_second_name_is_not_read_without_the_writes_in_the_log(kind, path):
    twin = path.with_name("twin.db")
    with kind(path) as store, kind(":memory:") as target:
        put(store, "in the log")
        put(target, "kept")
        twin.hardlink_to(path)
        with pytest.raises(OSError, match="hard link"):
            target.restore(twin)
        twin.chmod(0o400)
        with pytest.raises(OSError, match="hard link"):
            kind(twin)
        assert held(target) == ["kept"]


def test_a_backup_with_a_second_name_is_restored(kind, path):
    with kind(":memory:") as store, kind(":memory:") as target:
        put(store, "a")
        store.backup(path)
        path.with_name("twin.db").hardlink_to(path)
        target.restore(path)
        assert held(target) == ["a"]


def test_a_symbolic_link_is_no_second_name(kind, path):
    (link := path.with_name("link.db")).symlink_to(path)
    with kind(link) as first, kind(path) as second:
        put(first, "a")
        put(second, "b")
    assert held_at(kind, link) == ["a", "b"]


def close_after_a_refusal(store):
    with pytest.raises(OSError, match="deleted, renamed or replaced"):
        put(store, "refused")
    store.close()


@each("delete", {"file": os.remove, "folder": lambda path: shutil.rmtree(path.parent)})
@pytest.mark.parametrize("has_successor", [False, True])
def test_a_deleted_file(kind, path, delete, has_successor):
    store = kind(path)
    put(store, "old")
    delete(path)
    path.parent.mkdir(exist_ok=True)
    if has_successor:
        successor = kind(path)
        put(successor, "new")
    close_after_a_refusal(store)
    assert path.exists() == has_successor
    assert held_at(kind, path) == ["new"] * has_successor


def test_a_deleted_log(kind, path):
    store = kind(path)
    put(store, "old")
    os.remove(f"{path}-wal")
    close_after_a_refusal(store)
    assert held_at(kind, path) == ["old"]


@pytest.mark.parametrize("what", ["file", "folder"])
@pytest.mark.parametrize("finish", [close_after_a_refusal, lambda store: store.close()])
def test_a_renamed_file_has_the_earlier_writes(kind, path, what, finish):
    store = kind(path)
    put(store, "old")
    if what == "file":
        moved = path.rename(path.with_name("moved.db"))
    else:
        moved = path.parent.rename(path.parent.with_name("moved")) / path.name
    finish(store)
    assert held_at(kind, moved) == ["old"]


@pytest.fixture
def backup(kind, path):
    with kind(":memory:") as source:
        put(source, "x", "y")
        source.backup(path.with_name("backup.db"))
    return path.with_name("backup.db")


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
@pytest.mark.parametrize("has_successor", [False, True])
def test_a_file_replaced_by_a_backup(kind, path, backup, replace, has_successor):
    store = kind(path)
    put(store, "old")
    assert held(store) == ["old"]
    replace(backup, path)
    if replace is shutil.copyfile:
        with pytest.raises(OSError, match="open the store again"):
            held(store)
    if has_successor:
        successor = kind(path)
        put(successor, "new")
    close_after_a_refusal(store)
    assert held_at(kind, path) == ["x", "y"] + ["new"] * has_successor


def test_a_file_replaced_by_another_store_never_gets_the_old_log(kind, path, backup):
    kind(backup).close()
    store = kind(path)
    put(store, "old")
    os.replace(backup, path)
    before = files_of(path)
    with pytest.raises(OSError, match="close that store"):
        kind(path)
    assert files_of(path) == before
    with pytest.raises(OSError, match="open the store again"):
        put(store, "refused")
    with kind(path) as successor:
        put(successor, "new")
        close_after_a_refusal(store)
        assert held_at(kind, path) == ["x", "y", "new"]


# A server in C runs the C library's fork handlers but not Python's. The system call runs neither.
FORKS = {
    "Python": "os.fork()",
    "C": "ctypes.PyDLL(None).fork()",
    "system call": "ctypes.PyDLL(None).syscall(CLONE, signal.SIGCHLD, 0, 0, 0, 0)",
}


@each("fork", FORKS)
def test_a_child_that_outlives_its_parent_keeps_its_writes(start, kind, path, fork):
    if (clone := {"x86_64": 56, "aarch64": 220}.get(os.uname().machine)) is None:
        pytest.skip("the number of the system call is not known here")
    script = f"""
        import ctypes, signal
        from support.stores import held, put
        CLONE, store = {clone}, {kind.__name__}(path)
        put(store, "parent")
        held(store)
        if {fork}:
            store.close()
            print("closed")
        else:
            signal.alarm({PATIENCE})
            for _ in range(2):
                put(store, input())
                print(*held(store))
        os._exit(0)
    """
    process = start(script, path)
    assert process.stdout.readline() == "closed\n"
    keys = ["parent"]
    for turn in "ab":
        with kind(path) as other:
            put(other, f"other-{turn}")
        keys += [f"other-{turn}", turn]
        print(turn, file=process.stdin, flush=True)
        assert process.stdout.readline().split() == keys
    assert process.stdout.read() == ""
    assert held_at(kind, path) == keys
