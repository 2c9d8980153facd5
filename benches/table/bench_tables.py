"""`rank` over large tables."""

import pandas as pd
import polars as pl
import pytest

import contenders
import data
from answers import same_winners
from data import ROWS
from labels import count, is_ours


@pytest.mark.parametrize("unit", [pytest.param("us", marks=pytest.mark.headline), "ns"])
def bench_table(race, unit):
    """Tables with timestamps

    Importance is float64 and access counts are int64. The first column ranks a dict of arrays.
    The target is judged on the slowest of the three containers.
    """
    table = data.table(ROWS, unit)
    field = contenders.top("table", table, 100, ["Numba", "Polars", "DuckDB"])
    field["dwindle, pandas"] = contenders.our_top("table", pd.DataFrame(table, copy=False), 100)
    field["dwindle, Polars"] = contenders.our_top("table", pl.DataFrame(table), 100)
    name = f"top 100 of a {count(ROWS)}-row table, datetime64[{unit}]"
    case = race(name, field, same_winners("table", table), weigh=True)
    ours = list(filter(is_ours, field))
    case.faster("NumPy", 10, max(ours, key=case["seconds"].get))
    case.target("extra memory", max(map(case["bytes"].get, ours)) / 1e6, at_most=16, unit=" MB")
