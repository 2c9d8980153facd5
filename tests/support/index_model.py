"""A plain-Python model of what a DrawerIndex holds, and random drawers to fill both with."""

import math

import numpy as np
from dwindle import ALL, DecayConfig, DrawerIndex, Schema, rank

DAY = 86_400_000_000
CLOCK_SKEW = 300_000_000
NOW = 1_780_000_000_000_000
FIRST_INSTANT, LAST_INSTANT = -62_135_596_800_000_000, 253_402_300_799_999_999
MAX_COUNT = 2**32 - 1

TIMES = ("created_at", "last_accessed_at", "expires_at")
ABSENT = {
    "importance": 1.0,
    "created_at": None,
    "last_accessed_at": None,
    "access_count": 0,
    "domain": None,
    "group": None,
    "pinned": False,
    "expires_at": None,
}
STORED = ("content", "metadata", "vector", "fact_key", "episode")
CURVES = {
    "exponential": lambda x, s: 2.0**-x,
    "hyperbolic": lambda x, s: 1 / (1 + x),
    "gaussian": lambda x, s: 2.0 ** -(x * x),
    "linear": lambda x, s: max(0.0, 1 - x / 2),
    "power": lambda x, s: (1 + (2 ** (1 / s) - 1) * x) ** -s,
}


def at(micros):
    return np.datetime64(int(micros), "us")


def pick(rng, options):
    return options[rng.integers(len(options))]


def as_table(rows):
    """Rows with the same keys and times in microseconds, as a dict of columns."""
    table = {field: [row[field] for row in rows] for field in (rows[0] if rows else ())}
    return table | {field: np.array(table[field], "M8[us]") for field in TIMES if field in table}


def as_lists(columns):
    """Columns as lists that compare exactly, with times in microseconds."""
    lists = {field: list(column) for field, column in columns.items() if field not in TIMES}
    for field in TIMES:
        ticks = columns[field].view(np.int64).tolist()
        lists[field] = [None if tick == -(2**63) else tick for tick in ticks]
    if "vector" in lists:
        lists["vector"] = [None if cell is None else cell.tolist() for cell in lists["vector"]]
    return lists


def state_of(index):
    return index.decay, len(index), as_lists(index.to_columns())


def assert_same(found, expected):
    """The same ids, order and score bits."""
    assert found.ids == (expected.ids or [])
    assert found.scores.dtype == np.float32
    assert found.scores.tobytes() == expected.scores.tobytes()


def scan(columns, k, decay, **options):
    """What `rank` makes of an index's columns. Facts are told apart by group."""
    if "fact_key" in columns:
        pairs = zip(columns["group"], columns["fact_key"], strict=True)
        facts = [None if key is None else f"{group} {key}" for group, key in pairs]
        columns, options = columns | {"fact": facts}, options | {"latest_per": "fact"}
    return rank(columns, k, decay=decay, **options)


def assert_equals_scan(index, nows=(NOW,), ks=(1, 15, 100), *, moment="now", group=ALL):
    columns, decay = index.to_columns(group=group), index.decay
    for now in nows:
        for k in ks:
            when = {moment: at(now)}
            assert_same(index.top(k, **when, group=group), scan(columns, k, decay, **when))


def random_config(rng):
    return DecayConfig(
        half_life_days=pick(rng, [1e-3, 1, 7, 30, 90, 90, 3650, math.inf]),
        floor=pick(rng, [0, 0, 0.05, 0.05, 0.5, 1]),
        access_boost=pick(rng, [0, -0.0, 1e-9, 0.01, 0.05, 2]),
        access_boost_cap=pick(rng, [0, 0.3, 0.3, 5]),
        curve=pick(rng, list(CURVES)),
        exponent=pick(rng, [0.05, 0.5, 1, 20]),
        grace_days=pick(rng, [0, 0, 0.5, 100]),
        domain_half_lives=pick(rng, [None, {"news": 0.5, "law": math.inf, "code": 31}]),
        age_from=pick(rng, ["created_at", "last_accessed_at"]),
    )


def random_now(rng):
    spread = pick(rng, [0, 1, 30, 400, 400, 40_000])
    ends = [FIRST_INSTANT, LAST_INSTANT]
    return pick(rng, ends) if rng.random() < 0.05 else NOW + int(rng.normal() * spread * DAY)


def random_rows(rng, ids, groups, fields=None):
    """Drawers with a random choice of fields, each spread widely, finely or not at all."""
    size = len(ids)

    def instants():
        step, steps = pick(rng, [(1, 400 * DAY), (1, 400 * DAY), (DAY, 30), (1, 1000), (1, 1)])
        return (NOW - step * rng.integers(-steps // 8, steps, size)).tolist()

    def sometimes(values, absent):
        given = rng.random(size) < pick(rng, [0.02, 0.3, 1])
        return [value if keep else absent for value, keep in zip(values, given, strict=True)]

    importance = pick(
        rng,
        [
            rng.random(size),
            rng.random(size),
            rng.choice([-0.0, 0, 1e-40, 0.5, 1], size),
            0.75 + rng.integers(0, 4, size) * 2.0**-24,
        ],
    )
    counts = pick(rng, [rng.geometric(0.4, size), rng.choice([1, 2**24 + 1, MAX_COUNT], size)])
    columns = {
        "importance": importance.astype(np.float32).tolist(),
        "created_at": instants(),
        "last_accessed_at": sometimes(instants(), None),
        "access_count": sometimes(counts.tolist(), 0),
        "domain": sometimes(rng.choice(["news", "law", "code", "other"], size).tolist(), None),
        "group": sometimes([groups[i] for i in rng.integers(len(groups), size=size)], None),
        "pinned": sometimes((rng.random(size) < 0.1).tolist(), False),
        "expires_at": sometimes(instants(), None),
    }
    if fields is None:
        fields = [field for field in ABSENT if field == "created_at" or rng.random() < 0.7]
    return [
        {"id": id, **{field: columns[field][row] for field in fields}} for row, id in enumerate(ids)
    ]


def random_stored(rng, fields=STORED):
    """The fields of one drawer that only a store keeps."""
    number = int(rng.integers(1000))
    values = {
        "content": pick(rng, [f"note {number}", " é\0\n", "long " * number + "."]),
        "metadata": pick(rng, [{}, {"n": number, "tags": ["a", None, 0.1]}]),
        "vector": rng.normal(size=3).astype(np.float32).tolist(),
        "fact_key": pick(rng, ["city", "city", "City", f"fact {number % 20}"]),
        "episode": f"chat {number % 5}",
    }
    return {field: values[field] if rng.random() < 0.6 else None for field in fields}


def add_rows(index, rows, **options):
    """Adds the rows that have a group, and then the others. Returns them in that order."""
    grouped = [row for row in rows if row.get("group") is not None]
    others = [row for row in rows if row.get("group") is None]
    assert index.add(as_table(grouped), **options) == len(grouped)
    assert index.add(as_table(others), schema=Schema(group=False), **options) == len(others)
    return grouped + others


def plain_table(size, seed=0):
    """A table like a real one, with importances and ages spread evenly."""
    rng = np.random.default_rng(seed)
    return {
        "id": np.arange(size),
        "importance": rng.random(size, np.float32),
        "created_at": (NOW - rng.integers(0, 730 * DAY, size)).view("M8[us]"),
    }


def filled(drawers, decay=None):
    index = DrawerIndex(decay or DecayConfig())
    index.add(drawers)
    return index


class Model:
    """Drawers in a dict, which keeps the order of first insertion as the index must."""

    def __init__(self, decay, default_importance=1.0):
        self.decay = decay
        self.absent = ABSENT | {"importance": default_importance}
        self.rows = {}

    def add(self, rows):
        self.rows.update({row["id"]: self.absent | row for row in rows})

    def update(self, rows):
        for row in rows:
            self.rows[row["id"]].update(row)

    def remove(self, ids):
        return sum(self.rows.pop(id, None) is not None for id in ids)

    def record_access(self, ids, now):
        for row in filter(None, map(self.rows.get, ids)):
            last = now if row["last_accessed_at"] is None else max(row["last_accessed_at"], now)
            last = None if last == FIRST_INSTANT else last  # The zero time means "never".
            row.update(access_count=min(row["access_count"] + 1, MAX_COUNT), last_accessed_at=last)

    def lists(self, group=None):
        rows = [row for row in self.rows.values() if group is None or row["group"] == group]
        stored = [field for field in STORED if any(row.get(field) is not None for row in rows)]
        return {field: [row.get(field) for row in rows] for field in ("id", *ABSENT, *stored)}

    def within(self, ids, groups):
        """Those of the ids that are stored, in one of the groups unless that is None."""
        known = [id for id in ids if id in self.rows]
        return [id for id in known if groups is None or self.rows[id]["group"] in groups]

    def with_own_groups(self, rows):
        """The rows, with each stored drawer in the group that it has."""
        stored = self.rows
        return [
            row | {"group": stored[row["id"]]["group"] if row["id"] in stored else row.get("group")}
            for row in rows
        ]

    def with_allowed_moves(self, rows, groups=None):
        """The rows of an update, of which none clears a group or names one outside `groups`."""

        def is_allowed(row):
            if "group" not in row:
                return True
            return row["group"] is not None and (groups is None or row["group"] in groups)

        return [
            row if is_allowed(row) else row | {"group": self.rows[row["id"]]["group"]}
            for row in rows
        ]

    def older_versions(self):
        """For each drawer with a fact key, the ids of those that it supersedes."""
        facts, older = {}, {}
        for id, row in sorted(self.rows.items(), key=lambda item: item[1]["created_at"]):
            if row.get("fact_key") is not None:
                versions = facts.setdefault((row["group"], row["fact_key"]), [])
                older[id] = versions.copy()
                versions.append(id)
        return older

    def superseded(self, now):
        """The ids of the versions that a later one has taken the place of by `now`."""
        older = self.older_versions()
        return set().union(*(older[id] for id in older if not self.is_early(id, now)))

    def hidden(self, now):
        """The ids of the versions that do not hold at `now`."""
        return self.superseded(now) | {id for id in self.rows if self.is_early(id, now)}

    def is_early(self, id, now):
        row = self.rows[id]
        return row.get("fact_key") is not None and row["created_at"] > now + CLOCK_SKEW

    def is_expired(self, id, now):
        expires_at = self.rows[id]["expires_at"]
        return expires_at is not None and expires_at < now

    def score(self, id, now):
        """Effective importance in float64."""
        row, decay = self.rows[id], self.decay
        origin = row["created_at"] if row[decay.age_from] is None else row[decay.age_from]
        half_life = (decay.domain_half_lives or {}).get(row["domain"], decay.half_life_days)
        age = float(np.float32((now - origin) / DAY))
        x = 0 if row["pinned"] else max(0, age - decay.grace_days) / half_life
        boost = min(row["access_count"] * decay.access_boost, decay.access_boost_cap)
        value = row["importance"] * CURVES[decay.curve](x, decay.exponent) + boost
        return min(max(value, decay.floor), 1)
