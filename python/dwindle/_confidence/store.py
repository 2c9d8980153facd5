"""Records whose confidence is recomputed as they are read."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

from numpy.typing import NDArray

from .._config import reading_saved
from .._errors import FormatError, InputError, describe, invalid_value
from .._inputs.checks import instance, one_more, text, whole_number
from .._inputs.sources import RecordSource
from .._inputs.times import Timestamp, read_now, to_datetime
from .._kernels.confidence import ConfidenceConfig
from .._native import days_between
from .._public import public
from .._sqlite import Connection, Database
from . import bulk, tables
from .records import ConfidenceScore, Record, read_source
from .tables import KEY_IN_USE, SELECT, TYPES, Row, WriteBack, accessed, credited, saved, storable

T = TypeVar("T")

_WRITE_BACK_SECONDS = 0.5
# Exit waits for an unasked write-back, so that gives up soon if another process holds the file.
_WRITE_BACK_PATIENCE = 0.5


@public
class ConfidenceStore:
    """Keeps records in SQLite, and recomputes their confidence as they are read.

    It is a context manager with `len`, `in`, `del` and iteration over keys, oldest first. Threads
    may share one store, and processes one file. Every write but that of `get` is
    durable when it returns.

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
        self._database = Database(path, tables.FORMAT, tables.create)
        # Both change only within a read of the database.
        self._write_backs: dict[str, WriteBack] = {}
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
        key, content = storable("key", key), storable("content", content)
        contributor = None if contributor is None else storable("contributor", contributor)
        ref_url = None if ref_url is None else storable("ref_url", ref_url)
        code, at = int(read_source(source)), read_now(now)

        def add(connection: Connection) -> Record:
            if self._find(connection, key):
                raise invalid_value("key", key, KEY_IN_USE)
            connection.run(
                "INSERT INTO records (key, source, created_at, ref_url, content, value)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (key, code, at, ref_url, content, ConfidenceScore.base_for_source(code)),
            )
            row = credited(connection, self._row(connection, key), contributor)
            return self._record(saved(connection, row))

        return self._write(add)

    def add_many(self, records: Any, *, now: Timestamp | None = None) -> int:
        """Keep a table or rows of new records, all or none, and return how many.

        Each has a `key` and a `source`, and may have `content`, `ref_url`, `contributors` (a list
        of names), `confirmation_count`, `created_at` (or else `now`) and `last_accessed_at`.
        """
        new = bulk.NewRecords(records, self._config, now)
        self._write(new.insert)
        return len(new)

    def edit(self, key: str, *, content: str | None = None, ref_url: str | None = None) -> Record:
        """Change a record's content or its reference; `""` clears either.

        New content is no longer `confirmed`. The counts and the value stay.
        """
        content = None if content is None else storable("content", content)
        ref_url = None if ref_url is None else storable("ref_url", ref_url)

        def edit(connection: Connection) -> Record:
            row = self._row(connection, key)
            if content is not None and content != row.content:
                row = row._replace(content=content, confirmed=0)
            if ref_url is not None:
                row = row._replace(ref_url=ref_url or None)
            connection.run(
                "UPDATE records SET content = ?, ref_url = ? WHERE id = ?",
                (row.content, row.ref_url, row.id),
            )
            return self._record(saved(connection, row))

        return self._write(edit)

    def confirm(
        self, key: str, contributor: str | None = None, *, now: Timestamp | None = None
    ) -> Record:
        """Count a confirmation, a contributor who is new and an access, and recompute at age 0."""
        contributor = None if contributor is None else storable("contributor", contributor)
        at = read_now(now)

        def confirm(connection: Connection) -> Record:
            row = credited(connection, self._row(connection, key), contributor)
            row = row._replace(
                confirmed=1,
                confirmation_count=one_more(row.confirmation_count),
                last_accessed_at=accessed(row, at),
            )
            return self._record(saved(connection, self._recomputed(row, at)))

        return self._write(confirm)

    def challenge(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Count a challenge. The value stays, but the record is no longer `confirmed`."""
        second = read_now(now) // 1_000_000

        def challenge(connection: Connection) -> Record:
            row = self._row(connection, key)
            challenges = one_more(row.challenge_count)
            row = row._replace(confirmed=0, challenge_count=challenges, last_challenged=second)
            return self._record(saved(connection, row))

        return self._write(challenge)

    def get(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Recompute from the time since the previous access, then count this one.

        So a stale record is fresh at the next `get`; `peek` has no such effect. The write-back
        waits for no disk: this store sees it at once, and the file about half a second later.
        """
        at = read_now(now)

        def get(connection: Connection) -> Record:
            row = self._recomputed(self._row(connection, key), at)
            last = accessed(row, at)
            record = self._record(row._replace(last_accessed_at=last))
            self._write_backs[row.key] = WriteBack(row.id, row.confirmation_count, last, row.value)
            self._flush_soon()
            return record

        return self._database.read(get)

    def peek(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Recompute as `get` does, and write nothing. This is what a hook should call."""
        at = read_now(now)
        return self._database.read(lambda connection: self._peek(connection, key, at))

    def top(self, k: int = 10, *, now: Timestamp | None = None) -> list[Record]:
        """The `k` most trusted records, best first, as `peek` gives them."""
        k, at = whole_number("k", k), read_now(now)

        def top(connection: Connection) -> list[Record]:
            with connection.snapshot():
                with self._reading_all():
                    rows = bulk.select_all(connection, self._write_backs.values(), listed=False)
                    best = self._config.top_k(*bulk.kernel_inputs(rows, at), k=k)
                key_of = "SELECT key FROM records WHERE id = ?"
                keys = (
                    connection.run(key_of, (id,))[0][0] for id in rows["id"][best.indices].tolist()
                )
                with reading_saved(self._database.name):
                    return [self._peek(connection, text("key", key), at) for key in keys]

        return self._database.read(top)

    def to_columns(self, *, now: Timestamp | None = None) -> dict[str, NDArray[Any]]:
        """Every record's key, source, times and counts as arrays, oldest first, with the
        `confidence` and `action` that `peek` would give. It writes nothing."""
        at = read_now(now)

        def columns(connection: Connection) -> dict[str, NDArray[Any]]:
            with self._reading_all():
                rows = bulk.select_all(connection, self._write_backs.values(), listed=True)
                return bulk.to_columns(rows, self._config, at)

        return self._database.read(columns)

    def flush(self) -> None:
        """Make the write-backs of `get` durable now."""
        if self._database.read(lambda _: bool(self._write_backs)):
            self._write(id)

    def close(self) -> None:
        """Flush, and let go of the file. Closing twice is harmless."""

        def finish() -> None:
            if self._timer is not None:
                self._timer.cancel()
            self.flush()

        self._database.close(finish)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return int(self._select("SELECT count(*) FROM records")[0][0])

    def __contains__(self, key: object) -> bool:
        return self._database.read(lambda connection: self._find(connection, key)) is not None

    def __iter__(self) -> Iterator[str]:
        rows = self._select("SELECT key FROM records ORDER BY id")
        with reading_saved(self._database.name):
            return iter([text("key", key) for (key,) in rows])

    def __delitem__(self, key: str) -> None:
        def delete(connection: Connection) -> None:
            row = self._row(connection, key)
            connection.run("DELETE FROM contributors WHERE record_id = ?", (row.id,))
            connection.run("DELETE FROM records WHERE id = ?", (row.id,))

        self._write(delete)

    def __repr__(self) -> str:
        return f"<ConfidenceStore {self._database.name!r}>"

    def _select(self, sql: str) -> list[Any]:
        return self._database.read(lambda connection: connection.run(sql))

    def _write(self, work: Callable[[Connection], T], patience: float | None = None) -> T:
        """A durable write. If it is not refused, it takes the waiting write-backs along."""
        written: dict[str, WriteBack] = {}

        def write(connection: Connection) -> T:
            result = work(connection)
            self._database.read(lambda _: written.update(self._write_backs))
            for key in written:
                if row := self._find(connection, key):
                    saved(connection, row)
            return result

        def forget(_: Connection) -> None:
            for key, write_back in written.items():
                if self._write_backs.get(key) is write_back:
                    del self._write_backs[key]

        return self._database.write(
            write, lambda *_: self._database.read(forget), patience=patience
        )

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
        def take_over(_: Connection) -> bool:
            self._timer = None
            return bool(self._write_backs)

        # On failure the write-backs stay, and the next write or flush reports the fault.
        with suppress(OSError, FormatError, InputError):
            try:
                if self._database.read(take_over):
                    self._write(id, _WRITE_BACK_PATIENCE)
            except TimeoutError:
                if threading.main_thread().is_alive():
                    self._database.read(lambda _: self._flush_soon())

    @contextmanager
    def _reading_all(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, OverflowError) as error:
            raise FormatError(
                f"{self._database.name} is damaged ({error}); restore it from a copy"
            ) from error

    def _peek(self, connection: Connection, key: str, at: int) -> Record:
        return self._record(self._recomputed(self._row(connection, key), at))

    def _find(self, connection: Connection, key: object) -> Row | None:
        """A key's row, as it will be once its write-back is in."""
        try:
            key = storable("key", key)
        except InputError:
            return None
        found = connection.run(SELECT, (key,))
        if not found:
            return None
        row = Row(*found[0])
        if not all(map(isinstance, row, TYPES)):
            raise self._damaged(key)
        write_back = self._write_backs.get(key)
        return row if write_back is None else write_back.applied_to(row)

    def _row(self, connection: Connection, key: str) -> Row:
        row = self._find(connection, key)
        if row is None:
            raise KeyError(key)
        return row

    def _recomputed(self, row: Row, at: int) -> Row:
        since = accessed(row, row.created_at)
        try:
            value = self._config.confidence(
                row.source,
                row.confirmation_count,
                row.contributor_count,
                days_between(since, at),
                bool(row.ref_url),
            )
        except InputError as error:
            raise self._damaged(row.key) from error
        return row._replace(value=value)

    def _record(self, row: Row) -> Record:
        last = row.last_accessed_at
        try:
            return Record(
                key=row.key,
                content=row.content,
                source=RecordSource(row.source),
                ref_url=row.ref_url,
                created_at=to_datetime(row.created_at),
                last_accessed_at=None if last is None else to_datetime(last),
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
