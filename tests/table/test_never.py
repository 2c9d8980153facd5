"""Times that mean "never", in the two fields that have one."""

from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, Schema, rank, score
from support import each, refused
from support.index_model import filled
from support.tables import NOW, OLD, ago, everywhere

ZERO_TIMES = [
    "0001-01-01T00:00:00Z",
    "0001-01-01T00:00:00+02:00",
    "0001-01-01 00:00:00 +0000 UTC",
    datetime.min.replace(tzinfo=UTC),
    date.min,
    datetime.min,
    0,
    0.0,
    "0",
]


FAR = [
    "infinity",
    "Infinity",
    np.inf,
    2**63 - 1,
    "+275760-09-13T00:00:00.000Z",
    np.datetime64("12000-01-01"),
    pd.Timestamp(np.datetime64(2**63 - 1, "us")),
    pd.Timestamp(np.datetime64("20000-01-01", "s"), tz="UTC"),
]


@pytest.mark.parametrize("never", ZERO_TIMES + FAR, ids=range(len(ZERO_TIMES + FAR)))
def test_expiries_that_mean_never(never):
    assert everywhere(OLD | {"expires_at": never}) == 0.5
    assert filled([OLD | {"expires_at": never}]).prune(now="9999-12-31") == []


@pytest.mark.parametrize("never", [*ZERO_TIMES, "-infinity", -np.inf], ids=str)
def test_accesses_that_mean_never(never):
    assert (
        everywhere(OLD | {"last_accessed_at": never}, DecayConfig(age_from="last_accessed_at"))
        == 0.5
    )


@pytest.mark.parametrize("far", FAR, ids=range(len(FAR)))
@pytest.mark.parametrize("field", ["created_at", "last_accessed_at"])
def test_elsewhere_no_instant_wraps_round(field, far):
    with refused(field, 0):
        filled([OLD | {field: far}])


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
@pytest.mark.parametrize(
    "fetch", [lambda found: found, lambda found: found.df(), lambda found: found.pl()]
)
def test_duckdbs_infinity(kind, fetch):
    found = duckdb.sql(
        f"select '2026-03-03' created_at, 'infinity'::{kind} expires_at,"
        f" '-infinity'::{kind} last_accessed_at"
    )
    assert score(fetch(found), now=NOW, decay=DecayConfig(age_from="last_accessed_at")) == [0.5]


def test_nat_as_text_is_a_null_everywhere():
    assert everywhere(OLD | {"expires_at": "NaT"}) == 0.5


@pytest.mark.parametrize("tz", [None, "Asia/Tokyo", "America/Lima"])
@pytest.mark.parametrize("hold", [list, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    "last", [datetime.max, date.max, "9999-12-31 23:59:59", "9999-12-31"], ids=repr
)
def test_the_end_of_the_calendar_is_never_and_needs_no_zone(last, hold, tz):
    table = {"created_at": [NOW], "expires_at": hold([last])}
    assert len(rank(table, now=datetime.max.replace(tzinfo=UTC), schema=Schema(tz=tz))) == 1


@each(
    "hold",
    {
        "list": list,
        "int64": np.int64,
        "float64": np.float64,
        "Arrow": pa.array,
        "text": lambda values: pl.Series(values).cast(pl.String),
    },
)
@pytest.mark.parametrize("unit", [None, "s", "ms", "us", "ns"])
def test_zero_is_never_with_or_without_a_unit(hold, unit):
    per_second = 1000 ** ["s", "ms", "us", "ns"].index(unit or "s")
    zero = np.arange(5000) % 3 == 0

    def column(days):
        return hold(np.where(zero, 0, int(ago(days).timestamp()) * per_second).tolist())

    options = {"now": NOW, "schema": Schema(unit=unit)}
    table = {"created_at": [ago(180)] * 5000, "expires_at": column(1)}
    np.testing.assert_array_equal(score(table, **options), np.where(zero, 0.25, np.nan))
    assert rank(table, 3, **options).indices.tolist() == [0, 3, 6]
    table = {"created_at": [ago(180)] * 5000, "last_accessed_at": column(90)}
    found = score(table, decay=DecayConfig(age_from="last_accessed_at"), **options)
    np.testing.assert_array_equal(found, np.where(zero, 0.25, 0.5))


@pytest.mark.parametrize(
    "column",
    [np.array([0], "M8[us]"), ["1970-01-01T00:00Z"], pa.array([0], pa.timestamp("us", "UTC"))],
)
def test_the_start_of_1970_as_a_timestamp_is_an_instant(column):
    assert len(rank({"created_at": [NOW], "expires_at": column})) == 0


@pytest.mark.parametrize("value", [-1, 3600])
def test_another_small_number_gets_no_advice_that_would_expire_it(value):
    with refused("expires_at", 0, match="write 0 or a null") as caught:
        rank([OLD | {"expires_at": value}])
    assert "unit=" not in str(caught.value)
