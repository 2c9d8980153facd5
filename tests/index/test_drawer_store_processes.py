"""A DrawerStore with real processes on one file, some of which die."""

import random
import sys
import time

import numpy as np
import pytest
from dwindle import DrawerStore
from support.index_model import plain_table
from support.processes import PATIENCE, run_together

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks, kills and sets limits")


@pytest.fixture
def path(tmp_path):
    with DrawerStore(tmp_path / "drawers.db") as store:
        store.add(plain_table(300))
    return tmp_path / "drawers.db"


def test_four_processes_against_a_model(start, path):
    script = """
        won = []
        with DrawerStore(path) as store:
            for step in range(60):
                try:
                    store.add([{"id": 1000 + step, "created_at": "2026-01-01", "group": number}])
                    won.append(1000 + step)
                except InputError:
                    assert 1000 + step in store
                store.record_access(list(range(300)) * 2)
                store.update([{"id": number, "importance": step / 100}])
                store.add([{"id": -1 - number, "created_at": "2026-01-01"}])
                assert store.remove(-1 - number) == 1
        print(*won)
    """
    printed = run_together(start, script, path)
    winners = sorted((int(id), number) for number, ids in enumerate(printed) for id in ids.split())
    with DrawerStore(path) as store:
        columns = store.to_columns()
    assert list(zip(columns["id"][300:], columns["group"][300:], strict=True)) == winners
    assert [id for id, _ in winners] == list(range(1000, 1060))
    assert columns["access_count"].tolist() == [480] * 300 + [0] * 60
    assert (columns["importance"][:4] == np.float32(0.59)).all()


def test_four_processes_create_the_file_at_once(start, tmp_path):
    script = """
        for name in range(15):
            with DrawerStore(f"{path}/{name}.db") as store:
                store.add([{"id": number, "created_at": "2026-01-01"}])
    """
    run_together(start, script, tmp_path)
    assert [len(DrawerStore(file)) for file in tmp_path.glob("*.db")] == [4] * 15


WRITER = """
    import numpy as np
    store = DrawerStore(path)
    while True:
        first, recalls = len(store), store[0].access_count
        print(first, recalls)
        store.add({"id": np.arange(first, first + 100), "created_at": ["2026-01-01"] * 100})
        print(first + 100, recalls)
        store.record_access(np.arange(300).repeat(%d))
"""


# With many recalls in each call, the writer folds the log at every turn.
@pytest.mark.parametrize("recalls", [1, 100])
def test_a_killed_writer_loses_no_call_and_halves_no_batch(start, path, recalls):
    rng = random.Random(0)
    with DrawerStore(path) as survivor:
        for _ in range(10):
            writer = start(WRITER % recalls, path)
            first = writer.stdout.readline()
            time.sleep(rng.random() / 8)
            writer.kill()
            said = [line for line in [first, *writer.stdout] if line.endswith("\n")]
            drawers, counted = map(int, said[-1].split())
            for store in (survivor, DrawerStore(path)):
                columns = store.to_columns()
                assert len(store) in (drawers, drawers + 100)
                assert columns["id"].tolist() == list(range(len(store)))
                assert set(columns["access_count"][:300]) in ({counted}, {counted + recalls})


def test_a_full_disk_leaves_memory_and_file_in_agreement(start, path):
    script = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        store, refusals = DrawerStore(path), set()
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY))
        for first in range(1000, 100_000, 1000):
            for write in (store.add, store.record_access):
                batch = {"id": range(first, first + 1000), "created_at": ["2026-01-01"] * 1000}
                try:
                    write(batch if write == store.add else 0)
                except OSError:
                    refusals.add(write.__name__)
        print(len(refusals), len(store), store[0].access_count)
        input()
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        store.remove(0)
        store.close()
    """
    process = start(script, path)
    refusals, drawers, recalls = map(int, process.stdout.readline().split())
    with DrawerStore(path) as store:
        assert (refusals, len(store), store[0].access_count) == (2, drawers, recalls)
        assert drawers % 1000 == 300
        process.communicate("\n", PATIENCE)
        assert len(store) == drawers - 1


def test_a_child_reconnects_while_a_thread_of_its_parent_writes(start, path):
    script = """
        import signal, threading
        store = DrawerStore(path)
        recall = lambda: [store.record_access(range(1, 300)) for _ in range(600)]
        busy = threading.Thread(target=recall)
        busy.start()
        for _ in range(20):
            if not (child := os.fork()):
                signal.alarm(60)
                store.record_access(0)
                os._exit(len(store.top()) != 15)
            assert os.waitpid(child, 0)[1] == 0
        busy.join()
        print(store[0].access_count, store[1].access_count)
    """
    assert start(script, path).communicate(timeout=PATIENCE)[0] == "20 600\n"
