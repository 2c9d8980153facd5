"""Every formula again, in plain float64 NumPy. It shares no code with the library.

Configs are read only for their fields. Array formulas first round their inputs and settings to
float32, as the array kernels do; `narrow=exact` keeps them whole, as the scalar calls do.
"""

from datetime import timedelta

import numpy as np

BASE_SCORES = np.array([0.8, 0.7, 0.6, 0.5, 0.1])
MAX_COUNT = 2**32 - 1


def f32(values):
    """Rounded to float32, held in float64."""
    return np.asarray(values, np.float64).astype(np.float32).astype(np.float64)


def exact(values):
    return np.asarray(values, np.float64)


@np.errstate(over="ignore", under="ignore")
def factor(config, age_days, half_life_days=None, *, narrow=f32):
    half_life = narrow(config.half_life_days if half_life_days is None else half_life_days)
    x = np.maximum(0, narrow(age_days) - narrow(config.grace_days)) / half_life
    s = narrow(config.exponent)
    return {
        "exponential": lambda: 2.0**-x,
        "hyperbolic": lambda: 1 / (1 + x),
        "gaussian": lambda: 2.0 ** -(x * x),
        "linear": lambda: np.maximum(0, 1 - x / 2),
        "power": lambda: (1 + (2 ** (1 / s) - 1) * x) ** -s,
    }[config.curve]()


def accumulated_boost(config, access_count, *, narrow=f32):
    boost = np.minimum(exact(access_count), MAX_COUNT) * narrow(config.access_boost)
    return np.minimum(boost, narrow(config.access_boost_cap))


def unclamped_importance(
    config, base, age_days, accumulated_boost=0.0, half_life_days=None, *, narrow=f32
):
    boost = np.minimum(narrow(accumulated_boost), narrow(config.access_boost_cap))
    return narrow(base) * factor(config, age_days, half_life_days, narrow=narrow) + boost


def effective_importance(
    config, base, age_days, accumulated_boost=0.0, half_life_days=None, *, narrow=f32
):
    value = unclamped_importance(
        config, base, age_days, accumulated_boost, half_life_days, narrow=narrow
    )
    return np.clip(value, narrow(config.floor), 1)


def effective_confidence(config, base, age_days, half_life_days=None, *, narrow=f32):
    return effective_importance(config, base, age_days, 0.0, half_life_days, narrow=narrow)


def value_ratio(config, delay, rate, *, narrow=f32):
    return 1 / (1 + narrow(rate) * narrow(delay) / narrow(config.time_unit))


def subjective_value(config, amount, delay, rate, *, narrow=f32):
    return narrow(amount) * value_ratio(config, delay, rate, narrow=narrow)


@np.errstate(over="ignore", under="ignore")
def unclamped_confidence(
    config, source, confirmation_count, contributor_count, age_days, has_ref=False, *, narrow=f32
):
    confirmations = np.log2(np.minimum(exact(confirmation_count), MAX_COUNT) + 2)
    if config.confirmation_cap is not None:
        confirmations = np.minimum(confirmations, narrow(config.confirmation_cap))
    n = np.clip(exact(contributor_count), 1, 3)
    contributors = n / 3 if config.contributor_rule == "share" else 1 + 0.1 * (n - 1)
    recency = 2.0 ** -(np.maximum(0, narrow(age_days)) / narrow(config.half_life_days))
    reference = np.where(has_ref, narrow(config.ref_boost), 1)
    return BASE_SCORES[np.asarray(source, int)] * confirmations * contributors * recency * reference


def confidence(config, *arguments, **keywords):
    return np.minimum(1, unclamped_confidence(config, *arguments, **keywords))


def gate(config, confidence, confirmed=False):
    deny = np.asarray(confirmed, bool) & (f32(confidence) >= f32(config.deny_threshold))
    return np.where(deny, 2, np.where(f32(confidence) >= f32(config.attach_threshold), 1, 0))


def order(scores, unclamped, ages, where=None):
    """Positions, best first: by score, then unclamped value, then youth, then position."""
    ranked = np.lexsort((np.maximum(ages, 0), -f32(unclamped), -f32(scores)))
    return ranked if where is None else ranked[np.asarray(where)[ranked]]


def relevance_of(metric, distance):
    return {
        "inverse": lambda: 1 / (1 + np.maximum(distance, 0)),
        "cosine": lambda: 1 - distance,
        "l2": lambda: 1 - distance**2 / 2,
        "squared_l2": lambda: 1 - distance / 2,
        "negative_inner_product": lambda: -distance,
    }[metric]()


def tilt(weight, relevance, effective):
    lost = weight * (1 - effective)
    return relevance * np.where(relevance < 0, 1 + lost, 1 - lost)


def half_life_of(config, domain):
    listed = config.domain_half_lives or {}
    if domain in listed:
        return listed[domain]
    alike = [name for name in listed if domain and name.casefold() == domain.strip().casefold()]
    return listed[alike[0]] if len(alike) == 1 else config.half_life_days


def explain(rows, now, config, blend=None, metric="inverse"):
    """The columns of `explain=True` for every row, with `unclamped` and `since` for ordering.

    `rows` are dicts of clean values: aware datetimes, numbers, and None or no key for a null.
    An expired row's score is NaN.
    """

    def column(name, absent):
        return np.array([absent if row.get(name) is None else row[name] for row in rows])

    since = [row.get(config.age_from) or row["created_at"] for row in rows]
    ages = np.array([max(0, (now - instant) / timedelta(days=1)) for instant in since])
    half_lives = np.array([half_life_of(config, row.get("domain")) for row in rows])
    base = f32(column("importance", 1.0))
    kept = np.where(column("pinned", False), 1, factor(config, ages, half_lives))
    boost = accumulated_boost(config, column("access_count", 0))
    unclamped = base * kept + boost
    effective = np.clip(unclamped, f32(config.floor), 1)
    found = {
        "importance": base,
        "age_days": ages,
        "half_life_days": np.where(column("pinned", False), np.inf, half_lives),
        "factor": kept,
        "boost": boost,
        "effective_importance": effective,
    }
    score = effective
    if blend is not None:
        if "distance" in rows[0]:
            relevance = relevance_of(metric, f32(column("distance", np.nan)))
        else:
            relevance = f32(column("relevance", np.nan))
        found["relevance"] = relevance
        if hasattr(blend, "weight"):
            score = tilt(blend.weight, relevance, effective)
        else:
            score = blend.relevance * relevance + blend.recency * kept + blend.importance * base
    expired = column("expires_at", now) < now
    return found | {
        "score": np.where(expired, np.nan, score),
        "unclamped": unclamped,
        "since": since,
    }


def table_order(explained):
    """Positions, best first, of the rows of `explain` that have a score."""
    latest = max(explained["since"])
    behind = [(latest - instant) // timedelta(microseconds=1) for instant in explained["since"]]
    scores = explained["score"]
    return order(scores, explained["unclamped"], behind, ~np.isnan(scores))
