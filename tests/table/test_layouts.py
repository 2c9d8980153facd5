"""However rows are laid out, they give the bits and the errors of a list of dicts."""

from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, Schema, Tilt, WeightedSum, rank, score
from support import THREADED_ROWS, assert_same_bits, each, refused
from support.layouts import HOLDERS, IN_UTC, check_layouts
from support.tables import EVERY_FIELD, NOW, ago, assert_same_ranking


@pytest.mark.parametrize("seed", range(60))
def test_any_arrow_layout_equals_the_rows(seed):
    check_layouts(np.random.default_rng(seed))


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(1)
    ages = rng.integers(0, 700 * 86_400, (3, THREADED_ROWS)).astype("m8[s]")
    created, accessed, expires = np.datetime64("2026-06-01", "us") - ages
    return {
        "importance": rng.random(THREADED_ROWS),
        "created_at": created,
        "last_accessed_at": np.where(
            rng.random(THREADED_ROWS) < 0.5, accessed, np.datetime64("NaT")
        ),
        "expires_at": expires + np.timedelta64(600, "D"),
        "access_count": rng.integers(0, 5, THREADED_ROWS),
        "domain": rng.choice(["news", "other", "láw"], THREADED_ROWS, p=[0.5, 0.4999, 0.0001]),
        "pinned": rng.random(THREADED_ROWS) < 1e-4,
        "relevance": rng.random(THREADED_ROWS),
    }


def structured(table):
    return np.rec.fromarrays(list(table.values()), names=list(table)).view(np.ndarray)


def with_times(table, convert):
    return {
        name: convert(column) if name.endswith("_at") else column for name, column in table.items()
    }


LARGE_FORMS = {
    "NumPy": dict,
    "Arrow": pa.table,
    "Polars": lambda table: pl.from_arrow(pa.table(table)),
    "categorical": lambda table: pl.from_arrow(pa.table(table)).cast({"domain": pl.Categorical}),
    "pandas": pd.DataFrame,
    "structured": structured,
    "reversed views": lambda table: {
        name: column[::-1].copy()[::-1] for name, column in table.items()
    },
    "float seconds": lambda table: with_times(
        table, lambda at: (at - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    ),
    "ISO text": lambda table: with_times(
        table, lambda at: pl.Series(at).dt.to_string("%FT%T%.6f+00:00")
    ),
}


@each("hold", LARGE_FORMS)
@pytest.mark.parametrize("blend", [None, Tilt(0.3), WeightedSum()])
@pytest.mark.parametrize("decay", [DecayConfig(), EVERY_FIELD], ids=["plain", "every field"])
def test_pruning_changes_no_winner(large, hold, blend, decay):
    options = {"now": NOW, "decay": decay, "schema": IN_UTC} | (
        {"relevance": "relevance", "blend": blend} if blend else {}
    )
    unpruned = rank(large, THREADED_ROWS // 2, **options)
    best = rank(hold(large), 50, **options)
    assert best.indices.tolist() == unpruned.indices[:50].tolist()
    assert_same_bits(best.scores, score(large, **options)[best.indices])


@pytest.mark.parametrize("hold", [dict, pa.table, structured])
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("importance", -0.5),
        ("created_at", np.datetime64("NaT")),
        ("created_at", np.datetime64("12026-01-01")),
        ("last_accessed_at", np.datetime64("12026-01-01")),
        ("expires_at", np.datetime64("-0026-01-01")),
        ("access_count", -1),
        ("relevance", np.inf),
    ],
)
def test_a_bad_value_is_found_in_a_row_that_cannot_win(large, hold, field, value):
    table, row = {name: column.copy() for name, column in large.items()}, 123_457
    table["importance"][row] = table["relevance"][row] = 0
    table[field][[row, row + 200_000]] = value
    with refused(field, row):
        rank(hold(table), now=NOW, decay=EVERY_FIELD, relevance="relevance", schema=IN_UTC)


def test_naive_times_in_a_zone_equal_the_instants_that_they_name(large):
    instants = (
        pd.Series(large["created_at"]).dt.tz_localize("UTC").dt.tz_convert("Australia/Lord_Howe")
    )
    walls = instants.dt.tz_localize(None)
    # The first of the two readings of a repeated half hour is the one that counts.
    named = walls.dt.tz_localize("Australia/Lord_Howe", ambiguous=np.ones(len(walls), bool))
    options = {
        "now": NOW,
        "decay": DecayConfig(floor=0),
        "schema": Schema(tz="Australia/Lord_Howe"),
    }
    assert_same_bits(
        score({"created_at": walls}, **options), score({"created_at": named}, **options)
    )
    assert_same_ranking(
        rank({"created_at": walls}, **options), rank({"created_at": named}, **options)
    )


def test_columns_that_arrow_lacks_are_read_cell_by_cell():
    frame = pl.DataFrame(
        {
            "id": pl.Series([(1, "a"), (2, "b")], dtype=pl.Object),
            "importance": pl.Series([Decimal("0.5"), 1], dtype=pl.Object),
            "access_count": pl.Series([2, 0], dtype=pl.Int128),
            "created_at": [ago(), ago(90)],
        }
    )
    best = rank(frame, now=NOW)
    assert (best.ids, best.scores.tolist()) == ([(1, "a"), (2, "b")], pytest.approx([0.6, 0.5]))


@pytest.mark.parametrize(
    "column",
    [pa.array([[1.0]]), pa.array([b"1"]), pa.array([timedelta(1)]), pa.array([{"a": 1}])],
    ids=lambda column: str(column.type),
)
@each("hold", HOLDERS)
def test_a_type_that_holds_no_field_is_refused(column, hold):
    with refused("importance", 0):
        rank(hold(pa.table({"created_at": [NOW], "importance": column})))


@each("hold", HOLDERS)
def test_a_dotted_name_reaches_into_a_struct(hold):
    inner = pa.array(
        [{"at": ago(1), "deep": {"w": 1.0}}, {"at": ago(90), "deep": {"w": 0.8}}, None]
    )
    table = pa.table({"payload": inner, "other": [1, 2, 3]}).slice(1)
    schema = Schema(created_at="payload.at", importance="payload.deep.w", missing="skip")
    np.testing.assert_allclose(score(hold(table), now=NOW, schema=schema), [0.4, np.nan], 1e-6)
    shadowed = table.append_column("payload.deep.w", pa.array([0.2, 0.2]))
    assert score(hold(shadowed), now=NOW, schema=schema)[0] == pytest.approx(0.1)


@each("hold", {name: hold for name, hold in HOLDERS.items() if name != "Polars"})
def test_a_null_struct_hides_a_run_end_encoded_child(hold):
    def runs(ends, values):
        return pa.RunEndEncodedArray.from_arrays(ends, values)

    payload = pa.StructArray.from_arrays(
        [runs([4], [True]), runs([2, 4], ["a", "b"]), runs([4], [7])],
        ["pinned", "id", "tenant"],
        mask=pa.array([True, False, True, False]),
    )
    table = pa.table({"created_at": [ago(90)] * 4, "payload": payload}).slice(1)
    best = rank(hold(table), now=NOW, per="payload.tenant", schema=Schema(root="payload"))
    assert (list(best), best.per) == ([(0, "a", 1), (2, "b", 1), (1, None, 0.5)], [7, 7, None])
