"""Nulls, text and malformed cells in tables, and files as people save them."""

import csv
import io
import math
from datetime import datetime, timedelta, timezone
from email.utils import format_datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from dwindle import InputError, Schema, rank, score
from support import each, refused
from support.tables import EVERY_FIELD, NOW, ago, columns_of, sample_rows

SETTINGS = {"now": NOW, "decay": EVERY_FIELD}
SKIP = Schema(missing="skip")
ROW = {"id": "a", "importance": 0.5, "created_at": ago(40), "relevance": 1.0, "distance": 0.0}
ROW["last_accessed_at"] = None
OPTIONAL = ["last_accessed_at", "access_count", "domain", "pinned", "expires_at"]
NULLS = [None, math.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), "", " \t"]
NULLS += [np.ma.masked]
forms = each(
    "form",
    {"rows": list, "columns": columns_of, "pandas": lambda rows: pd.DataFrame(rows, dtype=object)},
)


def settings_for(field):
    scores = {"relevance": {"relevance": field}, "distance": {"distance": field, "metric": "l2"}}
    return SETTINGS | scores.get(field, {})


@forms
@pytest.mark.parametrize("field", OPTIONAL)
def test_a_null_in_an_optional_field_means_what_an_absent_column_does(form, field):
    rows = [ROW | {field: null} for null in NULLS]
    assert score(form(rows), **SETTINGS).tolist() == [0.25] * len(NULLS)


@each(
    "column",
    {
        "float64": np.full(2, np.nan),
        "float32": np.full(2, np.nan, np.float32),
        "datetime64": np.full(2, "NaT", "M8[s]"),
        "text": np.array(["", " "]),
        "masked": np.ma.masked_all(2, int),
        "pandas boolean": pd.array([None, None], "boolean"),
        "pandas categorical": pd.Categorical([None, None]),
        "polars": pl.Series([None, None]),
        "polars text": pl.Series([None, ""]),
        "arrow": pa.nulls(2),
        "arrow integers": pa.nulls(2, pa.int64()),
    },
)
def test_a_wholly_null_column_may_have_any_dtype(column):
    for field in OPTIONAL:
        assert score(columns_of([ROW] * 2) | {field: column}, **SETTINGS).tolist() == [0.25] * 2


@forms
@pytest.mark.parametrize("field", ["importance", "created_at", "relevance", "distance"])
def test_a_null_in_a_required_field_is_refused_or_skipped(form, field):
    settings = settings_for(field)
    for null in NULLS:
        drawers = form([ROW, ROW | {field: null}, ROW])
        with refused(field, 1, match="skip"):
            rank(drawers, **settings)
        best = rank(drawers, schema=SKIP, **settings)
        assert (best.indices.tolist(), best.skipped) == ([0, 2], 1)
        assert np.isnan(score(drawers, schema=SKIP, **settings)).tolist() == [False, True, False]


def test_a_key_that_a_row_lacks_is_a_null():
    with refused("importance", 0):
        rank([{"id": 1, "created_at": NOW}, ROW])


def test_created_at_is_required_even_where_age_counts_from_the_last_access():
    with refused("created_at", 0):
        rank([ROW | {"created_at": None, "last_accessed_at": NOW}], **SETTINGS)


def test_a_row_with_two_nulls_is_skipped_once():
    best = rank([ROW | {"importance": None, "created_at": None}, ROW], k=0, schema=SKIP)
    assert best.skipped == 1


MALFORMED = {
    "importance": [-0.01, 1.01, math.inf, "high", "0,5", "50%", "1e999", "inf", [0.5], NOW],
    "created_at": ["soon", "03/04/2026", 5, math.inf, True, np.float32(1.7e9)],
    "last_accessed_at": ["never", -1],
    "expires_at": ["never", "2026-02-30", -1, 3600],
    "access_count": [-1, 1.5, "1.5", "-1", "1,000", "many", math.inf],
    "domain": [5, 1.5, ["news"]],
    "pinned": ["maybe", 2, 0.5, "2"],
    "relevance": [math.inf, 1e39, "close"],
    "distance": [math.inf, "far"],
}


@forms
@pytest.mark.parametrize("field", MALFORMED)
def test_a_malformed_value_is_never_skipped(form, field):
    good = dict.fromkeys(OPTIONAL) | ROW
    other_null = {"created_at" if field == "importance" else "importance": None}
    for value in MALFORMED[field]:
        for row in (good, good | other_null):
            with refused(field, 1):
                rank(form([good, row | {field: value}]), schema=SKIP, **settings_for(field))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize(
    ("field", "texts", "values"),
    [
        ("importance", ["0.8", " .5 ", "1", "+2.5E-1", "0"], [0.8, 0.5, 1, 0.25, 0]),
        ("access_count", [" 3 ", "2.0", "0", "1e1", "9" * 30], [3, 2, 0, 10, 2**32 - 1]),
        ("pinned", ["TRUE", "false", " True ", "0", "1"], [True, False, True, False, True]),
        ("relevance", ["-1", "12.5", "0", "1e-3", " 7"], [-1, 12.5, 0, 0.001, 7]),
    ],
)
def test_numbers_and_booleans_held_as_text_are_read(container, field, texts, values):
    table, settings = columns_of([ROW] * 5), settings_for(field)
    expected = score(table | {field: values}, **settings)
    assert score(table | {field: container(texts)}, **settings).tolist() == expected.tolist()


def test_a_where_column_may_be_text():
    rows = [ROW | {"ok": text} for text in ("false", "TRUE")]
    assert rank(rows, where="ok").indices.tolist() == [1]


@pytest.mark.parametrize(
    "form", [list, columns_of, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist]
)
def test_a_blank_row_is_always_skipped(form):
    row = ROW | {"ok": True}
    drawers = form([row, dict.fromkeys(row), row])
    for named in ({}, {"relevance": "relevance"}, {"where": "ok"}):
        best = rank(drawers, **SETTINGS, **named)
        assert (best.indices.tolist(), best.skipped) == ([0, 2], 1)
    assert np.isnan(score(drawers)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "form", [list, columns_of, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist]
)
def test_a_row_with_anything_in_it_or_with_one_cell_is_not_blank(form):
    for rest in ({"content": "kept for no field"}, {"access_count": 0}, {}):
        with refused("created_at", 1):
            rank(form([{"created_at": NOW} | rest, {"created_at": None} | rest]))


@pytest.mark.parametrize("item", [5, "2026-01-01"])
def test_an_item_that_is_no_row_is_never_skipped(item):
    with pytest.raises(InputError) as caught:
        rank([ROW, item], schema=SKIP)
    assert caught.value.row == 1


def test_a_line_with_more_cells_than_the_header_is_refused():
    """An unquoted decimal comma would otherwise turn 0,75 into 0."""
    lines = ["created_at,importance", "2026-01-01,1,,", "2026-01-01,0,75"]
    assert len(rank(csv.DictReader(lines[:2]))) == 1
    with pytest.raises(InputError) as caught:
        rank(csv.DictReader(lines))
    assert caught.value.row == 1


def save(rows, header=str, time=datetime.isoformat, number=str, blank=None, bom="", **dialect):
    def cell(value):
        if value is None:
            return ""
        if isinstance(value, str | bool):
            return header(str(value)) if isinstance(value, bool) else value
        return time(value) if isinstance(value, datetime) else number(value)

    lines = [[cell(value) for value in row.values()] for row in rows]
    if blank is not None:
        lines = [[blank] * len(rows[0]), *lines[:9], [blank] * len(rows[0]), *lines[9:]]
        lines += [[blank] * len(rows[0])] * 2
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([map(header, rows[0]), *lines])
    return (bom + file.getvalue()).encode()


INDIA = timezone(timedelta(hours=5, minutes=30))


@each(
    "read",
    {
        "csv": lambda data: csv.DictReader(io.StringIO(data.decode(), newline="")),
        "pandas": lambda data: pd.read_csv(io.BytesIO(data)),
        "polars": pl.read_csv,
        "arrow": lambda data: pyarrow.csv.read_csv(io.BytesIO(data)),
    },
)
@each(
    "style",
    {
        "plain": {},
        "upper case": {"header": str.upper},
        "padded titles": {"header": lambda name: f" {name.title().replace('_', ' ')}"},
        "byte-order mark": {"bom": "\ufeff"},
        "quoted": {"quoting": csv.QUOTE_ALL},
        "byte-order mark and quoted": {"bom": "\ufeff", "quoting": csv.QUOTE_ALL},
        "empty rows": {"blank": ""},
        "rows of spaces": {"blank": " "},
        "padded numbers": {"number": " {} ".format},
        "scientific numbers": {"number": "{:E}".format},
        "Z": {"time": "{:%Y-%m-%dT%H:%M:%S.000Z}".format},
        "UTC": {"time": "{:%Y-%m-%d %H:%M:%S UTC}".format},
        "offset": {"time": lambda time: str(time.astimezone(INDIA))},
        "RFC 2822": {"time": format_datetime},
        "Unix seconds": {"time": lambda time: time.timestamp()},
        "Unix milliseconds": {"time": lambda time: int(time.timestamp() * 1000)},
    },
)
def test_a_file_ranks_the_same_however_it_was_saved(read, style):
    rows = sample_rows(40)
    expected = rank(rows, 40, **SETTINGS)
    best = rank(read(save(rows, **style)), 40, **SETTINGS)
    assert (best.ids, best.scores.tolist()) == (expected.ids, expected.scores.tolist())
    assert best.skipped == (4 if "blank" in style else 0)
