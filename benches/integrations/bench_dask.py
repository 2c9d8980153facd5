"""The Dask adapter on a local cluster, beside Dask's own expression with `nlargest`."""

from math import log

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait

from harness import data, memory
from harness.answers import same_winners
from harness.data import ROWS
from harness.labels import OURS, count
from harness.settings import THREADS

PARTITIONS, PARTITION_ROWS = 20, ROWS // 2
TOTAL = PARTITIONS * PARTITION_ROWS
NLARGEST, READING = "Dask nlargest", "reading alone"


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with (
        LocalCluster(n_workers=THREADS, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(_use_one_thread)
        yield client


def _use_one_thread():
    import dwindle

    dwindle.set_num_threads(1)


def partition(seed):
    return pd.DataFrame(data.table(PARTITION_ROWS, seed=seed), copy=False)


def write_partition(seed, folder):
    partition(seed).to_parquet(folder / f"{seed:02}.parquet", use_dictionary=["access_count"])


def contenders(frame):
    from dwindle.integrations.dask import rank

    def nlargest():
        now, half_life = data.ticks(np.empty(0, frame.dtypes["created_at"]))
        age = (now - frame["created_at"].astype("int64")).astype("float32")
        boost = (frame["access_count"].astype("float32") * data.BOOST).clip(upper=data.CAP)
        value = frame["importance"].astype("float32") * np.exp(age * (-log(2) / half_life)) + boost
        return frame.assign(value=value).nlargest(100, "value").compute()

    return {OURS: lambda: rank(frame, 100, now=data.NOW), NLARGEST: nlargest}


def agree(ours, theirs):
    both = pd.concat([ours, theirs])
    columns = {name: both[name].to_numpy() for name in ("importance", "created_at", "access_count")}
    same_winners("table", columns)(range(len(ours)), range(len(ours), len(both)))


def race_and_scale_up(race, where, field):
    case = race(f"Dask: top 100 of {count(TOTAL)} {where}", field, agree, unchecked=[READING])
    billion = {who: seconds * 1e9 / TOTAL for who, seconds in case["seconds"].items()}
    race.record(f"a billion rows {where}, extrapolated", billion)
    return case


def bench_dask_files(race, client, tmp_path):
    """Dask, from Parquet files

    Two worker processes of one thread each, and 20 partitions. Memory is the largest rise in one
    worker; decoding a file takes a few times its partition's size, so the bound is four. The time
    for a billion rows is scaled up in proportion, and was not measured.
    """
    client.gather(client.map(write_partition, range(PARTITIONS), folder=tmp_path))
    frame = dd.read_parquet(tmp_path)
    field = contenders(frame) | {READING: lambda: frame.map_partitions(_first_row).compute()}
    case = race_and_scale_up(race, "from files", field)
    for who, call in field.items():
        before = client.run(memory.reset_peak)
        call()
        case["bytes"][who] = max(
            peak - before[worker] for worker, peak in client.run(memory.peak).items()
        )


def _first_row(rows):
    return rows.head(1).copy()


def bench_dask_memory(race, client):
    """Dask, with reading set aside

    The same partitions, already in the workers' memory.
    """
    frame = dd.from_map(partition, range(PARTITIONS)).persist()
    wait(frame)
    race_and_scale_up(race, "in memory", contenders(frame))
