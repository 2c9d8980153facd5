"""A file of each format opens whole, and one of format 1 is migrated."""

import dataclasses
import math
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from dwindle import (
    ConfidenceConfig,
    ConfidenceStore,
    DecayConfig,
    Drawer,
    DrawerIndex,
    DrawerStore,
    FormatError,
)
from support import FORMATS, refused
from support.index_model import state_of
from support.processes import PATIENCE, run_together
from support.stores import (
    VERSION_1,
    VERSION_2,
    add_to_version_1,
    both_stores,
    files_of,
    held_at,
    is_in_files,
    run_sql,
    write_version_1,
)

DRAWERS = [
    Drawer("I live in Oslo", id="oslo", created_at="2026-01-01", group="ann", fact_key="city"),
    Drawer(
        "I live in Lima",
        0.75,
        id="lima",
        created_at="2026-03-01",
        last_accessed_at="2026-03-02T09:30:00.000001Z",
        access_count=2,
        group="ann",
        metadata={"said": ["é", 1, None]},
        vector=[0.5, -1, 2],
        fact_key="city",
    ),
    Drawer(id="rome", created_at="2025-01-01", group="ann", vector=[1, 0, 0], fact_key="city"),
    Drawer(
        id="law",
        created_at="1969-12-31",
        domain="law",
        group="bob",
        pinned=True,
        expires_at="2030-01-01T00:00Z",
        metadata={},
        fact_key="city",
    ),
    Drawer("in no group", 0, id="記憶", created_at="2026-01-01"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture(params=["open", "restore"])
def opened(request, path):
    """Opens a copy of a sample, or restores that into a new store."""

    def opened(kind, sample):
        shutil.copy(FORMATS / sample, path)
        if request.param == "open":
            return kind(path)
        store = kind(":memory:")
        store.restore(path)
        assert files_of(path) == {path.name: (FORMATS / sample).read_bytes()}
        return store

    return opened


def test_drawer_store_version_1(opened):
    with opened(DrawerStore, VERSION_1[DrawerStore]) as store:
        assert store.decay == DecayConfig(7, domain_half_lives={"law": math.inf})
        assert state_of(store) == state_of(DrawerIndex.load(FORMATS / "index_v2_uuids.dwindle"))
        tea, law = map(store.__getitem__, store)
    assert (tea.id[-3:], tea.importance, tea.access_count, tea.group) == ("001", 0.25, 2, "ann")
    assert (law.id[-3:], law.domain, law.pinned, law.expires_at.year) == ("002", "law", True, 2030)


def test_drawer_store_version_2(opened):
    with opened(DrawerStore, VERSION_2[DrawerStore]) as store:
        assert store.decay == DecayConfig(7, domain_half_lives={"law": math.inf})
        assert [store[id] for id in store] == DRAWERS
        assert store.groups() == {"ann": 3, "bob": 1}
        assert store.top(now="2026-03-01").ids == ["lima", "law", "記憶"]
        assert store.add([Drawer(group="cy", vector=[1, 2, 3])]) == 1


@pytest.mark.parametrize(
    ("sample", "half_life"), [(VERSION_1[ConfidenceStore], 90), (VERSION_2[ConfidenceStore], 30)]
)
def test_confidence_store_versions(opened, sample, half_life):
    created, accessed = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)
    value = 0.5 * math.log2(3) * 2 / 3 * 1.5 * 2 ** (-1 / half_life)
    with opened(ConfidenceStore, sample) as store:
        assert list(store) == ["db.py", "記憶"]
        score = (pytest.approx(value), 1, 2, int(created.timestamp()), 1)
        wanted = ("db.py", "Never retry", 3, "docs/db.md", created, accessed, True, score, 2)
        assert dataclasses.astuple(store.peek("db.py", now="2026-01-03")) == wanted
        assert store.to_columns()["contributors"].tolist() == [["author", "reviewer"], []]
        assert store.confirm("db.py", "reviewer").score.contributor_count == 2
        assert store.peek("記憶").last_accessed_at is None


def test_an_old_file_takes_a_config_and_keeps_its_blank_keys(path):
    write_version_1(ConfidenceStore, path, ["", " "])
    with ConfidenceStore(path, ConfidenceConfig(7)) as store:
        assert [store.confirm(key).key for key in store] == ["db.py", "記憶", "", " "]
    with refused("config"):
        ConfidenceStore(path, ConfidenceConfig())


@both_stores
def test_a_migration_takes_the_log_along_and_shuts_an_old_writer_out(start, kind, path):
    write_version_1(kind, path, ["a"])
    script = f"""
        import sqlite3
        from support.stores import add_to_version_1
        old = sqlite3.connect(path, isolation_level=None)
        for key in "bc":
            try:
                add_to_version_1({kind.__name__}, old, [key])
            except sqlite3.OperationalError as error:
                sys.exit("no such table" not in str(error))
            print()
            input()
    """
    old = start(script, path)
    old.stdout.readline()
    assert held_at(kind, path)[2:] == ["a", "b"]
    assert (old.communicate("\n", PATIENCE)[0], old.returncode) == ("", 0)


@both_stores
def test_a_migrated_file_keeps_no_bytes_of_earlier_removals(kind, path):
    write_version_1(kind, path, ["a"])
    undo = "log WHERE version = (SELECT max(version) FROM log)"
    with closing(sqlite3.connect(path)) as old, old:
        old.execute("PRAGMA secure_delete = OFF")
        add_to_version_1(kind, old, [f"secret {n:0500}" for n in range(400)])
        old.commit()
        old.execute(f"DELETE FROM {undo if kind is DrawerStore else 'records WHERE id > 3'}")
    assert is_in_files(path, b"secret")
    with kind(path) as store:
        assert (len(store), is_in_files(path, b"secret")) == (3, False)


@both_stores
def test_four_processes_migrate_one_file_at_once(start, kind, path):
    write_version_1(kind, path, keys := [str(n) for n in range(3000)])
    script = f"""
        with {kind.__name__}(path) as store:
            key = f"new {{number}}"
            store.add(*([[Drawer(id=key, group="ann")]] if {kind is DrawerStore} else [key, 0]))
    """
    run_together(start, script, path)
    found = held_at(kind, path)
    assert (found[2:-4], sorted(found[-4:])) == (keys, [f"new {n}" for n in range(4)])


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        (DrawerStore, "DROP TABLE log"),
        (DrawerStore, "DELETE FROM log"),
        (DrawerStore, "DELETE FROM log WHERE version = 3"),
        (DrawerStore, "UPDATE log SET data = zeroblob(length(data)) WHERE version = 4"),
        (DrawerStore, "UPDATE log SET data = 'x' WHERE version = 4"),
        (DrawerStore, "UPDATE log SET kind = 9 WHERE version = 4"),
        (ConfidenceStore, "DROP TABLE contributors"),
        (ConfidenceStore, "UPDATE records SET source = 9"),
        (ConfidenceStore, "UPDATE records SET confirmation_count = -5"),
        (ConfidenceStore, "UPDATE records SET created_at = -9223372036854775808"),
        (ConfidenceStore, "UPDATE records SET last_accessed_at = 9223372036854775807"),
        (ConfidenceStore, "UPDATE records SET content = x'00'"),
        (ConfidenceStore, "UPDATE records SET content = CAST(x'ff' AS TEXT)"),
    ],
)
def test_a_damaged_old_file_is_refused_and_left_alone(kind, path, damage):
    shutil.copy(FORMATS / VERSION_1[kind], path)
    run_sql(path, damage)
    before = files_of(path)
    with pytest.raises(FormatError, match="damaged"):
        kind(path)
    assert files_of(path) == before
