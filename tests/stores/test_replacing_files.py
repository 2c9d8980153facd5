"""`backup` and `save` destroy nothing, and every new file of a store is private."""

import os
import shutil
import sqlite3
import stat
import sys
from contextlib import closing

import pytest
from dwindle import ConfidenceConfig, ConfidenceStore, DecayConfig, DrawerIndex, DrawerStore
from support import FORMATS, each
from support.processes import PATIENCE
from support.stores import (
    VERSION_1,
    VERSION_2,
    both_stores,
    copy_with_log,
    drop,
    files_of,
    held,
    held_at,
    put,
    run_sql,
)

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def store(kind):
    with kind(":memory:") as store:
        put(store, "a", "b")
        yield store


def assert_kept(path, write):
    before = files_of(path)
    with pytest.raises(FileExistsError, match="give another path") as caught:
        write(path)
    assert path.name in str(caught.value)
    assert files_of(path) == before
    assert not list(path.parent.glob(".*"))


def assert_replaced(path, store):
    put(store, "newer")
    store.backup(path)
    assert list(files_of(path)) == [path.name]
    assert held_at(type(store), path) == ["a", "b", "newer"]


def closed_store(kind, path):
    with kind(path) as live:
        put(live, "live")


def backup_by_0_2(kind, path):
    """That release's backup was a plain `VACUUM INTO`."""
    sample = (FORMATS / VERSION_2[kind]).as_uri()
    with closing(sqlite3.connect(f"{sample}?immutable=1", uri=True)) as old:
        old.execute("VACUUM INTO ?", [str(path)])


def other_kind(kind):
    return ConfidenceStore if kind is DrawerStore else DrawerStore


OTHER_FILES = {
    "a closed store": closed_store,
    "a store with no rows": lambda kind, path: kind(path).close(),
    "a store of format 1": lambda kind, path: shutil.copy(FORMATS / VERSION_1[kind], path),
    "a store of format 2": lambda kind, path: shutil.copy(FORMATS / VERSION_2[kind], path),
    "the other store's backup": lambda kind, path: other_kind(kind)(":memory:").backup(path),
    "another database": lambda kind, path: run_sql(path, "CREATE TABLE backup (a)"),
    "text": lambda kind, path: path.write_text("id,created_at\n" * 99),
    "one byte": lambda kind, path: path.write_text("\n"),
}


@both_stores
@each("make", OTHER_FILES)
def test_no_other_file_is_replaced(kind, store, path, make):
    make(kind, path)
    for write in (store.backup, DrawerIndex().save, DrawerStore(":memory:").save):
        assert_kept(path, write)
    path.unlink()
    assert_replaced(path, store)


@both_stores
def test_a_backup_and_a_saved_index_do_not_replace_each_other(store, path):
    DrawerIndex().save(path)
    assert_kept(path, store.backup)
    path.unlink()
    store.backup(path)
    assert_kept(path, DrawerIndex().save)


@pytest.mark.parametrize("make", [DrawerIndex, lambda: DrawerStore(":memory:")])
def test_save_replaces_an_empty_file_or_a_saved_index(path, make):
    index = make()
    path.touch()
    for id in (1, 2):
        index.add([{"id": id, "created_at": "2026-01-01"}])
        index.save(path)
    assert list(DrawerIndex.load(path)) == [1, 2]


@both_stores
def test_backup_in_place_of_restore_keeps_the_live_store(kind, store, path):
    closed_store(kind, path)
    store.backup(monday := path.with_name("monday.db"))
    with kind(monday) as backup, pytest.raises(FileExistsError, match="call restore"):
        backup.backup(path)
    assert held_at(kind, path) == ["live"]


@both_stores
def test_a_backup_that_was_only_read_is_replaced_once_it_is_closed(kind, store, path):
    store.backup(path)
    with kind(path) as backup:
        assert held(backup) == ["a", "b"]
        backup.flush()
        assert_kept(path, store.backup)
    assert_replaced(path, store)


def count_an_access(store):
    (store.record_access if isinstance(store, DrawerStore) else store.get)("a")


def set_config(store):
    if isinstance(store, DrawerStore):
        store.set_decay(DecayConfig(7))
    else:
        store.set_config(ConfidenceConfig(7))


def edit(store):
    if isinstance(store, DrawerStore):
        store.update([{"id": "a", "content": "edited"}])
    else:
        store.edit("a", content="edited")


CHANGES = {
    "add": lambda store: put(store, "c"),
    "remove": lambda store: drop(store, "a"),
    "edit": edit,
    "access": count_an_access,
    "config": set_config,
}


@both_stores
@each("change", CHANGES)
def test_a_backup_that_was_changed_is_kept(kind, store, path, change):
    store.backup(path)
    with kind(path) as backup:
        change(backup)
        backup.backup(second := path.with_name("second.db"))
    assert_kept(path, store.backup)
    assert_replaced(second, store)


@both_stores
def test_a_backup_that_was_restored_into_is_kept(kind, store, path):
    store.backup(path)
    closed_store(kind, other := path.with_name("other.db"))
    with kind(path) as backup:
        backup.restore(other)
    assert_kept(path, store.backup)


@both_stores
@pytest.mark.parametrize("suffixes", [["-wal"], ["-wal", "-shm"]], ids=str)
def test_a_change_that_is_only_in_the_log_is_kept(kind, store, path, suffixes):
    store.backup(first := path.with_name("first.db"))
    with kind(first) as backup:
        put(backup, "c")
        copy_with_log(first, path, suffixes)
    assert_kept(path, store.backup)
    assert held_at(kind, path) == ["a", "b", "c"]


HOLDERS = {
    "a store": "held = KIND(path)",
    "a store, just after a fork": "held = KIND(path); os.fork() or os._exit(0); os.wait()",
    "a read-only store": "os.chmod(path, 0o400); held = KIND(path); os.chmod(path, 0o600)",
    "sqlite3": "KIND(path).close(); held = sqlite3.connect(path); held.execute('SELECT * FROM state')",
}


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's locks")
@both_stores
@each("hold", HOLDERS)
def test_a_backup_that_another_process_has_open_is_kept(start, kind, store, path, hold):
    store.backup(path)
    script = f"import sqlite3; KIND = {kind.__name__}; {hold}; print(); input(); held.close()"
    holder = start(script, path)
    assert holder.stdout.readline() == "\n"
    for write in (store.backup, DrawerIndex().save):
        assert_kept(path, write)
    holder.communicate("\n", PATIENCE)
    assert_replaced(path, store)


@both_stores
def test_a_backup_by_0_2_is_replaced_only_if_it_was_never_opened(kind, store, path):
    backup_by_0_2(kind, path)
    kind(":memory:").restore(path)
    assert_replaced(path, store)

    for open_it in (lambda: run_sql(path, "PRAGMA journal_mode = WAL"), lambda: kind(path).close()):
        path.unlink()
        backup_by_0_2(kind, path)
        open_it()
        assert_kept(path, store.backup)


@both_stores
@pytest.mark.parametrize("target", ["absent", "empty", "a backup"])
def test_an_old_log_beside_the_target_does_not_damage_the_copy(kind, store, path, target):
    with kind(old_path := path.with_name("old.db")) as old:
        put(old, *map(str, range(300)))
        if target == "a backup":
            store.backup(path)
        elif target == "empty":
            path.touch()
        for suffix in ("-wal", "-shm"):
            shutil.copy(f"{old_path}{suffix}", f"{path}{suffix}")
    assert_replaced(path, store)


@posix
@both_stores
def test_a_killed_backup_leaves_no_copy_that_outlives_the_next(
    start, kind, store, path, tmp_path_factory
):
    with kind(source := tmp_path_factory.mktemp("source") / "store.db") as large:
        put(large, *map(str, range(100)), text="secret " * 1000)
    script = f"""
        import resource, signal
        store = {kind.__name__}({str(source)!r})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        store.backup(path)
    """
    assert start(script, path).wait(PATIENCE) < 0
    [folder] = path.parent.iterdir()
    assert any(b"secret" in file.read_bytes() for file in folder.iterdir())
    assert mode_of(folder) == 0o700
    store.backup(path)
    assert list(path.parent.iterdir()) == [path]


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def modes_of(path):
    return [mode_of(f"{path}{suffix}") for suffix in ("", "-wal", "-shm")]


@pytest.fixture(params=[0, 0o022])
def any_umask(request):
    before = os.umask(request.param)
    yield
    os.umask(before)


@posix
@both_stores
@pytest.mark.parametrize("is_an_empty_file", [False, True])
@pytest.mark.usefixtures("any_umask")
def test_a_new_store_and_its_log_are_private(kind, path, is_an_empty_file):
    if is_an_empty_file:
        path.touch(0o666)
    with kind(path) as store:
        put(store, "a")
        assert modes_of(path) == [0o600] * 3


@posix
@both_stores
@pytest.mark.usefixtures("any_umask")
def test_an_existing_store_keeps_its_mode_and_every_backup_is_private(kind, path):
    shutil.copy(FORMATS / VERSION_1[kind], path)
    path.chmod(0o664)
    copy = path.with_name("copy.db")
    with kind(path) as store:
        put(store, "a")
        assert modes_of(path) == [0o664] * 3
        for _ in ("new", "replaced"):
            store.backup(copy)
            assert mode_of(copy) == 0o600
            copy.chmod(0o644)
