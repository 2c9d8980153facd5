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
L1, L3, L5, L7 = (f32(2 / n) for n in (1, 3, 5, 7))
SQRT_HALF_BITS = f32(0.5**0.5).view(np.int32)


def polynomial(age):
    """Numba calls the C library's exp2 row by row. Written out like this, it vectorises."""
    x = max(age * RATE, f32(-126))
    whole = np.int32(x - f32(0.5))
    r = x - f32(whole)
    series = ONE + r * (C1 + r * (C2 + r * (C3 + r * (C4 + r * (C5 + r * C6)))))
    return series * np.int32((whole + 127) << 23).view(f32)


def polynomial_log(count):
    """The natural logarithm of a number from 1 up, written out so that it vectorises too."""
    bits = f32(count).view(np.int32)
    whole = np.int32(bits - SQRT_HALF_BITS) >> 23
    m = np.int32(bits - (whole << 23)).view(f32)
    s = (m - ONE) / (m + ONE)
    square = s * s
    return f32(np.int32(whole)) * C1 + s * (L1 + square * (L3 + square * (L5 + square * L7)))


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


inlined_exp2, inlined_log = jit(polynomial, inline="always"), jit(polynomial_log, inline="always")


def tuned_confidence(c, i):
    """Selects stand in for the look-up, which would be a gather."""
    score = SOURCE_SCORES[4]
    score = SOURCE_SCORES[3] if c[0][i] == 3 else score
    score = SOURCE_SCORES[2] if c[0][i] == 2 else score
    score = SOURCE_SCORES[1] if c[0][i] == 1 else score
    score = SOURCE_SCORES[0] if c[0][i] == 0 else score
    score *= inlined_log(f32(c[1][i]) + f32(2)) * min(max(f32(c[2][i]), ONE), f32(3))
    return score * inlined_exp2(c[3][i]) * (ONE + REF_BOOST * f32(c[4][i]))


def table(c, i):
    return f32(c[0][i]) * np.exp2(f32(c[3] - c[1][i]) * c[4]) + min(f32(c[2][i]) * BOOST, CAP)


FORMULAS = {name: importance(curve) for name, curve in CURVES.items()} | {
    "confidence": confidence,
    "tuned confidence": tuned_confidence,
    "discount": lambda c, i: c[0][i] / (ONE + c[1][i] * c[2][i]),
    "table": table,
    "bare": lambda c, i: c[0][i] + c[1][i] + c[2][i],
    "bare confidence": lambda c, i: f32(c[0][i] ^ c[1][i] ^ c[2][i] ^ c[4][i]) + c[3][i],
}
# The formula of each kernel that hand-tuning speeds up. Discounting has no slow function in it.
TUNED = {"exponential": "polynomial", "confidence": "tuned confidence"}
# What a row would score at age zero. Most rows cannot win even then, and need no exp.
CEILINGS = {
    "exponential": lambda c, i: c[0][i] + min(c[2][i], CAP),
    "table": lambda c, i: f32(c[0][i]) + min(f32(c[2][i]) * BOOST, CAP),
}


def fill(job, columns):
    arrays = _arrays(job, columns)
    out = np.empty(len(arrays[0]), f32)
    return [_direct_call(job, arrays, out), *forms(_filler(job), arrays, out, lambda out: out)]


def top(job, columns, k, pruned=False):
    heaps = np.empty((THREADS, k), f32), np.empty((THREADS, k), np.int64)
    spans = [_selector(job, bounds) for bounds in ([1, 2] if pruned else [0])]
    return [form for span in spans for form in forms(span, _arrays(job, columns), heaps, merge)]


def bare_fill(job, columns):
    """The limit for `fill`: reads the same bytes and writes the same bytes."""
    return fill("bare confidence" if job == "confidence" else "bare", columns)


def bare_read(columns):
    """The limit for `top`: reads the same bytes, column after column or side by side."""
    words = tuple(map(_words, columns.values()))
    sums = np.empty(THREADS, np.uint32)
    abreast = [_abreast] if [len(column) for column in words] == [len(words[0])] * 3 else []
    return [form for span in [_in_turn, *abreast] for form in forms(span, words, sums, id)]


def _words(column):
    """Read-only, since Numba can loop only over a tuple of arrays that are all of one type."""
    words = column.view(np.uint8)[: column.nbytes // 4 * 4].view(np.uint32)
    words.flags.writeable = False
    return words


def _arrays(job, columns):
    if job != "table":
        return tuple(columns.values())
    base, created_at, hits = columns.values()
    now, half_life = data.ticks(created_at)
    return base, created_at.view(np.int64), hits, now, f32(-1 / half_life)


def forms(span, arrays, state, finish):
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
def share(column, part, parts):
    """Unsigned rows spare Numba its check for negative indices, which stops vectorising."""
    return np.uint64(len(column) * part // parts), np.uint64(len(column) * (part + 1) // parts)


@cache
def _filler(job):
    formula = jit(FORMULAS[job], inline="always")
    clamps = job in (*CURVES, "confidence", "tuned confidence")
    lowest = FLOOR if job in CURVES else ZERO

    @loop
    def span(arrays, out, part, parts):
        start, end = share(out, part, parts)
        for i in range(start, end):
            value = formula(arrays, i)
            out[i] = min(max(value, lowest), ONE) if clamps else value

    return span


def _direct_call(job, arrays, out):
    """The cheapest call on one thread: Numba finds the types of arrays faster than of a tuple."""
    run = _with_plain_arguments(job, len(arrays))
    if len(arrays) == 3:
        a, b, c = arrays
        return lambda: run(a, b, c, out) or out
    a, b, c, d, e = arrays
    return lambda: run(a, b, c, d, e, out) or out


@cache
def _with_plain_arguments(job, count):
    span = _filler(job)
    if count == 3:
        return loop(lambda a, b, c, out: span((a, b, c), out, 0, 1))
    return loop(lambda a, b, c, d, e, out: span((a, b, c, d, e), out, 0, 1))


@cache
def _selector(job, bounds):
    """With one bound, a row must pass its ceiling. With two, its base alone is tried first."""
    formula = jit(FORMULAS[job], inline="always")
    ceiling = jit(CEILINGS[job], inline="always") if bounds else formula

    @loop
    def span(arrays, heaps, part, parts):
        heaps[0][part::parts] = -1
        scores, rows, bar = heaps[0][part], heaps[1][part], f32(-1)
        start, end = share(arrays[0], part, parts)
        for back in range(end - start):  # the latest rows tend to win
            i = end - back - np.uint64(1)
            if bounds == 2 and f32(arrays[0][i]) + CAP <= bar:
                continue
            if bounds and ceiling(arrays, i) <= bar:
                continue
            score = formula(arrays, i)
            if score > bar:
                bar = replace_least(scores, rows, score, i)

    return span


@loop
def replace_least(scores, rows, score, row):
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


def merge(heaps):
    scores, rows = heaps
    return rows.take(scores.argsort(axis=None)[: -scores.shape[1] - 1 : -1])


@jit
def _in_turn(words, sums, part, parts):
    total = np.uint32(0)
    for column in words:
        start, end = share(column, part, parts)
        for i in range(start, end):
            total = np.uint32(total ^ column[i])
    sums[part] = total


@jit
def _abreast(words, sums, part, parts):
    total, (a, b, c) = np.uint32(0), words
    start, end = share(a, part, parts)
    for i in range(start, end):
        total = np.uint32(total ^ a[i] ^ b[i] ^ c[i])
    sums[part] = total
