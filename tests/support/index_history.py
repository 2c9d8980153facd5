"""Random writes, each made to an index and to its model."""

import pickle

import numpy as np
import pytest
from dwindle import DrawerIndex, InputError, Tilt, WeightedSum, rank, score

from support.index_model import (
    ABSENT,
    DAY,
    NOW,
    Model,
    as_lists,
    as_table,
    assert_equals_scan,
    assert_same,
    at,
    pick,
    random_config,
    random_now,
    random_rows,
)


class History:
    def __init__(self, seed, size):
        self.rng = rng = np.random.default_rng(seed)
        self.size = size
        self.key = pick(rng, [lambda n: n * 7919 - 10**6, "é{}".format])
        self.groups = pick(rng, [[0, -1, 2**62], [f"user {n}" for n in range(40)]])
        self.model = Model(random_config(rng))
        self.index = DrawerIndex(self.model.decay)
        self.store(self.any_ids(size))

    def any_ids(self, count=None):
        """Distinct ids, which may be new, stored, or stored once and since removed."""
        count = count or pick(self.rng, [1, 1, 5, 60, 60, self.size // 3 + 1])
        numbers = self.rng.choice(2 * self.size + 60, count, replace=False)
        return [self.key(number) for number in numbers.tolist()]

    def stored_ids(self):
        return [id for id in self.any_ids() if id in self.model.rows]

    def leaders(self):
        return self.index.top(40, now=at(NOW)).ids

    def store(self, ids, **options):
        rows = random_rows(self.rng, ids, self.groups)
        assert self.index.add(as_table(rows), **options) == len(rows)
        self.model.add(rows)

    def add(self):
        self.store([id for id in self.any_ids() if id not in self.model.rows])

    def replace(self):
        self.store(self.any_ids(), replace=True)

    def update(self):
        fields = self.rng.choice(list(ABSENT), self.rng.integers(1, 4), replace=False).tolist()
        ids = pick(self.rng, [self.stored_ids, self.leaders])()
        rows = random_rows(self.rng, ids, self.groups, fields)
        self.index.update(as_table(rows))
        self.model.update(rows)

    def remove(self):
        ids = pick(self.rng, [self.any_ids, self.leaders])()
        assert self.index.remove(ids + ids[:2]) == self.model.remove(ids)

    def record_access(self):
        ids, now = self.any_ids(), random_now(self.rng)
        self.index.record_access(ids + ids[:3], now=at(now), unknown="skip")
        self.model.record_access(ids + ids[:3], now)

    def prune(self):
        now, most = NOW - int(self.rng.integers(300) * DAY), pick(self.rng, [None, 0, 0.05, 0.3])
        scores = score(self.index.to_columns(), now=at(now), decay=self.model.decay)

        def has_faded(row, value):
            used = max(row["created_at"], row["last_accessed_at"] or row["created_at"])
            return not row["pinned"] and used <= now - 30 * DAY and value <= np.float32(most)

        expected = [
            id
            for (id, row), value in zip(self.model.rows.items(), scores, strict=True)
            if self.model.is_expired(id, now) or (most is not None and has_faded(row, value))
        ]
        assert self.index.prune(now=at(now), at_most=most) == expected
        self.model.remove(expected)

    def set_decay(self):
        self.model.decay = random_config(self.rng)
        self.index.set_decay(self.model.decay)

    def reload(self):
        self.index = pickle.loads(pickle.dumps(self.index))

    def fail(self):
        if ids := self.any_ids(50):
            rows = random_rows(self.rng, [*ids, ids[0]], self.groups)
            with pytest.raises(InputError, match="twice"):
                self.index.add(as_table(rows), replace=True)

    def step(self):
        common = [self.add, self.replace, self.update, self.remove, self.record_access]
        pick(self.rng, [*common * 3, self.prune, self.set_decay, self.reload, self.fail])()

    def check_answers(self):
        nows, group = [NOW, random_now(self.rng)], pick(self.rng, self.groups)
        assert_equals_scan(self.index, nows, ks=(1, 15, pick(self.rng, [0, 100, 10**9])))
        assert_equals_scan(self.index, nows[1:], ks=(15,), group=group)

    def check_rows(self):
        index, model, group = self.index, self.model, pick(self.rng, self.groups)
        assert (len(index), list(index)) == (len(model.rows), list(model.rows))
        assert index.decay == model.decay
        assert as_lists(index.to_columns()) == model.lists()
        assert as_lists(index.to_columns(group=group)) == model.lists(group)

    def check_scores(self):
        now = random_now(self.rng)
        scores = {id: self.model.score(id, now) for id in self.model.rows}
        alive = [value for id, value in scores.items() if not self.model.is_expired(id, now)]
        best = self.index.top(30, now=at(now))
        assert best.scores.tolist() == pytest.approx(sorted(alive, reverse=True)[:30], abs=1e-5)
        assert best.scores.tolist() == pytest.approx([scores[id] for id in best.ids], abs=1e-5)

    def check_rerank(self):
        rng, ids = self.rng, self.any_ids(50) * 2
        known = [place for place, id in enumerate(ids) if id in self.model.rows]
        name, values = pick(rng, ["relevance", "distance"]), rng.integers(-2, 3, len(ids)) / 2
        options = {"now": at(random_now(rng)), "blend": pick(rng, [Tilt(), Tilt(1), WeightedSum()])}
        found = self.index.rerank(ids, k=20, unknown="skip", **{name: values}, **options)
        table = as_table([self.model.rows[ids[place]] for place in known])
        expected = rank(table, 20, decay=self.model.decay, **{name: values[known]}, **options)
        assert_same(found, expected)
        assert found.indices.tolist() == [known[place] for place in expected.indices]
        assert found.skipped == len(ids) - len(known)
