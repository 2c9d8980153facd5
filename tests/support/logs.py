"""Logs of labelled queries, for `evaluate` and `tune`."""

import numpy as np
import pandas as pd
from dwindle import DecayConfig, Tilt, score

from support.index_model import NOW, at

NAMES = {"query": "query", "label": "label", "relevance": "relevance"}
AS_THEN = NAMES | {"asked_at": "asked_at"}


def generated(rng, queries, truth=Tilt(0.5)):  # noqa: B008
    """Thirty candidates for each query. The best by `truth`, with noise, are relevant."""
    rows = 30 * queries
    log = pd.DataFrame({"query": np.arange(rows) // 30, "relevance": rng.uniform(0.5, 1, rows)})
    log["asked_at"] = pd.to_datetime(NOW, unit="us", utc=True)
    log["created_at"] = log["asked_at"] - pd.to_timedelta(rng.exponential(40, rows), "D")
    worth = score(log, now=at(NOW), relevance="relevance", decay=DecayConfig(14), blend=truth)
    log["label"] = (
        pd.Series(worth + rng.normal(0, 0.03, rows)).groupby(log["query"]).rank(ascending=False)
        <= 3
    )
    return log
