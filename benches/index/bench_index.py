"""`DrawerIndex`. Its clock moves on a second with every query."""

import itertools
import time
from functools import cache, partial
from statistics import median

import numpy as np
import pytest

import dwindle
from harness import contenders, data
from harness.data import DAY, NOW, ROWS
from harness.drawers import GROUP_SIZE, Drawers
from harness.labels import BLOCKED, HAND_TUNED, NUMPY, OURS, TENTH, count
from harness.race import timed
from peers import with_numba, with_numpy

OUR_SCAN = "dwindle, scan"
each_kind_of_id = pytest.mark.parametrize("kind", ["int", "UUID"])


@pytest.fixture(scope="module")
def stock():
    """The drawers that several sections share, built on first use."""

    @cache
    def get(kind, rows, in_order):
        table = data.table(rows)
        if in_order:
            table["created_at"].view(np.int64).sort()
        return Drawers(table, kind)

    return lambda kind, rows=ROWS, in_order=False: get(kind, rows, in_order)


def race_top(race, drawers, k, order, tenth=None):
    field = {OURS: drawers.top(k), **drawers.scan(k)}
    field[HAND_TUNED] = with_numba.top("table", drawers.table, k, pruned=True)
    field[OUR_SCAN] = contenders.our_top("table", drawers.table, k)
    field |= {TENTH: tenth.top(k)} if tenth else {}
    name = f"index: top {k} of {drawers.name}{order}"
    race(name, field, drawers.agree, unchecked=[TENTH])


@pytest.mark.parametrize("k", [100, 15])
@pytest.mark.parametrize("kind", [pytest.param("int", marks=pytest.mark.headline), "UUID"])
def bench_index_top(race, stock, kind, k):
    """The index: the best drawers

    The index's clock moves on with every query. The scans read the same drawers as a table.
    """
    race_top(race, stock(kind), k, "", stock(kind, ROWS // 10))


@pytest.mark.parametrize("k", [100, 15])
def bench_index_in_order(race, stock, k):
    """The index: drawers added in order of creation"""
    race_top(race, stock("int", in_order=True), k, ", in creation order")


@each_kind_of_id
def bench_index_group(race, stock, kind):
    """The index: one group

    Groups have 50 drawers on average, and each query asks for another. NumPy's best way to this
    answer is to pick out the group's rows first.
    """
    drawers = stock(kind)
    groups = np.random.default_rng(3).permutation(ROWS // GROUP_SIZE).tolist()
    queries = zip(itertools.cycle(groups), itertools.count(NOW))

    def ours():
        group, now = next(queries)
        return drawers.index.top(15, group=group, now=now)

    def filter_first():
        rows = np.flatnonzero(drawers.groups == groups[0])
        [best] = with_numpy.top("table", {n: c[rows] for n, c in drawers.table.items()}, 15)
        return rows[best()]

    field = {OURS: ours, **drawers.scan(15), "NumPy, group first": filter_first}
    race(
        f"index: a group's top 15, {drawers.name}", field, drawers.agree, unchecked=[NUMPY, BLOCKED]
    )


@pytest.mark.parametrize(
    ("kind", "grouped"), [(kind, grouped) for grouped in (False, True) for kind in ("int", "UUID")]
)
def bench_index_storage(race, stock, tmp_path, kind, grouped):
    """The index: building, saving and loading

    Saving waits for the disk; loading reads from the page cache.
    """
    drawers = stock(kind) if grouped else Drawers(data.table(ROWS), kind, grouped=False)
    path = tmp_path / "index"
    field = {
        "dwindle, build": drawers.build,
        "dwindle, save": partial(drawers.index.save, path),
        "dwindle, load": partial(dwindle.DrawerIndex.load, path),
    }
    case = race(f"index of {drawers.name}{', in groups' * grouped}", field | drawers.scan())
    assert dwindle.DrawerIndex.load(path).top(now=NOW).ids == drawers.index.top(now=NOW).ids
    case["bytes"]["dwindle, the index"] = drawers.bytes
    print(f"    {drawers.bytes / ROWS:.1f} B a drawer")


@each_kind_of_id
@pytest.mark.parametrize(
    "job", ["one drawer", "rerank of 100", "record_access", "update", "add and remove"]
)
def bench_index_small(race, kind, stock, job):
    """The index: small calls"""

    def caller(drawers):
        index, ids, clock = drawers.index, drawers.random_ids(), itertools.count(NOW)
        importances = itertools.cycle(np.random.default_rng(4).random(1009).tolist())
        new = drawers.id_of(ROWS)

        def add_and_remove():
            importance, now = next(importances), next(clock)
            index.add([{"id": new, "group": 0, "importance": importance, "created_at": now}])
            index.remove(new)

        searches = itertools.cycle([list(itertools.islice(ids, 100)) for _ in range(1000)])
        relevance = np.random.default_rng(5).random(100)
        return {
            "one drawer": lambda: index[next(ids)],
            "rerank of 100": lambda: index.rerank(next(searches), relevance, now=next(clock)),
            "record_access": lambda: index.record_access(next(ids), now=next(clock)),
            "update": lambda: index.update([{"id": next(ids), "importance": next(importances)}]),
            "add and remove": add_and_remove,
        }[job]

    # This changes the shared indexes, so it comes after every section that checks their answers.
    field = {OURS: caller(stock(kind)), TENTH: caller(stock(kind, ROWS // 10))}
    for call in field.values():
        call()  # a field's first use fills its column, once
    race(f"index: {job}, {stock(kind).name}", field)


@pytest.mark.parametrize("half_life", [90, 1])
def bench_index_year(race, half_life):
    """The index: a simulated year

    Every six hours, drawers are added and as many removed at random (a tenth of the index over the
    year), the top 100 is asked for, and its first 15 and 100 others are recalled. NumPy scans the
    starting table at a 90-day half-life, which spares it underflow.
    """
    drawers = Drawers(data.table(ROWS), decay=dwindle.DecayConfig(half_life))
    index, rng, steps = drawers.index, np.random.default_rng(5), 4 * 365
    batch = max(ROWS // 10 // steps, 1)
    doomed = rng.permutation(ROWS)[: steps * batch].reshape(steps, batch)
    queries, scans = [], {NUMPY: [], BLOCKED: []}

    def year():
        for step in range(steps):
            now, first = NOW + (step + 1) * DAY // 4, ROWS + step * batch
            fresh = {"id": np.arange(first, first + batch), "importance": rng.random(batch)}
            fresh["group"] = rng.choice(drawers.groups, batch)
            index.add(fresh | {"created_at": now - rng.integers(0, DAY // 4, batch)})
            index.remove(doomed[step])
            start = time.perf_counter()
            best = index.top(100, now=now)
            queries.append(time.perf_counter() - start)
            hits = best.ids[:15] + rng.integers(0, first, 100).tolist()
            index.record_access(hits, now=now, unknown="skip")
            if step % 150 == 0:
                for who, forms in drawers.scan().items():
                    scans[who].append(min(timed(form) for form in forms * 2))
        return now

    now = race.once(year)
    scanned = dwindle.rank(index.to_columns(), 100, now=now, decay=drawers.decay)
    assert index.top(100, now=now).ids == scanned.ids
    slowest = "dwindle, 99th percentile"
    seconds = {OURS: median(queries), slowest: np.percentile(queries, 99)}
    seconds |= {who: median(times) for who, times in scans.items() if times}
    name = f"index: a year at a {half_life}-day half-life, {drawers.name}"
    race.record(name, seconds)


@pytest.mark.parametrize("trouble", ["near ties", "near ties, a ninth removed", "large k"])
def bench_index_worst(race, trouble):
    """The index: worst cases

    In "near ties", one drawer in fifty scores almost alike, the older ones being more important.
    No bound can tell them apart, so the search gives up and scans, and that scan also reads the
    removed rows that await compaction. "Large k" is nearly the most that a search will attempt.
    """
    table, rng = data.table(ROWS), np.random.default_rng(6)
    k = ROWS // 450 if trouble == "large k" else 100
    if "near ties" in trouble:
        rows, age = rng.choice(ROWS, ROWS // 50, replace=False), rng.random(ROWS // 50) * 1.9
        table["importance"][rows] = 0.985 * np.exp2(age / data.HALF_LIFE)
        table["created_at"][rows] = ((NOW - age * DAY) * 1e6).astype(np.int64)
        table["access_count"][rows] = 6
    drawers = Drawers(table)
    gone = ROWS // 9 if "removed" in trouble else 0
    drawers.index.remove(np.arange(gone))
    left = {name: column[gone:] for name, column in table.items()}

    def agree(ours, scanned):
        assert ours.ids == (scanned.indices + gone).tolist()

    field = {OURS: drawers.top(k), OUR_SCAN: contenders.our_top("table", left, k)}
    race(f"index: top {k:,} of {count(ROWS)}, {trouble}", field, agree)


def bench_index_five_times(race):
    """The index: five times the rows"""
    fifth = "dwindle, a fifth of the rows"
    sizes = {OURS: Drawers(data.table(5 * ROWS)), fifth: Drawers(data.table(ROWS))}
    large = sizes[OURS]
    field = {who: drawers.top(100) for who, drawers in sizes.items()} | large.scan()
    race(f"index: top 100 of {large.name}", field, large.agree, unchecked=[fifth])
    laps = [{who: timed(drawers.build) for who, drawers in sizes.items()} for _ in range(3)]
    seconds = {who: np.median([lap[who] for lap in laps]).item() for who in sizes}
    case = race.record(f"index: building {large.name}", seconds)
    case["bytes"] = {who: drawers.bytes for who, drawers in sizes.items()}


def bench_index_distinct_groups(race):
    """The index: a different group in each row"""

    def adding(rows):
        table = data.table(rows) | {"id": np.arange(rows), "group": np.arange(rows)}
        return lambda: dwindle.DrawerIndex().add(table)

    field = {OURS: adding(data.MILLION), TENTH: adding(data.MILLION // 10)}
    race(f"index: add of {count(data.MILLION)} groups of one", field)
