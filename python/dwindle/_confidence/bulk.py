"""Many records at once, into the store's tables and out of them."""

import functools
import re
import sqlite3
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value
from .._inputs.cells import NO_TIME, to_builtin
from .._inputs.checks import MAX_COUNT
from .._inputs.times import Timestamp, parse_now, warn_if_naive
from .._kernels.confidence import ConfidenceConfig
from .._native import Column, TimeParser, base_scores, is_null
from .._sqlite import Connection
from .._table.records import Records, read_records
from .records import read_source
from .tables import KEY_IN_USE, WriteBack, storable

_OPTIONAL = (
    "content",
    "ref_url",
    "contributors",
    "confirmation_count",
    "created_at",
    "last_accessed_at",
)
_INSERTED = (
    "key", "source", "created_at", "last_accessed_at", "confirmed", "value", "confirmation_count",
    "contributor_count", "ref_url", "content",
)  # fmt: skip


class NewRecords:
    """Records that have been read and checked, but for their keys being new."""

    def __init__(self, records: object, config: ConfidenceConfig, now: Timestamp | None) -> None:
        self._config, self._times = config, TimeParser()
        self._now = parse_now(self._times, now)
        self._columns, self._rows = read_records(
            records, "records", ("key", "source"), _OPTIONAL, self._read
        )
        warn_if_naive(self._times)

    def __len__(self) -> int:
        return len(self._rows)

    def insert(self, connection: Connection) -> None:
        if not len(self):
            return
        columns, used = self._columns, "SELECT seq FROM sqlite_sequence WHERE name = 'records'"
        first = 1 + max((id for (id,) in connection.run(used)), default=0)
        before = connection.total_changes
        insert = (
            f"INSERT INTO records (id, {', '.join(_INSERTED)}) VALUES (?{', ?' * len(_INSERTED)})"
        )
        try:
            connection.executemany(
                insert, zip(count(first), *(columns[name] for name in _INSERTED))
            )
        except sqlite3.IntegrityError:
            place = connection.total_changes - before
            key = columns["key"][place]
            problem = (
                "is in this batch twice; keep one of its rows"
                if key in columns["key"][:place]
                else KEY_IN_USE
            )
            raise invalid_value("key", key, problem, int(self._rows[place])) from None
        credits = (
            (id, name)
            for id, names in enumerate(columns["contributors"], first)
            if names
            for name in names
        )
        connection.executemany("INSERT INTO contributors VALUES (?, ?)", credits)

    def _read(self, records: Records) -> dict[str, Any]:
        keys, contents = _storable(records, "key"), _storable(records, "content", keep_blank=True)
        sources, urls = records.cells("source", _read_source), _storable(records, "ref_url")
        contributors = records.cells("contributors", _read_names)
        confirmations = (
            np.nan_to_num(records.numbers("confirmation_count"))
            .clip(0, MAX_COUNT)
            .astype(np.int64)
            .tolist()
        )
        created = records.times("created_at", self._times).view(np.int64)
        accessed = records.times("last_accessed_at", self._times).view(np.int64)
        authors = [len(names) if names else 0 for names in contributors]

        @functools.cache
        def value(source: int | None, confirmations: int, authors: int, has_ref: bool) -> float:
            """As `add` leaves it, or as the last `confirm` would."""
            if not confirmations:
                return base_scores()[source or 0]
            return self._config.confidence(source or 0, confirmations, authors, 0, has_ref)

        return {
            "key": keys,
            "source": sources,
            "created_at": np.where(created == NO_TIME, self._now, created).tolist(),
            "last_accessed_at": np.where(accessed == NO_TIME, np.array(None), accessed).tolist(),
            "confirmed": [1 if confirmed else 0 for confirmed in confirmations],
            "value": list(map(value, sources, confirmations, authors, map(bool, urls))),
            "confirmation_count": confirmations,
            "contributor_count": authors,
            "ref_url": urls,
            "content": [content or "" for content in contents],
            "contributors": contributors,
        }


def _storable(records: Records, field: str, *, keep_blank: bool = False) -> list[Any]:
    texts = records.texts(field, keep_blank=keep_blank)
    if not all(map(str.isascii, filter(None, texts))):
        try:
            for row, text in enumerate(texts):
                storable(field, text or "", row)
        except InputError as error:
            records.note(error)
    return texts


@functools.lru_cache(maxsize=64, typed=True)
def _source_code(cell: Any) -> int:
    # A file holds a code as text.
    return int(
        read_source(int(cell) if isinstance(cell, str) and cell.strip() in tuple("01234") else cell)
    )


def _read_source(cell: Any, row: int) -> int:
    try:
        return _source_code(cell) if isinstance(cell, str | int) else int(read_source(cell))
    except InputError as error:
        raise InputError("source", error._problem, row) from None


def _read_names(cell: Any, row: int) -> list[str]:
    """Distinct names. Text is one name, unless it looks like several."""
    if isinstance(cell, str) and not re.search(r"[,;|\[]", cell):
        cell = [cell]
    if isinstance(cell, str | bytes | Mapping) or not isinstance(cell, Iterable):
        raise invalid_value("contributors", cell, "is not a list of names; split it into one", row)
    names = (
        name if type(name) is str else None if is_null(name) else to_builtin(name) for name in cell
    )
    return [
        storable("contributors", name, row) for name in dict.fromkeys(names) if name or name == 0
    ]


_SCORED = {
    "id": "id",
    "source": "source",
    "created_at": "created_at",
    "last_accessed_at": f"coalesce(last_accessed_at, {NO_TIME + 1} - 1)",
    "confirmation_count": "confirmation_count",
    "contributor_count": "contributor_count",
    "has_ref": "coalesce(ref_url, '') != ''",
}
_LISTED = _SCORED | {"challenge_count": "challenge_count", "confirmed": "confirmed", "key": "key"}


def select_all(
    connection: Connection, write_backs: Iterable[WriteBack], *, listed: bool
) -> NDArray[Any]:
    """Every record, oldest first, as it will be once the write-backs are in."""
    columns = _LISTED if listed else _SCORED
    dtype = np.dtype([(name, object if name == "key" else np.int64) for name in columns])
    rows: NDArray[Any] = np.fromiter(
        connection.rows(f"SELECT {', '.join(columns.values())} FROM records ORDER BY id"), dtype
    )
    ids, accessed = (
        np.array([(w.id, w.accessed_at) for w in write_backs], np.int64).reshape(-1, 2).T
    )
    if len(ids) and len(rows):
        places = rows["id"].searchsorted(ids).clip(max=len(rows) - 1)
        found = rows["id"][places] == ids
        np.maximum.at(rows["last_accessed_at"], places[found], accessed[found])
    return rows


def kernel_inputs(rows: NDArray[Any], now: int) -> list[NDArray[Any]]:
    """The arguments of `ConfidenceConfig.confidence`."""
    since = Column(np.maximum(rows["created_at"], rows["last_accessed_at"])).as_times("us", True)
    ages = TimeParser().ages(since, now)
    return [
        rows["source"],
        rows["confirmation_count"],
        rows["contributor_count"],
        ages,
        rows["has_ref"],
    ]


def to_columns(rows: NDArray[Any], config: ConfidenceConfig, now: int) -> dict[str, NDArray[Any]]:
    confidence, confirmed = config.confidence(*kernel_inputs(rows, now)), rows["confirmed"] != 0
    if not set(map(type, rows["key"])) <= {str}:
        raise ValueError("a key is not text")
    return {
        "key": rows["key"].copy(),
        "source": rows["source"].astype(np.uint8),
        **{name: rows[name].astype("M8[us]") for name in ("created_at", "last_accessed_at")},
        **{
            name: rows[name].copy()
            for name in ("confirmation_count", "contributor_count", "challenge_count")
        },
        "confirmed": confirmed,
        "confidence": confidence,
        "action": config.gate(confidence, confirmed),
    }
