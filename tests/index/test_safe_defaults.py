"""With its defaults, an index or a store neither loses a drawer nor gives it to another tenant."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import Drawer, Schema
from support import refused
from support.index_model import state_of
from support.index_samples import DRAWERS, TICK, T, ago, row

NOON = T + timedelta(hours=12)
OWNERS = ["user", "user_id", "tenant", "tenant_id", "owner", "org_id", "namespace", "customer_id"]
OWNERS += ["username", "tenant_name", "owner_id", "organization_id", "account_id", "workspace_id"]


def owned_by(column):
    """Three of Ann's, and one of Bob's that ranks below them."""
    names = ["ann", "ann", "ann", "bob"]
    return [row(id, created_at=ago(90 + id), **{column: name}) for id, name in enumerate(names)]


@pytest.mark.parametrize("column", [*OWNERS, "userId"])
@pytest.mark.parametrize("hold", [list, pd.DataFrame])
def test_a_column_that_looks_like_the_group_is_not_passed_over(fill, column, hold):
    index, rows = fill([]), hold(owned_by(column))
    with refused("group", match=rf"Schema\(group='{column}'\)"):
        index.add(rows)
    assert index.add(rows, schema=Schema(group=column)) == 4
    assert index.prune(keep=3, now=NOON) == []
    assert fill(rows, schema=Schema(group=False)).groups() == {}


def test_a_group_that_is_named_must_be_in_some_row(fill):
    with refused("group", match="owner"):
        fill(owned_by("owner"), schema=Schema(group="user"))


@pytest.mark.parametrize("stray", [row(9), row(9, group=None), Drawer(id=9)])
def test_once_there_are_groups_a_drawer_needs_one(fill, stray):
    index = fill(DRAWERS)
    with refused("group", 1, match="call of their own"):
        index.add([row(8, group="u"), stray], schema=Schema(importance=False))
    with refused("group", 0, match=r"Schema\(group=False\)"):
        index.add([stray])
    assert index.add([stray], schema=Schema(group=False)) == 1
    assert (list(index), index[9].group) == ([1, 2, 3, 4, 9], None)


def test_an_index_whose_groups_have_gone_takes_any_drawer(fill):
    index = fill(DRAWERS)
    assert [index.remove_group(group) for group in "uuvw"] == [2, 0, 1, 0]
    assert (index.groups(), index.top(group="u").ids, list(index)) == ({}, [], [4])
    assert index.add([row(9)]) == 1


@pytest.mark.parametrize(("id", "group"), [(1, "v"), (4, "v"), (1, None)])
def test_replacing_never_changes_a_group(fill, id, group):
    index = fill(DRAWERS)
    before, schema = state_of(index), Schema(group=None if group else False)
    with refused("group", 1, match="update"):
        index.add([row(9, group=group), row(id, group=group)], replace=True, schema=schema)
    assert state_of(index) == before


def test_a_refusal_does_not_say_whose_a_drawer_is(fill):
    index = fill([row(1, group="secret")])
    for replace in (False, True):
        with pytest.raises(ValueError, match="at row 0") as caught:
            index.add([row(1, group="bob")], replace=replace)
        assert "secret" not in str(caught.value)


@pytest.mark.parametrize("null", [None, float("nan"), pd.NA, " "])
def test_update_moves_a_drawer_but_never_clears_its_group(fill, null):
    index = fill(DRAWERS)
    rows = [{"id": id, "group": null, "importance": 0.5} for id in (4, 1)]
    with refused("group", 1, match=r"Schema\(group=False\)"):
        index.update(rows)
    assert index.update(rows, schema=Schema(group=False)) == 2
    assert (index[1].group, index[1].importance) == ("u", 0.5)
    assert index.update([{"id": 1, "group": "v"}], group=["u", "v"]) == 1
    assert index.groups() == {"u": 1, "v": 2}


@pytest.mark.parametrize("group", ["v", ["v", "w"], [], "nobody"])
def test_a_write_within_a_group_reaches_no_other(fill, group):
    index = fill(DRAWERS)
    before = state_of(index)
    for id in (1, 4):
        with pytest.raises(KeyError):
            index.update([{"id": id, "importance": 0}], group=group)
        with pytest.raises(KeyError):
            index.record_access(id, group=group)
        index.record_access(id, group=group, unknown="skip")
        assert index.remove(id, group=group) == 0
    assert state_of(index) == before
    assert index.remove([1, 2, 3, 4], group="u") == 2


def test_keep_spares_what_was_made_or_used_lately(fill):
    old = {"created_at": ago(400), "group": "ann"}
    index = fill([row(id, importance=1 - id / 10, **old) for id in range(5)])
    index.add([row(5, importance=0, created_at=ago(30) + TICK, group="ann")])
    index.record_access(4, now=ago(1))
    index.update([{"id": 4, "access_count": 0}])
    assert index.prune(keep=2, now=T) == [2, 3]
    assert index.prune(keep=2, now=T, min_idle_days=2) == [5]
    assert index.prune(keep=2, now=ago(5), min_idle_days=0) == [4]


def test_a_column_that_looks_like_a_pin_is_not_passed_over(fill):
    rows = [row(1, created_at=ago(900), importance=0.01, is_pinned=True)]
    with refused("pinned", match="is_pinned"):
        fill(rows)
    assert fill(rows, schema=Schema(pinned="is_pinned")).prune(now=NOON, at_most=0.05) == []


@pytest.mark.parametrize("hold", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_an_expiry_with_no_zone_is_refused(fill, hold):
    # Two hours after noon in UTC, on a clock in Los Angeles.
    drawers = hold([row(1, expires_at=datetime(2026, 6, 1, 7))])
    with refused("expires_at", 0, match="tz"):
        fill(drawers)
    index = fill(drawers, schema=Schema(tz="America/Los_Angeles"))
    assert index.prune(now=NOON + timedelta(hours=2)) == []
    assert index.prune(now=NOON + timedelta(hours=2) + TICK) == [1]


@pytest.mark.parametrize("day", ["2026-06-01", date(2026, 6, 1), np.datetime64("2026-06-01")])
@pytest.mark.parametrize(("tz", "hours"), [(None, 24), ("Asia/Tokyo", 15)])
def test_a_date_holds_through_its_day(fill, day, tz, hours):
    index = fill([row(1, expires_at=day)], schema=Schema(tz=tz))
    assert index.prune(now=T + timedelta(hours=hours) - TICK) == []
    assert index.prune(now=T + timedelta(hours=hours)) == [1]


def test_seconds_and_milliseconds_mix_and_zero_is_never(fill):
    seconds = int(ago(-1).timestamp())
    times = [seconds, seconds * 1000, 0]
    index = fill({"id": [1, 2, 3], "created_at": [T] * 3, "expires_at": times})
    assert [index[id].expires_at for id in index] == [ago(-1), ago(-1), None]
    assert index.prune(now=NOON) == []


def test_tenants_are_kept_exactly_and_of_one_kind(fill):
    with refused("group", 1):
        fill([row(1, group=7), row(2, group="7")])
    large = pa.array([2**62 + 1, 2**62 + 2], pa.decimal128(20, 0))
    index = fill(pa.table({"id": [1, 2], "created_at": [T, T], "group": large}))
    assert index.groups() == {2**62 + 1: 1, 2**62 + 2: 1}
