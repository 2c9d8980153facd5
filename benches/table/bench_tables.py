"""`rank` over large tables, in the forms that people hold them."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dwindle
from harness import contenders, data
from harness.answers import same_values, same_winners
from harness.data import NOW, ROWS
from harness.labels import HAND_TUNED, LIMIT, OURS, count
from peers import with_numba_tables, with_polars

CLEAN = "dwindle, clean columns"
HOLDERS = {"Polars": pl.from_arrow, "Arrow": lambda table: table, "pandas": pa.Table.to_pandas}
EVERY_FIELD = dwindle.DecayConfig(
    domain_half_lives=data.DOMAIN_HALF_LIVES, age_from="last_accessed_at"
)
top = partial(dwindle.rank, k=100, now=NOW)


@pytest.mark.parametrize(
    "holder", [pytest.param("Polars", marks=pytest.mark.headline), "Arrow", "pandas"]
)
def bench_every_field(race, holder):
    """Tables with every field

    Nulls in the optional fields, a text domain with its own half-lives, 15% expiring, a few pinned,
    and age from the last access. pandas has its default dtypes, so `pinned` holds Python objects.
    Polars always starts from its own frame. Numba and the bare pass read the buffers that dwindle
    does. Hand-tuned Numba reads little but `importance`, where dwindle checks every value.
    """
    table = data.every_field(ROWS)
    decay = EVERY_FIELD
    scores = dwindle.score(table, now=NOW, decay=decay)

    def agree(ours, theirs):
        same_values(ours.scores, scores[np.asarray(theirs)])
        assert len(set(ours.ids) & set(theirs)) >= 98  # float32 may swap the last places

    held = HOLDERS[holder](table)
    field = {
        OURS: partial(top, held, decay=decay),
        "Polars": with_polars.top_of_every_field(pl.from_arrow(table), 100),
        "Numba": with_numba_tables.top_of_every_field(held, 100, pruned=False),
        HAND_TUNED: with_numba_tables.top_of_every_field(held, 100, pruned=True),
        LIMIT: with_numba_tables.bare_read(held),
    }
    race(f"top 100 of {count(ROWS)} rows with every field, in {holder}", field, agree, weigh=True)


@pytest.mark.parametrize("unit", [pytest.param("us", marks=pytest.mark.headline), "ns"])
def bench_table(race, unit):
    """Clean columns

    Importance is float64 and access counts are int64. The first column ranks a dict of arrays.
    """
    table = data.table(ROWS, unit)
    field = contenders.top("table", table, 100, ["Numba", "Polars", "DuckDB"])
    field["dwindle, pandas"] = contenders.our_top("table", pd.DataFrame(table, copy=False), 100)
    field["dwindle, Polars"] = contenders.our_top("table", pl.DataFrame(table), 100)
    name = f"top 100 of a {count(ROWS)}-row table, datetime64[{unit}]"
    race(name, field, same_winners("table", table), weigh=True)


@pytest.mark.parametrize("holder", ["Arrow", "Polars"])
def bench_iso_text(race, holder):
    """Times as ISO text with an offset

    pyarrow only casts that one column, and ranks nothing.
    """
    table = data.table(ROWS)
    local = pl.Series(table["created_at"]).dt.replace_time_zone("UTC").dt.convert_time_zone("CET")
    text = local.dt.to_string("%Y-%m-%dT%H:%M:%S%.6f%:z").to_arrow()
    held = HOLDERS[holder](pa.table(table | {"created_at": text}))
    field = {
        OURS: partial(top, held),
        "pyarrow's cast": partial(text.cast, pa.timestamp("us", "UTC")),
    }
    assert top(held).indices.tolist() == top(table).indices.tolist()
    race(f"top 100 of {count(ROWS)} rows with ISO text, in {holder}", field, weigh=True)


def float_seconds(table):
    return table | {"created_at": table["created_at"].view(np.int64) / 1e6}, {}


def naive_times(table):
    return table, {"schema": dwindle.Schema(tz="America/New_York")}


def structured_array(table):
    return np.rec.fromarrays(list(table.values()), names=list(table)).view(np.ndarray), {}


def numpy_text_domain(table):
    domains = np.random.default_rng(1).choice(data.DOMAINS, ROWS)
    decay = dwindle.DecayConfig(domain_half_lives=data.DOMAIN_HALF_LIVES)
    return table | {"domain": domains}, {"decay": decay}


def relevance_tilted(table):
    return table, {"relevance": np.random.default_rng(1).random(ROWS, np.float32)}


def relevance_summed(table):
    return table, relevance_tilted(table)[1] | {"blend": dwindle.WeightedSum()}


FORMS = [
    float_seconds,
    naive_times,
    structured_array,
    numpy_text_domain,
    relevance_tilted,
    relevance_summed,
]


@pytest.mark.parametrize("form", FORMS)
def bench_other_forms(race, form):
    """Other forms of a table, beside clean columns"""
    clean = data.table(ROWS)
    table, options = form(clean)
    best = top(table, **options)
    assert (
        best.scores.tolist() == np.sort(dwindle.score(table, now=NOW, **options))[:-101:-1].tolist()
    )
    field = {OURS: partial(top, table, **options), CLEAN: partial(top, clean)}
    race(f"top 100 of {count(ROWS)}, {form.__name__.replace('_', ' ')}", field, weigh=True)


@pytest.mark.parametrize("kind", ["clean", "every field"])
def bench_score(race, kind):
    """Every row's score, beside the top 100"""
    table, decay = pl.DataFrame(data.table(ROWS)), dwindle.DecayConfig()
    if kind == "every field":
        table, decay = pl.from_arrow(data.every_field(ROWS)), EVERY_FIELD
    field = {OURS: partial(dwindle.score, table, now=NOW, decay=decay)}
    field["dwindle, top 100"] = partial(top, table, decay=decay)
    race(f"score of {count(ROWS)} rows, {kind}", field)


def bench_to_dict(race):
    """A large ranking as lists"""
    rows = 4 * data.MILLION
    best = top(data.table(rows) | {"id": np.arange(rows)}, k=rows)
    columns = [best.indices, np.array(best.ids), best.scores]
    field = {OURS: best.to_dict, "tolist": lambda: [column.tolist() for column in columns]}
    race(f"to_dict of {count(rows)} hits", field)
