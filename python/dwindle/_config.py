"""What the frozen configs have in common, and checks on any saved dict."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NoReturn, Self

from ._errors import FormatError, InputError, describe, invalid_value

_VERSION = 1


class Config:
    """A base for frozen dataclasses that check their fields."""

    _kind: ClassVar[str] = ""
    """Saved as "kind", where a dict could be that of several classes, as a blend's could."""

    def _settle(self, **checked: object) -> None:
        """Replace fields by their checked forms, so that equal settings compare equal."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def _fields(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        given = {field.name: getattr(self, field.name) for field in fields}
        return {name: dict(v) if isinstance(v, FrozenDict) else v for name, v in given.items()}

    def to_dict(self) -> dict[str, Any]:
        """The fields as strict JSON values, with a `format_version`. Infinity is `"inf"`."""
        kind = {"kind": self._kind} if self._kind else {}
        return {"format_version": _VERSION, **kind, **_replaced(self._fields(), math.inf, "inf")}

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        """The config that `to_dict` described.

        An absent key takes its default. An unknown key or a bad value is a `FormatError`.
        """
        what = f"the saved {cls.__name__}"
        with reading_saved(what):
            if not isinstance(d, Mapping):
                raise invalid_value("it", d, "is not a dict")
            fields = dict(d)
            require_version(what, fields.pop("format_version", _VERSION), _VERSION)
            if cls._kind and (kind := fields.pop("kind", cls._kind)) != cls._kind:
                raise invalid_value(
                    "kind", kind, f"is not {cls._kind!r}; use the other blend's from_dict"
                )
            known = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
            if unknown := [key for key in fields if key not in known]:
                problem = f"is unknown; the keys are {', '.join(known)}"
                raise invalid_value("key", unknown[0], problem)
            return cls(**cls._decoded(fields))

    @classmethod
    def _decoded(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Turn saved JSON values into the constructor's arguments."""
        _refuse_booleans(fields)
        return _replaced(fields, "inf", math.inf)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._fields()), ()


def _replaced(fields: Mapping[str, Any], old: object, new: object) -> dict[str, Any]:
    """A copy of nested dicts in which each value `old` is `new`."""

    def replace(value: object) -> object:
        if isinstance(value, Mapping):
            return _replaced(value, old, new)
        return new if type(value) is type(old) and value == old else value

    return {name: replace(value) for name, value in fields.items()}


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


def saved_values(name: str, saved: object, keys: Sequence[str]) -> list[Any]:
    """The values of a saved dict that must have exactly these keys, in their order."""
    if not isinstance(saved, Mapping) or saved.keys() != set(keys):
        raise invalid_value(name, saved, f"must be a dict with exactly the keys {', '.join(keys)}")
    _refuse_booleans(saved)
    return [saved[key] for key in keys]


def _refuse_booleans(saved: Mapping[str, object]) -> None:
    for key, value in saved.items():
        if isinstance(value, bool):  # it would pass for a number
            raise invalid_value(key, value, "is boolean")


@contextmanager
def reading_saved(what: str) -> Iterator[None]:
    """Turn an `InputError` into a `FormatError`, since the bad value came from saved data."""
    try:
        yield
    except InputError as error:
        raise FormatError(f"{what} is damaged or is something else: {error}") from error


def require_version(what: str, found: object, known: int) -> None:
    if type(found) is not int or found != known:
        problem = f"has format version {describe(found)}, and this release reads version {known}"
        raise FormatError(f"{what} {problem}; if a newer release wrote it, upgrade dwindle")
