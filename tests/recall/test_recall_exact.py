"""A store's `recall`, `top` and `list` against an oracle that scores every drawer."""

import dwindle
import numpy as np
import pytest
from dwindle import DrawerStore, Schema
from support.recall_oracle import RecallOracle
from support.recall_samples import (
    BLENDS,
    DECAYS,
    GROUPS,
    NOW,
    SHAPES,
    days_ago,
    draw_drawers,
    draw_listing,
    draw_query,
    draw_top,
    draw_vectors,
    pick,
)


@pytest.mark.parametrize("level", ["baseline", "sse4.2", "avx2", "avx512", "neon"])
def test_every_level_at_any_length_on_one_thread_or_two(run_python, level):
    code = """
        from support.every_level import *
        recall_of_any_length()
        recall_on_threads()
        print(dwindle.simd_level())
    """
    done = run_python(code, check=False, DWINDLE_SIMD=level, OPENBLAS_NUM_THREADS="1")
    if "InputError: DWINDLE_SIMD" in done.stderr:
        assert level not in ("baseline", dwindle.simd_level())
        pytest.skip(f"this CPU lacks {level}")
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == level


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_groups_of_several_blocks(seed, shape):
    rng, decay = np.random.default_rng(seed), DECAYS[seed % len(DECAYS)]
    vectors = draw_vectors(rng, 2600, 100, shape)
    drawers = draw_drawers(rng, range(2600), vectors, ("ann",) * 9 + GROUPS)
    expected = RecallOracle(drawers, decay)
    with DrawerStore(":memory:", decay) as store:
        store.add(drawers)
        for vector in draw_vectors(rng, 20, 100, shape):
            expected.check(store, draw_query(rng, vector, GROUPS))
        for _ in range(4):
            expected.check_top(store, draw_top(rng, GROUPS))
            expected.check_list(store, draw_listing(rng, GROUPS) | {"limit": 700})


@pytest.mark.parametrize("count", [1, 2, 5, 12, 40, 120])
def test_small_groups_and_drawers_with_no_group(count):
    rng = np.random.default_rng(count)
    groups = ("ann", "ann", "bob", None)
    drawers = draw_drawers(rng, range(count), draw_vectors(rng, count, 5, "scattered"), groups)
    expected = RecallOracle(drawers)
    with DrawerStore(":memory:") as store:
        for drawer in drawers:
            store.add([drawer], schema=Schema() if drawer["group"] else Schema(group=False))
        for vector in draw_vectors(rng, 30, 5, "scattered"):
            expected.check(store, draw_query(rng, vector, groups))
            expected.check_top(store, draw_top(rng, groups))
            expected.check_list(store, draw_listing(rng, groups))


@pytest.mark.parametrize("having", [range(5), range(1020, 1030), range(3195, 3200)], ids=str)
@pytest.mark.parametrize("field", ["vector", "content"])
def test_whole_blocks_of_drawers_that_lack_a_field(rng, field, having):
    drawers = draw_drawers(rng, range(3200), draw_vectors(rng, 3200, 3, "scattered"))
    drawers = [row if row["id"] in having else row | {field: None} for row in drawers]
    expected = RecallOracle(drawers)
    with DrawerStore(":memory:") as store:
        store.add(drawers)
        text, vector = {"text": "the run CAFE w0"}, {"vector": [1, 2, 3]}
        for query in (text, vector, text | vector):
            expected.check(store, query | {"now": NOW})


@pytest.mark.parametrize("sign", [1, -1])
def test_cosines_that_all_lie_between_seven_and_nine_tenths(rng, sign):
    query, *vectors = draw_vectors(rng, 1201, 384, "narrow cone")
    drawers = draw_drawers(rng, range(1200), vectors)
    expected = RecallOracle(drawers)
    with DrawerStore(":memory:") as store:
        store.add(drawers)
        for blend in BLENDS:
            found = expected.check(store, {"vector": sign * query, "blend": blend, "now": NOW})
            assert sign * found.details["cosine"] == pytest.approx([0.8] * 10, abs=0.1)


def test_words_in_a_group_large_enough_for_threads(rng, set_threads):
    sample = draw_drawers(rng, range(997), [None] * 997)
    drawers = [sample[id % 997] | {"id": id, "fact_key": None} for id in range(205_000)]
    for id in range(5, 205_000, 20_000):
        drawers[id] |= {"content": "w39 w38 w38", "expires_at": None}
    query = {"text": "the runs, w38 w39", "k": 30, "now": NOW}
    with DrawerStore(":memory:") as store:
        store.add(drawers)
        set_threads(2)
        found = RecallOracle(drawers).check(store, query)
        set_threads(1)
        assert store.recall(**query)[:] == found[:]


@pytest.mark.parametrize("chats_at_once", [1, 7])
def test_words_are_lent_between_the_pieces_of_a_scan(rng, chats_at_once):
    """The scan cuts rows at multiples of 4,096, and the only matches lie around those places."""
    near_a_cut = {cut + step for cut in (4096, 8192, 12288) for step in range(-15, 15)}
    sample = draw_drawers(rng, [0], [None])[0] | {"fact_key": None, "expires_at": None}
    drawers = [
        sample
        | {
            "id": id,
            "content": pick(rng, ["w1", "w1 w2", "w3"]) if id in near_a_cut else "w4",
            "episode": f"chat {id // 1000} {id % chats_at_once}",
        }
        for id in range(13_000)
    ]
    # An old chat is taken up again at the end.
    drawers[-1] |= {"content": "w2", "episode": drawers[5500]["episode"]}
    with DrawerStore(":memory:") as store:
        store.add(drawers)
        found = RecallOracle(drawers).check(store, {"text": "w1 w2", "k": 500, "now": NOW})
    assert any(5900 < id < 6000 for id in found.ids)


@pytest.mark.parametrize("blend", BLENDS, ids=repr)
def test_ties_break_as_in_rank_across_groups(rng, blend):
    vectors = draw_vectors(rng, 3, 17, "scattered")[rng.integers(3, size=600)]
    drawers = [
        {
            "id": id,
            "group": pick(rng, GROUPS),
            "vector": vector,
            "importance": pick(rng, [0, 0.01, 1]),
            "created_at": pick(rng, [NOW + 60, NOW, days_ago(rng, 900, 903)]),
        }
        for id, vector in zip(rng.permutation(600).tolist(), vectors, strict=True)
    ]
    query = {"vector": vectors[0], "group": GROUPS[::-1], "now": NOW, "blend": blend}
    with DrawerStore(":memory:") as store:
        store.add(drawers)
        details = store.recall(k=600, **query, explain=True).details
        meanings = dict(zip(details["id"], details["meaning"], strict=True))
        relevance = [meanings[drawer["id"]] for drawer in drawers]
        assert len(set(relevance)) == 3
        for k in (1, 7, 100, 600):
            expected = dwindle.rank(drawers, k, relevance=relevance, now=NOW, blend=blend)
            found = store.recall(k=k, **query)
            assert (found.ids, found.scores.tolist()) == (expected.ids, expected.scores.tolist())
