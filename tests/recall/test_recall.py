"""`DrawerStore.recall`, case by case: words, what is left out, refusals and the result."""

import copy
import json
import math
import pickle
import sys

import dwindle
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dwindle import Drawer, DrawerStore, Ranking, RecallResult, Schema, Tilt
from support import each, refused
from support.recall_cases import found_ids, store_of
from support.tables import NOW, ago

SAME_WORD = {
    "case": ("LIMA", "lima"),
    "Greek case": ("ΟΔΟΣ", "οδός"),
    "Turkish case": ("İstanbul", "istanbul"),
    "accents": ("Zürich café", "zurich"),
    "combining accents": ("cafe\u0301", "caf\u00e9"),
    "plural": ("two cities", "city"),
    "tense": ("she moved", "moving"),
    "possessive": ("Ann\u2019s", "ann"),
    "hyphen": ("well-known", "known"),
    "number": ("pi is 3.14", "3.14"),
    "Chinese": ("我住在北京", "北京"),
    "Cyrillic": ("Москва", "москва"),
    "after a NUL": ("one\0two", "two"),
    "beside an emoji": ("tea🙂cake", "cake"),
    "a long word": ("x" * 100_000, "X" * 100_000),
}


@each("pair", SAME_WORD)
def test_spellings_of_one_word_find_each_other(pair):
    for content, query in (pair, pair[::-1]):
        [drawer] = store_of("something else, 314", content).recall(query).drawers
        assert drawer.content == content


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ('"green tea"', "tea green"),
        ('"tea', "tea"),
        ("tea OR cake", "cake or tea"),
        ("tea NOT cake", "cake not tea"),
        ("NEAR(tea, cake)", "cake near tea"),
        ("-tea +cake ^green", "green cake tea"),
        ("tea*", "tea"),
        ("tea%", "tea"),
        ("tea\0cake", "tea cake"),
        ("tea 🍰", "tea"),
        ("tea \ud83c", "tea"),
        ("tea'; DROP TABLE drawers; --", "tea drop table drawers"),
        ("tea Teas TEA cake", "tea cake"),
    ],
)
def test_a_query_has_no_operators(query, words):
    store = store_of("green tea", "tea green", "teapot", "cake", "this or that", "not near", "🍰")
    assert store.recall(query, now=NOW)[:] == store.recall(words, now=NOW)[:] != []
    assert 2 not in found_ids(store, query)


@pytest.mark.parametrize("text", ["", " \n", "*", '""', "\0", "🙂", "\u0301", "unheard"])
def test_a_query_with_no_known_words_finds_nothing_by_them(text):
    store = store_of({"content": "tea * 🙂", "vector": [1, 0]}, "cake", '""')
    assert found_ids(store, text) == []
    assert store.recall(text, vector=[1, 0], now=NOW)[:] == [(None, 0, pytest.approx(0.6))]


def test_a_store_with_no_vectors_or_no_drawers():
    assert found_ids(store_of("tea"), vector=[1, 2, 3]) == []
    found = store_of("tea").recall("tea", vector=[1], now=NOW)
    assert found.scores.tolist() == [pytest.approx(0.4 / 1.5)]
    found = store_of().recall("tea", vector=[1], group="ann", explain=True, diversity=0.5)
    assert (found.ids, found.drawers, found.details["cosine"].tolist()) == ([], [], [])


def test_k_may_be_zero_or_huge():
    store = store_of(*[{"content": "tea", "vector": [1, n]} for n in range(3)])
    for diversity in (0, 0.5):
        assert found_ids(store, "tea", 0, vector=[1, 0], diversity=diversity) == []
        assert sorted(found_ids(store, "tea", 2**62, vector=[1, 0], diversity=diversity)) == [
            0,
            1,
            2,
        ]


def test_the_latest_of_a_fact_is_ranked_even_if_it_matches_less():
    store = store_of(
        {"content": "I live in Oslo", "fact_key": "city", "created_at": ago(400)},
        {"content": "I moved to Lima", "fact_key": "city", "created_at": ago(10)},
    )
    assert found_ids(store, "Oslo") == []
    assert found_ids(store, "moving from Oslo") == [1]
    assert store.recall("I", as_of=ago(11)).ids == [0]
    store.remove(1, earlier="restore")
    assert found_ids(store, "Oslo") == [0]


def test_diversity_passes_over_a_duplicate():
    store = store_of({"vector": [1, 0.5]}, {"vector": [2, 1]}, {"vector": [1, -0.6]})
    plain = store.recall(vector=[1, 0], now=NOW)
    assert plain.ids == [0, 1, 2]
    assert store.recall(vector=[1, 0], now=NOW, diversity=0.3)[:] == [plain[0], plain[2], plain[1]]


def test_diversity_takes_the_same_content_for_a_duplicate():
    for vectors in ([None] * 3, np.eye(3)):
        contents = ["green tea", "green tea", "black tea"]
        rows = zip(contents, vectors, strict=True)
        store = store_of(*({"content": content, "vector": vector} for content, vector in rows))
        assert found_ids(store, "green tea") == [0, 1, 2]
        assert found_ids(store, "green tea", diversity=0.5) == [0, 2, 1]


@pytest.mark.parametrize(("k", "pool"), [(2, 100), (11, 110)])
def test_diversity_chooses_from_the_best_hundred_or_ten_for_each(k, pool):
    for duplicates, is_taken in [(pool - 1, True), (pool, False)]:
        store = store_of({"vector": [0, 1]}, *[{"vector": [1, 0]}] * duplicates)
        assert (0 in found_ids(store, vector=[1, 0], k=k, diversity=0.95)) == is_taken


FORMS = {
    "tuple": (3, 4),
    "float64": np.array([3.0, 4.0]),
    "float16": np.float16([3, 4]),
    "int8": np.int8([3, 4]),
    "strided": np.float32([4, 0, 3])[::-2],
    "big-endian": np.array([3, 4], ">f4"),
    "subnormal": np.float32([3, 4]) * np.float32(2.0**-149),
    "largest": np.float32([3, 4]) * np.float32(2.0**125),
    "pandas": pd.Series([3.0, 4.0]),
    "Polars": pl.Series([3.0, 4.0]),
    "Arrow": pa.array([3.0, 4.0]),
}


@each("vector", FORMS)
def test_a_vector_in_any_form(vector):
    store = store_of({"vector": [1, 0]}, {"vector": vector})
    found = store.recall(vector=vector, now=NOW, explain=True)
    assert found.details["cosine"].tolist() == pytest.approx([1, 0.6])
    assert found.scores.tolist() == pytest.approx([1, (0.6 - 0.16) / (1 - 0.16)])


def test_the_longest_vectors():
    store = store_of({"vector": np.resize([1, -1], 16_384)}, {"vector": np.ones(16_384)})
    for sign, best in [(1, 1), (-1, 0)]:
        found = store.recall(k=1, vector=sign * np.ones(16_384), now=NOW)
        # The cosines are 0 and `sign`, so the usual one is a tenth of `sign`.
        assert found[:] == [(None, best, pytest.approx(1 if best else 0.1 / 1.1))]


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("text", b"tea"),
        ("text", ["tea"]),
        ("vector", [1, 0, 0]),
        ("vector", [1]),
        ("vector", []),
        ("vector", [0, 0]),
        ("vector", [1, math.nan]),
        ("vector", [1, math.inf]),
        ("vector", [1, 1e39]),
        ("vector", [1, None]),
        ("vector", [[1, 0], [0, 1]]),
        ("vector", np.eye(2)),
        ("vector", "tea"),
        ("vector", 1.0),
        ("vector", math.nan),
        ("k", -1),
        ("k", 2.5),
        ("group", None),
        ("group", 7),
        ("domain", None),
        ("since", "soon"),
        ("until", "2026-06-01 12:00"),
        ("now", "2026-06-01 12:00"),
        ("as_of", "soon"),
        ("blend", 0.5),
        ("keyword_weight", 1.1),
        ("keyword_weight", math.nan),
        ("diversity", -0.1),
        ("diversity", "high"),
        ("min_score", math.nan),
        ("min_score", "high"),
        ("explain", "yes"),
    ],
    ids=ascii,
)
def test_a_bad_argument_is_refused(argument, value):
    store = store_of({"content": "tea", "vector": [1, 0], "group": "ann"})
    good = {"text": "tea", "vector": [1, 0], "group": "ann"}
    with refused(argument):
        store.recall(**good | {argument: value})
    assert store.recall(**good).ids == [0]


def test_a_query_needs_text_or_a_vector_and_one_time():
    with refused("text", match="vector.*top"):
        store_of("tea").recall()
    with refused("as_of", match="now"):
        store_of("tea").recall("tea", now=NOW, as_of=NOW)


def test_a_vector_of_another_length_is_refused_in_every_group():
    store = store_of({"vector": [1, 0], "group": "ann"}, {"content": "tea", "group": "bob"})
    for group in ("ann", "bob", "nobody"):
        with refused("vector", match=r"\b3\b.*\b2\b"):
            store.recall(vector=[1, 0, 0], group=group)


def test_group_is_required_while_the_store_has_groups():
    store = store_of("tea")
    assert found_ids(store, "tea", group="ann") == []
    store.add([Drawer("tea", id=1, group="ann")])
    store.add([Drawer("tea", id=2)], schema=Schema(group=False))
    with refused("group", match="group="):
        store.recall("tea")
    assert found_ids(store, "tea", group=["ann", "ann"]) == [1]
    assert found_ids(store, "tea", group=[]) == []
    assert sorted(found_ids(store, "tea", group=dwindle.ALL)) == [0, 1, 2]
    store.remove(1)
    assert found_ids(store, "tea") == [0, 2]


def test_the_result_has_whole_drawers_and_pickles():
    whole = {
        "content": "tea",
        "vector": [1, 2],
        "metadata": {"from": ["chat"]},
        "fact_key": "drink",
    }
    store = store_of(whole | {"created_at": ago(90)}, "green tea")
    found = store.recall("tea", vector=[1, 2], now=NOW, blend=Tilt(1), explain=True)
    assert isinstance(found, Ranking)
    assert found.indices is None
    assert found.drawers == [store[0], store[1]]
    assert json.loads(json.dumps(found.to_dict()))["cosine"] == pytest.approx([1, 0])
    assert store.recall("tea").details is None
    for again in (pickle.loads(pickle.dumps(found)), copy.deepcopy(found)):
        assert type(again) is RecallResult
        assert (again.to_dict(), again.drawers) == (found.to_dict(), found.drawers)
    assert b"dwindle._" not in pickle.dumps(found)


def test_it_writes_nothing(tmp_path):
    def files():
        return {file: file.read_bytes() for file in tmp_path.iterdir() if "-shm" not in file.name}

    with DrawerStore(tmp_path / "store.db") as store:
        store.add([Drawer("tea", id=0, vector=[1, 0])])
        before = files()
        [drawer] = store.recall("tea", vector=[1, 0]).drawers
        assert files() == before
        assert (drawer.access_count, drawer.last_accessed_at) == (0, None)


def test_it_follows_a_restore(tmp_path):
    store = store_of({"content": "tea", "vector": [1, 0]})
    assert found_ids(store, "tea", vector=[1, 0]) == [0]
    store_of("cake", {"content": "tea", "vector": [1, 0, 0]}).backup(tmp_path / "other.db")
    store.restore(tmp_path / "other.db")
    assert found_ids(store, "tea", vector=[1, 0, 0]) == [1]


def test_drawers_and_scores_are_of_one_state_while_another_process_writes(start, tmp_path):
    writer = """
        with DrawerStore(path) as store:
            while True:
                for word, vector in [("tea", [1, 0]), ("cake", [0, 1])]:
                    store.update([{"id": id, "content": word, "vector": vector} for id in range(5)])
    """
    with DrawerStore(tmp_path / "store.db") as store:
        store.add([Drawer("cake", 1, id=id, vector=[0, 1], created_at=NOW) for id in range(5)])
        other = start(writer, tmp_path / "store.db")
        for word in ["tea", "cake"] * 15:
            seen = None
            while seen != word:
                assert other.poll() is None
                found = store.recall("tea", vector=[1, 0], now=NOW)
                [seen] = {drawer.content for drawer in found.drawers}
                # Five drawers have the word once and the query's vector, or none has either.
                expected = 0.6 + 0.4 / 1.5 if seen == "tea" else 0
                assert found.scores.tolist() == pytest.approx([expected] * 5)


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_a_long_first_load_stops_at_ctrl_c(run_python):
    """A load that ran to its end before the signal was seen would leave the next call no work."""
    run_python("""
        import signal, time
        import numpy as np
        from dwindle import DrawerStore

        rows = np.arange(60_000)
        vectors = np.random.default_rng(0).random((len(rows), 384), np.float32)
        words = [f"w{row} x{row} y{row}" for row in rows.tolist()]
        store = DrawerStore(":memory:")
        store.add({"id": rows, "created_at": rows + 1.7e9, "content": words, "vector": vectors})
        store.top()

        # Time on the CPU, which other processes do not stretch.
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        for query in ({"text": "w7"}, {"vector": vectors[7]}):
            started, stopped = time.process_time(), None
            try:
                signal.setitimer(signal.ITIMER_PROF, 0.002)
                store.recall(**query)
            except KeyboardInterrupt:
                stopped = time.process_time()
            assert store.recall(**query).ids[0] == 7
            assert time.process_time() - stopped > (stopped - started) / 2, query
    """)
