"""Both stores as text under keys, for the promises that they share. Also files of format 1."""

import shutil
import sqlite3
import struct
import zlib
from contextlib import closing

import numpy as np
import pytest
from dwindle import ALL, ConfidenceStore, DrawerStore

from support import FORMATS

both_stores = pytest.mark.parametrize("kind", [DrawerStore, ConfidenceStore])
VERSION_1 = {DrawerStore: "drawer_store_v1.sqlite", ConfidenceStore: "store_v1.sqlite"}
VERSION_2 = {DrawerStore: "drawer_store_v2.sqlite", ConfidenceStore: "store_v2.sqlite"}
NEWEST = {DrawerStore: "drawer_store_v3.sqlite", ConfidenceStore: "store_v2.sqlite"}
BACKUPS = {DrawerStore: "drawer_backup_v3.sqlite", ConfidenceStore: "backup_v2.sqlite"}


def put(store, *keys, text="text"):
    """Adds them in one write."""
    size = len(keys)
    if isinstance(store, DrawerStore):
        columns = {"id": keys, "created_at": [1.7e9] * size, "group": ["ann"] * size}
        store.add(columns | {"content": [text] * size})
    else:
        store.add_many({"key": keys, "source": [0] * size, "content": [text] * size}, now=1.7e9)


def drop(store, key):
    if isinstance(store, DrawerStore):
        assert store.remove(key) == 1
    else:
        del store[key]


def best_keys(store, k):
    if isinstance(store, DrawerStore):
        return store.top(k, group=ALL).ids
    return [record.key for record in store.top(k)]


def held(store):
    """The keys, oldest first. A ranking, which may come from memory, must have the same."""
    keys, ranked = list(store), best_keys(store, 10**9)
    assert (len(store), sorted(ranked)) == (len(keys), sorted(keys))
    return keys


def held_at(kind, path):
    with kind(path) as store:
        return held(store)


def files_of(path):
    """The bytes of a store's file and of its log. The -shm file is scratch memory."""
    files = path.parent.glob(f"{path.name}*")
    return {file.name: file.name.endswith("-shm") or file.read_bytes() for file in files}


def is_in_files(path, secret):
    return any(secret in file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def add_to_version_1(kind, connection, keys):
    """Writes as a release of that format does."""
    if kind is ConfidenceStore:
        insert = "INSERT INTO records (key, source, created_at, value, contributor_count, content) "
        connection.executemany(insert + "VALUES (?, 0, 0, 0.8, 0, '')", zip(keys))
        return
    arrays = {
        "id.text": "".join(keys).encode(),
        "id.ends": np.cumsum([len(key.encode()) for key in keys], dtype="<u8").tobytes(),
        "created_at": bytes(8 * len(keys)),
    }
    data = b"a" + bytes(8)
    for name, values in arrays.items():
        data += bytes([len(name)]) + name.encode() + struct.pack("<Q", len(values)) + values
    [(version,)] = connection.execute("SELECT max(version) + 1 FROM log")
    entry = (version, zlib.crc32(data, 8 * version), data)
    connection.execute("INSERT INTO log VALUES (?, 0, 0, 0, ?, ?)", entry)


def write_version_1(kind, path, keys):
    """The sample of format 1, which has two keys of its own, with more."""
    shutil.copy(FORMATS / VERSION_1[kind], path)
    with closing(sqlite3.connect(path)) as connection, connection:
        add_to_version_1(kind, connection, keys)
