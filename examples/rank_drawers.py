"""Rank ten million generated drawers and check the answer against NumPy, or rank a CSV file."""

import argparse
import csv
import gzip
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import dwindle
import numpy as np
from numpy.typing import NDArray

BEST = 10
NOW = np.datetime64("2026-01-01", "us")

T = TypeVar("T")
Table = dict[str, NDArray[Any]]


def generate(rows: int) -> Table:
    """Two years of drawers, in the dtypes that a DataFrame would hold."""
    rng = np.random.default_rng(0)
    return {
        # Up to 0.7, so that with the boost the best scores stay under the cap of 1.
        "importance": 0.7 * rng.random(rows),
        "created_at": NOW - rng.integers(0, 730 * 86_400 * 10**6, rows).astype("m8[us]"),
        "access_count": rng.geometric(0.5, rows) - 1,
    }


def best_by_numpy(table: Table) -> NDArray[np.intp]:
    """The best rows under the default config, in float32 and in place."""
    scores = (table["created_at"] - NOW).view(np.int64).astype(np.float32)
    scores *= np.float32(np.log(2) / (90 * 86_400e6))
    np.exp(scores, out=scores)
    scores *= table["importance"].astype(np.float32)
    scores += np.minimum(table["access_count"].astype(np.float32) * np.float32(0.05), 0.3)
    best = np.argpartition(scores, -BEST)[-BEST:]
    return best[np.argsort(-scores[best])]


def timed(job: Callable[[], T]) -> tuple[T, float]:
    """The job's result, and its best time of three in milliseconds."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return result, min(times) * 1e3


def rank_generated(rows: int) -> None:
    table = generate(rows)
    best, ours = timed(lambda: dwindle.rank(table, BEST, now=NOW))
    expected, theirs = timed(lambda: best_by_numpy(table))
    print(best)
    if not np.array_equal(best.indices, expected):
        sys.exit(f"NumPy disagrees: it ranks {expected.tolist()} first")
    print(f"\n{rows:,} drawers: dwindle {ours:.1f} ms, NumPy {theirs:.1f} ms, same answer")


def rank_file(path: str) -> None:
    opener = gzip.open if path.endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    best, ours = timed(lambda: dwindle.rank(rows, BEST))
    print(best)
    print(f"\n{len(rows):,} drawers, read from text and ranked in {ours:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", help="a CSV file, plain or .gz, with a created_at column")
    parser.add_argument("--rows", type=int, default=10_000_000, help="how many to generate")
    arguments = parser.parse_args()
    if arguments.rows < BEST:
        parser.error(f"--rows must be at least {BEST}")
    try:
        if arguments.csv:
            rank_file(arguments.csv)
        else:
            rank_generated(arguments.rows)
    except (OSError, EOFError, ValueError, csv.Error) as error:
        sys.exit(f"error: {error}")
    print(f"SIMD level: {dwindle.simd_level()}; threads: {dwindle.get_num_threads()}")


if __name__ == "__main__":
    main()
