"""Random writes to a store, and the drawers that they leave."""

import dwindle

from support.recall_samples import DECAYS, NOW, draw_drawers, draw_vectors, pick

CHANGEABLE = ["vector", "metadata", "fact_key", "episode", "created_at", "expires_at", "domain"]


class History:
    """Each write is a method's name, its argument and its keywords."""

    def __init__(self, rng, groups, shape, sizes=(1, 1, 3, 20, 150)):
        self.rng = rng
        self.groups = groups or (None,)
        self.shape = shape
        self.sizes = sizes
        self.drawers = {}
        self.decay = DECAYS[0]
        self.dimensions = 17

    def vectors(self, count):
        return draw_vectors(self.rng, count, self.dimensions, self.shape)

    def _new(self, ids):
        return draw_drawers(self.rng, ids, self.vectors(len(ids)), self.groups)

    def _some(self, ids, count=None):
        return self.rng.permutation(sorted(ids))[: count or pick(self.rng, self.sizes)].tolist()

    def add(self, count=None):
        """Often of an id that was there before."""
        count = count or pick(self.rng, self.sizes)
        free = set(range(len(self.drawers) + count + 50)) - set(self.drawers)
        new = self._new(self._some(free, count))
        self.drawers |= {drawer["id"]: drawer for drawer in new}
        return "add", new, {}

    def replace(self):
        new = self._new(self._some(self.drawers))
        new = [drawer | {"group": self.drawers[drawer["id"]]["group"]} for drawer in new]
        self.drawers |= {drawer["id"]: drawer for drawer in new}
        return "add", new, {"replace": True}

    def _change(self, fields, **keywords):
        new = self._new(self._some(self.drawers))
        changes = [{field: drawer[field] for field in ["id", *fields]} for drawer in new]
        for change in changes:
            self.drawers[change["id"]] = self.drawers[change["id"]] | change
        return "update", changes, keywords

    def update(self):
        return self._change([pick(self.rng, CHANGEABLE) for _ in range(pick(self.rng, [1, 1, 3]))])

    def rewrite(self):
        """New content needs a vector beside it, which here is the old one."""
        method, changes, keywords = self._change(["content"])
        changes = [change | {"vector": self.drawers[change["id"]]["vector"]} for change in changes]
        return method, changes, keywords

    def move(self):
        if self.groups == (None,):
            return self.update()
        others = pick(self.rng, [[], [], ["content", "vector"], ["created_at", "metadata"]])
        return self._change(["group", *others], group=dwindle.ALL)

    def remove(self):
        ids = self._some(self.drawers)
        for id in ids:
            del self.drawers[id]
        return "remove", ids, {"earlier": "restore"}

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
        if not self.drawers:
            return self.add()
        usual = [self.add, self.update] * 2 + [self.rewrite, self.move, self.replace, self.remove]
        rare = [self.record_access, self.set_decay] * 2 + [self.remove_group, self.change_the_model]
        return pick(self.rng, usual * 5 + rare)()


def apply(store, write):
    method, argument, keywords = write
    getattr(store, method)(argument, **keywords)
