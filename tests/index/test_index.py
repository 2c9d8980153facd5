"""Each method of DrawerIndex, on drawers few enough to check by eye."""

import copy
import pickle
import uuid
import warnings
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import (
    DecayConfig,
    Drawer,
    DrawerIndex,
    Hit,
    InputError,
    Schema,
    Tilt,
    WeightedSum,
    rank,
)
from support.index_model import ABSENT, assert_same, filled, state_of

T = datetime(2026, 6, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)
SKIP = Schema(missing="skip")


def ago(days):
    return T - timedelta(days)


def row(id, **fields):
    return {"id": id, "created_at": T, **fields}


FULL = {
    "importance": 0.8,
    "created_at": ago(90),
    "last_accessed_at": ago(3),
    "access_count": 2,
    "domain": "code",
    "group": "u",
    "pinned": True,
    "expires_at": ago(-10),
}
DRAWERS = [
    row(1, **FULL),
    row(2, importance=0.8, created_at=ago(90), group="v"),
    row(3, importance=0.6, group="u"),
    row(4, importance=1.0, expires_at=ago(1)),
]


@pytest.fixture
def index():
    return filled(DRAWERS)


def refusal(call, *arguments, **options):
    with pytest.raises(InputError) as caught:
        call(*arguments, **options)
    return caught.value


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
            lambda rows: [Drawer("not kept", **fields) for fields in rows],
            lambda rows: [{key: str(r[key]) for key in r} | {"id": r["id"]} for r in rows],
        ],
    )
    def test_takes_any_table(self, index, convert):
        other = DrawerIndex()
        assert other.add(convert(DRAWERS)) == 4
        assert state_of(other) == state_of(index)

    def test_follows_a_schema(self):
        index, schema = DrawerIndex(), Schema(id="key", created_at="p.at", unit="ms", group="p.by")
        index.add([{"key": "a", "p": {"at": 1000, "by": 7}}], schema=schema)
        assert index["a"] == Drawer("", 1, id="a", created_at="1970-01-01T00:00:01Z", group=7)

    def test_copies_its_input(self):
        table = {"id": np.array([1]), "importance": np.float32([0.5]), "created_at": [T]}
        index = filled(table)
        table["id"][0], table["importance"][0] = 2, 0.25
        assert list(index.top(now=T)) == [Hit(None, 1, 0.5)]

    def test_replaces_the_whole_row_in_its_place(self, index):
        assert index.add([row(9), row(1)], replace=True) == 2
        assert index[1] == Drawer("", 1, id=1, created_at=T)
        assert list(index) == [1, 2, 3, 4, 9]
        assert index.top(group="u", now=T).ids == [3]

    def test_counts_only_the_rows_it_stores(self, index):
        assert index.add([]) == 0
        assert index.add([row(5), row(None, created_at=None)]) == 1
        assert index.add([row(6, created_at=None), row(7)], schema=SKIP) == 1
        assert list(index) == [1, 2, 3, 4, 5, 7]

    def test_an_error_counts_skipped_rows(self, index):
        assert refusal(index.add, [row(6, created_at=None), row(1)], schema=SKIP).row == 1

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

    def test_warns_once_of_naive_times_and_before_any_change(self, index):
        rows = [row(id, created_at="2026-01-01 09:00") for id in (8, 9)]
        with warnings.catch_warnings(action="error"), pytest.raises(NaiveTimeWarning):
            index.add(rows)
        with pytest.warns(NaiveTimeWarning) as caught:
            assert index.add(rows) == 2
        assert [warning.filename for warning in caught] == [__file__]


class TestKeys:
    @pytest.mark.parametrize(
        "keys",
        [[0, -1, 2**63 - 1, -(2**63)], ["1", "01", "a", "A", "a ", "a\0", "nan", "😀", "é" * 512]],
    )
    def test_come_back_untouched(self, keys):
        index = pickle.loads(pickle.dumps(filled([row(key, group=key) for key in keys])))
        assert list(index) == index.top(now=T).ids == keys
        assert [index.top(now=T, group=key).ids for key in keys] == [[key] for key in keys]
        assert {type(key) for key in index} == {type(keys[0])}

    def test_a_uuid_counts_as_its_text(self):
        key = uuid.UUID(int=5)
        index = filled([row(key, group=key)])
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
    def test_the_wrong_kind_is_always_an_error(self, right, wrong, emptied):
        index = filled([row(type(right)(n), group=right) for n in range(200)])
        if emptied:
            index.remove(list(index))
            index = pickle.loads(pickle.dumps(index))
            index.add([])
        for call in (
            lambda: index.add([row(wrong)], replace=True),
            lambda: index.add([row(right, group=wrong)], replace=True),
            lambda: index.update([row(wrong)]),
            lambda: index.update([row(right, group=wrong)]),
            lambda: index.remove(wrong),
            lambda: index.record_access([wrong], unknown="skip"),
            lambda: index.rerank([wrong], [1], unknown="skip"),
            lambda: index.top(group=wrong),
            lambda: index.to_columns(group=wrong),
            lambda: index[wrong],
            lambda: wrong in index,
        ):
            assert "kind" in str(refusal(call))

    def test_the_wrong_kind_in_a_column_has_a_row(self, index):
        assert refusal(index.add, [row("a")]).row == 0
        assert refusal(index.add, [row(8), row(9, group=1)]).row == 1

    def test_a_failed_batch_fixes_no_kind(self):
        index = DrawerIndex()
        refusal(index.add, [row(1, group=1), row(1, group=1)])
        index.add([row("a")])
        refusal(index.add, [row("a", group=1)])
        assert index.add([row("b", group="u")]) == 1

    def test_a_skipped_row_fixes_no_kind(self):
        index = DrawerIndex()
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

    @pytest.mark.parametrize("field", sorted(FULL.keys() - {"importance", "created_at"}))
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


NEW = row(8, group="new", domain="new")
FAILURES = {
    "no ids": (lambda i: i.add([{"created_at": T}]), "id", None),
    "no times": (lambda i: i.add([{"id": 8}]), "created_at", None),
    "null id": (lambda i: i.add([NEW, row(None)]), "id", 1),
    "stored id": (lambda i: i.add([NEW, row(2)]), "id", 1),
    "new id twice": (lambda i: i.add([NEW, row(9), NEW]), "id", 2),
    "new id twice, replacing": (lambda i: i.add([NEW, NEW], replace=True), "id", 1),
    "stored id twice": (lambda i: i.add([row(1), NEW, row(1)], replace=True), "id", 2),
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
    "no known field": (lambda i: i.update({"id": [1], "improtance": [0]}), "drawers", None),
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
    "endless distance": (lambda i: i.rerank([1, 2], distance=[1, np.inf]), "distance", 1),
    "both": (lambda i: i.rerank([1], [1], distance=[1]), "distance", None),
    "bad blend": (lambda i: i.rerank([1], [1], blend=0.5), "blend", None),
}


class TestFailures:
    @pytest.mark.parametrize(("call", "argument", "place"), FAILURES.values(), ids=FAILURES)
    def test_bad_input_is_named_and_changes_nothing(self, index, call, argument, place):
        before = pickle.dumps(index)
        error = refusal(call, index)
        assert (error.argument, error.row) == (argument, place)
        assert pickle.dumps(index) == before
        assert index.add([row(9), NEW]) == 2
        assert_same(index.top(now=T), rank(index.to_columns(), now=T))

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
        index.add([row(1)])
        assert list(index) == [2, 3, 4, 1]

    def test_an_access_counts_each_time_an_id_is_listed(self, index):
        index.record_access([1, 2, 9, 1], now=T, unknown="skip")
        assert [index[id].access_count for id in index] == [4, 1, 0, 0]
        assert [index[id].last_accessed_at for id in index] == [T, T, None, None]

    def test_counts_saturate(self):
        index = filled([row(1, access_count=2**32 - 2), row(2, access_count=2**40)])
        index.record_access([1, 1, 1, 2])
        assert index.to_columns()["access_count"].tolist() == [2**32 - 1] * 2

    def test_now_defaults_to_the_clock(self):
        start = datetime.now(UTC)
        index = filled([row(1, created_at=start - timedelta(90)), row(2, expires_at=start - TICK)])
        assert index.top().scores == index.rerank([1, 2]).scores == pytest.approx([0.5], abs=1e-3)
        assert index.prune() == [2]
        index.record_access(1)
        assert start <= index[1].last_accessed_at <= datetime.now(UTC)


class TestQueries:
    def test_top_ranks_by_effective_importance(self, index):
        best = index.top(now=T)
        assert (best.ids, best.indices, best.skipped, best.details) == ([1, 3, 2], None, 0, None)
        assert best.scores == pytest.approx([0.9, 0.6, 0.4])

    def test_k(self):
        index = filled([row(id) for id in range(20)])
        assert [len(index.top(k)) for k in (0, 1, 21, 2**62)] == [0, 1, 20, 20]
        assert (len(index.top()), len(index.rerank(range(20)))) == (15, 10)

    def test_a_group_sees_only_its_own(self, index):
        assert [index.top(now=T, group=name).ids for name in "uvw"] == [[1, 3], [2], []]
        assert index.top(now=T, group="all").ids == filled([row(1)]).top(group=1).ids == []

    def test_a_drawer_lasts_through_the_instant_it_expires(self, index):
        assert 4 in index.top(now=ago(1)).ids
        assert 4 not in index.top(now=ago(1) + TICK).ids
        assert index.rerank([4, 3], [1, 1], now=T).ids == [3]
        assert (len(index), 4 in index) == (4, True)

    def test_an_empty_index_answers_with_nothing(self):
        index = DrawerIndex()
        assert index.top().ids == index.rerank([], []).ids == index.prune(at_most=1) == []
        assert index.rerank(["a"], [1], unknown="skip").skipped == 1
        assert len(rank(index.to_columns())) == index.add(index.to_columns()) == len(index) == 0

    @pytest.mark.parametrize("blend", [Tilt(), WeightedSum()])
    @pytest.mark.parametrize("given", [{}, {"relevance": [1, -1, 2]}, {"distance": [1, -1, 2]}])
    def test_rerank_is_rank_over_those_rows(self, index, blend, given):
        options = {"now": T, "blend": blend, "explain": True, **given}
        found, expected = index.rerank([3, 2, 1], **options), rank(DRAWERS[2::-1], **options)
        assert list(found) == list(expected)
        assert pd.DataFrame(found.details).equals(pd.DataFrame(expected.details))

    def test_rerank_counts_places_among_all_the_ids_and_breaks_ties_by_them(self):
        found = filled([row(1), row(2)]).rerank([9, 2, 8, 1], [5, 1, 5, 1], unknown="skip", now=T)
        assert (found.ids, found.indices.tolist(), found.skipped) == ([2, 1], [1, 3], 2)

    def test_top_explains_as_rank_does(self, index):
        found, expected = index.top(now=T, explain=True), rank(DRAWERS, now=T, explain=True)
        assert pd.DataFrame(found.details).equals(pd.DataFrame(expected.details))

    def test_set_decay_changes_the_answers(self, index):
        assert index.decay == DecayConfig()
        index.set_decay(config := DecayConfig(float("inf"), access_boost=0))
        assert (index.decay, index.top(now=T).ids) == (config, [1, 2, 3])

    def test_reading_never_writes(self, index):
        before = pickle.dumps(index)
        index.top(now=ago(-999), explain=True)
        index.rerank([1, 2], [1, 1])
        index[1].record_access()
        for column in index.to_columns().values():
            column[:] = column[::-1]
        assert pickle.dumps(index) == before


class TestPrune:
    @pytest.fixture
    def index(self):
        faint = {"importance": 0.01, "created_at": ago(100)}
        return filled(
            [
                row("faded", **faint),
                row("pinned", **faint, pinned=True),
                row("expired", importance=1, pinned=True, expires_at=T - TICK),
                row("expiring", importance=1, expires_at=T),
                row("new", importance=0.01, created_at=ago(30) + TICK),
                row("used", **faint, last_accessed_at=ago(29)),
                row("half", importance=0.6, created_at=ago(90)),
            ]
        )

    @pytest.mark.parametrize(
        ("options", "gone"),
        [
            ({}, ["expired"]),
            ({"min_idle_days": 0}, ["expired"]),
            ({"at_most": 0.049}, ["expired"]),
            ({"at_most": 0.05}, ["faded", "expired"]),
            ({"at_most": 0.3}, ["faded", "expired", "half"]),
            ({"at_most": 0.05, "min_idle_days": timedelta(7)}, ["faded", "expired", "new", "used"]),
            ({"at_most": 1, "min_idle_days": 1e30}, ["expired"]),
        ],
    )
    def test_removes_only_what_it_is_asked_to(self, index, options, gone):
        before = list(index)
        assert index.prune(now=T, dry_run=True, **options) == gone
        assert list(index) == before
        assert index.prune(now=T, **options) == gone
        assert list(index) == [id for id in before if id not in gone]


class TestCopies:
    @pytest.mark.parametrize("rows", [DRAWERS, [row("a")], [row(1, group=2**60 + 1)], []])
    def test_columns_are_nine_arrays_that_others_take(self, rows):
        index = filled(rows)
        columns = index.to_columns()
        assert list(columns) == ["id", *ABSENT]
        assert {(type(c), c.shape) for c in columns.values()} == {(np.ndarray, (len(rows),))}
        assert columns["expires_at"].dtype == "M8[us]"
        for table in (columns, pd.DataFrame(columns)):
            assert state_of(filled(table)) == state_of(index)
            assert_same(index.top(now=T), rank(table, now=T))

    def test_a_group_keeps_the_order_of_first_insertion(self, index):
        index.update({"id": [4, 2, 1], "group": ["u", "u", "v"]})
        index.update({"id": [1], "group": ["u"]})
        assert index.to_columns(group="u")["id"].tolist() == [1, 2, 3, 4]

    def test_a_drawer_has_every_field(self, index):
        assert index[1] == Drawer(id=1, **FULL)

    def test_drawers_can_be_removed_during_iteration(self, index):
        assert [index.remove(id) for id in index] == [1, 1, 1, 1]

    @pytest.mark.parametrize("clone", [copy.deepcopy, lambda i: pickle.loads(pickle.dumps(i, 0))])
    def test_a_copy_is_equal_and_independent(self, index, clone):
        index.set_decay(DecayConfig(7, domain_half_lives={"code": float("inf")}))
        other = clone(index)
        assert state_of(other) == state_of(index)
        other.remove(1)
        assert 1 in index


def test_rerank_refuses_ids_in_no_order(index):
    with pytest.raises(InputError, match="ids is a set"):
        index.rerank({1, 2}, [0.9, 0.1])
