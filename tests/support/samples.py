"""What the sample drawer stores in formats/ hold."""

import math
from dataclasses import replace

import numpy as np
from dwindle import DecayConfig, Drawer

DECAY = DecayConfig(7, domain_half_lives={"law": math.inf})
DIMENSIONS = 200
"""Of format 3's vectors, each of which is then stored in two pieces."""

OF_VERSION_2 = [
    Drawer("I live in Oslo", id="oslo", created_at="2026-01-01", group="ann", fact_key="city"),
    Drawer(
        "I live in Lima",
        0.75,
        id="lima",
        created_at="2026-03-01",
        last_accessed_at="2026-03-02T09:30:00.000001Z",
        access_count=2,
        group="ann",
        metadata={"said": ["é", 1, None]},
        vector=[0.5, -1, 2],
        fact_key="city",
    ),
    Drawer(id="rome", created_at="2025-01-01", group="ann", vector=[1, 0, 0], fact_key="city"),
    Drawer(
        id="law",
        created_at="1969-12-31",
        domain="law",
        group="bob",
        pinned=True,
        expires_at="2030-01-01T00:00Z",
        metadata={},
        fact_key="city",
    ),
    Drawer("in no group", 0, id="記憶", created_at="2026-01-01"),
]


def embed(texts):
    """The model that format 3's sample has a record of: a text's bytes, over and over."""
    return [np.resize(list(text.encode()), DIMENSIONS) - 96 for text in texts]


def _with_newer_fields(drawer):
    has_vector = drawer.content or drawer.vector is not None
    vector = embed([drawer.content or drawer.id])[0] if has_vector else None
    return replace(drawer, vector=vector, episode="chat-7" if drawer.group == "ann" else None)


OF_VERSION_3 = list(map(_with_newer_fields, OF_VERSION_2))


def nested(depth):
    """Metadata of so many levels."""
    return {"a": nested(depth - 1)} if depth else 1
