"""Drawers few enough to check by eye."""

from datetime import UTC, datetime, timedelta

import pytest
from dwindle import InputError, Schema

T = datetime(2026, 6, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)
SKIP = Schema(missing="skip")


def ago(days):
    return T - timedelta(days)


def row(id, **fields):
    return {"id": id, "created_at": T, **fields}


FULL = {
    "importance": 0.8,
    "created_at": ago(90),
    "last_accessed_at": ago(3),
    "access_count": 2,
    "domain": "code",
    "group": "u",
    "pinned": True,
    "expires_at": ago(-10),
}
DRAWERS = [
    row(1, **FULL),
    row(2, importance=0.8, created_at=ago(90), group="v"),
    row(3, importance=0.6, group="u"),
    row(4, importance=1.0, expires_at=ago(1)),
]


def refusal(call, *arguments, **options):
    with pytest.raises(InputError) as caught:
        call(*arguments, **options)
    return caught.value
