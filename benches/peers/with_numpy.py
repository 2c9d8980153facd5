"""NumPy in float32 with no temporaries, whole or in blocks that fit the cache."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import log

import numpy as np
from numpy._core.umath import clip  # np.clip without its Python wrapper

from harness import data
from harness.labels import BLOCKED, NUMPY

f32 = np.float32
BLOCKS = (2**15, 2**16, 2**17)
# A ufunc takes an array of no dimensions faster than a scalar.
ZERO, ONE, TWO, THREE, CAP, FLOOR, RATE = (
    np.array(value, f32) for value in (0, 1, 2, 3, data.CAP, data.FLOOR, -log(2) / data.HALF_LIFE)
)
SOURCE_SCORES = f32(data.SOURCE_SCORES) / f32(3 * log(2))


# On AVX2, exp and log were faster than exp2, log2 and power, and clip than minimum with a scalar.
def exponential(age, out):
    np.exp(np.multiply(age, RATE, out), out)


def hyperbolic(age, out):
    np.divide(f32(data.HALF_LIFE), np.add(age, f32(data.HALF_LIFE), out), out)


def gaussian(age, out):
    np.exp(np.multiply(np.square(age, out), RATE / f32(data.HALF_LIFE), out), out)


def linear(age, out):
    clip(np.add(np.multiply(age, f32(-0.5 / data.HALF_LIFE), out), ONE, out), ZERO, ONE, out)


def power(age, out):
    np.log(np.add(np.multiply(age, f32(data.POWER_RATE), out), ONE, out), out)
    np.exp(np.multiply(out, f32(-data.EXPONENT), out), out)


def importance(curve, out, spare, base, age, boost):
    curve(age, out)
    out *= base
    out += clip(boost, ZERO, CAP, spare)


def confidence(out, spare, source, confirmations, contributors, age, has_ref):
    exponential(age, out)
    out *= SOURCE_SCORES.take(source, out=spare, mode="wrap")
    out *= np.log(np.add(confirmations, TWO, spare, dtype=f32), spare)
    spare[:] = contributors
    out *= clip(spare, ONE, THREE, spare)
    out *= np.add(np.multiply(has_ref, f32(data.REF_BOOST - 1), spare), ONE, spare)


def discount(out, _, amount, delay, rate):
    np.divide(amount, np.add(np.multiply(delay, rate, out), ONE, out), out)


def table(out, spare, base, created_at, hits):
    now, half_life = data.ticks(created_at)
    np.subtract(now, created_at.view(np.int64), out, casting="unsafe")
    np.exp(np.multiply(out, f32(-log(2) / half_life), out), out)
    spare[:] = base
    out *= spare
    spare[:] = hits
    out += clip(np.multiply(spare, f32(data.BOOST), spare), ZERO, CAP, spare)


FORMULAS = {formula.__name__: formula for formula in (confidence, discount, table)} | {
    curve.__name__: partial(importance, curve)
    for curve in (exponential, hyperbolic, gaussian, linear, power)
}


def both(task, job, columns, *arguments):
    """`fill` or `top` on whole arrays and, if they span several blocks, block by block."""
    field = {NUMPY: task(job, columns, *arguments, blocked=False)}
    if _length(columns) > min(BLOCKS):
        field[BLOCKED] = task(job, columns, *arguments)
    return field


def fill(job, columns, threads=1, blocked=True):
    formula, out = FORMULAS[job], np.empty(_length(columns), f32)
    lowest = None if job == "discount" else ZERO if job == "confidence" else FLOOR

    def work(blocks):
        for _, _, spare, (part, *inputs) in blocks:
            formula(part, spare, *inputs)
            if lowest is not None:
                clip(part, lowest, ONE, part)
        return out

    if len(out) <= min(BLOCKS) or not blocked:
        return [partial(work, [(0, None, np.empty_like(out), [out, *columns.values()])])]
    return _forms(work, lambda outs: out, [out, *columns.values()], threads)


def top(job, columns, k, threads=1, blocked=True):
    """In blocks, only rows that beat the k-th best so far are kept. Whole, it is argpartition."""
    formula = FORMULAS[job]

    def best(found):
        rows, scores = map(np.concatenate, zip(*found, strict=True))
        keep = _best(scores, k)
        return rows[keep], scores[keep]

    def work(blocks):
        found, waiting, bar = [], 0, -np.inf
        for start, scores, spare, inputs in reversed(blocks):  # the latest rows tend to win
            formula(scores, spare, *inputs)
            rows = np.flatnonzero(scores > bar) if found else _best(scores, k)
            found.append((rows + start, scores[rows]))
            waiting += len(rows)
            if waiting >= k and len(blocks) > 1:
                found, waiting = [best(found)], 0
                bar = found[0][1][-1]
        return best(found) if len(found) > 1 else found[0]

    if blocked and _length(columns) > min(BLOCKS):
        return _forms(work, lambda found: best(found)[0], list(columns.values()), threads)
    scores, spare = np.empty((2, _length(columns)), f32)
    score = partial(formula, scores, spare, *columns.values())

    def whole():
        score()
        return _best(scores, k)

    return [whole]


def _best(scores, k):
    if len(scores) <= max(k, 256):
        return scores.argsort()[: -k - 1 : -1]
    rows = scores.argpartition(-k)[-k:]
    return rows[scores[rows].argsort()[::-1]]


def _length(columns):
    return len(next(iter(columns.values())))


def _forms(work, merge, arrays, threads):
    """`work` over blocks of each size. Views and scratch space are made before the timing."""
    rows = len(arrays[0])

    def blocks(size, part):
        scratch = np.empty((2, size), f32)
        return [
            (start, *scratch[:, : rows - start], [array[start : start + size] for array in arrays])
            for start in range(part * size, rows, threads * size)
        ]

    def form(size):
        parts = [part for part in map(partial(blocks, size), range(threads)) if part]
        if len(parts) == 1:
            return lambda: merge([work(parts[0])])
        pool = ThreadPoolExecutor(threads)
        return lambda: merge(list(pool.map(work, parts)))

    return [form(size) for size in {min(size, rows) for size in BLOCKS}]
