"""What was removed or overwritten is in none of a store's files. Each test searches their bytes."""

import random
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager

import numpy as np
import pytest
from dwindle import ALL, ConfidenceStore, DrawerStore
from support import each
from support.index_model import at
from support.index_samples import T, ago, row
from support.processes import PATIENCE
from support.stores import both_stores, drop, held, is_in_files, put

VECTOR = np.random.default_rng(0).random(2000, np.float32)
SECRET = {
    "id": "secret-id",
    "group": "secret-group",
    "domain": "secret-domain",
    "fact_key": "secret-fact",
    "episode": "secret-episode",
    "content": "secret-content " * 1000,
    "metadata": {"secret-metadata": 1},
    "vector": VECTOR,
    "created_at": ago(100),
}
TRACES = {
    **{field: f"secret-{field}".encode()[:11] for field in SECRET},
    "vector": VECTOR[1500:1504].tobytes(),
    "created_at": int(ago(100).timestamp() * 10**6).to_bytes(8),
}
OTHER = row("other", group="bob", content="kept", vector=np.ones(2000))


def traces_in(path):
    return {field for field, trace in TRACES.items() if is_in_files(path, trace)}


def restore_without_it(store, path):
    with DrawerStore(":memory:") as source:
        source.add([OTHER])
        source.backup(path.with_name("backup"))
    store.restore(path.with_name("backup"))


REMOVALS = {
    "remove": lambda store, path: store.remove("secret-id"),
    "prune": lambda store, path: store.prune(now=T, keep=0),
    "restore": restore_without_it,
}


@each("remove", REMOVALS)
@pytest.mark.parametrize("finish", [DrawerStore.flush, DrawerStore.close])
@pytest.mark.parametrize("is_in_the_log", [False, True])
def test_a_removed_drawer(path, remove, finish, is_in_the_log):
    with DrawerStore(path) as store:
        store.add([SECRET, OTHER])
        if is_in_the_log:
            bystander = DrawerStore(path)
    # The last to close would empty the log anyway.
    with bystander if is_in_the_log else DrawerStore(path) as other, DrawerStore(path) as store:
        assert traces_in(path) == TRACES.keys()
        remove(store, path)
        finish(store)
        assert traces_in(path) == set()
        assert other["other"].content == "kept"


def test_remove_group_erases_before_it_returns(path):
    with DrawerStore(path) as store:
        store.add([SECRET, OTHER])
        assert store.remove_group("secret-group") == 1
        assert traces_in(path) == set()


@pytest.mark.parametrize("field", sorted(SECRET.keys() - {"id"}))
def test_an_overwritten_field(path, field):
    with DrawerStore(path) as store:
        store.add([SECRET, OTHER])
        change = {"id": "secret-id", "vector": VECTOR, field: OTHER.get(field)}
        store.update([change], group=ALL)
        store.flush()
        assert traces_in(path) == TRACES.keys() - {field}
        store.add([row("secret-id", group=store["secret-id"].group)], replace=True)
        store.flush()
        assert traces_in(path) <= {"id", "group"}


def test_a_version_that_prune_emptied(path):
    with DrawerStore(path) as store:
        earlier = row("earlier", group="secret-group", fact_key="secret-fact", created_at=ago(200))
        store.add([earlier, SECRET | {"expires_at": ago(1)}, OTHER])
        assert store.prune(now=T) == ["secret-id"]
        store.flush()
        assert traces_in(path) == TRACES.keys() - {"content", "metadata", "vector"}


def test_a_record_and_what_an_edit_overwrote(path):
    with ConfidenceStore(path) as store:
        store.add("kept", 0, content="first draft " * 1000, ref_url="first-url")
        store.add("secret-key", 0, content="secret " * 999, contributor="secret", ref_url="secret")
        store.get("secret-key")
        for secret, write in [
            (b"first draft", lambda: store.edit("kept", content="second")),
            (b"first-url", lambda: store.edit("kept", ref_url="")),
            (b"secret", lambda: store.__delitem__("secret-key")),
        ]:
            assert is_in_files(path, secret)
            write()
            store.flush()
            assert not is_in_files(path, secret)


@pytest.mark.parametrize("padding", [1, 300])
def test_rows_that_moved_between_pages_leave_no_copies(path, padding):
    rng, numbers, live, gone = random.Random(padding), list(range(1500)), [], set()
    rng.shuffle(numbers)

    def id_of(number):
        return f"<{number}>" + "-" * (number * 7919 % padding)

    def drawer(number):
        texts = {"content": f"<{number}>" + "." * rng.randrange(1500), "fact_key": f"<{number}>"}
        return {"id": id_of(number), "created_at": at(0), "group": number % 40, **texts}

    with DrawerStore(path) as store:
        for start in range(0, len(numbers), 100):
            live += numbers[start : start + 100]
            store.add(map(drawer, live[-100:]))
            rng.shuffle(live)
            gone.update(removed := [live.pop() for _ in range(60)])
            store.remove(list(map(id_of, removed)))
            store.flush()
            found = set(map(int, re.findall(rb"<(\d+)>[-.]", path.read_bytes())))
            assert found
            assert not found & gone


@both_stores
def test_a_flush_erases_what_a_killed_process_removed(start, kind, path):
    with kind(path) as store:
        put(store, "secret", "kept")
        script = f"""
            from support.stores import drop
            store = {kind.__name__}(path)
            drop(store, "secret")
            os._exit(0)
        """
        assert start(script, path).wait(PATIENCE) == 0
        assert is_in_files(path, b"secret")
        store.flush()
        assert not is_in_files(path, b"secret")


@contextmanager
def a_long_reader(path):
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM state").fetchall()
        yield


@both_stores
def test_erasure_waits_for_a_long_reader_and_holds_up_no_writer(kind, path):
    with kind(path) as store, kind(path) as other, ThreadPoolExecutor(1) as pool:
        put(store, "secret", "kept")
        with a_long_reader(path):
            drop(store, "secret")
            flush = pool.submit(store.flush)
            assert not wait([flush], 0.1).done
            put(store, "a")
            put(other, "b")
            assert (held(other), flush.done()) == (["kept", "a", "b"], False)
        flush.result(PATIENCE)
        assert not is_in_files(path, b"secret")


def test_steady_reads_and_writes_neither_starve_erasure_nor_grow_the_log(start, path):
    # Two of these transactions are open at every moment, and none is long.
    reads = """
        import itertools, sqlite3, time
        for turn, reader in enumerate(itertools.cycle(sqlite3.connect(path) for _ in range(2))):
            reader.rollback()
            reader.execute("BEGIN").execute("SELECT * FROM state").fetchall()
            time.sleep(0.015)
            if turn == 1:
                print()
    """
    recalls = """
        store = DrawerStore(path)
        print()
        while store.recall("kept", group="bob").ids == ["other"]:
            pass
    """
    writes = """
        import itertools
        store, longest = DrawerStore(path), 0
        for turn in itertools.count():
            store.add(Drawer(f"{turn} " * 200_000, id="busy", group="cy"), replace=True)
            longest = max(longest, os.path.getsize(path + "-wal"))
            if turn == 150:
                print(longest)
    """
    with DrawerStore(path) as store:
        store.add([SECRET, OTHER])
        readers = [start(script, path) for script in (reads, recalls)]
        assert [reader.stdout.readline() for reader in readers] == ["\n"] * 2
        writer = start(writes, path)
        assert int(writer.stdout.readline()) < 50e6  # the writes come to 100 MB
        assert store.remove_group("secret-group") == 1
        assert traces_in(path) == set()
        assert [process.poll() for process in (*readers, writer)] == [None] * 3


@both_stores
def test_with_nothing_to_erase_no_reader_is_waited_for(kind, path):
    with kind(path) as store:
        put(store, "gone")
        drop(store, "gone")
    store = kind(path)
    with a_long_reader(path):
        put(store, "new")
        (store.record_access if kind is DrawerStore else store.get)("new")
        store.close()
    assert is_in_files(path, b"new")
