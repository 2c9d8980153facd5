"""How one of LangGraph's items is kept as a drawer. This is part of what a store's file means.

Its group is its namespace, its id is a hash of that and its key, and its content is the text that
is indexed. The drawer's `created_at` is the latest `put`. The metadata holds all the rest.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from langgraph.store.base import InvalidNamespaceError, MatchCondition, PutOp, get_text_at_path

from .._drawers import Drawer
from .._errors import describe, invalid_value
from .._inputs.cells import MICROSECOND
from .._inputs.checks import choice, instance, number
from .._native import check_name, metadata_to_json
from ._over_a_store import hashed_id

# The keys of the metadata.
KEY = "key"
VALUE = "value"
CREATED_AT = "created_at"
TTL = "ttl_microseconds"

_ROOT = "langgraph."
# Each label ends in a full stop, so that the prefix ("u", "1") does not reach ("u", "10").
_GROUP = re.compile(r"langgraph\.(?:[^.]+\.)*")
_WHOLE_VALUE = "$"
# About 1,900 years, which leaves the expiry within the calendar.
_MOST_MINUTES = 1e9


def group_of(namespace: Sequence[str], argument: str = "namespace") -> str:
    # Text is a sequence too, and would pass for a namespace of its letters.
    if not isinstance(namespace, tuple | list):
        advice = 'give a tuple of labels, such as ("users", "ann")'
        raise InvalidNamespaceError(f"{argument} ({describe(namespace)}) is no tuple; {advice}")
    for label in namespace:
        if not isinstance(label, str) or not label or "." in label:
            advice = "give text that is not empty and has no full stop"
            raise InvalidNamespaceError(f"{argument} has the label {describe(label)}; {advice}")
    group = _ROOT + ".".join([*namespace, ""])
    check_name(argument, group)
    return group


def is_namespace(group: str) -> bool:
    return _GROUP.fullmatch(group) is not None


def namespace_of(group: str) -> tuple[str, ...]:
    return tuple(group.split(".")[1:-1])


def check_condition(condition: MatchCondition) -> None:
    choice("match_type", condition.match_type, ("prefix", "suffix"))
    group_of(condition.path, condition.match_type)


def id_of(group: str, key: str) -> str:
    check_name("key", instance("key", key, str))
    return str(hashed_id(group, key))


def read_paths(argument: str, paths: Sequence[str]) -> list[str]:
    if not isinstance(paths, list | tuple):
        raise invalid_value(argument, paths, 'is not a list of paths; give one such as ["text"]')
    return [instance(argument, path, str) for path in paths]


def to_row(op: PutOp, fields: list[str] | None, now: datetime) -> dict[str, Any]:
    """The drawer of a `put`, but for its id."""
    # The value is checked before its text is gathered, since it may hold itself.
    value = json.loads(metadata_to_json({VALUE: instance("value", op.value, Mapping)}))[VALUE]
    metadata = {KEY: op.key, VALUE: value, CREATED_AT: now.isoformat()}
    expires_at = None
    if op.ttl is not None:
        lifetime = timedelta(minutes=number("ttl", op.ttl, 0, _MOST_MINUTES))
        metadata[TTL] = lifetime // MICROSECOND
        expires_at = now + lifetime

    if op.index is None:
        paths = [_WHOLE_VALUE] if fields is None else fields
    else:
        paths = [] if op.index is False else read_paths("index", op.index)
    return {
        "group": group_of(op.namespace),
        "content": "\n".join(text for path in paths for text in _texts_at(value, path) if text),
        "created_at": now,
        "expires_at": expires_at,
        "metadata": metadata,
    }


def _texts_at(value: dict[str, Any], path: str) -> Iterator[str]:
    # LangGraph gives a dict or a list as JSON, whose keys would match every item and whose escapes
    # would spoil the words.
    if path == _WHOLE_VALUE:
        return _texts_in(value)
    return _texts_in([_unpacked(text) for text in get_text_at_path(value, path)])


def _unpacked(text: str) -> object:
    with suppress(ValueError, RecursionError):
        if text.startswith(("{", "[")):
            return json.loads(text, parse_int=str, parse_float=str)
    return text


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(inner)


def is_item(drawer: Drawer) -> bool:
    """False for a drawer that something else has put in a namespace's group."""
    return drawer.metadata is not None and drawer.metadata.keys() >= {KEY, VALUE, CREATED_AT}


def fields_of(drawer: Drawer) -> dict[str, Any]:
    """The arguments of an `Item`."""
    assert drawer.metadata is not None
    return {
        "namespace": namespace_of(drawer.group),
        "key": drawer.metadata[KEY],
        "value": drawer.metadata[VALUE],
        "created_at": datetime.fromisoformat(drawer.metadata[CREATED_AT]),
        "updated_at": drawer.created_at,
    }
