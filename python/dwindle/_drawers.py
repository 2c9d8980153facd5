"""One stored memory, and one knowledge-graph fact."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from typing import Any

from ._errors import invalid_value
from ._inputs.checks import count, flag, instance, number, one_more
from ._inputs.times import Timestamp, parse_now, read_now, to_datetime, warn_if_naive
from ._kernels.decay import DecayConfig
from ._native import Stored, TimeParser, accessed, is_null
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
@dataclass(init=False)
class Drawer:
    """One stored memory of an agent. Fields are checked whenever they are set.

    `importance` is in [0, 1]. `domain` picks a half-life, and `group` says whose drawer it is.
    A `pinned` drawer never fades. Rankings leave a drawer out once `expires_at` has passed.
    Timestamps are taken in any form and kept as datetimes in UTC.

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
        )

    def __setattr__(self, name: str, value: object) -> None:
        self._assign(**{name: value})

    def _assign(self, /, **given: object) -> None:
        times = TimeParser()
        checked = {name: _checked(name, value, times) for name, value in given.items()}
        warn_if_naive(times)
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def record_access(self, *, now: Timestamp | None = None) -> None:
        """Count a recall hit, and move `last_accessed_at` on to `now`. It never moves back."""
        before = TimeParser().optional(self.last_accessed_at, "last_accessed_at")
        at = _datetime(accessed(before, read_now(now)))
        self._assign(access_count=one_more(self.access_count), last_accessed_at=at)

    def accumulated_boost(self, config: DecayConfig = DecayConfig()) -> float:
        """What recall hits have added to this drawer's importance. It never fades."""
        return instance("config", config, DecayConfig).accumulated_boost(self.access_count)

    def effective_importance(
        self, config: DecayConfig = DecayConfig(), *, now: Timestamp | None = None
    ) -> float:
        """The importance that is left at `now`, with the boost. Expiry plays no part."""
        boost, times = self.accumulated_boost(config), TimeParser()
        age, half_life = config._age_and_half_life(
            times.instant(self.created_at, "created_at"),
            times.optional(self.last_accessed_at, "last_accessed_at"),
            self.domain,
            self.pinned,
            parse_now(times, now),
        )
        warn_if_naive(times)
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
        times = TimeParser()
        vars(self).update(
            subject=subject,
            predicate=predicate,
            object=object,
            confidence=number("confidence", confidence, 0, 1),
            created_at=_checked("created_at", created_at, times),
        )
        warn_if_naive(times)

    def effective_confidence(
        self, config: DecayConfig = DecayConfig(), *, now: Timestamp | None = None
    ) -> float:
        """The confidence that is left at `now`, never under the config's floor."""
        age = instance("config", config, DecayConfig).age_days(self.created_at, now=now)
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
    ages = config.age_days([fact.created_at for fact in facts], now=now)
    best = config.top_k([fact.confidence for fact in facts], ages, k=len(facts))
    assert best.indices is not None
    return [facts[position] for position in best.indices.tolist()]


def _checked(name: str, value: object, times: TimeParser) -> object:
    """A field's value in the form that is kept."""
    match name:
        case "content":
            return instance(name, value, str)
        case "importance":
            return number(name, value, 0, 1)
        case "created_at":
            return datetime.now(UTC) if value is _NOW else to_datetime(times.instant(value, name))
        case "last_accessed_at" | "expires_at":
            return _datetime(times.optional(value, name))
        case "access_count":
            return count(name, value)
        case "domain":
            return None if is_null(value) else instance(name, value, str)
        case "pinned":
            return flag(name, value)
    return value


def _datetime(micros: int | None) -> datetime | None:
    return None if micros is None else to_datetime(micros)


def from_stored(stored: Stored) -> Drawer:
    """A drawer of an index, whose fields need no checking."""
    drawer = Drawer.__new__(Drawer)
    vars(drawer).update(
        content="",
        importance=stored.importance,
        id=stored.id,
        created_at=to_datetime(stored.created_at),
        last_accessed_at=_datetime(stored.last_accessed_at),
        access_count=stored.access_count,
        domain=stored.domain,
        group=stored.group,
        pinned=stored.pinned,
        expires_at=_datetime(stored.expires_at),
    )
    return drawer


def _new_id() -> str:
    import uuid

    return str(uuid.uuid4())
