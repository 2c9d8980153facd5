"""The field for the two array jobs: score every row, and find the best k."""

from functools import partial

import numpy as np

import dwindle
from harness import data
from harness.labels import HAND_TUNED, LIMIT, OURS
from harness.settings import THREADS
from peers import with_duckdb, with_jax, with_numba, with_numexpr, with_numpy, with_polars

LIBRARIES = {
    "numexpr": with_numexpr,
    "Numba": with_numba,
    "JAX": with_jax,
    "Polars": with_polars,
    "DuckDB": with_duckdb,
}


def kernel(job):
    """dwindle's method for a job."""
    if job == "discount":
        return dwindle.DiscountConfig().subjective_value
    if job == "confidence":
        return dwindle.ConfidenceConfig().confidence
    return dwindle.DecayConfig(curve=job, exponent=data.EXPONENT).effective_importance


def our_fill(job, columns):
    arrays = list(columns.values())
    method, out = kernel(job), np.empty(len(arrays[0]), np.float32)
    # Written out, as a user would. Passing keywords through `partial` builds a dict at each call.
    if len(arrays) == 3:
        a, b, c = arrays
        return lambda: method(a, b, c, out=out)
    a, b, c, d, e = arrays
    return lambda: method(a, b, c, d, e, out=out)


def our_top(job, columns, k):
    if job == "table":
        return partial(dwindle.rank, columns, k, now=data.NOW)
    config = {"discount": dwindle.DiscountConfig, "confidence": dwindle.ConfidenceConfig}
    return partial(config.get(job, dwindle.DecayConfig)().top_k, *columns.values(), k=k)


def fill(job, columns):
    field = {OURS: our_fill(job, columns), **with_numpy.both(with_numpy.fill, job, columns)}
    if THREADS > 1:
        field["NumPy, threaded"] = with_numpy.fill(job, columns, THREADS)
    field |= {name: library.fill(job, columns) for name, library in LIBRARIES.items()}
    if job in with_numba.TUNED:
        field[HAND_TUNED] = with_numba.fill(with_numba.TUNED[job], columns)
    return field | {LIMIT: with_numba.bare_fill(job, columns)}


def top(job, columns, k, libraries=tuple(LIBRARIES)):
    field = {OURS: our_top(job, columns, k), **with_numpy.both(with_numpy.top, job, columns, k)}
    if THREADS > 1:
        field["NumPy, threaded"] = with_numpy.top(job, columns, k, THREADS)
    field |= {name: LIBRARIES[name].top(job, columns, k) for name in libraries}
    if job in with_numba.CEILINGS:
        field[HAND_TUNED] = with_numba.top(job, columns, k, pruned=True)
    return field | {LIMIT: with_numba.bare_read(columns)}
