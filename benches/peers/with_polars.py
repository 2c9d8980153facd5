"""Polars lazy queries in float32, on whichever of its two engines is faster."""

import itertools
from math import log

import polars as pl
from polars import col

from harness import data
from harness.data import CAP, HALF_LIFE

RATE = -log(2) / HALF_LIFE
AGE = col("age")
# exp was faster than a power of 2.
FACTORS = {
    "exponential": (AGE * RATE).exp(),
    "hyperbolic": HALF_LIFE / (HALF_LIFE + AGE),
    "gaussian": (AGE * AGE * (RATE / HALF_LIFE)).exp(),
    "linear": (1 - AGE * (0.5 / HALF_LIFE)).clip(0),
    "power": (1 + data.POWER_RATE * AGE) ** -data.EXPONENT,
}


def value(job, columns):
    def single(name):
        return col(name).cast(pl.Float32)

    if job == "discount":
        return col("amount") / (1 + col("rate") * col("delay"))
    if job == "confidence":
        bases = pl.Series(data.SOURCE_SCORES, dtype=pl.Float32) / (3 * log(2))
        score = pl.lit(bases).gather(col("source")) * (single("confirmations") + 2).log()
        score *= single("contributors").clip(1, 3) * FACTORS["exponential"]
        return score * (1 + single("has_ref") * (data.REF_BOOST - 1))
    if job == "table":
        now, half_life = data.ticks(columns["created_at"])
        age = (now - col("created_at").to_physical()).cast(pl.Float32)
        boost = (single("access_count") * data.BOOST).clip(upper_bound=CAP)
        return single("importance") * (age * (-log(2) / half_life)).exp() + boost
    return col("base") * FACTORS[job] + col("boost").clip(upper_bound=CAP)


def fill(job, columns):
    score = value(job, columns)
    if job != "discount":
        score = score.clip(data.FLOOR if job in FACTORS else 0, 1)
    return _forms(pl.LazyFrame(columns).select(score))


def top(job, columns, k):
    scored = pl.LazyFrame(columns).select(score=value(job, columns)).with_row_index()
    return _forms(scored.top_k(k, by="score").sort("score", descending=True))


def _forms(query):
    def form(engine):
        return lambda: query.collect(engine=engine).to_series()

    return [form("in-memory"), form("streaming")]


def top_of_every_field(frame, k):
    """For `data.every_field`, with age counted from the last access."""
    now, micros = data.NOW * 10**6, data.DAY * 10**6
    rates = {name: -log(2) / (days * micros) for name, days in data.DOMAIN_HALF_LIVES.items()}
    usual = pl.lit(RATE / micros, pl.Float32)
    chained = usual
    for name, rate in rates.items():
        chained = pl.when(col("domain") == name).then(pl.lit(rate, pl.Float32)).otherwise(chained)
    looked_up = col("domain").replace_strict(rates, default=usual, return_dtype=pl.Float32)

    def forms(rate, filter_first):
        origin = pl.coalesce("last_accessed_at", "created_at").to_physical()
        fading = ((now - origin).cast(pl.Float32) * rate).exp()
        boost = (col("access_count").cast(pl.Float32).fill_null(0) * data.BOOST).clip(0, CAP)
        factor = pl.when(col("pinned")).then(1).otherwise(fading)
        score = col("importance").cast(pl.Float32) * factor + boost
        alive = (col("expires_at").to_physical() >= now).fill_null(True)
        rows = frame.lazy().filter(alive) if filter_first else frame.lazy()
        scored = rows.select("id", score=score if filter_first else pl.when(alive).then(score))
        return _forms(scored.top_k(k, by="score").sort("score", descending=True))

    options = itertools.product([chained, looked_up], [False, True])
    return [form for option in options for form in forms(*option)]
