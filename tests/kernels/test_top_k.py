"""The three fused top-k methods, and the Ranking they return."""

import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import ConfidenceConfig, DecayConfig, DiscountConfig, Hit
from support import RANKED, THREADED_ROWS, assert_same_bits, each, oracle, refused

DECAY = DecayConfig(10, floor=0.125)


# These draw from values that float32 computes exactly, so the oracle's ties are the library's.
def tied_drawers(rng, rows):
    base, boost = rng.integers(-1, 12, rows) / 8, rng.integers(0, 3, rows) / 8
    ages = rng.integers(0, 6, rows) * 10.0
    columns = (base, ages, boost)
    unclamped = oracle.unclamped_importance(DECAY, *columns)
    return DECAY, columns, (oracle.effective_importance(DECAY, *columns), unclamped, ages)


def tied_rewards(rng, rows):
    config, delays = DiscountConfig(), rng.choice([0.0, 1, 3, 7], rows)
    columns = (rng.integers(0, 9, rows), delays, rng.integers(0, 2, rows))
    values = oracle.subjective_value(config, *columns)
    return config, columns, (values, values, delays)


def tied_records(rng, rows):
    config, ages = ConfidenceConfig(10, ref_boost=2), rng.integers(0, 4, rows) * 10.0
    columns = ("session_hook", rng.choice([0, 2, 14], rows), 3, ages, rng.random(rows) < 0.5)
    unclamped = oracle.unclamped_confidence(config, 3, *columns[1:])
    return config, columns, (np.minimum(unclamped, 1), unclamped, ages)


@pytest.mark.parametrize("make", [tied_drawers, tied_rewards, tied_records])
@pytest.mark.parametrize("rows", [1, 40, 3000, THREADED_ROWS])
def test_mass_ties_follow_the_total_order(rng, set_threads, make, rows):
    set_threads(2)
    config, columns, keys = make(rng, rows)
    ranked = oracle.order(*keys)
    mask = rng.random(rows) < 0.3
    for where, expected in [(None, ranked), (mask, ranked[mask[ranked]])]:
        for k in (1, 100, rows // 3, rows):
            best = config.top_k(*columns, k=k, where=where)
            assert_same_bits(best.indices, expected[:k])
            assert_same_bits(best.scores, np.float32(keys[0][expected[:k]]))


@each("kernel", RANKED)
@pytest.mark.parametrize("arrangement", ["shuffled", "rising", "falling"])
def test_top_k_is_the_head_of_the_sorted_scores(rng, kernel, arrangement):
    columns = kernel.draw(rng, 40_000)
    rising = np.argsort(kernel(**columns))
    rows = {"shuffled": slice(None), "rising": rising, "falling": rising[::-1]}[arrangement]
    columns = {name: column[rows] for name, column in columns.items()}
    scores = kernel(**columns)
    everything = kernel.config.top_k(**columns, k=40_000)
    assert_same_bits(everything.scores, np.sort(scores)[::-1])
    assert_same_bits(everything.scores, scores[everything.indices])
    for k in (1, 10, 1000, 20_000):
        assert_same_bits(kernel.config.top_k(**columns, k=k).indices, everything.indices[:k])


@pytest.mark.parametrize("rows", [1000, THREADED_ROWS])
def test_equal_rows_come_in_input_order(rows):
    assert DECAY.top_k(np.full(rows, 0.5), 3, k=20).indices.tolist() == list(range(20))


def test_floored_rows_keep_the_order_of_their_unclamped_values(rng):
    base = rng.permutation(5000) / 5000
    best = DECAY.top_k(base, 200, k=50)
    assert (best.scores == DECAY.floor).all()
    assert_same_bits(best.indices, np.argsort(-base)[:50])


@pytest.mark.parametrize("curve", ["exponential", "gaussian", "linear"])
def test_rows_that_have_faded_to_nothing_come_youngest_first(rng, curve):
    ages = 1000 + rng.permutation(5000)
    best = DecayConfig(1, floor=0, curve=curve).top_k(rng.uniform(-1, 1, 5000), ages, k=50)
    assert_same_bits(best.indices, np.argsort(ages)[:50])


def test_ages_below_zero_tie_with_zero():
    assert DECAY.top_k(0.5, [0, -5, -0.0, -9], k=4).indices.tolist() == [0, 1, 2, 3]


def test_the_two_zeros_tie():
    assert DiscountConfig().top_k([-0.0, 0.0, -0.0], 0, 0, k=3).indices.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("k", "length"), [(0, 0), (np.int8(2), 2), (3, 3), (4, 3), (2**62, 3), (10**30, 3)]
)
def test_the_result_is_never_padded(k, length):
    assert len(DECAY.top_k([0.3, 0.2, 0.9], 0, k=k)) == length
    assert len(DECAY.top_k([], [], k=k)) == 0


@pytest.mark.parametrize("k", [-1, -(10**30), 2.5, "3", None, [1]])
def test_k_is_a_whole_number(k):
    with refused("k"):
        DECAY.top_k([0.5], [1], k=k)


def test_columns_have_one_dimension():
    with refused("base"):
        DECAY.top_k(np.ones((2, 2)), 1, k=1)


@pytest.mark.parametrize(
    "container", [list, np.array, pd.Series, pd.array, pl.Series, pa.array, np.ma.masked_array]
)
def test_where_is_applied_before_the_cut(container):
    best = DECAY.top_k([0.9, 0.8, 0.7, 0.6], 0, k=2, where=container([False, True, False, True]))
    assert (best.indices.tolist(), best.skipped) == ([1, 3], 0)


@pytest.mark.parametrize(
    ("where", "row"),
    [([True, False], None), ([0, 1, 2], None), ([True, None, True], 1), ([[True] * 3], None)],
)
def test_a_bad_where_is_refused(where, row):
    with refused("where", row):
        DECAY.top_k([0.9, 0.8, 0.7], 0, k=2, where=where)


def test_rows_that_cannot_win_are_still_checked():
    with refused("base", 1):
        DECAY.top_k([0.9, np.nan], 0, k=1, where=[True, False])
    with refused("base", 1):
        DECAY.top_k([0.9, np.nan], 0, k=0)
    with refused("accumulated_boost", 700):
        DECAY.top_k(1, np.arange(2000), np.where(np.arange(2000) == 700, -1, 0), k=1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_memory_does_not_grow_with_the_rows(run_python):
    code = """
import re, numpy as np, dwindle
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
rows = 4_000_000
rising, counts, where = np.arange(rows, dtype=float), np.ones(rows, int), np.ones(rows, bool)
def rank_all(rising, counts, where):
    dwindle.DecayConfig().top_k(rising, counts, k=100, where=where)
    dwindle.DiscountConfig().top_k(rising, counts, 0.1, k=100)
    dwindle.ConfidenceConfig().top_k(counts, counts, counts, rising, where, k=100)
    table = {"created_at": counts.view("M8[s]"), "access_count": counts}
    dwindle.rank(table, 100, relevance=rising, where=where)
rank_all(rising[:5000], counts[:5000], where[:5000])  # loads the code, which is no row's memory
before = peak()
rank_all(rising, counts, where)
print(peak() - before)
"""
    assert int(run_python(code).stdout) < 3500, "KiB; a byte for each row would be 3900"


def test_a_ranking_reads_as_columns_and_as_hits():
    best = DECAY.top_k([0.25, 0.75, 0.5], 0, k=2)
    assert_same_bits(best.indices, np.int64([1, 2]))
    assert_same_bits(best.scores, np.float32([0.75, 0.5]))
    assert (best.ids, best.skipped, best.details, len(best)) == (None, 0, None, 2)
    assert list(best) == [best[0], best[-1]] == [Hit(1, None, 0.75), Hit(2, None, 0.5)]
    assert best[0]._fields == ("position", "id", "score")
    assert [type(value) for value in best[0]] == [int, type(None), float]
    assert list(pickle.loads(pickle.dumps(best))) == list(best)
    with pytest.raises(IndexError):
        best[2]


def test_a_ranking_prints_as_a_short_table():
    lines = [line.split() for line in repr(DECAY.top_k([0.25, 0.75], 0, k=2)).splitlines()]
    assert lines[-3:] == [["position", "score"], ["1", "0.75"], ["0", "0.25"]]
    assert len(repr(DECAY.top_k(np.ones(5000), 0, k=5000)).splitlines()) < 20
