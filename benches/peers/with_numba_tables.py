"""Numba on a table's own buffers: the best of a table with every field, and of each tenant."""

from functools import cache, partial

import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from harness import data
from harness.settings import THREADS
from peers import with_numba
from peers.with_numba import BOOST, CAP, f32, jit, loop, replace_least, share

inlined = jit(inline="always")
NOW = data.NOW * 10**6
NAT = np.iinfo(np.int64).min
USUAL_RATE = f32(-1 / (data.HALF_LIFE * data.DAY * 10**6))
RATES = f32([-1 / (days * data.DAY * 10**6) for days in data.DOMAIN_HALF_LIVES.values()])
# Each domain's name as an integer, with its length in the top byte.
NAMES = np.uint64(
    [int.from_bytes(name.encode(), "little") | len(name) << 56 for name in data.DOMAIN_HALF_LIVES]
)
TRUE = id(True)
NO_BYTES = np.frombuffer(b"", np.uint8)
FIELDS = ["importance", "created_at", "last_accessed_at", "access_count", "pinned", "expires_at"]


def top_of_every_field(table, k, pruned):
    """For `data.every_field` in Polars, Arrow or pandas, with age counted from the last access.

    With `pruned`, a row whose importance cannot win even with a full boost is read no further.
    """
    heaps = np.empty((THREADS, k), f32), np.empty((THREADS, k), np.int64)
    columns, *readers = _open(table)
    return with_numba.forms(_selector(*readers, pruned), columns, heaps, with_numba.merge)


def bare_read(table):
    """The limit for a ranking that checks every value: reads each buffer but that of the ids."""
    columns, *_ = _open(table)
    return with_numba.bare_read(dict(enumerate(buffer for pair in columns for buffer in pair)))


def _open(table):
    """A pair of buffers for each field, and the functions that read a cell of each kind."""
    if isinstance(table, pd.DataFrame):
        return _from_pandas(table), _unless_nat, _count_or_nan, _is_true, _name_by_offsets
    if isinstance(table, pl.DataFrame):
        arrow = table.to_arrow(compat_level=pl.CompatLevel.newest())
        return _from_arrow(arrow), _if_valid, _count_if_valid, _is_set, _name_by_view
    return _from_arrow(table), _if_valid, _count_if_valid, _is_set, _name_by_offsets


def _buffers(column, *dtypes):
    """The validity of an Arrow column, and then its other buffers as these types."""
    [chunk] = column.chunks
    assert chunk.offset == 0
    pairs = zip(chunk.buffers(), [np.uint8, *dtypes], strict=False)
    return [np.frombuffer(buffer or b"", dtype) for buffer, dtype in pairs]


def _text(column):
    """A text column's validity, offsets and bytes, or its validity and views."""
    if pa.types.is_string_view(column.type):
        return *_buffers(column, np.uint32), NO_BYTES
    offsets = np.int64 if pa.types.is_large_string(column.type) else np.int32
    return _buffers(column, offsets, np.uint8)


def _from_arrow(table):
    types = {"importance": np.float64, "pinned": np.uint8}
    fields = [tuple(_buffers(table[name], types.get(name, np.int64))) for name in FIELDS]
    validity, *text = _text(table["domain"])
    return *fields, (validity, NO_BYTES), tuple(text)


def _from_pandas(frame):
    def values(name):
        array = np.asarray(frame[name].values)
        if array.dtype == object:  # their addresses tell True from the rest
            return np.frombuffer(array.data, np.int64)
        return array.view(np.int64) if array.dtype.kind == "M" else array

    validity, *text = _text(pa.chunked_array(pa.array(frame["domain"])))
    return *((NO_BYTES, values(name)) for name in FIELDS), (validity, NO_BYTES), tuple(text)


@inlined
def _bit(bits, row):
    return bits[row >> np.uint64(3)] >> (row & np.uint64(7)) & np.uint64(1) != 0


@inlined
def _if_valid(column, row, otherwise):
    return column[1][row] if _bit(column[0], row) else otherwise


@inlined
def _unless_nat(column, row, otherwise):
    return otherwise if column[1][row] == NAT else column[1][row]


@inlined
def _count_if_valid(column, row):
    return f32(_if_valid(column, row, 0))


@numba.njit
def _count_or_nan(column, row):
    """Compiled without fastmath, which assumes that there is no NaN."""
    return f32(column[1][row]) if column[1][row] > 0 else f32(0)


@inlined
def _is_set(column, row):
    return _bit(column[0], row) and _bit(column[1], row)


@inlined
def _is_true(column, row):
    return column[1][row] == TRUE


@inlined
def _name_by_offsets(text, row):
    offsets, letters = text
    start, end = offsets[row], offsets[row + np.uint64(1)]
    name = np.uint64(end - start) << np.uint64(56)
    for at in range(min(end - start, 7)):
        name |= np.uint64(letters[start + at]) << np.uint64(8 * at)
    return name


@inlined
def _name_by_view(text, row):
    """A view holds the length of a short text, and then the text itself."""
    views, at = text[0], np.uint64(4) * row
    letters = np.uint64(views[at + np.uint64(1)]) | np.uint64(views[at + np.uint64(2)]) << 32
    return np.uint64(letters) | np.uint64(views[at]) << np.uint64(56)


@cache
def _selector(instant, count, flag, name_of, pruned):
    @loop
    def span(columns, heaps, part, parts):
        importance, created, accessed, counts, pinned, expires, has_domain, domain = columns
        heaps[0][part::parts] = -1
        scores, rows, bar = heaps[0][part], heaps[1][part], f32(-1)
        start, end = share(importance[1], part, parts)
        for row in range(start, end):
            base = f32(importance[1][row])
            if pruned and base + CAP <= bar:
                continue
            boost = min(count(counts, row) * BOOST, CAP)
            if (pruned and base + boost <= bar) or instant(expires, row, NOW) < NOW:
                continue
            rate = USUAL_RATE
            if _bit(has_domain[0], row):
                name = name_of(domain, row)
                for place in range(len(NAMES)):
                    rate = RATES[place] if name == NAMES[place] else rate
            if not flag(pinned, row):
                base *= np.exp2(f32(NOW - instant(accessed, row, created[1][row])) * rate)
            if base + boost > bar:
                bar = replace_least(scores, rows, base + boost, row)

    return span


def top_per_tenant(frame, k):
    """For tenants that are small whole numbers, which index each thread's heaps with no hashing."""
    names = ["importance", "created_at", "access_count", "tenant"]
    base, created_at, hits, tenant = (frame[name].to_numpy() for name in names)
    now, half_life = data.ticks(created_at)
    columns = base, created_at.view(np.int64), hits, now, f32(-1 / half_life), tenant
    return partial(_best_per_tenant, columns, k)


_score = jit(with_numba.table, inline="always")


@jit(parallel=True)
def _best_per_tenant(columns, k):
    tenant = columns[5]
    tenants = tenant.max() + 1
    scores = np.full((THREADS, tenants, k), f32(-1))
    rows = np.full((THREADS, tenants, k), -1)
    bars = np.full((THREADS, tenants), f32(-1))
    for part in numba.prange(THREADS):
        _fill_heaps(columns, scores[part], rows[part], bars[part], np.int64(part))
    for own in numba.prange(tenants):
        _merge_heaps(scores, rows, np.int64(own))
    winners = rows[0].ravel()
    return winners[winners >= 0]


@loop
def _fill_heaps(columns, scores, rows, bars, part):
    start, end = share(columns[5], part, THREADS)
    for row in range(start, end):
        own, score = np.uint64(columns[5][row]), _score(columns, row)
        if score > bars[own]:
            bars[own] = replace_least(scores[own], rows[own], score, row)


@loop
def _merge_heaps(scores, rows, own):
    for part in range(1, THREADS):
        for place in range(scores.shape[2]):
            score, row = scores[part, own, place], rows[part, own, place]
            if score > scores[0, own, 0]:
                replace_least(scores[0, own], rows[0, own], score, row)
