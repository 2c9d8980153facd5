"""Every timestamp form, through `DecayConfig.age_days`."""

import math
import sys
import time
import warnings
from datetime import UTC, date, datetime, timedelta, timezone
from email.utils import format_datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, InputError
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, each, refused

age_days = DecayConfig.age_days
DAY = timedelta(days=1)
NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
WALL = datetime(2026, 3, 9, 6)
THEN = WALL.replace(tzinfo=UTC)
UNIX = int(THEN.timestamp())
TOKYO = "Asia/Tokyo"
AGE, TOKYO_AGE = 1.25, 1.625

INSTANTS = [
    THEN,
    THEN.astimezone(ZoneInfo("America/St_Johns")),
    pd.Timestamp(THEN).tz_convert("Europe/Paris").as_unit("ns"),
    pa.scalar(THEN),
    "2026-03-09T06:00:00Z",
    "2026-03-09t06:00:00z",
    "2026-03-09T06:00Z",
    "20260309T060000Z",
    "2026-03-09 06:00:00+00:00",
    "2026-03-09 06:00:00+00",
    "2026-03-09T06:00:00-00:00",
    "2026-03-09T11:30:00+05:30",
    "2026-03-08T22:00:00-0800",
    "2026-03-08 22:00:00 -0800",
    "2026-03-09T06:00:00.000000999Z",
    "2026-03-09T06:00:00,0Z",
    "2026-03-09 06:00:00 UTC",
    " 2026-03-09T06:00:00Z\r\n",
    np.str_("2026-03-09T06:00:00Z"),
    "Mon, 09 Mar 2026 06:00:00 GMT",
    "9 Mar 2026 01:00 -0500",
    UNIX,
    float(UNIX),
    np.uint32(UNIX),
    np.array(UNIX),
    UNIX * 10**3,
    UNIX * 1e3,
    UNIX * 10**6,
    UNIX * 10**9,
    f"{UNIX}",
    f" {UNIX}000.0 ",
    f"{UNIX}000000000",
]


@pytest.mark.parametrize("value", INSTANTS, ids=repr)
@pytest.mark.parametrize("tz", [None, TOKYO])
def test_an_instant_is_the_same_in_every_form_and_zone(value, tz):
    found = age_days(value, now=NOW, tz=tz)
    assert (type(found), found) == (float, AGE)
    assert_same_bits(age_days([value, value], now=NOW, tz=tz), np.float32([AGE, AGE]))
    assert age_days(THEN - DAY, now=value, tz=tz) == 1


def paris(unit):
    return pd.Series([THEN] * 2).dt.tz_convert("Europe/Paris").dt.as_unit(unit)


@each(
    "column",
    {
        **{f"pandas {unit}": paris(unit) for unit in ("s", "ms", "us", "ns")},
        "pandas index": pd.DatetimeIndex(paris("us")),
        "pandas categorical": paris("us").astype("category"),
        "pandas objects": paris("us").astype(object),
        "pandas arrow": pd.Series(pd.arrays.ArrowExtensionArray(pa.array(paris("ns")))),
        "pandas text": pd.Series([THEN.isoformat()] * 2, dtype="string"),
        "pandas Int64": pd.Series([UNIX] * 2, dtype="Int64"),
        **{f"polars {unit}": pl.Series(paris(unit)) for unit in ("ms", "us", "ns")},
        "polars text": pl.Series([THEN.isoformat()] * 2),
        **{f"arrow {unit}": pa.array(paris(unit)) for unit in ("s", "ms", "us", "ns")},
        "arrow offset": pa.chunked_array([[THEN], [THEN]], pa.timestamp("s", "+05:30")),
        "arrow dictionary": pa.array(paris("us")).dictionary_encode(),
        "arrow string view": pa.array([THEN.isoformat()] * 2, pa.string_view()),
        "numpy text": np.array([THEN.isoformat()] * 2),
        "big-endian int32": np.array([UNIX] * 2, ">i4"),
        "uint64": np.uint64([UNIX * 10**9] * 2),
        "strided float64": np.float64([UNIX, 0, UNIX])[::2],
        "mixed": (UNIX, THEN.isoformat()),
    },
)
def test_a_column_of_instants_ignores_tz(column):
    assert_same_bits(age_days(column, now=NOW, tz=TOKYO), np.float32([AGE, AGE]))


@each(
    "value",
    {
        **{
            unit: np.array([WALL], f"M8[{unit}]")
            for unit in ["h", "m", "s", "ms", "us", "ns", "3h", "10ms"]
        },
        "scalar": np.datetime64(WALL),
        "list of scalars": [np.datetime64(WALL, "h"), np.datetime64(WALL, "ns")],
        "list of arrays": [np.array([WALL], "M8[ns]"), np.array([WALL], "M8[s]")],
        "big-endian": np.array([WALL], ">M8[s]"),
        "pandas": pd.Series([WALL]),
        "pandas arrow": pd.Series([WALL], dtype="timestamp[us][pyarrow]"),
        "polars": pl.Series([WALL]),
        "arrow": pa.array([WALL]),
    },
)
def test_typed_times_with_no_zone_are_in_tz_or_else_utc(value):
    assert np.all(age_days(value, now=NOW) == AGE)
    assert np.all(age_days(value, now=NOW, tz=TOKYO) == TOKYO_AGE)


@pytest.mark.parametrize(
    "value",
    [
        date(2026, 3, 1),
        "2026-03-01",
        np.datetime64("2026-03-01"),
        np.array(["2026-03"], "M8[M]"),
        pl.Series([date(2026, 3, 1)]),
        pa.array([date(2026, 3, 1)], pa.date32()),
        pa.array([date(2026, 3, 1)], pa.date64()),
    ],
)
def test_a_date_is_midnight_in_tz_or_else_utc(value):
    assert np.all(age_days(value, now=NOW) == 9.5)
    assert np.all(age_days(value, now=NOW, tz=timezone(timedelta(hours=-6))) == 9.25)


@pytest.mark.parametrize(("unit", "ticks"), [("Y", 3), ("W", 9), ("ps", 10**18), ("as", 10**18)])
def test_the_rarest_datetime64_units(unit, ticks):
    value = np.datetime64(ticks, unit)
    micros = {"ps": 10**12, "as": 10**6}.get(unit) or value.astype("M8[us]").astype(int)
    now = np.datetime64(int(micros) + 86_400 * 10**6, "us")
    assert age_days(value, now=now) == age_days(np.array([value]), now=now)[0] == 1


@pytest.mark.parametrize(
    "value", [WALL, pd.Timestamp(WALL), "2026-03-09T06:00:00", "2026-03-09 06:00"], ids=repr
)
def test_a_naive_time_needs_tz(value):
    for argument, row, call in [
        ("created_at", None, lambda: age_days(value, now=NOW)),
        ("created_at", 1, lambda: age_days([THEN, value], now=NOW)),
        ("now", None, lambda: age_days(THEN, now=value)),
    ]:
        with refused(argument, row, match="with tz="):
            call()
    assert age_days(value, now=NOW, tz="UTC") == AGE
    assert age_days(value, now=NOW, tz=TOKYO) == TOKYO_AGE
    assert age_days(THEN - DAY, now=value, tz=ZoneInfo(TOKYO)) == 0.625


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Paris", "2025-03-30"),
        ("Europe/Paris", "2025-10-26"),
        ("America/Sao_Paulo", "2018-11-04"),  # skipped midnight
        ("Australia/Lord_Howe", "2025-04-06"),  # half an hour
        ("Pacific/Apia", "2011-12-30"),  # skipped a day
        ("America/St_Johns", "2006-10-29"),  # at one minute past midnight
        ("Africa/Monrovia", "1972-01-07"),  # by 44 minutes and 30 seconds
    ],
)
def test_clock_changes_read_as_fold_zero(rng, zone, day):
    start = datetime.fromisoformat(day)
    walls = [start + timedelta(seconds=30 * int(step)) for step in rng.permutation(3600) - 360]
    now = (start + 3 * DAY).replace(tzinfo=UTC)
    expected = [(now - wall.replace(tzinfo=ZoneInfo(zone))) / DAY for wall in walls]
    for column in (walls, np.array(walls, "M8[s]"), [wall.isoformat() for wall in walls]):
        np.testing.assert_allclose(age_days(column, now=now, tz=zone), expected, atol=1e-6)


def test_an_aware_time_keeps_its_fold_and_ages_are_not_wall_clock_differences():
    first = datetime(2025, 10, 26, 2, 30, tzinfo=ZoneInfo("Europe/Paris"))
    assert age_days(first, now=first.replace(fold=1)) == pytest.approx(1 / 24)


@pytest.mark.skipif(sys.platform == "win32", reason="needs the TZ variable")
def test_the_host_zone_is_never_used(run_python):
    code = """
import datetime as dt, time, dwindle
assert time.timezone
times = [dt.date(2026, 3, 9), "2026-03-09", 1773014400]
print(*dwindle.DecayConfig.age_days(times, now="2026-03-10T12:00:00Z"))
rows = [{"created_at": value} for value in [*times, dt.datetime(2026, 3, 9), "2026-03-09 00:00"]]
options = {"now": dt.datetime(2026, 3, 10, 12), "schema": dwindle.Schema(tz="UTC")}
print(*dwindle.rank(rows, explain=True, **options).details["age_days"])
print(round(dwindle.DecayConfig.age_days(time.time() - 1.5 * 86400), 2))
"""
    assert run_python(code, TZ="NPT-5:45").stdout.split() == ["1.5"] * 9


def test_the_clock_is_read_once_when_now_is_left_out():
    before = time.time()
    ages = age_days(np.full(200_000, before - 1))
    assert len(np.unique(ages)) == 1
    assert 0.999 <= ages[0] * 86_400 <= time.time() - before + 1.001


def test_the_future_has_age_zero():
    assert age_days(NOW + DAY, now=NOW) == 0
    assert age_days(np.array(["9999-12-31"], "M8[D]"), now=NOW).tolist() == [0]


def test_shape_is_kept():
    assert age_days(np.full((2, 3), UNIX), now=NOW).shape == (2, 3)
    assert_same_bits(age_days([[THEN], [NOW]], now=NOW), np.float32([[AGE], [0]]))
    assert_same_bits(age_days([], now=NOW), np.float32([]))


def test_instants_are_subtracted_before_narrowing():
    microsecond = timedelta(microseconds=1)
    for now in (NOW, datetime.max.replace(tzinfo=UTC)):
        for then in (now - microsecond, (now - microsecond).isoformat()):
            assert age_days([then], now=now)[0] == np.float32(microsecond / DAY)


@pytest.mark.parametrize(
    ("value", "unit"),
    [
        (np.datetime64(-1, "ns"), None),
        (pd.Timestamp(-1, tz="UTC"), None),
        ("1969-12-31T23:59:59.9999999Z", None),
        (-1, "ns"),
        ("-1", "ns"),
        (-0.5, "us"),
    ],
)
def test_finer_digits_are_floored(value, unit):
    expected = pytest.approx(1 / 86_400e6, abs=0, rel=1e-6)
    assert age_days(value, now="1970-01-01", unit=unit) == expected
    assert age_days(pd.Series([value]), now="1970-01-01", unit=unit)[0] == expected


def test_the_years_1_and_9999_are_in_range():
    expected = (datetime.max - datetime.min) / DAY
    last = "9999-12-31T23:59:59.999999Z"
    for first in ("0001-01-01", date.min, np.datetime64("0001"), datetime.min.replace(tzinfo=UTC)):
        assert age_days(first, now=last) == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(("unit", "per_day"), [("s", 86_400), ("ms", 864e5), ("ns", 864e11)])
def test_unit_reads_any_number_and_does_not_apply_to_now(unit, per_day):
    days = (THEN - datetime(1970, 1, 1, tzinfo=UTC)) / DAY
    column = [0, int(per_day), -per_day, str(int(per_day))]
    expected = [days, days - 1, days + 1, days - 1]
    assert age_days(column, now=UNIX * 10**6, unit=unit).tolist() == expected
    assert age_days(THEN, now=NOW, unit=unit) == AGE


@pytest.mark.parametrize("container", [list, np.array, np.float64, lambda v: list(map(str, v))])
def test_with_no_unit_every_number_must_fall_between_1990_and_2200(container):
    first, last = (
        int(datetime(*day, tzinfo=UTC).timestamp()) for day in [(1990, 1, 1), (2199, 12, 31)]
    )
    assert age_days(container([first, last]), now=first + 86_400).tolist() == [1, 0]
    for values, row in [
        ([0], 0),
        ([20260309], 0),
        ([first - 1], 0),
        ([UNIX * 1000, UNIX, UNIX * 10], 2),
        ([UNIX, last + 400 * 86_400], 1),
    ]:
        with refused("created_at", row, match="unit="):
            age_days(container(values), now=NOW)


@pytest.mark.parametrize(
    "value",
    [
        *(None, math.nan, math.inf, pd.NaT, pd.NA, np.datetime64("NaT", "s"), "", " "),
        *("yesterday", "2026-02-30", "2026-13-01", "2026-03-09T25:00Z", "2026-03-09 junk"),
        *("2026-03-09T06:00:00Z junk", "2026-03-09T06:00:00+99:00", "0000-01-01", "nan", "\ud800"),
        *(np.datetime64("10000"), np.datetime64(2**62, "D"), np.datetime64(-(2**62), "s")),
        *(True, DAY, 1j, 10**400, 1e300, {"year": 2026}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_what_is_no_timestamp_is_refused(value):
    with refused("created_at"):
        age_days(value, now=NOW)
    for unit in (None, "s"):
        with refused("created_at", 1):
            age_days([THEN, value], now=NOW, unit=unit)
    if value is not None:
        with refused("now"):
            age_days(THEN, now=value)


@each(
    "column",
    {
        "NaT": np.array([WALL, "NaT"], "M8[ns]"),
        "masked times": np.ma.masked_array(np.array([WALL, WALL], "M8[s]"), [0, 1]),
        "masked integers": np.ma.masked_array([UNIX, UNIX], [0, 1]),
        "pandas": pd.Series([THEN, None]),
        "polars": pl.Series([THEN, None]),
        "arrow": pa.array([UNIX, None]),
        "seconds that overflow": np.int64([UNIX, 2**62]).view("M8[s]"),
        "days that overflow": np.int64([0, 2**62]).view("M8[D]"),
        "years that overflow": np.int64([0, -(2**62)]).view("M8[Y]"),
        "uint64": np.uint64([UNIX, 2**64 - 1]),
    },
)
@pytest.mark.parametrize("tz", [None, TOKYO])
def test_a_bad_cell_of_a_typed_column_is_refused(column, tz):
    with refused("created_at", 1):
        age_days(column, now=NOW, tz=tz)


@pytest.mark.parametrize(
    "value",
    [
        np.float32(UNIX),
        np.float16([100]),
        np.float32([UNIX]),
        [np.float32(UNIX)],
        [np.float32([UNIX])],
        pd.Series([UNIX], dtype="Float32"),
        pl.Series([UNIX], dtype=pl.Float32),
        pa.array([float(UNIX)], pa.float32()),
    ],
)
def test_narrow_floats_are_refused_with_the_reason(value):
    with pytest.raises(InputError, match=r"created_at.*128"):
        age_days(value, now=NOW, unit="s")


@pytest.mark.parametrize("text", ["03/04/2026", "3/4/26 10:00", "03.04.2026", "03-04-2026"])
def test_day_and_month_text_is_refused_with_the_reason(text):
    with refused("created_at", match="month"):
        age_days(text, now=NOW)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        *(("tz", zone) for zone in ["Mars/Olympus", "", "Europe", "a\0b", 2]),
        *(("unit", unit) for unit in ["days", 1000]),
        ("now", [NOW, NOW]),
        ("now", 5),
    ],
)
def test_a_bad_setting_is_refused(argument, value):
    with refused(argument):
        age_days(THEN, **{"now": NOW, argument: value})


OFFSETS = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(st.datetimes(datetime(1900, 1, 2), datetime(9999, 12, 20), timezones=OFFSETS))
def test_text_written_by_the_standard_library_reads_back(then):
    whole = then.replace(microsecond=0)
    for instant, text in [
        (then, then.isoformat()),
        (then, str(then)),
        (whole, format_datetime(whole)),
    ]:
        assert age_days(text, now=instant + DAY) == 1


@given(st.data())
def test_damaged_text_is_refused_or_read_as_the_standard_library_does(data):
    text = "2024-02-29T23:59:58.25+05:30"
    place = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.text("0123456789-+:. TZ\0é", max_size=2))
    text = text[:place] + patch + text[place + data.draw(st.integers(0, 30)) :]
    now = datetime(9999, 1, 1, tzinfo=UTC)
    try:
        found = age_days(text, now=now, tz="UTC")
        with warnings.catch_warnings(action="ignore"):
            then = datetime.fromisoformat(text)
    except InputError as error:
        assert error.argument == "created_at"  # noqa: PT017
    except ValueError:
        assert found >= 0
    else:
        then = then.replace(tzinfo=then.tzinfo or UTC)
        assert found == pytest.approx(max(0, (now - then) / DAY), abs=1e-8)
