"""Kills a process at a random moment of its writes, a migration, a backup or a restore."""

import itertools
import os
import shutil
import signal
import sqlite3
import tempfile
import time
import traceback
from contextlib import closing
from pathlib import Path

from dwindle import ConfidenceStore, DrawerStore
from support.stores import drop, held, held_at, is_in_files, put, write_version_1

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


def at_random(rng, prepare, work):
    """Times `work` once, then prepares again and kills it at some point of that time."""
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
    def prepare():
        remove_store(path)
        write_version_1(kind, path, KEYS)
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
    assert held_at(kind, path)[2:] == KEYS
    assert not is_in_files(path, b"secret")
    return "old" if version == 1 else "new"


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
    return "old" if keys == ["old"] else "new"


def in_a_backup(rng, kind, path):
    return in_a_copy(rng, kind, path, lambda source, _: source.backup(path))


def in_a_restore(rng, kind, path):
    return in_a_copy(rng, kind, path, lambda _, backup: kind(path).restore(backup))


CASES = itertools.cycle(
    itertools.product(
        [in_writes, in_a_migration, in_a_backup, in_a_restore], [DrawerStore, ConfidenceStore]
    )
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
