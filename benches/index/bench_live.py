"""`DrawerIndex` behind a service: filters, and readers beside a writer."""

import threading
import time
from functools import partial

import numpy as np
import pytest

import dwindle
from harness import data
from harness.data import DAY, NOW, ROWS
from harness.labels import OURS, count

WEEK = 7 * DAY
RARE = 1000
FILTERS = {
    "the largest group": {"group": [0]},
    "three groups": {"group": [1, 30, 900]},
    "a domain of 0.1%": {"domain": ["rare"]},
    "one week, 40 weeks ago": {"since": NOW - 41 * WEEK, "until": NOW - 40 * WEEK},
    "a group and a domain": {"group": [0], "domain": ["chat"]},
    "a group and a rare domain": {"group": [1], "domain": ["rare"]},
}


@pytest.fixture(scope="module")
def tenants():
    rng, table = np.random.default_rng(1), data.table(ROWS)
    domains = np.array([*data.DOMAINS, "rare"], object)
    codes = np.where(rng.random(ROWS) < 1 / RARE, -1, rng.integers(0, len(data.DOMAINS), ROWS))
    labels = {"group": data.power_law(rng, ROWS, ROWS // 50), "domain": domains[codes]}
    index = dwindle.DrawerIndex()
    index.add(table | labels | {"id": np.arange(ROWS)})
    return table, labels, index


@pytest.mark.parametrize("name", FILTERS)
def bench_index_filters(race, tenants, name):
    """The index: filters

    Group sizes follow a power law, and the largest holds a third of the drawers. The scan is given
    its mask ready made.
    """
    table, labels, index = tenants
    given, seconds = FILTERS[name], table["created_at"].view(np.int64) / 1e6
    mask = (seconds >= given.get("since", -np.inf)) & (seconds < given.get("until", np.inf))
    for field in labels.keys() & given.keys():
        mask &= np.isin(labels[field], given[field])

    def agree(ours, scanned):
        assert ours.ids == scanned.indices.tolist()

    field = {OURS: partial(index.top, 15, now=NOW, **given)}
    field["dwindle, scan"] = partial(dwindle.rank, table, 15, now=NOW, where=mask)
    race(f"index: top 15 of {name}, {count(ROWS)} drawers", field, agree)


def bench_index_stalls(race, tenants):
    """The index: a reader beside a writer

    One thread asks for the top 15 without a pause, while another adds drawers and removes half as
    many, in batches of 1,000.
    """
    index, rng, waits = tenants[-1], np.random.default_rng(2), []
    new = data.table(ROWS // 2, seed=1) | {"id": np.arange(ROWS, ROWS + ROWS // 2)}
    new["group"] = data.power_law(rng, ROWS // 2, ROWS // 50)
    doomed = rng.permutation(ROWS)

    def write():
        for start in range(0, ROWS // 2, 1000):
            index.add({name: column[start : start + 1000] for name, column in new.items()})
            if start % 2000:
                index.remove(doomed[start : start + 1000])

    def read():
        writer = threading.Thread(target=write)
        writer.start()
        while writer.is_alive() or not waits:
            start = time.perf_counter()
            index.top(15, now=NOW)
            waits.append(time.perf_counter() - start)

    race.once(read)
    assert len(index) == ROWS + ROWS // 4
    seconds = {OURS: np.median(waits), "dwindle, 99.9th percentile": np.percentile(waits, 99.9)}
    race.record(
        f"index: top 15 while {count(ROWS // 2)} are added",
        seconds | {"dwindle, longest": max(waits)},
    )
