"""Random writes, each made to an index and to its model."""

import pickle
from collections import Counter
from copy import deepcopy

import numpy as np
import pytest
from dwindle import ALL, DrawerIndex, DrawerStore, InputError, Tilt, WeightedSum, rank, score

from support.index_model import (
    ABSENT,
    DAY,
    NOW,
    STORED,
    Model,
    add_rows,
    as_lists,
    as_table,
    assert_equals_scan,
    at,
    pick,
    random_config,
    random_now,
    random_rows,
    random_stored,
)

ERASED = ("content", "metadata", "vector")


class History:
    fields = tuple(ABSENT)
    default_importance = 1.0

    def __init__(self, seed, size):
        self.rng = rng = np.random.default_rng(seed)
        self.size = size
        self.key = pick(rng, [lambda n: n * 7919 - 10**6, "é{}".format])
        self.groups = pick(rng, [[0, -1, 2**62], [f"user {n}" for n in range(40)]])
        self.model = Model(random_config(rng), self.default_importance)
        self.index = self.open()
        self.store(self.any_ids(size))

    def open(self):
        return DrawerIndex(self.model.decay)

    def any_ids(self, count=None):
        """Distinct ids, which may be new, stored, or stored once and since removed."""
        count = count or pick(self.rng, [1, 1, 5, 60, 60, self.size // 3 + 1])
        numbers = self.rng.choice(2 * self.size + 60, count, replace=False)
        return [self.key(number) for number in numbers.tolist()]

    def stored_ids(self):
        return [id for id in self.any_ids() if id in self.model.rows]

    def leaders(self):
        return self.index.top(40, now=at(NOW), group=ALL).ids

    def scope(self):
        """Some groups, or None for all, and the argument that says so."""
        if self.rng.random() < 0.6:
            return None, pick(self.rng, [{}, {"group": ALL}])
        groups = [pick(self.rng, self.groups) for _ in range(pick(self.rng, [0, 1, 2, 20]))]
        return groups, {"group": groups[0] if len(groups) == 1 else groups}

    def rows(self, ids, fields=None):
        return random_rows(self.rng, ids, self.groups, fields)

    def store(self, ids, **options):
        rows = self.model.with_own_groups(self.rows(ids))
        self.model.add(add_rows(self.index, rows, **options))

    def add(self):
        self.store([id for id in self.any_ids() if id not in self.model.rows])

    def replace(self):
        self.store(self.any_ids(), replace=True)

    def update(self):
        fields = self.rng.choice(self.fields, self.rng.integers(1, 4), replace=False).tolist()
        groups, scope = self.scope()
        ids = self.model.within(pick(self.rng, [self.stored_ids, self.leaders])(), groups)
        rows = self.model.with_allowed_moves(self.rows(ids, fields), groups if scope else [])
        assert self.index.update(as_table(rows), **scope) == len(rows)
        self.model.update(rows)

    def remove(self):
        ids, (groups, scope) = pick(self.rng, [self.any_ids, self.leaders])(), self.scope()
        gone, earlier = self.with_earlier_versions(self.model.within(ids, groups))
        assert self.index.remove(ids + ids[:2], **scope, **earlier) == self.model.remove(gone)

    def with_earlier_versions(self, ids):
        """What a `remove` of these ids takes, and the argument that says so."""
        return ids, {}

    def remove_group(self):
        group = pick(self.rng, self.groups)
        removed = self.model.remove(self.model.within(self.model.rows, [group]))
        assert self.index.remove_group(group) == removed

    def record_access(self):
        ids, now, (groups, scope) = self.any_ids(), random_now(self.rng), self.scope()
        self.index.record_access(ids + ids[:3], now=at(now), unknown="skip", **scope)
        self.model.record_access(self.model.within(ids + ids[:3], groups), now)

    def prune(self):
        rng, (groups, scope) = self.rng, self.scope()
        now, most = NOW - int(rng.integers(300) * DAY), pick(rng, [None, None, 0, 0.05, 0.3])
        keep, days = pick(rng, [None, None, 2, self.size // 4]), pick(rng, [0, 1, 30, 30])
        ids = self.model.within(self.model.rows, groups)
        removed, emptied = self.spare_versions(self.prunable(ids, now, most, keep, days), now)
        expected = [id for id in ids if id in removed | emptied]
        options = {"now": at(now), "at_most": most, "keep": keep, "min_idle_days": days, **scope}
        assert self.index.prune(dry_run=True, **options) == expected
        assert self.index.prune(**options) == expected
        self.model.remove(removed)
        self.model.update([{"id": id, **dict.fromkeys(ERASED)} for id in emptied])

    def table(self, ids):
        return as_table([{f: self.model.rows[id][f] for f in ("id", *ABSENT)} for id in ids])

    def prunable(self, ids, now, most, keep, days):
        rows = self.model.rows
        options = {"now": at(now), "decay": self.model.decay}

        def is_idle(row):
            return max(row["created_at"], row["last_accessed_at"] or -np.inf) <= now - days * DAY

        gone = {id for id in ids if self.model.is_expired(id, now)}
        if most is not None:
            for id, value in zip(ids, score(self.table(ids), **options), strict=True):
                if value <= np.float32(most) and is_idle(rows[id]) and not rows[id]["pinned"]:
                    gone.add(id)
        if keep is not None:
            superseded, places = self.model.superseded(now), Counter()
            left = [id for id in ids if id not in gone]
            best = rank(self.table(left), len(left), **options).ids or []
            for id in sorted(best, key=superseded.__contains__):
                places[(row := rows[id])["group"]] += 1
                if places[row["group"]] > keep and not row["pinned"] and (not days or is_idle(row)):
                    gone.add(id)
        return gone

    def spare_versions(self, prunable, now):
        """Those that are removed, and those that are emptied since an earlier version stays."""
        model, older = self.model, self.model.older_versions()
        removed = {id for id in prunable if prunable.issuperset(older.get(id, ()))}
        expired = (id for id in prunable - removed if model.is_expired(id, now))
        return removed, {
            id for id in expired if any(model.rows[id].get(field) is not None for field in ERASED)
        }

    def set_decay(self):
        self.model.decay = random_config(self.rng)
        self.index.set_decay(self.model.decay)

    def reload(self):
        self.index = pickle.loads(pickle.dumps(self.index))

    def fail(self):
        ids = self.any_ids(50)
        grouped = [id for id in self.model.rows if self.model.rows[id]["group"] is not None]
        rows = self.model.with_own_groups(self.rows([*ids, ids[0]]))
        with pytest.raises(InputError, match=r"twice|group"):
            self.index.add(as_table(rows), replace=True)
        if grouped:
            own = self.model.rows[grouped[0]]["group"]
            other = next(group for group in self.groups if group != own)
            row = {"id": grouped[0], "created_at": at(NOW), "group": other}
            with pytest.raises(InputError, match="never moves"):
                self.index.add([row], replace=True)
            with pytest.raises(KeyError):
                self.index.update([row], group=other)

    def rare_steps(self):
        return [self.prune, self.prune, self.remove_group, self.set_decay, self.reload, self.fail]

    def step(self):
        common = [self.add, self.replace, self.update, self.remove, self.record_access]
        pick(self.rng, common * 3 + self.rare_steps())()

    def check_answers(self):
        rng, nows = self.rng, [NOW, random_now(self.rng)]
        assert_equals_scan(self.index, nows, ks=(1, 15, pick(rng, [0, 100, 10**9])))
        assert_equals_scan(self.index, nows[1:], ks=(15,), group=pick(rng, self.groups))
        times = [row["created_at"] for row in self.model.rows.values()] or [NOW]
        past = pick(rng, times) - pick(rng, [0, 1])
        assert_equals_scan(self.index, [past], ks=(15,), moment="as_of", **self.scope()[1])

    def check_rows(self):
        index, model, group = self.index, self.model, pick(self.rng, self.groups)
        assert (len(index), list(index)) == (len(model.rows), list(model.rows))
        assert index.decay == model.decay
        assert as_lists(index.to_columns()) == model.lists()
        assert as_lists(index.to_columns(group=group)) == model.lists(group)
        groups = [row["group"] for row in model.rows.values() if row["group"] is not None]
        assert index.groups() == Counter(groups)

    def check_scores(self):
        now = random_now(self.rng)
        ranked = self.model.rows.keys() - self.model.hidden(now)
        scores = {id: self.model.score(id, now) for id in ranked}
        alive = [value for id, value in scores.items() if not self.model.is_expired(id, now)]
        best = self.index.top(30, now=at(now), group=ALL)
        assert best.scores.tolist() == pytest.approx(sorted(alive, reverse=True)[:30], abs=1e-5)
        assert best.scores.tolist() == pytest.approx([scores[id] for id in best.ids], abs=1e-5)

    def check_rerank(self):
        rng, ids, (groups, scope) = self.rng, self.any_ids(50) * 2, self.scope()
        known, now = set(self.model.within(ids, groups)), random_now(rng)
        current = known - self.model.hidden(now)
        places = [place for place, id in enumerate(ids) if id in current]
        name, values = pick(rng, ["relevance", "distance"]), rng.integers(-2, 3, len(ids)) / 2
        options = {"now": at(now), "blend": pick(rng, [Tilt(), Tilt(1), WeightedSum()])}
        if name == "distance":
            options["metric"], values = "inverse", values + 1
        found = self.index.rerank(ids, k=20, unknown="skip", **{name: values}, **options, **scope)
        table, decay = self.table(ids[place] for place in places), self.model.decay
        every = rank(table, len(ids), decay=decay, **{name: values[places]}, **options)
        best = {}
        for hit in every:
            best.setdefault(hit.id, hit._replace(position=places[hit.position]))
        assert list(found) == list(best.values())[:20]
        assert found.skipped == sum(id not in known for id in ids)


class StoreHistory(History):
    """The same for whole drawers, by three stores on one file, each with its own budget."""

    fields = (*ABSENT, *STORED)
    default_importance = 0.5

    def __init__(self, seed, size, folder):
        self.folder, self.saved = folder, None
        super().__init__(seed, size)

    def open(self):
        path, decay = self.folder / "drawers.db", self.model.decay
        self.stores = [DrawerStore(path, decay, cache_mb=mb) for mb in (1024, 0.02, 0)]
        return self.stores[0]

    def close(self):
        for store in self.stores:
            store.close()

    def rows(self, ids, fields=None):
        scoring = None if fields is None else [field for field in fields if field in ABSENT]
        stored = [field for field in STORED if fields is None or field in fields]
        if "content" in stored and "vector" not in stored:
            stored.append("vector")  # which an update of the content needs
        return [row | random_stored(self.rng, stored) for row in super().rows(ids, scoring)]

    def with_earlier_versions(self, ids):
        older = self.model.older_versions()
        whole_facts = {*ids, *(version for id in ids for version in older.get(id, ()))}
        return pick(self.rng, [(ids, {"earlier": "restore"}), (whole_facts, {"earlier": "remove"})])

    def reload(self):
        self.close()
        self.index = self.open()

    def backup_or_restore(self):
        if self.saved is None:
            self.index.backup(self.folder / "backup.db")
            self.saved = deepcopy(self.model)
        else:
            self.index.restore(self.folder / "backup.db")
            self.model, self.saved = self.saved, None

    def rare_steps(self):
        return [*super().rare_steps(), self.backup_or_restore, self.backup_or_restore]

    def step(self):
        super().step()
        self.index = pick(self.rng, self.stores)
