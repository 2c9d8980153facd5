"""What all the adapters share: their settings, and the ranking of a store's hits."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from .._errors import InputError, invalid_value
from .._inputs.checks import instance
from .._inputs.times import Timestamp, parse_now, to_datetime
from .._kernels.blends import Blend, Metric, blend_from_dict, check_blend
from .._kernels.decay import DecayConfig
from .._native import TimeParser, is_null
from .._ranking import Ranking
from .._table.fields import check_metric
from .._table.query import Query
from .._table.schema import Schema

Now: TypeAlias = Timestamp | Callable[[], Timestamp] | None

SCORE = "dwindle_score"


def moment(now: Now) -> Timestamp | None:
    return now() if callable(now) else now


class Settings(NamedTuple):
    decay: DecayConfig
    blend: Blend
    schema: Schema
    metric: Metric | None
    now: Now

    def check(self) -> None:
        """Refuse a bad setting when the adapter is made, not at its first query."""
        instance("decay", self.decay, DecayConfig)
        check_blend(self.blend)
        check_metric(self.metric)
        times = TimeParser(*instance("schema", self.schema, Schema)._times)
        if not callable(self.now):
            parse_now(times, self.now)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        now = self.now
        if callable(now):
            raise invalid_value(
                "now", now, "is a function, which cannot be saved; give a time, or None"
            )
        if not isinstance(now, str | None):
            now = to_datetime(parse_now(TimeParser(*self.schema._times), now)).isoformat()
        configs = {name: getattr(self, name).to_dict() for name in ("decay", "blend", "schema")}
        return configs | {"metric": self.metric, "now": now}

    def query(self, scores: Any, are_distances: bool) -> Query:
        """`scores` are a column, its name, or None to rank by effective importance."""
        decay, blend, schema, metric, now = self
        extras = {} if scores is None else {"distance" if are_distances else "relevance": scores}
        return Query(extras, now() if callable(now) else now, metric, decay, blend, schema, False)


def read_configs(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The same settings, with configs in place of their dicts."""
    readers = {"decay": DecayConfig.from_dict, "blend": blend_from_dict, "schema": Schema.from_dict}
    return {
        name: readers[name](value) if name in readers and isinstance(value, Mapping) else value
        for name, value in saved.items()
    }


def given_scores(scores: list[Any]) -> list[Any] | None:
    """None if the hits all lack one."""
    return None if scores.count(None) == len(scores) else scores


def rank_hits(query: Query, metadata: list[dict[str, Any]], k: int) -> Ranking:
    best = query.rank(metadata, k, -math.inf, False)
    if best.skipped and not query.may_skip:
        # A hit with only null metadata was taken for a spreadsheet's blank line.
        row = next(row for row, cells in enumerate(metadata) if all(map(is_null, cells.values())))
        raise InputError("created_at", 'is missing; fill it in, or use missing="skip"', row)
    return best
