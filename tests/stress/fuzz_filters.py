"""Fuzzes `where=`. A filter must keep what a plain Python matcher keeps, or be refused."""

import math
from datetime import date

from dwindle import DrawerStore, InputError
from support.where_oracle import (
    AWKWARD_KEYS,
    AWKWARD_SCALARS,
    PLAIN_KEYS,
    PLAIN_SCALARS,
    draw_metadata,
    draw_where,
    is_valid,
    matches,
)

from .harness import fuzz, read_options

NOW = "2026-01-01"
ODD_KEYS = [
    "$and",
    "$or",
    "$in",
    "$eq",
    "$gt",
    "$contains",
    "$not",
    "$",
    "a",
    ".",
    1,
    None,
    "\ud800",
]
ODD_VALUES = [[], {}, [[]], [{}], [1], {"$in": 1}, "a", None, math.nan, b"a", date.max, "\ud800"]


def mutate(rng, value):
    """Replaces one key or value, somewhere inside."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.2:
        return rng.choice(ODD_VALUES)
    if isinstance(value, list):
        place = rng.randrange(len(value))
        return [*value[:place], mutate(rng, value[place]), *value[place + 1 :]]
    key = rng.choice(list(value))
    if rng.random() < 0.3:
        return {rng.choice(ODD_KEYS) if name == key else name: value[name] for name in value}
    return value | {key: mutate(rng, value[key])}


def check_filter(rng, store, metadata, where):
    count = len(metadata)
    ask = rng.choice(
        [
            lambda: store.recall("tea", count, where=where, now=NOW).ids,
            lambda: store.top(count, where=where, now=NOW).ids,
            lambda: [row.id for row in store.list(count, where=where, oldest_first=True).drawers],
        ]
    )
    try:
        found = ask()
    except InputError as error:
        if error.argument != "where" or is_valid(where):
            raise
        return
    assert is_valid(where), "is not refused"
    expected = [id for id in range(count) if matches(metadata[id], where)]
    assert found == expected, [metadata[id] for id in set(found) ^ set(expected)][:3]


def check(rng):
    keys = rng.choice([PLAIN_KEYS, AWKWARD_KEYS])
    scalars = rng.choice([PLAIN_SCALARS, AWKWARD_SCALARS, rng.sample(AWKWARD_SCALARS, 5)])
    # A key with few distinct values is tested in another way than one with many.
    count = rng.choice([5, 30, 200])
    metadata = [draw_metadata(rng, keys, scalars, 3) for _ in range(count)]
    same = {"content": "tea", "created_at": NOW}
    with DrawerStore(":memory:") as store:
        store.add([same | {"id": id, "metadata": metadata[id]} for id in range(count)])
        for _ in range(20):
            changed = rng.randrange(count)
            metadata[changed] = rng.choice([None, draw_metadata(rng, keys, scalars, 3)])
            store.update([{"id": changed, "metadata": metadata[changed]}])
            where = draw_where(rng, keys, scalars)
            if rng.random() < 0.3:
                where = mutate(rng, where) or {}
            try:
                check_filter(rng, store, metadata, where)
            except BaseException as error:
                error.add_note(ascii(where))
                raise
    return "agrees"


if __name__ == "__main__":
    fuzz(read_options(__doc__), check)
