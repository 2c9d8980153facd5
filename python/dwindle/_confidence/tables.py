"""The tables of a confidence store, and single rows of them. docs/formats.md describes them."""

from typing import NamedTuple

from .._errors import invalid_value
from .._inputs.checks import one_more, text
from .._sqlite import Connection, Format

FORMAT = Format(
    "a confidence store",
    "ConfidenceStore",
    int.from_bytes(b"dwin"),
    1,
    "SELECT key, name FROM records, contributors LIMIT 0",
)
KEY_IN_USE = "is already in the store; confirm it, or delete it first"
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


class Row(NamedTuple):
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


TYPES = tuple(Row.__annotations__.values())
_FIXED = Row._fields.index("last_accessed_at")
SELECT = f"SELECT {', '.join(Row._fields)} FROM records WHERE key = ?"
_UPDATE = f"UPDATE records SET {' = ?, '.join(Row._fields[_FIXED:])} = ? WHERE id = ?"


class WriteBack(NamedTuple):
    """What a `get` has yet to write, and enough of the row it saw to tell if it is outdated."""

    id: int
    confirmation_count: int
    accessed_at: int
    value: float

    def applied_to(self, row: Row) -> Row:
        if row.id != self.id or accessed(row, self.accessed_at) != self.accessed_at:
            return row
        current = row.confirmation_count == self.confirmation_count
        return row._replace(
            last_accessed_at=self.accessed_at, value=self.value if current else row.value
        )


def create(connection: Connection) -> None:
    for table in _TABLES:
        connection.run(table)


def accessed(row: Row, at: int) -> int:
    """The time of the last access after one more at `at`. It never moves back."""
    return at if row.last_accessed_at is None else max(row.last_accessed_at, at)


def credited(connection: Connection, row: Row, contributor: str | None) -> Row:
    """Note a contributor, and count them if they are new to the record."""
    insert = "INSERT OR IGNORE INTO contributors VALUES (?, ?)"
    if contributor and connection.execute(insert, (row.id, contributor)).rowcount:
        return row._replace(contributor_count=one_more(row.contributor_count))
    return row


def saved(connection: Connection, row: Row) -> Row:
    connection.run(_UPDATE, (*row[_FIXED:], row.id))
    return row


def storable(name: str, value: object, row: int | None = None) -> str:
    if not isinstance(value, str):
        raise invalid_value(name, value, "has the wrong type; give a str", row)
    checked = text(name, value)
    try:
        checked.encode()
    except UnicodeEncodeError:
        advice = 'replace it, as .encode(errors="backslashreplace").decode() does'
        raise invalid_value(
            name, value, f"holds a lone surrogate, which UTF-8 cannot; {advice}", row
        ) from None
    return checked
