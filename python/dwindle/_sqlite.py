"""The SQLite file of either store: recognising it, connecting, transactions, errors and forks."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from ._config import require_version
from ._errors import FormatError, InputError
from ._inputs.checks import file_name
from ._open_stores import OPEN_STORES

T = TypeVar("T")

_BUSY_TIMEOUT = 60.0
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
    is_synced: bool | None = True

    def run(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self.rows(sql, values).fetchall()

    def rows(self, sql: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        """The rows of one statement, which waits its turn if another process is in the way."""
        deadline = None
        while True:
            try:
                return self.execute(sql, values)
            except sqlite3.OperationalError as error:
                deadline = deadline or time.monotonic() + _BUSY_TIMEOUT
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.001)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several reads of one moment."""
        try:
            self.run("BEGIN")
            yield
        finally:
            self.rollback()

    def try_to_write(self, sql: str, values: Sequence[object], *, synced: bool) -> int:
        """How many rows a statement changed, which is none if another process is writing."""
        if synced != self.is_synced:
            self.is_synced = None  # in case Ctrl-C comes between the next two lines
            self.run(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            self.is_synced = synced
        try:
            return self.execute(sql, values).rowcount
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY:
                raise
            return 0


class Format(NamedTuple):
    """What makes a file one kind of store."""

    title: str
    class_name: str
    application_id: int
    version: int
    probe: str
    """A statement that fails if the tables are not there."""
    shrinks: bool = False
    """Whether `PRAGMA incremental_vacuum` should work."""


class _LazyConnection:
    """A connection that is made when needed, and the lock on it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: Connection | None = None
        self.user: int | None = None
        """The thread that is in the middle of using it."""

    def close(self) -> None:
        connection, self.connection = self.connection, None
        if connection is not None:
            connection.close()


class Database:
    """Reads and writes go by separate connections, so that no read waits for a write's sync.

    A read may be nested in a write, but not around one.
    """

    def __init__(
        self, path: str | os.PathLike[str], format: Format, create: Callable[[Connection], object]
    ) -> None:
        name = file_name(path)
        self.in_memory = name == ":memory:"
        self.name = name if self.in_memory else str(Path(name).absolute())
        self.forks = 0
        """How many forks lie between this process and the one that opened it."""
        self._format = format
        self._closed = False
        self._deferred_close: Callable[[], object] | None = None
        self._writer = _LazyConnection()
        self._reader = self._writer if self.in_memory else _LazyConnection()
        if self.in_memory:
            self._writer.connection = _connect("file::memory:")
            self._create(self._writer.connection, create)
            return
        with _REGISTRY_LOCK:
            _ON_DISK.add(self)
        with self._writer.lock:
            try:
                self._prepare_file(create)
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                raise self._translated(error) from error
        OPEN_STORES[self] = self.name
        # Connected now, so that the first call has no file to open.
        self._use(self._writer, lambda _: self.read(id))

    def read(self, work: Callable[[Connection], T]) -> T:
        """Give `work` sole use, within this object, of the connection that reads."""
        return self._use(self._reader, work)

    def write_alone(self, work: Callable[[Connection], T]) -> T:
        """The same for the connection that writes, with no transaction around `work`."""
        return self._use(self._writer, work)

    def write(
        self,
        work: Callable[[Connection], T],
        then: Callable[[Connection, T], object] | None = None,
        *,
        synced: bool = True,
        patience: float | None = None,
        after: Callable[[], object] | None = None,
    ) -> T:
        """Run `work` in a transaction. `then` follows the commit, and `after` follows any outcome,
        both before any other thread's write."""

        def attempt(connection: Connection) -> list[T]:
            if connection.in_transaction:
                raise InputError(
                    "store", "was interrupted in a write; a signal handler may only close it"
                )
            try:
                connection.try_to_write("BEGIN IMMEDIATE", (), synced=synced)
                if not connection.in_transaction:
                    return []
                result = work(connection)
                connection.run("COMMIT")
                if then is not None:
                    then(connection, result)
                return [result]
            finally:
                # First: once the lock is let go, another process may write what this did not.
                if after is not None:
                    after()
                connection.rollback()

        # The lock is let go between attempts, so that neither a fork nor `close` waits for them.
        deadline = time.monotonic() + (patience or _BUSY_TIMEOUT)
        while not (done := self._use(self._writer, attempt)):
            if time.monotonic() > deadline:
                raise self._timeout()
            time.sleep(0.001)
        return done[0]

    def close(self, flush: Callable[[], object]) -> None:
        """Keep other threads out, flush, and close. Closing twice is harmless.

        A signal handler may call this in the middle of another call. That one finishes first.
        """
        if threading.get_ident() in (self._writer.user, self._reader.user):
            self._deferred_close = flush
            return
        with self._writer.lock, self._reader.lock:
            try:
                if not self._closed:
                    flush()
            finally:
                self._closed = True
                self._reader.close()
                self._writer.close()
                OPEN_STORES.pop(self, None)

    def _use(self, lazy: _LazyConnection, work: Callable[[Connection], T]) -> T:
        try:
            with lazy.lock:
                outer = lazy.user
                try:
                    lazy.user = threading.get_ident()
                    if self._closed:
                        raise InputError(
                            "store", f"is closed; open a new {self._format.class_name}"
                        )
                    if lazy.connection is None:
                        lazy.connection = self._connect_durably("rw")
                    return work(lazy.connection)
                except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    raise self._translated(error) from error
                finally:
                    lazy.user = outer
        finally:
            if (flush := self._deferred_close) is not None:
                self._deferred_close = None
                self.close(flush)

    def _connect_durably(self, mode: str) -> Connection:
        # Quoted whole, since a Windows long path (\\?\C:\...) has no other form as a URI.
        connection = _connect(f"file:{quote(os.fsencode(self.name), safe='')}?mode={mode}")
        try:
            connection.run("PRAGMA synchronous = FULL")
            connection.run("PRAGMA fullfsync = ON")  # macOS stops at the drive's cache otherwise
            connection.run(f"PRAGMA journal_size_limit = {8 << 20}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare_file(self, create: Callable[[Connection], object]) -> None:
        # The file is only ever opened through SQLite; `is_open_store` says why.
        size = os.path.getsize(self.name) if os.path.exists(self.name) else 0
        if size == 1:  # SQLite would take it for an empty file
            raise self._foreign()
        if size and os.path.exists(f"{os.path.realpath(self.name)}-wal"):
            # A connection that can write would fold a stranger's log into the file on closing.
            with closing(self._connect_durably("ro")) as connection:
                self._recognise(connection)
        with closing(self._connect_durably("rwc")) as connection:
            if connection.run("PRAGMA page_count") == [(0,)]:
                self._create(connection, create)
            self._recognise(connection)
            connection.run("PRAGMA journal_mode = WAL")

    def _create(self, connection: Connection, create: Callable[[Connection], object]) -> None:
        try:
            connection.run("BEGIN IMMEDIATE")
            if connection.run("SELECT 1 FROM sqlite_master"):  # another process came first
                return
            create(connection)
            connection.run(f"PRAGMA application_id = {self._format.application_id}")
            connection.run(f"PRAGMA user_version = {self._format.version}")
            connection.run("COMMIT")
        finally:
            connection.rollback()
        if self._format.shrinks:  # set any sooner, it would make a file that is not yet a store
            connection.run("PRAGMA auto_vacuum = INCREMENTAL")
            connection.run("VACUUM")

    def _recognise(self, connection: Connection) -> None:
        if connection.run("PRAGMA application_id") != [(self._format.application_id,)]:
            raise self._foreign()
        require_version(
            self.name, connection.run("PRAGMA user_version")[0][0], self._format.version
        )
        connection.run(self._format.probe)

    def _foreign(self) -> FormatError:
        return FormatError(f"{self.name} is not {self._format.title}; give another path")

    def _timeout(self) -> TimeoutError:
        return TimeoutError(
            f"{self.name} was locked by another process for {_BUSY_TIMEOUT:g} s; try again"
        )

    def _translated(self, error: Exception) -> Exception:
        if _code(error) == sqlite3.SQLITE_BUSY:
            return self._timeout()
        if _code(error) == sqlite3.SQLITE_TOOBIG:
            return InputError("content", "is too long for SQLite; keep it under 1 GB")
        if _code(error) in _SYSTEM_FAULTS:
            return OSError(f"{self.name}: {error}")
        problem = f"is damaged or is not {self._format.title} ({error})"
        return FormatError(f"{self.name} {problem}; restore it or give another path")


def _connect(uri: str) -> Connection:
    return Connection(
        uri, timeout=_TURN_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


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
        for lazy in (database._writer, database._reader):
            lazy.lock.acquire()
            _HELD_FOR_FORK.append(lazy.lock)
            lazy.close()


def _after_fork() -> None:
    while _HELD_FOR_FORK:
        _HELD_FOR_FORK.pop().release()
    _REGISTRY_LOCK.release()


def _in_child() -> None:
    for database in _ON_DISK:
        database.forks += 1
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
