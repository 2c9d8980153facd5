"""The one table of a `DrawerStore`: a snapshot, and the numbered changes since.

docs/formats.md describes it.
"""

import json
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from .._kernels.decay import DecayConfig
from .._native import Change, SharedIndex, crc32
from .._sqlite import Connection, Format

FORMAT = Format(
    "a drawer store",
    "DrawerStore",
    int.from_bytes(b"dwdr"),
    1,
    "SELECT version, kind, continued, work, checksum, data FROM log LIMIT 0",
    shrinks=True,
)
_TABLE = """CREATE TABLE log (
    version INTEGER PRIMARY KEY,
    kind INTEGER NOT NULL,
    continued INTEGER NOT NULL,
    work INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    data BLOB NOT NULL
)"""
_PIECE_BYTES = 16 << 20

# Work is counted in what loading one drawer of a snapshot takes.
_WORK_OF_AN_ENTRY = 25
# A fold leaves this much of the log, so that a process that is only a little behind need not start
# again from the snapshot.
_WORK_KEPT = 25_000


class Kind(IntEnum):
    CHANGE = 0
    DECAY = 1
    SNAPSHOT_DECAY = 2
    SNAPSHOT_DRAWERS = 3


_OF_DECAY = frozenset({Kind.DECAY, Kind.SNAPSHOT_DECAY})


class Position(NamedTuple):
    """The last row of the log, and the work of replaying all since the snapshot."""

    version: int
    work: int


def create(connection: Connection, decay: DecayConfig) -> None:
    connection.run(_TABLE)
    _write_snapshot(connection, Position(0, 0), SharedIndex(decay))


def last_version(connection: Connection) -> int:
    """0 only for a damaged log."""
    return connection.run("SELECT max(version) FROM log")[0][0] or 0


_DECAY_KEYS = DecayConfig().to_dict().keys()  # a subclass may have more


def encode_decay(decay: DecayConfig) -> bytes:
    return json.dumps(
        {key: value for key, value in decay.to_dict().items() if key in _DECAY_KEYS}
    ).encode()


def append(
    connection: Connection, after: Position, kind: int, data: bytes, drawers: int
) -> Position:
    """Write an entry, in pieces if it is large. `drawers` is how many it changes."""
    version, work = after.version, 0 if kind >= Kind.SNAPSHOT_DECAY else _work(after, data, drawers)
    for start in range(0, len(data), _PIECE_BYTES):
        piece, continued = data[start : start + _PIECE_BYTES], start + _PIECE_BYTES < len(data)
        version += 1
        checksum = crc32(piece, _seed(version, kind, continued))
        connection.execute(
            "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?)",
            (version, kind, continued, work, checksum, piece),
        )
    return Position(version, work)


def append_if_last(
    connection: Connection, after: Position, data: bytes, drawers: int
) -> Position | None:
    """Commit a small change in one unsynced statement, if `after` is still the log's end."""
    version, work = after.version + 1, _work(after, data, drawers)
    values = (version, work, crc32(data, _seed(version, 0, 0)), data)
    if len(data) <= _PIECE_BYTES and connection.try_to_write(_APPEND_IF_LAST, values, synced=False):
        return Position(version, work)
    return None


# A row whose `work` is null is ignored. INSERT ... SELECT would go by way of a temporary table.
_APPEND_IF_LAST = f"""INSERT OR IGNORE INTO log VALUES (?1, {Kind.CHANGE:d}, 0,
    CASE WHEN ?1 - 1 = (SELECT max(version) FROM log) THEN ?2 END, ?3, ?4)"""


def _work(after: Position, data: bytes, drawers: int) -> int:
    return after.work + _WORK_OF_AN_ENTRY + max(2 * drawers, len(data) // 16)


def is_long(position: Position, drawers: int) -> bool:
    """Whether replaying the log would take half as long as loading the snapshot."""
    return position.work > drawers // 2 + 2 * _WORK_KEPT


def fold(connection: Connection, position: Position, index: SharedIndex) -> Position:
    """Replace the old snapshot and nearly all of the log by a snapshot of `index`."""
    first_kept = f"""SELECT min(version) + 1 FROM log
        WHERE version > ({_LAST_SNAPSHOT}) AND NOT continued AND work >= ?"""
    connection.run(f"DELETE FROM log WHERE version < ({first_kept})", (position.work - _WORK_KEPT,))
    position = _write_snapshot(connection, position, index)
    # Each statement is only sure to free one page, since `sqlite3` stops at a row with no columns.
    while connection.run("PRAGMA freelist_count") != [(0,)] and connection.run(
        "PRAGMA auto_vacuum"
    ) == [(2,)]:
        for _ in range(256):
            connection.run("PRAGMA incremental_vacuum")
    return position


_LAST_SNAPSHOT = f"SELECT max(version) FROM log WHERE kind = {Kind.SNAPSHOT_DRAWERS:d}"


def read_since(
    connection: Connection, version: int
) -> tuple[list[tuple[int, Change]], Position] | None:
    """The changes after `version`, and where they end. None if a fold has removed some of them."""
    data = f"CASE WHEN kind < {Kind.SNAPSHOT_DECAY:d} THEN data END"
    rows = connection.run(f"SELECT {_COLUMNS}, {data} FROM log WHERE version > ?", (version,))
    if not rows or rows[0][0] != version + 1:
        return None
    position = _end_of(rows)
    return list(_changes([row for row in rows if row[1] < Kind.SNAPSHOT_DECAY])), position


def read_all(connection: Connection) -> tuple[list[tuple[int, Change]], Position]:
    """The snapshot and the changes since, and where they end."""
    start = f"SELECT max(version) FROM log WHERE kind = {Kind.SNAPSHOT_DECAY:d}"
    rows = connection.run(f"SELECT {_COLUMNS}, data FROM log WHERE version >= ({start})")
    if not any(row[1] == Kind.SNAPSHOT_DRAWERS for row in rows):
        raise ValueError("it has no snapshot")
    position = _end_of(rows)
    return list(_changes(rows)), position


_COLUMNS = "version, kind, continued, work, checksum"


def _write_snapshot(connection: Connection, after: Position, index: SharedIndex) -> Position:
    snapshot = index.snapshot(None)
    after = append(connection, after, Kind.SNAPSHOT_DECAY, encode_decay(snapshot.decay), 0)
    return append(connection, after, Kind.SNAPSHOT_DRAWERS, snapshot.encode(), 0)


def _seed(version: int, kind: int, continued: int) -> int:
    return (version * 8 + kind * 2 + continued) & 0xFFFF_FFFF


def _end_of(rows: list[Any]) -> Position:
    version, _, continued, work, *_ = rows[-1]
    if continued or version - rows[0][0] != len(rows) - 1:
        raise ValueError("part of its log is missing")
    return Position(version, int(work))


def _changes(rows: list[Any]) -> Iterator[tuple[int, Change]]:
    """Empties `rows` as it goes, to free their data."""
    rows.reverse()
    pieces: list[bytes] = []
    while rows:
        version, kind, continued, _, checksum, data = rows.pop()
        if crc32(data, _seed(version, kind, continued)) != checksum:
            raise ValueError(f"the checksum of entry {version} does not match")
        if continued or pieces:
            pieces.append(data)
            if continued:
                continue
            data, pieces = b"".join(pieces), []
        if kind in _OF_DECAY:
            yield version, Change.configure(DecayConfig.from_dict(json.loads(data)))
        else:
            yield version, Change.decode(data)
