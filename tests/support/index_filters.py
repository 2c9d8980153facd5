"""Random filters on a random index, against a scan."""

import uuid
from collections import Counter

import numpy as np
from dwindle import ALL, DrawerIndex

from support.index_model import (
    add_rows,
    as_table,
    assert_same,
    at,
    pick,
    random_config,
    random_now,
    random_rows,
    random_stored,
    scan,
)

DOMAINS = ["news", "law", "code", "other", "News", "absent"]


def random_filter(rng, groups, times):
    def some(values):
        chosen = [pick(rng, values) for _ in range(pick(rng, [0, 1, 1, 3, 40]))]
        return chosen[0] if len(chosen) == 1 else pick(rng, [list, tuple, set])(chosen)

    options = {
        "group": some(groups),
        "domain": some(DOMAINS),
        "since": pick(rng, times),
        "until": pick(rng, times),
    }
    return {name: value for name, value in options.items() if rng.random() < 0.45}


def mask_of(columns, given):
    mask = np.ones(len(columns["id"]), bool)
    for field in given.keys() & {"group", "domain"}:
        listed = given[field] if isinstance(given[field], list | tuple | set) else [given[field]]
        mask &= np.array([value in listed for value in columns[field].tolist()], bool)
    created = columns["created_at"]
    return (
        mask
        & (created >= given.get("since", created))
        & (created < given.get("until", created + 1))
    )


def check_filters(rng, size=None, make=DrawerIndex):
    """`make` gives an index or a store for a config."""
    size = size or pick(rng, [5, 300, 4000])
    groups = pick(rng, [[0] * 20 + list(range(40)), ["a", "a", "b", str(uuid.UUID(int=1))]])

    def drawers(ids):
        rows = random_rows(rng, ids, groups)
        if make is DrawerIndex:
            return rows
        return [row | random_stored(rng, ["fact_key"]) for row in rows]

    earlier = {} if make is DrawerIndex else {"earlier": "restore"}
    index = make(random_config(rng))
    index.add(as_table(drawers(range(size))))
    for _ in range(3):
        rows = drawers(rng.choice(size, size // 20 + 1, replace=False).tolist())
        for row in rows:
            row["group"] = index[row["id"]].group if row["id"] in index else row.get("group")
        add_rows(index, rows, replace=True)
        index.remove(rng.integers(0, size, size // 30), **earlier)
        columns = index.to_columns()
        assert index.groups() == Counter(
            group for group in columns["group"].tolist() if group is not None
        )
        for _ in range(12):
            given, now = random_filter(rng, groups, columns["created_at"]), at(random_now(rng))
            k, moment = pick(rng, [1, 15, 10**6]), {pick(rng, ["now", "now", "as_of"]): now}
            expected = scan(columns, k, index.decay, where=mask_of(columns, given), **moment)
            assert_same(index.top(k, **moment, **{"group": ALL} | given), expected)
    return "exact"
