"""Queries stay exact between writes, and a score depends only on the drawers that are there."""

import pickle

import dwindle
import numpy as np
import pytest
from dwindle import DrawerStore
from support.recall_history import History, apply
from support.recall_oracle import RecallOracle
from support.recall_samples import (
    GROUPS,
    NOW,
    draw_drawers,
    draw_listing,
    draw_query,
    draw_text,
    draw_top,
    draw_vectors,
    pick,
)

WRITER = """
    import pickle
    with DrawerStore(path) as store:
        for line in sys.stdin:
            method, argument, keywords = pickle.loads(bytes.fromhex(line))
            getattr(store, method)(argument, **keywords)
            print("done")
"""


def check_every_query(rng, store, history):
    expected = RecallOracle(history.drawers.values(), history.decay)
    for vector in history.vectors(2):
        expected.check(store, draw_query(rng, vector, history.groups))
    expected.check_top(store, draw_top(rng, history.groups))
    expected.check_list(store, draw_listing(rng, history.groups))


def answers(store, queries, **keywords):
    return [store.recall(**query | keywords, explain=True).to_dict() for query in queries]


@pytest.mark.parametrize(
    ("seed", "groups", "cache_mb", "shape"),
    [
        (0, GROUPS, 1024, "scattered"),
        (1, GROUPS, 0.02, "duplicates"),
        (2, GROUPS, 0, "very different norms"),
        (3, (), 1024, "narrow cone"),
    ],
)
def test_writes_from_any_handle_or_process(start, tmp_path, seed, groups, cache_mb, shape):
    rng = np.random.default_rng(seed)
    history = History(rng, groups, shape)
    path = tmp_path / "store.db"
    with DrawerStore(path, cache_mb=cache_mb) as store, DrawerStore(path) as other_handle:
        other_process = start(WRITER, path)
        for _ in range(40):
            for _ in range(pick(rng, [1, 1, 4])):
                write = history.write()
                writer = pick(rng, [store, other_handle, other_process])
                if writer is other_process:
                    print(pickle.dumps(write).hex(), file=writer.stdin, flush=True)
                    assert writer.stdout.readline() == "done\n"
                else:
                    apply(writer, write)
            check_every_query(rng, store, history)


def test_small_and_large_writes_to_groups_of_several_blocks(rng, tmp_path):
    history = History(rng, ("ann", "ann", "ann", "bob"), "scattered", sizes=[2])
    kinds = [history.update, history.rewrite, history.move, history.remove, history.add]
    with DrawerStore(tmp_path / "store.db") as store, DrawerStore(tmp_path / "store.db") as other:
        apply(other, history.add(3000))
        for size in (2, 70, 1500):
            history.sizes = [size]
            for kind in kinds:
                store.recall("run", vector=[1] * 17, group=dwindle.ALL, where={"a": 1})
                apply(other, kind())
                check_every_query(rng, store, history)


def test_a_move_keeps_a_drawers_place_among_ties():
    same = {"content": "tea", "vector": [1, 2], "created_at": NOW}
    with DrawerStore(":memory:") as store:
        store.add([same | {"id": id, "group": GROUPS[id % 2]} for id in range(9)])
        anns = {0, 2, 4, 6, 8}
        for id, group in [(3, "ann"), (0, "bob"), (1, "ann"), (0, "ann"), (8, "bob"), (7, "ann")]:
            store.update([{"id": id, "group": group}], group=dwindle.ALL)
            anns = anns | {id} if group == "ann" else anns - {id}
            for asked, ids in [("ann", sorted(anns)), (["bob", "ann"], list(range(9)))]:
                for k in (1, 2, 9):
                    assert store.recall("tea", k, group=asked, now=NOW).ids == ids[:k]
                    assert store.recall(k=k, vector=[1, 1], group=asked, now=NOW).ids == ids[:k]
                    assert store.top(k, group=asked, now=NOW).ids == ids[:k]
                    listed = store.list(k, group=asked, now=NOW).drawers
                    assert [drawer.id for drawer in listed] == ids[::-1][:k]


@pytest.mark.parametrize("shape", ["scattered", "very different norms", "narrow cone"])
def test_drawers_that_were_added_and_removed_leave_no_trace(rng, tmp_path, shape):
    drawers = draw_drawers(rng, range(300), draw_vectors(rng, 300, 17, shape), GROUPS)
    guests = draw_drawers(rng, range(300, 600), draw_vectors(rng, 300, 17, shape), GROUPS)
    queries = [draw_query(rng, vector, GROUPS) for vector in draw_vectors(rng, 30, 17, shape)]
    queries += [{"text": "the run w0", "k": 300, "group": dwindle.ALL, "now": NOW}]
    with DrawerStore(":memory:") as untouched:
        untouched.add(drawers)
        expected = answers(untouched, queries)
    with DrawerStore(tmp_path / "store.db") as store:
        for start in range(0, 300, 50):
            store.add(guests[start : start + 50])
            store.add(drawers[start : start + 50])
            assert answers(store, queries) != expected
            store.remove(range(300 + start, 350 + start), earlier="restore")
        assert answers(store, queries) == expected
    with DrawerStore(tmp_path / "store.db") as reopened:
        assert answers(reopened, queries) == expected


def test_scores_do_not_depend_on_the_writes_that_led_to_the_drawers(rng):
    history = History(rng, GROUPS, "scattered")
    with DrawerStore(":memory:") as store:
        apply(store, history.add(300))
        for _ in range(12):
            for _ in range(4):
                apply(store, history.write())
            queries = [draw_query(rng, vector, GROUPS) for vector in history.vectors(8)]
            with DrawerStore(":memory:", history.decay) as fresh:
                fresh.add(list(history.drawers.values()))
                assert answers(store, queries) == answers(fresh, queries)


def test_one_tenants_writes_never_change_anothers_scores(rng):
    anns = draw_drawers(rng, range(-200, 0), draw_vectors(rng, 200, 17, "scattered"), ["ann"])
    queries = [draw_query(rng, vector) for vector in draw_vectors(rng, 12, 17, "scattered")]
    others = History(rng, ("bob", "cat"), "narrow cone")
    kinds = [others.add, others.update, others.rewrite, others.move, others.replace, others.remove]
    with DrawerStore(":memory:") as alone, DrawerStore(":memory:", cache_mb=0) as shared:
        alone.add(anns)
        shared.add(others.add(200)[1] + anns)
        expected = answers(alone, queries, group="ann")
        for kind in kinds * 2:
            apply(shared, kind())
            shared.recall("the", group="bob")  # which drops Ann's from the cache
            assert answers(shared, queries, group="ann") == expected


@pytest.mark.parametrize("having_episodes", [GROUPS, ["ann"], []], ids=str)
def test_several_groups_rank_as_one_group_would(rng, having_episodes):
    drawers = draw_drawers(rng, range(1500), draw_vectors(rng, 1500, 17, "narrow cone"), GROUPS)
    for drawer in drawers:
        if drawer["group"] not in having_episodes:
            drawer["episode"] = None
        # A fact or an episode lies within one group, so the merged group must keep them apart too.
        for field in ("fact_key", "episode"):
            drawer[field] = drawer[field] and drawer["group"] + drawer[field]
    queries = [draw_query(rng, vector) for vector in draw_vectors(rng, 30, 17, "narrow cone")]
    queries = [query for query in queries if "episode" not in query]
    # With many terms, the order in which they are summed shows in a score's last bit.
    queries += [{"text": draw_text(rng, 40), "k": 100, "now": NOW} for _ in range(10)]
    with DrawerStore(":memory:") as apart, DrawerStore(":memory:") as merged:
        apart.add(drawers)
        merged.add([drawer | {"group": "both"} for drawer in drawers if drawer["group"] != "cat"])
        expected = answers(merged, queries, group="both")
        assert answers(apart, queries, group=["ann", "bob"]) == expected
        assert answers(apart, queries, group=["bob", "ann", "bob"]) == expected
