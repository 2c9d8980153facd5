"""What all the adapters share: their settings, and the ranking of a store's hits."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, invalid_value
from .._inputs.checks import choice, instance
from .._inputs.times import Timestamp, read_now, to_datetime
from .._kernels.blends import Blend, Metric, Tilt, WeightedSum, blend_from_dict
from .._kernels.decay import DecayConfig
from .._native import Scan, trend
from .._table.fields import DISTANCE, RELEVANCE
from .._table.reader import read
from .._table.schema import Schema
from .._table.scoring import WITHOUT_IDS, Scoring, require_metric, scored_request

Now: TypeAlias = Timestamp | Callable[[], Timestamp] | None
Scores: TypeAlias = Literal["auto", "similarity", "distance"]

Winners: TypeAlias = tuple[NDArray[np.int64] | Any, NDArray[np.float32]]
"""The winners' positions among the hits, best first, and their scores."""

SCORE = "dwindle_score"

# A hit whose metadata are all null has missing values. It is not skipped as a blank line would be.
HITS = replace(WITHOUT_IDS, has_blank_lines=False)


class Settings(NamedTuple):
    decay: DecayConfig
    blend: Blend
    schema: Schema
    metric: Metric | None
    now: Now
    scores: Scores = "auto"

    def check(self) -> None:
        """Refuse a bad setting when the adapter is made, not at its first query."""
        instance("decay", self.decay, DecayConfig)
        instance("blend", self.blend, Tilt, WeightedSum)
        instance("schema", self.schema, Schema)
        _check_kind(self.scores, self.metric)
        if not callable(self.now):
            read_now(self.now, self.schema._times)

    def to_dict(self) -> dict[str, Any]:
        """The settings as strict JSON values."""
        now = self.now
        if callable(now):
            problem = "is a function, which cannot be saved; give a time, or None"
            raise invalid_value("now", now, problem)
        if not isinstance(now, str | None):
            now = to_datetime(read_now(now, self.schema._times)).isoformat()
        configs = {name: getattr(self, name).to_dict() for name in ("decay", "blend", "schema")}
        return configs | {"metric": self.metric, "now": now, "scores": self.scores}

    def scoring(self) -> Scoring:
        """The settings of the native scan for one query. Each call reads `now` again."""
        decay, blend, schema, metric, now, _ = self
        instant = read_now(now() if callable(now) else now, schema._times)
        return Scoring(decay, blend, metric, schema._times, (instant, False))

    def rank_hits(
        self, metadata: list[dict[str, Any]], scores: list[Any], k: int, scoring: Scoring
    ) -> Winners:
        """Rank a store's hits, given best first. If none has a score, decay alone ranks them."""
        if not scores or (scores[0] is None and all(score is None for score in scores)):
            return self.rank(metadata, None, k, scoring)
        if self.scores == "auto":
            _check_order(scores, self.metric)
        else:  # checked again, since a setting can be assigned after the adapter is made
            _check_kind(self.scores, self.metric)
        return self.rank(metadata, scores, k, scoring)

    def rank(self, hits: Any, scores: Any, k: int, scoring: Scoring) -> Winners:
        """Rank a table or rows. `scores` is a column, its name, or None. With a metric, the scores
        are distances."""
        arguments = () if scores is None else ((DISTANCE if self.metric else RELEVANCE, scores),)
        scan = Scan(scoring, k)
        read(hits, scored_request(HITS, self.decay, self.schema, arguments), scan)
        ranked = scan.finish()
        assert ranked["indices"] is not None, "a scan knows its winners' positions"
        return ranked["indices"], ranked["scores"]


def _check_kind(scores: Scores, metric: Metric | None) -> None:
    """Refuse distances with no metric, and similarities with one."""
    choice("scores", scores, ("auto", "similarity", "distance"))
    if metric is not None or scores == "distance":
        require_metric(metric, 'with scores="distance"')
        if scores == "similarity":
            problem = 'applies only to distances; leave it or scores="similarity" out'
            raise InputError("metric", problem)


def _check_order(scores: list[Any], metric: Metric | None) -> None:
    """Refuse scores whose order contradicts `metric`: distances rise, and similarities fall.

    Scores that are all equal pass, since decay alone orders them whichever they are.
    """
    rises, falls, turn = trend(scores, None)
    if turn is not None:
        advice = 'say which they are with scores="similarity", or scores="distance" and a metric'
        raise invalid_value("scores", scores[turn], f"both rise and fall; {advice}", turn)
    if rises:
        unless = 'if they are similarities that were reordered, pass scores="similarity"'
        require_metric(metric, f"since the scores rise from hit to hit, as distances do ({unless})")
    elif falls and metric is not None:
        problem = "is for distances, but the scores fall from hit to hit, as similarities do"
        advice = "leave metric out, since the store or its wrapper has already turned them round"
        unless = 'if they are distances that were reordered, pass scores="distance"'
        raise invalid_value("metric", metric, f"{problem} ({unless}); {advice}")


def read_saved(
    saved: Mapping[str, Any], schema_key: str = "schema", given: Container[str] = ()
) -> dict[str, Any]:
    """The settings of a stored adapter, with configs in place of their dicts.

    An adapter stored by 0.1 may have a distance with no metric, or a `now` with no zone. These are
    read as 0.1 read them. `given` names the settings that the caller has just passed, which get no
    such allowance.
    """
    readers = {
        "decay": DecayConfig.from_dict,
        "blend": blend_from_dict,
        schema_key: Schema.from_dict,
    }
    settings: dict[str, Any] = {
        name: readers[name](value) if name in readers and isinstance(value, Mapping) else value
        for name, value in saved.items()
    }
    if settings.get("scores") == "distance" and "scores" not in given:
        settings["metric"] = settings.get("metric") or "inverse"
    now = None if "now" in given else settings.get("now")
    schema = settings.get(schema_key, Schema())
    if now is not None and not callable(now) and isinstance(schema, Schema) and schema.tz is None:
        try:
            read_now(now, schema._times)
        except InputError:
            settings["now"] = to_datetime(read_now(now, replace(schema, tz="UTC")._times))
    return settings
