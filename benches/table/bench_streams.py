"""`rank` over a file that is never in memory whole."""

from collections import deque

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dwindle
from harness import data
from harness.data import MILLION, NOW, ROWS
from harness.labels import OURS, TENTH, count

READERS = {
    "pyarrow": lambda path: pq.ParquetFile(path, pre_buffer=False).iter_batches(),
    "DuckDB": lambda path: duckdb.read_parquet(str(path)),
    "Polars": pl.scan_parquet,
}
BATCHES = {
    "pyarrow": iter,
    "DuckDB": pa.RecordBatchReader.from_stream,
    "Polars": pl.LazyFrame.collect_batches,
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """A path, and the best scores in it."""
    path, best = tmp_path_factory.mktemp("stream") / "drawers.parquet", []
    with pq.ParquetWriter(path, pa.table(data.table(1)).schema) as writer:
        for part in range(10 * ROWS // MILLION):
            table = data.table(MILLION, seed=part)
            best += dwindle.rank(table, 100, now=NOW).scores.tolist()
            writer.write_table(pa.table(table))
    return path, sorted(best, reverse=True)[:100]


@pytest.mark.parametrize("reader", READERS)
def bench_stream(race, file, reader):
    """A Parquet file as a stream"""
    path, best = file
    field = {
        OURS: lambda: dwindle.rank(READERS[reader](path), 100, now=NOW),
        "only reading it": lambda: deque(BATCHES[reader](READERS[reader](path)), 0),
    }
    assert field[OURS]().scores.tolist() == best
    race(f"top 100 of a {count(10 * ROWS)}-row file, read by {reader}", field, weigh=True)


def bench_huge_k(race):
    """A stream whose every row is kept

    Batches have 1,000 rows, with ids.
    """

    def keeping_all(rows):
        table = pa.table(data.table(rows) | {"id": np.arange(rows)})
        return lambda: dwindle.rank(table.to_reader(1000), rows, now=NOW)

    field = {OURS: keeping_all(2 * MILLION), TENTH: keeping_all(2 * MILLION // 10)}
    race(f"all {count(2 * MILLION)} rows of a stream", field)
