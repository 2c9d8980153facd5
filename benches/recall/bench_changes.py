"""`recall` while a store is written to, and beside other threads."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import numpy as np
import pytest

import dwindle
from harness import corpus, memory
from harness.data import MILLION, NOW
from harness.labels import OURS, count
from harness.memories import Memories, in_rotation
from harness.race import timed
from harness.settings import THREADS

WARM = "dwindle, warm"
CHANGED = min(100, MILLION // 100)
LAPS = 7


@pytest.fixture(scope="module")
def tenant(tmp_path_factory):
    """A large tenant, and the path of its store. The first few drawers are another group's."""
    memories = Memories(MILLION)
    memories.groups[:LAPS] = 1
    metadata = [{"source": row % 50} for row in range(MILLION)]
    path = tmp_path_factory.mktemp("changes") / "memory.db"
    with memories.stored(path, metadata=metadata):
        yield memories, path


def writes(memories, writer):
    """Each kind of write, as a function of the lap."""
    rng = np.random.default_rng(5)
    untouched = iter(rng.permutation(np.arange(LAPS, MILLION)))

    def some():
        return np.array([*itertools.islice(untouched, CHANGED)])

    def new_content(lap):
        ids, texts = some(), corpus.sentences(CHANGED, 15, seed=lap + 2)
        writer.update({"id": ids, "content": texts, "vector": -memories.vectors[ids]})

    def one_more(lap):
        row = {"id": MILLION + lap, "group": 0, "created_at": NOW, "content": memories.texts[lap]}
        writer.add([row | {"vector": -memories.queries[lap]}])

    return {
        "one add": one_more,
        f"new metadata for {CHANGED}": lambda lap: writer.update(
            {"id": some(), "metadata": [{"source": lap}] * CHANGED}
        ),
        f"new content for {CHANGED}": new_content,
        "one moved in": lambda lap: writer.update([{"id": lap, "group": 0}], group=dwindle.ALL),
        f"{CHANGED} removed": lambda lap: writer.remove(some()),
        "set_decay": lambda lap: writer.set_decay(dwindle.DecayConfig(30 + lap)),
    }


def bench_after_a_write(race, tenant):
    """Recall: just after another handle's write

    The recall has text, a vector and a filter on metadata. The write is not timed. After
    `set_decay`, the trees of scoring columns are built again.
    """
    memories, path = tenant
    with dwindle.DrawerStore(path) as store, dwindle.DrawerStore(path) as writer:

        def recall(lap):
            query = {"vector": memories.queries[lap], "where": {"source": {"$ne": 7}}}
            return store.recall(memories.questions[lap], **query, group=0, now=NOW)

        def lap_of(write, lap):
            write(lap)
            return [timed(partial(recall, lap)) for _ in range(2)]

        def experiment():
            recall(0)
            kinds = writes(memories, writer)
            return {kind: [lap_of(kinds[kind], lap) for lap in range(LAPS)] for kind in kinds}

        for kind, laps in race.once(experiment).items():
            seconds = dict(zip([OURS, WARM], np.median(laps, axis=0).tolist(), strict=True))
            race.record(f"recall of {count(MILLION)} after {kind}", seconds)


def bench_two_readers(race, tenant):
    """Recall: two threads on one tenant

    Each call uses one thread. The time is that of 20 recalls.
    """
    memories, path = tenant
    with dwindle.DrawerStore(path) as store, ThreadPoolExecutor(2) as pool:
        recall = in_rotation(lambda v: store.recall(vector=v, group=0, now=NOW), memories.queries)
        recall()
        field = {
            OURS: lambda: [call.result() for call in [pool.submit(recall) for _ in range(20)]],
            "dwindle, one thread": lambda: [recall() for _ in range(20)],
        }
        dwindle.set_num_threads(1)
        try:
            race(f"20 recalls of {count(MILLION)} from two threads", field)
        finally:
            dwindle.set_num_threads(THREADS)


def bench_top_beside_a_first_recall(race, tenant):
    """Recall: the longest `top` beside another thread's first recall

    The tenant's scoring columns are in memory, and its vectors and words are not yet.
    """
    memories, path = tenant

    def experiment():
        with dwindle.DrawerStore(path) as store:
            top = partial(store.top, group=0, now=NOW)
            top()
            query = {"text": memories.questions[0], "vector": memories.queries[0], "group": 0}
            recall = threading.Thread(target=store.recall, kwargs=query)
            started, waits = time.perf_counter(), []
            recall.start()
            while recall.is_alive() or not waits:
                waits.append(timed(top))
                time.sleep(0.001)
            return {OURS: max(waits), "dwindle, that recall": time.perf_counter() - started}

    race.record(f"the longest top of {count(MILLION)}", race.once(experiment))


def bench_rewritten_texts(race, tmp_path):
    """Recall: after every text has been rewritten ten times

    Each round has words of its own, and comes in writes of 100 with a recall after each. Memory is
    what the process has gained since before the first recall.
    """
    rows = MILLION // 50
    texts = corpus.sentences(rows, 15)
    with dwindle.DrawerStore(tmp_path / "memory.db") as store:
        store.add({"id": np.arange(rows), "created_at": np.full(rows, NOW), "content": texts})
        before = memory.resident()
        store.recall(texts[0])

        def rewrite(round):
            for ids in np.array_split(np.arange(rows), max(rows // 100, 1)):
                new = [texts[id].replace(" ", f"{round} ") for id in ids]
                store.update({"id": ids, "content": new})
                store.recall(new[0])
            seconds = median(timed(partial(store.recall, new[0])) for _ in range(20))
            return seconds, memory.resident() - before

        rounds = race.once(lambda: [rewrite(round) for round in range(10)])
    ends = {OURS: rounds[-1], "dwindle, after one round": rounds[0]}
    case = race.record(f"recall of {count(rows)} by text", {who: ends[who][0] for who in ends})
    case["bytes"] = {who: ends[who][1] for who in ends}
    print("    MB after each round:", [round(size / 1e6, 1) for _, size in rounds])
