"""`ConfidenceStore` in bulk, beside the least SQL that touches the same rows."""

import itertools
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import dwindle
from harness.data import DAY, MILLION, NOW
from harness.labels import OURS, count

SCORED = "source, created_at, last_accessed_at, confirmation_count, contributor_count, ref_url"
NEEDED = {"top": f"id, {SCORED}", "to_columns": f"key, challenge_count, confirmed, {SCORED}"}


@pytest.fixture(scope="module")
def records():
    rng = np.random.default_rng(0)
    return {
        "key": [f"file:src/module_{row}.py" for row in range(MILLION)],
        "source": rng.integers(0, 5, MILLION),
        "content": [f"Note {row}: never retry this call" for row in range(MILLION)],
        "confirmation_count": rng.geometric(0.5, MILLION) - 1,
        "created_at": (NOW - rng.integers(0, 730 * DAY, MILLION)) * 10**6,
    }


def bench_add_many(race, records, tmp_path):
    """The confidence store: loading

    `executemany` is given finished rows, and the store's own table to put them in.
    """
    rows = list(zip(*(np.asarray(column).tolist() for column in records.values()), strict=True))
    insert = f"INSERT INTO records ({', '.join(records)}, value) VALUES (?, ?, ?, ?, ?, 0.5)"
    paths = (tmp_path / f"{number}.db" for number in itertools.count())

    def ours():
        with dwindle.ConfidenceStore(path := next(paths)) as store:
            added = store.add_many(records)
        path.unlink()
        return added

    def bare():
        dwindle.ConfidenceStore(path := next(paths)).close()
        with closing(sqlite3.connect(path)) as connection, connection:
            added = connection.executemany(insert, rows).rowcount
        path.unlink()
        return added

    race(
        f"add_many of {count(MILLION)} records",
        {OURS: ours, "executemany": bare},
        np.testing.assert_equal,
    )


@pytest.mark.parametrize("read", NEEDED)
def bench_whole_store(race, records, tmp_path, read):
    """The confidence store: reading every record

    `SELECT` only fetches the columns that are needed.
    """
    path = tmp_path / "records.db"
    with dwindle.ConfidenceStore(path) as store, closing(sqlite3.connect(path)) as connection:
        store.add_many(records)
        select = f"SELECT {NEEDED[read]} FROM records"
        field = {
            OURS: getattr(store, read),
            "SELECT": lambda: connection.execute(select).fetchall(),
        }
        race(f"{read} of {count(MILLION)} records", field)
