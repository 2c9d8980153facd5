"""When two names are the same name, and when one only comes close to another."""

import functools
from collections.abc import Iterable

from .._native import Field

_BYTE_ORDER_MARK = "\ufeff"
# The test for a typo takes quadratic time, so it passes over names that are longer than this.
_LONGEST_NAME = 200


@functools.lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """The name in lower case, without its spaces, `_` and `-`."""
    if name.startswith(_BYTE_ORDER_MARK):  # which also hides a header's first quotes from `csv`
        name = name[1:].strip('"')
    return "".join(name.split()).replace("_", "").replace("-", "").casefold()


def spellings(wanted: str, names: Iterable[object]) -> list[str]:
    """The names that are `wanted`, however they spell it."""
    wanted = folded(wanted)
    return [name for name in names if isinstance(name, str) and folded(name) == wanted]


def is_typo(name: str, wanted: str) -> bool:
    """Whether the two differ by spelling, or by a letter that is added, changed or moved."""
    name, wanted = folded(name), folded(wanted)
    if not 3 <= len(wanted) <= _LONGEST_NAME or abs(len(name) - len(wanted)) > 1:
        return name == wanted
    return not _less_a_letter(name).isdisjoint(_less_a_letter(wanted))


def looks_like(name: str, field: Field, in_add: bool) -> bool:
    """Whether a name is a field's own, a typo of that, or another usual name for it."""
    if folded(name) in (folded(field.name), *field.look_alikes(in_add)):
        return True
    return field.typos_count and is_typo(name, field.name)


def settles_spellings(field: Field, name: str) -> bool:
    """Whether giving this name says that its other spellings are to be ignored. Nobody need give a
    field's own name for any other reason. But tenants must never be pooled."""
    is_own = folded(name.rpartition(".")[2]) == folded(field.name)
    return is_own and field.role != "argument" and field.name != "group"


def _less_a_letter(name: str) -> set[str]:
    return {name, *(name[:at] + name[at + 1 :] for at in range(len(name)))}
