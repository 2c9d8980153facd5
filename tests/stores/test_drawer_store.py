"""A DrawerStore in one process: it answers as an index does, and its file is sound."""

import copy
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from dwindle import DecayConfig, DrawerIndex, DrawerStore, FormatError
from support import refused
from support.index_history import StoreHistory
from support.index_model import NOW, assert_same, at, filled, plain_table, state_of


@pytest.fixture
def path(tmp_path):
    with DrawerStore(tmp_path / "drawers.db", DecayConfig(30)) as store:
        store.add(plain_table(500))
        store.record_access([1, 2], now=at(NOW))
    return tmp_path / "drawers.db"


@pytest.mark.parametrize(("seed", "size"), [*((seed, 150) for seed in range(6)), (6, 1500)])
def test_random_histories_through_three_stores(tmp_path, seed, size):
    with closing(StoreHistory(seed, size, tmp_path)) as history:
        for step in range(1, 41):
            history.step()
            history.check_answers()
            if size < 1000 or step % 10 == 0:
                history.check_rows()
            if step % 10 == 0:
                history.check_scores()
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
    expected, ids = filled(plain_table(500), DecayConfig(30)), np.arange(100)
    with DrawerStore(path) as writer, DrawerStore(path) as idle, DrawerStore(path) as lagging:
        expected.record_access([1, 2], now=at(NOW))
        assert_same(idle.top(now=at(NOW)), expected.top(now=at(NOW)))
        for step in range(300):
            for index in (writer, expected):
                index.record_access(ids + step, now=at(NOW + step))
            if step % 7 == 0:
                assert_same(lagging.top(500, now=at(NOW)), expected.top(500, now=at(NOW)))
        assert_same(idle.top(500, now=at(NOW)), expected.top(500, now=at(NOW)))
    assert path.stat().st_size < 250_000  # a log of it all would take 1 MB


def test_freed_space_is_used_again_and_a_backup_is_compact(path, tmp_path):
    sizes = []
    for _ in range(3):
        with DrawerStore(path) as store:
            store.add(plain_table(10_000), replace=True)
            store.remove(np.arange(10, 10_000))
            store.backup(tmp_path / "backup.db")
        sizes.append(path.stat().st_size)
    assert sizes[2] < 1.1 * sizes[0]
    assert (tmp_path / "backup.db").stat().st_size < sizes[0] / 5


@pytest.mark.skipif(sys.platform != "linux", reason="measures memory as Linux does")
def test_a_process_keeps_about_cache_mb_of_groups(run_python, tmp_path):
    script = f"""
        import numpy as np
        from dwindle import DrawerStore
        from stress.soak import resident_bytes
        from support.index_model import plain_table
        path = {str(tmp_path / "large.db")!r}
        with DrawerStore(path) as store:
            ids = [f"{{number:0>1000}}" for number in range(50_000)]
            store.add(plain_table(50_000) | {{"id": ids, "group": np.arange(50_000) // 250}})
        for cache_mb in (1, 1024):
            with DrawerStore(path, cache_mb=cache_mb) as store:
                before = resident_bytes()
                for group in range(200):
                    store.top(1, group=group)
                print((resident_bytes() - before) // 2**20)
    """
    small, large = map(int, run_python(script).stdout.split())
    assert small < 20 < 35 < large  # the ids come to 50 MB, and SQLite keeps 8 MB of pages


@pytest.mark.parametrize("bad", [-1, float("nan"), "1 GB", None])
def test_a_bad_budget_is_refused_before_a_file_is_made(tmp_path, bad):
    with refused("cache_mb"):
        DrawerStore(tmp_path / "drawers.db", cache_mb=bad)
    assert not list(tmp_path.iterdir())


def test_stores_in_memory_are_apart_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with DrawerStore(":memory:") as one, DrawerStore(":memory:") as other:
        one.add(plain_table(3))
        assert (len(one), len(other), list(tmp_path.iterdir())) == (3, 0, [])


def test_to_an_index_file_and_back(path, tmp_path):
    with DrawerStore(path) as store, DrawerStore(tmp_path / "other.db", store.decay) as other:
        store.save(tmp_path / "index")
        other.add(DrawerIndex.load(tmp_path / "index").to_columns())
        assert state_of(other) == state_of(store)
        assert not isinstance(store, DrawerIndex)
        assert not hasattr(DrawerStore, "load")
        for call in (pickle.dumps, copy.deepcopy):
            with pytest.raises(TypeError):
                call(store)
        with pytest.raises(FileExistsError):
            store.save(path)
    for call in (len, lambda store: store.record_access(1), DrawerStore.flush):
        with refused("store", match="closed"):
            call(store)


def test_threads_that_rank_never_see_an_older_state_than_before(path):
    def best_count(store):
        steps = store.top(500, now=at(NOW), explain=True)
        return round(float(steps.details["boost"][steps.ids.index(7)]) * 10_000)

    def work(store):
        seen = 0
        for _ in range(60):
            store.record_access(7)
            seen, before = best_count(store), seen
            assert seen > before

    with DrawerStore(path) as store, DrawerStore(path) as other, ThreadPoolExecutor(4) as pool:
        store.set_decay(DecayConfig(access_boost=1e-4))
        list(pool.map(work, [store, store, store, other]))
        assert best_count(store) == best_count(other) == 240


def test_the_file_of_an_open_store_is_neither_loaded_nor_saved_over(path):
    look = f"import dwindle; dwindle.DrawerStore({str(path)!r}).close()"
    with DrawerStore(path) as store:
        with pytest.raises(FormatError):
            DrawerIndex.load(path)
        with pytest.raises(FileExistsError):
            DrawerIndex().save(path)
        subprocess.run([sys.executable, "-c", look], check=True)
        assert os.path.exists(f"{path}-wal")
        assert len(store) == 500
