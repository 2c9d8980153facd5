"""Random drawers and queries for `RecallOracle`."""

import math
import random

import dwindle
import numpy as np
from dwindle import DecayConfig, Tilt, WeightedSum

from support.recall_oracle import CLOCK_SKEW, DAY, TERMS
from support.where_oracle import draw_metadata, draw_where

NOW = 1_780_272_000

GROUPS = ("ann", "bob", "cat")
DOMAINS = ["news", "law", "chat"]
EPISODES = ["e0", "e1", "e2", "e3"]
FACT_KEYS = list("abcdef")
DECAYS = [
    DecayConfig(),
    DecayConfig(40, domain_half_lives={"news": 3, "law": math.inf}, age_from="last_accessed_at"),
    DecayConfig(20, curve="linear", floor=0, grace_days=5),
    DecayConfig(30, curve="hyperbolic"),
]
BLENDS = [Tilt(), Tilt(0), Tilt(0.5), Tilt(1), WeightedSum(), WeightedSum(0, 1, 0.5)]

_SPELLINGS = list(TERMS)
_FREQUENCIES = 1 / np.arange(2, len(TERMS) + 2)
_THRESHOLDS = np.cumsum(_FREQUENCIES / _FREQUENCIES.sum())


def _one_huge_component(rng, noise):
    noise[np.arange(len(noise)), rng.integers(min(noise.shape[1], 3), size=len(noise))] *= 1e4
    return noise


def _duplicates(rng, noise):
    """Copies of three vectors, exact or nearer to each other than a code can tell."""
    originals = np.random.default_rng(0).normal(size=(3, noise.shape[1]))
    jitter = rng.choice([0, 0, 1e-6, 1e-2, 0.1], (len(noise), 1))
    return originals[rng.integers(3, size=len(noise))] + jitter * noise


SHAPES = {
    "scattered": lambda rng, noise: noise,
    "very different norms": lambda rng, noise: noise * 10 ** rng.uniform(-30, 30, (len(noise), 1)),
    "one huge component": _one_huge_component,
    "duplicates": _duplicates,
    # Any two have a cosine of about 0.8, and of about -0.8 with a query that is turned round.
    "narrow cone": lambda rng, noise: 2 + noise,
    # Any two have a cosine of about 0.99, which is above the cap on a query's usual cosine.
    "needle": lambda rng, noise: 10 + noise,
}


def draw_vectors(rng, count, dimensions, shape):
    return SHAPES[shape](rng, rng.normal(size=(count, dimensions))).astype(np.float32)


def draw_text(rng, most_words):
    places = np.searchsorted(_THRESHOLDS, rng.random(rng.integers(1, most_words + 1)))
    return " ".join(_SPELLINGS[place] for place in places)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def days_ago(rng, low, high):
    """A whole number of days, so that times often tie with each other and with a filter's edge."""
    return NOW - DAY * int(rng.integers(low, high))


def _python_rng(rng):
    return random.Random(int(rng.integers(2**62)))


def draw_drawers(rng, ids, vectors, groups=(None,)):
    def often(share, value):
        return value if rng.random() < share else None

    def creation():
        if rng.random() < 0.05:
            return NOW + pick(rng, [1, CLOCK_SKEW, CLOCK_SKEW + 1])
        return days_ago(rng, -5, 200)

    for_metadata = _python_rng(rng)
    drawers = []
    for id, vector in zip(ids, vectors, strict=True):
        if drawers and rng.random() < 0.1:  # a twin, which only its position sets apart
            drawers.append(pick(rng, drawers) | {"id": id, "group": pick(rng, groups)})
            continue
        drawers.append(
            {
                "id": id,
                "group": pick(rng, groups),
                "content": often(0.8, draw_text(rng, 12)),
                "vector": often(0.85, vector),
                "metadata": often(0.9, draw_metadata(for_metadata)),
                "fact_key": often(0.2, pick(rng, FACT_KEYS)),
                "episode": often(0.6, pick(rng, EPISODES)),
                "importance": int(rng.integers(0, 9)) / 8,
                "created_at": creation(),
                "last_accessed_at": often(0.4, days_ago(rng, -1, 100)),
                "access_count": pick(rng, [0, 0, 1, 9]),
                "domain": often(0.8, pick(rng, DOMAINS)),
                "pinned": bool(rng.random() < 0.05),
                "expires_at": often(0.2, days_ago(rng, -50, 50)),
            }
        )
    return drawers


def _some_of(rng, options, share):
    return {name: value for name, value in options.items() if rng.random() < share}


def _draw_filters(rng, groups):
    filters = {
        "domain": pick(rng, ["news", DOMAINS[1:]]),
        "episode": pick(rng, ["e0", EPISODES[1:], ("e1", "unheard", "e1"), {"e2", "e3"}]),
        "since": days_ago(rng, 40, 200),
        "until": days_ago(rng, 0, 60),
    }
    filters = _some_of(rng, filters, 0.15)
    filters |= _some_of(rng, {"where": draw_where(_python_rng(rng))}, 0.35)
    if named := [group for group in groups if group is not None]:
        filters["group"] = pick(rng, [*named, named, [named[-1], "nobody", named[0]], dwindle.ALL])
    return filters


def _draw_moment(rng):
    if rng.random() < 0.25:
        return {"as_of": days_ago(rng, 0, 100)}
    return {"now": pick(rng, [NOW, NOW, NOW, days_ago(rng, -10, 100)])}


def draw_query(rng, vector, groups=()):
    """The keywords of a `recall`."""
    text = {"text": draw_text(rng, 5)}
    vector = {"vector": vector * pick(rng, [1, 1, -1])}
    query = pick(rng, [text, text, vector, text | vector, text | vector])
    query |= {"k": pick(rng, [1, 3, 10, 25]), "blend": pick(rng, BLENDS)}
    options = {
        "keyword_weight": pick(rng, [0, 0.1, 0.9, 1]),
        "diversity": pick(rng, [0.2, 0.7, 1]),
        "min_score": pick(rng, [-0.2, 0, 0.1, 0.3, 0.6, 1]),
    }
    return query | _some_of(rng, options, 0.25) | _draw_moment(rng) | _draw_filters(rng, groups)


def draw_top(rng, groups=()):
    """The keywords of a `top`."""
    return {"k": pick(rng, [1, 15, 60, 10_000])} | _draw_moment(rng) | _draw_filters(rng, groups)


def draw_listing(rng, groups=()):
    """The keywords of a `list`."""
    query = {"limit": pick(rng, [7, 100, 1000]), "now": pick(rng, [NOW, days_ago(rng, -10, 100)])}
    options = {"history": True, "oldest_first": True, "fact_key": pick(rng, ["a", FACT_KEYS[1:]])}
    return query | _some_of(rng, options, 0.3) | _draw_filters(rng, groups)
