"""`rank` with `per=`: the best of each tenant."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import dwindle
from harness import data
from harness.answers import same_values
from harness.data import NOW, ROWS
from harness.labels import HAND_TUNED, OURS, count
from peers import with_duckdb, with_numba_tables

MANY = ROWS // 50
BATCH = 65_536
TENANTS = {
    f"{count(MANY)} integer": lambda rng: pl.Series(rng.integers(0, MANY, ROWS)),
    f"{count(MANY)} text": lambda rng: "tenant-" + pl.Series(rng.integers(0, MANY, ROWS)).cast(str),
    "1k": lambda rng: pl.Series(rng.integers(0, 1000, ROWS)),
    f"{count(MANY)} sorted": lambda rng: pl.Series(np.sort(rng.integers(0, MANY, ROWS))),
    "1k sorted": lambda rng: pl.Series(np.sort(rng.integers(0, 1000, ROWS))),
    "power-law": lambda rng: pl.Series(data.power_law(rng, ROWS, MANY)),
}
rank = partial(dwindle.rank, now=NOW)


def frame_of(kind):
    tenants = TENANTS[kind](np.random.default_rng(1))
    return pl.DataFrame(data.table(ROWS)).with_columns(tenant=tenants)


@pytest.mark.parametrize("kind", TENANTS)
def bench_per_tenant(race, kind):
    """The best of each tenant

    One peer is dwindle's own `score`, and then Polars' `top_k_by` in each group. DuckDB has the
    table in its own memory, and uses `max_by(id, score, 5)`. Numba needs tenants that are small
    whole numbers, and leaves each one's winners in no order.
    """
    frame = frame_of(kind)
    scores = dwindle.score(frame, now=NOW)

    def with_top_k_by(engine):
        scored = frame.select("tenant", score=dwindle.score(frame, now=NOW)).lazy().with_row_index()
        best = scored.group_by("tenant").agg(pl.col("index").top_k_by("score", 5))
        return best.collect(engine=engine)["index"]

    def agree(ours, theirs):
        rows = theirs if isinstance(theirs, np.ndarray) else pl.Series(theirs).explode().to_numpy()
        same_values(np.sort(ours.scores), np.sort(scores[rows]))

    plain = "dwindle, plain top 100"
    field = {
        OURS: partial(rank, frame, 5, per="tenant"),
        plain: partial(rank, frame, 100),
        "score, then Polars": [partial(with_top_k_by, way) for way in ("in-memory", "streaming")],
        "DuckDB": with_duckdb.top_per_tenant(frame, 5),
    }
    if frame["tenant"].dtype.is_integer():
        field[HAND_TUNED] = with_numba_tables.top_per_tenant(frame, 5)
    name = f"top 5 for each of {kind} tenants, {count(ROWS)} rows"
    race(name, field, agree, unchecked=[plain], weigh=True)


@pytest.mark.parametrize("kind", [f"{count(MANY)} integer", f"{count(MANY)} sorted"])
def bench_most_rows_win(race, kind):
    """The best of each tenant, when most rows win"""
    frame = frame_of(kind)
    scores = dwindle.score(frame, now=NOW)

    def agree(ours, theirs):
        same_values(np.sort(ours.scores), np.sort(scores[pl.Series(theirs).explode().to_numpy()]))

    field = {OURS: partial(rank, frame, 50, per="tenant")}
    field["DuckDB"] = with_duckdb.top_per_tenant(frame, 50)
    race(f"top 50 for each of {kind} tenants, {count(ROWS)} rows", field, agree)


@pytest.mark.parametrize("k", [5, 20])
def bench_per_tenant_stream(race, k):
    """The best of each tenant, from a stream

    Batches have 65,536 rows, with ids. The table itself takes 40 bytes for each row.
    """
    frame = frame_of(f"{count(MANY)} integer").with_columns(id=np.arange(ROWS))
    field = {
        OURS: lambda: rank(frame.iter_slices(BATCH), k, per="tenant"),
        "dwindle, the table": partial(rank, frame, k, per="tenant"),
    }

    def agree(ours, theirs):
        assert ours.ids == theirs.ids

    race(f"top {k} for each of {count(MANY)} tenants, as a stream", field, agree, weigh=True)
