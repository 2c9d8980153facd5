"""Fuzzes the stores' files, and a log of format 1 past its checksums.

Each must be refused, or be sound. Damage to a file that has checksums must change no answer.
"""

import functools
import sqlite3
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

from dwindle import ALL, ConfidenceStore, Drawer, DrawerIndex, DrawerStore, FormatError, Schema
from support import FORMATS, samples
from support.index_model import state_of
from support.store_queries import answers, may_hide_a_key
from support.stores import BACKUPS, NEWEST, VERSION_1, VERSION_2, put

from .fuzz_index_files import INTEGERS, check_sound
from .harness import fuzz, read_options


def changed(rng, data, start=None):
    start = rng.randrange(len(data)) if start is None else start
    data, size = bytearray(data), rng.choice([1, 1, 4, 8])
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


@functools.cache
def sample(name):
    """Its bytes, and the places of those that are in use."""
    data = (FORMATS / name).read_bytes()
    return data, [place for place, byte in enumerate(data) if byte]


@functools.cache
def right_answers(kind, name, path):
    path.write_bytes(sample(name)[0])
    return answers(kind, path, dimensions_of(name))


def dimensions_of(name):
    return 3 if name == VERSION_2[DrawerStore] else samples.DIMENSIONS


def old_log(rng, path):
    path.write_bytes(sample(VERSION_1[DrawerStore])[0])
    change_an_entry(rng, path)
    with DrawerStore(path) as store:
        store.save(path.with_name("index"))
        index = DrawerIndex.load(path.with_name("index"))
        assert state_of(index) == state_of(store)
    check_sound(index)


def one_bit(rng, path):
    kind = rng.choice([DrawerStore, ConfidenceStore])
    name = rng.choice([VERSION_2, NEWEST, BACKUPS])[kind]
    right, (whole, used) = right_answers(kind, name, path), sample(name)
    data, place = bytearray(whole), rng.choice(used)
    data[place] ^= 1 << rng.randrange(8)
    path.write_bytes(data)
    found = answers(kind, path, dimensions_of(name))
    assert found.items() <= right.items() or may_hide_a_key(whole, place), (name, place)
    if len(found) < len(right):
        raise FormatError


def any_bytes(rng, path):
    """Reads, writes and a restore end in no error but the documented ones."""
    kind = rng.choice([DrawerStore, ConfidenceStore])
    name = rng.choice([VERSION_1, VERSION_2, NEWEST, BACKUPS])[kind]
    data, used = sample(name)
    for _ in range(rng.choice([1, 2, 4])):
        data = changed(rng, data, rng.choice(used))
    path.write_bytes(data)
    if rng.random() < 0.3:
        kind(":memory:").restore(path)
    if rng.random() < 0.1:
        kind(":memory:").backup(path)
    answers(kind, path, dimensions_of(name))
    if kind is DrawerStore:
        write_drawers(path, dimensions_of(name))
    with kind(path) as store:
        if kind is ConfidenceStore:
            put(store, "new")
            for key in filter(store.__contains__, store):
                assert 0 <= store.confirm(key, "new").score.value <= 1
        store.backup(path.with_name("backup"))


def write_drawers(path, dimensions):
    def embed(texts):
        return [vector[:dimensions] for vector in samples.embed(texts)]

    with DrawerStore(path, embed=embed if dimensions == samples.DIMENSIONS else None) as store:
        new = [Drawer("I live in Lima", group="ann", fact_key=key) for key in ("city", None, None)]
        store.add(new, skip="content")
        ids = [id for id in store if id in store]
        store.record_access(ids)
        store.update({"id": ids, "note": ids}, schema=Schema(rest="metadata"))
        store.update({"id": ids[:2], "group": ["bob"] * len(ids[:2])}, group=ALL)
        store.remove(ids[:1], earlier="remove")
        store.prune(keep=1, min_idle_days=0)
        store.remove_group("ann")


def check(path, rng):
    for old in path.parent.iterdir():
        old.unlink()
    case = rng.choice([old_log, one_bit, any_bytes])
    try:
        case(rng, path)
    except (FormatError, OSError):
        return f"{case.__name__}: refused"
    return f"{case.__name__}: sound"


if __name__ == "__main__":
    options = read_options(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        fuzz(options, functools.partial(check, Path(folder, "store.db")))
