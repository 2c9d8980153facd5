"""numexpr, compiled beforehand, with float32 constants. It has no top-k of its own."""

from math import log

import numexpr
import numpy as np

from harness import data

CONSTANTS = {
    "half_life": data.HALF_LIFE,
    "decay": -log(2) / data.HALF_LIFE,
    "bell": -log(2) / data.HALF_LIFE**2,
    "slope": 0.5 / data.HALF_LIFE,
    "power_rate": data.POWER_RATE,
    "power": -data.EXPONENT,
    "cap": data.CAP,
    "lowest": data.FLOOR,
    "ref_boost": data.REF_BOOST,
    "zero": 0,
    "one": 1,
    "two": 2,
    "three": 3,
} | {f"s{code}": score / 3 / log(2) for code, score in enumerate(data.SOURCE_SCORES)}
FACTORS = {
    "exponential": "exp(age * decay)",
    "hyperbolic": "half_life / (half_life + age)",
    "gaussian": "exp(age * age * bell)",
    "linear": "where(age * slope < one, one - age * slope, zero)",
    "power": "(one + power_rate * age) ** power",
}
BOOST = "where(boost < cap, boost, cap)"  # where was faster than minimum and maximum
VALUES = {name: f"base * {factor} + {BOOST}" for name, factor in FACTORS.items()} | {
    "discount": "amount / (one + rate * delay)",
    "confidence": """(
        where(source < 2, where(source == 0, s0, s1),
              where(source == 2, s2, where(source == 3, s3, s4)))
        * log(confirmations + two)
        * where(contributors < 2, one, where(contributors == 2, two, three))
        * exp(age * decay) * where(has_ref, ref_boost, one))""",
}


def fill(job, columns):
    # numexpr works out the repeated value once.
    capped = "where({0} > one, one, {0})"
    clamp = {"discount": "{0}", "confidence": capped}
    return _compiled(clamp.get(job, f"where({{0}} < lowest, lowest, {capped})"), job, columns)


def top(job, columns, k):
    score = _compiled("{}", job, columns)

    def call():
        scores = score()
        rows = scores.argpartition(-k)[-k:]
        return rows[scores[rows].argsort()[::-1]]

    return call


def _compiled(clamp, job, columns):
    text = clamp.format(" ".join(VALUES[job].split()))
    known = {name: np.array(value, np.float32) for name, value in CONSTANTS.items()} | columns
    names, _ = numexpr.necompiler.getExprNames(text, {})
    program = numexpr.NumExpr(text, [(n, numexpr.necompiler.getType(known[n])) for n in names])
    arguments = [known[name] for name in names]
    out = np.empty(len(next(iter(columns.values()))), np.float32)
    return lambda: program(*arguments, out=out, casting="same_kind", ex_uses_vml=False)
