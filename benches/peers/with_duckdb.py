"""DuckDB: a query over a table that is already in its own memory."""

from math import log

import duckdb
import pyarrow as pa

from harness import data
from harness.data import CAP, HALF_LIFE
from harness.settings import THREADS


def real(number):
    return f"({number:e})::FLOAT"


RATE = -log(2) / HALF_LIFE
FACTORS = {
    "exponential": f"exp(age * {real(RATE)})",
    "hyperbolic": f"{real(HALF_LIFE)} / ({real(HALF_LIFE)} + age)",
    "gaussian": f"exp(age * age * {real(RATE / HALF_LIFE)})",
    "linear": f"greatest(0, 1 - age * {real(0.5 / HALF_LIFE)})",
    "power": f"pow(1 + {real(data.POWER_RATE)} * age, {-data.EXPONENT})",
}


def value(job, columns):
    if job == "discount":
        return "amount / (1 + rate * delay)"
    if job == "confidence":
        bases = ", ".join(real(score / 3) for score in data.SOURCE_SCORES)
        return f"""[{bases}][source + 1] * log2(confirmations + 2) * {FACTORS["exponential"]}
            * least(greatest(contributors, 1), 3) * (1 + has_ref::FLOAT * {data.REF_BOOST - 1})"""
    if job == "table":
        now, half_life = data.ticks(columns["created_at"])
        return f"""importance * exp(({now} - created_at) * {-log(2) / half_life:e})
            + least(access_count * {data.BOOST:e}, {CAP:e})"""
    return f"base * {FACTORS[job]} + least(boost, {real(CAP)})"


def fill(job, columns):
    score = value(job, columns)
    if job != "discount":
        score = f"least(greatest({score}, {real(data.FLOOR if job in FACTORS else 0)}), 1)"
    return _over_table(f"SELECT ({score})::FLOAT FROM drawers", columns)


def top(job, columns, k):
    """`max_by` was no faster."""
    query = f"SELECT rowid FROM drawers ORDER BY {value(job, columns)} DESC LIMIT {k}"
    return _over_table(query, columns)


def top_per_tenant(frame, k):
    score = value("table", {"created_at": frame["created_at"].to_numpy()})
    table = frame.with_columns(frame["created_at"].to_physical()).with_row_index("id").to_arrow()
    database = duckdb.connect(config={"threads": THREADS})
    database.from_arrow(table).create("drawers")
    query = f"SELECT max_by(id, {score}, {k}) FROM drawers GROUP BY tenant"
    return lambda: database.sql(query).to_arrow_table().column(0)


def _over_table(query, columns):
    plain = {name: c.view("i8") if c.dtype.kind == "M" else c for name, c in columns.items()}
    database = duckdb.connect(config={"threads": THREADS})
    database.from_arrow(pa.table(plain)).create("drawers")
    database.execute(f"PREPARE job AS {query}")

    def prepared():
        [column] = database.execute("EXECUTE job").fetchnumpy().values()
        return column

    # Preparing saves a fixed cost, and answering in Arrow saves a copy of each row.
    if "LIMIT" in query or len(next(iter(columns.values()))) < 10**5:
        return prepared
    return lambda: database.sql(query).to_arrow_table().column(0)
