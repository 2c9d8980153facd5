"""The seeded inputs. Every contender in a race gets the same arrays."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.settings import SHRINK

BENCHES = Path(__file__).parents[1]
MILLION = 1_000_000 // SHRINK
ROWS = 10 * MILLION
SPAN_DAYS = 730
DAY = 86_400
NOW = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp())

CURVES = ["exponential", "hyperbolic", "gaussian", "linear", "power"]
ORDERS = ["shuffled", "in creation order", "rising", "all equal", "underflowing"]

# dwindle's defaults, which the peers have as constants.
HALF_LIFE, FLOOR, BOOST, CAP = 90.0, 0.05, 0.05, 0.3
SOURCE_SCORES, REF_BOOST = (0.8, 0.7, 0.6, 0.5, 0.1), 1.5
# At the default of 1, the power curve is the hyperbolic one.
EXPONENT = 0.7
POWER_RATE = (2 ** (1 / EXPONENT) - 1) / HALF_LIFE


def columns(job, rows):
    """The arguments of a kernel: a curve's name, "confidence" or "discount"."""
    rng = np.random.default_rng(0)

    def uniform(top):
        return rng.random(rows, np.float32) * np.float32(top)

    if job == "discount":
        return {"amount": uniform(100), "delay": uniform(SPAN_DAYS), "rate": uniform(0.25)}
    if job == "confidence":
        return {
            "source": rng.integers(0, len(SOURCE_SCORES), rows, np.uint8),
            "confirmations": _counts(rng, rows).astype(np.int32),
            "contributors": _counts(rng, rows).astype(np.int32),
            "age": uniform(SPAN_DAYS),
            "has_ref": rng.random(rows) < 0.5,
        }
    boost = _counts(rng, rows).astype(np.float32) * np.float32(BOOST)
    return {"base": uniform(1), "age": uniform(SPAN_DAYS), "boost": boost}


def arranged(shuffled, order):
    """Decay columns in one of `ORDERS`."""
    base, age, boost = shuffled.values()
    if order == "all equal":
        return {name: np.full_like(column, column[0]) for name, column in shuffled.items()}
    if order == "underflowing":  # from 126 half-lives on, where subnormal floats begin
        return {**shuffled, "age": age * np.float32(4) + np.float32(126 * HALF_LIFE)}
    if order == "in creation order":
        return {**shuffled, "age": np.sort(age)[::-1].copy()}
    if order == "rising":
        rows = np.argsort(base * np.exp2(-age / HALF_LIFE) + np.minimum(boost, CAP))
        return {name: column[rows] for name, column in shuffled.items()}
    return shuffled


def table(rows, unit="us", seed=0):
    """Drawers in the types that a DataFrame holds."""
    rng = np.random.default_rng(seed)
    micros = NOW * 10**6 - rng.integers(0, SPAN_DAYS * DAY * 10**6, rows)
    return {
        "importance": rng.random(rows),
        "created_at": micros.view("M8[us]").astype(f"M8[{unit}]", copy=False),
        "access_count": _counts(rng, rows),
    }


def ticks(created_at):
    """`NOW` and one half-life, in the unit of a timestamp column."""
    per_second = int(np.timedelta64(1, "s") / np.timedelta64(1, np.datetime_data(created_at.dtype)))
    return NOW * per_second, HALF_LIFE * DAY * per_second


def _counts(rng, rows):
    counts = rng.geometric(0.5, rows)
    counts -= 1
    return counts


DOMAINS = ["chat", "notes", "code", "news", "law", "travel", "health", "misc"]
DOMAIN_HALF_LIVES = {"chat": 14.0, "news": 7.0, "code": 180.0, "law": 720.0}


def every_field(rows):
    """An Arrow table as an application would hold it, with nulls in every optional field."""
    rng, clean = np.random.default_rng(7), table(rows)
    created = clean["created_at"].view(np.int64)
    instant = pa.timestamp("us", "UTC")

    def mostly(share, values, type=None):
        return pa.array(values, type, mask=rng.random(rows) >= share)

    accessed = created + ((NOW * 10**6 - created) * rng.random(rows)).astype(np.int64)
    expires = created + rng.integers(0, 2 * SPAN_DAYS * DAY * 10**6, rows)
    return pa.table(
        {
            "id": np.arange(rows),
            "importance": clean["importance"],
            "created_at": pa.array(created, instant),
            "last_accessed_at": mostly(0.6, accessed, instant),
            "access_count": mostly(0.9, clean["access_count"]),
            "domain": pa.array(DOMAINS).take(mostly(0.9, rng.integers(0, len(DOMAINS), rows))),
            "pinned": mostly(0.5, rng.random(rows) < 1e-4),
            "expires_at": mostly(0.15, expires, instant),
        }
    )


def power_law(rng, rows, sets):
    """A set for each row. The largest holds about a third of them."""
    return (rng.zipf(1.4, rows) - 1) % sets
