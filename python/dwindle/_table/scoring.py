"""The arguments that every call which scores a table shares, checked and put together."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

from .._errors import InputError, invalid_value
from .._inputs.checks import choice, instance
from .._inputs.times import Moment
from .._kernels.blends import Blend, Metric
from .._kernels.decay import DecayConfig
from .._native import Field, TimeSettings, metric_names
from .fields import CREATED_AT, DISTANCE, DRAWER, GROUP, ID, RELEVANCE
from .request import Pairs, Reading, Request
from .schema import Schema


class Scoring(NamedTuple):
    """The settings of a native scan. With no metric, its scores are relevances."""

    decay: DecayConfig
    blend: Blend
    metric: Metric | None
    times: TimeSettings
    moment: Moment


_LAST_ACCESSED_AT = DRAWER["last_accessed_at"]
_METRICS = tuple(metric_names())

DRAWERS = Reading(
    (CREATED_AT, *(field for field in DRAWER.values() if field not in (CREATED_AT, GROUP))),
    (CREATED_AT,),
    carries_ids=True,
)
"""How `rank` reads. Each other call that scores a table differs from it in some way."""

WITHOUT_IDS = replace(DRAWERS, fields=tuple(field for field in DRAWERS.fields if field is not ID))


def scored_request(
    reading: Reading,
    decay: DecayConfig,
    schema: Schema,
    arguments: Pairs,
    *,
    accesses: bool = False,
) -> Request:
    """A request for the fields that `decay` needs, and for the call's own columns or names.

    With `accesses`, last accesses are read even if age does not count from them.
    """
    if type(decay) is not DecayConfig or type(schema) is not Schema:
        instance("decay", decay, DecayConfig)
        instance("schema", schema, Schema)
    named: Pairs = ()
    given: Pairs = ()
    for argument in arguments:
        if isinstance(argument[1], str):
            named += (argument,)
        else:
            given += (argument,)
    from_access = decay.age_from == "last_accessed_at"
    reading = _narrowed(reading, bool(decay.domain_half_lives), from_access, accesses)
    return Request(reading, schema, named, given, decay._depends_on)


@functools.cache
def _narrowed(reading: Reading, has_domains: bool, from_access: bool, accesses: bool) -> Reading:
    is_read = {DRAWER["domain"]: has_domains, _LAST_ACCESSED_AT: from_access or accesses}
    return replace(
        reading,
        fields=tuple(field for field in reading.fields if is_read.get(field, True)),
        expected=(_LAST_ACCESSED_AT,) if from_access else (),
    )


def pick_scores(relevance: object, distance: object, metric: str | None) -> Pairs:
    """The one of the two that was given, if any, under its field."""
    if distance is None:
        if metric is not None:
            advice = "pass the store's distances as distance=, or leave metric out"
            raise InputError("metric", f"applies only to distances; {advice}")
        return () if relevance is None else ((RELEVANCE, relevance),)
    if relevance is not None:
        raise InputError("distance", "stands in for relevance; give only one of the two")
    require_metric(metric, "with distance=")
    return ((DISTANCE, distance),)


def named_scores(relevance: object, distance: object, metric: str | None) -> tuple[Field, str]:
    """The same, for a call that needs one of them, as a column's name."""
    for field, name in pick_scores(relevance, distance, metric):
        return column_name(field, name)
    raise InputError("relevance", "or distance is required; give the name of the search's scores")


def column_name(field: Field, name: object) -> tuple[Field, str]:
    if not isinstance(name, str):
        raise invalid_value(field.name, name, "is not a column's name; give one")
    return field, name


def key_names(field: Field, value: Any) -> Pairs:
    """The names that `per` or `latest_per` gives."""
    names = (value,) if isinstance(value, str) else value
    if isinstance(names, tuple | list) and names and all(isinstance(name, str) for name in names):
        return tuple([(field, name) for name in names])
    problem = "is not allowed; give a column's name, or a tuple of names"
    raise invalid_value(field.name, value, problem)


def require_metric(metric: str | None, reason: str) -> None:
    if metric is None:
        names = ", ".join(map(repr, _METRICS))
        advice = (
            f'say what kind of distance the store gives, as in metric="cosine" (one of {names})'
        )
        raise InputError("metric", f"is required {reason}; {advice}")
    choice("metric", metric, _METRICS)
