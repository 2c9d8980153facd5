"""The kernels and top-k over arrays, varying one thing at a time."""

import pytest

import dwindle
from harness import contenders, data
from harness.answers import same_values, same_winners
from harness.data import MILLION, ROWS
from harness.labels import BLOCKED, OURS, TENTH, count
from harness.settings import THREADS
from peers import with_intrinsics, with_numpy

DECAY = "exponential"
KERNELS = {
    DECAY: "effective importance",
    "confidence": "confidence",
    "discount": "subjective value",
}
EVERY_KERNEL = [pytest.param(DECAY, marks=pytest.mark.headline), "confidence", "discount"]
SMALLER = [1, 100, 10_000, MILLION]


def race_fill(race, name, job, rows, **options):
    field = contenders.fill(job, data.columns(job, rows))
    return race(f"{name}, {count(rows)} rows", field, same_values, **options)


def race_top(race, name, job, columns, k, also=None, **options):
    field = contenders.top(job, columns, k) | (also or {})
    name = f"top {k:,} of {count(len(next(iter(columns.values()))))}{name}"
    return race(name, field, same_winners(job, columns), unchecked=also or (), **options)


@pytest.mark.also_on_one_thread
@pytest.mark.parametrize("job", EVERY_KERNEL)
def bench_top_k(race, job):
    """The best rows"""
    race_top(race, f" by {KERNELS[job]}", job, data.columns(job, ROWS), 100, weigh=True)


@pytest.mark.also_on_one_thread
@pytest.mark.parametrize("job", EVERY_KERNEL)
def bench_kernel(race, job):
    """Scoring every row

    Into an array that exists, where the library can do that.
    """
    race_fill(race, KERNELS[job], job, ROWS, weigh=True)


@pytest.mark.parametrize("curve", data.CURVES[1:])
def bench_curves(race, curve):
    """The other curves"""
    race_fill(race, curve, curve, ROWS)


@pytest.mark.also_on_one_thread
@pytest.mark.parametrize("rows", SMALLER[1:])
@pytest.mark.parametrize("job", KERNELS)
def bench_kernel_sizes(race, job, rows):
    """Scoring fewer rows

    At 10,000 rows dwindle uses one thread. Numba may use both, as its threads spin between calls.
    """
    race_fill(race, KERNELS[job], job, rows)


@pytest.mark.parametrize("rows", [32_000, ROWS])
@pytest.mark.parametrize("job", [DECAY, "confidence"])
def bench_ceiling(race, job, rows):
    """One thread against a loop of intrinsics

    That loop knows only the default config and one type for each column.
    """
    if dwindle.simd_level() not in with_intrinsics.LEVELS:
        pytest.skip("the loop is written for AVX2 and AVX-512")
    columns = data.columns(job, rows // 16 * 16)
    field = {
        OURS: contenders.our_fill(job, columns),
        "intrinsics": with_intrinsics.fill(job, columns),
    }
    dwindle.set_num_threads(1)
    race(f"{KERNELS[job]}, {count(rows)} rows, {dwindle.simd_level()}", field, same_values)
    dwindle.set_num_threads(THREADS)


@pytest.mark.parametrize("rows", SMALLER)
def bench_top_k_sizes(race, rows):
    """The best of fewer rows"""
    columns = data.columns(DECAY, rows)
    scoring = {"dwindle, scoring all": contenders.our_fill(DECAY, columns)}
    race_top(race, "", DECAY, columns, {1: 1, 100: 10}.get(rows, 100), scoring)


@pytest.mark.parametrize("k", [10, 1_000, 10_000, 100_000])
def bench_values_of_k(race, k):
    """Other values of k"""
    race_top(race, "", DECAY, data.columns(DECAY, ROWS), min(k, ROWS))


@pytest.mark.parametrize("order", data.ORDERS[1:])
def bench_orders(race, order):
    """Other input orders"""
    shuffled = data.columns(DECAY, ROWS)
    usual = {"dwindle, shuffled": contenders.our_top(DECAY, shuffled, 100)}
    race_top(race, f", {order}", DECAY, data.arranged(shuffled, order), 100, usual)


def bench_underflow(race):
    """Scoring rows that underflow"""
    usual = data.columns(DECAY, ROWS)
    old = data.arranged(usual, "underflowing")
    field = {
        OURS: contenders.our_fill(DECAY, old),
        **with_numpy.both(with_numpy.fill, DECAY, old),
        "dwindle, shuffled": contenders.our_fill(DECAY, usual),
    }
    name = f"{KERNELS[DECAY]}, {count(ROWS)} underflowing rows"
    race(name, field, same_values, unchecked=["dwindle, shuffled"])


def our_call(job, columns):
    if job == "top 100":
        return contenders.our_top(DECAY, columns, 100)
    return contenders.our_fill(DECAY, columns)


@pytest.mark.parametrize("job", ["top 100", KERNELS[DECAY]])
def bench_ten_times(race, job):
    """Ten times the rows"""
    columns = data.columns(DECAY, 10 * ROWS)
    if job == "top 100":
        numpy, agree = with_numpy.top(DECAY, columns, 100), same_winners(DECAY, columns)
    else:
        numpy, agree = with_numpy.fill(DECAY, columns), same_values
    field = {OURS: our_call(job, columns), BLOCKED: numpy}
    field[TENTH] = our_call(job, data.columns(DECAY, ROWS))
    race(f"{job}, {count(10 * ROWS)} rows", field, agree, unchecked=[TENTH], weigh=True)


@pytest.mark.parametrize("rows", [10_000, 200_000, 400_000, 1_000_000, ROWS])
@pytest.mark.parametrize("job", ["top 100", KERNELS[DECAY]])
def bench_threads(race, job, rows):
    """Two threads against one"""
    call = our_call(job, data.columns(DECAY, rows))

    def on(threads):
        return lambda: (dwindle.set_num_threads(threads), call())

    race(f"{job}, {count(rows)} rows", {OURS: on(THREADS), "dwindle, 1 thread": on(1)})
    dwindle.set_num_threads(THREADS)
