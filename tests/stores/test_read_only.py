"""A store that is read-only, or in a read-only folder, is read and is left as it was."""

import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from dwindle import ConfidenceConfig, ConfidenceStore, DrawerStore
from support import FORMATS
from support.processes import PATIENCE
from support.stores import (
    VERSION_1,
    VERSION_2,
    best_keys,
    both_stores,
    code_to_put,
    copy_with_log,
    drop,
    files_of,
    held,
    keys_at,
    put,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's permissions and locks")
NOBODY = 65534


@pytest.fixture
def path():
    """In a folder that any user can reach, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "store.db")


@contextmanager
def as_owner(folder):
    """Root ignores permissions, so it hands the folder to another user and acts as that one."""
    user = os.geteuid()
    if user == 0:
        held(DrawerStore(":memory:"))  # imports what that user may be unable to read
        held(ConfidenceStore())
        for path in [folder, *folder.iterdir()]:
            os.chown(path, NOBODY, -1)
        os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.fixture(params=["files", "folder", "both"])
def read_only(request, path):
    """Within it, nothing can be written. After it, all can."""

    def set_modes(of_files, of_folder):
        for file in path.parent.iterdir():
            file.chmod(0o600 if request.param == "folder" else of_files)
        path.parent.chmod(0o700 if request.param == "files" else of_folder)

    @contextmanager
    def read_only():
        with as_owner(path.parent):
            set_modes(0o400, 0o500)
            try:
                yield
            finally:
                set_modes(0o600, 0o700)

    return read_only


def assert_only_read(kind, path, read_only, keys):
    before = files_of(path)
    with read_only():
        with kind(path) as store, kind(":memory:") as copy:
            assert list(store) == keys
            for write in (lambda: put(store, "new"), lambda: drop(store, keys[0])):
                with pytest.raises(PermissionError, match="read-only"):
                    write()
            store.flush()
            copy.restore(path)
            assert (list(copy), best_keys(copy, 9)) == (keys, best_keys(store, 9))
        assert files_of(path) == before
    with as_owner(path.parent), kind(path) as store:
        put(store, "new")
        assert list(store) == [*keys, "new"]


@both_stores
@pytest.mark.parametrize("is_backup", [False, True])
def test_a_closed_store_or_a_backup(kind, path, read_only, is_backup):
    with kind(":memory:" if is_backup else path) as store:
        put(store, "a", "b")
        if is_backup:
            store.backup(path)
    assert_only_read(kind, path, read_only, ["a", "b"])


@both_stores
@pytest.mark.parametrize("suffixes", [["-wal"], ["-wal", "-shm"]], ids=str)
def test_writes_that_were_left_in_the_log(kind, path, tmp_path, read_only, suffixes):
    with kind(tmp_path / "live.db") as live:
        put(live, "a", "b")
        copy_with_log(tmp_path / "live.db", path, suffixes)
    assert_only_read(kind, path, read_only, ["a", "b"])


@both_stores
@pytest.mark.parametrize("samples", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_an_old_format_is_migrated_in_a_private_copy(kind, path, read_only, samples):
    shutil.copy(FORMATS / samples[kind], path)
    with kind(":memory:") as expected:
        expected.restore(path)
        keys = list(expected)
    assert_only_read(kind, path, read_only, keys)


@both_stores
@pytest.mark.parametrize("writer_is_first", [False, True])
def test_the_writes_of_another_process_are_seen(start, kind, path, read_only, writer_is_first):
    script = f"""
        store = None
        for key in map(str.strip, sys.stdin):
            store = store or {kind.__name__}(path)
            store.close() if key == "close" else {code_to_put(kind)}
            print()
    """
    writer = start(script, path)

    def tell(key):
        print(key, file=writer.stdin, flush=True)
        assert writer.stdout.readline() == "\n"

    with kind(path) as store:
        put(store, "first")
    keys = ["first"]
    if writer_is_first:
        tell("early")
        keys.append("early")
    with read_only():
        reader = kind(path)
        assert held(reader) == keys
    for key in "ab":
        tell(key)
        keys.append(key)
        with read_only():
            assert held(reader) == keys
    tell("close")
    with read_only():
        assert held(reader) == keys
        reader.close()
    writer.communicate(timeout=PATIENCE)
    with as_owner(path.parent), kind(path) as store:
        put(store, "last")


@both_stores
@pytest.mark.parametrize("samples", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_a_backup_of_it_is_a_store_that_can_be_written(kind, path, tmp_path, samples):
    shutil.copy(FORMATS / samples[kind], path)
    path.chmod(0o400)
    with kind(path) as store:
        store.backup(copy := tmp_path / "copy.db")
        with kind(copy) as backup:
            put(backup, "new")
        assert keys_at(kind, copy) == [*store, "new"]


def test_recall_and_get_need_no_write(path):
    with DrawerStore(path) as store:
        put(store, "a", text="green tea")
    with ConfidenceStore(other := path.with_name("records.db")) as records:
        put(records, "a")
    for file in (path, other):
        file.chmod(0o400)
    with DrawerStore(path) as store, ConfidenceStore(other, ConfidenceConfig(7)) as records:
        assert store.recall("tea", group="ann").ids == [records.get("a").key]
        assert store.prune() == []
    assert sorted(path.parent.iterdir()) == [other, path]


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="it acts as two users")
def test_another_users_reads_leave_no_log_that_blocks_the_owner(start, path):
    DrawerStore(path).close()
    path.parent.chmod(0o777)
    path.chmod(0o644)
    os.chown(path, NOBODY, -1)
    become = """
        import os, select, time
        with DrawerStore(":memory:") as store:  # imports what the user may be unable to read
            store.add(Drawer("x"))
        os.seteuid({})
    """
    read = """
        print()
        while not select.select([sys.stdin], [], [], 0)[0]:
            DrawerStore(path).close()
    """
    write = """
        for _ in range(200):
            with DrawerStore(path) as store:
                store.add(Drawer("x"))
            time.sleep(0.002)
    """
    reader = start(become.format(NOBODY - 1) + read, path)
    reader.stdout.readline()
    written = start(become.format(NOBODY) + write, path).wait(PATIENCE)
    reader.communicate("\n", timeout=PATIENCE)
    assert (written, reader.returncode, len(keys_at(DrawerStore, path))) == (0, 0, 200)
