"""`per=` and `latest_per=`, against ranking each set of rows alone."""

import io
import uuid
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import Schema, evaluate, rank, score
from support import THREADED_ROWS, each, refused
from support.index_model import pick
from support.layouts import Capsule
from support.tables import EVERY_FIELD, NOW, ago, columns_of, sample_rows

VALUES = {
    "text": lambda n: f"tenant {n}",
    "integers": lambda n: n - 3,
    "booleans": lambda n: n % 2 == 0,
    "UUIDs": lambda n: uuid.UUID(int=n),
    "dates": lambda n: date(1969, 12, 30) + timedelta(n),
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


DAYS = [date(2026, 5, 1), None, date.min, date(2026, 5, 1), date(1970, 1, 1), date.max]


@each(
    "column",
    {
        "objects": DAYS,
        "datetime64[D]": np.array(DAYS, "M8[D]"),
        "NumPy's scalars": list(np.array(DAYS, "M8[D]")),
        "pandas": pd.Series(DAYS),
        "date32": pa.array(DAYS, pa.date32()),
        "date64": pa.array(DAYS, pa.date64()),
        "chunks": pa.chunked_array([DAYS[:3], DAYS[3:]]),
        "dictionary": pa.array(DAYS).dictionary_encode(),
        "Polars": pl.Series(DAYS),
    },
)
def test_dates_come_back_as_dates(column):
    table = {"created_at": [NOW] * len(DAYS), "day": column}
    best = rank(table, 1, now=NOW, per="day")
    assert best.per == list(dict.fromkeys(DAYS))
    assert best.to_dict()["per"][:2] == ["2026-05-01", None]
    assert rank(table, 1, now=NOW, per=("day",)).per == [(day,) for day in best.per]


def test_dates_in_a_stream():
    table = pa.table({"created_at": [NOW] * len(DAYS), "day": DAYS})
    assert rank(table.to_reader(2), 1, now=NOW, per="day").per == list(dict.fromkeys(DAYS))


@pytest.mark.parametrize("other", ["1970-01-01", 0])
def test_dates_do_not_mix_with_other_keys(other):
    with refused("per", 1, match="another kind"):
        rank({"created_at": [NOW, NOW], "day": [date(1970, 1, 1), other]}, per="day")


def test_a_timestamp_is_refused_until_it_is_made_a_date():
    frame = pd.DataFrame({"created_at": [NOW, ago(1)]})
    with refused("per", 0, match=r"\.dt\.date"):
        rank(frame, per="created_at")
    best = rank(frame.assign(day=frame.created_at.dt.date), per="day")
    assert best.per == [NOW.date(), ago(1).date()]


def test_a_date_that_python_cannot_hold_is_refused():
    with refused("per", 0, match="9999"):
        rank({"created_at": [NOW], "day": np.array(["12000-01-01"], "M8[D]")}, per="day")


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


@pytest.mark.parametrize("hold", HOLDERS)
def test_one_tenants_fact_never_retires_anothers(hold):
    facts = [("ann", 9), ("bob", 1), ("ann", 5), (None, 7), (None, 8)]
    rows = [
        {"id": id, "tenant": tenant, "fact": "city", "created_at": ago(days)}
        for id, (tenant, days) in enumerate(facts)
    ]
    best = rank(hold(rows), now=NOW, per="tenant", latest_per="fact")
    assert (best.ids, best.per) == ([2, 1, 3], ["ann", "bob", None])


@each("value", VALUES)
@pytest.mark.parametrize("count", [300, 20_000])
def test_latest_per_within_sets_is_latest_per_of_each_set_alone(rng, value, count):
    rows = [
        row | {"a": None if a < 0 else value(a), "fact": None if fact < 0 else fact}
        for row, (a, fact) in zip(
            sample_rows(count), rng.integers(-1, 30, (count, 2)).tolist(), strict=True
        )
    ]
    sets = {}
    for row in rows:
        sets.setdefault(row["a"], []).append(row)
    options = {"k": 40, "now": NOW, "latest_per": "fact"}
    expected = [id for own in sets.values() for id in rank(own, **options).ids]
    assert rank(rows, per="a", **options).ids == expected


def keys_as(argument, table):
    """The distinct keys that a call finds in the column "key", or for `latest_per` their count."""
    if argument == "query":
        found = evaluate(table, query="key", label="importance", relevance="importance")
        return found.per_query["query"].tolist()
    best = rank(table, 9 if argument == "latest_per" else 1, now=NOW, **{argument: "key"})
    return len(best) if argument == "latest_per" else best.per


def keyed(keys):
    return {"key": keys, "created_at": [NOW] * len(keys), "importance": [1] * len(keys)}


WIDE = [2**53 + 1, 2**53, 2**64 - 1, 2**64 - 2]
key_arguments = pytest.mark.parametrize("argument", ["per", "latest_per", "query"])


@key_arguments
@each(
    "table",
    {
        "integers": keyed(WIDE),
        "uint64": keyed(np.uint64(WIDE)),
        "Decimals": keyed(list(map(Decimal, WIDE))),
        "pandas": pd.DataFrame(keyed(list(map(Decimal, WIDE)))),
        "Polars": pl.DataFrame(keyed(list(map(Decimal, WIDE)))),
        "Polars Int128": pl.DataFrame(keyed(pl.Series(WIDE, dtype=pl.Int128))),
        **{
            str(kind): pa.table(keyed(pa.array(map(Decimal, WIDE), kind)))
            for kind in (pa.decimal128(20, 0), pa.decimal128(38, 9), pa.decimal256(76, 38))
        },
    },
)
def test_whole_keys_come_back_exactly(argument, table):
    found = keys_as(argument, table)
    assert found == (4 if argument == "latest_per" else WIDE)
    assert argument == "latest_per" or {type(key) for key in found} == {int}


def test_the_decimals_of_a_stream_come_back_exactly():
    table = pa.table(keyed(pa.array(map(Decimal, WIDE * 2), pa.decimal128(20, 0))))
    assert keys_as("per", Capsule(table.to_reader(3))) == WIDE


@key_arguments
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ([7, 8, "7"], "dtype=str"),
        (["7", "x", 7], "dtype=str"),
        (pd.Categorical([7, 7, "7"]), "dtype=str"),
        (["a", "b", "\ud800"], "lone surrogate"),
        (np.array(["a", "b", "a long name that ends in \udfff"]), "lone surrogate"),
        ([1, 2, Decimal("2.5")], "integers"),
        ([1.0, 2.0, 2.0**53], "integers"),
    ],
    ids=range(7),
)
def test_keys_that_could_split_or_merge_a_set_are_refused(argument, keys, cause):
    with refused(argument, 2, match=cause):
        keys_as(argument, keyed(keys))


def test_a_file_whose_chunks_are_read_as_different_types():
    text = "key,created_at\n" + "".join(f"{key},2026-01-01\n" for key in (7, 7, 7, "x"))
    with refused("per", 2, match="dtype=str"):
        keys_as("per", pd.read_csv(io.StringIO(text), chunksize=2))
    assert keys_as("per", pd.read_csv(io.StringIO(text), chunksize=2, dtype=str)) == ["7", "x"]


def test_each_column_of_a_key_has_its_own_kind():
    table = keyed([7, 7]) | {"name": ["7", "7"]}
    assert rank(table, 1, per=("key", "name")).per == [(7, "7")]
