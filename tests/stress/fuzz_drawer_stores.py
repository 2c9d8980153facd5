"""Fuzzes a store's file, and its log past the checksums. Each must be refused or be sound."""

import functools
import sqlite3
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
from dwindle import DrawerIndex, DrawerStore, FormatError
from support import FORMATS
from support.index_model import as_table, random_rows, state_of

from .fuzz_index_files import INTEGERS, check_sound
from .harness import fuzz, read_options


def sound_files(path):
    rng = np.random.default_rng(0)
    with DrawerStore(path) as store:
        for ids in (list("abcé"), list("bcdefg")):
            store.add(as_table(random_rows(rng, ids, [1, 2])), replace=True)
            store.update(as_table(random_rows(rng, ids[:2], [3], ["group", "expires_at"])))
            store.record_access(ids)
            store.remove(ids[1])
    return [path.read_bytes(), (FORMATS / "drawer_store_v1.sqlite").read_bytes()]


def changed(rng, data):
    data, start, size = bytearray(data), rng.randrange(len(data)), rng.choice([1, 1, 4, 8])
    number = (rng.choice(INTEGERS) % 2**64).to_bytes(8, "little")[:size]
    data[start : start + size] = rng.choice([number, rng.randbytes(size)])
    return bytes(data)


def change_an_entry(rng, path):
    with closing(sqlite3.connect(path)) as connection, connection:
        rows = connection.execute("SELECT version, kind, data FROM log").fetchall()
        version, kind, data = rng.choice(rows)
        data = rng.choice([changed(rng, data)] * 6 + [data[:-1], rng.choice(rows)[2]])
        update = "UPDATE log SET data = ?, checksum = ? WHERE version = ?"
        connection.execute(update, (data, zlib.crc32(data, 8 * version + 2 * kind), version))


def check(files, path, rng):
    for old in path.parent.iterdir():
        old.unlink()
    data = rng.choice(files)
    if rng.random() < 0.3:
        path.write_bytes(functools.reduce(lambda data, _: changed(rng, data), range(4), data))
    else:
        path.write_bytes(data)
        change_an_entry(rng, path)
    try:
        with DrawerStore(path) as store:
            store.save(path.with_name("index"))
            index = DrawerIndex.load(path.with_name("index"))
            assert state_of(index) == state_of(store)
    except (FormatError, OSError):
        return "refused"
    check_sound(index)
    return "opened and sound"


if __name__ == "__main__":
    options = read_options(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "drawers.db")
        fuzz(options, functools.partial(check, sound_files(path), path))
