"""`recall` again in float64, by scoring every drawer, and random drawers and queries to try it on.

Drawers are dicts with every field, in order of first insertion. Times are Unix seconds.
"""

import math
from collections import Counter

import numpy as np
from dwindle import DecayConfig, Tilt, WeightedSum

from support import oracle

DAY = 86_400
NOW = 1_780_272_000
TOLERANCE = 1e-5

# Contents are made of these, so the oracle needs no word splitter and no stemmer.
TERMS = {
    **dict.fromkeys(["run", "Running", "runs,"], "run"),
    **dict.fromkeys(["café", "CAFE", "cafés."], "cafe"),
    **dict.fromkeys(["?!", "🙂"]),
    **{word: word for word in ["the", "or", "東", "42", *(f"w{n}" for n in range(40))]},
}
_SPELLINGS = list(TERMS)
_FREQUENCIES = 1 / np.arange(2, len(TERMS) + 2)

DOMAINS = ["news", "law", "chat"]
DECAYS = [
    DecayConfig(),
    DecayConfig(40, domain_half_lives={"news": 3, "law": math.inf}, age_from="last_accessed_at"),
    DecayConfig(20, curve="linear", floor=0, grace_days=5),
    DecayConfig(30, curve="hyperbolic"),
]
BLENDS = [Tilt(), Tilt(0), Tilt(0.5), Tilt(1), WeightedSum(), WeightedSum(0, 1, 0.5)]


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _one_huge_component(rng, noise):
    noise[np.arange(len(noise)), rng.integers(min(noise.shape[1], 3), size=len(noise))] *= 1e4
    return noise


def _duplicates(rng, noise):
    """Copies of three vectors, exact or nearer to each other than a code can tell."""
    originals = np.random.default_rng(0).normal(size=(3, noise.shape[1]))
    jitter = rng.choice([0, 0, 1e-6, 1e-2, 0.1], (len(noise), 1))
    return originals[rng.integers(3, size=len(noise))] + jitter * noise


SHAPES = {
    "scattered": lambda rng, noise: noise,
    "very different norms": lambda rng, noise: noise * 10 ** rng.uniform(-30, 30, (len(noise), 1)),
    "one huge component": _one_huge_component,
    "duplicates": _duplicates,
    # Any two have a cosine of about 0.8, and of about -0.8 with a query that is turned round.
    "narrow cone": lambda rng, noise: 2 + noise,
}


def draw_vectors(rng, count, dimensions, shape):
    return SHAPES[shape](rng, rng.normal(size=(count, dimensions))).astype(np.float32)


def draw_text(rng, most_words):
    size = rng.integers(1, most_words + 1)
    places = rng.choice(len(TERMS), size, p=_FREQUENCIES / _FREQUENCIES.sum())
    return " ".join(_SPELLINGS[place] for place in places)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def days_ago(rng, low, high):
    """A whole number of days, so that times often tie with each other and with a filter's edge."""
    return NOW - DAY * int(rng.integers(low, high))


def draw_drawers(rng, ids, vectors, groups=(None,)):
    def often(share, value):
        return value if rng.random() < share else None

    drawers = []
    for id, vector in zip(ids, vectors, strict=True):
        if drawers and rng.random() < 0.1:  # a twin, which only its position sets apart
            drawers.append(pick(rng, drawers) | {"id": id})
            continue
        drawers.append(
            {
                "id": id,
                "group": pick(rng, groups),
                "content": often(0.8, draw_text(rng, 12)),
                "vector": often(0.85, vector),
                "fact_key": often(0.2, pick(rng, "abcdef")),
                "importance": int(rng.integers(0, 9)) / 8,
                "created_at": days_ago(rng, -5, 200),
                "last_accessed_at": often(0.4, days_ago(rng, -1, 100)),
                "access_count": pick(rng, [0, 0, 1, 9]),
                "domain": often(0.8, pick(rng, DOMAINS)),
                "pinned": bool(rng.random() < 0.05),
                "expires_at": often(0.2, days_ago(rng, -50, 50)),
            }
        )
    return drawers


def draw_query(rng, vector, groups=()):
    """The keywords of a `recall`."""
    text, vector = {"text": draw_text(rng, 5)}, {"vector": vector * pick(rng, [1, 1, -1])}
    query = pick(rng, [text, vector, vector, text | vector, text | vector])
    query |= {"k": pick(rng, [1, 3, 10, 25]), "blend": pick(rng, BLENDS)}
    query |= {"as_of": days_ago(rng, 0, 100)} if rng.random() < 0.3 else {"now": NOW}
    if groups:
        query["group"] = pick(rng, [*groups, list(groups), [groups[-1], "nobody", groups[0]]])
    options = {
        "keyword_weight": pick(rng, [0, 0.1, 0.9, 1]),
        "diversity": pick(rng, [0.2, 0.7, 1]),
        "domain": pick(rng, ["news", DOMAINS[1:]]),
        "since": days_ago(rng, 40, 200),
        "until": days_ago(rng, 0, 60),
    }
    return query | {name: value for name, value in options.items() if rng.random() < 0.25}


def _terms(text):
    return Counter(filter(None, (TERMS[word] for word in (text or "").split())))


def _among(column, wanted):
    wanted = wanted if isinstance(wanted, list) else [wanted]
    return np.array([value in wanted for value in column], bool)


class RecallOracle:
    def __init__(self, drawers, decay=DECAYS[0]):
        self.drawers, self.decay = list(drawers), decay
        self.rows = {drawer["id"]: row for row, drawer in enumerate(self.drawers)}
        self.groups, self.contents = self._cells("group"), self._cells("content")
        counted = {content: _terms(content) for content in set(self.contents)}
        self.terms = [counted[content] for content in self.contents]
        self.created = self._numbers("created_at")
        vectors = self._cells("vector")
        self.has_vector = np.array([vector is not None for vector in vectors], bool)
        known = np.array([vector for vector in vectors if vector is not None], np.float64)
        self.directions = np.zeros((len(vectors), known.shape[-1]))
        if len(known):
            self.directions[self.has_vector] = _unit(known)

    def _cells(self, field):
        return [drawer[field] for drawer in self.drawers]

    def _numbers(self, field):
        """NaN for a null."""
        return np.array(self._cells(field), np.float64)

    def bm25(self, text):
        scores = np.zeros(len(self.drawers))
        lengths = np.array([terms.total() for terms in self.terms])
        has_content = np.array(list(map(bool, self.contents)), bool)
        for term in _terms(text):
            counts = np.array([terms.get(term, 0) for terms in self.terms])
            for group in set(self.groups):
                own = has_content & _among(self.groups, group)
                if (having := own & (counts > 0)).any():
                    idf = math.log(1 + (own.sum() - having.sum() + 0.5) / (having.sum() + 0.5))
                    saturation = 1.2 * (0.25 + 0.75 * lengths[having] / lengths[own].mean())
                    scores[having] += idf * counts[having] * 2.2 / (counts[having] + saturation)
        return scores

    def passing(self, query, now):
        """Those that pass the filters, and have not expired."""
        passes = ~(self._numbers("expires_at") < now)
        passes &= self.created <= query.get("as_of", math.inf)
        passes &= self.created >= query.get("since", -math.inf)
        passes &= self.created < query.get("until", math.inf)
        for field in {"group", "domain"} & set(query):
            passes &= _among(self._cells(field), query[field])
        return passes

    def superseded(self, horizon):
        superseded, latest = np.zeros(len(self.drawers), bool), {}
        keys = self._cells("fact_key")
        for row in np.argsort(self.created, kind="stable").tolist():
            if keys[row] is not None and self.created[row] <= horizon:
                fact = self.groups[row], keys[row]
                if fact in latest:
                    superseded[latest[fact]] = True
                latest[fact] = row
        return superseded

    def decayed(self, now, horizon):
        decay, origin = self.decay, self.created
        if decay.age_from == "last_accessed_at":
            accessed = self._numbers("last_accessed_at")
            origin = np.where(accessed <= horizon, accessed, origin)
        ages = np.maximum(now - origin, 0) / DAY
        listed = decay.domain_half_lives or {}
        half_lives = [listed.get(domain, decay.half_life_days) for domain in self._cells("domain")]
        half_lives = np.where(self._cells("pinned"), np.inf, half_lives)
        importance, factor = self._numbers("importance"), oracle.factor(decay, ages, half_lives)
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
        """The details of every drawer. One that is left out has a score of NaN."""
        now, horizon = query.get("as_of", query.get("now")), query.get("as_of", math.inf)
        steps, passes = self.decayed(now, horizon), self.passing(query, now)
        matches = np.zeros(len(self.drawers), bool)
        if "vector" in query:
            steps["cosine"] = np.zeros(len(self.drawers))
            if self.has_vector.any():
                steps["cosine"] = self.directions @ _unit(np.float64(query["vector"]))
            matches |= self.has_vector
        if "text" in query:
            bm25 = self.bm25(query["text"])
            steps["keywords"] = bm25 / (bm25[passes].max(initial=0) or 1)
            matches |= bm25 > 0
        share = query.get("keyword_weight", 0.4) if "vector" in query else 1
        share = share if "text" in query else 0
        relevance = (1 - share) * steps.get("cosine", 0) + share * steps.get("keywords", 0)
        match query.get("blend", Tilt()):
            case Tilt(weight):
                score = oracle.tilt(weight, relevance, steps["effective_importance"])
            case WeightedSum(a, b, c):
                score = a * relevance + b * steps["factor"] + c * steps["importance"]
        is_ranked = passes & matches & ~self.superseded(horizon)
        return steps | {"relevance": relevance, "score": np.where(is_ranked, score, np.nan)}

    def check(self, store, query):
        """Asks the store, asserts that its answer is right, and returns it."""
        steps, k = self.explain(query), query.get("k", 10)
        found = store.recall(**query, explain=True)
        rows = self._check_hits(found, steps)
        if not query.get("diversity"):
            self._check_best(store, query, found, steps["score"], k)
            return found
        plain = query | {"diversity": 0, "k": max(100, 10 * k)}
        pool = [self.rows[id] for id in self.check(store, plain).ids]
        assert len(rows) == min(k, len(pool))
        assert rows[:1] == pool[:1]
        self._check_diverse(rows, pool, steps["score"], query["diversity"])
        return found

    def _check_hits(self, found, steps):
        rows = [self.rows[id] for id in found.ids]
        assert len(set(rows)) == len(rows)
        assert set(found.details) == {"id", *steps}
        assert found.details["score"].tolist() == found.scores.tolist()
        for name, expected in steps.items():
            np.testing.assert_allclose(
                found.details[name], expected[rows], 1e-7, TOLERANCE, False, name
            )
        for drawer, row in zip(found.drawers, rows, strict=True):
            expected = self.drawers[row]
            assert (drawer.id, drawer.group) == (expected["id"], expected["group"])
            assert drawer.content == (expected["content"] or "")
            assert np.array_equal(drawer.vector, expected["vector"])
        return rows

    def _check_best(self, store, query, found, scores, k):
        best = np.sort(scores[~np.isnan(scores)])[::-1][:k]
        np.testing.assert_allclose(found.scores, best, 0, TOLERANCE)
        assert (np.diff(found.scores) <= 0).all()
        # Within the tolerance a bound could still drop a winner. A longer answer would show that.
        longer = store.recall(**query | {"k": 4 * k + 20})
        assert longer[:k] == found[:]

    def _check_diverse(self, rows, pool, scores, diversity):
        for step in range(1, len(rows)):
            left = [row for row in pool if row not in rows[:step]]
            nearest = (self.directions[left] @ self.directions[rows[:step]].T).max(axis=1)
            marginal = (1 - diversity) * scores[left] - diversity * nearest
            assert marginal[left.index(rows[step])] >= marginal.max() - TOLERANCE
