"""Spellings of a time: those that are read as they are, and those that need `time_format`."""

import re
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pendulum
import polars as pl
import pytest
from dwindle import DrawerIndex, InputError, Schema, rank, score
from support import refused
from support.index_model import filled
from support.tables import NOW, OLD, ago

TOKYO = timezone(timedelta(hours=9))


def read(text, field="created_at", **settings):
    index = DrawerIndex()
    index.add([OLD | {field: text}], schema=Schema(**settings))
    return getattr(index[1], field)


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


@pytest.mark.parametrize(
    ("text", "wall"),
    [
        ("6:00 pm on 20 May, 2023", "2023-05-20T18:00"),
        ("12:09 am on 8 September, 2023", "2023-09-08T00:09"),
        ("2023/05/20 (Sat) 18:00", "2023-05-20T18:00"),
    ],
)
def test_spellings_that_need_only_a_zone(text, wall):
    with refused("created_at", 0, match=r"Schema\(tz="):
        read(text)
    assert read(text, tz=TOKYO) == datetime.fromisoformat(wall).replace(tzinfo=TOKYO)


@pytest.mark.parametrize("text", ["03/04/2026 10:00", "3 Apr 26", "the 3rd of April"])
def test_a_refusal_of_text_points_to_time_format(text):
    with refused("created_at", 0, match=r"Schema\(time_format="):
        rank([{"created_at": text}])


@pytest.mark.parametrize(
    "time_format",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y",
        "%Y-%d-%m %H:%M:%S",
        "%Y%m%d%H%M%S",
        "%Y%m%d",
        "%A, the %d. of %B %Y at %Hh%M",
        "%d/%b/%Y:%H:%M:%S %z",
        "%d/%m/%Y %H:%M:%S.%f",
        "%Y-%j",
    ],
)
def test_time_format_reads_as_pythons_strptime_does(rng, time_format):
    zone = timezone(timedelta(hours=-3.5))
    texts = [ago(days).astimezone(zone).strftime(time_format) for days in rng.uniform(0, 9000, 200)]
    times = [datetime.strptime(text, time_format) for text in texts]
    expected = [time.replace(tzinfo=time.tzinfo or TOKYO).timestamp() for time in times]
    for hold in (list, pl.Series, pd.Categorical):
        index = DrawerIndex()
        table = {"id": np.arange(200), "created_at": hold(texts)}
        index.add(table, schema=Schema(time_format=time_format, tz=TOKYO))
        assert (index.to_columns()["created_at"].view("i8") / 1e6).tolist() == expected


@pytest.mark.parametrize(
    ("time_format", "text"),
    [
        ("%d/%m/%Y %H:%M%z", "01/06/2026 02:00+0200"),
        ("%d/%m/%Y %H:%M%z", "01/06/2026 02:00+02:00"),
        ("%d/%m/%Y %H:%M%z", "01/06/2026 00:00Z"),
        ("%Y-%m-%dT%H:%M:%SZ", "2026-06-01T00:00:00Z"),
        ("%d/%m/%Y %H:%M UTC", "01/06/2026 00:00 UTC"),
        ("%d/%m/%Y GMT", "01/06/2026 GMT"),
        ("%d/%m/%Y %H:%M GMT%z", "01/06/2026 02:00 GMT+0200"),
        ("%a %b %d %H:%M:%S +0000 %Y", "Mon Jun 01 00:00:00 +0000 2026"),
    ],
)
@pytest.mark.parametrize("tz", [None, TOKYO])
def test_a_zone_in_the_text_wins_even_if_the_format_spells_it_out(time_format, text, tz):
    assert read(text, time_format=time_format, tz=tz) == NOW


def test_what_does_not_fit_the_format_is_read_as_usual():
    times = ["03/03/2026 00:00", " 3/3/2026 0:00 ", "2026-03-03", ago(90), ago(90).timestamp(), ""]
    schema = Schema(time_format="%d/%m/%Y %H:%M", tz="UTC", missing="skip")
    for now in (NOW, "2026-06-01", "01/06/2026 00:00"):
        found = score({"created_at": times}, now=now, schema=schema)
        np.testing.assert_array_equal(found, [0.5] * 5 + [np.nan])


@pytest.mark.parametrize("text", ["06/13/2026", "31/02/2026", "01/06/27", "01/06/2026 10:00"])
def test_what_fits_neither_is_refused(text):
    with refused("expires_at", 0, match="does not fit the schema's time_format"):
        read(text, "expires_at", time_format="%d/%m/%Y", tz="UTC")


def test_formatted_times_follow_the_rules_for_zones_dates_and_never():
    with refused("created_at", 0, match=r"Schema\(tz="):
        read("01/06/2026 10:00", time_format="%d/%m/%Y %H:%M")
    assert read("01/06/2026", "expires_at", time_format="%d/%m/%Y") == ago(-1, microseconds=1)
    for never in ("01/01/0001", "31/12/9999"):
        assert read(never, "expires_at", time_format="%d/%m/%Y") is None


@pytest.mark.parametrize(
    "time_format",
    ["", "dd/MM/yyyy", "%d/%m", "%d/%m/%Y %I:%M", "%d/%m/%Y %H:%m", "%d/%m/%Y %H:%M %Z", "%", 5],
)
def test_a_format_that_would_misread_is_refused_at_once(time_format):
    with refused("time_format"):
        Schema(time_format=time_format)
