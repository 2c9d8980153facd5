"""Both stores as text under keys, for the promises that they share."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from dwindle import ALL, ConfidenceStore, DrawerStore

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


def code_to_put(kind):
    """Adds `key` to `store`, in a script that need not take the time to import this module."""
    return "store.add(Drawer(id=key, group='ann'))" if kind is DrawerStore else "store.add(key, 0)"


def copy_with_log(source, path, suffixes=("-wal", "-shm")):
    """Copies an open store's files, which are then as a killed process would leave them."""
    for suffix in ("", *suffixes):
        shutil.copy(f"{source}{suffix}", f"{path}{suffix}")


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


def keys_at(kind, path):
    """For a store that ranks only some of its keys, as one with superseded facts does."""
    with kind(path) as store:
        return list(store)


def files_of(path):
    """The bytes of a store's file and of its log. The -shm file is scratch memory."""
    files = path.parent.glob(f"{path.name}*")
    return {file.name: file.name.endswith("-shm") or file.read_bytes() for file in files}


def is_in_files(path, secret):
    return any(secret in file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
