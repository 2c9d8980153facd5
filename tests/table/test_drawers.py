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
import pytest
from dwindle import DecayConfig, Drawer, InputError, Triple, sort_triples
from support import OUTSIDE_DATA

NOW = datetime(2026, 6, 1, tzinfo=UTC)
HISTORIES = OUTSIDE_DATA / "git_drawers.csv.gz"


def ago(days):
    return NOW - timedelta(days=days)


def test_defaults_are_fresh_for_each_drawer():
    before = datetime.now(UTC)
    first, second = Drawer(), Drawer()
    assert before <= first.created_at <= second.created_at <= datetime.now(UTC)
    assert uuid.UUID(first.id) != uuid.UUID(second.id)
    assert (first.content, first.importance, first.access_count) == ("", 0.5, 0)
    assert first.last_accessed_at is first.domain is first.group is first.expires_at is None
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
    for kept in (drawer.created_at, drawer.last_accessed_at, drawer.expires_at, fact.created_at):
        assert (type(kept), kept, kept.tzinfo) == (datetime, NOW, UTC)


@pytest.mark.parametrize("null", [None, math.nan, np.datetime64("NaT"), " "])
def test_a_null_is_absent_only_where_the_field_is_optional(null):
    drawer = Drawer(last_accessed_at=null, expires_at=null, domain=null)
    assert drawer.last_accessed_at is drawer.expires_at is drawer.domain is None
    with pytest.raises(InputError, match="created_at"):
        Drawer(created_at=null)


def test_naive_times_warn_once_at_the_callers_line():
    naive = datetime(2026, 6, 1)
    with pytest.warns(NaiveTimeWarning) as caught:
        drawer = Drawer(created_at=naive, expires_at=naive)
    assert [warning.filename for warning in caught] == [__file__]
    assert drawer.created_at == NOW


@pytest.mark.parametrize(
    ("field", "bad"),
    [
        *[("importance", bad) for bad in (-0.1, 1.1, math.nan, None, "0.5", 10**400, [0.5], 1j)],
        *[("access_count", bad) for bad in (-1, 1.5, math.inf, math.nan, None, "2")],
        *[("created_at", bad) for bad in ("03/04/2026", 1e300, True, object(), "\ud800", [NOW])],
        *[("pinned", bad) for bad in ("no", 2, None, np.ones(2))],
        ("content", b"bytes"),
        ("domain", 3),
        ("expires_at", "soon"),
        ("last_accessed_at", timedelta(1)),
    ],
)
def test_bad_fields_are_refused_when_made_and_when_set(field, bad):
    with pytest.raises(InputError) as refused:
        Drawer(**{field: bad})
    assert refused.value.argument == field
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
    with pytest.raises(InputError) as refused:
        sort_triples([fact, ("s", "p", "o")])
    assert (refused.value.argument, refused.value.row) == ("triples", 1)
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
