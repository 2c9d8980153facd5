"""The Dask adapter against one machine's `rank`, in this process and on a local cluster."""

import os
import signal
from datetime import UTC, datetime
from itertools import pairwise

import dask
import dask.dataframe as dd
import dwindle
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from dwindle import DecayConfig, InputError, Schema, Tilt, WeightedSum
from dwindle.integrations.dask import rank
from support import refused

NOW = datetime(2026, 6, 1, tzinfo=UTC)
ROWS = 600


def make_table(rows=ROWS):
    """Few distinct values, so that most rows tie with rows of other partitions."""
    rng = np.random.default_rng(7)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "importance": rng.choice([0.0, 0.5, 1.0], rows),
            "created_at": NOW - pd.to_timedelta(rng.choice([-2, 0, 30, 4000], rows), "D"),
            "access_count": rng.choice([0, 9], rows),
            "domain": pd.Categorical(rng.choice(["chat", "code"], rows)),
            "similarity": rng.choice([-0.5, 0.0, 0.9], rows),
            "mine": rng.random(rows) < 0.3,
        }
    )


def split(table, cuts=(0, 0, 3, 250, 250, 599)):
    """Uneven partitions, of which the first and another are empty."""
    parts = [table.iloc[start:stop] for start, stop in pairwise([*cuts, len(table)])]
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(list(map(dask.delayed, parts)), meta=table[:0], verify_meta=False)


def on_one_machine(table, k, now=NOW, **options):
    best = dwindle.rank(table, k, now=now, **options)
    return table.iloc[best.indices].assign(dwindle_score=best.scores)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("k", [0, 1, 70, 10**12])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"relevance": "similarity", "blend": Tilt(1)},
        {"distance": "similarity", "metric": "cosine", "blend": WeightedSum()},
        {"where": "mine", "min_score": 0.4},
        {"decay": DecayConfig(domain_half_lives={"chat": 3})},
    ],
)
def test_equals_one_machine_ties_included(k, options):
    table = make_table()
    assert_same(rank(split(table), k, now=NOW, **options), on_one_machine(table, k, **options))


def test_full_ties_come_in_the_order_of_the_frame():
    table = pd.DataFrame({"created_at": ["2026-03-03"] * ROWS})
    best = rank(split(table), 300, now=NOW)
    assert best.index.tolist() == list(range(300))
    assert set(best.dwindle_score) == {0.5}


def test_takes_series_made_from_the_frame():
    table = make_table()
    frame = split(table)
    found = rank(frame, 40, now=NOW, relevance=frame.similarity * 2, where=frame.domain == "code")
    options = {"relevance": table.similarity * 2, "where": table.domain == "code"}
    assert_same(found, on_one_machine(table, 40, **options))
    assert list(frame.columns) == list(table.columns)


@pytest.mark.parametrize("index", ["created_at", "id", "mine"])
def test_a_named_index_is_a_column_and_is_kept(index):
    table = make_table().set_index(index)
    assert_same(rank(split(table), 50, now=NOW), on_one_machine(table, 50))


def test_a_frame_with_no_rows_gives_its_columns():
    table = make_table()[:0]
    assert_same(rank(split(table, [0, 0]), now=NOW), on_one_machine(table, 10))


def test_reads_now_once():
    moments = iter([NOW])
    table = make_table()
    assert_same(rank(split(table), now=lambda: next(moments)), on_one_machine(table, 10))


def test_reads_the_clock_if_now_is_left_out():
    table = pd.DataFrame({"created_at": [datetime.now(UTC) - pd.Timedelta(days=90)] * ROWS})
    best = rank(split(table), ROWS)
    assert best.dwindle_score.unique().tolist() == [pytest.approx(0.5, abs=1e-4)]


def test_unix_times_may_mix_units():
    table = pd.DataFrame({"created_at": np.arange(ROWS) + 1_770_000_000})
    table.loc[[1, 598], "created_at"] *= 1000
    assert rank(split(table), ROWS, now=NOW).index.tolist() == list(range(ROWS))[::-1]


@pytest.mark.parametrize("bad", [7.0, np.nan])
def test_an_error_names_the_first_bad_row_of_the_whole_frame(bad):
    table = make_table()
    table.loc[[300, 599], "importance"] = bad
    with pytest.raises(InputError) as expected:
        dwindle.rank(table, now=NOW)
    with pytest.raises(InputError) as found:
        rank(split(table), now=NOW)
    assert found.value.row == 300
    assert str(found.value) == str(expected.value)


def test_skips_what_rank_skips():
    table = make_table()
    table.loc[:260, "created_at"] = pd.NaT
    schema = Schema(missing="skip")
    found = rank(split(table), ROWS, now=NOW, schema=schema)
    assert len(found) == ROWS - 261
    assert_same(found, on_one_machine(table, ROWS, schema=schema))


@pytest.mark.parametrize("index", ["id", "created_at"])
def test_times_with_no_zone_are_refused(index):
    table = pd.DataFrame({"id": range(ROWS), "created_at": "2026-03-03"})
    table.loc[300, "created_at"] += " 00:00"
    with refused("created_at", 300, match="tz="):
        rank(split(table.set_index(index)), now=NOW)
    with refused("now", match="tz="):
        rank(split(table.set_index(index)), now="2026-06-01 00:00")


def test_a_look_alike_in_one_partition_is_refused():
    table = make_table().assign(valid_to=None)
    assert_same(rank(split(table), now=NOW), on_one_machine(table, 10))
    table.loc[599, "valid_to"] = "2026-05-01"
    with refused("expires_at", match="valid_to"):
        rank(split(table), now=NOW)
    assert len(rank(split(table), ROWS, now=NOW, schema=Schema(expires_at="valid_to"))) == ROWS - 1


def test_keys_that_are_integers_in_one_partition_and_text_in_another_are_refused():
    table = make_table().assign(tenant=pd.Series([7] * 250 + ["7"] * 350, dtype=object))
    with refused("per", 250):
        rank(split(table), now=NOW, per="tenant")


def test_a_distance_needs_a_metric():
    with refused("metric"):
        rank(split(make_table()), distance="similarity")


def test_the_zone_applies_to_now_and_to_every_partition():
    table = pd.DataFrame({"created_at": ["2026-03-03 09:00"] * ROWS})
    best = rank(split(table), now="2026-06-01 09:00", schema=Schema(tz="Asia/Tokyo"))
    assert set(best.dwindle_score) == {0.5}


@pytest.mark.parametrize(
    "options",
    [
        {"k": -1},
        {"now": "soon"},
        {"decay": 30},
        {"schema": {}},
        {"relevance": "absent"},
        {"where": np.ones(ROWS, bool)},
    ],
)
def test_a_bad_argument_is_refused_before_anything_is_read(options):
    def unreadable(_):
        raise AssertionError("a partition was read")

    frame = dd.from_map(unreadable, [0], meta=make_table()[:0])
    with pytest.raises(InputError) as caught:
        rank(frame, **options)
    assert [caught.value.argument] == list(options)


def test_refuses_a_pandas_frame():
    with pytest.raises(InputError, match=r"use dwindle\.rank"):
        rank(make_table())


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    # The scheduler serves a health page even with no dashboard; keep that on loopback too.
    pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**settings, dashboard_address=None, scheduler_kwargs=pages) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawers")
    dd.from_pandas(make_table(24_000), npartitions=12).to_parquet(folder)
    return folder, on_one_machine(dd.read_parquet(folder).compute(), 3000)


def test_two_worker_processes_over_parquet(client, parquet):
    folder, expected = parquet
    with dask.config.set(scheduler=client):
        assert_same(rank(dd.read_parquet(folder), 3000, now=NOW), expected)
    assert expected.dwindle_score.duplicated().sum() > 2900


def test_survives_a_worker_killed_mid_run(client, parquet, tmp_path):
    folder, expected = parquet
    workers = set(client.run(os.getpid).values())
    victim = tmp_path / "victim"

    def die_once(partition):
        if 12_000 in partition.index and os.getpid() in workers and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return partition

    frame = dd.read_parquet(folder)
    with dask.config.set(scheduler=client):
        found = rank(frame.map_partitions(die_once, meta=frame._meta), 3000, now=NOW)
    assert_same(found, expected)
    assert int(victim.read_text()) in workers - set(client.run(os.getpid).values())


@pytest.mark.parametrize("per", ["domain", ("domain", "access_count")])
def test_the_best_of_each_value(per):
    table, options = (
        make_table(),
        {"per": per, "where": "mine", "distance": "similarity", "metric": "cosine"},
    )
    assert_same(rank(split(table), 3, now=NOW, **options), on_one_machine(table, 3, **options))
