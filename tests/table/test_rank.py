"""What `rank` and `score` compute: fields, blends, cuts, order and explanations."""

import copy
import dataclasses
import math
import pickle
import sys
import time
from pathlib import Path

import dwindle
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import (
    DecayConfig,
    DomainRates,
    Hit,
    RewardTracker,
    Schema,
    Tilt,
    WeightedSum,
    rank,
    score,
)
from support import CURVES, THREADED_ROWS, assert_same_bits, each, oracle, refused
from support.tables import (
    EVERY_FIELD,
    NOW,
    OLD,
    ago,
    assert_ranked_as,
    columns_of,
    everywhere,
    sample_rows,
)

ROWS = sample_rows(700)
BLENDS = {"none": None, "tilt": Tilt(), "product": Tilt(1), "sum": WeightedSum(0.6, 0.1, 0.3)}
THREE = {"id": list("abc"), "importance": [0.75, 0.5, 0.25], "created_at": [NOW] * 3}


def blended(blend):
    return {} if blend is None else {"relevance": "relevance", "blend": blend}


@each("blend", BLENDS)
@each(
    "decay",
    {
        "default": DecayConfig(),
        **{
            curve: dataclasses.replace(EVERY_FIELD, curve=curve, exponent=2, grace_days=2)
            for curve in CURVES
        },
    },
)
def test_scores_ranks_and_details_agree_with_the_oracle(decay, blend):
    settings = {"now": NOW, "decay": decay, **blended(blend)}
    atol = 1e-5 if decay.curve == "power" else 1e-6
    expected = oracle.explain(ROWS, NOW, decay, blend)
    scores = score(ROWS, **settings)
    np.testing.assert_allclose(scores, expected["score"], 0, atol)
    for k in (0, 1, 50, 10**20):
        best = rank(ROWS, k, explain=True, **settings)
        assert_ranked_as(best, expected, min(k, len(ROWS)), atol)
        assert_same_bits(best.scores, scores[best.indices])
        assert best.ids == [ROWS[row]["id"] for row in best.indices]
        assert best.skipped == 0
        details = pd.DataFrame(best.details)
        assert list(details) == ["id", *(n for n in expected if n not in ("unclamped", "since"))]
        assert details.pop("id").tolist() == best.ids
        assert_same_bits(best.details["score"], best.scores)
        for name, column in details.items():
            np.testing.assert_allclose(
                column, expected[name][best.indices], 1e-6, atol, err_msg=name
            )


def test_a_table_scores_as_the_kernel_does(rng):
    decay, counts = DecayConfig(), rng.integers(0, 9, 500)
    times, importance = np.datetime64("2026-06-01") - rng.integers(0, 400, 500), rng.random(500)
    table = {"created_at": times, "importance": importance, "access_count": counts}
    ages, boosts = decay.age_days(times, now=NOW), decay.accumulated_boost(counts)
    assert_same_bits(score(table, now=NOW), decay.effective_importance(importance, ages, boosts))


def test_whole_half_lives_are_exact():
    for days in (1, 3, 7, 30, 41, 90, 365):
        rows = [{"importance": 0.6, "created_at": ago(days * n)} for n in (0, 1, 2, 3)]
        found = score(rows, now=NOW, decay=DecayConfig(days))
        assert_same_bits(found, np.float32([0.6, 0.3, 0.15, 0.075]))


def test_defaults():
    best = rank([{"created_at": time.time() - 90 * 86_400}] * 12)
    assert (len(best), best.ids, best.details, best.skipped) == (10, None, None, 0)
    assert best[0] == Hit(0, None, pytest.approx(0.5, abs=1e-4))
    assert "id" not in rank([{"created_at": NOW}], explain=True).details
    assert (Tilt(), WeightedSum()) == (Tilt(0.05), WeightedSum(0.5, 0.3, 0.2))


def test_a_pinned_drawer_never_fades_but_still_expires():
    row = {"importance": 0.5, "created_at": ago(9000), "pinned": True}
    found = score([row, row | {"access_count": 9}, row | {"expires_at": ago(1)}], now=NOW)
    np.testing.assert_array_equal(found, np.float32([0.5, 0.8, np.nan]))


def test_a_drawer_expires_just_after_expires_at_and_is_not_counted_as_skipped():
    table = THREE | {"expires_at": [ago(microseconds=1), NOW, ago(-1)]}
    best = rank(table, now=NOW)
    assert (best.ids, best.skipped) == (["b", "c"], 0)


def test_zero_is_a_value():
    rows = [{"id": 0, "importance": 0, "created_at": 0, "expires_at": None, "r": 0}]
    settings = {"schema": Schema(unit="s", missing="skip"), "now": NOW}
    assert list(rank(rows, decay=DecayConfig(floor=0), **settings)) == [Hit(0, 0, 0)]
    assert list(rank(rows, relevance="r", min_score=0, **settings)) == [Hit(0, 0, 0)]
    assert list(rank([rows[0] | {"expires_at": 1}], **settings)) == []


def test_many_domains():
    decay = DecayConfig(floor=0, domain_half_lives={f"d{n}": n + 1 for n in range(700)})
    rows = [{"domain": f"d{n}", "created_at": ago(n + 1)} for n in range(700)]
    for table in (rows, pd.DataFrame(rows).astype({"domain": "category"}), pl.DataFrame(rows)):
        assert (score(table, now=NOW, decay=decay) == 0.5).all()


def test_the_score_published_by_crewai():
    rows = [{"importance": 0.7, "created_at": NOW}]
    found = score(rows, now=NOW, relevance=[0.8], decay=DecayConfig(30), blend=WeightedSum())
    assert found[0] == pytest.approx(0.84, abs=1e-6)


@each("blend", {"tilt": Tilt(0), "sum": WeightedSum(9, 9, 9)})
def test_with_no_relevance_the_blend_plays_no_part(blend):
    assert_same_bits(score(ROWS, now=NOW, blend=blend), score(ROWS, now=NOW))


def test_fading_never_lifts_a_score():
    rows = [{"created_at": ago(days)} for days in (0, 90)]
    for relevance, expected in [(8, [8, 6]), (0, [0, 0]), (-8, [-8, -10])]:
        assert score(rows, now=NOW, relevance=[relevance] * 2, blend=Tilt(0.5)).tolist() == expected


def test_the_plain_product_keeps_tiny_importances_apart():
    rows = [{"created_at": ago(days)} for days in (40, 60)]
    settings = {"decay": DecayConfig(1, floor=0), "blend": Tilt(1), "now": NOW}
    assert score(rows, relevance=[1, 2.0**21], **settings).tolist() == [2.0**-40, 2.0**-39]


@each("blend", {"tilt": Tilt(1), "sum": WeightedSum(3, 1, 1)})
def test_extreme_relevance_keeps_its_order(blend):
    best = rank(THREE, now=NOW, relevance=[-3e38, 0, 3e38], blend=blend)
    assert (best.ids, best.skipped) == (["c", "b", "a"], 0)


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series, pa.array, None])
@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda t: pd.DataFrame(t).to_dict("records")])
def test_relevance_distance_and_where_are_columns_or_names(form, container):
    extra = {"sim": [0.1, 0.2, 0.9], "ok": [True, True, False]}
    sim, ok = map(container, extra.values()) if container else extra
    table = form(THREE | extra)
    assert rank(table, now=NOW, relevance=sim).ids == ["c", "b", "a"]
    assert rank(table, now=NOW, distance=sim, metric="inverse").ids == ["a", "b", "c"]
    best = rank(table, 1, now=NOW, relevance=sim, where=ok)
    assert (best.ids, best.skipped) == (["b"], 0)


def test_min_score_is_inclusive_and_compared_in_float32():
    table = THREE | {"importance": [0.9, 0.7, 0.6999999]}
    for threshold in (0.7, 0.7 + 1e-9, float(np.float32(0.7))):
        best = rank(table, now=NOW, min_score=threshold)
        assert (best.ids, best.skipped) == (["a", "b"], 0)
    assert rank(table, now=NOW, min_score=2).ids == []
    assert rank(table, now=NOW, relevance=[-2, -1, 0], min_score=-1.5).ids == ["c", "b"]


@pytest.mark.parametrize(
    ("argument", "value", "row"),
    [
        ("k", -1, None),
        ("k", 1.5, None),
        ("now", "soon", None),
        ("relevance", "absent", None),
        ("relevance", [1, 2], None),
        ("relevance", np.ones((1, 3)), None),
        ("relevance", [1, math.inf, 3], 1),
        ("relevance", [1, 2, 1e39], 2),
        ("as_of", "soon", None),
        ("where", "absent", None),
        ("where", [True], None),
        ("where", np.array([0, 1, 2]), None),
        ("where", [True, None, True], 1),
        ("min_score", math.nan, None),
        ("decay", 30, None),
        ("blend", "tilt", None),
        ("schema", {"id": "key"}, None),
    ],
    ids=str,
)
def test_a_bad_argument_is_refused(argument, value, row):
    with refused(argument, row):
        rank(THREE, **{argument: value})


def test_relevance_and_distance_exclude_each_other():
    with pytest.raises(ValueError, match=r"relevance.*distance|distance.*relevance"):
        rank(THREE, relevance=[1, 2, 3], distance=[1, 2, 3])


@pytest.mark.parametrize(
    "hidden",
    [{"where": [True, False, True]}, {"k": 0}, {"min_score": 5}, {"relevance": [9, 0, 9], "k": 1}],
)
def test_rows_that_cannot_win_are_still_checked(hidden):
    with refused("importance", 1):
        rank(THREE | {"importance": [1, -1, 1], "expires_at": [None, ago(9), None]}, **hidden)


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        *((Tilt, "weight", value) for value in (-0.1, 1.1, math.nan, None)),
        *((WeightedSum, field, -1) for field in ("relevance", "recency", "importance")),
        (WeightedSum, "recency", math.inf),
        (Schema, "unit", "days"),
        (Schema, "tz", "Mars/Olympus"),
        (Schema, "missing", "drop"),
        (Schema, "created_at", ["a"]),
        *((Schema, field, 5) for field in ("content", "metadata", "vector", "fact_key")),
    ],
)
def test_a_bad_setting_is_refused_at_construction(kind, field, value):
    with refused(field):
        kind(**{field: value})


@pytest.mark.parametrize("value", [Tilt(1), WeightedSum(1), Schema(id="key", tz="Asia/Tokyo")])
def test_settings_are_frozen_values(value):
    twin = pickle.loads(pickle.dumps(value))
    assert twin == value == copy.deepcopy(value) != type(value)()
    assert hash(twin) == hash(value)
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(value, dataclasses.fields(value)[0].name, 0)


@each("blend", {"none": None, "tilt": Tilt(0), "sum": WeightedSum(1, 1, 0)})
def test_mass_ties_follow_the_total_order(rng, blend):
    """Every value is one that float32 computes exactly, so the oracle's ties are the library's."""
    decay = DecayConfig(10, 0.25, 0.125, 0.25, age_from="last_accessed_at")
    rows = [
        {
            "importance": rng.integers(0, 9) / 8,
            "created_at": ago(10 * int(rng.integers(-2, 5))),
            "last_accessed_at": rng.choice([None, NOW, ago(20)]),
            "access_count": rng.integers(0, 3),
            "pinned": rng.random() < 0.2,
            "relevance": rng.integers(-1, 2),
        }
        for _ in range(3000)
    ]
    expected = oracle.table_order(oracle.explain(rows, NOW, decay, blend))
    for k in (1, 100, 3000):
        assert_same_bits(
            rank(rows, k, now=NOW, decay=decay, **blended(blend)).indices, expected[:k]
        )


def test_ties_are_broken_by_the_microsecond():
    rows = [{"created_at": ago(9000, microseconds=step)} for step in (2, 0, 1, 0)]
    assert rank(rows, now=NOW).indices.tolist() == [1, 3, 2, 0]


@pytest.mark.parametrize("arrangement", ["shuffled", "rising", "equal"])
def test_large_tables_rank_the_same_on_any_number_of_threads(rng, set_threads, arrangement):
    seconds = rng.integers(0, 10**7, THREADED_ROWS)
    seconds = {"shuffled": seconds, "rising": np.sort(seconds), "equal": seconds * 0}[arrangement]
    relevance = np.where(np.arange(THREADED_ROWS) % 1000, 1, np.nan)
    table = {"created_at": np.datetime64("2026-01-01") + seconds.astype("m8[s]"), "r": relevance}
    expected = [row for row in np.argsort(-seconds, kind="stable")[:200] if row % 1000][:100]
    settings = {"now": NOW, "relevance": "r", "schema": Schema(missing="skip")}
    set_threads(1)
    scores = score(table, **settings)
    for threads in (1, 2):
        set_threads(threads)
        best = rank(table, 100, **settings)
        assert (best.indices.tolist(), best.skipped) == (expected, np.isnan(relevance).sum())
        assert_same_bits(best.scores, scores[best.indices])
        assert_same_bits(score(table, **settings), scores)


def test_reading_never_writes():
    frame = pd.DataFrame(ROWS)
    for drawers in (ROWS, columns_of(ROWS), frame):
        before = copy.deepcopy(drawers)
        rank(drawers, now=NOW, decay=EVERY_FIELD, relevance="relevance", explain=True)
        assert frame.equals(before) if drawers is frame else drawers == before


def test_a_ranking_prints_and_pickles_with_its_ids():
    table = THREE | {"importance": [0.5, None, 0.75]}
    best = rank(table, now=NOW, schema=Schema(missing="skip"), explain=True)
    assert "1 skipped" in repr(best)
    assert repr(best).split()[-6:] == ["2", "c", "0.75", "0", "a", "0.5"]
    twin = pickle.loads(pickle.dumps(best))
    assert (list(twin), twin.skipped, list(twin.details)) == (list(best), 1, list(best.details))


@pytest.mark.parametrize(
    ("domain", "listed"),
    [
        ("Chat", 45),
        (" chat ", 45),
        ("STRASSE", 30),
        ("us", 10),
        ("US", 15),
        (" US", 15),
        ("Us", 90),
        ("chats", 90),
        ("cafe\u0301", 20),
    ],
)
def test_a_domain_is_tried_again_in_any_case(domain, listed):
    table = {"chat": 45, "straße": 30, "us": 10, "US": 15, "café": 20}
    decay = DecayConfig(floor=0, domain_half_lives=table)
    assert everywhere(OLD | {"domain": domain}, decay) == pytest.approx(2 ** (-90 / listed))
    rates = DomainRates(table, default=90)
    assert rates.rate_for(domain) == rates.rate_for([domain])[0] == listed
    assert (
        RewardTracker(rates=rates).create_reward("a", 1, 1, domain=domain).discount_rate == listed
    )


def test_a_small_frame_is_ranked_in_few_python_calls():
    frame = pl.DataFrame(THREE | {"access_count": [0, 1, 2]})
    package, calls = str(Path(dwindle.__file__).parent), []

    def note(python_frame, event, _):
        if event == "call" and python_frame.f_code.co_filename.startswith(package):
            calls.append(python_frame.f_code.co_name)

    rank(frame, now=NOW)  # names are resolved once for each header
    sys.setprofile(note)
    try:
        rank(frame, now=NOW)
    finally:
        sys.setprofile(None)
    assert 0 < len(calls) <= 20, calls
