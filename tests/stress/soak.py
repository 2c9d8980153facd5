"""Churns an index and a store from many threads and forks, checking answers and memory."""

import ctypes
import gc
import itertools
import os
import signal
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from dwindle import ALL, ConfidenceStore, DrawerIndex, DrawerStore
from support.index_model import (
    ABSENT,
    DAY,
    NOW,
    Model,
    add_rows,
    as_lists,
    as_table,
    assert_equals_scan,
    at,
    random_config,
    random_rows,
    random_stored,
)

from .harness import SECONDS_FOR_A_CASE, cases, memory, read_options

WRITERS = 3
DRAWERS_EACH = 3000
STEPS = 20
# Resident memory wanders by some MiB as the index grows and compacts. A leak keeps adding to it.
ALLOWED_GROWTH = 16 * 2**20
ROUNDS_TO_JUDGE = 40


class Writer:
    """One thread's drawers. Ids and groups are never reused, so their space has to be."""

    def __init__(self, index, name, seed):
        self.index, self.rng = index, np.random.default_rng([seed, name])
        self.is_store = isinstance(index, DrawerStore)
        self.model = Model(None, default_importance=0.5 if self.is_store else 1.0)
        self.ids = (f"{name}:{number:0200}" for number in itertools.count())
        self.prefix = f"{name}:"
        self.add(DRAWERS_EACH)

    def rows(self, ids, fields=None):
        return random_rows(self.rng, ids, ["shared", next(self.ids), next(self.ids)], fields)

    def some(self, count):
        ids = list(self.model.rows)
        return [ids[place] for place in self.rng.choice(len(ids), count, replace=False)]

    def add(self, count):
        rows = self.rows(list(itertools.islice(self.ids, count)))
        if self.is_store:
            rows = [row | random_stored(self.rng) for row in rows]
        self.model.add(add_rows(self.index, rows))

    def work(self, now):
        for count in self.rng.choice([1, 1, 10, 50, 700], STEPS, p=[0.3, 0.3, 0.2, 0.18, 0.02]):
            ids = self.some(count)
            earlier = {"earlier": "restore"} if self.is_store else {}
            assert self.index.remove(ids, **earlier) == self.model.remove(ids)
            self.add(count)
            rows = self.rows(self.some(count), self.rng.choice(list(ABSENT), 2).tolist())
            rows = self.model.with_allowed_moves(rows)
            if self.is_store:
                fields = ["content", "metadata", "vector", "episode"]
                rows = [row | random_stored(self.rng, fields) for row in rows]
            self.index.update(as_table(rows), group=ALL)
            self.model.update(rows)
            self.index.record_access(ids := self.some(count), now=at(now))
            self.model.record_access(ids, now)

    def check(self, stored):
        own = [row for row, id in enumerate(stored["id"]) if id.startswith(self.prefix)]
        found = {field: [column[row] for row in own] for field, column in stored.items()}
        assert found == self.model.lists()


def read_index(index, path, now):
    for _ in range(STEPS):
        best = index.top(50, now=at(now), group=ALL, explain=True)
        assert len(set(best.ids)) == 50
        assert (np.diff(best.scores) <= 0).all()
        index.rerank(best.ids, best.scores, now=at(now), unknown="skip")
    if isinstance(index, DrawerStore):
        for query in ({"text": "long note"}, {"vector": [1, 2, 3]}):
            found = index.recall(group="shared", now=at(now), **query)
            assert [(d.id, d.group) for d in found.drawers] == [(id, "shared") for id in found.ids]
        shared, where = index.group("shared"), {"n": {"$lt": 500}}
        for drawer in shared.recall("note", where=where, episode="chat 1", now=at(now)).drawers:
            assert (drawer.group, drawer.episode) == ("shared", "chat 1")
            assert drawer.metadata["n"] < 500
        first = shared.list(50, history=True)
        listed = first.drawers + shared.list(50, history=True, after=first.next).drawers
        assert first.next is None or all(
            a.created_at >= b.created_at for a, b in itertools.pairwise(listed)
        )
        shared.prune(now=at(now), keep=9, dry_run=True)
        index.flush()
        index.backup(path)
        with DrawerStore(path) as backup:
            assert_equals_scan(backup, [now], ks=(15,))
    else:
        index.save(path)
        assert_equals_scan(DrawerIndex.load(path), [now], ks=(15,))


def use_store(store, name, now):
    """Confirms the shared record once, and leaves no record of its own behind."""
    store.add(name, "import", content="x" * 2000, now=at(now))
    for step in range(STEPS):
        assert store.get(name, now=at(now + step)).key == name
        store.get("shared", now=at(now + step))
    assert store.confirm("shared", "someone", now=at(now)).confirmed
    assert store.challenge(name, now=at(now)).score.challenge_count == 1
    del store[name]


def fork_and_check(index, path, now):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0, "a forked child failed"
        return
    try:
        signal.alarm(SECONDS_FOR_A_CASE // 2)
        if not isinstance(index, DrawerStore):  # whose writes would reach the parent
            index.remove(index.top(100, now=at(now)).ids)
        assert_equals_scan(index, [now], ks=(15,))
        with ConfidenceStore(path) as store:
            use_store(store, "child", now)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def resident_bytes():
    """Resident memory, once glibc has handed back what it keeps for each thread."""
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    return memory()[1]


def soak(options, folder, store, pool):
    """An odd seed churns a DrawerStore, and an even one a DrawerIndex."""
    index = DrawerStore(folder / "drawers", cache_mb=2) if options.seed % 2 else DrawerIndex()
    rng, resident = np.random.default_rng(options.seed), []
    writers = [Writer(index, name, options.seed) for name in range(WRITERS)]
    store.add("shared", "developer_manual", now=at(NOW))
    for case in cases(options):
        now = NOW + int(rng.integers(-100, 100)) * DAY
        jobs = [pool.submit(writer.work, now) for writer in writers]
        jobs += [pool.submit(read_index, index, folder / name, now) for name in "ab"]
        jobs += [pool.submit(use_store, store, f"{case}:{name}", now) for name in "ab"]
        index.set_decay(random_config(rng))
        for job in jobs:
            job.result()

        jobs = [pool.submit(use_store, store, f"{case}:c", now)]
        jobs += [pool.submit(read_index, index, folder / "a", now)]
        fork_and_check(index, folder / "store", now)
        for job in jobs:
            job.result()

        stored = as_lists(index.to_columns())
        for writer in writers:
            writer.check(stored)
        assert_equals_scan(index, [now])
        assert_equals_scan(index, [now], group="shared")
        assert list(store) == ["shared"]
        assert store.peek("shared").score.confirmation_count == 4 * (case + 1)
        resident.append(resident_bytes())
    return resident


def main():
    options = read_options(__doc__)
    with (
        tempfile.TemporaryDirectory() as folder,
        ConfidenceStore(Path(folder, "store")) as store,
        ThreadPoolExecutor(WRITERS + 4) as pool,
    ):
        resident = soak(options, Path(folder), store, pool)
    quarters = [np.median(part) for part in np.array_split(resident, min(4, len(resident)))]
    print(len(resident), "rounds; resident MiB by quarter:", *(round(q / 2**20) for q in quarters))
    if len(resident) < ROUNDS_TO_JUDGE:
        print("too few rounds to judge memory, which takes", ROUNDS_TO_JUDGE)
    else:
        assert quarters[3] - quarters[1] < ALLOWED_GROWTH, "memory grew"


if __name__ == "__main__":
    main()
