import dataclasses
import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from dwindle import (
    ConfidenceConfig,
    ConfidenceScore,
    ConfidenceStore,
    FormatError,
    HookAction,
    InputError,
    RecordSource,
)
from support import refused

START = datetime(2026, 1, 1, tzinfo=UTC)


def day(n):
    return START + timedelta(days=n)


@pytest.fixture(params=["memory", "file"])
def store(request, tmp_path):
    with ConfidenceStore(":memory:" if request.param == "memory" else tmp_path / "s.db") as store:
        yield store


@pytest.fixture
def two_stores(tmp_path):
    with ConfidenceStore(tmp_path / "s.db") as one, ConfidenceStore(tmp_path / "s.db") as other:
        one.add("k", "import", now=START)
        yield one, other


def test_base_scores_by_member_code_or_name():
    for source, base in zip(RecordSource, [0.8, 0.7, 0.6, 0.5, 0.1], strict=True):
        camel = source.name.title().replace("_", "")
        for given in (source, source.value, np.uint8(source), source.name.lower(), camel):
            assert ConfidenceScore.base_for_source(given) == base
            assert ConfidenceScore.for_new_record(given) == ConfidenceScore(base, 0, 0, None, 0)


def test_a_score_round_trips_over_five_keys():
    score = ConfidenceScore(np.float64(0.5), np.int8(2), 10**30, 0, 1.0)
    saved = json.loads(json.dumps(score.to_dict()))
    assert saved == {
        "value": 0.5,
        "confirmation_count": 2,
        "contributor_count": 2**32 - 1,
        "last_challenged": 0,
        "challenge_count": 1,
    }
    assert ConfidenceScore.from_dict(saved) == score
    lacking = [{k: v for k, v in saved.items() if k != key} for key in saved]
    for bad in (None, [], saved | {"extra": 1}, saved | {"value": True}, *lacking):
        with pytest.raises(FormatError):
            ConfidenceScore.from_dict(bad)


@pytest.mark.parametrize("field", [field.name for field in dataclasses.fields(ConfidenceScore)])
@pytest.mark.parametrize("bad", [1.5, -(10**30), math.nan, math.inf, "1", [1], START])
def test_bad_score_fields(field, bad):
    fields = ConfidenceScore(0.5).to_dict() | {field: bad}
    with pytest.raises(InputError) as caught:
        ConfidenceScore(**fields)
    assert caught.value.argument == field
    with pytest.raises(FormatError, match=field):
        ConfidenceScore.from_dict(fields)


def test_a_new_record_is_scored_as_peek_scores_it(store):
    record = store.add("k", "DeveloperManual", content="c", contributor="a", ref_url="u", now=START)
    score = (pytest.approx(0.8 / 3 * 1.5), 0, 1, None, 0)
    assert dataclasses.astuple(record) == ("k", "c", 0, "u", START, None, False, score, 1)
    assert record.source is RecordSource.DEVELOPER_MANUAL
    assert record.action is HookAction.ATTACH
    assert pickle.loads(pickle.dumps(record)) == record == store.peek("k", now=START)
    lone = store.add("lone", "developer_manual", now=START)
    assert (lone, lone.action) == (store.peek("lone", now=START), HookAction.ALLOW)


def test_every_record_that_is_returned_is_scored_at_now(store):
    store.add("k", "developer_manual", contributor="a", now=START)
    for days, write in enumerate(
        [
            lambda now: store.confirm("k", "b", now=now),
            lambda now: store.edit("k", ref_url="docs/k.md", now=now),
            lambda now: store.challenge("k", now=now),
            lambda now: store.edit("k", content="new", ref_url="", now=now),
        ]
    ):
        now = day(45 * days)
        assert write(now) == store.peek("k", now=now) == store.top(1, now=now)[0]
    assert store.peek("k", now=now).score.value == pytest.approx(0.8 * math.log2(3) / 1.5 / 2**1.5)


@pytest.mark.parametrize("blank", ["", " ", "\t\r\n"])
def test_a_blank_key_is_refused_and_a_blank_reference_is_none(store, blank):
    with refused("key"):
        store.add(blank, 0)
    for table in ([{"key": blank, "source": 0}], {"key": [blank], "source": [0]}):
        with refused("key", 0):
            store.add_many(table)
    plain = store.add("plain", 0, now=START)
    store.add("single", 0, ref_url=blank, now=START)
    store.add_many([{"key": "bulk", "source": 0, "ref_url": blank}], now=START)
    store.add("edited", 0, ref_url="u", now=START)
    store.edit("edited", ref_url=blank)
    for key in store:
        assert store.peek(key, now=START) == dataclasses.replace(plain, key=key)


def test_confirmations_count_distinct_contributors(store):
    store.add("k", "static_analysis", contributor="a", now=START)
    steps = [("a", 1), (None, 1), ("", 1), ("b", 2), ("b", 2), ("B", 3), ("c", 4)]
    for n, (name, authors) in enumerate(steps, 1):
        record = store.confirm("k", name, now=day(100 * n))
        value = pytest.approx(0.1 * math.log2(n + 2) * min(authors, 3) / 3, rel=1e-14)
        assert dataclasses.astuple(record.score) == (value, n, authors, None, 0)
        assert (record.confirmed, record.last_accessed_at) == (True, day(100 * n))


def test_get_refreshes_and_peek_does_not(store):
    store.add("k", "developer_manual", now=START)
    for _ in range(2):
        seen = store.peek("k", now=day(180))
        assert (seen.score.value, seen.last_accessed_at) == (pytest.approx(0.2 / 3), None)
    assert store.get("k", now=day(180)) == dataclasses.replace(seen, last_accessed_at=day(180))
    assert store.get("k", now=day(180)).score.value == pytest.approx(0.8 / 3)
    assert store.get("k", now=day(270)).score.value == pytest.approx(0.4 / 3)


def test_the_last_access_never_moves_back(store):
    store.add("k", "import", now=START)
    store.get("k", now=day(10))
    for call in (store.get, store.confirm, store.get, store.peek):
        assert call("k", now=day(5)).last_accessed_at == day(10)


def test_a_challenge_keeps_the_value_and_lifts_a_denial(store):
    store.add("k", "developer_manual", contributor="a", now=START)
    assert store.confirm("k", "b", now=START).action is HookAction.DENY
    before = store.get("k", now=day(9))
    after = store.challenge("k", now=day(9) + timedelta(seconds=0.9))
    second = int(day(9).timestamp())
    value = pytest.approx(0.8 * math.log2(3) * 2 / 3)
    assert dataclasses.astuple(after.score) == (value, 1, 2, second, 1)
    assert (before.action, after.action) == (HookAction.DENY, HookAction.ATTACH)
    assert (after.confirmed, after.last_accessed_at) == (False, day(9))
    assert store.peek("k", now=day(900)).action is HookAction.ALLOW
    assert store.confirm("k", now=day(900)).action is HookAction.DENY


def test_the_config_is_used():
    config = ConfidenceConfig(10, confirmation_cap=1, contributor_rule="bonus")
    with ConfidenceStore(config=config) as store:
        store.add("k", "session_hook", now=START)
        assert store.confirm("k", now=START).score.value == 0.5
        assert store.peek("k", now=day(10)).score.value == 0.25


def test_a_deleted_record_leaves_nothing_to_its_successor(store):
    for key in "cab":
        store.add(key, 0, contributor="first")
    store.get("b")
    del store["b"], store["c"]
    store.add("b", 0)
    assert (list(store), len(store), "a" in store, "c" in store) == (["a", "b"], 2, True, False)
    assert store.peek("b").last_accessed_at is None
    assert store.confirm("b", "first").score.contributor_count == 1


def test_any_text_stays_text(store):
    texts = ["nan", "'; DROP TABLE records; --", '"?%_', "1", "01", "1.0", "a", "A", "a\0", "a\0b"]
    texts += ["記憶🙂", "ذاكرة", "\u00e9", "e\u0301", "\ufeffa", " a\r\n", "x" * 100_000]
    store.add("shared", 0)
    for text in texts:
        store.add(text, 0, content=text, ref_url=text)
        record = store.get(text)
        assert (record.key, record.content, record.ref_url) == (text, text, text)
        store.confirm("shared", text)
    assert list(store) == ["shared", *texts]
    assert store.peek("shared").score.contributor_count == len(texts)


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        *[("source", bad) for bad in ("rumour", 5, -1, 0.5, None, math.nan, [0], 10**400)],
        *[
            (name, bad)
            for name in ("key", "content", "contributor", "ref_url")
            for bad in (1, b"k", "\ud800")
        ],
        ("key", "kept"),
        ("now", "later"),
        ("now", 1e300),
    ],
)
def test_bad_input_changes_nothing(name, bad):
    with ConfidenceStore() as store:
        store.add("kept", 0, now=START)
        before = store.peek("kept", now=START)
        calls = [(store.add, {"key": "new", "source": 1})]
        if name == "now":
            calls += [(call, {"key": "kept"}) for call in (store.get, store.peek, store.challenge)]
        if name in ("now", "contributor"):
            calls += [(store.confirm, {"key": "kept"})]
        for call, arguments in calls:
            with pytest.raises(InputError) as caught:
                call(**arguments | {name: bad})
            assert caught.value.argument == name
        assert (list(store), store.peek("kept", now=START)) == (["kept"], before)


@pytest.mark.parametrize("key", ["nothing", "\ud800", 1, None, []])
def test_unknown_keys_are_key_errors(store, key):
    store.add("1", 0)
    assert key not in store
    for call in (store.get, store.peek, store.confirm, store.challenge, store.__delitem__):
        with pytest.raises(KeyError):
            call(key)


def test_the_ends_of_the_calendar(store):
    store.add("k", 0, now="0001-01-01")
    assert store.challenge("k", now="0001-01-01").created_at.year == 1
    assert store.get("k", now="9999-12-31T23:59:59.999999Z").score.value == 0
    assert store.challenge("k", now="9999-12-31T23:59:59.999999Z").last_accessed_at.year == 9999


def test_a_closed_store_says_so(store):
    store.close()
    store.close()
    for call in (store.flush, store.__len__, lambda: store.add("k", 0), lambda: store.get("k")):
        with pytest.raises(InputError, match="closed"):
            call()


def test_threads_lose_no_confirmation(store):
    store.add("k", 0, now=START)

    def work(worker):
        for step in range(40):
            counted = store.confirm("k", str(worker), now=day(step)).score.confirmation_count
            assert store.get("k", now=day(step + 1)).score.confirmation_count >= counted

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    record = store.peek("k")
    assert (record.score.confirmation_count, record.score.contributor_count) == (160, 4)
    assert record.last_accessed_at == day(40)


@pytest.mark.parametrize("finish", [ConfidenceStore.flush, ConfidenceStore.close])
def test_write_backs_reach_the_file(two_stores, finish):
    one, other = two_stores
    one.get("k", now=day(90))
    finish(one)
    record = other.peek("k", now=day(90))
    assert (record.score.value, record.last_accessed_at) == (pytest.approx(0.7 / 3), day(90))


@pytest.mark.parametrize("read_on", [1, 2, 3])
def test_a_late_write_back_undoes_no_confirmation(two_stores, read_on):
    one, other = two_stores
    one.get("k", now=day(read_on))
    confirmed = other.confirm("k", "b", now=day(2))
    one.flush()
    assert other.peek("k").confirmed
    record = other.peek("k", now=day(2))
    assert (record.score.value, record.score.confirmation_count) == (confirmed.score.value, 1)
    assert record.last_accessed_at == day(max(read_on, 2))


def test_a_late_write_back_spares_a_new_record_of_the_same_key(two_stores):
    one, other = two_stores
    one.get("k", now=day(90))
    del other["k"]
    new = other.add("k", "import", now=START)
    assert one.peek("k", now=START) == new
    one.flush()
    assert other.peek("k", now=START) == new


def test_a_late_write_back_spares_a_restored_record(two_stores, tmp_path):
    one, other = two_stores
    with ConfidenceStore(tmp_path / "source.db") as source:
        restored = source.add("k", "import", now=START)
    one.get("k", now=day(90))
    other.restore(tmp_path / "source.db")
    one.flush()
    assert one.peek("k", now=START) == other.peek("k", now=START) == restored


def test_a_backup_has_the_waiting_accesses(store, tmp_path):
    store.add("k", "import", now=START)
    store.get("k", now=day(90))
    store.backup(tmp_path / "backup.db")
    with ConfidenceStore(tmp_path / "backup.db") as backup:
        assert backup.peek("k").last_accessed_at == day(90)
