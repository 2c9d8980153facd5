"""Which times need a zone, and how long a date lasts."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, Schema, evaluate, rank, score, search
from support import advised, each, refused
from support.index_model import filled
from support.layouts import Capsule
from support.tables import NOW, OLD, ago

LIMA = Schema(tz="America/Lima")
WALL = datetime(2026, 3, 2, 19)
"""In Lima, 90 days before NOW."""
MICROSECOND = timedelta(microseconds=1)
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas categorical": lambda table: pd.DataFrame(table).astype("category"),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "capsule": lambda table: Capsule(pa.table(table)),
}


@pytest.mark.parametrize(
    "naive",
    [WALL, pd.Timestamp(WALL), "2026-03-02T19:00:00", "2 March 2026 7:00 PM", "2026/03/02 19:00"],
    ids=repr,
)
@pytest.mark.parametrize("field", ["created_at", "last_accessed_at", "expires_at"])
def test_a_time_of_day_needs_a_zone(field, naive):
    rows = [OLD, OLD | {field: naive}]
    decay = DecayConfig(age_from="last_accessed_at")
    with refused(field, 1, match=r"Schema\(tz="):
        rank(rows, decay=decay, schema=Schema(missing="skip"))
    assert score(rows, now=ago(90), decay=decay, schema=LIMA).tolist() == [1, 1]
    later = score(rows, now=NOW, decay=decay, schema=LIMA)[1]
    assert np.isnan(later) if field == "expires_at" else later == 0.5


@pytest.mark.parametrize("naive", [datetime(2026, 5, 31, 19), "2026-05-31 19:00"], ids=repr)
def test_so_does_the_moment_of_a_call(naive):
    rows = [OLD | {"score": 1, "query": 1, "label": 1}]
    for argument, call in [
        ("now", lambda **given: rank(rows, now=naive, **given)),
        ("as_of", lambda **given: rank(rows, as_of=naive, **given)),
        ("now", lambda **given: search(lambda n: rows, relevance="score", now=naive, **given)),
    ]:
        with refused(argument, match=r"Schema\(tz="):
            call()
        assert call(schema=LIMA, explain=True).details["age_days"].tolist() == [90]
    with refused("now"):
        evaluate(rows, query="query", label="label", relevance="score", now=naive)


@pytest.mark.parametrize("now", [date(2026, 6, 1), "2026-06-01", np.datetime64("2026-06-01T00:00")])
def test_a_date_and_a_datetime64_need_none(now):
    times = np.array(["2026-03-03T00:00", "2026-06-01T00:00"], "M8[m]")
    for table in (
        {"created_at": times[:1], "expires_at": times[1:]},
        [OLD | {"expires_at": times[1]}],
    ):
        assert score(table, now=now) == [0.5]


@each("frame", FRAMES)
def test_a_frames_column_with_no_zone_is_in_utc(frame):
    walls = [datetime(2025, 1, 1), datetime(2026, 3, 3)]
    table = frame({"created_at": walls, "last_accessed_at": [walls[1], None]})
    found = score(table, now=NOW, decay=DecayConfig(age_from="last_accessed_at"))
    assert found.tolist() == [0.5, 0.5]


@each("frame", FRAMES)
def test_but_not_an_expiry_which_a_wrong_guess_would_bring_forward(frame):
    in_two_hours = NOW.astimezone(ZoneInfo("America/Lima")).replace(tzinfo=None) + timedelta(
        hours=2
    )
    table = frame({"created_at": [NOW] * 2, "expires_at": [None, in_two_hours]})
    with refused("expires_at", 1, match="to_columns"):
        rank(table, now=NOW)
    assert len(rank(table, now=NOW, schema=LIMA)) == 2
    assert len(rank(table, now=NOW + timedelta(hours=3), schema=LIMA)) == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_such_an_expiry_is_found_in_a_row_that_cannot_win(frame, unit):
    expiries = np.full(20_000, "NaT", f"M8[{unit}]")
    created = np.datetime64("2026-06-01", unit) - np.arange(20_000).astype("m8[h]")
    assert len(rank(frame({"created_at": created, "expires_at": expiries}), 1, now=NOW)) == 1
    expiries[17_000] = "2030-01-01"
    with refused("expires_at", 17_000):
        rank(frame({"created_at": created, "expires_at": expiries}), 1, now=NOW)


def test_a_frame_made_from_to_columns_takes_the_zone_that_is_advised():
    columns = filled([OLD | {"expires_at": NOW}]).to_columns()
    with refused("expires_at", 0) as caught:
        score(pd.DataFrame(columns), now=NOW)
    [schema] = advised(caught)
    assert score(pd.DataFrame(columns), now=NOW, schema=schema) == score(columns, now=NOW) == [0.5]


DATES = {
    "text": lambda day: [day.isoformat()],
    "spelt out": lambda day: [f"{day:%d %B %Y}"],
    "Arrow text": lambda day: pa.array([day.isoformat()]),
    "date": lambda day: [day],
    "datetime64": lambda day: np.array([day], "M8[D]"),
    "datetime64 cell": lambda day: [np.datetime64(day)],
    "pandas": lambda day: pd.Series([day]),
    "pandas categorical": lambda day: pd.Categorical([day]),
    "Polars": lambda day: pl.Series([day]),
    "date32": lambda day: pa.array([day], pa.date32()),
    "date64": lambda day: pa.array([day], pa.date64()),
    "dictionary": lambda day: pa.array([day]).dictionary_encode(),
}


def assert_holds_until(table, end, schema):
    assert len(rank(table, now=end - MICROSECOND, schema=schema)) == 1
    assert len(rank(table, now=end, schema=schema)) == 0
    assert not np.isnan(score(table, now=end - MICROSECOND, schema=schema)[0])


@each("column", DATES)
@pytest.mark.parametrize(
    ("tz", "day", "end"),
    [
        (None, "2026-06-01", "2026-06-02T00:00Z"),
        ("Asia/Tokyo", "2026-06-01", "2026-06-01T15:00Z"),
        ("-05:00", "2026-06-01", "2026-06-02T05:00Z"),
        ("Europe/Paris", "2025-10-26", "2025-10-26T23:00Z"),  # 25 hours long
        ("America/Sao_Paulo", "2018-11-03", "2018-11-04T03:00Z"),  # before a skipped midnight
    ],
)
def test_an_expiry_that_is_a_date_holds_through_that_day(column, tz, day, end):
    table = {"created_at": [NOW], "expires_at": column(date.fromisoformat(day))}
    assert_holds_until(table, datetime.fromisoformat(end), Schema(tz=tz))


@pytest.mark.parametrize("text", ["2026-06-01Z", "2026-06-01 UTC", "1 Jun 2026 GMT"])
def test_a_date_that_names_its_zone_holds_through_that_day_there(text):
    table = {"created_at": [text], "expires_at": [text]}
    assert_holds_until(table, datetime(2026, 6, 2, tzinfo=UTC), LIMA)
    assert score(table, now=ago(-0.5), decay=DecayConfig(0.5), schema=LIMA) == [0.5]


def test_midnight_is_an_instant_even_among_dates():
    expiries = ["2026-06-01", "2026-06-01 00:00", date(2026, 6, 1), datetime(2026, 6, 1)]
    table = {"created_at": [NOW] * 4, "expires_at": expiries}
    assert rank(table, now=ago(-0.5), schema=LIMA).indices.tolist() == [0, 2]


@pytest.mark.parametrize("hold", [list, np.array, pa.array, lambda v: list(map(str, v))])
@pytest.mark.parametrize("share", [0.0005, 0.5])
def test_each_unix_time_takes_its_own_unit(rng, hold, share):
    seconds = int(NOW.timestamp()) - rng.integers(0, 10**8, 20_000)
    expiries = seconds + 5 * 10**7

    def mixed(times):
        powers = np.where(rng.random(len(times)) < share, rng.integers(0, 4, len(times)), 1)
        return hold((times * 1000**powers).tolist())

    plain = {"created_at": seconds, "expires_at": expiries}
    table = {name: mixed(times) for name, times in plain.items()}
    np.testing.assert_array_equal(score(table, now=NOW), score(plain, now=NOW))
    assert list(rank(table, 30, now=NOW)) == list(rank(plain, 30, now=NOW))
