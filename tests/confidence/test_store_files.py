import dataclasses
import math
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from dwindle import ConfidenceStore, FormatError, InputError
from support import FORMATS

SAVED = FORMATS / "store_v1.sqlite"


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(SAVED, tmp_path / "store.db"))


def edit(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def folder(path):
    # The -shm file is scratch memory that every reader writes to.
    files = path.parent.iterdir()
    return {file.name: file.name.endswith("-shm") or file.read_bytes() for file in files}


def assert_refused_untouched(path, match=None):
    before = folder(path)
    with pytest.raises(FormatError, match=match):
        ConfidenceStore(path)
    assert folder(path) == before


def test_version_1_opens(path):
    created, accessed = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)
    with ConfidenceStore(path) as store:
        assert list(store) == ["db.py", "記憶"]
        score = (pytest.approx(0.5 * math.log2(3) * 2 / 3 * 1.5), 1, 2, int(created.timestamp()), 1)
        wanted = ("db.py", "Never retry", 3, "docs/db.md", created, accessed, True, score, 2)
        assert dataclasses.astuple(store.peek("db.py", now=accessed)) == wanted
        assert store.confirm("db.py", "reviewer").score.contributor_count == 2
        assert store.peek("記憶").last_accessed_at is None


def test_reading_changes_no_byte(path):
    before = folder(path)
    with ConfidenceStore(path) as store:
        assert len([store.peek(key) for key in store]) == len(store) == 2
        store.flush()
    assert folder(path) == before


@pytest.mark.parametrize("content", [b"\n", b"id,x\n" * 999, bytes(8192), b"SQLite format 3\0"])
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    assert_refused_untouched(path)


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_other_databases_are_refused(tmp_path, mode):
    edit(tmp_path / "a.db", f"PRAGMA journal_mode = {mode}; CREATE TABLE records (key)")
    assert_refused_untouched(tmp_path / "a.db", "not a confidence store")


def test_another_programs_unfinished_log_is_left_alone(tmp_path):
    (tmp_path / "crashed").mkdir()
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text)")
        for file in tmp_path.glob("a.db*"):
            shutil.copy(file, tmp_path / "crashed")
    assert_refused_untouched(tmp_path / "crashed/a.db")


def test_a_newer_version_is_refused(path):
    edit(path, "PRAGMA user_version = 2")
    assert_refused_untouched(path, r"version 2.*upgrade")


def test_a_cut_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:9000])
    assert_refused_untouched(path, "damaged")


def test_a_missing_table_is_refused(path):
    edit(path, "DROP TABLE contributors")
    assert_refused_untouched(path, "damaged")


@pytest.mark.parametrize(
    "damage",
    [
        "source = 9",
        "value = 'high'",
        "confirmation_count = -5",
        "created_at = -9223372036854775808",
        "last_accessed_at = 9223372036854775807",
        "content = x'00'",
        "content = CAST(x'ff' AS TEXT)",
    ],
)
def test_a_damaged_record_is_a_format_error(path, damage):
    edit(path, f"UPDATE records SET {damage} WHERE key = 'db.py'")
    with ConfidenceStore(path) as store:
        for call in (store.get, store.peek, store.confirm, store.challenge):
            with pytest.raises(FormatError, match="damaged"):
                call("db.py")
        assert store.confirm("記憶").confirmed


def test_random_damage_gives_only_documented_errors(tmp_path):
    rng, whole, refusals = random.Random(5), SAVED.read_bytes(), 0
    used = [place for place, byte in enumerate(whole) if byte]
    for trial in range(150):
        damaged = bytearray(whole)
        for place in rng.sample(used, 2):
            damaged[place] = rng.randrange(256)
        path = tmp_path / f"{trial}.db"
        path.write_bytes(damaged)
        try:
            with ConfidenceStore(path) as store:
                for key in store:
                    assert 0 <= store.get(key).score.value <= 1
                    assert store.confirm(key, "new").confirmed
                store.add("new", 0)
        except (FormatError, KeyError, OSError):
            refusals += 1
    assert 30 < refusals < 150


@pytest.mark.parametrize("name", ["a b#c%41.db", "記憶.db"])
def test_odd_names_and_empty_files_become_stores(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).touch()
    with ConfidenceStore(name) as store:
        monkeypatch.chdir(tmp_path.parent)
        store.add("k", 0)
    assert [file.name for file in tmp_path.iterdir()] == [name]
    with ConfidenceStore(tmp_path / name) as store:
        assert list(store) == ["k"]


def test_bad_paths_and_configs(tmp_path):
    for bad in (None, 3, "", "a\0b"):
        with pytest.raises(InputError, match="path"):
            ConfidenceStore(bad)
    for bad in (tmp_path, tmp_path / "absent/store.db"):
        with pytest.raises(OSError, match=r"unable to open"):
            ConfidenceStore(bad)
    with pytest.raises(InputError, match="config"):
        ConfidenceStore(tmp_path / "store.db", {})
    assert not list(tmp_path.iterdir())
