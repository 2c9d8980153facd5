"""JAX under jit, on arrays that are already on its CPU device."""

from math import log

import jax
import jax.numpy as jnp

from harness.data import (
    CAP,
    CURVES,
    EXPONENT,
    FLOOR,
    HALF_LIFE,
    POWER_RATE,
    REF_BOOST,
    SOURCE_SCORES,
)

RATE = -log(2) / HALF_LIFE
FACTORS = {
    "exponential": lambda age: jnp.exp(age * RATE),
    "hyperbolic": lambda age: HALF_LIFE / (HALF_LIFE + age),
    "gaussian": lambda age: jnp.exp(age * age * (RATE / HALF_LIFE)),
    "linear": lambda age: jnp.maximum(0, 1 - age * (0.5 / HALF_LIFE)),
    "power": lambda age: jnp.exp(-EXPONENT * jnp.log(1 + POWER_RATE * age)),
}


def value(job, c):
    if job == "discount":
        return c["amount"] / (1 + c["rate"] * c["delay"])
    if job == "confidence":
        base = SOURCE_SCORES[0]
        for code, score in enumerate(SOURCE_SCORES):
            base = jnp.where(c["source"] == code, score, base)
        score = base * jnp.log2(c["confirmations"] + 2.0) * c["contributors"].clip(1, 3) / 3
        return score * jnp.exp(c["age"] * RATE) * jnp.where(c["has_ref"], REF_BOOST, 1)
    return c["base"] * FACTORS[job](c["age"]) + jnp.minimum(c["boost"], CAP)


def fill(job, columns):
    """Donating the last result is JAX's `out=`."""
    columns = jax.device_put(columns)
    limits = () if job == "discount" else (FLOOR if job in CURVES else 0, 1)
    out = jnp.zeros(len(next(iter(columns.values()))), jnp.float32)
    run = jax.jit(lambda _, c: value(job, c).clip(*limits), donate_argnums=0, keep_unused=True)

    def call():
        nonlocal out
        out = run(out, columns).block_until_ready()
        return out

    return call


def top(job, columns, k):
    columns = jax.device_put(columns)
    run = jax.jit(lambda c: jax.lax.top_k(value(job, c), k)[1])
    return lambda: run(columns).block_until_ready()
