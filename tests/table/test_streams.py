"""A stream gives what its joined table would, one batch at a time."""

import io
import sys
import weakref

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dwindle import DrawerIndex, InputError, Schema, rank, score
from support import advised, assert_same_bits, each, refused
from support.index_model import filled, state_of
from support.layouts import Capsule
from support.tables import EVERY_FIELD, NOW, ago, assert_same_ranking, sample_rows

ROWS = sample_rows(6000)
OPTIONS = {"now": NOW, "decay": EVERY_FIELD, "relevance": "relevance"}


def as_parquet(table):
    pq.write_table(table, file := io.BytesIO(), row_group_size=700)
    return file


STREAMS = {
    "DuckDB": duckdb.from_arrow,
    "RecordBatchReader": lambda table: table.to_reader(1100),
    "capsule": lambda table: Capsule(table.to_reader(1100)),
    "LazyFrame": lambda table: pl.from_arrow(table).lazy(),
    "iter_batches": lambda table: pq.ParquetFile(as_parquet(table)).iter_batches(500),
    "read_csv": lambda table: pd.read_csv(
        io.StringIO(pl.from_arrow(table).write_csv()), chunksize=900
    ),
    "a list of tables": lambda table: [
        table[:0],
        table[:1],
        table[1:4000],
        table[:0],
        table[4000:],
    ],
    "mixed libraries": lambda table: iter(
        [table[:9].to_pandas(), pl.from_arrow(table[9:99]), table[99:]]
    ),
}


@each("stream", STREAMS)
@pytest.mark.parametrize(
    "more",
    [{}, {"k": 5000}, {"per": "domain"}, {"per": ("id", "pinned"), "min_score": 0.5}],
    ids=str,
)
def test_a_stream_ranks_as_its_table(stream, more):
    table, options = pa.Table.from_pylist(ROWS), OPTIONS | {"explain": True} | more
    assert_same_ranking(rank(stream(table), **options), rank(ROWS, **options))


@each("stream", STREAMS)
def test_score_and_add_take_streams(stream):
    table = pa.Table.from_pylist(ROWS)
    assert_same_bits(score(stream(table), **OPTIONS), score(ROWS, **OPTIONS))
    assert state_of(filled(stream(table))) == state_of(filled(ROWS))


@each("stream", STREAMS)
def test_rows_count_from_the_start(stream):
    rows = [
        row | {"importance": None} if place in (4321, 5000) else row
        for place, row in enumerate(ROWS)
    ]
    table, index = pa.Table.from_pylist(rows), DrawerIndex()
    for call in (rank, score, index.add):
        with refused("importance", 4321):
            call(stream(table))
    assert len(index) == 0
    assert rank(stream(table), schema=Schema(missing="skip")).skipped == 2


def test_a_repeated_id_in_a_later_batch_stores_nothing():
    table, index = pa.Table.from_pylist(ROWS), DrawerIndex()
    with refused("id", 100):
        index.add([table[:100], table[50:60]])
    assert len(index) == 0


def test_batches_may_differ_in_their_unit_of_unix_time():
    seconds = int(ago(90).timestamp())
    batches = [pa.table({"created_at": [seconds * 1000**power] * 9}) for power in (1, 0, 3, 2)]
    assert score(batches, now=NOW).tolist() == [0.5] * 36


def test_an_empty_stream_ranks_nothing():
    assert len(rank(pa.Table.from_pylist(ROWS)[:0].to_reader(), per="domain")) == 0
    assert score(duckdb.sql("select now() as created_at where false")).shape == (0,)


def test_a_series_of_dicts_is_still_rows():
    rows = [{"id": 1, "created_at": ago(9)}, {"id": 2, "created_at": ago(1)}]
    for series in (pd.Series(rows), pl.Series(rows)):
        assert rank(series, now=NOW).ids == [2, 1]


@pytest.mark.parametrize(
    "more",
    [
        {"relevance": [1.0]},
        {"distance": [1.0], "metric": "l2"},
        {"where": [True]},
        {"latest_per": "id"},
    ],
    ids=str,
)
def test_what_a_stream_cannot_do(more):
    with refused(next(iter(more))):
        rank([pa.Table.from_pylist(ROWS[:1])], **more)


def under_a_root(hold, *payloads):
    """A batch for each payload."""
    return [hold([{"payload": {"created_at": ago(90)} | payload}]) for payload in payloads]


NESTED = {"dicts": pd.DataFrame, "Arrow": pa.Table.from_pylist, "Polars": pl.DataFrame}


@each("hold", NESTED)
def test_a_field_under_the_root_may_come_and_go_between_batches(hold):
    batches = under_a_root(hold, {}, {"expires_at": ago(1)}, {}, {"pinned": True}, {})
    options = {"now": NOW, "schema": Schema(root="payload")}
    assert_same_bits(score(batches, **options), np.float32([0.5, np.nan, 0.5, 1, 0.5]))
    assert rank(batches, **options).indices.tolist() == [3, 0, 2, 4]


@each("hold", NESTED)
@pytest.mark.parametrize(
    ("field", "payloads"),
    [
        ("importance", [{}, {"importance": 0.5}]),
        ("importance", [{"importance": 0.5}, {}]),
        ("id", [{}, {"id": 7}]),
    ],
)
def test_unless_that_would_change_what_became_of_other_rows(hold, field, payloads):
    with refused(field, 1):
        rank(under_a_root(hold, *payloads), schema=Schema(root="payload"))


def test_an_id_that_comes_late_can_be_named_from_the_start():
    batches = under_a_root(pd.DataFrame, {}, {"id": 7})
    with refused("id", 1) as caught:
        rank(batches, schema=Schema(root="payload"))
    [named] = advised(caught)
    assert rank(batches, schema=Schema(root="payload", id=named.id)).ids == [None, 7]


@each("hold", NESTED)
@pytest.mark.parametrize(
    "payloads", [[{}, {"valid_to": NOW}], [{"expires_at": NOW}, {"expiresAt": NOW}]]
)
def test_a_look_alike_in_a_later_batch_is_refused(hold, payloads):
    with refused("expires_at"):
        rank(under_a_root(hold, *payloads), schema=Schema(root="payload"))


def test_a_batch_with_other_columns_is_refused():
    table = pa.Table.from_pylist(ROWS)
    with refused("drawers", 10, "expires_at"):
        rank([table[:10].drop_columns("expires_at"), table[10:]])


@pytest.mark.parametrize(
    "wrap",
    [
        iter,
        lambda batches: pa.RecordBatchReader.from_batches(
            pa.Table.from_pylist(ROWS).schema, batches
        ),
    ],
)
def test_a_stream_that_fails_passes_its_error_on(wrap):
    def failing():
        yield from pa.Table.from_pylist(ROWS).to_batches(1000)[:2]
        raise ConnectionResetError("the line went dead")

    index = DrawerIndex()
    for call in (rank, score, index.add):
        with pytest.raises(ConnectionResetError, match="dead"):
            call(wrap(failing()))
    assert len(index) == 0


def test_a_query_that_fails_is_no_input_error():
    query = "select now() as created_at, if(i < 2000000, 1, error('late')) as importance"
    query += " from range(3000000) t(i)"
    with pytest.raises(Exception, match="late") as caught:
        rank(duckdb.sql(query))
    assert not isinstance(caught.value, InputError)


def test_only_one_batch_is_alive():
    frame, alive = pd.DataFrame(ROWS[:50]), []

    def batch():
        assert all(reference() is None for reference in alive)
        alive.append(weakref.ref(copy := frame.copy()))
        return copy

    assert len(rank((batch() for _ in range(5)), 200, now=ago(100), explain=True)) == 200
    assert len(alive) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs signal timers")
@pytest.mark.parametrize(
    "source",
    [
        "itertools.repeat(batch)",
        "duckdb.sql('select now() as created_at from range(1000000000000)')",
    ],
)
def test_ctrl_c_stops_an_endless_stream(run_python, source):
    script = f"""
        import itertools, signal, duckdb, dwindle, pyarrow as pa
        batch = pa.record_batch({{"created_at": [1_700_000_000] * 1000}})
        dwindle.rank(batch)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            dwindle.rank({source})
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(script).stdout == "stopped\n"


@pytest.mark.parametrize(
    "more", [{"where": [True]}, {"where": "absent"}, {"relevance": "created_at"}], ids=str
)
def test_a_refusal_lets_go_of_the_query(more):
    connection = duckdb.connect()
    with pytest.raises(InputError) as caught:
        rank(connection.sql("select now() as created_at from range(5000000)"), **more)
    assert connection.sql("select 1").fetchall() == [(1,)], caught.value
