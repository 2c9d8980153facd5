//! The statements that make an empty drawer store.

/// A group's drawers lie together in `drawers`, and its texts and vectors lie together in tables of their
/// own, so that ranking reads none of those.
///
/// `ids` is no `UNIQUE` constraint, since SQLite would read such an index only by way of the table, and
/// pass over an entry whose row it cannot find. `check_absent` must see that entry.
///
/// The view `vectors` is for people who read the file with SQL. dwindle reads the pieces.
pub const CREATE: &str = "
CREATE TABLE config (
    decay TEXT NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE state (
    config_version INTEGER NOT NULL,
    last_number INTEGER NOT NULL,
    last_extent INTEGER NOT NULL,
    id_kind TEXT,
    group_kind TEXT,
    dimensions INTEGER NOT NULL,
    drawers INTEGER NOT NULL,
    texts INTEGER NOT NULL,
    vectors INTEGER NOT NULL,
    vector_generation INTEGER NOT NULL,
    cursor_key INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE groups (
    id INTEGER PRIMARY KEY,
    name UNIQUE,
    drawers INTEGER NOT NULL,
    version INTEGER NOT NULL,
    next_place INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE drawers (
    group_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    id NOT NULL,
    importance REAL NOT NULL,
    created_at INTEGER NOT NULL,
    last_accessed_at INTEGER,
    access_count INTEGER NOT NULL,
    domain TEXT,
    pinned INTEGER NOT NULL,
    expires_at INTEGER,
    fact_key TEXT,
    episode TEXT,
    parts INTEGER NOT NULL,
    place INTEGER NOT NULL,
    content_hash INTEGER,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (group_id, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX ids ON drawers (id);
CREATE INDEX facts ON drawers (group_id, fact_key, created_at) WHERE fact_key IS NOT NULL;
CREATE INDEX contents ON drawers (group_id, content_hash)
    WHERE content_hash IS NOT NULL AND fact_key IS NULL;
CREATE TABLE texts (
    place INTEGER PRIMARY KEY,
    number INTEGER NOT NULL,
    content TEXT,
    metadata TEXT,
    checksum INTEGER NOT NULL
);
CREATE TABLE vector_pieces (
    key INTEGER PRIMARY KEY,
    piece BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE VIEW vectors AS SELECT number, (
    SELECT CAST(group_concat(piece, '') AS BLOB) FROM vector_pieces
    WHERE key BETWEEN place * 128 AND place * 128 + 127
) AS vector FROM drawers WHERE parts & 2;
CREATE TABLE vector_sums (
    group_id INTEGER PRIMARY KEY,
    vectors INTEGER NOT NULL,
    sum BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE model (
    vector BLOB NOT NULL,
    checksum INTEGER NOT NULL
);
CREATE TABLE changes (
    version INTEGER PRIMARY KEY,
    previous INTEGER NOT NULL,
    group_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    parts INTEGER NOT NULL,
    checksum INTEGER NOT NULL
);";

/// The tables that a `restore` replaces.
pub const CONTENT_TABLES: [&str; 7] =
    ["state", "groups", "drawers", "texts", "vector_pieces", "vector_sums", "model"];
