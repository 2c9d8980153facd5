"""One index under many threads, forks and interrupts."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from dwindle import DecayConfig, DrawerIndex, InputError
from support import TESTS
from support.index_model import NOW, assert_equals_scan, at, filled, plain_table

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def race(writers, readers=()):
    """Runs each writer once, and each reader again and again until the writers are done."""
    done, start = threading.Event(), threading.Barrier(len(writers) + len(readers))

    def write(writer):
        start.wait()
        return writer()

    def read(reader):
        start.wait()
        while not done.is_set():
            reader()
        reader()

    with ThreadPoolExecutor(start.parties) as pool:
        reading = [pool.submit(read, reader) for reader in readers]
        try:
            results = list(pool.map(write, writers))
        finally:
            done.set()
        for future in reading:
            future.result()
    return results


# Small writes update the tree row by row, and large ones rebuild it.
@pytest.mark.parametrize("size", [40, 400])
def test_no_reader_sees_half_a_write(size, tmp_path):
    ids, path, now = np.arange(size), tmp_path / "index", at(NOW)

    def batch(ids, importance):
        same = {"importance": importance, "created_at": now, "group": 1}
        return {"id": ids} | {field: np.full(size, value) for field, value in same.items()}

    index = filled(batch(ids, 0.5))

    def repeat(write):
        return lambda: [write(step) for step in range(1, 31)]

    def come_and_go(step):
        index.add(batch(ids + size, 0) | {"group": np.full(size, 2), "expires_at": [now] * size})
        return index.remove(ids + size) if step % 2 else index.prune(now=at(NOW + 1))

    def check_snapshot(snapshot):
        columns = snapshot.to_columns()
        assert len(columns["id"]) in (size, 2 * size)
        assert len(set(columns["importance"][:size])) == 1
        assert len(set(columns["access_count"][:size])) == 1

    def check_answers():
        for best in (
            index.top(size, now=now),
            index.top(size, now=now, group=1),
            index.rerank(ids, k=size, now=now),
        ):
            assert best.ids == ids.tolist()
            assert best.scores.min() == best.scores.max()
        assert len(index.top(size, now=now, group=2)) in (0, size)
        assert {len(index), len(list(index))} <= {size, 2 * size}

    def check_file():
        index.save(path)
        check_snapshot(DrawerIndex.load(path))

    race(
        [
            repeat(lambda step: index.add(batch(ids, step / 64), replace=True)),
            repeat(lambda step: index.update(batch(ids, step / 128))),
            repeat(lambda step: index.record_access(ids, now=now)),
            repeat(lambda step: index.set_decay(DecayConfig(step, floor=step / 100))),
            repeat(come_and_go),
        ],
        [
            check_answers,
            check_file,
            check_file,
            lambda: check_snapshot(index),
            lambda: check_snapshot(pickle.loads(pickle.dumps(index))),
        ],
    )
    assert_equals_scan(index)


def test_no_access_is_lost():
    index = filled(plain_table(100))
    race([lambda: [index.record_access([n % 4, 9]) for n in range(200)]] * 8)
    assert index.to_columns()["access_count"][:10].tolist() == [400] * 4 + [0] * 5 + [1600]


def test_of_threads_that_add_or_remove_the_same_ids_one_wins():
    index, table = DrawerIndex(), plain_table(5000)

    def add():
        try:
            return index.add(table)
        except InputError:
            return 0

    assert sorted(race([add] * 6)) == [0] * 5 + [5000]
    assert sorted(race([lambda: index.remove(table["id"])] * 6)) == [0] * 5 + [5000]


def test_rows_may_use_the_index_while_it_reads_them():
    index = filled(plain_table(3))
    index.add({"id": id + 3, "created_at": index[id].created_at} for id in index)
    assert index.remove(id for id in range(9) if id in index) == 6


def run(code, *arguments):
    """Runs code in a new interpreter, where it may fork or be interrupted. Returns its output."""
    prelude = "import os, signal, sys\nfrom support.index_model import *\n"
    command = [sys.executable, "-c", prelude + code, *arguments]
    done = subprocess.run(command, cwd=TESTS, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


@posix
def test_a_forked_child_has_a_working_copy_of_its_own():
    # Large enough that building and scanning start threads, before the fork and after it.
    code = """
index = filled(plain_table(450_000))
best = index.top(5000, now=at(NOW)).ids
if not os.fork():
    signal.alarm(100)
    assert index.top(5000, now=at(NOW)).ids == best
    index.remove(np.arange(100_000))
    assert_equals_scan(index, ks=(15, 5000))
    print(len(index), flush=True)
    os._exit(0)
print(os.wait()[1], len(index))
"""
    assert run(code) == ["350000", "0", "450000"]


@posix
def test_a_fork_while_threads_are_in_calls_gives_the_child_a_whole_index():
    code = """
import threading
index, done = filled(plain_table(20_000)), threading.Event()

def repeat(call):
    while not done.is_set():
        call()

calls = [
    lambda: index.record_access(np.arange(500), now=at(NOW)),
    lambda: index.set_decay(DecayConfig(30)),
    lambda: index.top(5000),
]
for call in calls:
    threading.Thread(target=repeat, args=[call]).start()
try:
    for _ in range(15):
        if not os.fork():
            signal.alarm(30)
            is_whole = len(set(index.to_columns()["access_count"][:500])) == 1
            os._exit(not (is_whole and index.remove(0) == 1 and len(index.top()) == 15))
        print(os.wait()[1], flush=True)
finally:
    done.set()
"""
    assert run(code) == ["0"] * 15


@posix
def test_ctrl_c_during_a_long_call_leaves_everything_whole(tmp_path):
    code = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
table, path = plain_table(100_000), sys.argv[1]
rest = {field: column[1000:] for field, column in table.items()}
full = filled(table)
full.save(path)

def interrupt(call, check):
    # Later and later, until the call gets through.
    for stops in range(99):
        index = filled({field: column[:1000] for field, column in table.items()})
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-4 * 3**stops)
            call(index)
            signal.setitimer(signal.ITIMER_REAL, 0)
            return stops
        except KeyboardInterrupt:
            check(index)

def check_index(index):
    assert len(index) in (1000, 100_000)
    for field, column in table.items():
        assert (index.to_columns()[field] == column[: len(index)]).all()
    assert_equals_scan(index, ks=(15,))
    assert index.remove(0) == 1

def check_file(index):
    assert_same(DrawerIndex.load(path).top(now=at(NOW)), full.top(now=at(NOW)))
    assert os.listdir(os.path.dirname(path)) == ["index"]

print(interrupt(lambda index: index.add(rest), check_index))
print(interrupt(lambda index: DrawerIndex.load(path), check_file))
print(interrupt(lambda index: full.save(path), check_file))
"""
    assert [int(stops) > 0 for stops in run(code, tmp_path / "index")] == [True] * 3
