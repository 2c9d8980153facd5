"""The relevance of `DrawerStore.recall`, on cases that are worked by hand."""

import math

import dwindle
import numpy as np
import pytest
from dwindle import Drawer, WeightedSum
from support import each
from support.recall_cases import found_ids, store_of
from support.tables import NOW, ago


def test_scores_worked_by_hand():
    store = store_of(
        {"content": "green tea", "vector": [0, 2]},
        {"content": "tea tea tea cake", "vector": [-3, 4]},
        {"content": "cake", "vector": [5, 0]},
        {"content": "green tea"},
        {},
    )
    # Four drawers have content, of 2.25 words on average. Three have "tea", and two "green".
    tea = math.log(1 + 1.5 / 3.5)
    green = math.log(2)
    good = 1.5 * (tea + green)
    both_words = (tea + green) * 2.2 / (1 + 1.1) / good
    only_tea = tea * 2.2 * 3 / (3 + 1.9) / good
    # The three cosines are 0, -0.6 and 1.
    usual = 0.4 / (3 + 8)
    across = -usual / (1 - usual)
    against = (-0.6 - usual) / (1 - usual)
    mixed = {
        2: 0.6,
        3: 0.4 * both_words,
        0: 0.4 * both_words + 0.6 * across,
        1: 0.4 * only_tea + 0.6 * against,
    }
    for query, expected in [
        ({"text": "green tea"}, {0: both_words, 3: both_words, 1: only_tea}),
        ({"vector": [1, 0]}, {2: 1, 0: across, 1: against}),
        ({"text": "green tea", "vector": [1, 0]}, mixed),
    ]:
        found = store.recall(**query, now=NOW)
        assert found.ids == list(expected)
        assert found.scores.tolist() == pytest.approx(list(expected.values()), abs=1e-6)


def test_a_function_word_does_not_bury_the_answer():
    store = store_of(
        {"content": "Do I have any mail?", "vector": [0.2, 1]},
        {"content": "Peanuts give me a rash", "vector": [0.5, 1]},
    )
    found = store.recall("Do I have any food allergies?", vector=[1, 0], now=NOW, explain=True)
    assert found.ids == [1, 0]
    assert found.details["keywords"].tolist() == [0, 0]


def test_the_best_match_gets_the_full_share_only_if_it_is_good():
    store = store_of("red green blue", *["grey pink teal"] * 99)
    # Each word has an idf of ln(202 / 3), or of ln(202) if no drawer has it.
    rare = math.log(202 / 3)
    for query, expected in [
        ("red", 1 / 1.5),
        ("red car", rare / (2 * math.log(202))),
        ("red green blue car", 1),
    ]:
        assert store.recall(query, now=NOW)[:] == [(None, 0, pytest.approx(expected))]


def keywords_by_id(store, text, **query):
    details = store.recall(text, 100, explain=True, **query).details
    return dict(zip(details["id"], details["keywords"].tolist(), strict=True))


def chat(*turns):
    """Drawers of one episode, from their contents or their other fields."""
    rows = [{"content": turn} if isinstance(turn, str) else turn for turn in turns]
    return [{"episode": "chat"} | row for row in rows]


def test_a_drawer_lends_its_words_to_two_neighbours_on_each_side():
    store = store_of(
        *chat("a", "b", "c", "tea", "d", "e", "f"), "g", {"content": "h", "episode": "i"}
    )
    shares = {1: 1 / 8, 2: 1 / 4, 3: 1, 4: 1 / 2, 5: 1 / 4}
    expected = {id: 2.2 * x / (x + 1.2) / 1.5 for id, x in shares.items()}
    assert keywords_by_id(store, "tea", now=NOW) == pytest.approx(expected)


def test_an_episode_is_in_order_of_time_and_lies_within_a_group():
    days = {"tea": 9, "far": 1, "near": 8, "next": 8}
    turns = chat(*({"content": word, "created_at": ago(age)} for word, age in days.items()))
    stranger = {"content": "other", "created_at": ago(9), "episode": "chat", "group": "bob"}
    store = store_of(*(turn | {"group": "ann"} for turn in turns), stranger)
    assert found_ids(store, "tea", group=["ann", "bob"]) == [0, 2, 3]


UNRANKED = {
    "filtered by where": ({"metadata": {"secret": True}}, {"where": {"secret": None}}),
    "filtered by domain": ({"domain": "law"}, {"domain": "chat"}),
    "expired": ({"expires_at": ago(1)}, {}),
    "superseded": ({"fact_key": "code"}, {}),
}


@each("case", UNRANKED)
def test_a_drawer_that_is_not_ranked_keeps_its_place_and_lends_nothing(case):
    fields, filters = case
    turns = chat("tea", {"content": "hidden"} | fields, "second", "third")
    later_version = {"content": "other", "fact_key": "code"}
    store = store_of(*({"domain": "chat"} | row for row in [*turns, later_version]))
    assert found_ids(store, "hidden", **filters) == []
    expected = {0: 1 / 1.5, 2: 2.2 * 0.25 / (0.25 + 1.2) / 1.5}
    assert keywords_by_id(store, "tea", now=NOW, **filters) == pytest.approx(expected)


def test_a_drawer_outside_the_period_lends_nothing():
    words = ["before", "during", "later"]
    store = store_of(*chat(*({"content": words[n], "created_at": ago(9 - n)} for n in range(3))))
    assert found_ids(store, "before") == [0, 1, 2]
    assert found_ids(store, "before", since=ago(8)) == []
    assert found_ids(store, "later") == [2, 1, 0]
    assert found_ids(store, "later", until=ago(7)) == []
    assert store.recall("later", as_of=ago(8)).ids == []


def test_a_drawer_with_no_content_keeps_its_place_and_takes_nothing():
    assert found_ids(store_of(*chat("tea", {"vector": [1]}, "second", "third")), "tea") == [0, 2]


def test_min_score_keeps_a_score_that_equals_it():
    store = store_of(*({"content": "tea " * n, "vector": [1, n]} for n in range(1, 6)))
    for query in ({"text": "tea"}, {"vector": [1, 0]}, {"text": "tea", "vector": [1, 0]}):
        hits = store.recall(**query, now=NOW)[:]
        for place, hit in enumerate(hits):
            above = np.nextafter(np.float32(hit.score), np.float32(2))
            assert store.recall(**query, now=NOW, min_score=hit.score)[:] == hits[: place + 1]
            assert store.recall(**query, now=NOW, min_score=above)[:] == hits[:place]


def test_a_log_of_recalls_gives_the_same_scores_to_rank_and_teaches_tune():
    """These users want the later note, though the earlier one matches better."""
    store = store_of()
    log = []
    for topic, vector in enumerate(np.eye(30) + 0.3):
        old = Drawer(f"plan{topic}", vector=vector, created_at=ago(500))
        new = Drawer(f"the new plan{topic}", vector=vector, created_at=ago(7))
        store.add([old, new])
    for topic, vector in enumerate(np.eye(30) + 0.3):
        query = {"text": f"plan{topic}", "vector": vector, "k": 60, "now": NOW}
        found = store.recall(**query, explain=True)
        assert found.drawers[0].content == f"plan{topic}"
        rows = [
            {"id": drawer.id, "importance": drawer.importance, "created_at": drawer.created_at}
            for drawer in found.drawers
        ]
        relevance = found.details["relevance"].tolist()
        again = dwindle.rank(rows, 60, relevance=relevance, now=NOW, blend=WeightedSum())
        assert store.recall(**query, blend=WeightedSum()).scores.tolist() == again.scores.tolist()
        for row, value, drawer in zip(rows, relevance, found.drawers, strict=True):
            is_used = drawer.content == f"the new plan{topic}"
            log.append(row | {"query": topic, "at": NOW, "relevance": value, "used": is_used})

    tuned = dwindle.tune(log, query="query", label="used", relevance="relevance", asked_at="at")
    assert tuned.improved
    store.set_decay(tuned.decay)
    found = store.recall(**query, blend=tuned.blend)
    assert found.drawers[0].content == "the new plan29"
