"""Domains in another case, times that mean never, and spellings that carry their offset."""

import re
from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import pendulum
import pytest
from dwindle import (
    DecayConfig,
    DiscountConfig,
    DomainRates,
    Drawer,
    InputError,
    RewardTracker,
    Schema,
    score,
)
from support import refused
from support.index_model import filled
from support.tables import NOW, ago, columns_of

OLD = {"id": 1, "created_at": ago(90)}


def everywhere(row, decay=DecayConfig()):  # noqa: B008
    """The one score that a row gets in rows, in a table, in an index and as a Drawer."""
    found = [
        score([row], now=NOW, decay=decay)[0],
        score(columns_of([row]), now=NOW, decay=decay)[0],
        *filled([row], decay).top(now=NOW).scores,
        Drawer(importance=1, **row).effective_importance(decay, now=NOW),
    ]
    assert found == pytest.approx([found[0]] * 4)
    return found[0]


@pytest.mark.parametrize(
    ("domain", "listed"),
    [
        ("Chat", 45),
        (" chat ", 45),
        ("STRASSE", 30),
        ("us", 10),
        ("US", 15),
        (" US", 15),
        ("Us", 90),
        ("chats", 90),
    ],
)
def test_a_domain_is_tried_again_in_any_case(domain, listed):
    table = {"chat": 45, "straße": 30, "us": 10, "US": 15}
    decay = DecayConfig(floor=0, domain_half_lives=table)
    assert everywhere(OLD | {"domain": domain}, decay) == pytest.approx(2 ** (-90 / listed))
    rates = DomainRates(table, default=90)
    assert rates.rate_for(domain) == rates.rate_for([domain])[0] == listed
    assert RewardTracker(rates=rates).create_reward("", 1, 1, domain=domain).discount_rate == listed


ZERO_TIMES = [
    "0001-01-01T00:00:00Z",
    "0001-01-01T00:00:00+02:00",
    "0001-01-01 00:00:00 +0000 UTC",
    datetime.min.replace(tzinfo=UTC),
    date.min,
]
FAR = [
    "infinity",
    "Infinity",
    np.inf,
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


def test_a_late_access_counts_but_never_moves_the_last_back():
    index, drawer = filled([OLD]), Drawer(**OLD)
    for now in (NOW, "2025-01-01"):
        index.record_access(1, now=now)
        drawer.record_access(now=now)
    for held in (index[1], drawer):
        assert (held.access_count, held.last_accessed_at) == (2, NOW)
    assert index.prune(now=NOW, at_most=1) == []


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_pandas_duration_in_any_unit(unit):
    span = pd.Timedelta(days=90).as_unit(unit)
    assert DecayConfig().factor(span) == DecayConfig().factor([span])[0] == 0.5
    assert DecayConfig(span).half_life_days == 90


@pytest.mark.parametrize(
    "spelt",
    [
        pendulum.Date(2026, 3, 3),
        pendulum.datetime(2026, 3, 3, 1, tz="Europe/Paris"),
        "Tue Mar 03 00:00:00 +0000 2026",
        "Tue Mar 3 02:00:00 2026 +0200",
        "2026-03-03 01:00:00 +0100 CET",
        "2026-03-03 01:00:00.000 +0100 CET m=+0.1",
        "2026-03-02 21:00:00 -0300 -03",
        "Tue Mar 03 2026 05:30:00 GMT+0530 (India Standard Time)",
    ],
    ids=str,
)
def test_spellings_that_carry_their_offset(spelt):
    assert filled([{"id": 1, "created_at": spelt}])[1].created_at == ago(90)


def test_every_day_of_four_centuries_as_text():
    days = np.arange("1800-01-01", "2201-01-01", dtype="M8[D]")
    stored = filled(
        {
            "id": np.arange(len(days)),
            "created_at": [f"{day}T00:00:00.000001Z" for day in days.tolist()],
        }
    )
    np.testing.assert_array_equal(stored.to_columns()["created_at"], days + np.timedelta64(1, "us"))
    for impossible in ["2100-02-29", "2026-04-31", "2026-13-01", "2026-00-10", "2026-01-00"]:
        with refused("created_at", 0):
            score({"created_at": [f"{impossible}T00:00:00Z"]})


@pytest.mark.parametrize(
    ("value", "cause"), [(46084, "Excel"), (20260303, "YYYYMMDD"), (13416969600000000, "Chrome")]
)
@pytest.mark.parametrize("hold", [int, str, float])
def test_other_counts_of_time_are_named_with_a_conversion_that_works(value, cause, hold):
    with pytest.raises(InputError, match=cause) as caught:
        score({"created_at": [hold(value)]})
    code = re.search("convert each value with (.*)", str(caught.value))[1]
    converted = eval(
        code, {"datetime": datetime, "timedelta": timedelta, "UTC": UTC, "value": hold(value)}
    )
    assert score({"created_at": [converted]}, now=NOW, schema=Schema(tz="UTC")) == [0.5]


def test_nat_as_text_is_a_null_everywhere():
    assert everywhere(OLD | {"expires_at": "NaT"}) == 0.5


def test_an_array_agrees_with_a_number_where_float32_overflows():
    config = DiscountConfig()
    assert config.optimal_delay([1e30], 1e-10, 1e5) == pytest.approx([1e35], rel=1e-6)
    assert config.optimal_delay(1e30, 1e-10, 1e5) == pytest.approx(1e35)


def test_broadcasting_copies_no_input():
    import tracemalloc

    bases, ages, out = (
        np.full((2000, 1), 0.8),
        np.full(2000, 90.0),
        np.empty((2000, 2000), np.float32),
    )
    tracemalloc.start()
    DecayConfig().effective_importance(bases, ages, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6
    assert (out == np.float32(0.4)).all()
