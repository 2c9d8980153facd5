"""Nothing takes the process down, holds it up, or loses what was done."""

import gc
import itertools
import os
import re
import sqlite3
import sys
import threading
import time
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from dwindle import ConfidenceStore, DrawerIndex, InputError, RewardTracker
from support import each
from support.index_model import filled, plain_table

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")


@pytest.mark.parametrize(
    "call",
    [
        "rank([{'created_at': '2026-01-01', 'importance': Fraction(1, 3)}] * 3000)",
        "DecayConfig().factor([Fraction(1, 3)] * 3000)",
        "score({'created_at': np.arange(300_000).astype('M8[h]')}, schema=Schema(tz='CET'))",
    ],
)
def test_exit_with_daemon_threads_inside_a_call(run_python, call):
    script = f"""
        import threading, time, numpy as np
        from fractions import Fraction
        from dwindle import *
        def work():
            while True:
                {call}
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """
    assert [run_python(script).stderr for _ in range(3)] == [""] * 3


LARGE_CALLS = {
    "kernels": "DecayConfig().factor(ages), DecayConfig().top_k(1, ages, k=rows)",
    "rank": "rank(table, rows, explain=True), score(table)",
    "per": "rank(table, per='id'), rank(table, latest_per='id')",
    "rows": "rank(dicts)",
    "add": "index.add(more)",
    "index": "index.to_columns(), list(index), index.top(rows), index.set_decay(DecayConfig(9))",
    "files": "index.save(path), DrawerIndex.load(path)",
    "prune": "index.prune(keep=1)",
    "rewards": "tracker.create_rewards(rewards)",
    "evaluate": "evaluate(table, query='group', label='importance', relevance='importance')",
}


@linux_only
@each("call", LARGE_CALLS)
def test_too_little_memory_is_an_error_that_changes_nothing(run_python, tmp_path, call):
    script = f"""
        import resource, numpy as np
        from dwindle import *
        from stress.harness import memory
        from support.index_model import filled, plain_table
        rows, path = 400_000, {str(tmp_path / "index")!r}
        table = plain_table(rows) | {{"group": np.arange(rows) // 9}}
        more, ages = table | {{"id": table["id"] + rows}}, np.arange(rows)
        dicts = [{{"created_at": 1.7e9}}] * rows
        rewards = {{"label": ["a"] * rows, "amount": ages, "delay": ages}}
        index, tracker, refusals = filled(table), RewardTracker(), 0
        for spare in 2 ** np.arange(20, 31, 0.25):
            resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + int(spare), -1))
            try:
                {call}
                break
            except MemoryError:
                refusals += 1
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            assert (len(index), len(tracker), index.decay) == (rows, 0, DecayConfig())
        else:
            raise SystemExit("it never fitted")
        print(refusals)
    """
    # With no spare arenas or pages, every large allocation meets the limit.
    assert int(run_python(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="65536").stdout) > 0


@linux_only
def test_too_little_memory_for_a_long_list_is_an_error(run_python):
    script = """
        import resource, numpy as np
        from dwindle import ConfidenceStore, RewardTracker, rank
        from stress.harness import memory
        rows, tracker, records = 150_000, RewardTracker(), ConfidenceStore()
        tracker.create_rewards({"label": ["a"] * rows, "amount": range(rows), "delay": range(rows)})
        records.add_many({"key": list(map(str, range(rows))), "source": [0] * rows})
        table = {"id": [(row,) for row in range(rows)], "created_at": [1.7e9] * rows}
        for call in (
            lambda: list(tracker),
            lambda: tracker.most_valuable(rows),
            lambda: list(records),
            lambda: rank(table, rows).ids,
        ):
            refusals = 0
            for spare in 2 ** np.arange(20, 31, 0.5):
                resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + int(spare), -1))
                try:
                    length = len(call())
                    break
                except MemoryError:
                    refusals += 1
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            print(length, refusals > 0)
    """
    finished = run_python(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="65536")
    assert finished.stdout == "150000 True\n" * 4


@linux_only
def test_too_little_memory_for_a_store_is_an_error_that_changes_nothing(run_python):
    script = """
        import resource, numpy as np
        from dwindle import *
        from stress.harness import memory
        from support.index_model import plain_table
        rows, store, records = 8000, DrawerStore(":memory:"), ConfidenceStore()
        keys, large = [f"{row:0300}" for row in range(rows)], "x" * 2**25
        table = plain_table(rows) | dict.fromkeys(["id", "group", "fact_key", "content"], keys)
        new = dict.fromkeys(["key", "content", "contributors"], keys) | {"source": [0] * rows}
        for call in (
            lambda: store.add(table),
            lambda: store.top(rows, group=ALL),
            store.to_columns,
            lambda: store.prune(keep=0),
            lambda: records.add_many(new),
            lambda: records.top(rows),
            records.to_columns,
            lambda: records.add("large", 0, content=large),
        ):
            before = len(store), len(records)
            for spare in 2 ** np.arange(20, 31, 0.5):
                resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + int(spare), -1))
                try:
                    call()
                    break
                except MemoryError:
                    print("refused")
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
                assert (len(store), len(records)) == before
        print(len(store), len(records))
    """
    lines = run_python(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="65536").stdout
    assert (lines.count("refused") > 10, lines.splitlines()[-1]) == (True, "0 8001")


@linux_only
@pytest.mark.parametrize("query", ["'w7x7'", "' '.join(content)"])
def test_too_little_memory_for_a_recall_by_words_is_an_error(run_python, query):
    script = f"""
        import resource
        from dwindle import DrawerStore
        from stress.harness import memory
        from support.index_model import plain_table
        content = [" ".join(f"w{{row}}x{{n}}" for n in range(20)) for row in range(8000)]
        store, query, refusals = DrawerStore(":memory:"), {query}, 0
        store.add(plain_table(8000) | {{"content": content}})
        for spare in range(2**22, 2**29, 3 * 2**20):
            resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + spare, -1))
            try:
                found = store.recall(query, k=1)
                break
            except MemoryError:
                refusals += 1
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print(len(found), refusals > 0)
    """
    finished = run_python(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="65536")
    assert finished.stdout == "1 True\n"


@linux_only
def test_a_write_to_many_groups_is_refused_on_a_thread_with_no_heap(run_python, tmp_path):
    script = f"""
        import resource
        from dwindle import DrawerStore
        from stress.harness import memory
        from support.index_model import plain_table
        table = plain_table(12_000) | {{"group": [f"group {{row}}" for row in range(12_000)]}}
        store = DrawerStore({str(tmp_path / "store.db")!r})
        if len(store):
            resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + 20 * 2**20, -1))
        try:
            store.add(table, replace=True)
        except MemoryError:
            pass
        print(len(store))
    """
    # A process that has written once would have a heap ready for the second write's thread.
    assert [run_python(script).stdout for _ in range(2)] == ["12000\n"] * 2


@linux_only
def test_no_call_of_a_store_ends_the_process_for_want_of_memory(run_python):
    script = """
        import sys
        from stress import cap_memory
        sys.argv[1:] = ["200", "--seed=1", "--cases=66", "--drawers=2000"]
        cap_memory.main()
    """
    printed = run_python(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="65536").stdout
    assert re.search(r"66 cases: {'fitted': \d+, 'refused': \d+}", printed)


def test_values_that_change_during_add_are_never_stored_unchecked(tmp_path):
    table, done, outcomes = plain_table(100_000), threading.Event(), Counter()
    good = {name: table[name][-1] for name in ("importance", "created_at")}

    def scribble():
        for pause in itertools.cycle([0, 0, 1e-4, 1e-3, 1e-2]):
            for name, bad in [("importance", 7), ("created_at", np.datetime64("20000-01-01"))]:
                table[name][::1000] = bad
                time.sleep(pause)
                table[name][::1000] = good[name]
            if done.wait(pause):
                break

    threading.Thread(target=scribble).start()
    try:
        for _ in range(5000):
            index = DrawerIndex()
            try:
                index.add(table)
            except InputError:
                outcomes["refused"] += 1
            else:
                outcomes["stored"] += 1
                index.save(tmp_path / "index")  # `load` checks every value
                assert len(DrawerIndex.load(tmp_path / "index")) == 100_000
            if min(outcomes["stored"], outcomes["refused"]) >= 10:
                break
        else:
            pytest.fail(f"the race was one-sided: {outcomes}")
    finally:
        done.set()


@linux_only
def test_ctrl_c_in_update_loses_no_reward(run_python):
    script = """
        import signal, dwindle
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        tracker = dwindle.RewardTracker()
        tracker.create_rewards([dict(label="a", amount=9, delay=d) for d in (1, 5)] * 100_000)
        before = tracker.to_dict()
        for pause in (0.001, 0.01, 0.05):
            try:
                signal.setitimer(signal.ITIMER_REAL, pause)
                tracker.update(2)
            except KeyboardInterrupt:
                print(tracker.to_dict() == before)
    """
    assert run_python(script).stdout.split() == ["True"] * 3


@linux_only
def test_a_locked_file_holds_up_neither_fork_nor_exit(run_python, tmp_path):
    with ConfidenceStore(path := tmp_path / "store.db") as store:
        store.add("k", "import")
    script = f"""
        import os, time, dwindle
        store = dwindle.ConfidenceStore({str(path)!r})
        store.get("k")
        time.sleep(0.7)
        if not os.fork():
            os._exit(0)
        os.wait()
    """
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        start = time.monotonic()
        run_python(script)
    assert time.monotonic() - start < 30  # the store's patience is a minute


@linux_only
@pytest.mark.parametrize(
    ("opened", "write"),
    [
        ("ConfidenceStore(path)", "add(str(key), 'import')"),
        ("DrawerStore(path)", "add([dict(id=key, created_at=1.7e9)])"),
    ],
)
def test_closing_from_a_signal_handler(start, tmp_path, opened, write):
    script = f"""
        import itertools, signal
        keys, added = itertools.count(), 0
        for turn in range(20):
            store = {opened}
            assert len(store) == added
            signal.signal(signal.SIGALRM, lambda *_: store.close())
            signal.setitimer(signal.ITIMER_REAL, 0.001 + turn / 7000)
            try:
                for key in keys:
                    store.{write}
                    added += 1
            except InputError as error:
                assert "closed" in str(error)
    """
    assert start(script, tmp_path / "store.db").wait(120) == 0


@linux_only
def test_a_tracker_frees_the_names_of_its_domains():
    from stress.soak import resident_bytes

    tracker, before = RewardTracker(), resident_bytes()
    for number in range(5000):
        del tracker[tracker.create_reward("a", 1, 1, domain=f"{number:>20000}").id]
    gc.collect()
    assert resident_bytes() - before < 20e6  # the names come to 100 MB


@linux_only
def test_a_file_that_is_replaced_keeps_its_owner_and_group(tmp_path):
    path = tmp_path / "file"
    path.touch()
    others = [group for group in os.getgroups() if group != path.stat().st_gid]
    if os.geteuid() != 0 and not others:
        pytest.skip("only root, or a member of two groups, can give a file away")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), others[0])
    os.chown(path, *owner)
    for replace in (filled(plain_table(9)).save, ConfidenceStore().backup):
        os.truncate(path, 0)
        before = path.stat().st_ino
        replace(path)
        assert path.stat().st_ino != before
        assert (path.stat().st_uid, path.stat().st_gid) == owner


@pytest.mark.skipif(
    not os.path.exists("/sys/kernel/mm/transparent_hugepage"), reason="no huge pages"
)
def test_numpys_switch_turns_huge_pages_off(run_python):
    script = """
        from support.index_model import filled, plain_table
        index = filled(plain_table(1_000_000))
        print(any(" hg" in line for line in open("/proc/self/smaps") if line.startswith("VmFlags")))
    """
    assert [run_python(script, NUMPY_MADVISE_HUGEPAGE=on).stdout for on in "01"] == [
        "False\n",
        "True\n",
    ]
