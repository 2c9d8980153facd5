"""Run the main jobs on an installed dwindle, with nothing but NumPy, and say what ran.

Usage: python smoke_test.py [the SIMD level that must be in use]
"""

import os
import platform
import sys
import tempfile
import warnings
from pathlib import Path

import dwindle
import numpy as np

ROWS = 300_000  # enough to be split among threads
NOW = np.datetime64("2026-06-01T00:00:00")


def check_recall(rng: np.random.Generator) -> None:
    vectors = rng.standard_normal((20_000, 100))
    cosines = vectors @ vectors[0] / np.linalg.norm(vectors, axis=1) / np.linalg.norm(vectors[0])
    ids = np.arange(len(vectors))
    with dwindle.DrawerStore(":memory:") as store:
        store.add({"id": ids, "created_at": np.full(len(ids), NOW), "vector": vectors})
        found = store.recall(vector=vectors[0], now=NOW)
        np.testing.assert_equal(found.ids, np.argsort(-cosines)[:10])
        store.update([{"id": 7, "content": "Drinks green teas", "vector": None}])
        np.testing.assert_equal(store.recall("tea", now=NOW).ids, [7])


def check_fork(folder: str) -> None:
    """A child keeps a store that its parent opened, and starts helper threads of its own."""
    with dwindle.DrawerStore(Path(folder, "forked")) as store:
        store.add(dwindle.Drawer("from the parent"))
        if (child := os.fork()) == 0:
            status = 1
            try:
                dwindle.DecayConfig().factor(np.ones(ROWS))
                store.add(dwindle.Drawer("from the child"))
                status = 0
            finally:
                os._exit(status)
        np.testing.assert_equal(os.waitpid(child, 0)[1], 0)
        np.testing.assert_equal(len(store.recall("parent child")), 2)


def main() -> None:
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 400 * 86_400, ROWS)
    drawers = {
        "id": np.arange(ROWS),
        "importance": rng.random(ROWS, np.float32),
        "created_at": NOW - seconds.astype("m8[s]"),
    }
    days = seconds / 86_400
    expected = np.maximum(drawers["importance"] * 0.5 ** (days / 90), 0.05)

    kernel = dwindle.DecayConfig().effective_importance(drawers["importance"], days)
    np.testing.assert_allclose(kernel, expected, rtol=0, atol=1e-6)
    best = dwindle.rank(drawers, k=10, now=NOW)
    np.testing.assert_equal(best.ids, np.argsort(-expected)[:10])

    index = dwindle.DrawerIndex()
    index.add(drawers)
    with tempfile.TemporaryDirectory() as folder:
        index.save(Path(folder, "index"))
        loaded = dwindle.DrawerIndex.load(Path(folder, "index"))
        with dwindle.DrawerStore(Path(folder, "store")) as shared:
            shared.add(loaded.to_columns())
            np.testing.assert_equal(shared.top(10, now=NOW).ids, best.ids)
    np.testing.assert_equal(loaded.top(10, now=NOW).ids, best.ids)

    rows = [{"id": "old", "createdAt": "2020-01-01"}, {"id": "new", "createdAt": "2026-05-01"}]
    np.testing.assert_equal(dwindle.rank(rows, relevance=[0.81, 0.8], now=NOW).ids, ["new", "old"])
    hits = [row | {"score": score} for row, score in zip(rows, [0.81, 0.8], strict=True)]
    found = dwindle.search(lambda n: hits[:n], relevance="score", now=NOW, exhaustive=True)
    np.testing.assert_equal((found.ids, found.exact), (["new", "old"], True))
    check_recall(rng)
    with (
        tempfile.TemporaryDirectory() as folder,
        dwindle.ConfidenceStore(Path(folder, "notes")) as store,
    ):
        store.add("key", "import", contributor="a", now=NOW)
        np.testing.assert_allclose(store.peek("key", now=NOW).score.value, 0.7 / 3)

    if hasattr(os, "fork"):
        # Python warns of any fork in a process that has threads, and that is the case to check.
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            check_fork(folder)

    level = dwindle.simd_level()
    if sys.argv[1:] not in ([], [level]):
        sys.exit(f"the SIMD level is {level}, not {sys.argv[1]}")
    print(
        f"ok: dwindle {dwindle.__version__}, Python {platform.python_version()},",
        f"NumPy {np.__version__}, {platform.machine()}, {level}",
    )


if __name__ == "__main__":
    main()
