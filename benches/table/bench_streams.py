"""`rank` over a file that is never in memory whole."""

from collections import deque

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dwindle
from harness import data
from harness.data import MILLION, NOW, ROWS
from harness.labels import OURS, count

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
