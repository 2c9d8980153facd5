"""Records whose confidence is recomputed as they are read."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

from .. import _native
from .._config import instance
from .._errors import FormatError, InputError, describe, refuse
from .._inputs.checks import one_more, reading_saved, text
from .._inputs.sources import RecordSource
from .._inputs.times import Timestamp, read_now, to_datetime
from .._kernels.confidence import ConfidenceConfig
from .._public import public
from .._sqlite import Connection, Database
from .records import ConfidenceScore, Record, read_source

_WRITE_BACK_SECONDS = 0.5


class _Row(NamedTuple):
    """A row of the table `records`. `last_challenged` is in seconds, other times in µs."""

    id: int
    key: str
    source: int
    created_at: int
    ref_url: str | None
    content: str
    # The rest can change.
    last_accessed_at: int | None
    confirmed: int
    value: float
    confirmation_count: int
    contributor_count: int
    last_challenged: int | None
    challenge_count: int


_TYPES = tuple(_Row.__annotations__.values())
_FIXED = _Row._fields.index("last_accessed_at")
_SELECT = f"SELECT {', '.join(_Row._fields)} FROM records WHERE key = ?"
_UPDATE = f"UPDATE records SET {' = ?, '.join(_Row._fields[_FIXED:])} = ? WHERE id = ?"


class _WriteBack(NamedTuple):
    """What a `get` has yet to write, and enough of the row it saw to tell if it is outdated."""

    id: int
    confirmation_count: int
    accessed_at: int
    value: float

    def applied_to(self, row: _Row) -> _Row:
        accessed = _accessed(row, self.accessed_at)
        if row.id != self.id or accessed != self.accessed_at:
            return row
        current = row.confirmation_count == self.confirmation_count
        return row._replace(last_accessed_at=accessed, value=self.value if current else row.value)


@public
class ConfidenceStore:
    """Keeps records in SQLite, and recomputes their confidence as they are read.

    It is a context manager with `len`, `in`, `del` and iteration over keys, oldest first. Threads
    may share one store, and processes one file. `add`, `confirm`, `challenge` and `del` are
    durable when they return.

    >>> with ConfidenceStore() as store:
    ...     store.add("db.py", "developer_manual", content="Never retry", contributor="a").action
    ...     store.confirm("db.py", "b").action
    <HookAction.ATTACH: 1>
    <HookAction.DENY: 2>
    """

    def __init__(
        self,
        path: str | os.PathLike[str] = ":memory:",
        config: ConfidenceConfig = ConfidenceConfig(),
    ) -> None:
        self._config = instance("config", config, ConfidenceConfig)
        self._database = Database(path)
        # Both change only within `reading()`.
        self._write_backs: dict[str, _WriteBack] = {}
        self._timer: threading.Timer | None = None

    def add(
        self,
        key: str,
        source: RecordSource | int | str,
        *,
        content: str = "",
        contributor: str | None = None,
        ref_url: str | None = None,
        now: Timestamp | None = None,
    ) -> Record:
        """Keep a new record, at its source's base score. A key that exists is an `InputError`."""
        key, content = _storable("key", key), _storable("content", content)
        contributor = None if contributor is None else _storable("contributor", contributor)
        ref_url = None if ref_url is None else _storable("ref_url", ref_url)
        code, at = int(read_source(source)), read_now(now)
        with self._transaction() as connection:
            if self._find(connection, key):
                raise refuse("key", key, "is already in the store; confirm it, or delete it first")
            connection.run(
                "INSERT INTO records (key, source, created_at, ref_url, content, value)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (key, code, at, ref_url, content, ConfidenceScore.base_for_source(code)),
            )
            row = _credited(connection, self._row(connection, key), contributor)
            return self._record(_saved(connection, row))

    def confirm(
        self, key: str, contributor: str | None = None, *, now: Timestamp | None = None
    ) -> Record:
        """Count a confirmation, a contributor who is new and an access, and recompute at age 0."""
        contributor = None if contributor is None else _storable("contributor", contributor)
        at = read_now(now)
        with self._transaction() as connection:
            row = _credited(connection, self._row(connection, key), contributor)
            row = row._replace(
                confirmed=1,
                confirmation_count=one_more(row.confirmation_count),
                last_accessed_at=_accessed(row, at),
            )
            return self._record(_saved(connection, self._recomputed(row, at)))

    def challenge(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Count a challenge. The value stays, but the record is no longer `confirmed`."""
        second = read_now(now) // 1_000_000
        with self._transaction() as connection:
            row = self._row(connection, key)
            challenges = one_more(row.challenge_count)
            row = row._replace(confirmed=0, challenge_count=challenges, last_challenged=second)
            return self._record(_saved(connection, row))

    def get(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Recompute from the time since the previous access, then count this one.

        So a stale record is fresh at the next `get`; `peek` has no such effect. The write-back
        waits for no disk: this store sees it at once, and the file about half a second later.
        """
        at = read_now(now)
        with self._database.reading() as connection:
            row = self._recomputed(self._row(connection, key), at)
            accessed = _accessed(row, at)
            record = self._record(row._replace(last_accessed_at=accessed))
            self._write_backs[row.key] = _WriteBack(
                row.id, row.confirmation_count, accessed, row.value
            )
            self._flush_soon()
        return record

    def peek(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Recompute as `get` does, and write nothing. This is what a hook should call."""
        at = read_now(now)
        with self._database.reading() as connection:
            return self._record(self._recomputed(self._row(connection, key), at))

    def flush(self) -> None:
        """Make the write-backs of `get` durable now."""
        with self._database.writing():
            if self._write_backs:
                with self._transaction():
                    pass

    def close(self) -> None:
        """Flush, and let go of the file. Closing twice is harmless."""
        with self._database.closing() as was_open:
            if self._timer is not None:
                self._timer.cancel()
            if was_open:
                self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._database.reading() as connection:
            return int(connection.run("SELECT count(*) FROM records")[0][0])

    def __contains__(self, key: object) -> bool:
        with self._database.reading() as connection:
            return self._find(connection, key) is not None

    def __iter__(self) -> Iterator[str]:
        with self._database.reading() as connection:
            rows = connection.run("SELECT key FROM records ORDER BY id")
        with reading_saved(self._database.name):
            return iter([text("key", key) for (key,) in rows])

    def __delitem__(self, key: str) -> None:
        with self._transaction() as connection:
            row = self._row(connection, key)
            connection.run("DELETE FROM contributors WHERE record_id = ?", (row.id,))
            connection.run("DELETE FROM records WHERE id = ?", (row.id,))

    def __repr__(self) -> str:
        return f"<ConfidenceStore {self._database.name!r}>"

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        """A durable write, which takes the waiting write-backs along."""
        with self._database.writing() as connection:
            with connection.transaction():
                with self._database.reading():
                    written = dict(self._write_backs)
                for key in written:
                    if row := self._find(connection, key):
                        _saved(connection, row)
                yield connection
            with self._database.reading():
                for key, write_back in written.items():
                    if self._write_backs.get(key) is write_back:
                        del self._write_backs[key]

    def _flush_soon(self) -> None:
        # A timer that was waiting at a fork is dead in the child.
        if self._database.in_memory or (self._timer is not None and self._timer.is_alive()):
            return
        self._timer = threading.Timer(_WRITE_BACK_SECONDS, self._flush_unasked)
        # Exit waits for the timer, so a program that never closes still writes back. A daemon's
        # endless gets must not renew that wait.
        exiting = not threading.main_thread().is_alive()
        self._timer.daemon = exiting and threading.current_thread().daemon
        with suppress(RuntimeError):  # no thread can start; the next write takes them along
            self._timer.start()

    def _flush_unasked(self) -> None:
        # On failure the write-backs stay, and the next write or flush reports the fault.
        with suppress(OSError, FormatError, InputError):
            with self._database.reading():
                self._timer = None
            self.flush()

    def _find(self, connection: Connection, key: object) -> _Row | None:
        """A key's row, as it will be once its write-back is in."""
        try:
            key = _storable("key", key)
        except InputError:
            return None
        found = connection.run(_SELECT, (key,))
        if not found:
            return None
        row = _Row(*found[0])
        if not all(map(isinstance, row, _TYPES)):
            raise self._damaged(key)
        write_back = self._write_backs.get(key)
        return row if write_back is None else write_back.applied_to(row)

    def _row(self, connection: Connection, key: str) -> _Row:
        row = self._find(connection, key)
        if row is None:
            raise KeyError(key)
        return row

    def _recomputed(self, row: _Row, at: int) -> _Row:
        since = _accessed(row, row.created_at)
        try:
            value = self._config.confidence(
                row.source,
                row.confirmation_count,
                row.contributor_count,
                _native.TimeReader.days_between(since, at),
                bool(row.ref_url),
            )
        except InputError as error:
            raise self._damaged(row.key) from error
        return row._replace(value=value)

    def _record(self, row: _Row) -> Record:
        accessed = row.last_accessed_at
        try:
            return Record(
                key=row.key,
                content=row.content,
                source=RecordSource(row.source),
                ref_url=row.ref_url,
                created_at=to_datetime(row.created_at),
                last_accessed_at=None if accessed is None else to_datetime(accessed),
                confirmed=bool(row.confirmed),
                score=ConfidenceScore(
                    row.value,
                    row.confirmation_count,
                    row.contributor_count,
                    row.last_challenged,
                    row.challenge_count,
                ),
                action=self._config.gate(row.value, row.confirmed),
            )
        except (ValueError, OverflowError) as error:
            raise self._damaged(row.key) from error

    def _damaged(self, key: str) -> FormatError:
        problem = f"is damaged at the record {describe(key)}; restore it from a copy"
        return FormatError(f"{self._database.name} {problem}")


def _accessed(row: _Row, at: int) -> int:
    """The time of the last access after one more at `at`. It never moves back."""
    return at if row.last_accessed_at is None else max(row.last_accessed_at, at)


def _credited(connection: Connection, row: _Row, contributor: str | None) -> _Row:
    """Note a contributor, and count them if they are new to the record."""
    insert = "INSERT OR IGNORE INTO contributors VALUES (?, ?)"
    if contributor and connection.execute(insert, (row.id, contributor)).rowcount:
        return row._replace(contributor_count=one_more(row.contributor_count))
    return row


def _saved(connection: Connection, row: _Row) -> _Row:
    connection.run(_UPDATE, (*row[_FIXED:], row.id))
    return row


def _storable(name: str, value: object) -> str:
    checked = text(name, value)
    try:
        checked.encode()
    except UnicodeEncodeError:
        advice = 'replace it, as .encode(errors="backslashreplace").decode() does'
        raise refuse(name, value, f"holds a lone surrogate, which UTF-8 cannot; {advice}") from None
    return checked
