"""The same rows in random Arrow types and layouts."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from dwindle import DecayConfig, DrawerIndex, Schema, Tilt, WeightedSum, rank, score

from support.index_model import pick, state_of
from support.tables import EVERY_FIELD, NOW, outcome

TEXTS = [pa.string(), pa.large_string(), pa.string_view()]
INTEGERS = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]
DECIMALS = [pa.decimal128(9, 6), pa.decimal256(40, 6)]
ZONES = ["UTC", "Asia/Tokyo", "-03:30", None]
TIMESTAMPS = [pa.timestamp(unit, zone) for unit in ("s", "ms", "us", "ns") for zone in ZONES]
NUMBERS = [pa.float16(), pa.float32(), pa.float64(), *DECIMALS, *TEXTS]
TIMES = [*TIMESTAMPS, pa.date32(), pa.date64(), pa.int64(), pa.uint64(), pa.float64(), *TEXTS]
TYPES = {
    "id": [pa.int32(), pa.int64(), pa.uint64()],
    "importance": NUMBERS,
    "created_at": TIMES,
    "last_accessed_at": TIMES,
    "access_count": [*INTEGERS, *NUMBERS],
    "domain": TEXTS,
    "pinned": [pa.bool_(), pa.bool_(), pa.int8(), pa.float64(), *TEXTS],
    # An expiry that is a date alone is the end of that day.
    "expires_at": [kind for kind in TIMES if not pa.types.is_date(kind)],
    "relevance": NUMBERS,
}
BAD = {"importance": 7.0, "access_count": 1.5, "created_at": None, "pinned": 2, "relevance": None}
IN_UTC = Schema(tz="UTC")


def random_rows(rng, count):
    """Drawers whose values every one of their fields' types holds exactly."""

    def sometimes(values):
        given = rng.random(count) < pick(rng, [0, 0.3, 0.9, 1])
        return [value if keep else None for value, keep in zip(values, given, strict=True)]

    def days(low, high):
        return [NOW - timedelta(day) for day in rng.integers(low, high, count).tolist()]

    columns = {
        "id": rng.permutation(count).tolist(),
        "importance": (rng.integers(0, 65, count) / 64).tolist(),
        "created_at": days(-5, 900),
        "last_accessed_at": sometimes(days(-1, 400)),
        "access_count": sometimes(rng.integers(0, 9, count).tolist()),
        "domain": sometimes(
            rng.choice(["news", "láw", "News", "over twelve bytes"], count).tolist()
        ),
        "pinned": sometimes((rng.random(count) < 0.002).tolist()),
        "expires_at": sometimes(days(-50, 50)),
        "relevance": (rng.integers(-16, 64, count) / 64).tolist(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _cell(value, kind):
    if value is None:
        return None
    if kind in TEXTS:
        return value.isoformat() if isinstance(value, datetime) else str(value)
    if pa.types.is_date(kind):
        return value.date()
    if isinstance(value, datetime):
        return value.astimezone(UTC) if pa.types.is_timestamp(kind) else int(value.timestamp())
    if pa.types.is_decimal(kind):
        return Decimal(value)
    if kind == pa.float16():
        return np.float16(value)
    return value if kind == pa.bool_() else value + 0


def random_column(rng, name, values, types=None):
    """In uneven chunks, some of them empty, that are slices of longer arrays."""
    kind = pick(rng, types or TYPES[name])
    if values.count(None) == len(values) and rng.random() < 0.3:
        kind = pa.null()
    cells = [_cell(value, kind) for value in values]
    coded = kind in (pa.string(), pa.int64(), pa.float64()) and rng.random() < 0.3
    ends = sorted(
        rng.integers(0, len(cells) + 1, pick(rng, [0, 0, 1, 6])).tolist() * pick(rng, [1, 2])
    )
    chunks = []
    for start, end in zip([0, *ends], [*ends, len(cells)], strict=True):
        margin = min(start, int(rng.integers(12)))
        chunk = pa.array(cells[start - margin : end + 3], kind)
        chunks.append((chunk.dictionary_encode() if coded else chunk).slice(margin, end - start))
    return pa.chunked_array(chunks)


def random_table(rng, rows, spoilt=None):
    """The field that is `spoilt` gets a type that can hold its bad value."""
    wide = [pa.float64(), *TEXTS] if spoilt not in (None, "created_at") else None
    return pa.table(
        {
            name: random_column(
                rng, name, [row[name] for row in rows], wide if name == spoilt else None
            )
            for name in TYPES
        }
    )


def _as_polars(table):
    # Polars has no 256-bit decimals.
    narrow = [
        field.with_type(DECIMALS[0]) if field.type == DECIMALS[1] else field
        for field in table.schema
    ]
    narrow = [
        field.with_type(pa.timestamp("us", "UTC"))
        if getattr(field.type, "tz", None) == "-03:30"
        else field
        for field in narrow
    ]
    return pl.from_arrow(table.cast(pa.schema(narrow)), rechunk=False)


class Capsule:
    """Has nothing but the stream interface."""

    def __init__(self, table):
        self._table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self._table.__arrow_c_stream__(requested_schema)


HOLDERS = {
    "Arrow": lambda table: table,
    "Polars": _as_polars,
    "pandas": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "columns": lambda table: dict(zip(table.column_names, table.columns, strict=True)),
    "capsule": Capsule,
    "reader": lambda table: table.to_reader(2500),
}


def random_options(rng):
    blend = pick(rng, [None, None, Tilt(), Tilt(1), WeightedSum()])
    decay = pick(rng, [EVERY_FIELD, EVERY_FIELD, DecayConfig()])
    options = {pick(rng, ["now", "now", "as_of"]): NOW, "decay": decay, "schema": IN_UTC}
    return options | ({} if blend is None else {"relevance": "relevance", "blend": blend})


def check_layouts(rng):
    """Random rows give the same results and errors in a random layout, whoever holds it."""
    rows = random_rows(rng, pick(rng, [1, 17, 300, 5000]))
    spoilt = pick(rng, [None, None, None, *BAD])
    options, k = random_options(rng), pick(rng, [1, 10, 400])
    if spoilt:
        pick(rng, rows)[spoilt] = BAD[spoilt]
    table = random_table(rng, rows, spoilt)

    def added(drawers):
        index = DrawerIndex()
        index.add(drawers, schema=IN_UTC)
        return state_of(index)

    calls = [
        lambda drawers: rank(drawers, k, explain=True, **options).to_dict(),
        lambda drawers: score(drawers, **options).tobytes(),
        added,
    ]
    for call in calls:
        expected = outcome(lambda call=call: call(rows))
        for name, hold in HOLDERS.items():
            assert outcome(lambda call=call, hold=hold: call(hold(table))) == expected, (
                name,
                table.schema,
            )
    return "refused" if spoilt else "read"
