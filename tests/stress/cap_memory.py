"""Runs each call of a drawer store under random caps on the address space.

A call must give its answer, or a MemoryError that leaves the store as it was and fit for use.
"""

import itertools
import os
import resource
import shutil
import tempfile
import traceback
from pathlib import Path

import numpy as np
from dwindle import ALL, DrawerStore, Schema
from support.index_model import NOW, at, plain_table
from support.old_formats import write_version_1, write_version_2

from .harness import fuzz, memory, read_options

NOW = at(NOW)
DIMENSIONS = 96
QUERY = np.ones(DIMENSIONS)
FITTED, REFUSED, FAILED = 0, 1, 2


def drawers(size, first=0):
    """Half are in one group, and the others each in a group of their own."""
    rows = range(first, first + size)
    return plain_table(size) | {
        "id": [f"{row:040}" for row in rows],
        "group": ["large" if row % 2 else f"group {row}" for row in rows],
        "content": [" ".join(["tea", *(f"w{row}x{n}" for n in range(8))]) for row in rows],
        "metadata": [{"row": row, "tags": [f"tag {row}"]} for row in rows],
        "vector": np.random.default_rng(first).normal(size=(size, DIMENSIONS)),
        "fact_key": [f"fact {row // 4}" if row % 3 else None for row in rows],
        "episode": [f"chat {row // 20}" for row in rows],
    }


def calls(size, folder):
    """Each is given a store of `drawers(size)`."""
    more = drawers(size, size)
    changed = more | {name: drawers(size)[name] for name in ("id", "group")}
    rest = {"id": changed["id"], "note": more["content"], "extra": more["metadata"]}
    unembedded = {name: column for name, column in more.items() if name != "vector"}
    large = {"id": ["large"], "created_at": [NOW], "group": ["large"]}
    large |= {"content": ["é" * 2**19], "metadata": [{"a": [[]] * 300_000}]}
    long_text = " ".join(more["content"])
    everyone = {"now": NOW, "group": ALL}
    every_group = {"now": NOW, "group": list(set(changed["group"]))}
    where = {"row": {"$in": list(range(size))}, "tags": {"$contains": "tag 1"}}

    def embedding(store):
        embed = lambda texts: np.ones((len(texts), DIMENSIONS))  # noqa: E731
        return DrawerStore(":memory:", embed=embed).add(unembedded)

    def migrate(name):
        return lambda store: DrawerStore(shutil.copy(folder / name, folder / "run" / name)).close()

    return {
        "add": lambda store: store.add(more),
        "add, skipping": lambda store: store.add(more, skip="content"),
        "add, replacing": lambda store: store.add(changed, replace=True),
        "add, embedding": embedding,
        "add one large": lambda store: store.add(large),
        "update": lambda store: store.update(changed),
        "update the rest": lambda store: store.update(rest, schema=Schema(rest="metadata")),
        "recall by vector": lambda store: store.recall(vector=QUERY, **everyone),
        "recall by text": lambda store: store.recall("tea", now=NOW, group="large"),
        "recall by a long text": lambda store: store.recall(long_text, **everyone),
        "recall all": lambda store: store.recall(
            "tea", size, vector=QUERY, explain=True, **everyone
        ),
        "recall diverse": lambda store: store.recall("tea", 50, diversity=0.5, **everyone),
        "recall where": lambda store: store.recall("tea", where=where, **everyone),
        "recall episodes": lambda store: store.recall(
            "tea", episode=changed["episode"], **everyone
        ),
        "recall groups": lambda store: store.recall("tea", vector=QUERY, **every_group),
        "top": lambda store: store.top(size, explain=True, **everyone),
        "top groups": lambda store: store.top(size, where={"row": {"$gt": 1}}, **every_group),
        "list": lambda store: store.list(size, history=True, **everyone),
        "rerank": lambda store: store.rerank(changed["id"], k=size, now=NOW),
        "record_access": lambda store: store.record_access(changed["id"], now=NOW),
        "prune": lambda store: store.prune(now=NOW, keep=0, min_idle_days=0),
        "to_columns": lambda store: (store.to_columns(), list(store), store.groups()),
        "remove": lambda store: store.remove(changed["id"]),
        "remove_group": lambda store: store.remove_group("large"),
        "backup": lambda store: store.backup(folder / "run" / "backup"),
        "restore": lambda store: store.restore(folder / "3"),
        "restore format 1": lambda store: store.restore(folder / "1"),
        "restore format 2": lambda store: store.restore(folder / "2"),
        "migrate format 1": migrate("1"),
        "migrate format 2": migrate("2"),
    }


def summary(store):
    """It reads a drawer of the large group by each of the paths that a query takes."""
    found = store.recall("w1x1", vector=QUERY, where={"row": 1}, now=NOW, group="large")
    return len(store), store.groups().get("large"), found.drawers, store[f"{1:040}"]


def run_capped(call, spare_bytes, path, is_warm, expected):
    """In a child, since a fault may end the process."""
    store = DrawerStore(path)
    if is_warm:
        store.recall("tea", vector=QUERY, now=NOW, group=ALL)
    resource.setrlimit(resource.RLIMIT_AS, (memory()[0] + spare_bytes, -1))
    try:
        call(store)
        return FITTED
    except MemoryError:
        pass
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    assert summary(store) == expected
    call(store)
    return REFUSED


def check(rng, name, call, folder, expected, most_spare):
    shutil.rmtree(folder / "run", ignore_errors=True)
    (folder / "run").mkdir()
    path = shutil.copy(folder / "3", folder / "run" / "store.db")
    spare_bytes = int(most_spare[name] * rng.random() ** 2)
    if not (child := os.fork()):
        try:
            os._exit(run_capped(call, spare_bytes, path, rng.random() < 0.25, expected))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(FAILED)
    outcome = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert outcome in (FITTED, REFUSED), f"{name} with {spare_bytes} bytes ended in {outcome}"
    if outcome == FITTED:
        # Later runs are then spent on the caps that are too low.
        most_spare[name] = min(most_spare[name], 2 * spare_bytes + 2**20)
    return "fitted" if outcome == FITTED else "refused"


def main():
    options = read_options(__doc__, drawers=20_000)
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name), drawers(options.drawers)
        write_version_1(DrawerStore, folder / "1", table["id"])
        write_version_2(folder / "2", table["id"])
        with DrawerStore(folder / "3") as store:
            store.add(table)
            expected = summary(store)
        every_call = calls(options.drawers, folder)
        most_spare = dict.fromkeys(every_call, 2**23 + 4000 * options.drawers)
        turns = itertools.cycle(every_call.items())
        fuzz(options, lambda rng: check(rng, *next(turns), folder, expected, most_spare), None)


if __name__ == "__main__":
    main()
