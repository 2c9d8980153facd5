"""Any value in any place gets an answer or a documented error, and the index stays sound."""

import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from dwindle import DrawerStore, InputError, Schema
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.index_model import ABSENT, NOW, STORED, assert_equals_scan, at, filled, state_of

ODD = [
    *(0, 1, 2, -1, 0.5, -0.0, 2**63, 10**400, 1e39, 1j, Decimal("sNaN"), "1", "2", " ", "\ud800"),
    *(None, pd.NA, pd.NaT, np.ma.masked, np.float16(1), np.uint64(2**64 - 1), pa.scalar(1)),
    *(at(NOW), at(2**62), np.timedelta64(1, "Y"), "2026-01-01", uuid.UUID(int=1), object(), int),
    *(pd.Series([1, None], dtype="Int64"), pl.Series(["1", None]), pa.array([[1], [2]])),
    *(np.ma.masked_array([1, 2], [0, 1]), range(2), {1: 2}, [[1], [2]], np.empty((0, 2))),
]
cells = st.one_of(
    st.sampled_from(ODD),
    st.sampled_from(ODD),
    st.booleans() | st.integers() | st.floats(),
    st.text(max_size=4) | st.binary(max_size=2),
    st.datetimes() | st.dates() | st.timedeltas(),
)
values = st.one_of(
    cells,
    st.lists(cells, min_size=2, max_size=2),
    cells.map(lambda cell: [cell, cell]),
    arrays.arrays(arrays.scalar_dtypes(), st.sampled_from([(), 0, 2, 2, (2, 1)])),
)


def table(**changes):
    return {"id": [2, 3], "created_at": [at(NOW)] * 2} | changes


CALLS = [
    lambda index, value: index.add(value),
    lambda index, value: index.update(value),
    lambda index, value: index.add(table(), schema=value),
    lambda index, value: index.remove(value),
    lambda index, value: index.record_access(value),
    lambda index, value: index.record_access(1, now=value),
    lambda index, value: index.record_access(1, unknown=value),
    lambda index, value: index.top(value),
    lambda index, value: index.top(now=value),
    lambda index, value: index.top(as_of=value),
    lambda index, value: index.top(group=value),
    lambda index, value: index.remove(1, group=value),
    lambda index, value: index.remove_group(value),
    lambda index, value: index.prune(keep=value),
    lambda index, value: index.rerank(value, unknown="skip"),
    lambda index, value: index.rerank([1, 2], value),
    lambda index, value: index.rerank([1, 2], distance=value, metric="l2"),
    lambda index, value: index.rerank([1, 2], distance=[1, 2], metric=value),
    lambda index, value: index.rerank([1, 2], [1, 2], value),
    lambda index, value: index.rerank([1, 2], [1, 2], blend=value),
    lambda index, value: index.prune(at_most=value),
    lambda index, value: index.prune(at_most=1, min_idle_days=value),
    lambda index, value: index.set_decay(value),
    lambda index, value: index.to_columns(group=value),
    lambda index, value: index[value],
    lambda index, value: value in index,
]


def survives(call, value):
    index = filled(table(id=[1, 2], importance=[0.5, 0.25]))
    before = pickle.dumps(index)
    try:
        call(index, value)
    except (InputError, KeyError):
        assert pickle.dumps(index) == before
    if pickle.dumps(index) != before:
        assert_equals_scan(index, ks=(9,))
        assert [index[id].id for id in index] == list(index)
        assert state_of(pickle.loads(pickle.dumps(index))) == state_of(index)
        assert state_of(filled(index.to_columns())) == state_of(index)


@given(values)
def test_any_argument(value):
    for call in CALLS:
        survives(call, value)


@given(values, st.sampled_from([Schema(), Schema(missing="skip", unit="s", tz="UTC")]))
def test_any_column_or_cell(value, schema):
    for field in ("id", *ABSENT):
        for drawers in (table(**{field: value}), [{"id": 2, "created_at": at(NOW), field: value}]):
            survives(lambda index, rows: index.add(rows, replace=True, schema=schema), drawers)
        survives(
            lambda index, rows: index.update(rows, schema=schema), {"id": [1, 2], field: value}
        )


@given(values)
def test_any_column_or_cell_of_a_stores_own_fields(value):
    store = DrawerStore(":memory:")
    store.add(table(id=[1, 2], content=["a", "b"]))
    for field in STORED:
        for write, drawers in [
            (lambda rows: store.add(rows, replace=True), table(**{field: value})),
            (store.update, [{"id": 2, field: value}]),
        ]:
            before = state_of(store)
            try:
                write(drawers)
            except InputError:
                assert state_of(store) == before
    copy = DrawerStore(":memory:")
    copy.add(store.to_columns())
    assert state_of(copy) == state_of(store)
