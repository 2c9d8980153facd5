"""Fuzzes timestamp text. It must be read as it was meant or refused, and never misread."""

import contextlib
import email.utils
import math
import re
from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction

from dwindle import DrawerIndex, InputError, Schema

from .harness import fuzz, read_options

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# Not UTC, so that text read in the wrong one of the two gives a wrong instant.
LOCAL = timezone(timedelta(hours=9))
SCHEMA = Schema(tz=LOCAL)
PIECES = [
    *"0123456789" * 3,
    *"-+:.,/ TZtzWe()[]_\t\n\0\u00a0\ufeff\u2212\u0663\uff11\ud800é😀",
    *["00", "24", "60", "99", "0000", "9999", "9" * 30, " " * 300, "(" * 300, "1e9", "inf"],
    *[" UTC", " GMT", " EST", " CET", " PM", " AM", "+01", "-0000", "+05:30", "[Asia/Tokyo]"],
    *["Mon, ", "Feb", "March", " (a comment)"],
]
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"

# Python's parsers also take text that they misread: any character for the T, a fraction of an hour
# as one of a second, "PM" or "+01" as a zone of no hours. They judge only text of these shapes.
ISO = re.compile(r"[\dW-]+([Tt ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)?(Z|[+-]\d\d(:?\d\d){0,2})?)?")
MAIL = re.compile(
    rf"([a-z]{{3}},\s*)?\d\d?\s+{MONTH}\s+(?!00)(\d{{4}}|[0-47-9]\d)\s+\d\d?:\d\d(:\d\d)?"
    r"(\s+([+-]\d{4}|UTC?|GMT|Z|[ECMP][SD]T|CET)(\s+\(.*\))?)?",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")


def micros(moment):
    return (moment.replace(tzinfo=moment.tzinfo or LOCAL) - EPOCH) // MICROSECOND


def read(text):
    """The instant in microseconds, or None if the text is refused."""
    index = DrawerIndex()
    try:
        index.add({"id": [0], "created_at": [text]}, schema=SCHEMA)
    except InputError:
        return None
    except BaseException as error:
        error.add_note(ascii(text))
        raise
    return index.to_columns()["created_at"].view("i8").item()


def spell(rng):
    """Text, the instant it means (None if it must be refused), and whether it must be read."""
    years = rng.choice([(1991, 2199), (1991, 2199), (2, 9998)])
    day = datetime(rng.randint(*years), 1, 1) + timedelta(rng.randrange(365))
    wall = day + rng.randrange(86_400 * 10**6) * MICROSECOND
    zone = timezone(timedelta(minutes=rng.choice([0, 60, -480, 345, rng.randint(-1439, 1439)])))
    aware, second = wall.replace(tzinfo=zone), wall.replace(microsecond=0)
    whole, minute = second.replace(tzinfo=zone), second.replace(second=0)
    utc, utc_second = wall.replace(tzinfo=UTC), second.replace(tzinfo=UTC)
    year, between = f"{day.year:04}", rng.choice("T ")
    eastern = second.replace(tzinfo=timezone(timedelta(hours=-5)))
    promised = [
        (aware.isoformat(between), aware),
        (whole.isoformat(between), whole),
        (wall.isoformat(between), wall),
        (minute.isoformat(between, "minutes"), minute),
        (wall.isoformat(between) + rng.choice(["Z", " UTC"]), utc),
        (f"{wall.isoformat(between, 'microseconds')}{rng.randrange(10**9)}Z", utc),
        (f"{year}{whole:%m%dT%H%M%S%z}", whole),
        (day.date().isoformat(), day),
        (email.utils.format_datetime(whole), whole),
        (f"{day.day} {day:%b} {year} {second:%H:%M:%S} GMT", utc_second),
        (f"{day:%a, %d %b} {year} {second:%H:%M:%S} EST", eastern),
        (f"{whole:%a %b %d %H:%M:%S %z} {year}", whole),
        (f"{whole:%a %b} {day.day} {whole:%H:%M:%S} {year} {whole:%z}", whole),
        (f"{wall.isoformat(' ')} {aware:%z} CET m=+0.1", aware),
        (f"{whole:%a %b %d} {year} {whole:%H:%M:%S GMT%z} (Some Time)", whole),
        (f"{minute:%I:%M %p} on {day.day} {day:%B}, {year}".replace("M on", "m on"), minute),
        (f"{year}/{minute:%m/%d (%a) %H:%M}", minute),
    ]
    if years[0] > 1990:
        promised += [(str(micros(second) // 10**6), second), (f"{micros(wall)}999", wall)]
    optional = [
        (f"{year}/{day.month}/{day.day} {minute:%H:%M}", minute),
        (f"{day:%B} {day.day}, {year} {second:%I:%M:%S %p}", second),
        (f"{day:%A, %d %B} {year}", day),
        (f"{day:%d-%b}-{year} {whole:%H:%M:%S %z}", whole),
        (f"{second.isoformat(' ')} +0000 UTC", utc_second),
        (f"{day.date()}-05:00", day.replace(tzinfo=eastern.tzinfo)),
        (f"{day:%a %b %d} {second:%H:%M:%S} {year}", second),
        ("{:04}-W{:02}-{}".format(*day.isocalendar()), day),
    ]
    refused = [
        f"{day:%d/%m}/{year}",
        f"{day:%m-%d-%y} {minute:%H:%M}",
        f"{day:%d %b} {year} {second:%H:%M:%S} CET",
        f"{second.isoformat()}[Asia/Tokyo]",
        f"{second.isoformat()}+01:00Z",
    ]
    if rng.random() < 0.1:
        return rng.choice(refused), None, True
    forms = rng.choice([promised, promised, optional])
    text, moment = rng.choice(forms)
    return text, micros(moment), forms is promised


def mutate(rng, text):
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.choice([rng.randint(0, len(text))] * 4 + [len(text)])
        stop = start + rng.choice([0, 1, 1, 2, 6])
        piece = rng.choice([rng.choice(PIECES)] * 3 + ["", text[start:stop] * 2])
        text = text[:start] + piece + text[stop:]
    return text


def read_by_python(text):
    """The instant and its tolerance in microseconds, or None if Python has no sound reading."""
    if NUMBER.fullmatch(text):
        low, high = (micros(datetime(year, 1, 1, tzinfo=UTC)) for year in (1990, 2201))
        scaled = [Fraction(text) * Fraction(1000) ** power for power in (2, 1, 0, -1)]
        found = next((math.floor(ticks) for ticks in scaled if low <= ticks < high), math.inf)
        # A number that is not written whole passes through a float64.
        return found, int(not text.lstrip("+-").isdigit())
    with contextlib.suppress(ValueError, OverflowError):
        if ISO.fullmatch(text):
            return micros(datetime.fromisoformat(text)), 0
        if MAIL.fullmatch(text):
            moment = email.utils.parsedate_to_datetime(text)
            # Python leaves "-0000" naive, though it means UTC.
            in_utc = moment.tzinfo is None and "-0000" in text.partition("(")[0]
            return micros(moment.replace(tzinfo=UTC) if in_utc else moment), 0
    return None


def check(rng):
    text, meant, promised = spell(rng)
    if rng.random() < 0.2:
        found = read(text)
        assert found == meant or (found is None and not promised), (text, found, meant)
        return "intact"
    text = mutate(rng, text)
    if (found := read(text)) is None:
        return "refused"
    if (reading := read_by_python(text.strip())) is None:
        return "read, with nothing to compare"
    assert abs(found - reading[0]) <= reading[1], (text, found, reading[0])
    return "read as Python reads it"


if __name__ == "__main__":
    fuzz(read_options(__doc__), check)
