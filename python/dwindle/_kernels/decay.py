"""Half-life decay."""

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from datetime import date, timedelta
from typing import Any, Literal, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._config import Config, FrozenDict
from .._errors import InputError, invalid_value
from .._inputs.checks import FLOAT32_TINY, choice, half_life, instance, number
from .._inputs.columns import to_column
from .._inputs.times import Timestamp, Unit, Zone, read_now, time_settings
from .._public import public

Curve: TypeAlias = Literal["exponential", "hyperbolic", "gaussian", "linear", "power"]
Days: TypeAlias = float | timedelta | np.timedelta64


@public
@dataclass(frozen=True)
class DecayConfig(Config, _native.DecayKernels):
    """How importance fades with age, and the kernels that compute it.

    Every `curve` is 1 until `grace_days` and 0.5 one `half_life_days` later; `exponent` shapes
    "power". Nothing falls under `floor`. Each recall hit adds `access_boost`, up to
    `access_boost_cap`. For drawers and tables, `domain_half_lives` maps a domain to its own
    half-life, and `age_from` picks the timestamp that age counts from.

    >>> decay = DecayConfig(half_life_days=30)
    >>> decay.effective_importance([0.8, 0.8], [0, 30])
    array([0.8, 0.4], dtype=float32)
    """

    half_life_days: float = 90.0
    floor: float = 0.05
    access_boost: float = 0.05
    access_boost_cap: float = 0.3
    _: KW_ONLY
    curve: Curve = "exponential"
    exponent: float = 1.0
    grace_days: float = 0.0
    domain_half_lives: Mapping[str, float] | None = None
    age_from: Literal["created_at", "last_accessed_at"] = "created_at"

    def __post_init__(self) -> None:
        self._settle(
            half_life_days=half_life("half_life_days", self.half_life_days),
            floor=number("floor", self.floor, 0, 1),
            access_boost=number("access_boost", self.access_boost),
            access_boost_cap=number("access_boost_cap", self.access_boost_cap),
            curve=choice("curve", self.curve, _native.curve_names()),
            exponent=number("exponent", self.exponent, 0.05, 20),
            grace_days=number("grace_days", self.grace_days, in_days=True),
            domain_half_lives=_domain_half_lives(self.domain_half_lives),
            age_from=choice("age_from", self.age_from, ("created_at", "last_accessed_at")),
        )
        self._configure()

    @classmethod
    def from_scale(
        cls,
        curve: Curve,
        scale_days: Days,
        factor: float = 0.5,
        offset_days: Days = 0.0,
        **fields: Any,
    ) -> Self:
        """The config whose curve is at `factor` at `offset_days + scale_days`.

        That is how Elasticsearch, OpenSearch and Qdrant state decay. Other fields pass through.

        >>> DecayConfig.from_scale("exponential", 10, factor=0.25).half_life_days
        5.0
        """
        if derived := fields.keys() & {"half_life_days", "grace_days"}:
            raise InputError(min(derived), "follows from scale_days and offset_days; leave it out")
        scale = half_life("scale_days", scale_days)
        if not 0 < (share := number("factor", factor, 0, 1)) < 1:
            raise invalid_value(
                "factor", factor, "is not allowed; give a number above 0 and below 1"
            )
        grace = number("offset_days", offset_days, in_days=True)
        shape = cls(curve=curve, grace_days=grace, **fields)
        days = _native.half_life_for(shape.curve, shape.exponent, share, scale)
        if not days >= FLOAT32_TINY:
            raise invalid_value(
                "factor", factor, "needs a half-life too short to hold; give a larger one"
            )
        return replace(shape, half_life_days=days)

    @overload
    @staticmethod
    def age_days(  # type: ignore[overload-overlap]
        created_at: Timestamp,
        *,
        now: Timestamp | None = None,
        unit: Unit | None = None,
        tz: Zone | None = None,
    ) -> float: ...

    @overload
    @staticmethod
    def age_days(
        created_at: object,
        *,
        now: Timestamp | None = None,
        unit: Unit | None = None,
        tz: Zone | None = None,
    ) -> NDArray[np.float32]: ...

    @staticmethod
    def age_days(
        created_at: object,
        *,
        now: Timestamp | None = None,
        unit: Unit | None = None,
        tz: Zone | None = None,
    ) -> float | NDArray[np.float32]:
        """Days from `created_at` to `now`, never below zero: a float, or a float32 array.

        `unit` is the unit of Unix times, and `tz` is the zone of times that have none.

        >>> DecayConfig.age_days("2026-01-01", now="2026-01-03T12:00:00Z")
        2.5
        """
        times = time_settings("arguments", unit, tz)
        at = read_now(now, times)
        if not isinstance(created_at, date | str | int | float):
            column = to_column(created_at, "created_at", as_cells=True)
            if column.shape:
                return times.ages(column, at)
        return _native.days_between(times.instant(created_at, "created_at"), at)

    def _depends_on(self, field: str) -> bool:
        """Whether a drawer's value of a field could change its score."""
        if field == "domain":
            return bool(self.domain_half_lives)
        if field == "access_count":
            return self.access_boost > 0 and self.access_boost_cap > 0
        return True


def decay_from_json(text: str) -> DecayConfig:
    """Read the config of a saved index or a store. Rust turns an `InputError` from here into a
    `FormatError` about the file."""
    fields = json.loads(text)
    del fields["format_version"]
    return DecayConfig(**DecayConfig._decoded(fields))


def _domain_half_lives(given: Mapping[str, float] | None) -> FrozenDict | None:
    if given is None:
        return None
    name = "domain_half_lives"
    for domain in instance(name, given, Mapping):
        if not isinstance(domain, str) or not domain.strip():
            raise invalid_value(name, domain, "is not a domain; give text that is not blank")
        if any("\ud800" <= character <= "\udfff" for character in domain):
            raise invalid_value(name, domain, "has a lone surrogate; give valid Unicode")
    return FrozenDict({domain: half_life(name, days) for domain, days in given.items()})
