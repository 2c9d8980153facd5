"""A file of each format opens whole, and one of an old format is migrated."""

import dataclasses
import math
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from dwindle import (
    ALL,
    ConfidenceConfig,
    ConfidenceStore,
    Drawer,
    DrawerIndex,
    DrawerStore,
    FormatError,
    Schema,
)
from support import FORMATS, refused, samples
from support.index_model import state_of
from support.old_formats import add_to_version_1, write_version_1
from support.processes import PATIENCE, run_together
from support.stores import (
    BACKUPS,
    NEWEST,
    VERSION_1,
    VERSION_2,
    both_stores,
    files_of,
    held_at,
    is_in_files,
    run_sql,
)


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
        assert store.decay == samples.DECAY
        assert state_of(store) == state_of(DrawerIndex.load(FORMATS / "index_v2_uuids.dwindle"))
        tea, law = map(store.__getitem__, store)
    assert (tea.id[-3:], tea.importance, tea.access_count, tea.group) == ("001", 0.25, 2, "ann")
    assert (law.id[-3:], law.domain, law.pinned, law.expires_at.year) == ("002", "law", True, 2030)


def test_drawer_store_version_2(opened):
    with opened(DrawerStore, VERSION_2[DrawerStore]) as store:
        assert store.decay == samples.DECAY
        assert [store[id] for id in store] == samples.OF_VERSION_2
        assert store.groups() == {"ann": 3, "bob": 1}
        assert store.top(now="2026-03-01", group=ALL).ids == ["lima", "law", "記憶"]
        assert store.add([Drawer(group="cy", vector=[1, 2, 3])]) == 1


def test_a_migrated_store_recalls_as_a_new_one_does(opened):
    with opened(DrawerStore, VERSION_2[DrawerStore]) as store, DrawerStore(":memory:") as new:
        new.set_decay(samples.DECAY)
        new.add(samples.OF_VERSION_2)
        for group in ("ann", ALL):
            query = {"vector": [1, 2, 3], "now": "2026-03-01", "group": group, "explain": True}
            found, expected = (each.recall("Lima", **query).to_dict() for each in (store, new))
            assert found == expected
        assert store.add(samples.OF_VERSION_2[:4], skip="id") == 0
        assert store.add(Drawer("in no group"), skip="content", schema=Schema(group=False)) == 0


def test_what_only_0_2_let_in_can_still_be_used(opened):
    with opened(DrawerStore, "drawer_store_v2_unchecked.sqlite") as store:
        deep = samples.nested(150) | {"n": 1}
        [found] = store.recall("tea", group=" ann", where={"n": 1}).drawers
        assert (found.metadata, found.fact_key) == (deep, "drink ")
        assert found.to_dict()["metadata"] == deep
        store.update([{"id": 1, "content": "green tea", "group": " ann", "fact_key": "drink "}])
        store.update([{"id": 1, "more": 2}], schema=Schema(rest="metadata"))
        assert store[1].metadata == deep | {"more": 2}
        store.add(Drawer("coffee", id=3, group=" ann", fact_key="drink "))
        assert store.top(group=" ann").ids == [3]
        store.update({"id": [1, 3], "group": ["ann"] * 2}, group=[" ann", "ann"])
        assert store.groups() == {"ann": 3}


@pytest.mark.parametrize("sample", [NEWEST[DrawerStore], BACKUPS[DrawerStore]])
def test_drawer_store_version_3(opened, path, sample):
    with opened(DrawerStore, sample) as store:
        assert store.decay == samples.DECAY
        assert [store[id] for id in store] == samples.OF_VERSION_3
        assert store.top(now="2026-03-01", group=ALL).ids == ["lima", "law", "記憶"]
        store.backup(copy := path.with_name("copy.db"))
    with DrawerStore(copy, embed=samples.embed) as store:
        found = store.recall("I live in Lima", group="ann", episode="chat-7", explain=True)
        assert (found.ids, found.details["cosine"].tolist()) == (["lima"], [pytest.approx(1)])
    with DrawerStore(copy) as store, refused("vector", 0, match="embeds its drawers"):
        store.add(Drawer("with no vector", group="ann"))


@both_stores
def test_a_sample_backup_is_known_to_be_unchanged(kind, path):
    shutil.copy(FORMATS / BACKUPS[kind], path)
    kind(":memory:").backup(path)
    assert held_at(kind, path) == []


@pytest.mark.parametrize(
    ("sample", "half_life"),
    [
        (VERSION_1[ConfidenceStore], 90),
        (VERSION_2[ConfidenceStore], 30),
        (BACKUPS[ConfidenceStore], 30),
    ],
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
        from support.old_formats import add_to_version_1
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
