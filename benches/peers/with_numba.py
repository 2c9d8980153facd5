"""Numba with fastmath: one fused loop on every thread, and for top-k a heap for each."""

from functools import cache, partial
from math import factorial, log

import numba
import numpy as np

from harness import data
from harness.settings import THREADS

f32 = np.float32
jit = partial(numba.njit, fastmath=True, error_model="numpy")
# Without the runtime there is no reference counting in the loops, which would stop vectorising.
loop = jit(_nrt=False)
ZERO, ONE, CAP, FLOOR, BOOST = map(f32, (0, 1, data.CAP, data.FLOOR, data.BOOST))
HALF_LIFE, RATE = f32(data.HALF_LIFE), f32(-1 / data.HALF_LIFE)
POWER_RATE, EXPONENT = f32(data.POWER_RATE), f32(data.EXPONENT)
SOURCE_SCORES, REF_BOOST = f32(data.SOURCE_SCORES) / f32(3 * log(2)), f32(data.REF_BOOST - 1)
C1, C2, C3, C4, C5, C6 = (f32(log(2) ** n / factorial(n)) for n in range(1, 7))


def polynomial(age):
    """Numba calls the C library's exp2 row by row. Written out like this, it vectorises."""
    x = max(age * RATE, f32(-126))
    whole = np.int32(x - f32(0.5))
    r = x - f32(whole)
    series = ONE + r * (C1 + r * (C2 + r * (C3 + r * (C4 + r * (C5 + r * C6)))))
    return series * np.int32((whole + 127) << 23).view(f32)


# exp2 was faster than exp here, and ** level with exp and log.
CURVES = {
    "exponential": lambda age: np.exp2(age * RATE),
    "hyperbolic": lambda age: HALF_LIFE / (HALF_LIFE + age),
    "gaussian": lambda age: np.exp2(age * age * (RATE / HALF_LIFE)),
    "linear": lambda age: max(ZERO, ONE - age * (f32(0.5) / HALF_LIFE)),
    "power": lambda age: (ONE + POWER_RATE * age) ** -EXPONENT,
    "polynomial": polynomial,
}


# A formula takes the tuple of columns and a row.
def importance(curve):
    curve = jit(curve, inline="always")
    return lambda c, i: c[0][i] * curve(c[1][i]) + min(c[2][i], CAP)


def confidence(c, i):
    score = SOURCE_SCORES[c[0][i]] * log(f32(c[1][i] + 2)) * f32(min(max(c[2][i], 1), 3))
    return score * np.exp2(c[3][i] * RATE) * (ONE + REF_BOOST * f32(c[4][i]))


def table(c, i):
    return f32(c[0][i]) * np.exp2(f32(c[3] - c[1][i]) * c[4]) + min(f32(c[2][i]) * BOOST, CAP)


FORMULAS = {name: importance(curve) for name, curve in CURVES.items()} | {
    "confidence": confidence,
    "discount": lambda c, i: c[0][i] / (ONE + c[1][i] * c[2][i]),
    "table": table,
    "bare": lambda c, i: c[0][i] + c[1][i] + c[2][i],
    "bare confidence": lambda c, i: f32(c[0][i] ^ c[1][i] ^ c[2][i] ^ c[4][i]) + c[3][i],
}
# What a row would score at age zero. Most rows cannot win even then, and need no exp.
CEILINGS = {
    "exponential": lambda c, i: c[0][i] + min(c[2][i], CAP),
    "table": lambda c, i: f32(c[0][i]) + min(f32(c[2][i]) * BOOST, CAP),
}


def fill(job, columns):
    arrays = _arrays(job, columns)
    return _forms(_filler(job), arrays, np.empty(len(arrays[0]), f32), lambda out: out)


def top(job, columns, k, pruned=False):
    heaps = np.empty((THREADS, k), f32), np.empty((THREADS, k), np.int64)
    return _forms(_selector(job, pruned), _arrays(job, columns), heaps, _merge)


def bare_fill(job, columns):
    """The limit for `fill`: reads the same bytes and writes the same bytes."""
    return fill("bare confidence" if job == "confidence" else "bare", columns)


def bare_read(columns):
    """The limit for `top`: reads the same bytes, column after column or side by side."""
    words = tuple(c.view(np.uint8)[: c.nbytes // 4 * 4].view(np.uint32) for c in columns.values())
    sums = np.empty(THREADS, np.uint32)
    abreast = [_abreast] if [len(column) for column in words] == [len(words[0])] * 3 else []
    return [form for span in [_in_turn, *abreast] for form in _forms(span, words, sums, id)]


def _arrays(job, columns):
    if job != "table":
        return tuple(columns.values())
    base, created_at, hits = columns.values()
    now, half_life = data.ticks(created_at)
    return base, created_at.view(np.int64), hits, now, f32(-1 / half_life)


def _forms(span, arrays, state, finish):
    """`span(arrays, state, part, parts)` on one thread, and on all of them."""

    def serial():
        span(arrays, state, 0, 1)
        return finish(state)

    def parallel():
        _on_all_threads(span)(arrays, state)
        return finish(state)

    return [serial, parallel] if THREADS > 1 else [serial]


@cache
def _on_all_threads(span):
    @jit(parallel=True)
    def run(arrays, state):
        for part in numba.prange(THREADS):
            span(arrays, state, np.int64(part), THREADS)

    return run


@jit
def _share(column, part, parts):
    """Unsigned rows spare Numba its check for negative indices, which stops vectorising."""
    return np.uint64(len(column) * part // parts), np.uint64(len(column) * (part + 1) // parts)


@cache
def _filler(job):
    formula = jit(FORMULAS[job], inline="always")
    clamps, lowest = job in (*CURVES, "confidence"), FLOOR if job in CURVES else ZERO

    @loop
    def span(arrays, out, part, parts):
        start, end = _share(out, part, parts)
        for i in range(start, end):
            value = formula(arrays, i)
            out[i] = min(max(value, lowest), ONE) if clamps else value

    return span


@cache
def _selector(job, pruned):
    formula = jit(FORMULAS[job], inline="always")
    ceiling = jit(CEILINGS[job], inline="always") if pruned else formula

    @loop
    def span(arrays, heaps, part, parts):
        heaps[0][part::parts] = -1
        scores, rows, bar = heaps[0][part], heaps[1][part], f32(-1)
        start, end = _share(arrays[0], part, parts)
        for back in range(end - start):  # the latest rows tend to win
            i = end - back - np.uint64(1)
            if pruned and ceiling(arrays, i) <= bar:
                continue
            score = formula(arrays, i)
            if score > bar:
                bar = _replace_least(scores, rows, score, i)

    return span


@loop
def _replace_least(scores, rows, score, row):
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        scores[at], rows[at], at = scores[child], rows[child], child
    scores[at], rows[at] = score, row
    return scores[0]


def _merge(heaps):
    scores, rows = heaps
    return rows.take(scores.argsort(axis=None)[: -scores.shape[1] - 1 : -1])


@jit
def _in_turn(words, sums, part, parts):
    total = np.uint32(0)
    for column in words:
        start, end = _share(column, part, parts)
        for i in range(start, end):
            total = np.uint32(total ^ column[i])
    sums[part] = total


@jit
def _abreast(words, sums, part, parts):
    total, (a, b, c) = np.uint32(0), words
    start, end = _share(a, part, parts)
    for i in range(start, end):
        total = np.uint32(total ^ a[i] ^ b[i] ^ c[i])
    sums[part] = total
