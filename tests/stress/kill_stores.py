"""Kills a process at a random moment of its writes, a migration, a backup or a restore.

Or fills its disk at a random size.
"""

import itertools
import os
import resource
import shutil
import signal
import sqlite3
import tempfile
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path

from dwindle import ALL, ConfidenceStore, DrawerStore
from support import samples
from support.index_model import state_of
from support.old_formats import write_version_1, write_version_2
from support.stores import drop, held, held_at, is_in_files, keys_at, put

from .harness import fuzz, read_options

KEYS = [f"key {number}" for number in range(3000)]


def killed(work, seconds):
    """Runs `work(report)` in a child for at most so long. Returns the numbers that it reported."""
    heard, said = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(said, b"\n")
            work(lambda number: os.write(said, b"%d\n" % number))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(said)
    with open(heard) as lines:
        lines.readline()
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] in (0, signal.SIGKILL), "the child failed"
        return list(map(int, lines))


def with_a_full_disk(work, size):
    """Runs `work` in a child that can write no file past this size."""
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
            with suppress(OSError):
                work()
            os._exit(0)
        except BaseException:
            resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
            traceback.print_exc()
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0, "the child failed"


def at_random(rng, prepare, work):
    """Fills the disk under `work`, or times it once and then kills it at some point of that time."""
    if rng.random() < 0.3:
        prepare()
        return with_a_full_disk(work, int(2 ** rng.uniform(12, 22)))
    prepare()
    start = time.monotonic()
    work()
    seconds = time.monotonic() - start
    prepare()
    killed(lambda report: work(), rng.uniform(0, 1.2 * seconds))


def remove_store(path):
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()


def in_writes(rng, kind, path):
    def batch(turn):
        return [f"{turn}:{number}" for number in range(40)]

    def work(report):
        store = kind(path)
        for turn in itertools.count():
            put(store, *batch(turn), f"secret {turn}", text="x" * 500)
            report(turn)
            drop(store, f"secret {turn}")
            if turn % 3 == 0:
                store.flush()

    has_survivor = rng.random() < 0.5
    with kind(path if has_survivor else ":memory:") as survivor:
        turns = len(killed(work, rng.uniform(0, 0.08)))
        keys = held(survivor) if has_survivor else held_at(kind, path)
    kept = [key for key in keys if "secret" not in key]
    assert len(kept) in (40 * turns, 40 * turns + 40)
    assert kept == [key for turn in range(len(kept) // 40) for key in batch(turn)]
    assert len(keys) <= len(kept) + 1
    assert is_in_files(path, b"secret") == (len(keys) > len(kept))
    return "some" if turns else "none"


def in_a_migration(rng, kind, path):
    old_version = rng.choice([1, 2]) if kind is DrawerStore else 1

    def prepare():
        remove_store(path)
        if old_version == 1:
            write_version_1(kind, path, KEYS)
        else:
            write_version_2(path, KEYS)
        with closing(sqlite3.connect(path)) as old:
            old.executescript("""
                PRAGMA secure_delete = OFF;
                CREATE TABLE gone AS SELECT replace(hex(zeroblob(200000)), '00', 'secret');
                DROP TABLE gone
            """)

    at_random(rng, prepare, lambda: kind(path).close())
    shutil.copytree(path.parent, seen := path.parent / "seen")
    with closing(sqlite3.connect(seen / path.name)) as connection:
        [(version,)] = connection.execute("PRAGMA user_version")
    assert keys_at(kind, path)[2 if old_version == 1 else 5 :] == KEYS
    assert not is_in_files(path, b"secret")
    return "old" if version == old_version else "new"


def in_a_copy(rng, kind, path, call):
    source, old = kind(":memory:"), kind(":memory:")
    put(source, *KEYS)
    put(old, "old")
    source.backup(backup := path.with_name("backup"))

    def prepare():
        remove_store(path)
        old.backup(path)

    at_random(rng, prepare, lambda: call(source, backup))
    keys = held_at(kind, path)
    assert keys in (["old"], KEYS)
    old.backup(backup)
    assert not list(path.parent.glob(".*")), "an unfinished copy outlived the next backup"
    return "old" if keys == ["old"] else "new"


def in_a_backup(rng, kind, path):
    return in_a_copy(rng, kind, path, lambda source, _: source.backup(path))


def in_a_restore(rng, kind, path):
    return in_a_copy(rng, kind, path, lambda _, backup: kind(path).restore(backup))


def in_changes_to_facts(rng, kind, path):
    """Each of these writes changes a drawer's row, text and vector, and its group's sum."""
    size = 400
    rows = {"id": range(size), "created_at": [1.7e9 + id for id in range(size)]}
    rows |= {"group": ["ann"] * size, "fact_key": [f"fact {id // 4}" for id in range(size)]}
    rows |= {"content": [f"tea {id}" for id in range(size)], "expires_at": [None, 1.71e9] * 200}
    ids = list(range(3, size, 8))
    writes = [
        lambda store: store.update({"id": ids, "content": ["coffee"] * len(ids)}),
        lambda store: store.prune(),
        lambda store: store.update({"id": ids, "group": ["bob"] * len(ids)}, group=ALL),
        lambda store: store.remove(list(range(6, size, 8)), earlier="remove"),
        lambda store: store.remove_group("bob"),
    ]

    def state(store):
        found = store.recall("tea", size, now=1.7e9 + size, group=ALL)
        return state_of(store), list(found)

    def prepare():
        remove_store(path)
        with kind(path, embed=samples.embed) as store:
            store.add(rows)

    def work():
        store = kind(path, embed=samples.embed)
        for write in writes:
            write(store)

    with kind(":memory:", embed=samples.embed) as store:
        states = [(write(store), state(store))[1] for write in [lambda new: new.add(rows), *writes]]
    at_random(rng, prepare, work)
    with kind(path, embed=samples.embed) as store:
        return f"after {states.index(state(store))}"


SHARED_CASES = [in_writes, in_a_migration, in_a_backup, in_a_restore]
CASES = itertools.cycle(
    [
        *itertools.product(SHARED_CASES, [DrawerStore, ConfidenceStore]),
        (in_changes_to_facts, DrawerStore),
    ]
)


def check(rng):
    case, kind = next(CASES)
    with tempfile.TemporaryDirectory() as folder:
        outcome = case(rng, kind, path := Path(folder, "store.db"))
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return f"{case.__name__}: {outcome}"


if __name__ == "__main__":
    fuzz(read_options(__doc__), check, spare_bytes=2**31)
