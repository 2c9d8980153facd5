"""Which column holds which field."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from .._config import Config
from .._errors import invalid_value
from .._inputs.checks import choice, instance
from .._inputs.times import Unit, Zone, time_settings, zone_name
from .._native import Field, TimeSettings
from .._public import public
from .fields import DRAWER, STORED

Name: TypeAlias = str | Literal[False] | None


class Naming(NamedTuple):
    """The part of a schema that finds columns."""

    names: tuple[tuple[Field, str | Literal[False]], ...] = ()
    """The fields that it names, or turns off."""
    root: str | None = None
    prefixes: tuple[str, ...] = ()
    """The root, and whatever comes before the last dot of a name."""


class _Derived(Config):
    """What every call needs of a schema, worked out once and kept apart from its fields."""

    __slots__ = ("_naming", "_times")
    _naming: Naming
    _times: TimeSettings


@public
@dataclass(frozen=True, kw_only=True, eq=False)
class Schema(_Derived):
    """Names the column behind each field of a drawer, and says how to read them.

    A field left None takes the column of its own name, in any case or spacing (`createdAt`), under
    `root` if it is there and otherwise at the top. A field set to False is not read. A name may be
    dotted (`"payload.created_at"`). `unit` is that of Unix times, `tz` the zone of times that have
    none, and `time_format` a `strptime` pattern for times that are not ISO 8601. With
    `missing="skip"`, a row that lacks its importance, creation time or relevance is left out
    instead of being an error.

    Only a store reads `content`, `metadata`, `vector`, `fact_key` and `episode`. It refuses any
    column that it does not read, unless `rest` is "ignore", which drops those, or "metadata", which
    puts them in each drawer's metadata.
    """

    id: Name = None
    importance: Name = None
    created_at: str | None = None
    last_accessed_at: Name = None
    access_count: Name = None
    domain: Name = None
    group: Name = None
    pinned: Name = None
    expires_at: Name = None
    unit: Unit | None = None
    tz: Zone | None = None
    missing: Literal["raise", "skip"] = "raise"
    root: str | None = None
    time_format: str | None = None
    content: Name = None
    metadata: Name = None
    vector: Name = None
    fact_key: Name = None
    episode: Name = None
    rest: Literal["ignore", "metadata"] | None = None

    def __post_init__(self) -> None:
        names = []
        for field in (*DRAWER.values(), *STORED.values()):
            if (name := getattr(self, field.name)) is not None:
                is_off = name is False and field.name != "created_at"
                names.append((field, name if is_off else instance(field.name, name, str)))
        if self.root is not None and not instance("root", self.root, str):
            raise invalid_value("root", "", "is empty; give a name, or None")
        choice("missing", self.missing, ("raise", "skip"))
        choice("rest", self.rest, ("ignore", "metadata", None))
        prefixes = [self.root, *(name.rpartition(".")[0] for _, name in names if name)]
        self._settle(
            _naming=Naming(tuple(names), self.root, tuple(dict.fromkeys(filter(None, prefixes)))),
            _times=time_settings("schema", self.unit, self.tz, self.time_format),
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values, with a `format_version`. A zone is its name."""
        name = None if self.tz is None else zone_name(self.tz)
        if name is None and self.tz is not None:
            raise invalid_value("tz", self.tz, "has no name to save; give an IANA name")
        return Config.to_dict(replace(self, tz=name))

    @classmethod
    def _decoded(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields

    def _key(self) -> tuple[object, ...]:
        """A zone equals its name, so that a schema equals what its dict gives back."""
        zone = None if self.tz is None else zone_name(self.tz) or self.tz
        return tuple((self._fields() | {"tz": zone}).values())

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if type(other) is type(self) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())
