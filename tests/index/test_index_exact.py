"""Whatever is written to an index, it holds what a dict would and answers as a scan does."""

import csv
import gzip
from datetime import datetime

import numpy as np
import pytest
from dwindle import DecayConfig, DrawerIndex, rank
from support import OUTSIDE_DATA
from support.index_history import History
from support.index_model import (
    CURVES,
    DAY,
    NOW,
    as_lists,
    assert_equals_scan,
    assert_same,
    at,
    filled,
    pick,
    plain_table,
)


# A search may read 512 rows and one in 384 more before it gives way to a scan. So the tree always
# answers the smallest of these, and each way answers some of the queries on the largest.
@pytest.mark.parametrize(
    ("size", "seed"),
    [(size, seed) for size, runs in [(5, 3), (250, 10), (3000, 4)] for seed in range(runs)],
)
def test_random_histories(size, seed):
    history = History([size, seed], size)
    for step in range(1, 41):
        history.step()
        history.check_answers()
        if size < 1000 or step % 10 == 0:
            history.check_rows()
        if step % 10 == 0:
            history.check_scores()
            history.check_rerank()


@pytest.mark.parametrize("curve", CURVES)
def test_a_large_index_stays_exact_while_its_best_drawers_change(curve):
    rng, size = np.random.default_rng(1), 100_000
    index = filled(plain_table(size), DecayConfig(30, curve=curve, exponent=0.5))
    for day in range(0, 120, 10):
        now = NOW + day * DAY
        best = index.top(60, now=at(now)).ids
        index.remove(best[::3])
        index.record_access(best[1::3], now=at(now))
        index.update({"id": best[2::3], "importance": rng.random(20)})
        index.add(plain_table(50, day) | {"id": np.arange(50) + size + 50 * day})
        assert_equals_scan(index, [now, NOW - day * DAY])


@pytest.mark.parametrize("curve", CURVES)
def test_scores_that_differ_in_the_last_bit_keep_their_order(curve):
    rng, size = np.random.default_rng(2), 480
    for step in (1, 10**5, 10**6, 10**7):
        table = {
            "id": np.arange(size),
            "importance": 0.7 + rng.integers(0, 3, size) * 2.0**-24,
            "created_at": (NOW - step * rng.integers(0, 200, size)).view("M8[us]"),
        }
        index = filled(table, DecayConfig(floor=0, curve=curve, exponent=3))
        assert_equals_scan(index, NOW + rng.integers(0, 400 * DAY, 25), ks=(1, 40))


@pytest.mark.parametrize("floor", [0, 1])
def test_drawers_that_tie_in_everything_come_in_order_of_first_insertion(floor):
    ids = np.random.default_rng(3).permutation(50_000).tolist()
    index = filled({"id": ids, "created_at": np.full(len(ids), at(NOW))}, DecayConfig(floor=floor))
    index.remove(ids[:5])
    index.add([{"id": id, "created_at": at(NOW)} for id in (ids[0], ids[6])], replace=True)
    for days in (-1, 0, 100, 10**6):
        assert index.top(100, now=at(NOW + days * DAY)).ids == ids[5:105]


def test_ties_at_the_floor_go_to_the_higher_value_and_then_to_the_later_instant():
    importance, created_at = [0, 0, 0.01, 0.02], [at(NOW - 1), at(NOW), at(NOW), at(NOW - DAY)]
    index = filled({"id": [0, 1, 2, 3], "importance": importance, "created_at": created_at})
    best = index.top(now=at(NOW))
    assert best.ids == [3, 2, 1, 0]
    assert set(best.scores) == {np.float32(0.05)}


def test_a_table_that_no_bound_can_prune_is_still_answered_exactly():
    rng, size = np.random.default_rng(4), 30_000
    age = rng.random(size) * 90
    created_at = (NOW - (age * DAY).astype(np.int64)).view("M8[us]")
    table = {"id": np.arange(size), "importance": 2 ** (age / 90 - 1), "created_at": created_at}
    index = filled(table)
    index.remove(index.top(50, now=at(NOW)).ids)
    assert_equals_scan(index, ks=(1, 15, 5000, size))


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
def test_an_index_grown_and_emptied_in_small_steps(order):
    table, index = plain_table(6000), DrawerIndex()
    rows = np.argsort(table["created_at"])
    rows = {"oldest first": rows, "newest first": rows[::-1], "shuffled": table["id"]}[order]
    for some in np.split(rows, 150):
        index.add({field: column[some] for field, column in table.items()})
        assert_equals_scan(index, ks=(10,))
    while len(index):
        assert index.remove(index.top(40, now=at(NOW)).ids) == 40
        assert_equals_scan(index, ks=(10,))


@pytest.fixture(scope="module")
def git_drawers():
    path = OUTSIDE_DATA / "git_drawers.csv.gz"
    if not path.exists():
        pytest.skip("needs the outside data in ../shared/data, which is not part of the project")
    with gzip.open(path, "rt", newline="") as file:
        return [row | {"group": row["domain"]} for row in csv.DictReader(file)]


def micros_of(text):
    return int(datetime.fromisoformat(text).timestamp()) * 10**6 if text else None


def test_real_histories_are_stored_whole_and_ranked_as_a_scan_ranks_them(git_drawers):
    index, rng = filled(git_drawers), np.random.default_rng(5)
    stored = as_lists(index.to_columns())
    assert stored["id"] == [row["id"] for row in git_drawers]
    for field in ("created_at", "last_accessed_at", "expires_at"):
        assert stored[field] == [micros_of(row[field]) for row in git_drawers]
    assert_same(index.top(500, now=at(NOW)), rank(git_drawers, 500, now=at(NOW)))
    for curve in CURVES:
        age_from = pick(rng, ["created_at", "last_accessed_at"])
        domains = {"polars": 7, "pyo3": 900}
        index.set_decay(DecayConfig(curve=curve, age_from=age_from, domain_half_lives=domains))
        assert_equals_scan(index, rng.choice(stored["created_at"], 4))
        assert_equals_scan(index, group="qdrant")


def test_real_histories_replayed_in_order(git_drawers):
    index = DrawerIndex(DecayConfig(30))
    for start in range(0, len(git_drawers), 2500):
        rows = git_drawers[start : start + 2500]
        now = micros_of(rows[-1]["created_at"])
        index.add(rows)
        index.record_access(index.top(now=at(now)).ids, now=at(now))
        index.prune(now=at(now), at_most=0.05)
        assert_equals_scan(index, [now])
