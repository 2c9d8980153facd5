"""`tune` on generated queries of 100 candidates."""

from functools import partial

import numpy as np

import dwindle
from harness import data
from harness.data import MILLION, NOW
from harness.labels import OURS, TENTH, count

CANDIDATES = 100
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)
tune = partial(dwindle.tune, query="query", label="label", relevance="relevance", now=NOW)


def labelled(queries):
    rng, log = np.random.default_rng(1), data.table(queries * CANDIDATES)
    log["relevance"] = rng.random(queries * CANDIDATES)
    truth = dwindle.score(log, now=NOW, relevance="relevance", blend=dwindle.Tilt(0.5))
    noisy = (truth + rng.normal(0, 0.1, len(truth))).reshape(queries, CANDIDATES)
    label = noisy >= np.sort(noisy)[:, [-3]]
    return log | {"query": np.arange(queries).repeat(CANDIDATES), "label": label.ravel()}


def bench_tune(race):
    """Tuning

    The loop calls `rank` for each query and each setting that `tune` tries, on columns that were
    split by query beforehand.
    """
    log = labelled(100)
    trials = tune(log).trials
    queries = [
        {name: rows.reshape(-1, CANDIDATES)[query] for name, rows in log.items()}
        for query in range(100)
    ]

    def value(days, weight, boost):
        options = {
            "decay": dwindle.DecayConfig(days, access_boost=boost),
            "blend": dwindle.Tilt(weight),
        }
        gains = (
            rows["label"][dwindle.rank(rows, now=NOW, relevance="relevance", **options).indices]
            @ DISCOUNTS
            for rows in queries
        )
        return sum(gains) / len(queries) / DISCOUNTS[:3].sum()

    def loop():
        return list(map(value, trials["half_life_days"], trials["weight"], trials["access_boost"]))

    def agree(ours, theirs):
        np.testing.assert_allclose(ours.trials["value"], theirs, rtol=1e-9)

    field = {OURS: partial(tune, log), "a loop over rank": loop}
    race(f"tune: {len(trials['value'])} settings on 100 queries", field, agree)


def bench_tune_large(race):
    """Tuning: more queries"""
    queries = MILLION // 10
    field = {OURS: partial(tune, labelled(queries)), TENTH: partial(tune, labelled(queries // 10))}
    race(f"tune: {count(queries)} queries", field, weigh=True)
