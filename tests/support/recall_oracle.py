"""A store's `recall`, `top` and `list` again in float64, by scoring every drawer.

Drawers are dicts with every field, in order of first insertion. Times are Unix seconds.
"""

import math
from collections import Counter, defaultdict

import dwindle
import numpy as np
from dwindle import DecayConfig, Tilt, WeightedSum

from support import oracle
from support.where_oracle import matches

DAY = 86_400
CLOCK_SKEW = 5 * 60
TOLERANCE = 1e-5

# Contents are made of these spellings, so the oracle needs no word splitter and no stemmer.
TERMS = {
    "the": ["the"],
    **{spelling: ["run"] for spelling in ["run", "Running", "runs,"]},
    "My": ["my"],
    **{spelling: ["cafe"] for spelling in ["café", "CAFE", "cafés."]},
    "?!": [],
    "🙂": [],
    "don't": ["don", "t"],
    "Don": ["don"],
    "runCafe": ["run", "cafe", "runcafe"],
    "w0_w1": ["w0", "w1", "w0_w1"],
    "w1/w1": ["w1", "w1"],
    "東": ["東"],
    "東京": ["東", "京", "東京"],
    "12": ["12"],
    "3.12": ["3", "12", "3.12"],
    **{f"w{number}": [f"w{number}"] for number in range(40)},
}
FUNCTION_WORDS = {"the", "My", "don't"}

# What a drawer takes from the one that is so many places later in its episode.
SHARES = {-2: 1 / 4, -1: 1 / 2, 1: 1 / 4, 2: 1 / 8}

DECAY_FIELDS = ["importance", "created_at", "last_accessed_at", "access_count", "domain", "pinned"]


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _terms(words):
    return Counter(term for word in words for term in TERMS[word])


def _moments(query):
    """The time that ages count up to, and the time after which nothing has happened yet."""
    return query.get("as_of", query.get("now")), query.get("as_of", math.inf)


class RecallOracle:
    def __init__(self, drawers, decay=None):
        self.drawers = list(drawers)
        self.decay = decay or DecayConfig()
        self.count = len(self.drawers)
        self.rows = {drawer["id"]: row for row, drawer in enumerate(self.drawers)}
        self.created = self._numbers("created_at")
        self.by_time = np.argsort(self.created, kind="stable").tolist()
        self.facts = self._sequences("fact_key")
        self.episodes = self._sequences("episode")

        self.contents = [content or "" for content in self._cells("content")]
        counted = {content: _terms(content.split()) for content in set(self.contents)}
        self.terms = [counted[content] for content in self.contents]
        self.lengths = np.array([terms.total() for terms in self.terms])
        self.has_content = np.array([bool(content) for content in self.contents], bool)

        vectors = self._cells("vector")
        self.has_vector = np.array([vector is not None for vector in vectors], bool)
        known = np.array([vector for vector in vectors if vector is not None], np.float64)
        self.directions = np.zeros((self.count, known.shape[-1]))
        if len(known):
            self.directions[self.has_vector] = _unit(known)

    def _cells(self, field):
        return [drawer[field] for drawer in self.drawers]

    def _numbers(self, field):
        """NaN for a null."""
        return np.array(self._cells(field), np.float64)

    def _sequences(self, field):
        """The rows of each fact or episode, oldest first."""
        sequences = defaultdict(list)
        for row in self.by_time:
            drawer = self.drawers[row]
            if drawer[field] is not None:
                sequences[drawer["group"], drawer[field]].append(row)
        return list(sequences.values())

    def _among(self, query, field):
        wanted = query.get(field, dwindle.ALL)
        if wanted is dwindle.ALL:
            return np.ones(self.count, bool)
        wanted = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        return np.array([value in wanted for value in self._cells(field)], bool)

    def passing(self, query):
        """The drawers that pass the filters."""
        passes = self.created >= query.get("since", -math.inf)
        passes &= self.created < query.get("until", math.inf)
        for field in ("group", "domain", "episode", "fact_key"):
            passes &= self._among(query, field)
        if "where" in query:
            met = [matches(metadata, query["where"]) for metadata in self._cells("metadata")]
            passes &= np.array(met, bool)
        return passes

    def ranked(self, query):
        """The drawers that pass the filters, and are neither expired, superseded nor to come."""
        now, horizon = _moments(query)
        is_ranked = self.passing(query) & (self.created <= horizon)
        is_ranked &= ~(self._numbers("expires_at") < now)
        has_come = self.created <= min(horizon, now + CLOCK_SKEW)
        for versions in self.facts:
            current = [row for row in versions if has_come[row]][-1:]
            is_ranked[[row for row in versions if row not in current]] = False
        return is_ranked

    def meaning(self, query):
        """Each drawer's cosine and `m`, which are 0 for a drawer that has no vector."""
        if not self.has_vector.any():
            return np.zeros(self.count), np.zeros(self.count)
        cosines = self.directions @ _unit(np.float64(query["vector"]))
        counted = self.has_vector & self._among(query, "group")
        usual = min(0.9, cosines[counted].sum() / (counted.sum() + 8))
        return cosines, np.where(self.has_vector, (cosines - usual) / (1 - usual), 0)

    def _with_neighbours(self, own, is_ranked):
        lent = np.where(is_ranked, own, 0)
        total = own.copy()
        for rows in map(np.array, self.episodes):
            places = np.arange(len(rows))
            for distance, share in SHARES.items():
                takers = places[(places + distance >= 0) & (places + distance < len(rows))]
                total[rows[takers]] += share * lent[rows[takers + distance]]
        return np.where(self.has_content, total, 0)

    def keywords(self, query, is_ranked):
        """Each drawer's `b`."""
        words = query["text"].split()
        telling = [word for word in words if word not in FUNCTION_WORDS]
        searched = _terms(telling)
        if not searched and "vector" not in query:
            searched = _terms(words)

        counted = self.has_content & self._among(query, "group")
        bm25 = np.zeros(self.count)
        idf_sum = 0
        for term in _terms(words):
            counts = np.array([terms.get(term, 0) for terms in self.terms]) * counted
            having = np.count_nonzero(counts)
            idf = math.log(1 + (counted.sum() - having + 0.5) / (having + 0.5))
            idf_sum += idf
            if having and term in searched:
                own = counts / (0.25 + 0.75 * self.lengths / self.lengths[counted].mean())
                x = self._with_neighbours(own, is_ranked)
                bm25 += idf * 2.2 * x / (x + 1.2)
        good = min(1.5 * idf_sum, 2 * math.log(2 * counted.sum() + 2))
        return bm25 / (max(good, bm25[is_ranked].max(initial=0)) or 1)

    def decayed(self, query):
        now, horizon = _moments(query)
        decay = self.decay
        origin = self.created
        if decay.age_from == "last_accessed_at":
            accessed = self._numbers("last_accessed_at")
            origin = np.where(accessed <= horizon, accessed, origin)
        ages = np.maximum(now - origin, 0) / DAY
        listed = decay.domain_half_lives or {}
        half_lives = [listed.get(domain, decay.half_life_days) for domain in self._cells("domain")]
        half_lives = np.where(self._cells("pinned"), np.inf, half_lives)
        importance = self._numbers("importance")
        factor = oracle.factor(decay, ages, half_lives)
        boost = oracle.accumulated_boost(decay, self._numbers("access_count"))
        return {
            "importance": importance,
            "age_days": ages,
            "half_life_days": half_lives,
            "factor": factor,
            "boost": boost,
            "effective_importance": np.clip(importance * factor + boost, decay.floor, 1),
        }

    def explain(self, query):
        """The details of every drawer, before `min_score`. One that is left out scores NaN."""
        steps = self.decayed(query)
        is_ranked = self.ranked(query)
        is_reached = np.zeros(self.count, bool)
        if "vector" in query:
            steps["cosine"], steps["meaning"] = self.meaning(query)
            relevance = steps["meaning"]
            is_reached |= self.has_vector
        if "text" in query:
            relevance = steps["keywords"] = self.keywords(query, is_ranked)
            is_reached |= relevance > 0
        if "vector" in query and "text" in query:
            weight = query.get("keyword_weight", 0.4)
            relevance = (1 - weight) * steps["meaning"] + weight * steps["keywords"]
        match query.get("blend", Tilt()):
            case Tilt(weight):
                score = oracle.tilt(weight, relevance, steps["effective_importance"])
            case WeightedSum(a, b, c):
                score = a * relevance + b * steps["factor"] + c * steps["importance"]
        score = np.where(is_ranked & is_reached, score, np.nan)
        return steps | {"relevance": relevance, "score": score}

    def check(self, store, query):
        """Asserts that the store's `recall` is right, and returns it."""
        steps = self.explain(query)
        found = store.recall(**query, explain=True)
        self._check_details(found, steps)
        self._check_drawers(found.drawers, found.ids)
        k = query.get("k", 10)
        plain = query | {"diversity": 0, "min_score": None}
        # Within the tolerance a bound could still drop a winner. A longer answer would show that.
        depth = self.count if self.count < 500 else max(100, 10 * k)
        longer = store.recall(**plain | {"k": depth}, explain=True)
        self._check_best(longer, steps, depth)
        self._check_ties(longer, query)
        least = np.float32(query.get("min_score", -np.inf))
        kept = [hit for hit in longer if hit.score >= least]
        if query.get("diversity"):
            self._check_diverse(found, kept[: max(100, 10 * k)], k, query["diversity"])
        else:
            assert found[:] == kept[:k]
        return found

    def check_top(self, store, query):
        steps = self.decayed(query)
        steps["score"] = np.where(self.ranked(query), steps["effective_importance"], np.nan)
        found = store.top(**query, explain=True)
        self._check_best(found, steps, query["k"])
        assert found.ids == self._rank(np.flatnonzero(self.ranked(query)), query["k"], query).ids

    def check_list(self, store, query):
        """Asserts that every page of the listing is right."""
        is_listed = self.passing(query) if query.get("history") else self.ranked(query)
        ids = [self.drawers[row]["id"] for row in self.by_time if is_listed[row]]
        ids = ids if query.get("oldest_first") else ids[::-1]
        limit = query["limit"]
        after = None
        for start in range(0, len(ids) or 1, limit):
            page = store.list(**query, after=after)
            self._check_drawers(page.drawers, ids[start : start + limit])
            after = page.next
            assert (after is None) == (start + limit >= len(ids))

    def _check_details(self, found, steps):
        rows = [self.rows[id] for id in found.ids]
        assert len(set(rows)) == len(rows)
        assert set(found.details) == {"id", *steps}
        assert found.details["score"].tolist() == found.scores.tolist()
        for name, expected in steps.items():
            actual = found.details[name]
            is_close = np.isclose(actual, expected[rows], 1e-7, TOLERANCE)
            assert is_close.all(), (name, actual, expected[rows])

    def _check_drawers(self, drawers, ids):
        assert [drawer.id for drawer in drawers] == ids
        for drawer in drawers:
            expected = self.drawers[self.rows[drawer.id]]
            assert drawer.group == expected["group"]
            assert drawer.episode == expected["episode"]
            assert drawer.content == (expected["content"] or "")
            assert (drawer.metadata or None) == (expected["metadata"] or None)
            assert np.array_equal(drawer.vector, expected["vector"])

    def _check_best(self, found, steps, k):
        self._check_details(found, steps)
        scores = steps["score"]
        best = np.sort(scores[~np.isnan(scores)])[::-1][:k]
        np.testing.assert_allclose(found.scores, best, 0, TOLERANCE)

    def _rank(self, rows, k, query, **keywords):
        """`rank` settles ties in float32, which float64 cannot foresee. It has its own oracle."""
        fields = ["id", *DECAY_FIELDS]
        table = {field: [self.drawers[row][field] for row in rows] for field in fields}
        moment = {name: query[name] for name in ("now", "as_of") if name in query}
        return dwindle.rank(table, k, decay=self.decay, **moment, **keywords)

    def _check_ties(self, found, query):
        rows = np.array([self.rows[id] for id in found.ids], int)
        order = np.argsort(rows)
        relevance = found.details["relevance"][order]
        blend = query.get("blend", Tilt())
        expected = self._rank(rows[order], len(rows), query, relevance=relevance, blend=blend)
        assert found.ids == expected.ids
        assert found.scores.tolist() == expected.scores.tolist()

    def _check_diverse(self, found, pool, k, diversity):
        assert len(found) == min(k, len(pool))
        assert found[:1] == pool[:1]
        rows = [self.rows[hit.id] for hit in pool]
        scores = np.array([hit.score for hit in pool])
        contents = np.array([self.contents[row] for row in rows], str)
        is_copy = (contents == contents[:, None]) & self.has_content[rows]
        cosines = np.where(is_copy, 1, self.directions[rows] @ self.directions[rows].T)
        taken = [pool.index(hit) for hit in found]
        for step in range(1, len(taken)):
            marginal = (1 - diversity) * scores - diversity * cosines[taken[:step]].max(axis=0)
            marginal[taken[:step]] = -np.inf
            assert marginal[taken[step]] >= marginal.max() - TOLERANCE
