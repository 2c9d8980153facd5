"""Writing to an index or a store, on drawers few enough to check by eye."""

import pickle
import uuid
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import (
    ALL,
    DecayConfig,
    Drawer,
    DrawerIndex,
    Hit,
    InputError,
    Schema,
    rank,
)
from support.index_model import ABSENT, assert_same, filled, state_of
from support.index_samples import DRAWERS, FULL, SKIP, TICK, T, refusal, row


@pytest.fixture
def index(fill):
    return fill(DRAWERS)


class TestAdd:
    @pytest.mark.parametrize(
        "convert",
        [
            iter,
            pd.DataFrame,
            lambda rows: pd.DataFrame(rows).set_index("id"),
            lambda rows: pd.DataFrame(rows).convert_dtypes(),
            lambda rows: pd.DataFrame(rows).astype({"group": "category", "domain": "category"}),
            pl.DataFrame,
            pa.Table.from_pylist,
            lambda rows: [Drawer(**fields) for fields in rows],
            lambda rows: [{key: str(r[key]) for key in r} | {"id": r["id"]} for r in rows],
        ],
    )
    def test_takes_any_table(self, index, fill, convert):
        other = fill([])
        assert other.add(convert(DRAWERS)) == 4
        assert state_of(other) == state_of(index)

    def test_an_index_keeps_scoring_columns_alone(self):
        whole = Drawer("text", 1, id=1, created_at=T, metadata={}, vector=[1], fact_key="city")
        index = filled([whole, row(2, importance=0.5, fact_key="city", vector="unread")])
        assert index[1] == Drawer("", 1, id=1, created_at=T)
        assert index.top(now=T).ids == [1, 2]

    def test_follows_a_schema(self, fill):
        index, schema = fill([]), Schema(id="key", created_at="p.at", unit="ms", group="p.by")
        index.add([{"key": "a", "importance": 1, "p": {"at": 1000, "by": 7}}], schema=schema)
        assert index["a"] == Drawer("", 1, id="a", created_at="1970-01-01T00:00:01Z", group=7)

    def test_copies_its_input(self):
        table = {"id": np.array([1]), "importance": np.float32([0.5]), "created_at": [T]}
        index = filled(table)
        table["id"][0], table["importance"][0] = 2, 0.25
        assert list(index.top(now=T)) == [Hit(None, 1, 0.5)]

    def test_replaces_the_whole_row_in_its_place(self, index):
        assert index.add([row(9, group="v"), row(1, group="u")], replace=True) == 2
        default = 1 if isinstance(index, DrawerIndex) else 0.5
        assert index[1] == Drawer("", default, id=1, created_at=T, group="u")
        assert list(index) == [1, 2, 3, 4, 9]
        assert {hit.id: hit.score for hit in index.top(group="u", now=T)} == pytest.approx(
            {1: default, 3: 0.6}
        )

    def test_counts_only_the_rows_it_stores(self, index):
        assert index.add([]) == 0
        assert index.add([row(5, group="u"), row(None, created_at=None)]) == 1
        assert index.add([row(6, created_at=None), row(7, group="u")], schema=SKIP) == 1
        assert list(index) == [1, 2, 3, 4, 5, 7]

    def test_an_error_counts_skipped_rows(self, index):
        for bad, argument in [(row(1, group="u"), "id"), (row(7), "group")]:
            error = refusal(index.add, [row(6, created_at=None), bad], schema=SKIP)
            assert (error.argument, error.row) == (argument, 1)

    def test_an_error_names_the_first_bad_row(self, index):
        assert refusal(index.add, [row(7, importance=3), row(8, importance=None)]).row == 0

    @pytest.mark.parametrize(
        ("field", "nearly"), [("access_count", 0.3 / 0.1), ("pinned", 1 - 1e-12)]
    )
    @pytest.mark.parametrize("read", [filled, rank])
    def test_refuses_nearly_whole_counts_and_flags_as_rank_does(self, read, field, nearly):
        with pytest.raises(InputError, match=f"{field} at row 0"):
            read([row(1, **{field: nearly})])

    @pytest.mark.parametrize("field", ["group", "domain"])
    @pytest.mark.parametrize("value", ["ab", 5, {"a", "b"}, {"a": 1, "b": 2}])
    def test_labels_must_be_columns(self, field, value):
        with pytest.raises(InputError, match=f"{field} .*column"):
            filled({"id": [1, 2], "created_at": [T, T], field: value})

    def test_a_time_with_no_zone_needs_one(self, index):
        rows = [row(id, created_at="2026-01-01 09:00", group="u") for id in (8, 9)]
        error = refusal(index.add, rows)
        assert (error.argument, error.row, "tz=" in str(error)) == ("created_at", 0, True)
        assert index.add(rows, schema=Schema(tz="Asia/Tokyo")) == 2
        assert index[8].created_at == datetime(2026, 1, 1, tzinfo=UTC)


def through_a_file(index):
    """A store's drawers are in SQLite already."""
    return pickle.loads(pickle.dumps(index)) if type(index) is DrawerIndex else index


class TestKeys:
    @pytest.mark.parametrize(
        "keys",
        [[0, -1, 2**63 - 1, -(2**63)], ["1", "01", "a", "A", "a ", "a\0", "nan", "😀", "é" * 512]],
    )
    def test_come_back_untouched(self, fill, keys):
        index = through_a_file(fill([row(key, group=key) for key in keys]))
        assert list(index) == index.top(now=T, group=ALL).ids == keys
        assert [index.top(now=T, group=key).ids for key in keys] == [[key] for key in keys]
        assert {type(key) for key in index} == {type(keys[0])}

    def test_a_uuid_counts_as_its_text(self, fill):
        key = uuid.UUID(int=5)
        index = fill([row(key, group=key)])
        assert index.top(group=str(key)).ids == index.top(group=key).ids == [str(key)]
        assert key in index
        assert index.remove(key) == 1

    @pytest.mark.parametrize("field", ["id", "group"])
    @pytest.mark.parametrize("key", [2**63, True, 1.5, b"a", "é" * 512 + "a", "\ud800", (1,), T])
    def test_others_are_refused(self, field, key):
        error = refusal(filled, [row(1) | {field: key}])
        assert (error.argument, error.row) == (field, 0)

    @pytest.mark.parametrize(("right", "wrong"), [(1, "1"), ("1", 1)])
    @pytest.mark.parametrize("emptied", [False, True])
    def test_the_wrong_kind_is_always_an_error(self, fill, right, wrong, emptied):
        index = fill([row(type(right)(n), group=right) for n in range(200)])
        if emptied:
            index.remove(list(index))
            index = through_a_file(index)
            index.add([])
        for call in (
            lambda: index.add([row(wrong, group=right)], replace=True),
            lambda: index.add([row(right, group=wrong)], replace=True),
            lambda: index.update([row(wrong)]),
            lambda: index.update([row(right, group=wrong)]),
            lambda: index.remove(wrong),
            lambda: index.remove(right, group=wrong),
            lambda: index.remove_group(wrong),
            lambda: index.record_access([wrong], unknown="skip"),
            lambda: index.rerank([wrong], [1], unknown="skip"),
            lambda: index.top(group=wrong),
            lambda: index.to_columns(group=wrong),
            lambda: index[wrong],
            lambda: wrong in index,
        ):
            assert "kind" in str(refusal(call))

    def test_the_wrong_kind_in_a_column_has_a_row(self, index):
        assert refusal(index.add, [row("a", group="u")]).row == 0
        assert refusal(index.add, [row(8, group="u"), row(9, group=1)]).row == 1
        assert refusal(index.update, [row(4, group=None), row(3, group=1)]).row == 1

    def test_a_failed_batch_fixes_no_kind(self, fill):
        index = fill([])
        refusal(index.add, [row(1, group=1), row(1, group=1)])
        index.add([row("a")])
        refusal(index.add, [row("a", group=1)])
        assert index.add([row("b", group="u")]) == 1

    def test_a_skipped_row_fixes_no_kind(self, fill):
        index = fill([])
        index.add({"id": np.array([1]), "created_at": [None], "group": [1]}, schema=SKIP)
        assert index.add([row("a", group="u")]) == 1

    @pytest.mark.parametrize(
        "ids",
        [
            2,
            np.uint8(2),
            np.array(2, ">i4"),
            (2,),
            {2},
            range(2, 3),
            np.array([2, 9], ">u2")[::2],
            pd.Series([2], [7], "Int64"),
            pl.Series([2]),
            pa.chunked_array([[], [2]], pa.int64()),
        ],
    )
    def test_come_bare_or_in_any_container(self, index, ids):
        index.record_access(ids, now=T)
        assert index[2].access_count == 1
        assert index.rerank(ids, [1.0], now=T).ids == [2]
        assert index.remove(ids) == 1

    @pytest.mark.parametrize("id", ["ab", np.str_("ab"), np.array("ab")])
    def test_bare_text_is_one_id(self, id):
        index = filled([row("a"), row("b"), row("ab")])
        assert index.remove(id) == 1
        assert list(index) == ["a", "b"]

    @pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
    def test_bytes_are_no_ids(self, index, kind):
        assert refusal(index.remove, kind(b"\1\2")).argument == "ids"


class TestUpdate:
    @pytest.mark.parametrize("field", FULL)
    def test_changes_only_the_column_given(self, index, field):
        expected = index[3]
        setattr(expected, field, FULL[field])
        index.update({"id": [3], field: [FULL[field]]})
        assert index[3] == expected

    @pytest.mark.parametrize("field", sorted(FULL.keys() - {"importance", "created_at", "group"}))
    @pytest.mark.parametrize("null", [None, float("nan"), pd.NA, " "])
    def test_a_null_clears_an_optional_field(self, index, field, null):
        index.update([{"id": 1, field: null}])
        assert index[1] == Drawer(id=1, **FULL | {field: ABSENT[field]})

    def test_a_field_that_only_the_schema_names_is_not_cleared(self, index):
        index.update([{"id": 1, "importance": 0.5}], schema=Schema(group="by", created_at="at"))
        assert index[1] == Drawer(id=1, **FULL | {"importance": 0.5})

    def test_nested_keys_must_be_the_same_too(self, index):
        rows = [{"id": 2, "p": {"by": "w"}}, {"id": 1, "p": {}}]
        assert refusal(index.update, rows, schema=Schema(group="p.by")).row == 1


def failing_rows():
    yield row(8)
    raise ZeroDivisionError


OLD = row(1, group="u")
NEW = row(8, group="new", domain="new")
FAILURES = {
    "no ids": (lambda i: i.add([{"created_at": T}]), "id", None),
    "no times": (lambda i: i.add([{"id": 8}]), "created_at", None),
    "null id": (lambda i: i.add([NEW, row(None)]), "id", 1),
    "stored id": (lambda i: i.add([NEW, row(2, group="v")]), "id", 1),
    "new id twice": (lambda i: i.add([NEW, row(9, group="u"), NEW]), "id", 2),
    "new id twice, replacing": (lambda i: i.add([NEW, NEW], replace=True), "id", 1),
    "stored id twice": (lambda i: i.add([OLD, NEW, OLD], replace=True), "id", 2),
    "mixed ids": (lambda i: i.add([NEW, row("9")]), "id", 1),
    "mixed groups": (lambda i: i.add([NEW, row(9, group=1)]), "group", 1),
    "number as domain": (lambda i: i.add([NEW, row(9, domain=1)]), "domain", 1),
    "long domain": (lambda i: i.add([NEW, row(9, domain="a" * 1025)]), "domain", 1),
    "bad count": (lambda i: i.add([NEW, row(9, access_count=-1)]), "access_count", 1),
    "bad flag": (lambda i: i.add([NEW, row(9, pinned=2)]), "pinned", 1),
    "bad time": (lambda i: i.add([NEW, row(9, expires_at="03/04/2026")]), "expires_at", 1),
    "short column": (lambda i: i.add({"id": [8, 9], "created_at": [T]}), "created_at", None),
    "short labels": (lambda i: i.update({"id": [1, 2], "group": ["w"]}), "group", None),
    "update twice": (lambda i: i.update([row(1), row(1)]), "id", 1),
    "other keys": (lambda i: i.update([row(1, group="w"), row(2)]), "drawers", 1),
    "null time": (lambda i: i.update([row(1), row(2, created_at=None)]), "created_at", 1),
    "null value": (lambda i: i.update({"id": [1, 2], "importance": [0, None]}), "importance", 1),
    "bad value": (lambda i: i.update({"id": [1, 2], "importance": [0, 7]}), "importance", 1),
    "no known field": (lambda i: i.update({"id": [1], "colour": [0]}), "drawers", None),
    "a typo": (lambda i: i.update({"id": [1], "improtance": [0]}), "importance", None),
    "rounded groups": (lambda i: i.update({"id": [1], "group": np.float32([1])}), "group", None),
    "text as flag": (lambda i: i.add([row(1)], replace="false"), "replace", None),
    "remove null": (lambda i: i.remove([1, None]), "ids", 1),
    "bad now": (lambda i: i.record_access(1, now="soon"), "now", None),
    "bad choice": (lambda i: i.record_access(1, unknown="ignore"), "unknown", None),
    "bad limit": (lambda i: i.prune(now=T, at_most=float("nan")), "at_most", None),
    "bad idle": (lambda i: i.prune(now=T, min_idle_days=-1), "min_idle_days", None),
    "bad config": (lambda i: i.set_decay(None), "config", None),
    "no group": (lambda i: i.top(group=None), "group", None),
    "blank group": (lambda i: i.top(group=""), "group", None),
    "NaN group": (lambda i: i.top(group=float("nan")), "group", None),
    "no group to copy": (lambda i: i.to_columns(group=None), "group", None),
    "bad k": (lambda i: i.top(-1), "k", None),
    "short relevance": (lambda i: i.rerank([1, 2], [1]), "relevance", None),
    "null relevance": (lambda i: i.rerank([1, 2], [1, None]), "relevance", 1),
    "endless distance": (lambda i: i.rerank([1], distance=[np.inf], metric="l2"), "distance", 0),
    "no metric": (lambda i: i.rerank([1, 2], distance=[-0.9, -0.1]), "metric", None),
    "two moments": (lambda i: i.top(now=T, as_of=T), "as_of", None),
    "naive now": (lambda i: i.prune(now=datetime(2026, 6, 1, 9)), "now", None),
    "no group to remove": (lambda i: i.remove_group(None), "group", None),
    "no group to remove from": (lambda i: i.remove(1, group=None), "group", None),
    "both": (lambda i: i.rerank([1], [1], distance=[1]), "distance", None),
    "bad blend": (lambda i: i.rerank([1], [1], blend=0.5), "blend", None),
}


class TestFailures:
    @pytest.mark.parametrize(("call", "argument", "place"), FAILURES.values(), ids=FAILURES)
    def test_bad_input_is_named_and_changes_nothing(self, index, call, argument, place):
        before = state_of(index)
        error = refusal(call, index)
        assert (error.argument, error.row) == (argument, place)
        assert state_of(index) == before
        assert index.add([row(9, group="u"), NEW]) == 2
        assert_same(index.top(now=T, group=ALL), rank(index.to_columns(), now=T))

    @pytest.mark.parametrize(
        "call",
        [
            lambda index: index.update([row(1), row(9)]),
            lambda index: index.record_access([1, 9]),
            lambda index: index.rerank([1, 9], [1, 1]),
            lambda index: index[9],
        ],
    )
    def test_an_unknown_id_is_a_key_error_and_changes_nothing(self, index, call):
        with pytest.raises(KeyError) as caught:
            call(index)
        assert caught.value.args == (9,)
        assert state_of(index) == state_of(filled(DRAWERS))

    def test_rows_that_stop_with_an_error_change_nothing(self, index):
        with pytest.raises(ZeroDivisionError):
            index.add(failing_rows())
        assert list(index) == [1, 2, 3, 4]

    def test_a_domain_that_is_no_valid_unicode_is_an_input_error(self):
        with pytest.raises(InputError):
            DrawerIndex(DecayConfig(domain_half_lives={"\ud800": 1}))


class TestRemoveAndAccess:
    def test_remove_returns_how_many_were_there(self, index):
        assert [index.remove(ids) for ids in ([1, 1, 9, 3], [1], [])] == [2, 0, 0]
        assert (list(index), 1 in index, 2 in index) == ([2, 4], False, True)

    def test_an_id_that_returns_goes_last(self, index):
        index.remove(1)
        index.add([row(1, group="u")])
        assert list(index) == [2, 3, 4, 1]

    def test_an_access_counts_each_time_an_id_is_listed(self, index):
        index.record_access([1, 2, 9, 1], now=T, unknown="skip")
        assert [index[id].access_count for id in index] == [4, 1, 0, 0]
        assert [index[id].last_accessed_at for id in index] == [T, T, None, None]

    def test_counts_saturate(self, fill):
        index = fill([row(1, access_count=2**32 - 2), row(2, access_count=2**40)])
        index.record_access([1, 1, 1, 2])
        assert index.to_columns()["access_count"].tolist() == [2**32 - 1] * 2

    def test_now_defaults_to_the_clock(self):
        start = datetime.now(UTC)
        index = filled([row(1, created_at=start - timedelta(90)), row(2, expires_at=start - TICK)])
        assert index.top().scores == index.rerank([1, 2]).scores == pytest.approx([0.5], abs=1e-3)
        assert index.prune() == [2]
        index.record_access(1)
        assert start <= index[1].last_accessed_at <= datetime.now(UTC)
