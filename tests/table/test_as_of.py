"""`as_of=` gives the answer that the table would have given then."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dwindle import DecayConfig, Schema, Tilt, WeightedSum, rank, score
from support import oracle, refused
from support.index_model import pick
from support.tables import EVERY_FIELD, NOW, OLD, ago, assert_ranked_as, columns_of, sample_rows


def as_it_was(rows, then):
    """Counts and importances stay today's."""
    return [
        row | {"last_accessed_at": None} if (row["last_accessed_at"] or then) > then else row
        for row in rows
        if row["created_at"] <= then
    ]


@pytest.mark.parametrize("blend", [None, WeightedSum()])
@pytest.mark.parametrize("days", [0, 50, 280])
def test_it_agrees_with_the_oracle_on_the_table_as_it_was(days, blend):
    rows, then = sample_rows(700), ago(days)
    given = {"decay": EVERY_FIELD} | ({"relevance": "relevance", "blend": blend} if blend else {})
    existed = np.array([row["created_at"] <= then for row in rows])
    expected = oracle.explain(as_it_was(rows, then), then, EVERY_FIELD, blend)
    scores = score(rows, as_of=then, **given)
    assert np.isnan(scores[~existed]).all()
    np.testing.assert_allclose(scores[existed], expected["score"], 0, 1e-6)
    best = rank(rows, 40, as_of=then, explain=True, **given)
    best.indices = (np.cumsum(existed) - 1)[best.indices]
    assert_ranked_as(best, expected, 40)
    np.testing.assert_allclose(best.details["age_days"], expected["age_days"][best.indices], 1e-6)
    assert best.skipped == 0


@pytest.mark.parametrize("seed", range(16))
def test_it_is_now_on_the_table_as_it_was(seed):
    rng, then = np.random.default_rng(seed), ago(seed * 7)
    rows = [
        row | {"tenant": int(rng.integers(3)), "fact": int(rng.integers(400))}
        for row in sample_rows(pick(rng, [300, 9000]))
    ]
    decay = replace(EVERY_FIELD, age_from=pick(rng, ["created_at", "last_accessed_at"]))
    options = {"k": 20, "decay": pick(rng, [decay, DecayConfig(age_from=decay.age_from)])}
    options |= pick(rng, [{}, {"relevance": "relevance", "blend": Tilt(0.5)}])
    options |= pick(rng, [{}, {"per": "tenant"}]) | pick(rng, [{}, {"latest_per": "fact"}])
    holders = [list, columns_of, pd.DataFrame, pa.Table.from_pylist]
    if "latest_per" not in options:
        holders.append(lambda rows: pa.Table.from_pylist(rows).to_reader(2000))

    def by_tenant(best):
        hits = zip(best.per or [0] * len(best), best.ids, best.scores.tolist(), strict=True)
        return sorted(hits, key=lambda hit: hit[0])

    expected = by_tenant(rank(as_it_was(rows, then), now=then, **options))
    for hold in holders:
        assert by_tenant(rank(hold(rows), as_of=then, **options)) == expected


@pytest.mark.parametrize("unit", ["s", "us", "ns", float])
@pytest.mark.parametrize("age_from", ["created_at", "last_accessed_at"])
def test_rows_that_are_pruned_on_a_bound_are_left_out_too(rng, unit, age_from):
    then = int(NOW.timestamp())
    created, accessed = then + rng.integers(-(10**7), 10**7, (2, 40_000))
    created[-1], accessed[-1] = then, then + 1
    held = [
        at * 1.0 if unit is float else at.astype("M8[s]").astype(f"M8[{unit}]")
        for at in (created, accessed)
    ]
    table = dict(zip(["created_at", "last_accessed_at"], held, strict=True))
    since = np.where((accessed > then) | (age_from == "created_at"), created, accessed)
    expected = [row for row in np.argsort(-since, kind="stable") if created[row] <= then][:30]
    best = rank(table, 30, as_of=NOW, decay=DecayConfig(age_from=age_from))
    assert best.indices.tolist() == expected


def test_the_fact_that_was_latest_then_wins():
    rows = [
        {"id": "Lima", "fact": "city", "created_at": ago(30)},
        {"id": "Oslo", "fact": "city", "created_at": ago(10)},
    ]
    moments = [ago(31), ago(30), ago(10, microseconds=1), ago(10)]
    found = [rank(rows, as_of=then, latest_per="fact").ids for then in moments]
    assert found == [[], ["Lima"], ["Lima"], ["Oslo"]]
    assert rank(rows, now=ago(20), latest_per="fact").ids == ["Lima"]


def test_a_later_access_counts_as_none_but_its_count_is_todays():
    rows = [OLD | {"last_accessed_at": ago(-1), "access_count": 2, "importance": 0.5}]
    decay = DecayConfig(age_from="last_accessed_at")
    assert score(rows, as_of=NOW, decay=decay) == pytest.approx([0.35])
    assert score(rows, now=NOW, decay=decay) == pytest.approx([0.6])


def test_a_later_row_is_still_checked_and_a_row_with_no_time_is_still_missing():
    with refused("importance", 0):
        rank([{"created_at": ago(-1), "importance": 7}], as_of=NOW)
    rows = [{"created_at": ago(-1)}, {"created_at": None}]
    with refused("created_at", 1):
        rank(rows, as_of=NOW)
    assert rank(rows, as_of=NOW, schema=Schema(missing="skip")).skipped == 1


@pytest.mark.parametrize("call", [rank, score])
def test_it_cannot_be_given_with_now(call):
    with refused("as_of", match="only one"):
        call([OLD], now=NOW, as_of=NOW)
