"""Random versions of a few facts, against a plain model. `remove` reads the clock, so these do."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from dwindle import ALL, DecayConfig, Drawer, DrawerStore, rank
from support import refused

HOUR = timedelta(hours=1)
# With no decay, a drawer has faded just if its importance is low.
NO_DECAY = DecayConfig(float("inf"))
FADED = 0.25


def versions_before(drawer, drawers):
    """`drawers` are in order of insertion, which settles ties."""
    fact = [
        other
        for other in drawers
        if (other.group, other.fact_key) == (drawer.group, drawer.fact_key)
    ]
    fact.sort(key=lambda other: other.created_at)
    return fact[: fact.index(drawer)] if drawer.fact_key else []


def is_expired(drawer, now):
    return drawer.expires_at is not None and drawer.expires_at < now


def ranked(drawers, now):
    horizon = now + timedelta(minutes=5)
    begun = [drawer for drawer in drawers if not drawer.fact_key or drawer.created_at <= horizon]
    hidden = {older.id for drawer in begun for older in versions_before(drawer, begun)}
    return {drawer.id for drawer in begun if not is_expired(drawer, now)} - hidden


class Facts:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.now = datetime.now(UTC)
        self.store = DrawerStore(":memory:", NO_DECAY, cache_mb=seed % 2)
        self.drawers = []
        self.last_id = 0

    def some_time(self):
        return self.now + HOUR * self.rng.choice([-4, -3, -3, -2, -1, 1, 2])

    def add(self):
        for _ in range(4):
            self.last_id += 1
            drawer = Drawer(
                "a fact",
                self.rng.choice([FADED, 1]),
                id=self.last_id,
                created_at=self.some_time(),
                expires_at=self.rng.choice([None, None, self.some_time()]),
                pinned=self.rng.random() < 0.2,
                group=self.rng.choice(["ann", "ann", "bob"]),
                fact_key=self.rng.choice(["city", "city", "city", "pet", None]),
                metadata={"n": 1},
                vector=[1],
            )
            self.store.add(drawer)
            self.drawers.append(drawer)

    def keep_all_but(self, ids):
        self.drawers = [drawer for drawer in self.drawers if drawer.id not in ids]

    def remove(self):
        chosen = self.rng.sample(self.drawers, min(len(self.drawers), self.rng.randint(1, 3)))
        ids = [drawer.id for drawer in chosen]
        earlier = self.rng.choice([None, None, "remove", "restore"])
        gone = set(ids)
        if earlier == "remove":
            gone |= {old.id for drawer in chosen for old in versions_before(drawer, self.drawers)}
        left = [drawer for drawer in self.drawers if drawer.id not in gone]
        if earlier is None and ranked(left, self.now) - ranked(self.drawers, self.now):
            with pytest.raises(ValueError, match="earlier="):
                self.store.remove(ids)
        else:
            assert self.store.remove(ids, earlier=earlier) == len(gone)
            self.drawers = left

    def prune(self):
        now, at_most = self.some_time(), self.rng.choice([None, FADED])

        def would_go(drawer):
            has_faded = drawer.importance == at_most and drawer.created_at <= now
            return is_expired(drawer, now) or (has_faded and not drawer.pinned)

        removed, emptied = set(), set()
        for drawer in filter(would_go, self.drawers):
            if all(map(would_go, versions_before(drawer, self.drawers))):
                removed.add(drawer.id)
            elif is_expired(drawer, now) and drawer.content:
                emptied.add(drawer.id)
                drawer.content, drawer.metadata, drawer.vector = "", None, None
        found = self.store.prune(now=now, at_most=at_most, min_idle_days=0)
        assert found == sorted(removed | emptied)

        before, later = self.drawers, [now + HOUR * hours for hours in range(8)]
        self.keep_all_but(removed)
        assert all(ranked(self.drawers, then) <= ranked(before, then) for then in later)

    def check(self):
        store, now = self.store, self.some_time()
        assert [store[id] for id in store] == self.drawers
        expected, everyone = ranked(self.drawers, now), {"now": now, "group": ALL}
        assert set(store.top(999, **everyone).ids) == expected
        assert set(store.top(999, now=now, group=["ann", "bob"]).ids) == expected
        assert set(store.rerank(list(store), k=999, now=now).ids) == expected
        assert {drawer.id for drawer in store.list(999, **everyone).drawers} == expected
        with_content = {id for id in expected if store[id].content}
        assert set(store.recall("fact", 999, **everyone).ids) == with_content
        assert set(store.recall(vector=[1], k=999, **everyone).ids) == with_content
        facts = ["group", "fact_key"]
        assert set(rank(self.drawers, 999, now=now, latest_per=facts).ids or []) == expected


@pytest.mark.parametrize("seed", range(12))
def test_remove_prune_and_future_versions(seed):
    facts = Facts(seed)
    for _ in range(30):
        facts.rng.choice([facts.add, facts.add, facts.remove, facts.remove, facts.prune])()
        facts.check()


def test_remove_says_which_id_would_bring_a_fact_back():
    store = DrawerStore(":memory:")
    store.add([Drawer(id=id, fact_key=key) for id, key in enumerate(["city", "city", "pet"])])
    with refused("ids", 1, match='earlier="remove".*earlier="restore"'):
        store.remove([2, 1])
    with refused("earlier"):
        store.remove(1, earlier=True)
    assert len(store) == 3
