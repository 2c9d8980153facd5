"""Reading and pruning an index or a store, on drawers few enough to check by eye."""

import copy
import pickle
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from dwindle import (
    ALL,
    DecayConfig,
    Drawer,
    InputError,
    Schema,
    Tilt,
    WeightedSum,
    rank,
)
from support.index_model import ABSENT, assert_same, filled, state_of
from support.index_samples import DRAWERS, FULL, TICK, T, ago, row


@pytest.fixture
def index(fill):
    return fill(DRAWERS)


class TestQueries:
    def test_top_ranks_by_effective_importance(self, index):
        best = index.top(now=T, group=ALL)
        assert (best.ids, best.indices, best.skipped, best.details) == ([1, 3, 2], None, 0, None)
        assert best.scores == pytest.approx([0.9, 0.6, 0.4])

    def test_k(self, fill):
        index = fill([row(id) for id in range(20)])
        assert [len(index.top(k)) for k in (0, 1, 21, 2**62)] == [0, 1, 20, 20]
        assert (len(index.top()), len(index.rerank(range(20)))) == (15, 10)

    def test_a_group_sees_only_its_own(self, index):
        assert [index.top(now=T, group=name).ids for name in "uvw"] == [[1, 3], [2], []]
        assert index.top(now=T, group="all").ids == filled([row(1)]).top(group=1).ids == []

    def test_a_drawer_lasts_through_the_instant_it_expires(self, index):
        assert 4 in index.top(now=ago(1), group=ALL).ids
        assert 4 not in index.top(now=ago(1) + TICK, group=ALL).ids
        assert index.rerank([4, 3], [1, 1], now=T).ids == [3]
        assert (len(index), 4 in index) == (4, True)

    def test_an_empty_index_answers_with_nothing(self, fill):
        index = fill([])
        assert index.top().ids == index.rerank([], []).ids == index.prune(at_most=1) == []
        assert index.rerank(["a"], [1], unknown="skip").skipped == 1
        assert len(rank(index.to_columns())) == index.add(index.to_columns()) == len(index) == 0

    @pytest.mark.parametrize("blend", [Tilt(), WeightedSum()])
    @pytest.mark.parametrize(
        "given", [{}, {"relevance": [1, -1, 2]}, {"distance": [1, 0, 2], "metric": "inverse"}]
    )
    def test_rerank_is_rank_over_those_rows(self, index, blend, given):
        options = {"now": T, "blend": blend, "explain": True, **given}
        found, expected = index.rerank([3, 2, 1], **options), rank(DRAWERS[2::-1], **options)
        assert list(found) == list(expected)
        assert pd.DataFrame(found.details).equals(pd.DataFrame(expected.details))

    def test_rerank_counts_places_among_all_the_ids_and_breaks_ties_by_them(self):
        found = filled([row(1), row(2)]).rerank([9, 2, 8, 1], [5, 1, 5, 1], unknown="skip", now=T)
        assert (found.ids, found.indices.tolist(), found.skipped) == ([2, 1], [1, 3], 2)

    def test_rerank_returns_a_drawer_once_at_its_best_score(self, fill):
        index = fill([row(id, importance=1) for id in "abc"])
        found = index.rerank(list("aabbc"), [0.8, 0.9, 0.7, 0.6, 0.5], 3, now=T)
        assert (found.ids, found.indices.tolist(), found.skipped) == (list("abc"), [1, 2, 4], 0)
        assert found.scores == pytest.approx([0.9, 0.7, 0.5])

    def test_as_of_leaves_out_what_came_later(self, fill):
        used = {"created_at": ago(180), "last_accessed_at": T, "access_count": 1}
        index = fill([row(1, importance=1, **used), row(2, importance=1)])
        index.set_decay(DecayConfig(age_from="last_accessed_at"))
        then = index.top(as_of=ago(90))
        assert (then.ids, then.scores.tolist()) == ([1], pytest.approx([0.55]))
        assert index.top(as_of=T - TICK).ids == [1]
        assert len(index.top(as_of=T)) == len(index.top(now=ago(90))) == 2

    def test_top_explains_as_rank_does(self, index):
        found = index.top(now=T, group=ALL, explain=True)
        expected = rank(DRAWERS, now=T, explain=True)
        assert pd.DataFrame(found.details).equals(pd.DataFrame(expected.details))

    def test_set_decay_changes_the_answers(self, index):
        assert index.decay == DecayConfig()
        index.set_decay(config := DecayConfig(float("inf"), access_boost=0))
        assert (index.decay, index.top(now=T, group=ALL).ids) == (config, [1, 2, 3])

    def test_reading_never_writes(self, index):
        before = state_of(index)
        index.top(now=ago(-999), group=ALL, explain=True)
        index.rerank([1, 2], [1, 1])
        index[1].record_access()
        for column in index.to_columns().values():
            column[:] = column[::-1]
        assert state_of(index) == before


class TestPrune:
    @pytest.fixture
    def index(self, fill):
        faint = {"importance": 0.01, "created_at": ago(100)}
        return fill(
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
    def test_columns_are_nine_arrays_that_others_take(self, fill, rows):
        index = fill(rows)
        columns = index.to_columns()
        assert list(columns) == ["id", *ABSENT]
        assert {(type(c), c.shape) for c in columns.values()} == {(np.ndarray, (len(rows),))}
        assert columns["expires_at"].dtype == "M8[us]"
        for table, schema in [(columns, Schema()), (pd.DataFrame(columns), Schema(tz="UTC"))]:
            assert state_of(fill(table, schema=schema)) == state_of(index)
            assert_same(index.top(now=T, group=ALL), rank(table, now=T, schema=schema))

    def test_a_group_keeps_the_order_of_first_insertion(self, index):
        index.update({"id": [4, 2, 1], "group": ["u", "u", "v"]}, group=ALL)
        index.update({"id": [1], "group": ["u"]}, group=ALL)
        assert index.to_columns(group="u")["id"].tolist() == [1, 2, 3, 4]

    def test_a_drawer_has_every_field(self, index):
        assert index[1] == Drawer(id=1, **FULL)

    def test_drawers_can_be_removed_during_iteration(self, index):
        assert [index.remove(id) for id in index] == [1, 1, 1, 1]

    @pytest.mark.parametrize("clone", [copy.deepcopy, lambda i: pickle.loads(pickle.dumps(i, 0))])
    def test_a_copy_is_equal_and_independent(self, clone):
        index = filled(DRAWERS)
        index.set_decay(DecayConfig(7, domain_half_lives={"code": float("inf")}))
        other = clone(index)
        assert state_of(other) == state_of(index)
        other.remove(1)
        assert 1 in index


def test_rerank_refuses_ids_in_no_order(index):
    with pytest.raises(InputError, match="ids is a set"):
        index.rerank({1, 2}, [0.9, 0.1])
