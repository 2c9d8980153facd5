"""`per=` and `latest_per=`, against ranking each set of rows alone."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import Schema, rank, score
from support import THREADED_ROWS, each, refused
from support.index_model import pick
from support.tables import EVERY_FIELD, NOW, ago, columns_of, sample_rows

VALUES = {
    "text": lambda n: f"tenant {n}",
    "integers": lambda n: n - 3,
    "booleans": lambda n: n % 2 == 0,
    "UUIDs": lambda n: uuid.UUID(int=n),
}
HOLDERS = [list, columns_of, pd.DataFrame, pa.Table.from_pylist]


def with_values(rng, value, count):
    sets = pick(rng, [2, 9, 200])
    drawn = rng.integers(-1, sets, (count, 2)).tolist()
    return [
        row
        | {
            "a": None if a < 0 else value(a),
            "b": None if b < 0 else b % 2,
            "keep": rng.random() < 0.8,
        }
        for row, (a, b) in zip(sample_rows(count), drawn, strict=True)
    ]


def key_of(row, names):
    return row[names] if isinstance(names, str) else tuple(row[name] for name in names)


@each("value", VALUES)
@pytest.mark.parametrize("seed", range(8))
def test_each_set_is_ranked_as_if_alone(value, seed):
    rng = np.random.default_rng(seed)
    rows, per, k = (
        with_values(rng, value, pick(rng, [30, 3000])),
        pick(rng, ["a", ("a", "b"), ("a",)]),
        pick(rng, [1, 3, 50]),
    )
    options = {
        "now": NOW,
        "decay": EVERY_FIELD,
        "where": "keep",
        "min_score": pick(rng, [None, 0.3]),
    }
    options |= pick(rng, [{}, {"relevance": "relevance"}])
    sets = {}
    for row in rows:
        sets.setdefault(key_of(row, per), []).append(row)
    expected = [
        (key, hit.id, hit.score) for key, own in sets.items() for hit in rank(own, k, **options)
    ]
    for hold in HOLDERS:
        best = rank(hold(rows), k, per=per, **options)
        assert list(zip(best.per, best.ids, best.scores.tolist(), strict=True)) == expected
        assert [rows[position]["id"] for position in best.indices] == best.ids


@pytest.mark.parametrize(("tenants", "k"), [(3, 100), (40_000, 2), (10**9, 1)])
@pytest.mark.parametrize("levels", [2, 10**6])
def test_many_rows_on_threads_and_as_a_stream(rng, tenants, k, levels):
    tenant, level = (
        rng.integers(0, tenants, THREADED_ROWS),
        rng.integers(1, levels + 1, THREADED_ROWS),
    )
    table = pa.table(
        {
            "t": tenant,
            "importance": 0.1 + 0.9 * level / levels,
            "created_at": np.full(THREADED_ROWS, 1_780_000_000),
        }
    )
    _, firsts, places = np.unique(tenant, return_index=True, return_inverse=True)
    order = np.lexsort((-level, firsts[places]))
    expected = order[pd.Series(tenant[order]).groupby(tenant[order]).cumcount() < k]
    for drawers in (table, table.to_reader(30_000)):
        best = rank(drawers, k, now=1_780_000_000, per="t")
        np.testing.assert_array_equal(best.indices, expected)
        assert best.per == tenant[expected].tolist()


def test_a_row_that_is_left_out_still_places_its_set():
    rows = [
        {"t": "b", "expires_at": ago(1)},
        {"t": "a"},
        {"t": "b"},
        {"t": "c", "expires_at": ago(1)},
    ]
    rows = [row | {"created_at": NOW} for row in rows]
    assert rank(rows, now=NOW, per="t").per == ["b", "a"]
    assert rank(rows, 0, now=NOW, per="t").per == []
    assert rank(rows, now=NOW).per is None


@pytest.mark.parametrize("argument", ["per", "latest_per"])
def test_bad_names_and_values(argument):
    frame = pl.DataFrame({"created_at": [NOW, NOW], "tenant": [1.0, 1.5]})
    for names in (5, (), ("tenant", 5), "tennant"):
        with refused(argument):
            rank(frame, **{argument: names})
    with refused(argument, 1):
        rank(frame, **{argument: "tenant"})


@each("value", VALUES)
@pytest.mark.parametrize("seed", range(5))
def test_only_the_latest_of_a_value_is_scored(value, seed):
    rng = np.random.default_rng(seed)
    rows, names = with_values(rng, value, pick(rng, [30, 20_000])), pick(rng, [("a",), ("a", "b")])
    for row in rows:
        row["created_at"] = None if rng.random() < 0.05 else ago(int(rng.integers(-2, 5)))
    latest = {}
    for place, row in enumerate(rows):
        if row["created_at"]:
            key = place if None in key_of(row, names) else key_of(row, names)
            latest[key] = max(latest.get(key, ()), (row["created_at"], place))
    current = np.isin(np.arange(len(rows)), [place for _, place in latest.values()])
    options = {"now": NOW, "schema": Schema(missing="skip")}
    keep = np.array([row["keep"] for row in rows])
    for hold in HOLDERS[::3]:
        found = score(hold(rows), latest_per=names, **options)
        np.testing.assert_array_equal(found, np.where(current, score(rows, **options), np.nan))
        best = rank(hold(rows), 20, latest_per=names, where="keep", **options)
        assert best.ids == rank(rows, 20, where=current & keep, **options).ids


def test_an_old_fact_never_comes_back():
    old = {
        "id": "old",
        "fact": "city",
        "user": 1,
        "importance": 1,
        "created_at": ago(9),
        "keep": True,
    }
    for new in ({"expires_at": ago(1)}, {"keep": False}, {"importance": 0}):
        rows = [old | {"id": "new", "created_at": ago(2)} | new, old]
        assert (
            rank(rows, now=NOW, latest_per="fact", per="user", where="keep", min_score=0.5).ids
            == []
        )
