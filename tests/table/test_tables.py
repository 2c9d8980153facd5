"""Every container and row form that `rank` reads."""

import csv
import dataclasses
import gzip
import sqlite3
import uuid
from collections import defaultdict, namedtuple
from datetime import datetime
from decimal import Decimal
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from dwindle import (
    DecayConfig,
    Drawer,
    DrawerIndex,
    InputError,
    Schema,
    Tilt,
    rank,
    score,
)
from support import assert_same_bits, each, oracle, refused
from support.tables import EVERY_FIELD, NOW, ago, assert_ranked_as, columns_of, sample_rows

BY_DOMAIN = DecayConfig(40, domain_half_lives={"news": 3})
TIMES = ["created_at", "last_accessed_at", "expires_at"]
SETTINGS = {"now": NOW, "decay": EVERY_FIELD, "relevance": "relevance", "blend": Tilt(0.8)}


def with_times(rows, convert):
    return [row | {name: row[name] and convert(row[name]) for name in TIMES} for row in rows]


def numpy_columns(rows):
    columns = columns_of(with_times(rows, lambda time: time.replace(tzinfo=None)))
    kinds = {"id": str, "domain": object, "pinned": bool}
    kinds |= dict(zip(TIMES, ["M8[s]", "M8[ns]", "M8[ms]"], strict=True))
    return {name: np.array(cells, kinds.get(name, float)) for name, cells in columns.items()}


def masked_columns(rows):
    """Masks over values that would change the result, or be refused, if they were read."""
    columns = numpy_columns(rows)
    hidden = {"access_count": -1, "domain": "news", "pinned": True}
    for name, value in (hidden | dict.fromkeys(TIMES, np.datetime64("2001"))).items():
        nulls = [row[name] is None for row in rows]
        columns[name] = np.ma.masked_array(np.where(nulls, value, columns[name]), nulls)
    return columns


def structured(rows):
    columns = numpy_columns(rows)
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def arrow(rows):
    return pa.Table.from_pylist(rows)


def arrow_chunked(rows):
    """Each column is cut in places of its own."""
    table, size = arrow(rows).combine_chunks(), len(rows)
    cuts = {name: size // 2 + place for place, name in enumerate(table.column_names)}
    parts = {
        name: [table[name].chunk(0)[:at], table[name].chunk(0)[at:]] for name, at in cuts.items()
    }
    return pa.table({name: pa.chunked_array(chunks) for name, chunks in parts.items()})


def arrow_dictionaries(rows):
    """Each half has its own dictionaries."""
    halves = [arrow(rows)[: len(rows) // 2], arrow(rows)[len(rows) // 2 :]]
    return pa.concat_tables(
        pa.table({name: half[name].dictionary_encode() for name in half.column_names})
        for half in halves
    )


def arrow_cast(**types):
    def make(rows):
        table = arrow(rows)
        return table.cast(pa.schema((f.name, types.get(f.name, f.type)) for f in table.schema))

    return make


def polars(rows):
    return pl.from_arrow(arrow(rows))


def polars_chunked(rows):
    frame = polars(rows)
    return pl.concat([frame[: len(rows) // 2], frame[len(rows) // 2 :]], rechunk=False)


def sqlite_rows(rows):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.execute(f"create table drawers ({', '.join(rows[0])})")
    cells = [list(row.values()) for row in with_times(rows, str)]
    database.executemany(f"insert into drawers values ({', '.join('?' * len(rows[0]))})", cells)
    found = database.execute("select * from drawers").fetchall()
    database.close()
    return found


def as_instances(make_class):
    def make(rows):
        kind = make_class("Row", list(rows[0]))
        return [kind(**row) for row in rows]

    return make


class Proxy:
    """Has attributes that `dir` and `vars` do not show."""

    def __init__(self, row):
        self._row = row

    def __getattr__(self, name):
        if name in self._row:
            return self._row[name]
        raise AttributeError(name)


def without_nulls(rows):
    return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]


class Found(Drawer):
    def __init__(self, relevance, **fields):
        super().__init__(**fields)
        self.relevance = relevance


TABLES = {
    "dict of lists": columns_of,
    "read-only mapping": lambda rows: MappingProxyType(columns_of(rows)),
    "dict of arrays": numpy_columns,
    "dict of masked arrays": masked_columns,
    "dict of series": lambda rows: dict(pd.DataFrame(rows).items()),
    "structured array": lambda rows: np.asarray(structured(rows)),
    "record array": structured,
    "pandas": pd.DataFrame,
    "pandas objects": lambda rows: pd.DataFrame(rows, dtype=object),
    "pandas nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pandas arrow": lambda rows: arrow_chunked(rows).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categorical": lambda rows: pd.DataFrame(rows).astype("category"),
    "pandas reversed": lambda rows: pd.DataFrame(rows[::-1]).iloc[::-1],
    "pandas id index": lambda rows: pd.DataFrame(rows).set_index("id"),
    "pandas multi-index": lambda rows: pd.DataFrame(rows).set_index(["created_at", "domain"]),
    "polars": polars,
    "polars chunked": polars_chunked,
    "polars sliced": lambda rows: polars(rows[:3] + rows)[3:],
    "polars other dtypes": lambda rows: polars(rows).with_columns(
        pl.col("id").cast(pl.Categorical),
        pl.col("domain").cast(pl.Enum(["chat", "láw", "News", "news"])),
        pl.col("access_count").cast(pl.UInt8),
        pl.col("importance").cast(pl.Float32),
        pl.col("created_at").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns"),
    ),
    "arrow": arrow,
    "arrow batch": pa.RecordBatch.from_pylist,
    "arrow sliced": lambda rows: arrow(rows[:3] + rows + rows[:2])[3:-2],
    "arrow chunked": arrow_chunked,
    "arrow tiny chunks": lambda rows: pa.Table.from_batches(arrow(rows).to_batches(7)),
    "arrow dictionaries": arrow_dictionaries,
    "arrow other types": arrow_cast(
        id=pa.large_string(),
        domain=pa.string_view(),
        importance=pa.decimal128(4, 3),
        access_count=pa.uint8(),
        created_at=pa.timestamp("s", "America/New_York"),
        last_accessed_at=pa.timestamp("ns"),
    ),
}

ROW_FORMS = {
    "dicts": list,
    "tuple of dicts": tuple,
    "generator": lambda rows: (row for row in rows),
    "dict values": lambda rows: dict(enumerate(rows)).values(),
    "read-only mappings": lambda rows: [MappingProxyType(row) for row in rows],
    "missing keys": without_nulls,
    "missing attributes": lambda rows: [SimpleNamespace(**row) for row in without_nulls(rows)],
    "ISO text": lambda rows: with_times(rows, datetime.isoformat),
    "Unix times": lambda rows: with_times(rows, datetime.timestamp),
    "pandas records": lambda rows: pd.DataFrame(rows).to_dict("records"),
    "pandas tuples": lambda rows: pd.DataFrame(rows).itertuples(),
    "named tuples": as_instances(namedtuple),
    "dataclasses": as_instances(dataclasses.make_dataclass),
    "slots": as_instances(lambda *given: dataclasses.make_dataclass(*given, slots=True)),
    "drawers": lambda rows: [Found(**row) for row in without_nulls(rows)],
    "default dicts": lambda rows: [defaultdict(lambda: "junk", row) for row in without_nulls(rows)],
    "proxies": lambda rows: [Proxy(row) for row in rows],
    "sqlite rows": sqlite_rows,
    "dicts and objects": lambda rows: [rows[0], SimpleNamespace(**rows[1]), *rows[2:]],
}


@pytest.fixture(scope="module", params=[60, 8300], ids=["small", "chunks over 4096 rows"])
def reference(request):
    rows = sample_rows(request.param)
    best = rank(rows, 50, **SETTINGS)
    assert_ranked_as(best, oracle.explain(rows, NOW, EVERY_FIELD, SETTINGS["blend"]), 50)
    return rows, best, score(rows, **SETTINGS)


@each("form", TABLES | ROW_FORMS)
def test_every_form_gives_the_same_bits(reference, form):
    rows, best, scores = reference
    drawers = form(rows)
    assert list(rank(drawers, 50, **SETTINGS)) == list(best)
    np.testing.assert_array_equal(
        score(form(rows) if hasattr(drawers, "__next__") else drawers, **SETTINGS), scores
    )


@each("form", TABLES)
def test_a_bad_cell_is_reported_at_its_row_in_every_table(reference, form):
    rows, row = list(reference[0]), len(reference[0]) - 2
    rows[row] = rows[row] | {"importance": 7.0}
    with refused("importance", row, match="(?i)rescale"):
        rank(form(rows), **SETTINGS)


@each(
    "drawers",
    {
        "list": [],
        "iterator": iter(()),
        "dict": {"id": [], "created_at": []},
        "pandas": pd.DataFrame(columns=["id", "importance", "created_at"]),
        "polars": polars(sample_rows(20)).clear(),
        "arrow": pa.Table.from_batches([], arrow(sample_rows(20)).schema),
    },
)
def test_no_rows_rank_to_nothing(drawers):
    best = rank(drawers, decay=EVERY_FIELD, explain=True)
    assert (list(best), best.skipped, len(pd.DataFrame(best.details))) == ([], 0, 0)
    assert_same_bits(best.indices, np.int64([]))
    assert_same_bits(score(drawers, relevance=[]), np.float32([]))


@each(
    "empty",
    {
        "list": list,
        "no columns": dict,
        "Chroma": lambda: {"id": [], "meta": []},
        "look-alikes": lambda: {"expires": [], "createdAt": [], "Created At": []},
        "pandas": pd.DataFrame,
        "a column twice": lambda: pd.DataFrame(columns=["created_at"] * 2),
        "wrong types": lambda: pl.DataFrame(schema={"created_at": pl.Binary, "meta": pl.String}),
        "arrow": lambda: pa.table({}),
        "stream": lambda: pa.table({"other": pa.nulls(0)}).to_reader(),
        "lazy": lambda: pl.LazyFrame({"other": []}),
        "structured array": lambda: np.zeros(0, [("other", float)]),
    },
)
@pytest.mark.parametrize("schema", [Schema(), Schema(root="meta"), Schema(created_at="a.time")])
def test_no_rows_rank_to_nothing_whatever_the_columns_and_whatever_is_named(empty, schema):
    options = {"relevance": "score", "decay": EVERY_FIELD, "schema": schema}
    best = rank(empty(), where="ok", per="tenant", **options)
    assert (list(best), best.per, best.skipped) == ([], [], 0)
    assert_same_bits(score(empty(), **options), np.float32([]))


def test_an_empty_table_with_ids_gives_a_list_of_them():
    assert rank({"id": [], "meta": []}, schema=Schema(root="meta")).ids == []


@pytest.mark.parametrize("form", [list, columns_of])
def test_ids_are_handed_back_untouched(form):
    ids = [uuid.uuid4(), (1, 2), " padded ", "007", 2**70, 1.5, None, b"x", Decimal(1), [1], True]
    found = rank(form([{"id": key, "created_at": NOW} for key in ids]), 99).ids
    assert all(a is b for a, b in zip(found, ids, strict=True))


@pytest.mark.parametrize("hold", [list, np.array, lambda ids: pd.Series(ids, dtype=object)])
def test_ids_need_not_be_valid_unicode(hold):
    ids = ["a", "\ud800", "\ud801"]
    assert rank({"id": hold(ids), "created_at": [NOW] * 3}).ids == ids


@pytest.mark.parametrize("form", [dict, pl.DataFrame, pa.table, pd.DataFrame])
def test_ids_that_are_decimals_stay_exact(form):
    ids = [Decimal(2**64 + 1), Decimal(2**53 + 1)]
    assert rank(form({"id": ids, "created_at": [NOW] * 2})).ids == ids


@pytest.mark.parametrize("form", [pl.DataFrame, pa.table, pd.DataFrame])
def test_large_integer_ids_stay_exact_beside_a_null(form):
    ids = [2**62 + 1, None]
    column = pd.Series(ids, dtype="Int64") if form is pd.DataFrame else ids
    found = rank(form({"id": column, "created_at": [NOW] * 2})).ids
    assert (type(found[0]), found[0]) == (int, ids[0])
    assert pd.isna(found[1])


@pytest.mark.parametrize("ids", [np.ones((2, 2)), "ab", {"a": 1, "b": 2}])
def test_ids_are_one_column(ids):
    with refused("id"):
        rank({"id": ids, "created_at": [NOW] * 2})


def test_arrow_dictionaries_of_string_views_and_with_nulls_inside():
    times = pa.array([ago(3).isoformat()] * 2, pa.string_view()).dictionary_encode()
    chunks = [pa.DictionaryArray.from_arrays([0], names) for names in (["news", None], [None, "x"])]
    table = pa.table({"created_at": times, "domain": pa.chunked_array(chunks)})
    assert score(table, now=NOW, decay=BY_DOMAIN) == pytest.approx([0.5, 2 ** (-3 / 40)])


@pytest.mark.parametrize(
    "dtype", ["int64", "uint8", "float64", "bool", "Int64", "int64[pyarrow]", "category"]
)
def test_ids_from_pandas_are_plain_python_values(dtype):
    frame = pd.DataFrame({"id": pd.Series([0, 1], dtype=dtype), "created_at": [ago(9), NOW]})
    for table in (frame, frame.set_index("id")):
        ids = rank(table, now=NOW).ids
        assert ids == [1, 0]
        assert {type(id) for id in ids} <= {int, float, bool}


def test_uuids_that_polars_reads_as_bytes():
    id = uuid.UUID(int=1 << 100)
    frame = pl.DataFrame({"id": [id.bytes], "created_at": [NOW]})
    assert rank(frame).to_dict()["id"] == [id.hex]
    for drawers in (frame, frame.to_dicts()):
        with refused("id", 0, match="UUID.bytes="):
            DrawerIndex().add(drawers)


def test_short_text_that_was_cast_to_views():
    views = pa.array(["news", None]).cast(pa.string_view())
    for domain in (views, pa.DictionaryArray.from_arrays([0, 1], views)):
        table = pa.table({"id": domain, "created_at": [ago(3)] * 2, "domain": domain})
        best = rank(table, now=NOW, decay=BY_DOMAIN)
        assert (best.ids, best.scores[1]) == ([None, "news"], 0.5)


def test_indices_are_positions_and_not_pandas_labels():
    frame = pd.DataFrame({"created_at": [ago(9), NOW]}, index=[1, 0])
    best = rank(frame, now=NOW, relevance=pd.Series([1, 1], index=frame.index))
    assert (best.indices.tolist(), best.ids) == ([1, 0], None)


def test_schema_gives_the_unit_and_the_zone():
    rows = [{"created_at": 0, "expires_at": 86_400_000 * 90}]
    assert score(rows, now="1970-04-01", schema=Schema(unit="ms")).tolist() == [0.5]
    rows = [{"created_at": "2026-03-03 09:00", "expires_at": datetime(2026, 6, 1, 9)}] * 2
    for now in (NOW, "2026-06-01 09:00"):
        assert score(rows, now=now, schema=Schema(tz="Asia/Tokyo")).tolist() == [0.5] * 2


def test_each_time_column_finds_its_own_unit():
    rows = [{"created_at": ago(90).timestamp(), "expires_at": NOW.timestamp() * 1000}]
    assert score(rows, now=NOW).tolist() == [0.5]


@pytest.mark.parametrize("field", ["id", "importance", "pinned", "expires_at"])
def test_columns_must_have_one_length(field):
    rows = sample_rows(5)
    with refused(field):
        rank(columns_of(rows) | {field: columns_of(rows[:4])[field]})


@pytest.mark.parametrize(
    "drawers",
    [None, 5, "drawers.csv", [1, 2], [(NOW, 1)], np.ones((2, 2)), {"created_at": "2026-01-01"}],
    ids=str,
)
def test_what_is_no_table_is_refused(drawers):
    with pytest.raises(InputError):
        rank(drawers)


def test_real_histories_rank_the_same_through_every_reader(outside_data):
    path = outside_data / "git_drawers.csv.gz"
    with gzip.open(path, "rt", newline="") as file:
        text = list(csv.DictReader(file))
    clean = [
        row | {"importance": float(row["importance"]), "access_count": int(row["access_count"])}
        for row in with_times(text, datetime.fromisoformat)
    ]
    clean = [{name: None if cell == "" else cell for name, cell in row.items()} for row in clean]
    tables = [pd.read_csv(path), pl.read_csv(path), pl.read_csv(path, try_parse_dates=True)]
    tables.append(pyarrow.csv.read_csv(path))
    per_domain = DecayConfig(domain_half_lives={"polars": 20}, age_from="last_accessed_at")
    for decay in (DecayConfig(), per_domain):
        best = rank(text, 10**6, now=NOW, decay=decay)
        assert_ranked_as(best, oracle.explain(clean, NOW, decay), 10**6)
        for table in tables:
            assert list(rank(table, 3000, now=NOW, decay=decay)) == best[:3000]
