import math
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from dwindle import ConfidenceConfig, ConfidenceStore, FormatError, InputError
from support import FORMATS, refused


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(FORMATS / "store_v2.sqlite", tmp_path / "store.db"))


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
    edit(path, "PRAGMA user_version = 3")
    assert_refused_untouched(path, r"version 3.*upgrade")


def test_a_cut_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:9000])
    assert_refused_untouched(path, "damaged")


def test_a_missing_table_is_refused(path):
    edit(path, "DROP TABLE state")
    assert_refused_untouched(path, "damaged")


@pytest.mark.parametrize(
    "damage",
    [
        "scores SET source = 9",
        "scores SET source = 1",
        "scores SET confirmation_count = 'many'",
        "scores SET created_at = created_at + 1",
        "scores SET last_accessed_at = NULL",
        "notes SET confirmed = 1 - confirmed",
        "notes SET content = 'Always retry'",
        "notes SET content = CAST(content AS BLOB)",
    ],
)
def test_a_damaged_record_is_a_format_error(path, damage):
    edit(path, f"UPDATE {damage} WHERE id = 1")
    with ConfidenceStore(path) as store:
        for call in (store.get, store.peek, store.confirm, store.challenge):
            with pytest.raises(FormatError, match="damaged"):
                call("db.py")
        for call in (store.top, store.to_columns):
            with pytest.raises(FormatError, match="damaged"):
                call()
        assert store.confirm("記憶").confirmed


def half_life_of(store):
    """As the scores show it."""
    if "k" not in store:
        store.add("k", 0, now="2026-01-01")
    fresh, later = (store.peek("k", now=now).score.value for now in ("2026-01-01", "2026-01-02"))
    return pytest.approx(1 / math.log2(fresh / later), rel=1e-6)


def test_a_file_keeps_the_first_config_that_it_is_given(tmp_path):
    path = tmp_path / "store.db"
    with ConfidenceStore(path) as plain:
        assert half_life_of(plain) == 90
        with ConfidenceStore(path, ConfidenceConfig(7)) as given:
            assert half_life_of(given) == half_life_of(plain) == 7
    for other in (ConfidenceConfig(), ConfidenceConfig(7, contributor_rule="bonus")):
        with refused("config", match="set_config"):
            ConfidenceStore(path, other)
    with ConfidenceStore(path) as plain, ConfidenceStore(path, ConfidenceConfig(7)) as given:
        assert half_life_of(plain) == 7
        plain.set_config(ConfidenceConfig(30))
        assert half_life_of(given) == 30
        with refused("config"):
            plain.set_config(None)
    ConfidenceStore(path, ConfidenceConfig(30)).close()


def test_a_stored_config_equals_itself(tmp_path):
    rng = random.Random(1)
    configs = [ConfidenceConfig(math.inf, confirmation_cap=1, contributor_rule="bonus")]
    for _ in range(10):
        deny = rng.random()
        configs.append(ConfidenceConfig(rng.random(), 1 + rng.random(), deny, deny * rng.random()))
    with ConfidenceStore(tmp_path / "store.db") as store:
        for config in configs:
            store.set_config(config)
            ConfidenceStore(tmp_path / "store.db", config).close()


@pytest.mark.parametrize(("config", "days"), [(None, 90), (ConfidenceConfig(7), 7)])
def test_a_restore_brings_the_backups_config_or_its_lack_of_one(tmp_path, config, days):
    ConfidenceStore(config=config).backup(tmp_path / "backup.db")
    with ConfidenceStore(tmp_path / "store.db", ConfidenceConfig(30)) as store:
        store.restore(tmp_path / "backup.db")
        assert half_life_of(store) == days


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
    with pytest.raises(IsADirectoryError):
        ConfidenceStore(tmp_path)
    with pytest.raises(InputError, match="config"):
        ConfidenceStore(tmp_path / "store.db", {})
    assert not list(tmp_path.iterdir())
