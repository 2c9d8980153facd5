"""Bare `rusqlite` on a store's own tables, through `bare_sqlite/lib.rs`."""

import ctypes
import json
import subprocess
from ctypes import c_char_p, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

_ONCE = np.zeros((1, 1), np.int64)


@cache
def _library():
    command = "cargo build --release --locked -p bare-sqlite --message-format=json"
    output = subprocess.check_output(command.split(), cwd=Path(__file__).parent)
    *_, built = (message for message in map(json.loads, output.splitlines()) if "target" in message)
    library = ctypes.CDLL(built["filenames"][0])
    library.bare_open.restype, library.bare_run.restype = c_void_p, c_size_t
    library.bare_run.argtypes = [c_void_p, c_char_p, c_void_p, c_size_t, c_size_t]
    library.bare_close.argtypes = [c_void_p]
    return library


class Bare:
    """A connection, with the page cache that a store has in a bulk write."""

    def __init__(self, path, synced=True):
        setup = (
            f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}; PRAGMA cache_size = -131072"
        )
        self._connection = _library().bare_open(bytes(path), setup.encode())
        self._run = _library().bare_run

    def run(self, statements, rows=_ONCE):
        """Each statement, for each row of a C-ordered int64 matrix. Returns the rows read."""
        return self._run(self._connection, statements.encode(), rows.ctypes.data, *rows.shape)

    def repeating(self, statements, rows):
        """A function that runs them for the next row each time."""
        run, connection, sql, width = (
            self._run,
            self._connection,
            statements.encode(),
            rows.shape[1],
        )
        starts = iter(range(rows.ctypes.data, rows.ctypes.data + rows.nbytes, rows.strides[0]))
        return lambda rows=rows: run(connection, sql, next(starts), 1, width)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _library().bare_close(self._connection)
