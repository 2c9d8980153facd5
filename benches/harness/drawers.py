"""An index, with the table that it was built from."""

import itertools
import uuid

import numpy as np
import pyarrow as pa

import dwindle
from harness import memory
from harness.answers import same_winners
from harness.data import NOW
from harness.labels import count
from peers import with_numpy

GROUP_SIZE = 50


class Drawers:
    """A table, and an index of it with ids and groups. An id tells its row, for checking."""

    def __init__(self, table, kind="int", decay=None, grouped=True):
        rng, rows = np.random.default_rng(1), len(table["importance"])
        self.table, self.decay = table, decay or dwindle.DecayConfig()
        self.groups = rng.integers(0, rows // GROUP_SIZE, rows)
        self.name = f"{count(rows)}, {kind} ids"
        self.id_of, self.row_of = (_uuid_of, _row_of_uuid) if kind == "UUID" else (int, int)
        ids = np.arange(rows) if kind == "int" else _uuids(rows)
        self.columns = table | {"id": ids} | ({"group": self.groups} if grouped else {})
        pa.default_memory_pool().release_unused()  # or it would shrink while the index grows
        before = memory.resident()
        self.index = self.build()
        self.bytes = memory.resident() - before

    def build(self):
        index = dwindle.DrawerIndex(self.decay)
        index.add(self.columns)
        return index

    def top(self, k):
        clock, top = itertools.count(NOW), self.index.top
        return lambda: top(k, now=next(clock))

    def scan(self, k=100):
        return with_numpy.both(with_numpy.top, "table", self.table, k)

    def agree(self, ours, theirs):
        same_winners("table", self.table)(list(map(self.row_of, ours.ids)), theirs)

    def random_ids(self):
        """Ids that are too many and too scattered to stay in the cache."""
        rows = np.random.default_rng(2).integers(0, len(self.groups), 200_000)
        return itertools.cycle(list(map(self.id_of, rows.tolist())))


# Multiplying by an odd number scrambles 128 bits, and can be undone.
SCRAMBLE, BITS = 0x9E3779B97F4A7C15F39CC0605CEDC835, 2**128
UNSCRAMBLE = pow(SCRAMBLE, -1, BITS)


def _uuid_of(row):
    h = (row * SCRAMBLE % BITS).to_bytes(16).hex()
    return f"{h[:8]}-{h[8:12]}-{h[12:16]}-{h[16:20]}-{h[20:]}"


def _row_of_uuid(text):
    return uuid.UUID(text).int * UNSCRAMBLE % BITS


def _uuids(rows):
    return pa.array(map(_uuid_of, range(rows)), pa.large_string(), size=rows)
