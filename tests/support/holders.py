"""Rows of any kind, in each form that a bulk call takes."""

import csv
import io

import pandas as pd
import polars as pl
import pyarrow as pa

from support.tables import columns_of


def _as_csv(rows):
    text = (
        pd.DataFrame(rows)
        .rename(columns=lambda name: name.replace("_", " ").title())
        .to_csv(index=False)
    )
    return csv.DictReader(io.StringIO("\ufeff" + text))


HOLDERS = {
    "rows": list,
    "columns": columns_of,
    "pandas": pd.DataFrame,
    "Polars": pl.DataFrame,
    "Arrow": pa.Table.from_pylist,
    "stream": lambda rows: pa.Table.from_pylist(rows).to_reader(2),
    "CSV": _as_csv,
}


NESTED = {name: HOLDERS[name] for name in ("rows", "columns", "pandas", "Polars", "Arrow")}
NESTED["stream"] = lambda rows: [pa.Table.from_pylist(rows)] * 2
"""The forms that keep names, types and nested rows as they are. The stream has each row twice."""
