import copy
import csv
import dataclasses
import gzip
import math
import pickle
import random
import uuid
from datetime import UTC, date, datetime, timedelta, timezone

import dwindle
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import DecayConfig, Drawer, InputError, Triple, sort_triples
from support import OUTSIDE_DATA, refused
from support.index_model import filled
from support.tables import NOW, OLD, ago

HISTORIES = OUTSIDE_DATA / "git_drawers.csv.gz"


def test_defaults_are_fresh_for_each_drawer():
    before = datetime.now(UTC)
    first, second = Drawer(), Drawer()
    assert before <= first.created_at <= second.created_at <= datetime.now(UTC)
    assert uuid.UUID(first.id) != uuid.UUID(second.id)
    assert (first.content, first.importance, first.access_count) == ("", 0.5, 0)
    assert first.last_accessed_at is first.domain is first.group is first.expires_at is None
    assert first.metadata is first.vector is first.fact_key is None
    assert first.pinned is False


@pytest.mark.parametrize("given", [0, 7, "", "a", uuid.uuid4(), np.int64(3)])
def test_ids_and_groups_are_untouched(given):
    drawer = Drawer(id=given, group=given)
    assert drawer.id is given
    assert drawer.group is given


@pytest.mark.parametrize(
    "given",
    [
        NOW.astimezone(timezone(timedelta(hours=9))),
        date(2026, 6, 1),
        np.datetime64("2026-06-01", "ns"),
        "2026-06-01T02:00:00+02:00",
        NOW.timestamp(),
        int(NOW.timestamp()) * 1000,
    ],
)
def test_timestamps_are_kept_in_utc(given):
    drawer = Drawer(created_at=given, last_accessed_at=given)
    drawer.expires_at = given
    fact = Triple("s", "p", "o", created_at=given)
    for kept in (drawer.created_at, drawer.last_accessed_at, fact.created_at):
        assert (type(kept), kept, kept.tzinfo) == (datetime, NOW, UTC)
    expiry = ago(-1, microseconds=1) if type(given) is date else NOW
    assert (drawer.expires_at, drawer.expires_at.tzinfo) == (expiry, UTC)


@pytest.mark.parametrize("null", [None, math.nan, np.datetime64("NaT"), " "])
def test_a_null_is_absent_only_where_the_field_is_optional(null):
    drawer = Drawer(last_accessed_at=null, expires_at=null, domain=null)
    stored = Drawer(metadata=null, vector=null, fact_key=null)
    assert stored.metadata is stored.vector is stored.fact_key is None
    assert drawer.last_accessed_at is drawer.expires_at is drawer.domain is None
    with pytest.raises(InputError, match="created_at"):
        Drawer(created_at=null)


@pytest.mark.parametrize("naive", [datetime(2026, 6, 1), "2026-06-01 09:30"], ids=str)
def test_a_naive_time_is_refused_with_advice_that_names_no_tz(naive):
    drawer, fact = Drawer(), Triple("s", "p", "o")
    calls = [
        ("created_at", lambda: Drawer(created_at=naive)),
        ("last_accessed_at", lambda: Drawer(last_accessed_at=naive)),
        ("expires_at", lambda: setattr(drawer, "expires_at", naive)),
        ("created_at", lambda: Triple("s", "p", "o", created_at=naive)),
        ("now", lambda: drawer.record_access(now=naive)),
        ("now", lambda: drawer.effective_importance(now=naive)),
        ("now", lambda: fact.effective_confidence(now=naive)),
        ("now", lambda: sort_triples([fact], now=naive)),
    ]
    for argument, call in calls:
        with refused(argument, match="give it a zone") as caught:
            call()
        assert "tz=" not in str(caught.value)
    assert (drawer.access_count, drawer.expires_at) == (0, None)


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        *[("importance", bad) for bad in (-0.1, 1.1, math.nan, None, "0.5", 10**400, [0.5], 1j)],
        *[("access_count", bad) for bad in (-1, 1.5, math.inf, math.nan, None, "2")],
        *[("created_at", bad) for bad in ("03/04/2026", 1e300, True, object(), "\ud800", [NOW])],
        *[("pinned", bad) for bad in ("no", 2, None, np.ones(2))],
        *[("vector", bad) for bad in ([], [0, 0], [1e-50], [1, math.nan], [1e39], [1, None])],
        *[("vector", bad) for bad in ([[1, 2]], "12", 5, np.ones(16_385), np.ones((2, 2)))],
        *[("metadata", bad) for bad in ("{", [1], {1: 2}, {"a": (1,)}, {"a": math.inf})],
        *[("metadata", bad) for bad in ({"a": NOW}, {"a": "\ud800"}, {"a": b""})],
        ("fact_key", 7),
        ("content", b"bytes"),
        ("domain", 3),
        ("expires_at", "soon"),
        ("last_accessed_at", timedelta(1)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_bad_fields_are_refused_when_made_and_when_set(field, bad):
    with pytest.raises(InputError) as caught:
        Drawer(**{field: bad})
    assert caught.value.argument == field
    drawer = Drawer()
    before = copy.copy(drawer)
    with pytest.raises(InputError, match=field):
        setattr(drawer, field, bad)
    assert drawer == before


def test_recall_hits_earn_a_boost_up_to_the_cap():
    drawer = Drawer(importance=0.4, created_at=ago(90))
    assert drawer.accumulated_boost() == 0
    drawer.record_access(now=ago(2))
    drawer.record_access(now=ago(1))
    assert (drawer.access_count, drawer.last_accessed_at) == (2, ago(1))
    assert drawer.accumulated_boost() == pytest.approx(0.1)
    assert drawer.effective_importance(now=NOW) == pytest.approx(0.3)
    drawer.access_count = 10**400
    drawer.record_access()
    assert drawer.access_count == 2**32 - 1
    assert drawer.effective_importance(now="2190-01-01") == pytest.approx(0.3)


def test_a_failed_access_counts_nothing():
    drawer = Drawer()
    with pytest.raises(InputError, match="now"):
        drawer.record_access(now="yesterday")
    assert (drawer.access_count, drawer.last_accessed_at) == (0, None)


def test_domain_pin_and_age_from_choose_the_fading():
    config = DecayConfig(30, domain_half_lives={"chat": 10}, age_from="last_accessed_at")

    def worth(**fields):
        return Drawer("", 0.8, **{"created_at": ago(30)} | fields).effective_importance(
            config, now=NOW
        )

    assert worth() == worth(domain="other") == worth(expires_at=ago(1)) == 0.4
    assert worth(domain="chat") == 0.1
    assert worth(domain="chat", last_accessed_at=ago(10)) == 0.4
    assert worth(pinned=True) == worth(created_at=ago(-5)) == 0.8
    assert worth(created_at=ago(900)) == config.floor
    used = Drawer("", 0.8, created_at=ago(90), last_accessed_at=NOW)
    assert used.effective_importance(now=NOW) == 0.4


def test_real_histories_match_the_formula():
    if not HISTORIES.exists():
        pytest.skip("the outside data folder is absent")
    with gzip.open(HISTORIES, "rt") as file:
        rows = list(csv.DictReader(file))[::20]
    for row in rows:
        base, hits = float(row["importance"]), int(row["access_count"])
        drawer = Drawer(**row | {"importance": base, "access_count": hits})
        age = max(0, (NOW - datetime.fromisoformat(row["created_at"])) / timedelta(1))
        wanted = min(1, max(0.05, base * 2 ** (-age / 90) + min(0.05 * hits, 0.3)))
        assert drawer.effective_importance(now=NOW) == pytest.approx(wanted, rel=1e-12)


def test_drawers_and_triples_are_ordinary_dataclasses():
    drawer, fact = Drawer("\0 \ud800 記憶", 1, id=4), Triple("s", "p", "o", 0.5)
    for item in (drawer, fact):
        assert pickle.loads(pickle.dumps(item)) == item
        assert type(item)(**dataclasses.asdict(item)) == item
    assert dataclasses.replace(drawer, pinned=True).id == 4
    assert len({fact, dataclasses.replace(fact)}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        fact.confidence = 1
    with pytest.raises(InputError, match="confidence"):
        dataclasses.replace(fact, confidence=2)


def test_a_triple_fades_to_the_floor():
    fact = Triple("s", "p", "o", created_at=ago(90))
    assert fact.effective_confidence(now=NOW) == 0.5
    assert fact.effective_confidence(DecayConfig(1, floor=0.1), now=NOW) == 0.1


def test_triples_sort_by_their_value_beneath_the_floor():
    rng = random.Random(1)
    terms = [(rng.random(), rng.uniform(0, 900)) for _ in range(300)]
    facts = [Triple(i, "p", "o", base, created_at=ago(age)) for i, (base, age) in enumerate(terms)]
    wanted = sorted(range(300), key=lambda i: -terms[i][0] * 2 ** (-terms[i][1] / 90))
    assert [fact.subject for fact in sort_triples(facts, now=NOW)] == wanted
    assert [fact.subject for fact in facts] == list(range(300))


def test_tied_triples_go_to_the_newer_then_the_earlier():
    times = [ago(400), ago(400) + timedelta(microseconds=1), ago(400), ago(1)]
    facts = (Triple(i, "p", "o", 0, created_at=time) for i, time in enumerate(times))
    assert [fact.subject for fact in sort_triples(facts, now=NOW)] == [3, 1, 0, 2]
    assert sort_triples([]) == []


def test_wrong_types_are_named():
    fact = Triple("s", "p", "o")
    with pytest.raises(InputError) as caught:
        sort_triples([fact, ("s", "p", "o")])
    assert (caught.value.argument, caught.value.row) == ("triples", 1)
    with pytest.raises(InputError, match="triples"):
        sort_triples(fact)
    calls = (Drawer().accumulated_boost, Drawer().effective_importance, fact.effective_confidence)
    for call in (*calls, lambda config: sort_triples([], config)):
        with pytest.raises(InputError, match="config"):
            call(NOW)


def test_a_padded_domain_scores_as_it_does_in_a_table():
    decay = DecayConfig(domain_half_lives={"news": 1})
    drawer = Drawer(domain=" news", created_at="2026-05-30")
    assert drawer.effective_importance(decay, now="2026-06-01") == 0.125
    assert dwindle.score([drawer], decay=decay, now="2026-06-01").tolist() == [0.125]


def test_a_dataclass_subclass_keeps_the_defaults_and_the_checks():
    @dataclasses.dataclass
    class Note(Drawer):
        tag: str = "plain"

    assert (Note("a").importance, Note("a").tag) == (0.5, "plain")
    assert Note().id != Note().id
    with pytest.raises(InputError, match="importance"):
        Note("a", 7)


def test_a_late_access_counts_but_never_moves_the_last_back():
    index, drawer = filled([OLD]), Drawer(**OLD)
    for now in (NOW, "2025-01-01"):
        index.record_access(1, now=now)
        drawer.record_access(now=now)
    for held in (index[1], drawer):
        assert (held.access_count, held.last_accessed_at) == (2, NOW)
    assert index.prune(now=NOW, at_most=1) == []


@pytest.mark.parametrize(
    "hold", [list, tuple, np.array, np.float16, pd.Series, pl.Series, pa.array]
)
def test_a_vector_is_kept_as_float32(hold):
    vector = Drawer(vector=hold([0.5, 0.0, -2.0])).vector
    np.testing.assert_array_equal(vector, np.float32([0.5, 0, -2]), strict=True)


def test_a_vector_is_the_drawers_own():
    given = np.ones(16_384, np.float32)
    drawer = Drawer(vector=given)
    given[:] = 0
    assert drawer.vector.all()
    assert len(repr(drawer)) < 400


def test_drawers_compare_what_a_store_keeps_by_value():
    drawer = Drawer("tea", metadata={"tags": ["a", None]}, vector=[0.1, 2], fact_key="drink")
    twins = [pickle.loads(pickle.dumps(drawer)), copy.deepcopy(drawer)]
    twins += [Drawer(**dataclasses.asdict(drawer)), dataclasses.replace(drawer, vector=(0.1, 2.0))]
    assert [twin == drawer for twin in twins] == [True] * 4
    changes = [{"vector": other} for other in (None, [0.1, 3], [0.1], [0.1, 2, 0])]
    for change in [*changes, {"metadata": {}}, {"metadata": None}, {"fact_key": None}]:
        other = dataclasses.replace(drawer, **change)
        assert (other == drawer, drawer == other, other != drawer) == (False, False, True)
    assert drawer != dataclasses.asdict(drawer)


def test_what_a_store_keeps_is_keyword_only_and_plays_no_part_in_a_score():
    with pytest.raises(TypeError):
        Drawer("tea", 0.5, {})
    drawer = Drawer(**OLD, metadata={"expires_at": "2020-01-01"}, vector=[1], fact_key="drink")
    assert dwindle.score([drawer, drawer], now=NOW).tolist() == [0.25, 0.25]
