"""A DrawerStore in one process: it is an index, and its file is sound."""

import copy
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from dwindle import ConfidenceStore, DecayConfig, DrawerIndex, DrawerStore, FormatError
from support import FORMATS, each, refused
from support.index_history import History
from support.index_model import NOW, at, filled, plain_table, state_of


@pytest.fixture
def path(tmp_path):
    with DrawerStore(tmp_path / "drawers.db", DecayConfig(30)) as store:
        store.add(plain_table(500))
        store.record_access([1, 2], now=at(NOW))
    return tmp_path / "drawers.db"


@pytest.mark.parametrize("seed", range(6))
def test_random_histories_through_three_connections(tmp_path, seed):
    history, path = History(seed, 200), tmp_path / "drawers.db"
    stores = [DrawerStore(path, history.model.decay) for _ in range(3)]
    stores[0].add(history.index.to_columns())
    history.reload = lambda: stores.__setitem__(0, DrawerStore(path))
    for _ in range(50):
        history.index = stores[history.rng.integers(3)]
        history.step()
        history.index = stores[history.rng.integers(3)]
        history.check_rows()
        history.check_answers()
    history.check_rerank()


def test_the_files_decay_holds_until_it_is_set(path):
    with refused("decay", match="set_decay"):
        DrawerStore(path, DecayConfig())
    with DrawerStore(path) as store, DrawerStore(path, DecayConfig(30)) as other:
        store.set_decay(decay := DecayConfig(np.inf, domain_half_lives={"inf": np.inf}))
        assert other.decay == decay


def test_writes_are_checked_against_the_others(path):
    with DrawerStore(path) as first, DrawerStore(path) as second:
        first.add([{"id": -1, "created_at": at(NOW)}])
        with refused("id", 0):
            second.add([{"id": -1, "created_at": at(NOW)}])
        first.remove(5)
        with pytest.raises(KeyError):
            second.record_access(5)
        first.add([{"id": -2, "created_at": at(NOW)}])
        second.record_access(-2, unknown="skip")
        assert first[-2].access_count == 1


def test_threads_lose_no_recall(path):
    def recall(store):
        for _ in range(200):
            before = store[7].access_count
            store.record_access(7)
            assert store[7].access_count > before

    with DrawerStore(path) as store, DrawerStore(path) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(recall, [store, store, store, other]))
        assert store[7].access_count == 800


def test_size_follows_the_drawers_and_an_idle_reader_catches_up(path):
    expected, ids = filled(plain_table(500), DecayConfig(30)), np.arange(400)
    with DrawerStore(path) as writer, DrawerStore(path) as idle, DrawerStore(path) as lagging:
        expected.record_access([1, 2], now=at(NOW))
        for step in range(2000):
            for index in (writer, expected):
                index.record_access(ids, now=at(NOW + step))
            if step % 37 == 0:
                assert lagging[0].access_count == step + 1
        assert state_of(idle) == state_of(expected)
    assert path.stat().st_size < 500_000  # a log of it all would take 6 MB


def test_the_file_shrinks_with_its_drawers(path):
    with DrawerStore(path) as store:
        store.add(plain_table(200_000), replace=True)
        store.remove(np.arange(10, 200_000))
    assert path.stat().st_size < 2_000_000
    with DrawerStore(path) as store:
        for _ in range(100):
            store.record_access([1] * 400)
    assert path.stat().st_size < 500_000


def test_to_an_index_file_and_back(path, tmp_path):
    with DrawerStore(path) as store, DrawerStore(tmp_path / "other.db", store.decay) as other:
        store.save(tmp_path / "index")
        other.add(DrawerIndex.load(tmp_path / "index").to_columns())
        assert state_of(other) == state_of(store)
        for call in (pickle.dumps, copy.deepcopy, lambda _: DrawerStore.load(tmp_path / "index")):
            with pytest.raises(TypeError):
                call(store)
        with refused("path"):
            store.save(path)
    for call in (len, lambda store: store.record_access(1), DrawerStore.flush):
        with refused("store", match="closed"):
            call(store)


def changed_by(sql):
    def spoil(path):
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute(sql)

    return spoil


def replaced_by(write):
    return lambda path: (path.unlink(), write(path))


DAMAGE = {
    "text": lambda path: path.write_text("id,created_at\n" * 100),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:9000]),
    "an index file": lambda path: filled(plain_table(9)).save(path),
    "a confidence store": replaced_by(lambda path: ConfidenceStore(path).close()),
    "another database": replaced_by(changed_by("CREATE TABLE log (a)")),
    "newer": changed_by("PRAGMA user_version = 2"),
    "no table": changed_by("DROP TABLE log"),
    "no rows": changed_by("DELETE FROM log"),
    "a gap": changed_by("DELETE FROM log WHERE version = 3"),
    "other bytes": changed_by("UPDATE log SET data = zeroblob(length(data)) WHERE version = 4"),
    "text for bytes": changed_by("UPDATE log SET data = 'x' WHERE version = 4"),
    "another kind": changed_by("UPDATE log SET kind = 9 WHERE version = 4"),
}


@each("spoil", DAMAGE)
def test_a_damaged_or_foreign_file_is_refused_and_left_alone(path, spoil):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(FormatError):
        DrawerStore(path)
    assert path.read_bytes() == before


def test_a_confidence_store_refuses_it(path):
    with pytest.raises(FormatError):
        ConfidenceStore(path)


def test_a_folder_that_is_not_there(tmp_path):
    with pytest.raises(OSError, match="absent"):
        DrawerStore(tmp_path / "absent" / "drawers.db")


def test_version_1_opens(tmp_path):
    with DrawerStore(shutil.copy(FORMATS / "drawer_store_v1.sqlite", tmp_path)) as store:
        assert store.decay == DecayConfig(7, domain_half_lives={"law": np.inf})
        assert state_of(store) == state_of(DrawerIndex.load(FORMATS / "index_v2_uuids.dwindle"))
        tea, law = map(store.__getitem__, store)
    assert (tea.id[-3:], tea.importance, tea.access_count, tea.group) == ("001", 0.25, 2, "ann")
    assert (law.id[-3:], law.domain, law.pinned, law.expires_at.year) == ("002", "law", True, 2030)


@pytest.mark.parametrize("step", ["last_version", "read_since"])
def test_a_slow_reader_never_puts_back_an_older_state(path, monkeypatch, step):
    """It sees its own process's commit before that is applied, and is then overtaken by writes."""
    is_paused, may_go_on, reading = threading.Event(), threading.Event(), []

    def after(owner, name, then):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (original(*given), then())[0])

    def start_the_reader():
        if not reading:
            reading.append(pool.submit(len, store))
            assert is_paused.wait(30)

    def pause_the_reader():
        if threading.current_thread() is not threading.main_thread():
            is_paused.set()
            assert may_go_on.wait(30)

    def finish_the_reader():
        may_go_on.set()
        assert reading[0].result() == 500

    with DrawerStore(path) as store, ThreadPoolExecutor(1) as pool:
        before = store[1].access_count
        monkeypatch.delattr(log, "read_all")  # nor may it start again from the snapshot
        after(log, step, pause_the_reader)
        after(log, "append_if_last", start_the_reader)
        after(store, "_catch_up_to_write", finish_the_reader)
        store.record_access(1)
        store.record_access(1)
        assert store.remove(2) == 1
        assert (len(store), store[1].access_count) == (499, before + 2)


def test_the_file_of_an_open_store_is_neither_loaded_nor_saved_over(path):
    """A second descriptor would drop its locks, and another process would then delete its log."""
    look = f"import dwindle; dwindle.DrawerStore({str(path)!r}).close()"
    with DrawerStore(path) as store:
        with pytest.raises(FormatError):
            DrawerIndex.load(path)
        with refused("path"):
            DrawerIndex().save(path)
        subprocess.run([sys.executable, "-c", look], check=True)
        assert os.path.exists(f"{path}-wal")
        assert len(store) == 500
    DrawerIndex().save(path)
    assert len(DrawerIndex.load(path)) == 0
