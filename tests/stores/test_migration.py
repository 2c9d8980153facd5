"""A drawer store of format 1 or 2 is migrated whole, whatever its size and however it was left."""

import json
import sqlite3
import uuid
from contextlib import closing

import numpy as np
import pytest
from dwindle import DrawerStore, FormatError
from support import each, samples
from support.index_model import ABSENT, Model, as_lists, pick, random_config, random_rows
from support.old_formats import (
    CHANGE,
    CONFIG,
    SNAPSHOT_CONFIG,
    SNAPSHOT_DRAWERS,
    add_to_version_2,
    append_to_log,
    change,
    copy_of,
    write_version_2,
)
from support.processes import PATIENCE, run_together
from support.stores import VERSION_1, copy_with_log, files_of, is_in_files, keys_at, run_sql
from support.tables import columns_of

KEYS = {"integers": int, "text": "é {}".format, "UUIDs": lambda n: str(uuid.UUID(int=n))}


class Log:
    """Random changes, each made to a log of format 1 and to a model."""

    def __init__(self, connection, rng, key, row_bytes):
        self.connection, self.rng, self.key, self.row_bytes = connection, rng, key, row_bytes
        self.groups = [key(number) for number in range(50)]
        self.model = Model(None)

    def append(self, kind, data):
        append_to_log(self.connection, kind, data, self.row_bytes)

    def configure(self, kind=CONFIG):
        self.model.decay = random_config(self.rng)
        append_to_log(self.connection, kind, json.dumps(self.model.decay.to_dict()).encode())

    def snapshot(self, rows):
        self.configure(SNAPSHOT_CONFIG)
        self.model.add(rows)
        self.append(SNAPSHOT_DRAWERS, change(b"a", columns_of(rows)))

    def step(self):
        rng, model = self.rng, self.model
        ids = [self.key(number) for number in rng.choice(400, 40, replace=False).tolist()]
        stored, at = [id for id in ids if id in model.rows], int(rng.integers(2**50))
        match letter := pick(rng, [b"a", b"r", b"u", b"d", b"h", None]):
            case b"a" | b"r":
                new = [id for id in ids if letter == b"r" or id not in stored]
                model.add(rows := random_rows(rng, new, self.groups))
            case b"u":
                fields = rng.choice(list(ABSENT), 3, replace=False).tolist()
                model.update(rows := random_rows(rng, stored, self.groups, fields))
            case b"d":
                model.remove(ids)
                rows = [{"id": id} for id in ids]
            case b"h":
                model.record_access(ids * 2, at)
                rows = [{"id": id} for id in ids * 2]
            case None:
                return self.configure()
        self.append(CHANGE, change(letter, columns_of(rows), at))


def assert_holds(path, model):
    with DrawerStore(path) as store:
        assert store.decay == model.decay
        assert as_lists(store.to_columns()) == model.lists()


@each("key", KEYS)
@pytest.mark.parametrize("row_bytes", [61, 2**24])
def test_every_kind_of_change_in_a_log(path, rng, key, row_bytes):
    with copy_of(VERSION_1[DrawerStore], path) as connection:
        log = Log(connection, rng, key, row_bytes)
        log.snapshot(random_rows(rng, list(map(key, range(200))), log.groups))
        for _ in range(40):
            log.step()
    assert_holds(path, log.model)


@pytest.mark.parametrize("kind", ["text", "UUIDs"])
def test_a_snapshot_that_is_read_in_several_batches(path, kind):
    numbers = range(2**15 + 99)
    columns = {"id": list(map(KEYS[kind], numbers)), "created_at": list(numbers)}
    columns["group"] = [f"user {number % 1009}" if number % 7 else None for number in numbers]
    columns["domain"] = [f"domain {number // 9000}" for number in numbers]
    with copy_of(VERSION_1[DrawerStore], path) as connection:
        Log(connection, np.random.default_rng(0), int, 2**24).configure(SNAPSHOT_CONFIG)
        append_to_log(connection, SNAPSHOT_DRAWERS, change(b"a", columns), 100_003)
    with DrawerStore(path) as store:
        found = as_lists(store.to_columns())
    assert {field: found[field] for field in columns} == columns


@pytest.mark.parametrize("suffixes", [["-wal"], ["-wal", "-shm"]], ids=str)
def test_format_2_with_a_log_that_a_killed_process_left(path, suffixes):
    write_version_2(live := path.with_name("live.db"), ["a"])
    with closing(sqlite3.connect(live)) as old:
        add_to_version_2(old, ["b"])
        old.commit()
        old.execute("PRAGMA cache_size = 1")
        add_to_version_2(old, [f"never committed {number}" for number in range(999)])
        copy_with_log(live, path, suffixes)
    assert is_in_files(path, b"never committed")
    with DrawerStore(path) as store:
        assert [store[id] for id in store][:5] == samples.OF_VERSION_2
        assert list(store)[5:] == ["a", "b"]
        assert store["b"].vector.tolist() == [1, 8, 0]
        assert not is_in_files(path, b"never committed")


def test_a_process_of_format_2_can_write_no_more(start, path):
    write_version_2(path, ["a"])
    script = """
        import sqlite3
        old = sqlite3.connect(path)
        print(len(old.execute("SELECT * FROM state").fetchall()))
        input()
        try:
            old.execute("INSERT INTO drawers VALUES (1, 9, 'b', 1, 0, 0, 0, 0, 0, 0, 0, 0, 0)")
        except sqlite3.OperationalError:
            print("refused")
    """
    old = start(script, path)
    assert old.stdout.readline() == "1\n"
    assert keys_at(DrawerStore, path)[5:] == ["a"]
    assert old.communicate("\n", PATIENCE)[0] == "refused\n"


def test_four_processes_migrate_format_2_at_once(start, path):
    write_version_2(path, keys := [str(number) for number in range(3000)])
    run_together(start, "DrawerStore(path).add(Drawer(id=f'new {number}', group='ann'))", path)
    found = keys_at(DrawerStore, path)
    assert (found[5:-4], sorted(found[-4:])) == (keys, [f"new {n}" for n in range(4)])


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE vectors",
        "DELETE FROM groups WHERE name = 'bob'",
        "DELETE FROM drawers WHERE id = 'last'",
        "DELETE FROM vectors WHERE number = 7",
        "UPDATE texts SET content = 'changed' WHERE number = 7",
    ],
)
def test_a_damaged_file_of_format_2_is_refused_and_left_alone(path, damage):
    write_version_2(path, ["last"])
    run_sql(path, damage)
    before = files_of(path)
    with pytest.raises(FormatError, match="damaged"):
        DrawerStore(path)
    assert files_of(path) == before


@pytest.mark.parametrize("limit", [100_000, 1_500_000])
def test_a_migration_that_finds_the_disk_full_is_done_at_the_next_opening(start, path, limit):
    write_version_2(path, keys := [f"{number:0200}" for number in range(1500)])
    script = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, resource.RLIM_INFINITY))
        try:
            DrawerStore(path)
        except OSError as error:
            print("store.db" in str(error))
    """
    assert start(script, path).communicate(timeout=PATIENCE)[0] == "True\n"
    assert keys_at(DrawerStore, path)[5:] == keys
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA freelist_count").fetchone()[0] <= 1
