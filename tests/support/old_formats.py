"""Writers of the stores' earlier formats, made from docs/formats.md alone."""

import shutil
import sqlite3
import struct
import uuid
import zlib
from contextlib import closing, contextmanager

import numpy as np
from dwindle import ConfidenceStore, DrawerStore
from xxhash import xxh3_64_intdigest as xxh3

from support import FORMATS
from support.index_format import dtype_of
from support.index_model import TIMES
from support.stores import VERSION_1, VERSION_2

CHANGE, CONFIG, SNAPSHOT_CONFIG, SNAPSHOT_DRAWERS = range(4)
NO_TIME, NO_LABEL = -(2**63), 2**32 - 1


@contextmanager
def copy_of(sample, path):
    """A transaction on a new copy of a sample."""
    shutil.copy(FORMATS / sample, path)
    with closing(sqlite3.connect(path)) as connection, connection:
        yield connection


def _key_arrays(name, keys):
    if not keys or isinstance(keys[0], int):
        return {name: keys} if keys else {}
    if name == "id" and all(len(key) == 36 and key.count("-") == 4 for key in keys):
        return {"id.uuid": np.frombuffer(b"".join(uuid.UUID(key).bytes for key in keys), "u1")}
    texts = [key.encode() for key in keys]
    text = np.frombuffer(b"".join(texts), "u1")
    return {f"{name}.text": text, f"{name}.ends": np.cumsum(list(map(len, texts)))}


def change(letter, columns, at=0):
    """The bytes of a change to a log. `columns` are lists, with times in microseconds."""
    arrays = {}
    for field, cells in columns.items():
        if field == "id":
            arrays |= _key_arrays(field, cells)
        elif field in ("group", "domain"):
            names = [name for name in dict.fromkeys(cells) if name is not None]
            codes = {name: code for code, name in enumerate(names)} | {None: NO_LABEL}
            arrays |= _key_arrays(f"{field}s", names) | {field: [codes[cell] for cell in cells]}
        elif field in TIMES:
            arrays[field] = [NO_TIME if cell is None else cell for cell in cells]
        else:
            arrays[field] = cells
    parts = [letter, struct.pack("<q", at)]
    for name, values in arrays.items():
        data = np.asarray(values, dtype_of(name)).tobytes()
        parts += [bytes([len(name)]), name.encode(), struct.pack("<Q", len(data)), data]
    return b"".join(parts)


def append_to_log(connection, kind, data, row_bytes=2**24):
    for start in range(0, len(data), row_bytes):
        piece, continued = data[start : start + row_bytes], start + row_bytes < len(data)
        [(version,)] = connection.execute("SELECT max(version) + 1 FROM log")
        checksum = zlib.crc32(piece, 8 * version + 2 * kind + continued)
        entry = (version, kind, continued, checksum, piece)
        connection.execute("INSERT INTO log VALUES (?, ?, ?, 0, ?, ?)", entry)


def add_to_version_1(kind, connection, keys):
    if kind is ConfidenceStore:
        insert = "INSERT INTO records (key, source, created_at, value, contributor_count, content) "
        connection.executemany(insert + "VALUES (?, 0, 0, 0.8, 0, '')", zip(keys))
    else:
        append_to_log(connection, CHANGE, change(b"a", {"id": keys, "created_at": [0] * len(keys)}))


def write_version_1(kind, path, keys):
    """The sample of format 1, which has two keys of its own, with more."""
    with copy_of(VERSION_1[kind], path) as connection:
        add_to_version_1(kind, connection, keys)


def _nine_bytes(value):
    match value:
        case None:
            return bytes(9)
        case int():
            return struct.pack("<Bq", 1, value)
        case float():
            return struct.pack("<Bd", 2, value)
        case str():
            return struct.pack("<BQ", 3, xxh3(value.encode()))
    return struct.pack("<BQ", 4, xxh3(value))


def _insert(connection, table, *values):
    checksum = (xxh3(b"".join(map(_nine_bytes, values))) + 2**31) % 2**32 - 2**31
    connection.execute(f"INSERT INTO {table} VALUES ({'?, ' * len(values)}?)", (*values, checksum))


def add_to_version_2(connection, keys):
    """Drawers of one new group, each with its key as its content, and with a vector."""
    [(config, last, *kinds, drawers, texts, vectors, _)] = connection.execute("SELECT * FROM state")
    [(group,)] = connection.execute("SELECT max(id) + 1 FROM groups")
    for number, key in enumerate(keys, last + 1):
        scoring = (0.5, 0, None, 0, None, 0, None)
        _insert(connection, "drawers", group, number, key, *scoring, None, 3)
        _insert(connection, "texts", number, key, None)
        _insert(connection, "vectors", number, struct.pack("<3f", 1, number, 0))
    _insert(connection, "groups", group, f"group {group}", len(keys), config)
    connection.execute("DELETE FROM state")
    counts = (count + len(keys) for count in (drawers, texts, vectors))
    _insert(connection, "state", config, last + len(keys), *kinds, *counts)


def write_version_2(path, keys):
    """The drawer store's sample of format 2, which has five keys of its own, with more."""
    with copy_of(VERSION_2[DrawerStore], path) as connection:
        add_to_version_2(connection, keys)
