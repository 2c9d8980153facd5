"""One stored memory, and one knowledge-graph fact."""

import json
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import invalid_value
from ._inputs.cells import to_builtin
from ._inputs.checks import count, flag, instance, number
from ._inputs.metadata import plain_metadata, to_dict
from ._inputs.times import NO_SETTINGS, Timestamp, read_now, to_datetime
from ._kernels.decay import DecayConfig
from ._native import accessed, is_null, metadata_to_json, to_vector
from ._public import public


class _Fresh:
    """A default that is made anew for each object. None would hide a missing value."""

    def __init__(self, shown: str) -> None:
        self._shown = shown

    def __repr__(self) -> str:
        return self._shown


_NEW_ID: Any = _Fresh("<new UUID>")
_NOW: Any = _Fresh("<now>")


@public
@dataclass(init=False, eq=False)
class Drawer:
    """One stored memory of an agent. Fields are checked whenever they are set.

    `importance` is in [0, 1]. `domain` picks a half-life, and `group` says whose drawer it is.
    A `pinned` drawer never fades. Rankings leave a drawer out once `expires_at` has passed.
    Timestamps are taken in any form and kept as datetimes in UTC.

    Only a `DrawerStore` keeps `content`, `metadata` (strict JSON), `vector` (as float32),
    `fact_key` and `episode`. Of a group's drawers with one `fact_key`, only the latest is ranked.
    An `episode` names one conversation or document, whose drawers lend each other their words.

    >>> drawer = Drawer("Prefers tea", 0.8, created_at="2026-01-01")
    >>> drawer.record_access()
    >>> drawer.effective_importance(now="2026-04-01")
    0.45
    """

    # These defaults serve subclasses that are dataclasses; `__init__` has the same.
    content: str = ""
    importance: float = 0.5
    _: KW_ONLY
    id: Any = field(default_factory=lambda: _new_id())
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    last_accessed_at: datetime | None = None
    access_count: int = 0
    domain: str | None = None
    group: Any = None
    pinned: bool = False
    expires_at: datetime | None = None
    metadata: dict[str, Any] | None = None
    vector: NDArray[np.float32] | None = field(default=None, repr=False, compare=False)
    fact_key: str | None = None
    episode: str | None = None

    def __init__(
        self,
        content: str = "",
        importance: float = 0.5,
        *,
        id: Any = _NEW_ID,
        created_at: Timestamp = _NOW,
        last_accessed_at: Timestamp | None = None,
        access_count: int = 0,
        domain: str | None = None,
        group: Any = None,
        pinned: bool = False,
        expires_at: Timestamp | None = None,
        metadata: dict[str, Any] | None = None,
        vector: Any = None,
        fact_key: str | None = None,
        episode: str | None = None,
    ) -> None:
        self._assign(
            content=content,
            importance=importance,
            id=_new_id() if id is _NEW_ID else id,
            created_at=created_at,
            last_accessed_at=last_accessed_at,
            access_count=access_count,
            domain=domain,
            group=group,
            pinned=pinned,
            expires_at=expires_at,
            metadata=metadata,
            vector=vector,
            fact_key=fact_key,
            episode=episode,
        )

    def __setattr__(self, name: str, value: object) -> None:
        self._assign(**{name: value})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Drawer) or type(other) is not type(self):
            return NotImplemented
        names = [known.name for known in fields(self) if known.compare]
        mine, theirs = ([getattr(drawer, name) for name in names] for drawer in (self, other))
        return mine == theirs and np.array_equal(self.vector, other.vector)  # type: ignore[arg-type]

    def _assign(self, /, **given: object) -> None:
        checked = {name: _checked(name, value) for name, value in given.items()}
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def to_dict(self) -> dict[str, Any]:
        """Every field as plain JSON values. `add` takes a list of such dicts back."""
        return {known.name: _to_json(getattr(self, known.name)) for known in fields(Drawer)}

    def record_access(self, *, now: Timestamp | None = None) -> None:
        """Count a recall hit, and move `last_accessed_at` on to `now`. It never moves back."""
        before = NO_SETTINGS.optional(self.last_accessed_at, "last_accessed_at")
        hits, last = accessed(self.access_count, before, read_now(now))
        self._assign(access_count=hits, last_accessed_at=_datetime(last))

    def accumulated_boost(self, config: DecayConfig = DecayConfig()) -> float:
        """What recall hits have added to this drawer's importance. It never fades."""
        return instance("config", config, DecayConfig).accumulated_boost(self.access_count)

    def effective_importance(
        self, config: DecayConfig = DecayConfig(), *, now: Timestamp | None = None
    ) -> float:
        """The importance that is left at `now`, with the boost. Expiry plays no part."""
        boost = self.accumulated_boost(config)
        age, half_life = config._age_and_half_life(
            NO_SETTINGS.instant(self.created_at, "created_at"),
            NO_SETTINGS.optional(self.last_accessed_at, "last_accessed_at"),
            self.domain,
            self.pinned,
            read_now(now),
        )
        return config.effective_importance(self.importance, age, boost, half_life_days=half_life)


@public
@dataclass(frozen=True, init=False)
class Triple:
    """A knowledge-graph fact, whose `confidence` in [0, 1] fades from `created_at`.

    >>> fact = Triple("api", "listens_on", "8080", created_at="2026-01-01")
    >>> fact.effective_confidence(now="2026-04-01")
    0.5
    """

    subject: Any
    predicate: Any
    object: Any
    confidence: float
    _: KW_ONLY
    created_at: datetime

    def __init__(
        self,
        subject: Any,
        predicate: Any,
        object: Any,
        confidence: float = 1.0,
        *,
        created_at: Timestamp = _NOW,
    ) -> None:
        vars(self).update(
            subject=subject,
            predicate=predicate,
            object=object,
            confidence=number("confidence", confidence, 0, 1),
            created_at=_checked("created_at", created_at),
        )

    def effective_confidence(
        self, config: DecayConfig = DecayConfig(), *, now: Timestamp | None = None
    ) -> float:
        """The confidence that is left at `now`, never under the config's floor."""
        age = instance("config", config, DecayConfig).age_days(self.created_at, now=_aware(now))
        return config.effective_confidence(self.confidence, age)


def sort_triples(
    triples: Iterable[Triple], config: DecayConfig = DecayConfig(), *, now: Timestamp | None = None
) -> list[Triple]:
    """A new list of the triples, highest effective confidence first.

    Ties go to the higher value beneath the floor, then the newer fact, then the earlier position.

    >>> old = Triple("api", "listens_on", "80", 1.0, created_at="2025-01-01")
    >>> new = Triple("api", "listens_on", "8080", 0.6, created_at="2026-01-01")
    >>> [fact.object for fact in sort_triples([old, new], now="2026-01-02")]
    ['8080', '80']
    """
    instance("config", config, DecayConfig)
    try:
        items = iter(triples)
    except TypeError:
        raise invalid_value("triples", triples, "is not iterable; give a list of Triples") from None
    facts = list(items)
    for row, fact in enumerate(facts):
        if not isinstance(fact, Triple):
            raise invalid_value("triples", fact, "has the wrong type; give a Triple", row)
    # Newest first, since float32 ages can tie where the instants do not.
    facts.sort(key=lambda fact: fact.created_at, reverse=True)
    ages = config.age_days([fact.created_at for fact in facts], now=_aware(now))
    best = config.top_k([fact.confidence for fact in facts], ages, k=len(facts))
    assert best.indices is not None
    return [facts[position] for position in best.indices.tolist()]


def _checked(name: str, value: object) -> object:
    """A field's value in the form that is kept."""
    match name:
        case "content":
            return instance(name, value, str)
        case "importance":
            return number(name, value, 0, 1)
        case "created_at":
            return (
                datetime.now(UTC) if value is _NOW else _datetime(NO_SETTINGS.instant(value, name))
            )
        case "last_accessed_at" | "expires_at":
            return _datetime(NO_SETTINGS.optional(value, name))
        case "access_count":
            return count(name, value)
        case "domain" | "fact_key" | "episode":
            return None if is_null(value) else instance(name, value, str)
        case "pinned":
            return flag(name, value)
        case "metadata" if value is not None:
            if (metadata := to_dict(value)) is not None:
                metadata_to_json(metadata)
            return metadata
        case "vector" if value is not None:
            return to_vector(value)
    return value


def _to_json(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        # A store's limits do not apply here, since what an earlier release stored may be past them.
        return json.loads(json.dumps(value, allow_nan=False, default=plain_metadata))
    return to_builtin(value)


def _aware(now: Timestamp | None) -> datetime:
    """Read here, since `age_days` would advise a `tz` that these calls do not take."""
    return to_datetime(read_now(now))


def _datetime(micros: int | None) -> datetime | None:
    return None if micros is None else to_datetime(micros)


def from_stored(attributes: dict[str, Any]) -> Drawer:
    """A drawer of an index or a store, whose fields need no checking."""
    drawer = Drawer.__new__(Drawer)
    object.__setattr__(drawer, "__dict__", attributes)
    return drawer


def _new_id() -> str:
    import uuid

    return str(uuid.uuid4())
