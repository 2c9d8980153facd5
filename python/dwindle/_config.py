"""Checks for single settings, and what the frozen configs have in common."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar

from ._errors import refuse
from ._inputs.cells import plain, to_float

FLOAT32_MAX = 3.4028235e38
FLOAT32_TINY = 1.4e-45

T = TypeVar("T")


def number(
    name: str, value: object, low: float = 0.0, high: float = FLOAT32_MAX, *, in_days: bool = False
) -> float:
    """`value` as a float within [low, high]."""
    found = to_float(value, name, in_days=in_days)
    if low <= found <= high:
        return found
    least = {FLOAT32_TINY: " > 0", -FLOAT32_MAX: ""}.get(low, f" >= {low:g}")
    wanted = f"a finite number{least} that float32 can hold"
    if high < FLOAT32_MAX:
        wanted = f"a number in [{low:g}, {high:g}]"
    raise refuse(name, value, f"is not allowed; give {wanted}")


def half_life(name: str, value: object) -> float:
    days = to_float(value, name, in_days=True)
    if FLOAT32_TINY <= days <= FLOAT32_MAX or days == math.inf:
        return days
    raise refuse(name, value, "is not allowed; give days > 0, or inf to never fade")


def choice(name: str, value: T, options: Sequence[str | None]) -> T:
    if isinstance(value, str | None) and value in options:
        return value
    raise refuse(name, value, f"is unknown; give one of {', '.join(map(repr, options))}")


def flag(name: str, value: object) -> bool:
    found = value if type(value) is bool else plain(value)
    if isinstance(found, int | float) and found in (0, 1):
        return bool(found)
    raise refuse(name, value, "is not a boolean; give True or False")


def instance(name: str, value: T, *kinds: type) -> T:
    if isinstance(value, kinds):
        return value
    wanted = " or ".join(kind.__name__ for kind in kinds)
    raise refuse(name, value, f"has the wrong type; give a {wanted}")


class Config:
    """A base for frozen dataclasses that check their fields."""

    def _settle(self, **checked: object) -> None:
        """Replace fields by their checked forms, so that equal settings compare equal."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        given = {field.name: getattr(self, field.name) for field in fields}
        plain = {name: dict(v) if isinstance(v, FrozenDict) else v for name, v in given.items()}
        return functools.partial(type(self), **plain), ()


class FrozenDict(dict[str, float]):
    """A dict that cannot change, so that a config holding one can be hashed."""

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a config cannot change; make a new one with dataclasses.replace")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)
