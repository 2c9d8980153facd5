"""How a name finds its column, whether it is a field's own or one that the caller gives."""

import csv
import io
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import Schema, Tilt, rank, score
from support import advised, each, refused
from support.holders import NESTED
from support.tables import EVERY_FIELD, NOW, OLD, ago, columns_of, sample_rows

SETTINGS = {"now": NOW, "decay": EVERY_FIELD, "relevance": "relevance", "blend": Tilt(0.8)}


def renamed(rows, rename):
    return [{rename(name): cell for name, cell in row.items()} for row in rows]


FORMS = {
    "rows": list,
    "pandas": pd.DataFrame,
    "polars": lambda rows: pl.from_arrow(pa.Table.from_pylist(rows)),
    "arrow": pa.Table.from_pylist,
}
FORMS["objects"] = lambda rows: [SimpleNamespace(**row) for row in rows]


@each("form", FORMS)
@each(
    "rename",
    {
        "upper": str.upper,
        "camel": lambda name: name[0] + name.title().replace("_", "")[1:],
        "spaces": lambda name: f" {name.title().replace('_', ' ')} ",
        "dashes": lambda name: name.replace("_", "-"),
        "byte-order mark": lambda name: f"\ufeff{name}",
    },
)
def test_columns_are_found_under_other_spellings(form, rename):
    rows = sample_rows(60)
    found = rank(form(renamed(rows, rename)), 60, **SETTINGS | {"relevance": rename("relevance")})
    assert list(found) == list(rank(rows, 60, **SETTINGS))


@each("form", FORMS)
def test_schema_names_the_columns(form):
    rows = sample_rows(60)
    schema = Schema(**{name: f"my {name}" for name in rows[0] if name != "relevance"})
    decoys = [row | {"importance": "decoy"} for row in renamed(rows, "my {}".format)]
    found = rank(form(decoys), 60, schema=schema, **SETTINGS | {"relevance": "my relevance"})
    assert list(found) == list(rank(rows, 60, **SETTINGS))


@each("form", FORMS)
def test_the_exact_name_wins_and_two_near_names_are_refused(form):
    row = {"createdAt": ago(180), "Created At": ago(180)}
    assert score(form([row | {"created_at": ago(90)}]), now=NOW).tolist() == [0.5]
    with refused("created_at", match=r"createdAt.*Created At|Created At.*createdAt"):
        rank(form([row]))


@each("form", FORMS)
def test_created_at_is_required_and_the_error_lists_the_columns(form):
    with refused("created_at", match=r"text.*when"):
        rank(form([{"text": "a", "when": NOW}]))


@pytest.mark.parametrize("field", ["id", "importance", "access_count", "pinned", "expires_at"])
def test_in_a_table_a_given_name_must_exist(field):
    with refused(field, match="absent"):
        rank({"created_at": [NOW]}, schema=Schema(**{field: "absent"}))


def test_a_column_that_occurs_twice_is_refused():
    for table in (
        pd.DataFrame([[NOW, ago(9)]], columns=["created_at"] * 2),
        pa.table([[NOW], [ago(9)]], names=["created_at"] * 2),
    ):
        with refused("created_at"):
            rank(table)


def test_a_key_may_first_appear_in_a_late_row():
    rows = [{"created_at": ago(90)}] * 500 + [{"created_at": ago(90), "Pinned": True, "id": "x"}]
    assert rank(rows, 1, now=NOW)[0] == (500, "x", 1)


def test_dotted_names_reach_into_rows():
    hits = [
        SimpleNamespace(id=1, score=0.5, payload={"meta": {"at": ago(90)}}),
        SimpleNamespace(id=2, score=0.5, payload={"meta": SimpleNamespace(at=NOW)}),
        SimpleNamespace(id=3, score=0.5, payload={}),
        SimpleNamespace(id=4, score=0.5, payload=None),
    ]
    schema = Schema(created_at="payload.meta.at", pinned="payload.pinned", missing="skip")
    best = rank(hits, now=NOW, relevance="score", blend=Tilt(1), schema=schema)
    assert (list(best), best.skipped) == ([(1, 2, 0.5), (0, 1, 0.25)], 2)


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_a_name_with_a_dot_may_be_a_plain_column(form):
    drawers = form([{"payload.at": ago(90)}])
    assert score(drawers, now=NOW, schema=Schema(created_at="payload.at")).tolist() == [0.5]


@pytest.mark.parametrize("form", [list, columns_of, pd.DataFrame])
def test_columns_that_are_not_needed_are_not_read(form):
    junk = dict.fromkeys(["last_accessed_at", "domain", "group", "relevance", 7], object())
    assert score(form([{"created_at": ago(90), **junk}]), now=NOW).tolist() == [0.5]


@each("form", FORMS)
@pytest.mark.parametrize("rename", [str.upper, " {} ".format, lambda name: name.replace("_", "")])
def test_a_given_name_is_matched_as_a_fields_is(form, rename):
    rows = [
        row
        | {"my_tenant": n % 3, "my_fact": n % 20, "is_ok": n % 7 > 0, "ttl_end": row["expires_at"]}
        for n, row in enumerate(sample_rows(60))
    ]
    options = SETTINGS | {"per": "my_tenant", "latest_per": "my_fact", "where": "is_ok"}
    options["schema"] = Schema(expires_at="ttl_end")
    expected = rank(rows, 5, **options).to_dict()
    assert rank(form(renamed(rows, rename)), 5, **options).to_dict() == expected


@pytest.mark.parametrize("read", [csv.DictReader, pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("header", ["ID,TENANT,CREATED_AT", "id, tenant, created_at"])
def test_each_tenant_of_a_file_has_its_own_set(read, header):
    file = io.StringIO(f"{header}\na,ann,2026-01-01\nb,ann,2026-02-01\nc,bob,2025-01-01\n")
    best = rank(read(file), 1, now=NOW, per="tenant")
    assert (best.ids, best.per) == (["b", "c"], ["ann", "bob"])


@each("form", FORMS)
def test_a_given_name_that_is_exact_wins_and_two_near_ones_are_refused(form):
    row = OLD | {"Sim": 0.25, "SIM": 0.5}
    assert score(form([row]), now=NOW, relevance="SIM", blend=Tilt(0)) == [0.5]
    with refused("relevance", match="'Sim', 'SIM'"):
        rank(form([row]), relevance="sim")


@pytest.mark.parametrize(
    "field", ["id", "last_accessed_at", "access_count", "pinned", "expires_at"]
)
def test_in_rows_a_given_name_that_none_has_is_null(field):
    schema = Schema(**{field: "absent"})
    assert rank([OLD], now=NOW, latest_per="fact", schema=schema).scores.tolist() == [0.5]


@pytest.mark.parametrize("given", ["tll_end", "ttl_ends", "tt_end", "tlt_end"])
def test_unless_a_row_has_a_near_miss_of_it(given):
    rows = [OLD, OLD | {"ttl_end": ago(1)}]
    with refused("expires_at", match="did you mean 'ttl_end'") as caught:
        rank(rows, schema=Schema(expires_at=given))
    assert rank(rows, now=NOW, schema=advised(caught)[0]).indices.tolist() == [0]
    with refused("latest_per", match="latest_per='ttl_end'"):
        rank(rows, latest_per=given)


@pytest.mark.parametrize(
    "schema", [Schema(root="paylaod"), Schema(expires_at="paylaod.expires_at")]
)
def test_a_slip_in_the_name_of_what_holds_the_fields(schema):
    rows = [OLD | {"payload": {"expires_at": ago(1)}}]
    with refused("root" if schema.root else "expires_at") as caught:
        rank(rows, now=NOW, schema=schema)
    [mended] = advised(caught)
    assert len(rank(rows, now=NOW, schema=mended)) == 0


@each("hold", NESTED)
@pytest.mark.parametrize("per", ["tenant", ("id", "tenant"), "payload.tenant"])
def test_per_must_always_name_something(hold, per):
    with refused("per", match="tenant"):
        rank(hold([OLD | {"payload": {"owner": "ann"}}]), per=per)


@pytest.mark.parametrize("argument", ["per", "latest_per"])
def test_a_name_of_sets_that_is_under_the_root(argument):
    hits, schema = [{"payload": OLD | {"tenant": "ann", "fact": None}}], Schema(root="payload")
    with refused(argument, match="did you mean 'payload.tenant'"):
        rank(hits, schema=schema, **{argument: "tenant"})
    assert rank(hits, schema=schema, **{argument: ("payload.tenant", "payload.fact")}).ids == [1]


@pytest.mark.parametrize("hold", [list, pd.DataFrame, pl.DataFrame])
def test_a_given_name_that_rows_spell_in_two_ways(hold):
    rows = [OLD | {"ttl_end": ago(-1), "tenant": 1}, OLD | {"ttlEnd": ago(1), "Tenant": 2}]
    for argument, given in [
        ("expires_at", {"schema": Schema(expires_at="ttl_end")}),
        ("per", {"per": "tenant"}),
        ("latest_per", {"latest_per": "tenant"}),
    ]:
        with refused(argument, match="give every row one spelling$"):
            rank(hold(rows), **given)
