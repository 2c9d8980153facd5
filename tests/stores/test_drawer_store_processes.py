"""A DrawerStore with real processes on one file."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from dwindle import DrawerStore
from support.index_model import plain_table
from support.processes import PATIENCE, run_together

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks")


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
                store.record_access(list(range(300)))
                store.update([{"id": number, "importance": step / 100}])
                own = {"id": -1 - number, "created_at": "2026-01-01", "group": -1 - number}
                store.add([own | {"content": str(step), "vector": [1, step]}])
                assert store.top(group=own["group"]).ids == [own["id"]]
                assert store[own["id"]].content == str(step)
                assert store.remove(-1 - number) == 1
        print(*won)
    """
    printed = run_together(start, script, path)
    winners = sorted((int(id), number) for number, ids in enumerate(printed) for id in ids.split())
    with DrawerStore(path) as store:
        columns = store.to_columns()
    assert list(zip(columns["id"][300:], columns["group"][300:], strict=True)) == winners
    assert [id for id, _ in winners] == list(range(1000, 1060))
    assert columns["access_count"].tolist() == [240] * 300 + [0] * 60
    assert (columns["importance"][:4] == np.float32(0.59)).all()


def test_four_processes_create_the_file_at_once(start, tmp_path):
    script = """
        for name in range(15):
            with DrawerStore(f"{path}/{name}.db") as store:
                store.add([{"id": number, "created_at": "2026-01-01"}])
    """
    run_together(start, script, tmp_path)
    assert [len(DrawerStore(file)) for file in tmp_path.glob("*.db")] == [4] * 15


def test_only_record_access_waits_for_no_sync_and_flush_makes_up_for_it(start, path):
    trace = path.with_name("trace")
    tracer = ["strace", "-f", "-o", trace, "-e", "trace=fsync,fdatasync,chdir"]
    if not shutil.which("strace") or subprocess.run([*tracer, "true"], check=False).returncode:
        pytest.skip("strace is absent or may not trace here")
    script = """
        store = DrawerStore(path)
        for step in (
            lambda: store.add([Drawer(id=-1)]),
            lambda: [store.record_access(1) for _ in range(20)],
            store.flush,
            lambda: (store.flush(), store.top(), store.rerank([1])),
            lambda: store.update([{"id": 1, "pinned": True}]),
            lambda: store.remove(1),
            lambda: store.set_decay(DecayConfig(7)),
            lambda: store.prune(keep=9, min_idle_days=0),
        ):
            os.chdir(".")  # marks the trace
            step()
        os.chdir(".")
    """
    assert start(script, path, tracer).wait(PATIENCE) == 0
    steps = trace.read_text().split('chdir(".")')[1:-1]
    assert ["sync(" in step for step in steps] == [True, False, True, False, *[True] * 4]


def test_a_child_reconnects_while_a_thread_of_its_parent_writes(start, path):
    script = """
        import signal, threading
        store = DrawerStore(path)
        recall = lambda: [store.record_access(range(1, 300)) for _ in range(100)]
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
    assert start(script, path).communicate(timeout=PATIENCE)[0] == "20 100\n"
