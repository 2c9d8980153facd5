"""The kernels and top-k over arrays, varying one thing at a time."""

import pytest

import contenders
import data
import dwindle
from answers import same_values, same_winners
from data import MILLION, ROWS
from labels import BLOCKED, LIMIT, OURS, TENTH, count
from peers import with_numpy
from settings import THREADS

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
    case = race_top(race, f" by {KERNELS[job]}", job, data.columns(job, ROWS), 100, weigh=True)
    if job == DECAY:
        case.faster("NumPy", 10)
        case.faster_than_peers(4)
        case.within(LIMIT, 1.3)


@pytest.mark.also_on_one_thread
@pytest.mark.parametrize("job", EVERY_KERNEL)
def bench_kernel(race, job):
    """Scoring every row

    Into an array that exists, where the library can do that.
    """
    case = race_fill(race, KERNELS[job], job, ROWS, weigh=True)
    over_numpy, over_peers = {DECAY: (5.5, 2), "confidence": (10, 2), "discount": (2, 1)}[job]
    case.faster("NumPy", over_numpy)
    case.faster_than_peers(over_peers)
    if job != "confidence":
        case.within(LIMIT, 1.15)


@pytest.mark.parametrize("curve", data.CURVES[1:])
def bench_curves(race, curve):
    """The other curves"""
    race_fill(race, curve, curve, ROWS)


@pytest.mark.parametrize("rows", SMALLER)
def bench_kernel_sizes(race, rows):
    """Scoring fewer rows"""
    case = race_fill(race, KERNELS[DECAY], DECAY, rows)
    if rows == MILLION:
        case.faster_than_peers(1.5)


@pytest.mark.parametrize("rows", SMALLER)
def bench_top_k_sizes(race, rows):
    """The best of fewer rows"""
    case = race_top(race, "", DECAY, data.columns(DECAY, rows), {1: 1, 100: 10}.get(rows, 100))
    if rows == 100:
        case.faster("NumPy", 3)


@pytest.mark.parametrize("k", [10, 1_000, 10_000, 100_000])
def bench_values_of_k(race, k):
    """Other values of k"""
    race_top(race, "", DECAY, data.columns(DECAY, ROWS), min(k, ROWS))


@pytest.mark.parametrize("order", data.ORDERS[1:])
def bench_orders(race, order):
    """Other input orders"""
    shuffled = data.columns(DECAY, ROWS)
    usual = {"dwindle, shuffled": contenders.our_top(DECAY, shuffled, 100)}
    case = race_top(race, f", {order}", DECAY, data.arranged(shuffled, order), 100, usual)
    case.within("dwindle, shuffled", 2)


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
    race(name, field, same_values, unchecked=["dwindle, shuffled"]).within("dwindle, shuffled", 2)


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
    case = race(f"{job}, {count(10 * ROWS)} rows", field, agree, unchecked=[TENTH], weigh=True)
    per_row = case["seconds"][OURS] / case["seconds"][TENTH] / 10
    case.target(f"time per row over that at {count(ROWS)}", per_row, at_most=1.2)
    case.target("memory beyond the output", case["bytes"][OURS] / 1e6, at_most=1, unit=" MB")


@pytest.mark.parametrize("rows", [10_000, 400_000, 1_000_000, ROWS])
@pytest.mark.parametrize("job", ["top 100", KERNELS[DECAY]])
def bench_threads(race, job, rows):
    """Two threads against one

    A tenth is allowed for noise.
    """
    call = our_call(job, data.columns(DECAY, rows))

    def on(threads):
        return lambda: (dwindle.set_num_threads(threads), call())

    case = race(f"{job}, {count(rows)} rows", {OURS: on(THREADS), "dwindle, 1 thread": on(1)})
    dwindle.set_num_threads(THREADS)
    case.within("dwindle, 1 thread", 1.1)
