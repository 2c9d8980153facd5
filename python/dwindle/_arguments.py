"""The arguments that the calls of an index and a store share.

The named tuples cross into Rust, where `drawers/arguments.rs` and `rerank.rs` read them.
"""

from collections.abc import Iterable
from enum import Enum
from typing import Any, Final, NamedTuple

from . import _native
from ._drawers import Drawer
from ._errors import InputError
from ._inputs.cells import to_builtin
from ._inputs.checks import FLOAT32_MAX, choice, flag, instance, number
from ._inputs.columns import to_flat_column
from ._inputs.metadata import Patterns, to_filter
from ._inputs.times import NO_SETTINGS, Timestamp, read_now
from ._kernels.blends import Blend, Metric
from ._kernels.decay import Days
from ._table.fields import CREATED_AT, ID
from ._table.reader import read
from ._table.request import Reading, Request
from ._table.schema import Schema
from ._table.scoring import pick_scores


class _All:
    """As `group=`, it means every drawer, those with no group too."""

    def __repr__(self) -> str:
        return "dwindle.ALL"

    def __reduce__(self) -> str:
        return "ALL"


_All.__module__ = "dwindle"  # so that a pickle of ALL finds it there
ALL: Final = _All()


class _LeftOut(Enum):
    LEFT_OUT = "left out"

    def __repr__(self) -> str:
        return "<left out>"


LEFT_OUT: Any = _LeftOut.LEFT_OUT
"""The default of a filter. It is not None, since a variable that was never set would then leak."""


def read_filter(argument: str, given: object) -> list[Any] | None:
    """The groups, domains, episodes or fact keys that a filter lists; None for no filter."""
    if given is LEFT_OUT or given is ALL:
        return None
    if given is None:
        everyone = "pass dwindle.ALL" if argument == "group" else "leave the argument out"
        advice = f"give the {argument}'s name, or {everyone} to mean every drawer"
        raise InputError(argument, f"is None; {advice}")
    return list(given) if isinstance(given, (list, tuple, set, frozenset)) else [given]


def read_groups(given: object) -> list[Any] | _All | None:
    """As `read_filter`, for the calls in which ALL allows more than leaving the argument out."""
    return ALL if given is ALL else read_filter("group", given)


class Filters(NamedTuple):
    """The filters of `top`, `recall` and `list`, but for their groups."""

    domains: list[Any] | None
    since: int | None
    until: int | None
    episodes: list[Any] | None
    fact_keys: list[Any] | None
    metadata: dict[str, Any] | Patterns | None


def read_filters(
    domain: object,
    since: Timestamp | None,
    until: Timestamp | None,
    episode: object = LEFT_OUT,
    where: object = None,
    fact_key: object = LEFT_OUT,
) -> Filters | None:
    """None if there are none, which spares the usual call their cost."""
    if domain is episode is fact_key is LEFT_OUT and since is until is where is None:
        return None
    return Filters(
        domains=read_filter("domain", domain),
        since=None if since is None else NO_SETTINGS.instant(since, "since"),
        until=None if until is None else NO_SETTINGS.instant(until, "until"),
        episodes=read_filter("episode", episode),
        fact_keys=read_filter("fact_key", fact_key),
        metadata=None if where is None else to_filter(where),
    )


class PruneArguments(NamedTuple):
    now: int
    groups: list[Any] | None
    at_most: float | None
    keep: int | None
    min_idle_days: float
    dry_run: bool


def read_pruning(
    *,
    now: Timestamp | None,
    group: object,
    at_most: float | None,
    keep: int | None,
    min_idle_days: Days,
    dry_run: bool,
) -> PruneArguments:
    return PruneArguments(
        now=read_now(now),
        groups=read_filter("group", group),
        at_most=None if at_most is None else number("at_most", at_most, -FLOAT32_MAX),
        keep=keep,
        min_idle_days=number("min_idle_days", min_idle_days, in_days=True),
        dry_run=flag("dry_run", dry_run),
    )


class RerankArguments(NamedTuple):
    k: int
    metric: Metric | None
    blend: Blend
    now: int
    groups: list[Any] | None
    skip_unknown: bool
    explain: bool


def read_candidates(
    ids: Any, relevance: Any, distance: Any, metric: Metric | None
) -> tuple[Any, Any]:
    """A search's ids, and their relevances or distances if there are any."""
    if isinstance(ids, (set, frozenset)) and len(ids) > 1:
        raise InputError("ids", "is a set, which has no order; give a list")
    scores = None
    for field, column in pick_scores(relevance, distance, metric):
        is_single = isinstance(column, (int, float)) or getattr(column, "ndim", 1) == 0
        scores = [column] if is_single else to_flat_column(column, field.name)
    return read_ids(ids), scores


def read_ids(ids: Any) -> Any:
    """A list or a column. A bare id is left as it is."""
    if type(ids) is list or isinstance(ids, (int, str, bytes, bytearray, memoryview)):
        return ids
    if not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) == 0:
        return to_builtin(ids)
    return to_flat_column(ids, "ids") if hasattr(ids, "__array__") else list(ids)


def skips(unknown: str) -> bool:
    return choice("unknown", unknown, ("raise", "skip")) == "skip"


def readings(fields: Iterable[_native.Field], *, is_store: bool) -> tuple[Reading, Reading]:
    """How `add` and `update` read these fields."""
    ordered = (ID, CREATED_AT, *(field for field in fields if field not in (ID, CREATED_AT)))
    return (
        Reading(ordered, (ID, CREATED_AT), is_add=True, is_store=is_store),
        Reading(ordered, (ID,), takes_streams=False, is_update=True, is_store=is_store),
    )


def read_drawers(
    drawers: Any,
    reading: Reading,
    schema: Schema,
    holder: _native.Index | _native.Store,
    own_group: object = LEFT_OUT,
) -> _native.NewDrawers:
    """The rows of an `add` or an `update`, checked and copied. A view gives its `own_group`."""
    importance = Drawer.importance if reading.is_store and reading.is_add else None
    request = Request(
        reading,
        instance("schema", schema, Schema),
        could_matter=lambda field: field != "domain" or holder.has_domains(),
        default_importance=importance,
        has_own_group=own_group is not LEFT_OUT,
    )
    new = _native.NewDrawers(schema._times, importance)
    read([drawers] if isinstance(drawers, Drawer) else drawers, request, new)
    if request.has_own_group:
        new.assign_group(own_group)
    elif schema.group is False:
        new.mean_ungrouped()
    return new
