"""`ConfidenceStore` in bulk, beside the least SQL that touches the same rows."""

import itertools
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial

import numpy as np
import pytest

import dwindle
from harness.data import DAY, MILLION, NOW
from harness.labels import OURS, count
from harness.race import timed
from peers.with_rusqlite import Bare

KEY = "file:src/module_7.py"
SCORED = "id, source, created_at, last_accessed_at, confirmation_count, contributor_count, has_ref"
NEEDED = {
    "top": f"SELECT {SCORED} FROM scores",
    "to_columns": "SELECT * FROM scores JOIN notes USING (id)",
}
INSERT = """INSERT INTO scores VALUES (?1, ?2, ?3, NULL, ?4, 0, 0, ?1);
    INSERT INTO notes VALUES (?1, 'file:src/module_' || ?1 || '.py', 0, 0, NULL, NULL,
        'Note ' || ?1 || ': never retry this call', ?1)"""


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


@pytest.fixture(scope="module")
def path(records, tmp_path_factory):
    with dwindle.ConfidenceStore(path := tmp_path_factory.mktemp("store") / "records.db") as store:
        store.add_many(records)
    return path


def bench_add_many(race, records, tmp_path):
    """The confidence store: loading

    Bare `rusqlite` is given finished rows, and the store's own tables to put them in.
    """
    numbers = [records[name] for name in ("source", "created_at", "confirmation_count")]
    rows = np.column_stack([np.arange(MILLION), *numbers])
    paths = (tmp_path / f"{number}.db" for number in itertools.count())

    def ours():
        with dwindle.ConfidenceStore(path := next(paths)) as store:
            store.add_many(records)
        path.unlink()

    def bare():
        dwindle.ConfidenceStore(path := next(paths)).close()
        with Bare(path) as connection:
            connection.run(INSERT, rows)
        path.unlink()

    race(f"add_many of {count(MILLION)} records", {OURS: ours, "bare rusqlite": bare})


@pytest.mark.parametrize("read", NEEDED)
def bench_whole_store(race, path, read):
    """The confidence store: reading every record

    Python's `SELECT` only fetches the columns that are needed.
    """
    with dwindle.ConfidenceStore(path) as store, closing(sqlite3.connect(path)) as connection:
        field = {OURS: getattr(store, read)}
        field["SELECT"] = lambda: connection.execute(NEEDED[read]).fetchall()
        race(f"{read} of {count(MILLION)} records", field)


def bench_peek_beside_top(race, path):
    """The confidence store: the longest peek while another thread runs top"""

    def experiment():
        with dwindle.ConfidenceStore(path) as store:
            peek, waits = partial(store.peek, KEY), []
            alone = timed(store.top)
            (ranking := threading.Thread(target=store.top)).start()
            while ranking.is_alive() or not waits:
                waits.append(timed(peek))
        return {OURS: max(waits), "dwindle, the top": alone}

    race.record(f"the longest peek, {count(MILLION)} records", race.once(experiment))


def bench_hook(race, path, tmp_path):
    """The confidence store: a new process that reads one record

    Both have their bytecode cached, as an installed package does.
    """
    select = f"SELECT * FROM notes JOIN scores USING (id) WHERE key = {KEY!r}"
    scripts = {
        OURS: f"import dwindle; dwindle.ConfidenceStore({str(path)!r}).peek({KEY!r})",
        "sqlite3": f"import sqlite3; sqlite3.connect({str(path)!r}).execute({select!r}).fetchone()",
    }
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(tmp_path)}
    run = partial(subprocess.run, check=True, env=os.environ | cached)
    field = {who: partial(run, [sys.executable, "-c", code]) for who, code in scripts.items()}
    for warm_up in field.values():
        warm_up()
    race("a process that peeks", field)
