"""`DrawerStore.recall` against an oracle that scores every drawer."""

import pickle

import dwindle
import numpy as np
import pytest
from dwindle import DrawerStore
from support.recall_oracle import (
    BLENDS,
    DECAYS,
    NOW,
    SHAPES,
    RecallOracle,
    days_ago,
    draw_drawers,
    draw_query,
    draw_vectors,
    pick,
)

GROUPS = ("ann", "bob", "cat")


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
        cosines = dict(zip(details["id"], details["cosine"], strict=True))
        relevance = [cosines[drawer["id"]] for drawer in drawers]
        assert len(set(relevance)) == 3
        for k in (1, 7, 100, 600):
            expected = dwindle.rank(drawers, k, relevance=relevance, now=NOW, blend=blend)
            found = store.recall(k=k, **query)
            assert (found.ids, found.scores.tolist()) == (expected.ids, expected.scores.tolist())


class History:
    """Draws writes, as a method's name and its argument, and keeps the drawers that they leave."""

    def __init__(self, rng, groups, shape):
        self.rng, self.groups, self.shape = rng, groups or (None,), shape
        self.drawers, self.decay, self.dimensions = {}, DECAYS[0], 17

    def vectors(self, count):
        return draw_vectors(self.rng, count, self.dimensions, self.shape)

    def _new(self, ids):
        return draw_drawers(self.rng, ids, self.vectors(len(ids)), self.groups)

    def _some(self, ids):
        return self.rng.permutation(sorted(ids))[: pick(self.rng, [1, 1, 3, 20, 150])].tolist()

    def add(self):
        """Often of an id that was there before."""
        new = self._new(self._some(set(range(5000)[: len(self.drawers) + 200]) - set(self.drawers)))
        self.drawers |= {drawer["id"]: drawer for drawer in new}
        return "add", new, {}

    def replace(self):
        new = self._new(self._some(self.drawers))
        new = [drawer | {"group": self.drawers[drawer["id"]]["group"]} for drawer in new]
        self.drawers |= {drawer["id"]: drawer for drawer in new}
        return "add", new, {"replace": True}

    def update(self):
        new = self._new(self._some(self.drawers))
        fields = ["content", "vector", "fact_key", "created_at", "expires_at", "domain"]
        fields += ["group"] if self.groups[0] else []
        names = ["id", pick(self.rng, fields), pick(self.rng, fields)]
        changes = [{name: drawer[name] for name in names} for drawer in new]
        for change in changes:
            self.drawers[change["id"]] = self.drawers[change["id"]] | change
        return "update", changes, {}

    def remove(self):
        ids = self._some(self.drawers)
        self.drawers = {id: drawer for id, drawer in self.drawers.items() if id not in ids}
        return "remove", ids, {}

    def record_access(self):
        ids = self._some(self.drawers)
        for drawer in map(self.drawers.get, ids):
            last = max(NOW, drawer["last_accessed_at"] or 0)
            used = {"access_count": drawer["access_count"] + 1, "last_accessed_at": last}
            self.drawers[drawer["id"]] = drawer | used
        return "record_access", ids, {"now": NOW}

    def remove_group(self):
        if (group := pick(self.rng, self.groups)) is None:
            return self.remove()
        self.drawers = {id: kept for id, kept in self.drawers.items() if kept["group"] != group}
        return "remove_group", group, {}

    def set_decay(self):
        self.decay = pick(self.rng, DECAYS)
        return "set_decay", self.decay, {}

    def change_the_model(self):
        """With no vectors left, the next may be of any length."""
        self.drawers = {id: drawer | {"vector": None} for id, drawer in self.drawers.items()}
        self.dimensions = pick(self.rng, [3, 17, 100])
        return "update", [{"id": id, "vector": None} for id in self.drawers], {}

    def write(self):
        usual = [self.add, self.add, self.update, self.update, self.replace, self.remove]
        rare = [self.record_access, self.remove_group, self.set_decay, self.change_the_model]
        return pick(self.rng, usual * 5 + rare)() if self.drawers else self.add()


WRITER = """
    import pickle
    with DrawerStore(path) as store:
        for line in sys.stdin:
            method, argument, keywords = pickle.loads(bytes.fromhex(line))
            getattr(store, method)(argument, **keywords)
            print("done")
"""


@pytest.mark.parametrize(
    ("seed", "groups", "cache_mb", "shape"),
    [
        (0, GROUPS, 1024, "scattered"),
        (1, GROUPS, 0.02, "duplicates"),
        (2, GROUPS, 0, "very different norms"),
        (3, (), 1024, "narrow cone"),
    ],
)
def test_writes_from_this_process_and_another(start, tmp_path, seed, groups, cache_mb, shape):
    rng = np.random.default_rng(seed)
    history = History(rng, groups, shape)
    with DrawerStore(tmp_path / "store.db", cache_mb=cache_mb) as store:
        other = start(WRITER, tmp_path / "store.db")
        for _ in range(40):
            for _ in range(pick(rng, [1, 1, 4])):
                method, argument, keywords = write = history.write()
                if rng.random() < 0.5:
                    getattr(store, method)(argument, **keywords)
                else:
                    print(pickle.dumps(write).hex(), file=other.stdin, flush=True)
                    assert other.stdout.readline() == "done\n"
            expected = RecallOracle(history.drawers.values(), history.decay)
            for vector in history.vectors(2):
                expected.check(store, draw_query(rng, vector, groups))


def test_one_tenants_writes_never_change_anothers_scores(rng):
    anns = draw_drawers(rng, range(-200, 0), draw_vectors(rng, 200, 17, "scattered"), ["ann"])
    queries = [draw_query(rng, vector) for vector in draw_vectors(rng, 12, 17, "scattered")]
    others = History(rng, ("bob", "cat"), "narrow cone")

    def answers(store):
        return [store.recall(**query, group="ann", explain=True).to_dict() for query in queries]

    with DrawerStore(":memory:") as alone, DrawerStore(":memory:", cache_mb=0) as shared:
        alone.add(anns)
        shared.add(others.add()[1] + anns)
        expected = answers(alone)
        for write in [others.add, others.update, others.add, others.replace, others.remove] * 2:
            method, argument, keywords = write()
            getattr(shared, method)(argument, **keywords)
            shared.recall("the", group="bob")  # which drops Ann's from the cache
            assert answers(shared) == expected
