"""`backup` and `restore`, and the paths that a store takes."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from dwindle import ConfidenceStore, DecayConfig, Drawer, DrawerStore, FormatError
from support import refused
from support.index_model import filled, plain_table, state_of
from support.processes import PATIENCE
from support.stores import best_keys, both_stores, drop, files_of, held, held_at, put, run_sql

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy.db"


@pytest.fixture
def store(kind, path):
    with kind(path) as store:
        put(store, "a", "b")
        yield store


@both_stores
def test_a_backup_is_one_file_that_is_a_store(kind, store, copy):
    copy.touch()
    store.backup(copy)
    put(store, "later")
    assert list(files_of(copy)) == [copy.name]
    with kind(copy) as backup:
        put(backup, "c")
        assert held(backup) == ["a", "b", "c"]


@both_stores
def test_to_memory_and_back(kind, store, copy):
    store.backup(copy)
    with kind(":memory:") as memory:
        memory.restore(copy)
        put(memory, "c")
        memory.backup(copy)
    store.restore(copy)
    assert held(store) == ["a", "b", "c"]


@both_stores
def test_a_backup_has_whole_writes_while_others_go_on(kind, store, path, copy):
    done, written = threading.Event(), []

    def write():
        with kind(path) as other:
            while not done.is_set():
                put(other, *(keys := [f"{len(written)}:{n}" for n in range(50)]))
                written.extend(keys)

    with ThreadPoolExecutor(1) as pool:
        writer, sizes = pool.submit(write), set()
        try:
            while len(sizes) < 5 and not writer.done():
                least = len(written)
                store.backup(copy)
                keys = held_at(kind, copy)[2:]
                assert (len(keys) % 50, keys[:least]) == (0, written[:least])
                sizes.add(len(keys))
        finally:
            done.set()
        writer.result()


@posix
@both_stores
def test_a_stores_own_files_are_refused_by_any_name(store, path):
    path.with_name("link").symlink_to(path)
    path.with_name("twin").hardlink_to(path)
    for name in ("store.db", "store.db-wal", "store.db-shm", "link", "twin"):
        with refused("path", match="own file"):
            store.restore(path.with_name(name))
        with pytest.raises(FileExistsError, match="store that is open"):
            store.backup(path.with_name(name))
    assert held(store) == ["a", "b"]


@both_stores
def test_a_restore_reaches_a_running_worker(start, kind, store, path, copy):
    with kind(":memory:") as source:
        put(source, "x", "y", "z")
        source.backup(copy)
    script = f"""
        from support.stores import held, put
        with {kind.__name__}(path) as store:
            print(*held(store))
            input()
            print(*held(store))
            put(store, "a")
    """
    worker = start(script, path)
    assert worker.stdout.readline() == "a b\n"
    store.restore(copy)
    assert worker.communicate("\n", PATIENCE)[0] == "x y z\n"
    assert held(store) == ["x", "y", "z", "a"]


def test_after_a_restore_no_group_is_taken_for_another(path, copy):
    def drawers(*groups):
        return [Drawer(f"of {group}", id=group, group=group, vector=[1]) for group in groups]

    with DrawerStore(":memory:", decay := DecayConfig(7)) as source:
        source.add(drawers("bob", "ann"))
        source.backup(copy)
    with DrawerStore(path) as store, DrawerStore(path) as worker:
        store.add(drawers("ann", "bob", "cy"))
        for _ in ("before", "after"):
            for group in ("ann", "bob"):
                found = worker.recall("of", vector=[1], group=group)
                assert [drawer.content for drawer in found.drawers] == [f"of {group}"]
            store.restore(copy)
        assert (worker.decay, worker.top(group="cy").ids) == (decay, [])


@both_stores
@pytest.mark.parametrize("state", ["backup", "closed store", "open store"])
def test_a_restore_never_changes_its_source(kind, store, copy, state):
    store.backup(copy)
    source = None if state == "backup" else kind(copy)
    if source is not None:
        drop(source, "a")
        put(source, "a")
        if state == "closed store":
            source.close()
    before = files_of(copy)
    put(store, "later")
    store.restore(copy)
    assert held(store) == (["a", "b"] if source is None else ["b", "a"])
    assert files_of(copy) == before


@both_stores
@pytest.mark.parametrize("fault", ["changed", "row lost", "cut", "empty", "other kind", "newer"])
def test_a_bad_backup_is_named_and_changes_nothing(kind, store, copy, fault):
    store.backup(copy)
    table = "texts" if kind is DrawerStore else "notes"
    last_row = f"rowid = (SELECT max(rowid) FROM {table})"
    other = ConfidenceStore if kind is DrawerStore else DrawerStore
    {
        "changed": lambda: run_sql(copy, f"UPDATE {table} SET content = 'x' WHERE {last_row}"),
        "row lost": lambda: run_sql(copy, f"DELETE FROM {table} WHERE {last_row}"),
        "cut": lambda: copy.write_bytes(copy.read_bytes()[:-5000]),
        "empty": lambda: copy.write_bytes(b""),
        "other kind": lambda: (copy.unlink(), other(":memory:").backup(copy)),
        "newer": lambda: run_sql(copy, "PRAGMA user_version = 4"),
    }[fault]()
    put(store, "c")
    with pytest.raises(FormatError, match=copy.name):
        store.restore(copy)
    assert held(store) == ["a", "b", "c"]


@both_stores
def test_a_restore_mends_a_damaged_row(kind, store, path, copy):
    store.backup(copy)
    run_sql(path, f"UPDATE {'drawers' if kind is DrawerStore else 'scores'} SET created_at = 1")
    with pytest.raises(FormatError, match="restore it from a backup"):
        best_keys(store, 1)
    store.restore(copy)
    assert held(store) == ["a", "b"]


def test_a_saved_index_is_restored_and_not_opened(path, copy):
    index = filled(plain_table(50) | {"group": [None, 1] * 25}, DecayConfig(7))
    index.save(copy)
    with pytest.raises(FormatError, match=r"saved index.*restore"):
        DrawerStore(copy)
    with DrawerStore(path) as store:
        put(store, "of another kind")
        store.restore(copy)
        assert state_of(store) == state_of(index)


@both_stores
def test_a_missing_folder_or_backup_is_named(kind, store, tmp_path):
    for call in (kind, store.backup, store.restore):
        with pytest.raises(FileNotFoundError, match="absent"):
            call(tmp_path / "absent" / "store.db")
    with pytest.raises(FileNotFoundError, match="monday"):
        store.restore(tmp_path / "monday")
    assert not (tmp_path / "monday").exists()


@both_stores
@pytest.mark.parametrize("name", ["file:a?mode=ro#%41'", "記憶", "\udcff"])
def test_home_is_expanded_and_any_name_will_do(kind, tmp_path, monkeypatch, name):
    if sys.platform != "linux" and name != "記憶":
        pytest.skip("only Linux allows any bytes in a name")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / name).mkdir()
    with kind(f"~/{name}/{name}") as store:
        put(store, "a")
        store.backup(f"~/{name}/copy")
        put(store, "b")
        store.restore(f"~/{name}/copy")
    assert held_at(kind, tmp_path / name / name) == ["a"]


@posix
@both_stores
def test_a_full_disk_changes_nothing(start, kind, store, path, copy):
    put(store, *map(str, range(100)), text="x" * 5000)
    store.backup(copy)
    store.restore(copy)
    store.flush()
    script = f"""
        import resource
        from support.stores import held, put
        store, copy = {kind.__name__}(path), {str(copy)!r}
        put(store, "before")
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        for write in (
            lambda: put(store, "large", text="x" * 300_000),
            lambda: store.restore(copy),
            lambda: store.backup(copy),
        ):
            try:
                write()
            except OSError as error:
                print("store.db" in str(error), "copy.db" in str(error), len(held(store)))
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        put(store, "after")
    """
    before = files_of(copy)
    lines = start(script, path).communicate(timeout=PATIENCE)[0].splitlines()
    assert lines == ["True False 103", "True False 103", "False True 103"]
    assert held(store)[-3:] == ["99", "before", "after"]
    assert files_of(copy) == before
    assert not list(path.parent.glob(".*"))
