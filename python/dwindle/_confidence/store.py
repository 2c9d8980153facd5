"""Records whose confidence is recomputed as they are read. Only the bulk calls import NumPy."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from .. import _native
from .._errors import FormatError, InputError
from .._inputs.checks import file_name, instance, store_name
from .._inputs.sources import RecordSource, read_source
from .._inputs.times import Timestamp, read_now
from .._kernels.confidence import ConfidenceConfig
from .._public import public
from .records import Record, to_record

if TYPE_CHECKING:
    from numpy.typing import NDArray

_WRITE_BACK_SECONDS = 0.5
# How long a write-back waits for another process's write, in seconds. This is shorter than other
# writes wait, because the interpreter's exit waits for a write-back.
_WRITE_BACK_TIMEOUT = 5.0


@public
class ConfidenceStore:
    """Keeps records in SQLite, and recomputes their confidence as they are read.

    It is a context manager with `len`, `in`, `del` and iteration over keys, oldest first. Threads
    may share one store, and processes one file. Every write but that of `get` is durable when it
    returns, and every `Record` is scored at its call's `now`. A file keeps the first `config` that
    it is given.

    >>> with ConfidenceStore() as store:
    ...     store.add("db.py", "developer_manual", content="Never retry", contributor="a").action
    ...     store.confirm("db.py", "b").action
    <HookAction.ALLOW: 0>
    <HookAction.DENY: 2>
    """

    def __init__(
        self, path: str | os.PathLike[str] = ":memory:", config: ConfidenceConfig | None = None
    ) -> None:
        if config is not None:
            instance("config", config, ConfidenceConfig)
        name = store_name(path)
        self._records = _native.Records(name, config, ConfidenceConfig())
        self._is_in_memory = name is None
        self._timer: threading.Timer | None = None

    def set_config(self, config: ConfidenceConfig) -> None:
        """Score with another config from now on, in every process."""
        self._records.set_config(instance("config", config, ConfidenceConfig))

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
        """Store a new record. A key that exists is an `InputError`."""
        code = read_source(source)
        at = read_now(now)
        return to_record(self._records.add(key, code, content, contributor, ref_url, at))

    def add_many(self, records: Any, *, now: Timestamp | None = None) -> int:
        """Store a table or rows of new records, all or none, and return how many.

        Each has a `key` and a `source`, and may have the other fields that `to_columns` gives.
        `contributors` is a list of names, and a `contributor_count` must agree with it. A record
        with no `created_at` takes `now`.
        """
        from .bulk import read_records

        at = read_now(now)
        return self._records.add_many(read_records(records), at)

    def edit(
        self,
        key: str,
        *,
        content: str | None = None,
        ref_url: str | None = None,
        now: Timestamp | None = None,
    ) -> Record:
        """Change a record's content or its reference; `""` clears either.

        New content is no longer `confirmed`. The counts stay.
        """
        return to_record(self._records.edit(key, content, ref_url, read_now(now)))

    def confirm(
        self, key: str, contributor: str | None = None, *, now: Timestamp | None = None
    ) -> Record:
        """Count a confirmation and an access, so that the record's age is 0 again.

        The contributor is counted too, if they are new to the record.
        """
        return to_record(self._records.confirm(key, contributor, read_now(now)))

    def challenge(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Count a challenge. The value stays, but the record is no longer `confirmed`."""
        return to_record(self._records.challenge(key, read_now(now)))

    def get(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Score a record by the time since its last access, and then count this call as an access.

        So a stale record is fresh at the next `get`; `peek` has no such effect. The call does
        not wait for the disk: this store sees the access at once, and the file about half a second
        later.
        """
        record = to_record(self._records.read(key, read_now(now), True))
        self._write_back_soon()
        return record

    def peek(self, key: str, *, now: Timestamp | None = None) -> Record:
        """Score a record as `get` does, but write nothing. This is what a hook should call."""
        return to_record(self._records.read(key, read_now(now), False))

    def top(self, k: int = 10, *, now: Timestamp | None = None) -> list[Record]:
        """The `k` most trusted records, best first, as `peek` gives them."""
        return list(map(to_record, self._records.top(k, read_now(now))))

    def to_columns(self, *, now: Timestamp | None = None) -> "dict[str, NDArray[Any]]":
        """Every field of every record as an array, oldest first, with the `confidence` and
        `action` that `peek` would give. It writes nothing, and `add_many` takes it back whole."""
        return self._records.to_columns(read_now(now))

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Write one consistent copy, which is itself a store, while others go on writing."""
        self._records.backup(file_name(path))

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Replace the records and the config, for every process, by a backup's."""
        self._records.restore(file_name(path))

    def flush(self) -> None:
        """Save the accesses that `get` counted, and erase what was removed or overwritten."""
        self._records.flush()

    def close(self) -> None:
        """Flush, and close the file. Closing twice is harmless."""
        if (timer := self._timer) is not None:
            timer.cancel()
        self._records.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._records)

    def __contains__(self, key: object) -> bool:
        return self._records.contains(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._records.keys())

    def __delitem__(self, key: str) -> None:
        self._records.remove(key)

    def __repr__(self) -> str:
        return f"<ConfidenceStore {self._records.path!r}>"

    def _write_back_soon(self) -> None:
        # A timer that was waiting at a fork is dead in the child.
        if self._is_in_memory or ((timer := self._timer) is not None and timer.is_alive()):
            return
        self._timer = timer = threading.Timer(_WRITE_BACK_SECONDS, self._write_back)
        # Exit waits for the timer, so a program that never closes the store still writes back. But
        # a daemon thread that keeps calling `get` during exit must not keep the process alive.
        is_exiting = not threading.main_thread().is_alive()
        timer.daemon = is_exiting and threading.current_thread().daemon
        # If no thread can be started, the next write saves the accesses.
        with suppress(RuntimeError):
            timer.start()

    def _write_back(self) -> None:
        self._timer = None
        # On failure the accesses stay queued, and the next write or flush reports the fault.
        with suppress(OSError, FormatError, InputError):
            give_up_at = time.monotonic() + _WRITE_BACK_TIMEOUT
            while not self._records.try_to_write_back():
                if time.monotonic() > give_up_at:
                    if threading.main_thread().is_alive():
                        self._write_back_soon()
                    return
                time.sleep(0.005)
