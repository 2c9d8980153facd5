"""Sample drawers, and the check of a table's ranking against the oracle."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from dwindle import DecayConfig, Drawer, DrawerIndex, InputError, score

from support import oracle

NOW = datetime(2026, 6, 1, tzinfo=UTC)
EVERY_FIELD = DecayConfig(
    40, domain_half_lives={"news": 3, "láw": math.inf}, age_from="last_accessed_at"
)
"""A config under which every column of a table matters."""


def ago(days=0, **more):
    return NOW - timedelta(days, **more)


OLD = {"id": 1, "created_at": ago(90)}
"""A drawer that is one default half-life old."""


def sample_rows(count):
    """Drawers with every field, nulls in the optional ones, and some in the future or expired."""
    rng = np.random.default_rng(count)

    def often(share, value):
        return value if rng.random() < share else None

    def days_ago(low, high):
        return ago(seconds=int(rng.integers(low * 86_400, high * 86_400)))

    return [
        {
            "id": f"d{row}",
            "importance": int(rng.integers(0, 1001)) / 1000,
            "created_at": days_ago(-5, 300),
            "last_accessed_at": often(0.5, days_ago(-1, 100)),
            "access_count": often(0.8, int(rng.integers(0, 9))),
            "domain": often(0.8, ["news", "láw", "chat", "News"][rng.integers(4)]),
            "pinned": often(0.8, bool(rng.random() < 0.1)),
            "expires_at": often(0.3, days_ago(-50, 50)),
            "relevance": int(rng.integers(-200, 1000)) / 1000,
        }
        for row in range(count)
    ]


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def assert_ranked_as(best, explained, k, atol=1e-6):
    """The oracle's best `k`, up to swaps of rows whose scores agree within `atol`."""
    expected = oracle.table_order(explained)[:k]
    assert len(best) == len(set(best.indices.tolist())) == len(expected)
    for rows in (expected, best.indices):
        np.testing.assert_allclose(best.scores, explained["score"][rows], 0, atol, equal_nan=False)
    assert (np.diff(best.scores) <= 0).all()


def assert_same_ranking(found, expected):
    assert found.scores.tobytes() == expected.scores.tobytes()
    assert found.to_dict() == expected.to_dict()
    assert found.skipped == expected.skipped


def outcome(call):
    """What a call returns, or the argument and the row that it refuses."""
    try:
        return call()
    except InputError as error:
        return error.argument, error.row


def everywhere(row, decay=DecayConfig()):  # noqa: B008
    """The one score that a row gets in rows, in a table, in an index and as a Drawer."""
    index = DrawerIndex(decay)
    index.add([row])
    found = [
        score([row], now=NOW, decay=decay)[0],
        score(columns_of([{"last_accessed_at": None} | row]), now=NOW, decay=decay)[0],
        *index.top(now=NOW).scores,
        Drawer(importance=1, **row).effective_importance(decay, now=NOW),
    ]
    assert found == pytest.approx([found[0]] * 4)
    return found[0]
