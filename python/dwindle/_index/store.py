"""The index, kept in an SQLite file that processes share."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, Self

from .._errors import FormatError, InputError
from .._inputs.checks import instance
from .._kernels.decay import DecayConfig
from .._native import Change, SharedIndex
from .._public import public
from .._sqlite import Connection, Database
from . import log
from .index import DrawerIndex
from .log import Kind, Position

_NOTHING_READ = Position(-1, 0)


@public
class DrawerStore(DrawerIndex):
    """A `DrawerIndex` kept in one SQLite file, which the threads and processes of a machine share.

    Every call sees every write that had returned, in any process, before it began. Writes are on
    disk when they return, but for `record_access`, which `flush` or `close` makes so. A new file
    takes `decay`. Each process holds the whole index in its own memory.

    >>> with DrawerStore("drawers.db") as store:
    ...     store.add([{"id": "tea", "created_at": "2026-01-01"}])
    1
    >>> with DrawerStore("drawers.db") as store:
    ...     store.top().ids
    ['tea']
    """

    def __init__(self, path: str | os.PathLike[str], decay: DecayConfig | None = None) -> None:
        super().__init__(DecayConfig() if decay is None else decay)
        self._database = Database(
            path, log.FORMAT, lambda connection: log.create(connection, self._shared.decay())
        )
        self._position = _NOTHING_READ
        self._advancing = threading.RLock()
        self._forks = 0
        self._being_written: int | None = None
        """A version that this store is committing. No reader need wait for it."""
        self._is_flushed = True
        self._fold_after = 0
        try:
            stored = self.decay
            if decay is not None and not stored.to_dict().items() <= decay.to_dict().items():
                advice = "leave it out to use that, and call set_decay to change it"
                raise InputError("decay", f"is not the store's own, {stored}; {advice}")
        except BaseException:
            self.close()
            raise

    def set_decay(self, config: DecayConfig) -> None:
        """Score with another config from now on, in every process. This re-sorts the index."""
        data = log.encode_decay(instance("config", config, DecayConfig))
        self._commit(lambda: Change.configure(config), decay=data)

    def flush(self) -> None:
        """Make this store's `record_access` calls survive a power cut."""
        if self._is_flushed:
            self._database.read(id)
        else:  # a synced commit syncs all before it, if it writes anything
            rewrite = f"PRAGMA user_version = {log.FORMAT.version}"
            self._database.write(lambda connection: connection.run(rewrite), self._note_flushed)

    def close(self) -> None:
        """Flush, and let go of the file and the memory. Closing twice is harmless."""

        def finish() -> None:
            self.flush()
            self._shared = SharedIndex(DecayConfig())

        self._database.close(finish)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> NoReturn:
        """A store is not loaded: open it, and `add` an index's `to_columns()`."""
        raise TypeError(
            "a DrawerStore is opened with DrawerStore(path); use DrawerIndex.load for a saved index"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> NoReturn:
        raise TypeError("a DrawerStore cannot be pickled or copied; open its path in each process")

    def __repr__(self) -> str:
        return f"<DrawerStore {self._database.name!r}>"

    def _current(self) -> SharedIndex:
        return self._database.read(self._catch_up)

    def _write(self, change: Change, *, synced: bool = True) -> int:
        written = 0 if synced else self._database.write_alone(partial(self._try_at_once, change))
        return written or self._commit(lambda: change, synced=synced)

    def _try_at_once(self, change: Change, connection: Connection) -> int:
        """Bet that no other process has written (optimistic locking), which spares three of four
        statements. If that is lost, or anything is unusual, nothing is written."""
        seen, index = self._position, self._shared
        if (
            connection.in_transaction
            or self._forks != self._database.forks
            or self._should_fold(seen)
        ):
            return 0
        try:
            written = index.check(change)
        except (KeyError, InputError):
            return 0
        self._is_flushed = False
        position = (
            log.append_if_last(connection, seen, change.encode(), written) if written else None
        )
        self._apply(seen, change, position)
        return 0 if position is None else written

    def _apply(self, seen: Position, change: Change, position: Position | None) -> None:
        """Make a change in memory, if it was logged."""
        if position is not None:
            index = self._shared
            try:
                index.replay([(position.version, change)])
            except MemoryError:  # the write has happened, so this call must not fail
                return
            self._advance(seen, index, position)

    def _advance(self, seen: Position, index: SharedIndex, position: Position) -> None:
        """A reader and a writer may both move on from `seen`. The one that got further wins."""
        with self._advancing:
            if self._position is seen or self._position.version < position.version:
                self._shared, self._position = index, position

    def _should_fold(self, position: Position) -> bool:
        return position.work > self._fold_after and log.is_long(position, len(self._shared))

    def _prune(self, find: Callable[[SharedIndex, bool], list[Any]]) -> list[Any]:
        ids: list[Any] = []

        def decide() -> Change:
            ids[:] = find(self._shared, True)
            return Change.remove(ids)

        self._commit(decide)
        return ids

    def _catch_up(self, connection: Connection) -> SharedIndex:
        """Apply what other processes have written."""
        if self._forks != self._database.forks:
            if not self._shared.is_idle():  # a thread that the fork left behind holds its lock
                self._position = _NOTHING_READ
            self._forks = self._database.forks
        seen = self._position  # read first: neither the index nor the log is ever behind it
        version = log.last_version(connection)
        if version == seen.version or version == self._being_written:
            return self._shared
        try:
            index = self._shared
            found = None if seen is _NOTHING_READ else log.read_since(connection, seen.version)
            if found is None:
                index, found = SharedIndex(DecayConfig()), log.read_all(connection)
            index.replay(found[0])
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise FormatError(
                f"{self._database.name} is damaged ({error}); restore it from a backup"
            ) from error
        self._advance(seen, index, found[1])
        return self._shared

    def _commit(
        self, decide: Callable[[], Change], *, synced: bool = True, decay: bytes | None = None
    ) -> int:
        """Check a change against the latest state, log it, and only then make it in memory.

        If that last step is cut short, the next call finds the change in the log.
        """

        def write(connection: Connection) -> tuple[int, Position, Change, Position | None]:
            self._catch_up_to_write(connection)
            seen, change = self._position, decide()
            written = self._shared.check(change)
            if not written and decay is None:
                return 0, seen, change, None
            kind, data = (Kind.CHANGE, change.encode()) if decay is None else (Kind.DECAY, decay)
            position = log.append(connection, seen, kind, data, written)
            self._being_written = position.version
            self._is_flushed &= synced
            return written, seen, change, position

        written, *_, position = self._database.write(
            write, lambda _, done: self._apply(*done[1:]), synced=synced, after=self._note_settled
        )
        if position and self._should_fold(position):
            self._fold()
        return written

    def _catch_up_to_write(self, connection: Connection) -> None:
        if (
            log.last_version(connection) != self._position.version
            or self._forks != self._database.forks
        ):
            self._current()

    def _fold(self) -> None:
        def write(connection: Connection) -> tuple[Position, SharedIndex, Position]:
            self._catch_up_to_write(connection)
            seen, index = self._position, self._shared
            if not log.is_long(seen, len(index)):  # another process has done it
                return seen, index, seen
            position = log.fold(connection, seen, index)
            self._being_written = position.version
            return seen, index, position

        def settle(connection: Connection, folded: tuple[Position, SharedIndex, Position]) -> None:
            self._advance(*folded)
            self._fold_after = 0
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

        # The caller's own write stands. With no room to fold, the log just grows for a while.
        self._fold_after = self._position.work * 5 // 4
        with suppress(OSError, MemoryError, InputError):
            self._database.write(write, settle, after=self._note_settled)

    def _note_settled(self) -> None:
        self._being_written = None

    def _note_flushed(self, *_: object) -> None:
        self._is_flushed = True
