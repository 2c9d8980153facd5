"""The SQLite file of a store: recognising it, connecting, transactions, errors and forks."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from ._errors import FormatError, InputError
from ._inputs.checks import file_name, require_version

_APPLICATION_ID = int.from_bytes(b"dwin")
_VERSION = 1
_TABLES = (
    """CREATE TABLE records (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL UNIQUE,
        source INTEGER NOT NULL,
        created_at INTEGER NOT NULL,
        last_accessed_at INTEGER,
        confirmed INTEGER NOT NULL DEFAULT 0,
        value REAL NOT NULL,
        confirmation_count INTEGER NOT NULL DEFAULT 0,
        contributor_count INTEGER NOT NULL DEFAULT 0,
        last_challenged INTEGER,
        challenge_count INTEGER NOT NULL DEFAULT 0,
        ref_url TEXT,
        content TEXT NOT NULL
    )""",
    """CREATE TABLE contributors (
        record_id INTEGER NOT NULL,
        name TEXT NOT NULL,
        PRIMARY KEY (record_id, name)
    ) WITHOUT ROWID""",
)

_PATIENCE_SECONDS = 60
# SQLite's own waiting is deaf to Ctrl-C and polls ever more rarely, so it gets short turns.
_TURN_SECONDS = 0.02
_SYSTEM_FAULTS = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOLFS,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
)


class Connection(sqlite3.Connection):
    def run(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """The rows of one statement, which waits its turn if another process is in the way."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return self.execute(sql, values).fetchall()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.001)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            self.run("BEGIN IMMEDIATE")
            yield
            self.run("COMMIT")
        finally:
            self.rollback()


class _Line:
    """A connection that is made when needed, and the lock on it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: Connection | None = None

    def hang_up(self) -> None:
        connection, self.connection = self.connection, None
        if connection is not None:
            connection.close()


class Database:
    """Reads and writes go by separate connections, so that no read waits for a write's sync."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        name = file_name(path)
        self.in_memory = name == ":memory:"
        self.name = name if self.in_memory else str(Path(name).absolute())
        self._closed = False
        self._writer = _Line()
        self._reader = self._writer if self.in_memory else _Line()
        if self.in_memory:
            self._writer.connection = _connect("file::memory:")
            _create(self._writer.connection)
            return
        with _REGISTRY_LOCK:
            _ON_DISK.add(self)
        with self._writer.lock, self._own_errors():
            self._prepare_file()
        # Connected now, so that the first call has no file to open.
        with self.writing(), self.reading():
            pass

    def reading(self) -> AbstractContextManager[Connection]:
        """Sole use, within this object, of the connection that reads."""
        return self._using(self._reader)

    def writing(self) -> AbstractContextManager[Connection]:
        """Sole use of the connection that writes. `reading` may be nested in it, not around it."""
        return self._using(self._writer)

    @contextmanager
    def closing(self) -> Iterator[bool]:
        """Keep other threads out, say whether the database is open, and then close it."""
        with self._writer.lock, self._reader.lock:
            try:
                yield not self._closed
            finally:
                self._closed = True
                self._reader.hang_up()
                self._writer.hang_up()

    @contextmanager
    def _using(self, line: _Line) -> Iterator[Connection]:
        with line.lock, self._own_errors():
            if self._closed:
                raise InputError("store", "is closed; open a new ConfidenceStore")
            if line.connection is None:
                line.connection = self._connect_durably("rw")
            yield line.connection

    def _connect_durably(self, mode: str) -> Connection:
        connection = _connect(f"{Path(self.name).as_uri()}?mode={mode}")
        try:
            connection.run("PRAGMA synchronous = FULL")
            connection.run("PRAGMA fullfsync = ON")  # macOS stops at the drive's cache otherwise
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare_file(self) -> None:
        # The file is only ever opened through SQLite: closing any other descriptor of it would
        # drop the locks of every connection in this process.
        size = os.path.getsize(self.name) if os.path.exists(self.name) else 0
        if size == 1:  # SQLite would take it for an empty file
            raise FormatError(f"{self.name} is not a confidence store; give another path")
        if size and os.path.exists(f"{os.path.realpath(self.name)}-wal"):
            # A connection that can write would fold a stranger's log into the file on closing.
            with closing(self._connect_durably("ro")) as connection:
                self._recognise(connection)
        with closing(self._connect_durably("rwc")) as connection:
            if connection.run("PRAGMA page_count") == [(0,)]:
                _create(connection)
            self._recognise(connection)
            connection.run("PRAGMA journal_mode = WAL")

    def _recognise(self, connection: Connection) -> None:
        if connection.run("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise FormatError(f"{self.name} is not a confidence store; give another path")
        require_version(self.name, connection.run("PRAGMA user_version")[0][0], _VERSION)
        connection.run("SELECT key, name FROM records, contributors LIMIT 0")

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if _code(error) == sqlite3.SQLITE_BUSY:
                problem = f"was locked by another process for {_PATIENCE_SECONDS} s; try again"
                raise TimeoutError(f"{self.name} {problem}") from error
            if _code(error) == sqlite3.SQLITE_TOOBIG:
                raise InputError("content", "is too long for SQLite; keep it under 1 GB") from error
            if _code(error) in _SYSTEM_FAULTS:
                raise OSError(f"{self.name}: {error}") from error
            problem = f"is damaged or is not a confidence store ({error})"
            raise FormatError(f"{self.name} {problem}; restore it or give another path") from error


def _connect(uri: str) -> Connection:
    return Connection(uri, _TURN_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def _create(connection: Connection) -> None:
    with connection.transaction():
        if not connection.run("SELECT 1 FROM sqlite_master"):  # or another process came first
            for table in _TABLES:
                connection.run(table)
            connection.run(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.run(f"PRAGMA user_version = {_VERSION}")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


_ON_DISK: weakref.WeakSet[Database] = weakref.WeakSet()
_REGISTRY_LOCK = threading.RLock()
_HELD_FOR_FORK: list[threading.RLock] = []


def _before_fork() -> None:
    """Close every connection. A child that inherited one would believe that it held its parent's
    file locks, even in a store it opened itself, and could then lose writes."""
    _REGISTRY_LOCK.acquire()
    for database in list(_ON_DISK):
        for line in (database._writer, database._reader):
            line.lock.acquire()
            _HELD_FOR_FORK.append(line.lock)
            line.hang_up()


def _after_fork() -> None:
    while _HELD_FOR_FORK:
        _HELD_FOR_FORK.pop().release()
    _REGISTRY_LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
